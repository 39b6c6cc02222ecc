//! The one loop that takes the editor's messages, and checks projects while none is waiting.

use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use gen_lsp_types as lsp;
use lsp_server::{ErrorCode, Message, Notification, Request, Response};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use toolwright_check::editor::real_path;

use crate::diagnostics::Published;
use crate::documents::{path_in, real_path_in};
use crate::requests::{self, Abilities};
use crate::transport::Incoming;
use crate::workspace::Workspace;

/// How often the projects' files are looked at. Not every editor tells of a change that another program makes.
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// The pause in typing after which a migration is applied to a new server.
const MIGRATION_PAUSE: Duration = Duration::from_millis(300);
const PANIC_MESSAGE: &str = "toolwright met a fault of its own, and goes on; its log has the cause";

type Refusal = (ErrorCode, String);

#[derive(PartialEq)]
enum Stage {
    New,
    Serving,
    ShutDown,
}

pub struct Server<W> {
    output: W,
    stage: Stage,
    abilities: Abilities,
    workspace: Workspace,
    published: Published,
    /// No check starts before this.
    paused_until: Instant,
}

impl<W: Write> Server<W> {
    pub fn new(output: W) -> Self {
        Self {
            output,
            stage: Stage::New,
            abilities: Abilities::default(),
            workspace: Workspace::default(),
            published: Published::default(),
            paused_until: Instant::now(),
        }
    }

