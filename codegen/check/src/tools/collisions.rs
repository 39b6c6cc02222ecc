//! Finds the tools whose generated Rust names would collide.

use std::collections::HashMap;

use toolwright_plan::{Tool, names};

use crate::tree::Text;
use crate::{Diagnostic, Report};

/// The names that the tools so far have taken.
#[derive(Default)]
pub struct TakenNames {
    placeholders: HashMap<String, Text>,
    types: HashMap<String, Text>,
}

impl TakenNames {
    /// Takes the names that follow from `name`, and those of the tool's own types if it could be read.
    /// Reports the first that is taken.
    pub fn take(&mut self, name: &Text, tool: Option<&Tool>, report: &mut Report) {
        let placeholder = names::placeholder(name);
        if let Some(first) = self.placeholders.get(&placeholder) {
            let message = match first.as_str() == name.as_str() {
                true => format!("there are two tools named `{name}`"),
                false => format!("`{first}` and `{name}` would both have the placeholder `{placeholder}`"),
            };
            return report.push(clash(message, name, first));
        }
        self.placeholders.insert(placeholder, name.clone());

        let base = names::pascal(name);
        let generated = tool.map(Tool::generated_types).unwrap_or_default().into_iter().map(|ty| ty.name);
        for own in ["", "Call", "Node"].map(|suffix| format!("{base}{suffix}")).into_iter().chain(generated) {
            let fault = match self.types.get(&own) {
                Some(first) if first.as_str() == name.as_str() => {
                    Diagnostic::error(format!("two of the Rust types of `{name}` would be named `{own}`"))
                        .at(name.span())
                        .help(
                            "an enum or object is named after its parameter, property or column; rename that",
                        )
                }
                Some(first) => {
                    clash(format!("`{first}` and `{name}` would both have a Rust type `{own}`"), name, first)
                }
                None => {
                    self.types.insert(own, name.clone());
                    continue;
                }
            };
            return report.push(fault);
        }
    }
}

fn clash(message: String, name: &Text, first: &Text) -> Diagnostic {
    Diagnostic::error(message).at(name.span()).also(first.span(), "the other one").help("rename one of them")
}
