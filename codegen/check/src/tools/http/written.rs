//! A request that the tool's entry writes out.

use toolwright_plan::{Http, Method, Part, Template};

use super::api_access::ApiAccess;
use super::{Draft, URL, body};
use crate::input::template::{self, Braces, Lookup};
use crate::input::tree::{Node, Table, Text};
use crate::input::web::{self, HeaderNames};
use crate::tools::arguments::Arguments;
use crate::types::{Declared, Place};
use crate::{Diagnostic, Report, Span};

pub(super) fn read<'a>(
    table: &Table<'_>,
    access: &ApiAccess<'_>,
    declared: &'a [Declared],
    draft: &mut Draft<'a>,
    report: &mut Report,
) -> Option<()> {
    declared
        .iter()
        .for_each(|declared| draft.arguments.declare(declared, report));

    let faults = report.faults();
    draft.http.method = table
        .keyword("method", report)
        .map_or(Method::Get, |word| Method::named(&word));
    let Draft {
        http, arguments, ..
    } = draft;
    let mut lookup = |name: &str, at: &Span, report: &mut Report| arguments.refer(name, at, report);
    let url = url(table, access, &mut http.method, &mut lookup, report);
    read_headers(table, draft, report);
    let Draft {
        http,
        arguments,
        names,
        ..
    } = draft;
    if let Some(text) = table
        .get("url")
        .filter(|_| url.is_some())
        .and_then(Node::as_text)
    {
        arguments.warn_of_lookalikes(text, report);
    }
    let is_between_pairs =
        |part: &Part| matches!(part, Part::Text(text) if text.contains(['?', '&']));
    url.iter()
        .flat_map(|url| url.0.split(is_between_pairs))
        .for_each(|parts| arguments.note_text(parts));
    let tree = body::read_tree(table, arguments, report);
    // Which parameters are left over is known only if every placeholder could be read.
    let is_whole = report.faults() == faults;

    let (format, media_type) = body::content_type(table, report);
    http.url = url?;
    let faults = report.faults();
    check_url_params(&http.url, arguments, report);
    if is_whole && report.faults() == faults {
        arguments.check_texts(report);
    }
    if is_whole {
        let members = place(http, arguments, names, report);
        http.body = body::assemble(table, tree, members, format, arguments, report);
    }
    if let Some(media_type) =
        media_type.filter(|_| http.body.is_some() && names.place("content-type").is_none())
    {
        http.headers
            .push(("Content-Type".to_owned(), Template::text(media_type)));
    }
    Some(())
}

/// Reads the tool's `headers`.
pub(super) fn read_headers(table: &Table<'_>, draft: &mut Draft<'_>, report: &mut Report) {
    let Draft {
        http,
        arguments,
        names,
        ..
    } = draft;
    let entries = table.entries("headers", report);
    let mut lookup = |name: &str, at: &Span, report: &mut Report| arguments.refer(name, at, report);
    let headers = names.read(entries, Braces::Mixed, &mut lookup, report);
    for text in entries.iter().filter_map(|header| header.value.as_text()) {
        arguments.warn_of_lookalikes(text, report);
    }
    headers
        .iter()
        .for_each(|(_, value)| arguments.note_text(&value.0));
    http.headers.extend(headers);
}

/// The tool's `url`; with an API that is a path, which `operation: GET /path` also gives, with the `method`.
fn url(
    table: &Table<'_>,
    access: &ApiAccess<'_>,
    method: &mut Method,
    lookup: &mut Lookup<'_>,
    report: &mut Report,
) -> Option<Template> {
    let (text, range) = match (table.text("url", report), table.text("operation", report)) {
        (Some(url), None) if access.api.is_none() => {
            return web::url(&url, Braces::Placeholders, lookup, report);
        }
        (_, Some(_)) if access.api.is_none() => return None,
        (Some(url), None) => (url.clone(), template::trimmed(&url)),
        (None, Some(operation)) if table.get("method").is_none() => {
            let (word, path) = route(&operation, report)?;
            *method = Method::named(word);
            (
                operation.clone(),
                operation.trim_end().len() - path.len()..operation.trim_end().len(),
            )
        }
        (_, Some(operation)) => {
            report.error(
                operation.span(),
                "`operation` gives the method and the URL, so a tool has it or those",
            );
            return None;
        }
        (None, None) => {
            let fault = match table.entry("url") {
                Some(entry) if !entry.value.is_null() => return None,
                Some(entry) => Diagnostic::error("`url` has no value").at(entry.key.span()),
                // The unknown key is most likely this one under another name.
                None if table.has_unknown_keys() => return None,
                None if access.api.is_some() => {
                    Diagnostic::error("an http tool needs `operation` or `url`").at(table.span)
                }
                None => Diagnostic::error("an http tool needs `url`").at(table.span),
            };
            report.push(fault.help(format!("`url`: {URL}")));
            return None;
        }
    };
    if !text[range.clone()].starts_with('/') {
        let fault =
            Diagnostic::error("with `api`, `url` is a path that starts with `/`").at(text.span());
        report.push(fault.help("for another host, write `server`"));
        return None;
    }
    let path = template::parse(&text, range, Braces::Placeholders, lookup, report)?;
    access
        .url(path.0, None, text.span(), report)
        .map(|(url, _)| url)
}

