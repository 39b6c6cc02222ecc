//! Runs `#[tool]` functions, by name and typed.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use schemars::generate::{Contract, SchemaSettings};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use toolwright_plan::{Field, Kind, Param, Signature, Type, confirm};

use crate::core::call::{Frame, Gate, require_own_success, within};
use crate::core::provenance;
use crate::core::tool::Body;
use crate::value::Datum;
use crate::{Auth, Call, Error, Result, Tool, ToolContext};

/// The hidden item of a `#[tool]` function, which a `native` entry takes over.
#[diagnostic::on_unimplemented(
    message = "tools.yaml names `{Self}`, which is no `#[tool]` function",
    note = "mark the function `#[tool]`, or give the entry `params`"
)]
pub trait Function {
    /// What rustc can see of its signature.
    const PORTS: super::Ports;
    /// The function's own tool.
    fn declared() -> &'static Tool;
    /// A builder whose call goes by the name and the settings of `tool`.
    fn calling(tool: &'static Tool) -> Self;
}

/// The arguments of a typed call by name, each with its JSON unless its type is not `Serialize`.
pub type Shown = Vec<(&'static str, Option<Value>)>;

/// The type of an argument.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an argument of a tool",
    label = "needs `Deserialize` and `JsonSchema`",
    note = "add `#[derive(serde::Deserialize, schemars::JsonSchema)]` to the type"
)]
pub trait Argument: Sized {
    /// Its type in the tool's signature.
    fn ty() -> Type;
    /// Reads it.
    fn parse(value: Value) -> serde_json::Result<Self>;
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + JsonSchema> Argument for T {
    fn ty() -> Type {
        let schema = schema_of::<T>(Contract::Deserialize);
        let mut ty = Type::from_schema(schema.as_value());
        super::nulls::settle::<T>(&mut ty, schema.as_value());
        // Unions, tuples, flattened fields and recursion are all read as one of these kinds.
        let says_less = |ty: &Type| {
            matches!(ty.kind, Kind::Any | Kind::Map(_)) || ty.keywords.contains_key("pattern")
        };
        if ty.has(says_less) || may_be_non_finite(schema.as_value()) {
            ty.rust_schema = schema.as_object().cloned().map(Arc::new);
        }
        ty
    }

    #[inline]
    fn parse(value: Value) -> serde_json::Result<Self> {
        T::deserialize(value)
    }
}

/// Whether the schema has a `Decimal` or an `f32` anywhere: the types that JSON can give NaN or an infinity.
fn may_be_non_finite(schema: &Value) -> bool {
    match schema {
        Value::Object(members) => {
            members
                .get("format")
                .is_some_and(|format| format == "decimal" || format == "float")
                || members.values().any(may_be_non_finite)
        }
        Value::Array(items) => items.iter().any(may_be_non_finite),
        _ => false,
    }
}

/// A parameter with `finite = false`.
pub fn admitting_non_finite(mut param: Param) -> Param {
    param.field.ty.admit_non_finite();
    param
}

/// A parameter with `sensitive`.
pub fn sensitive(mut param: Param) -> Param {
    param.field.ty.is_sensitive = true;
    param
}

pub(super) fn schema_of<T: JsonSchema>(contract: Contract) -> schemars::Schema {
    let generator = SchemaSettings::draft2020_12()
        .with(|settings| settings.contract = contract)
        .into_generator();
    generator.into_root_schema_for::<T>()
}

/// One parameter: how it is described, and how it is read.
pub struct Parameter<T> {
    ty: fn() -> Type,
    parse: fn(Value) -> serde_json::Result<T>,
}

/// The one place that asks for the bounds, so that a type that lacks them gives one error.
pub const fn parameter<T: Argument>() -> Parameter<T> {
    Parameter {
        ty: T::ty,
        parse: T::parse,
    }
}

impl<T> Clone for Parameter<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Parameter<T> {}

impl<T> Parameter<T> {
    /// Its entry in the signature. `default` is only shown: the function's own expression gives the value.
    pub fn declare(self, name: &str, description: &str, optional: bool, default: Value) -> Param {
        let mut ty = (self.ty)();
        let optional = optional || ty.nullable;
        ty.nullable = false;
        if !description.is_empty() {
            ty.description = description.to_owned();
        }
        if !default.is_null() {
            ty.keywords.insert("default".into(), default);
        }
        Field {
            name: name.to_owned(),
            ty,
            optional,
            default: None,
        }
        .into()
    }
}

/// The checked arguments of a call by name, to be taken in order.
pub struct Checked<'a> {
    values: std::iter::Zip<std::vec::IntoIter<Datum>, std::slice::Iter<'a, Param>>,
    faults: Vec<String>,
}

