//! Works on JSON's text, since serde_json shows no number as it was written unless a feature changes it for the whole program.

use serde::de::{Error as _, IgnoredAny};
use serde_json::Number;
use toolwright_plan::judge::Digits;

/// serde_json makes no tree that is deeper.
const MOST_DEPTH: usize = 127;

/// The strings, numbers, words and punctuation of `json`. It need not be valid.
pub(super) fn tokens(json: &str) -> impl Iterator<Item = &str> {
    let is_punctuation = |byte: u8| matches!(byte, b'{' | b'}' | b'[' | b']' | b',' | b':');
    let mut rest = json;
    std::iter::from_fn(move || {
        rest = rest.trim_ascii_start();
        let length = match *rest.as_bytes().first()? {
            b'"' => string_length(rest.as_bytes()),
            first if is_punctuation(first) => 1,
            _ => {
                let end = rest
                    .bytes()
                    .position(|byte| is_punctuation(byte) || byte.is_ascii_whitespace());
                end.unwrap_or(rest.len())
            }
        };
        let token;
        (token, rest) = rest.split_at(length);
        Some(token)
    })
}

/// That of the string with which `json` starts, with both of its quotes.
fn string_length(json: &[u8]) -> usize {
    let mut at = 1;
    while let Some(&byte) = json.get(at) {
        if byte == b'"' {
            return at + 1;
        }
        at += if byte == b'\\' { 2 } else { 1 };
    }
    json.len()
}

pub(super) fn is_number(token: &str) -> bool {
    matches!(token.as_bytes()[0], b'-' | b'0'..=b'9')
}

/// Whether a tree would write each number of `json` as it is written there.
pub(crate) fn tree_keeps_numbers(json: &str) -> bool {
    tokens(json)
        .filter(|token| is_number(token))
        .all(tree_keeps)
}

/// Whether a tree would write `number` as it is. It does not so for `1.10` or `1e2`.
pub(super) fn tree_keeps(number: &str) -> bool {
    let is_small_integer = number.len() <= 18 && number.bytes().all(|byte| byte.is_ascii_digit());
    is_small_integer
        || number
            .parse::<Number>()
            .is_ok_and(|parsed| parsed.to_string() == number)
}

/// Whether the number `token` has a value that no 64-bit integer and no `f64` has.
pub(crate) fn is_long_number(token: &str) -> bool {
    if is_short(token) {
        return false;
    }
    let Ok(parsed) = token.parse::<Number>() else {
        return true;
    };
    // `Digits` would write out the zeros of an exponent of any size.
    if parsed.as_f64() == Some(0.0) {
        return token
            .bytes()
            .take_while(|byte| !matches!(byte, b'e' | b'E'))
            .any(|byte| matches!(byte, b'1'..=b'9'));
    }
    let written = Digits::of(token);
    // C and PHP write a float with 17 digits, so 0.10000000000000001 is their 0.1.
    let is_whole_float = || {
        let float = parsed.as_f64().filter(|_| token.contains('.'));
        float.is_some_and(|float| Digits::of(&format!("{float:.16e}")) == written)
    };
    Digits::of(&parsed.to_string()) != written && !is_whole_float()
}

/// Whether a float is sure to have the value of `number`.
fn is_short(number: &str) -> bool {
    number.len() <= f64::DIGITS as usize && !number.contains(['e', 'E'])
}

/// `json` as serde_json would write it, but for its numbers. This checks all that making a tree would.
pub(super) fn compact(json: &str) -> serde_json::Result<String> {
    serde_json::from_str::<IgnoredAny>(json)?;
    let (mut compact, mut depth) = (String::with_capacity(json.len()), 0);
    for token in tokens(json) {
        match token {
            "{" | "[" if depth == MOST_DEPTH => {
                return Err(serde_json::Error::custom("it is nested too deeply"));
            }
            "{" | "[" => depth += 1,
            "}" | "]" => depth -= 1,
            // Beyond the range of a float there is no nearest number for a tree to have.
            _ if is_number(token) && !is_short(token) => _ = token.parse::<Number>()?,
            _ => {}
        }
        // Only a string has a backslash. Its escapes may be wrong, and may hide a secret that is searched for.
        if token.contains('\\') {
            compact += &serde_json::to_string(&serde_json::from_str::<String>(token)?)?;
        } else {
            compact += token;
        }
    }
    Ok(compact)
}

