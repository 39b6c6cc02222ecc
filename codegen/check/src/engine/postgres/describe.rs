//! Prepares a statement, and looks up the types and columns that the server gives by number.

use serde::Deserialize;
use toolwright_plan::{Driver, Piece, Rendered, Verb};

use super::link::{Described, DescribedColumn, PostgresLink};
use super::refusal::refusal;
use super::session::PostgresSession;
use super::{convert, fetch_tree};
use crate::engine::lock::{ServerField, ServerType};
use crate::engine::server::{
    ColumnOrigin, LinkError, PreparedColumn, PreparedStatement, Refusal, lost,
};

/// The statements that the driver has left prepared with this text, each as what removes it.
const LEFT_PREPARED: &str = "SELECT 'DEALLOCATE ' || quote_ident(name) FROM pg_prepared_statements WHERE statement = $1::text AND NOT from_sql";

const TYPE: &str = "\
    SELECT format_type(oid, NULL) AS name, typname AS bare, typbasetype::int8 AS base,
           CASE typcategory WHEN 'A' THEN typelem::int8 ELSE 0 END AS item,
           ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = pg_type.oid ORDER BY enumsortorder) AS labels,
           ARRAY(SELECT json_build_array(attname, atttypid::int8) FROM pg_attribute
                 WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped ORDER BY attnum) AS fields
    FROM pg_type WHERE oid = $1::text::oid";

const CATALOG_TYPE: &str = "\
    SELECT nspname || '.' || typname FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace WHERE t.oid = $1::text::oid";

#[derive(Deserialize)]
struct TypeRow {
    name: String,
    bare: String,
    base: u32,
    item: u32,
    labels: Vec<String>,
    fields: Vec<(String, u32)>,
}

/// The types of a statement's markers, and the columns of its result.
pub(super) fn prepare(
    session: &mut PostgresSession,
    sql: &str,
) -> Result<PreparedStatement, Refusal> {
    let described = match session.ask(|link| describe(link, sql)) {
        Ok(Some(described)) => described,
        Ok(None) => describe_by_tree(session, sql)?,
        Err(error) => return Err(refusal(session, sql, error)),
    };
    let mut prepared = PreparedStatement::default();
    for oid in described.params {
        prepared.params.push(server_type(session, oid)?);
        prepared.catalog_types.push(catalog_type(session, oid)?);
    }
    for column in described.columns {
        prepared.columns.push(PreparedColumn {
            name: column.name,
            ty: server_type(session, column.ty)?,
            origin: origin(session, column.origin)?,
        });
    }
    Ok(prepared)
}

fn describe(link: &mut dyn PostgresLink, sql: &str) -> Result<Option<Described>, LinkError> {
    let described = link.describe(sql)?;
    // The driver has prepared the statement by the time it fails to describe it. Behind a pooler that would outlast us.
    if described.is_none() {
        for deallocate in link.query(LEFT_PREPARED, &[sql])? {
            link.execute(&deallocate)?;
        }
    }
    Ok(described)
}

/// Describes a statement that the driver cannot. It is made a common table, whose columns' types are in the parse tree.
fn describe_by_tree(session: &mut PostgresSession, sql: &str) -> Result<Described, Refusal> {
    let pieces = convert::wrap(vec![Piece::Text(sql.to_owned())], Verb::Write, "1");
    let mut wrapped = Rendered::new(&pieces, Driver::Postgres, &|_| 0).text;
    // A write with no `RETURNING` cannot be selected from.
    wrapped.truncate(wrapped.rfind(" FROM ").unwrap_or(wrapped.len()));
    let Some(tree) = fetch_tree::of(session, &wrapped)? else {
        return Err(Refusal::Invalid {
            message: "the statement has a multirange, which this connection cannot describe"
                .to_owned(),
            offset: None,
            hint: Some("cast it to `text`, or give the datasource a `schema`".to_owned()),
        });
    };
    let table = tree.numbered("cteList", tree.list("cteList").len() as i64);
    let query = table.get("ctequery");
    let entries = if query.has("returningList") {
        query.list("returningList")
    } else {
        query.list("targetList")
    };
    // A list of numbers starts with a letter for their kind.
    let types = table.list("ctecoltypes").iter().skip(1);
    let mut columns = Vec::new();
    for (entry, ty) in entries.iter().zip(types) {
        columns.push(DescribedColumn {
            name: entry.word("resname").to_owned(),
            ty: ty.text().parse().unwrap_or(0),
            origin: (
                entry.number("resorigtbl") as u32,
                entry.number("resorigcol") as i16,
            ),
        });
    }
    let params = fetch_tree::parameter_types(session, sql).map_err(lost)?;
    Ok(Described { params, columns })
}

pub(super) fn server_type(session: &mut PostgresSession, oid: u32) -> Result<ServerType, Refusal> {
    if let Some(known) = session.types.get(&oid) {
        return Ok(known.clone());
    }
    let row: Option<TypeRow> = session.rows(TYPE, &[&oid.to_string()])?.pop();
    let row = row.ok_or_else(|| Refusal::Lost("a type was dropped meanwhile".to_owned()))?;
    let ty = if row.base != 0 {
        server_type(session, row.base)?
    } else if row.item != 0 && row.bare.starts_with('_') {
        let item = server_type(session, row.item)?;
        ServerType {
            name: item.name + "[]",
            ..item
        }
    } else {
        let mut fields = Vec::new();
        for (name, oid) in row.fields {
            fields.push(ServerField {
                name,
                ty: server_type(session, oid)?,
            });
        }
        // It is the same type in whichever schema its extension was installed.
        ServerType {
            name: if row.bare == "citext" {
                row.bare
            } else {
                row.name
            },
            values: row.labels,
            fields,
        }
    };
    session.types.insert(oid, ty.clone());
    Ok(ty)
}

fn catalog_type(session: &mut PostgresSession, oid: u32) -> Result<String, Refusal> {
    if !session.catalog_types.contains_key(&oid) {
        let name = session.texts(CATALOG_TYPE, &[&oid.to_string()])?.pop();
        let name = name.ok_or_else(|| Refusal::Lost("a type was dropped meanwhile".to_owned()))?;
        session.catalog_types.insert(oid, name);
    }
    Ok(session.catalog_types[&oid].clone())
}

pub(super) fn origin(
    session: &mut PostgresSession,
    (table, number): (u32, i16),
) -> Result<Option<ColumnOrigin>, Refusal> {
    if table == 0 {
        return Ok(None);
    }
    let table = session.table(table.into())?;
    let not_null = table.not_null.contains(&number.into());
    Ok(table.column(number.into()).map(|name| ColumnOrigin {
        table: table.name.clone(),
        column: name.clone(),
        not_null,
        scale: table.scale(number.into()),
    }))
}
