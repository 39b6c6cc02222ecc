//! `init --from` a folder of migrations.

use toolwright_tests::folder::{Folder, Ran, run};
use toolwright_tests::toolwright;

use crate::{cargo_run, read, succeeded};

fn init(folder: &Folder, options: &[&str]) -> Ran {
    run(toolwright!(folder, "init", "apps/shop", "--from", "migrations/").args(options))
}

fn validate(folder: &Folder) -> Ran {
    run(toolwright!(
        folder,
        "tools",
        "validate",
        "--strict",
        "apps/shop/tools.yaml"
    ))
}

#[track_caller]
fn assert_has(text: &str, present: &[&str], absent: &[&str]) {
    for words in present {
        assert!(text.contains(words), "`{words}` is not in:\n{text}");
    }
    for words in absent {
        assert!(!text.contains(words), "`{words}` is in:\n{text}");
    }
}

#[test]
fn sqlite_s_migrations_give_a_crate_that_runs_and_that_follows_them() {
    let first = "-- Add migration script here
-- What customers
-- have bought.
CREATE TABLE purchases (
    id INTEGER PRIMARY KEY, -- The order's number
    -- In cents, with tax
    total INTEGER NOT NULL,
    -- discount INTEGER NOT NULL,
    note TEXT DEFAULT '-- no comment',
    gone TEXT -- Was dropped
);
INSERT INTO purchases (id, total) VALUES (7, 1999);
CREATE TABLE tags (id INTEGER PRIMARY KEY, label TEXT); -- Labels for orders";
    let second = "ALTER TABLE purchases RENAME TO orders;
ALTER TABLE orders RENAME COLUMN total TO amount;
ALTER TABLE orders DROP COLUMN gone;
ALTER TABLE orders ADD COLUMN gone TEXT;
ALTER TABLE orders ADD COLUMN paid_by TEXT; -- Card or cash";
    let folder = Folder::with(&[
        ("migrations/2_start.up.sql", first),
        ("migrations/2_start.down.sql", "DROP TABLE purchases"),
        ("migrations/10_more.up.sql", second),
    ]);
    succeeded(init(&folder, &["--driver", "sqlite"]));
    assert_has(
        &read(&folder, "apps/shop/tools.yaml"),
        &[
            "table orders by its key. What customers have bought.",
            "table tags by its key. Labels for orders",
            r#""id": {description: "The order's number"}"#,
            r#""amount": {description: "In cents, with tax"}"#,
            r#""paid_by": {description: "Card or cash"}"#,
        ],
        &[
            "script here",
            "discount",
            "no comment",
            "Was dropped",
            r#""label": {"#,
        ],
    );
    assert_has(
        &read(&folder, "apps/shop/resources.yaml"),
        &[r#"schema: "../../migrations""#],
        &["lock"],
    );
    assert!(cargo_run(&folder, "apps/shop", "").contains("amount: 1999"));

    folder.write(
        "migrations/11_less.up.sql",
        "ALTER TABLE orders DROP COLUMN note",
    );
    assert_eq!(validate(&folder).code, 1);
}

#[test]
#[ignore = "needs PostgreSQL and MariaDB"]
fn a_server_s_migrations_give_described_tools_and_a_fresh_lock_file() {
    let postgres = "CREATE TABLE orders (
        id int PRIMARY KEY, -- Not this
        total int -- In cents
    ); COMMENT ON TABLE orders IS 'What was bought'; COMMENT ON COLUMN orders.id IS 'Its number';";
    let mysql = "CREATE TABLE orders (
        id int PRIMARY KEY COMMENT 'Its number', -- Not this
        total int -- In cents
    ) COMMENT 'What was bought';";
    for (driver, script) in [("postgres", postgres), ("mysql", mysql)] {
        let folder = Folder::with(&[("migrations/1_start.sql", script)]);
        let made = init(&folder, &["--driver", driver]);
        assert!(
            made.code == 0 && made.stderr.contains("export DATABASE_URL"),
            "{made:?}"
        );
        let tools = read(&folder, "apps/shop/tools.yaml");
        assert_has(
            &tools,
            &["by its key. What was bought", "Its number", "In cents"],
            &["Not this"],
        );
        succeeded(validate(&folder));
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn supabase_s_own_tables_get_no_tools() {
    let folder = Folder::with(&[(
        "migrations/1_start.sql",
        "CREATE TABLE profiles (id uuid PRIMARY KEY REFERENCES auth.users)",
    )]);
    succeeded(init(&folder, &["--driver", "postgresql"]));
    let tools = read(&folder, "apps/shop/tools.yaml");
    assert_eq!(tools.matches("- type: sql").count(), 2, "{tools}");
}

#[test]
fn options_stand_for_the_keys_that_a_folder_needs() {
    let folder = Folder::with(&[
        (
            "migrations/V1__start.sql",
            "CREATE TABLE ${name} (id INTEGER PRIMARY KEY)",
        ),
        (
            "migrations/V2__more.sql",
            "CREATE TABLE more (id INTEGER PRIMARY KEY)",
        ),
        ("migrations/U2__more.sql", "DROP TABLE more"),
    ]);
    let refused = |options: &[&str], code: i32, words: &str| {
        let ran = init(&folder, options);
        assert!(
            ran.code == code && ran.stderr.contains(words) && !folder.path("apps").exists(),
            "{ran:?}"
        );
    };
    refused(&[], 2, "--driver postgresql");
    refused(
        &["--driver", "sqlite", "--migrations", "flyway"],
        1,
        "--placeholder NAME=VALUE",
    );
    let flyway = [
        "--driver",
        "sqlite",
        "--migrations",
        "flyway",
        "--placeholder",
        "name=orders",
    ];
    refused(
        &[&flyway[..], &["--server-version", "3"]].concat(),
        1,
        "this datasource is SQLite",
    );
    succeeded(init(&folder, &flyway));
    assert_has(
        &read(&folder, "apps/shop/tools.yaml"),
        &["get_orders", "get_more"],
        &[],
    );
    succeeded(validate(&folder));

    let folder = Folder::with(&[
        (
            "migrations/V1__start.sql",
            "CREATE TABLE orders (id INTEGER PRIMARY KEY)",
        ),
        (
            "migrations/U2__more.sql",
            "CREATE TABLE more (id INTEGER PRIMARY KEY)",
        ),
    ]);
    assert_has(
        &init(&folder, &["--driver", "sqlite"]).stderr,
        &["--migrations RUNNER"],
        &[],
    );
    succeeded(init(
        &folder,
        &["--driver", "sqlite", "--migrations", "refinery"],
    ));
    assert_has(&read(&folder, "apps/shop/tools.yaml"), &["get_more"], &[]);
}
