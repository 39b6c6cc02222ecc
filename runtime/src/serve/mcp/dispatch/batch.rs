//! A batch: a list of messages, as protocol 2025-03-26 has it. Each member is dispatched like a message of its own,
//! and the answers go back as one list.

use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use rmcp::model::RequestId;
use serde_json::value::RawValue;

use super::budget::ReplyBudget;
use super::message::invalid;
use super::{
    ClientMessage, ClientPeer, DeferredAnswer, Dispatched, Dispatcher, Outgoing, RpcMethod,
};

const CALLS_AT_ONCE: usize = 8;
/// The answers are kept until the last has come. Once they take this many bytes, no further member runs.
const MOST_BYTES: usize = 32 << 20;

pub(super) fn dispatch(
    dispatcher: &Dispatcher,
    members: &[&RawValue],
    peer: &ClientPeer<'_>,
) -> Dispatched {
    let mut answers = AnswerList::default();
    let mut calls = Vec::new();
    for member in members {
        let request = match ClientMessage::read(member.get().as_bytes()) {
            Ok(ClientMessage::Request(request)) => request,
            Ok(needs_no_answer) => {
                dispatcher.dispatch_one(needs_no_answer, peer);
                continue;
            }
            Err(error) => {
                answers.push(error);
                continue;
            }
        };
        let id = request.id.clone();
        // The protocol forbids the first, and the second would hold the other answers back until the server stops.
        if matches!(request.method, RpcMethod::Initialize | RpcMethod::Listen) {
            let why = format!("`{}` cannot be in a batch", request.method_name);
            answers.push(Outgoing::error(&id, invalid(why)));
            continue;
        }
        if answers.is_full() {
            answers.push(not_run(&id));
            continue;
        }
        match dispatcher.dispatch_request(request, peer) {
            Dispatched::Deferred(call) => calls.push((id, call)),
            Dispatched::Answered(answer) | Dispatched::Initialized(answer, _) => {
                answers.push(answer);
            }
            Dispatched::Accepted | Dispatched::Unsolicited => {}
        }
    }
    let budget = dispatcher.budget.clone();
    Dispatched::Deferred(Box::pin(async move {
        run_calls(calls, &mut answers).await;
        answers.finish(&budget)
    }))
}

/// The list of what `answer` gives for each member, with nothing run.
pub(super) fn answer_each(
    dispatcher: &Dispatcher,
    members: &[&RawValue],
    answer: impl Fn(ClientMessage<'_>) -> Option<Outgoing>,
) -> Option<Outgoing> {
    let mut answers = AnswerList::default();
    for member in members {
        let answered = match ClientMessage::read(member.get().as_bytes()) {
            Ok(message) => answer(message),
            Err(error) => Some(error),
        };
        if let Some(answered) = answered {
            answers.push(answered);
        }
    }
    answers.finish(&dispatcher.budget)
}

async fn run_calls(calls: Vec<(RequestId, DeferredAnswer)>, answers: &mut AnswerList) {
    let mut waiting = calls.into_iter();
    let mut running = FuturesUnordered::new();
    loop {
        while running.len() < CALLS_AT_ONCE
            && let Some((id, call)) = waiting.next()
        {
            if answers.is_full() {
                answers.push(not_run(&id));
            } else {
                running.push(call);
            }
        }
        match running.next().await {
            Some(Some(answer)) => answers.push(answer),
            // The client has cancelled that call.
            Some(None) => {}
            None => return,
        }
    }
}

fn not_run(id: &RequestId) -> Outgoing {
    let why = "the answers to its batch are too large, so it was not run";
    Outgoing::error(id, invalid(why))
}

/// The JSON list of a batch's answers, without its closing bracket.
#[derive(Default)]
struct AnswerList(Vec<u8>);

impl AnswerList {
    /// This frees the answer's room in the budget. If the batch kept it, its later calls could wait for it for ever.
    fn push(&mut self, answer: Outgoing) {
        let separator = if self.0.is_empty() { b'[' } else { b',' };
        self.0.push(separator);
        self.0.extend_from_slice(&answer.json);
    }

    fn is_full(&self) -> bool {
        self.0.len() > MOST_BYTES
    }

    /// JSON-RPC has no empty list of answers, so a batch without any gets no message.
    fn finish(mut self, budget: &Arc<ReplyBudget>) -> Option<Outgoing> {
        if self.0.is_empty() {
            return None;
        }
        self.0.push(b']');
        Some(Outgoing {
            reservation: budget.count(self.0.len()),
            ..Outgoing::from_json(self.0)
        })
    }
}
