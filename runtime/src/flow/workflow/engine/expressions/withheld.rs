//! Fails a template that looks at a secret which a durable run has not kept, since its result would be wrong.
//!
//! The check refuses a read by name. This finds the others: a computed key, or a filter or comparison on a whole object.

use std::sync::{Arc, OnceLock};

use minijinja::Value;
use minijinja::value::{Enumerator, Object};
use serde_json::Value as Json;
use toolwright_plan::is_secret_name;

use crate::{Error, Result};

/// Stands for a secret in a stored result. It is not the audit's `[redacted]`, which real data may have.
pub(crate) const WITHHELD: &str = "[a secret that a durable run does not keep]";

pub(crate) fn has_withheld(json: &Json) -> bool {
    match json {
        Json::String(text) => text == WITHHELD,
        Json::Array(items) => items.iter().any(has_withheld),
        Json::Object(members) => members.values().any(has_withheld),
        Json::Null | Json::Bool(_) | Json::Number(_) => false,
    }
}

/// An object that notes each look at one of its `secrets`.
#[derive(Debug)]
struct Watched {
    members: Value,
    secrets: Vec<String>,
    watch: Watch,
}

impl Object for Watched {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        if let Some(name) = self.secrets.iter().find(|name| key.as_str() == Some(name)) {
            self.watch.0.get_or_init(|| name.clone());
        }
        self.members.as_object()?.get_value(key)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.members.try_iter().into_iter().flatten().collect())
    }
}

/// The first secret that one template has looked at. It is noted for later, since minijinja lets no look-up fail.
#[derive(Clone, Debug, Default)]
pub(super) struct Watch(Arc<OnceLock<String>>);

impl Watch {
    /// `value`, which was made from `json`, with this watch on each member that has a withheld secret.
    pub fn over(&self, json: &Json, value: Value) -> Value {
        let part = |key: Value, json| self.over(json, value.get_item(&key).unwrap_or_default());
        match json {
            _ if !has_withheld(json) => value,
            Json::Array(items) => {
                let items = items.iter().enumerate();
                items
                    .map(|(index, item)| part(index.into(), item))
                    .collect()
            }
            Json::Object(members) => {
                let parts = members
                    .iter()
                    .map(|(name, member)| (Value::from(name), part(name.into(), member)));
                let secrets = members
                    .iter()
                    .filter(|(name, member)| is_secret_name(name) && has_withheld(member));
                Value::from_object(Watched {
                    members: Value::from_pairs(parts),
                    secrets: secrets.map(|(name, _)| name.clone()).collect(),
                    watch: self.clone(),
                })
            }
            _ => value,
        }
    }

    /// Fails if a secret has been looked at.
    pub fn verdict(&self) -> Result<()> {
        match self.0.get() {
            Some(name) => Err(Error::failed(format_args!(
                "it uses `{name}`, which is named like a secret and which a durable run does not keep; use only the fields that you need"
            ))),
            None => Ok(()),
        }
    }
}

/// `value` for code that makes no use of its texts, such as that which weighs or copies it.
pub(super) fn unwatched(value: &Value) -> &Value {
    match value.downcast_object_ref::<Watched>() {
        Some(watched) => &watched.members,
        None => value,
    }
}
