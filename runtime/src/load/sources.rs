//! Builders with the keys of tools.yaml, for tools that are defined in code.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::LoadError;
use super::bind::{self, missing_function, toolkit_of};
use super::entry::{Entry, refusal};
use crate::core::resources::Resources;
use crate::core::tool::Handler;
use crate::{Register, Registry, Result, Tool, ToolContext, Toolkit};

/// Methods that each set the key of their own name.
macro_rules! keys {
    ($($(#[$doc:meta])+ $key:ident: $ty:ty;)+) => {$(
        $(#[$doc])+
        pub fn $key(mut self, $key: impl Into<$ty>) -> Self {
            self.entry.set(stringify!($key), Into::<$ty>::into($key));
            self
        }
    )+};
}

/// Setters for numbers and flags, whose literals need a concrete type.
macro_rules! plain_keys {
    ($($(#[$doc:meta])+ $key:ident: $ty:ty;)+) => {$(
        $(#[$doc])+
        pub fn $key(mut self, $key: $ty) -> Self {
            self.entry.set(stringify!($key), $key);
            self
        }
    )+};
}

/// The keys of the tools whose effect and result the checker cannot see.
macro_rules! reply_keys {
    () => {
        keys! {
            /// The result's type: a type name, or a `json!` mapping.
            output: Value;
        }

        plain_keys! {
            /// Tells clients whether a call changes nothing.
            read_only: bool;
        }
    };
}

/// What every builder has.
macro_rules! source {
    ($($source:ident),+) => {$(
        impl $source {
            keys! {
                /// What the tool does, for a model.
                description: String;
                /// A path into the reply, whose value must be truthy.
                success_condition: String;
                /// What to say when the `success_condition` does not hold.
                error_message: String;
                /// The code of that error.
                error_code: String;
            }

            /// Tags, for choosing groups of tools.
            pub fn tags(mut self, tags: impl IntoIterator<Item = impl Into<String>>) -> Self {
                self.entry.set("tags", tags.into_iter().map(Into::into).collect::<Vec<String>>());
                self
            }

            /// Declares a parameter: a type name such as `"integer"`, or a `json!` mapping as in `params`.
            pub fn param(mut self, name: impl Into<String>, ty: impl Into<Value>) -> Self {
                self.entry.set_in("params", name.into(), ty.into());
                self
            }

            /// How long a call may take.
            pub fn timeout(mut self, timeout: Duration) -> Self {
                self.entry.set("timeout", timeout.as_secs_f64());
                self
            }

            /// Makes warnings errors.
            pub fn strict(mut self, strict: bool) -> Self {
                self.entry.strict = strict;
                self
            }

            /// Runs the checks of tools.yaml, and makes the tool. Warnings go to `tracing`.
            pub fn build(self) -> Result<Tool, LoadError> {
                Ok(self.toolkit()?.tools.remove(0))
            }
        }

        /// Registering a builder checks it.
        impl Register for $source {
            type Output = Result<(), LoadError>;

            fn register_in(self, registry: &Registry) -> Self::Output {
                self.toolkit().map(|toolkit| registry.register(toolkit))
            }
        }

        impl fmt::Debug for $source {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.entry.fmt(f)
            }
        }
    )+};
}

source!(
    HttpToolSource,
    SqlToolSource,
    VectorToolSource,
    NativeToolSource
);

/// An `http` tool, defined in code.
///
/// ```
/// use toolwright::{HttpToolSource, Registry};
///
/// let source = HttpToolSource::new("get_user", "https://api.example.com/users/{user_id}")
///     .description("Looks a user up.")
///     .param("user_id", "integer")
///     .response_path("$.data");
/// let registry = Registry::new();
/// registry.register(source)?;
/// assert_eq!(registry.list_as_code(), "GET_USER(user_id: i64)  // Looks a user up.");
/// # Ok::<(), toolwright::LoadError>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct HttpToolSource {
    entry: Entry,
}

impl HttpToolSource {
    /// A GET request to `url`, which may hold `{param}` placeholders and `${VAR}` variables.
    pub fn new(name: impl Into<String>, url: impl Into<String>) -> Self {
        let mut entry = Entry::new("HttpToolSource", "http", name.into());
        entry.set("url", url.into());
        Self { entry }
    }

    /// Adds a header, whose value may hold placeholders and variables.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.entry
            .set_in("headers", name.into(), value.into().into());
        self
    }

    keys! {
        /// The method, such as `"POST"`.
        method: String;
        /// `"json"` or `"form"`.
        content_type: String;
        /// A tree whose `"{param}"` leaves take the arguments.
        body: Value;
        /// The part of the reply to return: a JSONPath, or `a.b.0`.
        response_path: String;
        /// The name of a resolver that maps the host to an address.
        addressing: String;
    }

    plain_keys! {
        /// How often an idempotent request is tried again.
        retries: u32;
        /// The largest reply.
        max_bytes: u64;
        /// Whether the context's credential is sent as `Authorization`.
        forward_auth: bool;
    }

    reply_keys!();

    fn toolkit(self) -> Result<Toolkit, LoadError> {
        self.entry.check().map(toolkit_of)
    }
}

/// A `sql` tool, defined in code.
///
/// The statement is checked against a [`schema`](Self::schema), against the datasource in
/// [`resources`](Self::resources), or against the SQLite file of its [`url`](Self::url).
/// With none of these its rows are JSON objects.
#[derive(Clone)]
#[must_use]
pub struct SqlToolSource {
    entry: Entry,
}

impl SqlToolSource {
    /// One statement with `:name` parameters. It still needs a `datasource` or a `url`.
    pub fn new(name: impl Into<String>, sql: impl Into<String>) -> Self {
        let mut entry = Entry::new("SqlToolSource", "sql", name.into());
        entry.set("sql", sql.into());
        Self { entry }
    }

    keys! {
        /// The name of a registered datasource, or of one in [`resources`](Self::resources).
        datasource: String;
        /// A database of the tool's own.
        url: String;
        /// `"many"`, `"one"`, `"optional"` or `"affected"`.
        returns: String;
    }

    plain_keys! {
        /// Lets it reach tables whose row-level security does not bind it, and so all tenants' rows.
        bypass_policies: bool;
    }

    /// Gives `code` to the error of a call that breaks the constraint with this name.
    pub fn violation(mut self, constraint: impl Into<String>, code: impl Into<String>) -> Self {
        self.entry
            .set_in("violations", constraint.into(), code.into().into());
        self
    }

    /// How many rows a call gives at most; `None` for all of them.
    pub fn row_limit(mut self, rows: impl Into<Option<u64>>) -> Self {
        self.entry
            .set("row_limit", rows.into().map_or("none".into(), Value::from));
        self
    }

    /// Types these result columns from the JSON lists and objects that the statement builds.
    pub fn nested(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let columns: Vec<String> = columns.into_iter().map(Into::into).collect();
        self.entry.set("nested", columns);
        self
    }

    /// Declares the type of a result column that cannot be inferred.
    pub fn column(mut self, name: impl Into<String>, ty: impl Into<Value>) -> Self {
        self.entry.set_in("columns", name.into(), ty.into());
        self
    }

    /// The resources.yaml that declares the datasource.
    pub fn resources(mut self, path: impl AsRef<Path>) -> Self {
        self.entry.resources = Some(path.as_ref().to_owned());
        self
    }

    /// The SQLite schema to check against: a SQL file, a migrations folder or a database.
    pub fn schema(mut self, path: impl AsRef<Path>) -> Self {
        self.entry
            .datasource
            .insert("schema".into(), path.as_ref().to_string_lossy().into());
        self
    }

    /// The SQL file that fills the database when the `url` is `sqlite::memory:`.
    pub fn seed(mut self, path: impl AsRef<Path>) -> Self {
        self.entry
            .datasource
            .insert("seed".into(), path.as_ref().to_string_lossy().into());
        self
    }

    fn toolkit(self) -> Result<Toolkit, LoadError> {
        self.entry.check().map(toolkit_of)
    }
}

/// A `vector` tool, defined in code.
#[derive(Clone)]
#[must_use]
pub struct VectorToolSource {
    entry: Entry,
}

impl VectorToolSource {
    /// A search in a registered store, or in one that [`resources`](Self::resources) declares.
    pub fn new(name: impl Into<String>, store: impl Into<String>) -> Self {
        let mut entry = Entry::new("VectorToolSource", "vector", name.into());
        entry.set("store", store.into());
        Self { entry }
    }

    plain_keys! {
        /// How many results a call gives by default.
        k: usize;
        /// Lets it search a table whose row-level security does not bind it, and so all tenants' documents.
        bypass_policies: bool;
    }

    keys! {
        /// `"similarity"` or `"mmr"`.
        search_type: String;
    }

    /// Adds metadata that a result must have. The value may be `"{param}"`.
    pub fn filter(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.entry.set_in("filter", key.into(), value.into());
        self
    }

    /// The resources.yaml that declares the store.
    pub fn resources(mut self, path: impl AsRef<Path>) -> Self {
        self.entry.resources = Some(path.as_ref().to_owned());
        self
    }

    fn toolkit(self) -> Result<Toolkit, LoadError> {
        self.entry.check().map(toolkit_of)
    }
}

/// A `native` tool, defined in code: a `#[tool]` function under another name, or a closure.
#[derive(Clone)]
#[must_use]
pub struct NativeToolSource {
    entry: Entry,
    handler: Option<Handler>,
}

impl NativeToolSource {
    /// The program's `#[tool]` function of this path.
    pub fn new(
        name: impl Into<String>,
        module: impl Into<String>,
        function: impl Into<String>,
    ) -> Self {
        let mut entry = Entry::new("NativeToolSource", "native", name.into());
        entry.set("module", module.into());
        entry.set("function", function.into());
        Self {
            entry,
            handler: None,
        }
    }

    /// A closure, which gets a JSON object of the checked arguments that [`param`](Self::param) declares.
    pub fn from_fn<F, Fut>(name: impl Into<String>, function: F) -> Self
    where
        F: Fn(Value, ToolContext) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<Value>> + Send + 'static,
    {
        let mut source = Self::new(name, "crate", "closure");
        source.entry.set("params", serde_json::Map::new());
        source.handler = Some(Arc::new(move |arguments, tool, cx| {
            Box::pin(function(tool.arguments_json(arguments, true), cx.clone()))
        }));
        source
    }

    reply_keys!();

    fn toolkit(self) -> Result<Toolkit, LoadError> {
        let module = self.entry.keys["module"]
            .as_str()
            .unwrap_or_default()
            .to_owned();
        let bundle = self.entry.check()?;
        if self.handler.is_some() {
            let resources = Resources::new(bundle.resources);
            let tool = |plan| bind::tool(plan, &resources, self.handler.clone(), Vec::new());
            return Ok(bundle.tools.into_iter().map(tool).collect());
        }
        let toolkit = toolkit_of(bundle);
        match toolkit.tools.iter().find_map(missing_function) {
            Some(function) => Err(refusal(format!(
                "the module `{module}` has no #[tool] function `{function}`"
            ))),
            None => Ok(toolkit),
        }
    }
}
