//! The values of `format` that a listed schema can have.

use std::net::{Ipv4Addr, Ipv6Addr};

use toolwright_plan::Integer;
use toolwright_plan::judge::forms;

/// The formats of strings that are checked.
pub(super) const OF_STRINGS: [&str; 11] = [
    "date",
    "date-time",
    "decimal",
    "duration",
    "email",
    "hostname",
    "ipv4",
    "ipv6",
    "time",
    "uri",
    "uuid",
];

/// Whether values are checked against `format`.
pub(super) fn is_enforced(format: &str) -> bool {
    OF_STRINGS.contains(&format)
        || matches!(format, "float" | "double")
        || Integer::of_format(format).is_some()
}

/// What `text` should be, if it does not have the `format`.
pub(super) fn broken(format: &str, text: &str) -> Option<&'static str> {
    let (fits, expected) = match format {
        "uuid" => (forms::uuid(text).is_some(), "a UUID"),
        "date" => (forms::date(text).is_some(), "a date (2024-01-31)"),
        "date-time" => (
            forms::timestamp(text).is_some(),
            "a date and time with an offset (2024-01-31T13:30:00Z)",
        ),
        // The standard wants an offset, but Python's `time` is listed with this format and has none.
        "time" => (
            forms::time(text).is_some() || forms::time_with_offset(text).is_some(),
            "a time (13:30:00)",
        ),
        "duration" => (
            forms::interval(text).is_some(),
            "an ISO 8601 duration (P1DT2H)",
        ),
        "ipv4" => (text.parse::<Ipv4Addr>().is_ok(), "an IPv4 address"),
        "ipv6" => (text.parse::<Ipv6Addr>().is_ok(), "an IPv6 address"),
        "hostname" => (is_host_name(text), "a host name"),
        "email" => (is_email(text), "an email address"),
        "uri" => (is_uri(text), "a URI with a scheme"),
        _ => return None,
    };
    (!fits).then_some(expected)
}

fn is_host_name(text: &str) -> bool {
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && label.chars().all(|c| c.is_alphanumeric() || c == '-')
            && !label.starts_with('-')
            && !label.ends_with('-')
    };
    text.len() <= 253 && text.split('.').all(is_label)
}

fn is_one_word(text: &str) -> bool {
    !text.is_empty() && !text.contains(|c: char| c.is_whitespace() || c.is_control())
}

fn is_email(text: &str) -> bool {
    text.split_once('@')
        .is_some_and(|(mailbox, host)| is_one_word(mailbox) && is_host_name(host))
}

fn is_uri(text: &str) -> bool {
    let Some((scheme, _)) = text.split_once(':') else {
        return false;
    };
    is_one_word(text)
        && scheme.starts_with(|c: char| c.is_ascii_alphabetic())
        && scheme
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
}
