//! Derives idempotency keys, and the ids of nested runs, from the run, the step and the item.
//!
//! A durable run may make two attempts under two releases, so no release may derive them in another way.

use ring::digest::{Context, SHA256};

use super::TaskId;

/// Names one task among those of all runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TaskKey {
    pub run_id: u128,
    pub task: TaskId,
    /// How many rounds of a `repeat` came before. Each is a new call, which must not get the answer to an earlier one.
    pub round: u32,
}

impl TaskKey {
    /// The id that an attempt at this task gets when it has already asked `earlier` times for one for `purpose`.
    pub fn derive(self, purpose: &str, earlier: u64) -> u128 {
        // Only the last part varies in length, so different parts never give the same bytes.
        let mut hash = Context::new(&SHA256);
        hash.update(&self.run_id.to_be_bytes());
        hash.update(&(self.task.step as u64).to_be_bytes());
        hash.update(&(self.task.item as u64).to_be_bytes());
        hash.update(&self.round.to_be_bytes());
        hash.update(&earlier.to_be_bytes());
        hash.update(purpose.as_bytes());
        let digest = hash.finish();
        u128::from_be_bytes(std::array::from_fn(|index| digest.as_ref()[index]))
    }
}
