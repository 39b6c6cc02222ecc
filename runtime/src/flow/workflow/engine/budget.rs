//! The fuel that bounds a run's time and memory, and the chain of workflows that it is inside.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde_json::Value;

use super::memory::Memory;
use crate::flow::workflow::compiled::Program;
use crate::value::Numerals;
use crate::{Caller, Error, Limits, Result, ToolContext};

/// How many workflows can be inside each other.
const WORKFLOW_DEPTH: usize = 8;
/// How deep a value can be. Copying, writing and dropping one all recurse.
pub(super) const VALUE_DEPTH: usize = 128;
pub(super) const BYTES_PER_FUEL: usize = 64;

/// A running workflow, as the `ToolContext` carries it to those that it calls.
#[derive(Debug)]
pub(crate) struct Nesting {
    /// The address of each program, the outermost first.
    programs: Vec<usize>,
    /// Shared by all of them, so that nesting multiplies nothing.
    spent: Arc<AtomicU64>,
    limit: u64,
    /// `None` for a run that the application started itself.
    memory: Option<Arc<Memory>>,
}

impl Nesting {
    pub(super) fn enter(cx: &ToolContext, program: &Arc<Program>, limits: &Limits) -> Result<Self> {
        let (address, limit) = (Arc::as_ptr(program).addr(), limits.workflow_fuel);
        let Some(outer) = cx.extension::<Self>() else {
            let is_served = matches!(cx.caller(), Caller::Mcp | Caller::Agent);
            let memory =
                is_served.then(|| Arc::new(Memory::new(cx.registry(), limits.workflow_bytes)));
            return Ok(Self {
                programs: vec![address],
                spent: Arc::default(),
                limit,
                memory,
            });
        };
        if outer.programs.contains(&address) {
            return Err(Error::failed(format_args!(
                "the workflow `{}` calls itself",
                program.graph.name
            )));
        }
        if outer.programs.len() >= WORKFLOW_DEPTH {
            return Err(Error::failed(format_args!(
                "workflows are nested deeper than the limit of {WORKFLOW_DEPTH}"
            )));
        }
        let programs = [&outer.programs[..], &[address]].concat();
        Ok(Self {
            programs,
            spent: outer.spent.clone(),
            limit: limit.min(outer.limit),
            memory: outer.memory.clone(),
        })
    }

    pub(super) fn spent(&self) -> u64 {
        self.spent.load(Relaxed)
    }

    pub(super) fn burn(&self, fuel: u64) -> Result<()> {
        if self.spent.fetch_add(fuel, Relaxed).saturating_add(fuel) <= self.limit {
            return Ok(());
        }
        Err(Error::failed(format_args!(
            "the run has used up its limit of {} fuel: it does too much work or holds too much data",
            self.limit
        )))
    }

    /// Pays for holding or copying `value` with its numerals.
    pub(super) fn hold(&self, value: &Value, numerals: &Numerals) -> Result<()> {
        let (_, digits) = numerals.size();
        self.burn(((weight(value, 0).ok_or_else(too_deep)? + digits) / BYTES_PER_FUEL) as u64)?;
        self.make_room(value, numerals)
    }

    /// Counts the memory of `value`, or of a copy that is about to be made.
    pub(super) fn make_room(&self, value: &Value, numerals: &Numerals) -> Result<()> {
        self.memory
            .as_ref()
            .map_or(Ok(()), |memory| memory.take(value, numerals))
    }
}

pub(super) fn too_deep() -> Error {
    Error::failed(format_args!(
        "a value is nested deeper than the limit of {VALUE_DEPTH} levels"
    ))
}

/// What it costs in fuel, times [`BYTES_PER_FUEL`].
fn weight(value: &Value, depth: usize) -> Option<usize> {
    let inside = match value {
        _ if depth > VALUE_DEPTH => return None,
        Value::String(text) => text.len(),
        Value::Array(items) => items
            .iter()
            .map(|item| weight(item, depth + 1))
            .sum::<Option<_>>()?,
        Value::Object(members) => members
            .iter()
            .map(|(key, item)| Some(key.len() + weight(item, depth + 1)?))
            .sum::<Option<_>>()?,
        _ => 0,
    };
    Some(BYTES_PER_FUEL + inside)
}
