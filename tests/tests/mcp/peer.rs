//! The server as a process, and the least client that can talk to it.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc;

use serde_json::{Value, json};
pub use toolwright_tests::client::{TIMEOUT, http_client};
use toolwright_tests::folder::Folder;
pub use toolwright_tests::process::Process;
pub use toolwright_tests::wait::until as eventually;

/// An application with `#[tool]` functions.
pub const APP: &str = env!("CARGO_BIN_EXE_mcp-app");
/// The stock command.
pub const STOCK: &str = env!("CARGO_BIN_EXE_toolwright-under-test");

pub fn request(id: impl Into<Value>, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id.into(), "method": method, "params": params})
}

pub fn call(id: impl Into<Value>, tool: &str, arguments: Value) -> Value {
    request(
        id,
        "tools/call",
        json!({"name": tool, "arguments": arguments}),
    )
}

pub fn initialize(version: &str) -> Value {
    let client = json!({"name": "test", "version": "1"});
    request(
        0,
        "initialize",
        json!({"protocolVersion": version, "capabilities": {}, "clientInfo": client}),
    )
}

/// `request` as the version without `initialize` has it.
pub fn self_contained(mut request: Value) -> Value {
    request["params"]["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    request
}

/// What the application's `gate` tool waits at.
pub struct Gate(Folder);

impl Gate {
    pub fn new() -> Self {
        Self(Folder::with(&[]))
    }

    pub fn arguments(&self) -> Value {
        json!({"folder": self.0.path("")})
    }

    pub fn open(&self) {
        self.0.write("open", "");
    }

    /// Waits until the call has `started` or `ended`.
    #[track_caller]
    pub fn wait_until(&self, state: &str) {
        eventually(state, || self.0.path(state).exists());
    }
}

fn lines(stream: impl Read + Send + 'static) -> mpsc::Receiver<String> {
    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || {
        BufReader::new(stream)
            .lines()
            .map_while(Result::ok)
            .try_for_each(|line| sender.send(line))
    });
    lines
}

/// A server on stdio.
pub struct Piped {
    pub process: Process,
    stdout: mpsc::Receiver<String>,
    stderr: mpsc::Receiver<String>,
}

impl Piped {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let (stdout, stderr) = (
            lines(child.stdout.take().unwrap()),
            lines(child.stderr.take().unwrap()),
        );
        Self {
            process: Process(child),
            stdout,
            stderr,
        }
    }

    pub fn initialized(command: &mut Command) -> Self {
        let mut server = Self::start(command);
        server.ask(initialize("2025-06-18"));
        server.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        server
    }

    pub fn send(&mut self, line: impl std::fmt::Display) {
        self.process
            .0
            .stdin
            .as_mut()
            .unwrap()
            .write_all(format!("{line}\n").as_bytes())
            .unwrap();
    }

    /// Sends a line with no line break, and closes the input.
    pub fn send_last(&mut self, line: impl std::fmt::Display) {
        self.process
            .0
            .stdin
            .take()
            .unwrap()
            .write_all(line.to_string().as_bytes())
            .unwrap();
    }

    #[track_caller]
    pub fn receive(&mut self) -> Value {
        let line = self.stdout.recv_timeout(TIMEOUT);
        let line = line.unwrap_or_else(|why| {
            panic!("{why}: {:?}", self.stderr.try_iter().collect::<Vec<_>>())
        });
        serde_json::from_str(&line).unwrap()
    }

    #[track_caller]
    pub fn ask(&mut self, line: impl std::fmt::Display) -> Value {
        self.send(line);
        self.receive()
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.ask(call(1, tool, arguments))["result"].take()
    }

    pub fn names(&mut self) -> Vec<String> {
        let list = self.ask(request(1, "tools/list", json!({})));
        list["result"]["tools"]
            .as_array()
            .unwrap()
            .iter()
            .map(|tool| tool["name"].as_str().unwrap().into())
            .collect()
    }

    /// Waits for a line of stderr with these words.
    #[track_caller]
    pub fn wait_for_log(&self, words: &str) {
        while !self
            .stderr
            .recv_timeout(TIMEOUT)
            .expect(words)
            .contains(words)
        {}
    }

    pub fn close_input(&mut self) {
        self.process.0.stdin = None;
    }

    /// Closes the input, and gives the remaining replies and stderr of a server that then succeeds.
    #[track_caller]
    pub fn finish(mut self) -> (Vec<Value>, String) {
        self.close_input();
        assert_eq!(self.process.exit_code(), Some(0));
        let replies = self
            .stdout
            .iter()
            .map(|line| serde_json::from_str(&line).unwrap())
            .collect();
        (replies, self.stderr.iter().collect::<Vec<_>>().join("\n"))
    }
}

/// A server on HTTP, at a port that the system picked.
pub struct Listening {
    pub process: Process,
    pub url: String,
    _stderr: mpsc::Receiver<String>,
}

impl Listening {
    pub fn start(command: &mut Command) -> Self {
        Self::at(command, "127.0.0.1:0")
    }

    pub fn at(command: &mut Command, address: &str) -> Self {
        let mut process = Process(
            command
                .args(["--http", address])
                .stderr(Stdio::piped())
                .spawn()
                .unwrap(),
        );
        let stderr = lines(process.0.stderr.take().unwrap());
        let line = stderr.recv_timeout(TIMEOUT).unwrap();
        let url = line
            .strip_prefix("listening on ")
            .unwrap_or_else(|| panic!("{line}"))
            .to_owned();
        Self {
            process,
            url,
            _stderr: stderr,
        }
    }

    /// `127.0.0.1:PORT`.
    pub fn address(&self) -> &str {
        self.url.split('/').nth(2).unwrap()
    }
}

/// `mcp` of the application.
pub fn app() -> Command {
    let mut command = Folder::with(&[]).command(APP);
    command.current_dir(".").arg("mcp");
    command
}

pub fn post(url: &str, message: &Value) -> reqwest::RequestBuilder {
    http_client()
        .post(url)
        .header("accept", "application/json, text/event-stream")
        .json(message)
}

/// The JSON of a reply.
pub async fn answer(request: reqwest::RequestBuilder) -> Value {
    request.send().await.unwrap().json().await.unwrap()
}
