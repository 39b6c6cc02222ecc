//! The keys of an http tool that can contradict each other.

use toolwright_plan::{BodyFormat, Http, JsonTemplate, Kind, Method, Part};

use crate::input::tree::Table;
use crate::input::web::HeaderNames;
use crate::{Diagnostic, Report};

/// A `Content-Type` header names the body's encoding, and does not choose it.
fn mislabelled_body(http: &Http) -> Option<Diagnostic> {
    let (_, value) = http
        .headers
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case("content-type"))?;
    let [Part::Text(text)] = &value.0[..] else {
        return None;
    };
    let media_type = text.split(';').next()?.trim().to_ascii_lowercase();
    let body = http.body.as_ref()?;
    let (sent, help) = match (&body.format, media_type.as_str()) {
        (BodyFormat::Json, "application/x-www-form-urlencoded") => {
            ("JSON", "write `content_type: form` in place of the header")
        }
        (BodyFormat::Json, "multipart/form-data") => (
            "JSON",
            "write `content_type: multipart` in place of the header",
        ),
        (BodyFormat::Json, other)
            if !other.contains("json") && matches!(body.tree, JsonTemplate::Param(_)) =>
        {
            (
                "JSON",
                "a string would be sent in quotes; for a body of plain text, write a native tool",
            )
        }
        (BodyFormat::Form, "application/json" | "multipart/form-data") => (
            "a URL-encoded form",
            "remove the header: `content_type` sets it",
        ),
        (BodyFormat::Multipart, _) => (
            "multipart, with a boundary",
            "remove the header: `content_type` sets it",
        ),
        _ => return None,
    };
    Some(
        Diagnostic::error(format!(
            "the header says `{media_type}`, but the body is sent as {sent}"
        ))
        .help(help),
    )
}

/// Reports the keys of a written request that need a document's operation.
pub(super) fn refuse_keys_of_operations(table: &Table<'_>, report: &mut Report) {
    if let Some(errors) = table.flag("errors", report).filter(|flag| flag.value) {
        let fault = Diagnostic::error(
            "`errors` needs an `operation` of an OpenAPI document, whose error replies give the type",
        );
        let at = table.key_span("errors").unwrap_or(&errors.span);
        report.push(
            fault
                .at(at)
                .help("remove it; `error.body()` has the JSON of any http tool's error"),
        );
    }
    if let Some(at) = table.key_span("only") {
        let fault = Diagnostic::error(
            "`only` needs an `operation` of an OpenAPI document, whose parameters it chooses from",
        );
        report.push(
            fault
                .at(at)
                .help("remove it; this tool has just the parameters that it writes"),
        );
    }
}

/// Reports the keys that contradict each other.
pub(super) fn check(table: &Table<'_>, http: &Http, names: &HeaderNames, report: &mut Report) {
    let at = |key| table.key_span(key).unwrap_or(table.span);
    if let Some(header) = names.place("authorization").filter(|_| http.forward_auth) {
        let fault = Diagnostic::error("`forward_auth` sets `Authorization`, and so does a header");
        report.push(
            fault
                .at(at("forward_auth"))
                .also(header, "the header")
                .help("remove one of them"),
        );
    }
    if let Some((fault, header)) = mislabelled_body(http).zip(names.place("content-type")) {
        report.push(fault.at(header));
    }
    if http.retries > 0 && !http.is_idempotent() {
        let request = if http.writes_despite_method {
            "a request with `read_only: false`"
        } else {
            "a POST or PATCH"
        };
        let fault = Diagnostic::warning(format!(
            "`retries` has no effect, since {request} is never sent twice"
        ));
        report.push(
            fault
                .at(at("retries"))
                .help("remove it or, if the API takes one, add `idempotency_key: true`"),
        );
    }
    if http.body.is_some() && http.method == Method::Head {
        report.error(at("method"), "a HEAD request cannot have a body");
    }
    let is_list = matches!(http.output.kind, Kind::Array(_) | Kind::Any);
    if http
        .response_path
        .as_ref()
        .is_some_and(|path| !path.singular)
        && !is_list
    {
        report.push(
            Diagnostic::error(format!(
                "`output` is {}, but `response_path` gives a list",
                http.output.kind
            ))
            .at(at("output"))
            .also(at("response_path"), "this can match several values")
            .help("write `output: {type: array, items: ..}`"),
        );
    }
}
