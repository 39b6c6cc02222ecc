//! The syntax of types, as `params`, `output`, `columns` and a workflow's `inputs` write them.

mod limits;
mod narrow;
mod params;
mod value;

use std::collections::HashMap;

use toolwright_plan::{Field, Kind, Type, Union, Variant, names};

pub(crate) use params::context_field;
pub use params::{Choice, Declared, HTTP_PARAM, PARAM, Place, SQL_PARAM, params};
pub use value::conform;

use crate::tree::{Content, Entry, Key, Node, Shape, Table, Text};
use crate::{Diagnostic, Report, Span};

/// The names of types.
pub const NAMES: &[&str] = &[
    "string", "integer", "number", "boolean", "array", "object", "any", "str", "int", "float",
    "bool", "list", "dict",
];

/// The keys of a type that is written as a mapping.
pub static KEYS: [Key; 20] = [
    Key::optional("type", Shape::Keyword(NAMES), "The name of the type."),
    Key::optional("description", Shape::Text, "For the model and for rustdoc."),
    Key::optional(
        "required",
        Shape::Flag,
        "Whether it must be given; true unless there is a `default`.",
    ),
    Key::optional("default", Shape::Any, "The value when it is left out."),
    Key::optional("nullable", Shape::Flag, "Whether `null` is a value too."),
    Key::optional(
        "enum",
        Shape::List(&Shape::Any),
        "The only strings or numbers allowed.",
    ),
    Key::optional("minimum", Shape::Number, "The least number allowed."),
    Key::optional("maximum", Shape::Number, "The greatest number allowed."),
    Key::optional(
        "multipleOf",
        Shape::Number,
        "What a number must be a whole multiple of. It replaces the decimal places of a SQL column.",
    ),
    Key::optional(
        "finite",
        Shape::Flag,
        "`false` lets an argument be NaN or an infinity.",
    ),
    Key::optional(
        "format",
        Shape::Keyword(&["uuid", "date", "date-time", "decimal", "binary"]),
        "What a string holds.",
    ),
    Key::optional("items", Shape::Type(&[]), "The type of an array's items."),
    Key::optional(
        "properties",
        Shape::Map(&Shape::Type(&[])),
        "The fields of an object.",
    ),
    Key::optional(
        "oneOf",
        Shape::List(&Shape::Type(&[])),
        "The types of a union.",
    ),
    Key::optional("anyOf", Shape::List(&Shape::Type(&[])), "The same."),
    Key::optional(
        "pattern",
        Shape::Text,
        "A regular expression that a string must hold a match of.",
    ),
    Key::optional(
        "minLength",
        limits::LENGTH,
        "The fewest characters of a string.",
    ),
    Key::optional(
        "maxLength",
        limits::LENGTH,
        "The most characters of a string.",
    ),
    Key::optional("minItems", limits::LENGTH, "The fewest items of an array."),
    Key::optional("maxItems", limits::LENGTH, "The most items of an array."),
];

pub(crate) fn is_type_name(word: &str) -> bool {
    NAMES.contains(&word)
}

