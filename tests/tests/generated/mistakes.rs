//! One mistake is one error of rustc's, and the sound tools keep their types.

use toolwright_tests::scratch::Scratch;

use crate::building::{errors, with_flows};

const TOOLS: &str = "\
flows: [report.yaml, outer.yaml]
tools:
  - type: sql
    name: get_user
    description: Gets
    datasource: db
    row: User
    returns: one
    sql: SELECT id, name FROM users WHERE id = :id AND name = :kind
    params: {kind: {enum: [a, b]}}
  - {type: sql, name: first_user, description: First, datasource: db, row: User, returns: one, sql: 'SELECT id, name FROM users'}
  - {type: sql, name: count_logs, description: Counts, datasource: logs, returns: one, sql: 'SELECT count(*) AS n FROM logs'}
  - {type: http, name: get_pet, description: Gets, api: pets, operation: getPet}
  - {type: http, name: same_pet, description: Same, api: pets, operation: getPet}
  - {type: native, name: twice, description: Doubles, module: crate::own, function: double}
";

const RESOURCES: &str = "\
datasources:
  db: {url: 'sqlite::memory:', schema: db.sql}
  logs: {url: 'sqlite::memory:', schema: logs.sql}
apis:
  pets: {openapi: pets.yaml, url: 'http://127.0.0.1:1'}
";

const PETS: &str = "\
openapi: 3.0.0
info: {title: Pets, version: '1'}
paths:
  /pet:
    get:
      operationId: getPet
      responses:
        '200': {description: A pet, content: {application/json: {schema: {$ref: '#/components/schemas/Pet'}}}}
components: {schemas: {Pet: {type: object, properties: {name: {type: string}}}}}
";

const OWN: &str = "
use toolwright::{Result, ToolContext, flow, node, tool, tools};
use crate::generated::FIRST_USER;

#[tool(read_only)]
pub fn double(n: i64) -> i64 { n * 2 }

#[node(inline)]
pub fn loud(text: &str) -> String { text.to_uppercase() }

#[flow(timeout = 5)]
pub async fn first_id(cx: &ToolContext, more: i64) -> Result<i64> { Ok(FIRST_USER().await?.id + more) }

pub struct Notes;

#[tools]
impl Notes {
    #[tool(tags = [])]
    fn note(&self) {}
}
";

/// It uses every tool in each way. Each `let _: ()` is an error that names a tool's real type.
const MAIN: &str = "
mod generated { toolwright::include_tools!(); }
mod own;

mod by_glob {
    use crate::{generated::*, own::*};
    pub async fn run(cx: &toolwright::ToolContext) -> toolwright::Result<()> {
        let user: User = GET_USER().id(1).kind(GetUserKind::A).call(cx).await?;
        let logs: CountLogsRow = CountLogs {}.call(cx).await?;
        let _: pets::Pet = GET_PET().call(cx).await?;
        let _ = (REPORT(), OUTER(), TWICE().n(user.id + logs.n), DOUBLE().n(1), LOUD(), FIRST_ID().more(1));
        toolwright::Registry::new().register(toolkit());
        toolwright::Registry::new().register(Notes.toolkit());
        Ok(())
    }
}

mod by_list {
    use crate::generated::{COUNT_LOGS, FIRST_USER, GET_PET, GET_USER, OUTER, SAME_PET};
    use crate::own::{DOUBLE, LOUD};
    pub async fn run(cx: &toolwright::ToolContext) -> toolwright::Result<()> {
        let _ = (GET_USER(), GET_PET(), OUTER(), DOUBLE(), LOUD());
        let _: () = FIRST_USER().call(cx).await?;
        let _: () = COUNT_LOGS().call(cx).await?;
        let _: () = SAME_PET().call(cx).await?;
        Ok(())
    }
}

fn main() { let _ = (by_glob::run, by_list::run); }
";

