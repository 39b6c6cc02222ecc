//! A node of any Rust type, with the checks that surround each run of it.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::Value;
use toolwright_plan::{Field, Kind, Signature, Type, names};

use super::{Node, NodeContext, NodeDeclaration, Values};
use crate::value::{Conformer, ExactJson, exact_object_of, object_of};
use crate::{Error, Result, Tool};

#[derive(Clone)]
pub(crate) struct NodeType(Arc<Inner>);

struct Inner {
    declaration: NodeDeclaration,
    inputs: Vec<Field>,
    outputs: Vec<Field>,
    node: Box<dyn AnyNode>,
}

trait AnyNode: Send + Sync {
    fn run<'a>(&'a self, inputs: Values, ctx: &'a NodeContext) -> BoxFuture<'a, Result<Values>>;
}

impl<N: Node> AnyNode for N {
    fn run<'a>(&'a self, inputs: Values, ctx: &'a NodeContext) -> BoxFuture<'a, Result<Values>> {
        Box::pin(Node::run(self, inputs, ctx))
    }
}

impl NodeType {
    pub(crate) fn new(node: impl Node) -> Self {
        let declaration = node.declaration();
        let inputs = declaration
            .inputs()
            .map(|(name, schema)| schema.field(name))
            .collect();
        let outputs = declaration.outputs().map(|(name, schema)| {
            let field = schema.field(name);
            let nullable = field.optional || field.ty.nullable;
            Field::new(name, field.ty.nullable(nullable))
        });
        let outputs = outputs.collect();
        Self(Arc::new(Inner {
            declaration,
            inputs,
            outputs,
            node: Box::new(node),
        }))
    }

    pub(crate) fn declaration(&self) -> &NodeDeclaration {
        &self.0.declaration
    }

    pub(crate) fn inputs(&self) -> &[Field] {
        &self.0.inputs
    }

    pub(crate) fn output(&self) -> Type {
        Kind::Object(self.0.outputs.clone()).into()
    }

    /// The inputs as the declaration wants them, or every fault in them.
    #[allow(
        dead_code,
        reason = "only workflows, which are optional, hand a node unchecked inputs"
    )]
    pub(crate) fn check(&self, inputs: Values) -> Result<Values> {
        conform(inputs, self.inputs())
    }

    /// Runs it on checked inputs, and holds it to its declared outputs.
    pub(crate) async fn run(&self, inputs: Values, ctx: &NodeContext) -> Result<Value> {
        let outputs = self.0.node.run(inputs, ctx).await?;
        let mut faults = Vec::new();
        for ((name, schema), field) in self.declaration().outputs().zip(&self.0.outputs) {
            match outputs.get(name) {
                None => faults.push(format!("it did not return its declared output `{name}`")),
                Some(Value::Null) if field.ty.nullable => {}
                Some(value) if schema.field_type().admits(value) => {}
                Some(_) => faults.push(format!("its output `{name}` must be {}", field.ty.kind)),
            }
        }
        if faults.is_empty() {
            Ok(outputs.into())
        } else {
            Err(Error::failed(faults.join("; ")))
        }
    }

    /// The node as a tool, which a `native` entry can name. A workflow still runs it as a node.
    pub(crate) fn tool(self) -> Tool {
        let signature = Signature {
            name: names::snake(self.declaration().name()),
            description: self.declaration().description().to_owned(),
            needs_credential: self.declaration().needs_auth,
            ..Signature::default()
        };
        let (input, node) = (Kind::Object(self.inputs().to_vec()).into(), self.clone());
        let tool = Tool::dynamic(signature, input, Some(self.output()), move |inputs, cx| {
            let node = node.clone();
            Box::pin(async move {
                let ctx = NodeContext::for_tool(node.declaration().name(), cx.clone());
                let inputs = if let Value::Object(inputs) = inputs {
                    inputs
                } else {
                    Values::new()
                };
                node.run(inputs, &ctx).await
            })
        });
        tool.edited(|tool| tool.node = Some(self))
    }
}

/// `values` coerced to `fields`, with defaults filled in and absent optionals left out.
fn conform(values: Values, fields: &[Field]) -> Result<Values> {
    let mut conformer = Conformer::for_arguments();
    let data = conformer.arguments(values, fields.iter().map(Some));
    conformer.finish()?;
    Ok(
        if let Value::Object(values) = object_of(fields.iter().zip(data)) {
            values
        } else {
            Values::new()
        },
    )
}

/// Checks an object against `fields`, and keeps the digits of its numbers. Null is an empty object.
#[allow(dead_code, reason = "only workflows, which are optional, use this")]
pub(crate) fn conform_exactly(mut given: ExactJson, fields: &[Field]) -> Result<ExactJson> {
    given.spell_decimal_fields(fields.iter());
    let values = if let Value::Object(values) = given.tree {
        values
    } else {
        Values::new()
    };
    let mut conformer = Conformer::for_arguments().keeping_numbers(true);
    let mut data = conformer.arguments(values, fields.iter().map(Some));
    conformer.finish()?;
    for (datum, field) in data.iter_mut().zip(fields) {
        datum.restore_numbers(&field.ty, given.numerals.member(&field.name));
    }
    Ok(exact_object_of(fields.iter().zip(data)))
}
