//! Asking a person: before a tool with `confirm` runs, and for a workflow's `Approval`.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolwright_plan::{ContextField, confirm};

use crate::error::Lack;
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

    /// Answers a workflow's `Approval`, which can also tell who decided and why. By default it asks `approve`.
    fn decide(&self, call: &Approval<'_>) -> impl Future<Output = Result<Decision>> + Send {
        async { Ok(Decision::new(self.approve(call).await?)) }
    }

    /// Whether it puts a question that has [`scopes`](Approval::scopes) to someone who has those, and never to the
    /// caller. Unless it says so, such a question is refused.
    fn asks_others(&self) -> bool {
        false
    }
}

/// A person's answer to a workflow's `Approval`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Decision {
    /// Whether it is a yes.
    pub approved: bool,
    /// Who gave it. It is compared with the `sub` of whoever started the run.
    pub by: Option<String>,
    /// What they added.
    pub comment: Option<String>,
}

impl Decision {
    /// A yes or a no.
    pub fn new(approved: bool) -> Self {
        Self {
            approved,
            by: None,
            comment: None,
        }
    }

    /// Says who gave it.
    #[must_use]
    pub fn by(mut self, name: impl Into<String>) -> Self {
        self.by = Some(name.into());
        self
    }

    /// Adds a comment.
    #[must_use]
    pub fn comment(mut self, text: impl Into<String>) -> Self {
        self.comment = Some(text.into());
        self
    }
}

/// A call that waits for a yes.
pub struct Approval<'a> {
    tool: &'a Tool,
    cx: &'a ToolContext,
    arguments: Value,
    question: String,
    scopes: &'a [String],
}

impl Approval<'_> {
    /// The tool's `confirm` with the arguments in it, or the `question` of a workflow's `Approval`.
    pub fn question(&self) -> &str {
        &self.question
    }

    /// The scopes that whoever answers must have. Only a workflow's `Approval` names any.
    pub fn scopes(&self) -> &[String] {
        self.scopes
    }

    /// The tool. For a workflow's `Approval`, it is one named `approval`.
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
#[allow(
    dead_code,
    reason = "only workflows, which are optional, have an `Approval`"
)]
pub(crate) trait AnyApprover: Send + Sync {
    fn ask<'a>(&'a self, call: &'a Approval<'a>) -> BoxFuture<'a, Result<bool>>;
    fn ask_to_decide<'a>(&'a self, call: &'a Approval<'a>) -> BoxFuture<'a, Result<Decision>>;
    fn takes_scopes(&self) -> bool;
}

impl<A: Approver> AnyApprover for A {
    fn ask<'a>(&'a self, call: &'a Approval<'a>) -> BoxFuture<'a, Result<bool>> {
        Box::pin(self.approve(call))
    }

    fn ask_to_decide<'a>(&'a self, call: &'a Approval<'a>) -> BoxFuture<'a, Result<Decision>> {
        Box::pin(self.decide(call))
    }

    fn takes_scopes(&self) -> bool {
        self.asks_others()
    }
}

/// In a context: the way to the user of the client that made the request.
pub(crate) struct ClientUser {
    pub approver: Arc<dyn AnyApprover>,
    /// Whether something has started that may write, after which the request cannot be made over again.
    pub has_written: AtomicBool,
    /// Whether the client answers a question by making its whole request again, perhaps to another replica.
    pub starts_over: bool,
    /// Whether it is asked even where the registry has an approver. A durable run's questions wait in the run.
    pub comes_first: bool,
}

/// Who answers the questions of a call.
enum Respondent<'a> {
    Application(Arc<dyn AnyApprover>),
    Client(&'a ClientUser),
}

impl<'a> Respondent<'a> {
    fn of(cx: &'a ToolContext) -> Option<Self> {
        let cx = cx.of_caller();
        match (cx.extension::<ClientUser>(), cx.registry().approver()) {
            (Some(user), own) if user.comes_first || own.is_none() => Some(Self::Client(user)),
            (_, own) => own.map(Self::Application),
        }
    }

    fn approver(&self) -> &dyn AnyApprover {
        match self {
            Self::Application(approver) => &**approver,
            Self::Client(user) => &*user.approver,
        }
    }
}

/// Why nobody can be asked, where more can be said than that.
struct NobodyToAsk(&'static str);

/// When the question of a `confirm` can be put.
#[derive(Clone, Copy, PartialEq, Eq)]
#[allow(
    dead_code,
    reason = "only workflows, which are optional, plan their questions"
)]
pub(crate) enum Asking {
    /// At any time; or none is needed, since an approval covers the call.
    Always,
    /// On any replica, only while nothing has been written.
    BeforeWrites,
    Never,
}

#[allow(
    dead_code,
    reason = "only workflows, which are optional, plan their questions"
)]
impl Asking {
    pub(crate) fn of(cx: &ToolContext) -> Self {
        if cx.provenance().is_approved {
            return Self::Always;
        }
        Self::for_decision(cx)
    }

    /// When a workflow's `Approval` can be put. No earlier approval covers that.
    pub(crate) fn for_decision(cx: &ToolContext) -> Self {
        match Respondent::of(cx) {
            None => Self::Never,
            Some(Respondent::Client(user))
                if user.starts_over && !user.has_written.load(SeqCst) =>
            {
                Self::BeforeWrites
            }
            Some(_) => Self::Always,
        }
    }
}

impl Tool {
    /// Whether a call is known to come to a `confirm`, its own or that of a workflow's tool.
    #[allow(
        dead_code,
        reason = "only workflows, which are optional, plan their questions"
    )]
    pub(crate) fn may_ask(&self) -> bool {
        self.0.signature.confirm.is_some() || self.0.asks_inside
    }
}

