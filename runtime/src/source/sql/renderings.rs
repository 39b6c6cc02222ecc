//! The texts of a statement that its calls share, so that most calls need not write one.

use std::borrow::Cow;
use std::sync::OnceLock;

use toolwright_plan::{Driver, NullTest, Piece, Rendered};

/// How many texts of a statement with optional filters are kept. Ten filters make 1,024, of which a program uses few.
const KEPT: usize = 32;

/// What a statement's text depends on, and the texts so far.
pub(super) enum Renderings {
    /// Only on the driver.
    Fixed(Box<[OnceLock<Rendered>; Driver::COUNT]>),
    /// Also on which of the parameters `tested` are NULL. The first texts to be used are kept.
    ByNulls {
        tested: Vec<NullTest>,
        kept: Box<[Slot]>,
    },
    /// On the lengths of lists or on choices, so each call writes its own.
    PerCall,
}

/// A driver, and a bit for each tested parameter that is NULL.
type Key = (Driver, u64);
type Slot = OnceLock<(Key, Box<Rendered>)>;

impl Renderings {
    pub fn of(pieces: &[Piece]) -> Self {
        let mut tested = Vec::new();
        if !depends_only_on_nulls(pieces, &mut tested) || tested.len() > u64::BITS as usize {
            Self::PerCall
        } else if tested.is_empty() {
            Self::Fixed(Default::default())
        } else {
            let kept = (0..KEPT).map(|_| OnceLock::new()).collect();
            Self::ByNulls { tested, kept }
        }
    }

    /// The text for a call, which `render` writes unless it is here.
    #[inline]
    pub fn get(
        &self,
        driver: Driver,
        is_null: impl Fn(&NullTest) -> bool,
        render: impl Fn() -> Rendered,
    ) -> Cow<'_, Rendered> {
        match self {
            Self::Fixed(by_driver) => Cow::Borrowed(by_driver[driver as usize].get_or_init(render)),
            Self::ByNulls { tested, kept } => {
                let mut nulls = 0;
                for test in tested {
                    nulls = nulls << 1 | u64::from(is_null(test));
                }
                for slot in kept {
                    let (key, rendered) = slot.get_or_init(|| ((driver, nulls), render().into()));
                    if *key == (driver, nulls) {
                        return Cow::Borrowed(rendered);
                    }
                }
                Cow::Owned(render())
            }
            Self::PerCall => Cow::Owned(render()),
        }
    }
}

/// Whether no list or choice shapes the text. It adds the tests for NULL that do to `tested`.
fn depends_only_on_nulls(pieces: &[Piece], tested: &mut Vec<NullTest>) -> bool {
    pieces.iter().all(|piece| match piece {
        Piece::Text(_)
        | Piece::Param(..)
        | Piece::InstantStart
        | Piece::InstantEnd
        | Piece::InstantOrder
        | Piece::AfterWith
        | Piece::Or(_)
        | Piece::Lock(_) => true,
        Piece::NullTest(test, inner) | Piece::Filter(test, inner) => {
            let asks_the_same =
                |other: &NullTest| (other.param, other.asks_given) == (test.param, test.asks_given);
            if !tested.iter().any(asks_the_same) {
                tested.push(*test);
            }
            depends_only_on_nulls(inner, tested)
        }
        Piece::Cast(inner, _) => matches!(**inner, Piece::Param(..)),
        Piece::In { .. } | Piece::Choice { .. } => false,
    })
}
