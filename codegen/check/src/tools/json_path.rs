//! Paths into a reply: RFC 9535 queries, and the short form `a.b.0`.

use toolwright_plan::JsonPath;

use crate::tree::Text;
use crate::{Diagnostic, Report};

/// The query parser backtracks, so its time grows exponentially with nesting.
const DEEPEST: usize = 6;
const LONGEST: usize = 1024;

/// Parses the value of the key `name`.
pub fn parse(text: &Text, name: &str, report: &mut Report) -> Option<JsonPath> {
    let written = text.trim();
    let is_valid = |query: &String| serde_json_path::JsonPath::parse(query).is_ok();
    let fault = if written.len() > LONGEST || depth(written) > DEEPEST {
        Diagnostic::error(format!("a path has at most {LONGEST} bytes and {DEEPEST} levels of brackets"))
    } else if let Some(query) =
        Some(written.to_owned()).filter(is_valid).or_else(|| expand(written).filter(is_valid))
    {
        let plain: String = unquoted(&query).collect();
        return Some(JsonPath {
            singular: !plain.contains(['*', '?', ':', ',']) && !plain.contains(".."),
            query,
        });
    } else if written.contains(['=', '<', '>']) && !written.contains('?') {
        Diagnostic::error(format!("`{name}` is a path, not an expression"))
            .help("compare inside a filter, as in `$[?$.code == 0]`")
    } else {
        Diagnostic::error(format!("`{name}` is not a valid path"))
            .help("write a JSONPath such as `$.data.items[0]`, or the short form `data.items.0`")
    };
    report.push(fault.at(text.span()));
    None
}

/// The characters outside string literals.
fn unquoted(query: &str) -> impl Iterator<Item = char> {
    let (mut quote, mut escaped) = (None, false);
    query.chars().filter(move |c| {
        let outside = quote.is_none();
        match (quote, *c) {
            (None, '\'' | '"') => quote = Some(*c),
            (Some(open), c) if open == c && !escaped => quote = None,
            _ => {}
        }
        escaped = !escaped && *c == '\\';
        outside
    })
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
    let path = path.strip_prefix("$.").or(path.strip_prefix('.')).unwrap_or(path);
    let mut query = String::from("$");
    for segment in path.split('.') {
        let (name, brackets) = segment.split_at(segment.find('[').unwrap_or(segment.len()));
        if segment.is_empty() || name.contains(|c: char| c.is_whitespace() || "=<>!()]{}'\"\\/|&".contains(c))
        {
            return None;
        }
        match name {
            "" | "$" => {}
            _ if name == "*" || name.parse::<i64>().is_ok_and(|index| index.to_string() == name) => {
                query += &format!("[{name}]");
            }
            _ => query += &format!("['{name}']"),
        }
        query += brackets;
    }
    Some(query)
}
