//! A database that tools run on: a URL that is opened at first use, or the application's own pool.

use std::fmt;
use std::path::PathBuf;
#[cfg(feature = "query")]
use std::sync::Arc;
use std::sync::OnceLock;

use secrecy::{ExposeSecret, SecretString};
use toolwright_plan::{self as plan, Driver, SqliteLocation};

use super::backend::{self, Backend};
#[cfg(feature = "query")]
use super::query::{Login, VettedReader};
use crate::{Registry, Result};

/// What [`Registry::register_datasource`] takes. It is made from a URL, or from a pool: see
/// [`sqlx_0_9`](crate::sqlx_0_9).
pub struct Datasource {
    kind: DatasourceKind,
    read_only: bool,
    max_connections: Option<u32>,
    #[cfg(all(feature = "postgres", feature = "vector"))]
    spare: OnceLock<Option<Box<Self>>>,
    #[cfg(feature = "query")]
    reader: OnceLock<Arc<VettedReader>>,
}

pub(crate) enum DatasourceKind {
    Url {
        url: SecretString,
        base: Option<PathBuf>,
        opened: OnceLock<Box<dyn Backend>>,
    },
    #[cfg_attr(not(feature = "_sqlx"), expect(dead_code))]
    Pool(Box<dyn Backend>),
}

impl Datasource {
    /// The database at a URL. Nothing is opened until a tool needs it.
    pub fn url(url: impl AsRef<str>) -> Self {
        Self::of(DatasourceKind::Url {
            url: url.as_ref().trim().into(),
            base: None,
            opened: OnceLock::new(),
        })
    }

    /// Refuses writes, even if resources.yaml allows them.
    #[must_use]
    pub fn read_only(self) -> Self {
        Self {
            read_only: true,
            ..self
        }
    }

    /// How many connections to a URL may be open at once, instead of what resources.yaml says. At least one is.
    #[must_use]
    pub fn max_connections(self, connections: u32) -> Self {
        Self {
            max_connections: Some(connections),
            ..self
        }
    }

    pub(crate) fn of(kind: DatasourceKind) -> Self {
        Self {
            kind,
            read_only: false,
            max_connections: None,
            #[cfg(all(feature = "postgres", feature = "vector"))]
            spare: OnceLock::new(),
            #[cfg(feature = "query")]
            reader: OnceLock::new(),
        }
    }

    pub(super) fn relative_to(mut self, folder: Option<PathBuf>) -> Self {
        if let DatasourceKind::Url { base, .. } = &mut self.kind {
            *base = folder;
        }
        self
    }

    pub(super) fn is_read_only(&self) -> bool {
        self.read_only
    }

    /// Whether it was made from a URL that passes `test`.
    #[cfg(all(feature = "postgres", feature = "vector"))]
    pub(super) fn has_url(&self, test: impl FnOnce(&str) -> bool) -> bool {
        match &self.kind {
            DatasourceKind::Url { url, .. } => test(url.expose_secret()),
            DatasourceKind::Pool(_) => false,
        }
    }

    /// A second pool of the same database, for a caller that already holds a connection of this one.
    #[cfg(all(feature = "postgres", feature = "vector"))]
    pub(super) fn spare(&self) -> &Self {
        let make = || {
            let spare = match &self.kind {
                DatasourceKind::Url { url, .. } => Self::url(url.expose_secret()),
                DatasourceKind::Pool(backend) => {
                    let server = (&**backend as &dyn std::any::Any)
                        .downcast_ref::<super::Server<sqlx::Postgres>>()?;
                    Self::of(DatasourceKind::Pool(Box::new(server.spare_of_app_pool()?)))
                }
            };
            Some(Box::new(Self {
                max_connections: self.max_connections,
                ..spare
            }))
        };
        self.spare.get_or_init(make).as_deref().unwrap_or(self)
    }

