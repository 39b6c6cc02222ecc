//! What the filters of a JSONPath hold. A mistake there gives no error at a call, only a filter that is never true.

use std::ops::Range;

use serde_json::json;
use toolwright_plan::{JsonPath, TextOperand};

use super::json_path::unquoted_at;

const QUOTES: [char; 2] = ['\'', '"'];
const OPERATORS: [char; 4] = ['=', '!', '<', '>'];

/// A path in a filter.
struct Operand<'a> {
    /// It starts at the root, and has `[*]` in place of each filter.
    path: JsonPath,
    /// The query's text on each side of it.
    before: &'a str,
    after: &'a str,
}

/// The paths that the filters of `path` look at, each from the root: `$.a[?@.b > 1]` has `$.a[*].b`.
pub fn operands(path: &JsonPath) -> Vec<JsonPath> {
    let found = operands_in("", &path.query).into_iter();
    found.map(|operand| operand.path).collect()
}

/// Those of the [`operands`] that are taken as text.
pub fn text_operands(path: &JsonPath) -> Vec<TextOperand> {
    let found = operands_in("", &path.query).into_iter();
    found.filter_map(Operand::into_text).collect()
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
                // The function `value` only passes its argument on.
                before: filter[..at]
                    .trim_end()
                    .trim_end_matches("value(")
                    .trim_end(),
                after: filter[read..].trim_start(),
            });
            found.extend(operands_in(start, own));
        }
    }
    found
}

impl Operand<'_> {
    fn into_text(self) -> Option<TextOperand> {
        let is_argument_of = |function: &str| self.before.ends_with(function);
        let only_if = if ["match(", "search(", "length("]
            .into_iter()
            .any(is_argument_of)
        {
            None
        } else {
            let (operator, string) = self.string_after().or_else(|| self.string_before())?;
            matches!(operator, "==" | "!=").then(|| string.to_owned())
        };
        let path = self.path;
        Some(TextOperand { path, only_if })
    }

    /// The operator and the string, in `@.a == 'x'` or `value(@..a) == 'x'`.
    fn string_after(&self) -> Option<(&str, &str)> {
        let (operator, rest) = self.after.trim_start_matches(')').split_once(QUOTES)?;
        Some((comparison(operator)?, rest.split_once(QUOTES)?.0))
    }

    /// The operator and the string, in `'x' == @.a` or `'x' == value(@..a)`.
    fn string_before(&self) -> Option<(&str, &str)> {
        let (rest, operator) = self.before.rsplit_once(QUOTES)?;
        Some((comparison(operator)?, rest.rsplit_once(QUOTES)?.1))
    }
}

/// The operator, if `text` has nothing else.
fn comparison(text: &str) -> Option<&str> {
    Some(text.trim()).filter(|text| text.trim_matches(OPERATORS).is_empty())
}

/// The outermost pairs of brackets.
fn brackets(query: &str) -> Vec<Range<usize>> {
    let (mut found, mut open) = (Vec::new(), Vec::new());
    for (at, c) in unquoted_at(query) {
        match c {
            '[' => open.push(at),
            ']' => found.extend(
                open.pop()
                    .filter(|_| open.is_empty())
                    .map(|start| start..at + 1),
            ),
            _ => {}
        }
    }
    found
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
    fn only_what_meets_a_string_is_text() {
        for (query, expected) in [
            ("$[?$.a > 1 && $['b'] == 2 && !$.c]", &[][..]),
            ("$[?$.a == '1.0' && $.b > 1]", &[("$.a", Some("1.0"))]),
            (r#"$[?"1.0"!=$.a || $.b]"#, &[("$.a", Some("1.0"))]),
            ("$[?$.a >= '1.0']", &[("$.a", None)]),
            ("$[?value($..a) == '1']", &[("$..a", Some("1"))]),
            ("$[?match($.a, '1') && $.b > 1]", &[("$.a", None)]),
            ("$.a[?@.b[?length(@) > 3]]", &[("$.a[*].b[*]", None)]),
        ] {
            let found = text_operands(&JsonPath {
                query: query.into(),
                singular: false,
            });
            let found = found
                .iter()
                .map(|text| (&*text.path.query, text.only_if.as_deref()));
            assert_eq!(found.collect::<Vec<_>>(), expected, "{query}");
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
