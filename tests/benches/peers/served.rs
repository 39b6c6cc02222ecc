//! The stock binary as an MCP server over HTTP on PostgreSQL, beside MCP Toolbox, under `wrk`.

use anyhow::Result;
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use toolwright_tests::database::{Database, Driver};
use toolwright_tests::folder::Folder;
use toolwright_tests::node::Issuer;
use toolwright_tests::pooler::{Kind, Pooler};

use crate::load::{Call, Server};
use crate::mcp::{MEMORY, TOOLBOX, installed, toolbox};
use crate::measure::{interleaved, output};
use crate::ratio::{Ratio, Target};

const COLUMNS: &str = "SELECT track_id, name, composer, unit_price FROM track";
/// Each tool's name, its condition, and words that a right reply has.
const TOOLS: [(&str, &str, &str); 2] = [
    ("point", "track_id = :id", "For Those About To Rock"),
    (
        "rows",
        "genre_id = :id ORDER BY track_id LIMIT 100",
        "Balls to the Wall",
    ),
];
const AUDIENCE: &str = "https://tools.test/mcp";

/// Toolbox's file, with `tools` on the source `db`.
pub fn toolbox_config(url: &str, tools: &[Value]) -> Result<String> {
    let url = reqwest::Url::parse(url)?;
    let source = json!({
        "kind": "source", "name": "db", "type": "postgres", "host": url.host_str(), "port": url.port().map(|port| port.to_string()),
        "database": url.path()[1..], "user": url.username(), "password": url.password(),
    });
    let documents = std::iter::once(&source)
        .chain(tools)
        .map(serde_yaml::to_string);
    Ok(documents.collect::<Result<Vec<_>, _>>()?.join("---\n"))
}

/// Starts Toolbox on the `toolbox.yaml` of `folder`.
pub fn start_toolbox(folder: &Folder) -> Result<Server> {
    let mut command = folder.command(&toolbox()?);
    command.args(["--disable-version-check", "--log-level", "ERROR"]);
    command.args(["--config", "toolbox.yaml", "--address", "127.0.0.1"]);
    Server::start(TOOLBOX, &mut command, "--port")
}

/// Both servers' files. JSON is YAML too.
fn project(url: &str, read_only: bool) -> Result<Folder> {
    let ours = TOOLS.map(|(name, condition, _)| {
        json!({"type": "sql", "name": name, "description": name, "datasource": "db", "sql": format!("{COLUMNS} WHERE {condition}")})
    });
    let resources = json!({"datasources": {"db": {"url": url, "lock": "toolwright.lock", "read_only": read_only}}});
    let theirs = TOOLS.map(|(name, condition, _)| {
        json!({
            "kind": "tool", "name": name, "description": name, "type": "postgres-sql", "source": "db",
            "statement": format!("{COLUMNS} WHERE {}", condition.replace(":id", "$1")),
            "parameters": [{"name": "id", "type": "integer", "description": "id"}],
        })
    });
    Ok(Folder::with(&[
        ("tools.yaml", &json!({"tools": ours}).to_string()),
        ("resources.yaml", &resources.to_string()),
        ("toolbox.yaml", &toolbox_config(url, &theirs)?),
    ]))
}

/// One way to serve the tools.
#[derive(Clone, Copy)]
struct Setup<'a> {
    /// What the rows' names say of it.
    name: &'a str,
    url: &'a str,
    read_only: bool,
    issuer: Option<&'a Issuer>,
    /// The targets for one row: of calls for the CPU, and of calls a second.
    one_row: [Target; 2],
}

fn chinook() -> Result<Database> {
    Ok(Database {
        driver: Driver::Postgres,
        url: crate::setting("CHINOOK_POSTGRES")?,
    })
}

pub fn direct(runtime: &Runtime) -> Result<Vec<Ratio>> {
    let (database, issuer) = (chinook()?, runtime.block_on(Issuer::start()));
    let one_row = [Target::AtLeast(2.5), Target::None];
    let plain = Setup {
        name: "",
        url: &database.url,
        read_only: false,
        issuer: None,
        one_row,
    };
    let mut ratios = compare(plain)?;
    ratios.extend(compare(Setup {
        name: ", `read_only`",
        read_only: true,
        ..plain
    })?);
    ratios.extend(compare(Setup {
        name: ", OAuth on our side",
        issuer: Some(&issuer),
        ..plain
    })?);
    Ok(ratios)
}

pub fn pooled(runtime: &Runtime) -> Result<Vec<Ratio>> {
    let pooler = runtime.block_on(Pooler::start(Kind::Tracking, &chinook()?, 10, ""));
    let one_row = [Target::AtLeast(1.6), Target::AtLeast(1.0)];
    compare(Setup {
        name: ", PgBouncer",
        url: &pooler.url,
        read_only: false,
        issuer: None,
        one_row,
    })
}

fn compare(
    Setup {
        name,
        url,
        read_only,
        issuer,
        one_row,
    }: Setup,
) -> Result<Vec<Ratio>> {
    let binary = installed()?;
    let folder = project(url, read_only)?;
    output(folder.command(&binary).args(["tools", "lock"]))?;
    let token = issuer.map(|issuer| issuer.token("acme", AUDIENCE));
    let oauth = issuer.map(|issuer| ["--oauth-issuer", issuer.url(), "--oauth-audience", AUDIENCE]);
    let ours = Server::start(
        "toolwright",
        folder
            .command(&binary)
            .arg("mcp")
            .args(oauth.into_iter().flatten()),
        "--http",
    )?;
    let theirs = start_toolbox(&folder)?;
    let mut ratios = Vec::new();
    for (tool, _, words) in TOOLS {
        let call = Call {
            path: "/mcp",
            tool,
            arguments: &json!({"id": 1}),
            words,
            token: None,
        };
        let with_token = Call {
            token: token.as_deref(),
            ..call
        };
        let [ours, theirs] = interleaved(
            7,
            [&mut || ours.our_round(&with_token), &mut || {
                theirs.peer_round(&call)
            }],
        )?;
        let mut report = |what: &str, unit, figure: usize, target| {
            let work = format!("MCP over HTTP on PostgreSQL{name}: {what}");
            ratios.push(Ratio::new(
                work,
                TOOLBOX,
                unit,
                [ours[figure], theirs[figure]],
                target,
            ));
        };
        if tool == "point" {
            report("one row", "calls per CPU second", 0, one_row[0]);
            report("one row", "calls/s", 2, one_row[1]);
        } else {
            report("100 rows", "calls per CPU second", 0, Target::AtLeast(4.0));
            report("100 rows", "calls/s", 2, Target::None);
            report("peak memory", "MiB", 1, MEMORY);
        }
    }
    Ok(ratios)
}
