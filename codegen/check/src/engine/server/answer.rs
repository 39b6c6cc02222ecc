//! Asks a server all that the lock file records about one statement.

use std::collections::{BTreeMap, HashSet};

use toolwright_plan::{self as plan, Rendered};

use super::{
    Hints, Insight, PreparedStatement, Refusal, Relations, SentStatement, Server, derived,
    left_out, scales,
};
use crate::engine;
use crate::engine::analysis::RelationAccess;
use crate::engine::lock::{Answer, LockedColumn, LockedParam, LockedValue};
use crate::engine::shape::Shape;
use crate::sql::lexer::Token;
use crate::sql::{reach, verb};

/// What `server` says of a statement. Any casts that its parameters need are left in `sent`.
pub(super) fn of_statement(
    server: &mut dyn Server,
    sent: &mut SentStatement,
) -> Result<Answer, Refusal> {
    let engine = server.engine();
    let mut prepared = engine.describe(server, sent)?;
    let (hints, tokens) = (sent.hints(), &sent.tokens[..]);

    server.plan(&sent.rendered.text, sent.rendered.binds.len())?;
    check_emptied_tables(server, &hints)?;
    let left_out = left_out::find(server, &hints)?;

    let mut params = engine.params(server, sent, &mut prepared)?;
    scales::find(server, engine, tokens, &mut params)?;

    let insight = match server.insight(&sent.rendered.text)? {
        Some(insight) => insight,
        None => Insight {
            never_null: derived::never_null(server, &hints, &prepared)?,
            ..Insight::default()
        },
    };
    mark_needed_values(sent, &insight, &mut params);
    let read_only = verb::write(tokens).is_none()
        && !tokens[0].is("CALL")
        && !server.may_write(&verb::calls(tokens).collect::<Vec<_>>())?;
    let shapes = shapes(server, sent, &prepared)?;
    let answer = Answer {
        read_only,
        params,
        columns: columns(prepared, &insight, shapes),
        left_out: left_out.names,
        may_be_filled: left_out.may_be_filled,
        given_null: insight.given_null,
        access: access(server, tokens, insight.relations)?,
        from_version_1: false,
    };
    check_conversions(server, sent, &answer)?;
    Ok(answer)
}

/// A server looks for the tables of a `TRUNCATE` or a `REFRESH` only when it runs one, so each is selected from here.
fn check_emptied_tables(server: &mut dyn Server, hints: &Hints) -> Result<(), Refusal> {
    for table in hints.emptied() {
        if let Err(mut refusal) = server.prepare(&format!("SELECT 1 FROM {table}")) {
            // The offset is one in this query, and not in the user's statement.
            if let Refusal::Invalid { offset, .. } = &mut refusal {
                *offset = None;
            }
            return Err(refusal);
        }
    }
    Ok(())
}

/// Marks the parameters whose NULL would be stored in a column that refuses one.
fn mark_needed_values(
    sent: &SentStatement,
    insight: &Insight,
    params: &mut BTreeMap<String, LockedParam>,
) {
    for (index, name) in sent.numbered() {
        // A statement that tests the parameter for NULL has presumably provided for it.
        let mut binds = sent.rendered.binds.iter();
        let is_tested = binds
            .any(|bind| bind.role == plan::BindRole::Presence && sent.names[bind.param] == name);
        if let Some(param) = params.get_mut(name) {
            param.needs_value =
                (param.needs_value || insight.need_values.contains(&index)) && !is_tested;
        }
    }
}

/// For each column, its shape if that is wanted. A declared shape has nothing to be checked against in stored JSON.
fn shapes(
    server: &mut dyn Server,
    sent: &SentStatement,
    prepared: &PreparedStatement,
) -> Result<Vec<Option<Shape<LockedValue>>>, Refusal> {
    let mut shapes = Vec::new();
    for (index, column) in prepared.columns.iter().enumerate() {
        let mut wanted = sent.question().shapes.iter();
        shapes.push(match wanted.find(|wanted| wanted.column == column.name) {
            Some(wanted) => Some(server.shape(sent, prepared, index)?)
                .filter(|shape| wanted.is_required || shape.form.is_built()),
            None => None,
        });
    }
    Ok(shapes)
}

fn columns(
    prepared: PreparedStatement,
    insight: &Insight,
    shapes: Vec<Option<Shape<LockedValue>>>,
) -> Vec<LockedColumn> {
    let mut columns = Vec::new();
    for (index, (column, shape)) in prepared.columns.into_iter().zip(shapes).enumerate() {
        let origin = column.origin.as_ref();
        columns.push(LockedColumn {
            not_null: insight.never_null.get(index) == Some(&true),
            scale: origin.and_then(|origin| origin.scale),
            origin: origin.map(|origin| origin.path()),
            name: column.name,
            ty: column.ty,
            shape,
        });
    }
    columns
}

/// What a statement uses. `in_tree` is exact; without it, the server says which of the statement's names are relations.
fn access(
    server: &mut dyn Server,
    tokens: &[Token],
    in_tree: Option<Relations>,
) -> Result<RelationAccess, Refusal> {
    let mut access = RelationAccess::default();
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

/// Prepares the text that a call will send, if the casts and the outer query make it differ from what was asked about.
fn check_conversions(
    server: &mut dyn Server,
    sent: &SentStatement,
    answer: &Answer,
) -> Result<(), Refusal> {
    let driver = server.driver();
    let casts = answer.casts(driver);
    let mut pieces = sent.pieces(&casts);
    let list = server.engine().select_list(&answer.columns);
    // Two columns of one name are reported later, and more clearly.
    let names: HashSet<_> = answer.columns.iter().map(|column| &column.name).collect();
    if let Some(list) = list.filter(|_| names.len() == answer.columns.len()) {
        pieces = engine::of(Some(driver)).convert_result(pieces, verb::of(&sent.tokens), &list);
    }
    let converted = Rendered::new(&pieces, driver, &|_| 1).text;
    if converted == sent.rendered.text {
        return Ok(());
    }
    match server.prepare(&converted) {
        Err(Refusal::Invalid { message, .. }) => Err(Refusal::Invalid {
            message: format!("the statement has a type that cannot be converted here: {message}"),
            offset: None,
            hint: Some("cast it yourself, as in `column::text` or `:name::text::inet`".to_owned()),
        }),
        other => other.map(drop),
    }
}