fn route<'t>(operation: &'t Text, report: &mut Report) -> Option<(&'static str, &'t str)> {
    let route = operation.trim().split_once(' ').and_then(|(word, path)| {
        Some((
            *super::METHODS
                .iter()
                .find(|method| method.eq_ignore_ascii_case(word))?,
            path.trim_start(),
        ))
    });
    if route.is_none() {
        let fault = Diagnostic::error("this API has no `openapi`, so its operations have no ids")
            .at(operation.span());
        report.push(fault.help("write a method and a path, as in `GET /pets/{id}`"));
    }
    route
}

/// A placeholder before the `?` needs one plain value, always.
fn check_url_params(url: &Template, arguments: &Arguments<'_>, report: &mut Report) {
    let (mut in_query, mut in_fragment) = (false, false);
    for part in &url.0 {
        let argument = match part {
            Part::Param(index) => &arguments.all[*index],
            Part::Text(text) => {
                (in_query, in_fragment) = (
                    in_query || text.contains('?'),
                    in_fragment || text.contains('#'),
                );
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
            let help = "make it required, give it a `default`, or take it out of the URL to send it in the query";
            (
                "is part of the URL's host or path, so it cannot be left out or null".to_owned(),
                help,
            )
        } else if field.ty.kind.is_nested() {
            let fault = format!(
                "is part of the URL's host or path, so it cannot be {}",
                field.ty.kind
            );
            (fault, "make it a string or a number")
        } else {
            continue;
        };
        report.push(
            Diagnostic::error(format!("`{}` {fault}", field.name))
                .at(&argument.span)
                .help(help),
        );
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
        let Some(declared) = argument.declared.filter(|declared| !declared.broken) else {
            continue;
        };
        let name = &declared.name;
        let place = match &declared.place {
            Some(place)
                if place.value == Place::Path && !http.url.0.contains(&Part::Param(index)) =>
            {
                report.error(
                    &place.span,
                    format!("`{name}` is `in: path`, but the URL has no `{{{name}}}`"),
                );
                continue;
            }
            _ if argument.used => continue,
            Some(place) => place.value,
            None => usual,
        };
        if let Some(other) = arguments
            .misspelling_of(index)
            .filter(|_| declared.place.is_none())
        {
            let other_name = &other.param.field.name;
            // Callers would get to choose what was meant to be hidden from them.
            let fault = if declared.from.is_some() {
                Diagnostic::error
            } else {
                Diagnostic::warning
            };
            report.push(
                fault(format!(
                    "`{other_name}` is not declared, and `{name}` is in no placeholder"
                ))
                .at(&other.span)
                .also(name.span(), "declared here")
                .help(format!(
                    "did you mean `{{{name}}}`? If they are two parameters, declare both"
                )),
            );
        }
        let is_its_segment = |segment: &str| segment.strip_prefix(':') == Some(name);
        let is_in_path = |part: &Part| match part {
            Part::Text(text) => text.split(['/', '?']).skip(1).any(is_its_segment),
            _ => false,
        };
        if declared.place.is_none() && http.url.0.iter().any(is_in_path) {
            let fault =
                Diagnostic::warning(format!("`:{name}` in the URL is text, not the parameter"));
            report.push(
                fault
                    .at(name.span())
                    .help(format!("for the parameter, write `{{{name}}}`")),
            );
        }
        match place {
            Place::Query | Place::Path => http.query.push(index),
            Place::Body => members.push(index),
            Place::Header => {
                names.add(name, report);
                http.headers
                    .push((name.to_string(), Template(vec![Part::Param(index)])));
            }
        }
    }
    members
}
