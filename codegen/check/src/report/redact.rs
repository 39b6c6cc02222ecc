//! Hides the secrets in a quoted line, since diagnostics end up in build logs.

use std::ops::Range;

use crate::secrets;

/// `text` with each byte of a password or key replaced by `*`, so that offsets into it still hold.
pub fn redact(text: &str) -> String {
    let mut hidden = text.to_owned();
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        for range in secrets::passwords(line).into_iter().chain(keyed_values(line)) {
            if !line[range.clone()].contains("${") || line[range.clone()].contains(":-") {
                hidden.replace_range(start + range.start..start + range.end, &"*".repeat(range.len()));
            }
        }
        start += line.len();
    }
    hidden
}

/// The values of the YAML or JSON keys in `line` whose names say that they are secret.
fn keyed_values(line: &str) -> impl Iterator<Item = Range<usize>> {
    line.match_indices(':').filter_map(|(colon, _)| {
        let before = line[..colon].trim_end_matches(['"', '\'', ' ']);
        let key = before.rsplit(['{', ',', '"', '\'', ':']).next()?;
        let after = &line[colon + 1..];
        let value = after.trim_start();
        let is_pair = after.starts_with([' ', '"', '\t']) && !value.starts_with(['{', '[', '|', '>']);
        if !is_pair || !secrets::is_secret_name(key) {
            return None;
        }
        let quote = value.chars().next().filter(|c| matches!(c, '"' | '\''));
        let value = &value[usize::from(quote.is_some())..];
        let length = match quote {
            Some(quote) => value.find(quote),
            None if before.contains('{') => value.find([',', '}']),
            None => value.find(" #"),
        };
        let start = line.len() - value.len();
        let value = value[..length.unwrap_or(value.len())].trim_end();
        (!crate::types::is_type_name(value)).then_some(start..start + value.len())
    })
}
