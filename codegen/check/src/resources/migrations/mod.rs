//! Reads a datasource's `schema` as its migration runner would.

mod beforehand;
mod choice;
mod flyway;
mod folder;
mod order;
mod placeholders;
mod runners;
mod sections;
mod template;
mod unseen;
mod versions;

use toolwright_plan::{Driver, Script};

pub(super) use self::runners::NAMES;
pub use self::runners::{RUNNERS, Runner};

use self::choice::Migration;
use self::folder::Folder;
use self::versions::natural_key;
use super::DatasourceEntry;
use super::scripts::{self, Placed};
use crate::input::tree::Text;
use crate::{Files, Report};

/// What has been read of a datasource's `schema`.
#[derive(Clone, Debug, Default)]
pub struct Migrations {
    /// In the order in which they apply, after what the runner makes beforehand.
    pub scripts: Vec<Placed>,
    /// The runner that is named, or each one that could have written a folder.
    pub runners: Vec<&'static Runner>,
    /// The SQL files of its folders that do not run.
    pub left_out: Vec<String>,
}

impl Migrations {
    /// Reads all that `entry` has under `schema`. `definitions` gives the script of a SQLite database.
    pub(crate) fn read(
        entry: &DatasourceEntry,
        driver: Driver,
        definitions: fn(&Text) -> Result<Placed, String>,
        files: &mut Files,
        report: &mut Report,
    ) -> Self {
        let mut all = Self::default();
        let mut folders = Vec::new();
        for named in &entry.schema {
            if driver == Driver::Sqlite && scripts::is_database(&named.path()) {
                all.add_all(&std::mem::take(&mut folders), entry, report);
                files.watch(&named.path());
                all.scripts
                    .extend(definitions(named).map_err(|why| report.error(named.span(), why)));
            } else {
                folders.extend(Folder::read(named, driver, files, report));
            }
        }
        all.add_all(&folders, entry, report);
        let made = beforehand::scripts(&all, entry, driver);
        all.scripts.splice(0..0, made);
        all
    }

    /// Reads one of `entry`'s seeds, which no runner applies.
    pub(crate) fn seed(
        named: &Text,
        entry: &DatasourceEntry,
        files: &mut Files,
        report: &mut Report,
    ) -> Vec<Placed> {
        let mut all = Self::default();
        if let Some(folder) = Folder::read(named, Driver::Sqlite, files, report) {
            all.add(&folder, Some(runners::PLAIN), entry, report);
        }
        all.scripts
    }

    /// Adds one folder after the other, but for Flyway's locations, whose versions make one sequence.
    fn add_all(&mut self, folders: &[Folder], entry: &DatasourceEntry, report: &mut Report) {
        let may_be_flyway = entry
            .migrations
            .is_none_or(|runner| runner.name == "flyway");
        for group in folders
            .chunk_by(|a, b| may_be_flyway && flyway::is_location(a) && flyway::is_location(b))
        {
            // Folders that each count from 1 have a history of their own.
            let joined = (group.len() > 1).then(|| Folder::joined(group));
            match joined.filter(|joined| flyway::order(joined).is_ok()) {
                Some(joined) => self.add(&joined, entry.migrations, entry, report),
                None => group
                    .iter()
                    .for_each(|folder| self.add(folder, entry.migrations, entry, report)),
            }
        }
    }

    fn add(
        &mut self,
        folder: &Folder,
        runner: Option<&'static Runner>,
        entry: &DatasourceEntry,
        report: &mut Report,
    ) {
        let reading = match choice::reading(folder, runner) {
            Ok(reading) => reading,
            Err(fault) => return report.push(fault.at(folder.named.span())),
        };
        if runner.is_none() {
            unseen::warn(folder, &reading, report);
        }
        self.left_out
            .extend(reading.left_out(folder).map(|file| file.shown.clone()));
        let is_reordered = !reading
            .steps
            .is_sorted_by_key(|step| natural_key(&step.file.path));
        let (start, mut previous) = (reading.start(), None);
        for Migration { file, sql } in reading.steps {
            let Ok(source) = file.source.clone().map_err(|fault| report.push(fault)) else {
                continue;
            };
            let mut placed = Placed::new(
                Script {
                    name: file.shown.clone(),
                    sql,
                },
                source,
            );
            placed.start = start.clone();
            placed.follows = previous
                .replace(file.shown.clone())
                .filter(|_| is_reordered);
            placeholders::fill(&mut placed, &reading.runners, folder, entry);
            self.scripts.push(placed);
        }
        for runner in reading.runners {
            if !self.runners.contains(&runner) {
                self.runners.push(runner);
            }
        }
    }
}
