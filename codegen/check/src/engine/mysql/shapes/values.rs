//! Asks the server about a plain value inside JSON, by selecting it alone from the same tables.

use toolwright_plan::Driver;

use super::sources::Level;
use super::{ShapeWalk, is_path};
use crate::engine::lock::{LockedValue, ServerType};
use crate::engine::server::{Hints, Nulls, PreparedColumn, Refusal, Server, never_null};
use crate::engine::shape::{Form, Gap, Shape};
use crate::sql::lexer::{Class, Tokens, tokens};
use crate::sql::outline::{clause, closing};

/// MariaDB describes what these give as text, and embeds it as JSON.
const GIVE_JSON: &str = "JSON_ARRAY JSON_ARRAY_APPEND JSON_ARRAY_INSERT JSON_COMPACT JSON_EXTRACT JSON_INSERT \
    JSON_KEYS JSON_MERGE JSON_MERGE_PATCH JSON_MERGE_PRESERVE JSON_OBJECTAGG JSON_QUERY JSON_REMOVE JSON_REPLACE JSON_SET";

impl Level<'_> {
    fn sql(&self, tokens: Tokens) -> String {
        let text = self.text;
        Hints { text, tokens }.sql(tokens)
    }

    /// A query of `value` from this level's tables. Its other clauses change no type.
    fn selecting(&self, value: &str) -> String {
        match clause(self.select, "FROM") {
            Some(from) => format!("SELECT {value} AS toolwright_value FROM {}", self.sql(from)),
            None => format!("SELECT {value} AS toolwright_value"),
        }
    }

    /// The `WITH` that defines its common tables.
    fn with(&self) -> String {
        let mut sql = String::new();
        for table in &self.tables {
            sql += if sql.is_empty() { "WITH " } else { ", " };
            sql += &format!("`{}`", table.name);
            if !table.columns.is_empty() {
                sql += &format!(" ({})", self.sql(table.columns));
            }
            sql += &format!(" AS ({}) ", self.sql(table.query));
        }
        sql
    }
}

impl ShapeWalk<'_> {
    pub(super) fn value(
        &mut self,
        expr: Tokens,
        level: &Level,
    ) -> Result<Shape<LockedValue>, Refusal> {
        if let Some(parameter) = uncast_parameter(expr) {
            return Ok(Form::from(Gap::Parameter { parameter }).certain(false));
        }
        let Some((column, not_null)) = self.describe(expr, level)? else {
            return Ok(Form::from(Gap::Expression).certain(false));
        };
        let gives_json = matches!(expr, [name, open, ..] if name.is_any(GIVE_JSON) && open.is("("));
        let form = match column.ty.name.as_str() {
            "text" | "blob" if gives_json => {
                Form::Value(LockedValue::new(ServerType::named("json"), None))
            }
            "blob" => Gap::Bytes.into(),
            "float" => Gap::Float.into(),
            "bit" => Gap::Bits.into(),
            _ => Form::Value(LockedValue::new(column.ty, column.origin.as_ref())),
        };
        Ok(form.certain(not_null))
    }

    /// `expr` as a column, and whether it always has a value.
    fn describe(
        &mut self,
        expr: Tokens,
        level: &Level,
    ) -> Result<Option<(PreparedColumn, bool)>, Refusal> {
        let (with, value) = (level.with(), level.sql(expr));
        let mut query = level.selecting(&value);
        if let Some((column, not_null)) = self.ask(&format!("{with}{query}"))? {
            // A lone aggregate or a rollup has a row in which the tables' columns are NULL.
            let has_row = level.is_in_row || Nulls::new(level.select, &[]).passes_columns();
            let is_constant = column.origin.is_none() && !is_path(expr);
            return Ok(Some((column, not_null && (has_row || is_constant))));
        }
        // It names a table of a query further out. If this level's tables stand alone, a mere column is not theirs.
        let alone = format!("{with}{}", level.selecting("1"));
        if let Some(outer) = level.outer
            && is_path(expr)
            && self.ask(&alone)?.is_some()
        {
            return self.describe(expr, outer);
        }
        for outer in std::iter::successors(level.outer, |level| level.outer) {
            query = outer.selecting(&format!("({query})"));
            if let Some((column, _)) = self.ask(&format!("{with}{query}"))? {
                return Ok(Some((column, false)));
            }
        }
        Ok(None)
    }

    /// The one column of `query`, and whether it always has a value. `None` if the query is not valid.
    fn ask(&mut self, query: &str) -> Result<Option<(PreparedColumn, bool)>, Refusal> {
        let mut prepared = match self.session.prepare(query) {
            Err(Refusal::Invalid { .. }) => return Ok(None),
            prepared => prepared?,
        };
        let hints = Hints {
            text: query,
            tokens: &tokens(query, Some(Driver::Mysql)).unwrap_or_default(),
        };
        let not_null = never_null(self.session, &hints, &prepared)? == [true];
        Ok(prepared.columns.pop().map(|column| (column, not_null)))
    }
}

/// The first parameter of `expr` outside any cast or subquery. The server is asked with NULL in its place.
fn uncast_parameter(expr: Tokens) -> Option<String> {
    let mut at = 0;
    while let Some(token) = expr.get(at) {
        let next_is = |words| expr.get(at + 1).is_some_and(|next| next.is_any(words));
        if token.class == Class::Param {
            return Some(token.name().to_owned());
        } else if token.is("CAST") && next_is("(") {
            at = closing(expr, at + 1);
        } else if token.is("(") && next_is("SELECT WITH") {
            at = closing(expr, at);
        }
        at += 1;
    }
    None
}