/// A named type as it was written, which may leave the kind of value to be inferred.
#[derive(Clone, Debug)]
pub struct Written {
    /// Its name.
    pub name: Text,
    /// Where its type is written, or else its name.
    pub span: Span,
    /// The type, if the entry states or implies one; `{description: ..}` and `{default: 5}` do not.
    pub ty: Option<Type>,
    /// `required`, if it is stated.
    pub required: Option<bool>,
    /// `nullable`, if it is stated.
    pub nullable: Option<bool>,
    /// Whether a mistake in it was reported. Say nothing more about its type then.
    pub broken: bool,
    /// The description and the bounds, which also apply to an inferred type.
    partial: Type,
    bounds_at: Option<Span>,
    /// Each of `pattern` and the lengths that it has, and where.
    limits_at: Vec<(&'static str, Span)>,
    default: Option<Node>,
}

/// Reads a mapping of names to types: `columns`, `properties`, or a workflow's `inputs`.
pub fn fields(entries: &[Entry], report: &mut Report) -> Vec<Written> {
    distinct_members(entries.iter().map(|entry| &entry.key), report);
    entries
        .iter()
        .map(|entry| Written::read(&entry.key, &entry.value, &[], report).0)
        .collect()
}

/// Reads the one type that is an entry's value, as `output` is. A type that is left out is `any`.
pub fn single(entry: &Entry, report: &mut Report) -> Type {
    Written::read(&entry.key, &entry.value, &[], report)
        .0
        .settle(Some(Type::default()), report)
        .ty
}

/// Reports the names that would be one field of a Rust struct.
pub fn distinct_members<'a>(members: impl IntoIterator<Item = &'a Text>, report: &mut Report) {
    let mut taken: HashMap<String, &Text> = HashMap::new();
    for name in members {
        let member = names::member(name);
        if name.trim().is_empty() {
            report.error(name.span(), "a name cannot be empty");
        } else if let Some(first) = taken.insert(member.clone(), name) {
            report.push(
                Diagnostic::error(format!(
                    "`{first}` and `{name}` would both be the Rust field `{member}`"
                ))
                .at(name.span())
                .also(first.span(), "the other one")
                .help("rename one of them"),
            );
        }
    }
}

