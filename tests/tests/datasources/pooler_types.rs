//! Behind a pooler, a checked call has its types from the plan, and a schema that has changed since does no harm.

use serde_json::{Value, json};
use sqlx::{Connection, Executor, PgConnection, Row};
use toolwright::ErrorKind::{Failed, InvalidArguments};
use toolwright::{Result, ToolContext, Toolkit, flow};
use toolwright_tests::database::{Database, Driver};
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::pooler::{Kind, Pooler};
use toolwright_tests::proxy::Proxy;
use toolwright_tests::toolwright;

use crate::subject::{Check, Reach, Subject};

mod tools {
    toolwright::include_tools!("pooler");
}

const SCHEMA: &str = "
    CREATE EXTENSION citext; CREATE EXTENSION vector;
    CREATE TYPE mood AS ENUM ('glad', 'sad');
    CREATE DOMAIN positive AS integer NOT NULL CHECK (VALUE > 0);
    CREATE TYPE pair AS (a integer, b text);
    CREATE TABLE people (
        id integer PRIMARY KEY DEFAULT 9, name varchar(20), mood mood, tags text[] NOT NULL DEFAULT '{}', born date,
        rank positive DEFAULT 1, email citext, code char(2), host inet, pair pair, place vector(2), owed numeric(6, 2));
    INSERT INTO people (id, name, mood, born) VALUES (1, 'Ann', 'glad', '2000-01-01'), (2, 'Bob', 'sad', '2001-01-01')";

/// The tools that the lock file of the first release was made for.
const RELEASED_TOOLS: &str = "tools:
    - {type: sql, name: remember, description: x, datasource: db, sql: 'INSERT INTO people (mood) VALUES (:mood)'}
    - {type: sql, name: find, description: x, datasource: db,
       sql: 'SELECT id, mood, tags FROM people WHERE id IN (:ids) AND born > :since'}";

/// To begin, to parse, to execute and to commit.
const ROUND_TRIPS: usize = 4;

/// Tools that are checked against a database, and reach it through a pooler.
struct Pooled {
    db: Subject,
    proxy: Proxy,
    _pooler: Pooler,
}

impl Pooled {
    async fn new(kind: Kind, reach: Reach, schema: &str, options: &str) -> Self {
        let database = Database::create(Driver::Postgres, schema).await;
        let pooler = Pooler::start(
            kind,
            &database,
            1,
            "ignore_startup_parameters = extra_float_digits",
        )
        .await;
        let proxy = Proxy::recording(&pooler.url).await;
        let mut db = Subject::at(&format!("{}{options}", proxy.url), reach, 1);
        db.url = database.url;
        Self {
            db,
            proxy,
            _pooler: pooler,
        }
    }

    /// Whether a call has asked for types since this was last called.
    fn has_asked(&self) -> bool {
        let sent = self.proxy.take_sent();
        sent.contains("PREPARE") || sent.contains("DEALLOCATE")
    }

    /// The result and the round trips of a call's second time. The first may connect, and look up an enum's labels.
    async fn measure(&self, tool: &str, arguments: Value) -> (Value, usize) {
        self.db.call(tool, arguments.clone()).await;
        self.proxy.take_round_trips();
        let result = self.db.call(tool, arguments).await;
        (result, self.proxy.take_round_trips())
    }

    async fn text_of(&self, sql: &'static str) -> String {
        self.db
            .database()
            .postgres()
            .await
            .fetch_one(sql)
            .await
            .unwrap()
            .get(0)
    }
}

fn ids(ids: &[i32]) -> Value {
    json!({"rows": ids.iter().map(|id| json!({"id": id})).collect::<Vec<_>>(), "truncated": false})
}

