//! Completes the graph of a saved workflow with the signatures of the Rust functions that it uses.
//!
//! It reads no document and no template. It answers only what the check has listed as deferred.

use std::collections::BTreeSet;
use std::sync::Arc;

use toolwright_plan::Kind;
use toolwright_plan::workflow::deferred::{Deferred, Position, ResultPath, TemplateGaps};
use toolwright_plan::workflow::durable::step_fault;
use toolwright_plan::workflow::typing::{Complaint, has_result_alias};
use toolwright_plan::workflow::{
    Expression, Graph, Interface, JinjaTemplate, Root, SavedWorkflow, Step,
};

use super::left_out::UnfilledInput;
use super::mismatch::Mismatch;
use crate::Tool;
use crate::flow::diagnostic::Diagnostic;
use crate::flow::workflow::Diagnostics;
use crate::flow::workflow::runner::interface_of;

/// The graph as it runs with `siblings`, or every mismatch with their signatures.
///
/// A function that this program lacks takes and gives anything. A step that reaches it fails.
pub(super) fn graph(saved: &SavedWorkflow, siblings: &[Tool]) -> Result<Graph, Diagnostics> {
    let deferred = &saved.deferred;
    let mut graph = saved.graph.clone();
    let mut interfaces = Vec::new();
    for function in &deferred.steps {
        let step = &mut graph.steps[function.step];
        let interface = interface(step, siblings);
        step.result = interface.step_result(step.for_each.is_some(), step.policy.continues);
        step.is_output = function.output.unwrap_or(interface.is_output);
        step.read_only = interface.read_only;
        graph.scopes.extend_from_slice(&interface.scopes);
        graph.needs_credential |= interface.needs_credential;
        interfaces.push(interface);
    }
    graph.read_only = graph.steps.iter().all(|step| step.read_only);
    graph.scopes.sort();
    graph.scopes.dedup();

    // Every step's result has its type by now, and all the rest follows from those types.
    let mut settlement = Settlement {
        file: &saved.file,
        graph: &graph,
        mismatches: BTreeSet::new(),
    };
    let mut steps = graph.steps.clone();
    let mut unfilled = Vec::new();
    for (function, interface) in deferred.steps.iter().zip(&interfaces) {
        let Some(fields) = &interface.inputs else {
            continue;
        };
        let (inputs, left_out) = settlement.inputs(function, fields);
        steps[function.step].inputs = inputs;
        unfilled.extend(left_out.into_iter().map(|field| UnfilledInput {
            step: function.step,
            position: function.position,
            field,
            takes_channels: interface.takes_channels,
        }));
    }
    for input in &deferred.channel_inputs {
        steps[input.step]
            .inputs
            .retain(|(name, _)| *name != input.field.name);
        unfilled.push(UnfilledInput {
            step: input.step,
            position: input.position,
            field: &input.field,
            takes_channels: true,
        });
    }
    for expectation in &deferred.expectations {
        settlement.expectation(expectation);
    }

    let mut outputs = graph.outputs.clone();
    for step in &mut steps {
        let inputs = step.inputs.iter_mut().map(|(_, input)| input);
        let until = step.repeat.as_mut().map(|repeat| &mut repeat.until);
        for expression in inputs
            .chain(&mut step.when)
            .chain(&mut step.for_each)
            .chain(until)
        {
            settlement.close_gaps(expression);
        }
    }
    for (_, expression) in &mut outputs {
        settlement.close_gaps(expression);
    }
    let lacks_function = interfaces.iter().any(|interface| interface.is_opaque);
    settlement.fill(&mut steps, unfilled, lacks_function);

    if graph.is_durable {
        settlement.durability(&steps, deferred, siblings);
    }

    let mismatches = settlement.mismatches;
    if mismatches.is_empty() {
        return Ok(Graph {
            steps,
            outputs,
            ..graph
        });
    }
    let all = mismatches.into_iter().map(|one| Diagnostic(Arc::new(one)));
    Err(Diagnostics(all.collect()))
}

/// The interface of a step that runs a function, itself or through `TOOL`.
fn interface(step: &Step, siblings: &[Tool]) -> Interface {
    let function = match siblings.iter().find(|tool| tool.name() == step.callee()) {
        Some(tool) => interface_of(tool),
        None => Interface::opaque(),
    };
    match Interface::built_in(&step.type_name) {
        Some(by_name) if step.calls.is_some() => by_name.calling(function),
        _ => function,
    }
}

/// One workflow while it is being settled.
pub(super) struct Settlement<'a> {
    file: &'a str,
    /// The graph with the types of all results, and its expressions as the check left them.
    pub graph: &'a Graph,
    mismatches: BTreeSet<Mismatch>,
}

impl Settlement<'_> {
    pub fn report(&mut self, step: usize, position: Position, complaint: Complaint) {
        self.mismatches.insert(Mismatch {
            position,
            file: self.file.to_owned(),
            node: self.graph.steps[step].name.to_string(),
            complaint,
        });
    }

    /// Reports what the check could not see: a function that a durable workflow cannot call, also inside a workflow.
    fn durability(&mut self, steps: &[Step], deferred: &Deferred, siblings: &[Tool]) {
        for (index, step) in steps.iter().enumerate() {
            if siblings.iter().any(|tool| tool.name() == step.callee())
                && let Some(fault) = step_fault(step, &interface(step, siblings))
            {
                self.report(index, deferred.durable_steps[index], fault);
            }
        }
    }

    pub fn has_result_alias(&self, step: usize) -> bool {
        let step = &self.graph.steps[step];
        has_result_alias(&step.result, step.for_each.is_some())
    }

    /// Makes the decisions inside `expression` that depend on the type of a function's result.
    fn close_gaps(&self, expression: &mut Expression) {
        match expression {
            Expression::Constant(_) => {}
            Expression::Path(root, keys) | Expression::IfPresent(root, keys) => {
                // For any other step with an alias, the check has taken `result` out already.
                if let Root::Step(step) = *root
                    && keys.first().is_some_and(|key| key == "result")
                    && self.has_result_alias(step)
                {
                    keys.remove(0);
                }
            }
            Expression::Template(template) => self.close_template_gaps(template),
            Expression::List(items) => items.iter_mut().for_each(|item| self.close_gaps(item)),
            Expression::Object(members) => {
                for (_, member) in members {
                    self.close_gaps(member);
                }
            }
        }
    }

    fn close_template_gaps(&self, template: &mut JinjaTemplate) {
        let TemplateGaps { results, operands } = std::mem::take(&mut template.gaps);
        for (step, bytes) in results {
            if self.has_result_alias(step) {
                let blanks = " ".repeat(bytes.len());
                template.source.replace_range(bytes, &blanks);
            }
        }
        let kind_of = |operand: &Option<ResultPath>| match operand {
            Some(path) => self.kind_at(path),
            None => Kind::Any,
        };
        for pair in operands {
            let kinds: Vec<_> = pair.iter().map(kind_of).collect();
            // Beside a string, `+` and `*` are meant to join and repeat.
            if !kinds.contains(&Kind::String) && kinds.iter().any(Kind::is_dynamic) {
                template.has_untyped_operands = true;
            }
        }
    }
}
