//! Keeps what each task of a run was given and gave: for its trace, and for the writes of a dry run.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::blanker::Blanker;
use crate::core::call::{milliseconds, rehearse};
use crate::core::sensitive::{collect_texts, recordable, without_secrets};
use crate::error::REDACTED;
use crate::flow::workflow::compiled::Program;
use crate::flow::workflow::engine::scheduler::{NodeAttempt, TaskId, WithheldTask};
use crate::flow::workflow::runner::Runner;
use crate::flow::workflow::{NodeStatus, Tracing};
use crate::value::{ExactJson, Numerals, json_length};
use crate::{Result, Tool, ToolContext};

/// How much of one value a model's trace shows.
const BYTES_FOR_MODEL: usize = 2 << 10;

/// In an attempt's context: where the workflows that it runs put their traces.
#[derive(Default)]
pub(super) struct InnerTraces(pub Mutex<Vec<Value>>);

pub(super) struct Journal {
    program: Arc<Program>,
    tracing: Tracing,
    tasks: BTreeMap<TaskId, TaskRecord>,
    /// The last that was reported of each step, for those that have no task.
    statuses: BTreeMap<usize, NodeStatus>,
    /// The index of each step, by its name.
    indexes: BTreeMap<Arc<str>, usize>,
    /// The values of the run's sensitive inputs, and of its tasks' sensitive arguments.
    sensitive: Vec<String>,
}

struct TaskRecord {
    /// Without what must not be recorded.
    inputs: Value,
    attempts: u32,
    started: Instant,
    state: TaskState,
    inner: Arc<InnerTraces>,
}

enum TaskState {
    Running,
    /// Its last attempt has ended so long after its first began, with a result or a message.
    Ended(Duration, Result<Value, String>),
    Withheld(WithheldTask),
}

impl Journal {
    pub fn new(program: Arc<Program>, tracing: Tracing, sensitive: Vec<String>) -> Self {
        let steps = program.graph.steps.iter().enumerate();
        Self {
            indexes: steps
                .map(|(index, step)| (step.name.clone(), index))
                .collect(),
            program,
            tracing,
            tasks: BTreeMap::new(),
            statuses: BTreeMap::new(),
            sensitive,
        }
    }

    /// Notes an attempt that starts, and gives the context to run it with.
    pub fn start(&mut self, attempt: &NodeAttempt, cx: &ToolContext) -> ToolContext {
        if self.tracing == Tracing::Off {
            return cx.clone();
        }
        let task = attempt.key.task;
        let inputs = self.shown_inputs(task.step, &spelled(&attempt.inputs), cx);
        let record = self.tasks.entry(task).or_insert(TaskRecord::new(inputs));
        record.attempts += 1;
        record.state = TaskState::Running;
        match self.tracing {
            Tracing::Whole => cx.clone().with_extension(record.inner.clone()),
            Tracing::Off | Tracing::ForModel => cx.clone(),
        }
    }

    pub fn end(&mut self, task: TaskId, result: &Result<ExactJson>, cx: &ToolContext) {
        if let Some(record) = self.tasks.get_mut(&task) {
            let result = match result {
                Ok(json) => Ok(without_secrets(&spelled(json), cx)),
                Err(error) => Err(error.to_string()),
            };
            record.state = TaskState::Ended(record.started.elapsed(), result);
        }
    }

    pub fn report(&mut self, name: &str, status: NodeStatus) {
        if let Some(&step) = self.indexes.get(name) {
            self.statuses.insert(step, status);
        }
    }

    /// Notes a task that a dry run does not run. It fails if a real run would, for the caller's scopes or the inputs.
    pub fn withhold(&mut self, withheld: WithheldTask, cx: &ToolContext) -> Result<()> {
        let task = withheld.task;
        let graph = self.program.graph.clone();
        let step = &graph.steps[task.step];
        let mut inputs = spelled(&withheld.inputs);
        let mut refusal = None;
        if withheld.depends_on.is_empty() {
            match self.rehearse(task.step, &withheld.inputs, cx) {
                Ok(Some(checked)) => inputs = checked,
                Ok(None) => {}
                Err(error) => refusal = Some(error),
            }
        }
        let mut record = TaskRecord::new(self.shown_inputs(task.step, &inputs, cx));
        record.state = match &refusal {
            Some(error) => TaskState::Ended(Duration::ZERO, Err(error.to_string())),
            None => TaskState::Withheld(withheld),
        };
        self.tasks.insert(task, record);
        match refusal {
            Some(error) if !step.policy.continues => {
                Err(error.reworded(format_args!("node `{}`: {error}", step.name)))
            }
            _ => Ok(()),
        }
    }

    /// Checks a step's `inputs` as its call would. Gives them with their defaults, if the step is a tool itself.
    fn rehearse(&self, step: usize, inputs: &ExactJson, cx: &ToolContext) -> Result<Option<Value>> {
        let runner = &self.program.runners[step];
        if runner.calls_by_name() {
            let name = inputs.tree["action"].as_str().unwrap_or_default();
            rehearse(
                &cx.registry().find(name, cx)?,
                inputs.clone().take("params"),
                cx,
            )?;
            return Ok(None);
        }
        let checked = runner.tool().map(|tool| rehearse(tool, inputs.clone(), cx));
        // The checked values are a tree, which would round a long number.
        Ok(checked.transpose()?.filter(|_| inputs.numerals.is_none()))
    }

