//! Checks an `http` tool, and settles where each argument goes.
//!
//! A request is either `written` out or an `operation` of a document. The rest is the same for both.

mod api_access;
mod body;
mod credentials;
mod fields;
mod first_page;
mod inputs;
mod nulls;
mod only;
mod operation;
pub(crate) mod origin;
mod pages;
mod result;
mod settings;
mod size;
mod written;

use toolwright_plan::{Action, Http, Signature, Type};

use self::api_access::ApiAccess;
use self::only::Only;
use super::arguments::Arguments;
use super::{Scope, json_path, reply};
use crate::input::tree::{Key, Shape, Table};
use crate::input::web::HeaderNames;
use crate::resources::auth;
use crate::types;

const METHODS: &[&str] = &["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
const CONTENT_TYPES: &[&str] = &[
    "json",
    "form",
    "multipart",
    "application/json",
    "application/x-www-form-urlencoded",
    "multipart/form-data",
];
const URL: &str = "Where the request goes, with `{param}` placeholders and `${VAR}` variables.";

pub const KEYS: &[Key] = &[
    Key::optional("url", Shape::Text, URL),
    Key::optional(
        "api",
        Shape::Text,
        "An entry of `apis`, which has the server, headers and credentials.",
    ),
    Key::optional(
        "operation",
        Shape::Text,
        "With `api`: an operation's id, or `GET /pets/{id}`.",
    ),
    Key::optional(
        "server",
        Shape::Text,
        "With `api`: a URL in place of the API's or the operation's.",
    ),
    auth::KEY,
    Key::optional("method", Shape::Keyword(METHODS), "GET unless it is given."),
    Key::optional(
        "params",
        Shape::Map(&Shape::Type(types::HTTP_PARAM)),
        "The parameters, by name.",
    ),
    Key::optional(
        "only",
        Shape::Texts,
        "With `operation`: the only ones of its parameters that the tool offers.",
    ),
    Key::optional(
        "headers",
        Shape::Map(&Shape::Text),
        "Headers, whose values may hold placeholders and variables.",
    ),
    Key::optional(
        "content_type",
        Shape::Either(&[Shape::Keyword(CONTENT_TYPES), Shape::Text]),
        "How the body is encoded: `json`, `form`, `multipart`, or a media type; JSON unless it is given.",
    ),
    Key::optional(
        "body",
        Shape::Any,
        "A tree whose `\"{param}\"` leaves take the arguments.",
    ),
    Key::optional(
        "response_path",
        Shape::Text,
        "The part of the reply to return: a JSONPath, or `a.b.0`.",
    ),
    Key::optional(
        "fields",
        Shape::Texts,
        "The only fields that the result has, such as `user.login`.",
    ),
    Key::optional(
        "errors",
        Shape::Flag,
        "With `operation`: whether its error replies get a Rust type, `{Tool}ErrorBody`.",
    ),
    Key::optional(
        "paginate",
        Shape::Table(&[pages::KEYS]),
        "Gathers one list from all pages.",
    ),
    Key::optional(
        "response_headers",
        Shape::Texts,
        "The reply's headers to return beside its body.",
    ),
    Key::optional(
        "idempotency_key",
        Shape::Text,
        "Lets a POST be retried: `true`, the header's name, or a value with placeholders.",
    ),
    Key::optional(
        "addressing",
        Shape::Text,
        "The name of a resolver that maps the host to an address.",
    ),
    Key::optional(
        "retries",
        Shape::Count(0, 100),
        "How often an idempotent request is tried again.",
    ),
    Key::optional(
        "max_bytes",
        Shape::Count(1, i64::MAX as u64),
        "The largest reply.",
    ),
    Key::optional(
        "forward_auth",
        Shape::Flag,
        "Whether the context's credential is sent as `Authorization`.",
    ),
];

/// A tool as far as it has been read.
#[derive(Default)]
struct Draft<'a> {
    http: Http,
    arguments: Arguments<'a>,
    names: HeaderNames,
    only: Option<Only>,
}

pub fn read(table: &Table<'_>, signature: &mut Signature, scope: &mut Scope) -> Option<Action> {
    let Scope {
        report,
        resources,
        apis,
        ..
    } = scope;
    let faults = report.faults();
    let declared = types::params(table.entries("params", report), types::HTTP_PARAM, report);
    let entry = match table.text("api", report) {
        Some(name) => Some(api_access::entry(&name, resources, report)?),
        None => None,
    };
    let mut api = match entry.filter(|entry| entry.openapi.is_some()) {
        // Why it could not be opened has been said.
        Some(entry) => Some(apis.get_mut(entry.name.as_str())?),
        None => None,
    };
    let mut access = ApiAccess::read(
        table,
        entry,
        api.as_ref().map(|api| &api.schemas.document),
        report,
    );

    let http = Http {
        success: reply::success(table, report),
        response_path: table
            .text("response_path", report)
            .and_then(|p| json_path::parse(&p, "response_path", report)),
        output: reply::output(table, report),
        addressing: table
            .text("addressing", report)
            .map(|name| name.trim().to_owned()),
        retries: table
            .count("retries", report)
            .map_or(0, |retries| retries.value as u32),
        max_bytes: table.count("max_bytes", report).map(|bytes| bytes.value),
        forward_auth: table
            .flag("forward_auth", report)
            .is_some_and(|flag| flag.value),
        ..Http::default()
    };
    let mut draft = Draft {
        http,
        ..Draft::default()
    };
    let read_only = table.flag("read_only", report);
    let operation = table.text("operation", report).filter(|_| api.is_some());
    let documented = match (&operation, &mut api) {
        (Some(name), Some(api)) => {
            let mut reading = operation::OperationReader {
                table,
                name,
                access: &mut access,
                declared: &declared,
            };
            reading.read(api, &mut draft, signature, report)?
        }
        (_, api) => {
            settings::refuse_keys_of_operations(table, report);
            access.log_in(api.as_ref().map(|api| &api.schemas.document), None, report);
            written::read(table, &access, &declared, &mut draft, report).map(|()| None)?
        }
    };
    signature.read_only = read_only.map_or(draft.http.method.is_safe(), |flag| flag.value);
    draft.http.writes_despite_method = draft.http.method.is_safe() && !signature.read_only;
    access.add_to(&mut draft, report);
    body::finish(&mut draft, report);
    nulls::settle(&mut draft, report);
    let mut shaping = result::Shaping {
        table,
        schemas: api.map(|api| &mut api.schemas),
        documented,
        projections: 0,
        unprojected: Type::default(),
        report,
    };
    shaping.apply(&mut draft);
    if let Some(only) = &draft.only {
        only.settle(&mut draft.arguments, shaping.report);
    }
    settings::check(table, &draft.http, &draft.names, shaping.report);
    if let Some(operation) = operation.filter(|_| shaping.report.faults() == faults) {
        shaping.warn_of_size(&signature.name, &operation, &draft);
    }
    signature.params = draft.arguments.into_params();
    Some(Action::Http(Box::new(draft.http)))
}
