//! Bad input leaves the server serving, and it touches nothing that is not its own.

use std::net::TcpListener;

use serde_json::json;
use toolwright_tests::editor::{CURSOR, position_after};
use toolwright_tests::scratch::repository;

use crate::{FLOW, RESOURCES, TOOLS, editor_in, hover, shop, with_node, with_sql, with_tool};

#[test]
fn a_malformed_message_is_skipped_and_not_quoted() {
    let folder = shop();
    let mut editor = editor_in(&folder);
    let framed = |body: &[u8]| {
        [
            format!("Content-Length: {}\r\n\r\n", body.len()).as_bytes(),
            body,
        ]
        .concat()
    };
    let malformed = [
        framed(b"{\"password\": \"hunter2"),
        framed(b"[]"),
        framed(b"\xff\xfe"),
        framed("[".repeat(100_000).as_bytes()),
        framed(br#"{"method": "textDocument/didOpen", "params": {"textDocument": 7}}"#),
        b"no header at all".to_vec(),
        b"Content-Length: many\r\n\r\n{}".to_vec(),
        b"Content-Length: 99999999999999\r\n\r\n{}".to_vec(),
        b"Content-Length: 2\r\n\r\n{\"id\": 1}".to_vec(),
        vec![b'x'; 1 << 20],
    ];
    for bytes in malformed {
        editor.send_bytes(&bytes);
        assert!(
            hover(
                &mut editor,
                "tools.yaml",
                &TOOLS.replace("status", "sta‸tus")
            )
            .contains("TEXT")
        );
    }
    assert!(
        editor.log.len() >= 4 && !editor.log.concat().contains("hunter2"),
        "{:?}",
        editor.log
    );

    assert_eq!(
        editor.exchange("textDocument/hover", json!({"position": "here"}))["error"]["code"],
        -32602
    );
    assert_eq!(
        editor.exchange("textDocument/rename", json!({}))["error"]["code"],
        -32601
    );
    for uri in [
        editor.uri("tools.yaml"),
        editor.uri("unopened.yaml"),
        "untitled:1".to_owned(),
    ] {
        let params =
            json!({"textDocument": {"uri": uri}, "position": {"line": 999, "character": 999}});
        assert_eq!(editor.request("textDocument/hover", params), json!(null));
    }
}

#[test]
fn a_huge_file_and_a_path_that_is_no_file_get_an_error() {
    let folder = shop();
    let mut editor = editor_in(&folder);
    editor.set("tools.yaml", &"# padding\n".repeat(1_700_000));
    let message = editor.diagnostics("tools.yaml")[0]["message"].to_string();
    assert!(
        message.contains("larger than the limit of 16 MiB"),
        "{message}"
    );
    editor.close("tools.yaml");

    editor.set(
        "tools.yaml",
        &with_tool("sql", "datasource: shop\nsql_file: /dev/stdin"),
    );
    editor.wait_for("tools.yaml", &["/dev/stdin"]);
}

#[test]
fn no_request_fails_wherever_a_file_is_cut_or_the_cursor_is() {
    let folder = shop();
    let mut editor = editor_in(&folder);
    let nested = "WITH a(x) AS (SELECT '🦀') SELECT (SELECT max(o.id) FROM orders o), u.* FROM users u, a WHERE u.id IN (:ids)";
    let says = with_node(
        "type: Answer\ninputs: {text: \"{% for r in orders.rows %}é{{ r.id | string }}{% endfor %}\"}",
    );
    let ledger = std::fs::read_to_string(repository().join("examples/ledger/tools.yaml")).unwrap();
    let files = [
        ("tools.yaml", with_sql(nested)),
        ("tools.yaml", ledger),
        ("flows/report.yaml", says),
        ("flows/report.yaml", FLOW.to_owned()),
        ("resources.yaml", RESOURCES.to_owned()),
    ];
    let mut random = fastrand::Rng::with_seed(7);
    let rounds = std::env::var("PROPTEST_CASES").map_or(30, |cases| cases.parse().unwrap());
    for (name, text) in &files {
        for _ in 0..rounds {
            let start = text.floor_char_boundary(random.usize(..text.len()));
            let end = text.floor_char_boundary(start + [0, 1, 9, text.len()][random.usize(..4)]);
            let typed = ["", "", "(", "\"", ".", ": ", "{{", "\n", "- "][random.usize(..9)];
            let marked = format!("{}{typed}{CURSOR}{}", &text[..start], &text[end..]);
            for method in ["completion", "hover"] {
                editor.ask(method, name, &marked);
            }
            let document = json!({"uri": editor.uri(name)});
            let range = json!({"start": position_after(&text[..start]), "end": position_after(&text[..end])});
            editor.request(
                "textDocument/documentSymbol",
                json!({"textDocument": document}),
            );
            editor.request(
                "textDocument/codeAction",
                json!({"textDocument": document, "range": range, "context": {"diagnostics": []}}),
            );
            assert_eq!(editor.log, [""; 0], "{marked}");
        }
        editor.close(name);
    }
}

#[test]
fn it_connects_to_no_server_starts_no_program_and_writes_no_file() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap();
    let folder = shop();
    let made = folder.path("made").display().to_string();
    folder.write(
        "copy.sql",
        format!("CREATE TABLE t (a);\nVACUUM INTO '{made}';"),
    );
    folder.write(
        "resources.yaml",
        format!(
            "\
datasources:
  shop: {{url: 'postgres://user@{address}/shop', lock: toolwright.lock}}
  file: {{url: 'sqlite:new.db'}}
  copy: {{url: 'sqlite::memory:', schema: copy.sql}}
apis:
  carrier: {{openapi: carrier.yaml, url: 'http://{address}'}}
mcp_servers:
  local: {{command: touch, args: ['{made}'], lock: toolwright.lock}}
  remote: {{url: 'http://{address}/mcp'}}
"
        ),
    );
    let listing = || {
        let mut names: Vec<_> = folder
            .path("")
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().file_name())
            .collect();
        names.sort();
        names
    };
    let before = listing();
    let mut editor = editor_in(&folder);
    let more = "  - {type: mcp, name: a, server: local}\n  - {type: mcp, name: b, server: remote}\n  \
                - {type: sql, name: c, description: d, datasource: file, sql: SELECT ‸ FROM t}";
    editor.ask("completion", "tools.yaml", &format!("{TOOLS}{more}"));
    editor.ask(
        "hover",
        "tools.yaml",
        &format!(
            "{}{}",
            TOOLS.replace("status", "sta‸tus"),
            more.replace(CURSOR, "a")
        ),
    );
    assert!(!editor.diagnostics("tools.yaml").is_empty());
    assert!(listener.accept().is_err());
    assert_eq!(listing(), before);
}

#[test]
fn the_exit_code_says_whether_a_shutdown_came_first() {
    let folder = shop();
    let mut editor = editor_in(&folder);
    editor.request("shutdown", json!(null));
    assert_eq!(
        editor.exchange("textDocument/hover", json!({}))["error"]["code"],
        -32600
    );
    editor.notify("exit", json!(null));
    assert_eq!(editor.process.exit_code(), Some(0));

    let mut editor = editor_in(&folder);
    drop(editor.process.0.stdin.take());
    assert_eq!(editor.process.exit_code(), Some(1));
}
