//! A tool as the registry holds it, wherever it came from.

mod display;
mod schemas;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::Value;
use toolwright_plan::{Field, Kind, Param, Signature, Success, Type, names};

use crate::core::call::{Planned, PlannedSource};
use crate::core::rate_limit::NamedRateLimit;
use crate::core::resources::Resources;
use crate::value::{Datum, EnforcedSchema, ExactJson, exact_object_of, object_of};
use crate::{Error, Result, ToolContext};

/// A tool: its name, its schemas and the means to run it. Clones are cheap.
#[derive(Clone)]
pub struct Tool(pub(crate) Arc<Definition>);

#[derive(Clone)]
pub(crate) struct Definition {
    pub signature: Signature,
    /// The name before any prefix.
    pub own_name: String,
    /// The type of the arguments as a whole, for a foreign schema that is no plain list of
    /// parameters. The handler then gets them as its one datum.
    pub open_input: Option<Type>,
    /// A tool source's input schema, which may say more than the parameters' types do.
    pub enforced_input: Option<Arc<EnforcedSchema>>,
    pub output: Option<Type>,
    /// The `success_condition` on a handler's result. A planned source applies its own.
    pub success: Option<Success>,
    pub body: Body,
    /// Whether all that it does is to call other tools, which then answer for their own effects.
    pub only_calls_others: bool,
    /// Whether it is a workflow that names a tool with `confirm`, at any depth.
    pub asks_inside: bool,
    /// The function or the plugin's tool that it runs, if it is a `native` entry.
    pub wraps: Option<Tool>,
    /// The parameters that have a type of the application's.
    pub own_types: &'static [OwnType],
    /// The `rate_limit` of its signature, and that of the function that it wraps.
    pub rate_limits: Vec<NamedRateLimit>,
    /// The node that the tool stands for, if a workflow should run that instead.
    pub node: Option<crate::core::node::NodeType>,
}

#[derive(Clone)]
pub(crate) enum Body {
    /// A request, statement or search that the runtime carries out.
    Planned(Arc<Planned>),
    /// Rust code.
    Handler(Handler),
    /// Code of ours that passes JSON on to other tools and back, and so must not round its numbers.
    Relay(Relay),
}

/// A parameter that has a type of the application's.
#[derive(Clone, Copy)]
pub struct OwnType {
    /// Its index in the signature.
    pub index: usize,
    /// Whether a typed call can also give it a value of another type.
    pub takes_other: bool,
    /// Puts its value through the application's `TryFrom` and back.
    pub convert: fn(Datum) -> Result<Datum>,
}

/// Rust code that takes checked arguments, one for each parameter.
pub(crate) type Handler = Arc<
    dyn for<'a> Fn(Vec<Datum>, &'a Tool, &'a ToolContext) -> BoxFuture<'a, Result<Value>>
        + Send
        + Sync,
>;

/// Code that takes the checked arguments as one JSON object, with its numbers as they were written.
pub(crate) type Relay = Arc<
    dyn for<'a> Fn(ExactJson, &'a ToolContext) -> BoxFuture<'a, Result<ExactJson>> + Send + Sync,
>;

impl Tool {
    /// The name that models call.
    pub fn name(&self) -> &str {
        &self.0.signature.name
    }

    /// The name of its placeholder function, such as `GET_USER`.
    pub fn placeholder(&self) -> String {
        names::placeholder(self.name())
    }

    /// What it does, for a model.
    pub fn description(&self) -> &str {
        &self.0.signature.description
    }

    /// Its tags.
    pub fn tags(&self) -> &[String] {
        &self.0.signature.tags
    }

    /// Whether a call is known to change nothing.
    pub fn is_read_only(&self) -> bool {
        self.0.signature.read_only
    }

    /// A tool of a plan.
    pub(crate) fn of_source(
        signature: Signature,
        output: Type,
        source: Box<dyn PlannedSource>,
        resources: Arc<Resources>,
    ) -> Self {
        Self::new(
            signature,
            Some(output),
            Body::Planned(Arc::new(Planned { source, resources })),
        )
    }

    pub(crate) fn new(signature: Signature, output: Option<Type>, body: Body) -> Self {
        let own_name = signature.name.clone();
        Self(Arc::new(Definition {
            rate_limits: NamedRateLimit::of(&signature).into_iter().collect(),
            signature,
            own_name,
            open_input: None,
            enforced_input: None,
            output,
            success: None,
            body,
            only_calls_others: false,
            asks_inside: false,
            wraps: None,
            own_types: &[],
            node: None,
        }))
    }

    /// A tool that takes JSON. `input`, the type of the arguments as a whole, replaces the signature's parameters.
    pub(crate) fn dynamic<F>(
        mut signature: Signature,
        input: Type,
        output: Option<Type>,
        run: F,
    ) -> Self
    where
        F: for<'a> Fn(Value, &'a ToolContext) -> BoxFuture<'a, Result<Value>>
            + Send
            + Sync
            + 'static,
    {
        let open_input = match input.kind {
            Kind::Object(fields) => {
                signature.params = fields.into_iter().map(Param::from).collect();
                None
            }
            Kind::Map(_) => Some(input),
            _ => Some(Kind::any_object().into()),
        };
        let handler: Handler =
            Arc::new(move |arguments, tool, cx| run(tool.arguments_json(arguments, true), cx));
        Self::new(signature, output, Body::Handler(handler))
            .edited(|tool| tool.open_input = open_input)
    }

    /// A tool that only calls others, and takes `inputs` in the place of the signature's parameters.
    #[allow(dead_code, reason = "only optional features make such tools")]
    pub(crate) fn relay<F>(
        mut signature: Signature,
        inputs: Vec<Field>,
        output: Option<Type>,
        run: F,
    ) -> Self
    where
        F: for<'a> Fn(ExactJson, &'a ToolContext) -> BoxFuture<'a, Result<ExactJson>>
            + Send
            + Sync
            + 'static,
    {
        signature.params = inputs.into_iter().map(Param::from).collect();
        Self::new(signature, output, Body::Relay(Arc::new(run)))
            .edited(|tool| tool.only_calls_others = true)
    }

    pub(crate) fn edited(mut self, edit: impl FnOnce(&mut Definition)) -> Self {
        edit(Arc::make_mut(&mut self.0));
        self
    }

    /// Checked arguments as a JSON object, with or without the hidden ones.
    pub(crate) fn arguments_json(&self, mut arguments: Vec<Datum>, hidden: bool) -> Value {
        if let Some(input) = &self.0.open_input {
            return arguments.pop().unwrap_or_default().into_json(input);
        }
        let shown = self
            .0
            .signature
            .params
            .iter()
            .zip(arguments)
            .filter(|(param, _)| hidden || param.from.is_none());
        object_of(shown.map(|(param, datum)| (&param.field, datum)))
    }

    /// All checked arguments as a JSON object with its numerals, for a tool that has a list of parameters.
    pub(crate) fn exact_arguments(&self, arguments: Vec<Datum>) -> ExactJson {
        exact_object_of(
            self.0
                .signature
                .params
                .iter()
                .map(|param| &param.field)
                .zip(arguments),
        )
    }

    /// The same tool under another name, which must be one that providers accept.
    pub(crate) fn renamed(self, name: String) -> Result<Self> {
        match names::fault(&name) {
            Some(fault) => Err(Error::invalid_arguments(format_args!(
                "`{name}` is no valid name: {fault}"
            ))),
            None => Ok(self.edited(|tool| tool.signature.name = name)),
        }
    }
}
