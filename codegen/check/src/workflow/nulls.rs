//! Warns of a value that can be null where an input takes none.

use toolwright_plan::workflow::{Expression, Root, Step};

use crate::{Diagnostic, Span};

/// A value that goes into an input which takes no null.
pub(super) struct NonNullInput {
    pub step: usize,
    pub input: String,
    /// Whether it can be null even if every node that it reads has run.
    pub is_nullable: bool,
    /// The step that it is all or a part of.
    pub source: Option<usize>,
    pub roots: Vec<Root>,
    pub at: Option<Span>,
}

/// Which steps may be skipped.
pub(super) fn skippable(steps: &[Step], order: &[usize]) -> Vec<bool> {
    let mut skippable = vec![false; steps.len()];
    for &index in order {
        let Step {
            when, predecessors, ..
        } = &steps[index];
        skippable[index] = when.is_some()
            || !predecessors.is_empty() && predecessors.iter().all(|&before| skippable[before]);
    }
    skippable
}

impl NonNullInput {
    pub fn warning(&self, steps: &[Step], skippable: &[bool]) -> Option<Diagnostic> {
        let step = &steps[self.step];
        // A condition that reads the same node is taken to be the guard.
        let node_of = |root: &Root| {
            if let Root::Failure(step) = root {
                Root::Step(*step)
            } else {
                *root
            }
        };
        let mut asked = step.when.iter().flat_map(|when| when.roots()).map(node_of);
        if asked.any(|root| self.roots.iter().any(|own| node_of(own) == root)) {
            return None;
        }
        // A filter such as `selectattr` may have taken the nulls out of the list.
        if self.roots == [Root::Item] && matches!(step.for_each, Some(Expression::Template(_))) {
            return None;
        }
        // A step that waits only for skipped ones is skipped with them.
        let runs_anyway =
            || step.when.is_none() && step.predecessors.iter().any(|&before| !skippable[before]);
        let why = match self.source.map(|source| (source, &steps[source])) {
            Some((_, source)) if source.policy.continues && self.is_nullable => {
                format!(" when `{}` fails", source.name)
            }
            _ if self.is_nullable => String::new(),
            Some((at, source)) if skippable[at] && runs_anyway() => {
                format!(" when `{}` is skipped", source.name)
            }
            _ => return None,
        };
        let fault = Diagnostic::warning(format!(
            "`{}` takes no null, and this can be null{why}",
            self.input
        ));
        Some(fault.help("skip the node with `when`, or give a value with `| default(..)`"))
    }
}
