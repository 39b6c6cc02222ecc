//! Refuses a login that can do more than read, or that something else uses too.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use toolwright_plan::{DatabaseRef, Driver, StoreProvider, Template};

use super::{Powers, Reader};
use crate::core::resources::Resources;
use crate::source::sql::{Clock, Datasource, SqlSource};
use crate::{Error, Registry, Result};

/// Grants can change, so a login is judged again after this long.
const TRUSTED_FOR: Duration = Duration::from_secs(60);

/// Who connects to which servers. A role belongs to a whole server, so the database is no part of it.
pub(crate) struct Login {
    driver: Driver,
    user: String,
    addresses: Vec<(String, u16)>,
}

impl Login {
    #[cfg(feature = "_sql-server")]
    pub fn new<'a>(
        driver: Driver,
        user: &str,
        hosts: impl Iterator<Item = (&'a str, u16)>,
    ) -> Self {
        let address = |(host, port): (&str, u16)| {
            let is_local = ["127.0.0.1", "::1", "[::1]"].contains(&host) || host.starts_with('/');
            let host = if is_local { "localhost" } else { host };
            (host.to_ascii_lowercase(), port)
        };
        Self {
            driver,
            user: user.to_owned(),
            addresses: hosts.map(address).collect(),
        }
    }

    fn is(&self, other: &Self) -> bool {
        (self.driver, &self.user) == (other.driver, &other.user)
            && self
                .addresses
                .iter()
                .any(|own| other.addresses.contains(own))
    }
}

/// A datasource's reader, and when its login was last found fit.
pub(crate) struct VettedReader {
    pub reader: Box<dyn Reader>,
    vetted_at: Mutex<Option<Instant>>,
}

impl VettedReader {
    pub fn new(reader: Box<dyn Reader>) -> Self {
        Self {
            reader,
            vetted_at: Mutex::default(),
        }
    }

    /// Fails unless the login of the datasource `name` is its own, and can only read.
    pub(super) async fn require_fit(
        &self,
        name: &str,
        resources: &Resources,
        registry: &Registry,
        clock: Clock,
    ) -> Result<()> {
        let vetted_at = || {
            self.vetted_at
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
        };
        if vetted_at().is_some_and(|then| then.elapsed() < TRUSTED_FOR) {
            return Ok(());
        }
        let Some(login) = self.reader.login() else {
            return Ok(());
        };
        let started = Instant::now();
        let mut others = other_logins(name, resources, registry).into_iter();
        let sharer = others.find(|(_, other)| other.is(&login));
        // What the login can do is said first, since the remedy for that mends both.
        let powers = self.reader.powers(clock).await;
        if let Ok(Powers { excess, remedy }) = &powers
            && !excess.is_empty()
        {
            return Err(Error::denied(format_args!(
                "a model's SQL needs a login that can only read, and that of `{name}` {}\n\
                 help: make one with this SQL, and put it in the datasource's `url`\n\n{remedy}",
                excess.join("; it ")
            )));
        }
        if let Some((other, _)) = sharer {
            return Err(Error::denied(format_args!(
                "`{name}` shares its login with {other}, whose sessions a model's statement could see and end; \
                 give the query tool's datasource a login of its own"
            )));
        }
        powers?;
        *vetted_at() = Some(started);
        Ok(())
    }
}

/// The login of all else that connects to a server, each with words for what that is.
fn other_logins(name: &str, resources: &Resources, registry: &Registry) -> Vec<(String, Login)> {
    let at_url = |url: &Template| Datasource::url(url.resolve().ok()?).login();
    let mut logins = Vec::new();
    let registered = registry.registered().names::<Datasource>();
    for other in registered.iter().filter(|other| *other != name) {
        let datasource = registry.registered().get::<Datasource>(other);
        let login = datasource.and_then(|datasource| datasource.login());
        logins.extend(login.map(|login| (format!("the datasource `{other}`"), login)));
    }
    let bundles = registry.bundles();
    for bundle in bundles.iter().map(|bundle| &**bundle).chain([resources]) {
        for (other, declared) in &bundle.plan.datasources {
            if other != name && !registered.contains(other) {
                let login = declared.url.as_ref().and_then(at_url);
                logins.extend(login.map(|login| (format!("the datasource `{other}`"), login)));
            }
        }
        for (other, store) in &bundle.plan.vectorstores {
            if store.provider == StoreProvider::Pgvector {
                let login = store.url.as_ref().and_then(at_url);
                logins.extend(login.map(|login| (format!("the vector store `{other}`"), login)));
            }
        }
    }
    for tool in registry.list() {
        if let Some(source) = tool.source::<SqlSource>()
            && let DatabaseRef::Inline(declared) = &source.database
        {
            let login = declared.url.as_ref().and_then(at_url);
            logins.extend(login.map(|login| (format!("the tool `{}`", tool.name()), login)));
        }
    }
    logins
}
