//! Turns a server's answer into our types.

use toolwright_plan::{Driver, Kind, Type};

use super::outline::{extent, selected};
use crate::analysis::{Analysis, Column, ParamUse, SqlFault};
use crate::lock::{Answer, LockedDatasource, ServerType};
use crate::sql::engine;
use crate::sql::lexer::{Token, same_statement, tokens};
use crate::sql::placeholders::{Role, statement};

impl LockedDatasource {
    /// The answer for one of `tool`'s statements, whatever its layout and comments now are.
    pub fn answer(&self, tool: &str, statement: &str) -> Option<&Answer> {
        let entries = self.tools.get(tool)?;
        let find =
            |same: &dyn Fn(&String) -> bool| entries.iter().find(|entry| entry.statements.iter().any(same));
        let entry = find(&|locked| locked == statement)
            .or_else(|| find(&|locked| same_statement(locked, statement, self.driver)));
        entry.map(|entry| &entry.answer)
    }
}

impl Answer {
    /// The analysis of `text`, the statement that got this answer. A type that is not supported is a fault.
    pub fn analysis(&self, text: &str, driver: Driver) -> Result<Analysis, SqlFault> {
        let unsupported = |what: String, ty: &ServerType, range, cast: String| SqlFault {
            message: format!("{what} has the type `{}`, which toolwright does not support", ty.name),
            range,
            help: Some(format!("cast it to one that is, as in `{cast}`")),
        };
        let mut analysis = Analysis { read_only: self.read_only, ..Analysis::default() };
        let holes = statement(text, Some(driver))?.holes;
        for (name, param) in &self.params {
            let mut uses = holes.iter().filter(|hole| hole.name == name);
            let is_list = uses.clone().any(|hole| matches!(hole.role, Role::List { .. }));
            let kind = match param.ty.kind(driver) {
                Some(Kind::Array(item)) if is_list => item.kind,
                Some(kind) => kind,
                // The server converts whatever it is given.
                None if !engine::of(Some(driver)).is_strictly_typed() => continue,
                None => {
                    let cast = match is_list {
                        true => format!("column::text IN (:{name})"),
                        false => format!(":{name}::text::{}", param.ty.name),
                    };
                    let range = uses.next().map(|hole| hole.range.clone());
                    return Err(unsupported(format!("`:{name}`"), &param.ty, range, cast));
                }
            };
            let ty = Some(Type::from(kind).nullable(param.nullable));
            analysis
                .params
                .insert(name.clone(), ParamUse { ty, column: param.column.clone(), ..ParamUse::default() });
        }

        let tokens = tokens(text, Some(driver))?;
        analysis.warnings.extend(self.left_out.iter().map(|name| SqlFault {
            message: format!(
                "`{name}` is NOT NULL, has no default and is left out, so the row cannot be written"
            ),
            range: tokens.iter().find(|token| token.is_any("INSERT REPLACE")).map(Token::range),
            help: Some("add it to the columns, with a value".to_owned()),
        }));
        for (column, item) in self.columns.iter().zip(selected(&tokens, self.columns.len())) {
            let (name, range) = (column.name.clone(), item.and_then(extent));
            let kind = match column.ty.kind(driver) {
                // No constraint keeps NULL out of an array.
                Some(Kind::Array(item)) => Kind::array(item.nullable(true)),
                Some(kind) => kind,
                None => {
                    let cast = super::of(driver)
                        .map(|server| server.cast_column(&name, &column.ty))
                        .unwrap_or_default();
                    return Err(unsupported(format!("the column `{name}`"), &column.ty, range, cast));
                }
            };
            let ty = Type::from(kind).nullable(!column.not_null);
            analysis.columns.push(Column { name, ty, is_date: false, origin: column.origin.clone(), range });
        }
        Ok(analysis)
    }
}
