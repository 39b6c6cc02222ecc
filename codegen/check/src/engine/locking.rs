//! Answers from a datasource's server while a lock file is being written, and hands each answer to its writer.

use std::cell::RefCell;
use std::sync::Arc;

use serde_json::Value;
use toolwright_plan::Driver;

use super::analysis::Analysis;
use super::answerer::{Answerer, Failure, Question, unknown_key};
use super::constraints::Constraints;
use super::lock::{Answer, LockedType};
use super::server::LiveServer;
use crate::input::tree::Text;
use crate::resources::{DatasourceEntry, McpServerEntry};
use crate::sql::SqlFault;
use crate::{Diagnostic, Report, Span};

/// The writer of lock files. It supplies the servers, and keeps what they say.
pub trait Locker: std::fmt::Debug + Send + Sync {
    /// The server of a datasource. One check calls this at most once for each.
    fn open(&self, datasource: &DatasourceEntry) -> Result<LiveServer, Diagnostic>;

    /// Tells that the server of `resource` is about to be asked about `tool`.
    fn show_progress(&self, resource: &str, tool: &str);

    /// Keeps what `server` has said of one of `tool`'s statements. The error says how the old file differs.
    fn record_answer(
        &self,
        datasource: &DatasourceEntry,
        server: &LiveServer,
        tool: &Text,
        statement: &str,
        answer: &Answer,
    ) -> Result<(), SqlFault>;

    /// Keeps what `server` has said of a key under `types`. The error says that the old file differs.
    fn record_type(
        &self,
        datasource: &DatasourceEntry,
        server: &LiveServer,
        key: &Text,
        ty: &LockedType,
    ) -> Result<(), Diagnostic>;

    /// Keeps the constraints that `server` has listed. The error says that the old file differs.
    fn record_constraints(
        &self,
        datasource: &DatasourceEntry,
        server: &LiveServer,
        constraints: &Constraints,
    ) -> Result<(), Diagnostic>;

    /// The definition of `tool` on an MCP server, which goes into the file that `lock` names.
    fn remote_tool(
        &self,
        server: &McpServerEntry,
        lock: &Text,
        tool: &Text,
    ) -> Result<Value, Diagnostic>;
}

/// The answerer of a datasource that is being locked.
pub(super) struct Locking {
    datasource: DatasourceEntry,
    locker: Arc<dyn Locker>,
    /// It is opened at the first question. After a failure, this holds the error for all later ones.
    server: RefCell<Option<Result<LiveServer, Diagnostic>>>,
}

impl Locking {
    pub fn new(datasource: &DatasourceEntry, locker: &Arc<dyn Locker>) -> Self {
        Self {
            datasource: datasource.clone(),
            locker: Arc::clone(locker),
            server: RefCell::new(None),
        }
    }

    fn name(&self) -> &str {
        self.datasource.name.as_deref().unwrap_or_default()
    }

    /// Does `work` with the server. An error of `work` is a lost connection.
    fn with_server<T>(
        &self,
        work: impl FnOnce(&mut LiveServer) -> Result<T, String>,
    ) -> Result<T, Diagnostic> {
        let mut slot = self.server.borrow_mut();
        let opened = slot.get_or_insert_with(|| self.locker.open(&self.datasource));
        let server = opened.as_mut().map_err(|fault| fault.clone())?;
        match work(server) {
            Ok(outcome) => Ok(outcome),
            Err(why) => {
                let message = format!("the server of `{}` failed: {why}", self.name());
                let fault = Diagnostic::error(message).at(&self.datasource.span);
                *opened = Err(fault.clone());
                Err(fault)
            }
        }
    }

    /// Records an answer of `server`, and gives it in our types.
    fn accept(
        &self,
        server: &LiveServer,
        tool: &Text,
        statement: &str,
        answer: Answer,
    ) -> Result<(Answer, Analysis), SqlFault> {
        self.locker
            .record_answer(&self.datasource, server, tool, statement, &answer)?;
        let analysis = answer.analysis(statement, server.driver())?;
        Ok((answer, analysis))
    }

    /// What may keep a valid statement from doing its work. The lock file does not record these warnings.
    fn access_warnings(&self, question: Question, answer: &Answer) -> Vec<String> {
        let settings = self.datasource.plan(Vec::new()).settings;
        // Roles and their privileges are often set up outside the migrations.
        if !self.datasource.scripts.is_empty() && !settings.is_empty() {
            return Vec::new();
        }
        self.with_server(|server| server.access_warnings(question, answer, &settings))
            .unwrap_or_default()
    }
}

impl Answerer for Locking {
    fn answer(
        &self,
        tool: &Text,
        question: Question,
        _: &Span,
        report: &mut Report,
    ) -> Result<Option<Analysis>, Failure> {
        let asked = self.with_server(|server| {
            self.locker.show_progress(self.name(), tool);
            let answer = server.ask(question)?;
            Ok(answer.and_then(|answer| self.accept(server, tool, question.text, answer)))
        });
        let (answer, mut analysis) = match asked {
            Ok(accepted) => accepted?,
            Err(fault) => {
                report.push(fault);
                return Err(Failure::Reported);
            }
        };
        for message in self.access_warnings(question, &answer) {
            analysis.warnings.push(SqlFault {
                message,
                range: None,
                help: None,
            });
        }
        Ok(Some(analysis))
    }

    fn describe_type(&self, key: &Text, report: &mut Report) -> Option<LockedType> {
        let asked = self.with_server(|server| {
            let Some(ty) = server.describe_type(key)? else {
                return Ok(Err(unknown_key(key)));
            };
            let recorded = self.locker.record_type(&self.datasource, server, key, &ty);
            Ok(recorded.map(|()| ty))
        });
        match asked {
            Ok(Ok(ty)) => Some(ty),
            Ok(Err(fault)) | Err(fault) => {
                report.push(fault);
                None
            }
        }
    }

    fn constraints(
        &self,
        span: &Span,
        report: &mut Report,
    ) -> Result<Option<Constraints>, Failure> {
        let asked = self.with_server(|server| {
            let all = server.constraints()?;
            let recorded = self
                .locker
                .record_constraints(&self.datasource, server, &all);
            Ok(recorded.map(|()| all).map_err(|fault| fault.at(span)))
        });
        asked.flatten().map(Some).map_err(|fault| {
            report.push(fault);
            Failure::Reported
        })
    }

    fn connected_driver(&self, report: &mut Report) -> Option<Driver> {
        let driver = self.with_server(|server| Ok(server.driver()));
        driver.map_err(|fault| report.push(fault)).ok()
    }
}
