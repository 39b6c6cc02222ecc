//! Opens a connection to the first of a URL's hosts that suits.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use secrecy::SecretString;
use sqlx::postgres::{PgConnectOptions, PgConnection, PgSslMode};
use sqlx::{ConnectOptions, Connection, PgPool, Postgres, Row};

use super::pooler::ParameterTypes;
use super::session::{self, DirectBackends, Session};
use super::settings::Settings;
use crate::source::sql::server::connector::CONNECT;
use crate::source::sql::server::tls::{Level, Tls};
use crate::source::sql::server::{Link, Refusal};

/// Where connections go and how they are set up, with what earlier connections have shown about the server.
#[derive(Default)]
pub(crate) struct PostgresConfig {
    pub(super) hosts: Vec<Host>,
    /// In place of `hosts`, the application's pool, whose options it may change.
    pub(super) pool: Option<PgPool>,
    pub(super) password: SecretString,
    pub(super) settings: Settings,
    /// Whether its connections are known to keep as many prepared statements as sqlx does by default.
    pub(super) has_default_cache: bool,
    pub(super) session_attrs: SessionAttrs,
    /// The methods that the server may ask for, if the URL limits them.
    pub(super) authentication: Option<Vec<&'static str>>,
    pub(super) connect_timeout: Option<Duration>,
    /// Whether the URL says that there is a pooler, or the application's pool has been seen to lead to one.
    pub(super) is_pooled: AtomicBool,
    pub(super) direct_backends: DirectBackends,
    pub(super) parameter_types: ParameterTypes,
    /// Whether a pooler has refused `options`.
    pub(super) omits_options: AtomicBool,
    /// Whether sqlx could not read the server's certificate.
    pub(super) needs_tunnel: AtomicBool,
}

#[derive(Clone)]
pub(super) struct Host {
    pub options: PgConnectOptions,
    /// The options without the startup parameter `options`, which a pooler may refuse.
    for_pooler: PgConnectOptions,
    /// `hostaddr`, which is connected to in place of the name.
    pub address: Option<String>,
    pub tls: Tls,
}

/// The sort of server that the URL's `target_session_attrs` asks for.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum SessionAttrs {
    #[default]
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
    PreferStandby,
}

impl Host {
    pub fn new(
        options: PgConnectOptions,
        for_pooler: PgConnectOptions,
        address: Option<String>,
        tls: &Tls,
    ) -> Self {
        let mut host = Self {
            options,
            for_pooler,
            address,
            tls: tls.clone(),
        };
        // As for psql, `sslmode` does not apply to a Unix socket.
        if host.socket().is_some() {
            host.tls = Tls {
                level: Level::Off,
                ..Tls::default()
            };
        }
        let mode = match host.tls.level {
            Level::Off => PgSslMode::Disable,
            Level::Preferred => PgSslMode::Prefer,
            Level::Required => PgSslMode::Require,
            Level::VerifyAuthority => PgSslMode::VerifyCa,
            Level::VerifyName => PgSslMode::VerifyFull,
        };
        // PgBouncer refuses `extra_float_digits`, so it is set later. sqlx would take `PGSSLROOTCERT=system` for a file.
        let adjust = |options: PgConnectOptions| {
            options
                .ssl_mode(mode)
                .ssl_root_cert_from_pem(Vec::new())
                .extra_float_digits(None)
        };
        Self {
            options: adjust(host.options),
            for_pooler: adjust(host.for_pooler),
            ..host
        }
    }

    pub fn disable_statement_cache(&mut self) {
        for options in [&mut self.options, &mut self.for_pooler] {
            *options = options.clone().statement_cache_capacity(0);
        }
    }

    /// The folder of its Unix socket.
    pub fn socket(&self) -> Option<String> {
        let named = self
            .options
            .get_socket()
            .map(|folder| folder.display().to_string());
        named.or_else(|| {
            self.options
                .get_host()
                .starts_with('/')
                .then(|| self.options.get_host().to_owned())
        })
    }

    fn name(&self) -> String {
        self.socket()
            .unwrap_or_else(|| format!("{}:{}", self.options.get_host(), self.options.get_port()))
    }
}

impl PostgresConfig {
    fn hosts(&self) -> Vec<Host> {
        let Some(pool) = &self.pool else {
            return self.hosts.clone();
        };
        let options = (*pool.connect_options()).clone().extra_float_digits(None);
        vec![Host {
            for_pooler: options.clone(),
            options,
            address: None,
            tls: Tls::default(),
        }]
    }

    pub(super) fn address(&self) -> String {
        self.hosts()
            .iter()
            .map(Host::name)
            .collect::<Vec<_>>()
            .join(", ")
    }

