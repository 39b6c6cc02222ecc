//! Tools by name, with the hooks, limits and resources that their calls use.

use std::fmt;
use std::sync::{Arc, LazyLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use foldhash::HashMap;
use serde_json::Value;

use crate::core::call::{self, Via};
use crate::core::entries::Wrapped;
use crate::core::hook::AnyHook;
use crate::core::placeholder::IsPlaceholder;
use crate::core::resources::{Named, Resources};
use crate::core::toolkit::unknown_tool;
use crate::value::ExactJson;
use crate::{Error, Hook, Limits, Result, Tool, ToolContext, Toolkit};

/// The tools that can be called by name. A clone is another handle to the same registry.
#[derive(Clone, Default)]
pub struct Registry(Arc<Inner>);

#[derive(Default)]
struct Inner {
    tools: RwLock<Tools>,
    shared: Arc<Shared>,
    /// Hooks that only this view and its own views have, such as an agent's.
    more_hooks: Vec<Arc<dyn AnyHook>>,
}

#[derive(Default)]
struct Tools {
    in_order: Vec<Tool>,
    by_name: HashMap<String, usize>,
}

impl Tools {
    fn of(in_order: Vec<Tool>) -> Self {
        let by_name = in_order
            .iter()
            .enumerate()
            .map(|(index, tool)| (tool.name().to_owned(), index))
            .collect();
        Self { in_order, by_name }
    }

    /// A tool that an entry wraps is left out, whichever of the two came first.
    fn add(&mut self, more: Vec<Tool>) {
        let wrapped = Wrapped::by(self.in_order.iter().chain(&more));
        for tool in more.into_iter().filter(|tool| !wrapped.contains(tool)) {
            let Some(&index) = self.by_name.get(tool.name()) else {
                self.by_name
                    .insert(tool.name().to_owned(), self.in_order.len());
                self.in_order.push(tool);
                continue;
            };
            let earlier = &mut self.in_order[index];
            if !Arc::ptr_eq(&earlier.0, &tool.0) && !wrapped.contains(earlier) {
                tracing::warn!(
                    "the tool `{}` was already registered, and is replaced",
                    tool.name()
                );
            }
            *earlier = tool;
        }
        if self.in_order.iter().any(|tool| wrapped.contains(tool)) {
            self.in_order.retain(|tool| !wrapped.contains(tool));
            *self = Self::of(std::mem::take(&mut self.in_order));
        }
    }
}

/// What a registry shares with its views.
#[derive(Default)]
struct Shared {
    settings: RwLock<Settings>,
    registered: Named,
    bundles: RwLock<Vec<Arc<Resources>>>,
}

#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub limits: Limits,
    /// `None` spares a call with no hooks the reference count.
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

    /// The process's registry, which a [`ToolContext`] uses unless told otherwise.
    pub fn global() -> Self {
        Self::process().clone()
    }

    pub(crate) fn process() -> &'static Self {
        static GLOBAL: LazyLock<Registry> = LazyLock::new(Registry::new);
        &GLOBAL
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
        *write(&view.0.tools) = Tools::of(tools);
        view
    }

    /// Takes out what registering `toolkit` put in, so that its connections close once its last call has ended.
    #[allow(dead_code, reason = "only an optional feature reloads tools")]
    pub(crate) fn unregister(&self, toolkit: &Toolkit) {
        toolkit
            .tools
            .iter()
            .for_each(|tool| drop(self.remove(tool.name())));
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
        let is_new =
            |hook: &&Arc<dyn AnyHook>| !self.0.more_hooks.iter().any(|own| Arc::ptr_eq(own, hook));
        match caller
            .0
            .more_hooks
            .iter()
            .filter(is_new)
            .cloned()
            .collect::<Vec<_>>()
        {
            none if none.is_empty() => self.clone(),
            hooks => self.with_more_hooks(hooks).view(self.toolkit()),
        }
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
        *write(&self.0.tools) = Tools::default();
        *write(&self.0.shared.settings) = Settings::default();
        write(&self.0.shared.bundles).clear();
        self.0.shared.registered.clear();
    }

    /// Takes the tool of this name out. Running calls, views and compiled workflows keep it.
    pub fn remove(&self, name: &str) -> Option<Tool> {
        let Tools { in_order, by_name } = &mut *write(&self.0.tools);
        let index = by_name.remove(name)?;
        by_name
            .values_mut()
            .filter(|later| **later > index)
            .for_each(|later| *later -= 1);
        Some(in_order.remove(index))
    }

    /// The tool of this name.
    pub fn get(&self, name: &str) -> Option<Tool> {
        let tools = read(&self.0.tools);
        tools
            .by_name
            .get(name)
            .map(|&index| tools.in_order[index].clone())
    }

    /// The tools, in the order in which they were first registered.
    pub fn list(&self) -> Vec<Tool> {
        read(&self.0.tools).in_order.clone()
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

    /// Calls a tool as a model does. The arguments are a JSON object, or `null` for none; they are
    /// checked before anything runs. Dropping the future cancels the call.
    ///
    /// A `Value` holds only 64-bit numbers, so a longer one in a JSON column or an API's reply is rounded.
    /// [`call_text`](Self::call_text) keeps it.
    pub async fn call(&self, name: &str, arguments: Value, cx: &ToolContext) -> Result<Value> {
        let tool = self.find(name, cx)?;
        let own = self.own_context(cx);
        call::by_name(&tool, arguments, own.as_ref().unwrap_or(cx), Via::Name).await
    }

    /// As [`call`](Self::call), with JSON as text both ways, as a model writes and reads it. Empty text is no arguments.
    ///
    /// The numbers of a JSON column stay as they are written, however long they are.
    pub async fn call_text(&self, name: &str, arguments: &str, cx: &ToolContext) -> Result<String> {
        let tool = self.find(name, cx)?;
        let arguments = ExactJson::parse(if arguments.trim().is_empty() {
            "null"
        } else {
            arguments
        })
        .map_err(|fault| {
            Error::invalid_arguments(format_args!("the arguments are not valid JSON: {fault}"))
        })?;
        let own = self.own_context(cx);
        let result = call::by_name_to_datum(&tool, arguments, own.as_ref().unwrap_or(cx)).await?;
        Ok(call::output_text(&tool, result))
    }

    /// `cx` with this registry, unless it has that, so that what a tool calls in turn meets this registry's hooks too.
    fn own_context(&self, cx: &ToolContext) -> Option<ToolContext> {
        (!Arc::ptr_eq(&cx.registry().0, &self.0)).then(|| cx.clone().with_registry(self))
    }

    /// The help for a wrong name names only tools that the caller may see.
    pub(crate) fn find(&self, name: &str, cx: &ToolContext) -> Result<Tool> {
        self.get(name).ok_or_else(|| {
            let tools = read(&self.0.tools);
            unknown_tool(
                name,
                tools
                    .in_order
                    .iter()
                    .filter(|tool| tool.is_open_to(cx))
                    .map(Tool::name),
            )
        })
    }

    #[inline]
    pub(crate) fn settings(&self) -> Settings {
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
