//! `--env-file`, and mistakes that are hard to see: a dead proxy, and a space that is none.

use serde_json::json;
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::private_server::free_port;
use toolwright_tests::server::{Reply, Server};
use toolwright_tests::toolwright;

const TOOLS: &str = "tools: [{type: http, name: get, description: d, url: '${SHOP_URL}/${SHOP_PATH}'}]";

#[test]
fn an_env_file_fills_in_the_variables_that_are_not_set() {
    let server = Server::start(|sent| Reply::json(json!(sent.target)));
    let variables = format!(
        "\u{feff}export SHOP_URL={}\r\n# a $comment\r\nA_B='f$i'\r\nSHOP_PATH=${{A_B}}\\$le\r\n",
        server.url()
    );
    let wrong = "A='secret= b\n'\nKEY=secret= b\n";
    let folder = Folder::with(&[
        ("tools.yaml", TOOLS),
        ("a.env", &variables),
        ("b.env", wrong),
        ("e.env", "A=1\nKEY=secret$cd\n"),
        ("f.env", "KEY=\"secret$\""),
        ("d.env", "A=1\nKEY='secret\nB=2\n"),
    ]);
    assert_eq!(run(toolwright!(folder, "tools", "call", "get", "--env-file", "a.env")).json(), "/f$i$le");
    let set = run(toolwright!(folder, "--env-file", "a.env", "tools", "call", "get").env("SHOP_PATH", "set"));
    assert_eq!(set.json(), "/set");
    for (file, words) in [
        ("b.env", "line 3 of `b.env` is not `NAME=VALUE`"),
        ("d.env", "line 2 of `d.env`"),
        ("e.env", "line 2 of `e.env`"),
        ("f.env", "line 1 of `f.env`"),
        ("c.env", "cannot read `c.env`"),
    ] {
        let ran = run(toolwright!(folder, "tools", "list", "--env-file", file));
        assert!(ran.code == 1 && ran.stderr.contains(words) && !ran.stderr.contains("secret"), "{ran:?}");
    }
}

#[test]
fn a_dead_proxy_is_named_without_its_password() {
    let (folder, server) = (Folder::with(&[("tools.yaml", TOOLS)]), Server::replying([Reply::empty(204)]));
    let proxy = format!("localhost:{}", free_port());
    let mut call = folder.command(env!("CARGO_BIN_EXE_toolwright-under-test"));
    call.args(["tools", "call", "get"]).env("SHOP_URL", server.url()).env("SHOP_PATH", "a");
    call.env_remove("NO_PROXY").env_remove("no_proxy").env("HTTP_PROXY", format!("http://me:secret@{proxy}"));
    let ran = run(&mut call);
    assert!(
        ran.stderr.contains(&format!("through the proxy {proxy}")) && !ran.stderr.contains("secret"),
        "{ran:?}"
    );
}

#[test]
fn a_no_break_space_in_sql_is_pointed_at_unless_it_is_text() {
    for (sql, is_valid) in [("SELECT\u{a0}1 AS n", false), ("SELECT 'a\u{a0}b' AS n", true)] {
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
        (TABLE, "SELECT id FROM t WHERE id = :id\u{a0}", Some("a.sql:1:32")),
        ("CREATE TABLE t (id INTEGER,\n\u{a0} note TEXT);", "SELECT id FROM t", Some("schema.sql:2:1")),
    ] {
        let folder = Folder::with(&[
            ("tools.yaml", "tools: [{type: sql, name: a, description: d, datasource: db, sql_file: a.sql}]"),
            ("resources.yaml", "datasources: {db: {url: 'sqlite::memory:', schema: schema.sql}}"),
            ("schema.sql", schema),
            ("a.sql", sql),
        ]);
        let ran = run(toolwright!(folder, "tools", "validate"));
        assert_eq!(ran.code, 0, "{ran:?}");
        assert_eq!(ran.stderr.contains("warning: this is a no-break space"), place.is_some(), "{ran:?}");
        assert!(place.is_none_or(|place| ran.stderr.contains(place)), "{ran:?}");
    }
}
