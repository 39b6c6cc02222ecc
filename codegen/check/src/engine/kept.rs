//! The databases that an editor keeps from one check to the next, for as long as their schemas stay the same.

use std::any::Any;
use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::rc::{Rc, Weak};

use crate::input::overlay::real_path;
use crate::resources::DatasourceEntry;
use crate::resources::scripts::Placed;

/// Those of one project. A clone shares them.
#[derive(Clone, Default)]
pub struct KeptDatabases {
    /// By the datasource's name. Each engine keeps a type of its own.
    own: Rc<RefCell<HashMap<String, Rc<dyn Any>>>>,
    /// Those of all projects, by the fingerprint of their schema, so that the same migrations get one server.
    all: Rc<RefCell<HashMap<u64, Weak<dyn Any>>>>,
}

impl KeptDatabases {
    /// An empty set for another project, which finds the databases of this one.
    pub(crate) fn sibling(&self) -> Self {
        Self {
            own: Rc::default(),
            all: Rc::clone(&self.all),
        }
    }

    /// The database that `scripts` made before, if `is_usable` agrees. Otherwise `make` gives the one to keep.
    pub(super) fn get_or_make<T: Any>(
        &self,
        datasource: &DatasourceEntry,
        scripts: &[Placed],
        is_usable: impl FnOnce(&T) -> bool,
        make: impl FnOnce() -> T,
    ) -> Rc<T> {
        let key = fingerprint(datasource, scripts);
        let mut all = self.all.borrow_mut();
        all.retain(|_, database| database.strong_count() > 0);
        let kept = all.get(&key).and_then(Weak::upgrade);
        let kept = kept.and_then(|database| database.downcast::<T>().ok());
        let database = match kept {
            Some(database) if is_usable(&database) => database,
            _ => Rc::new(make()),
        };
        let shared: Rc<dyn Any> = database.clone();
        all.insert(key, Rc::downgrade(&shared));
        let name = datasource.name.clone().unwrap_or_default();
        self.own.borrow_mut().insert(name, shared);
        database
    }

    /// Drops the databases of the datasources that are gone.
    pub(crate) fn retain(&self, is_declared: impl Fn(&str) -> bool) {
        self.own.borrow_mut().retain(|name, _| is_declared(name));
    }
}

impl fmt::Debug for KeptDatabases {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("KeptDatabases")
    }
}

/// Covers all that decides what a database holds, and where a fault in its scripts is shown.
fn fingerprint(datasource: &DatasourceEntry, scripts: &[Placed]) -> u64 {
    let mut hasher = DefaultHasher::new();
    let version = datasource
        .server_version
        .as_ref()
        .map(|wanted| wanted.value);
    format!(
        "{:?}",
        (datasource.driver, version, datasource.search_path())
    )
    .hash(&mut hasher);
    for placed in scripts {
        (&placed.script.sql, format!("{:?}", placed.start)).hash(&mut hasher);
        if !placed.is_ours {
            let source = &placed.source;
            (real_path(Path::new(source.name())), source.text()).hash(&mut hasher);
        }
    }
    hasher.finish()
}
