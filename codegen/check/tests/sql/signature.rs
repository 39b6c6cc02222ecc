//! Parameters, columns and `returns`.

use serde_json::json;
use toolwright_check::Level::{Error, Warning};
use toolwright_plan::{ContextField, Kind, Returns};

use crate::{Project, SCHEMA};

#[test]
fn a_declaration_adds_to_what_is_inferred() {
    let by_user = "SELECT id FROM orders WHERE user_id = :p";
    let by_users = "SELECT id FROM orders WHERE user_id IN (:p)";
    let if_given = "SELECT id FROM orders WHERE :p IS NULL OR status = :p";
    let cases = [
        (by_user, "{description: Whose}", Kind::I64, false, None),
        (by_user, "{default: '7'}", Kind::I64, true, Some(json!(7))),
        (by_user, "number", Kind::Float, false, None),
        (by_users, "array", Kind::array(Kind::I64), false, None),
        (
            by_users,
            "{default: [1]}",
            Kind::array(Kind::I64),
            true,
            Some(json!([1])),
        ),
        (by_users, "integer", Kind::I64, false, None),
        (if_given, "{description: Which}", Kind::String, true, None),
        (if_given, "{from: baggage.p}", Kind::String, false, None),
        (
            if_given,
            "{from: baggage.p, required: false}",
            Kind::String,
            true,
            None,
        ),
        (
            "INSERT INTO orders VALUES (:p, 1, '', 1, '', 1)",
            "{required: false}",
            Kind::I64,
            true,
            None,
        ),
        (
            "UPDATE orders SET status = :p WHERE :p <> ''",
            "{required: false}",
            Kind::String,
            true,
            None,
        ),
        (if_given, "{required: true}", Kind::String, false, None),
        (
            if_given,
            "{enum: [paid], required: false}",
            Kind::Enum(vec!["paid".into()]),
            true,
            None,
        ),
        (
            "SELECT id FROM orders WHERE extra = :p",
            "{default: true}",
            Kind::Boolean,
            true,
            Some(json!(true)),
        ),
        (
            "SELECT id FROM orders WHERE extra = :p",
            "any",
            Kind::Scalar,
            false,
            None,
        ),
    ];
    let project = Project::orders();
    for (sql, declared, kind, optional, default) in cases {
        let outcome = project.check(sql, &format!("params: {{p: {declared}}}"));
        let field = &outcome.tool().0.params[0].field;
        assert_eq!(
            (&field.ty.kind, field.optional, &field.default),
            (&kind, optional, &default),
            "{declared}"
        );
        assert_eq!(outcome.0.report.to_string(), "");
    }
}

#[test]
fn a_hidden_parameter_has_its_columns_type() {
    let sql = "SELECT id FROM orders WHERE user_id = :user AND status = :status";
    let outcome = Project::orders().check(sql, "params: {user: {from: baggage.user}}");
    let signature = outcome.tool().0;
    assert_eq!(
        signature.params[0].from,
        Some(ContextField::Baggage("user".into()))
    );
    assert_eq!(signature.params[0].field.ty.kind, Kind::I64);
    assert_eq!(
        signature
            .visible()
            .map(|field| &field.name)
            .collect::<Vec<_>>(),
        ["status"]
    );
}

#[test]
fn each_mistake_is_one_diagnostic_at_its_place() {
    let by_id = "SELECT id FROM orders WHERE id = :id";
    let cases = [
        (
            by_id,
            "params: {id: boolean}",
            Error,
            "boolean",
            "`orders.id` is an integer",
        ),
        (by_id, "params: {id: array}", Error, "array", "orders.id"),
        (
            by_id,
            "params: {id: {default: many}}",
            Error,
            "many",
            "must be an integer",
        ),
        (
            by_id,
            "params: {idd: integer}",
            Error,
            "idd",
            "did you mean `id`?",
        ),
        (
            "SELECT id FROM orders WHERE note LIKE '%:q%'",
            "params: {q: string}",
            Error,
            "q",
            "only text",
        ),
        (
            "SELECT id FROM orders WHERE id IN (:a)",
            "params: {a: {items: boolean}}",
            Error,
            "a",
            "orders.id",
        ),
        (
            "SELECT id FROM orders WHERE id IN (:a) OR id = :a",
            "",
            Error,
            ":a",
            "is a list",
        ),
        (
            "SELECT id FROM orders WHERE id IN (:aB, :a_b)",
            "",
            Error,
            ":a_b",
            "Rust field `a_b`",
        ),
        (
            "SELECT id FROM orders LIMIT :n",
            "params: {n: {required: false}}",
            Error,
            "n",
            "`default`",
        ),
        (
            "SELECT id FROM orders LIMIT :n",
            "params: {n: string}",
            Error,
            "string",
            "an integer",
        ),
        (
            "SELECT id FROM orders WHERE extra = :x",
            "",
            Warning,
            ":x",
            "any scalar",
        ),
        (
            "UPDATE orders SET status = :s",
            "params: {s: {required: false}}",
            Warning,
            "s",
            "NOT NULL",
        ),
        (
            "UPDATE orders SET status = :s",
            "params: {s: {nullable: true}}",
            Warning,
            "s",
            "NOT NULL",
        ),
        (
            "UPDATE orders SET note = :s",
            "params: {s: {nullable: true, default: a}}",
            Warning,
            "s",
            "never be null",
        ),
        (
            "SELECT extra FROM orders",
            "",
            Warning,
            "extra",
            "`columns`",
        ),
        (
            "SELECT extra FROM orders",
            "columns: {extre: string}",
            Error,
            "extre",
            "did you mean `extra`?",
        ),
        (
            "SELECT status FROM orders",
            "columns: {status: integer}",
            Error,
            "integer",
            "it is a string",
        ),
        (
            "SELECT round(id) AS r FROM orders",
            "columns: {r: integer}",
            Error,
            "integer",
            "it is a number",
        ),
        (
            "SELECT user_id, id AS userId FROM orders",
            "",
            Error,
            "id AS userId",
            "alias",
        ),
        (
            "DELETE FROM orders",
            "returns: many",
            Error,
            "many",
            "RETURNING",
        ),
        (
            by_id,
            "returns: affected",
            Error,
            "affected",
            "changes nothing",
        ),
        (
            by_id,
            "returns: one\n  row_limit: 5",
            Warning,
            "5",
            "no effect",
        ),
        ("-- soon", "", Error, "-- soon", "no statement"),
    ];
    let project = Project::orders();
    for (sql, keys, level, place, words) in cases {
        project.check(sql, keys).assert_only(level, place, words);
    }
}

