//! A pgvector store under its datasource's `settings`.

use serde_json::{Value, json};
use toolwright::vector::{Document, Query};
use toolwright::{ErrorKind, Loader, Registry, ToolContext};
use toolwright_tests::database::{Database, Driver};
use toolwright_tests::embeddings::word_counter;
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::pooler::{Kind, Pooler};
use toolwright_tests::server::Server;
use toolwright_tests::toolwright;

use crate::{assert_fails, ids, resources, search, served_by};

const SCHEMA: &str = "
    DO $$ BEGIN CREATE ROLE store_app; EXCEPTION WHEN duplicate_object OR unique_violation THEN END $$;
    CREATE EXTENSION vector;
    CREATE TABLE kb (id text PRIMARY KEY, text text NOT NULL, metadata jsonb NOT NULL, embedding vector(4) NOT NULL,
                     tenant text NOT NULL DEFAULT current_setting('app.tenant'));
    INSERT INTO kb VALUES ('theirs', 'red', '{}', '[1,1,1,1]', 'other');
    ALTER TABLE kb ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON kb USING (tenant = current_setting('app.tenant'));
    CREATE VIEW all_kb AS TABLE kb;
    GRANT ALL ON kb, all_kb TO store_app";

const TOOLS: &str = "tools:
- {type: vector, name: search, description: d, store: kb}
- {type: vector, name: search_all, description: d, store: kb, bypass_policies: true}";

fn settings() -> Value {
    json!({"app.tenant": {"from": "baggage.tenant"}, "role": "store_app"})
}

fn resources_text(mut store: Value, datasources: Value, embedder: &Server) -> String {
    store["provider"] = "pgvector".into();
    let mut declared: Value = resources(store, served_by(embedder)).parse().unwrap();
    declared["datasources"] = datasources;
    declared.to_string()
}

fn registry(store: Value, datasources: Value, embedder: &Server) -> Registry {
    let loader = Loader::new()
        .tools_text(TOOLS)
        .resources_text(&resources_text(store, datasources, embedder));
    let registry = Registry::new();
    registry.register(loader.load().unwrap());
    registry
}

fn acme() -> ToolContext {
    ToolContext::new().with_baggage("tenant", "acme")
}

