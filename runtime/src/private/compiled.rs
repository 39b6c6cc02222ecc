//! The plan as generated code embeds it, and the arguments of a typed call of it.

use std::sync::{Arc, OnceLock};

use serde::de::DeserializeOwned;

use super::native::NativeFunction;
use crate::core::declared;
use crate::core::resources::Resources;
use crate::core::tool::OwnType;
use crate::source::native::NativeSource;
use crate::value::{Datum, FromDatum, IntoDatum};
use crate::{Call, RowStream, Tool, ToolContext, Toolkit};

/// The resources of one generated module, read when first needed.
pub struct Bundle {
    json: &'static str,
    resources: OnceLock<Arc<Resources>>,
}

impl Bundle {
    /// Takes a `plan::Resources` as JSON.
    pub const fn new(json: &'static str) -> Self {
        Self {
            json,
            resources: OnceLock::new(),
        }
    }

    /// What resources.yaml declares, and what has been opened from it.
    pub fn resources(&self) -> Arc<Resources> {
        self.resources
            .get_or_init(|| Resources::new(parse(self.json)))
            .clone()
    }

    /// The generated `toolkit()`.
    pub fn toolkit(&self, tools: &[&'static Compiled]) -> Toolkit {
        Toolkit {
            tools: tools.iter().map(|tool| tool.tool().clone()).collect(),
            resources: vec![self.resources()],
        }
    }
}

/// One tool of a generated module, read when first needed.
pub struct Compiled {
    bundle: &'static Bundle,
    json: &'static str,
    code: Code,
    own_types: &'static [OwnType],
    tool: OnceLock<Tool>,
}

enum Code {
    None,
    Function(NativeFunction),
    Tool(fn() -> &'static Tool),
    Workflow(fn() -> Vec<&'static Compiled>),
}

impl Compiled {
    const fn of(bundle: &'static Bundle, json: &'static str, code: Code) -> Self {
        Self {
            bundle,
            json,
            code,
            own_types: &[],
            tool: OnceLock::new(),
        }
    }

    /// Takes a `plan::Tool` as JSON.
    pub const fn new(bundle: &'static Bundle, json: &'static str) -> Self {
        Self::of(bundle, json, Code::None)
    }

    /// Adds the parameters that have the application's own types.
    #[must_use]
    pub const fn with_own_types(mut self, own_types: &'static [OwnType]) -> Self {
        self.own_types = own_types;
        self
    }

    /// A `native` entry with `params`.
    pub const fn function(
        bundle: &'static Bundle,
        json: &'static str,
        function: NativeFunction,
    ) -> Self {
        Self::of(bundle, json, Code::Function(function))
    }

    /// A `native` entry that names a `#[tool]`.
    pub const fn backed_by(
        bundle: &'static Bundle,
        json: &'static str,
        tool: fn() -> &'static Tool,
    ) -> Self {
        Self::of(bundle, json, Code::Tool(tool))
    }

    /// A saved workflow, with the tools that it uses.
    pub const fn workflow(
        bundle: &'static Bundle,
        json: &'static str,
        uses: fn() -> Vec<&'static Self>,
    ) -> Self {
        Self::of(bundle, json, Code::Workflow(uses))
    }

    /// The generated `{Tool}ErrorBody::of`.
    #[cfg(feature = "http")]
    pub fn error_body<T: FromDatum>(&self, error: &crate::Error) -> Option<T> {
        let source = self.tool().source::<crate::source::http::HttpSource>()?;
        T::from_datum(source.error_body(error)?).ok()
    }

    /// Without the feature, generated code has one error, which names it.
    #[cfg(not(feature = "http"))]
    pub fn error_body<T>(&self, _: &crate::Error) -> Option<T> {
        None
    }

    /// The tool.
    pub fn tool(&self) -> &Tool {
        self.tool.get_or_init(|| {
            let planned = |function, siblings| {
                let (mut plan, resources) = (
                    parse::<toolwright_plan::Tool>(self.json),
                    self.bundle.resources(),
                );
                plan.link(&resources.plan.definitions);
                crate::load::bind::tool(plan, &resources, function, siblings)
                    .edited(|tool| tool.own_types = self.own_types)
            };
            match self.code {
                Code::None => planned(None, Vec::new()),
                Code::Function(function) => {
                    let entry = planned(Some(super::native::handler(function)), Vec::new());
                    // The generated code calls the function itself, which may be a `#[tool]` with guards.
                    match entry
                        .source::<NativeSource>()
                        .and_then(|source| declared::find(&source.native))
                    {
                        Some(declared) => entry.wrapping(declared),
                        None => entry,
                    }
                }
                Code::Tool(function) => planned(None, Vec::new()).backed_by(function()),
                Code::Workflow(uses) => {
                    let siblings = uses()
                        .into_iter()
                        .map(|sibling| sibling.tool().clone())
                        .collect();
                    planned(None, siblings)
                }
            }
        })
    }
}

fn parse<T: DeserializeOwned>(json: &str) -> T {
    serde_json::from_str(json)
        .expect("toolwright and toolwright-codegen share one version of the plan")
}

/// The arguments that a builder has gathered.
pub struct Arguments {
    compiled: &'static Compiled,
    values: Vec<Datum>,
}

impl Arguments {
    /// No arguments yet.
    #[inline]
    pub fn new(compiled: &'static Compiled) -> Self {
        Self {
            compiled,
            values: Vec::new(),
        }
    }

    /// Sets the parameter at `index` of the signature.
    #[inline]
    pub fn with(self, index: usize, value: impl IntoDatum) -> Self {
        self.with_datum(index, value.into_datum())
    }

    fn with_datum(mut self, index: usize, value: Datum) -> Self {
        if self.values.len() <= index {
            self.values.resize(index + 1, Datum::Null);
        }
        self.values[index] = value;
        self
    }

    /// The tool.
    pub fn tool(&self) -> Tool {
        self.compiled.tool().clone()
    }

    /// Makes the call.
    pub fn call<T: FromDatum>(self, cx: &ToolContext) -> Call<'_, T> {
        Call::planned(self.compiled.tool(), self.values, cx, None)
    }

    /// Starts a run of a durable workflow.
    #[cfg(feature = "durable")]
    pub fn start<T: FromDatum>(self, cx: &ToolContext) -> crate::workflow::durable::Start<T> {
        crate::workflow::durable::Start::typed(self.compiled.tool(), self.values, cx)
    }

    /// Streams the call's rows.
    pub fn stream<T: FromDatum>(self, cx: &ToolContext) -> RowStream<'static, T> {
        RowStream::typed(self.compiled.tool(), self.values, cx, None)
    }

    /// Streams the call's rows on the application's connection.
    pub fn stream_in<'a, T: FromDatum, D>(
        self,
        connection: &'a mut impl super::Connection<D>,
        cx: &ToolContext,
    ) -> RowStream<'a, T> {
        let connection = connection.as_app_connection();
        RowStream::typed(self.compiled.tool(), self.values, cx, Some(connection))
    }

    /// Makes the call on the application's connection.
    pub fn call_in<'a, T: FromDatum, D>(
        self,
        connection: &'a mut impl super::Connection<D>,
        cx: &'a ToolContext,
    ) -> Call<'a, T> {
        Call::planned(
            self.compiled.tool(),
            self.values,
            cx,
            Some(connection.as_app_connection()),
        )
    }
}
