//! An HTTP request, with the place of every argument settled.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Auth, Encoding, Field, IdempotencyKey, JsonPath, Kind, Paginate, RelativeServer, Template,
    Type, is_default,
};

/// An HTTP request and how to read its reply.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Http {
    /// The method.
    pub method: Method,
    /// The URL as written. A variable may hold the scheme and host, so an argument's place in it
    /// (host, path or query) is known only once the variables are read.
    pub url: Template,
    /// The operation's own server, if that is relative to a URL which has variables.
    #[serde(skip_serializing_if = "is_default")]
    pub relative_server: Option<RelativeServer>,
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
    /// The type of that part; with `paginate`, of one page's list.
    #[serde(skip_serializing_if = "is_default")]
    pub output: Type,
    /// The name of an addressing resolver.
    #[serde(skip_serializing_if = "is_default")]
    pub addressing: Option<String>,
    /// How often an idempotent request is tried again.
    #[serde(skip_serializing_if = "is_default")]
    pub retries: u32,
    /// Whether it changes something, though its method is one that only reads.
    #[serde(skip_serializing_if = "is_default")]
    pub writes_despite_method: bool,
    /// The largest reply, in place of the registry's limit.
    #[serde(skip_serializing_if = "is_default")]
    pub max_bytes: Option<u64>,
    /// Whether the context's credential is sent as `Authorization`.
    #[serde(skip_serializing_if = "is_default")]
    pub forward_auth: bool,
    /// The tool's own credentials, unless they are among `headers`.
    #[serde(skip_serializing_if = "is_default")]
    pub auth: Vec<Auth>,
    /// Those of `headers` that have credentials, unless their names show that they are secrets.
    #[serde(skip_serializing_if = "is_default")]
    pub key_headers: Vec<String>,
    /// How arguments are written, by their parameter's index. One that is not here is written plainly.
    #[serde(skip_serializing_if = "is_default")]
    pub encodings: BTreeMap<usize, Encoding>,
    /// Indexes of the parameters that are cookies.
    #[serde(skip_serializing_if = "is_default")]
    pub cookies: Vec<usize>,
    /// What lets any method be tried again.
    #[serde(skip_serializing_if = "is_default")]
    pub idempotency_key: Option<IdempotencyKey>,
    /// How further pages are fetched.
    #[serde(skip_serializing_if = "is_default")]
    pub paginate: Option<Paginate>,
    /// The headers of the reply that the result has.
    #[serde(skip_serializing_if = "is_default")]
    pub response_headers: Vec<String>,
    /// Whether the reply is returned as text, even if it is JSON.
    #[serde(skip_serializing_if = "is_default")]
    pub is_text: bool,
    /// Whether the document allows the reply any media type, so that it need not be JSON even if it is called that.
    #[serde(skip_serializing_if = "is_default")]
    pub is_any_media_type: bool,
    /// Whether a reply with nothing at `response_path` gives null, and no error.
    #[serde(skip_serializing_if = "is_default")]
    pub path_may_be_absent: bool,
    /// The type of an error's body, with `errors: true`.
    #[serde(skip_serializing_if = "is_default")]
    pub errors: Option<ErrorReplies>,
}

/// What an API's document says that an operation answers when it fails.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ErrorReplies {
    /// The tool's name in tools.yaml. It tells this tool's errors from others', whatever name it is registered under.
    pub tool: String,
    /// An object or a union, written in place.
    #[serde(rename = "type")]
    pub ty: Type,
    /// If the status chooses among the union's variants: the index of the one for `404`, `4XX` or `DEFAULT`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub variants: BTreeMap<String, usize>,
}

impl ErrorReplies {
    /// The index of the variant for a reply with `status`. One that failed a `success_condition` has no status.
    pub fn variant_for(&self, status: Option<u16>) -> Option<usize> {
        let of_status = status.and_then(|status| {
            let range = format!("{}XX", status / 100);
            self.variants
                .get(&status.to_string())
                .or(self.variants.get(&range))
        });
        of_status.or(self.variants.get("DEFAULT")).copied()
    }
}

impl Http {
    /// The type of the result, if that has more than `output`: whether a list was cut, or headers.
    pub fn wrapper(&self) -> Option<Type> {
        let mut fields = match &self.paginate {
            Some(_) => {
                let truncated =
                    Type::from(Kind::Boolean).described("Whether the API may have more.");
                vec![
                    Field::new("items", self.output.clone().nullable(false)),
                    Field::new("truncated", truncated),
                ]
            }
            None if self.response_headers.is_empty() => return None,
            None => vec![Field::new("body", self.output.clone())],
        };
        if !self.response_headers.is_empty() {
            let headers = self
                .response_headers
                .iter()
                .map(|name| Field::new(name, Kind::String).optional());
            fields.push(Field::new("headers", Kind::Object(headers.collect())));
        }
        Some(Kind::Object(fields).into())
    }

    /// Whether a request that is sent twice does what it does once.
    pub fn is_idempotent(&self) -> bool {
        (self.method.is_safe() && !self.writes_despite_method)
            || matches!(self.method, Method::Put | Method::Delete)
            || self.idempotency_key.is_some()
    }
}

/// An HTTP method.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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
    /// One that only a document can name, such as `QUERY`.
    Other(String),
}

impl Method {
    /// The method with this name, in capitals.
    pub fn named(name: &str) -> Self {
        let known = [
            Self::Get,
            Self::Head,
            Self::Post,
            Self::Put,
            Self::Patch,
            Self::Delete,
            Self::Options,
        ];
        known
            .into_iter()
            .find(|method| method.as_str() == name)
            .unwrap_or_else(|| Self::Other(name.into()))
    }

    /// Its name.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Get => "GET",
            Self::Head => "HEAD",
            Self::Post => "POST",
            Self::Put => "PUT",
            Self::Patch => "PATCH",
            Self::Delete => "DELETE",
            Self::Options => "OPTIONS",
            Self::Other(name) => name,
        }
    }

    /// Whether it only reads.
    pub fn is_safe(&self) -> bool {
        matches!(
            self.as_str(),
            "GET" | "HEAD" | "OPTIONS" | "TRACE" | "QUERY"
        )
    }
}

/// A request's body.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Body {
    /// How it is encoded.
    pub format: BodyFormat,
    /// What it holds; for a form, an object.
    pub tree: JsonTemplate,
    /// The index of a parameter whose members are added to that object.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rest: Option<usize>,
    /// Whether there is no body at all when that object is empty.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_optional: bool,
    /// The indexes of the parameters that such a body must have if it has any.
    #[serde(default, skip_serializing_if = "is_default")]
    pub needs: Vec<usize>,
}

impl Body {
    /// A body that is always sent, and holds only `tree`.
    pub fn new(format: BodyFormat, tree: JsonTemplate) -> Self {
        Self {
            format,
            tree,
            rest: None,
            is_optional: false,
            needs: Vec::new(),
        }
    }
}

/// How a body is encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BodyFormat {
    /// `application/json`.
    Json,
    /// `application/x-www-form-urlencoded`.
    Form,
    /// `multipart/form-data`.
    Multipart,
    /// One argument's text or bytes, as they are.
    Raw,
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

/// A `success_condition` with its `error_message` and `error_code`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Success {
    /// Where the value is that must be truthy.
    pub path: JsonPath,
    /// What to say when it is not.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: Option<String>,
    /// The code of that error.
    #[serde(default, skip_serializing_if = "is_default")]
    pub code: Option<String>,
}
