//! What a checked tool is: its signature, its request or statement, and the resources it uses.
//!
//! The checker makes this data, generated code embeds it as JSON, and the runtime runs it.
//! The crate is a part of toolwright with no stable interface: depend on `toolwright` instead.

mod access;
mod api;
mod codes;
mod definitions;
mod http;
pub mod json_path;
mod json_schema;
pub mod judge;
pub mod names;
mod null_test;
pub mod policies;
mod query;
pub mod remote;
mod render;
mod resources;
mod scale;
mod secret_names;
mod server_version;
mod sql;
pub mod sqlite_math;
mod sqlite_url;
mod template;
mod tool;
mod types;
mod vector;
pub mod workflow;

pub use access::{Access, Change, Reading};
pub use api::{
    Auth, Encoding, FirstPage, IdempotencyKey, Inside, NextAt, NextPage, OAuth2, Paginate,
    RelativeServer, Style,
};
pub use codes::{ConstraintName, ConstraintSort, ViolationCode, is_error_code};
pub use definitions::{Definition, Definitions, Named};
pub use http::{Body, BodyFormat, ErrorReplies, Http, JsonTemplate, Method, Success};
pub use json_path::JsonPath;
pub use json_schema::{Listing, Side, shortened};
pub use null_test::NullTest;
pub use query::{Query, QueryJob, SCHEMA_SUFFIX, SchemaComment};
pub use render::{Bind, BoundPart, Rendered, SQLITE_INSTANT};
pub use resources::{
    Datasource, Driver, McpServer, Model, ModelProvider, Resources, Script, Setting, StoreProvider,
    StoredDocument, VectorStore,
};
pub use scale::{
    ColumnName, Destination, TableName, UnknownScale, is_number_type, scale_of_type, stated_scale,
};
pub use secret_names::is_secret_name;
pub use server_version::{Major, ServerVersion};
pub use sql::{
    BindRole, Cast, CheckedTypes, DatabaseRef, DatesByValue, Isolation, MarkerType, NestedColumns,
    Piece, Returns, RowLimit, Sql, SqlStep, Statement, StepInput, Verb,
};
pub use sqlite_url::{SqliteLocation, SqliteOptions};
pub use template::{MissingVariable, Part, Template};
pub use tool::{Action, Bundle, ContextField, Mcp, Native, Param, RateLimit, Signature, Tool};
pub use toolwright_names::{confirm, rate_limit};
pub use types::{Field, InnerNull, Integer, Kind, RustType, Type, Union, Variant};
pub use vector::{SearchType, Vector};

/// Keeps the embedded plan short by leaving out what has its default value.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
