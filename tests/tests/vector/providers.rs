//! What `memory`, `pgvector` and `chroma` all do, and the faults of each.

use std::io::Write;

use serde_json::{Value, json};
use toolwright::vector::{Document, Query};
use toolwright::{ErrorKind, Registry};
use toolwright_tests::embeddings::word_counter;
use toolwright_tests::server::{Reply, Server};

use crate::{assert_fails, chroma, ids, pgvector, registry, search, served_by};

fn documents() -> Vec<Document> {
    let document = |id, text, tenant: &str, year: i64| {
        Document::new(id, text)
            .with_metadata("tenant", tenant)
            .with_metadata("year", year)
    };
    vec![
        document("a", "red apple pie", "acme", 2023),
        document("a2", "red apple pie slice", "other' OR ''='", 2024),
        document("b", "green apple tree in the old garden", "acme", 2024)
            .with_metadata("public", true),
        document("c", "red car", "acme", 2025).with_metadata("price", 1.5),
        Document::new("d'\"", "blue sea 海"),
    ]
}

async fn add(registry: &Registry, documents: Vec<Document>) -> toolwright::Result<()> {
    registry.vectorstore("kb")?.add(documents).await
}

pub async fn behaves_as_a_store(store: Value) {
    let embedder = word_counter(125);
    let registry = registry(store, served_by(&embedder));
    add(&registry, documents()).await.unwrap();

    let best = search(
        &registry,
        "search",
        json!({"query": "red apple pie", "k": 1}),
    )
    .await
    .unwrap();
    assert_eq!(
        (&best[0]["text"], &best[0]["metadata"]),
        (
            &json!("red apple pie"),
            &json!({"tenant": "acme", "year": 2023})
        )
    );
    for (tool, arguments, expected) in [
        (
            "search",
            json!({"query": "red apple pie"}),
            &["a", "a2", "c"][..],
        ),
        (
            "search",
            json!({"query": "red apple pie", "k": 100}),
            &["a", "a2", "c", "b", "d'\""],
        ),
        (
            "search",
            json!({"query": "red apple tree", "k": 2}),
            &["a", "a2"],
        ),
        (
            "search_diverse",
            json!({"query": "red apple tree"}),
            &["a", "b"],
        ),
        (
            "search_own",
            json!({"query": "red apple pie slice", "k": 2}),
            &["a", "c"],
        ),
        (
            "search_own",
            json!({"query": "red apple pie", "years": [2024, 2025]}),
            &["c", "b"],
        ),
        (
            "search_own",
            json!({"query": "red apple pie", "years": []}),
            &[],
        ),
    ] {
        assert_eq!(
            ids(search(&registry, tool, arguments.clone()).await),
            expected,
            "{tool} {arguments}"
        );
    }

    let store = registry.vectorstore("kb").unwrap();
    let scores = store
        .search(Query::new("red apple pie"))
        .await
        .unwrap()
        .into_iter()
        .map(|one| one.score);
    for (score, cosine) in scores.zip([
        1.0,
        3.0 / 12f64.sqrt(),
        1.0 / 6f64.sqrt(),
        1.0 / 21f64.sqrt(),
    ]) {
        assert!((score - cosine).abs() < 1e-5, "{score} is not {cosine}");
    }
    let passing = async |key: &str, value: Value| {
        let found = store
            .search(Query::new("red apple pie").with_filter(key, value))
            .await
            .unwrap();
        found.into_iter().map(|one| one.id).collect::<Vec<_>>()
    };
    for (key, value, expected) in [
        ("tenant", json!("other' OR ''='"), &["a2"][..]),
        ("tenant", json!({"$ne": "acme"}), &[]),
        ("tenant", Value::Null, &[]),
        ("year", json!("2023"), &[]),
        ("year", json!(2023.0), &["a"]),
        ("year", json!([2023, "x", 2025.0]), &["a", "c"]),
        ("price", json!(1.5), &["c"]),
        ("public", json!(true), &["b"]),
        ("no' such", json!(1), &[]),
    ] {
        assert_eq!(
            passing(key, value.clone()).await,
            expected,
            "{key}: {value}"
        );
    }

    // A document is replaced whole, so it leaves the tenant that its old metadata named.
    add(&registry, vec![Document::new("a", "yellow sun")])
        .await
        .unwrap();
    let replaced = store
        .search(Query::new("yellow sun").with_k(100))
        .await
        .unwrap();
    assert_eq!(
        (
            replaced.len(),
            &*replaced[0].text,
            replaced[0].metadata.len()
        ),
        (5, "yellow sun", 0)
    );
    assert_eq!(passing("tenant", json!("acme")).await, ["c", "b"]);

    add(
        &registry,
        (0..600)
            .map(|n| Document::new(format!("n{n}"), format!("note {n}")).with_metadata("n", n))
            .collect(),
    )
    .await
    .unwrap();
    assert_eq!(passing("n", json!(599)).await, ["n599"]);
    assert_eq!(
        store
            .search(Query::new("note").with_k(50))
            .await
            .unwrap()
            .len(),
        50
    );

    let notes = (0..599).map(|n| format!("n{n}"));
    store
        .remove(
            notes
                .chain(["c", "d'\"", "c", "never added"].map(String::from))
                .collect(),
        )
        .await
        .unwrap();
    store.remove(Vec::new()).await.unwrap();
    add(&registry, vec![Document::new("n599", "last note")])
        .await
        .unwrap();
    let left = store
        .search(Query::new("last note").with_k(100))
        .await
        .unwrap();
    let mut names: Vec<_> = left.iter().map(|one| &*one.id).collect();
    names.sort_unstable();
    assert_eq!(
        (&*left[0].text, names),
        ("last note", vec!["a", "a2", "b", "n599"])
    );
}

