//! Embeddings in the process. These tests need this package's feature `local-embeddings`.

use std::time::Duration;

use serde_json::{Value, json};
use toolwright::vector::Document;
use toolwright::{Match, Registry, ToolContext};
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::server::{Reply, Server};

use crate::{TOOLS, chroma, pgvector, registry, resources};

fn with_real_model(store: Value) -> Registry {
    let registry = registry(
        store,
        json!({"provider": "local", "model": "sentence-transformers/all-MiniLM-L6-v2"}),
    );
    // Unoptimized, the model is slow.
    let mut limits = registry.limits();
    limits.sql_timeout = Duration::from_secs(900);
    registry.set_limits(limits);
    registry
}

#[tokio::test]
#[ignore = "needs the feature local-embeddings, the model hub, and PostgreSQL with pgvector"]
async fn vectors_are_those_of_the_reference_implementation() {
    // Components 0, 1, 2 and 383, from the `tokenizers` library and ONNX Runtime with Xenova/all-MiniLM-L6-v2.
    let known: [(String, [f32; 4]); 5] = [
        (
            "This is an example sentence".into(),
            [0.06766, 0.0635, 0.04871, -0.04223],
        ),
        (
            "Crème BRÛLÉE, naïve Straße — “unaffable” isn't $5.99!".into(),
            [0.06822, 0.01119, -0.00087, 0.01693],
        ),
        (
            "查询城市天气 ΟΔΟΣ 한국어 🙂 a\u{200b}b\tc\x07d".into(),
            [0.03517, 0.14766, 0.04574, 0.01793],
        ),
        (
            "x".repeat(101) + " end",
            [-0.01271, -0.01837, 0.04406, 0.01359],
        ),
        (
            "refund policy ".repeat(200),
            [-0.0459, -0.07, 0.04071, -0.04856],
        ),
    ];
    let (mut store, database) = pgvector().await;
    store["collection"] = "known".into();
    let documents = known
        .iter()
        .enumerate()
        .map(|(at, (text, _))| Document::new(at.to_string(), text));
    with_real_model(store)
        .vectorstore("kb")
        .unwrap()
        .add(documents.collect())
        .await
        .unwrap();

    let stored =
        sqlx::query_scalar::<_, Vec<f32>>("SELECT embedding::real[] FROM known ORDER BY id");
    let stored = stored
        .fetch_all(&mut database.postgres().await)
        .await
        .unwrap();
    assert_eq!(stored.iter().map(Vec::len).collect::<Vec<_>>(), [384; 5]);
    for (vector, (text, expected)) in stored.iter().zip(known) {
        let got = [0, 1, 2, 383].map(|at| vector[at]);
        assert!(
            got.iter()
                .zip(expected)
                .all(|(got, expected)| (got - expected).abs() < 5e-5),
            "{text}: {got:?}"
        );
    }
}

/// The title and the first words of each reference page, dealt out to two tenants.
fn manual() -> Vec<Document> {
    let pages =
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/reference")).unwrap();
    let mut pages: Vec<_> = pages
        .map(|page| page.unwrap().path())
        .filter(|path| path.extension() == Some("md".as_ref()))
        .collect();
    pages.sort();
    let documents = pages
        .iter()
        .zip(["acme", "other"].iter().cycle())
        .map(|(path, tenant)| {
            let page = std::fs::read_to_string(path).unwrap();
            let opening = page
                .split_whitespace()
                .take(30)
                .collect::<Vec<_>>()
                .join(" ");
            Document::new(path.file_name().unwrap().to_string_lossy(), opening)
                .with_metadata("tenant", *tenant)
        });
    documents.collect()
}

#[tokio::test]
#[ignore = "needs the feature local-embeddings, the model hub, PostgreSQL with pgvector, and Chroma"]
async fn the_three_stores_agree_on_the_manual_and_keep_tenants_apart() {
    let stores = [json!({}), pgvector().await.0, chroma()].map(with_real_model);
    let filling = stores
        .iter()
        .map(async |registry| registry.vectorstore("kb")?.add(manual()).await);
    futures_util::future::try_join_all(filling).await.unwrap();

    let questions = [
        "How do I call a REST API?",
        "find similar documents by meaning",
        "Which databases work?",
    ];
    let tools = [
        ("search", "acme"),
        ("search_diverse", "acme"),
        ("search_own", "acme"),
        ("search_own", "other"),
    ];
    for (question, (tool, tenant)) in questions
        .iter()
        .flat_map(|question| tools.map(|tool| (question, tool)))
    {
        let cx = ToolContext::new().with_baggage("tenant", tenant);
        let answers = stores
            .iter()
            .map(|registry| registry.call(tool, json!({"query": question}), &cx));
        let answers = futures_util::future::try_join_all(answers).await.unwrap();
        let answers: Vec<Vec<Match>> = serde_json::from_value(answers.into()).unwrap();
        assert!(!answers[0].is_empty());
        for answer in &answers {
            assert_eq!(answer.len(), answers[0].len(), "{tool}: {question}");
            for (one, first) in answer.iter().zip(&answers[0]) {
                assert!(
                    one.id == first.id && (one.score - first.score).abs() < 1e-4,
                    "{tool}: {question}: {answers:#?}"
                );
                assert!(tool != "search_own" || one.metadata["tenant"] == tenant);
            }
        }
        if tool == "search" && *question == questions[1] {
            assert!(
                answers[0].iter().any(|one| one.id == "vectors.md"),
                "{answers:#?}"
            );
        }
    }
}

