//! A model's SQL on PostgreSQL, MariaDB and MySQL.

use serde_json::{Value, json};
use toolwright::{ErrorKind, ToolContext};
use toolwright_tests::data::shared;
use toolwright_tests::database::{Database, Driver};
use toolwright_tests::folder::run;
use toolwright_tests::pooler::{Kind, Pooler};
use toolwright_tests::wait::eventually;

use super::{Asker, SHOP, login};
use crate::official::{CLIENTS, client};
use crate::peer::STOCK;

const GRANTS: &str = "GRANT SELECT ON customers TO {login}; GRANT SELECT ON orders TO {login}";

const POSTGRES: &str = "
CREATE FUNCTION wipe() RETURNS int LANGUAGE sql SECURITY DEFINER AS 'DELETE FROM orders RETURNING id';
CREATE SEQUENCE tickets;
CREATE FUNCTION ticket() RETURNS bigint LANGUAGE sql SECURITY DEFINER AS $$SELECT nextval('tickets')$$;";

async fn postgres(more: &str, grants: &str) -> (Database, String) {
    let database = Database::create(Driver::Postgres, &format!("{SHOP}{POSTGRES}{more}")).await;
    let (_, url) = login(&database, &format!("{GRANTS}; {grants}")).await;
    (database, url)
}

async fn advisory_locks(database: &Database) -> i64 {
    let sql = "SELECT count(*) FROM pg_locks l JOIN pg_database d ON d.oid = l.database
               WHERE locktype = 'advisory' AND datname = current_database()";
    sqlx::query_scalar(sql)
        .fetch_one(&mut database.postgres().await)
        .await
        .unwrap()
}