    /// Serves until no more messages can come, or none can be written.
    pub fn run(mut self, messages: &Receiver<Incoming>) -> io::Result<()> {
        let mut next_look = Instant::now() + LOOK_EVERY;
        loop {
            let until = if self.workspace.has_work() {
                self.paused_until
            } else {
                next_look
            };
            match messages.recv_timeout(until.saturating_duration_since(Instant::now())) {
                Ok(Ok(Message::Request(request))) => self.respond(request, Self::answer)?,
                Ok(Ok(Message::Notification(notification))) => {
                    self.guarded(|server| server.take(notification))?;
                }
                // We send no requests.
                Ok(Ok(Message::Response(_))) => {}
                Ok(Err(why)) => {
                    self.notify("window/logMessage", json!({"type": 1, "message": why}))?
                }
                Err(RecvTimeoutError::Timeout) => {
                    if Instant::now() >= next_look {
                        self.workspace.needs_look = true;
                        next_look = Instant::now() + LOOK_EVERY;
                    }
                    self.guarded(|server| server.workspace.work())?;
                    self.publish()?;
                }
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
        }
    }

    /// `None` if `work` panics, which the editor is told. The panic's own message goes to standard error.
    fn guarded<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> io::Result<Option<T>> {
        let done = catch_unwind(AssertUnwindSafe(|| work(self)));
        if done.is_err() {
            self.notify(
                "window/logMessage",
                json!({"type": 1, "message": PANIC_MESSAGE}),
            )?;
        }
        Ok(done.ok())
    }

    fn respond(
        &mut self,
        request: Request,
        answer: fn(&mut Self, &str, Value) -> Result<Value, Refusal>,
    ) -> io::Result<()> {
        let Request { id, method, params } = request;
        let answered = self.guarded(|server| answer(server, &method, params))?;
        let response = match answered
            .unwrap_or_else(|| Err((ErrorCode::InternalError, PANIC_MESSAGE.to_owned())))
        {
            Ok(result) => Response::new_ok(id, result),
            Err((code, message)) => Response::new_err(id, code as i32, message),
        };
        Message::from(response).write(&mut self.output)?;
        // The request may have needed a check.
        self.publish()
    }

    fn notify(&mut self, method: &str, params: impl Serialize) -> io::Result<()> {
        Message::from(Notification::new(method.to_owned(), params)).write(&mut self.output)
    }

    fn publish(&mut self) -> io::Result<()> {
        // An edit that has not been looked at has made a new version, for which nothing is known yet.
        if self.stage == Stage::Serving && !self.workspace.needs_look {
            for update in self.published.updates(&self.workspace) {
                self.notify("textDocument/publishDiagnostics", update)?;
            }
        }
        Ok(())
    }

    fn answer(&mut self, method: &str, params: Value) -> Result<Value, Refusal> {
        let (workspace, abilities) = (&mut self.workspace, self.abilities);
        match (&self.stage, method) {
            (Stage::New, "initialize") => Ok(self.initialize(&params)),
            (Stage::New, _) => Err((
                ErrorCode::ServerNotInitialized,
                "send `initialize` first".to_owned(),
            )),
            (Stage::ShutDown, _) => Err((
                ErrorCode::InvalidRequest,
                "the server is shut down".to_owned(),
            )),
            (_, "initialize") => Err((
                ErrorCode::InvalidRequest,
                "`initialize` came before".to_owned(),
            )),
            (_, "shutdown") => {
                // This stops the throw-away servers.
                (self.stage, self.workspace) = (Stage::ShutDown, Workspace::default());
                Ok(Value::Null)
            }
            (_, "textDocument/completion") => {
                Ok(json!(requests::completion(workspace, &parse(params)?)))
            }
            (_, "textDocument/hover") => Ok(json!(requests::hover(
                workspace,
                &parse(params)?,
                abilities
            ))),
            (_, "textDocument/definition") => {
                Ok(json!(requests::definition(workspace, &parse(params)?)))
            }
            (_, "textDocument/codeAction") => {
                Ok(json!(requests::quick_fixes(workspace, &parse(params)?)))
            }
            (_, "textDocument/documentSymbol") => {
                let params: lsp::DocumentSymbolParams = parse(params)?;
                Ok(json!(requests::document_symbols(
                    workspace,
                    &params.text_document.uri,
                    abilities
                )))
            }
            _ => Err((
                ErrorCode::MethodNotFound,
                format!("there is no method `{method}`"),
            )),
        }
    }

    /// Reads only the few fields that matter, so that an oddity in the hundreds of others turns no editor away.
    fn initialize(&mut self, params: &Value) -> Value {
        let of_documents = &params["capabilities"]["textDocument"];
        let formats = of_documents["hover"]["contentFormat"].as_array();
        self.abilities = Abilities {
            markdown: formats.is_some_and(|formats| formats.contains(&json!("markdown"))),
            nested_symbols: of_documents["documentSymbol"]["hierarchicalDocumentSymbolSupport"]
                == true,
        };
        let folders = params["workspaceFolders"].as_array().into_iter().flatten();
        for uri in folders
            .map(|folder| &folder["uri"])
            .chain([&params["rootUri"]])
            .filter_map(Value::as_str)
        {
            self.add_folder(&uri.into());
        }
        self.stage = Stage::Serving;
        json!({
            "serverInfo": {"name": "toolwright", "version": env!("CARGO_PKG_VERSION")},
            "capabilities": {
                "textDocumentSync": {"openClose": true, "change": lsp::TextDocumentSyncKind::Incremental, "save": true},
                "completionProvider": {"triggerCharacters": [".", ":", "{"]},
                "hoverProvider": true,
                "definitionProvider": true,
                "documentSymbolProvider": true,
                "codeActionProvider": {"codeActionKinds": [lsp::CodeActionKind::QuickFix]},
                "workspace": {"workspaceFolders": {"supported": true, "changeNotifications": true}},
            },
        })
    }

    fn add_folder(&mut self, uri: &lsp::Uri) {
        if let Some(path) = path_in(uri) {
            self.workspace
                .documents
                .folders
                .insert(real_path(&path), path);
            self.workspace.needs_discovery = true;
        }
    }

    /// A notification has no reply, so a malformed one is dropped.
    fn take(&mut self, Notification { method, params }: Notification) -> Option<()> {
        if self.stage != Stage::Serving {
            return None;
        }
        let workspace = &mut self.workspace;
        match method.as_str() {
            "textDocument/didOpen" => {
                let opened = parse::<lsp::DidOpenTextDocumentParams>(params)
                    .ok()?
                    .text_document;
                let path = real_path_in(&opened.uri)?;
                workspace.needs_discovery |= !workspace.has_read(&path);
                workspace
                    .documents
                    .insert(opened.uri, opened.version, opened.text);
            }
            "textDocument/didChange" => {
                let changed: lsp::DidChangeTextDocumentParams = parse(params).ok()?;
                let path = real_path_in(&changed.text_document.text_document_identifier.uri)?;
                workspace.documents.change(
                    &path,
                    changed.text_document.version,
                    changed.content_changes,
                );
                if workspace.is_server_migration(&path) {
                    self.paused_until = Instant::now() + MIGRATION_PAUSE;
                }
            }
            "textDocument/didClose" => {
                let closed: lsp::DidCloseTextDocumentParams = parse(params).ok()?;
                workspace
                    .documents
                    .remove(&real_path_in(&closed.text_document.uri)?);
            }
            "textDocument/didSave" => {
                let saved: lsp::DidSaveTextDocumentParams = parse(params).ok()?;
                workspace.needs_discovery |= saved.text_document.uri.0.ends_with("/build.rs");
            }
            "workspace/didChangeWatchedFiles" => workspace.needs_discovery = true,
            "workspace/didChangeWorkspaceFolders" => {
                let event = parse::<lsp::DidChangeWorkspaceFoldersParams>(params)
                    .ok()?
                    .event;
                for removed in event
                    .removed
                    .iter()
                    .filter_map(|folder| real_path_in(&folder.uri))
                {
                    workspace.documents.folders.remove(&removed);
                }
                workspace.needs_discovery = true;
                event
                    .added
                    .iter()
                    .for_each(|folder| self.add_folder(&folder.uri));
            }
            _ => return None,
        }
        self.workspace.note_edit();
        Some(())
    }
}

/// serde's message is left out, since it may quote a file's text.
fn parse<P: DeserializeOwned>(params: Value) -> Result<P, Refusal> {
    serde_json::from_value(params).map_err(|_| {
        (
            ErrorCode::InvalidParams,
            "the params do not fit the method".to_owned(),
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_fails_its_own_request_and_the_next_one_is_answered() {
        let mut server = Server::new(Vec::new());
        let request = |id: i32| Request::new(id.into(), "initialize".to_owned(), json!({}));
        server
            .respond(request(1), |_, _, _| panic!("on purpose"))
            .unwrap();
        server.respond(request(2), Server::answer).unwrap();

        let mut output = &server.output[..];
        let mut results = Vec::new();
        while let Some(message) = Message::read(&mut output).unwrap() {
            if let Message::Response(response) = message {
                results.push(response.response_result);
            }
        }
        assert_eq!(
            results[0].as_ref().unwrap_err().code,
            ErrorCode::InternalError as i32
        );
        assert_eq!(
            results[1].as_ref().unwrap()["serverInfo"]["name"],
            "toolwright"
        );
    }
}
