//! Follows a column into a derived table, a common table or a union, by asking the server about each query alone.

use super::hints::Hints;
use super::nulls::{Nulls, alias, kept_sources, without_alias};
use super::{PreparedStatement, Refusal, Server};
use crate::sql::lexer::Token;
use crate::sql::outline::{closing, outermost, same, selected};

/// The most inner queries to ask about for one statement. Those beyond it give options.
const MOST_QUESTIONS: usize = 64;

/// For each column of a statement that the server has `prepared`, whether it always has a value.
pub fn never_null(
    server: &mut dyn Server,
    hints: &Hints,
    prepared: &PreparedStatement,
) -> Result<Vec<bool>, Refusal> {
    let views = server.transparent_views()?;
    let (tables, main) = common_tables(hints.tokens);
    let with = hints.sql(&hints.tokens[..hints.tokens.len() - main.len()]);
    let mut walk = DerivedWalk {
        server,
        hints,
        views,
        with,
        questions: 0,
    };
    let direct = walk.direct(hints.tokens, prepared);
    let followed = walk.followed(main, prepared, &tables)?;
    Ok(direct
        .into_iter()
        .zip(followed)
        .map(|(direct, followed)| direct || followed)
        .collect())
}

/// A subquery that is used as a table.
#[derive(Clone, Copy)]
pub struct DerivedTable<'t, 'a> {
    pub name: &'a str,
    /// The names that it gives its columns, with their commas. It may be empty.
    pub columns: &'t [Token<'a>],
    pub query: &'t [Token<'a>],
}

/// The tables of the `WITH` that starts `tokens`, and the query after them.
pub fn common_tables<'t, 'a>(
    tokens: &'t [Token<'a>],
) -> (Vec<DerivedTable<'t, 'a>>, &'t [Token<'a>]) {
    let (mut tables, mut rest) = (Vec::new(), tokens);
    while let [before, name, after @ ..] = rest
        && (before.is("WITH") || before.is(",") && !tables.is_empty())
    {
        let (columns, after) = parenthesized(after).unwrap_or((&[], after));
        // This leaves `WITH RECURSIVE` alone, and so its columns are options.
        let Some((query, after)) = after
            .get(1..)
            .and_then(parenthesized)
            .filter(|_| !name.is("RECURSIVE"))
        else {
            return (Vec::new(), tokens);
        };
        tables.push(DerivedTable {
            name: name.name(),
            columns,
            query,
        });
        rest = after;
    }
    (tables, rest)
}

/// What is inside the parentheses that start `tokens`, and what is after them.
fn parenthesized<'t, 'a>(tokens: &'t [Token<'a>]) -> Option<(&'t [Token<'a>], &'t [Token<'a>])> {
    tokens.first().filter(|open| open.is("("))?;
    let close = closing(tokens, 0);
    Some((tokens.get(1..close)?, tokens.get(close + 1..)?))
}

struct DerivedWalk<'w, 't, 'a> {
    server: &'w mut dyn Server,
    hints: &'w Hints<'t, 'a>,
    views: Vec<String>,
    /// The statement's `WITH`, which an inner query may use.
    with: String,
    questions: usize,
}

