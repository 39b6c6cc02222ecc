//! Times of day, with and without an offset from UTC.

use std::fmt;

use toolwright_plan::judge::forms::{self, DAY, SECOND, TIME_LIMIT};

use super::text::{text_datum, textual, write_fraction};

/// A time of day to the nanosecond, such as `13:30:00.25`.
///
/// It also holds PostgreSQL's `24:00:00`, and MySQL's spans from `-838:59:59` to `838:59:59`.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(i64);

textual!(Time);
text_datum!(Time);

impl Time {
    /// `00:00:00`.
    pub const MIDNIGHT: Self = Self(0);

    /// The time, if the minute and the second are below 60 and the hour is below 839.
    pub fn from_hms(hour: u16, minute: u8, second: u8) -> Option<Self> {
        forms::nanoseconds(hour, minute, second).map(Self)
    }

    /// The time this long after midnight, if that is less than 839 hours either way.
    pub fn from_nanoseconds(nanoseconds: i64) -> Option<Self> {
        (nanoseconds.unsigned_abs() < TIME_LIMIT).then_some(Self(nanoseconds))
    }

    /// The nanoseconds since midnight.
    pub fn as_nanoseconds(self) -> i64 {
        self.0
    }

    /// The hour, minute and second, without the sign.
    pub fn hms(self) -> (u16, u8, u8) {
        let seconds = self.0.abs() / SECOND;
        (
            (seconds / 3600) as u16,
            (seconds / 60 % 60) as u8,
            (seconds % 60) as u8,
        )
    }

    /// The fraction of its second, without the sign.
    pub fn nanosecond(self) -> u32 {
        (self.0.abs() % SECOND) as u32
    }

    /// Whether it is a span below zero.
    pub fn is_negative(self) -> bool {
        self.0 < 0
    }

    pub(crate) fn read(text: &str) -> Option<Self> {
        forms::time(text).map(Self)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (hour, minute, second) = self.hms();
        let mut text = format!(
            "{}{hour:02}:{minute:02}:{second:02}",
            if self.0 < 0 { "-" } else { "" }
        );
        write_fraction(&mut text, self.nanosecond())?;
        f.pad(&text)
    }
}

/// A time of day with an offset from UTC, such as `13:30:00+02:00`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TimeTz(Time, Offset);

textual!(TimeTz);
text_datum!(TimeTz);

impl TimeTz {
    /// `time` in a zone this far east of UTC, if it is from `00:00` to `24:00` and the offset is under a day.
    pub fn new(time: Time, offset_seconds: i32) -> Option<Self> {
        (0..=DAY)
            .contains(&time.0)
            .then_some(Self(time, Offset::new(offset_seconds)?))
    }

    /// The local time.
    pub fn time(self) -> Time {
        self.0
    }

    /// How far east of UTC its zone is.
    pub fn offset_seconds(self) -> i32 {
        self.1.0
    }

    pub(crate) fn read(text: &str) -> Option<Self> {
        forms::time_with_offset(text).map(|(time, offset)| Self(Time(time), Offset(offset)))
    }
}

impl fmt::Display for TimeTz {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}{}", self.0, self.1))
    }
}

/// Seconds east of UTC.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Offset(pub i32);

impl Offset {
    pub fn new(seconds: i32) -> Option<Self> {
        (seconds.unsigned_abs() < 86_400).then_some(Self(seconds))
    }
}

impl fmt::Display for Offset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.0 < 0 { '-' } else { '+' };
        match Time(i64::from(self.0) * SECOND).hms() {
            (0, 0, 0) => f.write_str("Z"),
            (hour, minute, 0) => write!(f, "{sign}{hour:02}:{minute:02}"),
            (hour, minute, second) => write!(f, "{sign}{hour:02}:{minute:02}:{second:02}"),
        }
    }
}
