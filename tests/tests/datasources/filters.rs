//! Optional filters use indexes, and give what the statement gives as it was written.

use serde_json::{Map, Value, json};
use toolwright_tests::database::Driver;

use crate::subject::{Check, Reach, Subject, on};

on!(all: a_filter_gives_what_it_says, a_list_a_range_and_a_date_can_be_left_out, a_filter_holds_in_writes_steps_and_choices);
on!(all: a_test_that_is_shown_or_grouped_by_stays_as_it_is, a_null_safe_comparison_takes_null);
on!(all: a_filter_tells_null_from_left_out);
on!(direct: a_thousand_texts_leave_few_statements_prepared);

const SCHEMA: &str = "
    CREATE TABLE t (id INTEGER PRIMARY KEY, a INTEGER, b INTEGER, who VARCHAR(9), seen TIMESTAMP NULL);
    INSERT INTO t VALUES (1, 1, 1, 'ann', '2025-01-01 23:00:00'), (2, 1, 2, 'bob', '2025-01-02 06:00:00'),
        (3, 2, NULL, 'ann', '2025-01-02 23:00:00'), (4, NULL, 1, NULL, NULL), (5, NULL, NULL, 'cy', NULL);";

async fn ids(db: &Subject, tool: &str, arguments: Value) -> Value {
    let result = db.call(tool, arguments).await;
    let rows = result["rows"].as_array().unwrap();
    rows.iter().map(|row| row["id"].clone()).collect()
}

/// A condition in which `@a` and `@b` stand for the parameters where they are tested for NULL.
fn condition(random: &mut fastrand::Rng, depth: usize) -> String {
    const TERMS: [&str; 12] = [
        "@a IS NULL",
        "@b IS NULL",
        "@a IS NOT NULL",
        "(@b IS NOT NULL)",
        "((@a /* or */ IS NULL))",
        "NOT @b IS NULL",
        "a = :a",
        "b <> :b",
        "b IS NULL",
        "id BETWEEN :a AND 3",
        "id BETWEEN 2 AND 4",
        "CAST(@a AS INTEGER) IS NULL",
    ];
    let mut text = String::new();
    for index in 0..random.usize(2..5) {
        if index > 0 {
            text += [" OR ", " OR ", " AND "][random.usize(..3)];
        }
        if depth == 0 || random.bool() {
            text += TERMS[random.usize(..TERMS.len())];
            continue;
        }
        let inner = condition(random, depth - 1);
        text += &match random.usize(..6) {
            0 => format!("NOT ({inner})"),
            1 => format!("({inner}) IS NULL"),
            2 => format!("CASE WHEN {inner} THEN a ELSE b END = 1"),
            3 => format!("EXISTS (SELECT 1 FROM t u WHERE {inner})"),
            _ => format!("({inner})"),
        };
    }
    text
}

async fn a_filter_gives_what_it_says(driver: Driver, reach: Reach) {
    let db = Subject::new(driver, reach, 1, SCHEMA).await;
    let params =
        "params: {a: {type: integer, required: false}, b: {type: integer, required: false}}";
    let mut random = fastrand::Rng::with_seed(reach_seed(reach));
    for _ in 0..25 {
        let sql = format!(
            "SELECT id, coalesce(:a + 0, :b + 0, 0) AS n FROM t WHERE {} ORDER BY id",
            condition(&mut random, 2)
        );
        // The test of a sum is left to the database.
        let written = sql.replace("@a", "(:a + 0)").replace("@b", "(:b + 0)");
        db.tool("ours", &sql.replace('@', ":"), params);
        db.tool("written", &written, params);
        for (a, b) in [
            (None, None),
            (Some(1), None),
            (None, Some(1)),
            (Some(2), Some(1)),
        ] {
            let arguments = json!({"a": a, "b": b});
            let ours = ids(&db, "ours", arguments.clone()).await;
            assert_eq!(
                ours,
                ids(&db, "written", arguments).await,
                "{sql} {a:?} {b:?}"
            );
        }
    }
}

/// Each way to reach a database gets other conditions.
fn reach_seed(reach: Reach) -> u64 {
    match reach {
        Reach::Memory => 1,
        Reach::Url => 2,
        Reach::Pool => 3,
        Reach::UrlVia(kind) | Reach::PoolVia(kind) => 4 + kind as u64,
    }
}

