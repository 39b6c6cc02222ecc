//! Runs `#[node]` functions.

use std::any::TypeId;
use std::marker::PhantomData;

use futures_util::future::BoxFuture;
use toolwright_plan::{Field, Param, Type};

use super::{Checked, Output};
use crate::core::node::{FieldSchema, FieldType, Node, NodeContext, NodeDeclaration, Values};
use crate::value::Datum;
use crate::{Message, Result};

type Run = for<'a> fn(Checked<'a>, &'a NodeContext) -> BoxFuture<'a, Result<Values>>;

/// The [`Node`] of a `#[node]` function.
pub struct NodeFunction {
    declaration: NodeDeclaration,
    params: Vec<Param>,
    run: Run,
}

impl NodeFunction {
    /// `params` and `types` describe the inputs, one entry each.
    pub fn new(
        mut declaration: NodeDeclaration,
        params: Vec<Param>,
        types: &[TypeId],
        outputs: Vec<Field>,
        run: Run,
    ) -> Self {
        let history = [
            TypeId::of::<Vec<Message>>(),
            TypeId::of::<Option<Vec<Message>>>(),
        ];
        for (Param { field, .. }, ty) in params.iter().zip(types) {
            let schema = if history.contains(ty) {
                let schema = FieldSchema::new(FieldType::ChatHistory)
                    .with_description(&field.ty.description);
                if field.optional {
                    schema.optional()
                } else {
                    schema
                }
            } else {
                FieldSchema::of(field.clone())
            };
            declaration = declaration.with_input(&field.name, schema);
        }
        for field in outputs {
            let field = Field {
                optional: field.ty.nullable,
                ..field
            };
            declaration = declaration.with_output(field.name.clone(), FieldSchema::of(field));
        }
        Self {
            declaration,
            params,
            run,
        }
    }

    /// Says whether the function has an `Auth` argument that it cannot do without.
    #[must_use]
    pub fn needing_auth(mut self, needs_auth: bool) -> Self {
        self.declaration.needs_auth = needs_auth;
        self
    }
}

impl Node for NodeFunction {
    fn declaration(&self) -> NodeDeclaration {
        self.declaration.clone()
    }

    async fn run(&self, mut inputs: Values, ctx: &NodeContext) -> Result<Values> {
        let values = self.params.iter().map(|param| {
            inputs
                .swap_remove(&param.field.name)
                .map_or(Datum::Null, Datum::json)
        });
        (self.run)(Checked::new(values.collect(), &self.params), ctx).await
    }
}

/// What `#[derive(Outputs)]` implements.
pub trait Outputs {
    /// What rustc can see of each field.
    const PORTS: &'static [super::Port];
    /// One for each field.
    fn fields() -> Vec<Field>;
    /// Each field's value.
    fn values(&self) -> Result<Values>;
}

/// One output, of unknown type unless its Rust type is `JsonSchema`.
pub fn output_field(name: &str, description: &str, ty: Option<Type>) -> Field {
    let ty = ty.unwrap_or_default();
    Field::new(
        name,
        if description.is_empty() {
            ty
        } else {
            ty.described(description)
        },
    )
}

/// The result of a node whose one output is `result`.
pub struct SingleOutput<T>(PhantomData<T>);

/// Carries whether a type has `#[derive(Outputs)]`.
pub struct Shape<const HAS_OUTPUTS: bool>;

/// How a `T` becomes a node's outputs.
#[diagnostic::on_unimplemented(
    message = "`{T}` cannot be the result of a node",
    label = "needs `#[derive(Outputs)]` or `Serialize`"
)]
pub trait NodeResult<T> {
    /// What the node's handle refers to.
    type Handle;
    /// The outputs; `ty` is the type of the whole.
    fn fields(ty: Option<Type>) -> Vec<Field>;
    /// Their values.
    fn values(result: &T) -> Result<Values>;
}

impl<T: Outputs> NodeResult<T> for Shape<true> {
    type Handle = T;

    fn fields(_: Option<Type>) -> Vec<Field> {
        T::fields()
    }

    fn values(result: &T) -> Result<Values> {
        result.values()
    }
}

#[diagnostic::do_not_recommend]
impl<T: Output> NodeResult<T> for Shape<false> {
    type Handle = SingleOutput<T>;

    fn fields(ty: Option<Type>) -> Vec<Field> {
        vec![output_field("result", "", ty)]
    }

    fn values(result: &T) -> Result<Values> {
        Ok(Values::from_iter([(
            "result".to_owned(),
            result.to_json()?,
        )]))
    }
}
