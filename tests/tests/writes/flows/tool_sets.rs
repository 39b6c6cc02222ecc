//! The tool sets of one resources.yaml share a flow's transaction, and no others do.

use serde_json::{Value, json};
use toolwright::{Error, Loader, Registry, Result, ToolContext, Toolkit, flow};
use toolwright_tests::database::Driver;
use toolwright_tests::folder::Folder;

use super::first::NOTE;
use super::second::COUNT_NOTES;
use crate::subject::{Reach, Subject};

/// Registers a tool set of one tool, which writes a note.
fn load(registry: &Registry, name: &str, datasource: &str, resources: &std::path::Path) {
    let sql = "INSERT INTO notes VALUES ('a')";
    let tool = json!({"type": "sql", "name": name, "description": "x", "datasource": datasource, "sql": sql});
    let loader = Loader::new().tools_text(&json!({"tools": [tool]}).to_string());
    let toolkit: Toolkit = loader.resources(resources).load().unwrap();
    registry.register(toolkit);
}

#[flow(transaction)]
async fn note_twice(cx: &ToolContext, fails: bool) -> Result<i64> {
    TOOL(action = "loaded").await?;
    NOTE(text = "b").await?;
    let count = COUNT_NOTES().await?.n;
    if fails {
        Err(Error::failed("no"))
    } else {
        Ok(count)
    }
}

#[tokio::test]
async fn compiled_and_loaded_sets_have_one_database_in_memory() {
    let file = "fixtures/flow_sets/resources.yaml".as_ref();
    // A registry that holds no compiled set has a database of its own, so the counts below lack this note.
    let (alone, cx) = (Registry::new(), ToolContext::new());
    load(&alone, "loaded", "memory", file);
    alone.call("loaded", json!({}), &cx).await.unwrap();

    let registry = Registry::new();
    registry.register(COUNT_NOTES);
    load(&registry, "loaded", "memory", file);
    let cx = ToolContext::new().with_registry(&registry);
    let failed = NOTE_TWICE().fails(true).call(&cx).await.unwrap_err();
    assert_eq!(failed.message(), "no");
    assert_eq!(NOTE_TWICE().fails(false).call(&cx).await.unwrap(), 2);
    assert_eq!(COUNT_NOTES().call(&ToolContext::new()).await.unwrap().n, 2);

    load(&Registry::global(), "global_note", "memory", file);
    let (global, plain) = (Registry::global(), ToolContext::new());
    global.call("global_note", json!({}), &plain).await.unwrap();
    assert_eq!(COUNT_NOTES().call(&plain).await.unwrap().n, 3);

    // The same text in another file is another database.
    let copy = Folder::with(&[
        (
            "resources.yaml",
            include_str!("../../../fixtures/flow_sets/resources.yaml"),
        ),
        ("schema.sql", NOTES),
    ]);
    let registry = Registry::new();
    load(&registry, "loaded", "memory", &copy.path("resources.yaml"));
    let cx = cx.with_registry(&registry);
    assert_is_apart(NOTE_TWICE().fails(false).call(&cx).await);
}

const NOTES: &str = include_str!("../../../fixtures/flow_sets/schema.sql");

#[track_caller]
fn assert_is_apart(result: Result<impl std::fmt::Debug>) {
    let error = result.unwrap_err();
    assert!(error.message().contains("another datasource"), "{error}");
}

#[flow(transaction)]
async fn both(cx: &ToolContext, fails: bool) -> Result<()> {
    TOOL(action = "one").await?;
    TOOL(action = "other").await?;
    if fails {
        Err(Error::failed("no"))
    } else {
        Ok(())
    }
}

/// A folder whose resources.yaml has this datasource `db`.
fn declaring(entry: &Value) -> Folder {
    let resources = json!({"datasources": {"db": entry}}).to_string();
    Folder::with(&[("resources.yaml", &resources), ("schema.sql", NOTES)])
}

async fn run_both(one: &Folder, other: &Folder, fails: bool) -> Result<()> {
    let registry = Registry::new();
    load(&registry, "one", "db", &one.path("resources.yaml"));
    load(&registry, "other", "db", &other.path("resources.yaml"));
    let cx = ToolContext::new().with_registry(&registry);
    BOTH().fails(fails).call(&cx).await
}

async fn two_sets_commit_together(driver: Driver) {
    let db = Subject::new(driver, Reach::Url, 1, NOTES).await;
    let own = declaring(&json!({"url": db.url, "max_connections": 1}));
    assert_eq!(
        run_both(&own, &own, true).await.unwrap_err().message(),
        "no"
    );
    run_both(&own, &own, false).await.unwrap();

    let elsewhere = Subject::new(driver, Reach::Url, 1, NOTES).await;
    assert_is_apart(run_both(&own, &declaring(&json!({"url": elsewhere.url})), false).await);
    if driver == Driver::Postgres {
        let with_settings = declaring(&json!({"url": db.url, "settings": {"app.mode": "x"}}));
        assert_is_apart(run_both(&own, &with_settings, false).await);
    }

    let reader = json!({"tools": [{"type": "sql", "name": "other", "description": "x", "datasource": "db", "sql": "SELECT 1 AS one"}]});
    let read_only = declaring(&json!({"url": db.url, "read_only": true}));
    let (registry, loader) = (
        Registry::new(),
        Loader::new().tools_text(&reader.to_string()),
    );
    load(&registry, "one", "db", &own.path("resources.yaml"));
    registry.register(
        loader
            .resources(read_only.path("resources.yaml"))
            .load()
            .unwrap(),
    );
    let cx = ToolContext::new().with_registry(&registry);
    assert_is_apart(BOTH().fails(false).call(&cx).await);
    assert_eq!(db.value("SELECT count(*) FROM notes").await, 2);
}

#[tokio::test]
async fn two_sets_commit_together_on_sqlite() {
    two_sets_commit_together(Driver::Sqlite).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MariaDB"]
async fn two_sets_commit_together_on_a_server() {
    two_sets_commit_together(Driver::Postgres).await;
    two_sets_commit_together(Driver::Mysql).await;
}

#[tokio::test]
async fn one_url_in_two_folders_is_two_sqlite_databases() {
    for url in ["sqlite::memory:", "sqlite:app.db"] {
        let folders = [(); 2].map(|()| declaring(&json!({"url": url, "schema": "schema.sql"})));
        for folder in &folders {
            let file = rusqlite::Connection::open(folder.path("app.db")).unwrap();
            file.execute_batch(NOTES).unwrap();
        }
        run_both(&folders[0], &folders[0], false).await.unwrap();
        assert_is_apart(run_both(&folders[0], &folders[1], false).await);
    }
}
