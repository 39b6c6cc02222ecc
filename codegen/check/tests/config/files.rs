//! Files on disk, as people save and arrange them.

use std::path::Path;

use serde_json::json;
use toolwright_check::{Checked, Input};

use crate::{accepted, only_message};

const TOOLS: &str = "# 工具\ntools:\n  - type: vector\n    name: search\n    description: |\n      Café 🔍\n      two lines\n    store: kb\n";
const RESOURCES: &str = "vectorstores:\n  kb:\n    documents: data/kb.jsonl\n";
const DOCUMENTS: &str =
    "{\"id\": 7, \"text\": \"é\", \"metadata\": {\"n\": 1}}\n\n{\"text\": \"b\"}\n";

fn check_in(folder: &Path, first: &str, files: &[(&str, &[u8])]) -> Checked {
    for (name, bytes) in files {
        std::fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
        std::fs::write(folder.join(name), bytes).unwrap();
    }
    toolwright_check::check(&Input {
        tools: vec![folder.join(first)],
        ..Input::default()
    })
}

fn check(first: &str, files: &[(&str, &[u8])]) -> Checked {
    check_in(tempfile::tempdir().unwrap().path(), first, files)
}

fn saved(save: impl Fn(&str) -> Vec<u8>) -> Checked {
    let [tools, resources, documents] = [TOOLS, RESOURCES, DOCUMENTS].map(save);
    check(
        "tools.yaml",
        &[
            ("tools.yaml", &tools),
            ("resources.yaml", &resources),
            ("data/kb.jsonl", &documents),
        ],
    )
}

const MARK: &str = "\u{feff}";

type Encode = fn(&str) -> Vec<u8>;

fn utf16_le(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn utf16_be(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_be_bytes).collect()
}

fn utf32_le(text: &str) -> Vec<u8> {
    text.chars()
        .map(u32::from)
        .flat_map(u32::to_le_bytes)
        .collect()
}

fn utf32_be(text: &str) -> Vec<u8> {
    text.chars()
        .map(u32::from)
        .flat_map(u32::to_be_bytes)
        .collect()
}

#[test]
fn every_known_encoding_and_line_end_gives_the_clean_file_s_result() {
    let clean = accepted(saved(|text| text.into()));
    assert_eq!(clean.tools[0].signature.description, "Café 🔍\ntwo lines");
    let documents =
        json!([{"id": "7", "text": "é", "metadata": {"n": 1}}, {"id": "2", "text": "b"}]);
    assert_eq!(
        json!(clean.resources.vectorstores["kb"].documents),
        documents
    );
    let encodings: [(Encode, &str); 4] = [
        (|text| text.into(), ""),
        (|text| text.into(), MARK),
        (utf16_le, MARK),
        (utf16_be, MARK),
    ];
    for (encode, mark) in encodings {
        for end in ["\n", "\r\n", "\r"] {
            let save =
                |text: &str| encode(&format!("{mark}{}", text.trim_end().replace('\n', end)));
            assert_eq!(accepted(saved(save)), clean);
        }
    }
}

#[test]
fn utf_32_and_unmarked_utf_16_are_refused_without_showing_a_secret() {
    let encodings: [(Encode, &str); 6] = [
        (utf16_le, ""),
        (utf16_be, ""),
        (utf32_le, ""),
        (utf32_be, ""),
        // This mark starts as that of UTF-16 does.
        (utf32_le, MARK),
        (utf32_be, MARK),
    ];
    for (encode, mark) in encodings {
        // ASCII alone is valid UTF-8 in each of these encodings.
        for text in [TOOLS, "password: hunter2\n"] {
            let checked = check(
                "tools.yaml",
                &[("tools.yaml", &encode(&format!("{mark}{text}")))],
            );
            assert!(only_message(&checked).ends_with("save it as UTF-8"));
            let shown = checked.report.to_string().replace('\0', "");
            assert!(
                shown.contains("tools.yaml") && !shown.contains("hunter2"),
                "{shown}"
            );
        }
    }
}

#[test]
fn utf_16_that_is_cut_short_is_refused() {
    let mut bytes = utf16_le(&format!("{MARK}{TOOLS}"));
    bytes.pop();
    let checked = check("tools.yaml", &[("tools.yaml", &bytes)]);
    assert_eq!(
        only_message(&checked),
        "the text is not valid UTF-16LE; save it as UTF-8"
    );
}

#[test]
fn a_legacy_encoding_is_refused_at_its_first_foreign_byte() {
    let checked = check("tools.yaml", &[("tools.yaml", b"tools:\n# caf\xe9\n")]);
    assert_eq!(
        only_message(&checked),
        "the text is not valid UTF-8; save it as UTF-8"
    );
    assert!(
        checked.report.diagnostics()[0]
            .span()
            .unwrap()
            .to_string()
            .ends_with("tools.yaml:2:6")
    );
}

