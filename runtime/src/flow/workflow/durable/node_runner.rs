//! Runs one attempt at a node of a durable run, with the tools that a worker has.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, PoisonError};

use futures_util::StreamExt;
use futures_util::future::{Either, select};
use serde_json::json;
use tokio::sync::{mpsc, oneshot};
use toolwright_plan::Kind;
use toolwright_plan::workflow::{Graph, Interface};

use super::access::digest_of_json;
use super::format::{
    self, AttemptEnd, AttemptReport, Callee, MOST_BYTES, StoredAttempt, StoredError,
};
use super::secrets::{require_whole_inputs, without_secrets};
use crate::core::approval::ClientUser;
use crate::core::node::context::RunEnvironment;
use crate::core::resources::Resources;
use crate::flow::workflow::compiled::Program;
use crate::flow::workflow::engine::executor::RunningAttempt;
use crate::flow::workflow::engine::scheduler::{NodeAttempt, SchedulerEvent, TaskId, TaskKey};
use crate::flow::workflow::runner::{Runner, find_registered};
use crate::flow::workflow::saved::WorkflowSource;
use crate::flow::workflow::{Diagnostics, builtin};
use crate::{Approval, Approver, Error, Registry, Result, Tool};

/// Runs attempts under a registry's hooks and limits.
pub struct NodeRunner {
    registry: Registry,
    /// By a saved workflow's name: the tools of its file that it uses, which need not be registered, and its resources.
    saved: HashMap<String, (Vec<Tool>, Arc<Resources>)>,
}

/// Who an attempt is run for, beside what the attempt itself says.
pub struct Delivery<'a> {
    /// The run's id.
    pub run_id: &'a str,
    /// Whether a worker has been given this attempt before, and was lost.
    pub is_repeated: bool,
}

impl NodeRunner {
    /// It fails if a durable workflow of `registry` needs what this program lacks, since real runs would pay for that.
    pub fn new(registry: &Registry) -> Result<Self> {
        let mut saved = HashMap::new();
        for tool in registry.list() {
            let (Some(source), Some(planned)) = (tool.source::<WorkflowSource>(), tool.planned())
            else {
                continue;
            };
            if tool.0.signature.is_durable {
                for sibling in source.siblings() {
                    let sibling = registered_if_unbound(sibling, registry);
                    if let Some(why) = sibling.obstacle(registry) {
                        return Err(Error::unavailable(format_args!(
                            "this worker cannot run `{}`, which `{}` uses: {why}",
                            sibling.name(),
                            tool.name()
                        )));
                    }
                }
            }
            saved.insert(
                tool.0.own_name.clone(),
                (source.siblings().to_vec(), planned.resources.clone()),
            );
        }
        Ok(Self {
            registry: registry.clone(),
            saved,
        })
    }

    /// Runs the attempt that a driver has described, and gives the report for that driver. A node's failure is a report too.
    pub async fn run(&self, attempt: &str, delivery: Delivery<'_>) -> String {
        let failure = |error: &Error| {
            format::write(&AttemptReport::of(AttemptEnd::Error(StoredError::of(
                error,
            ))))
        };
        let attempt: StoredAttempt = match format::read(attempt) {
            Ok(attempt) => attempt,
            Err(error) => return failure(&error.marked_as_maybe_applied(delivery.is_repeated)),
        };
        let may_write = !attempt.call.read_only;
        let mut report = match self.run_attempt(attempt, delivery.run_id).await {
            Ok(report) => report,
            Err(error) => AttemptReport::of(AttemptEnd::Error(StoredError::of(&error))),
        };
        if let AttemptEnd::Error(stored) = &mut report.end
            && may_write
            && delivery.is_repeated
        {
            let note = "a worker was lost during an earlier try, which may have been applied";
            *stored = StoredError::of(&stored.clone().into_error().with_unknown_outcome(note));
        }
        let text = format::write(&report);
        if text.len() <= MOST_BYTES {
            return text;
        }
        failure(&result_lost(too_large(), may_write))
    }

