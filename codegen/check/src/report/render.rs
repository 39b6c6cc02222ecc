//! A diagnostic as text in rustc's style, or as a line of JSON.

use std::ops::Range;
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Element, Group, Origin, Renderer, Snippet};
use serde_json::json;

use super::redact::redact;
use super::source::Span;
use super::{Diagnostic, Level};

/// A minified file is one line, and quoting it for each of its mistakes would take quadratic time.
const LONGEST_LINE: usize = 2000;
/// A second place this many lines away gets a snippet of its own.
const NEARBY: usize = 4;

impl Diagnostic {
    /// The message, the source line underlined, and the help; with no line end after it.
    pub fn render(&self, colour: bool) -> String {
        let level = match self.level() {
            Level::Error => annotate_snippets::Level::ERROR,
            Level::Warning => annotate_snippets::Level::WARNING,
        };
        let mut group = Group::with_title(level.primary_title(self.message()));
        let second = self
            .0
            .second
            .as_ref()
            .map(|(span, label)| (span, Some(label.as_str())));
        let places: Vec<_> = self
            .span()
            .map(|span| (span, None))
            .into_iter()
            .chain(second)
            .collect();
        group = match places.as_slice() {
            [] => group.elements(self.file().map(Origin::path)),
            [(a, _), (b, _)]
                if Arc::ptr_eq(a.source(), b.source()) && a.line().abs_diff(b.line()) < NEARBY =>
            {
                group.element(quote(&places))
            }
            _ => group.elements(places.chunks(1).map(quote)),
        };
        let help = self
            .help_text()
            .map(|help| annotate_snippets::Level::HELP.message(printable(help)));
        let renderer = if colour {
            Renderer::styled()
        } else {
            Renderer::plain()
        };
        renderer.render(&[group.elements(help)])
    }

    /// One line of JSON: `level`, `message`, `file`, `line`, `column` and `help`, each null if there is none.
    pub fn to_json(&self) -> String {
        json!({
            "level": if self.level() == Level::Error { "error" } else { "warning" },
            "message": self.message(),
            "file": self.file(),
            "line": self.span().map(Span::line),
            "column": self.span().map(Span::column),
            "help": self.help_text(),
        })
        .to_string()
    }
}

/// The renderer passes a help's control characters on to the terminal.
fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
}

/// The lines of some places in one file. A place that has a label is the second one.
fn quote<'a>(places: &[(&'a Span, Option<&'a str>)]) -> Element<'a> {
    let first = places[0].0;
    let source = first.source();
    let lines = || places.iter().map(|(span, _)| span.line());
    let (top, bottom) = (lines().min().unwrap_or(1), lines().max().unwrap_or(1));
    let shown = source.line_range(top).start..source.line_range(bottom).end;
    if shown.len() > LONGEST_LINE {
        return Origin::path(source.name())
            .line(first.line())
            .char_column(first.column())
            .into();
    }
    let within = |span: &Span| -> Range<usize> {
        let end = span.range().end.min(source.line_range(span.line()).end);
        span.range().start - shown.start..end - shown.start
    };
    let annotations = places.iter().map(|(span, label)| match label {
        Some(label) => AnnotationKind::Context
            .span(within(span))
            .label(printable(label)),
        None => AnnotationKind::Primary.span(within(span)),
    });
    let annotations: Vec<_> = annotations.collect();
    let text = redact(
        &source.text()[shown],
        if top > 1 {
            &source.text()[source.line_range(top - 1)]
        } else {
            ""
        },
    );
    Snippet::source(text)
        .path(source.name())
        .line_start(top)
        .fold(false)
        .annotations(annotations)
        .into()
}
