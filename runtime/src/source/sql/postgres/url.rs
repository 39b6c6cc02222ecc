//! What a PostgreSQL URL means: to psql, and in the options that other drivers and hosted databases add.

use std::env;
use std::time::Duration;

use sqlx::postgres::{PgConnectOptions, PgSslMode};
use toolwright_plan::Driver;

use super::connect::{Host, PostgresConfig, SessionAttrs};
use super::settings::Settings;
use super::tunnel::AUTHENTICATION_METHODS;
use crate::Result;
use crate::source::sql::server::tls::{Level, Tls};
use crate::source::sql::server::url::ServerUrl;

const TLS_OPTIONS: &str = "`sslmode`, `sslrootcert`, `sslcert` and `sslkey`";

/// Options of libpq that we cannot obey, each with the values that ask for nothing but what we do anyway.
const UNSUPPORTED: &[(&str, &[&str])] = &[
    ("gssencmode", &["disable", "prefer"]),
    ("replication", &["0", "false", "no", "off"]),
    ("requirepeer", &[]),
    ("service", &[]),
    ("ssl_min_protocol_version", &["TLSv1", "TLSv1.1", "TLSv1.2"]),
    ("sslcertmode", &["allow"]),
    ("sslcompression", &["0", "1"]),
    ("sslnegotiation", &["postgres", "direct"]),
    ("sslsni", &["1"]),
];

const CACHE_CAPACITY: &str = "statement-cache-capacity";

pub(super) fn config_of_url(url: &str) -> Result<PostgresConfig> {
    let mut url = ServerUrl::parse(url, Driver::Postgres)?;
    for (key, harmless) in UNSUPPORTED {
        if url
            .take(&[key])
            .is_some_and(|value| !harmless.contains(&value.as_str()))
        {
            return Err(url.invalid(format_args!("`{key}` is not supported")));
        }
    }
    let binds_channel = match option(&mut url, "channel_binding", "PGCHANNELBINDING").as_deref() {
        None | Some("disable" | "prefer") => false,
        Some("require") => true,
        Some(_) => {
            return Err(url.wrong_value("channel_binding", "`disable`, `prefer` or `require`"));
        }
    };
    let tls = tls(&mut url, binds_channel)?;
    let password = url.take(&["password"]).unwrap_or_default();
    let mut settings = Settings::of(&mut url)?;
    let capacity = url.take(&[CACHE_CAPACITY]);
    let has_default_cache = capacity.is_none();
    let mut hosts = hosts(&mut url, &tls, &password, &settings, capacity)?;
    if binds_channel && hosts.iter().any(|host| host.socket().is_some()) {
        return Err(
            url.invalid("`channel_binding=require` needs TLS, which a Unix socket does not have")
        );
    }
    if url
        .take(&["load_balance_hosts"])
        .is_some_and(|order| order == "random")
    {
        fastrand::shuffle(&mut hosts);
    }
    settings.add_startup_options(hosts[0].options.get_options().unwrap_or_default(), &url)?;
    let config = PostgresConfig {
        hosts,
        password: password.into(),
        settings,
        has_default_cache,
        session_attrs: session_attrs(&mut url)?,
        authentication: authentication(&mut url)?,
        connect_timeout: connect_timeout(&mut url)?,
        is_pooled: url
            .take(&["pgbouncer"])
            .is_some_and(|value| !matches!(&*value, "false" | "0"))
            .into(),
        ..PostgresConfig::default()
    };
    url.finish(TLS_OPTIONS)?;
    Ok(config)
}