async fn keeps_tenants_apart(registry: &Registry, database: &Database) {
    let store = registry.vectorstore_for("kb", &acme()).unwrap();
    store.add(vec![Document::new("ours", "red")]).await.unwrap();
    assert_eq!(
        ids(search(registry, "search", json!({"query": "red"})).await),
        ["ours"]
    );
    assert_fails(
        store.add(vec![Document::new("theirs", "blue")]).await,
        ErrorKind::Denied,
        "row-level",
    );
    store
        .remove(vec!["ours".into(), "theirs".into()])
        .await
        .unwrap();

    let anyone = registry.vectorstore("kb").unwrap();
    let no_tenant = "the context has no `baggage.tenant`";
    assert_fails(
        anyone.search(Query::new("red")).await,
        ErrorKind::Denied,
        no_tenant,
    );
    assert_fails(
        anyone.add(vec![Document::new("x", "red")]).await,
        ErrorKind::Denied,
        no_tenant,
    );
    assert_fails(
        anyone.remove(vec!["theirs".into()]).await,
        ErrorKind::Denied,
        no_tenant,
    );
    for tool in ["search", "search_all"] {
        let found = registry
            .call(tool, json!({"query": "red"}), &ToolContext::new())
            .await;
        assert_fails(found, ErrorKind::Denied, no_tenant);
    }
    let left = sqlx::query_scalar("SELECT id || ' ' || text FROM kb");
    let left: Vec<String> = left
        .fetch_all(&mut database.postgres().await)
        .await
        .unwrap();
    assert_eq!(left, ["theirs red"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector, and PgBouncer"]
async fn a_store_searches_and_writes_under_its_datasource_s_settings() {
    let (embedder, database) = (
        word_counter(4),
        Database::create(Driver::Postgres, SCHEMA).await,
    );
    let (url, pooler) = (
        &database.url,
        Pooler::start(Kind::Old, &database, 1, "").await,
    );
    let at = |url: &str| json!({"url": url, "settings": settings()});
    for (store, datasources) in [
        (json!({"datasource": "db"}), json!({"db": at(url)})),
        (json!({"datasource": "db"}), json!({"db": at(&pooler.url)})),
        (
            json!({"url": url}),
            json!({"admin": {"url": url}, "db": at(url)}),
        ),
        (
            json!({"url": format!("{}?application_name=x", url.replace("127.0.0.1", "localhost"))}),
            json!({"db": at(url)}),
        ),
        // Equal only once the variable is read, and but for the scheme's spelling.
        (
            json!({"url": url.replace("postgres:", "postgresql:")}),
            json!({"db": at(&format!("${{NO_SUCH_URL:-{url}}}"))}),
        ),
    ] {
        keeps_tenants_apart(&registry(store, datasources, &embedder), &database).await;
    }

    let waiting = json!({"db": {"settings": settings()}});
    let by_name = registry(json!({"datasource": "db"}), waiting.clone(), &embedder);
    assert_fails(
        search(&by_name, "search", json!({"query": "red"})).await,
        ErrorKind::Unavailable,
        "has no `url`",
    );
    by_name.register_datasource("db", sqlx::PgPool::connect(url).await.unwrap());
    keeps_tenants_apart(&by_name, &database).await;
    let by_url = registry(json!({"url": url}), waiting, &embedder);
    by_url.register_datasource("db", url);
    keeps_tenants_apart(&by_url, &database).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn a_store_that_policies_do_not_bind_is_denied() {
    let (embedder, database) = (
        word_counter(4),
        Database::create(Driver::Postgres, SCHEMA).await,
    );
    let no_role = json!({"app.tenant": {"from": "baggage.tenant"}});
    for (table, settings, words) in [
        ("kb", no_role, "superuser"),
        ("public.all_kb", settings(), "security_invoker"),
    ] {
        let datasources = json!({"db": {"url": database.url, "settings": settings}});
        let registry = registry(
            json!({"datasource": "db", "collection": table}),
            datasources,
            &embedder,
        );
        assert_fails(
            search(&registry, "search", json!({"query": "red"})).await,
            ErrorKind::Denied,
            words,
        );
        let store = registry.vectorstore_for("kb", &acme()).unwrap();
        assert_fails(
            store.add(vec![Document::new("theirs", "blue")]).await,
            ErrorKind::Denied,
            words,
        );
        assert_fails(
            store.remove(vec!["theirs".into()]).await,
            ErrorKind::Denied,
            words,
        );
        assert_eq!(
            ids(search(&registry, "search_all", json!({"query": "red"})).await),
            ["theirs"]
        );
    }
}

#[tokio::test]
async fn a_call_that_is_sure_to_be_refused_embeds_nothing() {
    // Nothing connects to it.
    let (embedder, url) = (word_counter(4), "postgres://127.0.0.1:1/none");
    let db = json!({"url": url, "settings": settings(), "read_only": true});
    let named = registry(json!({"datasource": "db"}), json!({"db": db}), &embedder);
    assert_fails(
        named
            .vectorstore("kb")
            .unwrap()
            .search(Query::new("red"))
            .await,
        ErrorKind::Denied,
        "tenant",
    );
    let store = named.vectorstore_for("kb", &acme()).unwrap();
    assert_fails(
        store.add(vec![Document::new("a", "red")]).await,
        ErrorKind::Denied,
        "read-only",
    );
    assert_fails(
        store.remove(vec!["a".into()]).await,
        ErrorKind::Denied,
        "read-only",
    );

    let two = json!({"db": db, "other": {"url": url, "settings": {"role": "other"}}});
    let unclear = registry(json!({"url": url}), two, &embedder);
    assert_fails(
        search(&unclear, "search", json!({"query": "red"})).await,
        ErrorKind::Failed,
        "`db` and `other`",
    );
    assert!(embedder.requests().is_empty());
}

#[test]
fn a_store_s_datasource_is_checked() {
    for (store, words) in [
        (
            "{provider: pgvector, datasource: bd}",
            "there is no `bd` under `datasources`",
        ),
        (
            "{provider: pgvector, datasource: lite}",
            "needs PostgreSQL, but `lite` is SQLite",
        ),
        (
            "{provider: pgvector, datasource: db, url: 'postgres://localhost/a'}",
            "not both",
        ),
        ("{datasource: db}", "only a `pgvector` store"),
    ] {
        let resources = format!(
            "datasources: {{db: {{}}, lite: {{driver: sqlite}}}}\nvectorstores: {{kb: {store}}}"
        );
        let folder = Folder::with(&[("tools.yaml", TOOLS), ("resources.yaml", &resources)]);
        let ran = run(toolwright!(folder, "tools", "validate"));
        assert!(ran.code == 1 && ran.stderr.contains(words), "{ran:?}");
    }
}
