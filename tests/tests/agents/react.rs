//! `ReActAgent` against the scripted model.

use std::sync::LazyLock;

use serde_json::{Value, json};
use tokio::sync::Barrier;
use toolwright::model::Usage;
use toolwright::{ErrorKind, Message, ReActAgent, Registry, ToolContext, tool};
use toolwright_tests::scripted_model::{ScriptedModel, Turn, last_text};
use toolwright_tests::server::Reply;

use crate::shop::{self, DROP, NoWrites, TOTAL, calls};

/// Takes these turns, and then repeats the last result as its answer.
fn repeating(turns: impl IntoIterator<Item = Turn>) -> ScriptedModel {
    let turns: Vec<_> = turns.into_iter().collect();
    ScriptedModel::answering(move |at, body| {
        turns
            .get(at)
            .cloned()
            .unwrap_or_else(|| Turn::say(last_text(body)))
    })
}

fn agent(model: &ScriptedModel) -> ReActAgent {
    ReActAgent::new_in(model.client(), &Registry::new())
}

fn offered(request: &Value) -> Vec<&str> {
    let tools = request["tools"].as_array().into_iter().flatten();
    tools
        .map(|tool| tool["function"]["name"].as_str().unwrap())
        .collect()
}

fn flow_run(source: &str) -> Turn {
    Turn::call("flow_run", json!({"source": source}))
}

#[tokio::test]
async fn results_go_back_until_the_model_answers_and_the_conversation_can_go_on() {
    let turns = [
        Turn::call("find_user", json!({"name": "Bob"})),
        Turn::call("list_orders", json!({"user_id": "2"})),
    ];
    let model = repeating(turns);
    let agent = agent(&model)
        .tools(shop::toolkit())
        .flows(false)
        .instructions("Be brief.");
    let cx = ToolContext::new();
    let question = vec![Message::system("Be kind."), Message::user("Bob's orders?")];
    let run = tokio::spawn({
        let (agent, cx) = (agent.clone(), cx.clone());
        async move { agent.chat(question, &cx).await }
    });
    let run = run.await.unwrap().unwrap();

    assert_eq!(
        run.answer,
        r#"{"rows":[{"id":3,"amount":5}],"truncated":false}"#
    );
    assert_eq!(calls(&run), ["agent find_user ok", "agent list_orders ok"]);
    assert_eq!((run.steps, run.usage), (3, Usage::new(30, 15)));
    let first = &model.requests()[0];
    assert_eq!(offered(first), ["find_user", "list_orders", "drop_orders"]);
    assert_eq!(
        first["messages"][0],
        json!({"role": "system", "content": "Be brief.\n\nBe kind."})
    );

    let more = run
        .messages
        .into_iter()
        .chain([Message::user("Thanks")])
        .collect();
    assert_eq!(agent.chat(more, &cx).await.unwrap().messages.len(), 9);
}

/// Returns once a second call has come.
#[tool(timeout = 30)]
async fn meet(name: String) -> String {
    static BOTH: LazyLock<Barrier> = LazyLock::new(|| Barrier::new(2));
    BOTH.wait().await;
    name
}

#[tokio::test]
async fn parallel_calls_run_at_once_and_are_answered_in_order() {
    let model = repeating([Turn::calls([
        ("meet", json!({"name": "a"})),
        ("meet", json!({"name": "b"})),
    ])]);
    let run = agent(&model)
        .tools(MEET)
        .run("?", &ToolContext::new())
        .await
        .unwrap();
    let results: Vec<_> = run
        .messages
        .iter()
        .filter_map(|one| Some((one.tool_call_id()?, one.text())))
        .collect();
    assert_eq!(results, [("call_0_0", "a"), ("call_0_1", "b")]);
}

