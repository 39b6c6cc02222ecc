//! The variables that the nodes of a run pass on to each other.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::Values;

/// A run's variables at one moment. A clone is cheap, and does not see later changes.
#[derive(Clone, Debug, Default)]
pub(crate) struct RunVariables(Arc<BTreeMap<Arc<str>, Arc<Value>>>);

impl RunVariables {
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name).map(Arc::as_ref)
    }

    pub fn set_all(&mut self, changes: impl IntoIterator<Item = (String, Value)>) {
        for (name, value) in changes {
            Arc::make_mut(&mut self.0).insert(name.into(), Arc::new(value));
        }
    }

    pub fn to_values(&self) -> Values {
        self.0
            .iter()
            .map(|(name, value)| (name.to_string(), Value::clone(value)))
            .collect()
    }
}

impl From<Values> for RunVariables {
    fn from(values: Values) -> Self {
        let mut variables = Self::default();
        variables.set_all(values);
        variables
    }
}
