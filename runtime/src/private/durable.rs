//! What the crate toolwright-temporal and the command need of durable runs.

use crate::flow::workflow::Outcome;
use crate::flow::workflow::durable::Start;
pub use crate::flow::workflow::durable::driver::{Action, Driver, Input};
pub use crate::flow::workflow::durable::engine::{
    Engine, NewRun, RunRecord, engine_of, set_engine,
};
pub use crate::flow::workflow::durable::node_runner::{Delivery, NodeRunner};
use crate::value::ExactJson;
use crate::{Error, Result, ToolContext};

/// Starts the durable workflow `name` of the context's registry, with the numbers of `input` as they are written.
pub fn start_by_name(name: &str, input: &str, cx: &ToolContext) -> Result<Start<Outcome>> {
    let input = ExactJson::parse(input).map_err(Error::invalid_arguments)?;
    Ok(Start::by_name(cx.registry().find(name, cx), input, cx))
}
