//! Finds the likely cause of a syntax error, which a parser words for its own authors.

use crate::{Diagnostic, Span};

/// The error of a YAML parser that stopped at `span` and said `info`.
pub fn invalid_yaml(info: &str, span: &Span) -> Diagnostic {
    // A key with a faulty colon reads as a plain value, so the parser stops only on a later line.
    if info.contains("mapping values are not allowed") || info.contains("simple key expect") {
        let source = span.source();
        let lines = (1..=span.line())
            .rev()
            .map(|line| source.span(source.line_range(line)));
        let mut nearby = lines.filter(|line| !line.text().trim().is_empty()).take(3);
        if let Some(fault) = nearby.find_map(|line| faulty_colon(&line)) {
            return fault;
        }
    }
    let line = line_of(span);
    let indentation = &line[..line.len() - line.trim_start().len()];
    let help = if indentation.contains('\t') || info.contains("tab") {
        Some("indent with spaces; YAML allows no tabs there")
    } else if !indentation.is_ascii() {
        Some("indent with ordinary spaces; this line has a no-break or full-width one")
    } else if info.contains("mapping values are not allowed") {
        Some(
            "put quotes around a value that holds `: ` or ends in `:`, and check the line's indentation",
        )
    } else if info.contains("unknown anchor") {
        Some("define it with `&name` further up, or put quotes around a value that starts with `*`")
    } else if line.contains("${") && span.text() == "{" {
        Some("inside `{..}` or `[..]`, put quotes around a value that holds `${NAME}`")
    } else if line.contains(": {") && !line.trim_end().ends_with('}') {
        Some("put quotes around a value that starts with `{`")
    } else if info.contains("did not find expected") {
        Some(
            "check that this line is indented like its neighbours, and that quotes and brackets above it are closed",
        )
    } else {
        None
    };
    let help = help.or(pasted(line));
    Diagnostic::error(format!("invalid YAML: {info}"))
        .at(span)
        .maybe_help(help.map(str::to_owned))
}

/// The error of a JSON parser that stopped at `span` and said `info`.
pub fn invalid_json(info: &str, span: &Span) -> Diagnostic {
    let help = match span.text() {
        "/" | "#" => Some("JSON has no comments"),
        "'" | "“" => Some("JSON takes only straight double quotes"),
        _ => pasted(line_of(span)),
    };
    Diagnostic::error(format!("invalid JSON: {info}"))
        .at(span)
        .maybe_help(help.map(str::to_owned))
}

/// The error for a line, or a key, that starts `name:value`, or has a colon that only looks like one.
pub fn faulty_colon(line: &Span) -> Option<Diagnostic> {
    let pair = line.text().trim_start_matches([' ', '-']);
    let rest = pair.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_' || c == '-');
    let (message, help) = match (rest.chars().next()?, rest.chars().nth(1)) {
        _ if rest.len() == pair.len() => return None,
        ('：', _) => ("this is a full-width colon", "write `:` and a space"),
        (':', None | Some(' ' | '\t' | '/' | ':')) => return None,
        (':', Some(c)) if c.is_whitespace() => (
            "the space after this colon is a no-break or full-width one",
            "type an ordinary space",
        ),
        (':', _) => (
            "there is no space after this colon",
            "add one, or put quotes around the whole if it is no key",
        ),
        _ => return None,
    };
    let at = line.range().end - rest.len();
    Some(
        Diagnostic::error(format!("invalid YAML: {message}"))
            .at(&line.source().span(at..at + 1))
            .help(help),
    )
}

fn line_of(span: &Span) -> &str {
    &span.source().text()[span.source().line_range(span.line())]
}

fn pasted(line: &str) -> Option<&'static str> {
    line.starts_with("```")
        .then_some("remove the lines of the Markdown code fence")
}
