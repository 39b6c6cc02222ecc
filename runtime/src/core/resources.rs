//! Where open connections are kept: with the bundle that declared them, or with a registry.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::{Arc, PoisonError, RwLock};

/// One resources.yaml and what has been opened from it. Two bundles share only a database in memory.
#[derive(Default)]
#[allow(dead_code, reason = "only sources, which are optional, open anything")]
pub struct Resources {
    pub(crate) plan: toolwright_plan::Resources,
    pub(crate) opened: Named,
}

impl Resources {
    pub(crate) fn new(plan: toolwright_plan::Resources) -> Arc<Self> {
        Arc::new(Self {
            plan,
            opened: Named::default(),
        })
    }
}

/// The resources of a generated module that may have a database in memory, for other tool sets of the same file to find.
pub struct CompiledResources(pub fn() -> Arc<Resources>);

inventory::collect!(CompiledResources);

type Entries = HashMap<String, Arc<dyn Any + Send + Sync>>;

/// Values by type and name, so that each feature keeps its own sort (pools, stores, resolvers) in one place.
#[derive(Default)]
pub(crate) struct Named(RwLock<Vec<(TypeId, Entries)>>);

// Which of these are used depends on the features.
#[allow(dead_code)]
impl Named {
    pub(crate) fn get<T: Any + Send + Sync>(&self, name: &str) -> Option<Arc<T>> {
        self.read::<T, _>(|entries| entries.get(name).cloned())?
            .and_then(|value| value.downcast().ok())
    }

    /// Every name of a `T`, sorted.
    pub(crate) fn names<T: Any + Send + Sync>(&self) -> Vec<String> {
        let mut names: Vec<_> = self
            .read::<T, _>(|entries| entries.keys().cloned().collect())
            .unwrap_or_default();
        names.sort();
        names
    }

    /// Returns whether it replaced another.
    pub(crate) fn insert<T: Any + Send + Sync>(&self, name: &str, value: T) -> bool {
        self.write::<T, _>(|entries| entries.insert(name.to_owned(), Arc::new(value)))
            .is_some()
    }

    /// `make` runs under the lock, so it should only construct, and leave connecting for later.
    pub(crate) fn get_or_insert_with<T: Any + Send + Sync>(
        &self,
        name: &str,
        make: impl FnOnce() -> T,
    ) -> Arc<T> {
        self.get(name).unwrap_or_else(|| {
            let value = self.write::<T, _>(|all| {
                all.entry(name.into())
                    .or_insert_with(|| Arc::new(make()))
                    .clone()
            });
            value
                .downcast()
                .unwrap_or_else(|_| unreachable!("entries are filed under their type"))
        })
    }

    /// Shares those of `other`'s values of type `T` whose names are `wanted`.
    pub(crate) fn adopt<T: Any + Send + Sync>(&self, other: &Self, wanted: impl Fn(&str) -> bool) {
        let mut adopted = other.read::<T, _>(Entries::clone).unwrap_or_default();
        adopted.retain(|name, _| wanted(name));
        self.write::<T, _>(|entries| entries.extend(adopted));
    }

    pub(crate) fn clear(&self) {
        self.0
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .clear();
    }

    fn read<T: Any, R>(&self, look: impl FnOnce(&Entries) -> R) -> Option<R> {
        let sorts = self.0.read().unwrap_or_else(PoisonError::into_inner);
        sorts
            .iter()
            .find(|(sort, _)| *sort == TypeId::of::<T>())
            .map(|(_, entries)| look(entries))
    }

    fn write<T: Any, R>(&self, change: impl FnOnce(&mut Entries) -> R) -> R {
        let mut sorts = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let index = sorts
            .iter()
            .position(|(sort, _)| *sort == TypeId::of::<T>())
            .unwrap_or_else(|| {
                sorts.push((TypeId::of::<T>(), Entries::new()));
                sorts.len() - 1
            });
        change(&mut sorts[index].1)
    }
}
