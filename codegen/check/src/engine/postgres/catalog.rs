//! What the server's catalog says of the tables and functions that a statement names.

use std::collections::{BTreeSet, HashMap};

use serde::Deserialize;

use super::session::PostgresSession;
use super::tree::ParseNode;
use crate::engine::server::{Refusal, RequiredColumns};

/// A column cannot be trusted to be `NOT NULL` if its constraint is `NOT VALID`, or if the rows come from a foreign
/// table, or from one that inherits and may have dropped the constraint.
/// A trigger before each row (types 1 and 2) can change what a write stores, and a rule can replace the write.
const TABLE: &str = "\
    WITH RECURSIVE family (member) AS (
        SELECT $1::text::oid UNION SELECT inhrelid FROM pg_inherits, family WHERE inhparent = member)
    SELECT relname AS name, (SELECT nspname FROM pg_namespace WHERE oid = relnamespace) || '.' || relname AS full_name,
           relkind AS kind, relhasrules AS has_rules,
           EXISTS (SELECT FROM pg_trigger, family WHERE tgrelid = member AND tgtype & 3 = 3) AS has_triggers,
           (SELECT ev_action::text FROM pg_rewrite WHERE ev_class = c.oid AND ev_type = '1') AS definition,
           ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 ORDER BY attnum) AS columns,
           ARRAY(SELECT atttypid::int8 FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 ORDER BY attnum) AS types,
           ARRAY(WITH RECURSIVE base (number, ty, modifier) AS (
                     SELECT attnum, atttypid, atttypmod FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0
                     UNION ALL SELECT number, typbasetype, typtypmod FROM base JOIN pg_type t ON t.oid = ty WHERE typtype = 'd')
                 SELECT json_build_array(number, modifier) FROM base
                 WHERE ty IN ('numeric'::regtype, 'numeric[]'::regtype) AND modifier >= 4
                 UNION ALL SELECT json_build_array(number, 4 + length(split_part(0::money::numeric::text, '.', 2))) FROM base
                 WHERE ty IN ('money'::regtype, 'money[]'::regtype)) AS numeric_modifiers,
           ARRAY(SELECT attnum FROM pg_attribute a WHERE attrelid = c.oid AND attnum > 0 AND NOT EXISTS (
               SELECT FROM family JOIN pg_class m ON m.oid = member
               JOIN pg_attribute own ON own.attrelid = member AND own.attname = a.attname
               WHERE NOT own.attnotnull OR m.relkind NOT IN ('r', 'p') OR EXISTS (
                   SELECT FROM pg_constraint
                   WHERE conrelid = member AND contype = 'n' AND NOT convalidated AND own.attnum = ANY(conkey))
           )) AS not_null
    FROM pg_class c WHERE oid = $1::text::oid";

const FUNCTION: &str = "\
    SELECT proname AS name, proisstrict AS is_strict, provolatile = 'v' AS is_volatile,
           pronamespace = (SELECT oid FROM pg_namespace WHERE nspname = 'pg_catalog') AS is_built_in,
           (SELECT extname FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
            WHERE classid = 'pg_proc'::regclass AND objid = p.oid AND deptype = 'e') AS extension,
           ARRAY(SELECT oprname FROM pg_operator WHERE oprcode = p.oid) AS operators,
           array_to_string(ARRAY(SELECT typcategory FROM generate_subscripts(proargtypes, 1) AS n, pg_type t
                                 WHERE t.oid = proargtypes[n] ORDER BY n), '') AS argument_categories
    FROM pg_proc p WHERE oid = $1::text::oid";

/// Only a volatile function can write. A few of the built-in ones are volatile for another reason.
const MAY_WRITE: &str = "\
    SELECT proname::text FROM pg_proc
    WHERE lower(proname) IN (SELECT json_array_elements_text($1::text::json)) AND provolatile = 'v'
      AND proname NOT IN ('random', 'clock_timestamp', 'gen_random_uuid', 'pg_sleep', 'system', 'bernoulli')";

