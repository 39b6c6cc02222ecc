//! Asks a server about one statement, and makes the lock's entry or a fault of what it says.

use std::collections::BTreeMap;
use std::ops::Range;

use toolwright_plan::{Driver, Integer, Kind};

use super::hints::Hints;
use super::nulls::Nulls;
use super::outline::{extent, path_length, same, selected};
use super::params::is_operand;
use super::{Answer, LockedColumn, LockedParam, Prepared, Refusal, Server};
use crate::analysis::SqlFault;
use crate::sql::lexer::{Class, Token, tokens};
use crate::sql::placeholders::{Role, Scanned, role, statement};
use crate::sql::verb;

/// What `server` says of `text`, a statement with `:name` parameters and no choices.
///
/// The outer error is a lost connection.
pub fn ask(server: &mut dyn Server, driver: Driver, text: &str) -> Result<Result<Answer, SqlFault>, String> {
    let (scanned, tokens) =
        match statement(text, Some(driver)).and_then(|s| Ok((s, tokens(text, Some(driver))?))) {
            Ok(both) => both,
            Err(fault) => return Ok(Err(fault)),
        };
    let marked = Marked::new(&scanned, driver);
    match answer(server, driver, &marked, &Hints { text, tokens: &tokens }) {
        Ok(answer) => Ok(Ok(answer)),
        Err(Refusal::Lost(why)) => Err(why),
        Err(Refusal::Invalid { message, offset, hint }) => {
            Ok(Err(marked.fault(&tokens, message, offset, hint)))
        }
    }
}

fn answer(
    server: &mut dyn Server,
    driver: Driver,
    marked: &Marked,
    hints: &Hints,
) -> Result<Answer, Refusal> {
    let tokens = hints.tokens;
    let mut prepared = describe(server, marked, hints)?;

    server.plan(&marked.sql, prepared.params.len())?;
    for table in hints.emptied() {
        server.prepare(&format!("SELECT 1 FROM {table}")).map_err(|refusal| match refusal {
            Refusal::Invalid { message, hint, .. } => Refusal::Invalid { message, offset: None, hint },
            lost => lost,
        })?;
    }
    let mut left_out = Vec::new();
    if let Some((table, given)) = hints.inserted_columns() {
        left_out = server.required_columns(&table)?;
        left_out.retain(|name| !given.iter().any(|given| same(given, name)));
    }

    let mut params = super::params::hinted(server, driver, hints)?;
    if driver == Driver::Postgres {
        params.retain(|name, _| marked.names.contains(&name.as_str()));
        for (name, ty) in marked.names.iter().zip(prepared.params) {
            params.entry((*name).to_owned()).or_default().ty = ty;
        }
    } else if !prepared.columns.is_empty() {
        let typed = with_typed_numbers(server, hints, &params)?;
        for (column, typed) in prepared.columns.iter_mut().zip(typed.into_iter().flat_map(|all| all.columns))
        {
            column.ty = typed.ty;
        }
    }

    let nulls = Nulls::new(tokens, &server.transparent_views()?);
    let items = selected(tokens, prepared.columns.len());
    let columns = prepared.columns.into_iter().zip(items).map(|(column, item)| LockedColumn {
        not_null: nulls.never(item, column.origin.as_ref()),
        name: column.name,
        ty: column.ty,
    });
    let read_only = verb::write(tokens).is_none()
        && !tokens[0].is("CALL")
        && !server.may_write(&verb::calls(tokens).collect::<Vec<_>>())?;
    Ok(Answer { read_only, params, columns: columns.collect(), left_out })
}

fn describe(server: &mut dyn Server, marked: &Marked, hints: &Hints) -> Result<Prepared, Refusal> {
    let mut prepared = server.prepare(&marked.sql)?;
    if let Some(query) = hints.returning().filter(|_| prepared.columns.is_empty()) {
        prepared.columns = server.prepare(&query)?.columns;
    }
    Ok(prepared)
}

/// MySQL takes a bare marker for a float, so it is asked again with each number cast to the type that a call sends.
fn with_typed_numbers(
    server: &mut dyn Server,
    hints: &Hints,
    params: &BTreeMap<String, LockedParam>,
) -> Result<Option<Prepared>, Refusal> {
    let (driver, mut text) = (Driver::Mysql, hints.text.to_owned());
    for (at, token) in hints.tokens.iter().enumerate().rev().filter(|(_, token)| token.class == Class::Param)
    {
        let cast = match params.get(token.name()).and_then(|param| param.ty.kind(driver)) {
            _ if role(&hints.tokens[..at], &[]) == Role::Count => continue,
            Some(Kind::Integer(Integer::U64)) => "UNSIGNED",
            Some(Kind::Integer(_)) => "SIGNED",
            Some(Kind::Decimal) => "DECIMAL(40, 10)",
            _ => continue,
        };
        text.replace_range(token.range(), &format!(" CAST({} AS {cast})", token.text));
    }
    let (Ok(scanned), Ok(tokens), true) =
        (statement(&text, Some(driver)), tokens(&text, Some(driver)), text != hints.text)
    else {
        return Ok(None);
    };
    match describe(server, &Marked::new(&scanned, driver), &Hints { text: &text, tokens: &tokens }) {
        Err(Refusal::Invalid { .. }) => Ok(None),
        described => described.map(Some),
    }
}

