//! `--env-file`, an empty token, and mistakes that are hard to see: a dead proxy, and a space that is none.

use serde_json::json;
use toolwright_tests::folder::{Folder, Ran, run};
use toolwright_tests::private_server::free_port;
use toolwright_tests::server::{Reply, Server};
use toolwright_tests::toolwright;

const TOOLS: &str =
    "tools: [{type: http, name: get, description: d, url: '${SHOP_URL}/${SHOP_PATH}'}]";

/// The value that `V` has in a command that is given this env file, with `SET=yes` and `EMPTY=` in its environment.
fn value_of_v(file: impl AsRef<[u8]>) -> Ran {
    let server = Server::start(|sent| Reply::json(sent.json()["v"].clone()));
    let tools = format!(
        "tools: [{{type: http, name: v, description: d, method: POST, url: '{}', body: {{v: '${{V}}'}}}}]",
        server.url()
    );
    let folder = Folder::with(&[("tools.yaml", &tools)]);
    folder.write("a.env", file);
    run(
        toolwright!(folder, "tools", "call", "v", "--env-file", "a.env")
            .env("SET", "yes")
            .env("EMPTY", ""),
    )
}

#[test]
fn an_env_file_fills_in_the_variables_that_are_not_set() {
    let server = Server::start(|sent| Reply::json(json!(sent.target)));
    let variables = format!(
        "SHOP_URL={}\nSHOP_PATH=${{ONLY_SET_ELSEWHERE}}",
        server.url()
    );
    let folder = Folder::with(&[("tools.yaml", TOOLS), ("a.env", &variables)]);
    let set = run(
        toolwright!(folder, "--env-file", "a.env", "tools", "call", "get").env("SHOP_PATH", "set"),
    );
    assert_eq!(set.json(), "/set");
    let missing = run(toolwright!(folder, "tools", "list", "--env-file", "c.env"));
    assert!(
        missing.code == 1 && missing.stderr.contains("cannot read `c.env`"),
        "{missing:?}"
    );
}

#[test]
fn variables_in_an_env_file_mean_what_they_mean_in_resources() {
    for (file, expected) in [
        ("V=${SET}", "yes"),
        ("V=${SET:-default}", "yes"),
        ("V=\"${UNSET:-a default}\"", "a default"),
        ("V=${EMPTY:-sqlite::memory:}", "sqlite::memory:"),
        ("V=a${EMPTY}${UNSET:-}b", "ab"),
        ("V=$${SET}", "${SET}"),
        ("V='${SET} $x \\n'", "${SET} $x \\n"),
        ("A_B='f$i'\nV=${A_B}\\$le", "f$i$le"),
        ("V=\"\\${SET} \\\\${SET}\"", "${SET} \\yes"),
        ("A='${SET}'\nV=${A}", "${SET}"),
        ("SET=no\nV=${SET}", "yes"),
        ("V=first\nV=last", "last"),
        ("A=1\nV=${A}\nA=2\nV=${V}${A}", "12"),
    ] {
        assert_eq!(value_of_v(file).json(), expected, "{file}");
    }
}

#[test]
fn an_env_file_is_read_as_people_save_it() {
    for (file, expected) in [
        ("\u{feff}export V=é\r\n# a $comment\r\n", "é"),
        ("A=1\rV=2\r", "2"),
        ("\n  V = two words  # a comment\n\n", "two words"),
        ("V=a#b=c", "a#b=c"),
        ("V=\"a\r\nb\\n\\\"c\\\" # d\" # e\r\nW=1", "a\nb\n\"c\" # d"),
        ("V='a\nb'", "a\nb"),
        ("V=C:\\new\\tools", "C:\\new\\tools"),
        ("V={\"a\": 1}", "{\"a\": 1}"),
        ("V=", ""),
    ] {
        assert_eq!(value_of_v(file).json(), expected, "{file}");
    }
    let of_powershell: Vec<_> = "\u{feff}V=é\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert_eq!(value_of_v(of_powershell).json(), "é");
}

#[test]
fn a_mistake_in_an_env_file_is_named_with_its_line_and_no_value() {
    for (file, words) in [
        (
            "A='secret\n'\nV=secret${UNSET}",
            "line 3 of `a.env`: the environment variable `UNSET` is not set",
        ),
        (
            "V=${LATER}\nLATER=secret",
            "line 1 of `a.env`: the environment variable `LATER`",
        ),
        (
            "A=1\nV='secret\nB=2\n",
            "line 2 of `a.env`: it is not `NAME=VALUE`",
        ),
        ("A=1\nsecret\n", "line 2 of `a.env`: it is not `NAME=VALUE`"),
        ("V: secret", "line 1 of `a.env`: it is not `NAME=VALUE`"),
        ("V=\"a\"secret", "line 1 of `a.env`: it is not `NAME=VALUE`"),
        (
            "A=1\nV=secret$cd\n",
            "line 2 of `a.env`: write a variable as `${NAME}`",
        ),
        (
            "V=\"secret$\"",
            "line 1 of `a.env`: write a variable as `${NAME}`",
        ),
        ("V=${SET:?secret}", "line 1 of `a.env`: a variable's name"),
        (
            "V=${secret",
            "line 1 of `a.env`: this variable has no closing",
        ),
        ("V=secret\0", "line 1 of `a.env`"),
    ] {
        let ran = value_of_v(file);
        assert!(
            ran.code == 1 && ran.stderr.contains(words) && !ran.stderr.contains("secret"),
            "{file}: {ran:?}"
        );
    }
}

