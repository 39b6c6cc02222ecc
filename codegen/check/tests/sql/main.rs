//! The checks of a `sql` tool, from the files to the plan or the diagnostics.
#![cfg(feature = "sqlite")]

mod choices;
mod given;
mod lock;
mod migrations;
mod pitfalls;
mod schemas;
mod signature;
mod steps;

use std::fs;

use tempfile::TempDir;
use toolwright_check::{Checked, Input, Level, check};
use toolwright_plan::{Action, Signature, Sql};

const SCHEMA: &str = "CREATE TABLE orders (
    id INTEGER PRIMARY KEY, user_id INTEGER NOT NULL, status TEXT NOT NULL, amount REAL NOT NULL, note TEXT, extra)";

/// A folder with these files, in which tools use the datasource `db`.
struct Project(TempDir);

impl Project {
    fn new(datasource: &str, files: &[(&str, &str)]) -> Self {
        let project = Self(TempDir::new().unwrap());
        project.write(
            "resources.yaml",
            &format!("datasources:\n  db: {datasource}\n"),
        );
        files
            .iter()
            .for_each(|(name, text)| project.write(name, text));
        project
    }

    fn orders() -> Self {
        Self::new(
            "{url: 'sqlite::memory:', schema: schema.sql}",
            &[("schema.sql", SCHEMA)],
        )
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// Checks the tool `find`, which has this statement and these further keys.
    fn check_as(&self, building: bool, sql: &str, keys: &str) -> Outcome {
        let head = "tools:\n- type: sql\n  name: find\n  description: Finds\n  datasource: db";
        self.write(
            "tools.yaml",
            &format!("{head}\n  sql: |\n    {sql}\n  {keys}\n"),
        );
        Outcome(check(&Input {
            tools: vec![self.0.path().join("tools.yaml")],
            building,
            ..Input::default()
        }))
    }

    fn check(&self, sql: &str, keys: &str) -> Outcome {
        self.check_as(true, sql, keys)
    }
}

struct Outcome(Checked);

impl Outcome {
    #[track_caller]
    fn tool(&self) -> (&Signature, &Sql) {
        let tool = &self
            .0
            .bundle()
            .unwrap_or_else(|| panic!("{}", self.0.report))
            .tools[0];
        let Action::Sql(sql) = &tool.action else {
            panic!("{tool:?}")
        };
        (&tool.signature, sql)
    }

    /// Asserts that there is one diagnostic, which underlines `place` and has `words` in its message or help.
    #[track_caller]
    fn assert_only(&self, level: Level, place: &str, words: &str) {
        let report = &self.0.report;
        let [only] = report.diagnostics() else {
            panic!("expected one with `{words}`:\n{report}")
        };
        assert_eq!(
            (only.level(), only.span().unwrap().text()),
            (level, place),
            "{report}"
        );
        let text = format!(
            "{} {}",
            only.message(),
            only.help_text().unwrap_or_default()
        );
        assert!(text.contains(words), "expected `{words}`:\n{report}");
    }
}
