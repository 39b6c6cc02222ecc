//! The actions of Go's templates that tern's and pop's migrations commonly have.

use super::placeholders::{LONGEST, PlaceholderRef};

/// What an `if` asks of a placeholder.
pub enum Test<'a> {
    IsSet,
    Equals(&'a str),
    Differs(&'a str),
}

impl Test<'_> {
    /// Whether it holds. A value is text, so only an empty one is false.
    pub fn holds(&self, value: &str) -> bool {
        match self {
            Self::IsSet => !value.is_empty(),
            Self::Equals(other) => value == *other,
            Self::Differs(other) => value != *other,
        }
    }
}

/// The action that `text` starts with, and its length; `None` if it has none, as in the array `{{1,2},{3,4}}`.
pub fn action(text: &str) -> Option<(usize, PlaceholderRef<'_>)> {
    let (length, inner) = braces(text)?;
    let value = |name| PlaceholderRef::Value {
        name,
        default: None,
    };
    let wanted = match inner.split_whitespace().collect::<Vec<_>>()[..] {
        [word] if word.starts_with('.') => value(&word[1..]),
        ["env", name] | ["index", ".Options", name] => value(quoted(name)?),
        ["template", path] | ["template", path, "."] => {
            PlaceholderRef::Include(quoted(path)?.to_owned())
        }
        ["install_snapshot", name] => {
            PlaceholderRef::Include(format!("snapshots/{}/install.sql", quoted(name)?))
        }
        ["if", ref words @ ..] => match condition(words) {
            Some((name, test)) => PlaceholderRef::If { name, test },
            None => PlaceholderRef::Action,
        },
        _ if inner.starts_with("/*") => PlaceholderRef::Nothing,
        _ if inner.starts_with(|c: char| c.is_ascii_lowercase() || c == '.' || c == '$') => {
            PlaceholderRef::Action
        }
        _ => return None,
    };
    Some((length, wanted))
}

/// The parts of an `if`.
pub struct Branches<'a> {
    pub then: &'a str,
    pub otherwise: &'a str,
    /// In bytes, with its `end`.
    pub length: usize,
}

/// The branches that `text`, which follows an `if`, starts with; `None` if it has an `else if`, or no `end`.
pub fn branches(text: &str) -> Option<Branches<'_>> {
    let (mut depth, mut middle) = (0, None);
    for (start, _) in text.match_indices("{{") {
        let Some((length, inner)) = braces(&text[start..]) else {
            continue;
        };
        match (inner.split_whitespace().next(), depth) {
            (Some("if" | "range" | "with" | "define" | "block"), _) => depth += 1,
            (Some("else"), 0) if inner == "else" => middle = Some(start..start + length),
            (Some("else"), 0) => return None,
            (Some("end"), 0) => {
                let middle = middle.unwrap_or(start..start);
                let (then, otherwise) = (&text[..middle.start], &text[middle.end..start]);
                return Some(Branches {
                    then,
                    otherwise,
                    length: start + length,
                });
            }
            (Some("end"), _) => depth -= 1,
            _ => {}
        }
    }
    None
}

/// The length of the `{{ .. }}` that `text` starts with, and what is in it.
fn braces(text: &str) -> Option<(usize, &str)> {
    let (inner, _) = text[..text.floor_char_boundary(LONGEST)]
        .strip_prefix("{{")?
        .split_once("}}")?;
    Some((inner.len() + 4, inner.trim_matches('-').trim()))
}

fn condition<'a>(words: &[&'a str]) -> Option<(&'a str, Test<'a>)> {
    let (name, test) = match *words {
        [name] => (name, Test::IsSet),
        ["eq", name, other] => (name, Test::Equals(quoted(other)?)),
        ["ne", name, other] => (name, Test::Differs(quoted(other)?)),
        _ => return None,
    };
    Some((name.strip_prefix('.')?, test))
}

fn quoted(word: &str) -> Option<&str> {
    word.strip_prefix('"')?.strip_suffix('"')
}
