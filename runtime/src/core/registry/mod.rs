//! Tools by name, with the hooks, limits and resources that their calls use.

mod calls;
mod table;

use std::fmt;
use std::sync::{Arc, LazyLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use toolwright_plan::ContextField;

use self::table::ToolTable;
use crate::core::hook::AnyHook;
use crate::core::placeholder::IsPlaceholder;
use crate::core::resources::{Named, Resources};
use crate::{Hook, Limits, Result, Tool, Toolkit};

/// The tools that can be called by name. A clone is another handle to the same registry.
#[derive(Clone, Default)]
pub struct Registry(Arc<Inner>);

#[derive(Default)]
struct Inner {
    tools: RwLock<ToolTable>,
    shared: Arc<SharedWithViews>,
    /// Hooks that only this view and its own views have, such as an agent's.
    more_hooks: Vec<Arc<dyn AnyHook>>,
}

/// What a registry shares with its views.
#[derive(Default)]
struct SharedWithViews {
    settings: RwLock<CallSettings>,
    registered: Named,
    bundles: RwLock<Vec<Arc<Resources>>>,
    context_secrets: RwLock<Vec<ContextField>>,
}

/// The limits and the hooks that a call starts under.
#[derive(Clone, Default)]
pub(crate) struct CallSettings {
    pub limits: Limits,
    /// It is `None` and not empty if there are no hooks, so that a call then touches no reference count.
    pub hooks: Option<Arc<[Arc<dyn AnyHook>]>>,
}

/// What [`Registry::register`] takes: a placeholder such as `GET_USER`, a [`Tool`], a [`Toolkit`], or a source builder.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be registered",
    note = "pass a toolkit, or a tool's placeholder: `GREET` for `#[tool] fn greet`"
)]
pub trait Register {
    /// `()`, or a `Result` for what is checked as it is registered.
    type Output;

    /// Adds itself to `registry`.
    fn register_in(self, registry: &Registry) -> Self::Output;
}

impl Register for Toolkit {
    type Output = ();

    #[track_caller]
    fn register_in(self, registry: &Registry) {
        if let Err(error) = registry.try_register(self) {
            panic!("the tools cannot be registered\n\n{error}");
        }
    }
}

impl Register for Tool {
    type Output = ();

    fn register_in(self, registry: &Registry) {
        registry.register(Toolkit::from(self));
    }
}

impl<F: FnOnce() -> P, P: crate::core::Placeholder> Register for F {
    // This is `()`, spelled so that a plain function gets a hint.
    type Output = <F as IsPlaceholder<P>>::Unit;

    fn register_in(self, registry: &Registry) {
        self().register_in(registry);
    }
}

impl Registry {
    /// An empty registry that shares nothing with any other.
    pub fn new() -> Self {
        Self::default()
    }

    /// The process's registry, which a [`ToolContext`](crate::ToolContext) uses unless told otherwise.
    pub fn global() -> Self {
        Self::process().clone()
    }

