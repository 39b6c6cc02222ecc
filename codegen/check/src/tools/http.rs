//! Checks an `http` tool, and settles where each argument goes.

use toolwright_plan::{
    Action, Body, BodyFormat, Http, JsonTemplate, Kind, Method, Part, Signature, Template,
};

use super::arguments::Arguments;
use super::{json_path, reply};
use crate::template::Braces;
use crate::tree::{Key, Node, Shape, Table};
use crate::types::{self, Place};
use crate::web::{self, HeaderNames};
use crate::{Diagnostic, Report, Span};

const METHODS: &[&str] = &["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
const CONTENT_TYPES: &[&str] = &["json", "form", "application/json", "application/x-www-form-urlencoded"];

pub const KEYS: &[Key] = &[
    Key::required(
        "url",
        Shape::Text,
        "Where the request goes, with `{param}` placeholders and `${VAR}` variables.",
    ),
    Key::optional("method", Shape::Keyword(METHODS), "GET unless it is given."),
    Key::optional("params", Shape::Map(&Shape::Type(types::HTTP_PARAM)), "The parameters, by name."),
    Key::optional(
        "headers",
        Shape::Map(&Shape::Text),
        "Headers, whose values may hold placeholders and variables.",
    ),
    Key::optional(
        "content_type",
        Shape::Either(&[Shape::Keyword(CONTENT_TYPES), Shape::Text]),
        "How the body is encoded: `json`, `form`, or a media type of either; JSON unless it is given.",
    ),
    Key::optional("body", Shape::Any, "A tree whose `\"{param}\"` leaves take the arguments."),
    Key::optional("response_path", Shape::Text, "The part of the reply to return: a JSONPath, or `a.b.0`."),
    Key::optional("addressing", Shape::Text, "The name of a resolver that maps the host to an address."),
    Key::optional("retries", Shape::Count(0, 100), "How often an idempotent request is tried again."),
    Key::optional("max_bytes", Shape::Count(1, i64::MAX as u64), "The largest reply."),
    Key::optional(
        "forward_auth",
        Shape::Flag,
        "Whether the context's credential is sent as `Authorization`.",
    ),
];

pub fn read(table: &Table<'_>, signature: &mut Signature, report: &mut Report) -> Option<Action> {
    let declared = types::params(table.entries("params", report), types::HTTP_PARAM, report);
    let mut arguments = Arguments::default();
    declared.iter().for_each(|declared| arguments.declare(declared, report));

    let faults = report.faults();
    let method = table.keyword("method", report).map_or(Method::Get, |word| method_named(&word));
    let mut lookup = |name: &str, at: &Span, report: &mut Report| arguments.refer(name, at, report);
    let url =
        table.text("url", report).and_then(|url| web::url(&url, Braces::Placeholders, &mut lookup, report));
    let mut names = HeaderNames::default();
    let headers = names.read(table.entries("headers", report), Braces::Mixed, &mut lookup, report);
    let header_values = table.entries("headers", report).iter().map(|header| &header.value);
    for text in header_values.chain(table.get("url").filter(|_| url.is_some())).filter_map(Node::as_text) {
        arguments.warn_of_lookalikes(text, report);
    }
    headers.iter().for_each(|(_, value)| arguments.note_text(&value.0));
    let is_between_pairs = |part: &Part| matches!(part, Part::Text(text) if text.contains(['?', '&']));
    url.iter().flat_map(|url| url.0.split(is_between_pairs)).for_each(|parts| arguments.note_text(parts));
    let body = read_body(table, &mut arguments, report);
    // Which parameters are left over is known only if every placeholder could be read.
    let is_whole = report.faults() == faults;

    let mut http = Http {
        method,
        headers,
        success: reply::success(table, report),
        response_path: table
            .text("response_path", report)
            .and_then(|p| json_path::parse(&p, "response_path", report)),
        output: reply::output(table, report),
        addressing: table.text("addressing", report).map(|name| name.trim().to_owned()),
        retries: table.count("retries", report).map_or(0, |retries| retries.value as u32),
        max_bytes: table.count("max_bytes", report).map(|bytes| bytes.value),
        forward_auth: table.flag("forward_auth", report).is_some_and(|flag| flag.value),
        ..Http::default()
    };
    let (format, media_type) = content_type(table, report);
    let is_safe = matches!(method, Method::Get | Method::Head | Method::Options);
    signature.read_only = table.flag("read_only", report).map_or(is_safe, |flag| flag.value);
    http.url = url?;
    let faults = report.faults();
    check_url_params(&http.url, &arguments, report);
    if is_whole && report.faults() == faults {
        arguments.check_texts(report);
    }
    if is_whole {
        let members = place(&mut http, &arguments, &mut names, report);
        http.body = finish_body(table, body, members, format, &arguments, report);
    }
    check_settings(table, &http, &names, report);
    let has_header = http.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type"));
    if let Some(media_type) = media_type.filter(|_| http.body.is_some() && !has_header) {
        http.headers.push(("Content-Type".to_owned(), Template(vec![Part::Text(media_type)])));
    }
    signature.params = arguments.into_params();
    Some(Action::Http(Box::new(http)))
}

/// How the body is encoded, and the header that says so if it is not the usual one.
fn content_type(table: &Table<'_>, report: &mut Report) -> (BodyFormat, Option<String>) {
    let Some(node) = table.get("content_type") else { return (BodyFormat::Json, None) };
    let written = node.as_text().map_or("", |text| text.trim());
    let essence = written.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
    let is_sendable = written.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic());
    // A body is always UTF-8.
    let charset =
        written.to_ascii_lowercase().split_once("charset=").map(|(_, rest)| rest.replace(['"', '-'], ""));
    let is_true = is_sendable && charset.is_none_or(|charset| charset.starts_with("utf8"));
    match essence.as_str() {
        "application/x-www-form-urlencoded" if is_true => {
            (BodyFormat::Form, written.contains(';').then(|| written.to_owned()))
        }
        "application/json" if is_true => {
            (BodyFormat::Json, written.contains(';').then(|| written.to_owned()))
        }
        other if is_true && other.contains('/') && other.ends_with("json") => {
            (BodyFormat::Json, Some(written.to_owned()))
        }
        _ => match node.keyword("content_type", CONTENT_TYPES, report) {
            Some("form") => (BodyFormat::Form, None),
            _ => (BodyFormat::Json, None),
        },
    }
}

