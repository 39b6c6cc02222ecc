//! A date with a time: on a wall clock, or as an instant.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use toolwright_plan::judge::forms::{self, DAY, SECOND};

use super::text::{text_datum, textual};
use super::time::Offset;
use super::{Date, Time};

/// A date and time with no time zone, such as `2024-01-31T13:30:00`. It holds every [`Date`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DateTime(Date, Time);

textual!(DateTime);
text_datum!(DateTime);

impl DateTime {
    /// Later than every other.
    pub const INFINITY: Self = Self(Date::INFINITY, Time::MIDNIGHT);
    /// Earlier than every other.
    pub const NEG_INFINITY: Self = Self(Date::NEG_INFINITY, Time::MIDNIGHT);

    /// `date` at `time`, if that is a time within a day; for an infinite date, if it is midnight.
    pub fn new(date: Date, time: Time) -> Option<Self> {
        let end = if date == Date::INFINITY || date == Date::NEG_INFINITY {
            1
        } else {
            DAY
        };
        (0..end)
            .contains(&time.as_nanoseconds())
            .then_some(Self(date, time))
    }

    /// Its date.
    pub fn date(self) -> Date {
        self.0
    }

    /// Its time.
    pub fn time(self) -> Time {
        self.1
    }

    /// The instant at which clocks in UTC show it.
    pub fn and_utc(self) -> Timestamp {
        Timestamp {
            local: self,
            offset: Offset(0),
        }
    }

    pub(crate) fn read(text: &str) -> Option<Self> {
        Self::of_parts(forms::date_time(text)?)
    }

    fn of_parts((date, time): forms::DateTime) -> Option<Self> {
        Some(Self(Date::of_parts(date), Time::from_nanoseconds(time)?))
    }

    fn is_infinite(self) -> bool {
        self == Self::INFINITY || self == Self::NEG_INFINITY
    }
}

/// At midnight.
impl From<Date> for DateTime {
    fn from(date: Date) -> Self {
        Self(date, Time::MIDNIGHT)
    }
}

impl fmt::Display for DateTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_infinite() {
            fmt::Display::fmt(&self.0, f)
        } else {
            f.pad(&format!("{}T{}", self.0, self.1))
        }
    }
}

/// An instant, written as in RFC 3339: `2024-01-31T13:30:00Z`. It holds every [`Date`].
///
/// It keeps the offset that it was read with, but compares as an instant. Servers answer in UTC.
#[derive(Clone, Copy)]
pub struct Timestamp {
    local: DateTime,
    offset: Offset,
}

textual!(Timestamp);
text_datum!(Timestamp);

impl Timestamp {
    /// Later than every other.
    pub const INFINITY: Self = Self {
        local: DateTime::INFINITY,
        offset: Offset(0),
    };
    /// Earlier than every other.
    pub const NEG_INFINITY: Self = Self {
        local: DateTime::NEG_INFINITY,
        offset: Offset(0),
    };

    /// The instant at which clocks this far east of UTC show `local`, if the offset is under a day.
    pub fn new(local: DateTime, offset_seconds: i32) -> Option<Self> {
        let timestamp = Self {
            local,
            offset: Offset::new(offset_seconds)?,
        };
        (offset_seconds == 0
            || timestamp
                .unix_nanoseconds()
                .and_then(Self::from_unix_nanoseconds)
                .is_some())
        .then_some(timestamp)
    }

    /// The system's time, in UTC.
    pub fn now() -> Self {
        Self::from_system_time(SystemTime::now()).unwrap_or(Self::INFINITY)
    }

    /// The instant this long after 1970-01-01T00:00:00Z, in UTC.
    pub fn from_unix_nanoseconds(nanoseconds: i128) -> Option<Self> {
        let date = Date::from_unix_days(nanoseconds.div_euclid(DAY.into()).try_into().ok()?)?;
        Some(
            DateTime(
                date,
                Time::from_nanoseconds(nanoseconds.rem_euclid(DAY.into()) as i64)?,
            )
            .and_utc(),
        )
    }

    /// The nanoseconds since 1970-01-01T00:00:00Z, unless its date is infinite or zero.
    pub fn unix_nanoseconds(self) -> Option<i128> {
        let time = self.local.1.as_nanoseconds() - i64::from(self.offset.0) * SECOND;
        Some(i128::from(self.local.0.unix_days()?) * i128::from(DAY) + i128::from(time))
    }

    /// The same instant, in UTC.
    pub fn from_system_time(time: SystemTime) -> Option<Self> {
        Self::from_unix_nanoseconds(match time.duration_since(UNIX_EPOCH) {
            Ok(after) => after.as_nanos() as i128,
            Err(before) => -(before.duration().as_nanos() as i128),
        })
    }

    /// The same instant, if the system can hold it.
    pub fn to_system_time(self) -> Option<SystemTime> {
        let nanoseconds = self.unix_nanoseconds()?;
        let span = Duration::from_nanos_u128(nanoseconds.unsigned_abs());
        if nanoseconds < 0 {
            UNIX_EPOCH.checked_sub(span)
        } else {
            UNIX_EPOCH.checked_add(span)
        }
    }

    /// What clocks at its offset show.
    pub fn local(self) -> DateTime {
        self.local
    }

    /// What clocks in UTC show.
    pub fn utc(self) -> DateTime {
        self.unix_nanoseconds()
            .and_then(Self::from_unix_nanoseconds)
            .unwrap_or(self)
            .local
    }

    /// How far east of UTC its zone is.
    pub fn offset_seconds(self) -> i32 {
        self.offset.0
    }

    pub(crate) fn read(text: &str) -> Option<Self> {
        let (local, offset) = forms::timestamp(text)?;
        Self::new(DateTime::of_parts(local)?, offset)
    }
}

impl Ord for Timestamp {
    fn cmp(&self, other: &Self) -> Ordering {
        self.utc().cmp(&other.utc())
    }
}

impl PartialOrd for Timestamp {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Timestamp {
    fn eq(&self, other: &Self) -> bool {
        self.utc() == other.utc()
    }
}

impl Eq for Timestamp {}

impl Hash for Timestamp {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.utc().hash(state);
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { local, offset } = self;
        if local.is_infinite() {
            fmt::Display::fmt(local, f)
        } else {
            f.pad(&format!("{local}{offset}"))
        }
    }
}