/// Notes that something starts that may write.
#[inline]
pub(crate) fn note_write(cx: &ToolContext) {
    if let Some(user) = cx.of_caller().extension::<ClientUser>() {
        user.has_written.store(true, SeqCst);
    }
}

impl Registry {
    /// Has `approver` answer each `confirm`, in place of an MCP client's user.
    pub fn set_approver(&self, approver: impl Approver) {
        self.registered()
            .insert::<Arc<dyn AnyApprover>>("", Arc::new(approver));
    }

    /// Words the refusal of a call that needs an approval. `why` completes "it needs a person's approval, and ..".
    pub(crate) fn explain_lack_of_approver(&self, why: &'static str) {
        self.registered().insert("", NobodyToAsk(why));
    }

    pub(crate) fn approver(&self) -> Option<Arc<dyn AnyApprover>> {
        self.registered()
            .get::<Arc<dyn AnyApprover>>("")
            .map(|approver| Arc::clone(&*approver))
    }
}

/// The refusal of a call that needs an approval where there is no approver.
pub(crate) fn nobody_to_ask(cx: &ToolContext) -> Error {
    let explained = cx
        .of_caller()
        .registry()
        .registered()
        .get::<NobodyToAsk>("");
    let why = explained.map_or("there is nobody to ask here", |explained| explained.0);
    Error::denied(format_args!("it needs a person's approval, and {why}"))
        .for_lack_of(Lack::Approver)
}

/// Asks, and gives whether the answer is yes. `arguments` has the hidden ones too.
pub(crate) async fn ask(tool: &Tool, mut arguments: Value, cx: &ToolContext) -> Result<bool> {
    let question = question(tool, &arguments)?;
    let cx = cx.of_caller();
    let respondent = Respondent::of(cx).ok_or_else(|| nobody_to_ask(cx))?;
    for hidden in tool
        .0
        .signature
        .params
        .iter()
        .filter(|param| param.from.is_some())
    {
        arguments
            .as_object_mut()
            .map(|all| all.shift_remove(&hidden.field.name));
    }
    let call = Approval {
        tool,
        cx,
        arguments,
        question,
        scopes: &[],
    };
    respondent.approver().ask(&call).await
}

/// Fails if nobody here may answer a question with these `scopes`.
#[allow(
    dead_code,
    reason = "only workflows, which are optional, have an `Approval`"
)]
pub(crate) fn require_respondent(scopes: &[String], cx: &ToolContext) -> Result<()> {
    respondent_for(scopes, cx).map(drop)
}

fn respondent_for<'a>(scopes: &[String], cx: &'a ToolContext) -> Result<Respondent<'a>> {
    let respondent = Respondent::of(cx);
    if !scopes.is_empty()
        && !respondent
            .as_ref()
            .is_some_and(|one| one.approver().takes_scopes())
    {
        return Err(Error::denied(format_args!(
            "it needs the approval of someone else, with the scope `{}`, and here only its caller could be asked; \
             start it as a durable workflow",
            scopes.join(" ")
        )));
    }
    respondent.ok_or_else(|| nobody_to_ask(cx))
}

/// Puts a `question` that is no `confirm` to whoever would get one. `tool` and `arguments` tell what it is about.
#[allow(
    dead_code,
    reason = "only workflows, which are optional, have an `Approval`"
)]
pub(crate) async fn decide(
    tool: &Tool,
    arguments: Value,
    question: String,
    scopes: &[String],
    cx: &ToolContext,
) -> Result<Decision> {
    let respondent = respondent_for(scopes, cx)?;
    let cx = cx.of_caller();
    let call = Approval {
        tool,
        cx,
        arguments,
        question,
        scopes,
    };
    let mut decision = respondent.approver().ask_to_decide(&call).await?;
    let caller = cx.subject().map(String::from);
    if let Respondent::Client(_) = respondent {
        decision.by = caller;
    } else if !scopes.is_empty() && caller.is_some() && decision.by == caller {
        return Err(own_approval());
    }
    Ok(decision)
}

/// The refusal of a starter's answer to a question that has scopes.
pub(crate) fn own_approval() -> Error {
    Error::denied("whoever started a run cannot answer an approval that names scopes")
}

fn question(tool: &Tool, arguments: &Value) -> Result<String> {
    let written = tool.0.signature.confirm.as_deref().unwrap_or_default();
    let (mut question, mut done) = (String::new(), 0);
    for (range, name) in confirm::placeholders(written) {
        let param = tool
            .0
            .signature
            .params
            .iter()
            .find(|param| param.field.name == name);
        let can_be_shown = match param {
            Some(param) => param.from != Some(ContextField::Auth),
            // A tool source that takes any keys has no list of parameters. Its question was checked when it was made.
            None => tool.0.enforced_input.is_some(),
        };
        if !can_be_shown {
            return Err(Error::denied(format_args!(
                "its `confirm` names `{name}`, which is none of its parameters"
            )));
        }
        question.extend([
            written.get(done..range.start).unwrap_or_default(),
            &shown(&arguments[name]),
        ]);
        done = range.end;
    }
    Ok(question + &written[done..])
}

fn shown(value: &Value) -> String {
    match value {
        Value::String(text) => on_one_line(text, SHOWN_CHARACTERS),
        other => on_one_line(&other.to_string(), SHOWN_CHARACTERS),
    }
}

/// A model may have written `text`, so it gets no way to start a line, to reorder text, or to push the rest out of sight.
pub(crate) fn on_one_line(text: &str, most_characters: usize) -> String {
    let steers =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let start: String = text
        .chars()
        .take(most_characters)
        .map(|c| if steers(c) { ' ' } else { c })
        .collect();
    match text.chars().count().saturating_sub(most_characters) {
        0 => start,
        more => format!("{start} [and {more} more characters]"),
    }
}