async fn names_a_missing_collection_and_a_wrong_dimension(store: Value) {
    let (wide, narrow) = (word_counter(16), word_counter(8));
    let (wide, narrow) = (
        registry(store.clone(), served_by(&wide)),
        registry(store, served_by(&narrow)),
    );
    assert_fails(
        search(&wide, "search", json!({"query": "a"})).await,
        ErrorKind::NotFound,
        "check `collection`",
    );
    let removed = wide
        .vectorstore("kb")
        .unwrap()
        .remove(vec!["a".into()])
        .await;
    assert_eq!(removed.unwrap_err().kind(), ErrorKind::NotFound);
    let (first, second) = tokio::join!(add(&wide, documents()), add(&wide, documents()));
    first.and(second).unwrap();

    let words =
        "vector store `kb`: its vectors have 16 dimensions, but the embedding model gives 8";
    assert_fails(
        search(&narrow, "search", json!({"query": "a"})).await,
        ErrorKind::Failed,
        words,
    );
    assert_fails(
        add(&narrow, vec![Document::new("z", "z")]).await,
        ErrorKind::Failed,
        words,
    );
    assert_eq!(
        ids(search(&wide, "search", json!({"query": "red", "k": 9})).await).len(),
        5
    );
}

#[tokio::test]
async fn memory_behaves_as_a_store() {
    behaves_as_a_store(json!({})).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn pgvector_behaves_as_a_store() {
    behaves_as_a_store(pgvector().await.0).await;
    names_a_missing_collection_and_a_wrong_dimension(pgvector().await.0).await;
}

#[tokio::test]
#[ignore = "needs Chroma"]
async fn chroma_behaves_as_a_store() {
    behaves_as_a_store(chroma()).await;
    names_a_missing_collection_and_a_wrong_dimension(chroma()).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn pgvector_uses_an_existing_table_and_outlives_its_connections() {
    let (mut store, database) = pgvector().await;
    let table = "CREATE SCHEMA app; CREATE TABLE app.chunks (key text PRIMARY KEY, body text, meta json, v vector(4))";
    database
        .run(&format!("CREATE EXTENSION IF NOT EXISTS vector; {table}"))
        .await;
    database
        .run(
            "INSERT INTO app.chunks VALUES ('bare', NULL, NULL, '[1,1,1,1]'), ('unembedded', '', '{}', NULL)",
        )
        .await;
    store["collection"] = "app.chunks".into();
    store["options"] = json!({"id_column": "key", "text_column": "body", "metadata_column": "meta", "embedding_column": "v"});
    let embedder = word_counter(4);
    let registry = registry(store, served_by(&embedder));
    add(&registry, documents()[..1].to_vec()).await.unwrap();
    let others = "pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()";
    database
        .run(&format!(
            "SELECT pg_terminate_backend(pid, 30000) FROM {others}"
        ))
        .await;
    assert_eq!(
        ids(search(&registry, "search", json!({"query": "red apple pie"})).await),
        ["a", "bare"]
    );
    assert_eq!(
        ids(search(&registry, "search_own", json!({"query": "red"})).await),
        ["a"]
    );

    // PostgreSQL refuses the NUL in the second batch, and the first is taken back.
    let mut many: Vec<_> = (0..500)
        .map(|n| Document::new(format!("n{n}"), "note"))
        .collect();
    many.push(Document::new("z", "a\0b"));
    assert_fails(add(&registry, many).await, ErrorKind::Failed, "0x00");
    assert_eq!(
        ids(search(&registry, "search", json!({"query": "note"})).await).len(),
        2
    );
}

/// A real Chroma misses a document only now and then.
#[tokio::test]
async fn what_chroma_s_index_misses_is_still_found() {
    let server = Server::start(|request| {
        Reply::json(match request.target.rsplit('/').next().unwrap() {
            "query" => {
                json!({"ids": [["b"]], "documents": [["b"]], "metadatas": [[null]], "embeddings": [[[-1, -1]]]})
            }
            "get" => json!({
                "ids": ["a", "b", "c"], "documents": ["a", "b", "c"], "metadatas": [null, null, null],
                "embeddings": [[1, 1], [-1, -1], [1, 1]],
            }),
            _ => json!({"id": "1"}),
        })
    });
    let embedder = word_counter(2);
    let registry = registry(
        json!({"provider": "chroma", "url": server.url()}),
        served_by(&embedder),
    );
    for (k, expected) in [(1, &["b"][..]), (2, &["a", "b"]), (9, &["a", "c", "b"])] {
        assert_eq!(
            ids(search(&registry, "search", json!({"query": "a", "k": k})).await),
            expected
        );
    }
}

#[tokio::test]
async fn chroma_gets_its_options_and_its_token_is_in_no_error() {
    let embedder = word_counter(4);
    let server = Server::start(|request| {
        Reply::text(format!("bad {}", request.header("x-chroma-token").unwrap())).status(401)
    });
    let options = json!({"tenant": "a/b", "database": "main", "token": "ck-SECRET"});
    let registry = registry(
        json!({"provider": "chroma", "url": server.url(), "options": options}),
        served_by(&embedder),
    );
    assert_fails(
        search(&registry, "search", json!({"query": "a"})).await,
        ErrorKind::Denied,
        "bad [redacted]",
    );
    assert_eq!(
        server.requests()[0].target,
        "/api/v2/tenants/a%2Fb/databases/main/collections/kb"
    );

    let nested = Document::new("a", "a").with_metadata("author", json!({"name": "Ada"}));
    assert_fails(
        add(&registry, vec![nested]).await,
        ErrorKind::InvalidArguments,
        "the metadata `author` of `a`",
    );
    assert_eq!(server.requests().len(), 1);
}

#[tokio::test]
async fn a_dead_server_is_unavailable() {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let (address, embedder) = (socket.local_addr().unwrap(), word_counter(4));
    for (provider, scheme) in [("chroma", "http"), ("pgvector", "postgresql+psycopg")] {
        let store =
            json!({"provider": provider, "url": format!("{scheme}://me:SECRET@{address}/app")});
        let result = search(
            &registry(store, served_by(&embedder)),
            "search",
            json!({"query": "a"}),
        )
        .await;
        assert!(
            !assert_fails(result, ErrorKind::Unavailable, "refused")
                .message()
                .contains("SECRET")
        );
    }
}

#[tokio::test]
async fn wrong_documents_and_an_empty_query_are_refused() {
    let embedder = word_counter(4);
    let plain = registry(json!({}), served_by(&embedder));
    for (id, text, words) in [
        ("", "a", "has an empty id"),
        ("b", " ", "`b` has no text"),
        ("a", "b", "`a` is given twice"),
    ] {
        assert_fails(
            add(
                &plain,
                vec![Document::new("a", "a"), Document::new(id, text)],
            )
            .await,
            ErrorKind::InvalidArguments,
            words,
        );
    }
    assert_fails(
        search(&plain, "search", json!({"query": " "})).await,
        ErrorKind::InvalidArguments,
        "`query` is empty",
    );
    assert_eq!(
        search(&plain, "search", json!({"query": "a"}))
            .await
            .unwrap(),
        json!([])
    );
}

#[tokio::test]
#[ignore = "needs Chroma"]
async fn a_chroma_collection_of_another_space_takes_only_unit_vectors() {
    let (store, embedder) = (chroma(), word_counter(125));
    let url = store["url"].as_str().unwrap();
    let collections = "/api/v2/tenants/default_tenant/databases/default_database/collections";
    let body = json!({"name": store["collection"]}).to_string();
    let mut socket = std::net::TcpStream::connect(url.trim_start_matches("http://")).unwrap();
    let head = format!("POST {collections} HTTP/1.0\r\ncontent-type: application/json");
    write!(
        socket,
        "{head}\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
    .unwrap();
    assert!(std::io::read_to_string(socket).unwrap().contains("\"l2\""));

    // A text of one word has a vector of length 1.
    let registry = registry(store, served_by(&embedder));
    add(
        &registry,
        vec![Document::new("a", "red"), Document::new("b", "apple")],
    )
    .await
    .unwrap();
    assert_eq!(
        ids(search(&registry, "search", json!({"query": "apple"})).await),
        ["b", "a"]
    );
    let words = "has the space `l2`";
    assert_fails(
        search(&registry, "search", json!({"query": "red apple"})).await,
        ErrorKind::Failed,
        words,
    );
    assert_fails(add(&registry, documents()).await, ErrorKind::Failed, words);
}
