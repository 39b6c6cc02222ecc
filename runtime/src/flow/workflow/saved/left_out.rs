//! Fills the inputs that a saved workflow leaves out, where that depends on a Rust function.
//!
//! A node's input takes the nearest upstream output of its name, and else the workflow's input.
//! A tool's parameter takes only the workflow's input.

use std::collections::{BTreeMap, HashMap, HashSet};

use toolwright_plan::workflow::deferred::Position;
use toolwright_plan::workflow::typing::{self, Complaint, misfit, output_names, seen};
use toolwright_plan::workflow::{Channel, Expression, Nearest, Root, Step};
use toolwright_plan::{Field, Kind};

use super::settle::Settlement;

/// An input that a step leaves out.
pub(super) struct UnfilledInput<'a> {
    pub step: usize,
    pub position: Position,
    pub field: &'a Field,
    /// Whether an upstream output of its name fills it.
    pub takes_channels: bool,
}

impl Settlement<'_> {
    /// If the program `lacks_function`, that function may be the one whose output was meant, so no
    /// input that takes channels is a mismatch.
    pub fn fill(
        &mut self,
        steps: &mut [Step],
        inputs: Vec<UnfilledInput<'_>>,
        lacks_function: bool,
    ) {
        let graph = self.graph;
        let mut ranks = vec![0; graph.steps.len()];
        for (rank, &step) in graph.order.iter().enumerate() {
            ranks[step] = rank;
        }
        let mut by_name: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        for input in inputs {
            by_name.entry(&input.field.name).or_default().push(input);
        }
        let mut offers: HashMap<String, HashSet<usize>> = HashMap::new();
        for (index, step) in graph.steps.iter().enumerate() {
            for name in output_names(&step.result, step.for_each.is_some()) {
                offers.entry(name).or_default().insert(index);
            }
        }

        for (name, inputs) in by_name {
            let offers = offers.remove(name).unwrap_or_default();
            let mut channel = Channel::new(&graph.steps, &ranks, &offers);
            for input in inputs {
                let upstream = channel.nearest(input.step).filter(|_| input.takes_channels);
                match self.filler(&input, upstream) {
                    Ok(Some(filler)) => steps[input.step].inputs.push((name.to_owned(), filler)),
                    Ok(None) => {}
                    Err(_) if lacks_function && input.takes_channels => {}
                    Err(message) => {
                        let help = format!("give it under the node's `inputs`, as in `{name}: ..`");
                        self.report(
                            input.step,
                            input.position,
                            Complaint::new(message).help(help),
                        );
                    }
                }
            }
        }
    }

    /// The expression that fills `input`, or `None` if it stays absent. The error is the message of a mismatch.
    fn filler(
        &self,
        input: &UnfilledInput<'_>,
        upstream: Option<Nearest>,
    ) -> Result<Option<Expression>, String> {
        let (field, name, steps) = (input.field, &input.field.name, &self.graph.steps);
        let own_input = self.graph.inputs.iter().find(|own| own.name == *name);
        let (source, from, kind) = match (upstream, own_input) {
            (
                Some(Nearest {
                    step,
                    rival: Some(rival),
                    ..
                }),
                _,
            ) => {
                let (one, other) = (&steps[step].name, &steps[rival].name);
                return Err(format!(
                    "the input `{name}` could come from `{one}` or `{other}`, which are equally near"
                ));
            }
            (Some(Nearest { step, .. }), _) => {
                let result = seen(&steps[step].result.kind);
                let (keys, kind): (_, Kind) = match typing::member(&result, name) {
                    Some((ty, _)) => (vec![name.clone()], ty.kind.clone()),
                    // The step offers its whole value under the name `result`.
                    None => (Vec::new(), result.into_owned()),
                };
                (
                    Expression::Path(Root::Step(step), keys),
                    &*steps[step].name,
                    kind,
                )
            }
            (None, Some(own)) => (
                Expression::Path(Root::Input, vec![name.clone()]),
                "input",
                own.ty.kind.clone(),
            ),
            (None, None) if field.optional => return Ok(None),
            (None, None) => {
                let type_name = &steps[input.step].type_name;
                return Err(format!(
                    "`{type_name}` needs the input `{name}`, {}",
                    field.ty.kind
                ));
            }
        };
        match misfit(&kind, &field.ty.kind) {
            Some(fault) => Err(format!(
                "the input `{name}`, which comes from `{from}.{name}`, {fault}"
            )),
            None => Ok(Some(source.for_field(field))),
        }
    }
}
