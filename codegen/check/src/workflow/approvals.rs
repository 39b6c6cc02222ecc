//! Checks each `Approval`: that its scopes can be had, and that a no stops the writes after it.

use serde_json::Value;
use toolwright_plan::names;
use toolwright_plan::workflow::{Expression, Root, Step};

use super::graph::GraphCheck;
use super::scope::ValueScope;
use super::{NodeDraft, WrittenValue};
use crate::Diagnostic;

impl ValueScope<'_, '_> {
    /// Reports each constant among the `scopes` of an `Approval` that no token could have.
    pub fn approval_scopes(&mut self, node: &NodeDraft, inputs: &[(String, Expression)]) {
        let Some((_, Expression::Constant(Value::Array(scopes)))) =
            inputs.iter().find(|(name, _)| name == "scopes")
        else {
            return;
        };
        for fault in scopes
            .iter()
            .filter_map(|scope| names::scope_fault(scope.as_str()?))
        {
            self.push(
                Diagnostic::error(fault),
                node.input("scopes").and_then(WrittenValue::span),
            );
        }
    }
}

/// Where a step stands to one `Approval`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    Unrelated,
    /// It waits for the answer, and runs whatever that is.
    Heedless,
    /// It runs whatever the answer is, but is told it, or says that it need not be.
    Informed,
    /// The answer decides whether it runs.
    Guarded,
}

impl GraphCheck<'_, '_> {
    /// Reports each write that would be made after a no to an `Approval` as well.
    pub fn heeded_approvals(&mut self, steps: &[Step], order: &[usize], is_doubtful: &[bool]) {
        let interfaces = self.interfaces;
        let (mut idle_approvals, mut follows_one) = (Vec::new(), vec![false; steps.len()]);
        for approval in (0..steps.len()).filter(|&step| interfaces[step].asks_person) {
            let mut standings = vec![Standing::Unrelated; steps.len()];
            standings[approval] = Standing::Heedless;
            for &index in order.iter().filter(|&&index| index != approval) {
                let step = &steps[index];
                standings[index] = match standing_of(step, approval, &standings) {
                    // What a step with a mistake reads is not known.
                    Standing::Heedless if is_doubtful[index] => Standing::Guarded,
                    Standing::Heedless if !step.read_only => {
                        self.heedless_write(index, step, &steps[approval]);
                        // So that the steps after it are not reported too.
                        Standing::Guarded
                    }
                    standing => standing,
                };
            }
            let followers = (0..steps.len()).filter(|&step| standings[step] != Standing::Unrelated);
            if followers.clone().all(|step| steps[step].read_only) {
                idle_approvals.push(approval);
            }
            followers.for_each(|step| follows_one[step] = true);
        }
        // An approval that no write waits for was most likely meant for a write that has lost its `when`.
        let Some(&approval) = idle_approvals
            .first()
            .filter(|_| !is_doubtful.contains(&true))
        else {
            return;
        };
        let before = steps_before(approval, steps, order);
        // Whether a step is in a branch that the approval is not in, which is then meant to need none.
        let mut is_in_branch = vec![false; steps.len()];
        for &index in order.iter().filter(|&&index| !before[index]) {
            let step = &steps[index];
            is_in_branch[index] = step.when.is_some()
                || step
                    .predecessors
                    .iter()
                    .any(|&earlier| is_in_branch[earlier]);
            if !step.read_only && !is_in_branch[index] && !follows_one[index] {
                return self.heedless_write(index, step, &steps[approval]);
            }
        }
    }

    fn heedless_write(&mut self, index: usize, write: &Step, approval: &Step) {
        let name = &approval.name;
        let condition = match approval.for_each {
            Some(_) => format!("not ({name} | rejectattr('approved') | list)"),
            None => format!("{name}.approved"),
        };
        let fault = Diagnostic::error(format!(
            "`{}` may write, and would run after a no to `{name}` too",
            write.name
        ));
        let help = format!(
            "write `when: \"{{{{ {condition} }}}}\"`, or `when: true` if it is to run whatever the answer"
        );
        let at = self.draft.nodes[index].name.span();
        self.scope(Some(index)).push(fault.help(help), at);
    }
}

/// For each step, whether `last` waits for it, itself or through others.
fn steps_before(last: usize, steps: &[Step], order: &[usize]) -> Vec<bool> {
    let mut is_before = vec![false; steps.len()];
    for &step in order.iter().rev() {
        let mut successors = steps[step].successors.iter();
        is_before[step] = successors.any(|&next| next == last || is_before[next]);
    }
    is_before
}

/// `standings` has those of the step's predecessors.
fn standing_of(step: &Step, approval: usize, standings: &[Standing]) -> Standing {
    let all_before_are = |standing| {
        step.predecessors
            .iter()
            .all(|&before| standings[before] == standing)
    };
    if all_before_are(Standing::Unrelated) {
        return Standing::Unrelated;
    }
    let root = Root::Step(approval);
    let loops_over_answers = step
        .for_each
        .iter()
        .flat_map(Expression::all_roots)
        .any(|own| own == root);
    let is_answer = |own: &Root| *own == root || (loops_over_answers && *own == Root::Item);
    let reads_approved = |leaf: &Expression| {
        let names_it = match leaf {
            Expression::Path(_, keys) | Expression::IfPresent(_, keys) => {
                keys.last().is_some_and(|key| key == "approved")
            }
            Expression::Template(template) => template.source.contains("approved"),
            _ => false,
        };
        names_it && leaf.roots().iter().any(is_answer)
    };
    let depends_on_answer = |root: &Root| matches!(root, Root::Step(step) | Root::Failure(step) if matches!(standings[*step], Standing::Informed | Standing::Guarded));
    let mut conditions = step
        .when
        .iter()
        .chain(&step.for_each)
        .flat_map(Expression::leaves);
    if all_before_are(Standing::Guarded)
        || conditions.any(|leaf| reads_approved(leaf) || leaf.roots().iter().any(depends_on_answer))
    {
        return Standing::Guarded;
    }
    let is_whole_answer = |leaf: &Expression| matches!(leaf, Expression::Path(own, keys) | Expression::IfPresent(own, keys) if is_answer(own) && keys.is_empty());
    let mut inputs = step.inputs.iter().flat_map(|(_, value)| value.leaves());
    if step.when == Some(Expression::Constant(true.into()))
        || inputs.any(|leaf| reads_approved(leaf) || is_whole_answer(leaf))
    {
        return Standing::Informed;
    }
    Standing::Heedless
}
