//! Asks a server about one statement, and makes the lock's entry or a fault of what it says.

use std::collections::HashSet;

use toolwright_plan::{self as plan, Driver, Kind, Rendered};

use super::{Asking, Insight, Refusal, Relations, Server, ServerEngine, derived, scales, signed};
use crate::engine;
use crate::engine::analysis::Access;
use crate::engine::lock::{Answer, LockedColumn, LockedType};
use crate::sql::lexer::Token;
use crate::sql::outline::same;
use crate::sql::{SqlFault, reach, verb};

/// A statement to ask a server about.
#[derive(Clone, Copy, Debug)]
pub struct Question<'a> {
    /// The SQL, with `:name` parameters and no choices.
    pub text: &'a str,
    /// The role that the plan gives each of those parameters, in order.
    pub roles: &'a [plan::Role],
    /// The parameters that have a type under `params`.
    pub declared: &'a [(String, Kind)],
}

/// What `server` says of a statement. The outer error is a lost connection.
pub fn ask(
    server: &mut dyn Server,
    driver: Driver,
    question: Question,
) -> Result<Result<Answer, SqlFault>, String> {
    let engine = super::of(driver).ok_or_else(|| format!("{driver} is no server"))?;
    let mut asking = match Asking::new(question, driver) {
        Ok(asking) => asking,
        Err(fault) => return Ok(Err(fault)),
    };
    match answer(server, engine, &mut asking) {
        Ok(answer) => Ok(Ok(answer)),
        Err(Refusal::Lost(why)) => Err(why),
        Err(Refusal::Invalid {
            message,
            offset,
            hint,
        }) => {
            let fault = asking.fault(message, offset, hint);
            Ok(Err(SqlFault {
                message: signed(fault.message, server),
                ..fault
            }))
        }
    }
}

/// What may keep a valid statement from doing its work under a datasource's `settings`.
pub fn access_warnings(
    server: &mut dyn Server,
    driver: Driver,
    question: Question,
    answer: &Answer,
    settings: &[(String, plan::Setting)],
) -> Result<Vec<String>, String> {
    let Ok(mut asking) = Asking::new(question, driver) else {
        return Ok(Vec::new());
    };
    asking.cast(&answer.casts(driver));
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
        let Some(found) = prepared.columns.pop() else {
            return Ok(None);
        };
        Ok(match found.origin {
            Some(origin) => {
                let column = format!("{}.{}", origin.table, origin.column);
                Some(LockedType::of_column(
                    column,
                    found.ty.values,
                    &server.references()?,
                ))
            }
            None if found.ty.values.is_empty() => None,
            None => Some(LockedType {
                values: found.ty.values,
                columns: Vec::new(),
            }),
        })
    });
    match described {
        Err(Refusal::Lost(why)) => Err(why),
        described => Ok(described.unwrap_or_default()),
    }
}

fn answer(
    server: &mut dyn Server,
    engine: &dyn ServerEngine,
    asking: &mut Asking,
) -> Result<Answer, Refusal> {
    let mut prepared = engine.describe(server, asking)?;
    let (hints, tokens) = (asking.hints(), &asking.tokens[..]);

    server.plan(&asking.rendered.text, asking.rendered.binds.len())?;
    for table in hints.emptied() {
        server
            .prepare(&format!("SELECT 1 FROM {table}"))
            .map_err(|refusal| match refusal {
                Refusal::Invalid { message, hint, .. } => Refusal::Invalid {
                    message,
                    offset: None,
                    hint,
                },
                lost => lost,
            })?;
    }
    let mut left_out = Vec::new();
    if let Some((table, given)) = hints.inserted_columns() {
        left_out = server.required_columns(&table)?;
        left_out.retain(|name| !given.iter().any(|given| same(given, name)));
    }

    let mut params = engine.params(server, asking, &mut prepared)?;
    scales::find(server, engine, tokens, &mut params)?;

    let insight = match server.insight(&asking.rendered.text)? {
        Some(insight) => insight,
        None => Insight {
            never_null: derived::never_null(server, &hints, &prepared)?,
            ..Insight::default()
        },
    };
    for (index, name) in asking.numbered() {
        // A statement that tests the parameter for NULL has presumably provided for it.
        let is_tested = asking
            .rendered
            .binds
            .iter()
            .any(|bind| bind.role == plan::Role::Presence && asking.names[bind.param] == name);
        if let Some(param) = params.get_mut(name) {
            param.needs_value = insight.need_values.contains(&index) && !is_tested;
        }
    }
    let columns = prepared
        .columns
        .into_iter()
        .enumerate()
        .map(|(index, column)| LockedColumn {
            not_null: insight.never_null.get(index) == Some(&true),
            scale: column.origin.as_ref().and_then(|origin| origin.scale),
            origin: column
                .origin
                .map(|origin| format!("{}.{}", origin.table, origin.column)),
            name: column.name,
            ty: column.ty,
        });
    let read_only = verb::write(tokens).is_none()
        && !tokens[0].is("CALL")
        && !server.may_write(&verb::calls(tokens).collect::<Vec<_>>())?;
    let answer = Answer {
        read_only,
        params,
        columns: columns.collect(),
        left_out,
        given_null: insight.given_null,
        access: access(server, tokens, insight.relations)?,
        from_version_1: false,
    };
    check_conversions(server, engine, asking, &answer)?;
    Ok(answer)
}

/// What a statement uses. `in_tree` is exact; without it, the server says which of the statement's names are relations.
fn access(
    server: &mut dyn Server,
    tokens: &[Token],
    in_tree: Option<Relations>,
) -> Result<Access, Refusal> {
    let mut access = Access::default();
    let mut reach = reach::of(tokens);
    if let Some(Relations { used, written }) = in_tree {
        let used: Vec<_> = used.into_iter().collect();
        reach::narrow(&mut reach, &used);
        (access.relations, access.writes) = (Some(used), Some(written.into_iter().collect()));
    }
    if let Some(found) = server.follow(&reach)? {
        access
            .relations
            .get_or_insert_with(|| found.relations.into_iter().collect());
        access.leaks = found.leaks.into_iter().collect();
        access.definer_functions = found.definer_functions.into_iter().collect();
    }
    Ok(access)
}

/// Prepares the text that a call will send, where its casts and its outer query make that another one.
fn check_conversions(
    server: &mut dyn Server,
    engine: &dyn ServerEngine,
    asking: &mut Asking,
    answer: &Answer,
) -> Result<(), Refusal> {
    let (driver, asked) = (asking.driver, asking.rendered.text.clone());
    let casts = answer.casts(driver);
    let mut pieces = asking.pieces(&casts);
    let list = engine.select_list(&answer.columns);
    // Two columns of one name are reported later, and more clearly.
    let names: HashSet<_> = answer.columns.iter().map(|column| &column.name).collect();
    if let Some(list) = list.filter(|_| names.len() == answer.columns.len()) {
        pieces = engine::of(Some(driver)).convert_result(pieces, verb::of(&asking.tokens), &list);
    }
    let sent = Rendered::new(&pieces, driver, &|_| 1).text;
    if sent == asked {
        return Ok(());
    }
    match server.prepare(&sent) {
        Err(Refusal::Invalid { message, .. }) => Err(Refusal::Invalid {
            message: format!("the statement has a type that cannot be converted here: {message}"),
            offset: None,
            hint: Some("cast it yourself, as in `column::text` or `:name::text::inet`".to_owned()),
        }),
        other => other.map(drop),
    }
}
