//! Parses text with holes: `${VAR}`, `${VAR:-default}` and `{param}`.
//!
//! `$${` stands for `${`. Outside a URL, `{{name}}` stands for `{name}` and other braces are text.

use std::ops::Range;

use toolwright_plan::{Part, Template};

use super::tree::Text;
use crate::report::secrets;
use crate::{Diagnostic, Report, Source, Span};

/// What braces mean.
#[derive(Clone, Copy, PartialEq)]
pub enum Braces {
    /// Nothing; the text takes no arguments.
    Text,
    /// `{name}` is a placeholder, and any other brace is text, as in GraphQL or JSON.
    Mixed,
    /// Every brace belongs to a placeholder.
    Placeholders,
}

/// Gives the index of the parameter that a placeholder names.
pub type Lookup<'a> = dyn FnMut(&str, &Span, &mut Report) -> usize + 'a;

/// Parses text in which only variables are holes.
pub fn variables(text: &Text, report: &mut Report) -> Option<Template> {
    parse(text, 0..text.len(), Braces::Text, &mut |_, _, _| 0, report)
}

/// Parses text from outside the YAML files, in which only variables are holes. A mistake's message quotes none of it.
pub fn variables_in(text: &str) -> Result<Template, Diagnostic> {
    let nowhere = Source::new("a value", "").span(0..0);
    let mut report = Report::default();
    variables(&Text::at(text, &nowhere), &mut report).ok_or_else(|| report.diagnostics()[0].clone())
}

/// Parses text in which only variables are holes, without the blanks around it, such as the line end of a block.
pub fn setting(text: &Text, report: &mut Report) -> Option<Template> {
    parse(text, trimmed(text), Braces::Text, &mut |_, _, _| 0, report)
}

/// The bytes of `text` without the blanks around it.
pub fn trimmed(text: &str) -> Range<usize> {
    let start = text.len() - text.trim_start().len();
    start..start + text.trim().len()
}

/// Parses these bytes of `text`, and reports the first mistake.
pub fn parse(
    text: &Text,
    range: Range<usize>,
    braces: Braces,
    lookup: &mut Lookup<'_>,
    report: &mut Report,
) -> Option<Template> {
    let mut parts = Vec::new();
    let mut at = range.start;
    while at < range.end {
        let rest = &text[at..range.end];
        let (length, part) = match next(rest, braces) {
            Ok((length, TemplateItem::Part(part))) => (length, part),
            Ok((length, TemplateItem::Param(name))) => (
                length,
                Part::Param(lookup(name, &text.span_of(at..at + length), report)),
            ),
            Err((length, fault)) => {
                report.push(fault.at(&text.span_of(at..at + length)));
                return None;
            }
        };
        match (parts.last_mut(), part) {
            (Some(Part::Text(before)), Part::Text(more)) => before.push_str(&more),
            (_, part) => parts.push(part),
        }
        at += length;
    }
    Some(Template(parts))
}

enum TemplateItem<'a> {
    Part(Part),
    Param(&'a str),
}

/// The token that `rest` starts with, or the mistake; each with its length.
fn next(rest: &str, braces: Braces) -> Result<(usize, TemplateItem<'_>), (usize, Diagnostic)> {
    let literal =
        |length: usize, text: &str| Ok((length, TemplateItem::Part(Part::Text(text.to_owned()))));
    if rest.starts_with("$${") {
        return literal(3, "${");
    }
    if rest.starts_with("${") {
        return variable(rest).map(|(length, part)| (length, TemplateItem::Part(part)));
    }
    if braces == Braces::Text || !rest.starts_with(['{', '}']) {
        let length = rest
            .char_indices()
            .skip(1)
            .find(|(_, c)| "${}".contains(*c))
            .map_or(rest.len(), |(at, _)| at);
        return literal(length, &rest[..length]);
    }
    if let Some(name) = placeholder(rest) {
        return Ok((name.len() + 2, TemplateItem::Param(name)));
    }
    let doubled = rest
        .strip_prefix('{')
        .and_then(placeholder)
        .filter(|name| rest[name.len() + 3..].starts_with('}'));
    let fault = match (braces, doubled) {
        (Braces::Mixed, Some(name)) => return literal(name.len() + 4, &rest[1..name.len() + 3]),
        (Braces::Mixed, None) => return literal(1, &rest[..1]),
        (_, Some(name)) => (
            name.len() + 4,
            Diagnostic::error("a placeholder has single braces")
                .help(format!("write `{{{name}}}`")),
        ),
        _ if rest.starts_with('}') => (
            1,
            Diagnostic::error("this `}` closes no placeholder")
                .help("write a brace that is text as `%7D`"),
        ),
        _ => match rest[1..]
            .find(['{', '}', '/'])
            .filter(|end| rest[end + 1..].starts_with('}'))
        {
            Some(end) => (
                end + 2,
                Diagnostic::error(
                    "a placeholder holds a parameter's name, of letters, digits, `_` and `-`",
                )
                .help("write braces that are text as `%7B` and `%7D`"),
            ),
            None => (
                name_length(&rest[1..]) + 1,
                Diagnostic::error("this placeholder has no closing `}`")
                    .help("close it, or write a brace that is text as `%7B`"),
            ),
        },
    };
    Err(fault)
}

