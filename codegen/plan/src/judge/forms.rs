//! Reads the values that are strings in JSON: dates, times, decimals and the like.
//!
//! Each function gives the parts of a valid text. The runtime's public types are made from those parts.

use crate::Kind;

/// A second in nanoseconds.
pub const SECOND: i64 = 1_000_000_000;
/// A day in nanoseconds.
pub const DAY: i64 = 86_400 * SECOND;
/// MySQL's times are shorter than this, in nanoseconds.
pub const TIME_LIMIT: u64 = 839 * 3600 * SECOND as u64;

const MICROSECONDS: i128 = 1_000_000;
const MAX_YEAR: i32 = 9_999_999;
/// An exponent must not turn a few bytes of input into megabytes of zeros. Every `f64` is within it.
const MAX_EXPONENT: u32 = 1000;

/// A year, month and day. The month is zero in the two infinities and in MySQL's `0000-00-00`.
pub type Date = (i32, u8, u8);
/// A date, and the nanoseconds since its midnight.
pub type DateTime = (Date, i64);

const INFINITY: Date = (i32::MAX, 0, 0);
const NEG_INFINITY: Date = (i32::MIN, 0, 0);

/// Whether `text` is a value of `kind`, or `None` if that kind has no form of its own.
pub fn fits(kind: &Kind, text: &str) -> Option<bool> {
    let text = text.trim();
    Some(match kind {
        Kind::Digits => integer(text).is_some(),
        Kind::Decimal => decimal(text).is_some(),
        Kind::Uuid => uuid(text).is_some(),
        Kind::Date => date(text).is_some(),
        Kind::Time => time(text).is_some(),
        Kind::TimeTz => time_with_offset(text).is_some(),
        Kind::DateTime => date_time(text).is_some(),
        Kind::Timestamp => timestamp(text).is_some(),
        Kind::Interval => interval(text).is_some(),
        _ => return None,
    })
}

/// An integer that has 64 bits, with or without a sign.
pub fn integer(text: &str) -> Option<i128> {
    text.parse()
        .ok()
        .filter(|number| (i128::from(i64::MIN)..=i128::from(u64::MAX)).contains(number))
}

/// A decimal's text with no exponent and no needless zeros before the point.
pub fn decimal(text: &str) -> Option<String> {
    let (negative, text) = signed(text);
    let sign = if negative { "-" } else { "" };
    if text.eq_ignore_ascii_case("infinity") || text.eq_ignore_ascii_case("inf") {
        return Some(format!("{sign}Infinity"));
    } else if text.eq_ignore_ascii_case("nan") {
        return Some("NaN".into());
    }
    let (mantissa, exponent) = match text.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => (mantissa, exponent.parse::<i32>().ok()?),
        None => (text, 0),
    };
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let mut digits = [whole, fraction].concat();
    if digits.is_empty()
        || !digits.bytes().all(|b| b.is_ascii_digit())
        || exponent.unsigned_abs() > MAX_EXPONENT
    {
        return None;
    }
    let point = whole.len() as isize + exponent as isize;
    digits.extend(std::iter::repeat_n(
        '0',
        (point - digits.len() as isize).max(0) as usize,
    ));
    digits.insert_str(0, &"0".repeat((-point).max(0) as usize));
    let (whole, fraction) = digits.split_at(point.max(0) as usize);
    let whole = Some(whole.trim_start_matches('0'))
        .filter(|whole| !whole.is_empty())
        .unwrap_or("0");
    let sign = if digits.bytes().all(|digit| digit == b'0') {
        ""
    } else {
        sign
    };
    Some(
        [
            sign,
            whole,
            if fraction.is_empty() { "" } else { "." },
            fraction,
        ]
        .concat(),
    )
}

