//! A small client of the language server. It shares no code with the server, its count of positions included.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::{Value, json};

use crate::process::Process;

/// Marks the cursor in a text.
pub const CURSOR: char = '‸';
const LONGEST: Duration = Duration::from_secs(60);

/// A running `toolwright lsp`, with one folder as its workspace. Files are named from there.
pub struct Editor {
    /// The server.
    pub process: Process,
    messages: Receiver<Value>,
    root: PathBuf,
    /// The version and the text of each open file.
    open: HashMap<String, (i64, String)>,
    /// The last `publishDiagnostics` for each URI.
    published: HashMap<String, Value>,
    /// What the server has logged.
    pub log: Vec<String>,
    requests: i64,
}

impl Editor {
    /// Starts `command`, which is the `toolwright` program, and initializes it.
    pub fn start(command: &mut Command, root: &Path) -> Self {
        let piped = command
            .arg("lsp")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut child = piped.spawn().unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap());
        let (sender, messages) = mpsc::channel();
        std::thread::spawn(move || {
            while let Some(message) = read_message(&mut output) {
                let _ = sender.send(message);
            }
        });
        let mut editor = Self {
            process: Process(child),
            messages,
            root: root.to_owned(),
            open: HashMap::new(),
            published: HashMap::new(),
            log: Vec::new(),
            requests: 0,
        };
        let abilities = json!({
            "hover": {"contentFormat": ["markdown"]},
            "documentSymbol": {"hierarchicalDocumentSymbolSupport": true},
        });
        editor.request(
            "initialize",
            json!({"rootUri": editor.uri(""), "capabilities": {"textDocument": abilities}}),
        );
        editor.notify("initialized", json!({}));
        editor
    }

    /// The URI of a file.
    pub fn uri(&self, name: &str) -> String {
        reqwest::Url::from_file_path(self.root.join(name))
            .unwrap()
            .into()
    }

    /// The file that a URI names.
    pub fn name(&self, uri: &str) -> String {
        let path = reqwest::Url::parse(uri).unwrap().to_file_path().unwrap();
        path.strip_prefix(&self.root).unwrap().display().to_string()
    }

    /// Writes to the server's input.
    pub fn send_bytes(&mut self, bytes: &[u8]) {
        self.process
            .0
            .stdin
            .as_mut()
            .unwrap()
            .write_all(bytes)
            .unwrap();
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        let body = message.to_string();
        self.send_bytes(format!("Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes());
    }

    /// Sends a notification.
    pub fn notify(&mut self, method: &str, params: Value) {
        self.send(json!({"method": method, "params": params}));
    }

    #[track_caller]
    fn receive(&mut self, awaited: &str) -> Value {
        let Ok(message) = self.messages.recv_timeout(LONGEST) else {
            panic!(
                "no {awaited} came; the last diagnostics are {:#?}",
                self.published
            );
        };
        let params = &message["params"];
        match message["method"].as_str() {
            Some("textDocument/publishDiagnostics") => {
                self.published
                    .insert(params["uri"].as_str().unwrap().to_owned(), params.clone());
            }
            Some("window/logMessage") => self
                .log
                .push(params["message"].as_str().unwrap().to_owned()),
            _ => {}
        }
        message
    }

    /// The whole response to a request.
    #[track_caller]
    pub fn exchange(&mut self, method: &str, params: Value) -> Value {
        self.requests += 1;
        self.send(json!({"id": self.requests, "method": method, "params": params}));
        loop {
            let message = self.receive("response");
            if message["id"] == self.requests {
                return message;
            }
        }
    }

    /// The result of a request that must succeed.
    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let mut response = self.exchange(method, params);
        assert!(response["error"].is_null(), "{response}");
        response["result"].take()
    }

    /// The file's text: the editor's if it is open.
    pub fn text(&self, name: &str) -> String {
        match self.open.get(name) {
            Some((_, text)) => text.clone(),
            None => std::fs::read_to_string(self.root.join(name)).unwrap(),
        }
    }

    /// Opens the file as it is saved.
    pub fn open(&mut self, name: &str) {
        self.set(name, &self.text(name));
    }

    /// Gives the file this text, without saving. Of an open file, only the part that differs is sent.
    pub fn set(&mut self, name: &str, text: &str) {
        let uri = self.uri(name);
        let version = self.open.get(name).map_or(1, |(version, _)| version + 1);
        match self
            .open
            .insert(name.to_owned(), (version, text.to_owned()))
        {
            None => {
                let document =
                    json!({"uri": uri, "languageId": "yaml", "version": version, "text": text});
                self.notify("textDocument/didOpen", json!({"textDocument": document}));
            }
            Some((_, old)) => {
                let document = json!({"uri": uri, "version": version});
                let changes = [difference(&old, text)];
                self.notify(
                    "textDocument/didChange",
                    json!({"textDocument": document, "contentChanges": changes}),
                );
            }
        }
    }

    /// Closes the file, and drops what was not saved.
    pub fn close(&mut self, name: &str) {
        self.open.remove(name);
        self.notify(
            "textDocument/didClose",
            json!({"textDocument": {"uri": self.uri(name)}}),
        );
    }

    /// The diagnostics for the present version of an open file.
    #[track_caller]
    pub fn diagnostics(&mut self, name: &str) -> Vec<Value> {
        let (uri, version) = (self.uri(name), self.open[name].0);
        while self
            .published
            .get(&uri)
            .is_none_or(|told| told["version"] != version)
        {
            self.receive("diagnostics");
        }
        self.told(name)
    }

    /// The last diagnostics that have been received for a file.
    pub fn told(&self, name: &str) -> Vec<Value> {
        let told = self.published.get(&self.uri(name));
        told.and_then(|told| told["diagnostics"].as_array().cloned())
            .unwrap_or_default()
    }

    /// The underlined text of each diagnostic for the present version of an open file.
    #[track_caller]
    pub fn underlined(&mut self, name: &str) -> Vec<String> {
        let diagnostics = self.diagnostics(name);
        diagnostics
            .iter()
            .map(|found| self.text_at(name, &found["range"]))
            .collect()
    }

    /// Waits until just these texts are underlined in a file.
    #[track_caller]
    pub fn wait_for(&mut self, name: &str, expected: &[&str]) {
        while self
            .told(name)
            .iter()
            .map(|found| self.text_at(name, &found["range"]))
            .ne(expected.iter().copied())
        {
            self.receive(&format!("diagnostics at {expected:?}"));
        }
    }

    /// The text of a range of a file.
    pub fn text_at(&self, name: &str, range: &Value) -> String {
        let text = self.text(name);
        text[offset(&text, &range["start"])..offset(&text, &range["end"])].to_owned()
    }

    /// Gives the file this text, and asks about the place of its [`CURSOR`].
    #[track_caller]
    pub fn ask(&mut self, method: &str, name: &str, marked: &str) -> Value {
        let (before, after) = marked.split_once(CURSOR).expect("the text has a cursor");
        self.set(name, &format!("{before}{after}"));
        let params =
            json!({"textDocument": {"uri": self.uri(name)}, "position": position_after(before)});
        self.request(&format!("textDocument/{method}"), params)
    }

    /// The file's text with one edit.
    pub fn edited(&self, name: &str, edit: &Value) -> String {
        let mut text = self.text(name);
        let range = offset(&text, &edit["range"]["start"])..offset(&text, &edit["range"]["end"]);
        text.replace_range(range, edit["newText"].as_str().unwrap());
        text
    }
}

