//! What the filters of a JSONPath hold. A mistake there gives no error at a call, only a filter that is never true.

use serde_json::json;
use toolwright_plan::JsonPath;
use toolwright_plan::json_path::{brackets, unquoted_at};

/// A path in a filter.
pub struct Operand<'a> {
    /// It starts at the root, and has `[*]` in place of each filter.
    pub path: JsonPath,
    /// How it is written, if it is one name that is neither compared nor passed to a function, as in `[?@.paid]`.
    pub lone_name: Option<&'a str>,
}

/// The paths that the filters of `path` look at, each from the root: `$.a[?@.b > 1]` has `$.a[*].b`.
pub fn operands(path: &JsonPath) -> Vec<Operand<'_>> {
    operands_in("", &path.query)
}

/// The operands of the filters in `query`, which goes on from the path `start`.
fn operands_in<'a>(start: &str, query: &'a str) -> Vec<Operand<'a>> {
    let mut found = Vec::new();
    for bracket in brackets(query) {
        let items = format!("{start}{}[*]", without_filters(&query[..bracket.start]));
        let filter = &query[bracket];
        let mut read = 0;
        for (at, c) in unquoted_at(filter) {
            let start = match c {
                '@' if at >= read => &items,
                '$' if at >= read => "$",
                _ => continue,
            };
            let own = segments(&filter[at + 1..]);
            read = at + 1 + own.len();
            found.push(Operand {
                path: JsonPath {
                    query: format!("{start}{}", without_filters(own)),
                    singular: false,
                },
                lone_name: Some(&filter[at..read]).filter(|_| {
                    own.matches(['.', '[']).count() == 1
                        && stands_alone(&filter[..at], &filter[read..])
                }),
            });
            found.extend(operands_in(start, own));
        }
    }
    found
}

/// Whether the path between these two texts is a whole test.
fn stands_alone(before: &str, after: &str) -> bool {
    let is_opening = |c: char| c == '(' || c.is_whitespace();
    before
        .trim_end_matches(is_opening)
        .ends_with(['?', '&', '|', '!'])
        && after.trim_start().starts_with([']', ')', '&', '|', ','])
}

/// `query` with `[*]` in place of each filter.
fn without_filters(query: &str) -> String {
    let mut plain = query.to_owned();
    for bracket in brackets(query).into_iter().rev() {
        if unquoted_at(&query[bracket.clone()]).any(|(_, c)| c == '?') {
            plain.replace_range(bracket, "[*]");
        }
    }
    plain
}

/// The segments that `text` starts with, up to an operator or the end of the filter.
fn segments(text: &str) -> &str {
    let mut depth = 0;
    let ends = |(_, c): &(usize, char)| {
        depth += i32::from(*c == '[') - i32::from(*c == ']');
        depth < 0 || depth == 0 && (c.is_ascii_whitespace() || "=!<>&|,)".contains(*c))
    };
    &text[..unquoted_at(text)
        .find(ends)
        .map_or(text.len(), |(at, _)| at)]
}

/// The first pattern of a `match` or `search` that is no regular expression, as it is written.
pub fn invalid_pattern(query: &str) -> Option<&str> {
    // Of a literal, only the opening quote is among these.
    let marks: Vec<_> = unquoted_at(query)
        .filter(|(_, c)| !c.is_ascii_whitespace())
        .collect();
    let literals = marks.windows(3).filter_map(|marks| match *marks {
        [(_, ','), (start, '\'' | '"'), (end, ')')] => Some(query[start..end].trim_end()),
        _ => None,
    });
    // With an empty alternative, a pattern finds something in any text, unless it is invalid.
    let is_invalid = |literal: &&str| {
        let (quote, rest) = literal.split_at(1);
        serde_json_path::JsonPath::parse(&format!("$[?search(@, {quote}|{rest})]"))
            .is_ok_and(|probe| probe.query(&json!([""])).is_empty())
    };
    literals.into_iter().find(is_invalid)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filters_paths_start_at_the_root() {
        for (query, expected) in [
            ("$.a[*].b", &[][..]),
            ("$[?$.code==0]", &["$.code"]),
            (
                "$.a[?@.b[0] > 1 && !@['c ]']].d",
                &["$.a[*].b[0]", "$.a[*]['c ]']"],
            ),
            (
                "$['é'][?match(@.b, '@.c') || length(@)<2]",
                &["$['é'][*].b", "$['é'][*]"],
            ),
            ("$.a[?@.b[?@.c]]", &["$.a[*].b[*]", "$.a[*].b[*].c"]),
            ("$.a[?@.b].c[?@.d]", &["$.a[*].b", "$.a[*].c[*].d"]),
        ] {
            let path = JsonPath {
                query: query.into(),
                singular: false,
            };
            let found = operands(&path);
            assert_eq!(
                found.iter().map(|one| &*one.path.query).collect::<Vec<_>>(),
                expected,
                "{query}"
            );
        }
    }

    #[test]
    fn only_an_invalid_pattern_is_found() {
        for (query, expected) in [
            (
                r#"$[?match(@.a, "[0-9]+") && search(@.b , 'x[' )]"#,
                Some("'x['"),
            ),
            (r#"$[?match(@.a, "*a")]"#, Some(r#""*a""#)),
            (
                r#"$[?match(@.a, "\\p{Lu}\\)") || (@.b == "[") || match("[", @.c)]"#,
                None,
            ),
            ("$['[', '(']", None),
        ] {
            assert_eq!(invalid_pattern(query), expected, "{query}");
        }
    }
}
