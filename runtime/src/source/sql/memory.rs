//! Finds the one database in memory that the tool sets of one resources.yaml share.

use std::sync::Arc;

use toolwright_plan as plan;

use crate::Registry;
use crate::core::resources::{CompiledResources, Resources};

/// The tool set that keeps the database of the datasource `name`, unless no other declares it as `own` does.
///
/// That is the first such set that is compiled into the program, or else the first in the registry. So two loads of
/// one file into two registries stay apart.
pub(super) fn keeper(
    name: &str,
    own: &plan::Datasource,
    registry: &Registry,
) -> Option<Arc<Resources>> {
    own.declared_in.as_ref()?;
    let compiled = inventory::iter::<CompiledResources>().map(|compiled| (compiled.0)());
    let registered = registry.bundles().into_iter().rev();
    compiled.chain(registered).find(|resources| {
        let other = resources.plan.datasources.get(name);
        other.is_some_and(|other| is_same_entry(own, other))
    })
}

/// A loaded file may have changed since the build, and two projects may have a file at the same place.
fn is_same_entry(one: &plan::Datasource, other: &plan::Datasource) -> bool {
    let is_same_folder = match (&one.base, &other.base) {
        (Some(one), Some(other)) => one.canonicalize().ok() == other.canonicalize().ok(),
        // A compiled tool set has none.
        _ => true,
    };
    one.declared_in == other.declared_in
        && one.url == other.url
        && one.read_only == other.read_only
        && one.setup == other.setup
        && is_same_folder
}
