//! Conversions to and from the `time` crate's types.

use time::{Month, OffsetDateTime, PrimitiveDateTime, UtcOffset};

use super::cannot_hold;
use crate::types::{Date, DateTime, Time, Timestamp};
use crate::{Error, Result};

impl From<time::Date> for Date {
    fn from(theirs: time::Date) -> Self {
        Self::from_ymd(theirs.year(), theirs.month().into(), theirs.day())
            .expect("ours holds every one of theirs")
    }
}

impl TryFrom<Date> for time::Date {
    type Error = Error;

    fn try_from(ours: Date) -> Result<Self> {
        let theirs = |(year, month, day)| {
            Self::from_calendar_date(year, Month::try_from(month).ok()?, day).ok()
        };
        ours.ymd()
            .and_then(theirs)
            .ok_or_else(|| cannot_hold(&ours))
    }
}

impl From<time::Time> for Time {
    fn from(theirs: time::Time) -> Self {
        Self::from_nanoseconds((theirs - time::Time::MIDNIGHT).whole_nanoseconds() as i64)
            .expect("ours holds every one of theirs")
    }
}

impl TryFrom<Time> for time::Time {
    type Error = Error;

    fn try_from(ours: Time) -> Result<Self> {
        let (hour, minute, second) = ours.hms();
        let hour = u8::try_from(hour).ok().filter(|_| !ours.is_negative());
        hour.and_then(|hour| Self::from_hms_nano(hour, minute, second, ours.nanosecond()).ok())
            .ok_or_else(|| cannot_hold(&ours))
    }
}

impl From<PrimitiveDateTime> for DateTime {
    fn from(theirs: PrimitiveDateTime) -> Self {
        Self::new(theirs.date().into(), theirs.time().into())
            .expect("ours holds every one of theirs")
    }
}

impl TryFrom<DateTime> for PrimitiveDateTime {
    type Error = Error;

    fn try_from(ours: DateTime) -> Result<Self> {
        Ok(Self::new(ours.date().try_into()?, ours.time().try_into()?))
    }
}

impl From<OffsetDateTime> for Timestamp {
    fn from(theirs: OffsetDateTime) -> Self {
        let local = PrimitiveDateTime::new(theirs.date(), theirs.time());
        // Their offset can be over a day, and ours cannot.
        Self::new(local.into(), theirs.offset().whole_seconds())
            .or_else(|| Self::from_unix_nanoseconds(theirs.unix_timestamp_nanos()))
            .expect("ours holds every one of theirs")
    }
}

impl TryFrom<Timestamp> for OffsetDateTime {
    type Error = Error;

    fn try_from(ours: Timestamp) -> Result<Self> {
        let offset =
            UtcOffset::from_whole_seconds(ours.offset_seconds()).map_err(|_| cannot_hold(&ours))?;
        Ok(PrimitiveDateTime::try_from(ours.local())?.assume_offset(offset))
    }
}
