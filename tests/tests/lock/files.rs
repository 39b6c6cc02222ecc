//! One lock file for several tools files.

use std::fs;

use toolwright_check::engine::lock::LockFile;
use toolwright_tests::folder::{Folder, Ran, run};

use crate::{migrated, tools, tools_of, tools_without_programs};

const MORE: &str = "more/b.yaml";

/// A project whose tools.yaml has `t0`, and whose second file has `u0` and `u1`. Both are locked.
fn two_files() -> Folder {
    let folder = migrated(
        "postgresql",
        "CREATE TABLE a (id int, name text)",
        &["SELECT id FROM a"],
    );
    folder.write(MORE, second(&["SELECT name FROM a", "DELETE FROM a"]));
    lock(&folder, &["tools.yaml", MORE]);
    folder
}

fn second(statements: &[&str]) -> String {
    tools_of(statements).replace("name: t", "name: u")
}

#[track_caller]
fn lock(folder: &Folder, arguments: &[&str]) -> String {
    let ran = run(tools(folder, &["lock", "--resources", "resources.yaml"]).args(arguments));
    assert_eq!(ran.code, 0, "{ran:?}");
    ran.stderr
}

fn text(folder: &Folder) -> String {
    fs::read_to_string(folder.path("toolwright.lock")).unwrap()
}

fn locked(folder: &Folder) -> String {
    let file = LockFile::parse(&text(folder)).unwrap();
    file.datasources["db"]
        .tools
        .keys()
        .map(String::as_str)
        .collect::<Vec<_>>()
        .join(" ")
}

fn validate(folder: &Folder, file: &str) -> Ran {
    tools_without_programs(
        folder,
        &[
            "validate",
            "--strict",
            "--resources",
            "resources.yaml",
            file,
        ],
    )
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_entry_is_dropped_only_if_its_own_file_no_longer_has_the_tool() {
    let folder = two_files();
    let whole = text(&folder);
    for arguments in [&[][..], &[MORE], &["--check"], &["--upgrade"]] {
        assert!(lock(&folder, arguments).contains("up to date"));
    }
    let mut elsewhere = tools(&folder, &["lock", "../tools.yaml"]);
    assert_eq!(run(elsewhere.current_dir(folder.path("more"))).code, 0);
    folder.write(MORE, "tools: [ {half a file");
    lock(&folder, &[]);
    assert_eq!(text(&folder), whole);

    folder.write(MORE, second(&["SELECT name FROM a"]));
    assert!(
        run(&mut tools(&folder, &["lock", "--check"]))
            .stderr
            .contains("`u1` of `db`, which no tool uses")
    );
    assert!(
        lock(&folder, &[]).contains("dropped `u1` of `db`, since `more/b.yaml` no longer has it")
    );
    assert_eq!(
        (locked(&folder), validate(&folder, MORE).code),
        ("t0 u0".into(), 0)
    );

    fs::rename(folder.path(MORE), folder.path("c.yaml")).unwrap();
    assert!(!lock(&folder, &["c.yaml"]).contains("dropped"));
    lock(&folder, &[]);
    assert_eq!(locked(&folder), "t0 u0");
    fs::remove_file(folder.path("c.yaml")).unwrap();
    assert!(lock(&folder, &[]).contains("dropped `u0` of `db`, since `c.yaml` is gone"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn two_files_can_each_have_a_tool_of_one_name() {
    let folder = two_files();
    folder.write(MORE, tools_of(&["SELECT name FROM a"]));
    lock(&folder, &[MORE]);
    assert!(lock(&folder, &[]).contains("up to date"));
    assert_eq!(
        [MORE, "tools.yaml"].map(|file| validate(&folder, file).code),
        [0, 0]
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_kept_entry_does_not_answer_for_a_later_schema() {
    let folder = two_files();
    folder.write(
        "migrations/2_rename.sql",
        "ALTER TABLE a RENAME name TO title",
    );
    lock(&folder, &[]);
    assert_eq!(
        (locked(&folder), validate(&folder, "tools.yaml").code),
        ("t0 u0 u1".into(), 0)
    );
    for stale in [
        validate(&folder, MORE),
        run(&mut tools(&folder, &["lock", "--check"])),
    ] {
        assert!(
            stale.code == 1 && stale.stderr.contains("`more/b.yaml` was"),
            "{stale:?}"
        );
    }
    folder.write(MORE, second(&["SELECT title FROM a", "DELETE FROM a"]));
    lock(&folder, &[MORE]);
    lock(&folder, &["--check"]);
    assert_eq!(validate(&folder, MORE).code, 0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn entries_of_version_1_are_kept_until_they_are_locked_again_or_pruned() {
    let folder = two_files();
    let whole = text(&folder);
    let mut file = LockFile::parse(&whole).unwrap();
    for entry in file
        .datasources
        .values_mut()
        .flat_map(|section| section.tools.values_mut().flatten())
    {
        (entry.file, entry.answer.access) = Default::default();
    }
    let released = file.text().replace("version: 2", "version: 1");
    folder.write("toolwright.lock", &released);
    lock(&folder, &["--check"]);
    for _ in 0..2 {
        assert!(lock(&folder, &[]).contains("kept `u0` of `db`"));
    }
    assert_eq!(validate(&folder, MORE).code, 0);
    lock(&folder, &[MORE]);
    assert_eq!(text(&folder), whole);

    folder.write("toolwright.lock", &released);
    lock(&folder, &["--prune"]);
    assert_eq!(locked(&folder), "t0");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_merge_conflict_loses_the_entries_of_neither_side() {
    let folder = two_files();
    let whole = text(&folder);
    let ours = whole.replace("      u0:", "<<<<<<< HEAD\n      u0:");
    folder.write(
        "toolwright.lock",
        ours.replace("      u1:", "=======\n      u1:") + ">>>>>>> theirs\n",
    );
    lock(&folder, &[]);
    assert_eq!(text(&folder), whole);
}
