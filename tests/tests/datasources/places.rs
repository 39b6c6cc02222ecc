//! An argument has no more decimal places than the column that it goes to, and is finite.

use serde_json::{Value, json};
use toolwright::ErrorKind::InvalidArguments;
use toolwright::Loader;
use toolwright_tests::database::Driver;
use toolwright_tests::folder::Folder;

use crate::subject::{Check, Reach, Subject, on};

on!(all: half_a_cent_is_refused_however_the_tool_was_checked, a_decimal_or_a_float_must_be_finite);

const SCHEMA: &str = "
    CREATE TABLE acct (id INTEGER PRIMARY KEY, balance DECIMAL(14, 2) NOT NULL CHECK (balance >= 0), rate DECIMAL(9, 4), share DOUBLE PRECISION);
    CREATE TABLE log (amount DECIMAL(14, 2), units INTEGER);
    INSERT INTO acct VALUES (1, 20, 0, 0), (2, 0, 0, 0);";
const DECIMAL: &str = "params: {x: {format: decimal}}";
const TWO_PLACES: &str = "`x` must have at most 2 decimal places";

fn statement(sql: &str, params: &str) -> String {
    format!("sql: {}, {params}", json!(sql))
}

async fn balance(db: &Subject, id: u8) -> f64 {
    let value = db
        .value(&format!("SELECT balance FROM acct WHERE id = {id}"))
        .await;
    value
        .as_f64()
        .unwrap_or_else(|| value.as_str().unwrap().parse().unwrap())
}

async fn half_a_cent_is_refused_however_the_tool_was_checked(driver: Driver, reach: Reach) {
    let transfer = "steps: [{sql: 'UPDATE acct SET balance = balance - :x WHERE id = 1'},
        {sql: 'UPDATE acct SET balance = balance + :x WHERE id = 2'}]";
    for check in Check::ALL {
        let db = Subject::new(driver, reach, 1, SCHEMA).await;
        // A checked tool comes first, since only its schema fills a database in memory.
        assert_eq!(balance(&db, 1).await, 20.0);
        db.checked_by(check, "t", &format!("{transfer}, {DECIMAL}"));
        for x in [json!("0.015"), json!(0.015), json!("15e-3")] {
            assert_eq!(
                db.fails("t", json!({"x": x}), InvalidArguments).await,
                TWO_PLACES,
                "{check:?}"
            );
        }
        db.call("t", json!({"x": "1.5000"})).await;
        assert_eq!((balance(&db, 1).await, balance(&db, 2).await), (18.5, 1.5));
    }
}

/// Each of `cases` is the keys of a tool, and what it says to 0.015. `None` is that it takes it.
async fn assert_verdicts(driver: Driver, schema: &str, cases: &[(String, Option<&str>)]) {
    let db = Subject::new(driver, Reach::Url, 1, schema).await;
    for check in [Check::Lock, Check::None] {
        for (keys, verdict) in cases {
            let x = match keys.contains("items") {
                true if keys.contains("properties") => json!([{"amount": 1}, {"amount": 0.015}]),
                true => json!([1, 0.015]),
                false => json!(0.015),
            };
            let outcome = db
                .checked_by(check, "t", keys)
                .try_call("t", json!({"x": x}))
                .await;
            assert_eq!(
                outcome.as_ref().err().map(|error| error.message()),
                *verdict,
                "{check:?} {keys}"
            );
        }
    }
}