    /// `inputs` without what must not be recorded. It notes the sensitive values, which other entries may repeat.
    fn shown_inputs(&mut self, step: usize, inputs: &Value, cx: &ToolContext) -> Value {
        let mut shown = |tool: &Tool, arguments: &Value| {
            self.sensitive.extend(tool.sensitive_texts(arguments));
            tool.recordable(arguments, cx)
        };
        match &self.program.runners[step] {
            Runner::Tool(tool) => shown(tool, inputs),
            runner if runner.calls_by_name() => {
                let tool = inputs["action"]
                    .as_str()
                    .and_then(|name| cx.registry().get(name));
                let params = tool.map_or(REDACTED.into(), |tool| shown(&tool, &inputs["params"]));
                json!({"action": inputs["action"], "params": params})
            }
            Runner::Node(node) | Runner::BuiltIn(node) => {
                for field in node.inputs().iter().filter(|field| field.ty.is_sensitive) {
                    collect_texts(&inputs[&field.name], &mut self.sensitive);
                }
                recordable(node.inputs().iter(), inputs, cx)
            }
        }
    }

    /// One entry for each task, and for each step that has ended with none, in the graph's order.
    pub fn trace(&self) -> Option<Vec<Value>> {
        if self.tracing == Tracing::Off {
            return None;
        }
        let (mut entries, blanker) = (Vec::new(), Blanker::of(&self.sensitive));
        for &step in &self.program.graph.order {
            let before = entries.len();
            entries.extend(
                self.tasks_of(step)
                    .map(|(task, record)| self.entry(task, record, &blanker)),
            );
            if entries.len() == before
                && let Some(status) = self.statuses.get(&step)
            {
                let step = &self.program.graph.steps[step];
                entries.push(json!({"node": step.name, "type": step.type_name, "status": status}));
            }
        }
        Some(entries)
    }

    /// The withheld tasks that may write, in the graph's order.
    pub fn writes(&self) -> Vec<Value> {
        let mut writes = Vec::new();
        for &step in &self.program.graph.order {
            for (task, record) in self.tasks_of(step) {
                if matches!(&record.state, TaskState::Withheld(withheld) if withheld.may_write) {
                    writes.push(self.heading(task, record));
                }
            }
        }
        let blanker = Blanker::of(&self.sensitive);
        writes
            .iter_mut()
            .for_each(|write| blanker.blank_entry(write));
        writes
    }

    fn tasks_of(&self, step: usize) -> impl Iterator<Item = (TaskId, &TaskRecord)> {
        let first = |step| TaskId { step, item: 0 };
        let records = self.tasks.range(first(step)..first(step + 1));
        records.map(|(task, record)| (*task, record))
    }

    /// Which task it is, and what it was or would be given.
    fn heading(&self, task: TaskId, record: &TaskRecord) -> Value {
        let steps = &self.program.graph.steps;
        let step = &steps[task.step];
        let withheld = match &record.state {
            TaskState::Withheld(withheld) => Some(withheld),
            TaskState::Running | TaskState::Ended(..) => None,
        };
        let mut entry = json!({"node": step.name, "type": step.type_name});
        if step.for_each.is_some() && !withheld.is_some_and(|withheld| withheld.is_whole_step) {
            entry["item"] = task.item.into();
        }
        entry["inputs"] = record.inputs.clone();
        if let Some(withheld) = withheld.filter(|withheld| !withheld.depends_on.is_empty()) {
            let names = withheld.depends_on.iter().map(|step| &*steps[*step].name);
            entry["depends_on"] = names.collect();
        }
        entry
    }

    fn entry(&self, task: TaskId, record: &TaskRecord, blanker: &Blanker) -> Value {
        let mut entry = self.heading(task, record);
        let (status, took) = match &record.state {
            TaskState::Running => ("cancelled", record.started.elapsed()),
            TaskState::Withheld(_) => ("not_run", Duration::ZERO),
            TaskState::Ended(took, Ok(result)) => {
                entry["result"] = result.clone();
                ("completed", *took)
            }
            TaskState::Ended(took, Err(message)) => {
                entry["error"] = message.as_str().into();
                ("failed", *took)
            }
        };
        entry["status"] = status.into();
        entry["attempts"] = record.attempts.into();
        entry["duration_ms"] = milliseconds(took).into();
        let inner = record
            .inner
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if !inner.is_empty() {
            entry["nodes"] = inner.clone().into();
        }
        blanker.blank_entry(&mut entry);
        if self.tracing == Tracing::ForModel {
            for key in ["inputs", "result"] {
                if let Some(value) = entry.get_mut(key) {
                    shorten(value);
                }
            }
        }
        entry
    }
}

impl TaskRecord {
    fn new(inputs: Value) -> Self {
        Self {
            inputs,
            attempts: 0,
            started: Instant::now(),
            state: TaskState::Running,
            inner: Arc::default(),
        }
    }
}

/// Puts the start of its JSON in the place of a large value.
fn shorten(value: &mut Value) {
    let bytes = json_length(value);
    if bytes > BYTES_FOR_MODEL {
        let text = value.to_string();
        let start = &text[..text.floor_char_boundary(BYTES_FOR_MODEL)];
        *value = format!("{start}.. [the start of {bytes} bytes]").into();
    }
}

/// The tree of `json`, with a string for each number that a tree would round.
fn spelled(json: &ExactJson) -> Value {
    fn spell(tree: &Value, numerals: &Numerals) -> Value {
        if let Some(digits) = numerals.long_number() {
            return digits.into();
        }
        match tree {
            Value::Array(items) if !numerals.is_none() => {
                let items = items.iter().enumerate();
                items
                    .map(|(index, item)| spell(item, numerals.item(index)))
                    .collect()
            }
            Value::Object(members) if !numerals.is_none() => members
                .iter()
                .map(|(key, value)| (key.clone(), spell(value, numerals.member(key))))
                .collect(),
            _ => tree.clone(),
        }
    }
    spell(&json.tree, &json.numerals)
}
