//! An `INSERT` that leaves out a column is an error just where the database itself refuses it.

use sqlx::AssertSqlSafe;
use toolwright_tests::database::{Database, Driver};
use toolwright_tests::folder::{Ran, run};
use toolwright_tests::toolwright;

use crate::{lock, project};

/// Whether the command gave a diagnostic of this `level` for what statement `n` leaves out.
fn blames(ran: &Ran, level: &str, n: usize) -> bool {
    ran.stderr.split("\n\n").any(|said| {
        said.starts_with(level)
            && said.contains("left out")
            && said.contains(&format!("tools.yaml:{}:", n + 2))
    })
}

/// Each of `failing` is an error, and fails when it runs. None of `passing` is or does.
async fn assert_server_agrees(driver: Driver, schema: &str, failing: &[&str], passing: &[&str]) {
    let database = Database::create(driver, schema).await;
    let statements = [failing, passing].concat();
    let locked = lock(&project(&statements), &database, &[]);
    for (n, sql) in statements.into_iter().enumerate() {
        let query = sqlx::raw_sql(AssertSqlSafe(sql));
        let outcome = match driver {
            Driver::Postgres => query.execute(&mut database.postgres().await).await.err(),
            _ => query.execute(&mut database.mysql().await).await.err(),
        };
        let fails = n < failing.len();
        assert_eq!(outcome.is_some(), fails, "{sql}: {outcome:?}");
        assert_eq!(
            blames(&locked, "error", n),
            fails,
            "{sql}\n{}",
            locked.stderr
        );
    }
    let locked = lock(&project(passing), &database, &[]);
    assert!(
        locked.code == 0 && !locked.stderr.contains("left out"),
        "{locked:?}"
    );
}