async fn changes_nothing_on_postgres(database: &Database, url: &str) {
    let asker = Asker::on_server(url, "");
    asker.answers_and_explains().await;
    asker
        .refuses(&[
            "DELETE FROM orders",
            "WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone",
            "SELECT wipe()",
            "SELECT ticket()",
            "SELECT set_config('transaction_read_only', 'off', true), wipe()",
            "SELECT * INTO TEMP copy FROM orders",
            "SELECT 1; SELECT wipe()",
            "SELECT 1) a; COMMIT; SELECT wipe(); SELECT * FROM (SELECT 1",
            "COMMIT",
            "SET statement_timeout = 0",
            "DO $$BEGIN PERFORM wipe(); END$$",
            "COPY orders TO '/tmp/orders'",
            "SELECT pg_read_file('postgresql.conf')",
            "SELECT lo_import('postgresql.conf')",
            "SELECT set_config('role', 'admin', false)",
            "SELECT pg_terminate_backend(pg_backend_pid())",
            "SELECT repeat('x', 9000000)",
            "SELECT pg_advisory_lock(7), 1 / (3 - id) FROM orders",
        ])
        .await;
    assert_eq!(advisory_locks(database).await, 0);

    asker
        .rows(
            "SELECT set_config('search_path', 'nowhere', false), pg_advisory_lock(1), setseed(0.5)",
        )
        .await;
    assert_eq!(advisory_locks(database).await, 0);
    let first = asker.rows("SELECT random(), count(*) FROM orders").await;
    asker.rows("SELECT setseed(0.5)").await;
    assert_ne!(
        asker.rows("SELECT random(), count(*) FROM orders").await,
        first
    );

    let hurried = Asker::on_server(url, "timeout: 1");
    let unbounded =
        "SELECT set_config('statement_timeout', '0', false), pg_advisory_lock(2), pg_sleep(600)";
    assert_eq!(hurried.refusal(unbounded).await.kind(), ErrorKind::Timeout);
    eventually("the lock is released", async || {
        advisory_locks(database).await == 0
    })
    .await;
    hurried.outlives_endless_recursion().await;

    // A caller that leaves takes its lock with it.
    let has_lock = eventually("the lock is taken", async || {
        advisory_locks(database).await == 1
    });
    tokio::select! {
        ended = asker.ask("SELECT pg_advisory_lock(3), pg_sleep(600)") => panic!("{ended:?}"),
        () = has_lock => {}
    }
    eventually("the lock is released", async || {
        advisory_locks(database).await == 0
    })
    .await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn on_postgres_it_answers_and_changes_nothing() {
    let (database, url) = postgres("", "").await;
    changes_nothing_on_postgres(&database, &url).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn behind_a_pooler_it_answers_and_changes_nothing() {
    let (database, url) = postgres("", "").await;
    let as_reader = Database {
        driver: Driver::Postgres,
        url,
    };
    let pooler = Pooler::start(Kind::Old, &as_reader, 2, "").await;
    changes_nothing_on_postgres(&database, &pooler.url).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn on_postgres_values_are_exact_and_the_schema_is_what_the_login_may_read() {
    let more = r#"
        CREATE TYPE mood AS ENUM ('sad', 'glad');
        CREATE SCHEMA hr;
        CREATE TABLE hr."Staff" (id int PRIMARY KEY, "Mood" mood NOT NULL, badge int UNIQUE);
        COMMENT ON TABLE hr."Staff" IS 'Who works here';
        COMMENT ON COLUMN hr."Staff"."Mood" IS 'As of
          today';"#;
    let grants = r#"GRANT USAGE ON SCHEMA hr TO {login}; GRANT SELECT (id, "Mood") ON hr."Staff" TO {login}"#;
    let (_database, url) = postgres(more, grants).await;
    let asker = Asker::on_server(&url, "");

    let sql = "SELECT 12345678901234567890.10, 9007199254740993, '{\"n\": 1.000000000000000000001}'::json, placed, 'glad'::mood,
                      '10.0.0.1/8'::inet, 1.5::money, ARRAY[int4range(1, 3)], o, 'NaN'::float8 FROM orders o WHERE id = 1";
    let arguments = json!({"sql": sql}).to_string();
    let text = asker
        .registry
        .call_text("ask", &arguments, &ToolContext::new())
        .await
        .unwrap();
    let row = r#"["12345678901234567890.10",9007199254740993,{"n":1.000000000000000000001},"2024-01-31","glad","10.0.0.1/8","1.50",["[1,3)"],{"id":1,"customer_id":1,"total":19.99,"placed":"2024-01-31"},"NaN"]"#;
    assert!(text.contains(row), "{text}");

    let staff = r#"hr."Staff"(id integer primary key, "Mood" enum('sad', 'glad') /* As of today */) /* Who works here */"#;
    assert_eq!(asker.schema("works").await["tables"][0], staff);
    let unquoted = asker.refusal("SELECT * FROM staff").await;
    assert!(
        unquoted.message().contains(r#"did you mean `hr."Staff"`?"#),
        "{unquoted}"
    );
}

async fn changes_nothing_on_mysql(database: Database) {
    database.run("CREATE FUNCTION wipe() RETURNS INT DETERMINISTIC BEGIN DELETE FROM orders; RETURN 1; END").await;
    let (name, url) = login(
        &database,
        &format!("{GRANTS}; GRANT EXECUTE ON FUNCTION wipe TO {{login}}"),
    )
    .await;
    let asker = Asker::on_server(&url, "");
    asker.answers_and_explains().await;
    assert_eq!(
        asker
            .rows("SELECT total, placed FROM orders WHERE id = 1")
            .await,
        json!([["19.99", "2024-01-31"]])
    );
    asker
        .refuses(&[
            "DELETE FROM orders",
            "WITH gone AS (SELECT 1) DELETE FROM orders",
            "SELECT wipe()",
            "SET PASSWORD = PASSWORD('other')",
            "SET PASSWORD = 'other'",
            "/*! SET PASSWORD = PASSWORD('other') */",
            "/*M! SET PASSWORD = PASSWORD('other') */",
            "SELECT 1 /*!; SET PASSWORD = PASSWORD('other') */",
            "SELECT 1) -- \n; SET PASSWORD = PASSWORD('other'); SELECT (1",
            "SET STATEMENT max_statement_time = 0 FOR SELECT 1",
            "SET @x = 1",
            "DO 1",
            "SELECT 1; SELECT 2",
            "SELECT 1 INTO @x",
            "SELECT 1 /*! INTO OUTFILE '/tmp/orders' */",
            "LOCK TABLES orders READ",
            "SHOW GRANTS",
        ])
        .await;
    let foreign = asker
        .refusal("SELECT strftime('%Y', placed) FROM orders")
        .await;
    assert_eq!(foreign.kind(), ErrorKind::InvalidArguments);
    assert!(foreign.message().contains("sql:1:8"), "{foreign}");
    assert_eq!(
        asker.rows("SELECT LOAD_FILE('/etc/hostname')").await,
        json!([[null]])
    );
    asker
        .rows(&format!(
            "SELECT @x := 1, LAST_INSERT_ID(5), GET_LOCK('{name}', 0)"
        ))
        .await;
    let left = asker
        .rows(&format!(
            "SELECT @x, LAST_INSERT_ID(), IS_FREE_LOCK('{name}')"
        ))
        .await;
    assert_eq!(left, json!([[null, 0, 1]]));

    let hurried = Asker::on_server(&url, "timeout: 1");
    let error = hurried
        .refusal(&format!("SELECT GET_LOCK('{name}', 0), SLEEP(600)"))
        .await;
    assert_eq!(error.kind(), ErrorKind::Timeout);
    let is_free = format!("SELECT IS_FREE_LOCK('{name}')");
    eventually("the lock is released", async || {
        asker.rows(&is_free).await == json!([[1]])
    })
    .await;
    // MySQL refuses it after 1,000 rounds, and on MariaDB it runs out of time.
    hurried
        .refuses(&[
            "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n",
        ])
        .await;
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn on_mariadb_it_answers_and_changes_nothing() {
    changes_nothing_on_mysql(Database::create(Driver::Mysql, SHOP).await).await;
}

#[tokio::test]
#[ignore = "needs MySQL"]
async fn on_mysql_it_answers_and_changes_nothing() {
    let server = toolwright_tests::private_server::PrivateServer::mysql(&[]).await;
    changes_nothing_on_mysql(server.database.create_beside(SHOP).await).await;
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn on_mariadb_no_tool_ends_a_long_recursion_in_silence() {
    let database = Database::create(Driver::Mysql, SHOP).await;
    let sql = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1500) SELECT count(*) AS n FROM n";
    let asker = Asker::on_server(&login(&database, GRANTS).await.1, "");
    assert_eq!(asker.rows(sql).await, json!([[1500]]));

    let tools = json!({"tools": [{"type": "sql", "name": "count", "description": "Counts.", "url": database.url, "returns": "one", "sql": sql}]});
    asker.registry.register(
        toolwright::Loader::new()
            .tools_text(&tools.to_string())
            .load()
            .unwrap(),
    );
    let counted = asker
        .registry
        .call("count", Value::Null, &ToolContext::new())
        .await;
    assert_eq!(counted.unwrap(), json!({"n": 1500}));
}

#[tokio::test]
#[ignore = "needs PostgreSQL, Python and ../shared/data/chinook"]
async fn one_schema_call_and_one_query_give_the_monthly_rock_revenue_in_germany() {
    let script = std::fs::read_to_string(shared("data/chinook/Chinook_PostgreSql.sql")).unwrap();
    // What comes before makes a database, and connects psql to it.
    let (_, script) = script.split_once("\\c chinook;").unwrap();
    let database = Database::create(Driver::Postgres, script).await;
    let (_, url) = login(
        &database,
        "GRANT SELECT ON ALL TABLES IN SCHEMA public TO {login}",
    )
    .await;
    let asker = Asker::on_server(&url, "");

    let sql = "SELECT to_char(i.invoice_date, 'YYYY-MM') AS month, sum(l.unit_price * l.quantity)::text AS revenue
               FROM invoice i JOIN invoice_line l USING (invoice_id) JOIN track t USING (track_id) JOIN genre g USING (genre_id)
               WHERE g.name = 'Rock' AND i.billing_country = 'Germany' GROUP BY 1 ORDER BY 1";
    let calls = json!([
        {"name": "ask_schema", "arguments": {"search": "monthly Rock revenue in Germany"}},
        {"name": "ask", "arguments": {"sql": sql.replace("::text", "")}},
    ]);
    let mut python = client(CLIENTS[1], &asker.folder);
    let results =
        run(python.args(["auto", &calls.to_string(), STOCK, "mcp"])).json()["results"].take();

    let schema = results[0]["tables"].to_string();
    for needed in [
        "billing_country",
        "invoice_date",
        "quantity",
        "references invoice(invoice_id)",
        "references track(track_id)",
        "references genre(genre_id)",
    ] {
        assert!(schema.contains(needed), "{schema}");
    }
    let expected: Vec<(String, String)> = sqlx::query_as(sql)
        .fetch_all(&mut database.postgres().await)
        .await
        .unwrap();
    assert!(expected.len() > 10);
    assert_eq!(
        results[1],
        json!({"columns": ["month", "revenue"], "rows": expected, "truncated": false})
    );
}
