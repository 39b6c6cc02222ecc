//! Checks JSON against a type, and coerces what models commonly get wrong.

mod limits;
mod one_way;
mod unions;

use std::fmt::{self, Write};

use serde_json::{Map, Value};
use toolwright_plan::judge::whole_number;
use toolwright_plan::{Field, InnerNull, Kind, Type};

use self::limits::has_limits;
use self::unions::Enclosing;
use super::scalar::{scalar, unrounded_number};
use super::wording::{Shown, clipped, suggestion};
use super::{Datum, ExactJson, Numerals};
use crate::{Error, ErrorKind, Result};

/// More faults than this help nobody, and a hostile list could hold a million.
const MAX_FAULTS: usize = 25;

/// Walks values, and gathers every fault so that one error can name them all.
pub(crate) struct Conformer {
    /// Arguments may hold no unknown key; a reply may, and those are dropped.
    is_reply: bool,
    /// Whether NaN and the infinities are refused, where a type does not admit them.
    is_finite: bool,
    /// Whether JSON that came inside a string keeps its numbers as they are written.
    keeps_numbers: bool,
    /// Whether a number is refused where reading it as its type would change its value.
    refuses_rounding: bool,
    /// What `null` means for an optional field in the part of an argument where the walk is.
    nulls: InnerNull,
    /// Whether the walk is inside a default, which need not have a pattern or a format that a caller's value must.
    is_default: bool,
    unions: Enclosing,
    faults: Vec<String>,
    unnamed: usize,
}

/// Where in the arguments or the reply a value is. It is written out only for a fault.
#[derive(Clone, Copy)]
enum ValuePath<'a> {
    Root,
    Key(&'a ValuePath<'a>, &'a str),
    Index(&'a ValuePath<'a>, usize),
}

impl fmt::Display for ValuePath<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Root => Ok(()),
            Self::Key(Self::Root, key) => f.write_str(clipped(key)),
            Self::Key(parent, key) => write!(f, "{parent}.{}", clipped(key)),
            Self::Index(parent, index) => write!(f, "{parent}[{index}]"),
        }
    }
}

impl Conformer {
    pub(crate) fn for_arguments() -> Self {
        Self {
            is_reply: false,
            is_finite: true,
            keeps_numbers: false,
            refuses_rounding: false,
            nulls: InnerNull::Absent,
            is_default: false,
            unions: Enclosing::default(),
            faults: Vec::new(),
            unnamed: 0,
        }
    }

    /// Makes it refuse NaN and the infinities if `is_finite`.
    pub(crate) fn finite(self, is_finite: bool) -> Self {
        Self { is_finite, ..self }
    }

    /// Makes it keep JSON as text, with its numbers as they are written, if `keeps_numbers`.
    pub(crate) fn keeping_numbers(self, keeps_numbers: bool) -> Self {
        Self {
            keeps_numbers,
            ..self
        }
    }

    /// Makes it refuse the numbers that it would otherwise round, if `refuses_rounding`.
    pub(crate) fn refusing_rounding(self, refuses_rounding: bool) -> Self {
        Self {
            refuses_rounding,
            ..self
        }
    }

    fn for_reply() -> Self {
        Self {
            is_reply: true,
            is_finite: false,
            ..Self::for_arguments()
        }
    }

    /// A reply as its declared `output`.
    pub(crate) fn reply(value: Value, ty: &Type) -> Result<Datum> {
        let mut conformer = Self::for_reply();
        let datum = conformer.value(value, ty, ValuePath::Root);
        match conformer.finish() {
            Err(error) if ty.has(|ty| ty.is_open) => Err(error.reworded(format_args!(
                "{}. If the API's document is wrong, correct it under `overrides`",
                error.message()
            ))),
            finished => finished.map(|()| datum),
        }
    }

