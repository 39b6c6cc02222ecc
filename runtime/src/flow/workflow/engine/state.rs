//! The values of a run, and the computing of expressions from them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::OnceLock;

use minijinja::value::Serde;
use serde_json::Value;
use toolwright_plan::workflow::{Expression, Root, Step, failure_variable};

use super::{Nesting, template};
use crate::core::node::Values;
use crate::value::is_truthy;
use crate::{Error, Result};

/// A value, and its form for minijinja if a template has read it.
#[derive(Default)]
pub(super) struct Slot(Value, OnceLock<minijinja::Value>);

impl From<Value> for Slot {
    fn from(value: Value) -> Self {
        Self(value, OnceLock::new())
    }
}

/// What an expression can read.
#[derive(Clone, Copy)]
pub(super) struct State<'a> {
    pub steps: &'a [Step],
    pub input: &'a Slot,
    pub results: &'a [Slot],
    /// The errors of the steps that have failed.
    pub failures: &'a BTreeMap<usize, Slot>,
    pub item: Option<&'a Slot>,
    pub budget: &'a Nesting,
}

impl<'a> State<'a> {
    fn root(self, root: Root) -> (Cow<'a, str>, &'a Slot) {
        static NULL: Slot = Slot(Value::Null, OnceLock::new());
        match root {
            Root::Input => ("input".into(), self.input),
            Root::Item => ("item".into(), self.item.unwrap_or(&NULL)),
            Root::Step(step) => ((*self.steps[step].name).into(), &self.results[step]),
            Root::Failure(step) => (failure_variable(step).into(), self.failures.get(&step).unwrap_or(&NULL)),
        }
    }

    fn find(self, root: Root, keys: &[String]) -> &'a Value {
        let found = keys.iter().try_fold(&self.root(root).1.0, |value, key| match value {
            Value::Array(items) => {
                let index: isize = key.parse().ok()?;
                items.get(if index < 0 {
                    items.len().checked_add_signed(index)?
                } else {
                    index.unsigned_abs()
                })
            }
            _ => value.get(key),
        });
        found.unwrap_or(&Value::Null)
    }

    pub fn value(self, expression: &Expression) -> Result<Value> {
        let copy = |value: &Value| self.budget.hold(value).map(|()| value.clone());
        match expression {
            Expression::Constant(value) => copy(value),
            Expression::Path(root, keys) => copy(self.find(*root, keys)),
            Expression::List(items) => items.iter().map(|item| self.value(item)).collect(),
            Expression::Object(members) => self.members(members, "property").map(Value::Object),
            Expression::Template(template) => {
                let mut variables = Vec::with_capacity(template.roots.len());
                for root in &template.roots {
                    let (name, Slot(value, converted)) = self.root(*root);
                    if converted.get().is_none() {
                        self.budget.make_room(value)?;
                    }
                    variables.push((
                        minijinja::Value::from(&*name),
                        converted.get_or_init(|| Serde(value).into()).clone(),
                    ));
                }
                let value =
                    template::evaluate(template, minijinja::Value::from_pairs(variables), self.budget)?;
                self.budget.make_room(&value).map(|()| value)
            }
        }
    }

    pub fn members(self, members: &[(String, Expression)], noun: &str) -> Result<Values> {
        let mut values = Values::with_capacity(members.len());
        for (key, expression) in members {
            let value =
                self.value(expression).map_err(|error| about(format_args!("the {noun} `{key}`"), &error))?;
            values.insert(key.clone(), value);
        }
        Ok(values)
    }

    /// Whether the value is anything but `false`, null, zero or empty.
    pub fn holds(self, condition: &Expression) -> Result<bool> {
        match condition {
            Expression::Path(root, keys) => Ok(is_truthy(self.find(*root, keys))),
            _ => self.value(condition).map(|value| is_truthy(&value)),
        }
    }
}

/// `error`, as a fault of `subject`.
pub(super) fn about(subject: impl std::fmt::Display, error: &Error) -> Error {
    error.reworded(format_args!("{subject}: {error}"))
}