impl Written {
    /// Reads a type name or a mapping, which may have the `extra` keys too; those are left in the table.
    pub fn read<'a>(
        name: &Text,
        node: &'a Node,
        extra: &'static [Key],
        report: &mut Report,
    ) -> (Self, Option<Table<'a>>) {
        let faults = report.faults();
        let mut written = Self {
            name: name.clone(),
            span: node.as_text().map_or(name.span(), Text::span).clone(),
            ty: None,
            required: None,
            nullable: None,
            broken: false,
            partial: Type::default(),
            bounds_at: None,
            limits_at: Vec::new(),
            default: None,
        };
        let mut table = None;
        match node.content {
            Content::Null => {}
            Content::Map(_) => {
                table = node.table_with("a type", &[&KEYS, extra], &params::elsewhere, report)
            }
            Content::List(_) => {
                report.push(node.mismatch(name, "a type name or a mapping").help(
                    "a list is `{type: array, items: string}`, and a choice `{enum: [a, b]}`",
                ))
            }
            _ => {
                written.ty = node
                    .keyword("type", NAMES, report)
                    .map(|name| kind_named(name).into())
            }
        }
        if let Some(table) = &table {
            written.read_table(table, report);
        }
        written.broken = report.faults() > faults;
        if written.ty.is_some() {
            written.settle(None, report);
            written.broken = report.faults() > faults;
        }
        (written, table)
    }

    fn read_table(&mut self, table: &Table<'_>, report: &mut Report) {
        let number = |key, report: &mut Report| table.get(key)?.number(key, report);
        self.required = table.flag("required", report).map(|flag| flag.value);
        self.nullable = table.flag("nullable", report).map(|flag| flag.value);
        self.default = table.get("default").cloned();
        if table.entry("default").is_some() && self.default.is_none() {
            self.required.get_or_insert(false);
        }
        if let (Some(true), Some(default)) = (self.required, table.key_span("default")) {
            let fault = Diagnostic::warning(format!(
                "`{}` has a default, so it is not required",
                self.name
            ));
            report.push(fault.at(default).help("remove `required` or `default`"));
        }
        self.partial.description = table
            .text("description", report)
            .map_or_else(String::new, |t| t.trim().to_owned());
        self.partial.nullable = self.nullable == Some(true);
        self.partial.minimum = number("minimum", report);
        self.partial.maximum = number("maximum", report);
        self.bounds_at = table
            .key_span("minimum")
            .or(table.key_span("maximum"))
            .cloned();
        if let (Some(least), Some(most), Some(at)) = (
            &self.partial.minimum,
            &self.partial.maximum,
            &self.bounds_at,
        ) && toolwright_plan::judge::Magnitude::of_number(most)
            .compare(least)
            .is_some_and(|order| order.is_lt())
        {
            report.error(
                at,
                format!("the minimum {least} is above the maximum {most}, so no value fits"),
            );
        }
        self.read_limits(table, report);
        self.read_number_limits(table, report);
        let stated = table.keyword("type", report);
        if let Some(stated) = &stated {
            self.span = stated.span.clone();
        } else if table.get("type").is_some() {
            return;
        }
        let mut kind = stated.map(|name| kind_named(&name));
        for key in ["oneOf", "anyOf", "items", "properties", "format", "enum"] {
            let Some(entry) = table.entry(key).filter(|entry| !entry.value.is_null()) else {
                continue;
            };
            kind = self.narrow(kind, key, entry, table, report);
        }
        self.ty = kind.map(|kind| Type {
            kind,
            ..self.partial.clone()
        });
    }

    /// Applies one of the keys that say more about a kind, and that imply it where `type` is left out.
    fn narrow(
        &mut self,
        kind: Option<Kind>,
        key: &str,
        entry: &Entry,
        table: &Table<'_>,
        report: &mut Report,
    ) -> Option<Kind> {
        match (key, &kind) {
            ("oneOf" | "anyOf", None) => self.union(entry, report),
            ("oneOf" | "anyOf", Some(_)) => {
                report.error(
                    entry.key.span(),
                    format!("`{key}` gives the type, so there can be no other beside it"),
                );
                kind
            }
            ("items", None | Some(Kind::Array(_))) => Some(Kind::array(single(entry, report))),
            ("properties", None | Some(Kind::Map(_))) => {
                let written = fields(entry.value.entries(key, report), report);
                let fields: Vec<_> = written
                    .iter()
                    .map(|field| field.settle(None, report))
                    .collect();
                Some(if fields.is_empty() {
                    Kind::any_object()
                } else {
                    Kind::Object(fields)
                })
            }
            ("format", None | Some(Kind::String | Kind::Float)) => {
                match (table.keyword(key, report)?.value, &kind) {
                    ("decimal", _) => Some(Kind::Decimal),
                    (format, Some(Kind::Float)) => {
                        report.error(
                            &entry.value.span,
                            format!("the format `{format}` is for strings, not numbers"),
                        );
                        kind
                    }
                    ("binary", _) => Some(Kind::Bytes),
                    ("uuid", _) => Some(Kind::Uuid),
                    ("date", _) => Some(Kind::Date),
                    _ => Some(Kind::Timestamp),
                }
            }
            ("enum", None | Some(Kind::String | Kind::Integer(_) | Kind::Float)) => {
                value::enumeration(&entry.value, kind, &mut self.partial, report)
            }
            (_, other) => {
                let fits = match key {
                    "items" => "an array",
                    "properties" => "an object",
                    "format" => "a string",
                    _ => "a plain string or a number",
                };
                let (name, other) = (&self.name, other.clone().unwrap_or_default());
                report.error(
                    entry.key.span(),
                    format!("`{key}` is for {fits}, but `{name}` is {other}"),
                );
                kind
            }
        }
    }

    fn union(&mut self, Entry { key, value }: &Entry, report: &mut Report) -> Option<Kind> {
        let mut variants: Vec<Variant> = Vec::new();
        for member in value.items(key, report) {
            let name = member.get("type").unwrap_or(member);
            if name.is_null() || name.as_text().is_some_and(|name| name.trim() == "null") {
                self.partial.nullable = true;
                continue;
            }
            let written = Self::read(key, member, &[], report).0;
            let ty = written.settle(None, report).ty;
            self.partial.nullable |= ty.nullable;
            // An object is mostly marked by a property that has one value.
            let marks = ty
                .kind
                .children()
                .into_iter()
                .filter(|_| matches!(ty.kind, Kind::Object(_)));
            let mark = marks.into_iter().find_map(|field| match &field.kind {
                Kind::Enum(values) if values.len() == 1 => Some(values[0].clone()),
                _ => None,
            });
            let name = mark.unwrap_or_else(|| ty.kind.word().to_owned());
            variants.push(Variant {
                name,
                ty: ty.nullable(false),
                tags: Vec::new(),
            });
        }
        match variants.len() {
            0 => report.error(key.span(), format!("`{key}` has no type, so no value fits")),
            1 if variants[0].ty == variants[0].ty.kind.clone().into() => {
                return Some(variants.remove(0).ty.kind);
            }
            _ => {
                return Some(Kind::Union(Box::new(Union {
                    variants,
                    ..Union::default()
                })));
            }
        }
        None
    }

    /// Whether it has a default.
    pub fn has_default(&self) -> bool {
        self.default.is_some()
    }

    /// The finished field. Where no type is written it has the `inferred` one, else that of its default
    /// or its bounds, else string. The default is checked against the type.
    pub fn settle(&self, inferred: Option<Type>, report: &mut Report) -> Field {
        let mut ty = self.ty.clone().unwrap_or_else(|| {
            let inferred = inferred.unwrap_or_else(|| self.implied().into());
            let nullable = self.nullable.unwrap_or(inferred.nullable);
            Type {
                kind: inferred.kind,
                nullable,
                ..self.partial.clone()
            }
        });
        if ty.admits_non_finite {
            ty.admit_non_finite();
        }
        let is_number = matches!(
            ty.kind,
            Kind::Integer(_) | Kind::Float | Kind::Float32 | Kind::Decimal | Kind::Scalar
        );
        let mut default = None;
        if !self.broken {
            if let Some(at) = self.bounds_at.as_ref().filter(|_| !is_number) {
                report.error(
                    at,
                    format!(
                        "`{}` is for a number, but `{}` is {}",
                        at.text(),
                        self.name,
                        ty.kind
                    ),
                );
            }
            self.check_limits(&ty.kind, report);
            let what = format!("the default of `{}`", self.name);
            default = self
                .default
                .as_ref()
                .and_then(|node| conform(node, &ty, &what, report));
        }
        let optional = self.default.is_some() || self.required == Some(false);
        Field {
            name: self.name.to_string(),
            ty,
            optional,
            default,
        }
    }

    fn implied(&self) -> Kind {
        let step = self
            .partial
            .keywords
            .get("multipleOf")
            .and_then(serde_json::Value::as_number);
        let mut bounds = self
            .partial
            .minimum
            .iter()
            .chain(&self.partial.maximum)
            .chain(step);
        let is_fraction = bounds.any(serde_json::Number::is_f64);
        match self.default.as_ref().map(|node| &node.content) {
            Some(Content::Bool(..)) => Kind::Boolean,
            Some(Content::Number(number, _)) if number.is_f64() || is_fraction => Kind::Float,
            Some(Content::Number(..)) => Kind::I64,
            Some(Content::List(_)) => Kind::array(Kind::Any),
            Some(Content::Map(_)) => Kind::any_object(),
            _ if self.bounds_at.is_some() => Kind::Float,
            _ if self.limits_at.iter().any(|(key, _)| key.ends_with("Items")) => {
                Kind::array(Kind::Any)
            }
            _ => Kind::String,
        }
    }
}

fn kind_named(name: &str) -> Kind {
    match name {
        "string" | "str" => Kind::String,
        "integer" | "int" => Kind::I64,
        "number" | "float" => Kind::Float,
        "boolean" | "bool" => Kind::Boolean,
        "array" | "list" => Kind::array(Kind::Any),
        "object" | "dict" => Kind::any_object(),
        _ => Kind::Any,
    }
}