#[test]
fn json_is_read_as_json() {
    let tool = r#"{"type": "native", "name": "t", "description": "\ud83d\udd0d\/", "module": "m", "function": "f"}"#;
    let file = format!("{{\n\t\"$schema\": \"s.json\", \"tools\": [{tool}]}}");
    assert_eq!(
        accepted(check("t.json", &[("t.json", file.as_bytes())])).tools[0]
            .signature
            .description,
        "🔍/"
    );
    let cases = [
        ("{\n\"tools\": [],\n}", "invalid JSON: trailing comma", 3),
        (
            "{\"tools\": [],\n\"tools\": []}",
            "the key `tools` is given twice",
            2,
        ),
        (
            "{\n\"tools\": [\n",
            "invalid JSON: EOF while parsing a list",
            2,
        ),
    ];
    for (text, message, line) in cases {
        let checked = check("t.json", &[("t.json", text.as_bytes())]);
        assert_eq!(
            (
                only_message(&checked),
                checked.report.diagnostics()[0].span().unwrap().line()
            ),
            (message, line)
        );
    }
}

#[test]
fn a_folder_gives_its_tools_files_in_order_and_is_watched_with_them() {
    let folder = tempfile::tempdir().unwrap();
    let other = TOOLS.replace("search", "other");
    let files: [(&str, &[u8]); 6] = [
        ("all/b.YML", TOOLS.as_bytes()),
        ("all/a/z.yaml", other.as_bytes()),
        ("all/resources.yaml", RESOURCES.as_bytes()),
        ("all/data/kb.jsonl", DOCUMENTS.as_bytes()),
        ("all/._b.yaml", b"\0\x05"),
        ("all/README.md", b"# Tools"),
    ];
    let checked = check_in(folder.path(), "all", &files);
    let watched = [
        "all",
        "all/a/z.yaml",
        "all/b.YML",
        "all/data/kb.jsonl",
        "all/resources.yaml",
    ];
    assert_eq!(
        checked.watched,
        watched.map(|name| folder.path().join(name))
    );
    let names: Vec<_> = accepted(checked)
        .tools
        .into_iter()
        .map(|tool| tool.signature.name)
        .collect();
    assert_eq!(names, ["other", "search"]);
}

#[test]
fn a_missing_file_is_named_with_its_nearest_neighbour_and_not_watched() {
    let checked = check("tools.yaml", &[("tools.yml", b"")]);
    assert!(only_message(&checked).starts_with("there is no file `"));
    assert_eq!(
        checked.report.diagnostics()[0].help_text(),
        Some("did you mean `tools.yml`?")
    );
    assert!(checked.watched.is_empty());
}

#[test]
fn a_faulty_document_is_reported_on_its_line() {
    let cases = [
        (
            "{\"text\": \"a\"}\n{\"text\": }",
            "invalid JSON: expected value",
            2,
        ),
        (
            "{\"id\": 1, \"text\": \"a\"}\n\n{\"id\": \"1\", \"text\": \"b\"}",
            "two documents have the id `1`",
            3,
        ),
        (
            "{\"content\": \"a\"}",
            "unknown key `content` in a document",
            1,
        ),
        (
            "{\"text\": \" \"}",
            "a document's `text` cannot be empty",
            1,
        ),
        (
            "[\n{\"text\": \"a\"},\n{\"text\": \"b\"}\n]",
            "a documents file is JSON Lines",
            1,
        ),
    ];
    for (documents, message, line) in cases {
        let checked = saved(|text| if text == DOCUMENTS { documents } else { text }.into());
        assert_eq!(
            (
                only_message(&checked),
                checked.report.diagnostics()[0].span().unwrap().line()
            ),
            (message, line)
        );
    }
}

#[test]
fn a_filter_that_matches_none_of_the_store_s_documents_draws_a_warning() {
    let documents = r#"{"text": "a", "metadata": {"year": 2020, "kind": "faq"}}"#;
    for (keys, words) in [
        (
            "filter: {yaer: 2020}",
            Some("no document of the store has the metadata `yaer`"),
        ),
        (
            "filter: {year: '{y}'}",
            Some("the documents' `year` is a number, which no string equals"),
        ),
        (
            "filter: {year: '{y}', kind: '{sort}', owner: me}\n    params: {y: int}",
            None,
        ),
    ] {
        let tools = format!("{TOOLS}    {keys}\n");
        let files = [
            ("tools.yaml", &*tools),
            ("resources.yaml", RESOURCES),
            ("data/kb.jsonl", documents),
        ];
        let checked = check(
            "tools.yaml",
            &files.map(|(name, text)| (name, text.as_bytes())),
        );
        assert_eq!(
            checked
                .report
                .diagnostics()
                .first()
                .map(|warning| warning.message()),
            words,
            "{keys}"
        );
    }
}
