//! Finds the tools whose generated Rust names would collide.

use std::collections::HashMap;

use toolwright_plan::{Kind, RustType, Tool, Type, names};

use crate::input::tree::Text;
use crate::{Diagnostic, Report, Span};

/// The names that the tools so far have taken.
#[derive(Default)]
pub struct TakenNames {
    placeholders: HashMap<String, Text>,
    types: HashMap<String, Text>,
    /// The members of each type that tools may share, as words.
    shared: HashMap<String, Vec<String>>,
}

impl TakenNames {
    /// Where each name is written.
    pub fn places(&self) -> HashMap<String, Span> {
        let names = self.placeholders.values();
        names
            .map(|name| (name.to_string(), name.span().clone()))
            .collect()
    }

    /// Where the name of one tool is written.
    pub fn place(&self, name: &str) -> Option<&Span> {
        let written = self.placeholders.get(&names::placeholder(name))?;
        (written.as_str() == name).then(|| written.span())
    }

    /// Takes the names that follow from `name`, and those of the tool's own types if it could be read.
    /// Reports the first that is taken.
    pub fn take(&mut self, name: &Text, tool: Option<&Tool>, report: &mut Report) {
        let placeholder = names::placeholder(name);
        if let Some(first) = self.placeholders.get(&placeholder) {
            let message = if first.as_str() == name.as_str() {
                format!("there are two tools named `{name}`")
            } else {
                format!("`{first}` and `{name}` would both have the placeholder `{placeholder}`")
            };
            return report.push(clash(message, name, first));
        }
        self.placeholders.insert(placeholder, name.clone());

        let base = names::pascal(name);
        let mut wanted = ["", "Call", "Node"]
            .map(|suffix| (format!("{base}{suffix}"), None))
            .to_vec();
        wanted.extend(tool.and_then(Tool::error_code_name).map(|own| (own, None)));
        for generated in tool.map(Tool::generated_types).unwrap_or_default() {
            wanted.push((
                generated.name,
                generated.is_shared.then(|| members(&generated.shape)),
            ));
        }
        for (own, members) in wanted {
            if let (Some(ours), Some(theirs)) = (&members, self.shared.get(&own)) {
                let Some(at) =
                    (0..ours.len().max(theirs.len())).find(|at| ours.get(*at) != theirs.get(*at))
                else {
                    continue;
                };
                let first = &self.types[&own];
                let [ours, theirs] =
                    [ours, theirs].map(|members| members.get(at).map_or("nothing", String::as_str));
                let message = format!(
                    "`{first}` and `{name}` disagree on `{own}`: where one has {theirs}, the other has {ours}"
                );
                let fault = Diagnostic::error(message)
                    .at(name.span())
                    .also(first.span(), "the other one");
                return report.push(fault.help(
                    "select the same columns in the same order, and state any difference under `columns`",
                ));
            }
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
                    self.shared.extend(members.map(|members| (own.clone(), members)));
                    self.types.insert(own, name.clone());
                    continue;
                }
            };
            return report.push(fault);
        }
    }
}

fn clash(message: String, name: &Text, first: &Text) -> Diagnostic {
    Diagnostic::error(message)
        .at(name.span())
        .also(first.span(), "the other one")
        .help("rename one of them")
}

fn members(shape: &names::TypeShape) -> Vec<String> {
    match shape {
        names::TypeShape::Union(union, _) => names::union_variants(union),
        names::TypeShape::Struct(fields) | names::TypeShape::ApiStruct(fields) => fields
            .iter()
            .map(|field| format!("`{}: {}`", field.name, spelt(&field.ty)))
            .collect(),
        names::TypeShape::Enum(values)
        | names::TypeShape::OpenEnum(values)
        | names::TypeShape::ApiEnum(values) => {
            values.iter().map(|value| format!("`{value}`")).collect()
        }
    }
}

/// About as Rust has it. A generated type is compared by itself.
fn spelt(ty: &Type) -> String {
    let name = match (ty.rust.as_deref(), &ty.kind) {
        (Some(RustType::Paths { paths, .. }), kind) => {
            format!("{} from {}", paths.join(" as "), kind.rust_name())
        }
        (Some(RustType::Enum { name, .. }), _) => name.clone(),
        (None, Kind::Array(item)) => format!("Vec<{}>", spelt(item)),
        (None, Kind::Enum(_)) => "enum".to_owned(),
        (None, Kind::Object(_)) => "struct".to_owned(),
        (None, kind) => kind.rust_name().to_owned(),
    };
    if ty.nullable {
        format!("Option<{name}>")
    } else {
        name
    }
}
