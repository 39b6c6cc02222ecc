//! Asks the catalog which relations a statement uses, and how it gets past their row-level security.

use toolwright_plan::policies::{Judging, PolicyFindings, Reach, Walk};

use super::catalog::CatalogCache;
use super::session::PostgresSession;
use super::tree::ParseNode;
use crate::engine::server::{Refusal, Relations};

const HAS_POLICIES: &str = "SELECT relname::text FROM pg_class WHERE relrowsecurity LIMIT 1";

/// The relations that a query names. All of them have been looked up.
pub(super) fn relations(tree: &ParseNode, catalog: &CatalogCache) -> Option<Relations> {
    // The tree of a `TRUNCATE` or an `EXPLAIN` need not have looked its names up.
    if tree.has("utilityStmt") {
        return None;
    }
    let mut relations = Relations::default();
    tree.walk(&mut |query| {
        for entry in query.list("rtable") {
            relations
                .used
                .extend(catalog.table(entry).map(|table| table.full_name.clone()));
        }
        let target = catalog.table(query.numbered("rtable", query.number("resultRelation")));
        relations
            .written
            .extend(target.map(|table| table.full_name.clone()));
    });
    Some(relations)
}

impl PostgresSession {
    /// What the schema shows of the things that a statement names.
    pub(super) fn walk(&mut self, reach: &Reach) -> Result<PolicyFindings, Refusal> {
        // The combinations of a tool's choices mostly name the same things.
        if let Some(known) = self.walks.get(reach) {
            return Ok(known.clone());
        }
        let mut walk = Walk::new(std::slice::from_ref(reach), Judging::Schema);
        while let Some(query) = walk.next_query() {
            let arguments: Vec<_> = query.arguments.iter().map(String::as_str).collect();
            let rows = self.texts(&query.sql, &arguments)?;
            walk.take_rows(&rows)
                .map_err(|error| Refusal::Lost(format!("its catalog cannot be read: {error}")))?;
        }
        let mut findings = walk.finish();
        // Where no table has policies, such a function has none to get past.
        if !findings.definer_functions.is_empty() && self.texts(HAS_POLICIES, &[])?.is_empty() {
            findings.definer_functions.clear();
        }
        self.walks.insert(reach.clone(), findings.clone());
        Ok(findings)
    }
}
