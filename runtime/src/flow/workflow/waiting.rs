//! The built-in nodes `Approval` and `Sleep`, as they run in this process. A durable run reads their inputs in the same way.

use std::sync::LazyLock;
use std::time::Duration;

use serde_json::{Value, json};
use toolwright_plan::names;

use super::builtin::declared;
use crate::core::approval::{self, on_one_line};
use crate::core::node::{Node, NodeContext, NodeDeclaration, NodeType, Values};
use crate::{Decision, Error, ErrorKind, Result, Tool};

/// How much of its question an `Approval` shows.
const QUESTION_CHARACTERS: usize = 4000;

/// What an `Approval` asks, and of whom.
pub(super) struct Question {
    pub text: String,
    pub scopes: Vec<String>,
}

impl Question {
    /// `inputs` have passed their check. It fails for a computed scope that no token could have.
    pub fn of(inputs: &Value) -> Result<Self> {
        let scopes = scopes_in(&inputs["scopes"]);
        if let Some(fault) = scopes.iter().find_map(|scope| names::scope_fault(scope)) {
            return Err(Error::invalid_arguments(format_args!("`scopes`: {fault}")));
        }
        Ok(Self {
            text: on_one_line(
                inputs["question"].as_str().unwrap_or_default(),
                QUESTION_CHARACTERS,
            ),
            scopes,
        })
    }
}

/// The failure of an `Approval` whose `timeout` has passed.
pub(super) fn no_answer_within(limit: Duration) -> Error {
    Error::new(
        ErrorKind::Timeout,
        format_args!("nobody answered within {limit:?}"),
    )
}

pub(super) fn scopes_in(list: &Value) -> Vec<String> {
    let scopes = list.as_array().into_iter().flatten();
    scopes
        .filter_map(Value::as_str)
        .map(str::to_owned)
        .collect()
}

/// The result of an `Approval`.
pub(super) fn outputs_of(decision: Decision) -> Values {
    Values::from_iter([
        ("approved".to_owned(), decision.approved.into()),
        ("by".to_owned(), decision.by.into()),
        ("comment".to_owned(), decision.comment.into()),
    ])
}

/// The time of a `Sleep` whose `inputs` have passed their check.
pub(super) fn sleeping_time(inputs: &Value) -> Duration {
    Duration::try_from_secs_f64(inputs["seconds"].as_f64().unwrap_or_default()).unwrap_or_default()
}

pub(super) struct AskPerson;

impl Node for AskPerson {
    fn declaration(&self) -> NodeDeclaration {
        declared(
            "Approval",
            "Asks a person a question, and waits for a yes or a no.",
        )
    }

    async fn run(&self, inputs: Values, ctx: &NodeContext) -> Result<Values> {
        // An approver is told of a tool, so the node stands for one.
        static AS_TOOL: LazyLock<Tool> = LazyLock::new(|| NodeType::new(AskPerson).tool());

        let Question { text, scopes } = Question::of(&inputs.into())?;
        let arguments = json!({"node": ctx.name()});
        let decision =
            approval::decide(&AS_TOOL, arguments, text, &scopes, ctx.tool_context()).await?;
        Ok(outputs_of(decision))
    }
}

pub(super) struct Sleep;

impl Node for Sleep {
    fn declaration(&self) -> NodeDeclaration {
        declared("Sleep", "Waits for a time.")
    }

    async fn run(&self, inputs: Values, ctx: &NodeContext) -> Result<Values> {
        if !ctx.tool_context().is_dry_run() {
            tokio::time::sleep(sleeping_time(&inputs.into())).await;
        }
        Ok(Values::new())
    }
}