#[tokio::test]
async fn a_wrong_call_goes_back_as_an_error_that_says_what_to_do() {
    for (name, arguments, kind, help) in [
        ("find_usr", "{}", "unknown_tool", "did you mean `find_user`"),
        ("", "{}", "unknown_tool", "there is no tool"),
        (
            "find_user",
            r#"{"name": "Ad"#,
            "invalid_arguments",
            r#"yours begin: {"name": "Ad"#,
        ),
        (
            "find_user",
            r#"["Ada"]"#,
            "invalid_arguments",
            "one JSON object",
        ),
        ("find_user", "", "invalid_arguments", "`name` is missing"),
        (
            "find_user",
            r#"{"name": "Ada", "baggage": {}}"#,
            "invalid_arguments",
            "unknown argument `baggage`",
        ),
        (
            "find_user",
            r#"{"name": "Eve"}"#,
            "not_found",
            "tool `find_user`",
        ),
    ] {
        let model = repeating([Turn::Call(vec![(name.into(), arguments.into())])]);
        let run = agent(&model)
            .tools(shop::toolkit())
            .run("?", &ToolContext::new())
            .await
            .unwrap();
        assert!(
            run.answer.starts_with(&format!("Error ({kind})")) && run.answer.contains(help),
            "{}",
            run.answer
        );
        assert_eq!(calls(&run), [format!("agent {name} {kind}")]);
    }
}