/// A UUID's bytes. It may be in either case, and have all of its hyphens or none.
pub fn uuid(text: &str) -> Option<[u8; 16]> {
    let hyphens: &[usize] = if text.len() == 36 {
        &[8, 13, 18, 23]
    } else {
        &[]
    };
    if text.len() != 32 + hyphens.len() || hyphens.iter().any(|&at| text.as_bytes()[at] != b'-') {
        return None;
    }
    let mut number = 0;
    for (_, digit) in text
        .bytes()
        .enumerate()
        .filter(|(at, _)| !hyphens.contains(at))
    {
        number = number << 4 | u128::from(char::from(digit).to_digit(16)?);
    }
    Some(number.to_be_bytes())
}

/// Whether the Gregorian calendar has this day, in a year of at most seven digits.
pub fn is_day(year: i32, month: u8, day: u8) -> bool {
    let last = match month {
        2 => 28 + u8::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)),
        4 | 6 | 9 | 11 => 30,
        1..=12 => 31,
        _ => return false,
    };
    (1..=last).contains(&day) && (-MAX_YEAR..=MAX_YEAR).contains(&year)
}

/// `2024-01-31`, an infinity or `0000-00-00`.
pub fn date(text: &str) -> Option<Date> {
    let (negative, rest) = signed(text);
    if rest.eq_ignore_ascii_case("infinity") {
        return Some(if negative { NEG_INFINITY } else { INFINITY });
    } else if text == "0000-00-00" {
        return Some((0, 0, 0));
    }
    let (year, rest) = rest.split_once('-')?;
    let (month, day) = rest.split_once('-')?;
    let year: i32 = digits(year, 4..=7)?;
    let (year, month, day) = (
        if negative { -year } else { year },
        digits(month, 2..=2)?,
        digits(day, 2..=2)?,
    );
    is_day(year, month, day).then_some((year, month, day))
}

/// The nanoseconds from midnight to a valid time.
pub fn nanoseconds(hour: u16, minute: u8, second: u8) -> Option<i64> {
    let nanoseconds =
        (i64::from(hour) * 3600 + i64::from(minute) * 60 + i64::from(second)) * SECOND;
    (minute < 60 && second < 60 && nanoseconds.unsigned_abs() < TIME_LIMIT).then_some(nanoseconds)
}

/// `13:30`, `13:30:00.25` or `-838:59:59`, in nanoseconds.
pub fn time(text: &str) -> Option<i64> {
    let (negative, text) = signed(text);
    let (hour, rest) = text.split_once(':')?;
    let (minute, second) = rest.split_once(':').unwrap_or((rest, "00"));
    let (second, part) = second.split_once('.').unwrap_or((second, "0"));
    let whole = nanoseconds(
        digits(hour, 1..=3)?,
        digits(minute, 2..=2)?,
        digits(second, 2..=2)?,
    )?;
    let time = whole + i64::from(fraction(part, 9)?);
    Some(if negative { -time } else { time })
}

/// What comes before the `Z`, `+02`, `+0200` or `+02:00` that ends `text`, and that offset in seconds.
fn split_offset(text: &str) -> Option<(&str, i32)> {
    if let Some(rest) = text.strip_suffix(['Z', 'z']) {
        return Some((rest, 0));
    }
    // The hyphens of a date come before the first colon.
    let (rest, offset) = text.split_at(
        text.rfind(['+', '-'])
            .filter(|&at| text[..at].contains(':'))?,
    );
    let (negative, offset) = signed(offset);
    let length = match offset.split_at_checked(2)? {
        (hour, "") => nanoseconds(digits(hour, 2..=2)?, 0, 0)?,
        (hour, minute) if minute.len() == 2 => {
            nanoseconds(digits(hour, 2..=2)?, digits(minute, 2..=2)?, 0)?
        }
        _ => time(offset).filter(|length| length % SECOND == 0)?,
    };
    let seconds = (length / SECOND) as i32;
    (length < DAY).then_some((rest.trim_end(), if negative { -seconds } else { seconds }))
}

/// A time from `00:00` to `24:00`, and its offset in seconds east of UTC.
pub fn time_with_offset(text: &str) -> Option<(i64, i32)> {
    let (local, offset) = split_offset(text)?;
    Some((time(local).filter(|time| (0..=DAY).contains(time))?, offset))
}

