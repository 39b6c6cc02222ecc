//! Matches the members of a JSON object to the fields of a type: which are given, unknown, missing or left to a default.

use serde_json::{Map, Value};
use toolwright_plan::{Field, InnerNull, Kind, Type};

use super::limits::has_limits;
use super::{Conformer, ValuePath};
use crate::value::Datum;
use crate::value::scalar::scalar;
use crate::value::wording::suggestion;

impl Conformer {
    /// The members of `object` in the order of `fields`. A `None` among those is a hidden parameter, left NULL.
    pub(crate) fn arguments<'f>(
        &mut self,
        object: Map<String, Value>,
        fields: impl ExactSizeIterator<Item = Option<&'f Field>> + Clone,
    ) -> Vec<Datum> {
        // Most calls give every argument, in the declared order, and leave nothing to search for or to fill in.
        let is_in_place = |((key, value), field): ((&String, &Value), Option<&Field>)| {
            field.is_some_and(|field| {
                field.name == *key && is_plain(value, &field.ty) && !field.ty.is_read_only
            })
        };
        if object.len() != fields.len() || !object.iter().zip(fields.clone()).all(is_in_place) {
            return self.members(object, fields, ValuePath::Root);
        }
        let mut values = Vec::with_capacity(fields.len());
        for (value, Field { name, ty, .. }) in object.into_values().zip(fields.flatten()) {
            let path = ValuePath::Key(&ValuePath::Root, name);
            values
                .push(scalar(value, &ty.kind).unwrap_or_else(|value| self.value(value, ty, path)));
        }
        values
    }

    pub(super) fn members<'f>(
        &mut self,
        object: Map<String, Value>,
        fields: impl Iterator<Item = Option<&'f Field>> + Clone,
        path: ValuePath<'_>,
    ) -> Vec<Datum> {
        let mut values: Vec<_> = fields.clone().map(|_| Datum::Null).collect();
        let mut given = Given::new(values.len());
        let mut in_order = fields.clone().enumerate();
        let rest = fields
            .clone()
            .last()
            .flatten()
            .filter(|field| field.ty.is_rest);
        let mut others = Map::new();
        for (key, value) in object {
            let here = ValuePath::Key(&path, &key);
            let named = |(at, field): (usize, Option<&'f Field>)| {
                Some((at, field.filter(|f| f.name == key && !f.ty.is_rest)?))
            };
            // Callers mostly keep the declared order, so the next field is tried first.
            let found = in_order
                .next()
                .and_then(named)
                .or_else(|| fields.clone().enumerate().find_map(named));
            match found {
                Some((index, field)) if value.is_null() && self.sends_null(&field.ty) => {
                    given.set(index);
                    values[index] = Datum::sent_null();
                }
                Some((_, field)) if field.optional && value.is_null() => {}
                Some((index, field)) => {
                    given.set(index);
                    values[index] = self.with_own_nulls(value, &field.ty, here);
                }
                None if rest.is_some() => drop(others.insert(key, value)),
                None if self.is_reply => {}
                None => self.fault(|| {
                    let names = || fields.clone().flatten().map(|field| field.name.as_str());
                    let help = suggestion(&key, names()).unwrap_or_else(|| {
                        match names().collect::<Vec<_>>() {
                            none if none.is_empty() => " (there are none)".to_owned(),
                            all => format!(" (there are `{}`)", all.join("`, `")),
                        }
                    });
                    format!("unknown argument `{here}`{help}")
                }),
            }
        }
        if let Some((rest, index)) = rest.zip(values.len().checked_sub(1)) {
            given.set(index);
            values[index] = self.value(others.into(), &rest.ty, path);
        }
        for (index, field) in fields.enumerate().filter(|(index, _)| !given.has(*index)) {
            let Some(field) = field else { continue };
            let here = ValuePath::Key(&path, &field.name);
            if let Some(default) = &field.default {
                values[index] = self.default_value(default, &field.ty, here);
            } else if !field.optional && self.takes_null_for_empty(&field.ty) {
                values[index] = self.value(Value::Null, &field.ty, here);
            } else if self.requires(field) {
                self.missing(field, here);
            }
        }
        values
    }

    /// The value of a parameter or a field, whose type may say what `null` means inside it.
    pub(super) fn with_own_nulls(&mut self, value: Value, ty: &Type, path: ValuePath<'_>) -> Datum {
        let outside = self.nulls;
        if ty.sends_null {
            self.nulls = InnerNull::Meaningful;
        } else if ty.inner_null != InnerNull::Absent {
            self.nulls = ty.inner_null;
        }
        let datum = self.value(value, ty, path);
        self.nulls = outside;
        datum
    }

    /// Whether a `null` that is given for a field of `ty` is a value, and does not mean "left out".
    fn sends_null(&self, ty: &Type) -> bool {
        ty.sends_null
            || self.nulls.keeps(ty)
            || !self.is_reply && ty.is_required_to_send && ty.nullable
    }

    fn requires(&self, field: &Field) -> bool {
        if self.is_reply {
            !field.optional && !field.ty.nullable
        } else {
            !field.optional || field.ty.is_required_to_send
        }
    }

    pub(super) fn missing(&mut self, field: &Field, path: ValuePath<'_>) {
        let or_null = if field.ty.nullable && field.ty.kind != Kind::Any {
            ", or null"
        } else {
            ""
        };
        self.fault(|| format!("`{path}` is missing; it must be {}{or_null}", field.ty.kind));
    }

    pub(super) fn default_value(
        &mut self,
        default: &Value,
        ty: &Type,
        path: ValuePath<'_>,
    ) -> Datum {
        let outer = std::mem::replace(&mut self.is_default, true);
        let datum = self.with_own_nulls(default.clone(), ty, path);
        self.is_default = outer;
        datum
    }
}

/// Whether `value` is a scalar of the kind that `ty` asks for, and has no limits to keep.
#[inline]
fn is_plain(value: &Value, ty: &Type) -> bool {
    let is_of_kind = matches!(
        (value, &ty.kind),
        (Value::String(_), Kind::String)
            | (Value::Bool(_), Kind::Boolean)
            | (Value::Number(_), Kind::Integer(_))
    );
    is_of_kind && !has_limits(ty)
}

/// Which fields were given, with no allocation for the usual few.
struct Given(u128, Vec<bool>);

impl Given {
    fn new(count: usize) -> Self {
        Self(0, vec![false; count.saturating_sub(128)])
    }

    fn set(&mut self, index: usize) {
        match index.checked_sub(128) {
            None => self.0 |= 1 << index,
            Some(beyond) => self.1[beyond] = true,
        }
    }

    fn has(&self, index: usize) -> bool {
        index
            .checked_sub(128)
            .map_or_else(|| self.0 >> index & 1 == 1, |beyond| self.1[beyond])
    }
}