#[tokio::test]
#[ignore = "needs PgBouncer"]
async fn a_checked_call_asks_for_no_type_and_takes_four_round_trips() {
    let changed = |rows: u32| json!({"rows_affected": rows});
    let cases = [
        (
            "SELECT id FROM people WHERE id = :id",
            json!({"id": 2}),
            ids(&[2]),
        ),
        (
            "SELECT id FROM people WHERE mood IN (:moods)",
            json!({"moods": ["sad"]}),
            ids(&[2]),
        ),
        (
            "SELECT id FROM people WHERE :name IS NULL OR name = :name ORDER BY id DESC",
            json!({}),
            ids(&[2, 1]),
        ),
        (
            "SELECT id FROM people WHERE name = :name FOR UPDATE",
            json!({"name": "Ann"}),
            ids(&[1]),
        ),
        (
            "UPDATE people SET name = name WHERE id <= :id",
            json!({"id": 2}),
            changed(2),
        ),
        (
            "DELETE FROM people WHERE id = :id -- nobody",
            json!({"id": 7}),
            changed(0),
        ),
        (
            "UPDATE people SET rank = :rank, email = :email, code = :code, host = :host, pair = :pair, place = :place \
             WHERE id = 1 RETURNING concat_ws(' ', rank, email, code, pair, place) AS stored, host",
            json!({"rank": 3, "email": "A@b", "code": "nl", "host": "192.0.2.1", "pair": {"a": 1, "b": "x"}, "place": [1, 2]}),
            json!({"rows": [{"stored": "3 A@b nl (1,x) [1,2]", "host": "192.0.2.1"}], "truncated": false}),
        ),
        (
            "WITH first AS (UPDATE people SET name = :name WHERE id = 1 RETURNING id) \
             UPDATE people SET born = :born WHERE id NOT IN (SELECT id FROM first)",
            json!({"name": "Ann", "born": "2002-02-02"}),
            changed(1),
        ),
    ];
    let pooled = Pooled::new(Kind::Old, Reach::Url, SCHEMA, "").await;
    for (sql, arguments, expected) in cases {
        pooled.db.locked_tool("checked", sql, "");
        assert_eq!(
            pooled.measure("checked", arguments).await,
            (expected, ROUND_TRIPS),
            "{sql}"
        );
        assert!(!pooled.has_asked(), "{sql}");
    }

    pooled
        .db
        .tool("unchecked", "SELECT id FROM people WHERE id = :id", "");
    assert_eq!(
        pooled.measure("unchecked", json!({"id": 2})).await,
        (ids(&[2]), ROUND_TRIPS + 1)
    );
    assert!(pooled.has_asked());
}

#[tokio::test]
#[ignore = "needs PgBouncer"]
async fn steps_and_choices_ask_for_no_type_through_any_pooler() {
    let keys = "params: {by: {choices: {id: id, name: name DESC}}}, steps: [
        {name: paid, returns: one, sql: 'UPDATE people SET owed = :owed WHERE id = :id RETURNING id'},
        {sql: 'SELECT id FROM people WHERE id >= :paid.id ORDER BY {by}'}]";
    // With a lock file of version 1, the call also asks the catalog for the column's decimal places.
    for (kind, reach, check) in [
        (Kind::Session, Reach::Url, Check::Lock),
        (Kind::New, Reach::Pool, Check::Lock),
        (Kind::Tracking, Reach::Url, Check::FirstLock),
    ] {
        let pooled = Pooled::new(kind, reach, SCHEMA, "").await;
        pooled.db.checked_by(check, "pay", keys);
        assert_eq!(
            pooled
                .db
                .call("pay", json!({"id": 1, "owed": "1.25", "by": "name"}))
                .await,
            ids(&[2, 1])
        );
        assert!(!pooled.has_asked(), "{kind:?}");
    }
}

#[tokio::test]
#[ignore = "needs PgBouncer"]
async fn a_released_lock_file_gives_the_types_too() {
    let pooled = Pooled::new(Kind::Old, Reach::Url, SCHEMA, "").await;
    let folder = Folder::with(&[
        ("tools.yaml", RELEASED_TOOLS),
        (
            "resources.yaml",
            "datasources: {db: {driver: postgresql, lock: toolwright.lock}}",
        ),
        (
            "toolwright.lock",
            include_str!("../../formats/toolwright-1.lock"),
        ),
    ]);
    let db = &pooled.db;
    db.registry
        .register(Toolkit::load(folder.path("tools.yaml"), folder.path("resources.yaml")).unwrap());
    assert_eq!(
        db.call("remember", json!({"mood": "sad"})).await,
        json!({"rows_affected": 1})
    );
    let found = db
        .call("find", json!({"ids": [1, 2], "since": "2000-06-01"}))
        .await;
    assert_eq!(found["rows"], json!([{"id": 2, "mood": "sad", "tags": []}]));
    assert!(!pooled.has_asked());
}