    /// A reply as its declared `output`, with every digit of its decimals, and the numbers of its JSON values as they were written.
    #[allow(dead_code, reason = "only optional sources have such replies")]
    pub(crate) fn exact_reply(mut json: ExactJson, ty: &Type) -> Result<Datum> {
        json.spell_decimals(ty);
        let mut datum = Self::reply(json.tree, ty)?;
        datum.restore_numbers(ty, &json.numerals);
        Ok(datum)
    }

    /// The error that names every fault so far, if there is one.
    #[inline]
    pub(crate) fn finish(self) -> Result<()> {
        if self.faults.is_empty() {
            return Ok(());
        }
        let mut faults = self.faults.join("; ");
        if self.unnamed > 0 {
            let _ = write!(faults, "; and {} more", self.unnamed);
        }
        if self.is_reply {
            return Err(Error::failed(format_args!(
                "the reply does not match the declared output: {faults}"
            )));
        }
        Err(Error::new(ErrorKind::InvalidArguments, faults))
    }

    pub(crate) fn fault(&mut self, describe: impl FnOnce() -> String) {
        if self.faults.len() < MAX_FAULTS {
            self.faults.push(describe());
        } else {
            self.unnamed += 1;
        }
    }

    fn fault_at(&mut self, path: ValuePath<'_>, what: fmt::Arguments<'_>) {
        self.fault(|| {
            if let ValuePath::Root = path {
                format!("it {what}")
            } else {
                format!("`{path}` {what}")
            }
        });
    }

    /// Reports a number among the `arguments` that their tree has rounded, if this conformer refuses those.
    #[inline]
    pub(crate) fn refuse_rounded_arguments(&mut self, arguments: &ExactJson) {
        if self.refuses_rounding {
            self.refuse_rounded(arguments, ValuePath::Root);
        }
    }

    fn refuse_rounded(&mut self, json: &ExactJson, path: ValuePath<'_>) {
        if let Some(inside) = json.first_rounded() {
            let place = format!("{path}{inside}");
            self.fault(|| {
                format!(
                    "`{}` has more digits than a 64-bit number holds, and would be rounded",
                    place.trim_start_matches('.')
                )
            });
        }
    }

    /// A value of `ty` as a whole.
    pub(crate) fn whole(&mut self, value: Value, ty: &Type) -> Datum {
        self.with_own_nulls(value, ty, ValuePath::Root)
    }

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