/// A statement with the server's own markers.
struct Marked<'a> {
    sql: String,
    /// The parameter of each of PostgreSQL's markers.
    names: Vec<&'a str>,
    /// For each marker, its bytes in `sql` and those that it replaced.
    replaced: Vec<(Range<usize>, Range<usize>)>,
}

impl<'a> Marked<'a> {
    fn new(scanned: &Scanned<'a>, driver: Driver) -> Self {
        let mut marked = Self { sql: String::new(), names: Vec::new(), replaced: Vec::new() };
        let mut at = 0;
        for hole in &scanned.holes {
            let is_cast = scanned.text[hole.range.end..].trim_start().starts_with("::");
            let (range, marker) = match (&hole.role, driver) {
                // PostgreSQL refuses `$1 IS NULL OR a = $1`, since the first use gives no type.
                (Role::NullTest, Driver::Postgres) if !is_cast => (&hole.range, " NULL".to_owned()),
                (Role::List { whole, negated }, Driver::Postgres) => (
                    whole,
                    format!("{}(${})", if *negated { "<> ALL" } else { "= ANY" }, marked.number(hole.name)),
                ),
                (_, Driver::Postgres) => (&hole.range, format!(" ${}", marked.number(hole.name))),
                _ => (&hole.range, "?".to_owned()),
            };
            marked.sql += &scanned.text[std::mem::replace(&mut at, range.end)..range.start];
            marked.replaced.push((marked.sql.len()..marked.sql.len() + marker.len(), range.clone()));
            marked.sql += &marker;
        }
        marked.sql += &scanned.text[at..];
        marked
    }

    fn number(&mut self, name: &'a str) -> usize {
        if !self.names.contains(&name) {
            self.names.push(name);
        }
        self.names.iter().take_while(|earlier| **earlier != name).count() + 1
    }

    /// The server's complaint, in the terms of the statement as it was written.
    fn fault(
        &self,
        tokens: &[Token],
        mut message: String,
        offset: Option<usize>,
        hint: Option<String>,
    ) -> SqlFault {
        let mut range = offset.and_then(|offset| {
            let offset = match self.replaced.iter().rfind(|(marker, _)| marker.start <= offset) {
                Some((marker, original)) if offset < marker.end => original.start,
                Some((marker, original)) => original.end + offset - marker.end,
                None => offset,
            };
            let at = tokens.iter().position(|token| token.range().end > offset).unwrap_or(tokens.len() - 1);
            extent(&tokens[at..at + path_length(&tokens[at..]).max(1)])
        });
        let mut help = hint;
        for (index, name) in self.names.iter().enumerate().rev() {
            let marker = format!("${}", index + 1);
            if message.contains(&marker) {
                message = message.replace(&marker, &format!("`:{name}`"));
                let uses = |token: &&Token| token.class == Class::Param && token.name() == *name;
                range = range.or_else(|| tokens.iter().find(uses).map(Token::range));
                let in_interval = tokens.windows(2).any(|pair| pair[0].is("INTERVAL") && uses(&&pair[1]));
                help = help.or(Some(match (message.starts_with("syntax error"), in_interval) {
                    (true, true) => format!(
                        "`interval` takes only a constant; write `:{name}::integer * interval '1 day'`"
                    ),
                    (true, false) => "a parameter can stand only where a value can".to_owned(),
                    (false, _) => suggest_cast(name, "text"),
                }));
            }
        }
        // PostgreSQL gives an operand the type of the other one: in `current_date - :n`, a date.
        if !self.names.is_empty() && (message.starts_with("operator ") || message.contains(" is of type ")) {
            let is_bare = |at: &usize| {
                tokens[*at].class == Class::Param && !tokens.get(at + 1).is_some_and(|next| next.is("::"))
            };
            if let Some(at) = (0..tokens.len()).filter(is_bare).find(|at| is_operand(tokens, *at)) {
                let name = tokens[at].name();
                help = Some(suggest_cast(name, "integer") + &format!(" or `:{name}::interval`"));
            }
        }
        let range = range.or_else(|| quoted_name(tokens, &message));
        SqlFault { message, range, help }
    }
}

fn suggest_cast(name: &str, ty: &str) -> String {
    format!("the server does not see `params`, so say its type with a cast, such as `:{name}::{ty}`")
}

/// Where the statement has the name that a message without a position quotes, as in "Unknown column 't.a'".
fn quoted_name(tokens: &[Token], message: &str) -> Option<Range<usize>> {
    let quoted = message.split(['\'', '"', '`']).nth(1);
    let path: Vec<_> =
        quoted.or_else(|| message.split(' ').find(|word| word.contains('.')))?.split('.').collect();
    // The server puts the database's name before a table's or a function's.
    (0..path.len()).find_map(|skipped| {
        let path = &path[skipped..];
        let spells = |window: &&[Token]| {
            window
                .iter()
                .step_by(2)
                .zip(path)
                .all(|(token, name)| token.is_name() && token.name().eq_ignore_ascii_case(name))
        };
        let length = 2 * path.len() - 1;
        let unqualified =
            tokens.windows(length + 1).filter(|window| !window[0].is(".")).map(|window| &window[1..]);
        unqualified.chain(tokens.windows(length)).find(spells).and_then(extent)
    })
}
