//! Keeps sensitive arguments and secrets out of the audit, of traces and of errors.

use serde_json::{Map, Value};
use toolwright_plan::{Field, is_secret_name};

use crate::error::REDACTED;
use crate::value::clipped;
use crate::{Tool, ToolContext};

impl Tool {
    /// Whether an argument may hold what must not be recorded: by `sensitive`, or by a name such as `password`.
    pub(crate) fn takes_secrets(&self) -> bool {
        self.0.signature.visible().any(Field::holds_secrets)
    }

    /// `arguments` as they may be recorded. They need not have passed their check.
    pub(crate) fn recordable(&self, arguments: &Value, cx: &ToolContext) -> Value {
        if self.0.open_input.is_some() {
            return without_secrets(arguments, cx);
        }
        recordable(self.0.signature.visible(), arguments, cx)
    }

    /// Each string and number in the sensitive ones of `arguments`.
    pub(crate) fn sensitive_texts(&self, arguments: &Value) -> Vec<String> {
        let mut texts = Vec::new();
        for field in self.0.signature.visible() {
            if field.ty.is_sensitive {
                collect_texts(&arguments[&field.name], &mut texts);
            }
        }
        texts
    }
}

/// The `arguments` for these `fields`, as they may be recorded.
pub(crate) fn recordable<'a>(
    fields: impl Iterator<Item = &'a Field>,
    arguments: &Value,
    cx: &ToolContext,
) -> Value {
    let members = match arguments {
        Value::Object(members) => members,
        Value::Null => return Map::new().into(),
        _ => return REDACTED.into(),
    };
    let fields: Vec<_> = fields.collect();
    let mut shown = Map::new();
    for (name, value) in members {
        match fields.iter().find(|field| field.name == *name) {
            Some(field) if !field.ty.is_sensitive => {
                shown.insert(name.clone(), member(name, value, token_of(cx)))
            }
            // A name that no parameter has may be a misspelling of a sensitive one.
            _ => shown.insert(clipped(name).to_owned(), REDACTED.into()),
        };
    }
    shown.into()
}

/// `value` without the caller's credential, and without the members that are named like secrets.
pub(crate) fn without_secrets(value: &Value, cx: &ToolContext) -> Value {
    blanked(value, token_of(cx))
}

/// `value` without the members that are named like secrets, and with `token` blanked wherever it stands.
pub(crate) fn blanked(value: &Value, token: Option<&str>) -> Value {
    match value {
        Value::Array(items) => items.iter().map(|item| blanked(item, token)).collect(),
        Value::Object(members) => members
            .iter()
            .map(|(name, value)| (name.clone(), member(name, value, token)))
            .collect(),
        Value::String(text) => match token {
            Some(token) => text.replace(token, REDACTED).into(),
            None => value.clone(),
        },
        Value::Null | Value::Bool(_) | Value::Number(_) => value.clone(),
    }
}

/// `members` without those that are named like secrets or hold the caller's credential, at any depth.
///
/// It is for values that will be used again, where a placeholder could be taken for the value.
#[allow(
    dead_code,
    reason = "only durable runs, which are optional, keep a context"
)]
pub(crate) fn drop_secrets(members: &Map<String, Value>, cx: &ToolContext) -> Map<String, Value> {
    let mut kept = Map::new();
    for (name, value) in members {
        match value {
            Value::Object(inner) if !is_secret_name(name) => {
                kept.insert(name.clone(), drop_secrets(inner, cx).into());
            }
            _ if member(name, value, token_of(cx)) == *value => {
                kept.insert(name.clone(), value.clone());
            }
            _ => {}
        }
    }
    kept
}

fn member(name: &str, value: &Value, token: Option<&str>) -> Value {
    if is_secret_name(name) && !value.is_null() && !value.is_boolean() {
        return REDACTED.into();
    }
    blanked(value, token)
}

/// The caller's credential without its scheme, unless it is too short to be worth garbling a value for.
fn token_of(cx: &ToolContext) -> Option<&str> {
    let credential = cx.auth().or(cx.of_caller().auth())?.expose();
    credential
        .rsplit(' ')
        .next()
        .filter(|token| token.len() >= 4)
}

/// Adds each string and number in `value`.
pub(crate) fn collect_texts(value: &Value, texts: &mut Vec<String>) {
    match value {
        Value::String(text) => {
            // A message has a string as it is, or its start in quotes with escapes.
            let start = clipped(text).escape_debug().to_string();
            texts.extend([text.clone(), start]);
        }
        Value::Number(number) => texts.push(number.to_string()),
        Value::Array(items) => items.iter().for_each(|item| collect_texts(item, texts)),
        Value::Object(members) => members.values().for_each(|one| collect_texts(one, texts)),
        Value::Null | Value::Bool(_) => {}
    }
}
