//! Takes a server's URL apart, and says what is wrong with it without repeating a secret.

use std::fmt::Display;

use percent_encoding::percent_decode_str;
use sqlx::ConnectOptions;
use toolwright_plan::Driver;
use url::{Url, form_urlencoded};

use crate::{Error, Result};

/// A URL as a list of options. Its user, password, hosts, ports and database come first, under libpq's names.
///
/// The `url` crate refuses a list of hosts, and a user with no host, both of which psql takes.
pub struct ServerUrl {
    driver: Driver,
    options: Vec<(String, String)>,
}

impl ServerUrl {
    pub fn parse(url: &str, driver: Driver) -> Result<Self> {
        let options = split(url).ok_or_else(|| {
            Error::unavailable(format_args!(
                "its URL is not a valid {driver} URL; in a password, `/`, `?`, `#` and `@` must be percent-encoded"
            ))
        })?;
        Ok(Self { driver, options })
    }

    /// Removes an option that has any of these names, and gives its last value that is not empty.
    pub fn take(&mut self, names: &[&str]) -> Option<String> {
        let values = self
            .take_where(|key| names.contains(&key))
            .into_iter()
            .map(|(_, value)| value);
        values.rev().find(|value| !value.is_empty())
    }

    pub fn take_where(&mut self, is_wanted: impl Fn(&str) -> bool) -> Vec<(String, String)> {
        self.options
            .extract_if(.., |(key, _)| is_wanted(key))
            .collect()
    }

    /// Removes an option that has any of these names, if it has this value, and says whether it had.
    #[cfg(feature = "postgres")]
    pub fn take_value(&mut self, names: &[&str], value: &str) -> bool {
        self.options
            .extract_if(.., |(key, own)| {
                names.contains(&key.as_str()) && own == value
            })
            .count()
            > 0
    }

    /// Removes the time zone.
    pub fn take_zone(&mut self) -> Option<String> {
        let names = ["timezone", "time-zone", "time_zone", "options[timezone]"];
        let (_, zone) = self
            .take_where(|key| names.iter().any(|name| key.eq_ignore_ascii_case(name)))
            .pop()?;
        // A URL's `+` is read as a space.
        Some(zone.replace(' ', "+"))
    }

    /// Removes an option that names a file, which must exist.
    pub fn take_file(&mut self, names: &[&str]) -> Result<Option<String>> {
        let Some((key, path)) = self.take_where(|key| names.contains(&key)).pop() else {
            return Ok(None);
        };
        match super::tls::read_pem(&path) {
            Ok(_) => Ok(Some(path)),
            Err(fault) => {
                Err(self.invalid(format_args!("the file of `{key}` cannot be read: {fault}")))
            }
        }
    }

    /// Removes the hosts, each with its port. An empty host stands for the driver's default.
    pub fn take_hosts(&mut self) -> Result<Vec<(String, Option<u16>)>> {
        let (hosts, ports) = (
            self.take(&["host"]).unwrap_or_default(),
            self.take(&["port"]).unwrap_or_default(),
        );
        let port = |text: &str| {
            if text.is_empty() {
                Ok(None)
            } else {
                text.parse().map(Some)
            }
        };
        let ports: Result<Vec<_>, _> = ports.split(',').map(port).collect();
        let ports = ports.map_err(|_| self.wrong_value("port", "a number"))?;
        let hosts: Vec<_> = hosts.split(',').map(str::to_owned).collect();
        if ports.len() != 1 && ports.len() != hosts.len() {
            return Err(self.invalid("`port` must give one port, or one for each host"));
        }
        Ok(hosts.into_iter().zip(ports.into_iter().cycle()).collect())
    }

    /// The driver's options for these pairs, which are under its own names.
    pub fn driver_options<O: ConnectOptions>(&self, pairs: &[(String, String)]) -> Result<O> {
        let parse = |pairs: &[(String, String)]| {
            O::from_url(&Url::parse_with_params("db://", pairs).ok()?)
                .ok()
                .map(O::disable_statement_logging)
        };
        parse(pairs).ok_or_else(|| {
            // The driver's own message can repeat the value.
            let wrong = pairs.chunks(1).find(|pair| parse(pair).is_none());
            self.invalid(format_args!(
                "`{}` has a wrong value",
                wrong.map_or("an option", |pair| &pair[0].0)
            ))
        })
    }

    /// Deals with the options that nobody took. One about TLS may be a misspelling that leaves the server unchecked.
    pub fn finish(&self, tls_options: &str) -> Result<()> {
        for (key, _) in &self.options {
            let name = key.to_ascii_lowercase();
            if name.contains("ssl") || name.contains("tls") {
                return Err(self.invalid(format_args!(
                    "there is no option `{key}`; those for TLS are {tls_options}"
                )));
            }
            tracing::warn!("the option `{key}` of a {} URL has no effect", self.driver);
        }
        Ok(())
    }

    pub fn invalid(&self, fault: impl Display) -> Error {
        Error::unavailable(format_args!(
            "its URL is not a valid {} URL: {fault}",
            self.driver
        ))
    }

    /// The one of these names that an option was written with.
    pub fn spelling(&self, names: &[&'static str]) -> &'static str {
        names
            .iter()
            .find(|name| self.options.iter().any(|(key, _)| key == *name))
            .unwrap_or(&names[0])
    }

    pub fn wrong_value(&self, key: &str, takes: &str) -> Error {
        self.invalid(format_args!("`{key}` has a wrong value; it takes {takes}"))
    }
}

fn split(url: &str) -> Option<Vec<(String, String)>> {
    let rest = url.trim().split_once(':')?.1;
    let (rest, fragment) = rest.split_once('#').unwrap_or((rest, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, path) = match rest.strip_prefix("//") {
        Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
        None => ("", rest),
    };
    // A `/`, `?` or `#` in the password would make its start the port, which messages show.
    if path.contains('@') || fragment.contains('@') || (path.is_empty() && query.contains('@')) {
        return None;
    }
    let (login, servers) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (mut hosts, mut ports) = (Vec::new(), Vec::new());
    for server in servers.split(',') {
        // The colons of an IPv6 address are inside brackets.
        let (host, port) = server
            .rsplit_once(':')
            .filter(|(_, port)| !port.contains(']'))
            .unwrap_or((server, ""));
        if !port.is_empty() && port.parse::<u16>().is_err() {
            return None;
        }
        hosts.push(host);
        ports.push(port);
    }
    let parts = [
        ("user", user),
        ("password", password),
        ("host", &hosts.join(",")),
        ("port", &ports.join(",")),
        ("dbname", path.trim_start_matches('/')),
    ];
    let mut options = Vec::new();
    for (key, text) in parts {
        options.push((
            key.to_owned(),
            percent_decode_str(text).decode_utf8().ok()?.into_owned(),
        ));
    }
    options.extend(form_urlencoded::parse(query.as_bytes()).into_owned());
    Some(options)
}
