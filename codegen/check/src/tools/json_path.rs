//! Paths into a reply: RFC 9535 queries, and the short form `a.b.0`.

use toolwright_plan::json_path::unquoted_at;
use toolwright_plan::{Field, JsonPath, Kind};

use super::path_filters;
use crate::input::tree::Text;
use crate::{Diagnostic, Report};

/// The query parser backtracks, so its time grows exponentially with nesting.
const DEEPEST: usize = 6;
const LONGEST: usize = 1024;

/// Parses the value of the key `name`.
pub fn parse(text: &Text, name: &str, report: &mut Report) -> Option<JsonPath> {
    let written = text.trim();
    let is_valid = |query: &String| serde_json_path::JsonPath::parse(query).is_ok();
    let fault = if written.len() > LONGEST || depth(written) > DEEPEST {
        Diagnostic::error(format!(
            "a path has at most {LONGEST} bytes and {DEEPEST} levels of brackets"
        ))
    } else if let Some(query) = Some(written.to_owned())
        .filter(is_valid)
        .or_else(|| expand(written).filter(is_valid))
    {
        if let Some(pattern) = path_filters::invalid_pattern(&query) {
            let fault = Diagnostic::error(format!(
                "{pattern} is no regular expression, so it matches nothing"
            ));
            report.push(fault.at(text.span()));
        }
        let plain: String = unquoted(&query).collect();
        return Some(JsonPath {
            singular: !plain.contains(['*', '?', ':', ',']) && !plain.contains(".."),
            query,
        });
    } else if written.contains(['=', '<', '>']) && !written.contains('?') {
        Diagnostic::error(format!("`{name}` is a path, not an expression"))
            .help("compare inside a filter, as in `$[?$.code == 0]`")
    } else if written.contains('?') {
        Diagnostic::error(format!("`{name}` is not a valid path")).help(
            "a path with a filter starts with `$`, as in `$.items[?@.n > 1]`; \
             its functions are `length`, `count`, `value`, `match` and `search`",
        )
    } else {
        Diagnostic::error(format!("`{name}` is not a valid path"))
            .help("write a JSONPath such as `$.data.items[0]`, or the short form `data.items.0`")
    };
    report.push(fault.at(text.span()));
    None
}

/// What is wrong with a `success_condition` for a result of `kind`: it looks at what is never there, or asks if
/// something is there that always is. Under a `!`, either would let every call pass.
pub fn miss(path: &JsonPath, kind: &Kind) -> Option<Diagnostic> {
    if path.singular {
        let fault = |what| Diagnostic::error(format!("`success_condition` can never hold: {what}"));
        return field_at(path, kind, fault).err();
    }
    let fault = |what| {
        Diagnostic::error(format!(
            "`success_condition` looks at what is never there: {what}"
        ))
    };
    for operand in path_filters::operands(path) {
        match (field_at(&operand.path, kind, fault), operand.lone_name) {
            (Err(fault), _) => return Some(fault),
            (Ok(Some(field)), Some(written)) if !field.optional => {
                let fault = Diagnostic::error(format!(
                    "`{written}` by itself asks only if `{}` is there, which it always is",
                    field.name
                ));
                let test = match field.ty.kind {
                    Kind::Boolean => "== true",
                    Kind::Integer(_) => "> 0",
                    _ => "!= null",
                };
                return Some(fault.help(format!("compare it, as in `{written} {test}`")));
            }
            _ => {}
        }
    }
    field_at(path, kind, fault).err()
}

/// The field that `path` ends at, if `kind` shows that. It is an error if the path leads nowhere.
fn field_at<'a>(
    path: &JsonPath,
    mut kind: &'a Kind,
    fault: fn(String) -> Diagnostic,
) -> Result<Option<&'a Field>, Diagnostic> {
    let mut last = None;
    for step in steps(path).into_iter().flatten() {
        (kind, last) = match (kind, step) {
            (Kind::Any | Kind::Map(_) | Kind::Union(_) | Kind::Named(_), _) => return Ok(None),
            (Kind::Object(fields), step)
                if fields.is_empty() || matches!(step, PathSegment::Each) =>
            {
                return Ok(None);
            }
            (Kind::Array(item), PathSegment::Index | PathSegment::Each) => (&item.kind, None),
            (Kind::Object(fields), PathSegment::Key(name)) => {
                match fields.iter().find(|field| field.name == name) {
                    Some(field) => (&field.ty.kind, Some(field)),
                    None => {
                        let names = || fields.iter().map(|field| field.name.as_str());
                        let help = crate::report::suggest::did_you_mean(name, names())
                            .unwrap_or_else(|| {
                                format!("it has `{}`", names().collect::<Vec<_>>().join("`, `"))
                            });
                        return Err(fault(format!("the result has no `{name}`")).help(help));
                    }
                }
            }
            (Kind::Array(_), PathSegment::Key(name)) => {
                return Err(fault(format!("a list has no `{name}`"))
                    .help("pick an item first, as in `rows.0.id`"));
            }
            (_, PathSegment::Key(name)) => return Err(fault(format!("{kind} has no `{name}`"))),
            (_, PathSegment::Index | PathSegment::Each) => {
                return Err(fault(format!("{kind} has no items")));
            }
        };
    }
    Ok(last)
}

