//! The named types of APIs. They may hold each other, so a type only points at one.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, OnceLock, Weak};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Kind, Type};

/// A struct, an enum or a union with a name of its own.
#[derive(Default)]
pub struct Definition {
    /// Whether it belongs to one tool, and is named after that.
    pub is_of_tool: bool,
    ty: OnceLock<Type>,
}

impl Definition {
    /// One that types can point at before it is known what it holds.
    pub fn new(is_of_tool: bool) -> Arc<Self> {
        Arc::new(Self {
            is_of_tool,
            ty: OnceLock::new(),
        })
    }

    /// Says what it holds, unless that has been said.
    pub fn fill(&self, ty: Type) {
        self.ty.get_or_init(|| ty);
    }

    /// What it holds; anything, until it is filled.
    pub fn ty(&self) -> &Type {
        self.ty.get().unwrap_or(Type::any())
    }
}

/// A pointer to a [`Definition`].
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Named {
    /// As in Rust: `github::Issue`.
    pub path: String,
    /// Weak, since a cycle of definitions would else never be freed. [`Definitions`] owns them.
    #[serde(skip)]
    target: Weak<Definition>,
}

impl Named {
    /// A pointer to `definition`, whose path is `path`.
    pub fn new(path: String, definition: &Arc<Definition>) -> Self {
        Self {
            path,
            target: Arc::downgrade(definition),
        }
    }

    /// What it points at. Once the tools that it came with are gone, that is any value.
    pub fn definition(&self) -> Arc<Definition> {
        self.target.upgrade().unwrap_or_default()
    }

    /// The last segment of its path.
    pub fn name(&self) -> &str {
        self.path.rsplit("::").next().unwrap_or_default()
    }
}

impl PartialEq for Named {
    fn eq(&self, other: &Self) -> bool {
        self.path == other.path
    }
}

impl fmt::Debug for Named {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path)
    }
}

/// The definitions that a bundle's tools reach, by path.
#[derive(Clone, Default)]
pub struct Definitions(pub BTreeMap<String, Arc<Definition>>);

impl Definitions {
    /// Makes the pointers in `ty`, which was read from JSON, lead here.
    pub fn link(&self, ty: &mut Type) {
        if let Kind::Named(named) = &mut ty.kind {
            named.target = self
                .0
                .get(&named.path)
                .map(Arc::downgrade)
                .unwrap_or_default();
        }
        ty.kind
            .children_mut()
            .into_iter()
            .for_each(|child| self.link(child));
    }

    fn types(&self) -> impl Iterator<Item = (&String, &Type)> {
        self.0
            .iter()
            .map(|(path, definition)| (path, definition.ty()))
    }
}

impl PartialEq for Definitions {
    fn eq(&self, other: &Self) -> bool {
        self.types().eq(other.types())
    }
}

impl fmt::Debug for Definitions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.types()).finish()
    }
}

impl Serialize for Definitions {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.types())
    }
}

impl<'de> Deserialize<'de> for Definitions {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let types = BTreeMap::<String, Type>::deserialize(deserializer)?;
        let all = Self(
            types
                .keys()
                .map(|path| (path.clone(), Arc::default()))
                .collect(),
        );
        for (path, mut ty) in types {
            all.link(&mut ty);
            all.0[&path].fill(ty);
        }
        Ok(all)
    }
}
