//! Asks what a name stands for, before a call relies on a lock.

use sqlx::{AssertSqlSafe, Executor, Postgres, Row};
use toolwright_plan::policies::Name;

use crate::source::sql::server::{Link, Relation, Routine};

/// Whether a locking clause may miss rows, whether it may hide some, and the names of what is behind the relation.
///
/// `FOR UPDATE` passes over a view's subqueries, and adds the policies for `UPDATE` to those for `SELECT`.
const RELATION: &str = "\
    SELECT c.relkind = 'v' AND (pg_relation_is_updatable(c.oid, false) & 4 = 0 OR cardinality(behind.names) > 1),
           c.relrowsecurity AND EXISTS (
               SELECT FROM pg_policy WHERE polrelid = c.oid AND polcmd IN ('r', 'w')
               GROUP BY polpermissive, polroles, pg_get_expr(polqual, polrelid) HAVING count(DISTINCT polcmd) = 1),
           coalesce(behind.schemas, '{}'), coalesce(behind.names, '{}')
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace, LATERAL (
        SELECT array_agg(bn.nspname::text) AS schemas, array_agg(b.relname::text) AS names
        FROM pg_class b JOIN pg_namespace bn ON bn.oid = b.relnamespace
        WHERE b.oid <> c.oid AND b.oid = ANY (ARRAY(
            SELECT inhparent FROM pg_inherits WHERE inhrelid = c.oid
            UNION ALL
            SELECT d.refobjid FROM pg_rewrite r JOIN pg_depend d ON d.objid = r.oid
            WHERE r.ev_class = c.oid AND c.relkind = 'v'
              AND d.classid = 'pg_rewrite'::regclass AND d.refclassid = 'pg_class'::regclass))
    ) AS behind
    WHERE c.relname = $2::name AND coalesce(n.nspname = $1::name, pg_table_is_visible(c.oid))";

/// Whether a routine of this name writes or locks; NULL if there is none that could use a table.
const ROUTINE: &str = r"
    SELECT bool_or(pg_get_functiondef(p.oid) ~* '[[:<:]](insert|update|delete|merge)[[:>:]]')
    FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace JOIN pg_language l ON l.oid = p.prolang
    WHERE p.proname = $2::name AND coalesce(n.nspname = $1::name, true) AND n.nspname <> 'pg_catalog'
      AND p.provolatile <> 'i' AND l.lanname NOT IN ('c', 'internal')";

/// The statement that keeps all other writers out of a table or view, if the role may run it.
/// To wait for one writer would hold up all that come after.
const LOCK: &str = "\
    SELECT format('LOCK TABLE %s IN SHARE ROW EXCLUSIVE MODE NOWAIT', c.oid::regclass)
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relname = $2::name AND coalesce(n.nspname = $1::name, pg_table_is_visible(c.oid))
      AND c.relkind IN ('r', 'p', 'v') AND has_table_privilege(c.oid, 'UPDATE, DELETE')
      AND n.nspname NOT IN ('pg_catalog', 'information_schema')";

async fn ask(
    link: Link<'_, Postgres>,
    sql: &'static str,
    name: &Name,
) -> sqlx::Result<Option<sqlx::postgres::PgRow>> {
    // Behind a pooler, nothing may stay prepared.
    let query = sqlx::query(sql)
        .persistent(!link.session.is_pooled)
        .bind(&name.schema)
        .bind(&name.name);
    Ok(query.fetch_all(link.connection).await?.pop())
}

pub(super) async fn relation(link: Link<'_, Postgres>, name: &Name) -> sqlx::Result<Relation> {
    let Some(row) = ask(link, RELATION, name).await? else {
        return Ok(Relation::default());
    };
    let (schemas, names): (Vec<String>, Vec<String>) = (row.try_get(2)?, row.try_get(3)?);
    Ok(Relation {
        behind: schemas
            .iter()
            .zip(&names)
            .map(|(schema, name)| Name::new(Some(schema), name))
            .collect(),
        is_opaque: false,
        escapes_locks: row.try_get(0)?,
        hides_locked_rows: row.try_get(1)?,
    })
}

pub(super) async fn lock_table(mut link: Link<'_, Postgres>, name: &Name) -> sqlx::Result<bool> {
    let Some(row) = ask(link.reborrow(), LOCK, name).await? else {
        return Ok(false);
    };
    link.connection
        .execute(AssertSqlSafe(row.try_get::<String, _>(0)?))
        .await?;
    Ok(true)
}

pub(super) async fn routine(
    link: Link<'_, Postgres>,
    name: &Name,
) -> sqlx::Result<Option<Routine>> {
    let row = ask(link, ROUTINE, name)
        .await?
        .ok_or(sqlx::Error::RowNotFound)?;
    Ok(row.try_get::<Option<bool>, _>(0)?.map(Routine::that_writes))
}
