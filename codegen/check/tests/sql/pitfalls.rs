//! Statements that SQLite takes, but that cannot do what they seem to.

use toolwright_check::Level::{Error, Warning};

use crate::Project;

const SCHEMA: &str = "
CREATE TABLE t (id INTEGER PRIMARY KEY NOT NULL, n INTEGER NOT NULL, price REAL, day TEXT,
    state TEXT NOT NULL DEFAULT 'new', twice INTEGER NOT NULL AS (n * 2));
CREATE TABLE inbox (n INTEGER NOT NULL, note TEXT);
CREATE TRIGGER divert BEFORE INSERT ON inbox WHEN new.n IS NULL BEGIN SELECT RAISE(IGNORE); END;";

const BY_YEAR: &str = "SELECT id FROM t WHERE strftime('%Y', day) = :p";
const BY_SUM: &str = "SELECT n FROM t GROUP BY n HAVING sum(price) > :p";

fn project() -> Project {
    Project::new(
        "{url: 'sqlite::memory:', schema: schema.sql}",
        &[("schema.sql", SCHEMA)],
    )
}

#[test]
fn text_against_a_number_is_an_error_where_nothing_converts() {
    let cases = [
        (BY_YEAR, "integer", "that is text"),
        (BY_SUM, "string", "that is a number"),
        (BY_SUM, "{type: string, format: decimal}", "decimal as text"),
        (
            "SELECT id FROM t WHERE lower(day) IN (:p)",
            "{items: integer}",
            "that is text",
        ),
        (
            "SELECT id FROM t WHERE n + 1 BETWEEN 1 AND coalesce(:p, 5)",
            "string",
            "that is a number",
        ),
        (
            "SELECT c FROM (SELECT count(*) AS c FROM t) WHERE c IS :p",
            "string",
            "that is a number",
        ),
    ];
    let project = project();
    for (sql, declared, words) in cases {
        let outcome = project.check(sql, &format!("params: {{p: {declared}}}"));
        let said = outcome.0.report.to_string();
        assert!(
            outcome.0.bundle().is_none() && said.contains(words),
            "{sql}: {said}"
        );
        assert_eq!(outcome.0.report.diagnostics().len(), 1, "{said}");
    }
}

#[test]
fn an_insert_that_can_never_succeed_is_an_error() {
    for sql in [
        "INSERT INTO t (day) VALUES (:d)",
        "INSERT INTO t DEFAULT VALUES",
    ] {
        project()
            .check(sql, "")
            .assert_only(Error, "t", "`t.n` is NOT NULL, has no default");
    }
}

#[test]
fn a_statement_that_cannot_work_draws_a_warning() {
    let cases = [
        (
            "INSERT OR IGNORE INTO t (day) VALUES (:d)",
            "t",
            "skips the row",
        ),
        ("INSERT INTO t (n) VALUES (1), (NULL)", "n", "is given NULL"),
        ("UPDATE t SET state = NULL", "state", "is given NULL"),
        ("UPDATE t SET n = n * 1.1", "n", "stores a real"),
        (
            "INSERT INTO t (n) SELECT avg(n) FROM t",
            "n",
            "stores a real",
        ),
        (
            "SELECT id FROM t WHERE day LIKE '%:q%'",
            "'%:q%'",
            "'%' || :q || '%'",
        ),
        ("SELECT id FROM t ORDER BY :col", ":col", "`choices`"),
        (
            "SELECT id FROM t ORDER BY abs(n), :col DESC LIMIT 1",
            ":col",
            "`choices`",
        ),
    ];
    let project = project();
    for (sql, place, words) in cases {
        project.check(sql, "").assert_only(Warning, place, words);
    }
}

#[test]
fn a_success_condition_must_lead_into_the_result() {
    let cases = [
        (
            "DELETE FROM t",
            "rows_afected",
            "did you mean `rows_affected`?",
        ),
        ("SELECT id FROM t", "id", "it has `rows`, `truncated`"),
        ("SELECT id FROM t", "rows.id", "pick an item"),
        (
            "SELECT price FROM t",
            "$.rows[0].prise",
            "did you mean `price`?",
        ),
    ];
    let project = project();
    for (sql, path, words) in cases {
        project
            .check(sql, &format!("success_condition: {path}"))
            .assert_only(Error, path, words);
    }
}

#[test]
fn what_only_resembles_a_pitfall_passes_in_silence() {
    let cases = [
        (BY_YEAR, "params: {p: string}"),
        (BY_SUM, "params: {p: integer}"),
        (
            "SELECT id FROM t WHERE price > :p",
            "params: {p: {type: string, format: decimal}}",
        ),
        (
            "SELECT id FROM t WHERE CAST(day AS INTEGER) = :p",
            "params: {p: string}",
        ),
        (
            "SELECT id FROM t WHERE n + 1 > CAST(:p AS NUMERIC)",
            "params: {p: string}",
        ),
        (
            "SELECT id FROM t WHERE :p = '' OR n = :p",
            "params: {p: integer}",
        ),
        ("INSERT INTO t (id, n) VALUES (NULL, :n)", ""),
        ("INSERT OR REPLACE INTO t (n, state) VALUES (1, NULL)", ""),
        ("INSERT INTO inbox (note) VALUES (:note)", ""),
        ("UPDATE t SET n = round(n * 1.1) + 1, price = n * 1.1", ""),
        (
            "UPDATE t SET n = n * 2.0",
            "success_condition: rows_affected",
        ),
        (
            "SELECT id FROM t WHERE day LIKE '%:00%' OR day LIKE 'urn:isbn%'",
            "success_condition: rows.0.id",
        ),
        (
            "SELECT id FROM t ORDER BY max(n, :a), n = :b LIMIT 1, :c",
            "success_condition: $.rows[*].id",
        ),
    ];
    let project = project();
    for (sql, keys) in cases {
        assert_eq!(project.check(sql, keys).0.report.to_string(), "", "{sql}");
    }
}
