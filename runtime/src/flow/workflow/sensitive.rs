//! Finds the inputs of a workflow that reach a sensitive parameter, so that a call of the workflow does not record them.

use toolwright_plan::Field;
use toolwright_plan::workflow::{Expression, Graph, Root, Step};

use crate::Tool;
use crate::core::sensitive::holds_secrets;

/// Marks those of the workflow's `inputs`. `find` gives the tool of a name.
pub(super) fn mark_inputs<'a>(
    graph: &Graph,
    inputs: impl Iterator<Item = &'a mut Field>,
    find: &dyn Fn(&str) -> Option<Tool>,
) {
    let mut pending: Vec<&Expression> = Vec::new();
    for step in &graph.steps {
        for (name, expression) in &step.inputs {
            if is_secret(step, name, find) {
                pending.push(expression);
                // An item that goes there comes from the step's list.
                if expression.all_roots().any(|root| root == Root::Item) {
                    pending.extend(&step.for_each);
                }
            }
        }
    }
    let (mut names, mut is_any) = (Vec::new(), false);
    let mut is_followed = vec![false; graph.steps.len()];
    while let Some(expression) = pending.pop() {
        for leaf in expression.leaves() {
            if let Expression::Path(Root::Input, keys) | Expression::IfPresent(Root::Input, keys) =
                leaf
                && let Some(name) = keys.first()
            {
                names.push(name);
                continue;
            }
            for root in leaf.roots() {
                match *root {
                    // The plan does not say which of the inputs a template reads.
                    Root::Input => is_any = true,
                    // A step's result may repeat what the step was given.
                    Root::Step(index) | Root::Failure(index) => {
                        if !std::mem::replace(&mut is_followed[index], true) {
                            let step = &graph.steps[index];
                            pending.extend(step.inputs.iter().map(|(_, input)| input));
                            pending.extend(&step.for_each);
                        }
                    }
                    Root::Item | Root::Loop => {}
                }
            }
        }
    }
    for input in inputs {
        input.ty.is_sensitive |= is_any || names.contains(&&input.name);
    }
}

/// Whether the input `name` of `step` may go to a parameter that must not be recorded.
fn is_secret(step: &Step, name: &str, find: &dyn Fn(&str) -> Option<Tool>) -> bool {
    if &*step.type_name == "TOOL" {
        // A tool that is named while the workflow runs may be any.
        let tool = step.calls.as_deref().and_then(find);
        return name == "params" && tool.is_none_or(|tool| tool.takes_secrets());
    }
    let Some(tool) = find(&step.type_name) else {
        return false;
    };
    let mut fields = tool.0.signature.visible();
    fields.any(|field| field.name == name && holds_secrets(field))
}
