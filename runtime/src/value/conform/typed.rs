//! Checks the arguments of a typed call, which are `Datum`s already and were never JSON.

use toolwright_plan::judge::whole_number;
use toolwright_plan::{Field, Kind, Type};

use super::{Conformer, ValuePath, one_way};
use crate::value::Datum;

impl Conformer {
    /// Checks what Rust's types cannot say about a typed argument, and fills in defaults.
    pub(crate) fn typed(&mut self, datum: &mut Datum, field: &Field) {
        self.typed_field(datum, field, ValuePath::Root);
    }

    fn typed_field(&mut self, datum: &mut Datum, field: &Field, parent: ValuePath<'_>) {
        let path = ValuePath::Key(&parent, &field.name);
        match (&*datum, &field.default) {
            (Datum::Null, _) if field.ty.is_required_to_send && field.ty.nullable => {
                *datum = Datum::sent_null()
            }
            (Datum::Null, _) if field.ty.is_required_to_send => self.missing(field, path),
            // An option of a union has no other way to say null than the variant for any JSON.
            (Datum::Record(parts), _)
                if field.ty.nullable
                    && parts.last() == Some(&Datum::sent_null())
                    && matches!(*field.ty.kind.resolved(), Kind::Union(_)) =>
            {
                *datum = Datum::sent_null();
            }
            (given, _) if field.ty.sends_null && *given == Datum::sent_null() => {}
            (Datum::Null, Some(default)) => *datum = self.default_value(default, &field.ty, path),
            _ => self.typed_value(datum, &field.ty, path),
        }
    }

    fn typed_value(&mut self, datum: &mut Datum, ty: &Type, path: ValuePath<'_>) {
        match (&mut *datum, &ty.kind) {
            (Datum::Json(value), Kind::Scalar | Kind::Map(_)) => {
                *datum = self.value(value.take(), ty, path)
            }
            (_, Kind::Named(named)) => self.typed_value(datum, named.definition().ty(), path),
            (Datum::List(items), Kind::Array(item)) => {
                for (index, each) in items.iter_mut().enumerate() {
                    self.typed_value(each, item, ValuePath::Index(&path, index));
                }
                self.limits(datum, ty, path);
            }
            (Datum::List(entries), Kind::Map(item)) => {
                for entry in entries {
                    if let Datum::Record(parts) = entry
                        && let [Datum::Text(key), value] = &mut parts[..]
                    {
                        self.typed_value(value, item, ValuePath::Key(&path, key));
                    }
                }
            }
            (Datum::Record(parts), Kind::Union(union))
                if let [Datum::Int(index), _] = parts[..] =>
            {
                match union.variants.get(index as usize) {
                    Some(variant) => self.typed_value(&mut parts[1], &variant.ty, path),
                    None => *datum = self.value(std::mem::take(datum).into_json(ty), ty, path),
                }
            }
            (Datum::Float(number), Kind::Float)
                if ty.is_open
                    && let Some(whole) = whole_number(&(*number).into()) =>
            {
                *datum = self.value((whole as i64).into(), ty, path);
            }
            // The variant for what only replies may have.
            (Datum::Text(text), Kind::Enum(_)) if ty.is_open => {
                *datum = self.value(std::mem::take(text).into(), ty, path);
            }
            (Datum::Record(values), Kind::Object(fields)) => {
                one_way::drop_from_record(values, fields);
                values
                    .iter_mut()
                    .zip(fields)
                    .for_each(|(value, field)| self.typed_field(value, field, path));
            }
            _ => self.limits(datum, ty, path),
        }
    }
}
