//! Each way in which a statement gets past a table's policies, at the check and at a call.

use serde_json::{Value, json};
use toolwright::{ErrorKind, Registry, ToolContext, Toolkit};
use toolwright_check::Level;
use toolwright_check::engine::lock::LockFile;
use toolwright_tests::database::{Database, Driver};
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::toolwright;

use self::Verdict::*;

#[derive(Clone, Copy)]
enum Verdict {
    Passes,
    /// The check warns of this function.
    Warned(&'static str),
    /// An error of the check with these words, and denied with them too.
    Refused(&'static str),
    /// Only a call can tell.
    Denied(&'static str),
}

const VIEW: &str = "the view `definer` is not `security_invoker`";

const CASES: &[(&str, Verdict)] = &[
    ("SELECT tenant FROM notes", Passes),
    ("SELECT tenant, definer FROM plain", Passes),
    ("SELECT tenant FROM over_plain", Passes),
    ("SELECT tenant FROM invoker_over_invoker", Passes),
    (
        "UPDATE invoker SET tenant = tenant RETURNING tenant",
        Passes,
    ),
    ("SELECT tenant FROM events", Passes),
    ("SELECT tenant FROM events_late", Passes),
    ("SELECT tenant FROM cats", Passes),
    ("SELECT own_notes() AS tenant", Passes),
    ("SELECT endless(2) AS tenant", Passes),
    ("SELECT tenant FROM over_function", Passes),
    ("SELECT tenant FROM triggered", Passes),
    ("SELECT tenant FROM ruled", Passes),
    ("INSERT INTO stamped VALUES ('a') RETURNING tenant", Passes),
    ("INSERT INTO remarked VALUES ('a') RETURNING tenant", Passes),
    (
        "SELECT after_remarks() AS tenant",
        Denied("reached from `after_remarks()`"),
    ),
    ("SELECT after_quotes() AS tenant", Denied(VIEW)),
    ("SELECT trusted_notes() AS tenant", Warned("trusted_notes")),
    ("SELECT tenant FROM definer", Refused(VIEW)),
    ("SELECT tenant FROM PUBLIC.Over_Definer", Refused(VIEW)),
    (
        "SELECT tenant FROM invoker_over_definer",
        Refused("reached from `invoker_over_definer`"),
    ),
    (
        "WITH c AS (SELECT (SELECT max(tenant) FROM definer) AS tenant) TABLE c",
        Refused(VIEW),
    ),
    ("SELECT d.tenant FROM plain, definer d", Refused(VIEW)),
    (
        "UPDATE definer SET tenant = tenant RETURNING tenant",
        Refused(VIEW),
    ),
    (r#"TABLE "Odd ""view""""#, Refused("security_invoker")),
    ("SELECT parsed_notes() AS tenant", Refused(VIEW)),
    (
        "SELECT tenant FROM stored",
        Refused("the materialized view `stored`"),
    ),
    (
        "SELECT tenant FROM events_first",
        Refused("`events_first` is a partition or child of `events`"),
    ),
    (
        "SELECT tenant FROM invoker_over_partition",
        Refused("`events_first` is a partition"),
    ),
    ("SELECT tenant FROM animals", Refused("child `cats`")),
    (
        "UPDATE ruled SET tenant = tenant RETURNING tenant",
        Refused("a rule on `ruled`"),
    ),
    (r#"TABLE U&"\0064efiner""#, Denied("row-level security")),
    ("SELECT viewed_notes() AS tenant", Denied(VIEW)),
    ("SELECT nested_notes() AS tenant", Denied(VIEW)),
    ("SELECT quoted_notes() AS tenant", Denied("two words")),
    ("SELECT p.last_tenant AS tenant FROM plain p", Denied(VIEW)),
    (
        "SELECT built_notes() AS tenant",
        Denied("all that its role may use"),
    ),
    (
        "SELECT query_to_xml('TABLE definer', false, false, '')::text AS tenant",
        Denied("all that its role"),
    ),
    (
        "SELECT tenant FROM stored_function",
        Denied("the materialized view `stored_function`"),
    ),
    (
        "INSERT INTO triggered VALUES ('a') RETURNING tenant",
        Denied(VIEW),
    ),
    (
        "SELECT tenant FROM stored_secrets",
        Denied("`hidden.secrets`"),
    ),
    ("CALL last_note(NULL)", Denied(VIEW)),
    // These give no rows, and come last because they do empty the tables.
    ("TRUNCATE notes", Refused("`TRUNCATE` empties `notes`")),
    (
        "TRUNCATE owners CASCADE",
        Refused("`TRUNCATE` empties `pets`"),
    ),
];

/// A folder whose tool `tN` has statement `N` on line `N + 2`, all of them locked.
fn locked(database: &Database, statements: &[&str]) -> Folder {
    let settings = "{app.tenant: {from: baggage.tenant}, role: reach_app}";
    let resources = format!(
        "datasources: {{db: {{url: '{}', lock: toolwright.lock, settings: {settings}}}}}",
        database.url
    );
    let folder = Folder::with(&[("resources.yaml", &resources)]);
    write_tools(&folder, statements, true);
    let ran = run(toolwright!(folder, "tools", "lock"));
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    folder
}

fn write_tools(folder: &Folder, statements: &[&str], bypasses: bool) {
    let mut text = "tools:\n".to_owned();
    for (n, sql) in statements.iter().enumerate() {
        let keys = format!("sql: {}, bypass_policies: {bypasses}", json!(sql));
        text += &format!("- {{type: sql, name: t{n}, description: d, datasource: db, {keys}}}\n");
    }
    folder.write("tools.yaml", text);
}

fn registry(folder: &Folder) -> Registry {
    let registry = Registry::new();
    registry.register(Toolkit::load(folder.path("tools.yaml"), None).unwrap());
    registry
}

/// Leaves the lock file only what version 1 had of relations, which is nothing.
fn make_version_1(folder: &Folder) {
    let mut file =
        LockFile::parse(&std::fs::read_to_string(folder.path("toolwright.lock")).unwrap()).unwrap();
    for entry in file
        .datasources
        .get_mut("db")
        .unwrap()
        .tools
        .values_mut()
        .flatten()
    {
        entry.answer.access = Default::default();
    }
    folder.write(
        "toolwright.lock",
        file.text().replace("version: 2", "version: 1"),
    );
}

fn statements() -> Vec<&'static str> {
    CASES.iter().map(|(sql, _)| *sql).collect()
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_call_is_denied_where_it_would_get_another_tenant_s_rows() {
    let database = Database::create(Driver::Postgres, include_str!("reach.sql")).await;
    let folder = locked(&database, &statements());
    let unguarded = registry(&folder);
    make_version_1(&folder);
    write_tools(&folder, &statements(), false);
    let guarded = registry(&folder);

    let cx = ToolContext::new().with_baggage("tenant", "a");
    for (n, (sql, verdict)) in CASES.iter().enumerate() {
        let tool = format!("t{n}");
        match (guarded.call(&tool, Value::Null, &cx).await, verdict) {
            (Ok(_), Passes | Warned(_)) => {}
            (Err(error), Refused(words) | Denied(words)) => {
                assert!(
                    error.kind() == ErrorKind::Denied && error.message().contains(words),
                    "{sql}: {error}"
                );
            }
            (outcome, _) => panic!("{sql}: {outcome:?}"),
        }
        // The server itself shows that the verdict is right.
        let result = unguarded.call(&tool, Value::Null, &cx).await.unwrap();
        if let Some(rows) = result["rows"].as_array() {
            let is_other =
                |row: &Value| row["tenant"] == "b" || row["tenant"].to_string().contains(">b<");
            assert_eq!(
                rows.iter().any(is_other),
                !matches!(verdict, Passes),
                "{sql}: {result}"
            );
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_check_reports_what_the_schema_shows() {
    let database = Database::create(Driver::Postgres, include_str!("reach.sql")).await;
    let folder = locked(&database, &statements());
    for (n, (sql, verdict)) in CASES.iter().enumerate() {
        let tool = json!({"type": "sql", "name": format!("t{n}"), "description": "d", "datasource": "db", "sql": sql});
        folder.write("tools.yaml", json!({"tools": [tool]}).to_string());
        let input = toolwright_check::Input {
            tools: vec![folder.path("tools.yaml")],
            ..Default::default()
        };
        let report = toolwright_check::check(&input).report;
        let mut told = report
            .diagnostics()
            .iter()
            .filter(|one| one.message().contains("row-level security"));
        match (told.next(), verdict) {
            (None, Passes | Denied(_)) => {}
            (Some(one), Warned(words))
                if one.level() == Level::Warning && one.message().contains(words) => {}
            (Some(one), Refused(words))
                if one.level() == Level::Error && one.message().contains(words) => {}
            _ => panic!("{sql}: {report}"),
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_lock_knows_a_common_table_from_a_view_and_notices_a_view_that_changes() {
    let database = Database::create(Driver::Postgres, include_str!("reach.sql")).await;
    let statements = ["WITH definer AS (TABLE invoker) TABLE definer"];
    let folder = locked(&database, &statements);
    write_tools(&folder, &statements, false);
    let cx = ToolContext::new().with_baggage("tenant", "a");
    let found = registry(&folder)
        .call("t0", Value::Null, &cx)
        .await
        .unwrap();
    assert_eq!(found["rows"], json!([{"tenant": "a"}]));

    database
        .run("ALTER VIEW invoker RESET (security_invoker)")
        .await;
    let error = registry(&folder)
        .call("t0", Value::Null, &cx)
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Denied);
    for options in [&["--check"][..], &[]] {
        let ran = run(toolwright!(folder, "tools", "lock").args(options));
        assert!(
            ran.code == 1 && ran.stderr.contains("`invoker` is not `security_invoker`"),
            "{ran:?}"
        );
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_function_behind_an_operator_counts() {
    let database = Database::create(Driver::Postgres, include_str!("reach.sql")).await;
    database
        .run("CREATE OPERATOR ### (LEFTARG = text, RIGHTARG = int, FUNCTION = or_last)")
        .await;
    let statements = ["SELECT tenant ### 1 AS tenant FROM plain"];
    let folder = locked(&database, &statements);
    write_tools(&folder, &statements, false);
    let cx = ToolContext::new().with_baggage("tenant", "a");
    let error = registry(&folder)
        .call("t0", Value::Null, &cx)
        .await
        .unwrap_err();
    assert!(
        error.message().contains("reached from `or_last()`"),
        "{error}"
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn each_choice_and_each_step_is_judged() {
    let database = Database::create(Driver::Postgres, include_str!("reach.sql")).await;
    let folder = locked(&database, &["SELECT 1 AS n"]);
    for keys in [
        "sql: 'SELECT tenant FROM {source}', params: {source: {choices: {own: notes, all: definer}}}",
        "steps: [{sql: TABLE definer}, {sql: TABLE notes}]",
    ] {
        let write = |more: &str| {
            let tool =
                format!("{{type: sql, name: t, description: d, datasource: db, {keys}{more}}}");
            folder.write("tools.yaml", format!("tools: [{tool}]"));
        };
        write("");
        let ran = run(toolwright!(folder, "tools", "lock"));
        assert!(ran.code == 1 && ran.stderr.contains(VIEW), "{ran:?}");
        write(", bypass_policies: true");
        assert_eq!(run(toolwright!(folder, "tools", "lock")).code, 0);

        write("");
        make_version_1(&folder);
        let arguments = if keys.contains("choices") {
            json!({"source": "all"})
        } else {
            Value::Null
        };
        let cx = ToolContext::new().with_baggage("tenant", "a");
        let error = registry(&folder)
            .call("t", arguments, &cx)
            .await
            .unwrap_err();
        assert!(error.message().contains(VIEW), "{error}");
    }
}
