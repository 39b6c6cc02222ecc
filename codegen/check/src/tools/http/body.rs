//! A request's body, and the keys of a parameter that say how it is sent.

use toolwright_plan::{
    Body, BodyFormat, ContextField, Encoding, Field, JsonTemplate, Kind, Part, Style, Type, names,
};

use super::{CONTENT_TYPES, Draft};
use crate::input::tree::Table;
use crate::tools::arguments::Arguments;
use crate::{Diagnostic, Report};

/// How the body is encoded, and the header that says so if it is not the usual one.
pub(super) fn content_type(table: &Table<'_>, report: &mut Report) -> (BodyFormat, Option<String>) {
    let Some(node) = table.get("content_type") else {
        return (BodyFormat::Json, None);
    };
    let written = node.as_text().map_or("", |text| text.trim());
    let essence = written
        .split(';')
        .next()
        .unwrap_or_default()
        .trim()
        .to_ascii_lowercase();
    let is_sendable = written
        .bytes()
        .all(|byte| byte == b' ' || byte.is_ascii_graphic());
    // A body is always UTF-8.
    let charset = written
        .to_ascii_lowercase()
        .split_once("charset=")
        .map(|(_, rest)| rest.replace(['"', '-'], ""));
    let is_true = is_sendable && charset.is_none_or(|charset| charset.starts_with("utf8"));
    match essence.as_str() {
        "application/x-www-form-urlencoded" if is_true => (
            BodyFormat::Form,
            written.contains(';').then(|| written.to_owned()),
        ),
        "application/json" if is_true => (
            BodyFormat::Json,
            written.contains(';').then(|| written.to_owned()),
        ),
        other if is_true && other.contains('/') && other.ends_with("json") => {
            (BodyFormat::Json, Some(written.to_owned()))
        }
        _ => match node.keyword("content_type", CONTENT_TYPES, report) {
            Some("multipart" | "multipart/form-data") => (BodyFormat::Multipart, None),
            Some("form") => (BodyFormat::Form, None),
            _ => (BodyFormat::Json, None),
        },
    }
}