/// An option, or else the variable that libpq reads in its place.
fn option(url: &mut ServerUrl, key: &str, variable: &str) -> Option<String> {
    url.take(&[key]).or_else(|| self::variable(variable))
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn tls(url: &mut ServerUrl, binds_channel: bool) -> Result<Tls> {
    const ROOT: &[&str] = &["sslrootcert", "ssl-root-cert", "ssl-ca"];
    let key = url.spelling(&["sslmode", "ssl-mode"]);
    let mode = url
        .take(&["sslmode", "ssl-mode"])
        .or_else(|| variable("PGSSLMODE"));
    let stated = match mode.map(|mode| mode.parse()) {
        None => None,
        Some(Ok(PgSslMode::Disable | PgSslMode::Allow)) => Some(Level::Off),
        Some(Ok(PgSslMode::Prefer)) => Some(Level::Preferred),
        Some(Ok(PgSslMode::Require)) => Some(Level::Required),
        Some(Ok(PgSslMode::VerifyCa)) => Some(Level::VerifyAuthority),
        Some(Ok(PgSslMode::VerifyFull)) => Some(Level::VerifyName),
        Some(Err(_)) => {
            let modes = "`disable`, `allow`, `prefer`, `require`, `verify-ca` or `verify-full`";
            return Err(url.wrong_value(key, modes));
        }
    };
    let mut authority = match url.take_value(ROOT, "system") {
        true => Some("system".to_owned()),
        false => url.take_file(ROOT)?.or_else(|| variable("PGSSLROOTCERT")),
    };
    // The system's authorities sign for anyone, so they prove something only together with the name.
    let trusts_system = authority.take_if(|path| path == "system").is_some();
    let level = match stated.unwrap_or_default() {
        Level::Off if binds_channel => {
            return Err(
                url.invalid("`channel_binding=require` needs TLS, which `sslmode` turns off")
            );
        }
        _ if trusts_system && stated.is_some_and(|level| level != Level::VerifyName) => {
            return Err(url.invalid("`sslrootcert=system` needs `sslmode=verify-full`"));
        }
        // sqlx cannot bind a channel. A verified certificate keeps out the same attacker.
        _ if binds_channel || trusts_system => Level::VerifyName,
        Level::Required if authority.is_some() => Level::VerifyAuthority,
        level => level,
    };
    let certificate = url
        .take_file(&["sslcert", "ssl-cert"])?
        .or_else(|| variable("PGSSLCERT"));
    let key = url
        .take_file(&["sslkey", "ssl-key"])?
        .or_else(|| variable("PGSSLKEY"));
    if certificate.is_some() != key.is_some() && level != Level::Off {
        return Err(url.invalid("`sslcert` and `sslkey` must be given together"));
    }
    Ok(Tls {
        level,
        authority,
        identity: certificate.zip(key),
    })
}

fn hosts(
    url: &mut ServerUrl,
    tls: &Tls,
    password: &str,
    settings: &Settings,
    capacity: Option<String>,
) -> Result<Vec<Host>> {
    let mut shared = vec![
        ("user", url.take(&["user"])),
        (
            "password",
            Some(password.to_owned()).filter(|password| !password.is_empty()),
        ),
        ("dbname", url.take(&["dbname", "database"])),
        (CACHE_CAPACITY, capacity),
        // One is always sent, since it is among the signs of a direct connection.
        (
            "application_name",
            option(url, "application_name", "PGAPPNAME").or(Some("toolwright".into())),
        ),
    ];
    let mut servers = url.take_hosts()?;
    let addresses = url.take(&["hostaddr"]).unwrap_or_default();
    let addresses: Vec<_> = addresses.split(',').collect();
    if servers.len() == 1 && servers[0].0.is_empty() {
        servers = vec![servers[0].clone(); addresses.len()];
    }
    if addresses != [""] && addresses.len() != servers.len() {
        return Err(url.invalid("`hostaddr` must give one address for each host"));
    }
    shared.extend(tls.identity.iter().flat_map(|(certificate, key)| {
        // Text in place of a file comes from a variable, which sqlx reads itself.
        let file = |path: &String| Some(path.clone()).filter(|path| !path.contains("-----BEGIN"));
        [("sslcert", file(certificate)), ("sslkey", file(key))]
    }));

    let mut hosts = Vec::new();
    for ((name, port), address) in servers.into_iter().zip(addresses.into_iter().cycle()) {
        let name = if name.is_empty() {
            address.to_owned()
        } else {
            name
        };
        let own = [
            ("host", Some(name)),
            ("port", port.map(|port| port.to_string())),
            ("hostaddr", Some(address.into())),
        ];
        let given = shared.iter().cloned().chain(own);
        let mut pairs: Vec<_> = given
            .filter_map(|(key, value)| {
                Some((key.to_owned(), value.filter(|text| !text.is_empty())?))
            })
            .collect();
        let for_pooler: PgConnectOptions = url.driver_options(&pairs)?;
        pairs.extend(settings.startup.iter().cloned());
        let address = Some(address.to_owned())
            .filter(|text| !text.is_empty())
            .or_else(|| variable("PGHOSTADDR"));
        hosts.push(Host::new(
            url.driver_options(&pairs)?,
            for_pooler,
            address,
            tls,
        ));
    }
    Ok(hosts)
}

fn session_attrs(url: &mut ServerUrl) -> Result<SessionAttrs> {
    // The second name, and the values in camel case, are JDBC's.
    let wanted = url
        .take(&["target_session_attrs", "targetServerType"])
        .or_else(|| variable("PGTARGETSESSIONATTRS"));
    Ok(match wanted.as_deref() {
        None | Some("any") => SessionAttrs::Any,
        Some("read-write") => SessionAttrs::ReadWrite,
        Some("read-only") => SessionAttrs::ReadOnly,
        Some("primary") => SessionAttrs::Primary,
        Some("standby" | "secondary") => SessionAttrs::Standby,
        Some("prefer-standby" | "preferSecondary") => SessionAttrs::PreferStandby,
        Some(_) => {
            let roles =
                "`any`, `read-write`, `read-only`, `primary`, `standby` or `prefer-standby`";
            return Err(url.wrong_value("target_session_attrs", roles));
        }
    })
}

/// The methods that `require_auth` allows. It lists either those or, each after `!`, the others.
fn authentication(url: &mut ServerUrl) -> Result<Option<Vec<&'static str>>> {
    let Some(list) = option(url, "require_auth", "PGREQUIREAUTH") else {
        return Ok(None);
    };
    let forbids = list.starts_with('!');
    let mut named = Vec::new();
    for item in list.split(',') {
        let name = if forbids {
            item.strip_prefix('!')
        } else {
            Some(item)
        };
        match name.filter(|name| AUTHENTICATION_METHODS.contains(name)) {
            Some(name) => named.push(name),
            None => {
                let takes = format!(
                    "a list of `{}`, all or none after `!`",
                    AUTHENTICATION_METHODS.join("`, `")
                );
                return Err(url.wrong_value("require_auth", &takes));
            }
        }
    }
    Ok(Some(
        AUTHENTICATION_METHODS
            .into_iter()
            .filter(|method| named.contains(method) != forbids)
            .collect(),
    ))
}

fn connect_timeout(url: &mut ServerUrl) -> Result<Option<Duration>> {
    let Some(text) = option(url, "connect_timeout", "PGCONNECT_TIMEOUT") else {
        return Ok(None);
    };
    let seconds: f64 = text
        .trim()
        .parse()
        .map_err(|_| url.wrong_value("connect_timeout", "a number of seconds"))?;
    Ok(Duration::try_from_secs_f64(seconds)
        .ok()
        .filter(|limit| !limit.is_zero()))
}
