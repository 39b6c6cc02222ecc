//! Keeps an argument within its own place in a header that has several, as `Cookie: org={org}; lang={lang}` does.

use reqwest::header::{COOKIE, HeaderName};
use toolwright_plan::{Part, Template};

use super::request::refusal;
use crate::Result;
use crate::source::arguments::Arguments;

/// Refuses an argument that would add a `name=value` pair of its own, or end the quotes that it stands in.
pub(super) fn require_one_value(
    name: &HeaderName,
    template: &Template,
    arguments: Arguments<'_>,
) -> Result<()> {
    // An argument that is the whole header is meant to be whatever the header can be.
    if template.0.len() == 1 {
        return Ok(());
    }
    let fixed = |character| {
        template
            .0
            .iter()
            .any(|part| matches!(part, Part::Text(text) if text.contains(character)))
    };
    let separates = |character: char| match character {
        ';' => fixed(';') || fixed('='),
        ',' | '&' => fixed(character),
        _ => false,
    };
    let mut is_quoted = false;
    for part in &template.0 {
        let index = match part {
            Part::Param(index) => *index,
            Part::Text(text) => {
                is_quoted ^= text.matches('"').count() % 2 == 1;
                continue;
            }
            Part::Env { .. } => continue,
        };
        let value = arguments.text(index);
        let culprit = if name == COOKIE {
            cookie_separator(&value).or(before_pair(&value, separates))
        } else if is_quoted {
            value.matches(['"', '\\']).next()
        } else {
            before_pair(&value, separates)
        };
        if let Some(culprit) = culprit {
            let rule = format!(
                "is one part of the header `{name}`, so it cannot hold this {culprit:?}; percent-encode it"
            );
            return Err(refusal(&arguments.params[index], &rule));
        }
    }
    Ok(())
}

/// What in `value` would end its cookie, or take the next one in. Servers differ in what they take to end one.
pub(super) fn cookie_separator(value: &str) -> Option<&str> {
    if value.contains(';') || value.matches('"').count() % 2 == 1 {
        return value.matches([';', '"']).next();
    }
    before_pair(value, |character| matches!(character, ',' | ' ' | '\t'))
}

/// The first character of `value` that `separates`, if a `name=value` pair can follow it.
fn before_pair(value: &str, separates: impl Fn(char) -> bool) -> Option<&str> {
    let (at, separator) = value.match_indices(separates).next()?;
    value[at..].contains('=').then_some(separator)
}
