//! Which files a command reads.

use toolwright_tests::folder::{Folder, run};
use toolwright_tests::toolwright;

#[test]
fn an_option_comes_before_a_variable_and_that_before_the_default() {
    let folder = Folder::with(&[]);
    for name in ["tools", "plaita", "own", "option"] {
        folder.write(
            &format!("{name}.yaml"),
            format!("tools: [{{type: native, name: {name}, module: m, function: f}}]"),
        );
    }
    let (plaita, own) = (
        ("PLAITA_TOOLS", "plaita.yaml"),
        ("TOOLWRIGHT_TOOLS", "own.yaml"),
    );
    let cases: [(&[_], &[_], _); 7] = [
        (&[], &[], "TOOLS()\n"),
        (&[plaita], &[], "PLAITA()\n"),
        (&[plaita, ("TOOLWRIGHT_TOOLS", "")], &[], "PLAITA()\n"),
        (&[plaita, own], &[], "OWN()\n"),
        (&[own], &["--tools", "option.yaml"], "OPTION()\n"),
        (&[own], &["option.yaml"], "OPTION()\n"),
        (
            &[],
            &["option.yaml", "--tools", "own.yaml"],
            "OPTION()\nOWN()\n",
        ),
    ];
    for (variables, arguments, listed) in cases {
        let ran = run(toolwright!(folder, "tools", "list", "--format=code")
            .envs(variables.iter().copied())
            .args(arguments));
        assert_eq!(ran.stdout, listed, "{variables:?} {arguments:?}");
    }
}

#[test]
fn resources_are_those_beside_the_tools_unless_others_are_named() {
    let tools = "tools: [{type: vector, name: search, description: d, store: kb}]";
    let folder = Folder::with(&[
        ("a/tools.yaml", tools),
        ("a/resources.yaml", ""),
        ("resources.yaml", ""),
    ]);
    ["plaita.yaml", "own.yaml", "option.yaml"]
        .iter()
        .for_each(|name| folder.write(name, ""));
    let (plaita, own) = (
        ("PLAITA_RESOURCES", "plaita.yaml"),
        ("TOOLWRIGHT_RESOURCES", "own.yaml"),
    );
    let cases: [(&[_], &[_], _); 4] = [
        (&[], &[], "a/resources.yaml"),
        (&[plaita], &[], "plaita.yaml"),
        (&[plaita, own], &[], "own.yaml"),
        (&[own], &["--resources", "option.yaml"], "option.yaml"),
    ];
    for (variables, arguments, file) in cases {
        let ran = run(toolwright!(folder, "tools", "validate", "a/tools.yaml")
            .envs(variables.iter().copied())
            .args(arguments));
        assert!(
            ran.stderr.contains(&format!("declare it in {file}\n")),
            "{ran:?}"
        );
    }
}

#[test]
fn a_missing_file_is_a_fault_that_names_it() {
    let folder = Folder::with(&[("empty.yaml", "")]);
    for (arguments, file) in [
        (&[][..], "tools.yaml"),
        (&["empty.yaml", "--resources", "r.yaml"], "r.yaml"),
    ] {
        let ran = run(toolwright!(folder, "tools", "list").args(arguments));
        assert!(
            ran.code == 1 && ran.stderr.contains(&format!("there is no file `{file}`")),
            "{ran:?}"
        );
    }
}

#[test]
fn files_as_plaita_ai_takes_them_load_with_warnings_at_most() {
    let tools = "tools:
      - {type: vector, name: search, description: d, store: docs}
      - {type: http, name: send, description: d, url: 'http://127.0.0.1:9/', method: POST,
         content_type: application/x-www-form-urlencoded, params: {n: {type: int, required: true, default: 1}}}";
    let resources = "vectorstores: {docs: {provider: chroma, collection: docs, embedding: a-model}}\n\
                     mcp_servers: {other: {url: 'http://127.0.0.1:9/sse', transport: sse}}";
    let folder = Folder::with(&[("tools.yaml", tools), ("resources.yaml", resources)]);
    let ran = run(toolwright!(folder, "tools", "validate"));
    assert!(ran.code == 0 && ran.stderr.contains("warning"), "{ran:?}");
}

#[test]
fn a_migration_may_end_and_reopen_its_runner_s_transaction() {
    let folder = Folder::with(&[
        (
            "tools.yaml",
            "tools: [{type: sql, name: all, description: d, datasource: db, sql: SELECT a FROM t}]",
        ),
        (
            "resources.yaml",
            "datasources: {db: {url: 'sqlite::memory:', schema: migrations}}",
        ),
        (
            "migrations/1_t.sql",
            "COMMIT; PRAGMA foreign_keys = 0; CREATE TABLE t (a INT); BEGIN TRANSACTION;",
        ),
        (
            "migrations/2_row.sql",
            "INSERT INTO t VALUES (1); END; BEGIN; INSERT INTO t VALUES (2);",
        ),
    ]);
    let rows = run(toolwright!(folder, "tools", "call", "all")).json()["rows"].take();
    assert_eq!(rows, serde_json::json!([{"a": 1}, {"a": 2}]));
}
