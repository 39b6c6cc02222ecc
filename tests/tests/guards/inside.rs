//! What holds for the calls inside a call, and for a function that an entry wraps.

use std::sync::{Arc, Mutex};

use serde_json::json;
use toolwright::ErrorKind::{Denied, UnknownTool};
use toolwright::{
    Approval, Approver, ReActAgent, Registry, Result, ToolContext, Toolkit, Workflow, flow, node,
    tool,
};
use toolwright_tests::folder::Folder;
use toolwright_tests::scripted_model::{ScriptedModel, Turn};

use crate::app::caller;

/// Says yes, and keeps the questions.
#[derive(Clone, Default)]
struct Asked(Arc<Mutex<Vec<String>>>);

impl Approver for Asked {
    async fn approve(&self, call: &Approval<'_>) -> Result<bool> {
        self.0.lock().unwrap().push(call.question().to_owned());
        Ok(true)
    }
}

impl Asked {
    fn of(registry: &Registry) -> Self {
        let asked = Self::default();
        registry.set_approver(asked.clone());
        asked
    }

    fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

#[tool(confirm = "Pay {amount}?")]
fn pay(amount: u32) -> u32 {
    amount
}

#[tool(scopes = ["admin"])]
fn purge() {}

#[flow]
async fn pay_twice(cx: &ToolContext) -> Result<u32> {
    Ok(PAY(amount = 1).await? + PAY(amount = 2).await?)
}

#[flow(confirm = "Settle?")]
async fn settle(cx: &ToolContext, purges: bool) -> Result<()> {
    PAY_TWICE().await?;
    TOOL(action = "pay", params = json!({"amount": 3})).await?;
    if purges { PURGE().await } else { Ok(()) }
}

#[tool(confirm = "Let the agent work?")]
async fn delegate(cx: &ToolContext) -> Result<String> {
    let model = ScriptedModel::start([Turn::call("pay", json!({"amount": 9})), Turn::say("done")]);
    Ok(ReActAgent::new_in(model.client(), cx.registry())
        .run("go", cx)
        .await?
        .answer)
}

#[tokio::test]
async fn an_approval_covers_the_inner_calls_but_no_scope_and_no_agent() {
    let registry = Registry::new();
    registry.register(
        Toolkit::from(PAY)
            .with(PAY_TWICE)
            .with(SETTLE)
            .with(DELEGATE),
    );
    let (asked, cx) = (Asked::of(&registry), caller().with_registry(&registry));

    assert_eq!(PAY_TWICE().call(&cx).await.unwrap(), 3);
    assert!(asked.take().is_empty());
    registry.call("pay_twice", json!({}), &cx).await.unwrap();
    assert_eq!(asked.take(), ["Pay 1?", "Pay 2?"]);
    registry
        .call("settle", json!({"purges": false}), &cx)
        .await
        .unwrap();
    assert_eq!(asked.take(), ["Settle?"]);
    assert_eq!(
        registry
            .call("settle", json!({"purges": true}), &cx)
            .await
            .unwrap_err()
            .kind(),
        Denied
    );
    asked.take();
    registry.call("delegate", json!({}), &cx).await.unwrap();
    assert_eq!(asked.take(), ["Let the agent work?", "Pay 9?"]);
}

#[tool]
async fn forgetful(purges: bool) -> Result<()> {
    let cx = ToolContext::new();
    PAY().amount(4_u32).call(&cx).await?;
    if purges {
        PURGE().call(&cx).await
    } else {
        Ok(())
    }
}

#[tool]
fn blocking() -> Result<()> {
    tokio::runtime::Handle::current().block_on(FORGETFUL().purges(true).call(&ToolContext::new()))
}

#[tokio::test]
async fn a_context_that_a_tool_makes_anew_lifts_no_guard() {
    let registry = Registry::new();
    registry.register(Toolkit::from(FORGETFUL).with(BLOCKING));
    let asked = Asked::of(&registry);
    registry
        .call("forgetful", json!({"purges": false}), &caller())
        .await
        .unwrap();
    for (tool, arguments) in [
        ("forgetful", json!({"purges": true})),
        ("blocking", json!({})),
    ] {
        assert_eq!(
            registry
                .call(tool, arguments, &caller())
                .await
                .unwrap_err()
                .kind(),
            Denied
        );
    }
    assert_eq!(asked.take(), ["Pay 4?"; 3]);
    FORGETFUL().purges(true).call(&caller()).await.unwrap();
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Unwritable(#[allow(dead_code, reason = "only its lack of `Serialize` matters")] u32);

#[tool(confirm = "Send {sum}?")]
fn send(_sum: Unwritable) {}

#[flow]
async fn send_five(cx: &ToolContext) -> Result<()> {
    SEND(sum = Unwritable(5)).await
}

#[tokio::test]
async fn nobody_is_asked_to_approve_an_argument_that_cannot_be_shown() {
    let registry = Registry::new();
    registry.register(SEND_FIVE);
    let asked = Asked::of(&registry);
    let error = registry
        .call("send_five", json!({}), &caller())
        .await
        .unwrap_err();
    assert!(
        error.kind() == Denied && error.message().contains("`Serialize`"),
        "{error}"
    );
    assert!(asked.take().is_empty());
}

#[tokio::test]
async fn a_tool_that_the_caller_may_not_see_is_not_named_to_it() {
    let registry = Registry::new();
    registry.register(Toolkit::from(PAY).with(PURGE));
    let error = registry
        .call("purg", json!({}), &caller())
        .await
        .unwrap_err();
    assert!(!error.message().contains("purge"), "{error}");

    let model = ScriptedModel::start([Turn::say("done")]);
    ReActAgent::new_in(model.client(), &registry)
        .run("go", &caller())
        .await
        .unwrap();
    let request = model.requests()[0].to_string();
    assert!(
        request.contains("pay") && !request.contains("purge"),
        "{request}"
    );
}

#[tool]
fn wipe() {}

#[flow]
async fn tidy(cx: &ToolContext) -> Result<()> {
    WIPE().await
}

#[node]
fn shred() {}

#[tokio::test]
async fn a_wrapped_function_or_node_has_the_guards_of_its_entry_under_any_name() {
    let tools = "tools:
- {type: native, name: wipe_all, description: Wipes., module: crate::inside, function: wipe, scopes: [admin]}
- {type: native, name: shred_all, description: Shreds., module: crate::inside, function: shred, scopes: [admin]}";
    let folder = Folder::with(&[("tools.yaml", tools)]);
    let entries = Toolkit::load(folder.path("tools.yaml"), None).unwrap();
    let bare = Toolkit::from(WIPE)
        .with(Toolkit::from(WIPE).prefix("my_").unwrap())
        .with(TIDY);
    for order in [[entries.clone(), bare.clone()], [bare, entries]] {
        let registry = Registry::new();
        order
            .into_iter()
            .for_each(|toolkit| registry.register(toolkit));
        registry.register(SHRED);
        let kind = async |name| {
            registry
                .call(name, json!({}), &caller())
                .await
                .unwrap_err()
                .kind()
        };
        assert_eq!(
            [kind("wipe").await, kind("my_wipe").await],
            [UnknownTool; 2]
        );
        assert_eq!([kind("wipe_all").await, kind("tidy").await], [Denied; 2]);
        registry
            .call("tidy", json!({}), &ToolContext::new())
            .await
            .unwrap();

        // Leaving the entry out does not free the node.
        let workflow = Workflow::parse("nodes: [{name: a, type: Shred}]")
            .unwrap()
            .compile(&registry.view(TIDY))
            .unwrap();
        assert_eq!(
            workflow.run(json!({}), &caller()).await.unwrap_err().kind(),
            Denied
        );
        workflow.run(json!({}), &ToolContext::new()).await.unwrap();
    }
}
