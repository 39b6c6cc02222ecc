//! Constants that fail the build where a saved workflow does not fit the signature of a Rust function.
//!
//! They refuse only what is sure to be wrong. The program checks the rest when the workflow is registered.

use std::collections::BTreeSet;

use proc_macro2::TokenStream;
use quote::quote;
use serde_json::Value;
use toolwright_plan::workflow::deferred::{
    ChannelInput, Expectation, FunctionStep, OpenMember, OpenType, OpenValue, Position,
    Requirement, ResultPath, Segment,
};
use toolwright_plan::workflow::typing::output_names;
use toolwright_plan::workflow::{Category, SavedWorkflow, Step};
use toolwright_plan::{Bundle, Integer, Kind, judge};

use super::name;

/// One constant for each thing that `workflow` assumes of a function, so that each mistake is an error of its own.
pub(crate) fn assertions(workflow: &SavedWorkflow, bundle: &Bundle) -> TokenStream {
    let deferred = &workflow.deferred;
    let writer = AssertionWriter { workflow, bundle };
    let mut calls = Vec::new();
    for step in &deferred.steps {
        calls.extend(writer.inputs(step));
    }
    for input in &deferred.channel_inputs {
        calls.extend(writer.channel(input));
    }
    for expectation in &deferred.expectations {
        calls.extend(writer.expectation(expectation));
    }
    quote!(#(const _: () = #calls;)*)
}

struct AssertionWriter<'a> {
    workflow: &'a SavedWorkflow,
    bundle: &'a Bundle,
}