fn method_named(word: &str) -> Method {
    match word {
        "HEAD" => Method::Head,
        "POST" => Method::Post,
        "PUT" => Method::Put,
        "PATCH" => Method::Patch,
        "DELETE" => Method::Delete,
        "OPTIONS" => Method::Options,
        _ => Method::Get,
    }
}

fn read_body(table: &Table<'_>, arguments: &mut Arguments<'_>, report: &mut Report) -> Option<JsonTemplate> {
    let node = table.get("body")?;
    let tree = arguments.tree(node, report);
    if matches!(tree, JsonTemplate::Text(_)) {
        report.push(
            Diagnostic::error("`body` is a tree, not text, so that no argument can break it")
                .at(&node.span)
                .help("write it as YAML, such as `body: {name: \"{name}\"}`"),
        );
    }
    Some(tree)
}

/// A placeholder before the `?` needs one plain value, always.
fn check_url_params(url: &Template, arguments: &Arguments<'_>, report: &mut Report) {
    let (mut in_query, mut in_fragment) = (false, false);
    for part in &url.0 {
        let argument = match part {
            Part::Param(index) => &arguments.all[*index],
            Part::Text(text) => {
                (in_query, in_fragment) = (in_query || text.contains('?'), in_fragment || text.contains('#'));
                continue;
            }
            Part::Env { .. } => continue,
        };
        let field = &argument.param.field;
        let (fault, help) = if in_fragment {
            (
                "is after the URL's `#`, and that part is never sent".to_owned(),
                "write a `#` that is text as `%23`",
            )
        } else if in_query || argument.declared.is_some_and(|declared| declared.broken) {
            continue;
        } else if field.ty.nullable || (field.optional && field.default.is_none()) {
            let help =
                "make it required, give it a `default`, or take it out of the URL to send it in the query";
            ("is part of the URL's host or path, so it cannot be left out or null".to_owned(), help)
        } else if matches!(field.ty.kind, Kind::Array(_) | Kind::Object(_) | Kind::Map(_)) {
            let fault = format!("is part of the URL's host or path, so it cannot be {}", field.ty.kind);
            (fault, "make it a string or a number")
        } else {
            continue;
        };
        report.push(Diagnostic::error(format!("`{}` {fault}", field.name)).at(&argument.span).help(help));
    }
}

