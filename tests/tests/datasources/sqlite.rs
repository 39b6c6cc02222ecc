//! What only SQLite has: its files, its database in memory, its loose types and its one lock.

use serde_json::{Value, json};
use toolwright::ErrorKind::*;
use toolwright::{Registry, ToolContext, Toolkit};
use toolwright_tests::database::Driver;
use toolwright_tests::folder::Folder;

use crate::subject::{Reach, Subject};

const NONE: Value = Value::Null;
const REAL: &str =
    "a floating-point number; integer arithmetic may have overflowed, or the column needs a cast";
const SCHEMA: &str = "
    CREATE TABLE owners (id INTEGER PRIMARY KEY);
    CREATE TABLE pets (id INTEGER PRIMARY KEY, owner INTEGER REFERENCES owners, age INTEGER, price NUMERIC);";

async fn files() -> [Subject; 2] {
    [
        Subject::new(Driver::Sqlite, Reach::Url, 2, SCHEMA).await,
        Subject::new(Driver::Sqlite, Reach::Pool, 2, SCHEMA).await,
    ]
}

fn direct(db: &Subject) -> rusqlite::Connection {
    rusqlite::Connection::open(db.url.strip_prefix("sqlite:").unwrap()).unwrap()
}

fn project(url: &str) -> Folder {
    Folder::with(&[
        ("schema.sql", SCHEMA),
        ("seed.sql", "INSERT INTO pets VALUES (1, 7, ceil(2.5), 5); INSERT INTO owners VALUES (7);"),
        ("resources.yaml", &format!("datasources: {{db: {{url: '{url}', schema: schema.sql, seed: seed.sql}}}}")),
        (
            "tools.yaml",
            "tools:
              - {type: sql, name: add, datasource: db, sql: 'INSERT INTO pets (owner) VALUES (:owner)'}
              - {type: sql, name: count, datasource: db, sql: 'SELECT count(*) AS n FROM pets', returns: one}",
        ),
    ])
}

fn load(folder: &Folder) -> Registry {
    let registry = Registry::new();
    registry
        .register(Toolkit::load(folder.path("tools.yaml"), folder.path("resources.yaml")).unwrap());
    registry
}

/// Each call has a runtime of its own, as the tests of an application do.
fn call(registry: &Registry, name: &str, arguments: Value) -> toolwright::Result<Value> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    runtime.block_on(registry.call(name, arguments, &ToolContext::new()))
}

#[test]
fn a_database_in_memory_is_seeded_once_and_belongs_to_its_bundle() {
    let folder = project("sqlite::memory:");
    let (first, second) = (load(&folder), load(&folder));
    call(&first, "add", json!({"owner": 7})).unwrap();
    assert!(
        call(&first, "add", json!({"owner": 8}))
            .unwrap_err()
            .message()
            .contains("FOREIGN KEY")
    );
    assert_eq!(call(&first, "count", NONE).unwrap(), json!({"n": 2}));
    assert_eq!(call(&second, "count", NONE).unwrap(), json!({"n": 1}));

    first.register_datasource("db", "sqlite::memory:");
    assert_eq!(call(&first, "count", NONE).unwrap(), json!({"n": 1}));
}

#[test]
fn a_missing_file_is_not_created_and_is_found_once_it_exists() {
    let folder = project("sqlite:app.db");
    let registry = load(&folder);
    let error = call(&registry, "count", NONE).unwrap_err();
    assert!(
        error.kind() == Unavailable && error.message().contains("app.db"),
        "{error:?}"
    );
    assert!(!folder.path("app.db").exists());

    rusqlite::Connection::open(folder.path("app.db"))
        .unwrap()
        .execute_batch(SCHEMA)
        .unwrap();
    assert_eq!(call(&registry, "count", NONE).unwrap(), json!({"n": 0}));
}

#[test]
fn a_url_that_leads_elsewhere_says_so() {
    let folder = project("sqlite::memory:");
    let not_a_database = format!("sqlite:{}", folder.path("schema.sql").display());
    for (url, expected) in [
        (&*not_a_database, "not a database"),
        ("app.db", "must start with `sqlite:`"),
        (
            "postgres://127.0.0.1:0/app",
            "a PostgreSQL database, but its tools were checked for SQLite",
        ),
    ] {
        let registry = load(&folder);
        registry.register_datasource("db", url);
        let error = call(&registry, "count", NONE).unwrap_err();
        assert!(
            error.kind() == Unavailable && error.message().contains(expected),
            "{error:?}"
        );
    }
}

