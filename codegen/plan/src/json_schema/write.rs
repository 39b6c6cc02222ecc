//! Writes the plain, inline schemas that every client accepts: no `$ref`, only standard formats.

use serde_json::{Map, Value, json};

use super::{Listing, Side, shortened};
use crate::judge::scale_rule;
use crate::{Field, InnerNull, Integer, Kind, Type, Union};

/// An enum of an API with more values, such as one of time zones, is shown by a few of them.
const MOST_VALUES: usize = 60;
/// The budget of one union of an API, where the whole schema has none. Written out, unions in unions double at each level.
const UNION_BYTES: usize = 8192;
/// How many named types are written inside each other.
const MOST_OPEN: usize = 32;

impl Type {
    /// This type's JSON Schema, always an object.
    pub fn to_schema(&self) -> Value {
        Listing::of(self, Side::Reply).schema
    }

    /// How to write a value, where its schema does not say.
    ///
    /// A column's scale is not listed as `multipleOf`: clients that check that with floats would refuse 19.99.
    fn form(&self) -> Option<String> {
        let Some(rule) = self.scale.map(scale_rule) else {
            return self.kind.form().map(str::to_owned);
        };
        match self.kind {
            Kind::Decimal => Some(format!("A decimal number as a string, which must {rule}")),
            _ => Some(format!("It must {rule}")),
        }
    }
}

impl Field {
    /// The schema of arguments with these fields.
    pub fn object_schema<'a>(fields: impl IntoIterator<Item = &'a Field>) -> Value {
        Listing::of(
            &Kind::Object(fields.into_iter().cloned().collect()).into(),
            Side::Request,
        )
        .schema
    }
}

/// How much is written of the types of an API.
#[derive(Clone, Copy)]
pub(super) struct Detail {
    /// The levels of objects that have their fields.
    pub levels: usize,
    /// The bytes of a description on the first level.
    pub words: usize,
    /// The bytes of a description on each deeper level.
    pub inner_words: usize,
}

impl Detail {
    pub(super) const ALL: Self = Self {
        levels: usize::MAX,
        words: usize::MAX,
        inner_words: usize::MAX,
    };
}

type SchemaMap = Map<String, Value>;

pub(super) struct Writer {
    side: Side,
    detail: Detail,
    /// The bytes that are left, counted low. It only stops an attempt that cannot fit.
    budget: usize,
    /// The named types being written. One that holds itself is written once.
    open: Vec<String>,
    /// What `null` means for an optional field in the part of an argument that is being written.
    nulls: InnerNull,
    pub is_cut: bool,
}

impl Writer {
    pub(super) fn new(side: Side, detail: Detail, budget: usize) -> Self {
        Self {
            side,
            detail,
            budget,
            open: Vec::new(),
            nulls: InnerNull::Absent,
            is_cut: false,
        }
    }

    fn spend(&mut self, bytes: usize) -> Option<()> {
        self.budget = self.budget.checked_sub(bytes)?;
        Some(())
    }

    /// The schema of `ty` inside `level` objects, or `None` if the budget has run out.
    pub(super) fn write(&mut self, ty: &Type, level: usize) -> Option<Value> {
        self.write_as(ty, ty, ty.nullable, level)
    }

