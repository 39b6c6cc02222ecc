//! Descriptions as doc comments that stay text: never a doctest, a link, HTML or a lint.

use proc_macro2::TokenStream;
use quote::quote;

/// The `#[doc]` attributes of `description`, or of `fallback` when it is blank. `fallback` is ours, so it may be Markdown.
pub fn docs(description: &str, fallback: &str) -> TokenStream {
    let lines: Vec<_> = match description.trim() {
        "" => vec![format!(" {}", printable(fallback))],
        text => text
            .lines()
            .map(|line| format!(" {}", escaped(line.trim())).trim_end().to_owned())
            .collect(),
    };
    quote!(#(#[doc = #lines])*)
}

/// `text` as it is, in a fence that nothing in it can close.
#[cfg(feature = "bundle")]
pub(crate) fn code_block(text: &str) -> TokenStream {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    let inside = text
        .trim()
        .lines()
        .map(|line| printable(line).trim_end().to_owned());
    let lines = [format!("{fence}text")]
        .into_iter()
        .chain(inside)
        .chain([fence])
        .map(|line| format!(" {line}"));
    quote!(#(#[doc = #lines])*)
}

/// Without what rustc refuses in a comment: control characters, and those that reorder text.
fn printable(text: &str) -> String {
    let refused =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.replace(refused, " ")
}

fn escaped(line: &str) -> String {
    // Four spaces after a list's bullet would start a code block, which rustdoc runs.
    let line = printable(line)
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    let keeps_code = line.matches('`').count().is_multiple_of(2) && !line.contains("``");
    let (mut text, mut in_code) = (String::new(), false);
    for c in line.chars() {
        in_code ^= c == '`' && keeps_code;
        if !in_code && (matches!(c, '[' | ']' | '<' | '\\' | '~') || c == '`' && !keeps_code) {
            text.push('\\');
        }
        text.push(c);
    }
    text
}

#[cfg(test)]
mod tests {
    #[test]
    fn markup_stays_text() {
        let cases = [
            ("uses `a[0]` of [list]", r"uses `a[0]` of \[list\]"),
            ("```rust", r"\`\`\`rust"),
            ("~~~", r"\~\~\~"),
            ("-      panic!()", "- panic!()"),
            ("<b>\u{202e}\r", r"\<b>"),
        ];
        for (line, expected) in cases {
            assert_eq!(super::escaped(line), expected);
        }
    }
}
