//! Puts a statement together with one fragment of each choice, and finds the way back to the file.

use std::ops::Range;

use super::{HoleId, PartId, SqlPart, ToolStatement};
use crate::input::tree::Text;
use crate::sql::SqlFault;
use crate::{Diagnostic, Span};

/// The statement with one fragment of each choice.
pub struct Combination<'a> {
    /// The SQL, with `:name` parameters.
    pub text: String,
    /// The name of the fragment that each choice has here.
    pub picks: Vec<&'a Text>,
    /// The index of the fragment that each choice has here.
    pub(super) fragments: Vec<usize>,
    /// Each `:name` of the text, in order.
    pub holes: Vec<HoleId>,
    stretches: Vec<Stretch<'a>>,
}

/// A run of a combination's text that was copied from one part of the statement.
struct Stretch<'a> {
    /// Its first byte in the combination.
    start: usize,
    part: PartId,
    /// The text of that part.
    source: &'a Text,
    /// Its first byte in `source`.
    offset: usize,
}

impl<'a> ToolStatement<'a> {
    /// Every combination of choices. A statement without choices has one.
    pub fn combinations(&self) -> impl Iterator<Item = Combination<'a>> {
        (0..self.combination_count()).map(|number| self.combine(self.fragments_of(number)))
    }

    pub(super) fn combination_count(&self) -> usize {
        let mut count: usize = 1;
        for choice in &self.choices {
            count = count.saturating_mul(choice.fragments.len());
        }
        count
    }

    /// The index of each choice's fragment in the combination `number`. The last choice varies fastest.
    fn fragments_of(&self, mut number: usize) -> Vec<usize> {
        let mut fragments = vec![0; self.choices.len()];
        for (index, choice) in self.choices.iter().enumerate().rev() {
            fragments[index] = number % choice.fragments.len();
            number /= choice.fragments.len();
        }
        fragments
    }

    fn combine(&self, fragments: Vec<usize>) -> Combination<'a> {
        let mut picks = Vec::new();
        for (choice, pick) in self.choices.iter().zip(&fragments) {
            picks.push(&choice.declared.choices[*pick].name);
        }
        let mut combination = Combination {
            text: String::new(),
            picks,
            fragments,
            holes: Vec::new(),
            stretches: Vec::new(),
        };
        let main = &self.main;
        let mut at = main.scanned.body.start;
        for (index, hole) in main.scanned.holes.iter().enumerate() {
            let Some(choice) = self.choice_at(hole) else {
                combination.holes.push((PartId::Main, index));
                continue;
            };
            self.append(&mut combination, main, PartId::Main, at..hole.range.start);
            at = hole.range.end;

            let pick = combination.fragments[choice];
            let fragment = &self.choices[choice].fragments[pick];
            let id = PartId::Fragment { hole: index, pick };
            self.append(
                &mut combination,
                fragment,
                id,
                fragment.scanned.body.clone(),
            );
            for inner in 0..fragment.scanned.holes.len() {
                combination.holes.push((id, inner));
            }
        }
        self.append(
            &mut combination,
            main,
            PartId::Main,
            at..main.scanned.body.end,
        );
        combination
    }

    /// Adds the bytes `range` of `part` to `combination`, with the casts that belong in them.
    fn append(
        &self,
        combination: &mut Combination<'a>,
        part: &SqlPart<'a>,
        id: PartId,
        range: Range<usize>,
    ) {
        let mut at = range.start;
        for hole in &part.scanned.holes {
            if range.contains(&hole.range.start)
                && let Some(cast) = self.cast_after(hole)
            {
                combination.push(id, part.text, at..hole.range.end);
                combination.text += cast;
                at = hole.range.end;
            }
        }
        combination.push(id, part.text, at..range.end);
    }
}

impl<'a> Combination<'a> {
    fn push(&mut self, part: PartId, source: &'a Text, range: Range<usize>) {
        self.stretches.push(Stretch {
            start: self.text.len(),
            part,
            source,
            offset: range.start,
        });
        self.text += &source[range];
    }

    /// Where these bytes of the text are in the file. Without a range, it is where the first line is.
    pub fn span(&self, range: Option<Range<usize>>) -> Span {
        let first_line = 0..self.text.find('\n').unwrap_or(self.text.len());
        let Range { start, mut end } = range.unwrap_or(first_line);
        let index = self.stretch_at(start);
        // A span lies in one part, so it stops where the next stretch starts.
        if let Some(next) = self.stretches.get(index + 1) {
            end = end.min(next.start);
        }
        let stretch = &self.stretches[index];
        let in_source = stretch.in_source(start)..stretch.in_source(end.max(start));
        stretch.source.span_of(in_source)
    }

    /// `fault` as an error at its place in the file.
    pub fn error(&self, fault: SqlFault) -> Diagnostic {
        Diagnostic::error(fault.message)
            .at(&self.span(fault.range))
            .maybe_help(fault.help)
    }

    /// `fault` as a warning at its place in the file.
    pub fn warning(&self, fault: SqlFault) -> Diagnostic {
        Diagnostic::warning(fault.message)
            .at(&self.span(fault.range))
            .maybe_help(fault.help)
    }

    /// Whether this byte of the text comes from a fragment.
    pub fn is_in_fragment(&self, at: usize) -> bool {
        self.origin(at).0 != PartId::Main
    }

    /// The part that this byte of the text comes from, and its place there.
    pub fn origin(&self, at: usize) -> (PartId, usize) {
        let stretch = &self.stretches[self.stretch_at(at)];
        (stretch.part, stretch.in_source(at))
    }

    /// Whether the combination includes `part`.
    pub fn has(&self, part: PartId) -> bool {
        self.stretches.iter().any(|stretch| stretch.part == part)
    }

    /// The index of the stretch that holds this byte of the text.
    fn stretch_at(&self, at: usize) -> usize {
        self.stretches
            .partition_point(|stretch| stretch.start <= at)
            - 1
    }
}

impl Stretch<'_> {
    /// The byte of `source` that the byte `at` of the combination was copied from.
    fn in_source(&self, at: usize) -> usize {
        self.offset + at - self.start
    }
}