/// A rule on `INSERT` (type 3), a domain, or a trigger before each row's insert (type 7) may give a column its value.
/// A partition that is a foreign table enforces no constraint.
/// `attidentity` is read through JSON, since versions before 10 lack it.
const REQUIRED: &str = "\
    WITH RECURSIVE family (member) AS (
        SELECT $1::text::regclass::oid UNION SELECT inhrelid FROM pg_inherits, family WHERE inhparent = member)
    SELECT attname::text FROM pg_attribute a JOIN pg_class c ON c.oid = attrelid JOIN pg_type t ON t.oid = atttypid
    WHERE attrelid = $1::text::regclass AND relkind IN ('r', 'p') AND attnum > 0
      AND NOT attisdropped AND (attnotnull OR typnotnull) AND NOT atthasdef AND typdefault IS NULL
      AND coalesce(row_to_json(a) ->> 'attidentity', '') = ''
      AND NOT EXISTS (SELECT FROM pg_trigger, family WHERE tgrelid = member AND tgtype & 7 = 7)
      AND NOT EXISTS (SELECT FROM pg_rewrite WHERE ev_class = c.oid AND ev_type = '3')
      AND NOT EXISTS (SELECT FROM pg_class m, family WHERE m.oid = member AND m.relkind = 'f')
    ORDER BY attnum";

const REFERENCES: &str = "\
    SELECT t.relname || '.' || a.attname AS referring, ft.relname || '.' || fa.attname AS referred
    FROM pg_constraint CROSS JOIN unnest(conkey, confkey) AS k (own, other)
    JOIN pg_class t ON t.oid = conrelid JOIN pg_attribute a ON (a.attrelid, a.attnum) = (conrelid, own)
    JOIN pg_class ft ON ft.oid = confrelid JOIN pg_attribute fa ON (fa.attrelid, fa.attnum) = (confrelid, other)
    WHERE contype = 'f'";

const DOMAIN_COLUMNS: &str = "\
    SELECT ARRAY(SELECT relname || '.' || attname FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
                 WHERE atttypid IN (t.oid, t.typarray) AND relkind IN ('r', 'p', 'v', 'm', 'f', 'c')) AS columns
    FROM pg_type t WHERE t.oid = $1::text::regtype AND typtype = 'd'";

/// The fields of a tree that hold a function's number.
const CALLS: [&str; 4] = ["funcid", "opfuncid", "aggfnoid", "winfnoid"];

#[derive(Default, Deserialize)]
pub(super) struct CatalogTable {
    pub name: String,
    /// `schema.name`.
    pub full_name: String,
    /// `r` for a table, `v` for a view, `m` for a materialized one, and so on.
    pub kind: String,
    pub has_rules: bool,
    pub has_triggers: bool,
    definition: Option<String>,
    pub columns: Vec<String>,
    /// The number of each column's type, which is zero for one that was dropped.
    pub types: Vec<i64>,
    /// The number of each column that is a `numeric(p, s)`, also through domains, with `p` and `s` in one number.
    numeric_modifiers: Vec<(i64, i32)>,
    /// The numbers of the columns that hold no NULL.
    pub not_null: Vec<i64>,
    /// A view's query.
    #[serde(skip)]
    pub query: Option<ParseNode>,
}

impl CatalogTable {
    pub fn column(&self, number: i64) -> Option<&String> {
        self.columns.get(usize::try_from(number - 1).ok()?)
    }

    /// The decimal places that a column declares. From version 15 on they can be negative. Those of `money` are the locale's.
    pub fn scale(&self, number: i64) -> Option<i32> {
        let (_, modifier) = self
            .numeric_modifiers
            .iter()
            .find(|(own, _)| *own == number)?;
        // After an offset of 4, the scale is in the lowest 11 bits, with a sign.
        Some((((modifier - 4) & 0x7ff) ^ 1024) - 1024)
    }
}

#[derive(Default, Deserialize)]
pub(super) struct CatalogFunction {
    pub name: String,
    /// Whether a NULL argument always gives NULL.
    pub is_strict: bool,
    pub is_volatile: bool,
    pub is_built_in: bool,
    pub extension: Option<String>,
    /// The operators that call it.
    pub operators: Vec<String>,
    /// A letter for each argument, such as `S` for a string and `N` for a number.
    pub argument_categories: String,
}

