//! Binds a statement's arguments as the server wants them, and runs it.

use std::borrow::Cow;

use sqlx::postgres::{PgArguments, PgConnection, PgQueryResult, PgRow, PgStatement, PgTypeInfo};
use sqlx::query::Query;
use sqlx::{
    Arguments, AssertSqlSafe, Column, Connection, Either, Executor, Postgres, Row, SqlSafeStr, Statement,
};
use toolwright_plan::{BoundPart, Kind, Rendered, Role, Verb};

use super::{decode, encode, literal, pooler, session};
use crate::source::sql::request::Request;
use crate::source::sql::server::{Fault, Gathered, Link, Mode, gather};
use crate::value::Datum;
use crate::{Error, Result};

/// What a prepared statement fails with once a column has another type: its result has changed, or the types that
/// its parameters were given find no operator, no cast or several.
const STALE: [&str; 5] = ["0A000", "42883", "42804", "42846", "42725"];

const NEGATIVE_LIMIT: &str = "2201W";

pub(super) async fn execute(
    link: Link<'_, Postgres>,
    request: &Request,
    rendered: &Rendered,
    mode: Mode,
) -> Result<Gathered, Fault> {
    let is_guarded = mode == Mode::Guarded && link.session.is_guarded;
    let text = match request.rows_to_fetch() {
        // A function could have made the session writable again. The limit is worked out before any row is.
        Some(rows) if is_guarded => Cow::Owned(format!(
            "SELECT * FROM ({}) AS toolwright_rows \
             LIMIT CASE pg_catalog.current_setting('transaction_read_only') WHEN 'on' THEN {rows} ELSE -1 END",
            rendered.text
        )),
        // The protocol cannot stop a result short, other than by giving up the connection.
        Some(rows) if request.statement.sql.verb == Verb::Query && !mode.writes() => {
            Cow::Owned(format!("SELECT * FROM ({}) AS toolwright_rows LIMIT {rows}", rendered.text))
        }
        _ => Cow::Borrowed(rendered.text.as_str()),
    };
    if link.session.is_pooled {
        return Box::pin(pooler::execute(link, request, rendered, &text, mode)).await;
    }
    let connection = link.connection;
    // From the connection's cache, after the first time.
    let mut statement = connection.prepare(AssertSqlSafe(&*text).into_sql_str()).await?;
    let values = match arguments(request, rendered, parameters_of(&statement)) {
        Ok(values) => values,
        // The argument may fit a column that has been widened since the statement was prepared.
        Err(_) => {
            connection.clear_cached_statements().await?;
            statement = connection.prepare(statement.into_sql()).await?;
            arguments(request, rendered, parameters_of(&statement))?
        }
    };
    request.set_may_be_applied(mode == Mode::Procedure);
    // By its text, since sqlx keeps the old columns of a statement that it is handed when the table has changed.
    match fetch(connection, sqlx::query_with(statement.into_sql(), values), request, mode).await {
        Err(error) if is_guarded && super::has_code(&error, &[NEGATIVE_LIMIT]) => {
            session::guard(Link { connection, ..link }, true).await?;
            Err(Fault::Stale(error))
        }
        Err(error) if super::has_code(&error, &STALE) => {
            connection.clear_cached_statements().await?;
            Err(Fault::Stale(error))
        }
        gathered => Ok(gathered?),
    }
}

pub(super) fn parameters_of(statement: &PgStatement) -> &[PgTypeInfo] {
    statement.parameters().and_then(Either::left).unwrap_or_default()
}

pub(super) fn arguments(request: &Request, rendered: &Rendered, types: &[PgTypeInfo]) -> Result<PgArguments> {
    if types.len() != rendered.binds.len() {
        return Err(Error::failed("the statement has `$n` markers of its own; write `:name`"));
    }
    let mut arguments = PgArguments::default();
    for (bind, info) in rendered.binds.iter().zip(types) {
        let mut argument = request.argument(*bind);
        let (list, list_type, text);
        if bind.part == BoundPart::ArrayOfOne {
            list = Datum::List(vec![argument.datum.clone()]);
            list_type = Kind::array(argument.ty.clone()).into();
            (argument.datum, argument.ty) = (&list, &list_type);
        }
        if bind.role == Role::Literal {
            text = literal::text_form(argument.datum, argument.ty).map_or(Datum::Null, Datum::Text);
            argument.datum = &text;
        }
        let encoded = encode::Encoded::new(&argument, info)?;
        arguments.add(encoded).map_err(|error| argument.refused(error))?;
    }
    Ok(arguments)
}

pub(super) async fn fetch(
    connection: &mut PgConnection,
    query: Query<'_, Postgres, PgArguments>,
    request: &Request,
    mode: Mode,
) -> sqlx::Result<Gathered> {
    let read = |row: &PgRow, index: usize, room: usize| {
        let value = row.try_get_raw(index).map_err(|error| error.to_string())?;
        // Only NULL has no bytes.
        let Ok(bytes) = value.as_bytes() else { return Ok(Datum::Null) };
        decode::within(room, bytes, row.columns()[index].type_info())
    };
    gather(connection.fetch_many(query), request, mode.writes(), PgQueryResult::rows_affected, read).await
}
