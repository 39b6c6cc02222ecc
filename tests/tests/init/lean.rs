//! A new crate builds only what it needs, and has the database's comments.

use toolwright_tests::database::{Database, Driver};
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::scratch::cargo_in;
use toolwright_tests::toolwright;

/// The crates that `app` builds, after `edit` of its manifest.
fn crates(folder: &Folder, edit: impl Fn(String) -> String) -> Vec<String> {
    folder.write(
        "app/Cargo.toml",
        edit(std::fs::read_to_string(folder.path("app/Cargo.toml")).unwrap()),
    );
    let mut cargo = cargo_in(&folder.path("app"));
    let ran = run(cargo.env_remove("CARGO_NET_OFFLINE").args([
        "tree",
        "--edges",
        "normal,build",
        "--prefix",
        "none",
    ]));
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    let mut all: Vec<_> = ran
        .stdout
        .lines()
        .skip(1)
        .map(|line| line.split(' ').take(2).collect::<Vec<_>>().join(" "))
        .collect();
    all.sort();
    all.dedup();
    all
}

fn has(crates: &[String], words: &str) -> bool {
    crates.iter().any(|name| name.contains(words))
}

#[test]
fn a_sqlite_crate_and_a_server_of_functions_are_lean() {
    let folder = Folder::with(&[]);
    assert_eq!(run(toolwright!(folder, "init", "app")).code, 0);
    let sqlite = crates(&folder, |manifest| manifest);
    assert!(
        sqlite.len() <= 110 && has(&sqlite, "rusqlite") && !has(&sqlite, "sqlx"),
        "{sqlite:?}"
    );

    let server = crates(&folder, |manifest| {
        manifest
            .replace("sqlite-standalone", "mcp-server")
            .replace("toolwright-codegen", "# toolwright-codegen")
    });
    assert!(
        has(&server, "rmcp")
            && ["jinja", "yaml", "saphyr", "sql"]
                .iter()
                .all(|words| !has(&server, words)),
        "{server:?}"
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MySQL, and the registry"]
async fn comments_become_descriptions_and_a_postgres_crate_needs_no_sqlite() {
    let postgres =
        "CREATE TABLE orders (id int PRIMARY KEY); COMMENT ON TABLE orders IS 'What was bought';
        COMMENT ON COLUMN orders.id IS 'As printed, on the {bill}'";
    let mysql = "CREATE TABLE orders (id int PRIMARY KEY COMMENT 'As printed, on the {bill}') COMMENT 'What was bought'";
    for (driver, schema) in [(Driver::Postgres, postgres), (Driver::Mysql, mysql)] {
        let (database, folder) = (Database::create(driver, schema).await, Folder::with(&[]));
        assert_eq!(
            run(toolwright!(folder, "init", "app", "--from", &database.url)).code,
            0
        );
        let listed = run(toolwright!(
            folder,
            "tools",
            "list",
            "app/tools.yaml",
            "--format",
            "json"
        ))
        .json();
        assert!(
            listed[1]["description"]
                .as_str()
                .unwrap()
                .ends_with("What was bought"),
            "{listed}"
        );
        assert_eq!(
            listed[1]["input_schema"]["properties"]["id"]["description"],
            "As printed, on the {bill}"
        );
        let code = run(toolwright!(folder, "tools", "expand", "app/tools.yaml")).stdout;
        for line in [
            "/// As printed, on the {bill}",
            "/// From `orders.id`.",
            "/// # Statement",
        ] {
            assert!(code.contains(line), "{driver:?} lacks {line}: {code}");
        }
        if driver == Driver::Postgres {
            let older = "[dependencies]\nsqlx = { version = \"0.8\", features = [\"postgres\", \"runtime-tokio\"] }\n";
            let all = crates(&folder, |manifest| {
                manifest.replace("[dependencies]\n", older)
            });
            assert!(
                has(&all, "sqlx v0.8") && has(&all, "sqlx v0.9") && !has(&all, "sqlite"),
                "{all:?}"
            );
        }
    }
}
