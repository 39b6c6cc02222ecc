//! Embeddings from a server, and the documents that a memory store starts with.

use serde_json::json;
use toolwright::ErrorKind;
use toolwright::vector::Document;
use toolwright_tests::embeddings::word_counter;
use toolwright_tests::folder::Folder;
use toolwright_tests::server::{Reply, Server};

use crate::{assert_fails, ids, registry, search, served_by};

#[tokio::test]
async fn the_documents_of_a_memory_store_are_embedded_once_at_first_use() {
    let lines: String = (0..40)
        .map(|n| {
            format!(
                "{}\n",
                json!({"id": format!("n{n}"), "text": format!("note {n}")})
            )
        })
        .collect();
    let (folder, embedder) = (Folder::with(&[("notes.jsonl", &lines)]), word_counter(512));
    let registry = registry(
        json!({"documents": folder.path("notes.jsonl")}),
        served_by(&embedder),
    );
    assert_eq!(embedder.requests().len(), 0);
    let find = |n: u32| {
        search(
            &registry,
            "search",
            json!({"query": format!("note {n}"), "k": 1}),
        )
    };
    let (first, last) = tokio::join!(find(0), find(39));
    assert_eq!([ids(first), ids(last)], [["n0"], ["n39"]]);
    let sizes: Vec<_> = embedder
        .requests()
        .iter()
        .map(|request| request.json()["input"].as_array().unwrap().len())
        .collect();
    assert_eq!(sizes, [32, 8, 1, 1]);
}

#[tokio::test]
async fn a_wrong_reply_is_an_error_and_nothing_is_stored() {
    let vectors = |vectors: serde_json::Value| {
        let data = vectors
            .as_array()
            .unwrap()
            .iter()
            .map(|vector| json!({"embedding": vector}));
        Reply::json(json!({"data": data.collect::<Vec<_>>()}))
    };
    let twice = json!({"index": 0, "embedding": [1]});
    for (reply, kind, words) in [
        (
            vectors(json!([[1]])),
            ErrorKind::Failed,
            "one vector for each of 2 texts",
        ),
        (
            Reply::json(json!({"data": [twice, twice]})),
            ErrorKind::Failed,
            "one vector for each",
        ),
        (
            vectors(json!([[1], [1, 2]])),
            ErrorKind::Failed,
            "different dimensions",
        ),
        (vectors(json!([[1], [0]])), ErrorKind::Failed, "all zeros"),
        (vectors(json!([[1], [1e300]])), ErrorKind::Failed, ""),
        (
            Reply::text("<html>"),
            ErrorKind::Failed,
            "did not send the JSON",
        ),
        (
            Reply::text("wrong key sk-SECRET").status(401),
            ErrorKind::Denied,
            "wrong key [redacted]",
        ),
    ] {
        let server = Server::replying([reply, vectors(json!([[1]]))]);
        let mut model = served_by(&server);
        model["api_key"] = "sk-SECRET".into();
        let registry = registry(json!({}), model);
        let documents = vec![Document::new("a", "a"), Document::new("b", "b")];
        assert_fails(
            registry.vectorstore("kb").unwrap().add(documents).await,
            kind,
            words,
        );
        assert_eq!(
            search(&registry, "search", json!({"query": "a"}))
                .await
                .unwrap(),
            json!([])
        );
        let request = &server.requests()[0];
        assert_eq!(request.header("authorization"), Some("Bearer sk-SECRET"));
        assert_eq!(
            request.json(),
            json!({"model": "words", "input": ["a", "b"]})
        );
    }
}

#[tokio::test]
async fn a_busy_server_is_asked_again_and_a_change_of_dimension_is_named() {
    let vector = |vector| Reply::json(json!({"data": [{"embedding": vector}]}));
    let server = Server::replying([
        Reply::empty(429),
        vector(json!([1, 2])),
        vector(json!([1, 2, 3])),
    ]);
    let registry = registry(json!({}), served_by(&server));
    registry
        .vectorstore("kb")
        .unwrap()
        .add(vec![Document::new("a", "a")])
        .await
        .unwrap();
    let words = "have 2 dimensions, but the embedding model gives 3";
    assert_fails(
        search(&registry, "search", json!({"query": "a"})).await,
        ErrorKind::Failed,
        words,
    );
}

#[tokio::test]
async fn a_server_that_hangs_is_left_at_the_time_limit() {
    let server = Server::replying([Reply::hang()]);
    let registry = registry(json!({}), served_by(&server));
    let mut limits = registry.limits();
    limits.sql_timeout = std::time::Duration::from_millis(50);
    registry.set_limits(limits);
    assert_fails(
        search(&registry, "search", json!({"query": "a"})).await,
        ErrorKind::Timeout,
        "50ms",
    );
    assert_fails(
        registry
            .vectorstore("kb")
            .unwrap()
            .add(vec![Document::new("a", "a")])
            .await,
        ErrorKind::Timeout,
        "50ms",
    );
}