impl<'a> Checked<'a> {
    pub(super) fn new(values: Vec<Datum>, params: &'a [Param]) -> Self {
        Self {
            values: values.into_iter().zip(params),
            faults: Vec::new(),
        }
    }

    /// The next argument; `None` if its own `Deserialize` refuses it.
    #[inline]
    pub fn take<T>(&mut self, parameter: Parameter<T>) -> Option<T> {
        let (datum, param) = self.values.next()?;
        self.parse(datum, param, parameter)
    }

    /// The next argument, or `default` if it is absent.
    #[inline]
    pub fn take_or<T>(
        &mut self,
        parameter: Parameter<T>,
        default: impl FnOnce() -> T,
    ) -> Option<T> {
        match self.values.next()? {
            (Datum::Null, _) => Some(default()),
            (datum, param) => self.parse(datum, param, parameter),
        }
    }

    #[inline]
    fn parse<T>(&mut self, datum: Datum, param: &Param, parameter: Parameter<T>) -> Option<T> {
        // With the commonest kinds spelled out here, the compiler sees through to the function's own types.
        let parsed = match datum {
            Datum::Text(text) => (parameter.parse)(text.into()),
            Datum::Int(number) => (parameter.parse)(number.into()),
            Datum::Bool(flag) => (parameter.parse)(flag.into()),
            other => (parameter.parse)(other.into_json(&param.field.ty)),
        };
        parsed
            .map_err(|fault| self.faults.push(format!("`{}`: {fault}", param.field.name)))
            .ok()
    }

    /// Names every argument that was refused.
    pub fn into_error(self) -> Error {
        Error::invalid_arguments(self.faults.join("; "))
    }
}

/// The tool of a function or method.
pub fn function_tool<F>(signature: Signature, output: Option<Type>, run: F) -> Tool
where
    F: for<'a> Fn(Checked<'a>, &'a ToolContext) -> BoxFuture<'a, Result<Value>>
        + Send
        + Sync
        + 'static,
{
    let body = Body::Handler(Arc::new(move |values, tool, cx| {
        run(Checked::new(values, &tool.0.signature.params), cx)
    }));
    Tool::new(signature, output, body)
}

/// What a tool returns.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a result",
    label = "needs `Serialize`",
    note = "add `#[derive(serde::Serialize)]` to the type"
)]
pub trait Output {
    /// Its JSON.
    fn to_json(&self) -> Result<Value>;
}

#[diagnostic::do_not_recommend]
impl<T: Serialize> Output for T {
    #[inline]
    fn to_json(&self) -> Result<Value> {
        serde_json::to_value(self)
            .map_err(|fault| Error::failed(format_args!("its result is no JSON: {fault}")))
    }
}

/// A typed call of a function. `show` gives the arguments to hooks, and to a person who is asked.
pub fn call_function<'a, A, T, F>(
    tool: &'static Tool,
    cx: &'a ToolContext,
    arguments: A,
    show: fn(&A) -> Shown,
    to_json: fn(&T) -> Result<Value>,
    run: fn(A, Cow<'a, ToolContext>, bool) -> F,
) -> Call<'a, T>
where
    A: Send + 'static,
    T: Send + 'static,
    F: Future<Output = Result<T>> + Send + 'a,
{
    // A sync function can only be timed out on another thread.
    let start = move |arguments, cx, timeout: Option<Duration>| {
        within(timeout, run(arguments, cx, timeout.is_some()))
    };
    call_function_with(tool, cx, arguments, show, to_json, start)
}