impl AssertionWriter<'_> {
    fn step(&self, index: usize) -> &Step {
        &self.workflow.graph.steps[index]
    }

    /// How a message starts: "refund.yaml:7:5: the node `pay`".
    fn place(&self, position: Position, step: usize) -> String {
        let (file, node) = (&self.workflow.file, &self.step(step).name);
        format!("{file}:{position}: the node `{node}`")
    }

    /// The `Ports` of the function that a step runs.
    fn function(&self, step: usize) -> TokenStream {
        let callee = self.step(step).callee();
        let entry = self
            .bundle
            .tools
            .iter()
            .find(|tool| tool.signature.name == callee);
        let function = name(&entry.expect("a checked step names a tool").struct_name());
        quote!(<#function as __tw::Function>::PORTS)
    }

    /// Each input that is given must exist and fit, and each that is required must be filled.
    fn inputs(&self, deferred: &FunctionStep) -> Vec<TokenStream> {
        let is_called_by_name = self.step(deferred.step).calls.is_some();
        let given: &[OpenMember] = if is_called_by_name {
            match deferred.inputs.iter().find(|input| input.name == "params") {
                Some(OpenMember {
                    value: OpenValue::Object(params),
                    ..
                }) => params,
                _ => return Vec::new(),
            }
        } else {
            &deferred.inputs
        };
        let function = self.function(deferred.step);
        let mut calls = Vec::new();
        for input in given {
            let (place, key) = (self.place(input.position, deferred.step), &input.name);
            let readings = self.readings(&input.value);
            calls.push(quote!(#function.assert_input(#place, #key, &[#(#readings),*])));
        }

        let place = self.place(deferred.position, deferred.step);
        let keys = given.iter().map(|input| &input.name);
        // Nothing fills a member of `params` by its name.
        let fillers = if is_called_by_name {
            quote!(__tw::Fillers::NONE)
        } else {
            self.fillers(deferred.step)
        };
        calls.push(quote!(#function.assert_filled(#place, &[#(#keys),*], &#fillers)));
        calls
    }

    fn channel(&self, input: &ChannelInput) -> Option<TokenStream> {
        if input.field.optional {
            return None;
        }
        let (place, key) = (self.place(input.position, input.step), &input.field.name);
        let fillers = self.fillers(input.step);
        Some(quote!(#fillers.assert_fills(#place, #key)))
    }

    fn expectation(&self, expectation: &Expectation) -> Option<TokenStream> {
        let path = &expectation.path;
        let place = self.place(expectation.position, path.step);
        match &expectation.requirement {
            Requirement::Exists => {
                let (function, output) = (
                    self.function(path.step),
                    output_name(self.within_result(path)?)?,
                );
                Some(quote!(#function.assert_output(#place, #output)))
            }
            Requirement::Fits { what, ty } => {
                let (given, wanted) = (self.category_of(path)?, category(Category::of(&ty.kind)));
                Some(quote!(__tw::assert_fits(#place, #given, #what, #wanted)))
            }
            Requirement::Unwrapped { .. }
            | Requirement::Operands { .. }
            | Requirement::ExactProduct(_) => None,
        }
    }

    /// The rest of `path` inside the function's own result. The list of a `for_each` and the
    /// `result` of a `TOOL` node stand around that.
    fn within_result<'p>(&self, path: &'p ResultPath) -> Option<&'p [Segment]> {
        let step = self.step(path.step);
        let around = usize::from(step.for_each.is_some()) + usize::from(step.calls.is_some());
        path.segments.get(around..)
    }

    /// The categories that a value can be read as. The first is the one that a message names.
    fn readings(&self, value: &OpenValue) -> Vec<TokenStream> {
        match value {
            OpenValue::Scalar { value: json, .. } => scalar_readings(value, json)
                .into_iter()
                .map(category)
                .collect(),
            OpenValue::List(_) => vec![category(Category::List)],
            OpenValue::Object(_) => vec![category(Category::Object)],
            OpenValue::Computed(computed) => {
                let mut readings = vec![match &computed.ty {
                    OpenType::Known(ty) => category(Category::of(&ty.kind)),
                    OpenType::Of(path) => self
                        .category_of(path)
                        .unwrap_or_else(|| category(Category::Unknown)),
                }];
                if computed.as_text.is_some() {
                    readings.push(category(Category::Text));
                }
                readings
            }
        }
    }

    /// The category of a function's whole result or of one output. rustc sees no deeper than that.
    fn category_of(&self, path: &ResultPath) -> Option<TokenStream> {
        let (function, segments) = (self.function(path.step), self.within_result(path)?);
        if segments.is_empty() {
            return Some(quote!(#function.result_category()));
        }
        let output = output_name(segments)?;
        Some(quote!(#function.output_category(#output)))
    }

    /// What could fill an input that `step` leaves out: the workflow's inputs, and the outputs upstream.
    fn fillers(&self, step: usize) -> TokenStream {
        let (mut outputs, mut functions) = (BTreeSet::new(), Vec::new());
        let mut callees = BTreeSet::new();
        for index in self.upstream(step) {
            let before = self.step(index);
            let is_function = self
                .workflow
                .deferred
                .steps
                .iter()
                .any(|one| one.step == index);
            if before.for_each.is_some() {
                continue;
            }
            if is_function && before.calls.is_none() {
                if callees.insert(before.callee()) {
                    functions.push(self.function(index));
                }
            } else {
                outputs.extend(output_names(&before.result, false));
            }
        }
        let inputs = self.workflow.graph.inputs.iter().map(|input| {
            let (key, category) = (&input.name, category(Category::of(&input.ty.kind)));
            quote!(__tw::Port::new(#key, #category))
        });
        quote!(__tw::Fillers {
            inputs: &[#(#inputs),*],
            outputs: &[#(#outputs),*],
            functions: &[#(#functions),*],
        })
    }

    /// Each step that `step` waits for, directly or not.
    fn upstream(&self, step: usize) -> BTreeSet<usize> {
        let (mut found, mut waiting) = (BTreeSet::new(), vec![step]);
        while let Some(here) = waiting.pop() {
            for &before in &self.step(here).predecessors {
                if found.insert(before) {
                    waiting.push(before);
                }
            }
        }
        found
    }
}

/// The output that `segments` lead to, unless they lead deeper or to an item of a list.
fn output_name(segments: &[Segment]) -> Option<&str> {
    match segments {
        [Segment::Result] => Some("result"),
        [Segment::Member(key)] if key.parse::<i64>().is_err() => Some(key),
        _ => None,
    }
}

/// The categories of the inputs that take this constant, starting with that of its `json`.
fn scalar_readings(constant: &OpenValue, json: &Value) -> Vec<Category> {
    let mut readings = vec![match json {
        Value::Bool(_) => Category::Boolean,
        Value::Number(number) if number.is_f64() => Category::Float,
        Value::Number(_) => Category::Integer,
        Value::String(_) => Category::Text,
        Value::Null | Value::Array(_) | Value::Object(_) => Category::Unknown,
    }];
    let kinds = [
        Kind::Boolean,
        Kind::I64,
        Kind::Integer(Integer::U64),
        Kind::Float,
        Kind::String,
    ];
    for kind in kinds {
        let reading = constant.scalar_as(&kind).unwrap_or_default();
        if judge::scalar(reading, &kind).is_ok() && !readings.contains(&Category::of(&kind)) {
            readings.push(Category::of(&kind));
        }
    }
    readings
}

fn category(category: Category) -> TokenStream {
    let variant = name(&format!("{category:?}"));
    quote!(__tw::Category::#variant)
}
