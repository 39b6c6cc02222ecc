//! What runs share in this process: nested workflows one budget, and all served runs one limit on memory.
//!
//! A scheduler counts only for itself. Its executor adds that to the totals here, and tells it what others have added.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use crate::flow::workflow::compiled::Program;
use crate::flow::workflow::engine::budget::{RunUsage, out_of_memory};
use crate::{Caller, Error, Limits, Registry, Result, ToolContext};

/// How many workflows can be inside each other.
const WORKFLOW_DEPTH: usize = 8;

/// A running workflow, as the `ToolContext` carries it to the workflows that it calls.
pub(super) struct Nesting {
    /// The address of each program that is running, the outermost first.
    programs: Vec<usize>,
    /// The fuel that all of them have spent.
    fuel: Arc<AtomicU64>,
    pub fuel_limit: u64,
    /// `None` for a run that the application started itself.
    memory: Option<Arc<MemoryShare>>,
}

impl Nesting {
    /// Starts a run of `program`, inside the workflow that `cx` comes from if there is one.
    pub fn enter(cx: &ToolContext, program: &Arc<Program>, limits: &Limits) -> Result<Self> {
        let address = Arc::as_ptr(program).addr();
        let Some(outer) = cx.extension::<Self>() else {
            let is_served = matches!(cx.caller(), Caller::Mcp | Caller::Agent);
            let memory = is_served.then(|| MemoryShare::new(cx.registry(), limits.workflow_bytes));
            return Ok(Self {
                programs: vec![address],
                fuel: Arc::default(),
                fuel_limit: limits.workflow_fuel,
                memory: memory.map(Arc::new),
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
        let mut programs = outer.programs.clone();
        programs.push(address);
        Ok(Self {
            programs,
            fuel: outer.fuel.clone(),
            fuel_limit: limits.workflow_fuel.min(outer.fuel_limit),
            memory: outer.memory.clone(),
        })
    }

    pub fn memory_limit(&self) -> Option<usize> {
        Some(self.memory.as_ref()?.limit)
    }

    /// The totals as they are now.
    pub fn usage(&self) -> RunUsage {
        let mut usage = RunUsage {
            fuel: self.fuel.load(Relaxed),
            ..RunUsage::default()
        };
        if let Some(memory) = &self.memory {
            usage.bytes = memory.bytes.load(Relaxed);
            usage.bytes_of_other_runs = memory.total.0.load(Relaxed).saturating_sub(usage.bytes);
        }
        usage
    }

    /// Adds what a scheduler has used between `before` and `after`.
    ///
    /// It fails if a run on another thread has taken the memory in the meantime.
    pub fn add_usage(&self, before: RunUsage, after: RunUsage) -> Result<()> {
        self.fuel.fetch_add(after.fuel - before.fuel, Relaxed);
        match &self.memory {
            Some(memory) => memory.take(after.bytes - before.bytes),
            None => Ok(()),
        }
    }
}

/// The bytes that all served runs of a registry hold. Fuel bounds one run, but not how many runs there are.
#[derive(Default)]
struct ServedMemory(AtomicUsize);

/// One run's share of the [`ServedMemory`], which it gives back when it ends.
struct MemoryShare {
    bytes: AtomicUsize,
    total: Arc<ServedMemory>,
    limit: usize,
}

impl MemoryShare {
    fn new(registry: &Registry, limit: usize) -> Self {
        Self {
            bytes: AtomicUsize::new(0),
            total: registry
                .registered()
                .get_or_insert_with("", ServedMemory::default),
            limit,
        }
    }

    fn take(&self, bytes: usize) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        let add_if_it_fits = |total: usize| (total + bytes <= self.limit).then_some(total + bytes);
        let added = self.total.0.fetch_update(Relaxed, Relaxed, add_if_it_fits);
        if added.is_err() {
            return Err(out_of_memory(self.bytes.load(Relaxed) + bytes, self.limit));
        }
        self.bytes.fetch_add(bytes, Relaxed);
        Ok(())
    }
}

impl Drop for MemoryShare {
    fn drop(&mut self) {
        self.total.0.fetch_sub(*self.bytes.get_mut(), Relaxed);
    }
}
