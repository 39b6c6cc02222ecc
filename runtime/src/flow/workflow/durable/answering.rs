//! Gives a person's answer to the question of a run.

use std::sync::{Arc, OnceLock};

use serde_json::json;

use super::access::Viewer;
use super::format::{self, OpenWait, Progress, StoredAnswer, VERSION};
use super::runs::FoundRun;
use super::{RunStatus, Runs, Wait, WaitKind, tools};
use crate::core::approval::own_approval;
use crate::core::call::{self, Via};
use crate::types::Timestamp;
use crate::value::{ExactJson, clipped};
use crate::{Decision, Error, Result, client};

/// The most characters of an answer's comment, and of its name.
const ANSWER_CHARACTERS: usize = 1000;

/// Which of a run's questions is meant.
#[derive(Clone)]
pub(crate) enum Which {
    /// That of this node, or else the only one.
    Node(Option<String>),
    #[allow(
        dead_code,
        reason = "only the MCP server, which is optional, hands out tickets"
    )]
    Ticket(u64),
}

impl Which {
    fn takes(&self, open: &OpenWait) -> bool {
        match self {
            Self::Node(None) => true,
            // The bare name of a node with `for_each` means any of its items.
            Self::Node(Some(node)) => {
                open.wait.node == *node || open.wait.node.split('[').next() == Some(node)
            }
            Self::Ticket(ticket) => open.ticket == *ticket,
        }
    }
}

impl Runs {
    /// The open questions of `run` that the caller may answer, each with its ticket.
    #[allow(
        dead_code,
        reason = "only the MCP server, which is optional, puts them to a client"
    )]
    pub(crate) fn questions_for_caller(&self, run: &FoundRun) -> Vec<(u64, Wait)> {
        let mut own: Vec<_> = questions(run)
            .map(|open| (open.ticket, open.wait.clone()))
            .collect();
        own.retain(|(_, wait)| {
            self.viewer
                .require_right_to_answer(&run.header.starter, wait)
                .is_ok()
        });
        own
    }

    /// Sends a `decision` that a person is known to have made, as a call that hooks and the audit see.
    pub(crate) async fn answer_through_gate(
        &self,
        id: &str,
        which: Which,
        decision: Decision,
    ) -> Result<RunStatus> {
        let mut arguments = json!({"id": id, "approved": decision.approved, "by": decision.by, "comment": decision.comment});
        if let Which::Node(node) = &which {
            arguments["node"] = json!(node);
        }
        let (runs, id, status) = (self.clone(), id.to_owned(), Arc::new(OnceLock::new()));
        let given = status.clone();
        let tool = tools::own_answer_tool(move || {
            let (runs, id, which, decision, given) = (
                runs.clone(),
                id.clone(),
                which.clone(),
                decision.clone(),
                given.clone(),
            );
            Box::pin(async move {
                let (run, question) = runs.open_question(&id, &which).await?;
                let status = runs.send(&id, &run, &question, decision).await?;
                let json: ExactJson = status.to_exact_json();
                given.get_or_init(|| status);
                Ok(json)
            })
        });
        call::by_name(&tool, arguments, &self.cx, Via::Program).await?;
        Ok(status
            .get()
            .expect("a call that has succeeded has set it")
            .clone())
    }

    /// The one question that is meant, if the caller may answer it.
    pub(super) async fn open_question(
        &self,
        id: &str,
        which: &Which,
    ) -> Result<(FoundRun, OpenWait)> {
        let run = self.find(id).await?;
        let state = run.progress.state;
        if state.has_ended() {
            return Err(Error::failed(format_args!(
                "the run has ended already: it is {state}"
            )));
        }
        let (mut own, mut refusal) = (Vec::new(), None);
        for open in questions(&run).filter(|open| which.takes(open)) {
            match self
                .viewer
                .require_right_to_answer(&run.header.starter, &open.wait)
            {
                Ok(()) => own.push(open),
                Err(error) => refusal = Some(error),
            }
        }
        let question = match (own.as_slice(), refusal) {
            ([only], _) => OpenWait::clone(only),
            ([], Some(refusal)) => return Err(refusal),
            ([], None) => return Err(no_question(&run, which)),
            (several, _) => {
                return Err(Error::invalid_arguments(format_args!(
                    "the run waits for {} approvals, so name the node: `{}`",
                    several.len(),
                    names(several.iter().copied())
                )));
            }
        };
        // With no worker, the run has not noticed yet.
        if let Some(until) = question
            .wait
            .until
            .filter(|until| *until <= Timestamp::now())
        {
            return Err(Error::failed(format_args!(
                "the time to answer `{}` ran out at {until}",
                question.wait.node
            )));
        }
        Ok((run, question))
    }

    /// Sends the answer, and fails if another one has come first.
    pub(super) async fn send(
        &self,
        id: &str,
        run: &FoundRun,
        question: &OpenWait,
        decision: Decision,
    ) -> Result<RunStatus> {
        let by = match &self.viewer {
            Viewer::Operator => decision.by,
            Viewer::Caller(cx) => cx.subject().map(String::from),
        };
        if !question.wait.scopes.is_empty() && by.is_some() && by == run.header.starter.subject {
            return Err(own_approval());
        }
        if [&by, &decision.comment]
            .into_iter()
            .flatten()
            .any(|text| text.chars().count() > ANSWER_CHARACTERS)
        {
            return Err(Error::invalid_arguments(format_args!(
                "an answer's name and comment have at most {ANSWER_CHARACTERS} characters each"
            )));
        }
        let receipt = format!("{:032x}", client::random_id()?);
        let answer = StoredAnswer {
            version: VERSION,
            ticket: question.ticket,
            receipt: receipt.clone(),
            approved: decision.approved,
            by,
            comment: decision.comment,
        };
        let too_late = || {
            Error::failed(format_args!(
                "this answer did not count: `{}` had got another, or had stopped waiting",
                question.wait.node
            ))
        };
        if !self.engine.send_answer(id, format::write(&answer)).await? {
            return Err(too_late());
        }
        // A worker takes in all that was sent before it tells its progress.
        let latest = self.engine.ask_worker(id).await;
        if let Some(latest) = &latest {
            let progress: Progress = format::read(latest)?;
            if !progress.answers.iter().any(|(own, _)| *own == receipt) {
                return Err(too_late());
            }
        }
        let status = self
            .unchecked_status(id)
            .await
            .map_err(|error| error.with_unknown_outcome("the answer has been sent"))?;
        Ok(match latest {
            Some(_) => status,
            None => status.without_worker(),
        })
    }
}

fn questions(run: &FoundRun) -> impl Iterator<Item = &OpenWait> {
    run.progress
        .waits
        .iter()
        .filter(|open| open.wait.kind == WaitKind::Approval)
}

fn names<'a>(questions: impl Iterator<Item = &'a OpenWait>) -> String {
    questions
        .map(|open| open.wait.node.as_str())
        .collect::<Vec<_>>()
        .join("`, `")
}

fn no_question(run: &FoundRun, which: &Which) -> Error {
    match (which, names(questions(run))) {
        (Which::Node(Some(node)), others) if !others.is_empty() => {
            Error::invalid_arguments(format_args!(
                "`{}` waits for no approval, but the run does at `{others}`",
                clipped(node)
            ))
        }
        _ => Error::failed(
            "the run waits for no approval now, and takes no answer before its question",
        ),
    }
}
