//! Recognises the secrets that people write into configuration.

use std::ops::Range;

pub use toolwright_plan::is_secret_name;

/// The passwords of the URLs and connection strings in a line: after the user's name, or as `password=..`.
pub fn passwords(line: &str) -> Vec<Range<usize>> {
    let within = |part: &str| {
        let start = part.as_ptr().addr() - line.as_ptr().addr();
        start..start + part.len()
    };
    let in_urls = line.split("://").skip(1).filter_map(after_user);
    // Go's MySQL driver has no scheme: `user:password@tcp(host)/database`.
    let in_addresses = line
        .split_whitespace()
        .filter(|word| word.contains("@tcp("))
        .filter_map(after_user);
    let in_pairs = line.split(['?', '&', ';', ' ']).filter_map(|pair| {
        let (name, value) = pair.split_once('=')?;
        (is_secret_name(name)
            || ["key", "pwd"]
                .iter()
                .any(|known| name.eq_ignore_ascii_case(known)))
        .then(|| value.trim_end().trim_end_matches(['"', '\'', ',']))
    });
    in_urls
        .chain(in_addresses)
        .chain(in_pairs)
        .filter(|found| !found.is_empty())
        .map(within)
        .collect()
}

/// The password of `user:password@host`. People leave `/` and `@` unescaped in one, so it runs to the last `@`.
fn after_user(address: &str) -> Option<&str> {
    let info = address.rsplit_once('@')?.0;
    let colon = info
        .match_indices(':')
        .find(|(at, _)| !info[*at..].starts_with(":-"))?
        .0;
    let (user, password) = (&info[..colon], &info[colon + 1..]);
    // Else the `@` is in the path of a URL that has no user.
    let is_port = password
        .split_once(['/', '?'])
        .is_some_and(|(port, _)| port.parse::<u16>().is_ok());
    (!user.contains(['/', '?', ' ']) && !is_port).then_some(password)
}
