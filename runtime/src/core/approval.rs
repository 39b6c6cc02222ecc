//! Asking a person before a tool with `confirm` runs.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use futures_util::future::BoxFuture;
use serde_json::Value;
use toolwright_plan::{ContextField, confirm};

use crate::{Error, Registry, Result, Tool, ToolContext};

/// How much of one argument a question shows.
const SHOWN_CHARACTERS: usize = 1000;

/// Puts the question of a tool's `confirm` to a person. Set one with [`Registry::set_approver`].
///
/// ```
/// use toolwright::{Approval, Approver, Result};
///
/// struct SmallRefunds;
///
/// impl Approver for SmallRefunds {
///     async fn approve(&self, call: &Approval<'_>) -> Result<bool> {
///         println!("{}", call.question());
///         Ok(call.arguments()["amount"].as_f64().is_some_and(|amount| amount < 10.0))
///     }
/// }
/// toolwright::Registry::new().set_approver(SmallRefunds);
/// ```
pub trait Approver: Send + Sync + 'static {
    /// Whether the call may go ahead. The tool's time-out starts afterwards.
    fn approve(&self, call: &Approval<'_>) -> impl Future<Output = Result<bool>> + Send;
}

/// A call that waits for a yes.
pub struct Approval<'a> {
    tool: &'a Tool,
    cx: &'a ToolContext,
    arguments: Value,
    question: String,
}

impl Approval<'_> {
    /// The tool's `confirm`, with the arguments in it.
    pub fn question(&self) -> &str {
        &self.question
    }

    /// The tool.
    pub fn tool(&self) -> &Tool {
        self.tool
    }

    /// The context.
    pub fn context(&self) -> &ToolContext {
        self.cx
    }

    /// The checked arguments, without hidden ones.
    pub fn arguments(&self) -> &Value {
        &self.arguments
    }
}

/// [`Approver`] as a trait object.
pub(crate) trait AnyApprover: Send + Sync {
    fn ask<'a>(&'a self, call: &'a Approval<'a>) -> BoxFuture<'a, Result<bool>>;
}

impl<A: Approver> AnyApprover for A {
    fn ask<'a>(&'a self, call: &'a Approval<'a>) -> BoxFuture<'a, Result<bool>> {
        Box::pin(self.approve(call))
    }
}

/// In a context: the way to the user of the client that made the request.
pub(crate) struct ClientUser {
    pub approver: Arc<dyn AnyApprover>,
    /// Whether something has started that may write, after which the request cannot be made over again.
    pub has_written: AtomicBool,
    /// Whether the client answers a question by making its whole request again.
    #[allow(dead_code, reason = "only workflows, which are optional, ask")]
    pub starts_over: bool,
}

/// Whether a question can be put only while nothing has been written.
#[allow(dead_code, reason = "only workflows, which are optional, use this")]
pub(crate) fn must_precede_writes(cx: &ToolContext) -> bool {
    cx.extension::<ClientUser>().is_some_and(|user| user.starts_over) && cx.registry().approver().is_none()
}

/// Notes that something starts that may write.
#[inline]
pub(crate) fn note_write(cx: &ToolContext) {
    if let Some(user) = cx.extension::<ClientUser>() {
        user.has_written.store(true, SeqCst);
    }
}

impl Registry {
    /// Has `approver` decide on calls by name of tools with `confirm`, in place of an MCP client's user.
    pub fn set_approver(&self, approver: impl Approver) {
        self.registered().insert::<Arc<dyn AnyApprover>>("", Arc::new(approver));
    }

    pub(crate) fn approver(&self) -> Option<Arc<dyn AnyApprover>> {
        self.registered().get::<Arc<dyn AnyApprover>>("").map(|approver| Arc::clone(&*approver))
    }
}

/// Asks, and fails unless the answer is yes. `arguments` has the hidden ones too.
pub(crate) async fn require(tool: &Tool, mut arguments: Value, cx: &ToolContext) -> Result<()> {
    let question = question(tool, &arguments)?;
    let of_client = || cx.extension::<ClientUser>().map(|user| Arc::clone(&user.approver));
    let Some(approver) = cx.registry().approver().or_else(of_client) else {
        return Err(Error::denied("it needs a person's approval, and there is nobody to ask here"));
    };
    for hidden in tool.0.signature.params.iter().filter(|param| param.from.is_some()) {
        arguments.as_object_mut().map(|all| all.shift_remove(&hidden.field.name));
    }
    match approver.ask(&Approval { tool, cx, arguments, question }).await? {
        true => Ok(()),
        false => Err(Error::denied("the user did not approve it, so it was not run")),
    }
}

fn question(tool: &Tool, arguments: &Value) -> Result<String> {
    let written = tool.0.signature.confirm.as_deref().unwrap_or_default();
    let (mut question, mut done) = (String::new(), 0);
    for (range, name) in confirm::placeholders(written) {
        let param = tool.0.signature.params.iter().find(|param| param.field.name == name);
        if param.is_none_or(|param| param.from == Some(ContextField::Auth)) {
            return Err(Error::denied(format_args!(
                "its `confirm` names `{name}`, which is none of its parameters"
            )));
        }
        question.extend([written.get(done..range.start).unwrap_or_default(), &shown(&arguments[name])]);
        done = range.end;
    }
    Ok(question + &written[done..])
}

/// A model wrote the value, so it gets no way to start a line, to reorder text, or to push the rest out of sight.
fn shown(value: &Value) -> String {
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let steers = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let start: String =
        text.chars().take(SHOWN_CHARACTERS).map(|c| if steers(c) { ' ' } else { c }).collect();
    match text.chars().count().saturating_sub(SHOWN_CHARACTERS) {
        0 => start,
        more => format!("{start} [and {more} more characters]"),
    }
}
