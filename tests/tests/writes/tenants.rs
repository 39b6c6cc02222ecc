//! Row-level security through a datasource's `settings`.

mod paths;
mod reach;

use futures_util::future::join_all;
use serde_json::{Value, json};
use toolwright::{ErrorKind, ToolContext};
use toolwright_tests::database::{Database, Driver};
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::pooler::Kind;
use toolwright_tests::toolwright;

use crate::subject::{Reach, Subject};

const SCHEMA: &str = "
    DO $$ BEGIN CREATE ROLE tenant_app; EXCEPTION WHEN duplicate_object OR unique_violation THEN END $$;
    CREATE TABLE notes (tenant text NOT NULL DEFAULT current_setting('app.tenant'), n int NOT NULL);
    ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON notes USING (tenant = current_setting('app.tenant'));
    GRANT SELECT, INSERT ON notes TO tenant_app;";

const SETTINGS: &str = ", settings: {app.tenant: {from: baggage.tenant}, role: tenant_app}";

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn eight_tenants_never_see_each_other_s_rows() {
    for reach in [
        Reach::Url,
        Reach::Pool,
        Reach::PoolVia(Kind::Old),
        Reach::UrlVia(Kind::Old),
        Reach::UrlVia(Kind::Tracking),
    ] {
        let db = Subject::new(Driver::Postgres, reach, 4, SCHEMA).await;
        db.declare("add", "INSERT INTO notes (n) VALUES (:n)", "", SETTINGS);
        db.declare(
            "mine",
            "SELECT tenant, count(*) AS n FROM notes GROUP BY 1",
            "",
            SETTINGS,
        );
        db.tool(
            "left",
            "SELECT current_user || coalesce(current_setting('app.tenant', true), '') AS a",
            "returns: one",
        );
        let tenant = async |name: String| {
            let cx = ToolContext::new().with_baggage("tenant", name.clone());
            for n in 1..=15 {
                db.registry.call("add", json!({"n": n}), &cx).await.unwrap();
                let seen = db.registry.call("mine", Value::Null, &cx).await.unwrap();
                assert_eq!(seen["rows"], json!([{"tenant": name, "n": n}]));
                assert_eq!(db.call("left", Value::Null).await["a"], "admin");
            }
        };
        join_all((0..8).map(|n| tenant(format!("t{n}'; RESET ROLE; --")))).await;

        for cx in [
            ToolContext::new(),
            ToolContext::new().with_baggage("tenant", ""),
        ] {
            assert_eq!(
                db.registry
                    .call("mine", Value::Null, &cx)
                    .await
                    .unwrap_err()
                    .kind(),
                ErrorKind::Denied
            );
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn locking_warns_of_policies_without_settings_and_of_missing_privileges() {
    let database = Database::create(Driver::Postgres, SCHEMA).await;
    let lock = |sql: &str, settings: &str| {
        let folder = Folder::with(&[
            (
                "tools.yaml",
                &format!(
                    "tools: [{{type: sql, name: t, description: d, datasource: db, sql: '{sql}'}}]"
                ),
            ),
            (
                "resources.yaml",
                &format!(
                    "datasources: {{db: {{url: '${{APP_DB}}', lock: toolwright.lock{settings}}}}}"
                ),
            ),
        ]);
        let ran = run(toolwright!(folder, "tools", "lock").env("APP_DB", &database.url));
        assert_eq!(ran.code, 0, "{}", ran.stderr);
        ran.stderr
    };
    assert!(lock("SELECT n FROM notes", "").contains("`notes` has row-level security"));
    assert!(!lock("SELECT n FROM notes WHERE n = :n", SETTINGS).contains("warning"));
    assert!(
        lock("DELETE FROM notes WHERE n = :n", SETTINGS)
            .contains("the role `tenant_app` lacks a privilege")
    );
    assert!(
        lock("SELECT n FROM notes", ", settings: {role: nobody_at_all}")
            .contains("refuses the setting `role`")
    );
}

#[test]
fn a_tool_cannot_shed_a_datasource_s_settings_by_having_its_url() {
    let resources =
        "datasources: {db: {url: '${URL}', settings: {app.tenant: {from: baggage.tenant}}}}";
    for (more, code) in [("", 1), (", bypass_policies: true", 0)] {
        let tools = format!(
            "tools: [{{type: sql, name: t, description: d, url: '${{URL}}', sql: TABLE notes{more}}}]"
        );
        let folder = Folder::with(&[("resources.yaml", resources), ("tools.yaml", &tools)]);
        let ran = run(toolwright!(folder, "tools", "validate"));
        assert_eq!(
            (ran.code, ran.stderr.contains("write `datasource: db`")),
            (code, code == 1),
            "{ran:?}"
        );
    }
}
