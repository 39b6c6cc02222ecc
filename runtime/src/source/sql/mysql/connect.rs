//! What a MySQL URL means, and opening a connection to the first of its hosts that answers.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use secrecy::{ExposeSecret, SecretString};
use sqlx::mysql::{MySqlConnectOptions, MySqlConnection, MySqlSslMode};
use sqlx::{ConnectOptions, MySqlPool};
use toolwright_plan::Driver;

use super::session::{self, Session};
use crate::Result;
use crate::source::sql::server::connector::CONNECT;
use crate::source::sql::server::tls::{Level, Tls};
use crate::source::sql::server::url::ServerUrl;
use crate::types::Timestamp;

/// Where connections go, and how they are set up.
#[derive(Default)]
pub(crate) struct MysqlConfig {
    hosts: Vec<MySqlConnectOptions>,
    /// In place of `hosts`, the application's pool, whose options it may change.
    pool: Option<MySqlPool>,
    pub(super) password: SecretString,
    tls: Tls,
    /// The name that the certificate must have, if it is not the host's.
    server_name: Option<String>,
    /// Whether sqlx could not read the server's certificate.
    needs_tunnel: AtomicBool,
    /// How many seconds east of UTC the zone is in which instants travel.
    pub(super) offset: i32,
    pub(super) has_collation: bool,
}

impl MysqlConfig {
    pub(super) fn of_pool(pool: MySqlPool) -> Self {
        Self {
            pool: Some(pool),
            ..Self::default()
        }
    }

    pub(super) fn of_url(url: &str) -> Result<Self> {
        let mut url = ServerUrl::parse(url, Driver::Mysql)?;
        let tls = tls(&mut url)?;
        let offset = match url.take_zone() {
            None => 0,
            // A `TIMESTAMP` travels in the session's zone, and only the server knows a named one's rules.
            Some(zone) => offset_of(&zone).ok_or_else(|| {
                url.invalid("`timezone` takes an offset from UTC, such as `+09:00`")
            })?,
        };
        let passed = url
            .take_where(|key| matches!(key, "charset" | "collation" | "statement-cache-capacity"));
        let mut shared: MySqlConnectOptions = url.driver_options(&passed)?;
        shared = shared.ssl_mode(match tls.level {
            Level::Off => MySqlSslMode::Disabled,
            Level::Preferred => MySqlSslMode::Preferred,
            Level::Required => MySqlSslMode::Required,
            Level::VerifyAuthority => MySqlSslMode::VerifyCa,
            Level::VerifyName => MySqlSslMode::VerifyIdentity,
        });
        if let Some((certificate, key)) = &tls.identity {
            shared = shared.ssl_client_cert(certificate).ssl_client_key(key);
        }
        let server_name = url.take(&["tls-sni-servername"]);
        if let Some(name) = &server_name {
            shared = shared.tls_sni_servername(name);
        }
        if let Some(user) = url.take(&["user"]) {
            shared = shared.username(&user);
        }
        let password = url.take(&["password"]);
        if let Some(password) = &password {
            shared = shared.password(password);
        }
        if let Some(database) = url.take(&["dbname", "database", "db"]) {
            shared = shared.database(&database);
        }
        // The other names are SQLAlchemy's and Node's.
        if let Some(socket) = url.take(&["socket", "unix_socket", "socketPath"]) {
            shared = shared.socket(socket);
        }
        let host = |(name, port): (String, Option<u16>)| {
            let options = shared.clone().port(port.unwrap_or(shared.get_port()));
            match name.as_str() {
                "" => options,
                socket if socket.starts_with('/') => options.socket(socket),
                name => options.host(name),
            }
        };
        let hosts = url.take_hosts()?.into_iter().map(host).collect();
        url.finish("`ssl-mode`, `ssl-ca`, `sslcert` and `sslkey`")?;
        Ok(Self {
            hosts,
            password: password.unwrap_or_default().into(),
            tls,
            server_name,
            offset,
            has_collation: passed
                .iter()
                .any(|(key, _)| key == "charset" || key == "collation"),
            ..Self::default()
        })
    }

    fn hosts(&self) -> Vec<MySqlConnectOptions> {
        self.pool.as_ref().map_or_else(
            || self.hosts.clone(),
            |pool| vec![(*pool.connect_options()).clone()],
        )
    }

