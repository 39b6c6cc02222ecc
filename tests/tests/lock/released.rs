//! A project that release 25b0dd5 locked: PostgreSQL, from a database and from migrations, MySQL,
//! and an MCP server. `types.txt` has the types that the same release generated from it.

use std::fs;
use std::path::PathBuf;

use toolwright_check::lock::LockFile;
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::scratch::repository;
use toolwright_tests::toolwright;

fn project_file(name: &str) -> PathBuf {
    repository().join("tests/formats/25b0dd5").join(name)
}

/// The structs and enums of generated code, without their comments and without the builders.
fn data_types(code: &str) -> String {
    let mut types = String::new();
    let mut inside = false;
    for line in code.lines().map(str::trim) {
        if line.starts_with("pub struct ") || line.starts_with("pub enum ") {
            let is_builder = line.contains('<') || line.ends_with("Call {");
            inside = line.ends_with('{') && !is_builder;
        }
        if inside && !line.starts_with("///") {
            types.push_str(line);
            types.push('\n');
        }
        if line == "}" {
            inside = false;
        }
    }
    types
}

#[test]
fn its_lock_file_opens_whole() {
    let released = fs::read_to_string(project_file("toolwright.lock")).unwrap();
    let rewritten = LockFile::parse(&released).unwrap().text();
    // Version 2 only adds these marks, which say what version 1 did not record.
    let unmarked = rewritten
        .replace("        from_version_1: true\n", "")
        .replace("mcp_files:\n  files:\n    read_file: []\n", "");
    assert_eq!(unmarked, released.replace("version: 1", "version: 2"));
}

#[test]
fn its_lock_file_builds_to_the_same_types() {
    // With no server's programs to be found, every answer must come from the lock file.
    let empty = Folder::with(&[]);
    let tools = project_file("tools.yaml");
    let ran = run(toolwright!(empty, "tools", "expand", "--tools", tools)
        .env("TOOLWRIGHT_POSTGRES_BIN", empty.path(""))
        .env("TOOLWRIGHT_MYSQL_BIN", empty.path("")));
    assert_eq!((ran.code, &*ran.stderr), (0, ""));
    assert_eq!(
        data_types(&ran.stdout),
        fs::read_to_string(project_file("types.txt")).unwrap()
    );
}
