//! A column of each type holds its extreme values exactly, typed and by name, compiled and loaded.

use serde_json::{Value, json};
use toolwright::ErrorKind::InvalidArguments;
use toolwright::types::{Bytes, Date, DateTime, Decimal, Interval, Time, Timestamp};
use toolwright::{Registry, ToolContext, Toolkit};
use toolwright_tests::database::{Database, Driver};
use toolwright_tests::pooler::{Kind, Pooler};
use toolwright_tests::proxy::Proxy;

mod tools {
    toolwright::include_tools!("server_types");
}

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/server_types");

/// A new database, and a context with the compiled tools and one with the loaded tools.
async fn open(driver: Driver) -> (Database, [ToolContext; 2]) {
    let name = driver.feature();
    let database = Database::create(
        driver,
        &std::fs::read_to_string(format!("{FIXTURE}/{name}.sql")).unwrap(),
    )
    .await;
    let loaded = Toolkit::load(
        format!("{FIXTURE}/tools.yaml"),
        format!("{FIXTURE}/resources.yaml"),
    )
    .unwrap();
    let contexts = [tools::toolkit(), loaded].map(|toolkit| {
        let registry = Registry::new();
        registry.register(toolkit);
        registry.register_datasource(name, &database.url);
        ToolContext::new().with_registry(&registry)
    });
    (database, contexts)
}

/// Rows that together hold each column's values, and then a row of NULLs.
fn rows(columns: &Value) -> Vec<Value> {
    let columns = columns.as_object().unwrap();
    let longest = columns
        .values()
        .map(|values| values.as_array().unwrap().len())
        .max()
        .unwrap();
    (0..=longest)
        .map(|n| {
            columns
                .iter()
                .map(|(name, values)| (name, values[n].clone()))
                .collect()
        })
        .collect()
}

macro_rules! assert_same {
    ($row:ident, $put:ident: $($field:ident)+) => {
        $(assert_eq!(json!($row.$field), json!($put.$field), stringify!($field));)+
    };
}

fn value<T: std::str::FromStr<Err = toolwright::Error>>(text: &str) -> T {
    text.parse().unwrap()
}

/// The extreme values of each of PostgreSQL's columns.
fn postgres_columns() -> Value {
    let longest = format!("-{}.{}", "9".repeat(131_072), "9".repeat(16_383));
    let documents = json!([{"a": [1, null, u64::MAX], "b": "é"}, "text", "[1]", 1.5, false, []]);
    json!({
        "flag": [true, false],
        "small": [i16::MIN, i16::MAX],
        "medium": [i32::MIN, i32::MAX],
        "big": [i64::MIN, i64::MAX],
        "single": [0.1, 3.4028235e38, 1e-45, "NaN", "-Infinity"],
        "wide": [0.1, f64::MAX, 5e-324, "NaN", "Infinity"],
        "exact": ["0", "1.500", "0.00000001", "10000", longest, "NaN", "Infinity", "-Infinity"],
        "words": ["", "城市 🦀 '\"\\"],
        "bytes": ["", "AP8A/w=="],
        "id": ["00000000-0000-0000-0000-000000000000", "f23e4567-e89b-12d3-a456-426614174000"],
        "plain": documents,
        "document": documents,
        "day": ["-4713-11-24", "0000-02-29", "+5874897-12-31", "infinity", "-infinity"],
        "clock": ["00:00:00", "23:59:59.999999", "24:00:00"],
        "zoned": ["00:00:00+15:59:59", "24:00:00-15:59", "12:00:00Z"],
        "wall": ["-4713-11-24T00:00:00", "+294276-12-31T23:59:59.999999", "infinity", "-infinity"],
        "instant": ["-4713-11-24T00:00:00Z", "+294276-12-31T23:59:59.999999Z", "1969-12-31T23:59:59.5Z", "infinity"],
        "span": ["PT0S", "P178956970Y7M-2147483648DT2562047788H54.775807S", "PT-0.000001S"],
        "mood": ["sad", "it's ok"],
        "age": [0, 120],
        "moods": [[], ["it's ok", "sad"]],
        "ages": [[], [1, 2]],
        "exacts": [["1.10", "NaN"]],
        "lines": [["", "NULL", "a,\"b\"}"]],
        "instants": [["2024-01-31T13:30:00Z", "-infinity"]],
    })
}

