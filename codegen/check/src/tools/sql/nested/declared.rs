//! Checks a shape that `columns` declares, without `nested`, against the JSON that the statement builds.
//!
//! A call reads such a column as it reads an API's reply: it drops other keys, and converts where it can.
//! So only what cannot be meant is an error, and what is not known is trusted.

use toolwright_plan::{Driver, Integer, Kind, Type};

use super::{Place, parts_of};
use crate::engine::kinds;
use crate::engine::shape::{Form, Leaf, Shape};
use crate::types::Written;
use crate::{Diagnostic, Report};

pub(super) struct Comparison<'a> {
    pub driver: Driver,
    pub report: &'a mut Report,
}

impl Comparison<'_> {
    /// Compares the type `declared`, which is `written` so, with what is `found`.
    pub fn form(&mut self, declared: &Type, written: &Written, found: &Form<Leaf>, place: &Place) {
        match (&declared.kind, found) {
            // A union is refused for the whole tool.
            (Kind::Any | Kind::Union(_), _)
            | (_, Form::Null | Form::Unknown { .. })
            | (Kind::Array(_), Form::EmptyList)
            | (Kind::Map(_), Form::Object { .. }) => {}
            (_, Form::Value(leaf)) if let Some(parts) = parts_of(leaf) => {
                self.form(declared, written, &parts, place);
            }
            (Kind::Array(declared), Form::List { item }) => {
                if let Some(written) = &written.items {
                    self.part(declared, declared.nullable, written, item, place);
                }
            }
            (Kind::Object(fields), Form::Object { members }) => {
                let keys: Vec<_> = members.iter().map(|member| member.key.as_str()).collect();
                for (field, own) in fields.iter().zip(&written.properties) {
                    let Some(member) = members.iter().find(|member| member.key == field.name)
                    else {
                        let fault = place.lacks(own, &keys, &written.properties);
                        self.report.push(fault);
                        continue;
                    };
                    let (takes_null, inner) = (
                        field.optional || field.ty.nullable,
                        place.member(&field.name),
                    );
                    self.part(&field.ty, takes_null, own, &member.shape, &inner);
                }
            }
            (kind, Form::Value(leaf)) if self.can_read(kind, leaf) => {}
            (kind, Form::Value(leaf)) if *kind == leaf.ty.kind => {
                let (driver, name) = (self.driver, &place.column.name);
                let message = format!(
                    "`{place}` is {kind}, which {driver} writes in JSON in a form of its own"
                );
                self.report.push(
                    Diagnostic::error(message)
                        .at(&written.span)
                        .also(place.span(), "built here")
                        .help(format!("write `nested: [{name}]`, which reads that form")),
                );
            }
            (kind, _) => {
                let name = &place.column.name;
                self.report.push(place.contradicts(written, kind, found).help(format!(
                    "correct the type, or write `nested: [{name}]`, which takes the types from the statement"
                )));
            }
        }
    }

    fn part(
        &mut self,
        declared: &Type,
        takes_null: bool,
        written: &Written,
        found: &Shape<Leaf>,
        place: &Place,
    ) {
        // The inference may only lack a proof, so this is no error. `nullable: false` says that the author has one.
        let is_promised = written.nullable == Some(false);
        let is_known = !matches!(found.form, Form::Unknown { .. });
        if is_known && !found.not_null && !takes_null && !is_promised && !declared.kind.is_dynamic()
        {
            let message = format!("`{place}` may be null, which would fail the call");
            self.report.push(
                Diagnostic::warning(message)
                    .at(written.name.span())
                    .also(place.span(), "built here")
                    .help("add `nullable: true`, or `nullable: false` if it always has a value"),
            );
        }
        self.form(declared, written, &found.form, place);
    }

    /// Whether the JSON of a plain value can be read as `declared`.
    fn can_read(&self, declared: &Kind, leaf: &Leaf) -> bool {
        // An expression's type says less than a table's: `doc ->> 'n'` is text, and a sum of integers is a decimal.
        let is_computed = leaf.origin.is_none();
        match (declared, &leaf.ty.kind) {
            (_, Kind::Any | Kind::Scalar)
            | (Kind::Object(_) | Kind::Map(_), Kind::Map(_))
            | (Kind::Array(_) | Kind::Object(_) | Kind::Map(_), Kind::String) => true,
            (_, Kind::Map(_)) => false,
            (Kind::Enum(_), Kind::Enum(_)) => true,
            // PostgreSQL writes an `oid` as a string.
            (Kind::String, Kind::Integer(Integer::U32)) => self.driver == Driver::Postgres,
            (Kind::String, found) => kinds::is_textual(found) && *found != Kind::Decimal,
            // Only PostgreSQL writes an instant with its offset, and none writes bytes in base64.
            (Kind::Timestamp, Kind::Timestamp) => self.driver == Driver::Postgres,
            (Kind::Bytes, Kind::Bytes) => false,
            (declared, Kind::String) => {
                kinds::is_textual(declared)
                    || is_computed
                    || (leaf.is_date && kinds::can_be_epoch(declared))
            }
            (Kind::Integer(_), Kind::Decimal) => leaf.scale.is_none_or(|scale| scale <= 0),
            (Kind::Integer(_), Kind::Float | Kind::Float32) => is_computed,
            // SQLite writes 0 and 1, and so does MySQL for a column, though not for a comparison.
            (Kind::Boolean, Kind::Boolean) if self.driver == Driver::Postgres => true,
            (Kind::Boolean, Kind::Boolean | Kind::Integer(_)) => {
                self.driver == Driver::Mysql && is_computed
            }
            (Kind::Integer(_), Kind::Boolean) => self.driver != Driver::Postgres,
            (declared, found) => {
                declared == found || (kinds::is_number(declared) && kinds::is_number(found))
            }
        }
    }
}
