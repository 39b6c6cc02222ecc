//! The options of the `flow` commands for durable runs. Every build has them, and `runs.rs` carries them out.

use crate::audit::Auditing;
use crate::sources::Sources;
use crate::temporal::TemporalOptions;

#[derive(clap::Subcommand)]
#[cfg_attr(
    not(feature = "temporal"),
    allow(dead_code, reason = "such a build only says what it lacks")
)]
pub enum Command {
    /// Run the nodes of durable runs, until SIGTERM or Ctrl-C
    Worker(WorkerArgs),

    /// Start a durable run of a workflow under `flows`, and print its id
    Start(StartArgs),

    /// Print a durable run's state, its nodes, what it waits for, and its outputs
    Status {
        /// The run's id
        id: String,

        /// First wait for the run to end
        #[arg(long)]
        wait: bool,

        #[command(flatten)]
        temporal: TemporalOptions,
    },

    /// Print the durable runs, the newest first
    List {
        /// Only those in this state
        #[arg(long, value_parser = ["running", "waiting", "completed", "failed", "cancelled"])]
        state: Option<String>,

        /// At most this many
        #[arg(long, value_name = "N")]
        limit: Option<usize>,

        #[command(flatten)]
        temporal: TemporalOptions,
    },

    /// Say yes to the question that a durable run waits for
    Approve(AnswerArgs),

    /// Say no to the question that a durable run waits for
    Reject(AnswerArgs),

    /// Stop a durable run; what it has written is not undone
    Cancel {
        /// The run's id
        id: String,

        #[command(flatten)]
        auditing: Auditing,

        #[command(flatten)]
        temporal: TemporalOptions,
    },
}

#[derive(clap::Args)]
pub struct WorkerArgs {
    /// The seconds for which running nodes may go on after the signal
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    pub grace: u32,

    #[command(flatten)]
    pub sources: Sources,

    #[command(flatten)]
    pub auditing: Auditing,

    #[command(flatten)]
    pub temporal: TemporalOptions,
}

#[derive(clap::Args)]
pub struct StartArgs {
    /// The workflow's name
    pub name: String,

    /// The workflow's inputs as a JSON object, @FILE, or - for stdin
    #[arg(long, value_name = "JSON")]
    pub input: Option<String>,

    /// The run's id, in place of a random one; no second run starts while Temporal keeps one with it
    #[arg(long)]
    pub id: Option<String>,

    /// The context (trace_id, request_id, baggage, claims) as a JSON object, @FILE, or - for stdin
    #[arg(long, value_name = "JSON")]
    pub globals: Option<String>,

    #[command(flatten)]
    pub sources: Sources,

    #[command(flatten)]
    pub auditing: Auditing,

    #[command(flatten)]
    pub temporal: TemporalOptions,
}

#[derive(clap::Args)]
pub struct AnswerArgs {
    /// The run's id
    pub id: String,

    /// The node that asks, if the run waits for several; NAME[ITEM] for an item of a for_each
    #[arg(long, value_name = "NAME")]
    pub node: Option<String>,

    /// Who answers [default: your login name]
    #[arg(long, value_name = "NAME")]
    pub by: Option<String>,

    /// A reason, which the workflow gets as `comment`
    #[arg(long, value_name = "TEXT")]
    pub comment: Option<String>,

    #[command(flatten)]
    pub auditing: Auditing,

    #[command(flatten)]
    pub temporal: TemporalOptions,
}

#[cfg(not(feature = "temporal"))]
impl Command {
    pub async fn run(self, _: &toolwright::Registry) -> crate::failure::Outcome {
        Err(crate::temporal::lacks_feature())
    }
}