async fn a_list_a_range_and_a_date_can_be_left_out(driver: Driver, reach: Reach) {
    let db = Subject::new(driver, reach, 1, SCHEMA).await;
    let sql = "SELECT id FROM t WHERE (:ids IS NULL OR id IN (:ids))
        AND (:low IS NULL OR :high IS NULL OR id BETWEEN :low AND :high) AND (seen > :since OR :since IS NULL) ORDER BY id";
    let (keys, since) = match driver {
        Driver::Sqlite => (
            "params: {since: {format: date-time, required: false}}",
            "2025-01-02T08:00:00Z",
        ),
        Driver::Postgres => ("", "2025-01-02T08:00:00"),
        Driver::Mysql => ("", "2025-01-02T14:30:00Z"),
    };
    db.locked_tool("find", sql, keys);
    for (arguments, expected) in [
        (json!({}), json!([1, 2, 3, 4, 5])),
        (json!({"ids": []}), json!([])),
        (json!({"ids": [2, 4], "low": 3}), json!([2, 4])),
        (json!({"low": 2, "high": 3}), json!([2, 3])),
        (json!({"since": since}), json!([3])),
    ] {
        assert_eq!(ids(&db, "find", arguments).await, expected);
    }
}

async fn a_filter_holds_in_writes_steps_and_choices(driver: Driver, reach: Reach) {
    let db = Subject::new(driver, reach, 1, SCHEMA).await;
    let steps = json!([
        {"name": "like", "sql": "SELECT a FROM t WHERE id = :like", "returns": "one"},
        {"sql": "UPDATE t SET b = 9 WHERE (:like.a IS NULL OR a = :like.a) AND (:who IS NULL OR who = :who)"},
        {"sql": "SELECT id FROM t WHERE b = 9 ORDER BY id"},
    ]);
    db.checked_by(Check::Lock, "mark", &format!("steps: {steps}"));
    assert_eq!(
        ids(&db, "mark", json!({"like": 1, "who": "ann"})).await,
        json!([1])
    );
    assert_eq!(
        ids(&db, "mark", json!({"like": 4, "who": "ann"})).await,
        json!([1, 3])
    );

    // With one choice the test is an operand of `AND`, and with the other of `OR`.
    let sql = "SELECT id FROM t WHERE id > 1 {with} :who IS NULL OR who = :who ORDER BY id";
    db.locked_tool("find", sql, "params: {with: {choices: {and: AND, or: OR}}}");
    for (with, who, expected) in [
        ("and", None, json!([2, 3, 4, 5])),
        ("and", Some("ann"), json!([1, 3])),
        ("or", Some("bob"), json!([2, 3, 4, 5])),
    ] {
        assert_eq!(
            ids(&db, "find", json!({"with": with, "who": who})).await,
            expected
        );
    }
}

async fn a_test_that_is_shown_or_grouped_by_stays_as_it_is(driver: Driver, reach: Reach) {
    let db = Subject::new(driver, reach, 1, SCHEMA).await;
    let key = "(SELECT count(*) FROM t u WHERE :a IS NULL OR u.a = :a AND u.id = t.id)";
    let sql = format!(
        "SELECT {key}, count(*) AS n FROM t WHERE :a IS NULL OR id > :a GROUP BY {key} ORDER BY :a IS NULL, n"
    );
    db.tool(
        "find",
        &sql,
        "params: {a: {type: integer, required: false}}",
    );
    let mut names = Vec::new();
    for (a, expected) in [(None, json!([5])), (Some(1), json!([1, 3]))] {
        let result = db.call("find", json!({"a": a})).await;
        let rows = result["rows"].as_array().unwrap();
        assert_eq!(
            rows.iter().map(|row| row["n"].clone()).collect::<Value>(),
            expected
        );
        names.push(rows[0].as_object().unwrap().keys().next().cloned());
    }
    assert_eq!(names[0], names[1]);
}

