//! Finds the columns that a statement stores its parameters in. It goes by the words alone, so it needs no database.

use toolwright_plan::{ColumnName, Destination, TableName};

use super::values::{Values, last_name, rows};
use crate::sql::lexer::{Class, Token, Tokens};
use crate::sql::outline::{
    clause, closing, inside, is_query, items, opening, path_length, same, skipping, split,
    top_level,
};

/// What can stand between a write's first word and its table.
const MODIFIERS: &str =
    "INTO ONLY OR ROLLBACK ABORT REPLACE FAIL IGNORE LOW_PRIORITY HIGH_PRIORITY DELAYED";

/// Each parameter with a column that it is stored in, added to or taken from.
pub(crate) fn destinations<'a>(tokens: Tokens<'_, 'a>) -> Vec<(&'a str, Destination)> {
    let mut found = Vec::new();
    let values = Values::of(tokens);
    for write in writes(tokens) {
        for (destination, value) in Write::new(write).stores() {
            for param in values.params_in(value) {
                let stored = (param, destination.clone());
                if !found.contains(&stored) {
                    found.push(stored);
                }
            }
        }
    }
    found
}

/// The name of each column of the result, with each parameter whose places that column keeps.
pub(super) fn shown<'a>(tokens: Tokens<'_, 'a>) -> Vec<(&'a str, &'a str)> {
    let values = Values::of(tokens);
    let columns = clause(tokens, "RETURNING").map_or_else(|| rows(tokens).concat(), items);
    let mut shown = Vec::new();
    for column in columns {
        shown.extend(
            values
                .params_in(column)
                .into_iter()
                .map(|param| (last_name(column), param)),
        );
    }
    shown
}

/// The statement itself if it writes, and each of its common tables that does.
pub(crate) fn writes<'t, 'a>(tokens: Tokens<'t, 'a>) -> impl Iterator<Item = Tokens<'t, 'a>> {
    let starts = |&at: &usize| {
        // `replace(..)` is a function, and `DO UPDATE` a part of an `INSERT`.
        tokens[at].is_any("INSERT REPLACE UPDATE MERGE")
            && (at == 0 || tokens[at - 1].is_any("( )"))
            && tokens.get(at + 1).is_some_and(Token::is_name)
    };
    let end = |at| opening(tokens, at).map_or(tokens.len(), |open| closing(tokens, open));
    (0..tokens.len())
        .filter(starts)
        .map(move |at| &tokens[at..end(at)])
}

/// An `INSERT`, `REPLACE`, `UPDATE` or `MERGE`.
struct Write<'t, 'a> {
    verb: &'t Token<'a>,
    /// All from its table on.
    body: Tokens<'t, 'a>,
}

impl<'t, 'a> Write<'t, 'a> {
    fn new(tokens: Tokens<'t, 'a>) -> Self {
        Self {
            verb: &tokens[0],
            body: skipping(&tokens[1..], MODIFIERS),
        }
    }

    /// Each column that it gives a value, with that value.
    fn stores(&self) -> Vec<(Destination, Tokens<'t, 'a>)> {
        let (body, mut stores) = (self.body, Vec::new());
        if self.verb.is_any("INSERT REPLACE") {
            match &body[path_length(body)..] {
                [word, _alias, rest @ ..] if word.is("AS") => self.inserted(rest, &mut stores),
                rest => self.inserted(rest, &mut stores),
            }
        }
        for at in top_level(body).filter(|at| *at > 0) {
            let (before, word, rest) = (&body[at - 1], &body[at], &body[at + 1..]);
            if word.is("SET") || (word.is("UPDATE") && before.is("KEY")) {
                self.assigned(rest, &mut stores);
            } else if word.is("INSERT") && before.is("THEN") {
                self.inserted(rest, &mut stores);
            }
        }
        stores
    }

