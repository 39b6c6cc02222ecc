//! Makes the filters of a JSONPath compare decimals by value.
//!
//! A decimal is a string in JSON. By RFC 9535 alone, `"10.50"` is less than `"9"`, and neither greater nor less than `9`.
//! So `a < b` is run as `toolwright_order(a, b) < 0`. The reply stays as it is, for `match()` and the like.

use std::cmp::Ordering;

use serde_json::Value;
use serde_json_path::functions::ValueType;
use toolwright_plan::json_path::unquoted_at;

use crate::types::Decimal;

const OPERATORS: [&str; 6] = ["==", "!=", "<=", ">=", "<", ">"];

/// A valid `query`, with its comparisons made through the two functions below.
pub(super) fn by_value(query: &str) -> String {
    let marks: Vec<_> = unquoted_at(query).collect();
    let mut edits = Vec::new();
    for (index, &(at, _)) in marks.iter().enumerate() {
        let Some(operator) = OPERATORS
            .into_iter()
            .find(|own| query[at..].starts_with(own))
        else {
            continue;
        };
        let after = at + operator.len();
        let start = side_end(marks[..index].iter().rev(), ")]", "([").map_or(0, |end| end + 1);
        let end = side_end(marks[index..].iter(), "([", ")]").unwrap_or(query.len());
        let is_string = |side: &str| side.trim_start().starts_with(['\'', '"']);
        let function = match operator {
            // Whoever writes `== '1.10'` means that text, and not `'1.1'`.
            "==" | "!=" if is_string(&query[start..]) || is_string(&query[after..]) => continue,
            "==" | "!=" => "toolwright_differs(",
            _ => "toolwright_order(",
        };
        edits.push((start..start, function.to_owned()));
        edits.push((at..after, ",".to_owned()));
        edits.push((end..end, format!("){operator}0")));
    }
    edits.sort_by_key(|(place, _)| place.start);
    let mut rewritten = query.to_owned();
    for (place, text) in edits.into_iter().rev() {
        rewritten.replace_range(place, &text);
    }
    rewritten
}

/// The byte of the mark that ends one side of a comparison, going away from its operator.
fn side_end<'a>(
    marks: impl Iterator<Item = &'a (usize, char)>,
    entering: &str,
    leaving: &str,
) -> Option<usize> {
    let mut depth = 0_usize;
    for &(at, c) in marks {
        if entering.contains(c) {
            depth += 1;
        } else if depth > 0 {
            depth -= usize::from(leaving.contains(c));
        } else if leaving.contains(c) || "?&|,".contains(c) {
            return Some(at);
        }
    }
    None
}

/// Below, at or above zero; or nothing if a value is missing, or the two have no order.
#[serde_json_path_macros::function]
fn toolwright_order<'a>(left: ValueType<'a>, right: ValueType<'a>) -> ValueType<'a> {
    let both = left.as_value().zip(right.as_value());
    match both.and_then(|(left, right)| order(left, right)) {
        Some(order) => ValueType::Value((order as i8).into()),
        None => ValueType::Nothing,
    }
}

/// Zero if the values are equal or both missing, and else one.
#[serde_json_path_macros::function]
fn toolwright_differs<'a>(left: ValueType<'a>, right: ValueType<'a>) -> ValueType<'a> {
    let differs = match (left.as_value(), right.as_value()) {
        (Some(left), Some(right)) => order(left, right) != Some(Ordering::Equal),
        (left, right) => left != right,
    };
    ValueType::Value(u8::from(differs).into())
}

fn order(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right) {
        _ if left == right => Some(Ordering::Equal),
        // Two strings such as `"007"` or `"1e3"` are likelier codes than amounts.
        (Value::String(left), Value::String(right))
            if !Decimal::is_canonical(left) || !Decimal::is_canonical(right) =>
        {
            Some(left.cmp(right))
        }
        (left, right) => Some(decimal(left)?.cmp(&decimal(right)?)),
    }
}

fn decimal(value: &Value) -> Option<Decimal> {
    match value {
        Value::Number(number) => Decimal::read(&number.to_string()),
        Value::String(text) => Decimal::read(text),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use serde_json_path::JsonPath;

    use super::*;

    fn find(query: &str, reply: &Value) -> Vec<Value> {
        let path = JsonPath::parse(query).unwrap_or_else(|fault| panic!("{query}: {fault}"));
        path.query(reply).into_iter().cloned().collect()
    }

    #[test]
    fn without_decimals_a_query_finds_the_same() {
        let reply = json!([
            {"a": 1, "b": [{"c": 2}, {"c": 3}], "x<y": "é'>"}, {"a": 2.5, "b": []}, {"a": 1e300},
            {"a": "m", "z": "n"}, {"a": null, "z": null}, {"a": [1], "z": [1]}, {"a": -5e-324}, {},
        ]);
        for operator in OPERATORS {
            for template in [
                "$[?@.a OP 1]",
                "$[?1.0OP@.a]",
                "$[? @.a OP @.z ]",
                "$[?@.a OP 'm' || @.a OP null]",
                "$[?!(@.a OP 2.5) && (@['x<y'] OP 'é\\'>')]",
                "$[?count(@.b[?@.c OP 2]) OP length( @.b )].b[?@.c OP $[0].b[-1].c]",
                "$[0, ?value(@..c) OP 2, ?@.b[?@.c OP 3]]",
            ] {
                let query = template.replace("OP", operator);
                assert_eq!(
                    find(&by_value(&query), &reply),
                    find(&query, &reply),
                    "{query}"
                );
            }
        }
    }

    #[test]
    fn decimals_are_compared_by_value() {
        for (value, test, holds) in [
            ("10.50", "@ > 9", true),
            ("10.50", "@ == 10.5", true),
            ("10.50", "@ <= '9.00'", false),
            ("10.50", "@ == '10.5'", false),
            ("10.50", "@ == $[1]", true),
            ("-4.00", "!(@ < 0) && length(@) < 12", false),
            ("0.50", "@ >= 0 && match(@, '[0-9.]+')", true),
            ("5000.000000000000000001", "@ > 5000", true),
            ("9007199254740993", "@ == 9007199254740992", false),
            ("5E+3", "@ > 1000", true),
            ("010", "@ < '9'", true),
            ("ten", "@ > 9 || @ <= 9", false),
        ] {
            let found = find(&by_value(&format!("$[?{test}]")), &json!([value, "10.5"]));
            assert_eq!(found.contains(&json!(value)), holds, "{value}: {test}");
        }
    }
}
