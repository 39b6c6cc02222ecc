//! Conversions to and from `rust_decimal`'s type, which has 28 digits.

use super::cannot_hold;
use crate::types::Decimal;
use crate::{Error, Result};

impl From<rust_decimal::Decimal> for Decimal {
    fn from(theirs: rust_decimal::Decimal) -> Self {
        theirs.to_string().parse().expect("it writes plain digits")
    }
}

impl TryFrom<Decimal> for rust_decimal::Decimal {
    type Error = Error;

    fn try_from(ours: Decimal) -> Result<Self> {
        // Zeros at the end of a fraction may go, since the value stays the same.
        let shortest = if ours.scale() > 0 {
            ours.as_str().trim_end_matches('0').trim_end_matches('.')
        } else {
            ours.as_str()
        };
        Self::from_str_exact(ours.as_str())
            .or_else(|_| Self::from_str_exact(shortest))
            .map_err(|_| cannot_hold(&ours))
    }
}
