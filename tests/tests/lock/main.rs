//! `toolwright tools lock` against real servers, and the tools that are built from what it writes.

mod calls;
mod chinook;
mod command;
mod nulls;
mod pooler;
mod same_text;
mod types;

use toolwright_check::Input;
use toolwright_plan::Tool;
use toolwright_tests::database::Database;
use toolwright_tests::folder::{Folder, Ran, run};
use toolwright_tests::toolwright;

const RESOURCES: &str = "datasources:\n  db: {url: '${APP_DB}', lock: toolwright.lock}\n";

/// A tools.yaml with a tool `t0`, `t1`, .. for each statement. Statement `n` is on line `n + 2`.
fn tools_of(statements: &[impl AsRef<str>]) -> String {
    let tools = statements.iter().enumerate().map(|(n, sql)| {
        let sql = serde_json::json!(sql.as_ref());
        format!("- {{type: sql, name: t{n}, description: A tool, datasource: db, sql: {sql}}}\n")
    });
    format!("tools:\n{}", tools.collect::<String>())
}

fn project(statements: &[impl AsRef<str>]) -> Folder {
    Folder::with(&[("tools.yaml", &tools_of(statements)), ("resources.yaml", RESOURCES)])
}

fn lock(folder: &Folder, database: &Database, options: &[&str]) -> Ran {
    run(toolwright!(folder, "tools", "lock").args(options).env("APP_DB", &database.url))
}

/// The tools as a build sees them once they are locked.
#[track_caller]
fn built(database: &Database, statements: &[impl AsRef<str>]) -> Vec<Tool> {
    let folder = project(statements);
    let locked = lock(&folder, database, &[]);
    assert_eq!(locked.code, 0, "{}", locked.stderr);
    let input = Input { tools: vec![folder.path("tools.yaml")], building: true, ..Input::default() };
    let checked = toolwright_check::check(&input);
    checked.bundle.unwrap_or_else(|| panic!("{}", checked.report)).tools
}
