//! Gets the schema of a SQLite datasource, and the scripts that set it up in memory.

use std::rc::Rc;

use toolwright_plan::{Driver, Part, Script, SqliteLocation, Template};

#[cfg(feature = "sqlite")]
use super::analyser::Schema;
use crate::engine::Mode;
#[cfg(not(feature = "sqlite"))]
use crate::engine::answerer::Unchecked;
use crate::engine::answerer::{Answerer, Unusable};
use crate::engine::schema_files::{read_schema, read_seed};
use crate::input::tree::Text;
use crate::resources::DatasourceEntry;
use crate::resources::scripts::{self, Placed};
#[cfg(feature = "sqlite")]
use crate::sql::SqlFault;
use crate::{Diagnostic, Files, Report};

/// From `schema` and `seed`. The scripts are given only if the URL can turn out to be `sqlite::memory:`.
pub(crate) fn from_files(
    entry: &DatasourceEntry,
    mode: &Mode,
    files: &mut Files,
    report: &mut Report,
) -> (Rc<dyn Answerer>, Vec<Script>) {
    let faults = report.faults();
    let in_memory = entry.url.as_ref().is_some_and(|url| may_be_memory(url));
    let mut placed = read_schema(entry, Driver::Sqlite, files, report).scripts;
    for named in &entry.seed {
        if !in_memory {
            let fault = Diagnostic::warning(
                "`seed` has no effect, since it fills only an in-memory database",
            );
            report.push(
                fault
                    .at(named.span())
                    .help("use `url: \"sqlite::memory:\"`, or remove `seed`"),
            );
            break;
        } else if scripts::is_database(&named.path()) {
            let fault = Diagnostic::error(format!("`seed` takes SQL, and `{named}` is a database"));
            report.push(
                fault
                    .at(named.span())
                    .help("make it the `url`, or write it out with `.dump`"),
            );
        } else {
            placed.extend(read_seed(named, entry, files, report));
        }
    }
    if report.faults() > faults {
        return (Rc::new(Unusable(None)), Vec::new());
    }
    if let Mode::Editor(kept) = mode {
        let applied = kept.get_or_make(
            entry,
            &placed,
            |_| true,
            || {
                let mut faults = Report::default();
                (apply(entry, placed.clone(), &mut faults).0, faults)
            },
        );
        let (answerer, faults) = &*applied;
        for fault in faults.diagnostics() {
            report.push(fault.clone());
        }
        // An editor runs no tool, and so needs no scripts.
        return (Rc::clone(answerer), Vec::new());
    }
    let (answerer, setup) = apply(entry, placed, report);
    (answerer, if in_memory { setup } else { Vec::new() })
}

fn may_be_memory(url: &Template) -> bool {
    let known = url.0.iter().map_while(|part| {
        if let Part::Text(text) = part {
            Some(text.as_str())
        } else {
            None
        }
    });
    let is_whole = known.clone().count() == url.0.len();
    let known: String = known.collect();
    SqliteLocation::is_memory(&known) || (!is_whole && known.contains('?'))
}

/// From the database that the URL names, which a build must not depend on.
pub(crate) fn from_own_file(
    entry: &DatasourceEntry,
    mode: &Mode,
    files: &mut Files,
) -> Option<Rc<dyn Answerer>> {
    let url = entry
        .url
        .as_ref()
        .filter(|_| !matches!(mode, Mode::Build))?;
    let text = url
        .resolve()
        .ok()
        .filter(|url| Driver::of_url(url) == Some(Driver::Sqlite))?;
    let location = SqliteLocation::find(&text, Some(&entry.base()));
    if let Ok(SqliteLocation::File(path)) = &location {
        files.stamp(path);
    }
    let why = match location {
        _ if entry.driver.is_some_and(|driver| driver != Driver::Sqlite) => return None,
        Ok(SqliteLocation::Memory) => return None,
        #[cfg(feature = "sqlite")]
        Ok(SqliteLocation::File(path)) => match Schema::open(path) {
            Ok(schema) => return Some(Rc::new(schema)),
            Err(why) => why,
        },
        #[cfg(not(feature = "sqlite"))]
        Ok(SqliteLocation::File(_)) => return Some(turned_off(entry)),
        Err(why) => why,
    };
    let fault = Diagnostic::error(why).at(&url.span);
    Some(Rc::new(Unusable(Some(fault))))
}

#[cfg(feature = "sqlite")]
fn apply(
    _: &DatasourceEntry,
    placed: Vec<Placed>,
    report: &mut Report,
) -> (Rc<dyn Answerer>, Vec<Script>) {
    match from_scripts(placed, report) {
        Some((schema, setup)) => (Rc::new(schema), setup),
        None => (Rc::new(Unusable(None)), Vec::new()),
    }
}

/// The schema that scripts make, and those scripts as they can be replayed.
#[cfg(feature = "sqlite")]
pub fn from_scripts(mut placed: Vec<Placed>, report: &mut Report) -> Option<(Schema, Vec<Script>)> {
    let take = |one: &mut Placed| Script {
        name: one.script.name.clone(),
        sql: std::mem::take(&mut one.script.sql),
    };
    let mut setup: Vec<_> = placed.iter_mut().map(take).collect();
    match Schema::from_scripts(&mut setup) {
        Ok(schema) => {
            for (
                index,
                SqlFault {
                    message,
                    range,
                    help,
                },
            ) in schema.left_out.iter().cloned()
            {
                let span = placed[index].span(range.unwrap_or_default());
                report.push(Diagnostic::warning(message).at(&span).maybe_help(help));
            }
            Some((schema, setup))
        }
        Err((index, fault)) => {
            let error = Diagnostic::error(fault.message).maybe_help(fault.help);
            let first_line = || 0..setup[index].sql.lines().next().map_or(0, str::len);
            report.push(match placed.get(index) {
                Some(placed) => error.at(&placed.span(fault.range.unwrap_or_else(first_line))),
                None => error,
            });
            None
        }
    }
}

#[cfg(not(feature = "sqlite"))]
fn apply(
    entry: &DatasourceEntry,
    placed: Vec<Placed>,
    _: &mut Report,
) -> (Rc<dyn Answerer>, Vec<Script>) {
    (
        turned_off(entry),
        placed.into_iter().map(|one| one.script).collect(),
    )
}

#[cfg(not(feature = "sqlite"))]
fn turned_off(entry: &DatasourceEntry) -> Rc<dyn Answerer> {
    Rc::new(Unchecked(
        Diagnostic::warning(
            "SQLite is turned off in the generator, so this SQL is not checked and its rows are JSON objects",
        )
        .at(&entry.span)
        .help("turn on the `sqlite` feature of toolwright-codegen"),
    ))
}

#[cfg(feature = "sqlite")]
pub(crate) fn definitions(named: &Text) -> Result<Placed, String> {
    let script = Schema::open(named.path())?.script();
    let source = crate::Source::new(named.path(), &script.sql);
    Ok(Placed::new(
        Script {
            name: named.trim().to_owned(),
            ..script
        },
        source,
    ))
}

#[cfg(not(feature = "sqlite"))]
pub(crate) fn definitions(named: &Text) -> Result<Placed, String> {
    Err(format!(
        "`{named}` is a database, which toolwright-codegen reads only with its `sqlite` feature"
    ))
}
