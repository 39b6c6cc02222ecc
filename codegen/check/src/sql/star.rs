//! Spells out the columns that a `*` selects, so that those whose Rust names collide can have aliases.

use std::collections::HashSet;

use toolwright_plan::names;

use super::lexer::{Class, Tokens};
use super::outline::{clause, is_star, items, path_length, same, selected, skipping, table_starts};

/// What can follow a table's name in `FROM`, and is no alias.
const AFTER_TABLE: &str =
    "ON USING JOIN INNER LEFT RIGHT FULL CROSS NATURAL STRAIGHT_JOIN INDEXED NOT USE FORCE IGNORE";

/// A column of a result: its name, and the `table.column` that it shows.
pub(crate) type ResultColumn<'c> = (&'c str, Option<&'c str>);

/// For each of `count` columns, whether a `*` selects it, or one among several may.
pub(crate) fn starred(tokens: Tokens, count: usize) -> Vec<bool> {
    let has_star = result_list(tokens).iter().any(|item| is_star(item));
    selected(tokens, count)
        .into_iter()
        .map(|item| item.map_or(has_star, is_star))
        .collect()
}

/// The list to write in place of the statement's stars, if its words tell each column's table where that is needed.
pub(crate) fn spelt_out(
    tokens: Tokens,
    columns: &[ResultColumn],
    quoted: impl Fn(&str) -> String,
) -> Option<String> {
    let list = result_list(tokens);
    let first = list.iter().position(|item| is_star(item))?;
    let last = list.iter().rposition(|item| is_star(item))?;
    let stars = &list[first..=last];
    // A choice may stand for any number of columns.
    let has_choice = list
        .concat()
        .iter()
        .any(|token| token.class == Class::Choice);
    if has_choice || !stars.iter().all(|item| is_star(item)) {
        return None;
    }
    let end = columns.len().checked_sub(list.len() - last - 1)?;
    let own = columns.get(first..end)?;

    let member = |(name, _): &ResultColumn| names::member(name);
    let mut wanted: HashSet<_> = columns.iter().map(member).collect();
    let mut taken: HashSet<_> = columns[..first]
        .iter()
        .chain(&columns[end..])
        .map(member)
        .collect();
    let mut written = Vec::new();
    for &(name, origin) in own {
        let is_ambiguous = own.iter().filter(|(other, _)| same(other, name)).count() > 1;
        let mut item = match stars {
            [[.., table, dot, _]] if dot.is(".") && !is_ambiguous => format!("{}.", table.text),
            [_] if !is_ambiguous => String::new(),
            _ => format!("{}.", qualifier(tokens, origin?.rsplit_once('.')?.0)?),
        };
        item += &quoted(name);
        if !taken.insert(names::member(name)) {
            let mut aliases = (2..).map(|number| format!("{}_{number}", names::snake(name)));
            let alias = aliases.find(|alias| wanted.insert(names::member(alias)))?;
            item = format!("{item} AS {}", quoted(&alias));
        }
        written.push(item);
    }
    Some(written.join(", "))
}

fn result_list<'t, 'a>(tokens: Tokens<'t, 'a>) -> Vec<Tokens<'t, 'a>> {
    let list = clause(tokens, "RETURNING").or_else(|| clause(tokens, "SELECT"));
    items(list.unwrap_or_default())
}

/// The name by which the outermost `FROM` knows `table`, if it has that table once.
fn qualifier<'a>(tokens: Tokens<'_, 'a>, table: &str) -> Option<&'a str> {
    let mut found = Vec::new();
    for source in table_starts(clause(tokens, "FROM")?) {
        let (path, rest) = source.split_at(path_length(source));
        let Some(name) = path.last().filter(|name| same(name.name(), table)) else {
            continue;
        };
        let alias = skipping(rest, "AS")
            .first()
            .filter(|word| word.is_name() && !word.is_any(AFTER_TABLE));
        found.push(alias.unwrap_or(name).text);
    }
    match found[..] {
        [only] => Some(only),
        _ => None,
    }
}
