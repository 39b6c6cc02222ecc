//! The limits on a number's digits: `multipleOf`, and the decimal places of a column.
//!
//! They go by the decimal text, since as floats 19.99 is no multiple of 0.01.

use std::cmp::Ordering;

use serde_json::{Map, Value};

use super::forms;
use crate::Type;

/// A finite number without its sign, as `figures × 10^exponent`.
#[derive(Debug, PartialEq)]
pub struct Digits {
    /// They neither start nor end with a zero, so zero has none.
    figures: String,
    exponent: i64,
}

impl Digits {
    /// Those of `text`, if that is a finite number.
    pub fn of(text: &str) -> Option<Self> {
        let text = forms::decimal(text.trim()).filter(|text| !is_non_finite(text))?;
        let (_, unsigned) = forms::signed(&text);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let all = [whole, fraction].concat();
        let trimmed = all.trim_end_matches('0');
        let exponent = (all.len() - trimmed.len()) as i64 - fraction.len() as i64;
        Some(Self {
            figures: trimmed.trim_start_matches('0').to_owned(),
            exponent,
        })
    }

    /// Those of a JSON number, or of a string that spells one.
    pub fn of_json(value: &Value) -> Option<Self> {
        match value {
            Value::Number(number) => Self::of(&number.to_string()),
            _ => Self::of(value.as_str()?),
        }
    }

    /// How the number `left` stands to `right`, if both are finite.
    pub(super) fn compare(left: &str, right: &str) -> Option<Ordering> {
        let (ours, theirs) = (Self::of(left)?, Self::of(right)?);
        let is_negative =
            |text: &str, digits: &Self| text.trim().starts_with('-') && !digits.figures.is_empty();
        Some(
            match (is_negative(left, &ours), is_negative(right, &theirs)) {
                (false, false) => ours.size().cmp(&theirs.size()),
                (true, true) => theirs.size().cmp(&ours.size()),
                (true, false) => Ordering::Less,
                (false, true) => Ordering::Greater,
            },
        )
    }

    /// What orders numbers without their signs: the place of the first figure, and then the figures.
    fn size(&self) -> (i64, &str) {
        let place = if self.figures.is_empty() {
            i64::MIN
        } else {
            self.exponent + self.figures.len() as i64
        };
        (place, &self.figures)
    }

    /// Whether a column with `scale` decimal places holds it as it is.
    pub fn fits(&self, scale: i32) -> bool {
        self.figures.is_empty() || -self.exponent <= scale.into()
    }

    /// Whether it is a whole multiple of `step`, which has no more figures than a JSON number can.
    pub fn is_multiple_of(&self, step: &Self) -> bool {
        // A step of zero is not valid, and so limits nothing.
        let Ok(divisor) = step.figures.parse::<u128>() else {
            return true;
        };
        if self.figures.is_empty() {
            return true;
        }
        // No multiple has a figure further right than the step's last.
        let Ok(zeros) = usize::try_from(self.exponent - step.exponent) else {
            return false;
        };
        // Long division, which takes a number of any length.
        let mut remainder = 0;
        for figure in self.figures.bytes().chain(std::iter::repeat_n(b'0', zeros)) {
            remainder = (remainder * 10 + u128::from(figure - b'0')) % divisor;
        }
        remainder == 0
    }

    /// The limit of `ty` that it breaks, in words that follow "must".
    pub fn broken_limit(&self, ty: &Type) -> Option<String> {
        self.broken_step(&ty.keywords)
            .or_else(|| self.broken_scale(ty.scale?))
    }

    /// The `multipleOf` among a schema's `keywords` that the number breaks, in words that follow "must".
    pub fn broken_step(&self, keywords: &Map<String, Value>) -> Option<String> {
        let step = keywords.get("multipleOf")?.as_number()?.to_string();
        (!self.is_multiple_of(&Self::of(&step)?)).then(|| format!("be a multiple of {step}"))
    }

    /// The rule of a column's `scale` that the number breaks, in words that follow "must".
    pub fn broken_scale(&self, scale: i32) -> Option<String> {
        (!self.fits(scale)).then(|| scale_rule(scale))
    }
}

/// What a column with `scale` decimal places asks of a number, in words that follow "must".
pub(crate) fn scale_rule(scale: i32) -> String {
    match scale {
        ..0 => format!(
            "be a multiple of 1{}",
            "0".repeat(scale.unsigned_abs() as usize)
        ),
        0 => "be a whole number".to_owned(),
        1 => "have at most 1 decimal place".to_owned(),
        _ => format!("have at most {scale} decimal places"),
    }
}

/// Whether `text` is NaN or an infinity, in any of the spellings that a decimal can have.
pub fn is_non_finite(text: &str) -> bool {
    let (_, unsigned) = forms::signed(text.trim());
    ["nan", "inf", "infinity"]
        .iter()
        .any(|word| unsigned.eq_ignore_ascii_case(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn multiples_are_found_by_their_digits() {
        let long = format!("{}.25", "7".repeat(60));
        for (number, step, expected) in [
            ("19.99", "0.01", true),
            ("-0.0700", "0.01", true),
            ("0.015", "0.01", false),
            ("0.15", "0.05", true),
            ("0.16", "0.05", false),
            ("0", "7", true),
            ("1e300", "0.25", true),
            ("1e300", "3", false),
            ("1500", "1e2", true),
            ("150", "100", false),
            ("1e-300", "0.01", false),
            (&long, "0.25", true),
            (&long, "0.5", false),
        ] {
            let is_multiple = Digits::of(number)
                .unwrap()
                .is_multiple_of(&Digits::of(step).unwrap());
            assert_eq!(is_multiple, expected, "{number} of {step}");
        }
    }
}
