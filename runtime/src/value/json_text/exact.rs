//! A JSON tree that can be written with its numbers as they came.

use std::fmt;

use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use toolwright_plan::{Field, Kind, Type};

use super::{JsonText, Numerals};
use crate::value::{Datum, clipped, object_of};

/// The tree has the nearest numbers, and is all that the application's code gets. Since the digits are beside it
/// and not in it, no data can be mistaken for them.
#[derive(Clone, Debug, Default)]
pub(crate) struct ExactJson {
    pub tree: Value,
    pub numerals: Numerals,
}

impl ExactJson {
    pub fn parse(json: &str) -> serde_json::Result<Self> {
        Ok(Self {
            tree: serde_json::from_str(json)?,
            numerals: Numerals::of(json),
        })
    }

    /// As a value of no known type.
    pub fn into_datum(self) -> Datum {
        if self.numerals.is_none() {
            return Datum::json(self.tree);
        }
        // SAFETY: serde_json wrote it.
        Datum::JsonText(unsafe { JsonText::unchecked(self.numerals.write(&self.tree)) })
    }

    /// Takes a member of an object out. One that it lacks is null.
    #[allow(dead_code, reason = "only optional features pass arguments on")]
    pub fn take(&mut self, key: &str) -> Self {
        let tree = self.tree.get_mut(key).map(Value::take).unwrap_or_default();
        Self {
            tree,
            numerals: self.numerals.member(key).clone(),
        }
    }

    /// The path, such as `.lines[2].price`, of the first number that has another value in the tree than was written.
    pub fn first_rounded(&self) -> Option<String> {
        first_rounded(&self.tree, &self.numerals)
    }

    /// Turns each long number that is a decimal in `ty` into the string that a decimal is in JSON.
    pub fn spell_decimals(&mut self, ty: &Type) {
        spell_decimals(&mut self.tree, &self.numerals, ty);
    }

    /// Turns each long number that is a decimal in one of the object's `fields` into a string.
    pub fn spell_decimal_fields<'f>(&mut self, fields: impl Iterator<Item = &'f Field>) {
        spell_decimal_fields(&mut self.tree, &self.numerals, fields);
    }
}

fn first_rounded(tree: &Value, numerals: &Numerals) -> Option<String> {
    if numerals.is_none() {
        return None;
    }
    match tree {
        Value::Number(_) => numerals.long_number().map(|_| String::new()),
        Value::Array(items) => items.iter().enumerate().find_map(|(index, item)| {
            let rest = first_rounded(item, numerals.item(index))?;
            Some(format!("[{index}]{rest}"))
        }),
        Value::Object(members) => members.iter().find_map(|(key, member)| {
            let rest = first_rounded(member, numerals.member(key))?;
            Some(format!(".{}{rest}", clipped(key)))
        }),
        Value::Null | Value::Bool(_) | Value::String(_) => None,
    }
}

fn spell_decimals(tree: &mut Value, numerals: &Numerals, ty: &Type) {
    if numerals.is_none() {
        return;
    }
    match (&mut *tree, &ty.kind) {
        (_, Kind::Named(named)) => spell_decimals(tree, numerals, named.definition().ty()),
        (Value::Number(_), Kind::Decimal) if let Some(digits) = numerals.long_number() => {
            *tree = digits.into()
        }
        (Value::Array(items), Kind::Array(item)) => {
            for (index, each) in items.iter_mut().enumerate() {
                spell_decimals(each, numerals.item(index), item);
            }
        }
        (Value::Object(members), Kind::Map(item)) => {
            for (key, member) in members {
                spell_decimals(member, numerals.member(key), item);
            }
        }
        (Value::Object(_), Kind::Object(fields)) => {
            spell_decimal_fields(tree, numerals, fields.iter())
        }
        _ => {}
    }
}

fn spell_decimal_fields<'f>(
    tree: &mut Value,
    numerals: &Numerals,
    fields: impl Iterator<Item = &'f Field>,
) {
    if numerals.is_none() {
        return;
    }
    for field in fields {
        if let Some(member) = tree.get_mut(&field.name) {
            spell_decimals(member, numerals.member(&field.name), &field.ty);
        }
    }
}