#[test]
fn on_sqlite() {
    let schema = "
        CREATE TABLE t (id INTEGER PRIMARY KEY NOT NULL, n INT NOT NULL, note TEXT, twice INT NOT NULL AS (n * 2));
        INSERT INTO t (id, n) VALUES (1, 1);
        CREATE TABLE keyed (id INTEGER PRIMARY KEY, note TEXT) WITHOUT ROWID;
        CREATE TABLE lax (n INT NOT NULL ON CONFLICT IGNORE, note TEXT);
        CREATE TABLE diverted (n INT NOT NULL, note TEXT);
        CREATE TRIGGER divert BEFORE INSERT ON diverted WHEN new.n IS NULL
            BEGIN INSERT INTO diverted VALUES (0, new.note); SELECT RAISE(IGNORE); END;
        CREATE TABLE watched (n INT NOT NULL, note TEXT);
        CREATE TRIGGER look BEFORE INSERT ON watched BEGIN SELECT 1; END;
        CREATE TRIGGER keep BEFORE UPDATE ON watched BEGIN SELECT RAISE(IGNORE); END;
        CREATE VIEW v AS SELECT n, note FROM t;
        CREATE TRIGGER fill INSTEAD OF INSERT ON v BEGIN INSERT INTO t (n, note) VALUES (0, new.note); END;";
    let failing = [
        "INSERT INTO t (note) VALUES ('a')",
        "INSERT INTO t DEFAULT VALUES",
        "INSERT OR REPLACE INTO t (note) VALUES ('a')",
        "INSERT INTO t (id) VALUES (1) ON CONFLICT DO NOTHING",
        "INSERT INTO t (id) VALUES (1) ON CONFLICT (id) DO UPDATE SET n = 2",
        "WITH w AS (SELECT 'a' AS a) INSERT INTO t (note) SELECT a FROM w",
        "INSERT INTO keyed (note) VALUES ('a')",
        "INSERT INTO watched (note) VALUES ('a')",
        "INSERT OR ABORT INTO lax (note) VALUES ('a')",
    ];
    let passing = [
        "INSERT INTO T ([N]) VALUES (1)",
        "INSERT OR IGNORE INTO t (note) VALUES ('a')",
        "INSERT INTO lax (note) VALUES ('a')",
        "INSERT INTO diverted (note) VALUES ('a')",
        "INSERT INTO v (note) VALUES ('a')",
    ];
    let statements = [&failing[..], &passing].concat();
    let folder = project(&statements);
    folder.write("schema.sql", schema);
    folder.write(
        "resources.yaml",
        "datasources: {db: {url: 'sqlite::memory:', schema: schema.sql}}",
    );
    let checked = run(toolwright!(folder, "tools", "validate"));
    let database = rusqlite::Connection::open_in_memory().unwrap();
    database.execute_batch(schema).unwrap();
    for (n, sql) in statements.into_iter().enumerate() {
        let fails = n < failing.len();
        assert_eq!(database.execute_batch(sql).is_err(), fails, "{sql}");
        assert_eq!(
            blames(&checked, "error", n),
            fails,
            "{sql}\n{}",
            checked.stderr
        );
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn on_postgres() {
    let long = "a".repeat(70);
    let schema = format!(
        "CREATE TABLE t (id serial PRIMARY KEY, note text, n int NOT NULL);
        INSERT INTO t (n) VALUES (1);
        CREATE DOMAIN preset AS int DEFAULT 1;
        CREATE DOMAIN nested AS preset;
        CREATE DOMAIN needed AS int NOT NULL;
        CREATE TYPE pair AS (a int, b int);
        CREATE TABLE filled (id int GENERATED ALWAYS AS IDENTITY, a nested NOT NULL,
            b int NOT NULL GENERATED ALWAYS AS (1) STORED);
        CREATE TABLE strict (note text, n needed);
        CREATE TABLE odd (\"N\" int NOT NULL, n int, list int[] NOT NULL, {long} int NOT NULL);
        CREATE TABLE paired (p pair NOT NULL);
        CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.n = 1; RETURN NEW; END';
        CREATE TABLE parted (note text, n int NOT NULL) PARTITION BY LIST (note);
        CREATE TABLE part PARTITION OF parted DEFAULT;
        CREATE TRIGGER fill BEFORE INSERT ON part FOR EACH ROW EXECUTE FUNCTION fill();
        CREATE TABLE late (note text, n int NOT NULL);
        CREATE TRIGGER fill AFTER INSERT ON late FOR EACH ROW EXECUTE FUNCTION fill();
        CREATE RULE kept AS ON DELETE TO late DO INSTEAD NOTHING;
        CREATE TABLE ruled (note text, n int NOT NULL);
        CREATE RULE divert AS ON INSERT TO ruled DO INSTEAD INSERT INTO t (n) VALUES (1);
        CREATE VIEW v AS SELECT note, n FROM t;
        ALTER VIEW v ALTER n SET DEFAULT 1;"
    );
    let failing = [
        "INSERT INTO t (note) VALUES ('a')",
        "INSERT INTO t DEFAULT VALUES",
        "INSERT INTO t VALUES (9, 'a')",
        "INSERT INTO t SELECT 9, 'a'",
        "INSERT INTO t (note, n) VALUES ('a', 1), ('b', DEFAULT)",
        "INSERT INTO public.t AS own (note) SELECT note FROM t",
        "INSERT INTO t (id) VALUES (1) ON CONFLICT DO NOTHING",
        "INSERT INTO t (id) VALUES (1) ON CONFLICT (id) DO UPDATE SET n = 2",
        "WITH w AS (INSERT INTO t (note) VALUES ('a') RETURNING id) SELECT id FROM w",
        "INSERT INTO strict (note) VALUES ('a')",
        "INSERT INTO late (note) VALUES ('a')",
        &format!("INSERT INTO odd (n, list, {long}) VALUES (1, ARRAY[1], 1)"),
    ];
    let passing = [
        "INSERT INTO T (N) VALUES (1)",
        "INSERT INTO t VALUES (DEFAULT, 'a', 1)",
        "INSERT INTO t SELECT * FROM (SELECT 100, 'a', 1) AS s",
        "INSERT INTO t SELECT 101, (s.*) FROM (SELECT 'a', 1) AS s",
        "INSERT INTO t (SELECT 102, 'a', 1)",
        "INSERT INTO filled DEFAULT VALUES",
        &format!("INSERT INTO odd (\"N\", list[1], {long}) VALUES (1, 1, 1)"),
        "INSERT INTO paired (p.a) VALUES (1)",
        "INSERT INTO parted (note) VALUES ('a')",
        "INSERT INTO ruled (note) VALUES ('a')",
        "INSERT INTO v (note) VALUES ('a')",
        "EXPLAIN (COSTS) INSERT INTO t (note) VALUES ('a')",
    ];
    assert_server_agrees(Driver::Postgres, &schema, &failing, &passing).await;
}

const MYSQL: &str = "
    CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY, note text, n int NOT NULL);
    INSERT INTO t (n) VALUES (1);
    CREATE TABLE filled (id int AUTO_INCREMENT PRIMARY KEY, mood enum('a', 'b') NOT NULL,
        at timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP, twice int AS (1) STORED);
    CREATE TABLE stamped (note text, at timestamp NOT NULL);
    CREATE TABLE parted (k int, n int NOT NULL) PARTITION BY HASH (k) PARTITIONS 1;
    CREATE TABLE triggered (note text, n int NOT NULL);
    CREATE TRIGGER fill BEFORE INSERT ON triggered FOR EACH ROW SET NEW.n = 1;
    CREATE TABLE loose (k int);
    CREATE VIEW v AS SELECT t.n, loose.k FROM t JOIN loose ON k = id;";

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn on_mysql() {
    let failing = [
        "INSERT INTO t (note) VALUES ('a')",
        "INSERT t () VALUES ()",
        "INSERT INTO t VALUES ()",
        "INSERT INTO t VALUES (NULL, 'a', DEFAULT)",
        "INSERT INTO t SET note = 'a'",
        "REPLACE INTO t (note) VALUE ('a')",
        "INSERT INTO t (note) SELECT 'a'",
        "INSERT INTO parted PARTITION (p0) (k) VALUES (1)",
        "INSERT INTO stamped (note) VALUES ('a')",
    ];
    let passing = [
        "INSERT INTO t (`N`) VALUES (1)",
        "INSERT INTO t SET t.note = 'a', t.n = 1",
        "INSERT INTO t () VALUES (NULL, 'a', 1)",
        "INSERT LOW_PRIORITY IGNORE INTO t (note) VALUES ('a')",
        "INSERT INTO filled () VALUES ()",
        "INSERT INTO triggered (note) VALUES ('a')",
        "INSERT INTO v (k) VALUES (1)",
    ];
    assert_server_agrees(Driver::Mysql, MYSQL, &failing, &passing).await;
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn an_upsert_which_mariadb_lets_pass_gets_only_a_warning() {
    let database = Database::create(Driver::Mysql, MYSQL).await;
    let upsert = "INSERT INTO t (id) VALUES (1) ON DUPLICATE KEY UPDATE n = 2";
    database.run(upsert).await;
    let locked = lock(&project(&[upsert]), &database, &[]);
    assert!(
        locked.code == 0 && blames(&locked, "warning", 0),
        "{locked:?}"
    );
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn a_login_that_may_not_see_triggers_gets_only_a_warning() {
    let mut database = Database::create(Driver::Mysql, MYSQL).await;
    let mut url = reqwest::Url::parse(&database.url).unwrap();
    let name = url.path()[1..].to_owned();
    let grant = format!(
        "CREATE USER {name}@'127.0.0.1' IDENTIFIED BY 'test-password';
        GRANT SELECT, INSERT ON {name}.* TO {name}@'127.0.0.1'"
    );
    database.run(&grant).await;
    url.set_username(&name).unwrap();
    database.url = url.into();
    let folder = project(&["INSERT INTO t (note) VALUES ('a')"]);
    assert_eq!(lock(&folder, &database, &[]).code, 0);
    let checked = run(toolwright!(folder, "tools", "validate"));
    assert!(
        checked.code == 0 && blames(&checked, "warning", 0),
        "{checked:?}"
    );
}
