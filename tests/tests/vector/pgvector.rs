//! pgvector as it is deployed: behind a pooler, with an index, and beside SQL tools.

use serde_json::{Value, json};
use toolwright::{Loader, Registry, ToolContext};
use toolwright_tests::embeddings::word_counter;
use toolwright_tests::pooler::{Kind, Pooler};

use crate::providers::behaves_as_a_store;
use crate::{TOOLS, ids, pgvector, registry, resources, search, served_by};

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector, and PgBouncer"]
async fn it_behaves_as_a_store_behind_a_pooler_and_in_another_schema() {
    for kind in Kind::ALL {
        let (mut store, database) = pgvector().await;
        database
            .run("CREATE EXTENSION vector; CREATE SCHEMA app")
            .await;
        let pooler = Pooler::start(kind, &database, 2, "").await;
        store["url"] = format!("{}?schema=app", pooler.url).into();
        behaves_as_a_store(store).await;
        database.run(r#"SELECT FROM app."Odd ""name""""#).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn an_index_gives_as_many_matches_as_were_asked_for() {
    let embedder = word_counter(4);
    // With the second, the index's scan gives up long before it has found the tenant's documents.
    for options in ["", "%20-chnsw.max_scan_tuples%3D50"] {
        let (mut store, database) = pgvector().await;
        let table = "
            CREATE EXTENSION vector; SELECT setseed(0.5);
            CREATE TABLE kb AS SELECT n::text AS id, 'text' AS text,
                jsonb_build_object('tenant', CASE WHEN n % 200 = 0 THEN 'acme' ELSE 'other' END) AS metadata,
                ARRAY[random(), random(), random(), random()]::vector(4) AS embedding FROM generate_series(1, 2000) n;
            CREATE INDEX ON kb USING hnsw (embedding vector_cosine_ops)";
        database.run(table).await;
        store["collection"] = "kb".into();
        store["url"] = format!("{}?options=-cenable_seqscan%3Doff{options}", database.url).into();
        let registry = registry(store, served_by(&embedder));
        for (tool, k, count) in [
            ("search_own", 5, 5),
            ("search_own", 50, 10),
            ("search", 100, 100),
        ] {
            assert_eq!(
                ids(search(&registry, tool, json!({"query": "red", "k": k})).await).len(),
                count,
                "{tool} {k}"
            );
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn a_store_shares_the_connections_of_a_datasource_with_its_url() {
    let (embedder, (store, database)) = (word_counter(4), pgvector().await);
    let mut declared: Value = resources(store, served_by(&embedder)).parse().unwrap();
    declared["datasources"] = json!({"db": {"url": database.url, "max_connections": 1}});
    let sql = "SELECT count(*) AS n FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'toolwright'";
    let tools = json!({"tools": [{"type": "sql", "name": "count", "datasource": "db", "sql": sql, "returns": "one"}]});
    let loader = Loader::new()
        .tools(TOOLS)
        .tools_text(&tools.to_string())
        .resources_text(&declared.to_string());
    let registry = Registry::new();
    registry.register(loader.load().unwrap());
    registry
        .vectorstore("kb")
        .unwrap()
        .add(vec![toolwright::vector::Document::new("a", "red")])
        .await
        .unwrap();
    assert_eq!(
        search(&registry, "count", Value::Null).await.unwrap(),
        json!({"n": 1})
    );
}

#[toolwright::flow(transaction)]
async fn query_and_search(cx: &ToolContext) -> toolwright::Result<Value> {
    TOOL(action = "one").await?;
    TOOL(action = "search", params = json!({"query": "red"})).await
}

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn a_flow_that_holds_the_only_connection_can_search() {
    let embedder = word_counter(4);
    for has_own_pool in [false, true] {
        let (_, database) = pgvector().await;
        let store = json!({"provider": "pgvector", "datasource": "db"});
        let mut declared: Value = resources(store, served_by(&embedder)).parse().unwrap();
        declared["datasources"] = json!({"db": {"url": database.url, "max_connections": 1}});
        let tools = json!({"tools": [{"type": "sql", "name": "one", "datasource": "db", "sql": "SELECT 1 AS n"}]});
        let loader = Loader::new()
            .tools(TOOLS)
            .tools_text(&tools.to_string())
            .resources_text(&declared.to_string());
        let registry = Registry::new();
        registry.register(loader.load().unwrap());
        if has_own_pool {
            let pool = sqlx::postgres::PgPoolOptions::new().max_connections(1);
            registry.register_datasource("db", pool.connect_lazy(&database.url).unwrap());
        }
        let red = toolwright::vector::Document::new("a", "red");
        let store = registry.vectorstore("kb").unwrap();
        store.add(vec![red]).await.unwrap();
        let cx = ToolContext::new().with_registry(&registry);
        assert_eq!(ids(QUERY_AND_SEARCH().call(&cx).await), ["a"]);
    }
}