// The proxy needs a thread while the test waits for the command.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PgBouncer"]
async fn a_throw_away_server_gives_the_types_too() {
    let schema = "CREATE TYPE mood AS ENUM ('glad', 'sad');
                  CREATE TABLE people (id integer, mood mood, tags text[], born date)";
    let pooled = Pooled::new(Kind::Old, Reach::Url, schema, "").await;
    let resources = format!(
        "datasources: {{db: {{url: '{}', schema: schema.sql}}}}",
        pooled.proxy.url
    );
    let folder = Folder::with(&[
        ("tools.yaml", RELEASED_TOOLS),
        ("resources.yaml", &resources),
        ("schema.sql", schema),
    ]);
    let called = run(toolwright!(folder, "tools", "call", "remember", "mood=sad"));
    assert_eq!(called.json(), json!({"rows_affected": 1}));
    assert!(!pooled.has_asked());
}

#[tokio::test]
#[ignore = "needs PgBouncer"]
async fn a_column_whose_type_has_changed_gets_the_right_value_once() {
    // With the old type, the server would convert each of these wrongly, or take its bytes for another value.
    let changes = [
        ("integer", "real", json!(7), "7"),
        ("text", "integer", json!("1234"), "1234"),
        ("real", "double precision", json!(0.1), "0.1"),
        (
            "timestamp",
            "timestamptz",
            json!("2024-01-31T12:00:00"),
            "2024-01-31 12:00:00+00",
        ),
        ("text[]", "citext[]", json!(["A"]), "{A}"),
    ];
    for kind in [Kind::Old, Kind::Tracking] {
        let pooled = Pooled::new(
            kind,
            Reach::Url,
            "CREATE EXTENSION citext",
            "&timezone=Asia/Tokyo",
        )
        .await;
        let (db, database) = (&pooled.db, pooled.db.database());
        for (old, new, value, stored) in &changes {
            database
                .run(&format!(
                    "DROP TABLE IF EXISTS t; CREATE TABLE t (id serial, a {old})"
                ))
                .await;
            db.locked_tool("add", "INSERT INTO t (a) VALUES (:a)", "");
            db.locked_tool("find", "SELECT id FROM t WHERE a = :a", "");
            database
                .run(&format!("ALTER TABLE t ALTER a TYPE {new} USING NULL"))
                .await;
            assert_eq!(
                db.call("add", json!({"a": value})).await,
                json!({"rows_affected": 1})
            );
            // Not even a write that was undone has taken a number.
            assert_eq!(
                db.call("find", json!({"a": value})).await,
                ids(&[1]),
                "{old} to {new}"
            );
            assert_eq!(
                pooled
                    .text_of("SELECT string_agg(a::text, ' ') FROM t")
                    .await,
                *stored
            );
            assert!(pooled.has_asked());
        }
    }
}

#[tokio::test]
#[ignore = "needs PgBouncer"]
async fn a_change_between_two_calls_is_seen_at_once() {
    let pooled = Pooled::new(Kind::Tracking, Reach::Url, SCHEMA, "").await;
    let db = &pooled.db;
    db.locked_tool("find", "SELECT id FROM people WHERE name = :name", "");
    db.locked_tool("owe", "UPDATE people SET owed = :owed", "");
    assert_eq!(db.call("find", json!({"name": "ANN"})).await, ids(&[]));
    db.call("owe", json!({"owed": "2.00"})).await;

    db.database()
        .run("ALTER TABLE people ALTER name TYPE citext, ALTER owed TYPE integer")
        .await;
    assert_eq!(db.call("find", json!({"name": "ANN"})).await, ids(&[1]));
    db.fails("owe", json!({"owed": "3.50"}), InvalidArguments)
        .await;
    assert_eq!(
        pooled.text_of("SELECT max(owed)::text FROM people").await,
        "2"
    );
}

#[tokio::test]
#[ignore = "needs PgBouncer"]
async fn only_a_mismatch_makes_a_failed_call_ask() {
    let pooled = Pooled::new(Kind::Old, Reach::Url, SCHEMA, "").await;
    let db = &pooled.db;
    db.locked_tool(
        "add",
        "INSERT INTO people (id, name) VALUES (:id, :name)",
        "",
    );
    let person = |id: u32, name: &str| json!({"id": id, "name": name});
    assert!(
        db.fails("add", person(3, "C\0"), InvalidArguments)
            .await
            .contains("NUL")
    );
    assert!(
        db.fails("add", person(1, "Cy"), Failed)
            .await
            .contains("duplicate key")
    );
    db.database().run("ALTER TABLE people RENAME TO folk").await;
    assert!(
        db.fails("add", person(3, "Cy"), Failed)
            .await
            .contains("does not exist")
    );
    db.database().run("ALTER TABLE folk RENAME TO people").await;
    db.call("add", person(3, "Cy")).await;
    assert!(!pooled.has_asked());
}

