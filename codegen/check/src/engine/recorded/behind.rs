//! Says that a lock file is behind, and what to do about that.

use crate::engine::lock::COMMAND;
use crate::engine::server::ServerEngine;
use crate::resources::DatasourceEntry;
use crate::{Diagnostic, Span};

/// Why the lock file has no answer.
pub(super) enum Behind<'a> {
    /// The whole file is of no use. The text completes "the lock file ..".
    File(String),
    /// Only the entry for what is written at this place is missing or out of date.
    Entry(String, &'a Span),
}

impl Behind<'_> {
    /// The warning when a throw-away server has answered in the file's place.
    pub fn warning(&self, datasource: &DatasourceEntry) -> Diagnostic {
        self.diagnostic(datasource, Diagnostic::warning).help(format!(
            "a throw-away server has checked the statements; run `{COMMAND}` and commit the file"
        ))
    }

    /// The error when no server can answer. `startable` is the engine whose programs were looked for, if any were.
    pub fn error(
        &self,
        datasource: &DatasourceEntry,
        startable: Option<&dyn ServerEngine>,
    ) -> Diagnostic {
        let error = self.diagnostic(datasource, Diagnostic::error);
        if datasource.scripts.is_empty() {
            return error.help(format!("run `{COMMAND}` with the database in reach"));
        }
        let scratch =
            format!("`{COMMAND} --scratch-url URL`, with a server on which it may make a database");
        let mut help = match startable.and_then(|engine| engine.advice_for_a_build(datasource)) {
            Some(install) => format!("{install}, or run {scratch}"),
            None => {
                format!("run `{COMMAND}` where the server's programs are installed, or {scratch}")
            }
        };
        if datasource.lock.is_none() {
            help = format!("add `lock: toolwright.lock`; then {help}");
        }
        error.help(help)
    }

    /// The message at its place, without advice.
    pub fn diagnostic(
        &self,
        datasource: &DatasourceEntry,
        level: fn(String) -> Diagnostic,
    ) -> Diagnostic {
        let Some(lock) = &datasource.lock else {
            let name = datasource.name.as_deref().unwrap_or_default();
            return level(format!("there is no server to check the SQL for `{name}`"))
                .at(&datasource.span);
        };
        match self {
            Self::File(why) => level(format!("the lock file `{lock}` {why}")).at(lock.span()),
            Self::Entry(why, span) if datasource.scripts.is_empty() => level(why.clone()).at(span),
            Self::Entry(why, span) => level(format!("`{lock}` is behind: {why}")).at(span),
        }
    }
}