pub(super) fn read_tree(
    table: &Table<'_>,
    arguments: &mut Arguments<'_>,
    report: &mut Report,
) -> Option<JsonTemplate> {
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

/// The body that `tree` and the parameters at `members` make.
pub(super) fn assemble(
    table: &Table<'_>,
    tree: Option<JsonTemplate>,
    members: Vec<usize>,
    format: BodyFormat,
    arguments: &Arguments<'_>,
    report: &mut Report,
) -> Option<Body> {
    let mut tree =
        tree.or_else(|| (!members.is_empty()).then(|| JsonTemplate::Object(Vec::new())))?;
    let written = table.get("body");
    for index in members {
        let (name, at) = (
            &arguments.all[index].param.field.name,
            &arguments.all[index].span,
        );
        let fault = match (&mut tree, written.and_then(|body| body.get(name))) {
            (JsonTemplate::Object(members), None) => {
                members.push((name.clone(), JsonTemplate::Param(index)));
                continue;
            }
            (_, Some(taken)) => Diagnostic::error(format!(
                "`{name}` would go to the body, which already has that key"
            ))
            .also(&taken.span, "its value there"),
            _ => Diagnostic::error(format!(
                "`{name}` would go to the body, which is not a mapping"
            )),
        };
        report.push(fault.at(at).help(format!(
            "use `\"{{{name}}}\"` in `body`, or add `in: query`"
        )));
    }
    if format != BodyFormat::Json && !is_flat_object(&tree, arguments) {
        let at = table
            .key_span("body")
            .or(table.key_span("content_type"))
            .unwrap_or(table.span);
        let fault =
            Diagnostic::error("a form is a mapping of plain values, or lists of them").at(at);
        report.push(fault.help("spell out a nested key, as in `\"address[city]\"`, or send JSON"));
    }
    Some(Body::new(format, tree))
}

fn is_flat_object(tree: &JsonTemplate, arguments: &Arguments<'_>) -> bool {
    let is_plain =
        |tree: &JsonTemplate| !matches!(tree, JsonTemplate::Array(_) | JsonTemplate::Object(_));
    match tree {
        JsonTemplate::Param(index) => {
            matches!(
                arguments.all[*index].param.field.ty.kind,
                Kind::Object(_) | Kind::Map(_)
            )
        }
        JsonTemplate::Object(members) => members.iter().all(|(_, value)| match value {
            JsonTemplate::Array(items) => items.iter().all(is_plain),
            value => is_plain(value),
        }),
        _ => false,
    }
}

/// Applies `hidden` and `multi_segment`, and gives each file a parameter for its name.
pub(super) fn finish(draft: &mut Draft<'_>, report: &mut Report) {
    let Draft {
        http, arguments, ..
    } = draft;
    let format = http.body.as_ref().map(|body| body.format);
    for index in 0..arguments.all.len() {
        let argument = &mut arguments.all[index];
        let (field, span) = (&mut argument.param.field, argument.span.clone());
        let key = http
            .body
            .as_ref()
            .and_then(|body| key_of(&body.tree, index));
        if argument.param.from == Some(ContextField::Nothing) && !field.optional {
            let fault = Diagnostic::error(format!(
                "`{}` is required, so to hide it takes a value",
                field.name
            ));
            report.push(
                fault
                    .at(&span)
                    .help("give it a `default`, or fill it with `from`"),
            );
        }
        if let Some(at) = argument
            .declared
            .and_then(|declared| declared.multi_segment.as_ref())
        {
            let is_before_query =
                |part: &&Part| !matches!(part, Part::Text(text) if text.contains('?'));
            if !http
                .url
                .0
                .iter()
                .take_while(is_before_query)
                .any(|part| *part == Part::Param(index))
            {
                report.error(
                    at,
                    format!(
                        "`multi_segment` is for a parameter in the path, and `{}` is none",
                        field.name
                    ),
                );
            }
            http.encodings
                .entry(index)
                .or_insert_with(|| plain(&field.name))
                .style = Style::Segments;
        }
        if let (Some(BodyFormat::Multipart), Some(key)) = (format, key)
            && field.ty.has(|ty| ty.kind == Kind::Bytes)
        {
            let name = format!("{}_filename", field.name);
            let description = format!(
                "The name of the file in `{}`, with its extension.",
                field.name
            );
            let is_it = |name_there: &str| names::member(name_there) == names::member(&name);
            let known = arguments
                .all
                .iter()
                .position(|argument| is_it(&argument.param.field.name));
            let field =
                Field::new(&name, Type::from(Kind::String).described(description)).optional();
            let file_name = known.unwrap_or_else(|| arguments.push(field.into(), None, &span));
            http.encodings
                .entry(index)
                .or_insert_with(|| plain(key))
                .file_name = Some(file_name);
        }
    }
}

/// The encoding of an argument that no document describes.
pub(super) fn plain(name: &str) -> Encoding {
    Encoding {
        name: name.to_owned(),
        style: Style::Plain,
        ..Encoding::default()
    }
}

/// Whether the argument at `index` is `tree` or one of its leaves.
pub(super) fn holds(tree: &JsonTemplate, index: usize) -> bool {
    match tree {
        JsonTemplate::Param(own) => *own == index,
        JsonTemplate::Array(items) => items.iter().any(|item| holds(item, index)),
        JsonTemplate::Object(members) => members.iter().any(|(_, member)| holds(member, index)),
        JsonTemplate::Constant(_) | JsonTemplate::Text(_) => false,
    }
}

/// The key under which the body has the argument at `index`.
pub(super) fn key_of(tree: &JsonTemplate, index: usize) -> Option<&str> {
    let JsonTemplate::Object(members) = tree else {
        return None;
    };
    members.iter().find_map(|(key, member)| match member {
        JsonTemplate::Param(own) => (*own == index).then_some(key.as_str()),
        nested => key_of(nested, index),
    })
}
