//! Reads a JSON reply straight into its `output`, with no tree of the whole reply in between.
//!
//! It takes only what plainly fits. For all else it gives up, and the general path, which coerces,
//! fills in defaults and names faults, reads the reply again.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;
use toolwright_plan::{Field, Http, Integer, Kind, Type};

use crate::value::{Conformer, Datum, ExactJson, JsonText, tree_keeps_numbers};

pub(super) struct Direct {
    /// Those that lead to the result.
    keys: Vec<String>,
    /// Whether the result may have a decimal or a value of unknown type. If not, no reply need be searched for its numbers.
    may_meet_any_json: bool,
}

impl Direct {
    /// `None` if the tool needs the whole reply, or has a path of more than plain keys.
    pub(super) fn new(http: &Http) -> Option<Self> {
        let mut rest = http
            .response_path
            .as_ref()
            .map_or(Some(""), |path| path.query.strip_prefix('$'))?;
        let mut keys = Vec::new();
        while !rest.is_empty() {
            let (key, after) = match rest.strip_prefix('.') {
                Some(dotted) => dotted.split_at(dotted.find(['.', '[']).unwrap_or(dotted.len())),
                None => rest.strip_prefix("['")?.split_once("']")?,
            };
            if key.is_empty() || !key.chars().all(|c| c.is_alphanumeric() || "_-".contains(c)) {
                return None;
            }
            keys.push(key.to_owned());
            rest = after;
        }
        let may_meet_any_json = http.output.has(|ty| {
            matches!(
                ty.kind,
                Kind::Any | Kind::Decimal | Kind::Named(_) | Kind::Union(_)
            )
        });
        http.success.is_none().then_some(Self {
            keys,
            may_meet_any_json,
        })
    }

    pub(super) fn read(&self, json: &str, ty: &Type) -> Option<Datum> {
        let mut reader = serde_json::Deserializer::from_str(json);
        let keeps_text =
            self.may_meet_any_json && (json.len() > Datum::SMALL_JSON || !tree_keeps_numbers(json));
        let datum = Expected {
            path: &self.keys,
            ty,
            optional: false,
            keeps_text,
        }
        .deserialize(&mut reader)
        .ok()?;
        reader.end().ok().map(|()| datum)
    }
}

/// A value of `ty` under the keys of `path`.
#[derive(Clone, Copy)]
struct Expected<'a> {
    path: &'a [String],
    ty: &'a Type,
    /// Whether it is a field for which `null` means absent.
    optional: bool,
    /// Whether a value of unknown type is kept as text, since the reply is large or a tree would change its numbers.
    keeps_text: bool,
}

/// Borrowed from the reply unless it has escapes.
#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

fn give_up<E: Error>() -> E {
    E::custom("")
}

impl<'de> DeserializeSeed<'de> for Expected<'_> {
    type Value = Datum;

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<Datum, D::Error> {
        if let ([], Kind::Named(named)) = (self.path, &self.ty.kind) {
            let (definition, optional) = (named.definition(), self.optional || self.ty.nullable);
            return Expected {
                ty: definition.ty(),
                optional,
                ..self
            }
            .deserialize(reader);
        }
        if !self.path.is_empty() || matches!(self.ty.kind, Kind::Array(_) | Kind::Object(_)) {
            return reader.deserialize_any(self);
        }
        let Type {
            kind,
            nullable,
            minimum,
            maximum,
            allowed,
            ..
        } = self.ty;
        let is_plain = !self.optional
            && !nullable
            && minimum.is_none()
            && maximum.is_none()
            && allowed.is_empty();
        match kind {
            Kind::String if is_plain => return String::deserialize(reader).map(Datum::Text),
            Kind::Integer(Integer::I64) if is_plain => {
                return i64::deserialize(reader).map(Datum::Int);
            }
            Kind::Float if is_plain && !self.ty.is_open => {
                return f64::deserialize(reader).map(Datum::Float);
            }
            _ if self.keeps_text && kind.takes_any_json() => {
                let json = JsonText::new(<&RawValue>::deserialize(reader)?.get())
                    .map_err(|_| give_up())?;
                return match json.as_str() {
                    "null" if self.optional || *nullable => Ok(Datum::Null),
                    text if *kind == Kind::Any || text.starts_with('{') => {
                        Ok(Datum::JsonText(json))
                    }
                    _ => Err(give_up()),
                };
            }
            _ => {}
        }
        let leaf = if self.keeps_text && (kind.is_nested() || *kind == Kind::Decimal) {
            ExactJson::deserialize(reader)?
        } else {
            Value::deserialize(reader)?.into()
        };
        if self.optional && leaf.tree.is_null() {
            return Ok(Datum::Null);
        }
        Conformer::exact_reply(leaf, self.ty).map_err(|_| give_up())
    }
}

impl<'de> Visitor<'de> for Expected<'_> {
    type Value = Datum;

    fn expecting(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        Ok(())
    }

    fn visit_unit<E: Error>(self) -> Result<Datum, E> {
        (self.path.is_empty() && (self.optional || self.ty.nullable))
            .then_some(Datum::Null)
            .ok_or_else(give_up)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Datum, A::Error> {
        let ([], Kind::Array(ty)) = (self.path, &self.ty.kind) else {
            return Err(give_up());
        };
        let mut list = Vec::new();
        while let Some(item) = items.next_element_seed(Expected {
            path: &[],
            ty,
            optional: false,
            ..self
        })? {
            list.push(item);
        }
        Ok(Datum::List(list))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Datum, A::Error> {
        match (self.path, &self.ty.kind) {
            ([wanted, path @ ..], _) => {
                let mut found = None;
                while let Some(Key(key)) = members.next_key()? {
                    if key == **wanted {
                        found = Some(members.next_value_seed(Self { path, ..self })?);
                    } else {
                        members.next_value::<IgnoredAny>()?;
                    }
                }
                found.ok_or_else(give_up)
            }
            ([], Kind::Object(fields)) if !fields.iter().any(|field| field.ty.is_rest) => {
                record(fields, members, self.keeps_text)
            }
            _ => Err(give_up()),
        }
    }
}

fn record<'de, A: MapAccess<'de>>(
    fields: &[Field],
    mut members: A,
    keeps_text: bool,
) -> Result<Datum, A::Error> {
    let mut values: Vec<_> = fields.iter().map(|_| Datum::Null).collect();
    while let Some(Key(key)) = members.next_key()? {
        match fields
            .iter()
            .zip(&mut values)
            .find(|(field, _)| field.name == key)
        {
            Some((Field { ty, optional, .. }, value)) => {
                *value = members.next_value_seed(Expected {
                    path: &[],
                    ty,
                    optional: *optional,
                    keeps_text,
                })?;
            }
            None => _ = members.next_value::<IgnoredAny>()?,
        }
    }
    let may_lack = |field: &Field| field.default.is_none() && (field.optional || field.ty.nullable);
    let is_whole = fields
        .iter()
        .zip(&values)
        .all(|(field, value)| !matches!(value, Datum::Null) || may_lack(field));
    is_whole
        .then_some(Datum::Record(values))
        .ok_or_else(give_up)
}
