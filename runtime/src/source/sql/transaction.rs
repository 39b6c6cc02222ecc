//! A call that is a transaction, and the order of its statements. Each database runs them in its own way.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::Value;
use tokio::sync::{Mutex, mpsc};
use toolwright_plan::{self as plan, Isolation, Setting, StepInput, Type};

use super::flow::{Foresight, Reply};
use super::policies::PolicyGuard;
use super::scales::Question;
use super::{Request, Statement};
use crate::core::call::{Via, timed_out};
use crate::error::Facts;
use crate::value::Datum;
use crate::{Error, Result, ToolContext};

/// A server's settings by name. One with no value goes back to its default.
pub(crate) type Settings = Vec<(String, Option<String>)>;

pub(crate) struct Transaction {
    pub statements: Arc<[Arc<Statement>]>,
    /// What the tool's `isolation` key says.
    pub isolation: Option<Isolation>,
    /// Whether the tool writes what it has read without a lock.
    pub writes_what_it_reads: bool,
    pub settings: Settings,
    /// Set if the call must stay within row-level security, once it has the settings.
    #[cfg_attr(not(feature = "_sql-server"), allow(dead_code))]
    pub policy_guard: Option<Arc<PolicyGuard>>,
    /// For the transaction of a `#[flow]`, in place of statements: the calls that it is told to make.
    pub calls: Option<FlowCalls>,
    /// What the catalog must say before the first statement runs.
    pub questions: Vec<Question>,
}

#[cfg(feature = "_sql-server")]
impl Transaction {
    /// The isolation of a transaction that is begun for this call alone.
    pub fn own_isolation(&self) -> Option<Isolation> {
        self.isolation
            .or(self.writes_what_it_reads.then_some(Isolation::Serializable))
    }

    /// Whether the tool's `isolation` says that it may lose an update, or guards against that by other means.
    pub fn asks_for_less(&self) -> bool {
        self.isolation
            .is_some_and(|stated| stated < Isolation::Serializable)
    }
}

pub(crate) struct FlowCalls {
    pub orders: Mutex<mpsc::UnboundedReceiver<Order>>,
    #[cfg_attr(not(feature = "_sql-server"), allow(dead_code))]
    pub foresight: Foresight,
}

/// What a flow wants of its transaction. If it hangs up, that is rolled back.
pub(crate) enum Order {
    /// Runs a call under a savepoint, with at least this isolation.
    Run(
        Request,
        #[cfg_attr(not(feature = "_sql-server"), allow(dead_code))] Option<Isolation>,
        Reply,
    ),
    Commit,
}

/// The values of a datasource's `settings` for one call.
pub(super) fn settings(declared: Option<&plan::Datasource>, cx: &ToolContext) -> Result<Settings> {
    let mut settings = Vec::new();
    for (name, setting) in declared.into_iter().flat_map(|declared| &declared.settings) {
        let value = match setting {
            Setting::Fixed(template) => template.resolve()?,
            Setting::From(field) => match cx.field(field) {
                // The server takes empty text for no value.
                Some(Value::String(text)) if !text.is_empty() => text,
                Some(value @ (Value::Number(_) | Value::Bool(_))) => value.to_string(),
                _ => {
                    return Err(Error::denied(format_args!(
                        "the context has no `{field}`, which the setting `{name}` needs"
                    )));
                }
            },
        };
        // These would leave the call with the rights of the user who logged in.
        if name.eq_ignore_ascii_case("role") && matches!(value.as_str(), "" | "none") {
            return Err(Error::denied("the setting `role` names no role"));
        }
        settings.push((name.clone(), Some(value)));
    }
    Ok(settings)
}

pub(super) fn has_no_settings() -> Error {
    Error::unavailable("it has `settings`, which only PostgreSQL takes")
}

/// Walks through a call's statements, and carries values from one to the next.
pub(crate) struct Steps<'a> {
    call: &'a Request,
    statements: &'a [Arc<Statement>],
    /// The result of each finished step, and the id that it generated.
    results: Vec<(Datum, u64)>,
    /// How many items the current step has been run for, and how many rows it has changed.
    item: usize,
    affected: u64,
    /// The questions that are still open, and the answer to the first of them once it has come.
    questions: &'a [Question],
    answer: Option<Datum>,
}

impl<'a> Steps<'a> {
    pub fn of(call: &'a Request) -> Self {
        let statements = call
            .transaction
            .as_ref()
            .map_or(std::slice::from_ref(&call.statement), |all| &all.statements);
        let questions = call
            .transaction
            .as_ref()
            .map_or(&[][..], |all| &all.questions);
        let results = Vec::with_capacity(statements.len());
        Self {
            call,
            statements,
            results,
            item: 0,
            affected: 0,
            questions,
            answer: None,
        }
    }

