use toolwright_plan::{Change, Reading};

use super::TableUse;
use crate::sql::lexer::tokens;

fn found(sql: &str) -> TableUse {
    super::of(&tokens(sql, None).unwrap())
}

/// The tables that are read without a lock: `t` if a row lock can be added, `t~` if shared, `t+` if combined, and `t!` if none can.
fn reads(sql: &str) -> String {
    let mut all = Vec::new();
    for (table, reading) in found(sql).access.reads {
        all.push(table.name + ["", "~", "+", "!"][reading as usize]);
    }
    all.join(" ")
}

#[test]
fn each_table_that_is_read_without_a_lock_is_found() {
    for (sql, expected) in [
        (
            "SELECT extract(year FROM day), a IS DISTINCT FROM b FROM s.t, u JOIN v USING (id), w",
            "t u v w",
        ),
        (
            "SELECT 1 FROM (t JOIN u ON CASE WHEN a THEN b END), v ORDER BY a, b",
            "t u v",
        ),
        ("SELECT n, (SELECT count(*) FROM u) FROM t", "t u+"),
        ("SELECT coalesce(sum(n), 0) FROM t", "t+"),
        ("SELECT left(a, 1) FROM t LEFT JOIN u ON true", "t+ u+"),
        ("SELECT n FROM t UNION SELECT n FROM u", "t! u!"),
        (
            "WITH t (n) AS (SELECT n FROM t), c AS MATERIALIZED (TABLE u) SELECT n FROM t, c",
            "t u!",
        ),
        (
            "SELECT 1 FROM unnest(:a) x, LATERAL (SELECT n FROM ONLY t) y",
            "t",
        ),
        ("SELECT 1 FROM DUAL", ""),
        ("SELECT n FROM t WHERE (a", "t!"),
        ("SELECT n FROM t FOR NO KEY UPDATE SKIP LOCKED", ""),
        ("SELECT n FROM t LOCK IN SHARE MODE", "t~"),
        ("SELECT n FROM t FOR KEY SHARE", "t~"),
        ("SELECT n FROM t AS a, u b, v FOR UPDATE OF a, v", "u!"),
        ("SELECT (SELECT n FROM u) FROM t FOR UPDATE", "u"),
        (
            "UPDATE t SET a = 1, b = substring(c FROM 1 FOR 2) WHERE d RETURNING a, b",
            "",
        ),
        ("UPDATE t SET a = u.a FROM u, v", "u! v!"),
        ("UPDATE t a JOIN t b ON true SET a.n = b.n", "t!"),
        ("DELETE FROM t USING u", "u!"),
        (
            "MERGE INTO t USING u ON true WHEN MATCHED THEN UPDATE SET a = 1, b = 2",
            "u!",
        ),
        (
            "INSERT INTO t (a, b) SELECT a, b FROM u ON CONFLICT (a) DO UPDATE SET a = 1, b = 2",
            "u",
        ),
    ] {
        assert_eq!(reads(sql), expected, "{sql}");
    }
}

#[test]
fn each_write_is_found_with_its_table() {
    for (sql, change) in [
        ("INSERT IGNORE INTO t VALUES (1), (2)", Change::Insert),
        (
            "INSERT INTO t VALUES (1) ON CONFLICT DO NOTHING",
            Change::Insert,
        ),
        (
            "WITH c AS (SELECT 1) UPDATE OR REPLACE t SET a = replace(a, 'x', 'y'), b = 1",
            Change::Update,
        ),
        (
            "WITH gone AS (DELETE FROM t RETURNING a, b) SELECT a FROM gone",
            Change::Update,
        ),
        (
            "INSERT INTO t VALUES (1) ON DUPLICATE KEY UPDATE a = 1, b = 2",
            Change::Upsert,
        ),
        ("REPLACE t SET a = 1", Change::Upsert),
    ] {
        let access = found(sql).access;
        let tables: Vec<_> = access
            .writes
            .iter()
            .map(|table| table.name.as_str())
            .collect();
        assert_eq!((tables, access.change), (vec!["t"], Some(change)), "{sql}");
    }
    assert_eq!(
        found("SELECT a FROM t FOR NO KEY UPDATE").access.change,
        None
    );
}

#[test]
fn one_statement_can_write_what_it_reads() {
    for (sql, expected) in [
        ("UPDATE t SET n = (SELECT n FROM t WHERE id = 1) + 1", true),
        (
            "WITH r AS (SELECT n FROM some_view) UPDATE t SET n = r.n + 1 FROM r",
            true,
        ),
        ("INSERT INTO t SELECT max(n) + 1 FROM t", true),
        (
            "UPDATE t SET taken = true WHERE id = (SELECT min(id) FROM t WHERE NOT taken)",
            true,
        ),
        (
            "UPDATE t SET taken = true WHERE id = (SELECT id FROM t LIMIT 1 FOR UPDATE SKIP LOCKED)",
            false,
        ),
        ("UPDATE t SET n = n - :n WHERE n >= :n", false),
        ("DELETE FROM t WHERE owner IN (SELECT id FROM u)", false),
        ("INSERT INTO t SELECT id FROM u", false),
        (
            "INSERT INTO t SELECT n + 1 FROM t ORDER BY n DESC LIMIT 1 FOR UPDATE",
            true,
        ),
    ] {
        assert_eq!(found(sql).feeds_itself, expected, "{sql}");
    }
}

#[test]
fn a_lock_goes_after_the_last_token_of_its_query() {
    let sql = "INSERT INTO t SELECT (SELECT max(n) FROM t /* all */) FROM u -- each\nON CONFLICT DO NOTHING";
    let places = [
        (sql.find(" /*").unwrap(), Reading::Combined),
        (sql.find(" --").unwrap(), Reading::Rows),
    ];
    assert_eq!(found(sql).lock_places, places);
}