impl Datum {
    /// Having been made of a tree with these `numerals`, takes them back wherever `ty` says nothing of a value's shape.
    pub(crate) fn restore_numbers(&mut self, ty: &Type, numerals: &Numerals) {
        if numerals.is_none() {
            return;
        }
        match (&mut *self, &ty.kind) {
            (_, Kind::Named(named)) => self.restore_numbers(named.definition().ty(), numerals),
            (Self::Json(tree), kind) if kind.takes_any_json() => {
                *self = ExactJson {
                    tree: tree.take(),
                    numerals: numerals.clone(),
                }
                .into_datum();
            }
            (Self::List(items), Kind::Array(item)) => {
                for (index, each) in items.iter_mut().enumerate() {
                    each.restore_numbers(item, numerals.item(index));
                }
            }
            (Self::Record(values), Kind::Object(fields)) => {
                for (value, field) in values.iter_mut().zip(fields) {
                    value.restore_numbers(&field.ty, numerals.member(&field.name));
                }
            }
            _ => {}
        }
    }

    /// Whether any part of it is kept as text. Only such a part can have numbers that a tree would change.
    pub(crate) fn has_json_text(&self) -> bool {
        match self {
            Self::List(items) | Self::Record(items) => items.iter().any(Self::has_json_text),
            other => matches!(other, Self::JsonText(_)),
        }
    }

    /// Those of its JSON.
    fn numerals(&self, ty: &Type) -> Numerals {
        if self.has_json_text() {
            Numerals::of(&self.to_json_text(ty))
        } else {
            Numerals::None
        }
    }

    /// What [`into_json`](Self::into_json) gives, with the numerals of its JSON values.
    pub(crate) fn into_exact_json(self, ty: &Type) -> ExactJson {
        ExactJson {
            numerals: self.numerals(ty),
            tree: self.into_json(ty),
        }
    }
}

/// What [`object_of`] gives, with the numerals of its JSON values.
pub(crate) fn exact_object_of<'a>(members: impl Iterator<Item = (&'a Field, Datum)>) -> ExactJson {
    let mut numerals = Numerals::None;
    let tree = object_of(
        members.inspect(|(field, datum)| numerals.set(&field.name, datum.numerals(&field.ty))),
    );
    ExactJson { tree, numerals }
}

impl Numerals {
    /// The compact JSON of the `tree` that they belong to.
    pub fn write(&self, tree: &Value) -> String {
        serde_json::to_string(&AsWritten(tree, self)).expect("a tree can be serialized")
    }
}

impl From<Value> for ExactJson {
    fn from(tree: Value) -> Self {
        Self {
            tree,
            numerals: Numerals::None,
        }
    }
}

/// A list of the items.
impl FromIterator<Self> for ExactJson {
    fn from_iter<I: IntoIterator<Item = Self>>(items: I) -> Self {
        let items = items.into_iter();
        let (mut list, mut numerals) = (Vec::with_capacity(items.size_hint().0), Numerals::None);
        for item in items {
            numerals.set_item(list.len(), item.numerals);
            list.push(item.tree);
        }
        Self {
            tree: list.into(),
            numerals,
        }
    }
}

/// An object of the members.
impl FromIterator<(String, Self)> for ExactJson {
    fn from_iter<I: IntoIterator<Item = (String, Self)>>(members: I) -> Self {
        let (mut object, mut numerals) = (Map::new(), Numerals::None);
        for (key, member) in members {
            numerals.set(&key, member.numerals);
            object.insert(key, member.tree);
        }
        Self {
            tree: object.into(),
            numerals,
        }
    }
}

impl<'de> Deserialize<'de> for ExactJson {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        Self::parse(<&RawValue>::deserialize(reader)?.get()).map_err(serde::de::Error::custom)
    }
}

impl Serialize for ExactJson {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        AsWritten(&self.tree, &self.numerals).serialize(out)
    }
}

/// Its compact JSON.
impl fmt::Display for ExactJson {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.numerals.write(&self.tree))
    }
}

/// Serializes a tree with its numerals.
struct AsWritten<'a>(&'a Value, &'a Numerals);

impl Serialize for AsWritten<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Self(tree, numerals) = *self;
        match (tree, numerals) {
            (Value::Number(_), Numerals::Number(text)) => serde_json::from_str::<&RawValue>(text)
                .map_err(S::Error::custom)?
                .serialize(out),
            (Value::Array(items), Numerals::Parts(_)) => out.collect_seq(
                items
                    .iter()
                    .enumerate()
                    .map(|(index, item)| Self(item, numerals.item(index))),
            ),
            (Value::Object(members), Numerals::Parts(_)) => out.collect_map(
                members
                    .iter()
                    .map(|(key, member)| (key, Self(member, numerals.member(key)))),
            ),
            _ => tree.serialize(out),
        }
    }
}
