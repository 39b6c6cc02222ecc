//! Finds the inputs of a workflow that reach a sensitive parameter, so that a call of the workflow does not record them.

use toolwright_plan::workflow::{Expression, Graph, Root, Step};

use crate::Tool;

/// The names of those inputs, and of the ones that are declared so. `find` gives the tool of a name.
pub(super) fn sensitive_inputs(graph: &Graph, find: &dyn Fn(&str) -> Option<Tool>) -> Vec<String> {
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
                names.push(name.as_str());
                continue;
            }
            for root in leaf.roots() {
                match *root {
                    Root::Input => match inputs_named_in(leaf) {
                        Some(named) => names.extend(named),
                        None => is_any = true,
                    },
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
    let mut inputs: Vec<_> = graph.inputs.iter().collect();
    inputs.retain(|input| is_any || input.ty.is_sensitive || names.contains(&input.name.as_str()));
    inputs.into_iter().map(|input| input.name.clone()).collect()
}

/// The inputs that `leaf` reads, if it is a template that writes each as `input.NAME`. Otherwise it may read any.
fn inputs_named_in(leaf: &Expression) -> Option<Vec<&str>> {
    let Expression::Template(template) = leaf else {
        return None;
    };
    let mut names = Vec::new();
    for (start, word) in template.source.match_indices("input") {
        let rest = template.source[start + word.len()..].strip_prefix('.')?;
        let name = rest
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .next();
        names.push(name.filter(|name| !name.is_empty())?);
    }
    Some(names)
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
    fields.any(|field| field.name == name && field.holds_secrets())
}