    pub(crate) fn process() -> &'static Self {
        static GLOBAL: LazyLock<Registry> = LazyLock::new(Registry::new);
        &GLOBAL
    }

    /// Whether it is the process's registry, or a view of that.
    #[allow(dead_code, reason = "only SQL sources, which are optional, ask")]
    pub(crate) fn is_global(&self) -> bool {
        Arc::ptr_eq(&self.0.shared, &Self::process().0.shared)
    }

    /// Adds tools. One whose name is taken replaces the other, with a `tracing` warning.
    ///
    /// A function that a registered `native` entry wraps is there only as that entry.
    ///
    /// # Panics
    ///
    /// If a workflow that was compiled in does not fit a Rust function that it uses, in a way that
    /// rustc could not see. [`try_register`](Self::try_register) returns that as an error.
    #[track_caller]
    pub fn register<R: Register>(&self, tools: R) -> R::Output {
        tools.register_in(self)
    }

    /// Adds a toolkit as [`register`](Self::register) does, or fails and adds none of its tools.
    ///
    /// It fails if one of its `flows` does not fit the signature of a `#[node]` or a `#[tool]`.
    pub fn try_register(&self, toolkit: Toolkit) -> Result<()> {
        let planned = || toolkit.tools.iter().filter_map(Tool::planned);
        for planned in planned() {
            planned.source.verify()?;
        }
        let used = planned().map(|planned| &planned.resources);
        self.add_bundles(toolkit.resources.iter().chain(used));
        for tool in &toolkit.tools {
            self.keep_guards_of(tool);
            self.add_context_secrets(tool);
        }
        write(&self.0.tools).add(toolkit.tools);
        Ok(())
    }

    /// A registry that has only `tools`, but shares this one's hooks, limits, nodes and registered resources.
    ///
    /// It panics where [`register`](Self::register) would.
    pub fn view(&self, tools: impl Into<Toolkit>) -> Self {
        let view = self.with_more_hooks([]);
        view.register(tools.into());
        view
    }

    /// A view with some of its own `tools`.
    pub(crate) fn narrowed(&self, tools: Vec<Tool>) -> Self {
        let view = self.with_more_hooks([]);
        *write(&view.0.tools) = ToolTable::of(tools);
        view
    }

    /// Takes out what registering `toolkit` put in, so that its connections close once its last call has ended.
    #[allow(dead_code, reason = "only an optional feature reloads tools")]
    pub(crate) fn unregister(&self, toolkit: &Toolkit) {
        for tool in &toolkit.tools {
            self.remove(tool.name());
        }
        write(&self.0.shared.bundles)
            .retain(|known| !toolkit.resources.iter().any(|own| Arc::ptr_eq(known, own)));
    }

    /// A view with no tools, whose calls also meet `hooks`.
    pub(crate) fn with_more_hooks(
        &self,
        hooks: impl IntoIterator<Item = Arc<dyn AnyHook>>,
    ) -> Self {
        let more_hooks = self.0.more_hooks.iter().cloned().chain(hooks).collect();
        Self(Arc::new(Inner {
            tools: RwLock::default(),
            shared: self.0.shared.clone(),
            more_hooks,
        }))
    }

    /// This registry's tools, also under the hooks that only `caller` has.
    #[allow(dead_code, reason = "only an optional feature calls across registries")]
    pub(crate) fn guarded_as(&self, caller: &Self) -> Self {
        let mut lacking = caller.0.more_hooks.clone();
        lacking.retain(|hook| !self.0.more_hooks.iter().any(|own| Arc::ptr_eq(own, hook)));
        if lacking.is_empty() {
            return self.clone();
        }
        self.with_more_hooks(lacking).view(self.toolkit())
    }

    /// Adds a hook. Hooks run in the order in which they were added.
    pub fn add_hook(&self, hook: impl Hook) {
        let hooks = &mut write(&self.0.shared.settings).hooks;
        let earlier = hooks.iter().flat_map(|hooks| hooks.iter().cloned());
        *hooks = Some(
            earlier
                .chain([Arc::new(hook) as Arc<dyn AnyHook>])
                .collect(),
        );
    }

    /// The bounds on its calls.
    pub fn limits(&self) -> Limits {
        read(&self.0.shared.settings).limits
    }

    /// Changes the bounds on calls that start from now on.
    pub fn set_limits(&self, limits: Limits) {
        write(&self.0.shared.settings).limits = limits;
    }

    /// Makes it as new: no tools, nodes, resources or hooks, and the default limits.
    pub fn clear(&self) {
        *write(&self.0.tools) = ToolTable::default();
        *write(&self.0.shared.settings) = CallSettings::default();
        write(&self.0.shared.bundles).clear();
        write(&self.0.shared.context_secrets).clear();
        self.0.shared.registered.clear();
    }

    /// Takes the tool of this name out. Running calls, views and compiled workflows keep it.
    pub fn remove(&self, name: &str) -> Option<Tool> {
        write(&self.0.tools).remove(name)
    }

    /// The tool of this name.
    pub fn get(&self, name: &str) -> Option<Tool> {
        read(&self.0.tools).get(name).cloned()
    }

    /// The tools, in the order in which they were first registered.
    pub fn list(&self) -> Vec<Tool> {
        read(&self.0.tools).in_order().to_vec()
    }

    /// The tools as code, one a line: `GET_USER(user_id: String)  // Looks a user up.`
    pub fn list_as_code(&self) -> String {
        self.list()
            .iter()
            .map(Tool::to_string)
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// The tools as a toolkit, to narrow or to hand on.
    pub fn toolkit(&self) -> Toolkit {
        Toolkit {
            tools: self.list(),
            resources: read(&self.0.shared.bundles).clone(),
        }
    }

    #[inline]
    pub(crate) fn settings(&self) -> CallSettings {
        let mut settings = read(&self.0.shared.settings).clone();
        if !self.0.more_hooks.is_empty() {
            let shared = settings.hooks.iter().flat_map(|hooks| hooks.iter());
            settings.hooks = Some(shared.chain(&self.0.more_hooks).cloned().collect());
        }
        settings
    }

    /// The datasources, stores, resolvers, models and nodes that the application registered.
    pub(crate) fn registered(&self) -> &Named {
        &self.0.shared.registered
    }

    /// The resources of the registered toolkits, the latest first.
    #[allow(dead_code, reason = "only optional features look resources up by name")]
    pub(crate) fn bundles(&self) -> Vec<Arc<Resources>> {
        read(&self.0.shared.bundles).iter().rev().cloned().collect()
    }

    /// The `instructions` of the registered tools files, each once, in the order of registering.
    #[allow(
        dead_code,
        reason = "only servers and agents, which are optional, have a model to tell"
    )]
    pub(crate) fn instructions(&self) -> Vec<String> {
        self.toolkit().instructions()
    }

    /// The parts of a context that any tool takes as a secret, also one that this view lacks or that was removed.
    #[allow(
        dead_code,
        reason = "only durable runs, which are optional, keep a context"
    )]
    pub(crate) fn context_secrets(&self) -> Vec<ContextField> {
        read(&self.0.shared.context_secrets).clone()
    }

    fn add_context_secrets(&self, tool: &Tool) {
        for field in tool.0.signature.secrets_from_context() {
            let mut known = write(&self.0.shared.context_secrets);
            if !known.contains(field) {
                known.push(field.clone());
            }
        }
    }

    fn add_bundles<'a>(&self, more: impl Iterator<Item = &'a Arc<Resources>>) {
        let mut bundles = write(&self.0.shared.bundles);
        for resources in more {
            if !bundles.iter().any(|known| Arc::ptr_eq(known, resources)) {
                bundles.push(resources.clone());
            }
        }
    }
}

// A panic under these locks cannot leave their data half changed.
fn read<T>(lock: &RwLock<T>) -> RwLockReadGuard<'_, T> {
    lock.read().unwrap_or_else(PoisonError::into_inner)
}

fn write<T>(lock: &RwLock<T>) -> RwLockWriteGuard<'_, T> {
    lock.write().unwrap_or_else(PoisonError::into_inner)
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Registry").field(&self.list()).finish()
    }
}