    /// `outer` is the type as it was written, and `ty` what that names.
    fn write_as(&mut self, ty: &Type, outer: &Type, nullable: bool, level: usize) -> Option<Value> {
        if let Kind::Named(named) = &ty.kind {
            let definition = named.definition();
            self.is_cut |= self.open.len() == MOST_OPEN;
            if self.open.len() == MOST_OPEN || self.open.contains(&named.path) {
                let outline = if let Kind::Object(_) = definition.ty().kind {
                    Kind::any_object()
                } else {
                    Kind::Any
                };
                return self.write_as(&outline.into(), outer, nullable, level);
            }
            self.open.push(named.path.clone());
            let schema = self.write_as(definition.ty(), outer, nullable, level);
            self.open.pop();
            return schema;
        }
        let mut schema = SchemaMap::new();
        let mut names = ty.kind.json_types().to_vec();
        if nullable && !ty.kind.is_dynamic() && !names.is_empty() {
            names.push("null");
        }
        match names.as_slice() {
            [] => {}
            [name] => drop(schema.insert("type".into(), json!(name))),
            _ => drop(schema.insert("type".into(), json!(names))),
        }
        let words = match level {
            _ if !outer.is_open => usize::MAX,
            0 | 1 => self.detail.words,
            _ => self.detail.inner_words,
        };
        let mut description = shortened(&outer.description, words);
        if let Some(form) = ty.form().filter(|_| self.side == Side::Request) {
            description = if description.is_empty() {
                form.into()
            } else {
                format!("{description} ({form})").into()
            };
        }
        self.spend(description.len() + 14 * names.len().min(1) + 2)?;
        if !description.is_empty() {
            schema.insert("description".into(), json!(description));
        }
        // Clients check a result against its schema, and a reply is not held to a document's limits.
        if !(ty.is_open && self.side == Side::Reply) {
            self.limits(ty, nullable, &mut schema)?;
        }
        match &ty.kind {
            Kind::Array(item) => {
                let outside = self.nulls;
                self.nulls = outside.in_list();
                schema.insert("items".into(), self.write(item, level)?);
                self.nulls = outside;
            }
            Kind::Map(value) if **value != Type::default() => {
                schema.insert("additionalProperties".into(), self.write(value, level)?);
            }
            Kind::Object(_) if ty.is_open && level >= self.detail.levels => self.is_cut = true,
            // Our own wrapping of an API's reply is no level of it.
            Kind::Object(fields) => {
                let is_level = ty.is_open || self.side == Side::Request;
                self.properties(fields, level + usize::from(is_level), &mut schema)?;
            }
            Kind::Union(union) if ty.is_open && self.budget > UNION_BYTES => {
                let budget = std::mem::replace(&mut self.budget, UNION_BYTES);
                // One that does not fit is shown as any value.
                let is_written = self
                    .options(union, true, nullable, level, &mut schema)
                    .is_some();
                self.is_cut |= !is_written;
                self.budget = budget;
            }
            Kind::Union(union) => self.options(union, ty.is_open, nullable, level, &mut schema)?,
            _ => {}
        }
        if !ty.is_open || self.side == Side::Request && words > 0 {
            schema.extend(ty.keywords.clone());
            schema.extend(
                ty.pattern
                    .as_ref()
                    .map(|pattern| ("pattern".into(), pattern.as_str().into())),
            );
            schema.extend(
                outer
                    .keywords
                    .get("default")
                    .map(|default| ("default".into(), default.clone())),
            );
        }
        Some(schema.into())
    }

    fn limits(&mut self, ty: &Type, nullable: bool, schema: &mut SchemaMap) -> Option<()> {
        if let Kind::Enum(values) = &ty.kind {
            if ty.is_open && values.len() > MOST_VALUES {
                schema.insert("examples".into(), json!(values[..3]));
                return Some(());
            }
            self.spend(values.iter().map(|value| value.len() + 3).sum())?;
        }
        schema.extend(
            ty.kind
                .keywords()
                .into_iter()
                .map(|(key, value)| (key.to_owned(), value)),
        );
        if !ty.allowed.is_empty() {
            schema.insert("enum".into(), json!(ty.allowed));
        }
        if let (true, Some(Value::Array(values))) = (nullable, schema.get_mut("enum")) {
            values.push(Value::Null);
        }
        for (key, bound) in [("minimum", &ty.minimum), ("maximum", &ty.maximum)] {
            schema.extend(bound.as_ref().map(|bound| (key.to_owned(), json!(bound))));
        }
        Some(())
    }

