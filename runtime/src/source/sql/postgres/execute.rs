//! Binds a statement's arguments as the server wants them, and runs it.

use futures_util::FutureExt;
use sqlx::postgres::{PgArguments, PgConnection, PgQueryResult, PgRow, PgStatement, PgTypeInfo};
use sqlx::query::Query;
use sqlx::{
    Arguments, AssertSqlSafe, Column, Connection, Either, Executor, Postgres, Row, SqlSafeStr,
    Statement,
};
use toolwright_plan::{BindRole, BoundPart, Kind, Rendered, Verb};

use super::encode::Encoded;
use super::prepared::{Limit, are_all_kept};
use super::{cursor, decode, literal, pooler, session};
use crate::source::sql::request::{Argument, Request};
use crate::source::sql::rows::Unreadable;
use crate::source::sql::server::{Fault, Gathered, Link, Mode, gather};
use crate::value::Datum;
use crate::{Error, Result};

/// What a prepared statement fails with once a column has another type: its result has changed, or the types that
/// its parameters were given find no operator, no cast or several.
const STALE: [&str; 5] = ["0A000", "42883", "42804", "42846", "42725"];

const NEGATIVE_LIMIT: &str = "2201W";

pub(super) async fn execute(
    mut link: Link<'_, Postgres>,
    request: &Request,
    rendered: &Rendered,
    mode: Mode,
) -> Result<Gathered, Fault> {
    let limit = match request.rows_to_fetch() {
        Some(rows) if mode == Mode::Guarded && link.session.is_guarded => {
            Limit::RowsIfReadOnly(rows)
        }
        Some(rows) if request.statement.sql.verb == Verb::Query && !mode.writes() => {
            Limit::Rows(rows)
        }
        _ => Limit::None,
    };
    if link.session.is_pooled {
        return Box::pin(pooler::execute(link, request, rendered, limit, mode)).await;
    }
    let known = link
        .session
        .prepared
        .get(&rendered.text, limit)
        .filter(|_| are_all_kept(&link));
    let query = match known.and_then(|statement| bind(statement, request, rendered).ok()) {
        Some(query) => query,
        None => Box::pin(prepare(link.reborrow(), request, rendered, limit)).await?,
    };
    request.set_may_be_applied(mode == Mode::Procedure);
    match fetch(link.connection, query, request, mode).await {
        Ok(gathered) => Ok(gathered),
        Err(error) => Box::pin(recover(link, error, limit)).await,
    }
}

type Bound = Query<'static, Postgres, PgArguments>;

/// By its text, since sqlx keeps the old columns of a statement that it is handed when the table has changed.
fn bind(statement: &PgStatement, request: &Request, rendered: &Rendered) -> Result<Bound> {
    Ok(sqlx::query_with(
        statement.sql().clone(),
        arguments(request, rendered, parameters_of(statement))?,
    ))
}

async fn prepare(
    link: Link<'_, Postgres>,
    request: &Request,
    rendered: &Rendered,
    limit: Limit,
) -> Result<Bound, Fault> {
    let mut statement = link
        .connection
        .prepare(AssertSqlSafe(limit.around(&rendered.text)).into_sql_str())
        .await?;
    let query = if let Ok(query) = bind(&statement, request, rendered) {
        query
    } else {
        // The argument may fit a column that has been widened since the statement was prepared.
        link.session.prepared.clear();
        link.connection.clear_cached_statements().await?;
        statement = link.connection.prepare(statement.into_sql()).await?;
        bind(&statement, request, rendered)?
    };
    if are_all_kept(&link) {
        link.session
            .prepared
            .insert(&rendered.text, limit, statement);
    }
    Ok(query)
}

/// Mends what `error` shows to be out of date, so that another try can work.
async fn recover(
    link: Link<'_, Postgres>,
    error: sqlx::Error,
    limit: Limit,
) -> Result<Gathered, Fault> {
    // sqlx drops a statement on some errors.
    link.session.prepared.clear();
    if matches!(limit, Limit::RowsIfReadOnly(_)) && super::has_code(&error, &[NEGATIVE_LIMIT]) {
        session::guard(link, true).await?;
    } else if super::has_code(&error, &STALE) || names_dropped_type(&error) {
        link.connection.clear_cached_statements().await?;
    } else {
        return Err(error.into());
    }
    Err(Fault::Stale(error))
}

/// A prepared statement keeps its parameters' types, even one that has been dropped and made anew. There is no code for that.
fn names_dropped_type(error: &sqlx::Error) -> bool {
    error
        .as_database_error()
        .is_some_and(|error| error.message().starts_with("cache lookup failed for type"))
}

pub(super) fn parameters_of(statement: &PgStatement) -> &[PgTypeInfo] {
    statement
        .parameters()
        .and_then(Either::left)
        .unwrap_or_default()
}

pub(super) fn arguments(
    request: &Request,
    rendered: &Rendered,
    types: &[PgTypeInfo],
) -> Result<PgArguments> {
    if types.len() != rendered.binds.len() {
        return Err(Error::failed(
            "the statement has `$n` markers of its own; write `:name`",
        ));
    }
    encode_each(request, rendered, |index, argument| {
        Encoded::new(argument, &types[index])
    })
}

/// `encode` gets the index of each marker, and the value for it.
pub(super) fn encode_each(
    request: &Request,
    rendered: &Rendered,
    encode: impl Fn(usize, &Argument) -> Result<Encoded>,
) -> Result<PgArguments> {
    let mut arguments = PgArguments::default();
    for (index, bind) in rendered.binds.iter().enumerate() {
        let mut argument = request.argument(*bind);
        let (list, list_type, text);
        if bind.part == BoundPart::ArrayOfOne {
            list = Datum::List(vec![argument.datum.clone()]);
            list_type = Kind::array(argument.ty.clone()).into();
            (argument.datum, argument.ty) = (&list, &list_type);
        }
        if bind.role == BindRole::Literal {
            text = literal::text_form(argument.datum, argument.ty).map_or(Datum::Null, Datum::Text);
            argument.datum = &text;
        }
        let encoded = encode(index, &argument)?;
        arguments
            .add(encoded)
            .map_err(|error| argument.refused(error))?;
    }
    Ok(arguments)
}

pub(super) fn fetch<'a>(
    connection: &'a mut PgConnection,
    query: Query<'a, Postgres, PgArguments>,
    request: &'a Request,
    mode: Mode,
) -> impl Future<Output = sqlx::Result<Gathered>> {
    if request.is_stream() {
        return Box::pin(cursor::stream(connection, query, request)).left_future();
    }
    gather(
        connection.fetch_many(query),
        request,
        mode.writes(),
        PgQueryResult::rows_affected,
        read,
    )
    .right_future()
}

/// The value at `index`, if it fits in `room` bytes.
#[inline]
pub(super) fn read(row: &PgRow, index: usize, room: usize) -> Result<Datum, Unreadable> {
    let value = row.try_get_raw(index).map_err(|error| error.to_string())?;
    // Only NULL has no bytes.
    let Ok(bytes) = value.as_bytes() else {
        return Ok(Datum::Null);
    };
    decode::within(room, bytes, row.columns()[index].type_info())
}
