//! The chat models that a node can ask.

use toolwright_plan::ModelProvider;

use crate::core::node::NodeContext;
use crate::flow::model::SharedModel;
use crate::value::clipped;
use crate::{Error, Result};

/// What to do about a chat model that a client's workflow may not ask.
pub(super) const NAME_THE_MODEL: &str = "a client's workflow can use only the chat models that the server's operator names with `--flow-model`";

impl NodeContext {
    /// The chat model of this name or, for `None`, the only one that there is.
    ///
    /// It is a registered model, or one that the workflow's own resources or a registered toolkit's declare.
    /// A workflow that an MCP client wrote has only those that the server's operator has named.
    pub fn model(&self, name: Option<&str>) -> Result<SharedModel> {
        let Some(name) = name else {
            return self.model(Some(&self.only_model()?));
        };
        if self
            .run
            .only_models
            .as_ref()
            .is_some_and(|allowed| !allowed.iter().any(|own| own == name))
        {
            return Err(Error::denied(format_args!(
                "`{}` cannot be asked: {NAME_THE_MODEL}",
                clipped(name)
            )));
        }
        let registry = self.tool_context().registry();
        let own = self
            .run
            .resources
            .as_ref()
            .and_then(|own| own.plan.models.get(name));
        match own.filter(|entry| entry.provider != ModelProvider::Local) {
            Some(entry) if registry.registered().get::<SharedModel>(name).is_none() => {
                SharedModel::declared(name, entry)
            }
            _ => registry.model(name),
        }
    }

    fn only_model(&self) -> Result<String> {
        let registry = self.tool_context().registry();
        let own = self
            .run
            .resources
            .as_ref()
            .map(|own| own.plan.chat_models());
        let names = match self.run.only_models.as_deref() {
            Some([]) => return Err(Error::denied(NAME_THE_MODEL)),
            Some(allowed) => allowed.to_vec(),
            None => own
                .filter(|names| !names.is_empty())
                .unwrap_or_else(|| registry.model_names()),
        };
        match names.as_slice() {
            [only] => Ok(only.clone()),
            [] => Err(Error::not_found(
                "there is no chat model; declare one under `models` in resources.yaml, or call `Registry::register_model`",
            )),
            _ => Err(Error::invalid_arguments(format_args!(
                "`model` must say which of `{}` to ask",
                names.join("`, `")
            ))),
        }
    }
}
