//! The events that go into a scheduler, and the commands that come out.

use std::time::Duration;

use super::TaskKey;
use crate::core::node::context::Emissions;
use crate::core::node::variables::RunVariables;
use crate::flow::workflow::engine::budget::RunUsage;
use crate::flow::workflow::{Event, Outcome};
use crate::value::ExactJson;
use crate::{Error, Result};

/// Names a task: a step, or one item of a step with `for_each`, from its first attempt to its last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TaskId {
    pub step: usize,
    /// It is 0 for a step without `for_each`.
    pub item: usize,
}

/// Something that has happened outside the scheduler.
#[derive(Clone, Debug)]
pub(crate) enum SchedulerEvent {
    /// The run begins.
    Started {
        input: ExactJson,
        variables: RunVariables,
    },
    /// An attempt that still runs has streamed more text. An executor may leave all text for `AttemptEnded` instead.
    TextStreamed { task: TaskId, text: String },
    /// An attempt that still runs has emitted more than [`RunSetup::result_bytes`](super::RunSetup).
    Overflowed(TaskId),
    /// Answers [`Command::StartAttempt`].
    AttemptEnded {
        task: TaskId,
        /// The executor has taken the caller's credential out of an error.
        result: Result<ExactJson>,
        emissions: Emissions,
    },
    /// Answers [`Command::StartRetryTimer`] and [`Command::StartRoundTimer`].
    TimerFired(TaskId),
    /// Answers [`Command::StartDeadline`].
    DeadlinePassed,
    /// Answers [`Command::Pause`].
    Resumed,
    /// Other runs have used some of the budget that this one shares with them. These are the new totals.
    UsageChanged(RunUsage),
    /// The executor cannot go on, so the run must fail with this error.
    Aborted(Error),
}

/// Something that the scheduler asks its executor to do.
#[derive(Debug)]
pub(crate) enum Command {
    /// Run a node once, within its step's time limit.
    StartAttempt(NodeAttempt),
    /// Note a task that a dry run does not run. It needs no answer.
    Withhold(WithheldTask),
    /// Wait at least this long before the task's next attempt. The executor may add jitter.
    StartRetryTimer { task: TaskId, delay: Duration },
    /// Wait this long before the next round of a task with `repeat`.
    StartRoundTimer { task: TaskId, delay: Duration },
    /// Start the timer for the time limit of the whole run.
    StartDeadline(Duration),
    /// Let other work have the thread. The scheduler starts no further task until it is resumed.
    Pause,
    /// Tell whoever watches the run.
    Report(Event),
    /// The run has failed, and [waits for its writes](super::RunSetup::waits_for_writes). Cancel all that remains, and
    /// still tell how each attempt that may write has ended.
    Stop,
    /// Cancel the attempts and timers that remain, and end the run. No command follows.
    ///
    /// An error has the run's writes, which [`with_writes_in_message`](super::with_writes_in_message) spells out.
    Finish(Result<Outcome>),
}

/// All that an executor needs to run a node once, beside the graph.
#[derive(Debug)]
pub(crate) struct NodeAttempt {
    /// Names the task and its run. It is the same for each attempt of a round.
    pub key: TaskKey,
    /// A JSON object.
    pub inputs: ExactJson,
    /// The run's variables as they are now.
    pub variables: RunVariables,
}

/// A task that may write, or that needs the result of one that was withheld.
#[derive(Debug)]
pub(crate) struct WithheldTask {
    pub task: TaskId,
    /// Whether it stands for every item of a `for_each` whose list is not known.
    pub is_whole_step: bool,
    pub may_write: bool,
    /// A JSON object of the inputs that are known.
    pub inputs: ExactJson,
    /// The steps whose results would decide whether it runs, or give its other inputs.
    pub depends_on: Vec<usize>,
}
