//! The type of a column under `nested`: its shape, refined by whatever `columns` says of its parts.

use std::collections::HashMap;

use toolwright_plan::{Driver, Field, Kind, Type, names};

use super::{Place, gaps, parts_of};
use crate::engine::kinds;
use crate::engine::own_types::OwnTypes;
use crate::engine::shape::{Form, Leaf, Member, Shape};
use crate::input::tree::Text;
use crate::types::Written;
use crate::{Diagnostic, Report};

pub(super) struct Inference<'a> {
    pub driver: Driver,
    pub types: &'a OwnTypes,
    pub report: &'a mut Report,
}

impl Inference<'_> {
    /// The type of the column that `name` puts under `nested`.
    pub fn column(
        &mut self,
        name: &Text,
        shape: &Shape<Leaf>,
        written: Option<&Written>,
        place: &Place,
    ) -> Type {
        let is_nested = match &shape.form {
            Form::Value(leaf) => parts_of(leaf).is_some(),
            Form::List { .. } | Form::Object { .. } | Form::Unknown { .. } => true,
            Form::EmptyList | Form::Null => false,
        };
        if is_nested {
            return self.part(shape, written, place);
        }
        let (example, with_computed_keys) = match self.driver {
            Driver::Sqlite => (
                "json_group_array(json_object('id', id))",
                "json_group_object",
            ),
            Driver::Postgres => ("json_agg(json_build_object('id', id))", "json_object_agg"),
            Driver::Mysql => ("JSON_ARRAYAGG(JSON_OBJECT('id', id))", "JSON_OBJECTAGG"),
        };
        let message = format!(
            "`{name}` is not a list or an object that the statement builds with constant keys"
        );
        self.report.push(
            Diagnostic::error(message)
                .at(name.span())
                .also(place.span(), "selected here")
                .help(format!(
                    "build it as in `{example}`; or, if it is stored JSON or its keys are computed, as by `{with_computed_keys}`, \
                     remove it from `nested` and declare its shape under `columns`"
                )),
        );
        place.column.ty.clone()
    }

    fn part(&mut self, shape: &Shape<Leaf>, written: Option<&Written>, place: &Place) -> Type {
        let is_list = matches!(shape.form, Form::List { .. });
        let may_be_null = !shape.not_null && !is_list;
        let kind = self.kind(&shape.form, written, place);
        let mut ty = Type::from(kind.clone()).nullable(may_be_null);
        if let Some(written) = written {
            if written.has_default() {
                let fault = Diagnostic::error("a nested value cannot have a `default`");
                let fault = fault.at(written.name.span());
                self.report
                    .push(fault.help("use `COALESCE` in the statement"));
            }
            // A mistake in it was reported when it was read.
            ty = written.settle(Some(ty), &mut Report::default()).ty;
            ty.kind = kind;
            // As for a column, stating a type promises nothing about NULL; only `nullable: false` does.
            let is_optional = written.required == Some(false);
            ty.nullable = written.nullable.unwrap_or(may_be_null || is_optional);
        }
        if let Form::Value(Leaf { origin, .. }) = &shape.form {
            ty.origin.0 = origin.as_deref().map(Into::into);
            self.types.apply(&mut ty, origin.as_deref(), true);
        }
        ty
    }

    fn kind(&mut self, form: &Form<Leaf>, written: Option<&Written>, place: &Place) -> Kind {
        let stated = written.and_then(|written| Some((written, &written.ty.as_ref()?.kind)));
        match (form, stated) {
            (Form::Value(leaf), _) if let Some(parts) = parts_of(leaf) => {
                self.kind(&parts, written, place)
            }
            (Form::List { item }, None | Some((_, Kind::Array(_)))) => {
                let written = written.and_then(|written| written.items.as_deref());
                Kind::array(self.part(item, written, place))
            }
            (Form::Object { members }, None | Some((_, Kind::Object(_) | Kind::Map(_)))) => {
                let declared = written.map_or(&[][..], |written| &written.properties);
                self.object(members, declared, place)
            }
            (Form::List { .. } | Form::Object { .. }, Some((_, Kind::Any)))
            | (Form::Null, None) => Kind::Any,
            (Form::EmptyList, None) => Kind::array(Kind::Any),
            (Form::EmptyList, Some((written, kind @ (Kind::Array(_) | Kind::Any))))
            | (Form::Null, Some((written, kind))) => self.trusted(written, kind),
            (Form::Unknown { why }, Some((written, kind))) if gaps::can_be_declared(why) => {
                self.trusted(written, kind)
            }
            (Form::Unknown { why }, _) => {
                self.report.push(gaps::error(why, place));
                Kind::Any
            }
            (Form::Value(leaf), None) => {
                if leaf.ty.kind == Kind::Scalar {
                    self.report.push(uninferred(place));
                }
                leaf.ty.kind.clone()
            }
            (Form::Value(leaf), Some((written, kind)))
                if let Some(kind) = self.refined(kind, leaf) =>
            {
                self.trusted(written, &kind)
            }
            (_, Some((written, kind))) => {
                let fault = place.contradicts(written, kind, form);
                self.report
                    .push(fault.help("remove the type, or cast the value in the statement"));
                kind.clone()
            }
        }
    }

    fn object(&mut self, members: &[Member<Leaf>], declared: &[Written], place: &Place) -> Kind {
        let keys: Vec<_> = members.iter().map(|member| member.key.as_str()).collect();
        for written in declared {
            if !keys.contains(&written.name.as_str()) {
                self.report.push(place.lacks(written, &keys, declared));
            }
        }
        let (mut fields, mut taken) = (Vec::new(), HashMap::new());
        for Member { key, shape } in members {
            let (inner, rust_name) = (place.member(key), names::member(key));
            let clash = if key.trim().is_empty() {
                Some(format!("`{place}` has an empty key"))
            } else {
                taken.insert(rust_name.clone(), key).map(|first| {
                    format!("`{first}` and `{key}` would both be the Rust field `{rust_name}`")
                })
            };
            if let Some(message) = clash {
                let fault = Diagnostic::error(message).at(inner.span());
                self.report.push(fault.help("give it another key"));
            }
            let written = declared.iter().find(|written| *written.name == **key);
            fields.push(Field::new(key, self.part(shape, written, &inner)));
        }
        if fields.is_empty() {
            Kind::any_object()
        } else {
            Kind::Object(fields)
        }
    }

    /// The kind of a plain value that is `declared`, unless that contradicts it.
    fn refined(&self, declared: &Kind, leaf: &Leaf) -> Option<Kind> {
        let is_epoch = leaf.is_date && kinds::can_be_epoch(declared);
        // `hex(..)` is the only way for bytes into SQLite's and MySQL's JSON.
        let is_hex = self.driver != Driver::Postgres
            && leaf.ty.kind == Kind::String
            && matches!(declared, Kind::Bytes | Kind::Uuid);
        if is_epoch || is_hex {
            return Some(declared.clone());
        }
        kinds::column(declared, &leaf.ty.kind, Some(self.driver))
    }

    /// A declared `kind` whose parts the statement does not show, such as those of stored JSON.
    fn trusted(&mut self, written: &Written, kind: &Kind) -> Kind {
        // A call reads these parts as the database writes its own values, which has no base64 and no defaults.
        let is_unreadable = |ty: &Type| match &ty.kind {
            Kind::Array(item) => item.kind == Kind::Bytes,
            Kind::Object(fields) => fields
                .iter()
                .any(|field| field.default.is_some() || field.ty.kind == Kind::Bytes),
            _ => false,
        };
        if Type::from(kind.clone()).has(is_unreadable) {
            let fault = Diagnostic::error(
                "stored JSON in a nested column can have no `default` and no `format: binary`",
            );
            let fault = fault.at(&written.span);
            self.report
                .push(fault.help("remove those, or select it as a column of its own"));
        }
        kind.clone()
    }
}

fn uninferred(place: &Place) -> Diagnostic {
    Diagnostic::warning(format!(
        "the type of `{place}` cannot be inferred, so it is a dynamic value"
    ))
    .at(place.span())
    .help("cast it, or state its type under `columns`")
}
