//! A server that is running, as the rest of the checker and the command see it.

use toolwright_plan::{Driver, ServerVersion, Setting};

use super::process::Process;
use super::{Refusal, SentStatement, Server, answer, signed};
use crate::engine::Question;
use crate::engine::constraints::Constraints;
use crate::engine::lock::{Answer, LockedType};
use crate::sql::SqlFault;

/// A connection to PostgreSQL or MySQL. If the server is a throw-away one, dropping this stops it.
pub struct LiveServer {
    pub(super) server: Box<dyn Server>,
    /// It comes second, so that the connection is closed before the server stops.
    _process: Option<Process>,
}

impl LiveServer {
    pub(crate) fn new(server: impl Server + 'static, process: Option<Process>) -> Self {
        Self {
            server: Box::new(server),
            _process: process,
        }
    }

    /// Which kind of server it is.
    pub fn driver(&self) -> Driver {
        self.server.driver()
    }

    /// Its major release, unless it does not tell.
    pub fn version(&self) -> Option<ServerVersion> {
        self.server.version()
    }

    /// What the server says of a statement. The outer error is a lost connection.
    pub(crate) fn ask(&mut self, question: Question) -> Result<Result<Answer, SqlFault>, String> {
        let mut sent = match SentStatement::new(question, self.driver()) {
            Ok(sent) => sent,
            Err(fault) => return Ok(Err(fault)),
        };
        match answer::of_statement(&mut *self.server, &mut sent) {
            Ok(answer) => Ok(Ok(answer)),
            Err(Refusal::Lost(why)) => Err(why),
            Err(Refusal::Invalid {
                message,
                offset,
                hint,
            }) => {
                let mut fault = sent.fault(message, offset, hint);
                fault.message = signed(fault.message, &*self.server);
                Ok(Err(fault))
            }
        }
    }

    /// What the server says of a key under `types`: an enum or a `table.column`. `None` if it has neither.
    pub(crate) fn describe_type(&mut self, key: &str) -> Result<Option<LockedType>, String> {
        match super::type_keys::describe(&mut *self.server, key) {
            Ok(described) => Ok(described),
            Err(Refusal::Invalid { .. }) => Ok(None),
            Err(Refusal::Lost(why)) => Err(why),
        }
    }

    /// The keys, unique indexes and checks of its database.
    pub(crate) fn constraints(&mut self) -> Result<Constraints, String> {
        self.server.constraints()
    }

    /// What may keep a valid statement from doing its work under a datasource's `settings`.
    pub(crate) fn access_warnings(
        &mut self,
        question: Question,
        answer: &Answer,
        settings: &[(String, Setting)],
    ) -> Result<Vec<String>, String> {
        let Ok(mut sent) = SentStatement::new(question, self.driver()) else {
            return Ok(Vec::new());
        };
        sent.cast(&answer.casts(self.driver()));
        let (sql, markers) = (&sent.rendered.text, sent.rendered.binds.len());
        match self.server.access_warnings(sql, markers, settings) {
            Ok(warnings) => Ok(warnings),
            Err(Refusal::Invalid { .. }) => Ok(Vec::new()),
            Err(Refusal::Lost(why)) => Err(why),
        }
    }
}
