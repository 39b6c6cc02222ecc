//! Reads a server's URL, and says what is wrong with it without repeating a secret.

use sqlx::ConnectOptions;
use toolwright_plan::Driver;
use url::Url;

use super::settings::{Settings, is_zone};
use crate::{Error, Result};

/// Whether a `/`, `?` or `#` in the password has made its start the port, which messages show.
fn has_split_password(url: &Url) -> bool {
    let query = url.query().filter(|_| url.path().is_empty());
    [Some(url.path()), query, url.fragment()].into_iter().flatten().any(|part| part.contains('@'))
}

/// The options and the settings that a server's URL gives, and the URL itself.
pub fn connect_options<O: ConnectOptions>(url: &str, driver: Driver) -> Result<(O, Settings, Url)> {
    // The parsers' own messages can repeat a part of the password.
    let invalid = || {
        Error::unavailable(format_args!(
            "its URL is not a valid {} URL; in a password, `/`, `?`, `#` and `@` must be percent-encoded",
            driver
        ))
    };
    let mut url = Url::parse(url).ok().filter(|url| !has_split_password(url)).ok_or_else(invalid)?;
    let settings = match url.query_pairs().find_map(|(key, value)| tls_fault(&key, &value, driver)) {
        Some(fault) => Err(fault),
        None => Settings::of(&url, driver),
    };
    let settings = settings
        .map_err(|fault| Error::unavailable(format_args!("its URL is not a valid {driver} URL: {fault}")))?;
    if settings.zone.is_some() {
        let others: Vec<_> = url.query_pairs().into_owned().filter(|(key, _)| !is_zone(key)).collect();
        url.query_pairs_mut().clear().extend_pairs(others);
    }
    let options = O::from_url(&url).map_err(|_| wrong_option::<O>(&url, driver).unwrap_or_else(invalid))?;
    Ok((options.disable_statement_logging(), settings, url))
}

/// Names the option that the driver refuses. It ignores those that it does not know, so the name is no secret.
fn wrong_option<O: ConnectOptions>(url: &Url, driver: Driver) -> Option<Error> {
    let mut bare = url.clone();
    bare.set_query(None);
    O::from_url(&bare).ok()?;
    let (key, _) = url.query_pairs().find(|(key, value)| {
        let mut alone = bare.clone();
        alone.query_pairs_mut().append_pair(key, value);
        O::from_url(&alone).is_err()
    })?;
    let values = match (&*key, driver) {
        ("sslmode" | "ssl-mode", Driver::Postgres) => {
            "; it takes `disable`, `allow`, `prefer`, `require`, `verify-ca` or `verify-full`"
        }
        ("sslmode" | "ssl-mode", _) => {
            "; it takes `disabled`, `preferred`, `required`, `verify_ca` or `verify_identity`"
        }
        _ => "",
    };
    Some(Error::unavailable(format_args!(
        "its URL is not a valid {driver} URL: `{key}` has a wrong value{values}"
    )))
}

/// The driver ignores an option that it does not know, so a misspelt one would leave the server unchecked.
fn tls_fault(key: &str, value: &str, driver: Driver) -> Option<String> {
    let names_file = match (key, driver) {
        ("sslmode" | "ssl-mode", _) | ("tls-sni-servername", Driver::Mysql) => return None,
        ("ssl-ca" | "sslcert" | "ssl-cert" | "sslkey" | "ssl-key", _) => true,
        ("sslrootcert" | "ssl-root-cert", Driver::Postgres) | ("sslca", Driver::Mysql) => true,
        _ => false,
    };
    if names_file {
        let fault =
            std::fs::metadata(value).err().filter(|_| !value.trim_start().starts_with("-----BEGIN"))?;
        return Some(format!("the file of `{key}` cannot be read: {fault}"));
    }
    let name = key.to_ascii_lowercase();
    let known = if driver == Driver::Postgres { "`sslmode`, `sslrootcert`" } else { "`ssl-mode`, `ssl-ca`" };
    ((name.contains("ssl") || name.contains("tls")) && !key.starts_with("options["))
        .then(|| format!("there is no option `{key}`; those for TLS are {known}, `sslcert` and `sslkey`"))
}