    /// `rest` starts with an `INSERT`'s list of columns, or else with its rows.
    fn inserted(&self, mut rest: Tokens<'t, 'a>, stores: &mut Vec<(Destination, Tokens<'t, 'a>)>) {
        let Some(table) = table_name(self.body) else {
            return;
        };
        let listed = inside(rest);
        let mut names = None;
        if !listed.is_empty() && !is_query(listed) {
            names = Some(items(listed));
            rest = rest.get(listed.len() + 2..).unwrap_or_default();
        }
        if rest.first().is_some_and(|first| first.is("OVERRIDING")) {
            rest = rest.get(3..).unwrap_or_default();
        }
        let is_upsert = |at: usize| {
            rest[at].is("ON")
                && rest
                    .get(at + 1)
                    .is_some_and(|next| next.is_any("CONFLICT DUPLICATE"))
        };
        let query = split(rest, |at| {
            rest[at].is_any("SET RETURNING WHEN") || is_upsert(at)
        })[0];
        for row in rows(query) {
            for (index, value) in row.into_iter().enumerate() {
                let column = match &names {
                    Some(names) => names
                        .get(index)
                        .map(|name| ColumnName::Named(last_name(name).to_owned())),
                    None => Some(ColumnName::At(index)),
                };
                stores.extend(column.map(|column| {
                    (
                        Destination {
                            table: table.clone(),
                            column,
                        },
                        value,
                    )
                }));
            }
        }
    }

    /// `rest` starts with the assignments of a `SET`.
    fn assigned(&self, rest: Tokens<'t, 'a>, stores: &mut Vec<(Destination, Tokens<'t, 'a>)>) {
        let ends = |at: usize| {
            rest[at].is_any("WHERE FROM RETURNING ORDER LIMIT ON WHEN")
                && !(at > 0 && rest[at - 1].is_any(". DISTINCT"))
        };
        for assignment in items(split(rest, ends)[0]) {
            let Some(equals) = top_level(assignment).find(|at| assignment[*at].is("=")) else {
                continue;
            };
            let (target, value) = (&assignment[..equals], &assignment[equals + 1..]);
            let (mut columns, mut values) = (vec![target], vec![value]);
            // `(a, b) = (:a, :b)`
            if !inside(target).is_empty() {
                let row = inside(skipping(value, "ROW"));
                columns = items(inside(target));
                values = if is_query(row) {
                    rows(row).pop().unwrap_or_default()
                } else {
                    items(row)
                };
            }
            for (column, value) in columns.into_iter().zip(values) {
                stores.extend(
                    self.columns_named(column)
                        .into_iter()
                        .map(|column| (column, value)),
                );
            }
        }
    }

    /// The columns that the left side of an assignment can mean. MySQL can update several tables, of which one has it.
    fn columns_named(&self, target: Tokens) -> Vec<Destination> {
        let (qualifier, name) = match &target[..path_length(target)] {
            [.., qualifier, _dot, name] => (Some(qualifier.name()), name),
            [name] => (None, name),
            _ => return Vec::new(),
        };
        let mut tables = vec![self.body];
        if self.verb.is("UPDATE") {
            let list = split(self.body, |at| self.body[at].is("SET"))[0];
            tables = split(list, |at| list[at].is_any(", JOIN STRAIGHT_JOIN"));
        }
        let mut columns = Vec::new();
        for tokens in tables {
            let Some(table) = table_name(tokens) else {
                continue;
            };
            let alias = skipping(&tokens[path_length(tokens)..], "AS")
                .first()
                .map_or("", Token::name);
            if qualifier
                .is_none_or(|qualifier| same(qualifier, &table.name) || same(qualifier, alias))
            {
                columns.push(Destination {
                    table,
                    column: ColumnName::Named(name.name().to_owned()),
                });
            }
        }
        columns
    }
}

/// The table with whose name `tokens` start.
fn table_name(tokens: Tokens) -> Option<TableName> {
    let path = &tokens[..path_length(tokens)];
    let mut names = path
        .iter()
        .rev()
        .filter(|token| token.class != Class::Symbol);
    Some(TableName {
        written: path.iter().map(|token| token.text).collect(),
        name: names.next()?.name().to_owned(),
        schema: names.next().map(|schema| schema.name().to_owned()),
    })
}
