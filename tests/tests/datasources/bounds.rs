//! `minimum` and `maximum` hold for a number that comes as a string.

use serde_json::{Value, json};
use toolwright::ErrorKind::InvalidArguments;
use toolwright::Loader;
use toolwright_tests::database::Driver;
use toolwright_tests::folder::Folder;

use crate::subject::{Reach, Subject, on};

on!(servers: a_decimal_is_held_to_its_bounds_by_every_digit, a_parameter_with_no_type_is_held_to_its_bounds);

/// In a file, since an unchecked datasource in memory has no tables.
#[tokio::test]
async fn bounds_hold_on_sqlite() {
    a_decimal_is_held_to_its_bounds_by_every_digit(Driver::Sqlite, Reach::Url).await;
    a_parameter_with_no_type_is_held_to_its_bounds(Driver::Sqlite, Reach::Url).await;
}

const SCHEMA: &str = "CREATE TABLE acct (balance DECIMAL(40, 25)); INSERT INTO acct VALUES (0);";
const SET: &str = "UPDATE acct SET balance = :x";

async fn takes(db: &Subject, values: Value) {
    for x in values.as_array().unwrap() {
        db.call("set", json!({"x": x})).await;
    }
}

async fn refuses(db: &Subject, values: Value, bound: &str) {
    for x in values.as_array().unwrap() {
        let message = db.fails("set", json!({"x": x}), InvalidArguments).await;
        assert_eq!(message, format!("`x` must be {bound}"), "{x}");
    }
}

async fn a_decimal_is_held_to_its_bounds_by_every_digit(driver: Driver, reach: Reach) {
    let db = Subject::new(driver, reach, 1, SCHEMA).await;
    db.declare(
        "set",
        SET,
        "params: {x: {format: decimal, minimum: 0.01, maximum: 100}}",
        "",
    );
    takes(
        &db,
        json!([
            "0.01",
            "0.0100",
            0.01,
            "0.01000000000000000001",
            "100.00",
            "1e2",
            "99.5"
        ]),
    )
    .await;
    refuses(
        &db,
        json!(["0.00999999999999999999", "0", "-0.5"]),
        "at least 0.01",
    )
    .await;
    refuses(
        &db,
        json!(["100.00000000000000000001", "1000"]),
        "at most 100",
    )
    .await;

    db.declare(
        "set",
        SET,
        "params: {x: {format: decimal, minimum: -2.5, maximum: 0}}",
        "",
    );
    takes(&db, json!(["-2.50", "-0.0", "-1"])).await;
    refuses(
        &db,
        json!(["-2.50000000000000000001", "-10"]),
        "at least -2.5",
    )
    .await;
    refuses(&db, json!(["1e-400"]), "at most 0").await;
}

async fn a_parameter_with_no_type_is_held_to_its_bounds(driver: Driver, reach: Reach) {
    let db = Subject::new(driver, reach, 1, SCHEMA).await;
    db.declare("set", SET, "params: {x: {minimum: 0, maximum: 10}}", "");
    takes(&db, json!([5, "5", "0.25", "10.0"])).await;
    // MySQL and SQLite would read "-5 euros" as -5.
    refuses(
        &db,
        json!([-5, "-5", " -5e0 ", "-5 euros", "NaN", "-Infinity", true]),
        "at least 0",
    )
    .await;
    refuses(&db, json!(["11", "Infinity"]), "at most 10").await;
}

#[test]
fn a_default_is_held_to_them_too() {
    let folder = Folder::with(&[("resources.yaml", "datasources: {db: {driver: sqlite}}")]);
    for x in [
        "{minimum: 0, default: '-5'}",
        "{format: decimal, minimum: 0.01, default: '0.00999999999999999999'}",
    ] {
        let tools = format!(
            "tools: [{{type: sql, name: t, description: x, datasource: db, sql: '{SET}', params: {{x: {x}}}}}]"
        );
        let error = Loader::new()
            .tools_text(&tools)
            .resources(folder.path("resources.yaml"))
            .load()
            .unwrap_err();
        assert!(error.to_string().contains("must be at least 0"), "{error}");
    }
}
