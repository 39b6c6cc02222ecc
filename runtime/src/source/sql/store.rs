//! The database of a pgvector store: a datasource's connections, and its settings for one caller.

use std::any::Any;
use std::sync::Arc;

use sqlx::Postgres;
use toolwright_plan::{self as plan, DatabaseRef, Driver};

use super::flow::SharedTransaction;
use super::opening::{open, opened};
use super::policies::PolicyGuard;
use super::server::url::ServerUrl;
use super::server::{Fault, Mode, PooledConnection, Server, SqlDialect};
use super::transaction::{self, Settings};
use super::{Clock, Datasource, at};
use crate::core::resources::Resources;
use crate::{Error, Result, ToolContext};

/// Where one call of a store runs.
pub(crate) struct StoreDatabase {
    server: Server<Postgres>,
    settings: Settings,
    has_tenants: bool,
    read_only: bool,
}

impl StoreDatabase {
    /// That of a store with `datasource: name`. It connects to nothing.
    pub fn named(name: &str, resources: &Resources, cx: &ToolContext) -> Result<Self> {
        let (database, declared) = (
            DatabaseRef::Named(name.to_owned()),
            resources.plan.datasources.get(name),
        );
        let datasource: Arc<Datasource> = match cx.registry().registered().get(name) {
            Some(registered) => registered,
            None => open(&database, resources, cx.registry())?,
        };
        let mut found =
            Self::new(&datasource, declared, cx).map_err(|error| at(&database, error))?;
        found.read_only =
            datasource.is_read_only() || declared.is_some_and(|declared| declared.read_only);
        Ok(found)
    }

    /// That of a store with a `url`. A datasource with the same login gives it its settings, and with the very same
    /// URL its connections too.
    pub fn at_url(url: &str, resources: &Resources, cx: &ToolContext) -> Result<Self> {
        let declares_url = |declared: &plan::Datasource| {
            declared
                .url
                .as_ref()
                .is_some_and(|own| own.resolve().is_ok_and(|own| is_same(&own, url)))
        };
        let mut chosen: Option<(&String, &plan::Datasource)> = None;
        for (name, declared) in &resources.plan.datasources {
            let registered = cx.registry().registered().get::<Datasource>(name);
            let is_registered_there =
                registered.is_some_and(|registered| registered.has_url(|own| is_same(own, url)));
            if !declares_url(declared) && !is_registered_there {
                continue;
            }
            match chosen {
                None => chosen = Some((name, declared)),
                Some((_, first))
                    if declared.settings.is_empty() || declared.settings == first.settings => {}
                // One without settings, such as an administrator's, must not take the tenants' place.
                Some((_, first)) if first.settings.is_empty() => chosen = Some((name, declared)),
                Some((first, _)) => {
                    return Err(Error::failed(format_args!(
                        "its `url` is that of the datasources `{first}` and `{name}`, whose `settings` differ; \
                         name one of them with `datasource` in place of `url`"
                    )));
                }
            }
        }
        let has_this_url = |declared: &plan::Datasource| {
            declared
                .url
                .as_ref()
                .is_some_and(|own| own.resolve().is_ok_and(|own| own == url))
        };
        let pool_of = chosen
            .filter(|(_, declared)| has_this_url(declared))
            .map(|(name, _)| name);
        Self::new(
            &opened(resources, pool_of, url, None),
            chosen.map(|(_, declared)| declared),
            cx,
        )
    }

    fn new(
        datasource: &Datasource,
        declared: Option<&plan::Datasource>,
        cx: &ToolContext,
    ) -> Result<Self> {
        // A flow holds a connection while it waits for the store. With enough flows, the pool would have none left.
        let datasource = match SharedTransaction::of(cx) {
            Some(_) => datasource.spare(),
            None => datasource,
        };
        let backend = datasource.backend(declared)?;
        let Some(server) = (backend as &dyn Any).downcast_ref::<Server<Postgres>>() else {
            let driver = backend.driver();
            return Err(Error::unavailable(format_args!(
                "it is a {driver} database, and pgvector needs PostgreSQL"
            )));
        };
        Ok(Self {
            server: server.clone(),
            settings: transaction::settings(declared, cx)?,
            has_tenants: declared.is_some_and(plan::Datasource::has_tenants),
            read_only: false,
        })
    }

    pub fn require_writable(&self) -> Result<()> {
        if self.read_only {
            Err(Error::denied("its datasource is read-only"))
        } else {
            Ok(())
        }
    }

    /// A transaction that has the settings. `guard` is `None` for a tool that says `bypass_policies`.
    pub async fn begin(
        &self,
        mode: Mode,
        guard: Option<&PolicyGuard>,
        clock: &Clock,
    ) -> Result<PooledConnection<Postgres>> {
        if mode.writes() {
            self.require_writable()?;
        }
        let mut pooled = self.server.begin(mode, None, clock).await?;
        if self.settings.is_empty() {
            return Ok(pooled);
        }
        let guard = if self.has_tenants { guard } else { None };
        let Err(fault) = Postgres::set(pooled.link(), &self.settings, guard).await else {
            return Ok(pooled);
        };
        pooled.roll_back().await;
        Err(match fault {
            Fault::Result(error) => error,
            Fault::Driver(error) | Fault::Stale(error) => pooled.error(&error, false),
        })
    }
}

/// Whether two URLs of PostgreSQL are the same login to the same database, whatever their other options.
fn is_same(one: &str, other: &str) -> bool {
    login_of(one).is_some_and(|login| Some(login) == login_of(other))
}

#[derive(PartialEq)]
struct Login {
    user: Option<String>,
    database: Option<String>,
    hosts: Vec<(String, u16)>,
}

fn login_of(url: &str) -> Option<Login> {
    if Driver::of_url(url) != Some(Driver::Postgres) {
        return None;
    }
    let mut url = ServerUrl::parse(url.trim(), Driver::Postgres).ok()?;
    let user = url.take(&["user"]);
    let database = url.take(&["dbname", "database"]).or(user.clone());
    let mut hosts = Vec::new();
    for (host, port) in url.take_hosts().ok()? {
        let is_loopback = ["127.0.0.1", "::1", "[::1]"].contains(&host.as_str());
        let host = if is_loopback {
            "localhost".to_owned()
        } else {
            host.to_ascii_lowercase()
        };
        hosts.push((host, port.unwrap_or(5432)));
    }
    Some(Login {
        user,
        database,
        hosts,
    })
}
