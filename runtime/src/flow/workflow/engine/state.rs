//! The values of a run, and the computing of expressions from them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::OnceLock;

use minijinja::value::ValueKind;
use serde_json::Value;
use toolwright_plan::workflow::{Expression, Root, Step, Template, failure_variable};
use toolwright_plan::{Field, Kind};

use super::{Nesting, decimal, template};
use crate::types::Decimal;
use crate::value::{ExactJson, Numerals, is_truthy};
use crate::{Error, Result};

/// A value, and its form for minijinja if a template has read it.
#[derive(Default)]
pub(super) struct Slot(ExactJson, OnceLock<minijinja::Value>);

impl From<ExactJson> for Slot {
    fn from(value: ExactJson) -> Self {
        Self(value, OnceLock::new())
    }
}

impl Slot {
    /// A value whose form for minijinja is made already.
    fn converted(value: ExactJson, form: minijinja::Value) -> Self {
        Self(value, form.into())
    }

    pub fn value(&self) -> &Value {
        &self.0.tree
    }

    pub fn into_value(self) -> ExactJson {
        self.0
    }
}

/// What an expression can read.
#[derive(Clone, Copy)]
pub(super) struct State<'a> {
    pub steps: &'a [Step],
    pub input: &'a Slot,
    pub input_fields: &'a [Field],
    pub results: &'a [Slot],
    /// The errors of the steps that have failed.
    pub failures: &'a BTreeMap<usize, Slot>,
    pub item: Option<&'a Slot>,
    pub budget: &'a Nesting,
}

impl<'a> State<'a> {
    fn root(self, root: Root) -> (Cow<'a, str>, &'a Slot) {
        static NULL: Slot = Slot(
            ExactJson {
                tree: Value::Null,
                numerals: Numerals::None,
            },
            OnceLock::new(),
        );
        match root {
            Root::Input => ("input".into(), self.input),
            Root::Item => ("item".into(), self.item.unwrap_or(&NULL)),
            Root::Step(step) => ((*self.steps[step].name).into(), &self.results[step]),
            Root::Failure(step) => (
                failure_variable(step).into(),
                self.failures.get(&step).unwrap_or(&NULL),
            ),
        }
    }

    /// The part of a root that `keys` lead to, and its numerals.
    fn find(self, root: Root, keys: &[String]) -> (&'a Value, &'a Numerals) {
        self.try_find(root, keys)
            .unwrap_or((&Value::Null, &Numerals::None))
    }

    fn try_find(self, root: Root, keys: &[String]) -> Option<(&'a Value, &'a Numerals)> {
        let ExactJson { tree, numerals } = &self.root(root).1.0;
        keys.iter()
            .try_fold((tree, numerals), |(value, numerals), key| match value {
                Value::Array(items) => {
                    let index: isize = key.parse().ok()?;
                    let index = if index < 0 {
                        items.len().checked_add_signed(index)?
                    } else {
                        index.unsigned_abs()
                    };
                    Some((items.get(index)?, numerals.item(index)))
                }
                _ => Some((value.get(key)?, numerals.member(key))),
            })
    }

    pub fn value(self, expression: &Expression) -> Result<ExactJson> {
        let copy = |(tree, numerals): (&Value, &Numerals)| {
            self.budget.hold(tree, numerals)?;
            Ok(ExactJson {
                tree: tree.clone(),
                numerals: numerals.clone(),
            })
        };
        match expression {
            Expression::Constant(value) => copy((value, &Numerals::None)),
            Expression::Path(root, keys) | Expression::IfPresent(root, keys) => {
                copy(self.find(*root, keys))
            }
            Expression::List(items) => items.iter().map(|item| self.value(item)).collect(),
            Expression::Object(members) => self.members(members, "property"),
            Expression::Template(template) => Ok(self.evaluate(template)?.0),
        }
    }

    fn evaluate(self, template: &Template) -> Result<(ExactJson, minijinja::Value)> {
        let mut variables = Vec::with_capacity(template.roots.len() + 1);
        for &root in &template.roots {
            variables.push((
                minijinja::Value::from(&*self.root(root).0),
                self.root_form(root)?,
            ));
        }
        let (value, form) = template::evaluate(template, variables, self.budget)?;
        self.budget.make_room(&value.tree, &value.numerals)?;
        Ok((value, form))
    }

