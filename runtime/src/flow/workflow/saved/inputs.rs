//! Fits the inputs that a saved workflow gives a Rust function to the types of its parameters.

use serde_json::{Map, Value};
use toolwright_plan::workflow::Expression;
use toolwright_plan::workflow::deferred::{
    Computed, FunctionStep, OpenMember, OpenValue, Position,
};
use toolwright_plan::workflow::typing::{self, Complaint, listed, misfit, seen};
use toolwright_plan::{Field, Kind};

use super::settle::Settlement;
use crate::value::Conformer;

/// The expressions of the members that are given, and the fields that are left out.
type FittedMembers<'f> = (Vec<(String, Expression)>, Vec<&'f Field>);

/// What a value fills, for a message.
#[derive(Clone, Copy)]
struct Recipient<'a> {
    step: usize,
    position: Position,
    /// Such as "the input `limit`".
    what: &'a str,
}

impl Settlement<'_> {
    pub fn inputs<'f>(
        &mut self,
        function: &FunctionStep,
        fields: &'f [Field],
    ) -> FittedMembers<'f> {
        let owner = format!("`{}`", self.graph.steps[function.step].type_name);
        let recipient = Recipient {
            step: function.step,
            position: function.position,
            what: &owner,
        };
        self.members(&function.inputs, fields, recipient, "input")
    }

    fn members<'f>(
        &mut self,
        members: &[OpenMember],
        fields: &'f [Field],
        owner: Recipient<'_>,
        noun: &str,
    ) -> FittedMembers<'f> {
        let mut left_out: Vec<_> = fields.iter().collect();
        let mut expressions = Vec::new();
        let mut has_unknown = false;
        for OpenMember {
            name,
            position,
            value,
        } in members
        {
            let Some(field) = fields.iter().find(|field| field.name == *name) else {
                let help = listed(noun, fields.iter().map(|field| field.name.as_str()));
                let message = format!("{} has no {noun} `{name}`", owner.what);
                self.report(owner.step, *position, Complaint::new(message).help(help));
                has_unknown = true;
                continue;
            };
            left_out.retain(|other| other.name != *name);
            let what = format!("the {noun} `{name}`");
            let recipient = Recipient {
                position: *position,
                what: &what,
                ..owner
            };
            expressions.push((
                name.clone(),
                self.value(value, field, recipient).for_field(field),
            ));
        }
        // An unknown name was likely meant for one of the others, and one mistake should be one message.
        if has_unknown {
            left_out.clear();
        }
        (expressions, left_out)
    }

    fn value(&mut self, value: &OpenValue, field: &Field, recipient: Recipient<'_>) -> Expression {
        if let Some(constant) = constant(value, &field.ty.kind) {
            self.check_constant(&constant, field, recipient);
            return Expression::Constant(constant);
        }
        let wanted = seen(&field.ty.kind);
        match (value, &*wanted) {
            (OpenValue::Scalar { value, .. }, _) => Expression::Constant(value.clone()),
            (OpenValue::Computed(computed), _) => {
                self.computed(computed, &field.ty.kind, recipient)
            }
            (OpenValue::List(items), _) => {
                self.require_fit(&Kind::array(Kind::Any), &wanted, recipient);
                let (item, what) = (
                    part_of(field, "0"),
                    format!("an item of {}", recipient.what),
                );
                let recipient = Recipient {
                    what: &what,
                    ..recipient
                };
                Expression::List(
                    items
                        .iter()
                        .map(|one| self.value(one, &item, recipient))
                        .collect(),
                )
            }
            (OpenValue::Object(members), Kind::Object(fields))
                if fields.iter().all(|field| !field.ty.is_rest) =>
            {
                let (members, left_out) = self.members(members, fields, recipient, "property");
                for field in left_out.into_iter().filter(|field| !field.optional) {
                    let message = format!("{} lacks the property `{}`", recipient.what, field.name);
                    self.report(recipient.step, recipient.position, Complaint::new(message));
                }
                Expression::Object(members)
            }
            (OpenValue::Object(members), _) => {
                self.require_fit(&Kind::any_object(), &wanted, recipient);
                let mut expressions = Vec::new();
                for OpenMember {
                    name,
                    position,
                    value,
                } in members
                {
                    let what = format!("`{name}` in {}", recipient.what);
                    let recipient = Recipient {
                        position: *position,
                        what: &what,
                        ..recipient
                    };
                    expressions.push((
                        name.clone(),
                        self.value(value, &part_of(field, name), recipient),
                    ));
                }
                Expression::Object(expressions)
            }
        }
    }

    fn computed(
        &mut self,
        computed: &Computed,
        wanted: &Kind,
        recipient: Recipient<'_>,
    ) -> Expression {
        let takes_text = match *seen(wanted) {
            Kind::String => true,
            Kind::Any => !computed.is_block,
            _ => false,
        };
        if let Some(as_text) = computed.as_text.as_ref().filter(|_| takes_text) {
            return as_text.clone();
        }
        self.require_fit(&self.kind_of(&computed.ty), wanted, recipient);
        computed.expression.clone()
    }

    fn require_fit(&mut self, given: &Kind, wanted: &Kind, recipient: Recipient<'_>) {
        if let Some(fault) = misfit(given, wanted) {
            self.report(
                recipient.step,
                recipient.position,
                Complaint::new(format!("{} {fault}", recipient.what)),
            );
        }
    }

    /// A constant must pass the check that it will meet as an argument.
    fn check_constant(&mut self, constant: &Value, field: &Field, recipient: Recipient<'_>) {
        let mut conformer = Conformer::for_arguments();
        let argument = Map::from_iter([(field.name.clone(), constant.clone())]);
        conformer.arguments(argument, [Some(field)].into_iter());
        if let Err(error) = conformer.finish() {
            self.report(
                recipient.step,
                recipient.position,
                Complaint::new(error.message()),
            );
        }
    }
}

/// What `value` is for an input of `kind`, unless it has a template in it.
fn constant(value: &OpenValue, kind: &Kind) -> Option<Value> {
    let kind_of = |key: &str| match typing::member(&seen(kind), key) {
        Some((ty, _)) => ty.kind.clone(),
        None => Kind::Any,
    };
    match value {
        OpenValue::Scalar { .. } => value.scalar_as(kind),
        OpenValue::Computed(_) => None,
        OpenValue::List(items) => {
            let kind = kind_of("0");
            items.iter().map(|item| constant(item, &kind)).collect()
        }
        OpenValue::Object(members) => {
            let mut object = Map::new();
            for OpenMember { name, value, .. } in members {
                object.insert(name.clone(), constant(value, &kind_of(name))?);
            }
            Some(object.into())
        }
    }
}

/// An item of a list or a value of a map as a field of its own. It takes anything if `whole` has no such part.
fn part_of(whole: &Field, key: &str) -> Field {
    let name = &whole.name;
    match typing::member(&seen(&whole.ty.kind), key) {
        Some((ty, _)) => Field::new(name, ty.clone()),
        None => Field::new(name, Kind::Any).optional(),
    }
}