    #[cfg(feature = "query")]
    pub(super) fn login(&self) -> Option<crate::source::sql::query::Login> {
        let hosts = self.hosts();
        let user = hosts.first()?.options.get_username();
        let addresses = hosts
            .iter()
            .map(|host| (host.options.get_host(), host.options.get_port()));
        Some(crate::source::sql::query::Login::new(
            toolwright_plan::Driver::Postgres,
            user,
            addresses,
        ))
    }

    pub(super) async fn connect(
        &self,
        beside: Option<&Session>,
    ) -> sqlx::Result<(PgConnection, Session)> {
        let hosts = self.hosts();
        if let Some(&Session { host, .. }) = beside {
            return self.connect_to(&hosts, host).await;
        }
        // A silent host must leave time for the others.
        let limit = self.connect_timeout.unwrap_or(CONNECT / hosts.len() as u32);
        let (mut second_best, mut faults) = (None, Vec::new());
        for index in 0..hosts.len() {
            let attempt = async {
                let (mut connection, mut session) = self.connect_to(&hosts, index).await?;
                let link = Link {
                    connection: &mut connection,
                    session: &mut session,
                    config: self,
                };
                let mismatch = self.session_attrs.mismatch(link).await?;
                Ok((connection, session, mismatch))
            };
            let silent = |_| {
                Err(io::Error::new(io::ErrorKind::TimedOut, "it did not answer in time").into())
            };
            match tokio::time::timeout(limit, attempt)
                .await
                .unwrap_or_else(silent)
            {
                Ok((connection, session, None)) => return Ok((connection, session)),
                Ok((connection, session, Some(_)))
                    if self.session_attrs == SessionAttrs::PreferStandby =>
                {
                    second_best.get_or_insert((connection, session));
                }
                Ok((connection, _, Some(mismatch))) => {
                    let _ = connection.close().await;
                    let fault = format!("it is {mismatch}, which `target_session_attrs` rules out");
                    faults.push(sqlx::Error::Configuration(fault.into()));
                }
                Err(error) => faults.push(error),
            }
        }
        // A host that answered says more than one that is down.
        faults.sort_by_key(|fault| !matches!(fault, sqlx::Error::Io(_)));
        second_best.ok_or_else(|| {
            faults
                .pop()
                .expect("there is at least one host, and each has failed")
        })
    }

    async fn connect_to(
        &self,
        hosts: &[Host],
        index: usize,
    ) -> sqlx::Result<(PgConnection, Session)> {
        let mut connection = self.log_in(&hosts[index]).await?;
        let session = session::set_up(&mut connection, self).await?;
        Ok((
            connection,
            Session {
                host: index,
                ..session
            },
        ))
    }

    async fn log_in(&self, host: &Host) -> sqlx::Result<PgConnection> {
        loop {
            let omits_options = self.omits_options.load(Relaxed);
            let options = if omits_options {
                &host.for_pooler
            } else {
                &host.options
            };
            let uses_tunnel = host.tls.has_own_authority()
                || self.authentication.is_some()
                || self.needs_tunnel.load(Relaxed);
            let connected = if uses_tunnel {
                super::tunnel::connect(host, options, self.authentication.as_deref()).await
            } else {
                options.connect().await
            };
            match connected {
                Err(error)
                    if !omits_options
                        && Refusal::of::<Postgres>(&error) == Refusal::StartupParameter =>
                {
                    self.omits_options.store(true, Relaxed);
                }
                Err(error)
                    if !uses_tunnel
                        && self.pool.is_none()
                        && host.tls.failed_needlessly(&error) =>
                {
                    self.needs_tunnel.store(true, Relaxed);
                }
                connected => return connected,
            }
        }
    }
}

impl SessionAttrs {
    /// What the server is, if that is not what is wanted.
    async fn mismatch(self, link: Link<'_, Postgres>) -> sqlx::Result<Option<&'static str>> {
        if self == Self::Any {
            return Ok(None);
        }
        let begin = session::begin_sql(link.config, link.session, false, None);
        let ask = "SELECT pg_is_in_recovery(), current_setting('transaction_read_only')::boolean";
        let row = session::last_row(link.connection, format!("{begin} {ask}; ROLLBACK")).await?;
        let (is_standby, is_read_only): (bool, bool) = (row.try_get(0)?, row.try_get(1)?);
        Ok(match self {
            Self::Any => None,
            Self::ReadWrite => is_read_only.then_some("read-only"),
            Self::ReadOnly => (!is_read_only).then_some("writable"),
            Self::Primary => is_standby.then_some("a standby"),
            Self::Standby | Self::PreferStandby => (!is_standby).then_some("a primary"),
        })
    }
}
