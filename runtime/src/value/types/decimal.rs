//! Exact decimal numbers.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use toolwright_plan::judge::forms::{self, signed};

use super::text::{text_datum, textual};

/// An exact decimal number of any precision, or `NaN`, `Infinity` or `-Infinity`.
///
/// It keeps its scale, so `1.50` prints as `1.50`, but it compares by value, so that equals `1.5`.
/// As in PostgreSQL, `NaN` equals itself and is above every number. It has no arithmetic.
#[derive(Clone)]
pub struct Decimal(String);

textual!(Decimal, deserialize_any);
text_datum!(Decimal);

impl Decimal {
    /// Its text, with no exponent.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// How many digits follow the point.
    pub fn scale(&self) -> u32 {
        self.0
            .split_once('.')
            .map_or(0, |(_, fraction)| fraction.len() as u32)
    }

    /// Whether it is neither `NaN` nor an infinity.
    pub fn is_finite(&self) -> bool {
        self.0.ends_with(|c: char| c.is_ascii_digit())
    }

    /// The nearest `f64`.
    pub fn to_f64(&self) -> f64 {
        self.0.parse().unwrap_or(f64::NAN)
    }

    pub(crate) fn read(text: &str) -> Option<Self> {
        forms::decimal(text).map(Self)
    }

    /// Whether `text` is a finite decimal that [`Self::read`] would give back unchanged, as a server's are.
    #[cfg_attr(
        not(any(feature = "_sql", feature = "conditions", test)),
        expect(dead_code)
    )]
    pub(crate) fn is_canonical(text: &str) -> bool {
        let unsigned = text.strip_prefix('-').unwrap_or(text).as_bytes();
        let (whole, rest) = unsigned.split_at(
            unsigned
                .iter()
                .take_while(|byte| byte.is_ascii_digit())
                .count(),
        );
        let has_plain_end = match rest {
            [] => true,
            [b'.', fraction @ ..] => {
                !fraction.is_empty() && fraction.iter().all(u8::is_ascii_digit)
            }
            _ => false,
        };
        let is_negative_zero =
            text.starts_with('-') && unsigned.iter().all(|byte| b"0.".contains(byte));
        has_plain_end && matches!(whole, [_] | [b'1'..=b'9', ..]) && !is_negative_zero
    }

    /// Its class, from `-Infinity` to `NaN`, and what orders the magnitudes of a class.
    fn key(&self) -> (i8, (usize, &str, &str)) {
        let (negative, digits) = signed(&self.0);
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let class = match digits {
            "NaN" => 3,
            "Infinity" => 2,
            _ => 1,
        };
        (
            if negative { -class } else { class },
            (whole.len(), whole, fraction.trim_end_matches('0')),
        )
    }
}

impl Default for Decimal {
    fn default() -> Self {
        0.into()
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self.key(), other.key()) {
            ((-1, ours), (-1, theirs)) => theirs.cmp(&ours),
            (ours, theirs) => ours.cmp(&theirs),
        }
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Decimal {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Decimal {}

impl Hash for Decimal {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Unlike `pad`, this takes no precision as the place to cut the digits off.
        let (negative, digits) = signed(&self.0);
        f.pad_integral(!negative, "", digits)
    }
}

impl From<Decimal> for String {
    fn from(decimal: Decimal) -> Self {
        decimal.0
    }
}

macro_rules! from_integers {
    ($($ty:ty)+) => {$(
        impl From<$ty> for Decimal {
            fn from(integer: $ty) -> Self {
                Self(integer.to_string())
            }
        }
    )+};
}

from_integers!(i8 i16 i32 i64 i128 u8 u16 u32 u64 u128);
