//! Follows a column to the query that builds it: a derived table, a common table or a view.

use super::{Built, ShapeWalk, either, is_path};
use crate::engine::server::{DerivedTable, alias, common_tables, lost, without_alias};
use crate::sql::lexer::{Token, Tokens};
use crate::sql::outline::{
    clause, closing, is_star, items, outermost, path_length, same, table_starts,
};

/// It is empty for a login that may not see it.
const VIEW: &str = "\
    SELECT CAST(VIEW_DEFINITION AS CHAR) FROM information_schema.VIEWS
    WHERE TABLE_SCHEMA = COALESCE(NULLIF(?, ''), DATABASE()) AND TABLE_NAME = ?";

/// One `SELECT`, and what is in reach of its expressions.
#[derive(Clone)]
pub(super) struct Level<'l> {
    /// The text that its tokens are from.
    pub text: &'l str,
    pub select: Tokens<'l, 'l>,
    /// The common tables, each of which sees those before it.
    pub tables: Vec<DerivedTable<'l, 'l>>,
    pub outer: Option<&'l Level<'l>>,
    /// Whether the expression is inside an aggregate, and so is read in rows that exist.
    pub is_in_row: bool,
}

impl<'l> Level<'l> {
    /// What is around a whole statement.
    pub fn outermost(text: &'l str) -> Self {
        Self {
            text,
            select: &[],
            tables: Vec::new(),
            outer: None,
            is_in_row: false,
        }
    }

    pub fn in_each_row(&self) -> Self {
        Self {
            is_in_row: true,
            ..self.clone()
        }
    }

    /// A level for each `SELECT` that a `UNION` or its like joins in `query`, which stands in this level.
    fn arms(&'l self, query: Tokens<'l, 'l>) -> Vec<Self> {
        let (own_tables, mut rest) = common_tables(query);
        let tables = [&self.tables[..], &own_tables].concat();
        let mut arms = Vec::new();
        loop {
            let cut = outermost(rest).find(|(_, word)| word.is_any("UNION INTERSECT EXCEPT"));
            arms.push(Self {
                text: self.text,
                select: &rest[..cut.map_or(rest.len(), |(at, _)| at)],
                tables: tables.clone(),
                outer: Some(self),
                is_in_row: false,
            });
            let Some((at, _)) = cut else {
                return arms;
            };
            rest = without_quantifier(&rest[at + 1..]);
        }
    }

    /// What it selects. It is empty unless it is a plain `SELECT`.
    fn items(&self) -> Vec<Tokens<'l, 'l>> {
        let is_plain = self.select.first().is_some_and(|word| word.is("SELECT"));
        match clause(self.select, "SELECT") {
            Some(list) if is_plain => items(without_quantifier(list)),
            _ => Vec::new(),
        }
    }
}

fn without_quantifier<'t, 'a>(tokens: Tokens<'t, 'a>) -> Tokens<'t, 'a> {
    match tokens {
        [word, rest @ ..] if word.is_any("ALL DISTINCT") => rest,
        _ => tokens,
    }
}

/// An item's expression, and the name that its column has.
fn named_item<'t, 'a>(item: Tokens<'t, 'a>) -> (Tokens<'t, 'a>, Option<&'a str>) {
    // Without an alias, the last word of a `CASE` would be taken for one.
    if item.last().is_some_and(|last| last.is("END")) {
        return (item, None);
    }
    let expr = without_alias(item);
    let has_name = expr.len() < item.len() || is_path(item);
    let name = item.last().filter(|_| has_name);
    (expr, name.map(|name| name.name().trim_matches(['\'', '"'])))
}

/// Adds the tokens of `from` from the start of each of its tables and subqueries.
fn add_sources<'t, 'a>(from: Tokens<'t, 'a>, sources: &mut Vec<Tokens<'t, 'a>>) {
    for start in table_starts(from) {
        match start {
            [word, source @ ..] if word.is("LATERAL") => sources.push(source),
            source @ [open, first, ..] if open.is("(") && !first.is_any("SELECT WITH") => {
                add_sources(&source[1..closing(source, 0)], sources);
            }
            source => sources.push(source),
        }
    }
}

/// The name that a source goes by, given the tokens `after` it.
fn source_name<'a>(own: Option<&Token<'a>>, after: Tokens<'_, 'a>) -> Option<&'a str> {
    let is_alias = |word: &&Token| {
        word.is_name() && !word.is_any("RIGHT STRAIGHT_JOIN USE FORCE IGNORE PARTITION")
    };
    match alias(after).filter(is_alias) {
        Some(alias) => Some(alias.name()),
        None => own.map(Token::name),
    }
}