#[test]
fn the_file_of_an_option_in_another_encoding_is_refused() {
    let unmarked_utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let files: [(&str, &str, Vec<u8>); 4] = [
        ("--env-file", "given", unmarked_utf16("V=secret")),
        ("--env-file", "given", b"V=secr\xe8te".to_vec()),
        ("--args", "@given", unmarked_utf16("{\"v\": \"secret\"}")),
        ("--args", "@given", b"{\"v\": \"secr\xe8te\"}".to_vec()),
    ];
    let folder = Folder::with(&[("tools.yaml", TOOLS)]);
    for (option, value, bytes) in files {
        folder.write("given", bytes);
        let ran = run(toolwright!(folder, "tools", "call", "get", option, value));
        let says_what_to_do =
            ran.stderr.contains("`given`") && ran.stderr.contains("save it as UTF-8");
        assert!(
            ran.code == 1 && says_what_to_do && !ran.stderr.contains("secr"),
            "{ran:?}"
        );
    }
}

#[test]
fn neither_server_starts_with_an_empty_token() {
    let folder = Folder::with(&[
        ("tools.yaml", TOOLS),
        ("flow.yaml", "nodes: [{name: a, type: get}]"),
        ("a.env", "TOOLWRIGHT_TOKEN=${UNSET:-}"),
    ]);
    for server in [
        &["mcp"][..],
        &["mcp", "--allow-unauthenticated"],
        &["flow", "serve", "flow.yaml"],
    ] {
        let command = || {
            let mut command = folder.command(env!("CARGO_BIN_EXE_toolwright-under-test"));
            command.args(server).args(["--http", "0"]);
            command
        };
        for ran in [
            run(command().env("TOOLWRIGHT_TOKEN", "")),
            run(command().env("TOOLWRIGHT_TOKEN", " \n")),
            run(command().args(["--env-file", "a.env"])),
        ] {
            assert!(
                ran.code == 1 && ran.stderr.contains("Give TOOLWRIGHT_TOKEN a value"),
                "{server:?}: {ran:?}"
            );
        }
    }
}

#[tokio::test]
async fn a_program_cannot_bind_with_an_empty_token() {
    let bound = toolwright::server::HttpOptions::new()
        .token(" ")
        .bind_until("0", async {})
        .await;
    assert!(bound.unwrap_err().message().contains("token is empty"));
}

#[test]
fn a_dead_proxy_is_named_without_its_password() {
    let (folder, server) = (
        Folder::with(&[("tools.yaml", TOOLS)]),
        Server::replying([Reply::empty(204)]),
    );
    let proxy = format!("localhost:{}", free_port());
    let mut call = folder.command(env!("CARGO_BIN_EXE_toolwright-under-test"));
    call.args(["tools", "call", "get"])
        .env("SHOP_URL", server.url())
        .env("SHOP_PATH", "a");
    call.env_remove("NO_PROXY")
        .env_remove("no_proxy")
        .env("HTTP_PROXY", format!("http://me:secret@{proxy}"));
    let ran = run(&mut call);
    assert!(
        ran.stderr.contains(&format!("through the proxy {proxy}"))
            && !ran.stderr.contains("secret"),
        "{ran:?}"
    );
}

#[test]
fn a_no_break_space_in_sql_is_pointed_at_unless_it_is_text() {
    for (sql, is_valid) in [
        ("SELECT\u{a0}1 AS n", false),
        ("SELECT 'a\u{a0}b' AS n", true),
    ] {
        let tools = format!(
            "tools: [{{type: sql, name: a, description: d, url: 'sqlite::memory:', sql: \"{sql}\"}}]"
        );
        let folder = Folder::with(&[("tools.yaml", &tools)]);
        let ran = run(toolwright!(folder, "tools", "validate"));
        assert_eq!(
            (ran.code == 0, ran.stderr.contains("a no-break space")),
            (is_valid, !is_valid),
            "{ran:?}"
        );
    }
}

#[test]
fn a_no_break_space_that_makes_a_valid_name_is_a_warning_at_its_place() {
    const TABLE: &str = "CREATE TABLE t (id INTEGER, note TEXT DEFAULT 'a\u{a0}b');";
    for (schema, sql, place) in [
        (TABLE, "SELECT id FROM t", None),
        (TABLE, "SELECT id AS\u{a0}n FROM t", Some("a.sql:1:13")),
        (
            TABLE,
            "SELECT id FROM t WHERE id = :id\u{a0}",
            Some("a.sql:1:32"),
        ),
        (
            "CREATE TABLE t (id INTEGER,\n\u{a0} note TEXT);",
            "SELECT id FROM t",
            Some("schema.sql:2:1"),
        ),
    ] {
        let folder = Folder::with(&[
            (
                "tools.yaml",
                "tools: [{type: sql, name: a, description: d, datasource: db, sql_file: a.sql}]",
            ),
            (
                "resources.yaml",
                "datasources: {db: {url: 'sqlite::memory:', schema: schema.sql}}",
            ),
            ("schema.sql", schema),
            ("a.sql", sql),
        ]);
        let ran = run(toolwright!(folder, "tools", "validate"));
        assert_eq!(ran.code, 0, "{ran:?}");
        assert_eq!(
            ran.stderr.contains("warning: this is a no-break space"),
            place.is_some(),
            "{ran:?}"
        );
        assert!(
            place.is_none_or(|place| ran.stderr.contains(place)),
            "{ran:?}"
        );
    }
}
