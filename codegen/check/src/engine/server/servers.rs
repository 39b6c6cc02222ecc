//! Gets a datasource its server: the one at its `url`, a scratch database, or a throw-away server.

use std::hash::{BuildHasher, RandomState};
use std::sync::{Mutex, MutexGuard, PoisonError};

use toolwright_plan::Driver;

use super::{Dialer, LiveServer, ServerEngine};
use crate::Diagnostic;
use crate::resources::DatasourceEntry;

/// Whether `url` is one of PostgreSQL's or MySQL's.
pub fn is_server_url(url: &str) -> bool {
    engine_of_url(url).is_some()
}

fn engine_of_url(url: &str) -> Option<&'static dyn ServerEngine> {
    super::of(Driver::of_url(url)?)
}

/// A database that is made for one `schema` on the server of `--scratch-url`, and dropped afterwards.
#[derive(Clone)]
pub(crate) struct ScratchDatabase {
    /// The server's URL.
    pub url: String,
    /// The database's name, which needs no quotes.
    pub name: String,
}

impl ScratchDatabase {
    /// The error when one cannot be made for `datasource`.
    pub fn unusable(datasource: &DatasourceEntry, why: &str) -> Diagnostic {
        Diagnostic::error(format!(
            "cannot make a database on the server of `--scratch-url`: {why}"
        ))
        .at(&datasource.span)
    }
}

/// The servers that one run of the command can reach.
pub struct Servers {
    dialer: Box<dyn Dialer>,
    /// The servers on which databases may be made.
    scratch_urls: Vec<String>,
    made: Mutex<Vec<ScratchDatabase>>,
}

impl Servers {
    /// If there are `scratch_urls`, call [`Self::drop_scratch_databases`] at the end.
    pub fn new(dialer: impl Dialer + 'static, scratch_urls: Vec<String>) -> Self {
        Self {
            dialer: Box::new(dialer),
            scratch_urls,
            made: Mutex::default(),
        }
    }

    /// Connects to `url`. The error holds no part of it that may be secret.
    pub fn connect(&self, url: &str) -> Result<LiveServer, String> {
        let engine =
            engine_of_url(url).ok_or("its URL starts with neither `postgres://` nor `mysql://`")?;
        engine.connect(url, &*self.dialer)
    }

    /// A new database that has the datasource's `schema` or, if it has none, the database at its `url`.
    pub fn open(&self, datasource: &DatasourceEntry) -> Result<LiveServer, Diagnostic> {
        if datasource.scripts.is_empty() {
            self.at_url(datasource)
        } else {
            self.with_schema(datasource)
        }
    }

    /// A new database that has the datasource's `schema`: a scratch one, or else a throw-away server's.
    pub fn with_schema(&self, datasource: &DatasourceEntry) -> Result<LiveServer, Diagnostic> {
        if let Some((url, admin)) = self.scratch_server(datasource)? {
            // Each `RandomState` has random keys, so two runs on one server get different names.
            let name = format!("toolwright_scratch_{:x}", RandomState::new().hash_one(url));
            let scratch = ScratchDatabase {
                url: url.to_owned(),
                name,
            };
            // It is noted first, so that it is dropped even if a signal comes while it is being made.
            self.made().push(scratch.clone());
            return admin
                .server
                .make_scratch(&scratch, datasource, &*self.dialer);
        }
        let Some(engine) = datasource.driver.and_then(super::of) else {
            let fault = Diagnostic::error("this datasource names no server's `driver`");
            return Err(fault.at(&datasource.span));
        };
        match engine.start_throwaway(datasource, Some(&*self.dialer)) {
            Some(started) => started,
            None => Err(engine.programs().not_found(datasource)),
        }
    }

    fn at_url(&self, datasource: &DatasourceEntry) -> Result<LiveServer, Diagnostic> {
        let name = datasource.name.as_deref().unwrap_or_default();
        let Some(url) = &datasource.url else {
            return Err(Diagnostic::error(format!("`{name}` has no `url`, so there is no server to ask"))
                .at(&datasource.span)
                .help("add `schema: FOLDER` or `url: ${DATABASE_URL}`; a datasource that the application registers still goes first"));
        };
        let refuse = |why: String| {
            Diagnostic::error(format!("cannot connect to `{name}`: {why}")).at(&url.span)
        };
        let url = url
            .resolve()
            .map_err(|missing| refuse(missing.to_string()))?;
        if let (Some(declared), Some(found)) = (datasource.driver, Driver::of_url(&url))
            && declared != found
        {
            return Err(refuse(format!(
                "it is declared as {declared}, but its URL is for {found}"
            )));
        }
        let server = self.connect(&url).map_err(refuse)?;
        datasource.demand_version("the server at `url`", server.version())?;
        Ok(server)
    }

    /// The first scratch server of the datasource's driver and version, with its URL. `None` if none has that driver.
    fn scratch_server(
        &self,
        datasource: &DatasourceEntry,
    ) -> Result<Option<(&str, LiveServer)>, Diagnostic> {
        let mut unsuited = None;
        for url in &self.scratch_urls {
            if Driver::of_url(url) != datasource.driver {
                continue;
            }
            let server = self
                .connect(url)
                .map_err(|why| ScratchDatabase::unusable(datasource, &why))?;
            match datasource.demand_version("the server of `--scratch-url`", server.version()) {
                Ok(()) => return Ok(Some((url, server))),
                Err(fault) => unsuited = Some(fault),
            }
        }
        match unsuited {
            Some(fault) => Err(fault),
            None => Ok(None),
        }
    }

    fn made(&self) -> MutexGuard<'_, Vec<ScratchDatabase>> {
        self.made.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether there is a scratch database to drop.
    pub fn has_scratch_databases(&self) -> bool {
        !self.made().is_empty()
    }

    /// Drops the databases that were made, and gives a message for each that could not be dropped.
    pub fn drop_scratch_databases(&self) -> Vec<String> {
        let made = std::mem::take(&mut *self.made());
        let mut failures = Vec::new();
        for ScratchDatabase { url, name } in made {
            let dropped = self
                .connect(&url)
                .and_then(|mut admin| admin.server.drop_scratch(&name));
            if let Err(why) = dropped {
                failures.push(format!("cannot drop the database `{name}`: {why}"));
            }
        }
        failures
    }
}
