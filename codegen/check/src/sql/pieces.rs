//! Cuts scanned SQL into the pieces of the plan: text, parameters, and the marks between them.

use std::collections::BTreeMap;
use std::ops::Range;

use toolwright_plan::{BindRole, Cast, NullTest, Piece, Reading};

use super::placeholders::{Hole, Scanned};
use super::usage::Usage;

/// A place in a statement at which a call may add SQL of its own. Those at one byte come in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    /// A condition starts here that is true if this test is.
    FilterStart(NullTest),
    /// A test for NULL that a call answers itself ends here.
    TestEnd,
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
    /// The `OR` that goes with a test for NULL starts here.
    Or(NullTest),
    /// Such a test starts here.
    TestStart(NullTest),
    /// The condition of a [`Mark::FilterStart`] ends here.
    FilterEnd(NullTest),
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
        drop_empty(&mut pieces);
        pieces
    }

    /// Adds the text of `range` to `pieces`, with a piece for each mark that lies in it or at its end.
    fn push_text(&self, range: Range<usize>, marks: &[(usize, Mark)], pieces: &mut Vec<Piece>) {
        let mut start = range.start;
        for &(at, mark) in marks {
            if !(start..=range.end).contains(&at) {
                continue;
            }
            let piece = match mark {
                Mark::FilterStart(test) => Some(Piece::Filter(test, Vec::new())),
                Mark::TestStart(test) => Some(Piece::NullTest(test, Vec::new())),
                Mark::TestEnd | Mark::FilterEnd(_) => None,
                Mark::Or(test) => Some(Piece::Or(test)),
                Mark::Start => Some(Piece::InstantStart),
                Mark::End => Some(Piece::InstantEnd),
                Mark::Order => Some(Piece::InstantOrder),
                Mark::Lock(reading) => Some(Piece::Lock(reading)),
                // This mark becomes a flag of the list's own piece.
                Mark::List => continue,
            };
            pieces.push(Piece::Text(self.text[start..at].to_owned()));
            match piece {
                Some(piece) => pieces.push(piece),
                None => close(pieces),
            }
            start = at;
            if matches!(mark, Mark::Or(_)) {
                start += "OR".len();
            }
        }
        pieces.push(Piece::Text(self.text[start..range.end].to_owned()));
    }
}

/// Moves the pieces that follow the last test or filter which is still empty into that.
fn close(pieces: &mut Vec<Piece>) {
    let mut inside = Vec::new();
    while let Some(last) = pieces.last_mut() {
        if let Piece::NullTest(_, own) | Piece::Filter(_, own) = last
            && own.is_empty()
        {
            inside.reverse();
            drop_empty(&mut inside);
            *own = inside;
            return;
        }
        inside.extend(pieces.pop());
    }
}

fn drop_empty(pieces: &mut Vec<Piece>) {
    pieces.retain(|piece| !matches!(piece, Piece::Text(text) if text.is_empty()));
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
