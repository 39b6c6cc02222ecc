//! The stock binary as an MCP server over HTTP on PostgreSQL, beside MCP Toolbox, under `wrk`.

use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use toolwright_tests::database::{Database, Driver};
use toolwright_tests::folder::Folder;
use toolwright_tests::node::Issuer;
use toolwright_tests::pooler::{Kind, Pooler};
use toolwright_tests::private_server::free_port;

use crate::mcp::{MEMORY, TOOLBOX, installed, toolbox};
use crate::measure::{interleaved, output, status_of};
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

/// How long one round of one server lasts.
const SECONDS: u32 = 2;

/// Counts the replies that lack the words, and prints that after the number of all.
const SCRIPT: &str = r#"
wrk.method = "POST"
wrk.body = os.getenv("BODY")
wrong = 0
local words, thread = os.getenv("WORDS")
function setup(own) thread = own end
function response(status, _, body)
  if body:find(words, 1, true) then return end
  wrong = wrong + 1
  if wrong == 1 then print("the first wrong reply: " .. status .. " " .. body:sub(1, 500)) end
end
function done(summary) print(summary.requests .. " " .. thread:get("wrong")) end
"#;

struct Server(Child, u16);

impl Server {
    fn start(command: &mut Command, port_flag: &str) -> Result<Self> {
        let port = free_port();
        command
            .args([port_flag, &port.to_string()])
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let server = Self(command.spawn()?, port);
        toolwright_tests::wait::until("it listens", || {
            std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        Ok(server)
    }

    fn cpu_seconds(&self) -> Result<f64> {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.0.id()))?;
        // `utime` and `stime`, in hundredths of a second.
        let times = stat
            .rsplit(") ")
            .next()
            .context("no times")?
            .split(' ')
            .skip(11)
            .take(2);
        Ok(times.map(str::parse::<f64>).sum::<Result<f64, _>>()? / 100.0)
    }

    /// Calls `tool` for one round. A right reply has `words` in it.
    fn load(&self, folder: &Folder, tool: &str, words: &str, token: Option<&str>) -> Result<Round> {
        let params = json!({"name": tool, "arguments": {"id": 1}});
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        let mut wrk = folder.command("wrk");
        wrk.env("BODY", body.to_string()).env("WORDS", words);
        wrk.args(["-t1", "-c32", &format!("-d{SECONDS}s"), "-s", "load.lua"]);
        wrk.args([
            "-H",
            "Content-Type: application/json",
            "-H",
            "Accept: application/json, text/event-stream",
        ]);
        wrk.args(["-H", "MCP-Protocol-Version: 2025-06-18"]);
        wrk.args(
            token
                .into_iter()
                .flat_map(|token| ["-H".to_owned(), format!("Authorization: Bearer {token}")]),
        );
        let before = self.cpu_seconds()?;
        let printed = output(wrk.arg(format!("http://127.0.0.1:{}/mcp", self.1)))?;
        let cpu_seconds = self.cpu_seconds()? - before;
        let last_line = printed.lines().last().unwrap_or_default();
        let (calls, wrong) = last_line.split_once(' ').context("no figures")?;
        let (calls, wrong): (u32, u32) = (calls.parse()?, wrong.parse()?);
        ensure!(wrong < calls, "no reply was right:\n{printed}");
        let right = f64::from(calls - wrong);
        Ok(Round {
            figures: [
                right / cpu_seconds,
                status_of(self.0.id(), "VmHWM")? / 1024.0,
                right / f64::from(SECONDS),
            ],
            calls,
            wrong,
            printed,
        })
    }
}

/// What one round of load gave.
struct Round {
    /// Right replies for each second of the server's CPU, its peak memory in MiB, and right replies a second.
    figures: [f64; 3],
    calls: u32,
    wrong: u32,
    /// The output of `wrk`, which shows the first wrong reply.
    printed: String,
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

/// Both servers' files. JSON is YAML too.
fn project(url: &str, read_only: bool) -> Result<Folder> {
    let ours = TOOLS.map(|(name, condition, _)| {
        json!({"type": "sql", "name": name, "description": name, "datasource": "db", "sql": format!("{COLUMNS} WHERE {condition}")})
    });
    let resources = json!({"datasources": {"db": {"url": url, "lock": "toolwright.lock", "read_only": read_only}}});
    let url = reqwest::Url::parse(url)?;
    let source = json!({
        "kind": "source", "name": "db", "type": "postgres", "host": url.host_str(), "port": url.port().map(|port| port.to_string()),
        "database": url.path()[1..], "user": url.username(), "password": url.password(),
    });
    let theirs = TOOLS.map(|(name, condition, _)| {
        json!({
            "kind": "tool", "name": name, "description": name, "type": "postgres-sql", "source": "db",
            "statement": format!("{COLUMNS} WHERE {}", condition.replace(":id", "$1")),
            "parameters": [{"name": "id", "type": "integer", "description": "id"}],
        })
    });
    let documents =
        [&source, &theirs[0], &theirs[1]].map(|document: &Value| serde_yaml::to_string(document));
    Ok(Folder::with(&[
        ("tools.yaml", &json!({"tools": ours}).to_string()),
        ("resources.yaml", &resources.to_string()),
        (
            "toolbox.yaml",
            &documents
                .into_iter()
                .collect::<Result<Vec<_>, _>>()?
                .join("---\n"),
        ),
        ("load.lua", SCRIPT),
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
    let (binary, toolbox) = (installed()?, toolbox()?);
    let folder = project(url, read_only)?;
    output(folder.command(&binary).args(["tools", "lock"]))?;
    let token = issuer.map(|issuer| issuer.token("acme", AUDIENCE));
    let oauth = issuer.map(|issuer| ["--oauth-issuer", issuer.url(), "--oauth-audience", AUDIENCE]);
    let ours = Server::start(
        folder
            .command(&binary)
            .arg("mcp")
            .args(oauth.into_iter().flatten()),
        "--http",
    )?;
    let flags = [
        "--disable-version-check",
        "--log-level",
        "ERROR",
        "--config",
        "toolbox.yaml",
        "--address",
        "127.0.0.1",
    ];
    let theirs = Server::start(folder.command(&toolbox).args(flags), "--port")?;
    let mut ratios = Vec::new();
    for (tool, _, words) in TOOLS {
        let mut our_round = || {
            let round = ours.load(&folder, tool, words, token.as_deref())?;
            ensure!(
                round.wrong == 0,
                "{} of our replies were wrong:\n{}",
                round.wrong,
                round.printed
            );
            Ok(round.figures)
        };
        // A peer's wrong replies are not ours to mend, so they are counted and do not end the run.
        let (mut their_calls, mut their_wrong) = (0, 0);
        let mut their_round = || {
            let round = theirs.load(&folder, tool, words, None).context(TOOLBOX)?;
            their_calls += round.calls;
            their_wrong += round.wrong;
            Ok(round.figures)
        };
        let [ours, theirs] = interleaved(7, [&mut our_round, &mut their_round])?;
        eprintln!("{TOOLBOX}{name}, `{tool}`: {their_wrong} of {their_calls} replies were wrong");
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
