//! Computes expressions from the values of a run.

mod decimal;
mod filters;
mod metering;
mod number_filters;
mod numeral;
mod operators;
mod template;
pub(in crate::flow::workflow) mod withheld;

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::BTreeMap;

use minijinja::value::ValueKind;
use serde_json::{Value, json};
use toolwright_plan::Kind;
use toolwright_plan::workflow::{Expression, Graph, JinjaTemplate, Root, Step, failure_variable};

use self::withheld::{Watch, has_withheld};
use super::budget::RunBudget;
use crate::types::Decimal;
use crate::value::{ExactJson, Numerals, is_truthy};
use crate::{Error, Result};

/// A value that expressions can read. The default is null.
#[derive(Default)]
pub(super) struct RunValue {
    pub json: ExactJson,
    /// The same value for minijinja, in which a decimal is not a string. It is made when a template first reads it.
    for_templates: OnceCell<minijinja::Value>,
    /// Whether a secret in it was withheld. Only a durable run asks.
    has_withheld: OnceCell<bool>,
    /// For an item whose node reads `loop`: the value of that.
    place: Option<Box<Self>>,
}

impl From<ExactJson> for RunValue {
    fn from(json: ExactJson) -> Self {
        Self {
            json,
            ..Self::default()
        }
    }
}

/// The values that a run has so far.
pub(super) struct RunValues {
    pub input: RunValue,
    /// One for each step. It is null until the step has ended.
    pub results: Vec<RunValue>,
    /// The value of `node | error`, for each step that has failed.
    pub failures: BTreeMap<usize, RunValue>,
    null: RunValue,
}

impl RunValues {
    pub fn new(graph: &Graph) -> Self {
        Self {
            input: RunValue::default(),
            results: graph.steps.iter().map(|_| RunValue::default()).collect(),
            failures: BTreeMap::new(),
            null: RunValue::default(),
        }
    }
}

/// Computes expressions, and charges the budget for the work and for each copy.
#[derive(Clone, Copy)]
pub(super) struct Evaluator<'a> {
    pub graph: &'a Graph,
    pub values: &'a RunValues,
    /// The item of a `for_each`, where there is one.
    pub item: Option<&'a RunValue>,
    /// In the condition of a `repeat`: its step, and the result of the round that has just ended.
    pub round: Option<(usize, &'a RunValue)>,
    pub budget: &'a RunBudget,
}

impl<'a> Evaluator<'a> {
    pub fn value(self, expression: &Expression) -> Result<ExactJson> {
        match expression {
            Expression::Constant(value) => self.copy(value, &Numerals::None),
            Expression::Path(root, keys) | Expression::IfPresent(root, keys) => {
                let (tree, numerals) = self.find_or_null(*root, keys);
                self.copy(tree, numerals)
            }
            Expression::List(items) => items.iter().map(|item| self.value(item)).collect(),
            Expression::Object(members) => self.object(members, "property"),
            Expression::Template(template) => Ok(self.evaluate(template)?.0),
        }
    }

    /// An object of the members' values. An error calls the member that failed by `noun`.
    pub fn object(self, members: &[(String, Expression)], noun: &str) -> Result<ExactJson> {
        let is_present = |(_, expression): &&(String, Expression)| match expression {
            Expression::IfPresent(root, keys) => self.find(*root, keys).is_some(),
            _ => true,
        };
        let compute = |(key, expression): &(String, Expression)| match self.value(expression) {
            Ok(value) => Ok((key.clone(), value)),
            Err(error) => Err(about(format_args!("the {noun} `{key}`"), &error)),
        };
        members.iter().filter(is_present).map(compute).collect()
    }

    /// Whether the condition's value is anything but `false`, null, zero or empty.
    pub fn holds(self, condition: &Expression) -> Result<bool> {
        let value = match condition {
            Expression::Path(root, keys) => Cow::Borrowed(self.find_or_null(*root, keys).0),
            _ => Cow::Owned(self.value(condition)?.tree),
        };
        // `"0.00"` is true as a string and false as a decimal, and only its type tells which it is.
        if value.as_str().and_then(Decimal::read) == Some(Decimal::default()) {
            return Ok(self.for_templates(condition)?.is_true());
        }
        Ok(is_truthy(&value))
    }

