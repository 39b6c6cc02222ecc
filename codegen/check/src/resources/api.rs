//! An entry of `apis`.

use toolwright_plan::{Part, Template};

use super::auth::{self, Credentials};
use crate::input::template::Braces;
use crate::input::tree::{Entry, Key, Shape, Text};
use crate::input::web::{self, HeaderNames};
use crate::{Diagnostic, Report, Spanned};

pub const KEYS: &[Key] = &[
    Key::optional(
        "openapi",
        Shape::Text,
        "Its document: a file of Swagger 2.0, or of OpenAPI 3.0 to 3.2.",
    ),
    Key::optional(
        "url",
        Shape::Text,
        "What its paths are added to; by default the document's server.",
    ),
    Key::optional(
        "headers",
        Shape::Map(&Shape::Text),
        "Sent with each request.",
    ),
    auth::KEY,
    Key::optional(
        "overrides",
        Shape::Map(&Shape::Either(&[Shape::Text, Shape::Table(&[OVERRIDE])])),
        "Corrections of the document's schemas, by `Schema.property` or by JSON pointer.",
    ),
];

const TYPES: &[&str] = &[
    "string", "integer", "number", "boolean", "array", "object", "any",
];

/// The keys of a correction, which is written as the document's own schemas are.
pub const OVERRIDE: &[Key] = &[
    Key::optional("type", Shape::Keyword(TYPES), "Replaces the schema."),
    Key::optional(
        "$ref",
        Shape::Text,
        "Replaces the schema with another of the document.",
    ),
    Key::optional(
        "oneOf",
        Shape::List(&Shape::Any),
        "Replaces the schema with a union.",
    ),
    Key::optional("anyOf", Shape::List(&Shape::Any), "The same."),
    Key::optional("nullable", Shape::Flag, "Whether `null` is a value too."),
    Key::optional(
        "required",
        Shape::Any,
        "For a property, whether it is always there.",
    ),
    Key::optional("readOnly", Shape::Flag, "Whether only replies have it."),
    Key::optional("description", Shape::Text, "For the model and for rustdoc."),
    Key::optional(
        "enum",
        Shape::List(&Shape::Any),
        "The values that a request may have.",
    ),
    Key::optional("items", Shape::Any, "The schema of a list's items."),
    Key::optional("properties", Shape::Map(&Shape::Any), "Properties to add."),
    Key::optional(
        "additionalProperties",
        Shape::Any,
        "The schema of the other members.",
    ),
    Key::optional(
        "format",
        Shape::Text,
        "What a string holds; `binary` is a file.",
    ),
    Key::optional("pattern", Shape::Text, "What a string must match."),
    Key::optional("minimum", Shape::Number, "The least number."),
    Key::optional("maximum", Shape::Number, "The greatest number."),
    Key::optional("minLength", Shape::Number, "The fewest characters."),
    Key::optional("maxLength", Shape::Number, "The most characters."),
];

/// An API as it was written.
#[derive(Clone, Debug)]
pub struct ApiEntry {
    /// Its key in `apis`.
    pub name: Text,
    /// `openapi`.
    pub openapi: Option<Text>,
    pub(crate) url: Option<Template>,
    pub(crate) headers: Vec<(String, Template)>,
    pub(crate) auth: Option<Spanned<Vec<Credentials>>>,
    pub(crate) overrides: Vec<Entry>,
}

impl ApiEntry {
    pub(super) fn read(Entry { key, value }: &Entry, report: &mut Report) -> Option<Self> {
        let faults = report.faults();
        let table = value.table("an API", &[KEYS], report)?;
        let headers = table.entries("headers", report);
        let api = Self {
            name: key.clone(),
            openapi: table
                .text("openapi", report)
                .filter(|path| super::is_path(path, report)),
            url: table
                .text("url", report)
                .and_then(|url| base_url(&url, report)),
            headers: HeaderNames::default().read(headers, Braces::Text, &mut |_, _, _| 0, report),
            auth: auth::read(&table, report),
            overrides: table.entries("overrides", report).to_vec(),
        };
        if api.openapi.is_none() && report.faults() == faults {
            if api.url.is_none() {
                report.error(key.span(), "an API needs `openapi` or `url`");
            } else if let Some(at) = table.key_span("overrides") {
                report.error(
                    at,
                    "`overrides` corrects a document, and this API has no `openapi`",
                );
            }
        }
        (report.faults() == faults).then_some(api)
    }
}

/// A URL that paths can be added to.
pub fn base_url(text: &Text, report: &mut Report) -> Option<Template> {
    let url = web::fixed_url(text, report)?;
    if url
        .0
        .iter()
        .any(|part| matches!(part, Part::Text(text) if text.contains(['?', '#', '{'])))
    {
        let fault = Diagnostic::error(
            "paths are added to this URL, so it cannot hold `?`, `#` or a placeholder",
        );
        report.push(
            fault
                .at(text.span())
                .help("a key in the query goes under `auth`, as `api_key`"),
        );
        return None;
    }
    Some(url)
}