#[test]
fn a_declared_column_may_be_null_unless_it_says_otherwise() {
    let keys = "columns: {a: integer, b: {type: string, nullable: false}, status: {enum: [paid]}}";
    let outcome =
        Project::orders().check("SELECT extra AS a, extra AS b, status FROM orders", keys);
    let columns = outcome.tool().1.last().columns.iter().flatten();
    let types: Vec<_> = columns
        .map(|column| (column.ty.kind.clone(), column.ty.nullable))
        .collect();
    assert_eq!(
        types,
        [
            (Kind::I64, true),
            (Kind::String, false),
            (Kind::Enum(vec!["paid".into()]), false)
        ]
    );
}

#[test]
fn only_a_date_column_can_be_declared_a_number() {
    let project = Project::new(
        "{schema: s.sql}",
        &[("s.sql", "CREATE TABLE t (at DATETIME, name TEXT)")],
    );
    let keys = "params: {a: integer}\n  columns: {m: number}";
    let outcome = project.check("SELECT max(at) AS m FROM t WHERE at > :a", keys);
    let (signature, sql) = outcome.tool();
    assert_eq!(
        (
            &signature.params[0].field.ty.kind,
            &sql.last().columns.as_ref().unwrap()[0].ty.kind
        ),
        (&Kind::I64, &Kind::Float)
    );
    project
        .check(
            "SELECT name FROM t WHERE at IN (:a)",
            "params: {a: {items: integer}}",
        )
        .tool();
    project
        .check("SELECT date(at) AS m FROM t WHERE at > :a", keys)
        .assert_only(Error, "number", "it is a string");
    project
        .check("SELECT at AS m FROM t WHERE name > :a", keys)
        .assert_only(Error, "integer", "is a string");
}

#[test]
fn a_read_only_datasource_refuses_writes_checked_or_not() {
    let sql = "WITH old AS (SELECT 1) DELETE FROM orders";
    for datasource in [
        "{schema: schema.sql, read_only: true}",
        "{driver: postgresql, read_only: true}",
    ] {
        Project::new(datasource, &[("schema.sql", SCHEMA)])
            .check(sql, "")
            .assert_only(Error, "DELETE", "read-only");
    }
}

#[test]
fn an_unchecked_statement_tells_what_its_words_do() {
    let project = Project::new("{url: 'postgres://localhost/app'}", &[]);
    let outcome = project.check(
        "SELECT a FROM t WHERE (:a IS NULL OR a = :a) AND b IN (:b) LIMIT :n",
        "",
    );
    outcome.assert_only(Warning, "db", "toolwright tools lock");
    let (signature, sql) = outcome.tool();
    let params: Vec<_> = signature
        .visible()
        .map(|field| (field.ty.kind.clone(), field.optional))
        .collect();
    assert_eq!(
        params,
        [
            (Kind::Scalar, true),
            (Kind::array(Kind::Scalar), false),
            (Kind::I64, false)
        ]
    );
    assert_eq!(
        (signature.read_only, sql.last().returns, &sql.last().columns),
        (true, Returns::Many, &None)
    );

    assert_eq!(
        project
            .check("UPDATE t SET a = 1", "")
            .tool()
            .1
            .last()
            .returns,
        Returns::Affected
    );
    assert!(
        !project
            .check("SELECT transfer(1, 2)", "")
            .tool()
            .0
            .read_only
    );
    project
        .check("BEGIN", "")
        .assert_only(Error, "BEGIN", "cannot start");
}

#[test]
fn mysql_s_pipes_are_warned_of_only_between_conditions() {
    let project = Project::new("{url: 'mysql://localhost/app'}", &[]);
    for (sql, is_warned_of) in [
        ("SELECT 1 FROM t WHERE a = 1 || b > 2", true),
        (
            "SELECT 1 FROM t WHERE a LIKE '%' || :q || '%' AND b = 1",
            false,
        ),
        ("UPDATE t SET a = b->>'$.c' || b->'$.d' WHERE a = 1", false),
    ] {
        assert_eq!(
            project
                .check(sql, "")
                .0
                .report
                .to_string()
                .contains("does not mean `OR`"),
            is_warned_of,
            "{sql}"
        );
    }
}