/// The start of `path` that names one value, and the rest, whose first segment picks among that value's parts.
pub fn split_at_plural(path: &JsonPath) -> (JsonPath, &str) {
    let query = &path.query;
    // No bracket is inside another before the first filter, so each `.` and `[` up to there starts a segment.
    let (mut segment, mut end) = (query.len(), query.len());
    for (at, c) in unquoted_at(query) {
        if matches!(c, '.' | '[') {
            segment = at;
        }
        if matches!(c, '*' | '?' | ':' | ',') || query[at..].starts_with("..") {
            end = segment;
            break;
        }
    }
    (
        JsonPath {
            query: query[..end].trim_end().to_owned(),
            singular: true,
        },
        &query[end..],
    )
}

/// One segment of a path.
#[derive(Clone, Copy)]
pub enum PathSegment<'a> {
    /// A member.
    Key(&'a str),
    /// One item.
    Index,
    /// Any number of items or members.
    Each,
}

/// The segments of `path`, unless it has one that says nothing of a type, such as `..`.
pub fn steps(path: &JsonPath) -> Option<Vec<PathSegment<'_>>> {
    let mut rest = path
        .query
        .strip_prefix('$')
        .filter(|rest| !rest.contains('\\') && depth(rest) <= 2)?;
    let mut steps = Vec::new();
    while !rest.trim().is_empty() {
        let (name, after) = step(rest)?;
        let written: String = unquoted(&rest[..rest.len() - after.len()]).collect();
        steps.push(match name {
            Some("") => return None,
            _ if written.matches('[').count() > 1 || name.is_some() && written.contains(',') => {
                return None;
            }
            _ if written.contains(['*', '?', ':', ',']) => PathSegment::Each,
            Some(name) => PathSegment::Key(name),
            None => PathSegment::Index,
        });
        rest = after;
    }
    Some(steps)
}

/// The first segment of a singular query without escapes, which is a name or else an index, and what follows it.
fn step(query: &str) -> Option<(Option<&str>, &str)> {
    let query = query.trim_start();
    if let Some(rest) = query.strip_prefix('.') {
        let (name, rest) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
        return Some((Some(name.trim_end()), rest));
    }
    let inner = query.strip_prefix('[')?.trim_start();
    match inner.chars().next()? {
        quote @ ('\'' | '"') => {
            let (name, rest) = inner[1..].split_once(quote)?;
            Some((Some(name), rest.split_once(']')?.1))
        }
        _ => Some((None, inner.split_once(']')?.1)),
    }
}

/// The characters outside string literals.
fn unquoted(query: &str) -> impl Iterator<Item = char> {
    unquoted_at(query).map(|(_, c)| c)
}

fn depth(query: &str) -> usize {
    let step = |depth: &mut usize, c| {
        *depth = (*depth + usize::from(matches!(c, '[' | '(')))
            .saturating_sub(usize::from(matches!(c, ']' | ')')));
        Some(*depth)
    };
    unquoted(query).scan(0, step).max().unwrap_or(0)
}

/// The query for a short path, in which a name may hold `-` and a number is an index.
fn expand(path: &str) -> Option<String> {
    let path = path
        .strip_prefix("$.")
        .or(path.strip_prefix('.'))
        .unwrap_or(path);
    let mut query = String::from("$");
    for segment in path.split('.') {
        let (name, brackets) = segment.split_at(segment.find('[').unwrap_or(segment.len()));
        if segment.is_empty()
            || name.contains(|c: char| c.is_whitespace() || "=<>!()]{}'\"\\/|&".contains(c))
        {
            return None;
        }
        match name {
            "" | "$" => {}
            _ if name == "*"
                || name
                    .parse::<i64>()
                    .is_ok_and(|index| index.to_string() == name) =>
            {
                query += &format!("[{name}]");
            }
            _ => query += &format!("['{name}']"),
        }
        query += brackets;
    }
    Some(query)
}
