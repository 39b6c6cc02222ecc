//! What `send_null`, `:name.given`, `LOCK TABLE` and `SET CONSTRAINTS` cannot mean.

use toolwright_check::Level::{Error, Warning};

use crate::Project;
use crate::steps::tools;

const PATCH: &str = "UPDATE orders SET note = CASE WHEN :note.given THEN :note ELSE note END";

#[test]
fn a_parameter_has_three_states_only_if_the_tool_can_tell_them_apart() {
    let project = Project::orders();
    project
        .check(PATCH, "")
        .assert_only(Error, ":note.given", "`note: {send_null: true}`");
    for (keys, place, words) in [
        ("default: x", ":note.given", "would always be true"),
        ("required: true", "send_null", "cannot be left out"),
        ("from: baggage.note", "send_null", "no caller gives it"),
    ] {
        let params = format!("params: {{note: {{send_null: true, {keys}}}}}");
        project
            .check(PATCH, &params)
            .assert_only(Error, place, words);
    }
    let plain = "UPDATE orders SET note = :note";
    project
        .check(plain, "params: {note: {send_null: true}}")
        .assert_only(Error, "send_null", "also when it is left out");
    let with_default = project.check(plain, "params: {note: {send_null: true, default: x}}");
    assert!(with_default.tool().0.params[0].field.ty.sends_null);
    project
        .check(
            &PATCH.replace("note", "status"),
            "params: {status: {send_null: true}}",
        )
        .assert_only(Warning, "send_null", "coalesce(:status, ..)");
}

#[test]
fn in_steps_given_has_one_meaning() {
    let project = Project::orders();
    let (params, named) = (
        "params: {note: {send_null: true}}",
        "{name: note, sql: 'SELECT 1 AS given', returns: one}",
    );
    let by_item = "for_each: notes, sql: 'UPDATE orders SET note = :item.note WHERE";
    for (keys, place, words) in [
        (
            format!("steps: [{{sql: '{PATCH}'}}]"),
            ":note.given",
            "needs `send_null`",
        ),
        (
            format!("{params}, steps: [{named}, {{sql: '{PATCH}'}}]"),
            ":note.given",
            "rename one",
        ),
        (
            format!("steps: [{{{by_item} :item.note.given'}}]"),
            ":item.note.given",
            "give the items a boolean",
        ),
        (
            format!("params: {{notes: {{send_null: true}}}}, steps: [{{{by_item} 1'}}]"),
            "send_null",
            "give the items a boolean",
        ),
    ] {
        tools(&project, &[&keys]).assert_only(Error, place, words);
    }
    let of_step = format!("steps: [{named}, {{sql: 'DELETE FROM orders WHERE id = :note.given'}}]");
    assert!(tools(&project, &[&of_step]).tool().0.params.is_empty());
}

#[test]
fn a_table_lock_is_a_step_on_postgres() {
    for (driver, keys, words) in [
        (
            "sqlite",
            "steps: [{sql: LOCK TABLE orders}]",
            "SQLite has no `LOCK TABLE`",
        ),
        (
            "sqlite",
            "steps: [{sql: SET CONSTRAINTS ALL DEFERRED}]",
            "INITIALLY DEFERRED",
        ),
        (
            "mysql",
            "steps: [{sql: LOCK TABLES orders WRITE}]",
            "would commit",
        ),
        ("postgresql", "sql: LOCK TABLE orders", "must be a step"),
        (
            "postgresql",
            "steps: [{sql: LOCK TABLE orders}, {sql: SELECT id FROM users}, {sql: DELETE FROM orders}]",
            "does not cover",
        ),
        (
            "postgresql",
            "steps: [{sql: 'LOCK TABLE :name'}]",
            "takes no parameter",
        ),
        (
            "postgresql",
            "steps: [{sql: SET ROLE admin}]",
            "cannot start with `SET`",
        ),
    ] {
        let project = Project::new(&format!("{{driver: {driver}}}"), &[]);
        let outcome = tools(&project, &[keys]).0;
        let report = outcome.report.to_string();
        assert!(
            outcome.bundle().is_none() && report.contains(words),
            "{report}"
        );
    }
}
