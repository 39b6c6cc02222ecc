//! Asks a server about one statement, and makes the lock's entry or a fault of what it says.

use std::ops::Range;

use toolwright_plan::{self as plan, Driver, Rendered};

use super::hints::Hints;
use super::nulls::Nulls;
use super::outline::{extent, path_length, same, selected};
use super::params::is_operand;
use super::{Prepared, Refusal, Server, ServerEngine};
use crate::analysis::SqlFault;
use crate::lock::{Answer, LockedColumn, LockedType};
use crate::sql::lexer::{Class, Token, tokens};
use crate::sql::placeholders::statement;
use crate::sql::{engine, verb};

/// A statement to ask a server about.
#[derive(Clone, Copy, Debug)]
pub struct Question<'a> {
    /// The SQL, with `:name` parameters and no choices.
    pub text: &'a str,
    /// The role that the plan gives each of those parameters, in order.
    pub roles: &'a [plan::Role],
}

/// What `server` says of a statement. The outer error is a lost connection.
pub fn ask(
    server: &mut dyn Server,
    driver: Driver,
    question: Question,
) -> Result<Result<Answer, SqlFault>, String> {
    let engine = super::of(driver).ok_or_else(|| format!("{driver} is no server"))?;
    let asking = match Asking::new(question.text, question.roles, driver) {
        Ok(asking) => asking,
        Err(fault) => return Ok(Err(fault)),
    };
    match answer(server, engine, &asking) {
        Ok(answer) => Ok(Ok(answer)),
        Err(Refusal::Lost(why)) => Err(why),
        Err(Refusal::Invalid { message, offset, hint }) => Ok(Err(asking.fault(message, offset, hint))),
    }
}

/// What may keep a valid statement from doing its work under a datasource's `settings`.
pub fn access_warnings(
    server: &mut dyn Server,
    driver: Driver,
    question: Question,
    settings: &[(String, plan::Setting)],
) -> Result<Vec<String>, String> {
    let Ok(asking) = Asking::new(question.text, question.roles, driver) else { return Ok(Vec::new()) };
    match server.access_warnings(&asking.rendered.text, asking.rendered.binds.len(), settings) {
        Err(Refusal::Lost(why)) => Err(why),
        warnings => Ok(warnings.unwrap_or_default()),
    }
}

/// What `server` says of a key under `types`: an enum or a `table.column`. `None` if it has neither.
pub fn describe_type(
    server: &mut dyn Server,
    driver: Driver,
    key: &str,
) -> Result<Option<LockedType>, String> {
    let engine = super::of(driver).ok_or_else(|| format!("{driver} is no server"))?;
    let query = match key.rsplit_once('.') {
        Some((table, column)) => {
            let table: Vec<_> = table.split('.').map(|name| engine.quoted(name)).collect();
            format!("SELECT {} FROM {}", engine.quoted(column), table.join("."))
        }
        None => format!("SELECT CAST(NULL AS {})", engine.quoted(key)),
    };
    let described = server.prepare(&query).and_then(|mut prepared| {
        let Some(found) = prepared.columns.pop() else { return Ok(None) };
        Ok(match found.origin {
            Some(origin) => {
                let column = format!("{}.{}", origin.table, origin.column);
                Some(LockedType::of_column(column, found.ty.values, &server.references()?))
            }
            None if found.ty.values.is_empty() => None,
            None => Some(LockedType { values: found.ty.values, columns: Vec::new() }),
        })
    });
    match described {
        Err(Refusal::Lost(why)) => Err(why),
        described => Ok(described.unwrap_or_default()),
    }
}

