//! Opens the datasources that a bundle declares, each once.

use std::path::PathBuf;
use std::sync::Arc;

use toolwright_plan::{DatabaseRef, Driver, SqliteLocation};

use super::{Datasource, at, memory};
use crate::core::resources::Resources;
use crate::value::suggestion;
use crate::{Error, Registry, Result};

/// The bundle's own datasource. Tools that give the same `url` share one.
pub(super) fn open(
    database: &DatabaseRef,
    resources: &Resources,
    registry: &Registry,
) -> Result<Arc<Datasource>> {
    let (name, declared) = match database {
        DatabaseRef::Named(name) => (Some(name), resources.plan.datasources.get(name)),
        DatabaseRef::Inline(declared) => (None, Some(declared)),
    };
    let Some((url, declared)) =
        declared.and_then(|declared| Some((declared.url.as_ref()?, declared)))
    else {
        let name = name.map_or("", String::as_str);
        let others = resources
            .plan
            .datasources
            .keys()
            .map(String::as_str)
            .filter(|other| *other != name);
        return Err(Error::unavailable(format_args!(
            "the datasource `{name}` has no `url`{}; give it one in resources.yaml, or call \
             `Registry::register_datasource`",
            suggestion(name, others)
                .filter(|_| declared.is_none())
                .unwrap_or_default()
        )));
    };
    let url = url
        .resolve()
        .map_err(|missing| at(database, missing.into()))?;
    let is_in_memory =
        Driver::of_url(&url) == Some(Driver::Sqlite) && SqliteLocation::is_memory(url.trim());
    // One that this bundle has open already holds rows, and so stays.
    let keeper = name
        .filter(|name| is_in_memory && resources.opened.get::<Datasource>(&key_of(name)).is_none())
        .and_then(|name| Some((memory::keeper(name, resources, registry)?, name)));
    if let Some((keeper, name)) = keeper {
        opened(&keeper, Some(name), &url, None);
        let is_wanted = |key: &str| key == key_of(name);
        resources
            .opened
            .adopt::<Datasource>(&keeper.opened, is_wanted);
    }
    Ok(opened(resources, name, &url, declared.base.clone()))
}

/// Under which key a bundle keeps the datasource of this name.
fn key_of(name: &str) -> String {
    format!("name {name}")
}

pub(super) fn opened(
    resources: &Resources,
    name: Option<&String>,
    url: &str,
    base: Option<PathBuf>,
) -> Arc<Datasource> {
    let key = name.map_or_else(|| format!("url {url}"), |name| key_of(name));
    resources
        .opened
        .get_or_insert_with(&key, || Datasource::url(url).relative_to(base))
}