fn read_message(output: &mut impl BufRead) -> Option<Value> {
    let mut header = String::new();
    while !header.ends_with("\r\n\r\n") {
        output
            .read_line(&mut header)
            .ok()
            .filter(|read| *read > 0)?;
    }
    let length = header
        .trim()
        .strip_prefix("Content-Length: ")
        .expect("nothing but messages is written");
    let mut body = Vec::new();
    output
        .take(length.parse().unwrap())
        .read_to_end(&mut body)
        .ok()?;
    serde_json::from_slice(&body).ok()
}

/// The position at the end of `text`.
pub fn position_after(text: &str) -> Value {
    let last_line = text.rsplit('\n').next().unwrap();
    json!({"line": text.matches('\n').count(), "character": last_line.encode_utf16().count()})
}

fn offset(text: &str, position: &Value) -> usize {
    let [line, units] = ["line", "character"].map(|key| position[key].as_u64().unwrap() as usize);
    let start: usize = text.split_inclusive('\n').take(line).map(str::len).sum();
    let before: Vec<_> = text[start..].encode_utf16().take(units).collect();
    start + String::from_utf16(&before).unwrap().len()
}

/// The change that makes `new` of `old`.
fn difference(old: &str, new: &str) -> Value {
    let same = |a: &mut dyn Iterator<Item = char>, b: &mut dyn Iterator<Item = char>| -> usize {
        a.zip(b)
            .take_while(|(a, b)| a == b)
            .map(|(c, _)| c.len_utf8())
            .sum()
    };
    // A position cannot be between `\r` and `\n`.
    let start = old[..same(&mut old.chars(), &mut new.chars())]
        .trim_end_matches('\r')
        .len();
    let kept = same(
        &mut old[start..].chars().rev(),
        &mut new[start..].chars().rev(),
    );
    let kept = old[old.len() - kept..].trim_start_matches('\n').len();
    let range = json!({"start": position_after(&old[..start]), "end": position_after(&old[..old.len() - kept])});
    json!({"range": range, "text": new[start..new.len() - kept]})
}