const FILES: [(&str, &str); 10] = [
    ("tools.yaml", TOOLS),
    ("resources.yaml", RESOURCES),
    ("pets.yaml", PETS),
    (
        "db.sql",
        "CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT NOT NULL)",
    ),
    ("logs.sql", "CREATE TABLE logs (line TEXT)"),
    (
        "report.yaml",
        "name: report\ndescription: R\nnodes:\n- {name: u, type: get_user, inputs: {id: 1, kind: a}}\n\
         - {name: d, type: twice, inputs: {n: '{{ u.id }}'}, output: true}\n",
    ),
    (
        "outer.yaml",
        "name: outer\ndescription: O\nnodes: [{name: r, type: report, output: true}]\n",
    ),
    ("src/own.rs", OWN),
    ("src/main.rs", MAIN),
    (
        "build.rs",
        "fn main() { toolwright_codegen::Builder::new().strict(true).build(); }",
    ),
];

const ALL: &[&str] = &["User", "CountLogsRow", "Pet"];

/// The file, its right and its wrong text, words of the one error, and the types that are still generated.
const MISTAKES: &[(&str, &str, &str, &str, &[&str])] = &[
    (
        "tools.yaml",
        "name FROM users WHERE",
        "nmae FROM users WHERE",
        "`nmae`",
        ALL,
    ),
    (
        "tools.yaml",
        "    name: get_user",
        "    nmae: get_user",
        "`nmae`",
        ALL,
    ),
    (
        "tools.yaml",
        "    returns: one",
        "    returns: 'one",
        "invalid YAML",
        ALL,
    ),
    (
        "tools.yaml",
        "    row: User",
        "row: User",
        "invalid YAML",
        ALL,
    ),
    (
        "tools.yaml",
        "description: First, ",
        "",
        "has no description",
        ALL,
    ),
    (
        "tools.yaml",
        "Gets, api: pets, operation: getPet",
        "Gets, api: pets, operation: getPat",
        "`getPat`",
        ALL,
    ),
    ("report.yaml", "u.id", "u.di", "`di`", ALL),
    ("report.yaml", "nodes:", "nodes: [", "invalid YAML", ALL),
    ("logs.sql", "TABLE", "TABEL", "logs.sql:1", &["User", "Pet"]),
    (
        "resources.yaml",
        "logs.sql}",
        "logs.sql, types: {logs.lien: crate::Line}}",
        "`logs.lien`",
        &["User", "Pet"],
    ),
    (
        "resources.yaml",
        "url: 'sqlite::memory:', schema: logs.sql",
        "driver: mysql, schema: logs.sql, lock: a.lock",
        "`a.lock`",
        &["User", "Pet"],
    ),
    (
        "resources.yaml",
        "openapi:",
        "opnapi:",
        "`opnapi`",
        &["User", "CountLogsRow"],
    ),
    (
        "src/own.rs",
        "tool(read_only)",
        "tool(readonly)",
        "unknown option",
        ALL,
    ),
    (
        "src/own.rs",
        "node(inline)",
        "node(inlin)",
        "unknown option",
        ALL,
    ),
    (
        "src/own.rs",
        "timeout = 5",
        "timout = 5",
        "unknown option",
        ALL,
    ),
    ("src/own.rs", "tags = []", "tag = []", "unknown option", ALL),
];

#[test]
fn a_mistake_adds_no_second_error_and_leaves_the_other_tools_their_types() {
    let app = Scratch::new("one-mistake");
    with_flows(with_flows(&app, "toolwright"), "toolwright-codegen");
    for (file, text) in FILES {
        app.write(file, text);
    }
    for &(file, right, wrong, words, kept) in MISTAKES {
        let text = app.read(file);
        assert!(text.contains(right), "{right}");
        let log = app
            .write(file, text.replace(right, wrong))
            .build()
            .unwrap_err();
        app.write(file, text);

        let (probes, others): (Vec<_>, Vec<_>) = errors(&log)
            .into_iter()
            .partition(|error| error.starts_with("error[E0308]"));
        assert!(others.len() == 1 && log.contains(words), "{wrong}\n{log}");
        assert!(!log.contains("warning"), "{wrong}\n{log}");
        assert_eq!(probes.len(), kept.len(), "{wrong}\n{log}");
        for name in kept {
            assert!(log.contains(&format!("found `{name}`")), "{wrong}\n{log}");
        }
    }
}