async fn places_follow_a_value_to_its_column(driver: Driver) {
    let held = [
        "UPDATE acct SET balance = :x WHERE id = 2",
        "UPDATE acct SET rate = :x, balance = :x + balance WHERE id = 2",
        "UPDATE acct SET balance = coalesce(balance, 0) - (-:x) WHERE id = 2",
        "UPDATE acct SET balance = coalesce(:x, balance) WHERE id = 2",
        "UPDATE acct SET balance = round(balance + :x, 2) WHERE id = 2",
        "UPDATE acct SET balance = balance + CAST(:x AS DECIMAL(20, 8)) WHERE id = 2",
        "UPDATE acct AS a SET balance = CASE WHEN id = 1 THEN a.balance ELSE a.balance + :x END",
        "UPDATE acct SET Balance = (SELECT max(amount) + :x FROM log) WHERE id = 2",
        "UPDATE acct SET balance = balance + :x * (CASE WHEN id = 1 THEN -1 ELSE 1 END)",
        "UPDATE acct SET balance = balance - -1.0 * :x * -1 * sign(balance) WHERE id = 2",
        "INSERT INTO log VALUES (1, 1), (:x, 1)",
        "INSERT INTO log (units, amount) SELECT id, balance + :x FROM acct",
        "INSERT INTO log (amount) SELECT d.next FROM (SELECT balance + :x AS next FROM acct) d",
    ];
    let free = [
        "UPDATE acct SET rate = :x WHERE id = 2",
        "UPDATE acct SET share = share + :x WHERE id = 2",
        "UPDATE acct SET balance = balance + balance * :x WHERE id = 2",
        "UPDATE acct SET balance = (balance + :x) * 2 WHERE id = 2",
        "UPDATE acct SET balance = balance + :x * CASE WHEN id = 1 THEN 1 ELSE 2.5 END",
        "UPDATE acct SET balance = balance * -abs(:x) WHERE id = 9",
        "UPDATE acct SET balance = balance + round(:x, 2) WHERE id = 2",
        "UPDATE acct SET balance = CASE WHEN balance > :x THEN 1 ELSE 2 END WHERE balance - :x > 0 AND id = 2",
        "SELECT balance + :x AS more FROM acct",
    ];
    let mut cases: Vec<_> = held
        .iter()
        .map(|sql| (statement(sql, DECIMAL), Some(TWO_PLACES)))
        .collect();
    cases.extend(free.iter().map(|sql| (statement(sql, DECIMAL), None)));

    let add = "UPDATE acct SET balance = balance + :x WHERE id = 2";
    let each = |item: &str| {
        format!("steps: [{{for_each: x, sql: 'INSERT INTO log (amount) VALUES ({item})'}}]")
    };
    let through_a_step =
        "steps: [{name: s, sql: 'SELECT balance + :x AS next FROM acct WHERE id = 2', returns: one},
        {sql: 'UPDATE acct SET balance = coalesce(:s.next, 0) WHERE id = 2'}]";
    let whole = if driver == Driver::Postgres {
        "CAST(:x AS numeric)"
    } else {
        ":x"
    };
    cases.extend([
        (statement(add, "params: {x: number}"), Some(TWO_PLACES)),
        (statement(add, ""), Some(TWO_PLACES)),
        (
            statement(add, "params: {x: {format: decimal, multipleOf: 0.005}}"),
            None,
        ),
        (
            statement(add, "params: {x: {multipleOf: 0.05}}"),
            Some("`x` must be a multiple of 0.05"),
        ),
        (
            statement(
                &format!("INSERT INTO log (units) VALUES ({whole})"),
                "params: {x: number}",
            ),
            Some("`x` must be a whole number"),
        ),
        (format!("{through_a_step}, {DECIMAL}"), Some(TWO_PLACES)),
        (
            format!(
                "{}, params: {{x: {{items: {{format: decimal}}}}}}",
                each(":item")
            ),
            Some("`x[1]` must have at most 2 decimal places"),
        ),
        (
            format!(
                "{}, params: {{x: {{items: {{properties: {{amount: number}}}}}}}}",
                each(":item.amount")
            ),
            Some("`x[1].amount` must have at most 2 decimal places"),
        ),
    ]);
    assert_verdicts(driver, SCHEMA, &cases).await;
}

