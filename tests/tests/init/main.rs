//! `toolwright init`: the crates that it makes run as they are.

mod dependencies;
mod lean;
mod migrations;
mod stored;

use std::fs;

use serde_json::{Value, json};
use toolwright_tests::database::{Database, Driver};
use toolwright_tests::folder::{Folder, Ran, run};
use toolwright_tests::scratch::{cargo_in, repository};
use toolwright_tests::toolwright;

/// Names that need quotes, that Rust would spell alike, or that no tool can have; keys of two columns and of none.
const ODD: &str = r#"
    CREATE TABLE "a order" ("id" int PRIMARY KEY, "select" text NOT NULL, "user id" int, "user_id" int, "it's: {x} #""" int);
    CREATE TABLE "a_order_row" ("type" int, "self" int, "2fa" int, PRIMARY KEY ("self", "type"));
    CREATE TABLE "A-Order" ("note" text);
    CREATE TABLE "城市" ("名" varchar(9) PRIMARY KEY, "odd" ODD_TYPE);
    CREATE TABLE schema_migrations (version int);
    CREATE VIEW recent AS SELECT "id" FROM "a order";
    INSERT INTO "a order" VALUES (1, 'first', 2, 3, 4);
    INSERT INTO "a_order_row" VALUES (1, 2, 3), (2, 1, 4);
    INSERT INTO "城市" VALUES ('北京', NULL);"#;

#[track_caller]
fn succeeded(ran: Ran) -> String {
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    ran.stdout
}

fn read(folder: &Folder, name: &str) -> String {
    fs::read_to_string(folder.path(name)).unwrap()
}

/// Runs the crate in `app`, which must build without a warning of its own.
fn cargo_run(folder: &Folder, app: &str, url: &str) -> String {
    let ran = run(cargo_in(&folder.path(app))
        .arg("run")
        .env("DATABASE_URL", url));
    assert!(
        !ran.stderr.contains(&format!("warning: {app}"))
            && !ran.stderr.contains(&format!("warning: `{app}`")),
        "{ran:?}"
    );
    succeeded(ran)
}

/// Checks the tools that `init` wrote into `app` for [`ODD`]. An empty `url` leaves the one that it wrote.
fn assert_odd_tools(folder: &Folder, app: &str, url: &str) {
    let tools = |arguments: &[&str]| {
        let file = format!("{app}/tools.yaml");
        run(toolwright!(folder, "tools")
            .args(arguments)
            .args(["--tools", &file])
            .env("DATABASE_URL", url))
    };
    succeeded(tools(&["validate", "--strict"]));
    let listed = tools(&["list", "--format", "json"]).json();
    let listed = listed.as_array().unwrap();
    assert!(listed.iter().all(|tool| tool["read_only"] == true));
    assert_eq!(listed.len(), 8, "{listed:#?}");
    let call = |description: &str, arguments: Value| {
        let tool = listed
            .iter()
            .find(|tool| tool["description"].as_str().unwrap().contains(description))
            .unwrap();
        tools(&[
            "call",
            tool["name"].as_str().unwrap(),
            "--args",
            &arguments.to_string(),
        ])
        .json()
    };
    let order =
        json!({"id": 1, "select": "first", "user id": 2, "user_id_2": 3, "it's: {x} #\"": 4});
    assert_eq!(
        call("one row of the table a order", json!({"id": 1})),
        order
    );
    assert_eq!(
        call("one row of the table a order", json!({"id": 2})),
        Value::Null
    );
    assert_eq!(
        call(
            "one row of the table a_order_row",
            json!({"self": 2, "type": 1})
        )["2fa"],
        3
    );
    assert_eq!(
        call("rows of the table a_order_row", json!({"offset": 1}))["rows"],
        json!([{"type": 1, "self": 2, "2fa": 3}])
    );
    assert_eq!(
        call("one row of the table 城市", json!({"名": "北京"})),
        json!({"名": "北京", "odd": null})
    );
    assert_eq!(
        call("rows of the view recent", json!({}))["rows"],
        json!([{"id": 1}])
    );
}

