//! An entry of `datasources`, or a sql tool's own `url`.

use std::path::PathBuf;

use toolwright_plan::{Datasource, Driver, Script, Template};

use crate::tree::Text;
use crate::{Span, Spanned};

/// A datasource as it was written. `Text::path` finds the files that it names.
#[derive(Clone, Debug)]
pub struct DatasourceEntry {
    /// Its key in `datasources`; `None` for a tool's own `url`.
    pub name: Option<String>,
    /// Where that key or `url` is.
    pub span: Span,
    /// `url`.
    pub url: Option<Spanned<Template>>,
    /// `driver`, or else what the URL's scheme (or that of its variable's default) says.
    pub driver: Option<Driver>,
    /// `schema`: files or folders.
    pub schema: Vec<Text>,
    /// `seed`.
    pub seed: Vec<Text>,
    /// `lock`.
    pub lock: Option<Text>,
    /// Where `read_only: true` is, if it is.
    pub read_only: Option<Span>,
    /// `max_connections`.
    pub max_connections: Option<u32>,
    /// Whether a mistake in it was reported. Say nothing more about it then.
    pub broken: bool,
}

impl DatasourceEntry {
    /// The folder of the file that holds the entry.
    pub fn base(&self) -> PathBuf {
        let folder = self.span.source().folder();
        std::path::absolute(folder.join(".")).unwrap_or_else(|_| folder.to_owned())
    }

    /// The plan's datasource, with the scripts that set up an in-memory database.
    pub fn plan(&self, setup: Vec<Script>) -> Datasource {
        Datasource {
            url: self.url.as_ref().map(|url| url.value.clone()),
            driver: self.driver,
            setup,
            read_only: self.read_only.is_some(),
            max_connections: self.max_connections,
            base: Some(self.base()),
        }
    }
}