/// A model with no layers, whose words each have a direction of their own.
fn tiny_model() -> [(&'static str, Vec<u8>); 3] {
    let tensors = [
        (
            "word_embeddings.weight",
            vec![5, 5],
            (0..25).map(|at| f32::from(at % 6 == 0)).collect(),
        ),
        ("position_embeddings.weight", vec![4, 5], vec![0.0; 20]),
        ("token_type_embeddings.weight", vec![1, 5], vec![0.0; 5]),
        ("LayerNorm.weight", vec![5], vec![1.0; 5]),
        ("LayerNorm.bias", vec![5], vec![0.0; 5]),
    ];
    let (mut header, mut data) = (json!({}), Vec::new());
    for (name, shape, numbers) in tensors {
        let start = data.len();
        data.extend(numbers.into_iter().flat_map(f32::to_le_bytes));
        header[format!("embeddings.{name}")] =
            json!({"dtype": "F32", "shape": shape, "data_offsets": [start, data.len()]});
    }
    let header = header.to_string();
    let config = json!({"num_hidden_layers": 0, "num_attention_heads": 1, "layer_norm_eps": 1e-12, "max_position_embeddings": 4});
    [
        ("config.json", config.to_string().into()),
        ("vocab.txt", "[CLS]\n[SEP]\n[UNK]\napple\npear\n".into()),
        (
            "model.safetensors",
            [
                &(header.len() as u64).to_le_bytes(),
                header.as_bytes(),
                &data,
            ]
            .concat(),
        ),
    ]
}

#[test]
#[ignore = "needs the feature local-embeddings"]
fn a_model_is_downloaded_once_or_read_from_a_folder() {
    let storage = Server::start(|request| {
        match tiny_model()
            .iter()
            .find(|(name, _)| request.path().ends_with(&format!("main/{name}")))
        {
            Some((_, bytes)) => Reply::bytes("application/octet-stream", &**bytes),
            None => Reply::empty(404),
        }
    });
    let (elsewhere, is_first) = (storage.url(), std::sync::atomic::AtomicBool::new(true));
    let hub = Server::start(move |request| {
        if request.path().ends_with(".safetensors")
            && is_first.swap(false, std::sync::atomic::Ordering::SeqCst)
        {
            return Reply::text("half of it").cut_at(4);
        }
        Reply::empty(302).header("location", format!("{elsewhere}{}", request.target))
    });
    let folder = Folder::with(&[(
        "app/fruit.jsonl",
        "{\"id\": \"a\", \"text\": \"apple\"}\n{\"id\": \"p\", \"text\": \"pear\"}\n",
    )]);
    let ask = |model: &str| {
        folder.write(
            "app/resources.yaml",
            resources(
                json!({"documents": "fruit.jsonl"}),
                json!({"provider": "local", "model": model}),
            ),
        );
        let mut command = folder.command(env!("CARGO_BIN_EXE_toolwright-under-test"));
        command.args(["tools", "call", "search", "query=PEAR pear pear pear apple"]);
        command
            .args(["--tools", TOOLS, "--resources", "app/resources.yaml"])
            .env_remove("HF_HUB_OFFLINE");
        run(command
            .env("TOOLWRIGHT_CACHE", "cache")
            .env("HF_ENDPOINT", hub.url())
            .env("HF_TOKEN", "token"))
    };

    assert!(
        ask("owner/tiny")
            .stderr
            .contains("cannot load the model `owner/tiny`: the model hub broke off")
    );
    assert_eq!(
        std::fs::read_dir(folder.path("cache/models/owner/tiny"))
            .unwrap()
            .count(),
        2
    );
    assert_eq!(ask("owner/tiny").json()[0]["id"], "p");
    let requests = hub.requests().len();
    assert_eq!(
        ask("owner/tiny").json(),
        ask("../cache/models/owner/tiny").json()
    );
    assert!(
        ask("../tiny")
            .stderr
            .contains("neither a folder nor a name on the hub")
    );
    folder.write(
        "cache/models/owner/tiny/config.json",
        r#"{"model_type": "mpnet"}"#,
    );
    assert!(
        ask("owner/tiny")
            .stderr
            .contains("its `model_type` is `mpnet`")
    );
    assert_eq!(hub.requests().len(), requests);
    assert!(
        hub.requests()
            .iter()
            .all(|request| request.header("authorization") == Some("Bearer token"))
    );
    assert!(
        storage
            .requests()
            .iter()
            .all(|request| request.header("authorization").is_none())
    );
}

#[test]
#[ignore = "needs the feature local-embeddings"]
fn a_model_as_current_transformers_saves_it_loads() {
    let folder = Folder::with(&[("fruit.jsonl", "{\"id\": \"p\", \"text\": \"pear\"}\n")]);
    let [config, _, weights] = tiny_model();
    [config, weights]
        .iter()
        .for_each(|(name, bytes)| folder.write(&format!("tiny/{name}"), bytes));
    let vocab = json!({"[CLS]": 0, "[SEP]": 1, "[UNK]": 2, "apple": 3, "pear": 4});
    let pipeline = json!({
        "normalizer": {"type": "BertNormalizer", "lowercase": true},
        "model": {"type": "WordPiece", "continuing_subword_prefix": "##", "vocab": vocab},
    });
    folder.write("tiny/tokenizer.json", pipeline.to_string());
    folder.write("tiny/tokenizer_config.json", r#"{"model_max_length": 3}"#);
    let model = json!({"provider": "local", "model": "./tiny"});
    folder.write(
        "resources.yaml",
        resources(json!({"documents": "fruit.jsonl"}), model),
    );
    let mut command = folder.command(env!("CARGO_BIN_EXE_toolwright-under-test"));
    command.args([
        "tools",
        "call",
        "search",
        "query=PEAR apple",
        "--tools",
        TOOLS,
        "--resources",
        "resources.yaml",
    ]);
    // Only one word fits between the two markers, so the query is the document.
    assert!(run(&mut command).json()[0]["score"].as_f64().unwrap() > 0.9999);
}
