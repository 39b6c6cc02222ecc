//! A lock file's options stay until `--upgrade`.

use toolwright_tests::folder::run;

use crate::{built_in, claimed, migrated, tools};

#[test]
#[ignore = "needs PostgreSQL"]
fn an_unchanged_statement_keeps_its_options_until_an_upgrade() {
    let folder = migrated(
        "postgresql",
        "CREATE TABLE t (n int NOT NULL)",
        &["SELECT n + 1 AS more FROM t"],
    );
    run(&mut tools(&folder, &["lock"]));
    let exact = std::fs::read_to_string(folder.path("toolwright.lock")).unwrap();
    // As the first release recorded it.
    folder.write(
        "toolwright.lock",
        exact
            .replace("          not_null: true\n", "")
            .replace("        not_null: true\n", ""),
    );
    assert_eq!(claimed(&built_in(&folder)[0]), "?");
    assert_eq!(run(&mut tools(&folder, &["lock", "--check"])).code, 0);

    folder.write("migrations/2_more.sql", "CREATE TABLE u ()");
    let schema = run(&mut tools(&folder, &["expand"]));
    assert!(
        schema.stdout.contains("pub more: Option<i32>"),
        "{}",
        schema.stdout
    );
    let kept = run(&mut tools(&folder, &["lock"]));
    assert!(
        kept.stderr.contains("kept 1 option") && claimed(&built_in(&folder)[0]) == "?",
        "{}",
        kept.stderr
    );

    let upgraded = run(&mut tools(&folder, &["lock", "--upgrade"]));
    assert!(
        upgraded
            .stderr
            .contains("`t0`: `more` is no longer an option"),
        "{}",
        upgraded.stderr
    );
    assert_eq!(claimed(&built_in(&folder)[0]), "!");

    folder.write(
        "migrations/3_loosen.sql",
        "ALTER TABLE t ALTER n DROP NOT NULL",
    );
    run(&mut tools(&folder, &["lock"]));
    assert_eq!(claimed(&built_in(&folder)[0]), "?");
}