#[tokio::test]
#[ignore = "needs PgBouncer"]
async fn a_write_that_cannot_be_a_common_table_runs_as_it_was_written() {
    let schema = "CREATE TABLE t (a integer); CREATE TABLE log (a integer);
                  CREATE RULE logged AS ON INSERT TO t DO ALSO INSERT INTO log VALUES (NEW.a)";
    let pooled = Pooled::new(Kind::Old, Reach::Url, schema, "").await;
    pooled
        .db
        .locked_tool("add", "INSERT INTO t VALUES (:a)", "");
    assert_eq!(
        pooled.db.call("add", json!({"a": 5})).await,
        json!({"rows_affected": 1})
    );
    assert_eq!(
        pooled
            .text_of("SELECT ARRAY(TABLE t UNION ALL TABLE log)::text")
            .await,
        "{5,5}"
    );

    // Whether this one can depends on the server's version.
    let merge = "MERGE INTO log USING (SELECT) AS s ON a = :a WHEN MATCHED THEN DELETE";
    pooled.db.locked_tool("forget", merge, "");
    assert_eq!(
        pooled.db.call("forget", json!({"a": 5})).await,
        json!({"rows_affected": 1})
    );
}

/// Calls two tools in one transaction.
#[flow(transaction)]
async fn look_and_add(cx: &ToolContext) -> Result<Value> {
    let found = cx.registry().call("find", json!({"a": 7}), cx).await?;
    cx.registry().call("add", json!({"a": 8}), cx).await?;
    Ok(found)
}

#[tokio::test]
#[ignore = "needs PgBouncer"]
async fn a_mismatch_in_steps_or_in_a_flow_repeats_no_write() {
    let schema = "CREATE TABLE log (a integer); CREATE TABLE t AS SELECT 1 AS id, 7 AS a";
    let pooled = Pooled::new(Kind::Old, Reach::Url, schema, "").await;
    let db = &pooled.db;
    let steps = "steps: [{sql: 'INSERT INTO log VALUES (1)'}, {sql: 'UPDATE t SET a = :a'}]";
    db.checked_by(Check::Lock, "alone", steps)
        .checked_by(Check::Lock, "add", steps);
    db.locked_tool("find", "SELECT id FROM t WHERE a = :a", "");
    db.registry.register(LOOK_AND_ADD);
    db.database().run("ALTER TABLE t ALTER a TYPE real").await;

    let state = "SELECT (SELECT count(*) FROM log) || ' ' || a FROM t";
    assert_eq!(db.call("look_and_add", Value::Null).await, ids(&[1]));
    assert_eq!(pooled.text_of(state).await, "1 8");
    db.call("alone", json!({"a": 9})).await;
    assert_eq!(pooled.text_of(state).await, "2 9");
}

#[tokio::test]
#[ignore = "needs PgBouncer"]
async fn a_mismatch_leaves_the_applications_transaction_as_it_was() {
    let schema = "CREATE TABLE notes (number integer NOT NULL)";
    let pooled = Pooled::new(Kind::Old, Reach::Url, schema, "").await;
    let cx = ToolContext::new().with_registry(&pooled.db.registry);
    let mut connection = PgConnection::connect(&pooled.proxy.url).await.unwrap();
    let mut tx = connection.begin().await.unwrap();
    tools::NOTE().number(1).call_in(&mut tx, &cx).await.unwrap();
    assert!(!pooled.has_asked());

    tx.execute("ALTER TABLE notes ALTER number TYPE real")
        .await
        .unwrap();
    tools::NOTE().number(2).call_in(&mut tx, &cx).await.unwrap();
    tx.commit().await.unwrap();
    assert_eq!(
        pooled
            .text_of("SELECT array_agg(number ORDER BY number)::text FROM notes")
            .await,
        "{1,2}"
    );
}
