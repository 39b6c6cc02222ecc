//! Nested rows in a lock file, and whether what is claimed of them holds on the servers.

use serde_json::{Value, json};
use sqlx::AssertSqlSafe;
use toolwright_plan::{Action, Kind, Tool, Type};
use toolwright_tests::database::{Database, Driver, SERVERS};
use toolwright_tests::folder::{Folder, run};

use crate::{built_in, lock, migrated, nulls, project, tools, tools_of};
use crate::{tools_without_programs, variable};

/// Puts the column `n` of each of `statements` under `nested`.
pub fn with_nested(folder: Folder, statements: &[impl AsRef<str>]) -> Folder {
    let tools = tools_of(statements).replace("datasource: db,", "datasource: db, nested: [n],");
    folder.write("tools.yaml", tools);
    folder
}

/// The tools of `statements` as a build sees them once they are locked on `database`.
pub fn built(database: &Database, statements: &[impl AsRef<str>]) -> Vec<Tool> {
    let folder = with_nested(project(statements), statements);
    let locked = lock(&folder, database, &[]);
    assert_eq!(locked.code, 0, "{}", locked.stderr);
    built_in(&folder)
}

fn type_of(tool: &Tool) -> &Type {
    let Action::Sql(action) = &tool.action else {
        unreachable!()
    };
    &action.last().columns.as_ref().unwrap()[0].ty
}

/// A type in short, as in `[{id: i32, note: String?}]`.
fn sketch(ty: &Type) -> String {
    let kind = match &ty.kind {
        Kind::Array(item) => format!("[{}]", sketch(item)),
        Kind::Object(fields) => {
            let fields = fields.iter();
            let fields = fields.map(|field| format!("{}: {}", field.name, sketch(&field.ty)));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
        }
        kind => kind.rust_name().to_owned(),
    };
    kind + if ty.nullable { "?" } else { "" }
}

/// How many values of `json` are claimed never to be null. `None` if it does not have the type.
fn certain_values(json: &Value, ty: &Type) -> Option<usize> {
    match (json, &ty.kind) {
        (Value::Null, kind) => (ty.nullable || matches!(kind, Kind::Array(_))).then_some(0),
        (Value::Array(items), Kind::Array(item)) => {
            items.iter().map(|each| certain_values(each, item)).sum()
        }
        (Value::Object(object), Kind::Object(fields)) if object.len() == fields.len() => fields
            .iter()
            .map(|field| certain_values(object.get(&field.name)?, &field.ty))
            .sum(),
        (Value::Number(_), Kind::Integer(_)) | (Value::String(_), Kind::String) => {
            Some(usize::from(!ty.nullable))
        }
        _ => None,
    }
}

/// Holds the `rows` of `sql` against the type of its `tool`, and counts the claims that they bear out.
pub fn bear_out(tool: &Tool, sql: &str, rows: &[Value]) -> usize {
    let ty = type_of(tool);
    let count = |row| {
        certain_values(row, ty)
            .unwrap_or_else(|| panic!("{sql}: claimed {}, but a row is {row}", sketch(ty)))
    };
    rows.iter().map(count).sum()
}

/// The JSON of each row of a query whose one column is `n`.
async fn rows_of(database: &Database, sql: &str) -> Vec<Value> {
    let texts: Vec<Option<String>> = if database.driver == Driver::Postgres {
        let query = AssertSqlSafe(format!("SELECT to_json(n)::text FROM ({sql}) q"));
        let mut connection = database.postgres().await;
        sqlx::query_scalar(query).fetch_all(&mut connection).await
    } else {
        let mut connection = database.mysql().await;
        sqlx::query_scalar(AssertSqlSafe(sql))
            .fetch_all(&mut connection)
            .await
    }
    .unwrap();
    let parse = |text: String| serde_json::from_str(&text).unwrap();
    let rows = texts.into_iter();
    rows.map(|text| text.map_or(Value::Null, parse)).collect()
}

/// `sql`, which has MySQL's names for the functions, as `driver` has them.
fn spelt(sql: &str, driver: Driver) -> String {
    if driver == Driver::Mysql {
        return sql.to_owned();
    }
    sql.replace("JSON_ARRAYAGG", "json_agg")
        .replace("JSON_OBJECT", "json_build_object")
}

const VIEW: &str = "CREATE VIEW owned AS
    SELECT a_id, JSON_ARRAYAGG(JSON_OBJECT('id', id)) AS n FROM b GROUP BY a_id;";