    /// The root as a template reads it.
    fn root_form(self, root: Root) -> Result<minijinja::Value> {
        let Slot(ExactJson { tree, numerals }, form) = self.root(root).1;
        if form.get().is_none() {
            self.budget.make_room(tree, numerals)?;
        }
        let convert = || match root {
            Root::Input => {
                decimal::typed(tree, numerals, &Kind::Object(self.input_fields.to_vec()))
            }
            Root::Step(step) => decimal::typed(tree, numerals, &self.steps[step].result.kind),
            // An item comes with its form.
            Root::Item | Root::Failure(_) => decimal::typed(tree, numerals, &Kind::Any),
        };
        Ok(form.get_or_init(convert).clone())
    }

    /// The value as a template would read it, in which a decimal is no string.
    fn form(self, expression: &Expression) -> Result<minijinja::Value> {
        match expression {
            Expression::Constant(value) => Ok(decimal::typed(value, &Numerals::None, &Kind::Any)),
            Expression::Path(root, keys) | Expression::IfPresent(root, keys) => {
                let mut form = self.root_form(*root)?;
                for key in keys {
                    let index = key
                        .parse::<i64>()
                        .ok()
                        .filter(|_| form.kind() == ValueKind::Seq);
                    form = form
                        .get_item(&index.map_or_else(|| key.into(), Into::into))
                        .unwrap_or_default();
                }
                Ok(form)
            }
            Expression::List(items) => items.iter().map(|item| self.form(item)).collect(),
            Expression::Object(members) => {
                let member = |(key, member): &(String, _)| {
                    Ok((minijinja::Value::from(key), self.form(member)?))
                };
                Ok(minijinja::Value::from_pairs(
                    members.iter().map(member).collect::<Result<Vec<_>>>()?,
                ))
            }
            Expression::Template(template) => Ok(self.evaluate(template)?.1),
        }
    }

    /// The items of the step's `for_each`, if it has one. Null has none.
    pub fn items(self, step: &Step) -> Result<Option<Vec<Slot>>> {
        let Some(list) = &step.for_each else {
            return Ok(None);
        };
        let is_in_template = step
            .inputs
            .iter()
            .any(|(_, input)| computes_with_item(input));
        let (value, form) = match list {
            Expression::Template(template) => self.evaluate(template)?,
            _ if is_in_template => (self.value(list)?, self.form(list)?),
            _ => (self.value(list)?, minijinja::Value::UNDEFINED),
        };
        let items = match value.tree {
            Value::Array(items) => items,
            Value::Null => Vec::new(),
            _ => return Err(Error::failed("it must be a list")),
        };
        let needs_forms = is_in_template && !items.is_empty();
        let exact = |(index, tree)| ExactJson {
            tree,
            numerals: value.numerals.item(index).clone(),
        };
        let items = items.into_iter().enumerate().map(exact);
        if !needs_forms {
            return Ok(Some(items.map(Slot::from).collect()));
        }
        let forms = form.try_iter().map_err(Error::failed)?;
        Ok(Some(
            items
                .zip(forms)
                .map(|(item, form)| Slot::converted(item, form))
                .collect(),
        ))
    }

    /// An object of the members' values.
    pub fn members(self, members: &[(String, Expression)], noun: &str) -> Result<ExactJson> {
        let member = |(key, expression): &(String, Expression)| match self.value(expression) {
            Ok(value) => Ok((key.clone(), value)),
            Err(error) => Err(about(format_args!("the {noun} `{key}`"), &error)),
        };
        let is_present = |(_, expression): &&(String, Expression)| match expression {
            Expression::IfPresent(root, keys) => self.try_find(*root, keys).is_some(),
            _ => true,
        };
        members.iter().filter(is_present).map(member).collect()
    }

    /// Whether the value is anything but `false`, null, zero or empty.
    pub fn holds(self, condition: &Expression) -> Result<bool> {
        let value = match condition {
            Expression::Path(root, keys) => Cow::Borrowed(self.find(*root, keys).0),
            _ => Cow::Owned(self.value(condition)?.tree),
        };
        // `"0.00"` is true as a string, and false as a decimal.
        if value
            .as_str()
            .and_then(Decimal::read)
            .is_some_and(|number| number == Decimal::default())
        {
            return Ok(self.form(condition)?.is_true());
        }
        Ok(is_truthy(&value))
    }
}

fn computes_with_item(expression: &Expression) -> bool {
    match expression {
        Expression::Constant(_) | Expression::Path(..) | Expression::IfPresent(..) => false,
        Expression::List(items) => items.iter().any(computes_with_item),
        Expression::Object(members) => members.iter().any(|(_, member)| computes_with_item(member)),
        Expression::Template(template) => template.roots.contains(&Root::Item),
    }
}

/// `error`, as a fault of `subject`.
pub(super) fn about(subject: impl std::fmt::Display, error: &Error) -> Error {
    error.reworded(format_args!("{subject}: {error}"))
}
