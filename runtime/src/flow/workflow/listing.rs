//! What a model needs in order to write a workflow: the format, and the node types.

use toolwright_plan::{Field, Kind, Type};

use super::builtin;
use crate::core::node::{FieldSchema, NodeDeclaration};
use crate::{Registry, Tool};

/// The text that teaches a model the workflow document. [`node_types_as_text`] goes with it.
pub fn format_guide() -> &'static str {
    include_str!("guide.md")
}

/// Every type that a node can have under `registry`: the built-in ones, the registered nodes, then the tools.
pub fn node_types(registry: &Registry) -> Vec<NodeDeclaration> {
    let mut types = registry.nodes();
    let built_in = builtin::ALL.iter().map(|node| node.declaration());
    types.splice(
        ..0,
        built_in
            .filter(|own| registry.node(own.name()).is_none())
            .cloned(),
    );
    types.retain(|node| registry.get(node.name()).is_none());
    types.extend(registry.list().iter().map(declaration_of));
    types
}

/// The [`node_types`] for a prompt, one a line, with their results down to the fields of rows:
/// `get_user(id: int) -> {name: str, email: str | null}  # Looks a user up.`
pub fn node_types_as_text(registry: &Registry) -> String {
    let lines = node_types(registry).into_iter().map(|node| {
        let inputs: Vec<_> = node
            .inputs()
            .map(|(name, schema)| schema.field(name))
            .collect();
        let outputs = || {
            Kind::Object(
                node.outputs()
                    .map(|(name, schema)| schema.field(name))
                    .collect(),
            )
            .into()
        };
        let result = registry
            .get(node.name())
            .map_or_else(outputs, |tool| tool.0.output.clone().unwrap_or_default());
        let line = format!(
            "{}({}) -> {}",
            node.name(),
            fields(&inputs),
            sketch(&result)
        );
        let described = inputs
            .iter()
            .filter(|field| !field.ty.description.is_empty());
        let notes = described.map(|field| format!(" `{}`: {}", field.name, field.ty.description));
        let notes = node.description().to_owned() + &notes.collect::<String>();
        match notes.split_whitespace().collect::<Vec<_>>() {
            none if none.is_empty() => line,
            words => format!("{line}  # {}", words.join(" ")),
        }
    });
    lines.collect::<Vec<_>>().join("\n")
}

fn declaration_of(tool: &Tool) -> NodeDeclaration {
    let is_output = tool
        .0
        .node
        .as_ref()
        .is_some_and(|node| node.declaration().is_output());
    let mut declaration =
        NodeDeclaration::new(tool.name(), tool.description()).output_node(is_output);
    for field in tool.0.signature.visible() {
        declaration = declaration.with_input(&field.name, FieldSchema::of(field.clone()));
    }
    let result = tool.0.output.clone().unwrap_or_default();
    let outputs = match result.kind.resolved().into_owned() {
        Kind::Object(fields) => fields,
        Kind::Any | Kind::Map(_) | Kind::Union(_) => Vec::new(),
        _ => vec![Field::new("result", result)],
    };
    outputs.into_iter().fold(declaration, |all, field| {
        all.with_output(field.name.clone(), FieldSchema::of(field))
    })
}

fn fields(fields: &[Field]) -> String {
    let each = fields.iter().map(|field| match &field.default {
        Some(default) => format!("{}: {} = {default}", field.name, sketch(&field.ty)),
        None => format!(
            "{}{}: {}",
            field.name,
            if field.optional { "?" } else { "" },
            sketch(&field.ty)
        ),
    });
    each.collect::<Vec<_>>().join(", ")
}

fn sketch(ty: &Type) -> String {
    let sketch = match &ty.kind {
        Kind::Object(members) => format!("{{{}}}", fields(members)),
        Kind::Union(union) => union
            .variants
            .iter()
            .map(|variant| sketch(&variant.ty))
            .collect::<Vec<_>>()
            .join(" | "),
        Kind::Named(named)
            if let values @ Type {
                kind: Kind::Enum(_),
                ..
            } = named.definition().ty() =>
        {
            sketch(values)
        }
        Kind::Array(item) => format!("[{}]", sketch(item)),
        Kind::Enum(values) => values
            .iter()
            .map(|value| format!("{value:?}"))
            .collect::<Vec<_>>()
            .join(" | "),
        kind => FieldSchema::of(Field::new("", kind.clone()))
            .field_type()
            .to_string(),
    };
    if ty.nullable {
        sketch + " | null"
    } else {
        sketch
    }
}
