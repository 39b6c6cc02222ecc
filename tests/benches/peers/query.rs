//! A model's own SQL over HTTP on PostgreSQL: a `query` tool, beside MCP Toolbox's `postgres-execute-sql` and mcp-postgres.

use anyhow::Result;
use serde_json::json;
use toolwright_tests::folder::Folder;
use toolwright_tests::private_server::free_port;

use crate::load::{Call, Server};
use crate::mcp::{TOOLBOX, installed};
use crate::measure::interleaved;
use crate::ratio::{Ratio, Target};
use crate::served::{start_toolbox, toolbox_config};
use crate::setting;

const MCP_POSTGRES: &str = "mcp-postgres";

/// Each statement's name, its text, and words that a right reply has.
const STATEMENTS: [(&str, &str, &str); 3] = [
    (
        "one row",
        "SELECT track_id, name, composer, unit_price FROM track WHERE track_id = 1",
        "For Those About To Rock",
    ),
    (
        "100 rows",
        "SELECT track_id, name, composer, unit_price FROM track WHERE genre_id = 1 ORDER BY track_id LIMIT 100",
        "Balls to the Wall",
    ),
    (
        "a sum over four tables",
        "SELECT to_char(i.invoice_date, 'YYYY-MM') AS month, sum(l.unit_price * l.quantity) AS revenue \
         FROM invoice i JOIN invoice_line l USING (invoice_id) JOIN track t USING (track_id) JOIN genre g USING (genre_id) \
         WHERE g.name = 'Rock' AND i.billing_country = 'Germany' GROUP BY 1 ORDER BY 1",
        "2021-01",
    ),
];

pub fn compare() -> Result<Vec<Ratio>> {
    // All three have the same login, which can only read, and their default pools.
    let url = setting("CHINOOK_READER")?;
    let tool = json!({"type": "query", "name": "ask", "description": "ask", "datasource": "db"});
    let their_tool = json!({"kind": "tool", "name": "ask", "description": "ask", "type": "postgres-execute-sql", "source": "db"});
    let folder = Folder::with(&[
        ("tools.yaml", &json!({"tools": [tool]}).to_string()),
        (
            "resources.yaml",
            &json!({"datasources": {"db": {"url": url}}}).to_string(),
        ),
        ("toolbox.yaml", &toolbox_config(&url, &[their_tool])?),
    ]);
    let ours = Server::start(
        "toolwright",
        folder.command(&installed()?).arg("mcp"),
        "--http",
    )?;
    let toolbox = start_toolbox(&folder)?;
    let mcp_postgres = start_mcp_postgres(&folder, &url)?;

    let mut ratios = Vec::new();
    for (statement, sql, words) in STATEMENTS {
        let call = Call {
            path: "/mcp",
            tool: "ask",
            arguments: &json!({"sql": sql}),
            words,
            token: None,
        };
        let rpc = Call {
            path: "/rpc",
            tool: "execute_query",
            ..call
        };
        let [ours, toolbox, mcp_postgres] = interleaved(
            7,
            [
                &mut || ours.our_round(&call),
                &mut || toolbox.peer_round(&call),
                &mut || mcp_postgres.peer_round(&rpc),
            ],
        )?;
        for (peer, theirs) in [(TOOLBOX, toolbox), (MCP_POSTGRES, mcp_postgres)] {
            let mut report = |what: &str, unit, figure: usize, target| {
                let work = format!("a model's SQL: {what}");
                ratios.push(Ratio::new(
                    work,
                    peer,
                    unit,
                    [ours[figure], theirs[figure]],
                    target,
                ));
            };
            report(statement, "calls per CPU second", 0, Target::AtLeast(1.0));
            report(statement, "calls/s", 2, Target::AtLeast(1.0));
            if statement == "100 rows" {
                report("peak memory", "MiB", 1, Target::AtMost(1.0));
            }
        }
    }
    Ok(ratios)
}

fn start_mcp_postgres(folder: &Folder, url: &str) -> Result<Server> {
    let mut command = folder.command(&format!(
        "{}/mcp-postgres/bin/mcp-postgres",
        setting("BENCH_PEERS")?
    ));
    command.args(["--database-url", url, "--access-mode", "restricted"]);
    command.args(["--enable-query", "--log-level", "error"]);
    // It also listens for plain TCP.
    command.args(["--port", &free_port().to_string()]);
    Server::start(MCP_POSTGRES, &mut command, "--http-port")
}