    /// The items of the step's `for_each`, if it has one. Null counts as an empty list.
    pub fn items(self, step: &Step) -> Result<Option<Vec<RunValue>>> {
        let Some(list) = &step.for_each else {
            return Ok(None);
        };
        let until = step.repeat.as_ref().map(|repeat| &repeat.until);
        let templates_read_item = step
            .inputs
            .iter()
            .any(|(_, input)| has_template_of_item(input))
            || until.is_some_and(has_template_of_item);
        let (json, for_templates) = match list {
            Expression::Template(template) => self.evaluate(template)?,
            _ if templates_read_item => (self.value(list)?, self.for_templates(list)?),
            _ => (self.value(list)?, minijinja::Value::UNDEFINED),
        };
        let trees = match json.tree {
            Value::Array(trees) => trees,
            Value::Null => Vec::new(),
            _ => return Err(Error::failed("it must be a list")),
        };
        let mut items = Vec::with_capacity(trees.len());
        for (index, tree) in trees.into_iter().enumerate() {
            let numerals = json.numerals.item(index).clone();
            items.push(RunValue::from(ExactJson { tree, numerals }));
        }
        // Only the list has a type, so an item could not tell its decimals from its strings later.
        if templates_read_item && !items.is_empty() {
            let converted = for_templates.try_iter().map_err(Error::failed)?;
            for (item, converted) in items.iter_mut().zip(converted) {
                item.for_templates = converted.into();
            }
        }
        let inputs = step.inputs.iter().map(|(_, input)| input);
        let mut roots = inputs.chain(until).flat_map(Expression::all_roots);
        if roots.any(|root| root == Root::Loop) {
            let length = items.len();
            for (index0, item) in items.iter_mut().enumerate() {
                let index = index0 + 1;
                let place = json!({"index0": index0, "index": index, "length": length, "first": index0 == 0, "last": index == length});
                item.place = Some(Box::new(ExactJson::from(place).into()));
            }
        }
        Ok(Some(items))
    }

    fn copy(self, tree: &Value, numerals: &Numerals) -> Result<ExactJson> {
        self.budget.hold(tree, numerals)?;
        Ok(ExactJson {
            tree: tree.clone(),
            numerals: numerals.clone(),
        })
    }

