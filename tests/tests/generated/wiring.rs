//! Generated tools and `#[node]` functions, wired by their types.

use serde_json::json;
use toolwright::workflow::{ANSWER, Input, TypedNode, Workflow};
use toolwright::{Outputs, Registry, TOOL, ToolContext, node};

use crate::{registry, tools};

#[derive(Outputs)]
struct Greeting {
    text: String,
    is_far: bool,
}

#[node]
fn greet(user_id: i64, city: Option<&str>) -> Greeting {
    Greeting {
        text: format!("{user_id} of {}", city.unwrap_or("nowhere")),
        is_far: city.is_some(),
    }
}

#[node(inline)]
fn length(text: &str) -> usize {
    text.chars().count()
}

#[tokio::test]
async fn rows_fields_and_single_results_wire_into_other_nodes() {
    let mut workflow = Workflow::new("typed");
    let things = workflow.add_node(
        "things",
        tools::ListThings {
            r#type: "a".into(),
            limit: None,
        },
    );
    let (rows, first) = (things.rows(), things.rows().at(0));
    let greeting = workflow.add_node(
        "greeting",
        GREET().node().user_id(first.user_id()).city(first.城市()),
    );
    let length = workflow.add_node("length", LENGTH().node().text(greeting.text()));
    let halves = tools::DIVIDE()
        .node()
        .a(rows.item().user_id())
        .b(2)
        .for_each(&rows);
    let halves = workflow.add_node("halves", halves);
    let loud = workflow.add_node("loud", tools::SHOUT().node().text(first.城市().required()));
    workflow.add_node(
        "far",
        ANSWER()
            .node()
            .text(greeting.text())
            .when(greeting.is_far()),
    );
    workflow.add_node("never", ANSWER().node().text("unsaid").when(false));
    workflow.add_node("quiet", ANSWER().node().text(length.result()).output(false));
    workflow.add_edge(&length, &halves);
    workflow.add_output(
        "all",
        Input::list([
            length.result().into(),
            Input::from(halves),
            loud.get("text"),
        ]),
    );

    let cx = ToolContext::new().with_baggage("tenant", "acme");
    let outcome = workflow
        .compile(&Registry::new())
        .unwrap()
        .run(json!({}), &cx)
        .await
        .unwrap();
    assert_eq!(outcome.answer, "7 of 北京");
    assert_eq!(outcome.outputs["all"], json!([7, [3], "北京"]));
}

#[tokio::test]
async fn an_untyped_input_is_left_to_compile() {
    let build = |reference| {
        let mut workflow = Workflow::new("mixed");
        workflow.add_node(
            "mine",
            TOOL()
                .node()
                .action("shout")
                .params(json!({"text": "{{ hi }}"})),
        );
        let length = workflow.add_node("length", LENGTH().node().text(Input::reference(reference)));
        workflow.add_output("length", length.result());
        workflow.compile(&registry())
    };
    let outcome = build("mine.result.text")
        .unwrap()
        .run(json!({}), &ToolContext::new())
        .await
        .unwrap();
    assert_eq!(outcome.outputs["length"], 8);
    assert!(
        build("mine.reslut")
            .unwrap_err()
            .to_string()
            .contains("did you mean `result`?")
    );
}
