//! Tells the values that are known to be no secrets, such as an API's version. An error leaves those as they are.
//!
//! A key can have any name, so all that is in doubt counts as a secret.

use toolwright_plan::{Part, Template};

/// What the names of settings end with.
const SETTINGS: [&str; 22] = [
    "accept",
    "agent",
    "beta",
    "charset",
    "contenttype",
    "country",
    "currency",
    "encoding",
    "env",
    "environment",
    "format",
    "language",
    "locale",
    "mode",
    "model",
    "platform",
    "prefer",
    "region",
    "revision",
    "stage",
    "timezone",
    "version",
];

/// What the name of a secret may have anywhere in it.
const HINTS: [&str; 17] = [
    "access", "auth", "bearer", "code", "cookie", "cred", "hmac", "jwt", "key", "otp", "pass",
    "pin", "pwd", "secret", "session", "sig", "token",
];

/// Values that are no secrets under any name that hints at nothing.
const SWITCHES: [&str; 8] = ["all", "false", "no", "none", "off", "on", "true", "yes"];

fn letters(name: &str) -> String {
    name.chars()
        .filter(char::is_ascii_alphabetic)
        .collect::<String>()
        .to_ascii_lowercase()
}

/// Whether a header, a variable or a parameter of this name might hold a secret, by the sound of it.
pub(crate) fn hints_at_secret(name: &str) -> bool {
    let name = letters(name);
    HINTS.iter().any(|hint| name.contains(hint))
}

/// Whether a header, a variable or a value in a query has a name such as `X-Api-Version` or `AWS_REGION`.
fn is_setting_name(name: &str) -> bool {
    let plain = letters(name);
    SETTINGS.iter().any(|ending| plain.ends_with(ending)) && !hints_at_secret(name)
}

/// Whether `value` is made of words and small numbers, as `eu-west-1` and `2023-05-15-preview` are.
/// A name is not enough: `WEBHOOK_STAGE` may be the staging system's secret.
fn is_made_of_words(value: &str) -> bool {
    let is_word = |run: &str| {
        let is_text = run.len() <= 12
            && run.chars().all(char::is_alphabetic)
            && !run.contains(char::is_uppercase);
        let is_number = run.len() <= 8 && run.chars().all(|c| c.is_ascii_digit());
        is_text || is_number || run.len() <= 3
    };
    // A word may start with a capital.
    let mut runs = value.split(|c: char| !c.is_alphanumeric());
    runs.all(|run| is_word(run.strip_prefix(char::is_uppercase).unwrap_or(run)))
        && !hints_at_secret(value)
}

/// Whether a variable, or a pair in a query, has the name and the value of a setting.
pub(super) fn is_named_setting(name: &str, value: &str) -> bool {
    is_setting_name(name) && is_made_of_words(value)
}

/// Whether the header `name` is a setting, and no variable in what is `written` for it seems to be a secret.
pub(crate) fn is_setting(name: &str, written: &Template) -> bool {
    let is_plain = |variable| {
        !hints_at_secret(variable) && is_made_of_words(&std::env::var(variable).unwrap_or_default())
    };
    is_setting_name(name) && variables(written).all(is_plain)
}

/// Whether `value`, which is what `written` gave for the header `name`, is known to be no secret.
pub(super) fn is_public(name: &str, written: &Template, value: &str) -> bool {
    if hints_at_secret(name) || !is_made_of_words(value) {
        return false;
    }
    match &written.0[..] {
        _ if is_setting(name, written) => true,
        [Part::Env { name, .. }] => is_setting_name(name),
        _ => variables(written).all(is_setting_name) && is_switch_or_version(value),
    }
}

fn variables(template: &Template) -> impl Iterator<Item = &str> {
    template.0.iter().filter_map(|part| {
        if let Part::Env { name, .. } = part {
            Some(name.as_str())
        } else {
            None
        }
    })
}

/// `on`, `2`, `v2.1`, or `2024-06-20`, as which many APIs name their versions.
fn is_switch_or_version(value: &str) -> bool {
    let form = value.replace(|c: char| c.is_ascii_digit(), "0");
    let is_version = form
        .trim_start_matches('v')
        .split('.')
        .all(|part| matches!(part, "0" | "00"));
    is_version
        || form == "0000-00-00"
        || SWITCHES
            .iter()
            .any(|switch| value.eq_ignore_ascii_case(switch))
}
