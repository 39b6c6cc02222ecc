//! Checks JSON against a type, and coerces what models commonly get wrong.

mod limits;
mod members;
mod one_way;
mod typed;
mod unions;

use std::fmt::{self, Write};

use serde_json::{Map, Value};
use toolwright_plan::{InnerNull, Kind, Type};

use self::unions::Enclosing;
use super::scalar::{scalar, unrounded_number};
use super::wording::{Shown, clipped};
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
