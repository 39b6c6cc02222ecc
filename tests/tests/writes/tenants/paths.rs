//! The guard of row-level security holds for each role, and on each way in which a call gets its connection.

use serde_json::Value;
use sqlx::{Connection, PgConnection};
use toolwright::{ErrorKind, Result, SqlToolSource, ToolContext, flow};
use toolwright_tests::database::{Database, Driver};
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::pooler::{Kind, Pooler};
use toolwright_tests::toolwright;

use self::tools::{EVERYONES, MINE, PLAIN, VIEWED, WIPE};
use crate::subject::{Reach, Subject, eventually};

mod tools {
    toolwright::include_tools!("tenants");
}

const SCHEMA: &str = include_str!("../../../fixtures/tenants/schema.sql");

/// Each role that policies do not bind, and the words of its remedy.
const UNBOUND: [(&str, &str); 4] = [
    ("admin", "superuser"),
    ("guarded_exempt", "BYPASSRLS"),
    (
        "guarded_owner",
        "ALTER TABLE notes FORCE ROW LEVEL SECURITY",
    ),
    ("guarded_heir", "ALTER TABLE notes FORCE ROW LEVEL SECURITY"),
];

fn tenant_a(db: &Subject, role: &str) -> ToolContext {
    ToolContext::new()
        .with_registry(&db.registry)
        .with_baggage("tenant", "a")
        .with_baggage("role", role)
}

#[track_caller]
fn assert_denied(result: Result<impl std::fmt::Debug>, words: &str) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Denied, "{error}");
    for expected in ["`notes`", "bypass_policies: true", words] {
        assert!(
            error.message().contains(expected),
            "expected `{expected}`: {error}"
        );
    }
}

