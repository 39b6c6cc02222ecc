//! Finds the one way to read a folder, or says why there is none.

use std::collections::HashSet;

use toolwright_plan::Driver;

use super::folder::{File, Folder};
use super::runners::{PLAIN, RUNNERS, Runner, Sign};
use crate::Diagnostic;
use crate::resources::scripts::Start;

/// What a folder means to one runner, or to several that agree.
pub struct Interpretation<'a> {
    pub runners: Vec<&'static Runner>,
    pub steps: Vec<Migration<'a>>,
}

/// A file, and the SQL of it that runs.
pub struct Migration<'a> {
    pub file: &'a File,
    pub sql: String,
}

impl Interpretation<'_> {
    /// The files that do not run.
    pub fn left_out<'f>(&self, folder: &'f Folder) -> impl Iterator<Item = &'f File> {
        let run: HashSet<_> = self.steps.iter().map(|step| &step.file.path).collect();
        folder
            .files
            .iter()
            .filter(move |file| !run.contains(&file.path))
    }

    /// The lines that would each name one of its runners.
    pub fn choices(&self) -> String {
        let lines: Vec<_> = self
            .runners
            .iter()
            .map(|runner| format!("`migrations: {}`", runner.name))
            .collect();
        lines.join(" or ")
    }

    /// How its runners start each file.
    pub fn start(&self) -> Start {
        match self
            .runners
            .iter()
            .filter(|runner| runner.resets_session)
            .count()
        {
            0 => Start::InSameSession,
            all if all == self.runners.len() => Start::Afresh,
            _ => Start::Disputed(self.choices()),
        }
    }

    /// How it differs from `other`, as a sentence.
    fn difference(&self, other: &Self) -> Option<String> {
        let (ours, theirs) = (self.runners[0].name, other.runners[0].name);
        for (one, another) in [(self, other), (other, self)] {
            let run: HashSet<_> = another.steps.iter().map(|step| &step.file.path).collect();
            if let Some(step) = one.steps.iter().find(|step| !run.contains(&step.file.path)) {
                let (one, another) = (one.runners[0].name, another.runners[0].name);
                return Some(format!(
                    "`{one}` runs `{}`, and `{another}` does not",
                    step.file.path
                ));
            }
        }
        let differ =
            |(a, b): &(&Migration, &Migration)| a.file.path != b.file.path || a.sql != b.sql;
        let (a, b) = self.steps.iter().zip(&other.steps).find(differ)?;
        Some(if a.file.path == b.file.path {
            format!(
                "`{ours}` and `{theirs}` run different parts of `{}`",
                a.file.path
            )
        } else {
            format!(
                "`{ours}` runs `{}` before `{}`, and `{theirs}` after",
                a.file.path, b.file.path
            )
        })
    }
}

/// The reading of the runner that is `named`, or else the one on which all that the folder points to agree.
pub fn reading<'a>(
    folder: &'a Folder,
    named: Option<&'static Runner>,
) -> Result<Interpretation<'a>, Diagnostic> {
    if folder.is_one_file {
        let file = &folder.files[0];
        let runner = named.unwrap_or_else(|| marked_by(file));
        return Ok(Interpretation {
            runners: vec![runner],
            steps: vec![step(file, runner, folder.driver)],
        });
    }
    if let Some(runner) = named {
        let files = (runner.order)(folder).map_err(|why| refusal(folder, runner, &why))?;
        return read_as(runner, &files, folder.driver).ok_or_else(|| empty(folder, runner));
    }

    let mut readings = recognised(folder)?.into_iter();
    let mut agreed = readings.next().ok_or_else(|| empty(folder, PLAIN))?;
    let others: Vec<_> = readings.collect();
    let difference = others.iter().find_map(|other| agreed.difference(other));
    agreed
        .runners
        .extend(others.iter().map(|other| other.runners[0]));
    let Some(difference) = difference else {
        return Ok(agreed);
    };
    let fault = format!(
        "`{}` can be read in more than one way: {difference}",
        folder.name()
    );
    Err(Diagnostic::error(fault).help(format!(
        "name its runner on the datasource: {}",
        agreed.choices()
    )))
}

/// The readings of the runners with the strongest sign, among those that find something to run.
fn recognised(folder: &Folder) -> Result<Vec<Interpretation<'_>>, Diagnostic> {
    let mut found = Vec::new();
    let mut refused = None;
    for runner in RUNNERS {
        let ordered = (runner.order)(folder);
        let is_marked = |file: &File| {
            runner
                .sections
                .as_ref()
                .is_some_and(|sections| sections.are_in(file))
        };
        let has_markers = match &ordered {
            Ok(files) => files.iter().any(|file| is_marked(file)),
            Err(_) => false,
        };
        let sign = if has_markers {
            Sign::Own
        } else {
            (runner.sign)(folder)
        };
        match ordered {
            Ok(files) if sign > Sign::None && !files.is_empty() => {
                found.push((sign, runner, files))
            }
            Err(why) if sign == Sign::Own => refused = Some(refusal(folder, runner, &why)),
            _ => {}
        }
    }
    let strongest = found.iter().map(|(sign, ..)| *sign).max();
    if let Some(fault) = refused.filter(|_| strongest != Some(Sign::Own)) {
        return Err(fault);
    }
    found.retain(|(sign, ..)| Some(*sign) == strongest);
    Ok(found
        .iter()
        .filter_map(|(_, runner, files)| read_as(runner, files, folder.driver))
        .collect())
}

fn read_as<'a>(
    runner: &'static Runner,
    files: &[&'a File],
    driver: Driver,
) -> Option<Interpretation<'a>> {
    let steps = files
        .iter()
        .map(|file| step(file, runner, driver))
        .collect();
    (!files.is_empty()).then_some(Interpretation {
        runners: vec![runner],
        steps,
    })
}

fn step<'a>(file: &'a File, runner: &'static Runner, driver: Driver) -> Migration<'a> {
    let runner = if runner == PLAIN {
        marked_by(file)
    } else {
        runner
    };
    let mut sql = runner
        .sections
        .as_ref()
        .map_or_else(|| file.text().to_owned(), |own| own.sql(file, driver));
    sql.truncate(sql.trim_end().len());
    Migration { file, sql }
}

/// The runner whose markers a file has. What it would undo never runs, wherever the file lies.
fn marked_by(file: &File) -> &'static Runner {
    let marks = |runner: &&Runner| {
        runner
            .sections
            .as_ref()
            .is_some_and(|sections| sections.are_in(file))
    };
    RUNNERS.iter().find(marks).unwrap_or(PLAIN)
}

fn refusal(folder: &Folder, runner: &Runner, why: &str) -> Diagnostic {
    Diagnostic::error(format!("`{}` cannot apply `{}`: {why}", runner.name, folder.name())).help(
        "mend the folder, or list its parts under `schema`; `migrations: plain` runs its files in the order of their names",
    )
}

fn empty(folder: &Folder, runner: &Runner) -> Diagnostic {
    let (name, example) = (folder.name(), &folder.files[0].path);
    if runner == PLAIN {
        return Diagnostic::error(format!(
            "the folder `{name}` holds only migrations that undo others"
        ));
    }
    Diagnostic::error(format!(
        "`{}` finds no migration in `{name}`, not even `{example}`",
        runner.name
    ))
    .help("name the folder that the runner is given, or another runner under `migrations`")
}