/// Sends each parameter that no placeholder took, or that says `in`, to its place. Gives those of the body.
fn place(
    http: &mut Http,
    arguments: &Arguments<'_>,
    names: &mut HeaderNames,
    report: &mut Report,
) -> Vec<usize> {
    let usual = match http.method {
        Method::Get | Method::Head | Method::Delete => Place::Query,
        _ => Place::Body,
    };
    let mut members = Vec::new();
    for (index, argument) in arguments.all.iter().enumerate() {
        let Some(declared) = argument.declared.filter(|declared| !declared.broken) else { continue };
        let name = &declared.name;
        let place = match &declared.place {
            Some(place) if place.value == Place::Path && !http.url.0.contains(&Part::Param(index)) => {
                report.error(&place.span, format!("`{name}` is `in: path`, but the URL has no `{{{name}}}`"));
                continue;
            }
            _ if argument.used => continue,
            Some(place) => place.value,
            None => usual,
        };
        if let Some(other) = arguments.misspelling_of(index).filter(|_| declared.place.is_none()) {
            let other_name = &other.param.field.name;
            // Callers would get to choose what was meant to be hidden from them.
            let fault = if declared.from.is_some() { Diagnostic::error } else { Diagnostic::warning };
            report.push(
                fault(format!("`{other_name}` is not declared, and `{name}` is in no placeholder"))
                    .at(&other.span)
                    .also(name.span(), "declared here")
                    .help(format!("did you mean `{{{name}}}`? If they are two parameters, declare both")),
            );
        }
        let is_its_segment = |segment: &str| segment.strip_prefix(':') == Some(name);
        let is_in_path = |part: &Part| match part {
            Part::Text(text) => text.split(['/', '?']).skip(1).any(is_its_segment),
            _ => false,
        };
        if declared.place.is_none() && http.url.0.iter().any(is_in_path) {
            let fault = Diagnostic::warning(format!("`:{name}` in the URL is text, not the parameter"));
            report.push(fault.at(name.span()).help(format!("for the parameter, write `{{{name}}}`")));
        }
        match place {
            Place::Query | Place::Path => http.query.push(index),
            Place::Body => members.push(index),
            Place::Header => {
                names.add(name, report);
                http.headers.push((name.to_string(), Template(vec![Part::Param(index)])));
            }
        }
    }
    members
}

fn finish_body(
    table: &Table<'_>,
    tree: Option<JsonTemplate>,
    members: Vec<usize>,
    format: BodyFormat,
    arguments: &Arguments<'_>,
    report: &mut Report,
) -> Option<Body> {
    let mut tree = tree.or_else(|| (!members.is_empty()).then(|| JsonTemplate::Object(Vec::new())))?;
    let written = table.get("body");
    for index in members {
        let (name, at) = (&arguments.all[index].param.field.name, &arguments.all[index].span);
        let fault = match (&mut tree, written.and_then(|body| body.get(name))) {
            (JsonTemplate::Object(members), None) => {
                members.push((name.clone(), JsonTemplate::Param(index)));
                continue;
            }
            (_, Some(taken)) => {
                Diagnostic::error(format!("`{name}` would go to the body, which already has that key"))
                    .also(&taken.span, "its value there")
            }
            _ => Diagnostic::error(format!("`{name}` would go to the body, which is not a mapping")),
        };
        report.push(fault.at(at).help(format!("use `\"{{{name}}}\"` in `body`, or add `in: query`")));
    }
    if format == BodyFormat::Form && !is_flat_object(&tree, arguments) {
        let at = table.key_span("body").or(table.key_span("content_type")).unwrap_or(table.span);
        let fault = Diagnostic::error("a form is a mapping of plain values, or lists of them").at(at);
        report.push(fault.help("spell out a nested key, as in `\"address[city]\"`, or send JSON"));
    }
    Some(Body { format, tree })
}

