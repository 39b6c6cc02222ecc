//! Lists the constraints of the whole database, each with the copies that its table's partitions and heirs have.

use std::collections::HashMap;

use serde::Deserialize;
use toolwright_plan::{ConstraintName, ConstraintSort};

use super::session::PostgresSession;
use crate::engine::constraints::{Constraint, Constraints};
use crate::engine::server::Refusal;

/// An error names a key by its index. `conparentid` is read through JSON, since PostgreSQL before 11 lacks it.
const CONSTRAINTS: &str = "\
    SELECT own.*, nspname::text AS schema FROM (
        SELECT 'index ' || indexrelid AS id,
               (SELECT 'index ' || min(inhparent::bigint) FROM pg_inherits WHERE inhrelid = indexrelid) AS parent,
               'key'::text AS sort, i.relname::text AS name, t.relname::text AS owner, t.relnamespace AS namespace,
               NOT indimmediate AS is_deferrable, pg_table_is_visible(t.oid) AS is_visible
        FROM pg_index JOIN pg_class i ON i.oid = indexrelid JOIN pg_class t ON t.oid = indrelid
        WHERE indisunique OR indisexclusion
        UNION ALL
        SELECT k.oid::text,
               CASE WHEN k.contype = 'f' THEN row_to_json(k) ->> 'conparentid' ELSE (
                   SELECT min(p.oid::bigint)::text FROM pg_inherits JOIN pg_constraint p ON p.conrelid = inhparent
                   WHERE inhrelid = k.conrelid AND p.conname = k.conname AND p.contype = 'c' AND k.coninhcount > 0
               ) END,
               CASE WHEN k.contype = 'f' THEN 'foreign_key' ELSE 'check' END,
               k.conname::text, coalesce(t.relname, d.typname)::text, k.connamespace,
               k.condeferrable, coalesce(pg_table_is_visible(t.oid), pg_type_is_visible(d.oid))
        FROM pg_constraint k LEFT JOIN pg_class t ON t.oid = k.conrelid LEFT JOIN pg_type d ON d.oid = k.contypid
        WHERE k.contype IN ('c', 'f')
    ) AS own JOIN pg_namespace n ON n.oid = own.namespace
    WHERE nspname !~ '^pg_' AND nspname <> 'information_schema'";

#[derive(Deserialize)]
struct ConstraintRow {
    id: String,
    /// The `id` of the one that this is a copy of.
    parent: Option<String>,
    sort: ConstraintSort,
    name: String,
    /// The table or the domain.
    owner: String,
    schema: String,
    is_deferrable: bool,
    is_visible: bool,
}

impl ConstraintRow {
    fn name(&self) -> ConstraintName {
        ConstraintName {
            schema: Some(self.schema.clone()),
            ..ConstraintName::new(self.sort, &self.name).on(&self.owner)
        }
    }
}

pub(super) fn read(session: &mut PostgresSession) -> Result<Constraints, String> {
    let rows: Vec<ConstraintRow> =
        session
            .rows(CONSTRAINTS, &[])
            .map_err(|refusal| match refusal {
                Refusal::Lost(message) | Refusal::Invalid { message, .. } => message,
            })?;
    let by_id: HashMap<&str, &ConstraintRow> = rows.iter().map(|row| (&*row.id, row)).collect();
    let mut families: HashMap<&str, Vec<ConstraintName>> = HashMap::new();
    for row in &rows {
        let mut original = row;
        while let Some(parent) = original.parent.as_deref().and_then(|id| by_id.get(id)) {
            original = parent;
        }
        families.entry(&original.id).or_default().push(row.name());
    }

    let mut all = Vec::new();
    for (id, mut family) in families {
        let original = by_id[id];
        family.sort();
        all.push(Constraint {
            reported_as: if family.len() > 1 { family } else { Vec::new() },
            is_deferrable: original.is_deferrable,
            is_off_path: !original.is_visible,
            ..Constraint::new(original.name())
        });
    }
    Ok(Constraints::new(all))
}
