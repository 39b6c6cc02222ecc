//! Schemas as people save them: dumps, `.schema` output and database files.

use rusqlite::Connection;

use super::{SHOP, Schema, schema, script};

/// Checks `sql`, runs what is left of it on a plain connection, and asks that `query`.
fn replayed(sql: &str, query: &str) -> i64 {
    let mut scripts = [script(sql)];
    Schema::from_scripts(&mut scripts)
        .unwrap()
        .analyze(query)
        .unwrap();
    let connection = Connection::open_in_memory().unwrap();
    connection.execute_batch(&scripts[0].sql).unwrap();
    connection.query_row(query, [], |row| row.get(0)).unwrap()
}

#[test]
fn a_dump_is_replayed_with_its_rows_and_its_search_index() {
    let query =
        "SELECT (SELECT count(*) FROM docs('hello')) + (SELECT seq FROM sqlite_sequence) FROM v";
    assert_eq!(replayed(include_str!("dump.sql"), query), 2);
}

#[test]
fn the_output_of_dot_schema_is_replayed() {
    let query = "SELECT count(*) FROM docs('hello'), places, v";
    assert_eq!(replayed(include_str!("schema.sql"), query), 0);
    assert_eq!(
        replayed(
            &include_str!("schema.sql").replace("IF NOT EXISTS ", ""),
            query
        ),
        0
    );
}

#[test]
fn what_only_tunes_a_session_is_blanked() {
    let sql = "\u{feff}.mode box\r\nPRAGMA journal_mode = WAL; PRAGMA main.query_only = 1;\n.print it's é\n\
        CREATE TABLE t (a DEFAULT ';\n.x'); DELETE FROM sqlite_sequence; VACUUM;\n\
        CREATE TRIGGER r AFTER INSERT ON t BEGIN UPDATE t SET a = CASE WHEN 1 THEN 7 END; END;\n\
        INSERT INTO t DEFAULT VALUES -- no semicolon";
    assert_eq!(replayed(sql, "SELECT a FROM t"), 7);
}

#[test]
fn scripts_can_call_the_math_functions() {
    schema(
        "CREATE TABLE t (a CHECK (a IS 5)); INSERT INTO t VALUES (sqrt(9) + ceil(0.5) + log(10))",
    );
}

#[test]
fn a_temporary_table_is_not_part_of_the_schema() {
    assert_eq!(
        schema("CREATE TEMP TABLE t (a)")
            .analyze("SELECT a FROM t")
            .unwrap_err()
            .message,
        "no table `t`"
    );
}

#[test]
fn a_fault_names_its_script_and_place() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("out.db").display().to_string();
    for (sql, place, message) in [
        (
            "SELECT 1;\nCREATE TABLE u (a,, b);".into(),
            ",",
            "syntax error at `,`",
        ),
        (
            "SELECT 1; INSERT INTO t (nme) VALUES (1)".into(),
            "nme",
            "no column `nme` in table `t`",
        ),
        (
            "INSERT INTO t VALUES (NULL)".into(),
            "t",
            "NOT NULL constraint failed: t.name",
        ),
        ("CREATE TABLE t (a)".into(), "t", "table t already exists"),
        (
            "BEGIN; INSERT INTO t VALUES (1);".into(),
            "BEGIN",
            "never committed",
        ),
        (
            ".read other.sql".into(),
            ".read",
            "cannot read another file",
        ),
        ("SELECT 1;\0".into(), "\0", "NUL"),
        (
            format!("ATTACH '{file}' AS other"),
            "ATTACH",
            "another database file",
        ),
        (
            format!("VACUUM INTO '{file}'"),
            "VACUUM",
            "another database file",
        ),
        (
            "WITH r AS (SELECT 1 UNION ALL SELECT 1 FROM r) SELECT count(*) FROM r".into(),
            "WITH",
            "still running",
        ),
    ] {
        let mut scripts = [script("CREATE TABLE t (name NOT NULL)"), script(&sql)];
        let (index, fault) = Schema::from_scripts(&mut scripts).unwrap_err();
        assert_eq!(
            (index, &scripts[1].sql[fault.range.unwrap()]),
            (1, place),
            "{sql}"
        );
        assert!(fault.message.contains(message), "{}", fault.message);
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_broken_view_or_an_unknown_module_spoils_only_its_own_statements() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("app.db");
    let sql = "CREATE TABLE t (a INT); CREATE VIEW v AS SELECT gone FROM t; PRAGMA writable_schema = ON;
        INSERT INTO sqlite_schema VALUES ('table', 'x', 'x', 0, 'CREATE VIRTUAL TABLE x USING vec0(e)')";
    Connection::open(&path).unwrap().execute_batch(sql).unwrap();
    for schema in [Schema::open(&path).unwrap(), schema(sql)] {
        schema.analyze("SELECT a FROM t").unwrap();
        assert!(
            schema
                .analyze("SELECT * FROM v")
                .unwrap_err()
                .message
                .contains("view or trigger")
        );
        assert_eq!(
            schema.analyze("SELECT * FROM x").unwrap_err().message,
            "no such module: vec0"
        );
    }
}

#[test]
fn a_database_file_is_read_without_a_trace() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("my shop #1?.db");
    let writer = Connection::open(&path).unwrap();
    writer
        .execute_batch(&format!(
            "PRAGMA journal_mode = WAL; {SHOP} ANALYZE; CREATE VIEW z AS SELECT 1 AS one -- end"
        ))
        .unwrap();
    let sql = "SELECT * FROM spending, notes, z";
    let while_in_use = Schema::open(&path).unwrap().analyze(sql).unwrap();
    drop(writer);

    let opened = Schema::open(&path).unwrap();
    assert_eq!(opened.analyze(sql).unwrap(), while_in_use);
    assert_eq!(
        schema(&opened.script().sql).analyze(sql).unwrap(),
        while_in_use
    );
    assert!(!opened.analyze("DELETE FROM users").unwrap().read_only);
    assert!(
        Schema::open(folder.path().join("missing.db"))
            .unwrap_err()
            .contains("missing.db")
    );
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);

    let text = folder.path().join("text.db");
    std::fs::write(&text, SHOP).unwrap();
    assert!(Schema::open(&text).unwrap_err().contains("not a database"));
}
