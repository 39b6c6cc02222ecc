//! Reads a value as the variant of a union that fits it best.

use std::sync::Arc;

use serde_json::Value;
use toolwright_plan::{Side, Type, Union};

use super::{Conformer, Datum, ValuePath};

/// Each level of a value can be in many unions, and each of those takes room on the stack.
const MAX_UNIONS: usize = 256;

/// The unions that a walk is inside.
#[derive(Default)]
pub(super) struct Enclosing {
    count: usize,
    /// In a reply, a copy of the outermost one's value, at which paths then start.
    ///
    /// Reading uses a value up, and one that fits no variant is needed again. A copy for each union on the way down
    /// would take hundreds of times the reply's memory.
    original: Option<Arc<Value>>,
}

impl ValuePath<'_> {
    fn find_in(self, root: &Value) -> Option<&Value> {
        match self {
            Self::Root => Some(root),
            Self::Key(parent, key) => parent.find_in(root)?.get(key),
            Self::Index(parent, index) => parent.find_in(root)?.get(index),
        }
    }
}

/// The variant after the listed ones, which holds any JSON.
fn other(union: &Union, value: Value) -> Datum {
    Datum::variant(union.variants.len(), Datum::json(value))
}

impl Conformer {
    /// `value` as one of the union's variants, or else `value` back.
    pub(super) fn variant(
        &mut self,
        value: Value,
        union: &Union,
        is_open: bool,
        path: ValuePath<'_>,
    ) -> Result<Datum, Value> {
        if self.unions.count == MAX_UNIONS {
            self.fault_at(
                path,
                format_args!("is inside more than the limit of {MAX_UNIONS} unions"),
            );
            return Ok(Datum::Null);
        }
        self.unions.count += 1;
        let datum = if self.is_reply && is_open {
            Ok(self.variant_of_reply(value, union, path))
        } else {
            self.strict_variant(value, union, path)
        };
        self.unions.count -= 1;
        datum
    }

    fn strict_variant(
        &mut self,
        value: Value,
        union: &Union,
        path: ValuePath<'_>,
    ) -> Result<Datum, Value> {
        let chosen = union.choose(&value, Side::Request);
        if let Some(joined) = chosen.and_then(|index| union.joined(&value, index)) {
            return Ok(other(
                union,
                self.value(value, &joined, path).into_json(&joined),
            ));
        }
        let Some(index) = chosen.or_else(|| union.choose(&value, Side::Reply)) else {
            return Err(value);
        };
        Ok(Datum::variant(
            index,
            self.value(value, &union.variants[index].ty, path),
        ))
    }

    /// An API's reply may have a variant that its document lacks, so this finds no fault.
    fn variant_of_reply(&self, value: Value, union: &Union, path: ValuePath<'_>) -> Datum {
        let Some(index) = union.choose(&value, Side::Reply) else {
            return self.unknown_variant(value, union);
        };
        let joined = union.joined(&value, index);
        let (original, path) = match &self.unions.original {
            // What came as JSON inside a string is not found.
            Some(original) if path.find_in(original).is_some() => (original.clone(), path),
            _ => (Arc::new(value.clone()), ValuePath::Root),
        };
        let ty = joined.as_ref().unwrap_or(&union.variants[index].ty);
        match (
            self.attempt(value, ty, Some(original.clone()), path),
            &joined,
        ) {
            (Some(datum), Some(joined)) => other(union, datum.into_json(joined)),
            (Some(datum), None) => Datum::variant(index, datum),
            (None, _) => {
                self.unknown_variant(path.find_in(&original).cloned().unwrap_or_default(), union)
            }
        }
    }

    /// A part of a reply as a `ty`, if it is one.
    fn attempt(
        &self,
        value: Value,
        ty: &Type,
        original: Option<Arc<Value>>,
        path: ValuePath<'_>,
    ) -> Option<Datum> {
        let mut conformer = Self {
            unions: Enclosing {
                count: self.unions.count,
                original,
            },
            ..Self::for_reply()
        };
        let datum = conformer.value(value, ty, path);
        conformer.faults.is_empty().then_some(datum)
    }

    fn unknown_variant(&self, value: Value, union: &Union) -> Datum {
        match value {
            // What `fields` leaves out is not shown of an unknown variant either.
            Value::Object(members) if union.is_projected => {
                let wanted = members.iter().filter_map(|(key, member)| {
                    let read = |ty: Type| {
                        Some(
                            self.attempt(member.clone(), &ty, None, ValuePath::Root)?
                                .into_json(&ty),
                        )
                    };
                    Some((key.clone(), union.member_types(key).find_map(read)?))
                });
                other(union, Value::Object(wanted.collect()))
            }
            value => other(union, value),
        }
    }
}