fn name_length(text: &str) -> usize {
    text.find(|c: char| !unicode_ident::is_xid_continue(c) && c != '-')
        .unwrap_or(text.len())
}

/// The name in the `{name}` that `text` starts with. `{3}`, as in a regular expression, is none.
fn placeholder(text: &str) -> Option<&str> {
    let inner = text.strip_prefix('{')?;
    let (name, after) = inner.split_at(name_length(inner));
    (after.starts_with('}') && name.contains(|c: char| !c.is_ascii_digit() && c != '-'))
        .then_some(name)
}

fn variable(rest: &str) -> Result<(usize, Part), (usize, Diagnostic)> {
    let help = "a variable is `${NAME}` or `${NAME:-default}`; for the text `${`, write `$${`";
    let Some(end) = rest.find('}') else {
        return Err((
            2,
            Diagnostic::error("this variable has no closing `}`").help(help),
        ));
    };
    let inner = &rest[2..end];
    let (name, default) = inner
        .split_once(":-")
        .map_or((inner, None), |(name, default)| (name, Some(default)));
    let is_name = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !is_name {
        let message =
            "a variable's name has only ASCII letters, digits and `_`, and starts with no digit";
        return Err((end + 1, Diagnostic::error(message).help(help)));
    }
    if default.is_some_and(|default| default.contains('{')) {
        return Err((
            end + 1,
            Diagnostic::error("a variable's default is plain text, with no braces in it"),
        ));
    }
    Ok((
        end + 1,
        Part::Env {
            name: name.to_owned(),
            default: default.map(str::to_owned),
        },
    ))
}

/// The text when no variable is set. `hole` stands for an argument, and for a variable with no default.
pub fn sample(template: &Template, hole: &str) -> String {
    let parts = template.0.iter().map(|part| match part {
        Part::Text(text)
        | Part::Env {
            default: Some(text),
            ..
        } => text.as_str(),
        _ => hole,
    });
    parts.collect()
}

/// Warns of a password that is written into a URL.
pub fn warn_of_password(url: &Template, at: &Span, report: &mut Report) {
    let sample = sample(url, "\0");
    if secrets::passwords(&sample)
        .into_iter()
        .any(|range| !sample[range].contains('\0'))
    {
        report.push(literal_secret("this URL holds a password, which", at));
    }
}

/// Warns of a secret that is written out as the value of `name`.
pub fn warn_of_secret(name: &str, value: &Template, at: &Span, report: &mut Report) {
    if secrets::is_secret_name(name) {
        warn_if_written_out(name, value, at, report);
    }
}

/// Warns if `value`, which is a secret whatever its name, is written out.
pub fn warn_if_written_out(name: &str, value: &Template, at: &Span, report: &mut Report) {
    let sample = sample(value, "\0");
    if !sample.trim().is_empty() && !sample.contains('\0') {
        report.push(literal_secret(
            &format!("`{name}` is a secret, and its value"),
            at,
        ));
    }
}

fn literal_secret(subject: &str, at: &Span) -> Diagnostic {
    Diagnostic::warning(format!("{subject} ends up in the built program"))
        .at(at)
        .help("write a variable such as `${NAME}`, which is read from the environment when the program runs")
}
