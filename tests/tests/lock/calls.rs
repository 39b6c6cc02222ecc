//! Locked and unchecked tools, called on real servers.

use serde_json::json;
use toolwright_tests::data::shared;
use toolwright_tests::database::{Database, Driver};
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::scratch::repository;
use toolwright_tests::toolwright;

use crate::{RESOURCES, lock, project};

const ORDERS: &str = "
    CREATE TABLE orders (id int PRIMARY KEY, user_id int NOT NULL, status varchar(9) NOT NULL, amount decimal(8, 2));
    INSERT INTO orders VALUES (1, 7, 'paid', 5.50), (2, 7, 'sent', 90), (3, 8, 'paid', 20.25)";

const CHOOSING: &str = "
tools:
  - type: sql
    name: orders
    description: Some orders, in some order
    datasource: db
    sql: SELECT id FROM orders WHERE {which} AND (:status IS NULL OR status = :status) ORDER BY {sort}
    params:
      which: {choices: {all: 1 = 1, only: id IN (:ids), except: id NOT IN (:ids)}, default: all}
      sort: {choices: {newest: id DESC, largest: amount DESC}, default: newest}
      ids: {default: []}
";

fn assert_choices(folder: &Folder, url: &str) {
    folder.write("tools.yaml", CHOOSING);
    let call = |arguments: &str| {
        run(toolwright!(folder, "tools", "call", "orders", "--args", arguments).env("APP_DB", url))
    };
    let cases = [
        (json!({}), vec![3, 2, 1]),
        (json!({"sort": "largest"}), vec![2, 3, 1]),
        (json!({"sort": "largest", "status": "paid"}), vec![3, 1]),
        (json!({"which": "only", "ids": [1, 2]}), vec![2, 1]),
        (json!({"which": "only"}), vec![]),
        (
            json!({"which": "except", "ids": [1], "sort": "largest"}),
            vec![2, 3],
        ),
        (json!({"which": "except"}), vec![3, 2, 1]),
    ];
    for (arguments, ids) in cases {
        let rows: Vec<_> = ids.iter().map(|id| json!({"id": id})).collect();
        assert_eq!(
            call(&arguments.to_string()).json()["rows"],
            json!(rows),
            "{arguments}"
        );
    }
    let refused = call(r#"{"sort": "id; DROP TABLE orders"}"#);
    assert!(
        refused.code == 1 && refused.stderr.contains("`newest`, `largest`"),
        "{refused:?}"
    );
}

#[test]
fn choices_work_on_sqlite() {
    let resources = "datasources:\n  db: {url: '${APP_DB}', schema: schema.sql}";
    assert_choices(
        &Folder::with(&[("resources.yaml", resources), ("schema.sql", ORDERS)]),
        "sqlite::memory:",
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MariaDB"]
async fn choices_work_on_both_servers_locked_or_not() {
    for (driver, name) in [(Driver::Postgres, "postgresql"), (Driver::Mysql, "mysql")] {
        let database = Database::create(driver, ORDERS).await;
        let folder = Folder::with(&[("resources.yaml", RESOURCES), ("tools.yaml", CHOOSING)]);
        let locked = lock(&folder, &database, &[]);
        assert_eq!(locked.code, 0, "{}", locked.stderr);
        assert_choices(&folder, &database.url);

        folder.write(
            "resources.yaml",
            RESOURCES.replace("lock: toolwright.lock", &format!("driver: {name}")),
        );
        assert_choices(&folder, &database.url);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL and ../shared/cases/origin"]
async fn the_unchecked_query_of_the_original_design_runs() {
    let database = Database::create(Driver::Postgres, ORDERS).await;
    let read = |name| std::fs::read_to_string(shared("cases/origin").join(name)).unwrap();
    let resources =
        read("resources.yaml").replace("postgresql://user:pass@localhost/app", &database.url);
    assert!(resources.contains(&database.url));
    let folder = Folder::with(&[
        ("tools.yaml", &read("tools.yaml")),
        ("resources.yaml", &resources),
    ]);
    for arguments in [
        r#"{"user_id": 8, "limit": 5}"#,
        r#"{"user_id": "8", "limit": "5"}"#,
    ] {
        let ran = run(toolwright!(
            folder,
            "tools",
            "call",
            "query_orders",
            "--args",
            arguments
        ));
        assert_eq!(
            ran.json(),
            json!({"rows": [{"id": 3, "status": "paid", "amount": "20.25"}], "truncated": false})
        );
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_ledgers_lock_file_is_up_to_date() {
    let ledger = repository().join("examples/ledger");
    let schema = std::fs::read_to_string(ledger.join("migrations/0001_accounts.sql")).unwrap();
    let database = Database::create(Driver::Postgres, &schema).await;
    let folder = Folder::with(&[]);
    let ran = run(toolwright!(
        folder,
        "tools",
        "lock",
        "--check",
        ledger.join("tools.yaml")
    )
    .env("DATABASE_URL", &database.url));
    assert_eq!(ran.code, 0, "{}", ran.stderr);
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn locked_mysql_tools_give_what_the_server_computes() {
    let schema = "
        CREATE TABLE o (id bigint, stock int unsigned, amount decimal(10, 2), lvl tinyint(1), top tinyint(1) unsigned);
        INSERT INTO o VALUES (1, 7, 5.50, 5, 200);
        CREATE PROCEDURE pr(a int) SELECT a + 1 AS y";
    let cases = [
        (
            "SELECT amount * :r y FROM o",
            "",
            json!({"r": "2"}),
            json!("11.00"),
        ),
        (
            "SELECT :r + amount y FROM o LIMIT :n",
            "",
            json!({"r": "2", "n": 1}),
            json!("7.50"),
        ),
        (
            "SELECT round(sum(amount) / :r, 2) y FROM o",
            "",
            json!({"r": "2"}),
            json!("2.75"),
        ),
        (
            "SELECT y FROM (SELECT id + :r y FROM o) d",
            "",
            json!({"r": 1}),
            json!(2),
        ),
        (
            "SELECT id + :r y FROM o",
            "params: {r: number}",
            json!({"r": 0.5}),
            json!(1.5),
        ),
        (
            "SELECT amount + :a + :b y FROM o",
            "",
            json!({"a": "1", "b": 1}),
            json!(7.5),
        ),
        ("SELECT stock + :d y FROM o", "", json!({"d": -1}), json!(6)),
        (
            "SELECT id y FROM o WHERE :all OR id = 9",
            "",
            json!({"all": true}),
            json!(1),
        ),
        (
            "SELECT id y FROM o WHERE id BETWEEN 0 + 0 AND :n",
            "",
            json!({"n": 5}),
            json!(1),
        ),
        (
            "SELECT lvl y FROM o",
            "columns: {y: integer}",
            json!({}),
            json!(5),
        ),
        (
            "SELECT top y FROM o",
            "columns: {y: integer}",
            json!({}),
            json!(200),
        ),
        ("CALL pr(:a)", "", json!({"a": 1}), json!(2)),
        (
            "DELETE FROM o RETURNING amount * :r AS y",
            "",
            json!({"r": "2"}),
            json!("11.00"),
        ),
    ];
    let tools = cases.iter().enumerate().map(|(n, (sql, keys, ..))| {
        format!("- {{type: sql, name: t{n}, description: A tool, datasource: db, sql: '{sql}', {keys}}}\n")
    });
    let tools = format!("tools:\n{}", tools.collect::<String>());
    let database = Database::create(Driver::Mysql, schema).await;
    let folder = Folder::with(&[("resources.yaml", RESOURCES), ("tools.yaml", &tools)]);
    let locked = lock(&folder, &database, &[]);
    assert!(
        locked.code == 0 && !locked.stderr.contains("`:all` cannot"),
        "{}",
        locked.stderr
    );
    for (n, (sql, _, arguments, y)) in cases.iter().enumerate() {
        let (tool, arguments) = (format!("t{n}"), arguments.to_string());
        let ran = run(
            toolwright!(folder, "tools", "call", &tool, "--args", &arguments)
                .env("APP_DB", &database.url),
        );
        assert_eq!(ran.json()["rows"], json!([{"y": y}]), "{sql}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_help_for_an_untyped_postgres_parameter_is_a_cure() {
    let database = Database::create(Driver::Postgres, "CREATE TABLE o (day date)").await;
    let hint = |sql: &str, cure: &str| {
        let ran = lock(&project(&[sql]), &database, &["--format", "json"]);
        assert!(
            ran.code == 1 && ran.stdout.contains(&format!("`{cure}`")),
            "{ran:?}"
        );
    };
    for (condition, cure) in [
        ("day > current_date - :n", "n: integer"),
        ("day::text LIKE concat('%', :q, '%')", "q: string"),
    ] {
        let sql = format!("SELECT day FROM o WHERE {condition}");
        hint(&sql, cure);
        let folder = project(&[&sql]);
        folder.write(
            "tools.yaml",
            crate::tools_of(&[&sql]).replace("}\n", &format!(", params: {{{cure}}}}}\n")),
        );
        assert_eq!(lock(&folder, &database, &[]).code, 0, "{cure}");
    }
    let (sql, cure) = (
        "SELECT day FROM o WHERE day > now() - interval :n day",
        ":n::integer * interval '1 day'",
    );
    hint(sql, cure);
    assert_eq!(
        lock(
            &project(&[sql.replace("interval :n day", cure)]),
            &database,
            &[]
        )
        .code,
        0
    );
}

#[test]
fn a_wrong_option_of_a_url_is_named() {
    let folder = project(&["SELECT 1 AS a"]);
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    for (scheme, wrong, right) in [
        ("postgres", "required", "`require`"),
        ("mysql", "require", "`required`"),
    ] {
        let url = format!(
            "{scheme}://u:hunter2@{}/db?sslmode={wrong}",
            listener.local_addr().unwrap()
        );
        let said = run(toolwright!(folder, "tools", "lock").env("APP_DB", url)).stderr;
        assert!(
            said.contains("`sslmode`") && said.contains(right) && !said.contains("hunter2"),
            "{said}"
        );
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_cast_changes_nothing_but_a_postgres_parameter_s_type() {
    let schema = "CREATE TYPE mood AS ENUM ('a'); CREATE TABLE o (n numeric, at timestamptz, m mood, day date)";
    let statements = [
        "SELECT n FROM o WHERE :p::numeric(8, 2) IS NULL OR :q::double precision IS NULL OR :r::public.mood IS NULL",
        "UPDATE o SET at = coalesce(:p::timestamp with time zone, at), n = coalesce(:q::text::numeric, n)",
        "UPDATE o SET day = :p::date WHERE n > 0",
        "SELECT pg_notify('a', 'b') AS sent",
    ];
    let database = Database::create(Driver::Postgres, schema).await;
    let folder = project(&statements);
    assert_eq!(lock(&folder, &database, &[]).code, 0);
    let call = |tool, arguments| {
        run(
            toolwright!(folder, "tools", "call", tool, "--args", arguments)
                .env("APP_DB", &database.url),
        )
        .json()
    };
    assert_eq!(call("t0", "{}")["rows"], json!([]));
    assert_eq!(
        [call("t1", "{}"), call("t2", r#"{"p": null}"#)],
        [json!({"rows_affected": 0}), json!({"rows_affected": 0})]
    );
    assert_eq!(call("t3", "{}")["rows"], json!([{"sent": null}]));
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn a_mysql_comparison_works_or_is_warned_of_in_any_collation() {
    let table = r#"CREATE TABLE o (id int, name text, role enum('user'), doc json); INSERT INTO o VALUES (1, '1', 'user', '"x"')"#;
    let cases = [
        ("CAST(id AS CHAR) = name", "{}"),
        ("name LIKE CONCAT('%', :a, '%')", r#"{"a": "1"}"#),
        (":a = 'all' OR role = :a", r#"{"a": "all"}"#),
    ];
    let conditions = cases
        .iter()
        .map(|case| case.0)
        .chain(["doc = :a", "id = 2 || id = 1"]);
    let folder = project(
        &conditions
            .map(|test| format!("SELECT 'é' AS a, doc FROM o WHERE {test}"))
            .collect::<Vec<_>>(),
    );
    for collation in ["utf8mb4_unicode_520_ci", "utf8mb4_bin"] {
        let database = Database::create(
            Driver::Mysql,
            &format!("ALTER DATABASE COLLATE {collation}; {table}"),
        )
        .await;
        let locked = lock(&folder, &database, &[]);
        let has_warned = ["`:a` cannot be inferred", "does not mean `OR`"]
            .iter()
            .all(|words| locked.stderr.contains(words));
        assert!(locked.code == 0 && has_warned, "{locked:?}");
        for (n, (condition, arguments)) in cases.into_iter().enumerate() {
            let ran = run(toolwright!(
                folder,
                "tools",
                "call",
                format!("t{n}"),
                "--args",
                arguments
            )
            .env("APP_DB", &database.url));
            assert_eq!(
                ran.json()["rows"],
                json!([{"a": "é", "doc": "x"}]),
                "{collation}: {condition}"
            );
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MariaDB"]
async fn the_url_sets_the_session_s_time_zone_and_instants_stay_the_same() {
    let tokyo: [(_, _, &[&str], _); 2] = [
        (
            Driver::Postgres,
            "timestamptz",
            &["timezone=Asia/Tokyo", "options=-c%20TimeZone%3DAsia/Tokyo"],
            "timezone=UTC%2B9",
        ),
        (
            Driver::Mysql,
            "timestamp NULL",
            &["timezone=%2B09:00", "timezone=+09:00"],
            "timezone=Asia/Tokyo",
        ),
    ];
    for (driver, instant, options, wrong) in tokyo {
        let schema =
            format!("CREATE TABLE o (at {instant}); INSERT INTO o VALUES ('2024-01-01 23:00:00')");
        let database = Database::create(driver, &schema).await;
        let folder = project(&["SELECT at, CAST(at AS date) AS d FROM o WHERE at = :at"]);
        assert_eq!(lock(&folder, &database, &[]).code, 0);
        let call = |option: &str| {
            let url = format!(
                "{}{}{option}",
                database.url,
                if database.url.contains('?') { '&' } else { '?' }
            );
            run(toolwright!(
                folder,
                "tools",
                "call",
                "t0",
                "at=2024-01-02T00:00:00+01:00"
            )
            .env("APP_DB", url))
        };
        for (option, day) in options
            .iter()
            .map(|option| (*option, "2024-01-02"))
            .chain([("", "2024-01-01")])
        {
            assert_eq!(
                call(option).json()["rows"],
                json!([{"at": "2024-01-01T23:00:00Z", "d": day}]),
                "{option}"
            );
        }
        assert!(call(wrong).stderr.contains("`timezone` takes"), "{wrong}");
    }
}
