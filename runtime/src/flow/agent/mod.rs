//! Agents: a chat model that answers a question with tools.
//!
//! [`ReActAgent`] lets the model call tools turn by turn. [`FotAgent`] has it write one workflow,
//! which is checked whole before anything runs.

mod events;
mod fot;
mod prompt;
mod react;
mod run;
mod setup;
mod trace;

pub use events::{AgentEvent, AgentEvents};
pub use fot::FotAgent;
pub use react::ReActAgent;
pub use run::{AgentError, AgentRun};
pub use trace::TracedCall;
