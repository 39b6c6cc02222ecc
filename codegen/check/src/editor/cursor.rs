//! Finds what the cursor is in. A marker is typed there, the file is parsed, and the marker is looked for in the tree.
//!
//! So the cursor is found in an empty value too, and through any quoting, folding or alias, with no second grammar.

use std::ops::Range;
use std::sync::Arc;

use super::candidate::Word;
use super::trail::{Level, Trail, takes_mapping};
use crate::input::Format;
use crate::input::files::CONFIG_BYTES;
use crate::input::tree::{Content, Node, Text, mend};
use crate::{Source, Span};

/// It is a name in YAML, in SQL and in a template, and so continues any name that it is typed into.
pub(super) const MARKER: &str = "toolwright_cursor_0";

pub(super) struct Cursor {
    pub format: Format,
    /// The way to the scalar that has the marker.
    pub trail: Trail,
    /// The root of the marked file.
    pub root: Node,
    /// Whether it is in a key that has no colon yet.
    pub needs_colon: bool,
    /// The file without the marker.
    source: Arc<Source>,
    offset: usize,
}

fn marked(source: &Source, offset: usize) -> Option<Arc<Source>> {
    let (before, after) = source.text().split_at_checked(offset)?;
    let is_within_limit = source.text().len() as u64 <= CONFIG_BYTES;
    is_within_limit.then(|| Source::new(source.name(), &format!("{before}{MARKER}{after}")))
}

impl Cursor {
    /// `None` in a comment, and on a line that cannot be finished.
    pub fn in_document(source: &Arc<Source>, format: Format, offset: usize) -> Option<Self> {
        let root = mend(&marked(source, offset)?, Some(MARKER))?;
        let mut trail = Trail::find(&root, format, &|text| text.contains(MARKER))?;
        if is_first_key(&trail) {
            trail.levels.push(Level {
                mapping: Node {
                    span: trail.text.span().clone(),
                    content: Content::Null,
                },
                shape: trail.shape,
                key: trail.text.clone(),
            });
            trail.is_key = true;
        }
        let after_name = source.text()[offset..].trim_start_matches(is_part_of_key);
        Some(Self {
            format,
            needs_colon: trail.is_key && !trail.text.is_quoted() && !after_name.starts_with(':'),
            trail,
            root,
            source: Arc::clone(source),
            offset,
        })
    }

    /// As if the statement stood in place of the `sql_file` that `trail` leads to.
    pub fn in_sql_file(source: &Arc<Source>, mut trail: Trail, offset: usize) -> Option<Self> {
        let marked = marked(source, offset)?;
        trail.text = Text::at(marked.text(), &marked.span(0..marked.text().len()));
        let level = trail.levels.last_mut()?;
        level.key = Text::at("sql", level.key.span());
        Some(Self {
            format: Format::Tools,
            root: trail.levels[0].mapping.clone(),
            trail,
            needs_colon: false,
            source: Arc::clone(source),
            offset,
        })
    }

    /// The scalar, with the marker.
    pub fn text(&self) -> &Text {
        &self.trail.text
    }

    /// The scalar on either side of the marker.
    pub fn sides(&self) -> (&str, &str) {
        self.text().split_once(MARKER).unwrap_or_default()
    }

    /// The whole scalar as one name.
    pub fn whole_word(&self) -> Word {
        let (before, after) = self.sides();
        Word::between(before, after, |c| c != '\n')
    }

    /// The same place in the file without the marker. A place in another file is left as it is.
    pub fn unmarked(&self, span: &Span) -> Span {
        let marked = span.source();
        if marked.name() != self.source.name() || !marked.text().contains(MARKER) {
            return span.clone();
        }
        let Range { start, end } = span.range();
        let line_end = marked.line_range(marked.line_of(self.offset)).end;
        // What finishes the cursor's line has moved the later ones further.
        let moved = |at: usize| match at {
            _ if at > line_end => {
                at.saturating_sub(marked.text().len().saturating_sub(self.source.text().len()))
            }
            _ if at > self.offset => at.saturating_sub(MARKER.len()),
            _ => at,
        };
        self.source.span(moved(start)..moved(end))
    }
}

pub(super) fn is_part_of_key(c: char) -> bool {
    c.is_alphanumeric() || "_-$.".contains(c)
}

/// Until it has its colon, the first key of a mapping reads as a value that is alone on its line.
fn is_first_key(trail: &Trail) -> bool {
    let span = trail.text.span();
    let line_start = span.source().line_range(span.line()).start;
    let before = &span.source().text()[line_start..span.range().start];
    !trail.is_key
        && takes_mapping(trail.shape)
        && before.chars().all(|c| c == ' ' || c == '-')
        && span.text().chars().all(is_part_of_key)
        && !trail.text.is_block()
}
