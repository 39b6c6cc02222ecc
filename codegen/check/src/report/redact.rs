//! Hides the secrets in a quoted line, since diagnostics end up in build logs.

use std::ops::Range;

use toolwright_plan::names;

use super::secrets;

/// `text` with each byte of a password or key replaced by `*`, so that offsets into it still hold.
/// `above` is the line before it.
pub fn redact<'a>(text: &'a str, mut above: &'a str) -> String {
    let mut lines = Vec::new();
    for line in text.split('\n') {
        let mut hidden = line.to_owned();
        let whole = opens_secret(above, line).then(|| indentation(line)..line.len());
        for secret in secrets::passwords(line)
            .into_iter()
            .chain(keyed_values(line))
            .chain(whole)
        {
            for range in literal_parts(line, secret) {
                hidden.replace_range(range.clone(), &"*".repeat(range.len()));
            }
        }
        lines.push(hidden);
        above = line;
    }
    lines.join("\n")
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// Whether `line` is the value of a secret key on the line `above`.
fn opens_secret(above: &str, line: &str) -> bool {
    let key = above
        .trim_end_matches([' ', '|', '>', '-', '+'])
        .strip_suffix(':');
    key.is_some_and(secrets::is_secret_name)
        && indentation(line) > indentation(above)
        && !line.contains(": ")
}

/// The parts of `secret` that are written out: not `Bearer `, `${NAME}` or `{param}`.
fn literal_parts(line: &str, secret: Range<usize>) -> Vec<Range<usize>> {
    let scheme = ["Bearer ", "Basic "]
        .into_iter()
        .find(|scheme| line[secret.clone()].starts_with(scheme));
    let mut parts = Vec::new();
    let mut start = secret.start + scheme.map_or(0, str::len);
    for (at, _) in line[secret.clone()].match_indices('{') {
        let open = secret.start + at;
        let inner = &line[open + 1..secret.end];
        let after = inner.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_' || c == '-');
        if after.starts_with('}') {
            parts.push(start..open - usize::from(line[start..open].ends_with('$')));
            start = secret.end - after.len() + 1;
        }
    }
    parts.push(start..secret.end);
    parts
}

/// The values of the YAML or JSON keys in `line` whose names say that they are secret.
fn keyed_values(line: &str) -> impl Iterator<Item = Range<usize>> {
    line.match_indices(':').filter_map(|(colon, _)| {
        let before = line[..colon].trim_end_matches(['"', '\'', ' ']);
        let key = before
            .rsplit(['{', ',', '"', '\'', ':', '/', '=', '('])
            .next()?;
        let after = &line[colon + 1..];
        let value = after.trim_start();
        // `token = :token` in SQL is no pair, but a key whose author forgot the space is.
        let is_pair =
            after.starts_with([' ', '"', '\t']) || !line[..colon].trim_start().contains([' ', '{']);
        if !is_pair || value.starts_with(['{', '[', '|', '>']) || !secrets::is_secret_name(key) {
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
        // `password: string` declares a parameter, and holds no secret.
        (!names::TYPES.contains(&value)).then_some(start..start + value.len())
    })
}