const BOTH: &[(&str, &str)] = &[
    ("SELECT JSON_ARRAYAGG(id) AS n FROM nothing_yet", "[i32]"),
    (
        "SELECT JSON_OBJECT('name', name, 'note', note) AS n FROM a",
        "{name: String, note: String?}",
    ),
    (
        "SELECT JSON_ARRAYAGG(JSON_OBJECT('id', b.id) ORDER BY b.id) AS n FROM a LEFT JOIN b ON b.a_id = a.id GROUP BY a.id",
        "[{id: i32?}]",
    ),
    (
        "SELECT coalesce(JSON_ARRAYAGG(DISTINCT a_id), '[]') AS n FROM b",
        "[i32]",
    ),
    (
        "SELECT (SELECT JSON_OBJECT('id', b.id, 'of', a.name) FROM b WHERE b.a_id = a.id) AS n FROM a",
        "{id: i32, of: String}?",
    ),
    (
        "SELECT CASE WHEN id = 1 THEN JSON_OBJECT('id', id) END AS n FROM a",
        "{id: i32}?",
    ),
    (
        "WITH c (k, v) AS (SELECT a_id, JSON_ARRAYAGG(id) FROM b GROUP BY a_id) SELECT v AS n FROM a LEFT JOIN c ON k = a.id",
        "[i32]",
    ),
    (
        "SELECT * FROM (SELECT JSON_ARRAYAGG(id) AS n FROM b UNION ALL SELECT JSON_ARRAYAGG(boss) FROM a) x",
        "[i32?]",
    ),
    (
        "SELECT o.n FROM a LEFT JOIN owned o ON o.a_id = a.id",
        "[{id: i32}]",
    ),
    (
        "SELECT JSON_OBJECT('rows', count(*), 'most', max(id)) AS n FROM nothing_yet",
        "{rows: i64, most: i32?}",
    ),
    (
        "SELECT JSON_ARRAYAGG(JSON_OBJECT('id', id, 'b', (SELECT JSON_ARRAYAGG(b.id) FROM b WHERE a_id = a.id))) AS n FROM a",
        "[{id: i32, b: [i32]}]",
    ),
];

const POSTGRES: &[(&str, &str)] = &[
    (
        "SELECT coalesce(jsonb_agg(b) FILTER (WHERE b.id IS NOT NULL), '[]') AS n FROM a LEFT JOIN b ON b.a_id = a.id GROUP BY a.id",
        "[{id: i32, a_id: i32}]",
    ),
    (
        "SELECT json_agg(b) AS n FROM a LEFT JOIN b ON b.a_id = a.id",
        "[{id: i32, a_id: i32}?]",
    ),
    (
        "SELECT row_to_json(ab) AS n FROM ab",
        "{id: i32, b_id: i32?}",
    ),
    (
        "SELECT x.n FROM a LEFT JOIN LATERAL (SELECT json_agg(r) AS n FROM (SELECT b.id, a.note FROM b WHERE a_id = a.id) r) x ON true",
        "[{id: i32, note: String?}]",
    ),
    (
        "SELECT to_jsonb(b) - 'a_id' || jsonb_build_object('all', ARRAY(SELECT name FROM a)) AS n FROM b",
        "{id: i32, all: [String]}",
    ),
    (
        "SELECT array_to_json(array_agg(row_to_json(b)))::jsonb AS n FROM b",
        "[{id: i32, a_id: i32}]",
    ),
    ("SELECT coalesce(array_agg(id), '{}') AS n FROM b", "[i32]"),
    (
        "SELECT json_agg(id) OVER (ORDER BY id) AS n FROM b",
        "[i32]",
    ),
    (
        "SELECT json_build_object('id', id) AS n FROM b GROUP BY ROLLUP (id)",
        "{id: i32?}",
    ),
    (
        "SELECT JSON_ARRAY(SELECT json_object('id': id) FROM b) AS n",
        "[{id: i32}]",
    ),
];

const MYSQL: &[(&str, &str)] = &[
    (
        "SELECT JSON_OBJECT('id', id, 'rows', count(*)) AS n FROM nothing_yet",
        "{id: i32?, rows: i64}",
    ),
    (
        "SELECT IF(count(*) = 0, JSON_ARRAY(), JSON_ARRAYAGG(name)) AS n FROM a",
        "[String]",
    ),
];

