//! A datasource's `schema`, read as its migration runner would.

mod choice;
mod placeholders;
mod runners;

use crate::{Outcome, Project};

const START: &str = "CREATE TABLE t (a TEXT);";
const SECOND: &str = "ALTER TABLE t ADD b TEXT;";
const THIRD: &str = "ALTER TABLE t RENAME b TO c;";
/// It fails, so it must not run.
const NEVER: &str = "DROP TABLE never;";

type Files<'a> = &'a [(&'a str, &'a str)];

fn checked(keys: &str, files: Files, sql: &str) -> Outcome {
    Project::new(
        &format!("{{url: 'sqlite::memory:', schema: m, {keys}}}"),
        files,
    )
    .check(sql, "")
}

/// The files that ran, without the folder.
#[track_caller]
fn applied(outcome: &Outcome) -> Vec<&str> {
    outcome.tool();
    let setup = &outcome.0.bundle().unwrap().resources.datasources["db"].setup;
    setup
        .iter()
        .filter_map(|script| script.name.strip_prefix("m/"))
        .collect()
}

/// The first `count` of `files` run in that order, whether the runner is named or not.
#[track_caller]
fn assert_runs(runner: &str, count: usize, files: Files) {
    let expected: Vec<_> = files[..count].iter().map(|(name, _)| &name[2..]).collect();
    for keys in [String::new(), format!("migrations: {runner}")] {
        let outcome = checked(&keys, files, "SELECT a, c FROM t");
        assert_eq!(applied(&outcome), expected, "{runner} with `{keys}`");
        assert!(
            outcome.0.report.diagnostics().is_empty(),
            "{}",
            outcome.0.report
        );
    }
}
