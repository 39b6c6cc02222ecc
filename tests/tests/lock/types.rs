//! The types of columns and parameters.

use toolwright_plan::Integer::{I8, I16, I32, U8, U16, U32, U64};
use toolwright_plan::{Action, Field, Kind};
use toolwright_tests::database::{Database, Driver, SERVERS};

use crate::built;

/// A column of each type gives that kind, and so does a parameter that is stored in it.
async fn assert_kinds(driver: Driver, setup: &str, cases: &[(&str, Kind)]) {
    let each = |text: fn(usize, &str) -> String| {
        cases
            .iter()
            .enumerate()
            .map(|(n, (ty, _))| text(n, ty))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let script = format!(
        "{setup} CREATE TABLE t ({})",
        each(|n, ty| format!("c{n} {ty}"))
    );
    let insert = format!("INSERT INTO t VALUES ({})", each(|n, _| format!(":c{n}")));
    let tools = built(
        &Database::create(driver, &script).await,
        &["SELECT * FROM t", &insert],
    );
    let Action::Sql(select) = &tools[0].action else {
        unreachable!()
    };
    let kind = |field: &Field| match &field.ty.kind {
        Kind::Array(item) => Kind::array(item.kind.clone()),
        kind => kind.clone(),
    };
    for fields in [
        select.last().columns.iter().flatten().collect::<Vec<_>>(),
        tools[1].signature.visible().collect(),
    ] {
        let found: Vec<_> = cases
            .iter()
            .zip(fields)
            .map(|((ty, _), field)| (*ty, kind(field)))
            .collect();
        assert_eq!(found, cases);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn each_postgres_type_has_its_kind() {
    let mood = Kind::Enum(vec!["sad".into(), "it's ok".into()]);
    let setup = "CREATE TYPE \"Mood\" AS ENUM ('sad', 'it''s ok'); CREATE DOMAIN age AS int CHECK (VALUE > 0);";
    let cases = [
        ("bool", Kind::Boolean),
        ("int2", Kind::Integer(I16)),
        ("serial", Kind::Integer(I32)),
        ("age", Kind::Integer(I32)),
        ("int8", Kind::I64),
        ("oid", Kind::Integer(U32)),
        ("float4", Kind::Float32),
        ("float8", Kind::Float),
        ("numeric(40, 5)", Kind::Decimal),
        ("text", Kind::String),
        ("varchar(5)", Kind::String),
        ("char(2)", Kind::String),
        ("name", Kind::String),
        ("bytea", Kind::Bytes),
        ("uuid", Kind::Uuid),
        ("json", Kind::Any),
        ("jsonb", Kind::Any),
        ("date", Kind::Date),
        ("time(3)", Kind::Time),
        ("timetz", Kind::TimeTz),
        ("timestamp", Kind::DateTime),
        ("timestamptz", Kind::Timestamp),
        ("interval", Kind::Interval),
        ("\"Mood\"", mood.clone()),
        ("\"Mood\"[]", Kind::array(mood)),
        ("varchar(3)[]", Kind::array(Kind::String)),
        ("age[]", Kind::array(Kind::Integer(I32))),
    ];
    assert_kinds(Driver::Postgres, setup, &cases).await;
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn each_mysql_type_has_its_kind() {
    let cases = [
        ("bool", Kind::Boolean),
        ("tinyint", Kind::Integer(I8)),
        ("tinyint unsigned", Kind::Integer(U8)),
        ("smallint", Kind::Integer(I16)),
        ("smallint unsigned", Kind::Integer(U16)),
        ("mediumint", Kind::Integer(I32)),
        ("int", Kind::Integer(I32)),
        ("int unsigned", Kind::Integer(U32)),
        ("bigint", Kind::I64),
        ("bigint unsigned", Kind::Integer(U64)),
        ("year", Kind::Integer(U16)),
        ("bit(9)", Kind::Integer(U64)),
        ("float", Kind::Float32),
        ("double", Kind::Float),
        ("decimal(40, 5)", Kind::Decimal),
        ("char(2)", Kind::String),
        ("varchar(5) COLLATE utf8mb4_bin", Kind::String),
        ("longtext", Kind::String),
        ("set('a', 'b')", Kind::String),
        (
            r"enum('a,b', 'it''s', 'c\\d', '')",
            Kind::Enum(["a,b", "it's", r"c\d", ""].map(String::from).into()),
        ),
        ("varbinary(5)", Kind::Bytes),
        ("blob", Kind::Bytes),
        ("uuid", Kind::Uuid),
        ("json", Kind::Any),
        ("date", Kind::Date),
        ("time(6)", Kind::Time),
        ("datetime(6)", Kind::DateTime),
        ("timestamp NULL", Kind::Timestamp),
    ];
    assert_kinds(Driver::Mysql, "", &cases).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MariaDB"]
async fn a_parameter_takes_its_type_from_what_stands_beside_it() {
    let schema = "CREATE TABLE o (id int PRIMARY KEY, day date NOT NULL, total decimal(8, 2) NOT NULL, note text)";
    let cases = [
        (
            "SELECT id FROM o WHERE o.id = :a AND :b <= day LIMIT :c OFFSET :d",
            "Integer(I32) Date Integer(I64) Integer(I64)",
        ),
        (
            "SELECT id FROM o WHERE day NOT BETWEEN :a AND :b AND note LIKE :c",
            "Date Date String",
        ),
        (
            "SELECT id FROM o WHERE (:a IS NULL OR day >= :a) AND total = COALESCE(:b, total)",
            "Date? Decimal?",
        ),
        (
            "SELECT id FROM o WHERE (:a IS NULL OR id NOT IN (:a)) AND day IN (:b, :c)",
            "[Integer(I32)]? Date Date",
        ),
        (
            "SELECT day FROM o GROUP BY day HAVING sum(total) > :a AND count(*) <> :b",
            "Decimal Integer(I64)",
        ),
        (
            "SELECT id FROM o WHERE EXISTS (SELECT 1 FROM o x WHERE x.day = :a AND o.total < :b)",
            "Date Decimal",
        ),
        (
            "WITH c AS (SELECT day AS d FROM o WHERE id > :a) SELECT d FROM c WHERE d = :b",
            "Integer(I32) Date",
        ),
        (
            "SELECT id FROM o WHERE lower(note) = lower(:a) AND day = CAST(:b AS date)",
            "String Date",
        ),
        (
            "INSERT INTO o (note, id, day, total) VALUES (:a, :b, :c, 0)",
            "String|null Integer(I32) Date",
        ),
        (
            "INSERT INTO o SELECT id + 1, :a, total, :b FROM o",
            "Date String|null",
        ),
        (
            "UPDATE o SET note = :a, total = total + :b WHERE id = :c",
            "String|null Decimal Integer(I32)",
        ),
        ("DELETE FROM o WHERE note = :a", "String"),
        (
            "SELECT id FROM o WHERE (CAST(:a AS date) IS NULL OR day > :a) AND day < COALESCE(CAST(:b AS date), day)",
            "Date? Date?",
        ),
    ];
    let shown = |field: &Field| {
        let kind = match &field.ty.kind {
            Kind::Array(item) => format!("[{:?}]", item.kind),
            kind => format!("{kind:?}"),
        };
        kind + if field.ty.nullable { "|null" } else { "" } + if field.optional { "?" } else { "" }
    };
    for driver in SERVERS {
        let tools = built(
            &Database::create(driver, schema).await,
            &cases.map(|case| case.0),
        );
        for (tool, (sql, expected)) in tools.iter().zip(cases) {
            assert_eq!(
                tool.signature
                    .visible()
                    .map(shown)
                    .collect::<Vec<_>>()
                    .join(" "),
                expected,
                "{driver}: {sql}"
            );
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_select_that_can_write_is_not_called_read_only() {
    let schema = "CREATE TABLE t (id serial); CREATE FUNCTION wipe() RETURNS int AS 'DELETE FROM t; SELECT 1' LANGUAGE sql";
    let statements = [
        "SELECT abs(id), random() FROM t",
        "SELECT wipe()",
        "SELECT nextval('t_id_seq')",
        "SELECT id FROM t FOR UPDATE",
    ];
    let tools = built(
        &Database::create(Driver::Postgres, schema).await,
        &statements,
    );
    assert_eq!(
        tools
            .iter()
            .map(|tool| tool.signature.read_only)
            .collect::<Vec<_>>(),
        [true, false, false, false]
    );
}
