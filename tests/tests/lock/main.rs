//! `toolwright tools lock` against real servers, and the tools that are built from what it writes.

mod calls;
mod changes;
mod chinook;
mod collisions;
mod command;
mod converted;
mod files;
mod generated;
mod inserts;
mod nested;
mod nulls;
mod own_types;
mod pooler;
mod released;
mod runners;
mod same_text;
mod schema;
mod scratch;
mod server_version;
mod supabase;
mod types;
mod version_2;

use std::process::Command;

use toolwright_check::Input;
use toolwright_plan::{Action, Tool};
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
    Folder::with(&[
        ("tools.yaml", &tools_of(statements)),
        ("resources.yaml", RESOURCES),
    ])
}

fn lock(folder: &Folder, database: &Database, options: &[&str]) -> Ran {
    run(toolwright!(folder, "tools", "lock")
        .args(options)
        .env("APP_DB", &database.url))
}

/// The tools as a build sees them once they are locked.
#[track_caller]
fn built(database: &Database, statements: &[impl AsRef<str>]) -> Vec<Tool> {
    let folder = project(statements);
    let locked = lock(&folder, database, &[]);
    assert_eq!(locked.code, 0, "{}", locked.stderr);
    built_in(&folder)
}

#[track_caller]
fn built_in(folder: &Folder) -> Vec<Tool> {
    let input = Input {
        tools: vec![folder.path("tools.yaml")],
        building: true,
        ..Input::default()
    };
    let checked = toolwright_check::check(&input);
    checked
        .into_bundle()
        .unwrap_or_else(|report| panic!("{report}"))
        .tools
}

/// `!` for each of a tool's columns that is never NULL, and `?` for each option.
fn claimed(tool: &Tool) -> String {
    let Action::Sql(action) = &tool.action else {
        unreachable!()
    };
    action
        .last()
        .columns
        .iter()
        .flatten()
        .map(|column| if column.ty.nullable { '?' } else { '!' })
        .collect()
}

/// A project that is checked from `migrations`, whose first file is `schema`. Nothing listens at its URL.
fn migrated(driver: &str, schema: &str, statements: &[impl AsRef<str>]) -> Folder {
    let folder = project(statements);
    let entry = format!(
        "{{driver: {driver}, url: '${{APP_DB}}', schema: migrations, lock: toolwright.lock}}"
    );
    folder.write("resources.yaml", format!("datasources:\n  db: {entry}\n"));
    folder.write("migrations/1_start.sql", schema);
    folder
}

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("tests/services/run sets {name}"))
}

/// `toolwright tools ..` on a machine that has the newest PostgreSQL's programs.
fn tools(folder: &Folder, arguments: &[&str]) -> Command {
    let mut command = folder.command(env!("CARGO_BIN_EXE_toolwright-under-test"));
    command.arg("tools").args(arguments).env(
        "TOOLWRIGHT_POSTGRES_BIN",
        variable("TOOLWRIGHT_TEST_POSTGRES_BIN"),
    );
    command
}

/// The same on a machine that has no server's programs.
fn tools_without_programs(folder: &Folder, arguments: &[&str]) -> Ran {
    let mut command = folder.command(env!("CARGO_BIN_EXE_toolwright-under-test"));
    let empty = folder.path("");
    run(command
        .arg("tools")
        .args(arguments)
        .env("TOOLWRIGHT_POSTGRES_BIN", &empty)
        .env("TOOLWRIGHT_MYSQL_BIN", &empty))
}

/// The folders of the programs of each major that is tested, the oldest first.
fn majors() -> Vec<String> {
    let all = [
        variable("TOOLWRIGHT_TEST_OLD_POSTGRES_BINS"),
        variable("TOOLWRIGHT_TEST_POSTGRES_BIN"),
    ]
    .join(":");
    all.split(':').map(str::to_owned).collect()
}
