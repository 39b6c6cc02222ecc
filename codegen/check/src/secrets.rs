//! Recognises the secrets that people write into configuration.

use std::ops::Range;

/// Whether a key, header or query parameter of this name holds a secret.
pub fn is_secret_name(name: &str) -> bool {
    let name: String = name.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_lowercase();
    let endings = ["password", "passwd", "secret", "token", "apikey", "accesskey", "secretkey", "privatekey"];
    endings.iter().any(|ending| name.ends_with(ending))
        || ["authorization", "proxyauthorization", "cookie", "pwd"].contains(&name.as_str())
}

/// The passwords of the URLs in `text`: after the user's name, or in the query.
pub fn passwords(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut start = 0;
    for word in text.split_inclusive(char::is_whitespace) {
        if let Some((scheme, rest)) = word.split_once("://") {
            let offset = start + scheme.len() + 3;
            // People leave `/` and `@` unescaped in a password, so it runs to the last `@`.
            if let Some((user, password)) = rest.rsplit_once('@').and_then(|(info, _)| split_user(info)) {
                found.push(offset + user.len() + 1..offset + user.len() + 1 + password.len());
            }
        }
        let mut at = start;
        for (index, pair) in word.split_inclusive(['?', '&']).enumerate() {
            if let Some((name, value)) = pair.split_once('=').filter(|_| index > 0)
                && (is_secret_name(name) || name == "key")
            {
                let value = value.trim_end().trim_end_matches(['&', '?', '"', '\'', ',']);
                found.push(at + name.len() + 1..at + name.len() + 1 + value.len());
            }
            at += pair.len();
        }
        start += word.len();
    }
    found.retain(|range| !range.is_empty());
    found
}

/// The user and the password, unless the `@` was in the path of a URL that has neither.
fn split_user(info: &str) -> Option<(&str, &str)> {
    let colon = info.match_indices(':').find(|(at, _)| !info[*at..].starts_with(":-"))?.0;
    let (user, password) = (&info[..colon], &info[colon + 1..]);
    let is_port = password.split_once(['/', '?']).is_some_and(|(port, _)| port.parse::<u16>().is_ok());
    (!user.contains(['/', '?']) && !is_port).then_some((user, password))
}
