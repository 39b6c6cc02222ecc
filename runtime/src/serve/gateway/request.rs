//! Reads a chat request, and makes a workflow's request of it.

use serde::Deserialize;

use crate::core::node::Values;
use crate::flow::workflow::{CompiledWorkflow, Request};
use crate::{Error, Message, Result, Role};

/// Other keys, such as `temperature`, are for a model, and are ignored.
#[derive(Deserialize)]
#[serde(expecting = "an object with `messages`")]
pub(super) struct CompletionRequest {
    messages: Vec<Message>,
    variables: Option<Values>,
    n: Option<u64>,
    pub model: Option<String>,
    pub stream: Option<bool>,
    pub detail: Option<bool>,
}

impl CompletionRequest {
    pub fn parse(body: &[u8]) -> Result<Self> {
        let request: Self = serde_json::from_slice(body).map_err(|fault| {
            Error::invalid_arguments(format_args!("the body is no chat request: {fault}"))
        })?;
        if request.n.is_some_and(|n| n != 1) {
            return Err(Error::invalid_arguments(
                "`n` must be 1: a workflow gives one answer",
            ));
        }
        // Each chunk of a stream repeats it.
        if request
            .model
            .as_ref()
            .is_some_and(|model| model.len() > 256)
        {
            return Err(Error::invalid_arguments("`model` is longer than 256 bytes"));
        }
        Ok(request)
    }

    pub fn for_workflow(self, workflow: &CompiledWorkflow) -> Request {
        let mut input = self.variables.unwrap_or_default();
        let query = self
            .messages
            .iter()
            .rfind(|message| message.role() == Role::User);
        if let Some(query) = query.filter(|_| workflow.inputs().any(|(name, _)| name == "query")) {
            input.insert("query".into(), query.text().into());
        }
        Request::new(input.into()).with_messages(self.messages)
    }
}