    pub(super) fn address(&self) -> String {
        let name = |host: &MySqlConnectOptions| match host.get_socket() {
            Some(socket) => socket.display().to_string(),
            None => format!("{}:{}", host.get_host(), host.get_port()),
        };
        self.hosts().iter().map(name).collect::<Vec<_>>().join(", ")
    }

    #[cfg(feature = "query")]
    pub(super) fn login(&self) -> Option<crate::source::sql::query::Login> {
        let hosts = self.hosts();
        let user = hosts.first()?.get_username();
        let addresses = hosts.iter().map(|host| (host.get_host(), host.get_port()));
        Some(crate::source::sql::query::Login::new(
            Driver::Mysql,
            user,
            addresses,
        ))
    }

    pub(super) async fn connect(
        &self,
        beside: Option<&Session>,
    ) -> sqlx::Result<(MySqlConnection, Session)> {
        let hosts = self.hosts();
        let mut index = beside.map_or(0, |session| session.host);
        loop {
            // A silent host must leave time for the others.
            let attempt =
                tokio::time::timeout(CONNECT / hosts.len() as u32, self.log_in(&hosts[index]));
            let silent = |_| {
                Err(io::Error::new(io::ErrorKind::TimedOut, "it did not answer in time").into())
            };
            match attempt.await.unwrap_or_else(silent) {
                Err(sqlx::Error::Io(_)) if beside.is_none() && index + 1 < hosts.len() => {
                    index += 1
                }
                connected => {
                    let mut connection = connected?;
                    let session = session::set_up(&mut connection, self).await?;
                    return Ok((
                        connection,
                        Session {
                            host: index,
                            ..session
                        },
                    ));
                }
            }
        }
    }

    async fn log_in(&self, host: &MySqlConnectOptions) -> sqlx::Result<MySqlConnection> {
        if !self.tls.has_own_authority() && !self.needs_tunnel.load(Relaxed) {
            match host.connect().await {
                Err(error) if self.pool.is_none() && self.tls.failed_needlessly(&error) => {
                    self.needs_tunnel.store(true, Relaxed);
                }
                connected => return connected,
            }
        }
        let name = self.server_name.as_deref().unwrap_or(host.get_host());
        super::tunnel::connect(host, &self.tls, name, self.password.expose_secret()).await
    }
}

fn tls(url: &mut ServerUrl) -> Result<Tls> {
    let authority = url.take_file(&["ssl-ca", "sslca"])?;
    let key = url.spelling(&["ssl-mode", "sslmode"]);
    let level = match url.take(&["ssl-mode", "sslmode"]).map(|mode| mode.parse()) {
        // As for the `mysql` client, an authority is there to be checked against.
        None if authority.is_some() => Level::VerifyAuthority,
        None | Some(Ok(MySqlSslMode::Preferred)) => Level::Preferred,
        Some(Ok(MySqlSslMode::Disabled)) => Level::Off,
        Some(Ok(MySqlSslMode::Required)) => Level::Required,
        Some(Ok(MySqlSslMode::VerifyCa)) => Level::VerifyAuthority,
        Some(Ok(MySqlSslMode::VerifyIdentity)) => Level::VerifyName,
        Some(Err(_)) => {
            let modes = "`disabled`, `preferred`, `required`, `verify_ca` or `verify_identity`";
            return Err(url.wrong_value(key, modes));
        }
    };
    let (certificate, key) = (
        url.take_file(&["sslcert", "ssl-cert"])?,
        url.take_file(&["sslkey", "ssl-key"])?,
    );
    if certificate.is_some() != key.is_some() && level != Level::Off {
        return Err(url.invalid("`sslcert` and `sslkey` must be given together"));
    }
    Ok(Tls {
        level,
        authority,
        identity: certificate.zip(key),
    })
}

fn offset_of(zone: &str) -> Option<i32> {
    let zone = if zone.eq_ignore_ascii_case("UTC") {
        "Z"
    } else {
        zone
    };
    let offset = Timestamp::read(&format!("2000-01-01T00:00:00{zone}"))?.offset_seconds();
    (offset % 60 == 0).then_some(offset)
}
