//! A small shop that the agents are asked about.

use toolwright::agent::AgentRun;
use toolwright::{CallInfo, Error, Hook, Result, Toolkit};
use toolwright_tests::folder::Folder;

const SCHEMA: &str = "
CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
CREATE TABLE orders (id INTEGER PRIMARY KEY, user_id INTEGER NOT NULL, amount INTEGER NOT NULL);
";

const SEED: &str = "
INSERT INTO users VALUES (1, 'Ada'), (2, 'Bob');
INSERT INTO orders VALUES (1, 1, 30), (2, 1, 12), (3, 2, 5);
";

const TOOLS: &str = "
tools:
  - {type: sql, name: find_user, description: A user., datasource: db, tags: [users], returns: one,
     sql: 'SELECT id, name FROM users WHERE name = :name'}
  - {type: sql, name: list_orders, description: A user's orders., datasource: db,
     sql: 'SELECT id, amount FROM orders WHERE user_id = :user_id ORDER BY id'}
  - {type: sql, name: drop_orders, description: Deletes a user's orders., datasource: db,
     sql: 'DELETE FROM orders WHERE user_id = :user_id'}
  - {type: native, name: elsewhere, description: Not in this program., module: other, function: elsewhere}
";

/// Ada's orders add up to 42.
pub const TOTAL: &str = r#"
nodes:
  - {name: user, type: find_user, inputs: {name: Ada}}
  - {name: orders, type: list_orders, inputs: {user_id: "{{ user.id }}"}}
  - {name: reply, type: Answer, inputs: {text: "{{ user.name }} spent {{ orders.rows | map(attribute='amount') | sum }}."}}
"#;

pub const DROP: &str = "{nodes: [{name: gone, type: drop_orders, inputs: {user_id: 1}}], outputs: {gone: '{{ gone }}'}}";

/// Its files, with `more` at the end of resources.yaml.
pub fn folder(more: &str) -> Folder {
    let resources = format!(
        "datasources:\n  db: {{url: 'sqlite::memory:', schema: schema.sql, seed: seed.sql}}\n{more}"
    );
    Folder::with(&[
        ("tools.yaml", TOOLS),
        ("resources.yaml", &resources),
        ("schema.sql", SCHEMA),
        ("seed.sql", SEED),
    ])
}

pub fn toolkit() -> Toolkit {
    let folder = folder("");
    Toolkit::load(folder.path("tools.yaml"), folder.path("resources.yaml")).unwrap()
}

/// Denies every tool that may write, but not `flow_run`, whose calls it sees one by one.
pub struct NoWrites;

impl Hook for NoWrites {
    async fn before(&self, call: &CallInfo<'_>) -> Result<()> {
        let is_allowed = call.tool().is_read_only() || call.tool().name() == "flow_run";
        if is_allowed {
            Ok(())
        } else {
            Err(Error::denied("the user said no"))
        }
    }
}

/// The trace, a call as `caller tool outcome`.
pub fn calls(run: &AgentRun) -> Vec<String> {
    let outcome = |result: &Result<_>| {
        result
            .as_ref()
            .map_or_else(|error| error.kind().as_str(), |_| "ok")
    };
    run.trace
        .iter()
        .map(|call| {
            format!(
                "{} {} {}",
                call.caller.as_str(),
                call.tool,
                outcome(&call.result)
            )
        })
        .collect()
}