    fn root(self, root: Root) -> &'a RunValue {
        let values = self.values;
        match root {
            Root::Input => &values.input,
            Root::Item => self.item.unwrap_or(&values.null),
            Root::Loop => {
                let place = self.item.and_then(|item| item.place.as_deref());
                place.unwrap_or(&values.null)
            }
            Root::Step(step) => match self.round {
                Some((own, latest)) if own == step => latest,
                _ => &values.results[step],
            },
            Root::Failure(step) => values.failures.get(&step).unwrap_or(&values.null),
        }
    }

    /// The name by which a template reads `root`.
    fn root_name(self, root: Root) -> minijinja::Value {
        match root {
            Root::Input => "input".into(),
            Root::Item => "item".into(),
            Root::Loop => "loop".into(),
            Root::Step(step) => (&*self.graph.steps[step].name).into(),
            Root::Failure(step) => failure_variable(step).into(),
        }
    }

    /// The part of a root that `keys` lead to, and its numerals.
    fn find(self, root: Root, keys: &[String]) -> Option<(&'a Value, &'a Numerals)> {
        let json = &self.root(root).json;
        let (mut tree, mut numerals) = (&json.tree, &json.numerals);
        for key in keys {
            if let Value::Array(items) = tree {
                let index: isize = key.parse().ok()?;
                let index = if index < 0 {
                    items.len().checked_add_signed(index)?
                } else {
                    index.unsigned_abs()
                };
                tree = items.get(index)?;
                numerals = numerals.item(index);
            } else {
                tree = tree.get(key)?;
                numerals = numerals.member(key);
            }
        }
        Some((tree, numerals))
    }

    fn find_or_null(self, root: Root, keys: &[String]) -> (&'a Value, &'a Numerals) {
        self.find(root, keys)
            .unwrap_or((&Value::Null, &Numerals::None))
    }

    /// The template's value as JSON, and as another template would read it.
    fn evaluate(self, template: &JinjaTemplate) -> Result<(ExactJson, minijinja::Value)> {
        let mut variables = Vec::with_capacity(template.roots.len() + 1);
        let mut watch = None::<Watch>;
        for &root in &template.roots {
            let (own, mut converted) = (self.root(root), self.root_for_templates(root)?);
            let ExactJson { tree, numerals } = &own.json;
            if self.graph.is_durable && *own.has_withheld.get_or_init(|| has_withheld(tree)) {
                self.budget.burn_for(tree, numerals)?;
                converted = watch.get_or_insert_default().over(tree, converted);
            }
            variables.push((self.root_name(root), converted));
        }
        let evaluated = template::evaluate(template, variables, self.budget);
        if let Some(watch) = watch {
            watch.verdict()?;
        }
        let (json, for_templates) = evaluated?;
        self.budget.make_room(&json.tree, &json.numerals)?;
        Ok((json, for_templates))
    }

    /// The root as a template reads it.
    fn root_for_templates(self, root: Root) -> Result<minijinja::Value> {
        let value = self.root(root);
        if let Some(converted) = value.for_templates.get() {
            return Ok(converted.clone());
        }
        let ExactJson { tree, numerals } = &value.json;
        self.budget.make_room(tree, numerals)?;
        let kind = match root {
            Root::Input => &Kind::Object(self.graph.inputs.clone()),
            Root::Step(index) => {
                let step = &self.graph.steps[index];
                let is_own = self.round.is_some_and(|(own, _)| own == index);
                if is_own && step.for_each.is_some() {
                    step.result.kind.of_item()
                } else {
                    &step.result.kind
                }
            }
            Root::Item | Root::Loop | Root::Failure(_) => &Kind::Any,
        };
        let converted = decimal::typed(tree, numerals, kind);
        Ok(value.for_templates.get_or_init(|| converted).clone())
    }

    /// The expression's value as a template would read it.
    fn for_templates(self, expression: &Expression) -> Result<minijinja::Value> {
        match expression {
            Expression::Constant(value) => Ok(decimal::typed(value, &Numerals::None, &Kind::Any)),
            Expression::Path(root, keys) | Expression::IfPresent(root, keys) => {
                let mut value = self.root_for_templates(*root)?;
                for key in keys {
                    let key: minijinja::Value = match key.parse::<i64>() {
                        Ok(index) if value.kind() == ValueKind::Seq => index.into(),
                        _ => key.into(),
                    };
                    value = value.get_item(&key).unwrap_or_default();
                }
                Ok(value)
            }
            Expression::List(items) => items.iter().map(|item| self.for_templates(item)).collect(),
            Expression::Object(members) => {
                let mut pairs = Vec::with_capacity(members.len());
                for (key, member) in members {
                    pairs.push((minijinja::Value::from(key), self.for_templates(member)?));
                }
                Ok(minijinja::Value::from_pairs(pairs))
            }
            Expression::Template(template) => Ok(self.evaluate(template)?.1),
        }
    }
}

/// Whether a template in `expression` reads `item`.
fn has_template_of_item(expression: &Expression) -> bool {
    match expression {
        Expression::Constant(_) | Expression::Path(..) | Expression::IfPresent(..) => false,
        Expression::List(items) => items.iter().any(has_template_of_item),
        Expression::Object(members) => members
            .iter()
            .any(|(_, member)| has_template_of_item(member)),
        Expression::Template(template) => template.roots.contains(&Root::Item),
    }
}

/// `error` with `subject` before its message.
pub(super) fn about(subject: impl std::fmt::Display, error: &Error) -> Error {
    error.reworded(format_args!("{subject}: {error}"))
}
