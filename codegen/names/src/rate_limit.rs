//! The text of a `rate_limit`, such as `10/minute`.

/// What a wrong one is told.
pub const FORM: &str = "`rate_limit` is a number of calls for each `second`, `minute`, `hour` or `day`, such as `10/minute`";

/// The most calls in one period. A call's share of the period must be at least a nanosecond.
const MOST_CALLS: u32 = 1_000_000_000;

/// Each period's name, and its seconds.
pub const PERIODS: [(&str, u32); 4] = [
    ("second", 1),
    ("minute", 60),
    ("hour", 3600),
    ("day", 86_400),
];

/// The number of calls, which is above zero, and the seconds of the period.
pub fn parse(text: &str) -> Option<(u32, u32)> {
    let (calls, period) = text.split_once('/')?;
    let calls = calls.trim().parse().ok()?;
    let (_, seconds) = PERIODS
        .into_iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(period.trim()))?;
    (1..=MOST_CALLS)
        .contains(&calls)
        .then_some((calls, seconds))
}
