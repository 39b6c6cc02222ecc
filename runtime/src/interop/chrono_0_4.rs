//! Conversions to and from `chrono`'s types. A leap second becomes the second after it, as in PostgreSQL.

use chrono::{Datelike, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, TimeZone, Timelike, Utc};

use super::cannot_hold;
use crate::types::{Date, DateTime, Time, Timestamp};
use crate::{Error, Result};

const SECOND: i64 = 1_000_000_000;

impl From<NaiveDate> for Date {
    fn from(theirs: NaiveDate) -> Self {
        Self::from_ymd(theirs.year(), theirs.month() as u8, theirs.day() as u8)
            .expect("ours holds every one of theirs")
    }
}

impl TryFrom<Date> for NaiveDate {
    type Error = Error;

    fn try_from(ours: Date) -> Result<Self> {
        ours.ymd()
            .and_then(|(year, month, day)| Self::from_ymd_opt(year, month.into(), day.into()))
            .ok_or_else(|| cannot_hold(&ours))
    }
}

impl From<NaiveTime> for Time {
    fn from(theirs: NaiveTime) -> Self {
        Self::from_nanoseconds(
            i64::from(theirs.num_seconds_from_midnight()) * SECOND + i64::from(theirs.nanosecond()),
        )
        .expect("ours holds every one of theirs")
    }
}

impl TryFrom<Time> for NaiveTime {
    type Error = Error;

    fn try_from(ours: Time) -> Result<Self> {
        let (hour, minute, second) = ours.hms();
        Self::from_hms_nano_opt(hour.into(), minute.into(), second.into(), ours.nanosecond())
            .filter(|_| !ours.is_negative())
            .ok_or_else(|| cannot_hold(&ours))
    }
}

impl From<NaiveDateTime> for DateTime {
    fn from(theirs: NaiveDateTime) -> Self {
        Timestamp::from(theirs.and_utc()).utc()
    }
}

impl TryFrom<DateTime> for NaiveDateTime {
    type Error = Error;

    fn try_from(ours: DateTime) -> Result<Self> {
        Ok(Self::new(ours.date().try_into()?, ours.time().try_into()?))
    }
}

impl From<chrono::DateTime<Utc>> for Timestamp {
    fn from(theirs: chrono::DateTime<Utc>) -> Self {
        let seconds = i128::from(theirs.timestamp()) * i128::from(SECOND);
        Self::from_unix_nanoseconds(seconds + i128::from(theirs.timestamp_subsec_nanos()))
            .expect("ours holds every one of theirs")
    }
}

impl TryFrom<Timestamp> for chrono::DateTime<Utc> {
    type Error = Error;

    fn try_from(ours: Timestamp) -> Result<Self> {
        Ok(NaiveDateTime::try_from(ours.utc())?.and_utc())
    }
}

impl From<chrono::DateTime<FixedOffset>> for Timestamp {
    fn from(theirs: chrono::DateTime<FixedOffset>) -> Self {
        let utc = Self::from(theirs.to_utc());
        // The same instant on a clock that is ahead by the offset gives the local time.
        let offset = theirs.offset().local_minus_utc();
        Self::new(utc.local(), -offset)
            .and_then(|shifted| Self::new(shifted.utc(), offset))
            .unwrap_or(utc)
    }
}

impl TryFrom<Timestamp> for chrono::DateTime<FixedOffset> {
    type Error = Error;

    fn try_from(ours: Timestamp) -> Result<Self> {
        let offset =
            FixedOffset::east_opt(ours.offset_seconds()).ok_or_else(|| cannot_hold(&ours))?;
        Ok(offset.from_utc_datetime(&ours.utc().try_into()?))
    }
}