    #[cfg(feature = "_sql-server")]
    pub fn policy_guard(&self) -> Option<&'a PolicyGuard> {
        self.call.transaction.as_ref()?.policy_guard.as_deref()
    }

    /// The items of a step's `for_each`, if it has one.
    fn items(&self, statement: &Statement) -> Option<&'a [Datum]> {
        match &self.call.arguments[statement.sql.step.as_ref()?.for_each?] {
            Datum::List(items) => Some(items),
            _ => Some(&[]),
        }
    }

    /// The next statement to run, whose result then goes to [`Self::record`].
    pub fn next(&mut self) -> Result<Option<Request>> {
        if let Some(answer) = self.answer.take() {
            self.questions[0].check(&answer)?;
            self.questions = &self.questions[1..];
        }
        if let Some(question) = self.questions.first() {
            return Ok(Some(question.request(self.call)));
        }
        while let Some(statement) = self.statements.get(self.results.len()) {
            let items = self.items(statement);
            if items.is_some_and(|items| self.item == items.len()) {
                self.results
                    .push((Datum::Record(vec![Datum::unsigned(self.affected)]), 0));
                (self.item, self.affected) = (0, 0);
                continue;
            }
            if self.call.clock.time_left().is_zero() {
                return Err(timed_out(self.call.clock.timeout));
            }
            let arguments = match &statement.sql.step {
                None => self.call.arguments.clone(),
                Some(step) => {
                    let item = items.map(|items| &items[self.item]);
                    statement.bindable(
                        step.inputs
                            .iter()
                            .map(|(_, input)| self.value(input, item))
                            .collect::<Result<_>>()?,
                    )?
                }
            };
            let mut request = self.call.part(statement, arguments);
            // Only the last result goes to the caller.
            if self.results.len() + 1 < self.statements.len() {
                (request.max_rows, request.via, request.is_passed_on) =
                    (u64::MAX, Via::Program, true);
            } else {
                request.outlet.clone_from(&self.call.outlet);
            }
            return Ok(Some(request));
        }
        Ok(None)
    }

    fn value(&self, input: &StepInput, item: Option<&Datum>) -> Result<Datum> {
        // A step that returns `optional` and found no row has NULL in every column.
        let field = |record: Option<&Datum>, index: usize| match record {
            Some(Datum::Record(values)) => values[index].clone(),
            _ => Datum::Null,
        };
        Ok(match input {
            StepInput::Param(index) => self.call.arguments[*index].clone(),
            StepInput::Item => item.cloned().unwrap_or_default(),
            StepInput::ItemField(index) => field(item, *index),
            StepInput::Column(step, index) => field(Some(&self.results[*step].0), *index),
            StepInput::InsertedId(step) => match self.results[*step].1 {
                0 => {
                    return Err(Error::failed(format_args!(
                        "step {} has generated no id",
                        step + 1
                    )));
                }
                id => Datum::unsigned(id),
            },
            StepInput::Key(step, key) => member(&self.results[*step].0, key)
                .ok_or_else(|| Error::failed(format_args!("step {} gives no `{key}`", step + 1)))?,
        })
    }

    pub fn record(&mut self, request: &Request, result: Datum) {
        if !self.questions.is_empty() {
            self.answer = Some(result);
            return;
        }
        if self.items(&request.statement).is_none() {
            return self
                .results
                .push((result, request.inserted_id.load(Relaxed)));
        }
        self.item += 1;
        if request.statement.sql.returns == plan::Returns::Affected
            && let Datum::Record(fields) = &result
            && let [Datum::Int(count)] = fields[..]
        {
            self.affected += count.unsigned_abs();
        }
    }

    /// The tool's result, once there is no next statement.
    pub fn result(&mut self) -> Datum {
        self.results
            .last_mut()
            .map(|(result, _)| std::mem::take(result))
            .unwrap_or_default()
    }

    /// Says in `error` which step and item it is about.
    pub fn locate(&self, error: Error) -> Error {
        if !self.questions.is_empty() {
            return error;
        }
        let index = self.results.len();
        let Some(step) = self
            .statements
            .get(index)
            .and_then(|statement| statement.sql.step.as_ref())
        else {
            return error;
        };
        let name = step
            .name
            .as_ref()
            .map_or_else(|| (index + 1).to_string(), |name| format!("`{name}`"));
        let item = step
            .for_each
            .map(|_| format!(", item {}", self.item + 1))
            .unwrap_or_default();
        let facts = Facts {
            step: Some(index),
            ..error.facts().clone()
        };
        error
            .reworded(format_args!("{} (step {name}{item})", error.message()))
            .with_facts(facts)
    }
}

/// The value under `key` in the row of a step that is not checked, unless the row lacks that key.
fn member(row: &Datum, key: &str) -> Option<Datum> {
    // A step that returns `optional` and found no row has NULL in every column.
    let Datum::Record(parts) = row else {
        return Some(Datum::Null);
    };
    let [Datum::List(keys), Datum::List(values)] = &parts[..] else {
        return None;
    };
    let index = keys
        .iter()
        .position(|own| matches!(own, Datum::Text(own) if own == key))?;
    match &values[index] {
        // With no type to say what its parts are, it can only go on as JSON.
        nested @ (Datum::List(_) | Datum::Record(_)) => {
            Datum::parse_json(&nested.to_json_text(Type::any())).ok()
        }
        value => Some(value.clone()),
    }
}
