//! Asks a server what a key under `types` names.

use super::{Refusal, Server};
use crate::engine::lock::{LockedType, ServerType};

/// `None` for a type that is neither an enum nor a domain.
pub(super) fn describe(server: &mut dyn Server, key: &str) -> Result<Option<LockedType>, Refusal> {
    let Some((owner, member)) = key.rsplit_once('.') else {
        return describe_type(server, key);
    };
    let engine = server.engine();
    let parts: Vec<_> = owner.split('.').map(|part| engine.quoted(part)).collect();
    let (table, column) = (parts.join("."), engine.quoted(member));
    let prepared = match server.prepare(&format!("SELECT {column} FROM {table}")) {
        // A composite type is no table to select from, and no foreign key refers to its fields.
        Err(Refusal::Invalid { .. }) => {
            let field = type_of(server, &format!("(CAST(NULL AS {table})).{column}"))?;
            let composite = owner.rsplit('.').next().unwrap_or(owner);
            return Ok(Some(LockedType {
                values: field.values,
                columns: vec![format!("{composite}.{member}")],
            }));
        }
        prepared => prepared?,
    };
    let Some(found) = prepared.columns.into_iter().next() else {
        return Ok(None);
    };
    Ok(match found.origin {
        Some(origin) => Some(LockedType::of_column(
            origin.path(),
            found.ty.values,
            &server.references()?,
        )),
        None => of_enum(found.ty.values),
    })
}

fn describe_type(server: &mut dyn Server, name: &str) -> Result<Option<LockedType>, Refusal> {
    let quoted = server.engine().quoted(name);
    let ty = type_of(server, &format!("CAST(NULL AS {quoted})"))?;
    if let Some(described) = of_enum(ty.values) {
        return Ok(Some(described));
    }
    // A server describes a domain as the type that it restricts, so it is known by the columns that have it.
    Ok(server.domain_columns(&quoted)?.map(|columns| LockedType {
        values: Vec::new(),
        columns,
    }))
}

fn of_enum(values: Vec<String>) -> Option<LockedType> {
    (!values.is_empty()).then_some(LockedType {
        values,
        columns: Vec::new(),
    })
}

fn type_of(server: &mut dyn Server, expression: &str) -> Result<ServerType, Refusal> {
    let mut prepared = server.prepare(&format!("SELECT {expression}"))?;
    Ok(prepared
        .columns
        .pop()
        .map(|found| found.ty)
        .unwrap_or_default())
}