#[test]
fn a_new_crate_makes_a_typed_call() {
    let folder = Folder::with(&[]);
    succeeded(run(toolwright!(folder, "init", "starter")));
    assert_eq!(
        cargo_run(&folder, "starter", ""),
        "order 3: paid, 18.00\norder 1: shipped, 42.50\n"
    );
    for format in ["tools", "resources"] {
        let yaml = read(&folder, &format!("starter/{format}.yaml"));
        let schema = yaml
            .lines()
            .next()
            .unwrap()
            .strip_prefix("# yaml-language-server: $schema=")
            .unwrap();
        assert_eq!(
            read(&folder, &format!("starter/{schema}")),
            succeeded(run(toolwright!(folder, "schema", format)))
        );
    }
}

#[test]
fn each_table_of_a_sqlite_database_gets_tools() {
    let folder = Folder::with(&[]);
    let broken =
        "CREATE TABLE gone (a); CREATE VIEW broken AS SELECT a FROM gone; DROP TABLE gone;";
    let script = ODD.replace("ODD_TYPE", "").replace("A-Order", "b-Order") + broken;
    rusqlite::Connection::open(folder.path("my data.db"))
        .unwrap()
        .execute_batch(&script)
        .unwrap();
    let ran = run(toolwright!(
        folder,
        "init",
        "from-sqlite",
        "--from",
        "sqlite:my data.db"
    ));
    assert!(
        ran.code == 0 && ran.stderr.contains("left out \"broken\""),
        "{ran:?}"
    );
    assert!(
        ran.stderr.contains("\"城市\" got the tool `list_table`"),
        "{ran:?}"
    );
    assert_odd_tools(&folder, "from-sqlite", "");
    assert!(cargo_run(&folder, "from-sqlite", "").contains("select: \"first\""));
}

