//! An MCP server over HTTP, under `wrk`.

use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use toolwright_tests::folder::Folder;
use toolwright_tests::private_server::free_port;

use crate::measure::{output, status_of};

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

/// A call that `wrk` repeats.
pub struct Call<'a> {
    pub path: &'a str,
    pub tool: &'a str,
    pub arguments: &'a Value,
    /// A right reply has these in it.
    pub words: &'a str,
    pub token: Option<&'a str>,
}

/// Right replies for each second of the server's CPU, its peak memory in MiB, and right replies a second.
pub type Figures = [f64; 3];

pub struct Server {
    name: &'static str,
    process: Child,
    port: u16,
    /// Holds the script of `wrk`.
    folder: Folder,
}

impl Server {
    pub fn start(name: &'static str, command: &mut Command, port_flag: &str) -> Result<Self> {
        let port = free_port();
        command
            .args([port_flag, &port.to_string()])
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let server = Self {
            name,
            process: command.spawn()?,
            port,
            folder: Folder::with(&[("load.lua", SCRIPT)]),
        };
        toolwright_tests::wait::until("it listens", || {
            std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        Ok(server)
    }

    fn cpu_seconds(&self) -> Result<f64> {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.process.id()))?;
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

    /// One round on our own server, where a wrong reply ends the run.
    pub fn our_round(&self, call: &Call) -> Result<Figures> {
        let Round {
            figures,
            wrong,
            printed,
            ..
        } = self.load(call)?;
        ensure!(wrong == 0, "{wrong} of our replies were wrong:\n{printed}");
        Ok(figures)
    }

    /// One round on a peer. Its wrong replies are not ours to mend, so they are reported and do not end the run.
    pub fn peer_round(&self, call: &Call) -> Result<Figures> {
        let Round {
            figures,
            calls,
            wrong,
            ..
        } = self.load(call).context(self.name)?;
        if wrong > 0 {
            eprintln!(
                "{}, `{}`: {wrong} of {calls} replies were wrong",
                self.name, call.tool
            );
        }
        Ok(figures)
    }

    fn load(&self, call: &Call) -> Result<Round> {
        let Call {
            path,
            tool,
            arguments,
            words,
            token,
        } = call;
        let params = json!({"name": tool, "arguments": arguments});
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        let mut wrk = self.folder.command("wrk");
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
                .iter()
                .flat_map(|token| ["-H".to_owned(), format!("Authorization: Bearer {token}")]),
        );
        let before = self.cpu_seconds()?;
        let printed = output(wrk.arg(format!("http://127.0.0.1:{}{path}", self.port)))?;
        let cpu_seconds = self.cpu_seconds()? - before;
        let last_line = printed.lines().last().unwrap_or_default();
        let (calls, wrong) = last_line.split_once(' ').context("no figures")?;
        let (calls, wrong): (u32, u32) = (calls.parse()?, wrong.parse()?);
        ensure!(wrong < calls, "no reply was right:\n{printed}");
        let right = f64::from(calls - wrong);
        Ok(Round {
            figures: [
                right / cpu_seconds,
                status_of(self.process.id(), "VmHWM")? / 1024.0,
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
    figures: Figures,
    calls: u32,
    wrong: u32,
    /// The output of `wrk`, which shows the first wrong reply.
    printed: String,
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}