/// What has been looked up on one connection.
#[derive(Default)]
pub(super) struct CatalogCache {
    tables: HashMap<i64, CatalogTable>,
    functions: HashMap<i64, CatalogFunction>,
}

impl CatalogCache {
    /// The table or view of an entry of a query's range table.
    pub fn table(&self, entry: &ParseNode) -> Option<&CatalogTable> {
        self.tables
            .get(&entry.number("relid"))
            .filter(|_| !entry.has("subquery"))
    }

    /// The function that a call, an operator or an aggregate runs.
    pub fn function(&self, node: &ParseNode) -> Option<&CatalogFunction> {
        CALLS
            .iter()
            .find_map(|field| self.functions.get(&node.number(field)))
    }
}

impl PostgresSession {
    pub(super) fn table(&mut self, oid: i64) -> Result<&CatalogTable, Refusal> {
        if !self.catalog.tables.contains_key(&oid) {
            let mut table: CatalogTable = self
                .rows(TABLE, &[&oid.to_string()])?
                .pop()
                .unwrap_or_default();
            table.query = table
                .definition
                .take()
                .and_then(|text| ParseNode::query(&text));
            self.catalog.tables.insert(oid, table);
        }
        Ok(&self.catalog.tables[&oid])
    }

    /// Looks up all that `query` names, and all that its views do.
    pub(super) fn look_up(&mut self, query: &ParseNode) -> Result<(), Refusal> {
        let (mut tables, mut functions) = (Vec::new(), Vec::new());
        collect(query, &mut tables, &mut functions);
        let mut next = 0;
        while let Some(&oid) = tables.get(next) {
            if let Some(view) = &self.table(oid)?.query {
                collect(view, &mut tables, &mut functions);
            }
            next += 1;
        }
        for oid in functions {
            if !self.catalog.functions.contains_key(&oid) {
                let function = self
                    .rows(FUNCTION, &[&oid.to_string()])?
                    .pop()
                    .unwrap_or_default();
                self.catalog.functions.insert(oid, function);
            }
        }
        Ok(())
    }
}

/// The columns that an `INSERT` must give a value. `table` is as a statement writes it.
pub(super) fn required_columns(
    session: &mut PostgresSession,
    table: &str,
) -> Result<RequiredColumns, Refusal> {
    Ok(RequiredColumns {
        names: session.texts(REQUIRED, &[table])?,
        may_be_filled: false,
    })
}

/// Each column of a foreign key with the one that it refers to.
pub(super) fn references(session: &mut PostgresSession) -> Result<Vec<(String, String)>, Refusal> {
    session.tuples(REFERENCES, &[]).map_err(Refusal::Lost)
}

/// The columns and the fields of composites that have the domain `name`, which is as a statement writes it.
pub(super) fn domain_columns(
    session: &mut PostgresSession,
    name: &str,
) -> Result<Option<Vec<String>>, Refusal> {
    let mut rows: Vec<(BTreeSet<String>,)> = session
        .tuples(DOMAIN_COLUMNS, &[name])
        .map_err(Refusal::Lost)?;
    Ok(rows.pop().map(|(columns,)| Vec::from_iter(columns)))
}

/// Whether a function with one of these lower-case names may change data.
pub(super) fn may_write(
    session: &mut PostgresSession,
    functions: &[String],
) -> Result<bool, Refusal> {
    let names = serde_json::json!(functions).to_string();
    Ok(!session.texts(MAY_WRITE, &[&names])?.is_empty())
}

fn collect(query: &ParseNode, tables: &mut Vec<i64>, functions: &mut Vec<i64>) {
    query.walk(&mut |node| {
        let table = node.number("relid");
        if table != 0 && !tables.contains(&table) {
            tables.push(table);
        }
        functions.extend(
            CALLS
                .iter()
                .map(|field| node.number(field))
                .filter(|oid| *oid != 0),
        );
    });
}
