//! Orders the steps and finds the cycles. Nothing here recurses, since a workflow may have thousands of steps.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use toolwright_plan::workflow::Step;

/// Fills in the successors, and gives the steps as written, but none before a predecessor.
///
/// A step that is in a cycle, or after one, is left out.
pub(super) fn sort(steps: &mut [Step]) -> Vec<usize> {
    for index in 0..steps.len() {
        let mut predecessors = std::mem::take(&mut steps[index].predecessors);
        predecessors.sort_unstable();
        predecessors.dedup();
        predecessors
            .iter()
            .for_each(|&before| steps[before].successors.push(index));
        steps[index].predecessors = predecessors;
    }
    let mut waiting: Vec<_> = steps.iter().map(|step| step.predecessors.len()).collect();
    let mut ready: BinaryHeap<_> = (0..steps.len())
        .filter(|&index| waiting[index] == 0)
        .map(Reverse)
        .collect();
    let mut order = Vec::with_capacity(steps.len());
    while let Some(Reverse(index)) = ready.pop() {
        order.push(index);
        for &after in &steps[index].successors {
            waiting[after] -= 1;
            if waiting[after] == 0 {
                ready.push(Reverse(after));
            }
        }
    }
    order
}

/// Cycles that share no step. Each runs along its edges, from its first step as written.
pub(super) fn cycles(steps: &[Step], order: &[usize]) -> Vec<Vec<usize>> {
    let mut is_stuck = vec![true; steps.len()];
    order.iter().for_each(|&index| is_stuck[index] = false);
    let mut reached_from = vec![None; steps.len()];
    let mut cycles = Vec::new();
    for start in (0..steps.len()).filter(|&index| is_stuck[index]) {
        // A stuck step has a stuck predecessor, so going back ends in a step that was seen before.
        let (mut trail, mut here) = (Vec::new(), start);
        while reached_from[here].is_none() {
            reached_from[here] = Some(start);
            trail.push(here);
            here = steps[here]
                .predecessors
                .iter()
                .copied()
                .find(|&before| is_stuck[before])
                .unwrap_or(here);
        }
        if let Some(at) = trail.iter().position(|&index| index == here) {
            let mut cycle: Vec<_> = trail[at..].iter().rev().copied().collect();
            let first = (0..cycle.len()).min_by_key(|&at| cycle[at]).unwrap_or(0);
            cycle.rotate_left(first);
            cycles.push(cycle);
        }
    }
    cycles
}
