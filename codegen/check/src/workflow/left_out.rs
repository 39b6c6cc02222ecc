//! Fills the inputs that a node leaves out.
//!
//! A tool's parameter takes the workflow's input of its name. It never takes a node's output, since the `id` of one
//! row is not that of another. The input of a `#[node]` or a built-in node first looks for a channel: the nearest
//! upstream output of its name.

use std::collections::{HashMap, HashSet};

use toolwright_plan::workflow::deferred::ChannelInput;
use toolwright_plan::workflow::typing::{misfit, output_names};
use toolwright_plan::workflow::{Channel, Expression, Nearest, Root, Step};
use toolwright_plan::{Field, Kind, Type};

use super::deferring::position;
use super::graph::GraphCheck;
use super::known::KnownType;
use crate::Diagnostic;

/// An input that is left out, and what could fill it.
struct LeftOut<'a> {
    step: usize,
    field: &'a Field,
    upstream: Option<Nearest>,
    /// Whether a channel may be hidden behind a cycle, or come from a type that cannot be seen.
    is_blind: bool,
    /// Whether a mistake that has been reported may have cut the step off from a channel.
    may_be_cut_off: bool,
}

impl<'a> GraphCheck<'a, '_> {
    pub fn fill_left_out(&mut self, steps: &mut [Step], order: &[usize], is_doubtful: &[bool]) {
        // A step in a cycle, or after one, has no rank.
        let (mut ranks, mut is_blind) = (vec![usize::MAX; steps.len()], vec![true; steps.len()]);
        for (rank, &step) in order.iter().enumerate() {
            ranks[step] = rank;
            is_blind[step] = steps[step]
                .predecessors
                .iter()
                .any(|&before| is_blind[before] || self.interfaces[before].is_opaque);
        }
        let mut offers = self.offers();
        let mut filled = Vec::new();
        for (name, wanted) in std::mem::take(&mut self.unset) {
            let offers = offers.remove(name).unwrap_or_default();
            let mut channel = Channel::new(steps, &ranks, &offers);
            for (step, field) in wanted
                .into_iter()
                .filter(|(step, _)| ranks[*step] != usize::MAX)
            {
                let takes_channels = self.interfaces[step].takes_channels;
                let left_out = LeftOut {
                    step,
                    field,
                    upstream: channel.nearest(step),
                    is_blind: takes_channels && is_blind[step],
                    may_be_cut_off: takes_channels && is_doubtful[step] && !offers.is_empty(),
                };
                if left_out.is_blind && !self.names.awaits_signature[step] {
                    self.deferred.channel_inputs.push(ChannelInput {
                        step,
                        position: position(self.draft.nodes[step].name.span()),
                        field: field.clone(),
                    });
                }
                if let Some(source) = self.fill(&left_out) {
                    filled.push((step, name.to_owned(), source));
                }
            }
        }
        for (step, name, source) in filled {
            steps[step].inputs.push((name, source));
        }
    }

    /// For each name that is left out somewhere, the steps that have an output of that name.
    fn offers(&self) -> HashMap<&'a str, HashSet<usize>> {
        let mut offers: HashMap<_, HashSet<_>> = HashMap::new();
        for (step, (_, result)) in self.names.results.iter().enumerate() {
            for offered in output_names(result, self.draft.nodes[step].for_each.is_some()) {
                if let Some((&name, _)) = self.unset.get_key_value(offered.as_str()) {
                    offers.entry(name).or_default().insert(step);
                }
            }
        }
        offers
    }

    /// Where the input's value comes from, unless it stays absent or is a mistake.
    fn fill(&mut self, left_out: &LeftOut<'a>) -> Option<Expression> {
        let LeftOut { step, field, .. } = *left_out;
        let (name, names) = (field.name.as_str(), self.names);
        let at = self.draft.nodes[step].name.span();
        let (root, known) = self.source(left_out)?;
        let mut scope = self.scope(Some(step));
        if let Some(fault) = misfit(&known.kind, &field.ty.kind).filter(|_| !left_out.is_blind) {
            let from = if let Root::Step(from) = root {
                names.results[from].0
            } else {
                "input"
            };
            let fault = format!("the input `{name}`, which comes from `{from}.{name}`, {fault}");
            let help = format!("give it under `inputs`, as in `{name}: ..`");
            scope.push(Diagnostic::error(fault).help(help), at.clone());
        }
        let keys = if scope.is_alias(Some(root), name) {
            Vec::new()
        } else {
            vec![name.to_owned()]
        };
        let source = Expression::Path(root, keys);
        if root == Root::Input
            && !field.optional
            && field.ty.nullable
            && may_be_left_out(&names.input, name)
        {
            let warning = format!(
                "`{name}` takes the workflow's optional input, and so is null where that is left out"
            );
            let help = format!(
                "if null is meant, write {} under `inputs`; else make the input required",
                line(name, "input")
            );
            scope.push(Diagnostic::warning(warning).help(help), at.clone());
        }
        scope.warn_of_lost_null(field, &source, at.clone());
        scope.need(field, &source, known.nullable, at);
        let needed = scope.needed;
        self.needed.extend(needed);
        Some(source.for_field(field))
    }

    fn source(&mut self, left_out: &LeftOut<'a>) -> Option<(Root, KnownType<'a>)> {
        let LeftOut {
            step,
            field,
            upstream,
            ..
        } = *left_out;
        let (name, names) = (field.name.as_str(), self.names);
        let (node, takes_channels) = (
            &self.draft.nodes[step],
            self.interfaces[step].takes_channels,
        );
        let input = KnownType::from(&names.input).member(name, "", "").ok();
        let mut scope = self.scope(Some(step));

        if let Some(nearest) = upstream.filter(|_| takes_channels) {
            let (from, result) = &names.results[nearest.step];
            if let Some(rival) = nearest.rival {
                let rival = names.results[rival].0;
                let fault = format!(
                    "the input `{name}` could come from `{from}` or `{rival}`, which are equally near"
                );
                let help = format!("say which under `inputs`, as in {}", line(name, from));
                scope.push(Diagnostic::error(fault).help(help), node.name.span());
                return None;
            }
            if let Some(warning) = capture(name, from, field, input.is_some()) {
                scope.push(warning, node.name.span());
            }
            let known = KnownType::from(result)
                .member(name, "", "")
                .unwrap_or_else(|_| result.into());
            return Some((Root::Step(nearest.step), known));
        }
        if let Some(input) = input {
            return Some((Root::Input, input));
        }
        if !field.optional && !left_out.is_blind && !left_out.may_be_cut_off {
            let fault = format!(
                "`{}` needs the input `{name}`, {}",
                node.type_name, field.ty.kind
            );
            let from_input = format!(
                "{} and declare that input of the workflow",
                line(name, "input")
            );
            let help = match upstream.map(|nearest| names.results[nearest.step].0) {
                _ if node.for_each.is_some() => format!(
                    "under the node's `inputs`, write {} for each item's own, or give `{name}` one value for all",
                    line(name, "item")
                ),
                Some(from) => format!(
                    "a tool takes no node's output unasked. Under the node's `inputs`, write {} if that is the one \
                     you mean; else a value, or {from_input}",
                    line(name, from)
                ),
                None => format!(
                    "under the node's `inputs`, give `{name}` a value, or write {from_input}"
                ),
            };
            scope.push(Diagnostic::error(fault).help(help), node.name.span());
        }
        None
    }
}

fn may_be_left_out(inputs: &Type, name: &str) -> bool {
    let Kind::Object(fields) = &inputs.kind else {
        return false;
    };
    fields
        .iter()
        .any(|field| field.name == name && field.optional && field.default.is_none())
}

/// The line, in backticks, that gives the input `name` the value of that name in `from`.
fn line(name: &str, from: &str) -> String {
    format!("`{name}: \"{{{{ {from}.{name} }}}}\"`")
}

/// The warning for an input that takes the output of the node `from`, where its author may not have meant that.
fn capture(name: &str, from: &str, field: &Field, hides_input: bool) -> Option<Diagnostic> {
    let (what, otherwise) = if hides_input {
        (
            format!("`{name}` takes `{from}.{name}`, which hides the workflow's input"),
            line(name, "input"),
        )
    } else if field.optional {
        (
            format!("the optional `{name}` is left out, and so takes `{from}.{name}`"),
            format!("`{name}: null`"),
        )
    } else {
        return None;
    };
    Some(Diagnostic::warning(what).help(format!(
        "say which under `inputs`: {otherwise}, or {}",
        line(name, from)
    )))
}
