//! `toolwright vectors`.

use serde_json::{Value, json};
use toolwright_tests::embeddings::word_counter;
use toolwright_tests::folder::{Folder, Ran, run};
use toolwright_tests::toolwright;

use crate::{chroma, pgvector, resources, served_by};

const TOOLS: &str = "tools: [{type: vector, name: search, description: Finds., store: kb, k: 50}]";

fn vectors(folder: &Folder, arguments: &str) -> Ran {
    run(toolwright!(folder, "vectors").args(arguments.split(' ')))
}

fn keeps_a_store_in_step_with_files(store: Value) {
    let embedder = word_counter(125);
    let section = |title: &str| format!("# {title}\n\nAll about {title}, in one sentence.\n\n");
    let folder = Folder::with(&[
        ("tools.yaml", TOOLS),
        ("resources.yaml", &resources(store, served_by(&embedder))),
        (
            "docs/guide.md",
            &(section("refunds") + &section("parcels") + &section("parcels")),
        ),
        ("docs/more/hours.txt", "We open at nine."),
        (
            "docs/faq.jsonl",
            "{\"id\": \"q1\", \"text\": \"Tea is green.\", \"metadata\": {\"year\": 2024}}\n{\"text\": \"No id.\"}\n",
        ),
        ("docs/logo.png", "no text"),
        ("docs/.drafts/plan.md", "Not yet."),
        ("other.jsonl", "{\"id\": \"q1\", \"text\": \"Another.\"}"),
    ]);
    std::os::unix::fs::symlink("nowhere", folder.path("docs/broken.png")).unwrap();
    let add = |path: &str| vectors(&folder, &format!("add kb {path} --chunk-size 60"));
    let stored = || {
        let found = run(toolwright!(
            folder,
            "tools",
            "call",
            "search",
            "query=green tea"
        ))
        .json();
        found.as_array().unwrap().clone()
    };
    let embedded = || -> usize {
        let texts = |request: &toolwright_tests::server::Request| {
            request.json()["input"].as_array().unwrap().len()
        };
        embedder.requests().iter().map(texts).sum()
    };

    assert_eq!(
        add("docs").stderr,
        "ok: 5 pieces in 3 files; 5 embedded, 0 unchanged, 0 removed\n"
    );
    let best = &stored()[0];
    assert_eq!(
        (
            &best["id"],
            &best["metadata"]["year"],
            &best["metadata"]["source"]
        ),
        (&json!("q1"), &json!(2024), &json!("docs/faq.jsonl"))
    );

    // Neither another spelling of the path, another working directory nor the way of saving a file is a change.
    let before = embedded();
    let as_windows_saves =
        format!("\u{feff}{}{}", section("refunds"), section("parcels")).replace('\n', "\r\n");
    folder.write("docs/guide.md", as_windows_saves);
    let again = run(toolwright!(folder, "vectors", "add", "kb")
        .args(["./", "more/../guide.md", "--chunk-size", "60"])
        .args(["--resources", "../resources.yaml"])
        .current_dir(folder.path("docs")));
    assert_eq!(
        again.stderr,
        "ok: 5 pieces in 3 files; 0 embedded, 5 unchanged, 0 removed\n"
    );
    assert_eq!(embedded(), before);

    folder.write("docs/guide.md", section("returns") + &section("parcels"));
    std::fs::remove_dir_all(folder.path("docs/more")).unwrap();
    assert_eq!(
        add("docs").stderr,
        "ok: 4 pieces in 2 files; 1 embedded, 3 unchanged, 2 removed\n"
    );
    assert_eq!(embedded(), before + 1);

    folder.write("bad/a.md", "Fine.");
    folder.write("bad/b.jsonl", "{\"txet\": \"a\"}");
    let mistakes = [
        ("other.jsonl", "has the id `q1`"),
        ("bad", "b.jsonl:1:2"),
        ("docs/logo.png", "must end in .md"),
        ("nowhere", "cannot read `nowhere`"),
    ];
    for (path, words) in mistakes {
        let refused = add(path);
        assert!(
            refused.code == 1 && refused.stderr.contains(words),
            "{refused:?}"
        );
    }
    assert_eq!(stored().len(), 4);

    let declared = std::fs::read_to_string(folder.path("resources.yaml")).unwrap();
    folder.write("resources.yaml", declared.replace("words", "other-words"));
    assert!(add("docs/guide.md").stderr.contains("another model"));
    let search = run(toolwright!(folder, "tools", "call", "search", "query=tea"));
    assert!(
        search.code == 1 && search.stderr.contains("another model"),
        "{search:?}"
    );
    assert_eq!(
        add("docs").stderr,
        "ok: 4 pieces in 2 files; 4 embedded, 0 unchanged, 0 removed\n"
    );
    assert_eq!(stored().len(), 4);

    std::fs::remove_file(folder.path("docs/guide.md")).unwrap();
    assert_eq!(
        vectors(&folder, "remove kb docs/guide.md").stderr,
        "ok: 2 pieces removed\n"
    );
    assert!(
        vectors(&folder, "remove kb doc")
            .stderr
            .contains("no piece of `doc`")
    );
    assert_eq!(
        vectors(&folder, "remove kb .").stderr,
        "ok: 2 pieces removed\n"
    );
    assert_eq!(stored(), Vec::<Value>::new());
}

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn it_keeps_pgvector_in_step_with_files() {
    keeps_a_store_in_step_with_files(pgvector().await.0);
}

#[test]
#[ignore = "needs Chroma"]
fn it_keeps_chroma_in_step_with_files() {
    keeps_a_store_in_step_with_files(chroma());
}

#[test]
fn a_store_in_memory_and_an_unknown_one_are_refused() {
    let resources = resources(json!({"provider": "memory"}), served_by(&word_counter(8)));
    let folder = Folder::with(&[("resources.yaml", &resources), ("a.md", "Text.")]);
    for (arguments, words) in [
        ("add kb a.md", "keeps nothing"),
        ("add kc a.md", "did you mean `kb`?"),
    ] {
        let refused = vectors(&folder, arguments);
        assert!(
            refused.code == 1 && refused.stderr.contains(words),
            "{refused:?}"
        );
    }
}

#[test]
#[cfg(not(feature = "local-embeddings"))]
fn a_tool_that_this_build_cannot_run_is_reported_and_not_listed() {
    let resources = resources(
        json!({"provider": "memory"}),
        json!({"provider": "local", "model": "some/model"}),
    );
    let flow =
        "{name: look, description: Looks., nodes: [{name: a, type: search, inputs: {query: tea}}]}";
    let tools = format!("{TOOLS}\nflows: [look.yaml]");
    let folder = Folder::with(&[
        ("tools.yaml", &tools),
        ("resources.yaml", &resources),
        ("look.yaml", flow),
    ]);
    let validated = run(toolwright!(folder, "tools", "validate", "--strict"));
    for words in [
        "cannot run `search`",
        "tools.yaml:1:30",
        "cannot run `look`",
        "--features local-embeddings",
    ] {
        assert!(
            validated.code == 0 && validated.stderr.contains(words),
            "{validated:?}"
        );
    }
    assert_eq!(
        run(toolwright!(folder, "tools", "list", "--format", "json")).json(),
        json!([])
    );

    let list = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": {"_meta": {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    }}});
    folder.write("list.json", format!("{list}\n"));
    let request = std::fs::File::open(folder.path("list.json")).unwrap();
    let served = run(toolwright!(folder, "mcp", "--no-flows").stdin(request));
    assert_eq!(served.json()["result"]["tools"], json!([]));
}
