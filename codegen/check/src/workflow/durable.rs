//! Reports what a durable workflow cannot have, and a durable workflow that is used as a node.

use toolwright_plan::workflow::Step;
use toolwright_plan::workflow::durable::{MOST_ACTIONS, actions_of_task, secret_fault, step_fault};

use super::Word;
use super::deferring::position;
use super::graph::GraphCheck;
use super::operands::diagnostic;
use crate::Diagnostic;

impl GraphCheck<'_, '_> {
    /// `steps` have their inputs filled in.
    pub fn durability(&mut self, steps: &[Step]) {
        let (draft, interfaces) = (self.draft, self.interfaces);
        let mut actions = 0;
        for (index, (step, interface)) in steps.iter().zip(interfaces).enumerate() {
            let at = draft.nodes[index].type_name.span();
            if interface.is_durable {
                let fault = Diagnostic::error(format!(
                    "`{}` is a durable workflow, which cannot be a node",
                    step.callee()
                ));
                let help = "start it by itself, or move its nodes into this workflow";
                self.scope(Some(index)).push(fault.help(help), at);
                continue;
            }
            if !draft.is_durable {
                continue;
            }
            self.deferred.durable_steps.push(position(at.clone()));
            if let Some(fault) = step_fault(step, interface) {
                self.scope(Some(index)).push(diagnostic(fault), at.clone());
            }
            let was_within_limit = actions <= MOST_ACTIONS;
            actions += actions_of_task(step);
            if was_within_limit && actions > MOST_ACTIONS {
                let fault = Diagnostic::error(format!(
                    "with this node a run may need {actions} calls and waits, and a durable run has at most {MOST_ACTIONS}"
                ));
                let help = "each round of a `repeat` is a call and a wait, so lower `max` and raise `every`";
                self.scope(Some(index)).push(fault.help(help), at);
            }
        }
        if !draft.is_durable {
            return;
        }
        for input in draft.inputs.iter().filter(|input| input.holds_secrets()) {
            let name = draft.input_names.iter().find(|name| ***name == *input.name);
            self.scope(None).push(
                diagnostic(secret_fault(&input.name)),
                name.and_then(Word::span),
            );
        }
    }
}
