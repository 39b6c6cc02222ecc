//! Finds the nearest upstream output of a name, for an input that is not given.

use std::collections::{HashMap, HashSet};

use super::Step;

/// The nearest upstream step that has an output of some name.
#[derive(Clone, Copy)]
pub struct Nearest {
    distance: usize,
    /// The nearest step.
    pub step: usize,
    /// Another step that is as near.
    pub rival: Option<usize>,
}

/// The search for one name. No step is looked at twice, however many ask.
pub struct Channel<'a> {
    steps: &'a [Step],
    offers: &'a HashSet<usize>,
    ranks: &'a [usize],
    /// The lowest rank among `offers`. The search need not go further up.
    first: usize,
    upstream: HashMap<usize, Option<Nearest>>,
}

impl<'a> Channel<'a> {
    /// `ranks` has each step's place in the graph's order, and `offers` the steps that have the output.
    pub fn new(steps: &'a [Step], ranks: &'a [usize], offers: &'a HashSet<usize>) -> Self {
        let first = offers
            .iter()
            .map(|&step| ranks[step])
            .min()
            .unwrap_or(usize::MAX);
        Self {
            steps,
            offers,
            ranks,
            first,
            upstream: HashMap::new(),
        }
    }

    /// What is nearest upstream of `step`, which must be in no cycle and after none.
    pub fn nearest(&mut self, step: usize) -> Option<Nearest> {
        let mut stack = vec![step];
        while let Some(&here) = stack.last() {
            if self.upstream.contains_key(&here) {
                stack.pop();
                continue;
            }
            let before = self.steps[here]
                .predecessors
                .iter()
                .copied()
                .filter(|&step| self.ranks[step] >= self.first);
            // Nothing further up can be as near as a predecessor that offers the name itself.
            let mut direct = before.clone().filter(|step| self.offers.contains(step));
            if let Some(step) = direct.next() {
                self.upstream.insert(
                    here,
                    Some(Nearest {
                        distance: 1,
                        step,
                        rival: direct.next(),
                    }),
                );
                continue;
            }
            let height = stack.len();
            stack.extend(
                before
                    .clone()
                    .filter(|step| !self.upstream.contains_key(step)),
            );
            if stack.len() == height {
                let nearest = before
                    .filter_map(|step| self.upstream[&step])
                    .reduce(nearer);
                self.upstream.insert(
                    here,
                    nearest.map(|found| Nearest {
                        distance: found.distance + 1,
                        ..found
                    }),
                );
            }
        }
        self.upstream[&step]
    }
}

fn nearer(a: Nearest, b: Nearest) -> Nearest {
    match a.distance.cmp(&b.distance) {
        std::cmp::Ordering::Less => a,
        std::cmp::Ordering::Greater => b,
        std::cmp::Ordering::Equal if a.step == b.step => Nearest {
            rival: a.rival.or(b.rival),
            ..a
        },
        std::cmp::Ordering::Equal => Nearest {
            rival: Some(b.step),
            ..a
        },
    }
}
