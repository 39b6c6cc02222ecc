//! Spans of calendar time.

use std::fmt::{self, Write};

use toolwright_plan::judge::forms;

use super::text::{text_datum, textual, write_fraction};

const SECOND: i64 = 1_000_000;

/// Months, days and microseconds, kept apart because a month or a day has no fixed length.
///
/// Its text is an ISO 8601 duration in which each part has its own sign: `P1Y2M-3DT4H5M6.5S`.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Interval {
    months: i32,
    days: i32,
    microseconds: i64,
}

textual!(Interval);
text_datum!(Interval);

impl Interval {
    /// PostgreSQL's `infinity`.
    pub const INFINITY: Self = Self::new(i32::MAX, i32::MAX, i64::MAX);
    /// PostgreSQL's `-infinity`.
    pub const NEG_INFINITY: Self = Self::new(i32::MIN, i32::MIN, i64::MIN);

    /// The interval of these parts.
    pub const fn new(months: i32, days: i32, microseconds: i64) -> Self {
        Self {
            months,
            days,
            microseconds,
        }
    }

    /// Its months, twelve for each year.
    pub fn months(self) -> i32 {
        self.months
    }

    /// Its days.
    pub fn days(self) -> i32 {
        self.days
    }

    /// Its hours, minutes and seconds.
    pub fn microseconds(self) -> i64 {
        self.microseconds
    }

    pub(crate) fn read(text: &str) -> Option<Self> {
        forms::interval(text)
            .map(|(months, days, microseconds)| Self::new(months, days, microseconds))
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::INFINITY => return f.pad("infinity"),
            Self::NEG_INFINITY => return f.pad("-infinity"),
            Self {
                months: 0,
                days: 0,
                microseconds: 0,
            } => return f.pad("PT0S"),
            _ => {}
        }
        let part = |count: i64, unit| {
            if count == 0 {
                String::new()
            } else {
                format!("{count}{unit}")
            }
        };
        let (months, minutes) = (i64::from(self.months), self.microseconds / (60 * SECOND));
        let mut text = format!(
            "P{}{}{}",
            part(months / 12, 'Y'),
            part(months % 12, 'M'),
            part(self.days.into(), 'D')
        );
        if self.microseconds != 0 {
            write!(
                text,
                "T{}{}",
                part(minutes / 60, 'H'),
                part(minutes % 60, 'M')
            )?;
        }
        let rest = self.microseconds % (60 * SECOND);
        if rest != 0 {
            write!(
                text,
                "{}{}",
                if rest < 0 { "-" } else { "" },
                rest.abs() / SECOND
            )?;
            write_fraction(&mut text, (rest.abs() % SECOND * 1000) as u32)?;
            text.push('S');
        }
        f.pad(&text)
    }
}