async fn a_filter_tells_null_from_left_out(driver: Driver, reach: Reach) {
    let db = Subject::new(driver, reach, 1, SCHEMA).await;
    let same = "(who = :who OR who IS NULL AND :who IS NULL)";
    for condition in [
        format!("(NOT :who.given OR {same})"),
        format!("{same} OR (NOT :who.given)"),
        format!("NOT (:who.given AND {same} IS NOT TRUE)"),
        format!("CASE WHEN :who.given THEN {same} ELSE id > 0 END"),
    ] {
        let sql = format!("SELECT id FROM t WHERE {condition} ORDER BY id");
        db.tool(
            "find",
            &sql,
            "params: {who: {type: string, send_null: true}}",
        );
        for (arguments, expected) in [
            (json!({}), json!([1, 2, 3, 4, 5])),
            (json!({"who": null}), json!([4])),
            (json!({"who": "ann"}), json!([1, 3])),
        ] {
            assert_eq!(ids(&db, "find", arguments).await, expected, "{sql}");
        }
    }
}

async fn a_null_safe_comparison_takes_null(driver: Driver, reach: Reach) {
    let db = Subject::new(driver, reach, 1, SCHEMA).await;
    if driver == Driver::Mysql {
        let sql = "SELECT id FROM t WHERE who <=> :who";
        db.locked_tool("find", sql, "params: {who: {nullable: true}}");
        return assert_eq!(ids(&db, "find", json!({"who": null})).await, json!([4]));
    }
    let sql = "SELECT id FROM t WHERE who IS NOT DISTINCT FROM :who AND :except IS DISTINCT FROM id ORDER BY id";
    db.locked_tool("find", sql, "");
    assert_eq!(
        ids(&db, "find", json!({"who": null, "except": null})).await,
        json!([4])
    );
    assert_eq!(
        ids(&db, "find", json!({"who": "ann", "except": 1})).await,
        json!([3])
    );
    // Null is a value here, so to leave it out is a mistake.
    assert!(db.try_call("find", json!({"except": 1})).await.is_err());
}

/// Conditions on [`large`], each with arguments for which an index finds the few rows.
fn indexed(driver: Driver) -> Vec<(&'static str, Value)> {
    let mut all = vec![
        (
            "(:a IS NULL OR a = :a) AND (:b IS NULL OR b = :b)",
            json!({"b": 7}),
        ),
        ("a = :a OR :a IS NULL", json!({"a": 7})),
        ("(:a IS NULL) OR (a = :a)", json!({"a": 7})),
        ("(:a IS NOT NULL AND a = :a) OR :a IS NULL", json!({"a": 7})),
        (
            "(:a IS NOT NULL AND a = :a) OR (:b IS NOT NULL AND b = :b)",
            json!({"a": 7}),
        ),
        ("(:ids IS NULL OR a IN (:ids))", json!({"ids": [7, 8]})),
        (
            "(:a IS NULL OR :b IS NULL OR a BETWEEN :a AND :b)",
            json!({"a": 7, "b": 9}),
        ),
        ("(CAST(:a AS INTEGER) IS NULL OR a = :a)", json!({"a": 7})),
    ];
    if driver != Driver::Mysql {
        all.push((
            "(:b IS NULL OR a IN (SELECT id FROM t u WHERE u.b = :b))",
            json!({"b": 7}),
        ));
    }
    if driver == Driver::Postgres {
        all.push(("(:a::bigint IS NULL OR a = :a)", json!({"a": 7})));
    }
    all
}

/// Ten thousand rows, with an index on each column.
fn large(driver: Driver) -> String {
    let analyze = if driver == Driver::Mysql {
        "ANALYZE TABLE t"
    } else {
        "ANALYZE"
    };
    format!(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, a INTEGER, b INTEGER, note TEXT);
        CREATE TABLE digits (n INTEGER);
        INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
        INSERT INTO t SELECT n, n, n, 'a note' FROM
            (SELECT a.n + 10 * b.n + 100 * c.n + 1000 * d.n AS n FROM digits a, digits b, digits c, digits d) numbers;
        CREATE INDEX by_a ON t (a); CREATE INDEX by_b ON t (b); {analyze};"
    )
}