    fn properties(&mut self, fields: &[Field], level: usize, schema: &mut SchemaMap) -> Option<()> {
        let (mut properties, mut required, mut rest) = (SchemaMap::new(), Vec::new(), None);
        let is_request = self.side == Side::Request;
        for field in fields
            .iter()
            .filter(|field| !(is_request && field.ty.is_for_replies()))
        {
            if let (true, Kind::Map(value)) = (field.ty.is_rest, &field.ty.kind) {
                rest = Some(self.write(value, level)?);
                continue;
            }
            self.spend(field.name.len() + 4)?;
            // An optional field that is null is left out, both ways.
            let is_optional = field.optional && !(is_request && field.ty.is_required_to_send);
            let means_absent =
                is_optional && (field.ty.is_open || is_request) && !self.nulls.keeps(&field.ty);
            let nullable = field.ty.sends_null || field.ty.nullable && !means_absent;
            let outside = self.nulls;
            if field.ty.inner_null == InnerNull::Data {
                self.nulls = InnerNull::Data;
            }
            let mut property = self.write_as(&field.ty, &field.ty, nullable, level)?;
            self.nulls = outside;
            if let Some(default) = &field.default {
                property["default"] = default.clone();
            }
            properties.insert(field.name.clone(), property);
            required.extend((!is_optional).then_some(&field.name));
        }
        schema.insert("properties".into(), properties.into());
        if !required.is_empty() {
            schema.insert("required".into(), json!(required));
        }
        schema.extend(rest.map(|rest| ("additionalProperties".into(), rest)));
        Some(())
    }

    /// Always `anyOf`, since variants may overlap.
    fn options(
        &mut self,
        union: &Union,
        is_open: bool,
        nullable: bool,
        level: usize,
        schema: &mut SchemaMap,
    ) -> Option<()> {
        let deepest = self
            .detail
            .levels
            .saturating_sub(usize::from(self.side == Side::Reply));
        if is_open && (level > deepest || self.detail.levels == 0) {
            self.is_cut |= union
                .variants
                .iter()
                .any(|variant| variant.ty.kind.is_nested());
            return Some(());
        }
        let mut options = Vec::new();
        for variant in &union.variants {
            let undescribed = if is_open {
                &Type::open(Kind::String)
            } else {
                &variant.ty
            };
            let option = self.write_as(&variant.ty, undescribed, false, level)?;
            if !options.contains(&option) {
                options.push(option);
            }
        }
        options.extend(nullable.then(|| json!({"type": "null"})));
        // A variant that the document lacks.
        options.extend((is_open && self.side == Side::Reply).then(|| json!({})));
        schema.insert("anyOf".into(), options.into());
        Some(())
    }
}

impl Kind {
    fn json_types(&self) -> &'static [&'static str] {
        match self {
            Self::Any | Self::Union(_) | Self::Named(_) => &[],
            Self::Scalar => &["string", "number", "boolean", "null"],
            Self::Boolean => &["boolean"],
            Self::Integer(_) => &["integer"],
            Self::Float32 | Self::Float => &["number"],
            Self::Array(_) => &["array"],
            Self::Object(_) | Self::Map(_) => &["object"],
            _ => &["string"],
        }
    }

    /// How to write a string of this kind, where its schema does not say.
    fn form(&self) -> Option<&'static str> {
        Some(match self {
            Self::Decimal => "A decimal number as a string, such as 19.99",
            Self::Time => "A time, such as 13:30:00",
            Self::TimeTz => "A time with an offset, such as 13:30:00+02:00",
            Self::DateTime => "A date and time with no offset, such as 2024-01-31T13:30:00",
            Self::Timestamp => "A date and time with an offset, such as 2024-01-31T13:30:00Z",
            Self::Interval => "An ISO 8601 duration, such as P1DT2H",
            _ => return None,
        })
    }

    fn keywords(&self) -> Vec<(&'static str, Value)> {
        match self {
            Self::Enum(variants) => vec![("enum", json!(variants))],
            Self::Integer(Integer::I32 | Integer::I64) => vec![],
            Self::Integer(Integer::U32 | Integer::U64) => vec![("minimum", json!(0))],
            Self::Integer(narrow) => {
                vec![
                    ("minimum", json!(narrow.range().start())),
                    ("maximum", json!(narrow.range().end())),
                ]
            }
            Self::Digits => vec![("pattern", json!("^-?[0-9]+$"))],
            Self::Uuid => vec![("format", json!("uuid"))],
            Self::Date => vec![("format", json!("date"))],
            Self::Timestamp => vec![("format", json!("date-time"))],
            Self::Bytes => vec![("contentEncoding", json!("base64"))],
            _ => vec![],
        }
    }
}