impl ShapeWalk<'_> {
    /// What `query`, which stands in `outer`, builds in the column at `index`.
    pub(super) fn numbered(&mut self, query: Tokens, index: usize, outer: &Level) -> Built {
        let mut shapes = Vec::new();
        for arm in outer.arms(query) {
            let items = arm.items();
            shapes.push(match items.get(..=index) {
                Some(earlier) if !earlier.iter().any(|item| is_star(item)) => {
                    self.built(named_item(items[index]).0, &arm)?
                }
                _ => None,
            });
        }
        Ok(either(shapes))
    }

    /// What `query`, which stands in `outer`, builds in the column `name`.
    pub(super) fn named(&mut self, query: Tokens, name: &str, outer: &Level) -> Built {
        let arms = outer.arms(query);
        let items = arms[0].items();
        let is_it = |item: &Tokens| named_item(item).1.is_some_and(|own| same(own, name));
        match (items.iter().position(is_it), &arms[..]) {
            (Some(index), [only]) => self.built(named_item(items[index]).0, only),
            (Some(index), _) => self.numbered(query, index, outer),
            (None, [only]) => {
                for item in items.into_iter().filter(|item| is_star(item)) {
                    let table = item.iter().rev().nth(2).map(Token::name);
                    if let Some(shape) = self.column(table, name, only)? {
                        return Ok(Some(shape));
                    }
                }
                Ok(None)
            }
            (None, _) => Ok(None),
        }
    }

    /// What the column `name` builds, if it is one of a query in the `FROM` of `level` or of a level around it.
    pub(super) fn column(&mut self, table: Option<&str>, name: &str, level: &Level) -> Built {
        let mut sources = Vec::new();
        if let Some(from) = clause(level.select, "FROM") {
            add_sources(from, &mut sources);
        }
        let mut is_here = false;
        for source in &sources {
            let (own_name, after) = match source.first() {
                Some(open) if open.is("(") => (None, closing(source, 0) + 1),
                _ => (source[..path_length(source)].last(), path_length(source)),
            };
            let after = source.get(after..).unwrap_or_default();
            if let Some(table) = table {
                if !source_name(own_name, after).is_some_and(|own| same(own, table)) {
                    continue;
                }
                is_here = true;
            }
            // An outer join may leave the query without a row.
            if let Some(shape) = self.deeper(|walk| walk.source_column(source, name, level))? {
                return Ok(Some(shape.form.certain(false)));
            }
        }
        // A bare name could be a column of a table here, which would hide one further out.
        match level.outer {
            Some(outer) if !is_here && (table.is_some() || sources.is_empty()) => {
                self.column(table, name, outer)
            }
            _ => Ok(None),
        }
    }

    fn source_column(&mut self, source: Tokens, name: &str, level: &Level) -> Built {
        if source.first().is_some_and(|open| open.is("(")) {
            let close = closing(source, 0);
            let after = source.get(close + 1..).unwrap_or_default();
            let names = match after {
                [word, _, rest @ ..] if word.is("AS") => rest,
                _ => after.get(1..).unwrap_or_default(),
            };
            let columns = match names.first() {
                Some(open) if open.is("(") => &names[1..closing(names, 0)],
                _ => &[],
            };
            return self.table_column(&source[1..close], columns, name, level);
        }
        let (schema, table) = match &source[..path_length(source)] {
            [table] => ("", table.name()),
            [schema, _, table] => (schema.name(), table.name()),
            _ => return Ok(None),
        };
        let is_it = |common: &DerivedTable| schema.is_empty() && same(common.name, table);
        if let Some(index) = level.tables.iter().rposition(is_it) {
            let around = Level {
                tables: level.tables[..index].to_vec(),
                ..Level::outermost(level.text)
            };
            let DerivedTable { query, columns, .. } = level.tables[index];
            return self.table_column(query, columns, name, &around);
        }
        match self
            .session
            .texts(VIEW, &[schema, table])
            .map_err(lost)?
            .pop()
        {
            Some(definition) => self.named_in_text(&definition, name),
            None => Ok(None),
        }
    }

    /// `columns` are the names that the table gives to those of its `query`, with their commas. It may be empty.
    fn table_column(&mut self, query: Tokens, columns: Tokens, name: &str, outer: &Level) -> Built {
        if columns.is_empty() {
            return self.named(query, name, outer);
        }
        let mut names = columns.iter().step_by(2);
        match names.position(|own| same(own.name(), name)) {
            Some(index) => self.numbered(query, index, outer),
            None => Ok(None),
        }
    }
}