#[tokio::test]
async fn places_follow_a_value_on_sqlite() {
    places_follow_a_value_to_its_column(Driver::Sqlite).await;
    let upsert = "INSERT OR IGNORE INTO acct (id, balance) VALUES (1, 0) ON CONFLICT (id) DO UPDATE SET balance = max(0, balance - :x)";
    assert_verdicts(
        Driver::Sqlite,
        SCHEMA,
        &[(statement(upsert, DECIMAL), Some(TWO_PLACES))],
    )
    .await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn places_follow_a_value_on_postgres() {
    places_follow_a_value_to_its_column(Driver::Postgres).await;
    let schema = format!(
        r#"{SCHEMA} CREATE SCHEMA app; CREATE DOMAIN cents AS numeric(14, 2); CREATE DOMAIN price AS cents;
        CREATE TABLE app."Shop" (gone int, "Price" price, prices numeric(6, 2)[], any_size numeric, cash money);
        ALTER TABLE app."Shop" DROP gone"#
    );
    let mut cases = Vec::new();
    for sql in [
        r#"INSERT INTO app."Shop" VALUES (:x::numeric)"#,
        r#"UPDATE ONLY app."Shop" SET (any_size, "Price") = (1, :x::numeric(9, 4))"#,
        r#"UPDATE app."Shop" SET prices = ARRAY[1, :x::numeric]"#,
        r#"UPDATE app."Shop" SET prices = array_append(prices, :x)"#,
        r#"UPDATE app."Shop" SET prices = array_replace(prices, 1, :x)"#,
        r#"UPDATE app."Shop" SET prices = prices || :x::numeric"#,
        r#"UPDATE app."Shop" SET cash = cash + :x::numeric::money"#,
        "WITH paid AS (UPDATE acct SET balance = balance - :x RETURNING id) SELECT id FROM paid",
        "WITH v (n) AS (VALUES (:x::numeric)) UPDATE acct SET balance = balance + n FROM v",
        "INSERT INTO acct (id, balance) VALUES (1, 0) ON CONFLICT (id) DO UPDATE SET balance = acct.balance + :x",
        "MERGE INTO log USING acct ON false WHEN NOT MATCHED THEN INSERT (amount) VALUES (:x)",
    ] {
        cases.push((statement(sql, DECIMAL), Some(TWO_PLACES)));
    }
    for sql in [
        r#"UPDATE app."Shop" SET prices = :x"#,
        "INSERT INTO log (amount) SELECT * FROM unnest(:x::numeric[])",
        "UPDATE acct SET balance = balance + u.n FROM unnest(:x::numeric[]) WITH ORDINALITY AS u (n, id) WHERE u.id = acct.id",
    ] {
        let list = "params: {x: {items: {format: decimal}}}";
        cases.push((
            statement(sql, list),
            Some("`x[1]` must have at most 2 decimal places"),
        ));
    }
    cases.push((
        statement(r#"UPDATE app."Shop" SET any_size = :x"#, DECIMAL),
        None,
    ));
    assert_verdicts(Driver::Postgres, &schema, &cases).await;
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn places_follow_a_value_on_mysql() {
    places_follow_a_value_to_its_column(Driver::Mysql).await;
    let held = [
        "INSERT INTO log SET amount = :x",
        "INSERT INTO acct (id, balance) VALUES (1, 0) ON DUPLICATE KEY UPDATE balance = IF(id > 0, balance + :x, 0)",
        "UPDATE acct a JOIN `log` l ON l.units = a.id SET a.rate = 1, l.amount = abs(:x)",
        "UPDATE acct, log SET amount = :x",
        "INSERT INTO old VALUES (:x)",
    ];
    let cases = held.map(|sql| (statement(sql, "params: {x: number}"), Some(TWO_PLACES)));
    assert_verdicts(
        Driver::Mysql,
        &format!("{SCHEMA} CREATE TABLE old (price DOUBLE(7, 2));"),
        &cases,
    )
    .await;
}

#[tokio::test]
async fn a_model_is_told_of_the_places_and_a_default_keeps_to_them() {
    let db = Subject::new(Driver::Sqlite, Reach::Url, 1, SCHEMA).await;
    let sql = "UPDATE acct SET balance = :x, rate = :y";
    db.tool(
        "t",
        sql,
        "params: {x: {format: decimal}, y: {multipleOf: 0.25, nullable: false}}",
    );
    let listed = db.registry.get("t").unwrap().input_schema()["properties"].take();
    assert_eq!(
        listed["x"]["description"],
        "A decimal number as a string, which must have at most 2 decimal places"
    );
    assert_eq!(listed["y"], json!({"type": "number", "multipleOf": 0.25}));

    let resources = "datasources: {db: {url: 'sqlite::memory:', schema: schema.sql}}";
    let folder = Folder::with(&[("schema.sql", SCHEMA), ("resources.yaml", resources)]);
    for (x, fault) in [
        (
            "{default: 0.015}",
            "the default of `x` must have at most 2 decimal places",
        ),
        (
            "{default: 0.3, multipleOf: 0.25}",
            "the default of `x` must be a multiple of 0.25",
        ),
        (
            "{format: decimal, default: NaN}",
            "the default of `x` must be a finite number",
        ),
        ("{multipleOf: 0}", "`multipleOf` must be above zero"),
        (
            "{type: boolean, multipleOf: 2}",
            "`multipleOf` is for a number",
        ),
    ] {
        let keys = statement(sql, &format!("params: {{x: {x}}}"));
        let tools =
            format!("tools: [{{type: sql, name: t, description: x, datasource: db, {keys}}}]");
        let error = Loader::new()
            .tools_text(&tools)
            .resources(folder.path("resources.yaml"))
            .load()
            .unwrap_err();
        assert!(error.to_string().contains(fault), "{x}: {error}");
    }
}

async fn a_decimal_or_a_float_must_be_finite(driver: Driver, reach: Reach) {
    let db = Subject::new(driver, reach, 1, SCHEMA).await;
    db.locked_tool("decimal", "UPDATE acct SET balance = balance + :x", DECIMAL);
    db.locked_tool("float", "UPDATE acct SET share = :x", "");
    let each = "steps: [{for_each: x, sql: 'UPDATE acct SET balance = :item.amount'}]";
    db.checked_by(Check::Lock, "items", each);
    for x in ["NaN", "nan", " -NAN ", "Infinity", "+inf", "-Infinity"] {
        assert_eq!(
            db.fails("decimal", json!({"x": x}), InvalidArguments).await,
            "`x` must be a finite number"
        );
        db.fails("float", json!({"x": x}), InvalidArguments).await;
        db.fails("items", json!({"x": [{"amount": x}]}), InvalidArguments)
            .await;
    }
    db.fails("float", json!({"x": "1e999"}), InvalidArguments)
        .await;
    db.try_call("decimal", json!({"x": "1e999"}))
        .await
        .unwrap_err();
    // Only the database knows that these are numbers.
    db.checked_by(
        Check::None,
        "unchecked",
        "sql: 'UPDATE acct SET balance = balance + :x'",
    );
    for x in ["NaN", "1e999"] {
        assert_eq!(
            db.fails("unchecked", json!({"x": x}), InvalidArguments)
                .await,
            "`x` must be a finite number"
        );
    }
    if driver == Driver::Postgres {
        db.tool("unchecked", "UPDATE acct SET balance = balance * :x", "");
        assert_eq!(
            db.fails("unchecked", json!({"x": "nan"}), InvalidArguments)
                .await,
            "`x` must be a finite number"
        );
        for check in Check::ALL {
            db.checked_by(
                check,
                "allowed",
                &statement("UPDATE acct SET rate = :x", "params: {x: {finite: false}}"),
            );
            db.call("allowed", json!({"x": "NaN"})).await;
        }
        assert_eq!(
            db.value("SELECT rate FROM acct WHERE id = 1").await,
            Value::from("NaN")
        );
    }
    assert_eq!(balance(&db, 1).await, 20.0);
}
