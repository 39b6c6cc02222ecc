//! Reads a type from YAML: a name such as `string`, or a mapping of [`KEYS`].

use std::cmp::Ordering;

use toolwright_plan::judge::Magnitude;
use toolwright_plan::{Kind, Type, Union, Variant, names};

use super::{Written, fields, limits, params, value};
use crate::input::tree::{Content, Entry, Key, Node, Shape, Table, Text};
use crate::{Diagnostic, Report};

/// The keys of a type that is written as a mapping.
pub static KEYS: [Key; 20] = [
    Key::optional(
        "type",
        Shape::Keyword(names::TYPES),
        "The name of the type.",
    ),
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
            items: None,
            properties: Vec::new(),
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
                    .keyword("type", names::TYPES, report)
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
        self.read_bounds(table, report);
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
            kind = self.refine(kind, key, entry, table, report);
        }
        self.ty = kind.map(|kind| Type {
            kind,
            ..self.partial.clone()
        });
    }

    /// Reads `minimum` and `maximum`.
    fn read_bounds(&mut self, table: &Table<'_>, report: &mut Report) {
        let mut number = |key| table.get(key)?.number(key, report);
        self.partial.minimum = number("minimum");
        self.partial.maximum = number("maximum");
        let Some(at) = table.key_span("minimum").or(table.key_span("maximum")) else {
            return;
        };
        self.bounds_at = Some(at.clone());
        if let (Some(least), Some(most)) = (&self.partial.minimum, &self.partial.maximum)
            && Magnitude::of_number(most).compare(least) == Some(Ordering::Less)
        {
            report.error(
                at,
                format!("the minimum {least} is above the maximum {most}, so no value fits"),
            );
        }
    }

    /// Applies one of the keys that say more about a kind, and that imply it where `type` is left out.
    fn refine(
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
            ("items", None | Some(Kind::Array(_))) => {
                let items = Self::read(&entry.key, &entry.value, &[], report).0;
                let item = items.settle(Some(Type::default()), report).ty;
                self.items = Some(Box::new(items));
                Some(Kind::array(item))
            }
            ("properties", None | Some(Kind::Map(_))) => {
                let written = fields(entry.value.entries(key, report), report);
                let fields: Vec<_> = written
                    .iter()
                    .map(|field| field.settle(None, report))
                    .collect();
                self.properties = written;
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

    /// Reads the members of `oneOf` or `anyOf`. A member that is `null` only makes the type nullable.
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
            variants.push(Variant {
                name: variant_name(&ty.kind),
                ty: ty.nullable(false),
                tags: Vec::new(),
            });
        }
        match variants.len() {
            0 => report.error(key.span(), format!("`{key}` has no type, so no value fits")),
            // One member that says no more than its kind needs no union.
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
}

/// The name of a union's member. An object is named by its first property that has only one possible value.
fn variant_name(kind: &Kind) -> String {
    if let Kind::Object(fields) = kind {
        for field in fields {
            if let Kind::Enum(values) = &field.ty.kind
                && let [only] = values.as_slice()
            {
                return only.clone();
            }
        }
    }
    kind.word().to_owned()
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
