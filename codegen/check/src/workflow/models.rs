//! Checks that each `ChatLLM` node has a chat model to ask.

use std::cell::LazyCell;

use serde_json::Value;
use toolwright_plan::workflow::typing::listed;
use toolwright_plan::workflow::{Expression, Step};

use super::WrittenValue;
use super::graph::GraphCheck;
use crate::Diagnostic;

impl GraphCheck<'_, '_> {
    /// Finds the model of each `ChatLLM` that names it with a constant, or not at all.
    pub fn models(&mut self, steps: &[Step], is_doubtful: &[bool]) {
        let (interfaces, catalog, draft) = (self.interfaces, self.catalog, self.draft);
        let models = LazyCell::new(|| catalog.chat_models());
        for index in
            (0..steps.len()).filter(|&index| interfaces[index].asks_model && !is_doubtful[index])
        {
            let (node, all) = (&draft.nodes[index], || models.iter().map(String::as_str));
            let given = steps[index]
                .inputs
                .iter()
                .find(|(name, _)| name == "model")
                .map(|(_, model)| model);
            let (message, name) = match given {
                Some(Expression::Constant(Value::String(name))) if !models.contains(name) => {
                    (format!("there is no chat model `{name}`"), name.as_str())
                }
                None if models.is_empty() => (
                    "`ChatLLM` needs a chat model, and there is none".to_owned(),
                    "",
                ),
                None if models.len() > 1 => (
                    "`ChatLLM` needs the input `model`, since there are several".to_owned(),
                    "",
                ),
                _ => continue,
            };
            let fault = if catalog.is_complete() {
                Diagnostic::error(message)
            } else if models.is_empty() {
                // The application may register one.
                continue;
            } else {
                Diagnostic::warning(message)
            };
            let fault = match catalog.why_no_other_model() {
                Some(why) if models.is_empty() => fault.help(why),
                Some(why) => fault.help(format!("{}; {why}", listed("model", all()))).suggest(name, all()),
                None if models.is_empty() => fault
                    .help("declare one under `models` in resources.yaml, or call `Registry::register_model`"),
                None => fault.help(listed("model", all())).suggest(name, all()),
            };
            self.scope(Some(index)).push(
                fault,
                node.input("model")
                    .and_then(WrittenValue::span)
                    .or(node.name.span()),
            );
        }
    }
}
