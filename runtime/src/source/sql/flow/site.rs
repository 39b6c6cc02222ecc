//! Tells whether two calls of a flow are for one datasource, and so can share a transaction.

use std::sync::Arc;

use toolwright_plan::{self as plan, DatabaseRef, Isolation, Setting, Template};

use crate::Registry;
use crate::core::call::Invocation;
use crate::source::sql::Datasource;

/// The datasource of one call.
pub(in crate::source::sql) struct Site {
    name: Option<String>,
    /// What the application has registered under that name.
    registered: Option<Arc<Datasource>>,
    /// The database itself. A flow on the application's connection opens none.
    opened: Option<Arc<Datasource>>,
    read_only: bool,
    url: Option<Template>,
    settings: Vec<(String, Setting)>,
    declared_in: Option<String>,
    /// The strictest `isolation` among the tools of the call's own tool set.
    strictest: Option<Isolation>,
    registry: Registry,
}

impl Site {
    pub fn new(
        database: &DatabaseRef,
        declared: Option<&plan::Datasource>,
        registered: Option<Arc<Datasource>>,
        opened: Option<Arc<Datasource>>,
        call: &Invocation<'_>,
    ) -> Self {
        let undeclared = plan::Datasource::default();
        let declared = declared.unwrap_or(&undeclared);
        Self {
            name: match database {
                DatabaseRef::Named(name) => Some(name.clone()),
                DatabaseRef::Inline(_) => None,
            },
            read_only: declared.read_only
                || registered.as_ref().is_some_and(|own| own.is_read_only()),
            registered,
            opened,
            url: declared.url.clone(),
            settings: declared.settings.clone(),
            declared_in: declared.declared_in.clone(),
            strictest: call.resources.plan.strictest_isolation,
            registry: call.cx.registry().clone(),
        }
    }

    pub fn is_read_only(&self) -> bool {
        self.read_only
    }

    pub(super) fn opened(&self) -> Option<Arc<Datasource>> {
        self.opened.clone()
    }

    /// The strictest `isolation` of any tool that the flow could reach: those beside this one, and the registered ones.
    pub(super) fn strictest_nearby(&self) -> Option<Isolation> {
        let bundles = self.registry.bundles();
        let registered = bundles.iter().map(|bundle| bundle.plan.strictest_isolation);
        registered.fold(self.strictest, Option::max)
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        // Only the whole transaction can be read-only.
        if self.read_only != other.read_only {
            return false;
        }
        match (&self.registered, &other.registered) {
            // The application has said which database the name stands for. Each call brings its own settings.
            (Some(own), Some(other)) => return Arc::ptr_eq(own, other),
            (None, None) => {}
            _ => return false,
        }
        let is_same_database = match (&self.opened, &other.opened) {
            (Some(own), Some(other)) => Arc::ptr_eq(own, other) || own.has_address_of(other),
            _ => self.url == other.url && self.declared_in == other.declared_in,
        };
        is_same_database && self.name == other.name && self.settings == other.settings
    }
}
