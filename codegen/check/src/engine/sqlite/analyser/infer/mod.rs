//! Infers the types of a valid statement's parameters and columns. It may say "unknown", but is never wrong.
//!
//! The one thing taken on trust is that a table's column holds what it declares. An integer that overflows is
//! typed as if it had not, and the call refuses the real that SQLite gives in its place.

mod aggregates;
mod arithmetic;
mod cte;
mod declared;
mod doubts;
mod expr;
mod from;
mod functions;
mod json;
mod narrow;
mod params;
mod scope;
mod select;
mod tables;
mod value;
mod write;

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use bumpalo::Bump;
use fallible_iterator::FallibleIterator;
use rusqlite::Connection;
use sqlite3_parser::ast::{Cmd, Stmt};
use sqlite3_parser::lexer::sql::Parser;
use toolwright_plan::Type;

use self::cte::Recursion;
use self::doubts::Doubt;
use self::json::JsonForm;
use self::params::Params;
use self::scope::{Env, RelationColumn, RowSet};
use self::value::Value;
use super::catalog::SchemaObjects;
use crate::engine::analysis::ParamUse;
use crate::engine::shape::{Form, Gap, Leaf, Shape};

/// Nested aggregates and recursions are followed more than once, which must not add up without bound.
const MAX_VISITS: usize = 2_000_000;
const MAX_DEPTH: usize = 1_200;

/// What a statement takes and gives.
pub(super) struct Inferred<T> {
    pub params: BTreeMap<String, ParamUse>,
    /// What each column holds, and whether it shows a date column.
    pub columns: Vec<(T, bool)>,
    /// The doubts about what it stores.
    pub doubts: Vec<Doubt>,
}

/// Follows `sql`, which has `width` columns.
pub(super) fn statement(
    connection: &Connection,
    catalog: &SchemaObjects,
    sql: &str,
    width: usize,
) -> Inferred<Type> {
    let Inferred {
        params,
        columns,
        doubts,
    } = follow(connection, catalog, sql, width);
    Inferred {
        params,
        columns: columns
            .into_iter()
            .map(|(value, is_date)| (value.ty(), is_date))
            .collect(),
        doubts,
    }
}

/// What `sql` builds in each of its `width` columns.
pub(super) fn shapes(
    connection: &Connection,
    catalog: &SchemaObjects,
    sql: &str,
    width: usize,
) -> Vec<Shape<Leaf>> {
    let arena = Bump::new();
    let mut walk = Inference::new(&arena, connection, catalog);
    walk.follows_json = true;
    match walk.result_of(sql) {
        Some(fields) if !walk.lost && fields.len() == width => {
            let terms = fields.iter().map(|field| &field.term);
            terms.map(json::of_column).collect()
        }
        _ => vec![Form::from(Gap::Expression).certain(false); width],
    }
}

/// For each column, whether an overflow can make it a real though nothing else can.
#[cfg(test)]
pub(super) fn overflows(
    connection: &Connection,
    catalog: &SchemaObjects,
    sql: &str,
    width: usize,
) -> Vec<bool> {
    follow(connection, catalog, sql, width)
        .columns
        .iter()
        .map(|(value, _)| value.real_is_overflow)
        .collect()
}

fn follow(
    connection: &Connection,
    catalog: &SchemaObjects,
    sql: &str,
    width: usize,
) -> Inferred<Value> {
    let arena = Bump::new();
    let mut walk = Inference::new(&arena, connection, catalog);
    let fields = walk.result_of(sql);
    let columns = match fields {
        Some(fields) if !walk.lost && fields.len() == width => {
            let terms = fields.iter().map(|field| &field.term);
            terms
                .map(|term| {
                    (
                        term.value,
                        term.hint.as_ref().is_some_and(|hint| hint.is_date),
                    )
                })
                .collect()
        }
        _ => vec![(Value::UNKNOWN, false); width],
    };
    let mut params = walk.params.finish();
    if walk.lost {
        walk.doubts.clear();
        params.values_mut().for_each(|told| {
            (told.meets_text, told.meets_number, told.needs_value) = (false, false, false)
        });
    }
    Inferred {
        params,
        columns,
        doubts: walk.doubts,
    }
}

/// One pass over a statement.
struct Inference<'a> {
    arena: &'a Bump,
    connection: &'a Connection,
    catalog: &'a SchemaObjects,
    params: Params<'a>,
    /// The tables and views met so far.
    tables: HashMap<String, RowSet<'a>>,
    recursions: Vec<Recursion<'a>>,
    doubts: Vec<Doubt>,
    /// Whether a name may have been taken for the wrong column, so that no claim about the result stands.
    lost: bool,
    met_random: bool,
    /// Whether this pass is for the shapes of JSON, and not for the columns' own types.
    follows_json: bool,
    visits: usize,
    depth: usize,
}

impl<'a> Inference<'a> {
    fn new(arena: &'a Bump, connection: &'a Connection, catalog: &'a SchemaObjects) -> Self {
        Self {
            arena,
            connection,
            catalog,
            params: Params::default(),
            tables: HashMap::new(),
            recursions: Vec::new(),
            doubts: Vec::new(),
            lost: false,
            met_random: false,
            follows_json: false,
            visits: 0,
            depth: 0,
        }
    }

    /// The columns of the statement `sql`.
    fn result_of(&mut self, sql: &str) -> Option<Vec<RelationColumn<'a>>> {
        match self.parse(sql)? {
            Stmt::Select(select) => Some(self.select(select, Env::default()).fields),
            other => self.write(other),
        }
    }

    /// A term's JSON, which is worked out only in a pass that follows it.
    fn json(&self, form: impl FnOnce() -> Option<JsonForm>) -> Option<Rc<JsonForm>> {
        self.follows_json.then(form).flatten().map(Rc::new)
    }

    /// The parser is not SQLite's own, and refuses a few statements that SQLite takes.
    fn parse(&self, sql: &str) -> Option<&'a Stmt<'a>> {
        let sql = self.arena.alloc_str(sql);
        match Parser::new(self.arena, sql.as_bytes()).next() {
            Ok(Some(Cmd::Stmt(statement))) => Some(self.arena.alloc(statement)),
            _ => None,
        }
    }

    /// Goes one level down, or gives up.
    fn nested<T>(&mut self, unknown: T, visit: impl FnOnce(&mut Self) -> T) -> T {
        if self.visits >= MAX_VISITS || self.depth >= MAX_DEPTH {
            self.lost = true;
            return unknown;
        }
        self.visits += 1;
        self.depth += 1;
        let result = visit(self);
        self.depth -= 1;
        result
    }
}