async fn explain_shows_an_index(driver: Driver, explain: &str, scan: &str) {
    let db = Subject::new(driver, Reach::Url, 1, &large(driver)).await;
    for (condition, arguments) in indexed(driver) {
        for start in ["SELECT note FROM t", "UPDATE t SET note = ''"] {
            let sql = Value::from(format!("{explain} {start} WHERE {condition}"));
            db.checked_by(Check::None, "plan", &format!("sql: {sql}"));
            let plan = db.call("plan", arguments.clone()).await.to_string();
            assert!(
                plan.contains("by_") && !plan.contains(scan),
                "{sql}: {plan}"
            );
        }
    }
    let same = match driver {
        Driver::Sqlite => "a IS :a",
        Driver::Mysql => "a <=> :a",
        Driver::Postgres => "(a = :a OR a IS NULL AND :a IS NULL)",
    };
    let sql = format!("{explain} SELECT note FROM t WHERE (NOT :a.given OR {same})");
    let keys = format!("sql: '{sql}', params: {{a: {{type: integer, send_null: true}}}}");
    db.checked_by(Check::None, "plan", &keys);
    for a in [json!(7), json!(null)] {
        let plan = db.call("plan", json!({"a": a})).await.to_string();
        assert!(plan.contains("by_a") && !plan.contains(scan), "{a}: {plan}");
    }
}

#[tokio::test]
async fn sqlite_uses_an_index() {
    explain_shows_an_index(Driver::Sqlite, "EXPLAIN QUERY PLAN", "SCAN t").await;
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn mysql_uses_an_index() {
    explain_shows_an_index(Driver::Mysql, "EXPLAIN", "\"ALL\"").await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn postgres_uses_an_index() {
    explain_shows_an_index(Driver::Postgres, "EXPLAIN", "Seq Scan").await;
}

#[tokio::test]
#[ignore = "needs PgBouncer"]
async fn postgres_uses_an_index_in_a_generic_plan_and_behind_a_pooler() {
    let generic = "DO $$ BEGIN
        EXECUTE format('ALTER DATABASE %I SET plan_cache_mode = force_generic_plan', current_database()); END $$";
    let schema = large(Driver::Postgres) + generic;
    for reach in [
        Reach::Url,
        Reach::UrlVia(toolwright_tests::pooler::Kind::Old),
    ] {
        let db = Subject::new(Driver::Postgres, reach, 1, &schema).await;
        for (condition, arguments) in indexed(Driver::Postgres) {
            let steps = json!([
                {"sql": format!("SELECT note FROM t WHERE {condition}")},
                {"sql": "SELECT seq_scan FROM pg_stat_xact_user_tables WHERE relname = 't'", "returns": "one"},
            ]);
            db.checked_by(Check::Lock, "scans", &format!("steps: {steps}"));
            for _ in 0..7 {
                assert_eq!(
                    db.call("scans", arguments.clone()).await["seq_scan"],
                    0,
                    "{condition}"
                );
            }
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_cast_in_a_test_still_gives_the_parameter_its_type() {
    let db = Subject::new(Driver::Postgres, Reach::Url, 1, SCHEMA).await;
    let sql = "SELECT id FROM t WHERE (:a::numeric IS NULL OR a < :a) AND (:who::text IS NULL OR who = concat(:who)) ORDER BY id";
    db.locked_tool("find", sql, "");
    assert_eq!(ids(&db, "find", json!({"a": "1.2"})).await, json!([1, 2]));
    assert_eq!(ids(&db, "find", json!({"who": "ann"})).await, json!([1, 3]));
}

async fn a_thousand_texts_leave_few_statements_prepared(driver: Driver, reach: Reach) {
    let db = Subject::new(driver, reach, 1, SCHEMA).await;
    let filters: Vec<_> = (0..10)
        .map(|n| format!("(:p{n} IS NULL OR id <> :p{n})"))
        .collect();
    let sql = format!(
        "SELECT count(*) AS n FROM t WHERE {}",
        filters.join(" AND ")
    );
    db.locked_tool("count", &sql, "returns: one");
    for given in 0..1024_u32 {
        let each = (0..10).filter(|n| given >> n & 1 == 1);
        let arguments: Map<_, _> = each.map(|n| (format!("p{n}"), json!(n))).collect();
        // The first five ids are those of the parameters 1 to 5.
        let left = 5 - (given & 0b11_1110).count_ones();
        assert_eq!(db.call("count", arguments.into()).await["n"], left);
    }
    let prepared = db.pick([
        "",
        "SELECT count(*) FROM pg_prepared_statements",
        "SELECT CAST(sum(IF(variable_name = 'Com_stmt_close', -1, 1) * variable_value) AS SIGNED)
         FROM information_schema.session_status WHERE variable_name IN ('Com_stmt_prepare', 'Com_stmt_close')",
    ]);
    let prepared = db.value(prepared).await.as_i64().unwrap();
    assert!((50..=101).contains(&prepared), "{prepared}");
}