#[tokio::test]
async fn a_value_of_another_type_is_an_error_that_names_its_column() {
    for db in files().await {
        direct(&db)
            .execute_batch(
                "INSERT INTO pets VALUES (1, NULL, 3, 5.00), (2, NULL, 'old', 1), (3, NULL, 2.5, 1)",
            )
            .unwrap();
        db.tool(
            "get",
            "SELECT age, price FROM pets WHERE id = :id",
            "returns: one",
        );
        assert_eq!(
            db.call("get", json!({"id": 1})).await,
            json!({"age": 3, "price": 5.0})
        );
        for (id, found) in [
            (2, "text; select `CAST(age AS TEXT) AS age` in its place"),
            (3, REAL),
        ] {
            let message = db.fails("get", json!({"id": id}), Failed).await;
            assert_eq!(
                message,
                format!("the column `age` should hold an integer, but holds {found}")
            );
        }
    }
}

#[tokio::test]
async fn integer_arithmetic_is_exact_or_an_error() {
    let db = Subject::new(Driver::Sqlite, Reach::Url, 1, SCHEMA).await;
    direct(&db)
        .execute(
            "INSERT INTO pets (id, age) VALUES (1, ?1 - 1), (2, ?1)",
            [i64::MAX],
        )
        .unwrap();
    // The second overflows into a small whole real, which is the wrong answer.
    for (sum, exact) in [("age + 1", i64::MAX), ("age + 1 - age", 1)] {
        db.tool(
            "get",
            &format!("SELECT {sum} AS n FROM pets WHERE id = :id"),
            "returns: one",
        );
        assert_eq!(db.call("get", json!({"id": 1})).await, json!({"n": exact}));
        let message = db.fails("get", json!({"id": 2}), Failed).await;
        assert_eq!(
            message,
            format!("the column `n` should hold an integer, but holds {REAL}")
        );
    }
}

#[tokio::test]
async fn a_float_column_never_rounds_an_integer() {
    let db = Subject::new(Driver::Sqlite, Reach::Url, 1, SCHEMA).await;
    db.tool("get", "SELECT price FROM pets", "returns: one");
    let store = |price: i64| {
        direct(&db)
            .execute("REPLACE INTO pets (id, price) VALUES (1, ?1)", [price])
            .unwrap()
    };
    for price in [1 << 53, (1 << 53) + 2, i64::MIN] {
        store(price);
        assert_eq!(db.call("get", NONE).await, json!({"price": price as f64}));
    }
    for price in [(1 << 53) + 1, -(1 << 53) - 1, i64::MAX] {
        store(price);
        let message = db.fails("get", NONE, Failed).await;
        assert!(
            message.contains("`price`") && message.contains("would round; cast"),
            "{message}"
        );
    }
}

