//! Which isolation a flow will need, as far as that can be known before its transaction begins.
//!
//! A transaction cannot become stricter. It can only be replaced by one that repeats its calls, and that fails once
//! the flow has seen a generated id or the time.

#![cfg_attr(not(feature = "_sql-server"), allow(dead_code))]

use std::sync::OnceLock;

use toolwright_plan::Isolation;

use super::Site;
use crate::Tool;
use crate::source::sql::{FlowHabits, SqlSource};

/// What `#[flow(transaction)]` has read from a flow's options and body. It is a `static` beside the function.
pub struct FlowOutline {
    isolation: Option<Isolation>,
    callees: fn() -> Vec<Callee>,
    needs: OnceLock<Needs>,
    habits: FlowHabits,
}

/// Something that a flow's body calls.
pub enum Callee {
    /// Another `#[flow(transaction)]`.
    Flow(&'static FlowOutline),
    /// Any other tool with a placeholder.
    Tool(Tool),
    /// Code that the macro cannot see into, or a call by name.
    Unknown,
}

#[derive(Clone, Copy, Default)]
struct Needs {
    /// The strictest `isolation` among the callees that are known.
    isolation: Option<Isolation>,
    has_unknown_callee: bool,
}

/// What one run expects its later calls to ask for.
#[derive(Clone, Copy)]
pub(crate) struct Foresight {
    pub habits: &'static FlowHabits,
    known: Option<Isolation>,
    /// What the unknown callees might ask for.
    possible: Option<Isolation>,
}

impl FlowOutline {
    /// That of a flow which has not run yet.
    pub const fn new(
        says_read_only: bool,
        isolation: Option<Isolation>,
        callees: fn() -> Vec<Callee>,
    ) -> Self {
        Self {
            isolation,
            callees,
            needs: OnceLock::new(),
            habits: FlowHabits::new(says_read_only),
        }
    }

    /// What its option `isolation` says.
    pub(super) fn isolation(&self) -> Option<Isolation> {
        self.isolation
    }

    fn find_needs(&'static self) -> Needs {
        let (mut needs, mut flows, mut next) = (Needs::default(), vec![self], 0);
        while let Some(&flow) = flows.get(next) {
            next += 1;
            needs.isolation = needs.isolation.max(flow.isolation);
            for callee in (flow.callees)() {
                match callee {
                    // Flows may call each other.
                    Callee::Flow(inner) if flows.iter().any(|seen| std::ptr::eq(*seen, inner)) => {}
                    Callee::Flow(inner) => flows.push(inner),
                    Callee::Tool(tool) => match tool.source::<SqlSource>() {
                        Some(sql) => needs.isolation = needs.isolation.max(sql.isolation),
                        None => {
                            needs.has_unknown_callee |= tool.runs_code() || tool.0.only_calls_others
                        }
                    },
                    Callee::Unknown => needs.has_unknown_callee = true,
                }
            }
        }
        needs
    }

    /// The foresight of a run whose first SQL call is for `site`.
    pub(super) fn foresight(&'static self, site: &Site) -> Foresight {
        let needs = self.needs.get_or_init(|| self.find_needs());
        let must_guess =
            needs.has_unknown_callee && self.isolation.is_none() && !self.habits.has_succeeded();
        Foresight {
            habits: &self.habits,
            known: needs.isolation,
            possible: must_guess.then(|| site.strictest_nearby()).flatten(),
        }
    }
}

impl Foresight {
    /// The isolation that a transaction should have at least, if it begins now.
    ///
    /// Once a run has succeeded, what the runs have asked for takes the place of what they might.
    pub fn isolation(&self) -> Option<Isolation> {
        let possible = self.possible.filter(|_| !self.habits.has_succeeded());
        let expected = self.known.max(possible).max(self.habits.isolation());
        // To expect the weakest level is to expect nothing.
        expected.filter(|level| *level > Isolation::ReadCommitted)
    }
}