async fn postgres_returns_each_row(cx: &ToolContext) {
    for row in rows(&postgres_columns()) {
        cx.registry().call("pg_put", row.clone(), cx).await.unwrap();
        assert_eq!(
            cx.registry()
                .call("pg_take", Value::Null, cx)
                .await
                .unwrap(),
            row
        );
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn postgres_by_name() {
    for cx in open(Driver::Postgres).await.1 {
        postgres_returns_each_row(&cx).await;
    }
}

#[tokio::test]
#[ignore = "needs PgBouncer"]
async fn postgres_behind_a_pooler_without_asking_for_a_type() {
    let (database, contexts) = open(Driver::Postgres).await;
    let pooler = Pooler::start(Kind::Old, &database, 1, "").await;
    let proxy = Proxy::recording(&pooler.url).await;
    for cx in contexts {
        cx.registry().register_datasource("postgres", &proxy.url);
        postgres_returns_each_row(&cx).await;
        let sent = proxy.take_sent();
        assert!(sent.contains("INSERT INTO sample") && !sent.contains("PREPARE"));
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn postgres_typed() {
    let (database, [cx, _]) = open(Driver::Postgres).await;
    let put = tools::PgPut {
        flag: Some(true),
        small: Some(i16::MIN),
        medium: Some(i32::MAX),
        big: Some(i64::MIN),
        single: Some(7.038_531e-26),
        wide: Some(f64::MIN_POSITIVE),
        exact: Some(value(
            "-12345678901234567890123456789012345678901234567890.50",
        )),
        words: Some("城市".into()),
        bytes: Some(Bytes::from([0, 255])),
        id: Some(value("f23e4567-e89b-12d3-a456-426614174000")),
        plain: Some(json!("text")),
        document: Some(json!({"a": [null]})),
        day: Date::from_ymd(-43, 3, 15),
        clock: Time::from_hms(24, 0, 0),
        zoned: Some(value("13:30:00-05:30")),
        wall: Some(DateTime::NEG_INFINITY),
        instant: Timestamp::from_unix_nanoseconds(-1000),
        span: Some(Interval::new(-1, 2, i64::MIN)),
        mood: Some(tools::PgPutMood::Sad),
        age: Some(7),
        moods: Some(vec![tools::PgPutMoods::Sad]),
        ages: Some(vec![1, 2]),
        exacts: Some(vec![Decimal::from(u128::MAX)]),
        lines: Some(vec![String::new()]),
        instants: Some(vec![Timestamp::INFINITY]),
    };
    put.clone().call(&cx).await.unwrap();
    let row = tools::PG_TAKE().call(&cx).await.unwrap();
    assert_same!(row, put: flag small medium big single wide exact words bytes id plain document day clock);
    assert_same!(row, put: zoned wall instant span mood age moods ages exacts lines instants);
    assert_eq!((row.single, row.exact.unwrap().scale()), (put.single, 2));

    tools::PgPut {
        instant: Some(value("2024-01-31T13:30:00+02:00")),
        flag: None,
        ..put
    }
    .call(&cx)
    .await
    .unwrap();
    database.run("UPDATE sample SET ages = '{1,NULL}'").await;
    let row = tools::PG_TAKE().call(&cx).await.unwrap();
    assert_eq!(row.instant.unwrap().to_string(), "2024-01-31T11:30:00Z");
    assert_eq!((row.ages, row.flag), (Some(vec![Some(1), None]), None));

    database
        .run("ALTER TABLE sample ALTER big TYPE text; INSERT INTO sample (big) VALUES ('many')")
        .await;
    let error = tools::PG_TAKE().call(&cx).await.unwrap_err();
    assert!(
        error
            .message()
            .starts_with("the column `big` should hold an integer, but holds text;"),
        "{error}"
    );
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn mysql_by_name() {
    let longest = format!("-{}.{}", "9".repeat(35), "9".repeat(30));
    let columns = json!({
        "flag": [true, false],
        "tiny": [i8::MIN, i8::MAX],
        "small": [i16::MIN, i16::MAX],
        "medium": [-8_388_608, 8_388_607],
        "big": [i64::MIN, i64::MAX],
        "utiny": [0, u8::MAX],
        "uint": [0, u32::MAX],
        "ubig": [0, u64::MAX],
        "bits": [258, u64::MAX],
        "yr": [1901, 2155],
        "single": [0.1, 3.4028235e38],
        "wide": [0.1, f64::MAX, 5e-324],
        "exact": [longest, format!("0.{}1", "0".repeat(29))],
        "words": ["", "城市 🦀 '\"\\\0"],
        "bytes": ["", "AP8A/w=="],
        "id": ["00000000-0000-0000-0000-000000000000", "f23e4567-e89b-12d3-a456-426614174000"],
        "document": [{"a": [1, null, u64::MAX], "b": "é"}, "text", "[1]", 1.5, false, []],
        "day": ["0001-01-01", "9999-12-31", "0000-00-00"],
        "clock": ["00:00:00", "-838:59:59.999999", "838:59:59", "-00:00:00.5"],
        "wall": ["1000-01-01T00:00:00", "9999-12-31T23:59:59.999999", "0000-00-00T00:00:00"],
        "instant": ["1970-01-01T00:00:01Z", "2038-01-19T03:14:07.999999Z"],
        "mood": ["sad", "it's ok"],
        "tags": ["", "a,b"],
    });
    let (database, contexts) = open(Driver::Mysql).await;
    for cx in contexts {
        for row in rows(&columns) {
            cx.registry()
                .call("my_put", row.clone(), &cx)
                .await
                .unwrap();
            assert_eq!(
                cx.registry()
                    .call("my_get", Value::Null, &cx)
                    .await
                    .unwrap(),
                row
            );
            database.run("DELETE FROM sample").await;
        }
        for beyond in [
            json!({"exact": "NaN"}),
            json!({"wide": "Infinity"}),
            json!({"day": "infinity"}),
        ] {
            let mut row = rows(&columns).remove(0);
            row.as_object_mut()
                .unwrap()
                .extend(beyond.as_object().unwrap().clone());
            let error = cx.registry().call("my_put", row, &cx).await.unwrap_err();
            assert!(
                error.kind() == InvalidArguments && error.message().contains("MySQL can hold"),
                "{error:?}"
            );
        }
    }
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn mysql_typed() {
    let (_, [cx, _]) = open(Driver::Mysql).await;
    let exact = |last| value::<Decimal>(&format!("1.{}{last}", "0".repeat(29)));
    let put = tools::MyPut {
        flag: Some(false),
        tiny: Some(i8::MIN),
        small: Some(i16::MIN),
        medium: Some(-1),
        big: Some(i64::MIN),
        utiny: Some(u8::MAX),
        uint: Some(u32::MAX),
        ubig: Some(u64::MAX),
        bits: Some(1 << 63),
        yr: Some(2024),
        single: Some(0.1),
        wide: Some(f64::MIN),
        exact: Some(exact(1)),
        words: Some("城市".into()),
        bytes: Some(Bytes::from([0, 255])),
        id: Some(value("f23e4567-e89b-12d3-a456-426614174000")),
        document: Some(json!({"a": [null]})),
        day: Some(Date::ZERO),
        clock: Some(value("-100:00:01.25")),
        wall: Some(value("2024-02-29 13:30")),
        instant: Some(value("2024-01-31T11:30:00Z")),
        mood: Some(tools::MyPutMood::Sad),
        tags: Some("b".into()),
    };
    let error = tools::MyPut {
        exact: Some(exact(11)),
        ..put.clone()
    }
    .call(&cx)
    .await
    .unwrap_err();
    assert_eq!(
        error.message(),
        "`exact` must have at most 30 decimal places"
    );
    let with_offset = Some(value("2024-01-31T13:30:00+02:00"));
    tools::MyPut {
        instant: with_offset,
        ..put.clone()
    }
    .call(&cx)
    .await
    .unwrap();
    let row = tools::MY_GET().call(&cx).await.unwrap();
    assert_same!(row, put: flag tiny small medium big utiny uint ubig bits yr single wide exact words bytes);
    assert_same!(row, put: id document day clock wall instant mood tags);
    // The two are one and the same float.
    for (last, count) in [(1, 1), (2, 0)] {
        assert_eq!(
            tools::MY_COUNT()
                .exact(exact(last))
                .call(&cx)
                .await
                .unwrap()
                .n,
            count
        );
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_statement_that_is_prepared_again_takes_a_widened_column() {
    use crate::subject::{Reach, Subject};

    // sqlx forgets it at once, or once a hundred others have come.
    for (options, others) in [("?statement-cache-capacity=0", 0), ("", 100)] {
        let database = Database::create(Driver::Postgres, "CREATE TABLE t (x real)").await;
        let db = Subject::at(&format!("{}{options}", database.url), Reach::Url, 1);
        db.tool(
            "put",
            "INSERT INTO t VALUES (:x) RETURNING x",
            "returns: one, params: {x: number}",
        );
        db.call("put", json!({"x": 1})).await;
        for other in 0..others {
            db.value(&format!("SELECT {other}")).await;
        }
        database.run("ALTER TABLE t ALTER x TYPE float8").await;
        assert_eq!(
            db.call("put", json!({"x": 0.123456789012})).await,
            json!({"x": 0.123456789012})
        );
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_prepared_statement_outlives_an_enum_that_is_made_anew() {
    use crate::subject::{Reach, Subject};

    let schema = "CREATE TYPE mood AS ENUM ('glad', 'sad'); CREATE TABLE t (m mood)";
    let db = Subject::new(Driver::Postgres, Reach::Url, 1, schema).await;
    db.tool("put", "INSERT INTO t VALUES (:m)", "");
    db.call("put", json!({"m": "glad"})).await;
    // This is how a label is removed.
    let change = "ALTER TYPE mood RENAME TO old; CREATE TYPE mood AS ENUM ('glad');
        ALTER TABLE t ALTER m TYPE mood USING m::text::mood; DROP TYPE old";
    db.database().run(change).await;
    db.call("put", json!({"m": "glad"})).await;
    assert_eq!(db.value("SELECT count(*) FROM t").await, 2);
}