#[tokio::test]
async fn columns_that_have_changed_since_the_check_are_an_error() {
    for db in files().await {
        db.tool("all", "SELECT * FROM pets", "")
            .tool("ages", r#"SELECT "age" FROM pets"#, "");
        direct(&db)
            .execute_batch("INSERT INTO pets (id) VALUES (1)")
            .unwrap();
        db.call("all", NONE).await;
        direct(&db)
            .execute_batch("ALTER TABLE pets RENAME COLUMN age TO years")
            .unwrap();
        let message = db.fails("all", NONE, Failed).await;
        assert!(
            message.contains("the column `years` in place of `age`"),
            "{message}"
        );
        assert!(
            db.fails("ages", NONE, Failed)
                .await
                .contains("no such column")
        );
    }
}

#[tokio::test]
async fn a_star_goes_on_when_its_table_gains_a_column() {
    for db in files().await {
        db.tool(
            "all",
            "SELECT o.*, age, age + :more FROM owners o, pets",
            "returns: one",
        );
        direct(&db)
            .execute_batch("INSERT INTO owners VALUES (7); INSERT INTO pets (age) VALUES (3)")
            .unwrap();
        let row = db.call("all", json!({"more": 1})).await;
        assert_eq!((&row["id"], &row["age"]), (&json!(7), &json!(3)));
        direct(&db)
            .execute_batch("ALTER TABLE owners ADD COLUMN height DEFAULT 99")
            .unwrap();
        assert_eq!(db.call("all", json!({"more": 1})).await, row);

        // Nothing tells the new `owner` from the one that was meant.
        db.tool("both", "SELECT o.*, p.owner FROM owners o, pets p", "");
        direct(&db)
            .execute_batch("ALTER TABLE owners ADD COLUMN owner DEFAULT 99")
            .unwrap();
        assert!(
            db.fails("both", NONE, Failed)
                .await
                .contains("two columns named `owner`")
        );
    }
}

#[tokio::test]
async fn a_quick_pattern_that_meets_a_large_value_still_has_its_time_out() {
    let db = Subject::new(
        Driver::Sqlite,
        Reach::Memory,
        2,
        "CREATE TABLE notes (body TEXT NOT NULL)",
    )
    .await;
    db.tool(
        "find",
        "SELECT count(*) AS n FROM notes WHERE body LIKE :pattern",
        "returns: one, timeout: 0.1",
    );
    db.tool(
        "add",
        "INSERT INTO notes VALUES (printf('%.*c', 3000000, 'a'))",
        "",
    );
    db.tool(
        "copy",
        "SELECT length(printf('%.*c', :n, 'a')) AS n",
        "returns: one, params: {n: integer}",
    );
    for _ in 0..20 {
        // Only to show that they are quick. A busy machine may miss the time-out.
        let _ = db.try_call("find", json!({"pattern": "a"})).await;
        db.call("copy", json!({"n": 1})).await;
    }
    db.call("add", NONE).await;
    db.fails(
        "find",
        json!({"pattern": format!("%{}b", "a".repeat(400))}),
        Timeout,
    )
    .await;
    // What keeps a large value off the executor must not change a result.
    assert_eq!(
        db.call("copy", json!({"n": 100_000})).await,
        json!({"n": 100_000})
    );
}

#[tokio::test]
async fn math_functions_and_old_views_work() {
    for reach in [Reach::Memory, Reach::Url, Reach::Pool] {
        let db = Subject::new(
            Driver::Sqlite,
            reach,
            1,
            r#"CREATE VIEW old AS SELECT "word" AS w"#,
        )
        .await;
        assert_eq!(
            db.value("SELECT sqrt(16) + floor(1.5) + pow(2, 3) AS x")
                .await,
            13.0
        );
        assert_eq!(db.value("SELECT w FROM old").await, "word");
    }
}

#[tokio::test]
async fn a_lock_is_waited_for_off_the_executor_and_then_reported() {
    for db in files().await {
        let (add, count) = (
            "INSERT INTO owners DEFAULT VALUES",
            "SELECT count(*) AS n FROM owners",
        );
        db.tool("add", add, "").tool("count", count, "returns: one");
        for _ in 0..5 {
            db.call("count", NONE).await;
        }
        let other = direct(&db);
        other.execute_batch("BEGIN EXCLUSIVE").unwrap();
        assert!(db.fails("add", NONE, Unavailable).await.contains("locked"));
        // This runs on the executor's one thread, so only while the calls wait elsewhere.
        let release = async {
            tokio::task::yield_now().await;
            other.execute_batch("COMMIT").unwrap();
        };
        tokio::join!(db.call("count", NONE), db.call("add", NONE), release);
        assert_eq!(db.call("count", NONE).await, json!({"n": 1}));
    }
}

#[tokio::test]
async fn a_quick_statement_that_turns_slow_leaves_the_executor() {
    let db = Subject::new(Driver::Sqlite, Reach::Memory, 2, SCHEMA).await;
    let sql = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < :last) SELECT max(n) AS n FROM c";
    db.tool(
        "count",
        sql,
        "returns: one, timeout: 600, params: {last: integer}",
    );
    let warm = async || {
        for _ in 0..10 {
            db.call("count", json!({"last": 1})).await;
        }
    };
    warm().await;
    assert_eq!(
        db.call("count", json!({"last": 100_000})).await,
        json!({"n": 100_000})
    );
    warm().await;
    tokio::select! {
        biased;
        _ = db.call("count", json!({"last": i64::MAX})) => unreachable!(),
        other = db.value("SELECT count(*) FROM pets") => assert_eq!(other, 0),
    }
}

#[tokio::test]
async fn a_quick_statement_with_large_arguments_still_has_its_time_out() {
    let db = Subject::new(Driver::Sqlite, Reach::Memory, 2, SCHEMA).await;
    db.tool(
        "find",
        "SELECT instr(:a, :b) AS n",
        "timeout: 0.1, params: {a: string, b: string}",
    );
    for _ in 0..20 {
        // Only to show that it is quick. A busy machine may miss even this time-out.
        let _ = db.try_call("find", json!({"a": "a", "b": "b"})).await;
    }
    let arguments = json!({"a": "a".repeat(600_000), "b": "a".repeat(200_000) + "b"});
    db.fails("find", arguments, Timeout).await;
}

#[tokio::test]
async fn the_applications_connection_comes_back_as_it_was() {
    let options = sqlx::pool::PoolOptions::<sqlx::Sqlite>::new().max_connections(1);
    let pool = options.connect("sqlite::memory:").await.unwrap();
    sqlx::raw_sql("PRAGMA busy_timeout = 1234")
        .execute(&pool)
        .await
        .unwrap();
    let db = Subject::new(Driver::Sqlite, Reach::Memory, 1, SCHEMA).await;
    db.registry.register_datasource("db", pool.clone());
    assert_eq!(db.value("SELECT 1").await, 1);

    let own = r#"WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 10000)
                 SELECT max(n), "word", (SELECT timeout FROM pragma_busy_timeout) FROM c"#;
    let row: (i64, String, i64) = sqlx::query_as(own).fetch_one(&pool).await.unwrap();
    assert_eq!(row, (10_000, "word".to_owned(), 1234));
}
