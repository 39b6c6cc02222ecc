//! Finds the one database in memory that the tool sets of one resources.yaml share.

use std::sync::Arc;

use toolwright_plan as plan;

use crate::Registry;
use crate::core::resources::{CompiledResources, Resources};

/// The tool set that keeps the database of `own`'s datasource `name`, if that is shared.
///
/// Compiled sets share with each other. A loaded set shares only with the sets in its registry, so that tests and
/// sessions with a registry each stay apart. The global registry counts as holding the compiled ones.
pub(super) fn keeper(name: &str, own: &Resources, registry: &Registry) -> Option<Arc<Resources>> {
    let entry = own.plan.datasources.get(name)?;
    entry.declared_in.as_ref()?;
    let declares_it = |set: &Arc<Resources>| {
        let other = set.plan.datasources.get(name);
        other.is_some_and(|other| is_same_entry(entry, other))
    };
    let compiled = inventory::iter::<CompiledResources>().map(|compiled| (compiled.0)());
    let compiled: Vec<_> = compiled.filter(declares_it).collect();
    if is_among(&compiled, own) {
        return compiled.first().cloned();
    }
    let registered = registry.bundles().into_iter().rev();
    let registered: Vec<_> = registered.filter(declares_it).collect();
    if !is_among(&registered, own) {
        return None;
    }
    let holds_compiled =
        registry.is_global() || registered.iter().any(|set| is_among(&compiled, set));
    let first_compiled = compiled.first().filter(|_| holds_compiled);
    first_compiled.or(registered.first()).cloned()
}

fn is_among(sets: &[Arc<Resources>], set: &Resources) -> bool {
    sets.iter().any(|known| std::ptr::eq(&**known, set))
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
