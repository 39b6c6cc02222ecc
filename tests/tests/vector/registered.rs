//! Stores that the application brings, and how a name finds its store.

use std::sync::Arc;

use serde_json::json;
use toolwright::vector::{Document, Query, SearchType, VectorStore};
use toolwright::{Error, ErrorKind, Match, Registry, ToolContext, Toolkit};
use toolwright_tests::embeddings::word_counter;

use crate::{TOOLS, assert_fails, ids, registry, search, served_by};

mod tools {
    toolwright::include_tools!("vector");
}

fn compiled() -> Registry {
    let registry = Registry::new();
    registry.register(tools::toolkit());
    registry
}

fn owned_by(tenant: &str, id: &str, score: f64) -> Match {
    let mut found = Match::new(id, "text", score);
    found.metadata.insert("tenant".into(), tenant.into());
    found
}

#[tokio::test]
async fn an_entry_that_cannot_open_itself_says_what_it_waits_for() {
    let words = "vector store `kb`: it has no `url` in resources.yaml, so it waits for `Registry::register_vectorstore`";
    assert_fails(
        search(&compiled(), "search", json!({"query": "a"})).await,
        ErrorKind::Unavailable,
        words,
    );
    assert_fails(
        compiled().vectorstore("kb2"),
        ErrorKind::Unavailable,
        "did you mean `kb`?",
    );
}

#[tokio::test]
async fn a_closure_that_ignores_the_filter_leaks_nothing_typed_compiled_or_loaded() {
    let careless = |_: Query| async {
        let own = [("low", 0.1), ("high", 0.7), ("middle", 0.5)]
            .map(|(id, score)| owned_by("acme", id, score));
        Ok([
            owned_by("other", "theirs", 0.9),
            Match::new("unmarked", "text", 0.8),
        ]
        .into_iter()
        .chain(own)
        .collect())
    };
    let loaded = Registry::new();
    loaded.register(Toolkit::load(TOOLS, None).unwrap());
    for registry in [compiled(), loaded] {
        registry.register_vectorstore("kb", careless);
        let expected = vec![
            owned_by("acme", "high", 0.7),
            owned_by("acme", "middle", 0.5),
        ];
        assert_eq!(
            search(&registry, "search_own", json!({"query": "a", "k": 2}))
                .await
                .unwrap(),
            json!(expected)
        );

        let cx = ToolContext::new().with_registry(&registry);
        assert_fails(
            tools::SEARCH_OWN().query("a").call(&cx).await,
            ErrorKind::Denied,
            "baggage.tenant",
        );
        assert_eq!(
            tools::SEARCH_OWN()
                .query("a")
                .k(2)
                .call(&cx.with_baggage("tenant", "acme"))
                .await
                .unwrap(),
            expected
        );
        let chosen = search(
            &registry,
            "search_own",
            json!({"query": "a", "tenant": "other"}),
        )
        .await;
        assert_fails(
            chosen,
            ErrorKind::InvalidArguments,
            "unknown argument `tenant`",
        );
    }
}

#[tokio::test]
async fn a_closure_sees_the_query_and_its_faults_are_reported() {
    let registry = compiled();
    registry.register_vectorstore("kb", |query: Query| async move {
        match query.text() {
            "nan" => Ok(vec![Match::new("a", "a", f64::NAN)]),
            "huge" => Ok(vec![Match::new("a", "a".repeat(9 << 20), 1.0)]),
            "fail" => Err(Error::not_found(
                json!(query.filter().equalities().collect::<Vec<_>>()).to_string(),
            )),
            _ => Ok(vec![Match::new(
                format!("{} {}", query.k(), query.search_type() == SearchType::Mmr),
                "",
                1.0,
            )]),
        }
    });
    assert_eq!(
        ids(search(&registry, "search_diverse", json!({"query": "a"})).await),
        ["2 true"]
    );
    assert_fails(
        search(&registry, "search", json!({"query": "nan"})).await,
        ErrorKind::Failed,
        "not a finite number",
    );
    assert_fails(
        search(&registry, "search", json!({"query": "huge"})).await,
        ErrorKind::Failed,
        "over the limit",
    );
    let failed = search(
        &registry,
        "search_own",
        json!({"query": "fail", "years": [1]}),
    )
    .await;
    assert_fails(
        failed,
        ErrorKind::NotFound,
        r#"[["tenant",["[redacted]"]],["year",[1]]]"#,
    );
    assert_fails(
        registry.vectorstore("kb").unwrap().add(Vec::new()).await,
        ErrorKind::Denied,
        "only be searched",
    );
}

#[tokio::test]
async fn two_bundles_share_a_store_only_when_it_is_registered() {
    let embedder = word_counter(16);
    let [first, second] = [(); 2].map(|()| registry(json!({}), served_by(&embedder)));
    let store: Arc<dyn VectorStore> = first.vectorstore("kb").unwrap();
    store.add(vec![Document::new("a", "apple")]).await.unwrap();
    assert_eq!(
        search(&second, "search", json!({"query": "apple"}))
            .await
            .unwrap(),
        json!([])
    );
    second.register_vectorstore("kb", store);
    assert_eq!(
        ids(search(&second, "search", json!({"query": "apple"})).await),
        ["a"]
    );
}