#[flow(transaction)]
async fn log_and_wipe(cx: &ToolContext) -> Result<u64> {
    PLAIN().await?;
    Ok(WIPE().await?.rows_affected)
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn a_role_that_policies_do_not_bind_is_denied() {
    for reach in [
        Reach::Url,
        Reach::Pool,
        Reach::UrlVia(Kind::Old),
        Reach::UrlVia(Kind::Tracking),
        Reach::PoolVia(Kind::New),
    ] {
        let db = Subject::new(Driver::Postgres, reach, 1, SCHEMA).await;
        let app = tenant_a(&db, "guarded_app");
        for (role, remedy) in UNBOUND {
            // What was remembered for one role says nothing of the next, on the same connection.
            assert_eq!(MINE().call(&app).await.unwrap().len(), 1);
            let cx = tenant_a(&db, role);
            assert_denied(MINE().call(&cx).await, remedy);
            assert_denied(WIPE().call(&cx).await, remedy);
            assert_denied(LOG_AND_WIPE().call(&cx).await, remedy);
            // A table with no policies passes, and no step has written to it.
            assert!(PLAIN().call(&cx).await.unwrap().is_empty());
        }
        assert_denied(
            VIEWED().call(&app).await,
            "ALTER VIEW all_notes SET (security_invoker = true)",
        );
        assert_eq!(EVERYONES().call(&app).await.unwrap().len(), 2);

        db.database()
            .run("ALTER TABLE notes FORCE ROW LEVEL SECURITY")
            .await;
        assert_eq!(
            LOG_AND_WIPE()
                .call(&tenant_a(&db, "guarded_owner"))
                .await
                .unwrap(),
            1
        );
        assert_denied(MINE().call(&tenant_a(&db, "admin")).await, "superuser");

        // `bypass_policies` lifts the guard, and not the need for a tenant.
        let nobody = ToolContext::new()
            .with_registry(&db.registry)
            .with_baggage("role", "guarded_app");
        assert_eq!(
            EVERYONES().call(&nobody).await.unwrap_err().kind(),
            ErrorKind::Denied
        );
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn a_lent_connection_is_judged_by_its_own_database() {
    let db = Subject::new(Driver::Postgres, Reach::Url, 1, SCHEMA).await;
    let forced = format!("{SCHEMA} ALTER TABLE notes FORCE ROW LEVEL SECURITY");
    let mut safe = Database::create(Driver::Postgres, &forced)
        .await
        .postgres()
        .await;
    let pooler = Pooler::start(
        Kind::Old,
        &db.database(),
        1,
        "ignore_startup_parameters = extra_float_digits",
    )
    .await;
    let (owner, app) = (tenant_a(&db, "guarded_owner"), tenant_a(&db, "guarded_app"));
    for url in [&db.url, &pooler.url] {
        let mut connection = PgConnection::connect(url).await.unwrap();
        assert_eq!(MINE().call_in(&mut safe, &owner).await.unwrap().len(), 1);
        assert_denied(MINE().call_in(&mut connection, &owner).await, "FORCE");

        let mut tx = connection.begin().await.unwrap();
        // What the application has used in its transaction is not held against a tool.
        sqlx::raw_sql("SELECT FROM all_notes")
            .execute(&mut *tx)
            .await
            .unwrap();
        assert_denied(WIPE().call_in(&mut tx, &owner).await, "FORCE");
        assert_denied(VIEWED().call_in(&mut tx, &app).await, "security_invoker");
        assert_eq!(MINE().call_in(&mut tx, &app).await.unwrap().len(), 1);
        let state =
            sqlx::query_as("SELECT current_user::text, count(*) FROM notes").persistent(false);
        let state: (String, i64) = state.fetch_one(&mut *tx).await.unwrap();
        assert_eq!(state, ("admin".to_owned(), 2));
        tx.commit().await.unwrap();
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_migration_that_opens_a_way_past_the_policies_is_noticed() {
    let schema = format!("{SCHEMA} ALTER VIEW all_notes SET (security_invoker = on)");
    let db = Subject::new(Driver::Postgres, Reach::Url, 1, &schema).await;
    let cx = tenant_a(&db, "guarded_app");
    assert_eq!(VIEWED().call(&cx).await.unwrap().len(), 1);
    db.database()
        .run("ALTER VIEW all_notes RESET (security_invoker)")
        .await;
    eventually("the call is denied", async || {
        VIEWED().call(&cx).await.is_err()
    })
    .await;
    assert_denied(VIEWED().call(&cx).await, "security_invoker");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_name_means_what_the_call_s_search_path_makes_of_it() {
    let schema = format!(
        "{SCHEMA} CREATE SCHEMA other; CREATE VIEW other.log AS SELECT tenant FROM notes;
         GRANT USAGE ON SCHEMA other TO PUBLIC; GRANT SELECT ON other.log TO PUBLIC"
    );
    let db = Subject::new(Driver::Postgres, Reach::Url, 1, &schema).await;
    let settings = "{role: guarded_app, search_path: {from: baggage.path}}";
    let folder = Folder::with(&[
        (
            "tools.yaml",
            "tools: [{type: sql, name: t, description: d, datasource: db, sql: TABLE log}]",
        ),
        (
            "resources.yaml",
            &format!(
                "datasources: {{db: {{url: '{}', lock: a.lock, settings: {settings}}}}}",
                db.url
            ),
        ),
    ]);
    assert_eq!(run(toolwright!(folder, "tools", "lock")).code, 0);
    db.registry
        .register(toolwright::Toolkit::load(folder.path("tools.yaml"), None).unwrap());
    let call = async |path| {
        db.registry
            .call(
                "t",
                Value::Null,
                &ToolContext::new().with_baggage("path", path),
            )
            .await
    };
    call("public").await.unwrap();
    assert_denied(call("other, public").await, "security_invoker");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn an_unchecked_statement_is_judged_by_all_that_its_role_may_use() {
    let db = Subject::new(Driver::Postgres, Reach::Url, 1, SCHEMA).await;
    let resources =
        "datasources: {db: {settings: {app.tenant: {from: baggage.tenant}, role: {from: baggage.role}}},
                                   fixed: {settings: {app.tenant: a}}}";
    let folder = Folder::with(&[("resources.yaml", resources)]);
    db.registry.register_datasource("fixed", &db.url);
    for (name, datasource, bypasses) in [
        ("guarded", "db", false),
        ("meant", "db", true),
        ("fixed", "fixed", false),
    ] {
        let source = SqlToolSource::new(name, "TABLE log")
            .datasource(datasource)
            .bypass_policies(bypasses);
        db.registry
            .register(source.resources(folder.path("resources.yaml")))
            .unwrap();
    }
    let call = async |tool, role| {
        db.registry
            .call(tool, Value::Null, &tenant_a(&db, role))
            .await
    };
    assert_denied(
        call("guarded", "guarded_app").await,
        "all that its role may use",
    );
    call("meant", "admin").await.unwrap();
    // With no setting from the context, nothing says that callers are to be kept apart.
    call("fixed", "admin").await.unwrap();

    db.database()
        .run("REVOKE ALL ON all_notes FROM PUBLIC")
        .await;
    call("guarded", "guarded_app").await.unwrap();
    for (role, remedy) in UNBOUND {
        assert_denied(call("guarded", role).await, remedy);
    }
    db.database()
        .run("GRANT SELECT (tenant) ON all_notes TO guarded_app")
        .await;
    eventually("one column is enough", async || {
        call("guarded", "guarded_app").await.is_err()
    })
    .await;
}
