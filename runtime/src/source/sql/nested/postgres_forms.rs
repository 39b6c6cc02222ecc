//! The strings that PostgreSQL writes in JSON, where they are not our own forms.

use toolwright_plan::Kind;

use super::from_hex;
use crate::types::{Interval, Timestamp};
use crate::value::Datum;

/// What the binary protocol would have given for `text`, or else what that is.
pub(super) fn read(text: &str, kind: &Kind) -> Result<Datum, String> {
    let read = match kind {
        Kind::Bytes => bytes(text).map(Datum::Bytes),
        Kind::Date | Kind::DateTime => with_signed_year(text).map(Datum::Text),
        // It has the offset of the session's zone.
        Kind::Timestamp => with_signed_year(text)
            .and_then(|text| Timestamp::read(&text))
            .map(|instant| Datum::Text(instant.utc().and_utc().to_string())),
        Kind::Interval => {
            let read = Interval::read(text).or_else(|| interval(text));
            let fault = "an interval that cannot be read, as `IntervalStyle` is neither `postgres` nor `iso_8601`";
            Some(Datum::Text(read.ok_or(fault)?.to_string()))
        }
        _ => Some(Datum::Text(text.to_owned())),
    };
    read.ok_or_else(|| "text of another form".to_owned())
}

/// `bytea` in either form of `bytea_output`.
fn bytes(text: &str) -> Option<Vec<u8>> {
    if let Some(hex) = text.strip_prefix("\\x") {
        return from_hex(hex);
    }
    let (mut bytes, mut rest) = (Vec::new(), text);
    while let Some((plain, escaped)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let (byte, length) = if escaped.starts_with('\\') {
            (b'\\', 1)
        } else {
            (u8::from_str_radix(escaped.get(..3)?, 8).ok()?, 3)
        };
        bytes.push(byte);
        rest = &escaped[length..];
    }
    bytes.extend(rest.bytes());
    Some(bytes)
}

/// A date or a timestamp without its ` BC`. The year 1 BC is ISO 8601's year 0.
fn with_signed_year(text: &str) -> Option<String> {
    let Some(early) = text.strip_suffix(" BC") else {
        return Some(text.to_owned());
    };
    let (year, rest) = early.split_once('-')?;
    let year = 1 - i64::from(year.parse::<u32>().ok()?);
    Some(format!("{year:+05}-{rest}"))
}

/// The default style, as in `1 year -2 mons +3 days -04:05:06.5`, by way of ISO 8601's.
fn interval(text: &str) -> Option<Interval> {
    let (mut iso, mut words) = ("P".to_owned(), text.split(' '));
    while let Some(word) = words.next() {
        if let [hours, minutes, seconds] = word.split(':').collect::<Vec<_>>()[..] {
            let sign = if hours.starts_with('-') { "-" } else { "" };
            iso += &format!("T{hours}H{sign}{minutes}M{sign}{seconds}S");
            continue;
        }
        iso += word;
        iso.push(match words.next()?.trim_end_matches('s') {
            "year" => 'Y',
            "mon" => 'M',
            "day" => 'D',
            _ => return None,
        });
    }
    Interval::read(&iso)
}
