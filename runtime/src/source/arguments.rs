//! Fills a plan's templates with the arguments of a call.

use std::borrow::Cow;

use serde::{Serialize, Serializer};
use serde_json::Value;
use toolwright_plan::{ContextField, JsonTemplate, Param, Part, Template};

use crate::Result;
use crate::client::Secrets;
use crate::core::call::Invocation;
use crate::value::Datum;

/// A call's arguments beside their parameters.
#[derive(Clone, Copy)]
pub(crate) struct Arguments<'a> {
    pub params: &'a [Param],
    pub values: &'a [Datum],
}

impl<'a> Arguments<'a> {
    pub(crate) fn of(call: &'a Invocation<'_>) -> Self {
        Self {
            params: call.params(),
            values: &call.arguments,
        }
    }

    pub(crate) fn is_null(self, index: usize) -> bool {
        matches!(&self.values[index], Datum::Null)
            || matches!(&self.values[index], Datum::Json(json) if json.is_null())
    }

    pub(crate) fn json(self, index: usize) -> Value {
        self.values[index]
            .clone()
            .into_json(&self.params[index].field.ty)
    }

    /// An argument inside text: a list has commas between its items, and an object is JSON.
    pub(crate) fn text(self, index: usize) -> Cow<'a, str> {
        match &self.values[index] {
            Datum::Text(text) => text.into(),
            Datum::Int(number) => number.to_string().into(),
            _ => texts_of(self.json(index)).join(",").into(),
        }
    }

    /// The text of a template whose variables have been read, unless one of its arguments is absent.
    pub(crate) fn template(self, template: &Template) -> Option<String> {
        template
            .0
            .iter()
            .try_fold(String::new(), |text, part| match part {
                Part::Text(more) => Some(text + more),
                Part::Param(index) => (!self.is_null(*index)).then(|| text + &self.text(*index)),
                Part::Env { .. } => Some(text),
            })
    }

    /// A tree whose variables have been read, ready to be serialized, unless it is an absent argument.
    pub(crate) fn tree(self, tree: &'a JsonTemplate) -> Option<Filled<'a>> {
        let is_absent = match tree {
            JsonTemplate::Param(index) if self.params[*index].field.ty.sends_null => {
                self.values[*index] == Datum::Null
            }
            JsonTemplate::Param(index) => {
                self.params[*index].field.optional && self.is_null(*index)
            }
            JsonTemplate::Text(text) => text
                .0
                .iter()
                .any(|part| matches!(part, Part::Param(at) if self.is_null(*at))),
            _ => false,
        };
        (!is_absent).then_some(Filled {
            tree,
            arguments: self,
        })
    }

    /// Adds the values that came from the context, which the caller is not meant to see.
    pub(crate) fn hide(self, secrets: &mut Secrets) {
        fn add(value: Value, secrets: &mut Secrets) {
            match value {
                Value::Array(items) => items.into_iter().for_each(|item| add(item, secrets)),
                Value::Object(members) => members.into_values().for_each(|item| add(item, secrets)),
                scalar => texts_of(scalar).iter().for_each(|text| secrets.add(text)),
            }
        }
        let is_from_context =
            |index: &usize| !matches!(self.params[*index].from, None | Some(ContextField::Nothing));
        for index in (0..self.params.len()).filter(is_from_context) {
            add(self.json(index), secrets);
        }
    }
}

/// What a value is in a query or a form: a text for each item of a list, and none for `null`.
pub(crate) fn texts_of(value: Value) -> Vec<String> {
    let text = |value| match value {
        Value::Null => None,
        Value::String(text) => Some(text),
        other => Some(other.to_string()),
    };
    match value {
        Value::Array(items) => items.into_iter().filter_map(text).collect(),
        one => text(one).into_iter().collect(),
    }
}

/// `tree` with its variables read, whose values are added to `secrets`.
pub(crate) fn read_env(tree: &JsonTemplate, secrets: &mut Secrets) -> Result<JsonTemplate> {
    Ok(match tree {
        JsonTemplate::Text(text) => {
            secrets.add_variables(text);
            JsonTemplate::Text(text.read_env()?)
        }
        JsonTemplate::Array(items) => JsonTemplate::Array(
            items
                .iter()
                .map(|item| read_env(item, secrets))
                .collect::<Result<_>>()?,
        ),
        JsonTemplate::Object(members) => {
            let members = members
                .iter()
                .map(|(key, value)| Ok((key.clone(), read_env(value, secrets)?)));
            JsonTemplate::Object(members.collect::<Result<_>>()?)
        }
        leaf => leaf.clone(),
    })
}

/// A tree with its arguments.
pub(crate) struct Filled<'a> {
    tree: &'a JsonTemplate,
    arguments: Arguments<'a>,
}

impl Filled<'_> {
    pub(crate) fn to_value(&self) -> Value {
        serde_json::to_value(self).expect("a tree's keys are strings")
    }
}

impl Serialize for Filled<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let arguments = self.arguments;
        match self.tree {
            JsonTemplate::Constant(value) => value.serialize(out),
            JsonTemplate::Param(index) => match &arguments.values[*index] {
                Datum::Text(text) => text.serialize(out),
                Datum::Json(value) => value.serialize(out),
                _ => arguments.json(*index).serialize(out),
            },
            JsonTemplate::Text(text) => arguments.template(text).serialize(out),
            JsonTemplate::Array(items) => {
                out.collect_seq(items.iter().filter_map(|item| arguments.tree(item)))
            }
            JsonTemplate::Object(members) => out.collect_map(
                members
                    .iter()
                    .filter_map(|(key, value)| Some((key, arguments.tree(value)?))),
            ),
        }
    }
}
