//! An HTTP request, with the place of every argument settled.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Template, Type, is_default};

/// An HTTP request and how to read its reply.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Http {
    /// The method.
    pub method: Method,
    /// The URL as written. A variable may hold the scheme and host, so an argument's place in it
    /// (host, path or query) is known only once the variables are read.
    pub url: Template,
    /// Indexes of the parameters that are appended to the query, under their own names.
    #[serde(skip_serializing_if = "is_default")]
    pub query: Vec<usize>,
    /// The headers, `in: header` parameters among them. One with an absent argument is left out.
    #[serde(skip_serializing_if = "is_default")]
    pub headers: Vec<(String, Template)>,
    /// The body, with the parameters that go there by default already in its tree.
    #[serde(skip_serializing_if = "is_default")]
    pub body: Option<Body>,
    /// What the reply must satisfy.
    #[serde(skip_serializing_if = "is_default")]
    pub success: Option<Success>,
    /// The part of the reply to return.
    #[serde(skip_serializing_if = "is_default")]
    pub response_path: Option<JsonPath>,
    /// The result's type.
    #[serde(skip_serializing_if = "is_default")]
    pub output: Type,
    /// The name of an addressing resolver.
    #[serde(skip_serializing_if = "is_default")]
    pub addressing: Option<String>,
    /// How often an idempotent request is tried again.
    #[serde(skip_serializing_if = "is_default")]
    pub retries: u32,
    /// The largest reply, in place of the registry's limit.
    #[serde(skip_serializing_if = "is_default")]
    pub max_bytes: Option<u64>,
    /// Whether the context's credential is sent as `Authorization`.
    #[serde(skip_serializing_if = "is_default")]
    pub forward_auth: bool,
}

/// An HTTP method.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
#[allow(missing_docs)]
pub enum Method {
    #[default]
    Get,
    Head,
    Post,
    Put,
    Patch,
    Delete,
    Options,
}

/// A request's body.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Body {
    /// How it is encoded.
    pub format: BodyFormat,
    /// What it holds; for a form, an object.
    pub tree: JsonTemplate,
}

/// How a body is encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BodyFormat {
    /// `application/json`.
    Json,
    /// `application/x-www-form-urlencoded`.
    Form,
}

/// A JSON tree with arguments at some leaves. A member or item whose argument is absent is left out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JsonTemplate {
    /// A number, a boolean or `null`.
    Constant(Value),
    /// The argument at this index, with its type.
    Param(usize),
    /// A string, perhaps with arguments and variables written into it.
    Text(Template),
    /// A list.
    Array(Vec<JsonTemplate>),
    /// An object.
    Object(Vec<(String, JsonTemplate)>),
}

/// A valid RFC 9535 query.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JsonPath {
    /// The query, starting with `$`.
    pub query: String,
    /// Whether it names at most one value, so that the result is that value and not a list.
    pub singular: bool,
}

/// A `success_condition` with its `error_message`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Success {
    /// Where the value is that must be truthy.
    pub path: JsonPath,
    /// What to say when it is not.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: Option<String>,
}
