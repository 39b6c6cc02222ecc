//! Turns an answer, from a server or from the lock file, into our types.

use std::collections::BTreeMap;

use toolwright_plan::{Cast, Driver, Kind, Type};

use super::ServerEngine;
use crate::engine::Question;
use crate::engine::analysis::{Analysis, Column, Conversions, ParamUse};
use crate::engine::lock::{Answer, LockedParam, LockedValue, ServerType};
use crate::engine::shape::{Form, Gap, Leaf};
use crate::sql::SqlFault;
use crate::sql::lexer::{Token, tokens};
use crate::sql::outline::{extent, selected};
use crate::sql::placeholders::statement;
use crate::sql::usage::Usage;

impl Answer {
    /// The casts that a call adds, by the parameter's name.
    pub(super) fn casts(&self, driver: Driver) -> BTreeMap<String, Cast> {
        let cast = |(name, param): (&String, _)| {
            Some((name.clone(), super::of(driver)?.cast_param(param)?))
        };
        self.params.iter().filter_map(cast).collect()
    }

    /// The parameters for which the server might now answer otherwise, since their declarations have changed.
    pub(crate) fn unsuited(&self, question: Question, driver: Driver) -> Vec<&LockedParam> {
        let holes = statement(question.text, Some(driver))
            .map(|scanned| scanned.holes)
            .unwrap_or_default();
        let is_unsuited = |(name, param): &(&String, &LockedParam)| {
            let is_list = holes
                .iter()
                .any(|hole| hole.name == *name && matches!(hole.usage, Usage::List { .. }));
            match question.declared.iter().find(|(own, _)| own == *name) {
                Some((_, kind)) => {
                    super::of(driver).is_some_and(|engine| !engine.agrees(kind, &param.ty, is_list))
                }
                None => param.is_cast,
            }
        };
        self.params
            .iter()
            .filter(is_unsuited)
            .map(|(_, param)| param)
            .collect()
    }

    /// Our type for `ty`. In an answer of version 1 a composite's fields have no origin, so that keys under `types`
    /// do not change the structs of a program that has not been locked again.
    fn our_type(
        &self,
        engine: &dyn ServerEngine,
        ty: &ServerType,
        is_result: bool,
    ) -> Option<Type> {
        let mut ours = engine.our_type(ty, is_result)?;
        if self.from_version_1 {
            forget_origins(&mut ours);
        }
        Some(ours)
    }

    /// A column under `nested` whose shape this answer does not have.
    pub(crate) fn lacks_shape(&self, question: Question) -> Option<&str> {
        let is_required = |name: &str| {
            let mut wanted = question.shapes.iter();
            wanted.any(|wanted| wanted.is_required && wanted.column == name)
        };
        let mut columns = self.columns.iter();
        let column = columns.find(|column| column.shape.is_none() && is_required(&column.name))?;
        Some(&column.name)
    }

    /// The analysis of `text`, the statement that got this answer. A type that is not supported is a fault.
    pub fn analysis(&self, text: &str, driver: Driver) -> Result<Analysis, SqlFault> {
        let Some(engine) = super::of(driver) else {
            return Err(SqlFault {
                message: format!("a lock file cannot be for {driver}"),
                range: None,
                help: None,
            });
        };
        let conversions = Conversions {
            casts: self.casts(driver),
            select_list: engine.select_list(&self.columns),
            markers: self
                .params
                .iter()
                .map(|(name, param)| (name.clone(), engine.marker(param)))
                .collect(),
        };
        let mut analysis = Analysis {
            read_only: self.read_only,
            conversions,
            scales: self.scales(engine),
            access: self.access.clone(),
            ..Analysis::default()
        };
        let holes = statement(text, Some(driver))?.holes;
        for (name, param) in &self.params {
            // Only MySQL has types that we lack, and it converts whatever it is given. So such a parameter stays untyped.
            let Some(mut ty) = self.our_type(engine, &param.ty, false) else {
                continue;
            };
            let is_list = holes
                .iter()
                .any(|hole| hole.name == name && matches!(hole.usage, Usage::List { .. }));
            if let (Kind::Array(item), true) = (&ty.kind, is_list) {
                ty = (**item).clone();
            }
            let told = ParamUse {
                ty: Some(ty.nullable(param.nullable)),
                column: param.column.clone(),
                item_column: param.item_column.clone(),
                needs_value: param.needs_value,
                ..ParamUse::default()
            };
            analysis.params.insert(name.clone(), told);
        }

        let tokens = tokens(text, Some(driver))?;
        analysis.warnings.extend(self.judge_left_out(&tokens)?);
        analysis.warnings.extend(self.given_null.iter().map(|name| {
            SqlFault {
                message: format!(
                    "`{name}` is NOT NULL and is given NULL, so the row cannot be written"
                ),
                range: tokens
                    .iter()
                    .find(|token| token.is("NULL"))
                    .map(Token::range),
                help: Some("give it a value".to_owned()),
            }
        }));
        for (column, item) in self
            .columns
            .iter()
            .zip(selected(&tokens, self.columns.len()))
        {
            let (name, range) = (column.name.clone(), item.and_then(extent));
            let Some(ty) = self.our_type(engine, &column.ty, true) else {
                let (ty, cast) = (&column.ty.name, engine.cast_column(&name, &column.ty));
                return Err(SqlFault {
                    message: format!(
                        "the column `{name}` has the type `{ty}`, which toolwright does not support"
                    ),
                    range,
                    help: Some(format!("cast it to one that is, as in `{cast}`")),
                });
            };
            let ty = ty.nullable(!column.not_null);
            let shape = column.shape.as_ref();
            analysis.columns.push(Column {
                name,
                ty,
                is_date: false,
                origin: column.origin.clone(),
                range,
                shape: shape.map(|shape| shape.map(|value| leaf(engine, value))),
            });
        }
        Ok(analysis)
    }
}

fn forget_origins(ty: &mut Type) {
    ty.origin.0 = None;
    ty.kind.children_mut().into_iter().for_each(forget_origins);
}

fn leaf(engine: &dyn ServerEngine, value: &LockedValue) -> Form<Leaf> {
    match engine.our_type(&value.ty, true) {
        Some(ty) => Form::Value(Leaf {
            ty,
            origin: value.origin.clone(),
            scale: value.scale,
            is_date: false,
        }),
        None => Gap::Expression.into(),
    }
}
