//! A tool as the registry holds it, wherever it came from.

use std::fmt;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::Value;
use toolwright_plan::{Field, Kind, Param, Signature, Success, Type, names};

use crate::core::call::{Planned, Source};
use crate::core::resources::Resources;
use crate::value::{Datum, ExactJson, exact_object_of, object_of};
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
    pub output: Option<Type>,
    /// For a handler's result; a plan has its own.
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

/// A parameter's index, and what puts its value through the application's `TryFrom` and back.
pub type OwnType = (usize, fn(Datum) -> Result<Datum>);

/// Rust code that takes checked arguments, one for each parameter.
pub(crate) type Handler = Arc<
    dyn for<'a> Fn(Vec<Datum>, &'a Tool, &'a ToolContext) -> BoxFuture<'a, Result<Value>>
        + Send
        + Sync,
>;

/// It takes the checked arguments as an object.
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

    /// The JSON Schema of its arguments: always an object, with no references.
    pub fn input_schema(&self) -> Value {
        self.0.open_input.as_ref().map_or_else(
            || Field::object_schema(self.0.signature.visible()),
            Type::to_schema,
        )
    }

    /// The JSON Schema of its result, if anything is known of it.
    pub fn output_schema(&self) -> Option<Value> {
        let mut schema = self
            .0
            .output
            .as_ref()
            .filter(|output| **output != Type::default())?
            .to_schema();
        admit_all_results(&mut schema, self.is_database(), self.planned().is_none());
        Some(schema)
    }

    /// A tool of a plan.
    pub(crate) fn of_source(
        signature: Signature,
        output: Type,
        source: Box<dyn Source>,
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
            signature,
            own_name,
            open_input: None,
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
    #[allow(dead_code, reason = "only optional features make such tools")]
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

/// Widens a result's schema to the values that JSON Schema has no word for, since clients throw away a result that fails it.
fn admit_all_results(schema: &mut Value, is_database: bool, is_rust: bool) {
    let Value::Object(schema) = schema else {
        return;
    };
    for (keyword, inner) in schema.iter_mut() {
        let inner: Vec<_> = match (keyword.as_str(), inner) {
            ("properties", Value::Object(properties)) => properties.values_mut().collect(),
            ("anyOf", Value::Array(options)) => options.iter_mut().collect(),
            ("items" | "additionalProperties", one) => vec![one],
            _ => continue,
        };
        inner
            .into_iter()
            .for_each(|inner| admit_all_results(inner, is_database, is_rust));
    }
    let mut names = match schema.get("type") {
        Some(Value::Array(names)) => names.clone(),
        name => name.cloned().into_iter().collect(),
    };
    // A database's NaN and infinities come as strings, and serde writes Rust's as null.
    let other = if is_database {
        Some("string")
    } else {
        is_rust.then_some("null")
    };
    if let Some(other) =
        other.filter(|other| names.contains(&"number".into()) && !names.contains(&(*other).into()))
    {
        names.push(other.into());
        schema.insert("type".into(), names.into());
        schema.extend(is_database.then(|| ("pattern".to_owned(), "^(NaN|-?Infinity)$".into())));
    }
    // A date can be `infinity`, before the year 1, or after 9999.
    if schema
        .get("format")
        .is_some_and(|format| format == "date" || format == "date-time")
    {
        let format = schema.shift_remove("format").unwrap_or_default();
        schema.entry("description").or_insert(
            if format == "date" {
                "A date."
            } else {
                "A date and time."
            }
            .into(),
        );
    }
}

/// As JSON it is `{name, placeholder, description, tags, read_only, input_schema, output_schema}`.
impl serde::Serialize for Tool {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let described = serde_json::json!({
            "name": self.name(),
            "placeholder": self.placeholder(),
            "description": self.description(),
            "tags": self.tags(),
            "read_only": self.is_read_only(),
            "input_schema": self.input_schema(),
            "output_schema": self.output_schema(),
        });
        described.serialize(serializer)
    }
}

/// The tool as a line of code: `GET_USER(user_id: String)  // Looks a user up.`
impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let params = self.0.signature.visible().map(|field| {
            let ty = rust_type(&field.ty);
            match &field.default {
                Some(default) => format!("{}: {ty} = {default}", field.name),
                None if field.optional && !field.ty.nullable => {
                    format!("{}: Option<{ty}>", field.name)
                }
                None => format!("{}: {ty}", field.name),
            }
        });
        write!(
            f,
            "{}({})",
            self.placeholder(),
            params.collect::<Vec<_>>().join(", ")
        )?;
        match self
            .description()
            .lines()
            .map(str::trim)
            .take_while(|line| !line.is_empty())
            .collect::<Vec<_>>()
        {
            summary if summary.is_empty() => Ok(()),
            summary => write!(f, "  // {}", summary.join(" ")),
        }
    }
}

fn rust_type(ty: &Type) -> String {
    let name = match &ty.kind {
        Kind::Enum(values) => values
            .iter()
            .map(|value| format!("{value:?}"))
            .collect::<Vec<_>>()
            .join(" | "),
        Kind::Array(item) => format!("Vec<{}>", rust_type(item)),
        Kind::Object(fields) => {
            let fields: Vec<_> = fields
                .iter()
                .map(|field| format!("{}: {}", field.name, rust_type(&field.ty)))
                .collect();
            format!("{{ {} }}", fields.join(", "))
        }
        Kind::Union(union) => union
            .variants
            .iter()
            .map(|variant| rust_type(&variant.ty))
            .collect::<Vec<_>>()
            .join(" | "),
        Kind::Named(named) => match named.definition().ty() {
            values @ Type {
                kind: Kind::Enum(_),
                ..
            } => rust_type(values),
            _ => named.name().to_owned(),
        },
        kind => kind.rust_name().to_owned(),
    };
    if ty.nullable {
        format!("Option<{name}>")
    } else {
        name
    }
}

impl fmt::Debug for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Tool").field(&self.name()).finish()
    }
}
