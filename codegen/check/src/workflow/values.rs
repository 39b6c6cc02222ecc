//! Checks one written value against the type that is wanted, and turns it into an expression.

use std::collections::HashSet;

use serde_json::Value;
use toolwright_plan::workflow::deferred::Requirement;
use toolwright_plan::workflow::typing::{listed, misfit, seen};
use toolwright_plan::workflow::{Expression, Root};
use toolwright_plan::{Field, Kind, Type};

use super::known::KnownType;
use super::nulls::NonNullInput;
use super::scope::ValueScope;
use super::{Word, WrittenValue};
use crate::input::tree;
use crate::report::suggest;
use crate::{Diagnostic, Report, Source, Span, types};

pub(super) type TypedExpression<'a> = (Expression, KnownType<'a>);

/// What stands for a value whose mistake has been reported.
pub(super) fn refused<'a>() -> TypedExpression<'a> {
    (Expression::Constant(Value::Null), KnownType::any())
}

impl<'a> ValueScope<'a, '_> {
    /// `what` names the value in a message: "the input `limit`".
    pub fn value(&mut self, given: &WrittenValue, want: &Type, what: &str) -> TypedExpression<'a> {
        let (expression, known) = match (given, &*seen(&want.kind)) {
            (WrittenValue::Literal(node), _) => {
                let conformed = types::conform(node, want, what, self.report);
                return conformed.map_or_else(refused, |value| {
                    constant(with_nulls(value, &node.to_json()))
                });
            }
            (WrittenValue::Constant(value), _) => return self.constant(value, want, what),
            (WrittenValue::Reference(path), _) => self.reference(path),
            (WrittenValue::Template(text), kind) => self.template(text, kind),
            (WrittenValue::List(items, _), kind) => {
                let (any, what) = (Type::default(), format!("an item of {what}"));
                let want = if let Kind::Array(item) = kind {
                    item
                } else {
                    &any
                };
                let (items, known): (_, Vec<_>) = items
                    .iter()
                    .map(|item| self.value(item, want, &what))
                    .unzip();
                let alike = |a: Kind, b: Kind| if a == b { a } else { Kind::Any };
                let item = known
                    .iter()
                    .map(KnownType::exact_kind)
                    .reduce(alike)
                    .unwrap_or_default();
                (
                    Expression::List(items),
                    KnownType::from(Kind::array(Kind::Any)).written_as(Kind::array(item)),
                )
            }
            (WrittenValue::Object(members, span), Kind::Object(fields))
                if fields.iter().all(|field| !field.ty.is_rest) =>
            {
                let (members, missing) = self.members(members, fields, what, "property");
                for field in missing.into_iter().filter(|field| !field.optional) {
                    self.push(
                        Diagnostic::error(format!("{what} lacks the property `{}`", field.name)),
                        span.clone(),
                    );
                }
                return (Expression::Object(members), Kind::any_object().into());
            }
            (WrittenValue::Object(members, _), kind) => {
                let any = Type::default();
                let want = if let Kind::Map(value) = kind {
                    value
                } else {
                    &any
                };
                let (mut expressions, mut fields) = (Vec::new(), Vec::new());
                for (key, value) in members {
                    let (expression, known) =
                        self.value(value, want, &format!("`{key}` in {what}"));
                    expressions.push((key.to_string(), expression));
                    fields.push(Field::new(&**key, known.exact_kind()));
                }
                (
                    Expression::Object(expressions),
                    KnownType::from(Kind::any_object()).written_as(Kind::Object(fields)),
                )
            }
        };
        let Some(fault) = misfit(&known.kind, &want.kind) else {
            if want.kind != Kind::Any {
                self.expect(&known, given.span(), || Requirement::Fits {
                    what: what.to_owned(),
                    ty: Box::new(want.kind.clone().into()),
                });
            }
            return (expression, known);
        };
        let help = match (&*known.kind, &want.kind) {
            (Kind::Object(fields), _) => fields
                .iter()
                .find(|field| misfit(&field.ty.kind, &want.kind).is_none())
                .map(|field| format!("name one of its fields, such as `.{}`", field.name)),
            (Kind::Array(_), Kind::String) => {
                Some("convert it with `| tojson` or `| join(', ')`".to_owned())
            }
            (Kind::Array(_), _) => Some("take one item with `[0]`, or use `for_each`".to_owned()),
            (_, Kind::String) => Some("convert it with `| string`".to_owned()),
            (Kind::Float | Kind::Float32 | Kind::Decimal, Kind::Integer(_)) => Some(
                "convert it with `| round | int`; `| int` alone cuts the fraction off".to_owned(),
            ),
            (_, Kind::Integer(_)) => Some("convert it with `| int`, inside one `{{ }}`".to_owned()),
            _ => None,
        };
        self.push(
            Diagnostic::error(format!("{what} {fault}")).maybe_help(help),
            given.span(),
        );
        refused()
    }

    /// Checks named values against `fields`, and gives the fields that were left out.
    pub fn members<'f>(
        &mut self,
        members: &[(Word, WrittenValue)],
        fields: &'f [Field],
        owner: &str,
        noun: &str,
    ) -> (Vec<(String, Expression)>, Vec<&'f Field>) {
        let (mut checked, mut given) = (Vec::new(), HashSet::new());
        for (key, value) in members {
            let names = || fields.iter().map(|field| field.name.as_str());
            let Some(field) = fields.iter().find(|field| *field.name == **key) else {
                let fault = Diagnostic::error(format!("{owner} has no {noun} `{key}`"));
                self.push(
                    fault.help(listed(noun, names())).suggest(key, names()),
                    key.span(),
                );
                // It stands for the one that was meant, so that it causes no second error.
                given.extend(suggest::nearest(key, names()));
                self.value(value, &Type::default(), "");
                continue;
            };
            given.insert(field.name.as_str());
            let want = field
                .ty
                .clone()
                .nullable(field.ty.nullable || field.optional);
            self.has_fallback = false;
            let (expression, known) = self.value(value, &want, &format!("the {noun} `{key}`"));
            self.warn_of_lost_null(field, &expression, value.span());
            self.need(
                field,
                &expression,
                known.nullable && !self.has_fallback,
                value.span(),
            );
            checked.push((field.name.clone(), expression.for_field(field)));
        }
        (
            checked,
            fields
                .iter()
                .filter(|field| !given.contains(field.name.as_str()))
                .collect(),
        )
    }

    /// Warns if `field` has `send_null`, and `expression` is an input that takes a null only to drop it.
    pub fn warn_of_lost_null(&mut self, field: &Field, expression: &Expression, at: Option<Span>) {
        let (Expression::Path(Root::Input, keys), Kind::Object(inputs)) =
            (expression, &self.names.input.kind)
        else {
            return;
        };
        let [name] = &keys[..] else { return };
        let drops_null = |input: &Field| input.name == *name && input.optional && input.ty.nullable;
        if field.ty.sends_null && inputs.iter().any(drops_null) {
            let fault = Diagnostic::warning(format!(
                "null for the optional input `{name}` means that it is left out, so it never reaches `{}`, which has `send_null`",
                field.name
            ));
            let help = "in that input, write `send_null: true` in place of `nullable: true`";
            self.push(fault.help(help), at);
        }
    }

    /// Notes that `expression` fills `field`, if that takes no null.
    pub fn need(
        &mut self,
        field: &Field,
        expression: &Expression,
        is_nullable: bool,
        at: Option<Span>,
    ) {
        let takes_null = field.optional || field.ty.nullable || field.ty.kind.is_dynamic();
        let Some(step) = self
            .step
            .filter(|_| !takes_null && !expression.roots().is_empty())
        else {
            return;
        };
        let source = if let Expression::Path(Root::Step(source), _) = expression {
            Some(*source)
        } else {
            None
        };
        let (input, roots) = (field.name.clone(), expression.roots().to_vec());
        self.needed.push(NonNullInput {
            step,
            input,
            is_nullable,
            source,
            roots,
            at,
        });
    }

    /// A constant from Rust is held to the rules of one in a document.
    fn constant(&mut self, value: &Value, want: &Type, what: &str) -> TypedExpression<'a> {
        if want.kind == Kind::Any {
            return constant(value.clone());
        }
        let (source, mut report) = (
            Source::new("constant.json", &value.to_string()),
            Report::default(),
        );
        let conformed = tree::parse(&source, &mut report)
            .and_then(|node| types::conform(&node, want, what, &mut report));
        for fault in report.diagnostics() {
            self.push(
                Diagnostic::error(fault.message()).maybe_help(fault.help_text().map(str::to_owned)),
                None,
            );
        }
        conformed.map_or_else(refused, |conformed| constant(with_nulls(conformed, value)))
    }

    fn reference(&mut self, path: &[String]) -> TypedExpression<'a> {
        let Some((root, mut known)) = self.root(path.first().map_or("", String::as_str), || None)
        else {
            return refused();
        };
        let mut keys = Vec::new();
        for (index, key) in path.iter().enumerate().skip(1) {
            let whole = (index == 1).then_some(root);
            if self.is_alias(whole, key) {
                continue;
            }
            match self.member(&known, whole, &path[..index].join("."), key) {
                Ok(part) => known = part,
                Err(fault) => {
                    self.push(fault, None);
                    return refused();
                }
            }
            keys.push(key.clone());
        }
        (Expression::Path(root, keys), known)
    }
}

/// `conformed` with the nulls that were `written` for its optional properties. The tool decides what they mean.
fn with_nulls(mut conformed: Value, written: &Value) -> Value {
    match (&mut conformed, written) {
        (Value::Object(members), Value::Object(written)) => {
            for (key, written) in written {
                let member = members.entry(key).or_insert(Value::Null);
                *member = with_nulls(member.take(), written);
            }
        }
        (Value::Array(items), Value::Array(written)) => {
            for (item, written) in items.iter_mut().zip(written) {
                *item = with_nulls(item.take(), written);
            }
        }
        (_, Value::Null) => return Value::Null,
        _ => {}
    }
    conformed
}

fn constant<'a>(value: Value) -> TypedExpression<'a> {
    let kind = match &value {
        Value::Bool(_) => Kind::Boolean,
        Value::String(_) => Kind::String,
        number if number.is_i64() => Kind::I64,
        _ => Kind::Any,
    };
    (Expression::Constant(value), kind.into())
}
