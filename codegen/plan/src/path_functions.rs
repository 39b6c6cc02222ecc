//! JSONPath's `match` and `search`, which register themselves with serde_json_path.
//!
//! That crate's own come with every speed-up of `regex`. Those are a large part of a first build, and gain nothing here,
//! where a pattern is compiled for each value.

use regex::RegexBuilder;
use serde_json_path::functions::{LogicalType, ValueType};

#[serde_json_path::function(name = "match")]
fn matches_whole(text: ValueType, pattern: ValueType) -> LogicalType {
    finds(&text, &pattern, ["^(", ")$"]).into()
}

#[serde_json_path::function(name = "search")]
fn matches_part(text: ValueType, pattern: ValueType) -> LogicalType {
    finds(&text, &pattern, ["(", ")"]).into()
}

/// As RFC 9535 has it, what is no text or no valid pattern finds nothing, and `.` takes neither CR nor LF.
fn finds(text: &ValueType, pattern: &ValueType, [before, after]: [&str; 2]) -> bool {
    let [text, pattern] = [text, pattern].map(|value| value.as_value()?.as_str());
    text.zip(pattern).is_some_and(|(text, pattern)| {
        let regex = RegexBuilder::new(&[before, pattern, after].concat())
            .crlf(true)
            .build();
        regex.is_ok_and(|regex| regex.is_match(text))
    })
}