/// `json` with `rewrite` applied to each key, string, number and word. One that it changes becomes a string.
///
/// The spacing stays, and escapes become those of serde_json. It is `None` if no tree could be made of `json`.
#[allow(
    dead_code,
    reason = "only the HTTP client, which is optional, blanks JSON"
)]
pub(crate) fn rewrite_scalars(json: &str, rewrite: impl Fn(&str) -> String) -> Option<String> {
    compact(json).ok()?;
    let (mut text, mut rest) = (String::with_capacity(json.len()), json.trim_ascii());
    for token in tokens(json) {
        let spacing;
        (spacing, rest) = rest.split_at(rest.len() - rest.trim_ascii_start().len());
        rest = &rest[token.len()..];
        text += spacing;
        let string = match token {
            "{" | "}" | "[" | "]" | "," | ":" => None,
            _ if token.starts_with('"') => {
                Some(rewrite(&serde_json::from_str::<String>(token).ok()?))
            }
            _ => Some(rewrite(token)).filter(|rewritten| rewritten != token),
        };
        match string {
            Some(string) => text += &serde_json::to_string(&string).ok()?,
            None => text += token,
        }
    }
    Some(text)
}

/// Valid `json` with each member on a line of its own, as serde_json indents a tree.
pub fn indented(json: &str) -> String {
    let (mut text, mut depth, mut last) = (String::new(), 0, "");
    for token in tokens(json) {
        let (has_opened, closes) = (matches!(last, "{" | "["), matches!(token, "}" | "]"));
        depth = depth + usize::from(has_opened) - usize::from(closes);
        // An empty list or object stays on its line.
        if last == "," || has_opened != closes {
            text.push('\n');
            text += &"  ".repeat(depth);
        } else if last == ":" {
            text.push(' ');
        }
        text += token;
        last = token;
    }
    text
}

/// `quoted` without the quotes around what is a number in `exact`. The two differ only in that, in spacing and in escapes.
#[cfg(feature = "flows")]
pub(crate) fn unquote_numbers(quoted: &str, exact: &str) -> String {
    let (mut text, mut rest) = (String::with_capacity(quoted.len()), quoted);
    for (token, counterpart) in tokens(quoted).zip(tokens(exact)) {
        let spacing;
        (spacing, rest) = rest.split_at(rest.len() - rest.trim_ascii_start().len());
        rest = &rest[token.len()..];
        let is_quoted_number = is_number(counterpart) && token.trim_matches('"') == counterpart;
        text.extend([spacing, if is_quoted_number { counterpart } else { token }]);
    }
    text + rest
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn text_is_written_as_a_tree_is() {
        let json = r#" {"a" : [ ], "b\\": {}, "\u0063 ,\"": [1, [-2.5, {"城": null}], "]"] } "#;
        let tree: Value = serde_json::from_str(json).unwrap();
        assert_eq!(
            (compact(json).unwrap(), indented(&tree.to_string())),
            (tree.to_string(), format!("{tree:#}"))
        );
    }

    #[test]
    fn text_is_refused_where_a_tree_is() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        for json in [
            "",
            "1 2",
            "[1e]",
            "\"\\ud800\"",
            "\"\\",
            "{1e999: 1}",
            "[1e999]",
            "1e-999",
            &nested(127),
            &nested(128),
        ] {
            let is_valid = serde_json::from_str::<Value>(json).is_ok();
            assert_eq!(compact(json).is_ok(), is_valid, "{json}");
        }
    }
}