    async fn run_attempt(&self, attempt: StoredAttempt, run_id: &str) -> Result<AttemptReport> {
        let (runner, registry, result_kind) = self.find_runner(&attempt)?;
        require_whole_inputs(&attempt)?;
        let (questions, mut raised) = mpsc::unbounded_channel();
        let user = Arc::new(ClientUser {
            approver: Arc::new(RunApprover {
                confirmations: Mutex::new(attempt.confirmations),
                questions,
            }),
            has_written: false.into(),
            starts_over: true,
            comes_first: true,
        });
        let cx = attempt
            .caller
            .into_context(&registry)
            .for_flow_with_id(attempt.key.0);
        let cx = cx.with_flow_id(run_id).with_extension(user.clone());
        let program = Arc::new(Program {
            graph: Arc::new(Graph {
                steps: vec![attempt.call.to_step()],
                ..Graph::default()
            }),
            runners: vec![runner],
            registry: None,
            only_models: None,
            warnings: Diagnostics(Vec::new()),
            sensitive_inputs: Vec::new(),
        });
        let environment = Arc::new(RunEnvironment {
            messages: Vec::new(),
            resources: self
                .saved
                .get(&attempt.workflow)
                .map(|(_, resources)| resources.clone()),
            only_models: None,
            byte_limit: MOST_BYTES,
        });
        let may_write = !attempt.call.read_only;
        let node_attempt = NodeAttempt {
            key: TaskKey {
                run_id: attempt.key.0,
                task: TaskId {
                    step: attempt.step,
                    item: attempt.item,
                },
                round: attempt.round,
            },
            inputs: attempt.inputs,
            variables: attempt.variables.into(),
        };
        let running = RunningAttempt::new(node_attempt, &program, 0, &environment, cx);
        let mut running = pin!(to_its_end(running, may_write));
        loop {
            let question = match select(running.as_mut(), pin!(raised.recv())).await {
                Either::Left((report, _)) => {
                    return without_secrets(report?, &result_kind)
                        .map_err(|error| result_lost(error, may_write));
                }
                Either::Right((question, _)) => question.expect("`user` keeps the sender"),
            };
            // After a write the attempt cannot start over. Dropping the question then denies the call that has asked.
            if !user.has_written.load(SeqCst) {
                return Ok(AttemptReport::of(question.end));
            }
        }
    }

    /// What runs the attempt here, the registry for its calls, and the type of its result.
    ///
    /// It fails if that is not what the run was checked with.
    fn find_runner(&self, attempt: &StoredAttempt) -> Result<(Runner, Registry, Kind)> {
        let callee = &attempt.call.callee;
        let built_in =
            || Runner::BuiltIn(builtin::find(callee.type_name()).expect("it is built in"));
        let (Callee::Registered(name) | Callee::ByName(name)) = callee else {
            let result = result_kind(callee, built_in().interface());
            return Ok((built_in(), self.registry.clone(), result));
        };
        let siblings = self
            .saved
            .get(&attempt.workflow)
            .map_or(&[][..], |(siblings, _)| siblings);
        let found = match siblings.iter().find(|tool| tool.name() == name) {
            Some(sibling) => Some(Runner::Tool(registered_if_unbound(sibling, &self.registry))),
            None => find_registered(&self.registry, name),
        };
        let Some(runner) = found else {
            return Err(Error::unavailable(format_args!(
                "it was not run, since this worker has no `{name}`"
            )));
        };
        let is_idempotent = runner.tool().is_some_and(Tool::is_idempotent);
        let interface = runner.interface();
        let result = result_kind(callee, interface.clone());
        if let Some(change) = change_since_check(attempt, &interface, &result, is_idempotent) {
            return Err(Error::failed(format_args!(
                "it was not run, since this worker's `{name}` no longer fits the run: {change}"
            )));
        }
        match (callee, runner) {
            (Callee::ByName(_), Runner::Tool(tool)) => {
                let mut tools = self.registry.list();
                tools.retain(|other| other.name() != name);
                tools.push(tool);
                Ok((built_in(), self.registry.narrowed(tools), result))
            }
            (_, runner) => Ok((runner, self.registry.clone(), result)),
        }
    }
}

/// A registered tool stands in for a `native` entry whose function this program lacks.
fn registered_if_unbound(sibling: &Tool, registry: &Registry) -> Tool {
    let stand_in = sibling
        .unbound_native()
        .and_then(|_| registry.get(sibling.name()));
    stand_in.unwrap_or_else(|| sibling.clone())
}