#[test]
fn dates_and_json_are_read_as_a_sqlite_database_stores_them() {
    let folder = Folder::with(&[]);
    let script = "CREATE TABLE a (at DATETIME PRIMARY KEY, empty DATETIME, doc JSONB, packed JSON); CREATE VIEW v AS SELECT at FROM a;
                  INSERT INTO a VALUES (1735689600000, NULL, '[1]', jsonb('[2]'));";
    rusqlite::Connection::open(folder.path("app.db"))
        .unwrap()
        .execute_batch(script)
        .unwrap();
    succeeded(run(toolwright!(
        folder,
        "init",
        "app",
        "--from",
        "sqlite:app.db"
    )));
    let call = |words: &[&str]| {
        run(toolwright!(folder, "tools", "call", "--tools", "app/tools.yaml").args(words))
    };
    let at = 1_735_689_600_000_i64;
    assert_eq!(call(&["list_v"]).json()["rows"], json!([{"at": at}]));
    let change = |sql| {
        rusqlite::Connection::open(folder.path("app.db"))
            .unwrap()
            .execute_batch(sql)
            .unwrap()
    };
    change("UPDATE a SET empty = 5");
    assert_eq!(
        call(&["get_a", &format!("at={at}")]).json(),
        json!({"at": at, "empty": 5, "doc": [1], "packed": [2]})
    );
    change("UPDATE a SET doc = jsonb(doc)");
    assert!(call(&["list_a"]).stderr.contains("`doc` should hold"));
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MariaDB"]
async fn each_table_of_a_server_gets_tools() {
    let servers = [
        (Driver::Postgres, "from-postgres", ""),
        (Driver::Mysql, "from-mysql", "SET sql_mode = 'ANSI_QUOTES';"),
    ];
    for (driver, app, setup) in servers {
        let database = Database::create(
            driver,
            &format!("{setup}{}", ODD.replace("ODD_TYPE", "point")),
        )
        .await;
        let folder = Folder::with(&[]);
        succeeded(run(toolwright!(
            folder,
            "init",
            app,
            "--from",
            &database.url
        )));
        assert_odd_tools(&folder, app, &database.url);
        succeeded(run(
            toolwright!(folder, "tools", "lock", "--check", app).env("DATABASE_URL", &database.url)
        ));
        assert!(cargo_run(&folder, app, &database.url).ends_with(" rows\n"));
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_password_is_in_no_file() {
    let user = format!("reader_{:x}", fastrand::u64(..));
    let script = format!(
        "CREATE TABLE t (id int); CREATE TABLE closed (id int);
         CREATE USER {user} PASSWORD 'hunter2'; GRANT SELECT ON t TO {user}"
    );
    let database = Database::create(Driver::Postgres, &script).await;
    let place = database.url.rsplit_once('@').unwrap().1;
    for url in [
        format!("postgres://{user}:hunter2@{place}"),
        format!("postgres://{user}@{place}?password=hunter2"),
    ] {
        let folder = Folder::with(&[]);
        let ran = run(toolwright!(folder, "init", ".", "--from", url));
        assert!(
            ran.code == 0 && ran.stderr.contains("DATABASE_URL") && !ran.stderr.contains("hunter2"),
            "{ran:?}"
        );
        for name in [
            "tools.yaml",
            "resources.yaml",
            "toolwright.lock",
            "Cargo.toml",
            "src/main.rs",
        ] {
            assert!(
                !read(&folder, name).contains("hunter2") && !read(&folder, name).contains("closed"),
                "{name}"
            );
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn tools_select_only_what_the_user_and_the_types_allow() {
    let user = format!("reader_{:x}", fastrand::u64(..));
    let script = format!(
        "CREATE TABLE staff (site int, badge int, gone int, grid int[][], salary int, PRIMARY KEY (site, badge));
         ALTER TABLE staff DROP gone;
         INSERT INTO staff VALUES (1, 7, '{{{{1,2}},{{3,4}}}}', 99);
         CREATE USER {user} PASSWORD 'secret'; GRANT SELECT (site, grid) ON staff TO {user}"
    );
    let database = Database::create(Driver::Postgres, &script).await;
    let url = format!(
        "postgres://{user}:secret@{}",
        database.url.rsplit_once('@').unwrap().1
    );
    let folder = Folder::with(&[]);
    succeeded(run(toolwright!(folder, "init", ".", "--from", &url)));
    let listed =
        run(toolwright!(folder, "tools", "call", "list_staff").env("DATABASE_URL", &url)).json();
    assert_eq!(
        listed["rows"],
        json!([{"site": 1, "grid": "{{1,2},{3,4}}"}])
    );
    assert!(!read(&folder, "tools.yaml").contains("get_staff"));
}

#[test]
fn a_refusal_writes_nothing() {
    let folder = Folder::with(&[("app/build.rs", "mine"), ("empty.db", "")]);
    let cases: [(&[&str], i32, &str); 6] = [
        (&["app"], 1, "already has `build.rs`"),
        (&["new", "--from", "sqlite:missing.db"], 1, "missing.db"),
        (&["new", "--from", "sqlite:empty.db"], 1, "no table"),
        (&["new", "--from", "oracle:x"], 2, "--from takes"),
        (&["new", "--path", "app"], 1, "not the root of a checkout"),
        (
            &["new", "--git", "https://me:hunter2@example.invalid/t"],
            2,
            "password",
        ),
    ];
    for (arguments, code, words) in cases {
        let ran = run(toolwright!(folder, "init").args(arguments));
        assert!(ran.code == code && ran.stderr.contains(words), "{ran:?}");
    }
    assert_eq!(
        (
            read(&folder, "app/build.rs"),
            folder.path("app").read_dir().unwrap().count()
        ),
        ("mine".into(), 1)
    );
    assert!(!folder.path("new").exists() && !folder.path("missing.db").exists());
}

#[test]
fn the_options_say_where_toolwright_comes_from() {
    let folder = Folder::with(&[]);
    succeeded(run(toolwright!(
        folder,
        "init",
        "2 Apps",
        "--git",
        "file:///src/toolwright"
    )));
    let manifest = read(&folder, "2 Apps/Cargo.toml");
    assert!(manifest.contains("name = \"app-2-apps\""), "{manifest}");
    assert_eq!(
        manifest
            .matches("{ git = \"file:///src/toolwright\", ")
            .count(),
        2,
        "{manifest}"
    );

    succeeded(run(toolwright!(
        folder,
        "init",
        "near",
        "--path",
        repository()
    )));
    let runtime = json!(repository().join("runtime").canonicalize().unwrap());
    let manifest = read(&folder, "near/Cargo.toml");
    assert!(
        manifest.contains(&format!("toolwright = {{ path = {runtime}, ")),
        "{manifest}"
    );
}
