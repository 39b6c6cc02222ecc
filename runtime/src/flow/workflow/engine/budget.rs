//! The fuel and the memory that bound a run.

use std::cell::Cell;

use serde_json::Value;

use crate::value::Numerals;
use crate::{Error, Result};

/// How deep a value can be. Copying, writing and dropping a value all recurse.
pub(super) const VALUE_DEPTH: usize = 128;
pub(super) const BYTES_PER_FUEL: usize = 64;
/// What the allocator keeps beside each block.
const BLOCK_OVERHEAD: usize = 24;
/// What an object keeps for a member beside its key and its value: the key's hash, and an entry in its table.
const MEMBER_OVERHEAD: usize = 24;
/// About what a numeral takes beside its digits: its key, and its place in a map.
const NUMERAL_OVERHEAD: usize = 128;

/// What has been used so far. Workflows that run inside each other count as one run, so nesting multiplies no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct RunUsage {
    pub fuel: u64,
    /// The memory of the run's values.
    pub bytes: usize,
    /// The memory of the other runs that count against the same limit.
    pub bytes_of_other_runs: usize,
}

/// Counts what a scheduler uses, and refuses what would pass a limit.
pub(super) struct RunBudget {
    usage: Cell<RunUsage>,
    fuel_limit: u64,
    /// `None` if the run's memory is not counted.
    memory_limit: Option<usize>,
}

impl RunBudget {
    pub fn new(fuel_limit: u64, memory_limit: Option<usize>) -> Self {
        Self {
            usage: Cell::default(),
            fuel_limit,
            memory_limit,
        }
    }

    pub fn usage(&self) -> RunUsage {
        self.usage.get()
    }

    pub fn set_usage(&mut self, usage: RunUsage) {
        self.usage.set(usage);
    }

    /// Spends fuel. It is spent even if that passes the limit, so that every later charge fails too.
    pub fn burn(&self, fuel: u64) -> Result<()> {
        let mut usage = self.usage.get();
        usage.fuel = usage.fuel.saturating_add(fuel);
        self.usage.set(usage);
        if usage.fuel > self.fuel_limit {
            return Err(Error::failed(format_args!(
                "the run has used up its limit of {} fuel: it does too much work or holds too much data",
                self.fuel_limit
            )));
        }
        Ok(())
    }

    /// Pays the fuel and the memory for holding or copying `value` with its numerals.
    pub fn hold(&self, value: &Value, numerals: &Numerals) -> Result<()> {
        self.burn_for(value, numerals)?;
        self.make_room(value, numerals)
    }

    /// Pays the fuel alone, for a value that is dropped again at once.
    pub fn burn_for(&self, value: &Value, numerals: &Numerals) -> Result<()> {
        let (_, digits) = numerals.size();
        let weight = weight(value, 0).ok_or_else(too_deep)?;
        self.burn(((weight + digits) / BYTES_PER_FUEL) as u64)
    }

    /// Counts the memory of `value`, or of a copy that is about to be made.
    ///
    /// It refuses instead of waiting, since runs that each hold a part could wait for each other for ever.
    pub fn make_room(&self, value: &Value, numerals: &Numerals) -> Result<()> {
        let Some(limit) = self.memory_limit else {
            return Ok(());
        };
        let (count, digits) = numerals.size();
        let mut usage = self.usage.get();
        usage.bytes += footprint(value) + count * NUMERAL_OVERHEAD + digits;
        if usage.bytes + usage.bytes_of_other_runs > limit {
            return Err(out_of_memory(usage.bytes, limit));
        }
        self.usage.set(usage);
        Ok(())
    }
}

/// The error for a run that needs `bytes` in all, when the runs together are at their `limit`.
pub(super) fn out_of_memory(bytes: usize, limit: usize) -> Error {
    // Trying again can only help a run that is not itself most of the reason.
    if bytes > limit / 2 {
        Error::failed(format_args!(
            "the run holds too much data for the limit of {limit} bytes; fetch fewer rows"
        ))
    } else {
        Error::unavailable(format_args!(
            "the running workflows are at their limit of {limit} bytes; try again later"
        ))
    }
}

pub(super) fn too_deep() -> Error {
    Error::failed(format_args!(
        "a value is nested deeper than the limit of {VALUE_DEPTH} levels"
    ))
}

/// The fuel that `value` costs, times [`BYTES_PER_FUEL`]. It is `None` if the value is nested too deeply.
fn weight(value: &Value, depth: usize) -> Option<usize> {
    if depth > VALUE_DEPTH {
        return None;
    }
    let mut total = BYTES_PER_FUEL;
    match value {
        Value::String(text) => total += text.len(),
        Value::Array(items) => {
            for item in items {
                total += weight(item, depth + 1)?;
            }
        }
        Value::Object(members) => {
            for (key, member) in members {
                total += key.len() + weight(member, depth + 1)?;
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
    Some(total)
}

/// About how many bytes of memory `value` takes.
fn footprint(value: &Value) -> usize {
    let on_heap = match value {
        Value::String(text) => text.len() + BLOCK_OVERHEAD,
        Value::Array(items) => items.iter().map(footprint).sum::<usize>() + BLOCK_OVERHEAD,
        Value::Object(members) => {
            let mut total = 2 * BLOCK_OVERHEAD;
            for (key, member) in members {
                total += size_of::<String>() + key.len() + BLOCK_OVERHEAD;
                total += MEMBER_OVERHEAD + footprint(member);
            }
            total
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => 0,
    };
    size_of::<Value>() + on_heap
}