/// A date, with a time within that day unless it is midnight.
pub fn date_time(text: &str) -> Option<DateTime> {
    if let Some(date) = date(text) {
        return Some((date, 0));
    }
    let (day, clock) = text.split_once(['T', 't', ' '])?;
    let (date, time) = (
        date(day)?,
        time(clock).filter(|_| !clock.starts_with(['+', '-']))?,
    );
    let end = if date == INFINITY || date == NEG_INFINITY {
        1
    } else {
        DAY
    };
    (time < end).then_some((date, time))
}

/// A local date and time, and its offset in seconds east of UTC. Only an infinity may lack an offset.
pub fn timestamp(text: &str) -> Option<(DateTime, i32)> {
    let Some((local, offset)) = split_offset(text) else {
        return Some((
            date_time(text).filter(|(date, _)| *date == INFINITY || *date == NEG_INFINITY)?,
            0,
        ));
    };
    let local @ ((_, month, _), _) = date_time(local)?;
    (offset == 0 || month != 0).then_some((local, offset))
}

/// The months, days and microseconds of an ISO 8601 duration in which each part may have its own sign.
pub fn interval(text: &str) -> Option<(i32, i32, i64)> {
    let text = text.to_ascii_uppercase();
    let (negative, text) = signed(&text);
    if text == "INFINITY" {
        return Some(if negative {
            (i32::MIN, i32::MIN, i64::MIN)
        } else {
            (i32::MAX, i32::MAX, i64::MAX)
        });
    }
    let text = text
        .strip_prefix('P')
        .filter(|text| !text.is_empty() && !text.ends_with('T'))?;
    let (mut date, mut time) = text.split_once('T').unwrap_or((text, ""));
    let months = take(&mut date, 'Y')? * 12 + take(&mut date, 'M')?;
    let days = take(&mut date, 'W')? * 7 + take(&mut date, 'D')?;
    let minutes = take(&mut time, 'H')? * 60 + take(&mut time, 'M')?;
    let microseconds = minutes * 60 * MICROSECONDS + take(&mut time, 'S')?;
    if !(date.is_empty() && time.is_empty()) {
        return None;
    }
    let sign = if negative { -1 } else { 1 };
    Some((
        (sign * months).try_into().ok()?,
        (sign * days).try_into().ok()?,
        (sign * microseconds).try_into().ok()?,
    ))
}

/// Takes the part of this unit off the front of `text`, where it has one. Seconds come as microseconds.
fn take(text: &mut &str, unit: char) -> Option<i128> {
    let Some((number, rest)) = text.split_once(unit) else {
        return Some(0);
    };
    *text = rest;
    let (negative, number) = signed(number);
    let value = if unit == 'S' {
        let (whole, part) = number.split_once('.').unwrap_or((number, "0"));
        digits::<i128>(whole, 1..=19)? * MICROSECONDS + i128::from(fraction(part, 6)?)
    } else {
        digits(number, 1..=19)?
    };
    Some(if negative { -value } else { value })
}

/// Whether `text` starts with a minus, and what follows its sign.
pub fn signed(text: &str) -> (bool, &str) {
    text.strip_prefix('-').map_or_else(
        || (false, text.strip_prefix('+').unwrap_or(text)),
        |rest| (true, rest),
    )
}

/// The number that `text` is, if it is only digits and has a length in `lengths`.
fn digits<T: std::str::FromStr>(text: &str, lengths: std::ops::RangeInclusive<usize>) -> Option<T> {
    (lengths.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit()))
        .then(|| text.parse().ok())?
}

/// The digits after a point, in units of the last of `places` places.
fn fraction(text: &str, places: usize) -> Option<u32> {
    let (kept, rest) = text.split_at_checked(text.len().min(places))?;
    let value: u32 = digits(kept, 1..=places).filter(|_| rest.bytes().all(|byte| byte == b'0'))?;
    Some(value * 10u32.pow((places - kept.len()) as u32))
}
