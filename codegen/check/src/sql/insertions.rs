//! Finds the columns to which a server's `INSERT` gives a value.

use super::lexer::{Token, Tokens};
use super::outline::{
    clause, closing, inside, is_query, items, path_length, skipping, split, top_level,
};
use super::scales::writes::writes;

/// An `INSERT` or a `REPLACE`.
pub(crate) struct Insertion<'t, 'a> {
    /// Its first word.
    pub verb: &'t Token<'a>,
    /// The name of its table.
    pub table: Tokens<'t, 'a>,
    /// The columns that every row has a value for. `DEFAULT` is none.
    pub given: Given<'t, 'a>,
}

/// Some columns of a table.
pub(crate) enum Given<'t, 'a> {
    /// Each as it is written.
    Named(Vec<Tokens<'t, 'a>>),
    /// By their positions in the table.
    At(Vec<usize>),
}

/// The insertions of the statement and of its common tables, if their text shows which columns get a value.
/// One with `IGNORE` is not among them, since MySQL then makes up the missing values.
pub(crate) fn insertions<'t, 'a>(tokens: Tokens<'t, 'a>) -> Vec<Insertion<'t, 'a>> {
    if tokens.first().is_some_and(|first| first.is("EXPLAIN")) {
        return Vec::new();
    }
    writes(tokens).filter_map(insertion).collect()
}

fn insertion<'t, 'a>(write: Tokens<'t, 'a>) -> Option<Insertion<'t, 'a>> {
    let (verb, rest) = write.split_first()?;
    let rest = skipping(rest, "LOW_PRIORITY HIGH_PRIORITY DELAYED INTO");
    if !verb.is_any("INSERT REPLACE") || rest.first()?.is("IGNORE") {
        return None;
    }
    let (table, rest) = rest.split_at(path_length(rest));
    let rest = match rest {
        [word, _alias, rest @ ..] if word.is("AS") => rest,
        [word, rest @ ..] if word.is("PARTITION") => after_parentheses(rest),
        _ => rest,
    };
    let given = match rest {
        [word, assignments @ ..] if word.is("SET") => Given::Named(assigned(assignments)),
        [open, ..] if open.is("(") => {
            let (list, filled) = (inside(rest), filled_values(after_parentheses(rest)));
            if list.is_empty() {
                // MySQL reads `()` as no list at all.
                Given::At(positions(&filled?))
            } else if is_query(skipping(list, "(")) {
                return None;
            } else {
                let mut filled = filled.unwrap_or_default().into_iter();
                let mut names = items(list);
                names.retain(|_| filled.next().unwrap_or(true));
                Given::Named(names)
            }
        }
        _ => Given::At(positions(&filled_values(rest)?)),
    };
    Some(Insertion { verb, table, given })
}

fn positions(filled: &[bool]) -> Vec<usize> {
    (0..filled.len()).filter(|at| filled[*at]).collect()
}

/// For each column of the rows of `source`, whether no row has `DEFAULT` there. `None` if the words do not tell how many there are.
fn filled_values(mut source: Tokens) -> Option<Vec<bool>> {
    // PostgreSQL expands `(record).*` at any depth of parentheses.
    if source
        .windows(2)
        .any(|pair| pair[0].is(".") && pair[1].is("*"))
    {
        return None;
    }
    if source.first()?.is("OVERRIDING") {
        source = source.get(3..)?;
    }
    let (first, rest) = source.split_first()?;
    let rows: Vec<Vec<Tokens>> = if first.is("DEFAULT") {
        vec![Vec::new()]
    } else if first.is_any("VALUES VALUE") {
        let rows = split(rest, |at| rest[at].is_any("ON AS RETURNING"))[0];
        let values = |row| listed(inside(skipping(row, "ROW")));
        // `VALUES (1) ORDER BY a, b` has a comma that starts no row.
        let is_row = |row: &Tokens| {
            skipping(row, "ROW")
                .first()
                .is_some_and(|open| open.is("("))
        };
        items(rows)
            .into_iter()
            .take_while(is_row)
            .map(values)
            .collect()
    } else if first.is("SELECT") {
        let list = clause(source, "SELECT")?;
        // A column may have the name of a clause, which would end the list too early.
        let is_whole = source
            .get(list.len() + 1)
            .is_none_or(|next| next.is_any("FROM WHERE"));
        if !is_whole || top_level(list).any(|at| list[at].is("*")) {
            return None;
        }
        vec![listed(list)]
    } else {
        return None;
    };
    let is_filled = |at: usize| {
        rows.iter()
            .all(|row| !row.get(at).is_some_and(|value| is_default(value)))
    };
    Some((0..rows.first()?.len()).map(is_filled).collect())
}

/// The columns that get a value in what follows MySQL's `SET`.
fn assigned<'t, 'a>(rest: Tokens<'t, 'a>) -> Vec<Tokens<'t, 'a>> {
    let ends = |at: usize| rest[at].is_any("ON RETURNING") && !(at > 0 && rest[at - 1].is("."));
    let mut columns = Vec::new();
    for assignment in items(split(rest, ends)[0]) {
        let (column, value) = assignment.split_at(path_length(assignment));
        if !is_default(skipping(value, ": =")) {
            columns.push(column);
        }
    }
    columns
}

fn is_default(value: Tokens) -> bool {
    matches!(value, [word] if word.is("DEFAULT"))
}

/// The items of a list that may be empty.
fn listed<'t, 'a>(list: Tokens<'t, 'a>) -> Vec<Tokens<'t, 'a>> {
    if list.is_empty() {
        Vec::new()
    } else {
        items(list)
    }
}

fn after_parentheses<'t, 'a>(tokens: Tokens<'t, 'a>) -> Tokens<'t, 'a> {
    tokens.get(closing(tokens, 0) + 1..).unwrap_or_default()
}
