//! Statements that are typed from a lock file.

use toolwright_check::Level::{Error, Warning};
use toolwright_check::engine::lock::LockFile;
use toolwright_plan::{Integer, Kind, Type};

use crate::Project;

const SQL: &str = "SELECT id, mood, tags FROM people WHERE id IN (:ids) AND born > :since";
const LOCK: &str = include_str!("../../../../tests/formats/toolwright-1.lock");
const LOCK_2: &str = include_str!("../../../../tests/formats/toolwright-2.lock");

fn project(lock: &str) -> Project {
    Project::new(
        "{url: '${APP_DB}', lock: toolwright.lock}",
        &[("toolwright.lock", lock)],
    )
}

#[test]
fn the_lock_types_a_statement_whatever_its_layout() {
    let sql = SQL
        .replace(" FROM", " -- who\n      FROM")
        .replace(", ", ",")
        + ";";
    let outcome = project(&LOCK.replace('\n', "\r\n"))
        .check(&sql, "params: {ids: {items: integer}, since: string}");
    let (signature, sql) = outcome.tool();
    let i32 = Kind::Integer(Integer::I32);
    let params: Vec<_> = signature
        .visible()
        .map(|field| field.ty.kind.clone())
        .collect();
    assert_eq!(params, [Kind::array(i32.clone()), Kind::Date]);
    let columns: Vec<_> = sql
        .last()
        .columns
        .iter()
        .flatten()
        .map(|column| column.ty.clone())
        .collect();
    let mood = Type::from(Kind::Enum(vec!["glad".into(), "sad".into()])).nullable(true);
    assert_eq!(
        columns,
        [
            i32.into(),
            mood,
            Kind::array(Type::from(Kind::String).nullable(true)).into()
        ]
    );
}

#[test]
fn the_lock_tells_what_an_insert_leaves_out() {
    let project = project(
        &LOCK
            .replace("find:", "other:")
            .replace("remember:", "find:"),
    );
    let outcome = project.check("INSERT INTO people (mood) VALUES (:mood)", "");
    outcome.assert_only(Warning, "INSERT", "`tags` is NOT NULL");
    assert!(outcome.tool().0.params[0].field.ty.nullable);

    // Only an answer of version 1 may be wrong about that.
    let lock = LOCK
        .replace("find:", "other:")
        .replace("remember:", "find:");
    project.write("toolwright.lock", &lock.replace("version: 1", "version: 2"));
    project
        .check("INSERT INTO people (mood) VALUES (:mood)", "")
        .assert_only(Error, "INSERT", "`tags` is NOT NULL");
}

#[test]
fn a_lock_is_written_as_it_was_read() {
    assert_eq!(LockFile::parse(LOCK_2).unwrap().text(), LOCK_2);
}

#[test]
fn answers_of_version_1_keep_all_that_they_had_in_a_later_file_and_are_marked() {
    for lock in [
        LOCK,
        include_str!("../../../../tests/formats/toolwright-1-schema.lock"),
    ] {
        let file = LockFile::parse(lock).unwrap();
        let (rewritten, mark) = (file.text(), "        from_version_1: true\n");
        assert_eq!(rewritten.matches(mark).count(), 2);
        assert_eq!(
            rewritten.replace(mark, ""),
            lock.replace("version: 1", "version: 2")
        );
        assert_eq!(LockFile::parse(&rewritten).unwrap(), file);
    }
}

#[test]
fn a_way_past_row_level_security_is_reported_where_a_setting_comes_from_the_context() {
    let viewing = "UPDATE app.accounts SET balance = :balance, mood = :mood WHERE EXISTS (TABLE all_memos) RETURNING balance";
    let project = |tool: &str, tenant: &str| {
        let datasource = format!("{{lock: a.lock, settings: {{app.tenant: {tenant}}}}}");
        Project::new(&datasource, &[("a.lock", &LOCK_2.replace(tool, "find:"))])
    };
    let tenant = "{from: baggage.tenant}";
    let remedy = "ALTER VIEW all_memos SET (security_invoker = true)";
    project("t0:", tenant)
        .check(viewing, "")
        .assert_only(Error, "all_memos", remedy);
    project("t1:", tenant)
        .check("SELECT total()", "")
        .assert_only(Warning, "total", "SECURITY DEFINER");
    project("t2:", tenant)
        .check("TRUNCATE memos", "")
        .assert_only(Error, "memos", "use `DELETE`");

    for (tenant, keys) in [(tenant, "bypass_policies: true"), ("fixed", "")] {
        let outcome = project("t0:", tenant).check(viewing, keys);
        assert!(
            outcome.0.report.diagnostics().is_empty(),
            "{}",
            outcome.0.report
        );
    }
}

#[test]
fn a_lock_that_does_not_serve_says_what_to_do() {
    let command = "toolwright tools lock";
    let cases = [
        ("born > :since", "born >= :since", SQL, "has changed"),
        ("find:", "other:", SQL, command),
        ("  db:", "  other:", "toolwright.lock", command),
        (
            "    driver",
            "<<<<<<< HEAD\n    driver",
            "toolwright.lock",
            command,
        ),
        ("version: 1", "version: 3", "toolwright.lock", "upgrade"),
    ];
    for (from, to, place, words) in cases {
        project(&LOCK.replace(from, to))
            .check(SQL, "")
            .assert_only(Error, place, words);
    }
    Project::new("{lock: a.lock}", &[])
        .check(SQL, "")
        .assert_only(Error, "a.lock", command);
    let mysql = Project::new("{driver: mysql, lock: a.lock}", &[("a.lock", LOCK)]);
    mysql
        .check(SQL, "")
        .assert_only(Error, "a.lock", "written for PostgreSQL");
}