/// How the callee, which has this interface and `result` now, differs from what the run counts on. Its gate judges the values.
fn change_since_check(
    attempt: &StoredAttempt,
    now: &Interface,
    result: &Kind,
    is_idempotent: bool,
) -> Option<String> {
    let call = &attempt.call;
    if call.read_only && !now.read_only {
        return Some("it only read, and now it may write".to_owned());
    }
    if call.idempotent && !is_idempotent {
        return Some("it could be repeated safely, and now it cannot".to_owned());
    }
    let is_by_name = matches!(call.callee, Callee::ByName(_));
    let given = if is_by_name {
        &attempt.inputs.tree["params"]
    } else {
        &attempt.inputs.tree
    };
    if let Some(fields) = &now.inputs {
        let mut names = given.as_object().into_iter().flat_map(|given| given.keys());
        if let Some(name) = names.find(|name| fields.iter().all(|field| field.name != **name)) {
            return Some(format!("it has no input `{name}`"));
        }
        if let Some(field) = fields
            .iter()
            .find(|field| !field.optional && given.get(&field.name).is_none())
        {
            return Some(format!("it needs the input `{}`", field.name));
        }
    }
    attempt.expects.change_in(result, &call.name)
}

/// The type of the result of a `callee` that has this `interface` here. It says more than the shape that the run has kept.
fn result_kind(callee: &Callee, interface: Interface) -> Kind {
    let of_step = match (callee, Interface::built_in("TOOL")) {
        (Callee::ByName(_), Some(by_name)) => by_name.calling(interface),
        _ => interface,
    };
    of_step.step_result(false, false).kind
}

/// Runs the attempt, and gathers what it streams.
async fn to_its_end(mut running: RunningAttempt, may_write: bool) -> Result<AttemptReport> {
    let mut streamed: Option<String> = None;
    while let Some(event) = running.next().await {
        match event {
            SchedulerEvent::TextStreamed { text, .. } => {
                streamed.get_or_insert_default().push_str(&text)
            }
            SchedulerEvent::AttemptEnded {
                result, emissions, ..
            } if !emissions.has_overflowed => {
                if let Some(rest) = emissions.text {
                    streamed.get_or_insert_default().push_str(&rest);
                }
                let end = match result {
                    Ok(result) => AttemptEnd::Result(result),
                    Err(error) => AttemptEnd::Error(StoredError::of(&error)),
                };
                return Ok(AttemptReport {
                    text: streamed,
                    details: emissions
                        .details
                        .into_iter()
                        .map(|detail| detail.data)
                        .collect(),
                    variables: emissions.variables,
                    ..AttemptReport::of(end)
                });
            }
            _ => break,
        }
    }
    if may_write {
        return Err(too_large().maybe_applied());
    }
    Err(too_large())
}

/// The error of a node that has run, and whose report cannot be stored because of `cause`.
fn result_lost(cause: Error, may_write: bool) -> Error {
    if may_write {
        return cause.with_unknown_outcome("it has run, and its result is lost");
    }
    cause
}

fn too_large() -> Error {
    Error::failed(format_args!(
        "its result, text and details are over the limit of {MOST_BYTES} bytes for a node of a durable run"
    ))
}

/// Gives the answers that the run has for this attempt, and raises any other question.
struct RunApprover {
    /// Each serves one call, and is then taken out.
    confirmations: Mutex<Vec<(String, bool)>>,
    questions: mpsc::UnboundedSender<RaisedQuestion>,
}

struct RaisedQuestion {
    end: AttemptEnd,
    /// Dropping it tells the call that no answer will come.
    _waiting: oneshot::Sender<()>,
}

impl RunApprover {
    fn take_answer(&self, digest: &str) -> Option<bool> {
        let mut unused = self
            .confirmations
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let at = unused.iter().position(|(own, _)| own == digest)?;
        Some(unused.remove(at).1)
    }
}

impl Approver for RunApprover {
    async fn approve(&self, call: &Approval<'_>) -> Result<bool> {
        let digest = digest_of_json(json!([
            call.tool().name(),
            call.arguments(),
            call.question()
        ]));
        if let Some(answer) = self.take_answer(&digest) {
            return Ok(answer);
        }
        let (waiting, given_up) = oneshot::channel();
        let text = call.question().to_owned();
        let _ = self.questions.send(RaisedQuestion {
            end: AttemptEnd::Question { digest, text },
            _waiting: waiting,
        });
        let _ = given_up.await;
        Err(Error::denied(
            "it needs a person's approval, for which a durable run cannot wait inside a node that may have written; \
             give the outer function the `confirm`, or make this call a node of the durable workflow",
        ))
    }
}