    fn members<'f>(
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
    fn with_own_nulls(&mut self, value: Value, ty: &Type, path: ValuePath<'_>) -> Datum {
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

    fn missing(&mut self, field: &Field, path: ValuePath<'_>) {
        let or_null = if field.ty.nullable && field.ty.kind != Kind::Any {
            ", or null"
        } else {
            ""
        };
        self.fault(|| format!("`{path}` is missing; it must be {}{or_null}", field.ty.kind));
    }

    fn default_value(&mut self, default: &Value, ty: &Type, path: ValuePath<'_>) -> Datum {
        let outer = std::mem::replace(&mut self.is_default, true);
        let datum = self.with_own_nulls(default.clone(), ty, path);
        self.is_default = outer;
        datum
    }

    fn value(&mut self, value: Value, ty: &Type, path: ValuePath<'_>) -> Datum {
        // One value can pass many names and unions, so they stay out of `direct_value` and its large stack frame.
        match &ty.kind {
            _ if ty.nullable && value.is_null() => self.direct_value(value, ty, path),
            Kind::Named(named) => self.value(value, named.definition().ty(), path),
            Kind::Union(union) => {
                let datum = self.variant(value, union, ty.is_open, path);
                self.within_limits(datum, ty, path)
            }
            _ => self.direct_value(value, ty, path),
        }
    }

    fn direct_value(&mut self, value: Value, ty: &Type, path: ValuePath<'_>) -> Datum {
        let datum = match (value, &ty.kind) {
            (Value::Null, kind) if ty.nullable || *kind == Kind::Scalar => Ok(Datum::Null),
            (value, Kind::Any) => Ok(Datum::json(value)),
            (Value::Null, kind) if self.takes_null_for_empty(ty) => {
                let empty = if let Kind::Map(_) = kind {
                    Map::new().into()
                } else {
                    Value::Array(Vec::new())
                };
                return self.value(empty, ty, path);
            }
            (Value::String(text), Kind::Enum(_)) if ty.is_open && self.is_reply => {
                Ok(Datum::Text(text))
            }
            // A document's `number` is often read as an integer, for which `5.0` will not do.
            (Value::Number(number), Kind::Float)
                if ty.is_open
                    && let Some(whole) = number.as_i64() =>
            {
                Ok(Datum::Int(whole))
            }
            (Value::Object(mut object), Kind::Map(item)) if ty.is_typed_map() => {
                // As for an optional field, a reply's null means that there is none.
                object.retain(|_, value| !(self.is_reply && value.is_null() && !item.nullable));
                let entry = |(key, value): (String, Value)| {
                    let datum = self.value(value, item, ValuePath::Key(&path, &key));
                    Datum::entry(key, datum)
                };
                Ok(Datum::List(object.into_iter().map(entry).collect()))
            }
            (Value::Array(items), Kind::Array(item)) => {
                let outside = self.nulls;
                self.nulls = outside.in_list();
                let each = |(index, value)| self.value(value, item, ValuePath::Index(&path, index));
                let items = items.into_iter().enumerate().map(each).collect();
                self.nulls = outside;
                Ok(Datum::List(items))
            }
            (Value::Object(mut object), Kind::Object(fields)) => {
                if !self.is_reply {
                    one_way::drop_from_object(&mut object, fields);
                }
                Ok(Datum::Record(self.members(
                    object,
                    fields.iter().map(Some),
                    path,
                )))
            }
            (Value::Object(mut object), Kind::Map(item)) => {
                for (key, value) in object.iter_mut().filter(|_| item.kind != Kind::Any) {
                    *value = self
                        .value(value.take(), item, ValuePath::Key(&path, key))
                        .into_json(item);
                }
                Ok(Datum::json(object.into()))
            }
            (Value::String(text), Kind::Array(_) | Kind::Object(_) | Kind::Map(_)) => {
                match serde_json::from_str(&text) {
                    Ok(parsed @ (Value::Array(_) | Value::Object(_))) => {
                        if self.refuses_rounding
                            && let Ok(json) = ExactJson::parse(&text)
                        {
                            self.refuse_rounded(&json, path);
                        }
                        let mut datum = self.value(parsed, ty, path);
                        if self.keeps_numbers {
                            datum.restore_numbers(ty, &Numerals::of(&text));
                        }
                        return datum;
                    }
                    _ => Err(text.into()),
                }
            }
            (value, kind @ (Kind::Integer(_) | Kind::Float)) if self.refuses_rounding => {
                unrounded_number(value, kind)
            }
            (value, kind) => scalar(value, kind),
        };
        self.within_limits(datum, ty, path)
    }

    /// Holds a value that was read against its limits, or reports the one that could not be.
    #[inline]
    fn within_limits(
        &mut self,
        read: Result<Datum, Value>,
        ty: &Type,
        path: ValuePath<'_>,
    ) -> Datum {
        match read {
            Ok(datum) => {
                self.limits(&datum, ty, path);
                datum
            }
            Err(value) => {
                let shown = Shown {
                    value: &value,
                    kind: &ty.kind,
                    quoted: !self.is_reply,
                };
                self.fault_at(path, format_args!("must be {shown}"));
                Datum::Null
            }
        }
    }

    /// Servers written in Go send null for a list or a map that is empty, or leave it out.
    fn takes_null_for_empty(&self, ty: &Type) -> bool {
        self.is_reply && ty.is_open && matches!(ty.kind, Kind::Array(_) | Kind::Map(_))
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