impl<'t, 'a> DerivedWalk<'_, 't, 'a> {
    fn direct(&self, tokens: &[Token], prepared: &PreparedStatement) -> Vec<bool> {
        let nulls = Nulls::new(tokens, &self.views);
        let items = selected(tokens, prepared.columns.len());
        prepared
            .columns
            .iter()
            .zip(items)
            .map(|(column, item)| nulls.never(item, column.origin.as_ref()))
            .collect()
    }

    /// The columns of `query` that come from an inner query which gives them values.
    fn followed(
        &mut self,
        query: &'t [Token<'a>],
        prepared: &PreparedStatement,
        tables: &[DerivedTable<'t, 'a>],
    ) -> Result<Vec<bool>, Refusal> {
        let count = prepared.columns.len();
        if !query.first().is_some_and(|first| first.is("SELECT")) {
            return Ok(vec![false; count]);
        }
        let is_cut = |(_, token): &(usize, &Token)| token.is_any("UNION INTERSECT EXCEPT");
        if let Some((cut, _)) = outermost(query).find(is_cut) {
            let next = cut
                + 1
                + usize::from(
                    query
                        .get(cut + 1)
                        .is_some_and(|word| word.is_any("ALL DISTINCT")),
                );
            let (left, right) = (
                self.inner(&query[..cut], tables)?,
                self.inner(&query[next..], tables)?,
            );
            let has_value =
                |arm: &[(String, bool)], at: usize| arm.get(at).is_some_and(|column| column.1);
            return Ok((0..count)
                .map(|at| has_value(&left, at) && has_value(&right, at))
                .collect());
        }
        let mut found = vec![false; count];
        if !Nulls::new(query, &self.views).passes_columns() {
            return Ok(found);
        }
        for source in kept_sources(query) {
            let Some((table, visible)) = inner_table(source, tables) else {
                continue;
            };
            let mut columns = self.inner(table.query, visible)?;
            for (column, name) in columns.iter_mut().zip(table.columns.iter().step_by(2)) {
                column.0 = name.name().to_owned();
            }
            for (at, item) in selected(query, count).into_iter().enumerate() {
                let shown = prepared.columns[at].name.as_str();
                let name = match item.map(without_alias) {
                    Some([own, dot, _]) if dot.is(".") && own.name() != table.name => continue,
                    Some([last] | [_, _, last]) if last.is("*") => shown,
                    Some([name]) if name.is_name() && !name.is("NULL") => name.name(),
                    Some([_, dot, name]) if dot.is(".") => name.name(),
                    _ => continue,
                };
                let is_alone = prepared
                    .columns
                    .iter()
                    .filter(|column| same(&column.name, shown))
                    .count()
                    == 1;
                found[at] |= is_alone
                    && columns
                        .iter()
                        .any(|(own, has_value)| *has_value && same(own, name));
            }
        }
        Ok(found)
    }

    /// The name of each column of an inner query, and whether it always has a value. `tables` are those that it sees.
    fn inner(
        &mut self,
        query: &'t [Token<'a>],
        tables: &[DerivedTable<'t, 'a>],
    ) -> Result<Vec<(String, bool)>, Refusal> {
        self.questions += 1;
        // Put after the whole `WITH`, a name could mean a later common table in place of a real one.
        let all = common_tables(self.hints.tokens).0;
        let is_hidden = |token: &Token| {
            all[tables.len()..]
                .iter()
                .any(|table| same(table.name, token.name()))
        };
        let with = if tables.is_empty() { "" } else { &self.with };
        let is_plain = query.first().is_some_and(|first| first.is("SELECT"));
        if self.questions > MOST_QUESTIONS
            || !is_plain
            || (!tables.is_empty() && query.iter().any(is_hidden))
        {
            return Ok(Vec::new());
        }
        let prepared = match self
            .server
            .prepare(&format!("{with} {}", self.hints.sql(query)))
        {
            Err(Refusal::Invalid { .. }) => return Ok(Vec::new()),
            prepared => prepared?,
        };
        // A common table may hide an outer join as a view may.
        let mut opaque = self.views.clone();
        opaque.extend(
            all.iter()
                .take(tables.len())
                .map(|table| table.name.to_owned()),
        );
        let views = std::mem::replace(&mut self.views, opaque);
        let direct = self.direct(query, &prepared);
        self.views = views;
        let followed = self.followed(query, &prepared, tables)?;
        let columns = prepared.columns.into_iter().enumerate();
        Ok(columns
            .map(|(at, column)| (column.name, direct[at] || followed[at]))
            .collect())
    }
}

/// The subquery or the common table with which `source` starts, under its alias, and the common tables that it sees.
fn inner_table<'s, 't, 'a>(
    source: &'t [Token<'a>],
    tables: &'s [DerivedTable<'t, 'a>],
) -> Option<(DerivedTable<'t, 'a>, &'s [DerivedTable<'t, 'a>])> {
    if let Some((query, rest)) = parenthesized(source) {
        let name = alias(rest)?;
        let after = &rest[rest.iter().position(|token| token == name)? + 1..];
        let columns = parenthesized(after).map_or(&[][..], |(columns, _)| columns);
        return Some((
            DerivedTable {
                name: name.name(),
                columns,
                query,
            },
            tables,
        ));
    }
    let (name, rest) = source
        .split_first()
        .filter(|(_, rest)| !rest.first().is_some_and(|next| next.is_any(". (")))?;
    let index = tables.iter().position(|table| table.name == name.name())?;
    Some((
        DerivedTable {
            name: alias(rest).unwrap_or(name).name(),
            ..tables[index]
        },
        &tables[..index],
    ))
}
