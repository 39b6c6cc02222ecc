//! What the filters of a JSONPath hold. A mistake there gives no error at a call, only a filter that is never true.

use serde_json::json;
use toolwright_plan::JsonPath;

use super::json_path::unquoted_at;

/// The paths that the filters of `path` look at, each from the root: `$.a[?@.b > 1]` has `$.a[*].b`.
///
/// The paths of a filter inside a filter are left out.
pub fn operands(path: &JsonPath) -> Vec<JsonPath> {
    let (query, mut found) = (&path.query, Vec::new());
    let (mut depth, mut opened) = (0_usize, 0);
    for (at, c) in unquoted_at(query) {
        match c {
            '[' if depth == 0 => (depth, opened) = (1, at),
            '[' => depth += 1,
            ']' => depth = depth.saturating_sub(1),
            '@' | '$' if depth == 1 => {
                let start = if c == '@' {
                    format!("{}[*]", &query[..opened])
                } else {
                    "$".to_owned()
                };
                found.push(JsonPath {
                    query: start + segments(&query[at + 1..]),
                    singular: false,
                });
            }
            _ => {}
        }
    }
    found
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
            ("$.a[?@.b[?@.c]]", &["$.a[*].b[?@.c]"]),
        ] {
            let found = operands(&JsonPath {
                query: query.into(),
                singular: false,
            });
            assert_eq!(
                found.iter().map(|path| &*path.query).collect::<Vec<_>>(),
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
