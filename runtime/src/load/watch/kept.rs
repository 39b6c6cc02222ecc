//! What stays open across a reload. Above all a database in memory, whose rows would else be lost.

use std::sync::Arc;

use toolwright_plan::{self as plan, Datasource, SqliteLocation};

use crate::core::resources::Resources;

/// The resources of the `new` plan, with the databases of `old` that it has not changed.
pub(super) fn resources(old: &Arc<Resources>, new: plan::Resources) -> Arc<Resources> {
    if old.plan == new {
        return old.clone();
    }
    let resources = Resources::new(new);
    #[cfg(feature = "_sql")]
    resources
        .opened
        .adopt::<crate::source::sql::Datasource>(&old.opened, |key| {
            // Any other key is the `url` that a tool has in place of a datasource.
            let Some(name) = key.strip_prefix("name ") else {
                return true;
            };
            match (
                old.plan.datasources.get(name),
                resources.plan.datasources.get(name),
            ) {
                (Some(old), Some(new)) => is_same_database(old, new),
                _ => false,
            }
        });
    resources
}

/// The rest of an entry, such as `read_only`, is read at each call, and so holds for a database that is kept.
#[cfg_attr(not(feature = "_sql"), allow(dead_code))]
fn is_same_database(old: &Datasource, new: &Datasource) -> bool {
    let is_in_memory = |entry: &Datasource| {
        let url = entry
            .url
            .as_ref()
            .and_then(|url| url.resolve().ok())
            .unwrap_or_default();
        plan::Driver::of_url(&url) == Some(plan::Driver::Sqlite)
            && SqliteLocation::is_memory(url.trim())
    };
    if is_in_memory(old) && is_in_memory(new) {
        toolwright_check::sql::script::mean_the_same(&old.setup, &new.setup)
    } else {
        old == new
    }
}
