//! A datasource's throw-away server, and the answers that it has given.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;

use crate::Diagnostic;
use crate::engine::answerer::{Listing, Question};
use crate::engine::lock::Answer;
use crate::engine::server::LiveServer;
use crate::sql::SqlFault;

/// An answer is kept for this many checks after it was last wanted.
const CHECKS_KEPT: u64 = 16;

/// `None` if there is no server to start.
pub(super) type Started = Option<Result<RefCell<LiveServer>, Diagnostic>>;

/// What a server says of a statement.
type Verdict = Result<Answer, SqlFault>;

/// It serves one check or, in an editor, all checks of one schema.
#[derive(Default)]
pub(in crate::engine) struct Throwaway {
    /// The server is started at the first need.
    pub(super) started: OnceCell<Started>,
    pub(super) is_lost: Cell<bool>,
    /// By the whole question, each with the check that last wanted it.
    answers: RefCell<HashMap<String, (u64, Verdict)>>,
    listing: OnceCell<Option<Listing>>,
    check: Cell<u64>,
}

impl Throwaway {
    /// What `server`, which is this one's, says of a statement. The outer error is a lost connection.
    pub(super) fn answer(
        &self,
        server: &mut LiveServer,
        question: Question,
    ) -> Result<Verdict, String> {
        let key = format!("{question:?}");
        let mut answers = self.answers.borrow_mut();
        let answer = match answers.remove(&key) {
            Some((_, answer)) => answer,
            None => server.ask(question)?,
        };
        answers.insert(key, (self.check.get(), answer.clone()));
        Ok(answer)
    }

    /// The server's tables, which `list` gives the first time.
    pub(super) fn listing(&self, list: impl FnOnce() -> Option<Listing>) -> Option<Listing> {
        self.listing.get_or_init(list).clone()
    }

    /// Readies it for another check. It cannot serve one if its server has died, or if there was none to start.
    pub fn reuse(&self) -> bool {
        let check = self.check.get() + 1;
        self.check.set(check);
        let mut answers = self.answers.borrow_mut();
        answers.retain(|_, (wanted, _)| wanted.saturating_add(CHECKS_KEPT) > check);
        !self.is_lost.get() && !matches!(self.started.get(), Some(None))
    }
}
