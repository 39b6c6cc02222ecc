//! Each runner that installs from a registry applies a project of `fixtures/runners`, and we must arrive at the same tables.
//!
//! In those projects a wrong order, an applied undo or a file that the runner ignores changes the tables.
//! The table `history` is a copy of the runner's own, which must therefore exist before the first migration.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::Value;
use toolwright_tests::database::{Database, Driver};
use toolwright_tests::folder::{Folder, Ran, run};
use toolwright_tests::scratch::repository;
use toolwright_tests::toolwright;

/// The columns of each table and view, in order, each as `id integer NOT NULL`.
type Tables = BTreeMap<String, Vec<String>>;

const COLUMNS: &str = "
    SELECT nspname || '.' || relname, attname::text, format_type(atttypid, atttypmod), NOT attnotnull
    FROM pg_attribute
    JOIN pg_class ON pg_class.oid = attrelid
    JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE relkind IN ('r', 'v') AND attnum > 0 AND NOT attisdropped
    ORDER BY attnum";

/// A copy of a project, and the tables that its runner made of it.
struct Applied {
    project: Folder,
    runner: &'static str,
    tables: Tables,
}

impl Applied {
    async fn by(runner: &'static str, fixture: &str) -> Self {
        let project = Folder::with(&[("tools.yaml", "tools: []\n")]);
        let original = repository()
            .join("tests/fixtures/runners")
            .join(fixture)
            .join(".");
        let copied = run(project.command("cp").arg("-R").arg(original).arg("."));
        assert_eq!(copied.code, 0, "{}", copied.stderr);

        let database = Database::create(Driver::Postgres, "").await;
        let mut apply = Command::new(repository().join("tests/services/runners/apply"));
        let applied = run(apply
            .args([runner, &database.url])
            .current_dir(project.path("")));
        assert_eq!(applied.code, 0, "{}{}", applied.stdout, applied.stderr);

        let rows: Vec<(String, String, String, bool)> = sqlx::query_as(COLUMNS)
            .fetch_all(&mut database.postgres().await)
            .await
            .unwrap();
        let mut tables = Tables::new();
        for (table, column, ty, nullable) in rows {
            add_column(&mut tables, &table, &column, &ty, nullable);
        }
        assert!(
            tables.contains_key("public.users") && !tables.contains_key("public.never"),
            "{tables:#?}"
        );
        Self {
            project,
            runner,
            tables,
        }
    }

    /// Asserts that a datasource with these keys has those tables, whether or not it also names the runner.
    #[track_caller]
    fn assert_ours_agree(&self, keys: &str) {
        let named = format!("{keys}, migrations: {}", self.runner);
        assert_eq!(
            tables_in(&self.tools_schema(&named)),
            self.tables,
            "with the runner named"
        );
        assert_eq!(
            tables_in(&self.tools_schema(keys)),
            self.tables,
            "with no runner named"
        );
    }

    fn tools_schema(&self, keys: &str) -> Ran {
        let datasource =
            format!("{{driver: postgres, url: '${{APP_DB}}', lock: toolwright.lock, {keys}}}");
        self.project.write(
            "resources.yaml",
            format!("datasources:\n  db: {datasource}\n"),
        );
        let programs =
            std::env::var("TOOLWRIGHT_TEST_POSTGRES_BIN").expect("tests/services/run sets it");
        run(
            toolwright!(self.project, "tools", "schema", "--format", "json")
                .env("TOOLWRIGHT_POSTGRES_BIN", programs),
        )
    }
}

/// The tables that `tools schema` printed.
#[track_caller]
fn tables_in(ran: &Ran) -> Tables {
    let printed = ran.json();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let mut tables = Tables::new();
    for table in printed[0]["tables"].as_array().unwrap() {
        for column in table["columns"].as_array().unwrap() {
            let (name, ty) = (text(&column["name"]), text(&column["type"]));
            add_column(
                &mut tables,
                &text(&table["name"]),
                &name,
                &ty,
                column["nullable"] == true,
            );
        }
    }
    tables
}

/// Records a column, unless its table is the database's, the runner's or Supabase's own.
fn add_column(tables: &mut Tables, table: &str, column: &str, ty: &str, nullable: bool) {
    let is_in_our_schemas = table.starts_with("public.") || table.starts_with("app.");
    let is_history = table.ends_with("_migrations") || table.ends_with("_schema_history");
    if is_in_our_schemas && !is_history {
        let constraint = if nullable { "" } else { " NOT NULL" };
        tables
            .entry(table.to_owned())
            .or_default()
            .push(format!("{column} {ty}{constraint}"));
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL and the runners"]
async fn sqlx_makes_the_same_tables() {
    Applied::by("sqlx", "sqlx")
        .await
        .assert_ours_agree("schema: migrations");
}

#[tokio::test]
#[ignore = "needs PostgreSQL and the runners"]
async fn diesel_makes_the_same_tables() {
    Applied::by("diesel", "diesel")
        .await
        .assert_ours_agree("schema: migrations");
}

#[tokio::test]
#[ignore = "needs PostgreSQL and the runners"]
async fn refinery_makes_the_same_tables_once_it_is_named() {
    let applied = Applied::by("refinery", "refinery").await;
    assert_eq!(
        tables_in(&applied.tools_schema("schema: migrations, migrations: refinery")),
        applied.tables
    );

    let unnamed = applied.tools_schema("schema: migrations");
    assert_eq!(unnamed.code, 1);
    assert!(
        unnamed
            .stderr
            .contains("`migrations: refinery` or `migrations: flyway`"),
        "{}",
        unnamed.stderr
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL and the runners"]
async fn dbmate_makes_the_same_tables() {
    Applied::by("dbmate", "dbmate")
        .await
        .assert_ours_agree("schema: migrations");
}

#[tokio::test]
#[ignore = "needs PostgreSQL and the runners"]
async fn sql_migrate_makes_the_same_tables() {
    Applied::by("sql-migrate", "sql-migrate")
        .await
        .assert_ours_agree("schema: migrations");
}

#[tokio::test]
#[ignore = "needs PostgreSQL and the runners"]
async fn prisma_makes_the_same_tables() {
    Applied::by("prisma", "prisma")
        .await
        .assert_ours_agree("schema: migrations");
}

#[tokio::test]
#[ignore = "needs PostgreSQL and the runners"]
async fn drizzle_makes_the_same_tables() {
    Applied::by("drizzle", "drizzle")
        .await
        .assert_ours_agree("schema: migrations");
}

#[tokio::test]
#[ignore = "needs PostgreSQL and the runners"]
async fn drizzle_1_makes_the_same_tables() {
    Applied::by("drizzle", "drizzle-1")
        .await
        .assert_ours_agree("schema: migrations");
}

#[tokio::test]
#[ignore = "needs PostgreSQL and the runners"]
async fn supabase_makes_the_same_tables() {
    Applied::by("supabase", "supabase")
        .await
        .assert_ours_agree("schema: supabase/migrations");
}

#[tokio::test]
#[ignore = "needs PostgreSQL and the runners"]
async fn sqitch_makes_the_same_tables() {
    Applied::by("sqitch", "sqitch")
        .await
        .assert_ours_agree("schema: migrations");
}

#[tokio::test]
#[ignore = "needs PostgreSQL and the runners"]
async fn graphile_migrate_makes_the_same_tables() {
    Applied::by("graphile-migrate", "graphile-migrate")
        .await
        .assert_ours_agree("schema: migrations, placeholders: {EMAIL_TYPE: varchar(200)}");
}
