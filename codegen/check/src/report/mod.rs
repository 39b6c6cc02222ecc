//! Diagnostics, and the report that collects all of a run's.

mod redact;
mod render;
pub(crate) mod secrets;
pub(crate) mod source;
pub mod suggest;

use std::collections::HashSet;
use std::fmt;
use std::path::Path;

use self::source::Span;

/// How grave a diagnostic is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Level {
    /// The check fails.
    Error,
    /// The check fails only under `strict`.
    Warning,
}

/// One mistake: what is wrong, where, and what to do.
#[derive(Clone, Debug)]
#[must_use]
pub struct Diagnostic(Box<DiagnosticData>);

#[derive(Clone, Debug)]
struct DiagnosticData {
    level: Level,
    message: String,
    span: Option<Span>,
    file: Option<String>,
    second: Option<(Span, String)>,
    help: Option<String>,
}

impl Diagnostic {
    /// An error that has no place yet.
    pub fn error(message: impl Into<String>) -> Self {
        let message = clipped(message.into());
        Self(Box::new(DiagnosticData {
            level: Level::Error,
            message,
            span: None,
            file: None,
            second: None,
            help: None,
        }))
    }

    /// A warning that has no place yet.
    pub fn warning(message: impl Into<String>) -> Self {
        let mut warning = Self::error(message);
        warning.0.level = Level::Warning;
        warning
    }

    /// Sets the place to underline.
    pub fn at(mut self, span: &Span) -> Self {
        self.0.span = Some(span.clone());
        self
    }

    /// Names the file, for a fault that is on no line of it.
    pub fn in_file(mut self, path: &Path) -> Self {
        self.0.file = Some(path.display().to_string());
        self
    }

    /// Adds a second place, with a few words on what is there.
    pub fn also(mut self, span: &Span, label: impl Into<String>) -> Self {
        self.0.second = Some((span.clone(), label.into()));
        self
    }

    /// Says what to do.
    pub fn help(self, help: impl Into<String>) -> Self {
        self.maybe_help(Some(help.into()))
    }

    /// Replaces the help, if there is a new one.
    pub fn maybe_help(mut self, help: Option<String>) -> Self {
        self.0.help = help.or(self.0.help.take());
        self
    }

    /// Replaces the help with "did you mean ..?", if a candidate is near `name`.
    pub fn suggest<'a>(self, name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        self.maybe_help(suggest::did_you_mean(name, candidates))
    }

    /// How grave it is.
    pub fn level(&self) -> Level {
        self.0.level
    }

    /// What is wrong.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Where.
    pub fn span(&self) -> Option<&Span> {
        self.0.span.as_ref()
    }

    /// The file, as it was given.
    pub fn file(&self) -> Option<&str> {
        self.span()
            .map(|span| span.source().name())
            .or(self.0.file.as_deref())
    }

    /// The second place, and the words on what is there.
    pub fn second(&self) -> Option<(&Span, &str)> {
        let (span, label) = self.0.second.as_ref()?;
        Some((span, label))
    }

    /// What to do.
    pub fn help_text(&self) -> Option<&str> {
        self.0.help.as_deref()
    }
}

/// A message quotes what the file holds, which can be of any length.
fn clipped(message: String) -> String {
    const END: usize = 1000;
    match message.len().checked_sub(END).filter(|tail| *tail > END) {
        Some(tail) => format!(
            "{} .. {}",
            &message[..message.floor_char_boundary(END)],
            &message[message.ceil_char_boundary(tail)..]
        ),
        None => message,
    }
}

/// The diagnostic in rustc's style, as plain text.
impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(false))
    }
}

/// The diagnostics of one run.
#[derive(Clone, Debug, Default)]
pub struct Report {
    diagnostics: Vec<Diagnostic>,
    seen: HashSet<(Option<String>, Option<usize>, String)>,
    faults: usize,
}

impl Report {
    /// Adds a diagnostic, unless the same was said of the same place, as happens behind an alias.
    pub fn push(&mut self, diagnostic: Diagnostic) {
        self.faults += usize::from(diagnostic.level() == Level::Error);
        let start = diagnostic.span().map(|span| span.range().start);
        if self.seen.insert((
            diagnostic.file().map(str::to_owned),
            start,
            diagnostic.message().to_owned(),
        )) {
            self.diagnostics.push(diagnostic);
        }
    }

    /// Adds an error with no help.
    pub fn error(&mut self, span: &Span, message: impl Into<String>) {
        self.push(Diagnostic::error(message).at(span));
    }

    /// A count that grows with each error, repeats included. Compare it before and after a step.
    pub fn faults(&self) -> usize {
        self.faults
    }

    /// Whether the check failed.
    pub fn has_errors(&self) -> bool {
        self.faults > 0
    }

    /// The diagnostics.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    /// How many diagnostics have this level.
    pub fn count(&self, level: Level) -> usize {
        self.diagnostics
            .iter()
            .filter(|diagnostic| diagnostic.level() == level)
            .count()
    }

    /// Puts the diagnostics in the order of the files' lines and, under `strict`, makes warnings errors.
    pub fn finish(&mut self, strict: bool) {
        self.diagnostics.sort_by_cached_key(|diagnostic| {
            (
                diagnostic.file().map(str::to_owned),
                diagnostic.span().map(|span| span.range().start),
            )
        });
        if strict {
            self.faults += self.count(Level::Warning);
            self.diagnostics
                .iter_mut()
                .for_each(|diagnostic| diagnostic.0.level = Level::Error);
        }
    }

    /// All diagnostics in rustc's style, with a blank line between them.
    pub fn render(&self, colour: bool) -> String {
        self.diagnostics
            .iter()
            .map(|diagnostic| diagnostic.render(colour))
            .collect::<Vec<_>>()
            .join("\n\n")
    }
}

/// All diagnostics as plain text.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(false))
    }
}