    /// Whether both were made from one URL, which leads both to the same server or file.
    pub(super) fn has_address_of(&self, other: &Self) -> bool {
        let (
            DatasourceKind::Url { url, base, .. },
            DatasourceKind::Url {
                url: other_url,
                base: other_base,
                ..
            },
        ) = (&self.kind, &other.kind)
        else {
            return false;
        };
        let url = url.expose_secret();
        if url != other_url.expose_secret() {
            return false;
        }
        if Driver::of_url(url) != Some(Driver::Sqlite) {
            return true;
        }
        // A relative path starts from a folder of each one's own, and a database in memory has no address.
        let file = |base: &Option<PathBuf>| match SqliteLocation::find(url, base.as_deref()) {
            Ok(SqliteLocation::File(path)) => path.canonicalize().ok(),
            Ok(SqliteLocation::Memory) | Err(_) => None,
        };
        file(base).is_some_and(|own| Some(own) == file(other_base))
    }

    /// The first declaration that uses a URL gives it its scripts and its size. A failure is not kept.
    pub(super) fn backend(&self, declared: Option<&plan::Datasource>) -> Result<&dyn Backend> {
        let (url, base, opened) = match &self.kind {
            DatasourceKind::Pool(backend) => return Ok(&**backend),
            DatasourceKind::Url { url, base, opened } => (url.expose_secret(), base, opened),
        };
        if let Some(backend) = opened.get() {
            return Ok(&**backend);
        }
        let mut declared = plan::Datasource {
            base: base.clone(),
            ..declared.cloned().unwrap_or_default()
        };
        declared.max_connections = self.max_connections.or(declared.max_connections);
        let backend = backend::open(url, declared)?;
        Ok(&**opened.get_or_init(|| backend))
    }
}

#[cfg(feature = "query")]
impl Datasource {
    /// What runs the statements of its `query` tools.
    pub(super) fn reader(&self, declared: Option<&plan::Datasource>) -> Result<Arc<VettedReader>> {
        if let Some(reader) = self.reader.get() {
            return Ok(reader.clone());
        }
        let of_file = declared.and_then(|declared| declared.max_connections);
        let connections = backend::pool_size(self.max_connections.or(of_file));
        let Some(reader) = self.backend(declared)?.reader(connections) else {
            return Err(crate::Error::denied(
                "a model's SQL needs connections of its own, so register its datasource by a URL, and not as a pool",
            ));
        };
        let reader = self
            .reader
            .get_or_init(|| Arc::new(VettedReader::new(reader)));
        Ok(reader.clone())
    }

    /// Its login, if it is a server's. It opens nothing.
    pub(super) fn login(&self) -> Option<Login> {
        match &self.kind {
            DatasourceKind::Pool(backend) => backend.login(),
            DatasourceKind::Url { url, .. } => {
                let backend = backend::open(url.expose_secret(), plan::Datasource::default());
                backend.ok()?.login()
            }
        }
    }
}

impl From<&str> for Datasource {
    fn from(url: &str) -> Self {
        Self::url(url)
    }
}

impl From<&String> for Datasource {
    fn from(url: &String) -> Self {
        Self::url(url)
    }
}

impl From<String> for Datasource {
    fn from(url: String) -> Self {
        Self::url(url)
    }
}

/// Leaves out the URL, which may hold a password.
impl fmt::Debug for Datasource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Datasource")
            .field("read_only", &self.read_only)
            .finish_non_exhaustive()
    }
}

impl Registry {
    /// Says which database a datasource's name stands for, in place of its `url` in resources.yaml.
    /// The rest of that entry still holds: `read_only`, `settings`, and for `sqlite::memory:` the schema and seed.
    ///
    /// It takes a URL, the application's own pool (see [`sqlx_0_9`](crate::sqlx_0_9)) or a [`Datasource`].
    /// A faulty URL is reported by the first call that uses it.
    pub fn register_datasource(&self, name: &str, datasource: impl Into<Datasource>) {
        if self.registered().insert(name, datasource.into()) {
            tracing::warn!("the datasource `{name}` was already registered, and is replaced");
        }
    }
}
