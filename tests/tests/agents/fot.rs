//! `FotAgent` against the scripted model.

use serde_json::json;
use toolwright::{ErrorKind, FotAgent, Registry, ToolContext};
use toolwright_tests::scripted_model::{ScriptedModel, Turn, last_text};
use toolwright_tests::server::Reply;

use crate::shop::{self, DROP, NoWrites, TOTAL, calls};

fn agent(model: &ScriptedModel) -> FotAgent {
    FotAgent::new_in(model.client(), &Registry::new()).tools(shop::toolkit())
}

#[tokio::test]
async fn a_wrong_plan_is_repaired_before_any_of_it_runs() {
    let cut = json!({"choices": [{"message": {"content": DROP}, "finish_reason": "length"}]});
    let writes_first = TOTAL.replace(
        "nodes:",
        "nodes:\n  - {name: gone, type: drop_orders, inputs: {user_id: 1}}",
    );
    for (wrong, help) in [
        (
            Turn::say(writes_first.replace("user.name", "user.nmae")),
            "did you mean `name`",
        ),
        (
            Turn::say(TOTAL.replace("list_orders", "elsewhere")),
            "`elsewhere`",
        ),
        (Turn::say("I cannot help with that."), "error"),
        (Turn::say(""), "error"),
        (
            Turn::say(format!("inputs: {{who: string}}{TOTAL}")),
            "nothing gives the input `who`",
        ),
        (
            Turn::say(format!("inputs: {{query: integer}}{TOTAL}")),
            "so it is a string",
        ),
        (
            Turn::say("nodes: [{name: gone, type: drop_orders, inputs: {user_id: 1}}]"),
            "gives no answer",
        ),
        (Turn::Raw(Reply::json(cut)), "cut off"),
    ] {
        let model = ScriptedModel::start([wrong, Turn::say(format!("Sorry.\n```yaml{TOTAL}```"))]);
        let run = agent(&model)
            .run("What did Ada spend?", &ToolContext::new())
            .await
            .unwrap();
        assert_eq!((run.answer.as_str(), run.steps), ("Ada spent 42.", 2));
        assert_eq!(calls(&run), ["flow find_user ok", "flow list_orders ok"]);
        assert_eq!(run.plan.as_deref(), Some(TOTAL.trim_start()));
        let second = &model.requests()[1];
        assert!(last_text(second).contains(help), "{}", last_text(second));
    }
}

#[tokio::test]
async fn it_gives_up_after_its_steps_with_the_last_diagnostics() {
    let model = ScriptedModel::answering(|_, _| Turn::say(TOTAL.replace("find_user", "find_usr")));
    let error = agent(&model)
        .run("?", &ToolContext::new())
        .await
        .unwrap_err();
    assert!(error.to_string().contains("`find_usr`"), "{error}");
    assert_eq!((model.requests().len(), error.run().trace.len()), (4, 0));
}

#[tokio::test]
async fn the_question_is_the_input_query_and_outputs_stand_in_for_an_answer() {
    let plan = "{inputs: {query: string}, nodes: [{name: user, type: find_user, inputs: {name: '{{ input.query }}'}}],
        outputs: {id: '{{ user.id }}'}}";
    let model = ScriptedModel::start([Turn::say(plan)]);
    let run = agent(&model).run("Bob", &ToolContext::new()).await.unwrap();
    assert_eq!(
        (run.answer.as_str(), &run.outputs["id"]),
        (r#"{"id":2}"#, &json!(2))
    );
    let system = model.requests()[0]["messages"][0]["content"].to_string();
    assert!(
        system.contains("find_user(name: str) -> {id: int, name: str}")
            && !system.contains("elsewhere")
    );
}

#[tokio::test]
async fn a_plan_that_fails_as_it_runs_is_not_planned_again() {
    let model = ScriptedModel::answering(|_, _| Turn::say(DROP));
    let error = agent(&model)
        .hook(NoWrites)
        .run("?", &ToolContext::new())
        .await
        .unwrap_err();
    assert_eq!(
        (error.kind(), model.requests().len()),
        (ErrorKind::Denied, 1)
    );
    assert_eq!(calls(error.run()), ["flow drop_orders denied"]);
}