#[tokio::test]
#[ignore = "needs PostgreSQL and MariaDB"]
async fn a_shape_is_followed_wherever_it_is_built() {
    for (driver, own) in [(Driver::Postgres, POSTGRES), (Driver::Mysql, MYSQL)] {
        let schema = format!("{}{}", nulls::SCHEMA, spelt(VIEW, driver));
        let database = Database::create(driver, &schema).await;
        let cases = [BOTH, own].concat();
        let statements: Vec<_> = cases.iter().map(|(sql, _)| spelt(sql, driver)).collect();
        for ((tool, sql), (_, expected)) in built(&database, &statements)
            .iter()
            .zip(&statements)
            .zip(cases)
        {
            assert_eq!(sketch(type_of(tool)), expected, "{driver}: {sql}");
            bear_out(tool, sql, &rows_of(&database, sql).await);
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MariaDB"]
async fn no_generated_join_gives_null_in_nested_rows_where_none_is_claimed() {
    let mut random = fastrand::Rng::with_seed(5);
    let mut statements = Vec::new();
    for case in 0..40 {
        let mut names = Vec::new();
        let from = nulls::joined(&mut random, 1 + case % 3, &mut names);
        let members: Vec<_> = names
            .iter()
            .map(|name| format!("'{name}', {name}.id"))
            .collect();
        statements.push(format!(
            "WITH c AS (SELECT n.id FROM b LEFT JOIN nothing_yet n ON TRUE)
             SELECT JSON_ARRAYAGG(JSON_OBJECT({})) AS n FROM {from}",
            members.join(", ")
        ));
    }
    for driver in SERVERS {
        let database = Database::create(driver, nulls::SCHEMA).await;
        let statements: Vec<_> = statements.iter().map(|sql| spelt(sql, driver)).collect();
        let mut borne_out = 0;
        for (tool, sql) in built(&database, &statements).iter().zip(&statements) {
            borne_out += bear_out(tool, sql, &rows_of(&database, sql).await);
        }
        assert!(
            borne_out > 20,
            "{driver}: only {borne_out} claims met a row"
        );
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_lock_file_has_a_shape_only_where_one_is_asked_for_and_knows_when_it_changes() {
    let database = Database::create(Driver::Postgres, nulls::SCHEMA).await;
    let statements = ["SELECT json_agg(b) AS n FROM b"];
    let folder = project(&statements);
    assert_eq!(lock(&folder, &database, &[]).code, 0);
    let text = std::fs::read_to_string(folder.path("toolwright.lock")).unwrap();
    assert!(!text.contains("shape"), "{text}");

    let folder = with_nested(folder, &statements);
    let behind = tools_without_programs(&folder, &["validate"]);
    assert!(
        behind.code == 1 && behind.stderr.contains("`n` of `t0` was not `nested`"),
        "{behind:?}"
    );
    assert_eq!(lock(&folder, &database, &[]).code, 0);
    assert_eq!(tools_without_programs(&folder, &["validate"]).code, 0);

    database.run("ALTER TABLE b ALTER a_id DROP NOT NULL").await;
    let drifted = lock(&folder, &database, &["--check"]);
    assert!(
        drifted.code == 1
            && drifted
                .stderr
                .contains("the nested rows of `n` have changed"),
        "{drifted:?}"
    );
}

#[test]
#[ignore = "needs MySQL"]
fn mysql_itself_gives_the_same_shapes_as_mariadb() {
    let mysqld = variable("TOOLWRIGHT_TEST_MYSQLD");
    // Its aggregate has neither an order nor `DISTINCT`.
    let plain = |sql: &str| sql.replace(" ORDER BY b.id", "").replace("DISTINCT ", "");
    let statements: Vec<_> = BOTH.iter().map(|(sql, _)| plain(sql)).collect();
    let schema = format!("{}{VIEW}", nulls::SCHEMA);
    let folder = with_nested(migrated("mysql", &schema, &statements), &statements);
    let programs = mysqld.trim_end_matches("/mysqld");
    let locked = run(tools(&folder, &["lock"]).env("TOOLWRIGHT_MYSQL_BIN", programs));
    assert_eq!(locked.code, 0, "{}", locked.stderr);
    let sketches: Vec<_> = built_in(&folder)
        .iter()
        .map(|tool| sketch(type_of(tool)))
        .collect();
    let expected: Vec<_> = BOTH.iter().map(|(_, sketch)| sketch).collect();
    assert_eq!(json!(sketches), json!(expected));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn steps_with_one_statement_can_differ_in_what_is_nested() {
    let database = Database::create(Driver::Postgres, nulls::SCHEMA).await;
    let sql = "SELECT json_agg(b) AS n FROM b";
    let (plain, nested) = (json!({"sql": sql}), json!({"sql": sql, "nested": ["n"]}));
    for steps in [[&plain, &nested], [&nested, &plain]] {
        let tool = json!({"type": "sql", "name": "t", "description": "d", "datasource": "db", "steps": steps});
        let folder = project(&[sql]);
        folder.write("tools.yaml", json!({"tools": [tool]}).to_string());
        for flags in [&[][..], &["--check"]] {
            let locked = lock(&folder, &database, flags);
            assert_eq!(locked.code, 0, "{locked:?}");
        }
        let validated = tools_without_programs(&folder, &["validate"]);
        assert_eq!(validated.code, 0, "{validated:?}");
    }
}