#[tokio::test]
async fn a_call_that_the_token_limit_cut_off_is_not_made() {
    let call = |arguments| json!({"id": "same", "function": {"name": "drop_orders", "arguments": arguments}});
    let message = json!({"tool_calls": [call(r#"{"user_id": 2}"#), call("")]});
    let cut = Reply::json(json!({"choices": [{"message": message, "finish_reason": "length"}]}));
    let model = repeating([Turn::Raw(cut)]);
    let run = agent(&model)
        .tools(shop::toolkit())
        .run("?", &ToolContext::new())
        .await
        .unwrap();
    assert!(run.answer.contains("ran out of tokens"), "{}", run.answer);
    assert_eq!(
        calls(&run),
        [
            "agent drop_orders ok",
            "agent drop_orders invalid_arguments"
        ]
    );
    assert_ne!(
        run.messages[2].tool_call_id(),
        run.messages[3].tool_call_id()
    );
}

#[tokio::test]
async fn a_run_that_fails_keeps_its_trace() {
    let ada = || Turn::call("find_user", json!({"name": "Ada"}));
    let endless = ScriptedModel::answering(move |_, _| ada());
    let error = agent(&endless)
        .tools(shop::toolkit())
        .run("?", &ToolContext::new())
        .await
        .unwrap_err();
    assert!(error.to_string().contains("limit of 20 steps"), "{error}");
    assert_eq!(
        (endless.requests().len(), error.run().trace.len()),
        (20, 19)
    );

    let locked = ScriptedModel::start([ada(), Turn::Raw(Reply::empty(401))]);
    let error = agent(&locked)
        .tools(shop::toolkit())
        .run("?", &ToolContext::new())
        .await
        .unwrap_err();
    assert_eq!(
        (error.kind(), calls(error.run())),
        (ErrorKind::Denied, vec!["agent find_user ok".into()])
    );
}

#[tokio::test]
async fn a_flow_only_tool_works_in_a_workflow_and_nowhere_else() {
    let model = repeating([
        Turn::call("list_orders", json!({"user_id": 1})),
        flow_run(TOTAL),
    ]);
    let flow_only = shop::toolkit().include(["list_orders"]).unwrap();
    let agent = agent(&model)
        .tools(shop::toolkit())
        .flow_only_tools(flow_only);
    let run = agent.run("?", &ToolContext::new()).await.unwrap();
    assert!(run.answer.contains("Ada spent 42."), "{}", run.answer);
    let expected = [
        "agent list_orders unknown_tool",
        "agent flow_run ok",
        "flow find_user ok",
        "flow list_orders ok",
    ];
    assert_eq!(calls(&run), expected);
    let requests = model.requests();
    let expected = [
        "find_user",
        "drop_orders",
        "flow_list_tools",
        "flow_list_nodes",
        "flow_compile",
        "flow_run",
    ];
    assert_eq!(offered(&requests[0]), expected);
    assert!(
        requests[0]["messages"][0]["content"]
            .as_str()
            .unwrap()
            .contains("list_orders(user_id: int)")
    );
    assert!(last_text(&requests[1]).contains("use `flow_run`"));
}

#[tokio::test]
async fn no_route_leads_to_a_tool_that_the_agent_was_not_given() {
    let by_name = |action| {
        format!(
            "nodes: [{{name: it, type: TOOL, inputs: {{action: \"{action}\", params: {{user_id: 1}}}}}}]"
        )
    };
    let registry = Registry::new();
    registry.register(shop::toolkit());
    let cx = ToolContext::new().with_registry(&registry);
    for turn in [
        Turn::call("drop_orders", json!({"user_id": 1})),
        flow_run(DROP),
        flow_run(&by_name("drop_orders")),
        flow_run(&by_name("{{ 'drop_' ~ 'orders' }}")),
        flow_run(&by_name("{{ 'flow_' ~ 'list_tools' }}")),
    ] {
        let model = repeating([turn]);
        let agent =
            ReActAgent::new_in(model.client(), &registry).tools(registry.get("find_user").unwrap());
        let run = agent.run("?", &cx).await.unwrap();
        assert!(
            run.answer.starts_with("Error") && run.trace.len() == 1,
            "{run:?}"
        );
        assert!(!model.requests()[0].to_string().contains("drop_orders"));
    }
    let orders = registry
        .call("list_orders", json!({"user_id": 1}), &cx)
        .await
        .unwrap();
    assert_eq!(orders["rows"].as_array().unwrap().len(), 2);
}

mod mine {
    /// The first.
    #[toolwright::tool]
    pub fn whose(cx: &toolwright::ToolContext) -> String {
        format!("mine for {}", cx.baggage()["tenant"])
    }
}

mod yours {
    /// The second.
    #[toolwright::tool]
    pub fn whose() -> String {
        "yours".into()
    }
}

#[tokio::test]
async fn an_agent_keeps_its_own_tools_and_one_with_none_sees_the_registry() {
    let (registry, cx) = (
        Registry::new(),
        ToolContext::new().with_baggage("tenant", 7),
    );
    let models = [(); 3].map(|()| repeating([Turn::call("whose", json!({}))]));
    let [bare, first, second] = models
        .each_ref()
        .map(|model| ReActAgent::new_in(model.client(), &registry));
    for (agent, expected) in [
        (first.tools(mine::WHOSE), "mine for 7"),
        (second.tools(yours::WHOSE), "yours"),
        (bare, "yours"),
    ] {
        assert_eq!(agent.run("?", &cx).await.unwrap().answer, expected);
    }
}

#[tokio::test]
async fn an_agents_hook_guards_its_calls_and_its_workflows_but_no_one_else() {
    let registry = Registry::new();
    let model = repeating([
        Turn::call("drop_orders", json!({"user_id": 1})),
        flow_run(DROP),
    ]);
    let agent = ReActAgent::new_in(model.client(), &registry)
        .tools(shop::toolkit())
        .hook(NoWrites);
    let run = agent.run("?", &ToolContext::new()).await.unwrap();
    assert_eq!(
        calls(&run),
        [
            "agent drop_orders denied",
            "agent flow_run denied",
            "flow drop_orders denied"
        ]
    );
    assert!(run.answer.contains("the user said no"));
    let dropped = registry
        .call("drop_orders", json!({"user_id": 1}), &ToolContext::new())
        .await
        .unwrap();
    assert_eq!(dropped["rows_affected"], 2);
}

#[tokio::test]
async fn an_agent_sees_the_calls_inside_a_workflow_that_it_was_given_as_a_tool() {
    let registry = Registry::new();
    registry.register(shop::toolkit());
    let total = toolwright::Workflow::parse(&format!("name: total{TOTAL}"))
        .unwrap()
        .compile(&registry)
        .unwrap();
    let model = repeating([Turn::call("total", json!({}))]);
    let run = agent(&model)
        .tools(total.to_tool().unwrap())
        .run("?", &ToolContext::new())
        .await
        .unwrap();
    assert_eq!(
        calls(&run),
        ["agent total ok", "flow find_user ok", "flow list_orders ok"]
    );
}

/// A long text.
#[tool]
fn long() -> String {
    "é".repeat(100)
}

#[tokio::test]
async fn a_long_result_is_cut_for_the_model_and_whole_in_the_trace() {
    let model = repeating([Turn::call("long", json!({}))]);
    let run = agent(&model)
        .tools(LONG)
        .max_result_bytes(5)
        .run("?", &ToolContext::new())
        .await
        .unwrap();
    assert_eq!(
        run.answer,
        "éé\n[Cut off after 4 of 200 bytes. Ask for less.]"
    );
    assert_eq!(run.trace[0].result.as_ref().unwrap(), &json!(long()));
}