fn answer(server: &mut dyn Server, engine: &dyn ServerEngine, asking: &Asking) -> Result<Answer, Refusal> {
    let (hints, tokens) = (asking.hints(), &asking.tokens[..]);
    let mut prepared = asking.describe(server)?;

    server.plan(&asking.rendered.text, prepared.params.len())?;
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

    let params = engine.params(server, asking, &mut prepared)?;

    let nulls = Nulls::new(tokens, &server.transparent_views()?);
    let items = selected(tokens, prepared.columns.len());
    let columns = prepared.columns.into_iter().zip(items).map(|(column, item)| LockedColumn {
        not_null: nulls.never(item, column.origin.as_ref()),
        origin: column.origin.map(|origin| format!("{}.{}", origin.table, origin.column)),
        name: column.name,
        ty: column.ty,
    });
    let read_only = verb::write(tokens).is_none()
        && !tokens[0].is("CALL")
        && !server.may_write(&verb::calls(tokens).collect::<Vec<_>>())?;
    Ok(Answer { read_only, params, columns: columns.collect(), left_out })
}

/// A statement as it was written, and as a call will send it.
pub(crate) struct Asking<'a> {
    question: Question<'a>,
    tokens: Vec<Token<'a>>,
    rendered: Rendered,
    /// The parameters, by the index that `rendered` has for them.
    names: Vec<&'a str>,
    /// The written bytes that each of the placeholders of `rendered` stands for.
    replaced: Vec<Range<usize>>,
    has_numbered_markers: bool,
}

impl<'a> Asking<'a> {
    pub fn new(text: &'a str, roles: &'a [plan::Role], driver: Driver) -> Result<Self, SqlFault> {
        let scanned = statement(text, Some(driver))?;
        let names: Vec<_> = scanned.holes.iter().map(|hole| hole.name).collect();
        let pieces = scanned.cut(|index, hole| {
            let param = names.iter().position(|name| *name == hole.name).unwrap_or(index);
            vec![hole.piece(param, roles[index], false)]
        });
        Ok(Self {
            question: Question { text, roles },
            tokens: tokens(text, Some(driver))?,
            // Each list has one item.
            rendered: Rendered::new(&pieces, driver, &|_| 1),
            replaced: scanned.holes.iter().map(|hole| hole.extent()).collect(),
            names,
            has_numbered_markers: engine::of(Some(driver)).syntax().postgres_forms,
        })
    }

    pub fn hints(&self) -> Hints<'_, 'a> {
        Hints { text: self.question.text, tokens: &self.tokens }
    }

    pub fn roles(&self) -> &'a [plan::Role] {
        self.question.roles
    }

    /// Each `$n` that stands for a value, as its index and its parameter.
    pub fn numbered(&self) -> impl DoubleEndedIterator<Item = (usize, &'a str)> {
        let binds = self.rendered.binds.iter().enumerate();
        let values = binds.filter(|(_, bind)| self.has_numbered_markers && bind.role != plan::Role::Presence);
        values.map(|(index, bind)| (index, self.names[bind.param]))
    }

    pub fn describe(&self, server: &mut dyn Server) -> Result<Prepared, Refusal> {
        let mut prepared = server.prepare(&self.rendered.text)?;
        if let Some(query) = self.hints().returning().filter(|_| prepared.columns.is_empty()) {
            prepared.columns = server.prepare(&query)?.columns;
        }
        Ok(prepared)
    }

    /// The server's complaint, in the terms of the statement as it was written.
    fn fault(&self, mut message: String, offset: Option<usize>, hint: Option<String>) -> SqlFault {
        let tokens = &self.tokens[..];
        let mut range = offset.and_then(|offset| {
            let offset = match self
                .rendered
                .placeholders
                .iter()
                .zip(&self.replaced)
                .rfind(|(marker, _)| marker.start <= offset)
            {
                Some((marker, original)) if offset < marker.end => original.start,
                Some((marker, original)) => original.end + offset - marker.end,
                None => offset,
            };
            let at = tokens.iter().position(|token| token.range().end > offset).unwrap_or(tokens.len() - 1);
            extent(&tokens[at..at + path_length(&tokens[at..]).max(1)])
        });
        let mut help = hint;
        for (index, name) in self.numbered().rev() {
            let marker = format!("${}", index + 1);
            if message.contains(&marker) {
                message = message.replace(&marker, &format!("`:{name}`"));
                let uses = |token: &&Token| token.class == Class::Param && token.name() == name;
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
        if self.numbered().next().is_some()
            && (message.starts_with("operator ") || message.contains(" is of type "))
        {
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