/// Takes a typed call of a function through the gate. `run` keeps to the time limit that it is given.
pub(super) fn call_function_with<'a, A, T, F>(
    tool: &'static Tool,
    cx: &'a ToolContext,
    arguments: A,
    show: fn(&A) -> Shown,
    to_json: fn(&T) -> Result<Value>,
    run: impl FnOnce(A, Cow<'a, ToolContext>, Option<Duration>) -> F + Send + 'a,
) -> Call<'a, T>
where
    A: Send + 'static,
    T: Send + 'static,
    F: Future<Output = Result<T>> + Send + 'a,
{
    Call::new(async move {
        let joined = cx.joined_to_running_call();
        let own = joined.as_ref().unwrap_or(cx);
        let guarded = if own.guards_typed_calls() {
            own.of_caller().registry().guarded_function(tool)
        } else {
            None
        };
        let (tool, frame) = (guarded.as_ref().unwrap_or(tool), Frame::default());
        let (mut gate, _) = Gate::typed(tool, own, &frame);
        let will_ask = gate.will_ask();
        let as_json = |arguments: &A| show(arguments).into_iter().collect();
        let conform = |arguments| {
            if will_ask {
                require_readable(tool, &show(&arguments))?;
            }
            Ok(arguments)
        };
        let checked = gate.check(arguments, as_json, conform, |arguments, _| {
            as_json(arguments)
        });
        let start = |arguments, inner: &ToolContext| {
            // The function's future may borrow the caller's context, but not one that the gate has made.
            let cx = if std::ptr::eq(inner, cx) {
                Cow::Borrowed(cx)
            } else {
                Cow::Owned(inner.clone())
            };
            async move {
                let output = run(arguments, cx, tool.timeout()).await?;
                if tool.0.success.is_some() {
                    require_own_success(tool, &to_json(&output)?)?;
                }
                Ok(output)
            }
        };
        gate.run(checked, start, |output| to_json(output).unwrap_or_default())
            .await
    })
}

/// A person must not be asked to approve `null` in place of a value that cannot be shown.
fn require_readable(tool: &Tool, arguments: &Shown) -> Result<()> {
    let question = tool.0.signature.confirm.as_deref().unwrap_or_default();
    for (_, name) in confirm::placeholders(question) {
        if arguments
            .iter()
            .any(|(own, json)| *own == name && json.is_none())
        {
            return Err(Error::denied(format_args!(
                "its `confirm` shows `{name}`, whose type needs `Serialize` for that in a typed call"
            )));
        }
    }
    Ok(())
}

/// Runs a sync function: on the blocking pool if `pooled`, else in place.
pub async fn run_sync<T: Send + 'static>(
    cx: &ToolContext,
    pooled: bool,
    function: impl FnOnce(&ToolContext) -> Result<T> + Send + 'static,
) -> Result<T> {
    if !pooled {
        return function(cx);
    }
    let cx = cx.clone();
    on_blocking_pool(move || function(&cx)).await?
}

pub(crate) async fn on_blocking_pool<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    let (span, work) = (tracing::Span::current(), provenance::carried_over(work));
    tokio::task::spawn_blocking(move || span.in_scope(work))
        .await
        .map_err(|fault| match fault.try_into_panic() {
            // It goes on to the gate, as the panic of an async function does.
            Ok(payload) => std::panic::resume_unwind(payload),
            Err(_) => Error::unavailable("the runtime is shutting down"),
        })
}

/// The credential, for a function with an `Auth` argument.
pub fn required_auth(cx: &ToolContext) -> Result<&Auth> {
    cx.auth()
        .ok_or_else(|| Error::denied("the context has no `auth`, which this tool needs"))
}

/// A required argument of a builder, which its typestate has shown to be there.
#[inline]
pub fn given<T>(slot: Option<T>) -> T {
    slot.expect("`call` compiles only once every required argument is set")
}