fn is_flat_object(tree: &JsonTemplate, arguments: &Arguments<'_>) -> bool {
    let is_plain = |tree: &JsonTemplate| !matches!(tree, JsonTemplate::Array(_) | JsonTemplate::Object(_));
    match tree {
        JsonTemplate::Param(index) => {
            matches!(arguments.all[*index].param.field.ty.kind, Kind::Object(_) | Kind::Map(_))
        }
        JsonTemplate::Object(members) => members.iter().all(|(_, value)| match value {
            JsonTemplate::Array(items) => items.iter().all(is_plain),
            value => is_plain(value),
        }),
        _ => false,
    }
}

/// A `Content-Type` header names the body's encoding, and does not choose it.
fn mislabelled_body(http: &Http) -> Option<Diagnostic> {
    let (_, value) = http.headers.iter().find(|(name, _)| name.eq_ignore_ascii_case("content-type"))?;
    let [Part::Text(text)] = &value.0[..] else { return None };
    let media_type = text.split(';').next()?.trim().to_ascii_lowercase();
    let body = http.body.as_ref()?;
    let (sent, help) = match (&body.format, media_type.as_str()) {
        (BodyFormat::Json, "application/x-www-form-urlencoded") => {
            ("JSON", "write `content_type: form` in place of the header")
        }
        (BodyFormat::Json, "multipart/form-data") => {
            ("JSON", "a body is JSON or, with `content_type: form`, a URL-encoded form")
        }
        (BodyFormat::Json, other)
            if !other.contains("json") && matches!(body.tree, JsonTemplate::Param(_)) =>
        {
            ("JSON", "a string would be sent in quotes; for a body of plain text, write a native tool")
        }
        (BodyFormat::Form, "application/json" | "multipart/form-data") => {
            ("a URL-encoded form", "remove the header: `content_type` sets it")
        }
        _ => return None,
    };
    Some(
        Diagnostic::error(format!("the header says `{media_type}`, but the body is sent as {sent}"))
            .help(help),
    )
}

/// Reports the keys that contradict each other.
fn check_settings(table: &Table<'_>, http: &Http, names: &HeaderNames, report: &mut Report) {
    let at = |key| table.key_span(key).unwrap_or(table.span);
    if let Some(header) = names.place("authorization").filter(|_| http.forward_auth) {
        let fault = Diagnostic::error("`forward_auth` sets `Authorization`, and so does a header");
        report.push(fault.at(at("forward_auth")).also(header, "the header").help("remove one of them"));
    }
    if let Some(fault) = mislabelled_body(http) {
        report.push(fault.at(names.place("content-type").unwrap_or(table.span)));
    }
    if http.retries > 0 && matches!(http.method, Method::Post | Method::Patch) {
        let fault = Diagnostic::warning("`retries` has no effect, since a POST or PATCH is never sent twice");
        report.push(fault.at(at("retries")).help("remove it"));
    }
    if http.body.is_some() && http.method == Method::Head {
        report.error(at("method"), "a HEAD request cannot have a body");
    }
    let is_list = matches!(http.output.kind, Kind::Array(_) | Kind::Any);
    if http.response_path.as_ref().is_some_and(|path| !path.singular) && !is_list {
        report.push(
            Diagnostic::error(format!("`output` is {}, but `response_path` gives a list", http.output.kind))
                .at(at("output"))
                .also(at("response_path"), "this can match several values")
                .help("write `output: {type: array, items: ..}`"),
        );
    }
}
