//! Calendar dates.

use std::fmt;

use toolwright_plan::judge::forms;

use super::text::{text_datum, textual};

/// A date of the Gregorian calendar, such as `2024-01-31`.
///
/// Years are those of ISO 8601: 1 BC is the year 0, 44 BC is `-0043`, and a year above 9999 has a
/// plus. It also holds PostgreSQL's `infinity` and `-infinity`, and MySQL's `0000-00-00`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Date {
    year: i32,
    /// Zero in the three values that are no day.
    month: u8,
    day: u8,
}

textual!(Date);
text_datum!(Date);

const DAYS_IN_400_YEARS: i64 = 146_097;
/// From 0000-03-01 to 1970-01-01. In a year that starts in March, the leap day comes last.
const MARCH_TO_UNIX: i64 = 719_468;

impl Date {
    /// Later than every date.
    pub const INFINITY: Self = Self {
        year: i32::MAX,
        month: 0,
        day: 0,
    };
    /// Earlier than every date.
    pub const NEG_INFINITY: Self = Self {
        year: i32::MIN,
        month: 0,
        day: 0,
    };
    /// MySQL's `0000-00-00`.
    pub const ZERO: Self = Self {
        year: 0,
        month: 0,
        day: 0,
    };

    /// The date, if there is such a day and its year has at most seven digits.
    pub fn from_ymd(year: i32, month: u8, day: u8) -> Option<Self> {
        forms::is_day(year, month, day).then_some(Self { year, month, day })
    }

    /// The year, month and day, unless it is infinite or [`ZERO`](Self::ZERO).
    pub fn ymd(self) -> Option<(i32, u8, u8)> {
        (self.month != 0).then_some((self.year, self.month, self.day))
    }

    /// The date this many days after 1970-01-01.
    pub fn from_unix_days(days: i64) -> Option<Self> {
        let days = days.checked_add(MARCH_TO_UNIX)?;
        let (era, day) = (
            days.div_euclid(DAYS_IN_400_YEARS),
            days.rem_euclid(DAYS_IN_400_YEARS),
        );
        let year = (day - day / 1460 + day / 36_524 - day / 146_096) / 365;
        let day = day - (year * 365 + year / 4 - year / 100);
        let month = (5 * day + 2) / 153;
        let year = i32::try_from(era * 400 + year + i64::from(month >= 10)).ok()?;
        Self::from_ymd(
            year,
            ((month + 2) % 12 + 1) as u8,
            (day - (153 * month + 2) / 5 + 1) as u8,
        )
    }

    /// The days since 1970-01-01, unless it is infinite or [`ZERO`](Self::ZERO).
    pub fn unix_days(self) -> Option<i64> {
        let (year, month, day) = self.ymd()?;
        let (year, month) = (
            i64::from(year) - i64::from(month <= 2),
            (i64::from(month) + 9) % 12,
        );
        let (era, year) = (year.div_euclid(400), year.rem_euclid(400));
        let day = (153 * month + 2) / 5 + i64::from(day) - 1;
        Some(era * DAYS_IN_400_YEARS + year * 365 + year / 4 - year / 100 + day - MARCH_TO_UNIX)
    }

    pub(crate) fn read(text: &str) -> Option<Self> {
        forms::date(text).map(Self::of_parts)
    }

    pub(super) fn of_parts((year, month, day): forms::Date) -> Self {
        Self { year, month, day }
    }
}

impl fmt::Display for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { year, month, day } = *self;
        match year {
            i32::MAX => f.pad("infinity"),
            i32::MIN => f.pad("-infinity"),
            0..=9999 => f.pad(&format!("{year:04}-{month:02}-{day:02}")),
            _ => f.pad(&format!("{year:+05}-{month:02}-{day:02}")),
        }
    }
}
