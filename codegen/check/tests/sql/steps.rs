//! `steps`, `sql_file`, `row`, and a datasource's `types` and `settings`.

use toolwright_check::{Input, Level, check};
use toolwright_plan::Kind;

use crate::{Outcome, Project, SCHEMA};

const FIRST: &str = "{name: a, sql: 'SELECT id, note, status FROM orders', returns: one}";

/// Checks tools that have these keys beside the usual ones.
pub(crate) fn tools(project: &Project, keys: &[&str]) -> Outcome {
    let tool = |(n, keys)| {
        format!("- {{type: sql, name: t{n}, description: d, datasource: db, {keys}}}\n")
    };
    project.write(
        "tools.yaml",
        &format!(
            "tools:\n{}",
            keys.iter().enumerate().map(tool).collect::<String>()
        ),
    );
    Outcome(check(&Input {
        tools: vec![project.0.path().join("tools.yaml")],
        building: true,
        ..Input::default()
    }))
}

#[test]
fn each_mistake_in_a_step_is_one_error_at_its_place() {
    let set = |what: &str| format!("{{sql: 'UPDATE orders SET {what}'}}");
    for (steps, place, words) in [
        (
            format!("{FIRST}, {}", set("user_id = :b.id")),
            ":b.id",
            "there is no step `b`",
        ),
        (
            format!("{FIRST}, {}", set("user_id = :a.idd")),
            ":a.idd",
            "did you mean `id`?",
        ),
        (
            format!("{}, {FIRST}", set("user_id = :a.id")),
            ":a.id",
            "has not run yet",
        ),
        (
            format!("{FIRST}, {}", set("status = :a.note")),
            ":a.note",
            "may be NULL",
        ),
        (
            format!(
                "{}, {}",
                FIRST.replace("one", "optional"),
                set("user_id = :a.id")
            ),
            ":a.id",
            "may be NULL",
        ),
        (
            format!(
                "{}, {}",
                FIRST.replace("one", "many"),
                set("user_id = :a.id")
            ),
            ":a.id",
            "returns: one",
        ),
        (
            format!("{FIRST}, {}", set("user_id = :a.status")),
            ":a.status",
            "`orders.user_id` takes an integer",
        ),
        (
            format!("{}, {}", set("user_id = :x"), set("status = :x")),
            ":x",
            "in an earlier step",
        ),
        (
            format!("{FIRST}, {}", set("stauts = 1")),
            "stauts",
            "status",
        ),
        (set("user_id = :item.id"), ":item.id", "no `for_each`"),
        (
            "{for_each: all, sql: DELETE FROM orders}".into(),
            "all",
            "no step uses the items",
        ),
        (
            "{for_each: all, sql: 'SELECT id FROM orders WHERE id = :item'}".into(),
            "all",
            "cannot give rows",
        ),
        (format!("{FIRST}, {FIRST}"), "a", "two steps"),
        (String::new(), "steps", "is empty"),
    ] {
        tools(&Project::orders(), &[&format!("steps: [{steps}]")]).assert_only(
            Level::Error,
            place,
            words,
        );
    }
}

#[test]
fn each_mistake_beside_the_statement_is_one_error_at_its_place() {
    let project = Project::orders();
    project.write("q.sql", "-- Finds.\r\nSELECT id\r\nFROM order_s;\r\n");
    for (keys, place, words) in [
        (
            &["sql: 'BEGIN; DELETE FROM orders; COMMIT'"][..],
            "DELETE",
            "under `steps`",
        ),
        (&["sql: 'SELECT :a.b'"], ":a.b", "only a step's"),
        (
            &["steps: [{sql: DELETE FROM orders}], returns: one"],
            "returns",
            "move it into a step",
        ),
        (
            &["steps: [{sql: DELETE FROM orders}], params: {n: integer}"],
            "n",
            "no step uses",
        ),
        (&["sql_file: q.sql"], "order_s", "orders"),
        (
            &["sql: DELETE FROM orders, row: Order"],
            "Order",
            "has none",
        ),
        (
            &[
                "sql: SELECT status FROM orders, row: Order",
                "sql: SELECT note AS status FROM orders, row: Order",
            ],
            "t1",
            "Option<String>",
        ),
    ] {
        tools(&project, keys).assert_only(Level::Error, place, words);
    }
    assert_eq!(
        tools(&project, &["sql_file: q.sql"]).0.report.diagnostics()[0]
            .span()
            .unwrap()
            .line(),
        3
    );
}

#[test]
fn each_mistake_in_a_datasource_is_one_error_at_its_place() {
    for (keys, place, words) in [
        ("types: {uuidd: uuid::Uuid}", "uuidd", "no type"),
        ("types: {orders.idd: crate::Id}", "orders.idd", "no column"),
        ("types: {orders.id: OrderId}", "OrderId", "crate::OrderId"),
        ("types: {uuid: a b}", "a b", "not a Rust type"),
        ("settings: {role: app}", "role", "for PostgreSQL"),
        (
            "settings: {app.tenant: {from: bagage.tenant}}",
            "bagage.tenant",
            "baggage.tenant",
        ),
    ] {
        let project = Project::new(
            &format!("{{url: 'sqlite::memory:', schema: schema.sql, {keys}}}"),
            &[("schema.sql", SCHEMA)],
        );
        project
            .check("SELECT id FROM orders", "")
            .assert_only(Level::Error, place, words);
    }
}

#[test]
fn a_list_s_fields_are_what_is_declared_and_what_is_inferred() {
    let keys = "params: {all: {items: {properties: {id: string, amount: {type: number, default: 1}}}}}, steps: [
        {for_each: all, sql: 'UPDATE orders SET amount = :item.amount, note = :item.note WHERE id = :item.id'}]";
    let outcome = tools(&Project::orders(), &[&keys.replace('\n', " ")]);
    let Kind::Array(item) = &outcome.tool().0.params[0].field.ty.kind else {
        panic!()
    };
    let Kind::Object(fields) = &item.kind else {
        panic!()
    };
    let found: Vec<_> = fields
        .iter()
        .map(|field| {
            (
                field.name.as_str(),
                &field.ty.kind,
                field.optional,
                field.ty.nullable,
            )
        })
        .collect();
    assert_eq!(
        found,
        [
            ("id", &Kind::Digits, false, false),
            ("amount", &Kind::Float, true, false),
            ("note", &Kind::String, false, true)
        ]
    );
}
