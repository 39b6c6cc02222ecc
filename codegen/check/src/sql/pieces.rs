//! Cuts scanned SQL into the pieces of the plan: text, parameters, and the marks between them.

use std::collections::BTreeMap;
use std::ops::Range;

use toolwright_plan::{BindRole, Cast, Piece, Reading};

use super::placeholders::{Hole, Scanned};
use super::usage::Usage;

/// A place in a statement at which a call may add SQL of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    /// An operand that is compared as an instant starts here.
    Start,
    /// Such an operand ends here.
    End,
    /// The parameter of an `IN (:list)` of instants starts here.
    List,
    /// A term of `ORDER BY` that sorts by instant ends here.
    Order,
    /// A query ends here, and can take a locking clause.
    Lock(Reading),
}

impl Scanned<'_> {
    /// Cuts the text at its holes. `fill` gives the pieces for a hole, from its index and the hole.
    pub fn cut(&self, fill: impl FnMut(usize, &Hole) -> Vec<Piece>) -> Vec<Piece> {
        self.cut_at_marks(&[], fill)
    }

    /// Cuts the text at its holes and at `marks`, which are sorted by their byte.
    pub(super) fn cut_at_marks(
        &self,
        marks: &[(usize, Mark)],
        mut fill: impl FnMut(usize, &Hole) -> Vec<Piece>,
    ) -> Vec<Piece> {
        let mut pieces = Vec::new();
        let mut at = self.body.start;
        for (index, hole) in self.holes.iter().enumerate() {
            self.push_text(at..hole.extent().start, marks, &mut pieces);
            pieces.extend(fill(index, hole));
            if let Some(Piece::In { by_instant, .. }) = pieces.last_mut() {
                *by_instant = marks.contains(&(hole.range.start, Mark::List));
            }
            at = hole.extent().end;
        }
        self.push_text(at..self.body.end, marks, &mut pieces);
        pieces.retain(|piece| !matches!(piece, Piece::Text(text) if text.is_empty()));
        pieces
    }

    /// Adds the text of `range` to `pieces`, with a piece for each mark that lies in it or at its end.
    fn push_text(&self, range: Range<usize>, marks: &[(usize, Mark)], pieces: &mut Vec<Piece>) {
        let mut start = range.start;
        for &(at, mark) in marks {
            let piece = match mark {
                Mark::Start => Piece::InstantStart,
                Mark::End => Piece::InstantEnd,
                Mark::Order => Piece::InstantOrder,
                Mark::Lock(reading) => Piece::Lock(reading),
                // This mark becomes a flag of the list's own piece.
                Mark::List => continue,
            };
            if (start..=range.end).contains(&at) {
                pieces.push(Piece::Text(self.text[start..at].to_owned()));
                pieces.push(piece);
                start = at;
            }
        }
        pieces.push(Piece::Text(self.text[start..range.end].to_owned()));
    }
}

impl Hole<'_> {
    /// The piece of a `:name`. In `IN (:name)`, a `single` value makes a list of one.
    pub fn piece(
        &self,
        param: usize,
        role: BindRole,
        single: bool,
        casts: &BTreeMap<String, Cast>,
    ) -> Piece {
        let piece = match self.usage {
            Usage::List { negated, .. } => Piece::In {
                param,
                negated,
                single,
                by_instant: false,
            },
            _ => Piece::Param(param, role),
        };
        match casts.get(self.name) {
            Some(cast) => Piece::Cast(Box::new(piece), cast.clone()),
            None => piece,
        }
    }
}
