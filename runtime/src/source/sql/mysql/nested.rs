//! The columns of a statement that builds JSON.

use sqlx::mysql::{MySqlConnection, MySqlRow};
use sqlx::{Column, Executor, Row};
use toolwright_plan::{Driver, Kind, Statement, Type};

use crate::source::sql::nested::NestedReader;
use crate::source::sql::rows::Unreadable;
use crate::value::Datum;

/// The warning that a function has given NULL in place of a result beyond `max_allowed_packet`.
const RESULT_TOO_LARGE: u32 = 1301;

/// Whether the NULL that the server gives for too large an object could pass for a value.
pub(super) fn has_optional_object(sql: &Statement) -> bool {
    let is_optional = |ty: &Type| ty.nullable && matches!(ty.kind, Kind::Object(_));
    let mut columns = sql.columns.iter().flatten();
    sql.nested.is_some() && columns.any(|field| field.ty.has(is_optional))
}

/// Whether the last statement has given such a NULL.
pub(super) async fn has_dropped_json(connection: &mut MySqlConnection) -> sqlx::Result<bool> {
    // Its own limit overrides `sql_select_limit`.
    for warning in connection.fetch_all("SHOW WARNINGS LIMIT 65535").await? {
        if warning.try_get_unchecked::<u32, _>(1)? == RESULT_TOO_LARGE {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The value at `index`, if that column is nested and not NULL.
/// The session's zone is `offset` seconds east of UTC.
pub(super) fn decode(
    row: &MySqlRow,
    index: usize,
    sql: &Statement,
    offset: i32,
    room: usize,
) -> Result<Option<Datum>, Unreadable> {
    let Ok(bytes @ [b'[' | b'{', ..]) = row.try_get_unchecked::<&[u8], _>(index) else {
        return Ok(None);
    };
    if bytes.len() > room {
        return Err(Unreadable::TooLarge);
    }
    // By its name, since `*` may have brought in further columns.
    let (planned, name) = (
        sql.columns.as_deref().unwrap_or_default(),
        row.column(index).name(),
    );
    let mut nested = sql.nested.iter().flat_map(|nested| &nested.columns);
    let Some(field) = nested.find_map(|at| planned.get(*at).filter(|field| field.name == name))
    else {
        return Ok(None);
    };
    // MariaDB's aggregate keeps the bytes of a `latin1` column.
    let json = String::from_utf8(bytes.to_vec()).map_err(|_| {
        "text that is not UTF-8; write `CONVERT(.. USING utf8mb4)` around each value of another character set".to_owned()
    })?;
    let reader = NestedReader {
        driver: Driver::Mysql,
        offset,
    };
    Ok(Some(reader.column(Datum::Text(json), &field.ty)?))
}
