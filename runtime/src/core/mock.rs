//! Answers that stand in for tools, in tests.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::Placeholder;
use crate::value::{Conformer, Datum, Fields};
use crate::{Error, Registry, Result, Tool, ToolContext};

/// Spares each call of a program that has no mocks the search for one.
static ANY_MOCK: AtomicBool = AtomicBool::new(false);

/// What a mock does with a call's arguments.
pub type Answer<A, O> = Box<dyn Fn(A) -> Result<O> + Send + Sync>;

/// The builder of a placeholder whose tool takes `A` and gives `O`.
#[diagnostic::on_unimplemented(
    message = "this mock does not fit the tool",
    label = "a mock takes the tool's struct, or a tuple of a function's arguments, and gives what `call` does"
)]
pub trait Mockable<A, O>: Placeholder {
    /// Files `answer` where the tool's calls will look for it.
    fn mock(self, registry: &Registry, answer: Answer<A, O>);
}

impl Registry {
    /// Has `answer` stand in for a tool: in typed calls whose context has this registry, in calls by name and in workflows.
    ///
    /// It takes the tool's generated struct, or for a `#[tool]` function a tuple of the arguments. Those are still
    /// checked, and hooks still run. The tool is registered if it was not.
    ///
    /// ```
    /// use toolwright::{Registry, ToolContext, tool};
    ///
    /// /// Looks a price up.
    /// #[tool]
    /// fn price(sku: &str) -> u32 {
    ///     unimplemented!("it needs the warehouse for {sku}")
    /// }
    ///
    /// # #[tokio::main] async fn main() -> toolwright::Result<()> {
    /// let registry = Registry::new();
    /// registry.mock(PRICE, |(sku,): (String,)| Ok(if sku == "tea" { 3 } else { 5 }));
    /// let cx = ToolContext::new().with_registry(&registry);
    /// assert_eq!(PRICE().sku("tea").call(&cx).await?, 3);
    /// # Ok(()) }
    /// ```
    pub fn mock<P: Mockable<A, O>, A, O>(
        &self,
        placeholder: impl Fn() -> P,
        answer: impl Fn(A) -> Result<O> + Send + Sync + 'static,
    ) {
        ANY_MOCK.store(true, Relaxed);
        let tool = placeholder().tool();
        if self.get(tool.name()).is_none() {
            self.register(tool);
        }
        placeholder().mock(self, Box::new(answer));
    }
}

/// That of a tool of a plan. It is filed by the tool's own name, so it also answers for one that was loaded or has a prefix.
pub(crate) struct PlannedMock(Box<dyn Fn(Fields) -> Result<serde_json::Value> + Send + Sync>);

impl PlannedMock {
    #[inline]
    pub(crate) fn find(tool: &Tool, cx: &ToolContext) -> Option<Arc<Self>> {
        ANY_MOCK
            .load(Relaxed)
            .then(|| cx.registry().registered().get(&tool.0.own_name))?
    }

    pub(crate) fn answer(&self, tool: &Tool, arguments: Vec<Datum>) -> Result<Datum> {
        let visible = arguments
            .into_iter()
            .zip(&tool.0.signature.params)
            .filter(|(_, param)| param.from.is_none());
        let reply = self.0(Fields::of(Datum::Record(
            visible.map(|(datum, _)| datum).collect(),
        ))?)?;
        Conformer::reply(reply, &tool.0.output.clone().unwrap_or_default())
    }
}

/// Files the mock of a tool of a plan. `read` makes the tool's struct of its visible arguments.
pub fn mock_planned<A: 'static, O: serde::Serialize + 'static>(
    tool: &Tool,
    registry: &Registry,
    read: fn(Fields) -> Result<A>,
    answer: Answer<A, O>,
) {
    let as_json = move |fields| serde_json::to_value(answer(read(fields)?)?).map_err(Error::failed);
    registry
        .registered()
        .insert(&tool.0.own_name, PlannedMock(Box::new(as_json)));
}

/// Files the mock of the `#[tool]` function whose builder is `F`.
pub fn mock_function<F, A: 'static, O: 'static>(registry: &Registry, answer: Answer<A, O>) {
    registry
        .registered()
        .insert(std::any::type_name::<F>(), answer);
}

/// That mock, if the context's registry has it.
#[inline]
pub fn function_mock<F, A: 'static, O: 'static>(cx: &ToolContext) -> Option<Arc<Answer<A, O>>> {
    ANY_MOCK
        .load(Relaxed)
        .then(|| cx.registry().registered().get(std::any::type_name::<F>()))?
}
