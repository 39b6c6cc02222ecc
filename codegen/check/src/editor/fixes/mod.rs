//! Quick fixes. A diagnostic's help says what to write, and a trial check tells whether that works.

mod advice;
mod lines;
mod nearest;

use std::sync::Arc;

use self::advice::{Advice, Line};
use super::trail::Trail;
use super::{Analysis, Findings, Memory, Overlay, analyse, path_of};
use crate::input::Format;
use crate::input::tree::{Text, mend};
use crate::{Diagnostic, Level, Source, Span};

/// How many places are tried for one piece of advice.
const MOST_TRIALS: usize = 4;

/// One change that mends a mistake.
pub struct Fix {
    /// What it does.
    pub title: String,
    /// The text that it replaces, which may be empty.
    pub span: Span,
    /// What takes its place.
    pub text: String,
}

/// A replacement in some file.
type Edit = (Span, String);

impl Analysis {
    /// The fixes for `fault`, which is one of `findings`. The other arguments are those that made this analysis.
    pub fn fixes(
        &self,
        fault: &Diagnostic,
        findings: &Findings,
        overlay: &Overlay,
        memory: &Memory,
    ) -> Vec<Fix> {
        let (Some(span), Some(help)) = (fault.span(), fault.help_text()) else {
            return Vec::new();
        };
        let advice = advice::read(help, fault.message());
        if advice.is_empty() {
            return Vec::new();
        }
        let format = findings.format_of(&path_of(span.source()));
        let trail = match format {
            Some(format) => trail_at(span, format),
            None => self.naming_sql_file(span.source()),
        };
        let scalar = trail
            .as_ref()
            .filter(|_| format.is_some())
            .map(|trail| &trail.text);
        let trail = trail.clone().or_else(|| self.naming_script(span.source()));
        // A trial would start a server for such a file.
        let can_try = !findings.is_server_migration(&path_of(span.source()));
        let works = |edit: &Edit| can_try && self.mends(fault, edit, findings, overlay, memory);

        let mut fixes = Vec::new();
        for advice in advice {
            let mut edits: Vec<Edit> = match &advice {
                Advice::Meant(spellings) => spellings
                    .iter()
                    .filter_map(|name| replacement(fault, name, scalar))
                    .collect(),
                Advice::Write(text) => replacement(fault, text, scalar).into_iter().collect(),
                Advice::Append(text) => vec![(nearest::end_of_name(span), text.clone())],
                Advice::Quote { in_braces } => quoting(span, *in_braces).into_iter().collect(),
                Advice::Line(line) => trail
                    .iter()
                    .flat_map(|trail| lines::edits(line, trail))
                    .collect(),
            };
            if matches!(advice, Advice::Line(_)) {
                edits.retain(lines::is_safe);
            }
            edits.truncate(MOST_TRIALS);
            let edit = match advice {
                Advice::Meant(_) if edits.len() == 1 => edits.first(),
                // The name is right even where the trial goes on to find a second mistake in it.
                Advice::Meant(_) => edits.iter().find(|edit| works(edit)).or(edits.first()),
                Advice::Line(Line { is_complete, .. }) if !is_complete || !can_try => edits.first(),
                _ => edits.iter().find(|edit| works(edit)),
            };
            if let Some((span, text)) = edit.cloned() {
                let title = match &advice {
                    Advice::Meant(_) => format!("Change to `{text}`"),
                    Advice::Write(_) | Advice::Quote { .. } => format!("Write `{}`", text.trim()),
                    Advice::Append(_) => format!("Add `{text}`"),
                    Advice::Line(line) => line.title(),
                };
                fixes.push(Fix { title, span, text });
            }
        }
        fixes
    }

    /// Whether `edit` makes `fault` go away, and puts no other mistake in its place.
    fn mends(
        &self,
        fault: &Diagnostic,
        edit: &Edit,
        before: &Findings,
        overlay: &Overlay,
        memory: &Memory,
    ) -> bool {
        let (span, text) = edit;
        let (source, start) = (span.source(), span.range().start);
        let mut overlay = overlay.clone();
        overlay.set(&path_of(source), &applied(edit));
        let (after, _) = analyse(&self.project, &overlay, &memory.fork());

        let count = |findings: &Findings, message: &str| {
            let all = findings.report.diagnostics().iter();
            all.filter(|other| other.message() == message).count()
        };
        let is_caused = |other: &Diagnostic| {
            let is_in_edit = other.span().is_some_and(|place| {
                place.source().name() == source.name()
                    && place.range().start < start + text.len()
                    && start < place.range().end
            });
            // A syntax error is noticed further on. While there was one, it hid the mistakes around it.
            let is_blamed = is_syntax(other)
                || (is_in_edit && !is_syntax(fault) && other.level() == Level::Error);
            is_blamed && count(&after, other.message()) > count(before, other.message())
        };
        count(&after, fault.message()) < count(before, fault.message())
            && !after.report.diagnostics().iter().any(is_caused)
    }

    /// The way to the `schema` of resources.yaml that has this migration.
    fn naming_script(&self, script: &Arc<Source>) -> Option<Trail> {
        let path = path_of(script);
        let holds_script = |text: &Text| {
            !text.trim().is_empty() && path.starts_with(super::real_path(&text.path()))
        };
        Trail::find(
            &self.trees(Format::Resources).next()?,
            Format::Resources,
            &holds_script,
        )
    }
}

/// The text of the edit's file, with the edit.
fn applied((span, text): &Edit) -> String {
    let mut edited = span.source().text().to_owned();
    edited.replace_range(span.range(), text);
    edited
}

fn is_syntax(fault: &Diagnostic) -> bool {
    let signs = [
        "invalid YAML",
        "invalid JSON",
        "syntax error",
        "template cannot be read",
    ];
    signs.iter().any(|words| fault.message().contains(words))
}

/// The way to the scalar that `span` is in or, if it is at a bracket, to the first one inside that.
fn trail_at(span: &Span, format: Format) -> Option<Trail> {
    let root = mend(span.source(), None)?;
    let start = span.range().start;
    Trail::find(&root, format, &|text| text.span().range().contains(&start))
        .or_else(|| Trail::find(&root, format, &|text| text.span().range().end > start))
}

/// `text` in place of what it corrects, as it must be written inside `scalar`.
///
/// No trial chooses that place: a wrong one can give a statement that passes, and means something else.
fn replacement(fault: &Diagnostic, text: &str, scalar: Option<&Text>) -> Option<Edit> {
    let place = nearest::replaced(fault.span()?, text, fault.message())?;
    let written = match scalar {
        Some(scalar) if scalar.span().range().start < place.range().start => scalar.escaped(text),
        _ => text.to_owned(),
    };
    Some((place, written))
}

/// Puts the value on the line of `span` in quotes, and perhaps in a template's braces inside those.
fn quoting(span: &Span, in_braces: bool) -> Option<Edit> {
    let value = nearest::value_on_line(span)?;
    let text = match value.text() {
        quoted if quoted.starts_with(['"', '\'']) => return None,
        plain if in_braces => format!("{{{{ {plain} }}}}"),
        plain
            if plain.starts_with(['{', '*', '!'])
                || plain.contains(": ")
                || plain.ends_with(':') =>
        {
            plain.to_owned()
        }
        // The help has named another cause too, such as the line's indentation.
        _ => return None,
    };
    // A string of JSON is one of YAML too.
    Some((value, serde_json::Value::from(text).to_string()))
}
