//! The types that `params`, `output`, `columns` and a workflow's `inputs` declare, and the fields that they become.

pub mod json_schema;
mod limits;
mod narrow;
mod params;
mod read;
mod value;

use std::collections::HashMap;

use toolwright_plan::{Field, Kind, Type, names};

pub(crate) use params::context_field;
pub use params::{Choice, Declared, HTTP_PARAM, INPUT, PARAM, Place, SQL_PARAM, inputs, params};
pub use read::KEYS;
pub use value::conform;

use crate::input::tree::{Content, Entry, Node, Text};
use crate::{Diagnostic, Report, Span};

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
    /// Whether a mistake in it was reported, in which case nothing more is said about its type.
    pub broken: bool,
    /// Its `items`, as they were written.
    pub items: Option<Box<Written>>,
    /// Its `properties`, as they were written.
    pub properties: Vec<Written>,
    /// The description and the bounds, which also apply to an inferred type.
    partial: Type,
    /// The place of `minimum` or `maximum`, if it has one.
    bounds_at: Option<Span>,
    /// Each of `pattern` and the lengths that it has, and where.
    limits_at: Vec<(&'static str, Span)>,
    default: Option<Node>,
}

/// Reads a mapping of names to types: `columns` or `properties`.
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
    /// Whether it has a default.
    pub fn has_default(&self) -> bool {
        self.default.is_some()
    }

    /// The finished field, whose default is checked against its type.
    ///
    /// Where no type is written, it is the first of these that exists: the `inferred` one, that of the default or
    /// the bounds, and string.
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

    /// The kind that the default, the bounds or the lengths suggest, where no type is written or inferred.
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
