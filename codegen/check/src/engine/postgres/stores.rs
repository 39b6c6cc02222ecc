//! Finds where a write would store NULL in a column that refuses it.

use super::catalog::Catalog;
use super::tree::Node;
use crate::engine::server::Insight;

/// Adds to `insight` what each write in `tree` shows.
pub(super) fn find(tree: &Node, catalog: &Catalog, insight: &mut Insight) {
    tree.walk(&mut |query| {
        let Some(table) = catalog.table(query.numbered("rtable", query.number("resultRelation")))
        else {
            return;
        };
        if table.has_triggers || table.has_rules {
            return;
        }
        let merged = query
            .list("mergeActionList")
            .iter()
            .flat_map(|action| action.list("targetList"));
        let stored = query
            .list("targetList")
            .iter()
            .chain(query.get("onConflict").list("onConflictSet"))
            .chain(merged);
        for entry in stored.filter(|entry| table.not_null.contains(&entry.number("resno"))) {
            for source in sources(entry.get("expr"), query, catalog) {
                if source.kind() == "PARAM" {
                    insight
                        .need_values
                        .push(source.number("paramid") as usize - 1);
                } else if let Some(column) = table.column(entry.number("resno")) {
                    insight.given_null.push(column.clone());
                }
            }
        }
    });
}

/// The parameters and the NULL constants that make `expr`, an expression of `query`, NULL.
fn sources<'a>(expr: &'a Node, query: &'a Node, catalog: &Catalog) -> Vec<&'a Node> {
    const MARKER: i64 = 0;
    match expr.kind() {
        // Where a condition looks at it, a NULL may select no row to store.
        "PARAM"
            if expr.number("paramkind") == MARKER
                && !query.get("jointree").contains(|node| node == expr) =>
        {
            vec![expr]
        }
        "CONST" if expr.is("constisnull") => vec![expr],
        "RELABELTYPE" | "COERCEVIAIO" | "COERCETODOMAIN" => {
            sources(expr.get("arg"), query, catalog)
        }
        "OPEXPR" | "FUNCEXPR"
            if catalog
                .function(expr)
                .is_some_and(|function| function.is_strict) =>
        {
            expr.list("args")
                .iter()
                .flat_map(|argument| sources(argument, query, catalog))
                .collect()
        }
        "VAR" if expr.number("varlevelsup") == 0 => column_sources(
            query.numbered("rtable", expr.number("varno")),
            expr.number("varattno"),
            query,
            catalog,
        ),
        _ => Vec::new(),
    }
}

/// The same for a column of an `entry` of the range table of `query`.
fn column_sources<'a>(
    entry: &'a Node,
    number: i64,
    query: &'a Node,
    catalog: &Catalog,
) -> Vec<&'a Node> {
    let inner = entry.get("subquery");
    if inner.has("setOperations") {
        let arms = inner.list("rtable").iter();
        return arms
            .flat_map(|arm| column_sources(arm, number, inner, catalog))
            .collect();
    }
    let mut found = sources(
        inner.numbered("targetList", number).get("expr"),
        inner,
        catalog,
    );
    for row in entry.list("values_lists") {
        let value = usize::try_from(number - 1)
            .ok()
            .and_then(|index| row.items().get(index));
        found.extend(
            value
                .into_iter()
                .flat_map(|value| sources(value, query, catalog)),
        );
    }
    found
}
