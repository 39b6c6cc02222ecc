//! `#[node]` and `#[derive(Outputs)]`, with no workflow.

use serde_json::{Value, json};
use toolwright::node::IntoNodeType;
use toolwright::{Message, Node, NodeContext, Outputs, Result, node, tools_in};

use crate::registry_of;

#[derive(Outputs)]
pub struct Counts {
    /// How many words.
    words: usize,
    longest: Option<String>,
}

/// Counts the words of a text.
#[node]
pub async fn word_count(
    /// Any text.
    text: Option<String>,
    history: Option<Vec<Message>>,
    ctx: &NodeContext,
) -> Counts {
    tokio::task::yield_now().await;
    ctx.add_detail(json!({"earlier": history.map(|messages| messages.len())}));
    let words = || text.iter().flat_map(|text| text.split_whitespace());
    Counts {
        words: words().count(),
        longest: words().max_by_key(|word| word.len()).map(str::to_owned),
    }
}

#[node(output, name = "Loud")]
pub fn shout(
    text: &str,
    #[node(default = 1)] marks: usize,
    ctx: &NodeContext,
) -> anyhow::Result<String> {
    anyhow::ensure!(!text.is_empty(), "nothing to shout");
    let loud = text.to_uppercase() + &"!".repeat(marks);
    ctx.emit_stream(&loud);
    Ok(loud)
}

async fn run<M>(node: impl IntoNodeType<M>, inputs: Value, ctx: &NodeContext) -> Result<Value> {
    node.into_node_type()
        .run(inputs.as_object().unwrap().clone(), ctx)
        .await
        .map(Value::from)
}

#[test]
fn the_declaration_comes_from_the_signature_and_the_comments() {
    let registry = registry_of(WORD_COUNT);
    registry.register_node(LOUD);
    let field = |ty, description, required| json!({"type": ty, "description": description, "required": required});
    let expected = json!([
        {
            "name": "Loud", "description": "", "is_output": true,
            "inputs": {"text": field("str", "", true), "marks": field("int", "", false)},
            "outputs": {"result": field("str", "", true)},
        },
        {
            "name": "WordCount", "description": "Counts the words of a text.", "is_output": false,
            "inputs": {"text": field("str", "Any text.", false), "history": field("chatHistory", "", false)},
            "outputs": {"words": field("int", "How many words.", true), "longest": field("str", "", false)},
        },
    ]);
    assert_eq!(json!(registry.nodes()), expected);
    assert!(
        registry.list().is_empty() && tools_in!(self).tools().is_empty(),
        "a node is no tool for models"
    );
}

#[tokio::test]
async fn a_run_gives_the_outputs_and_reaches_its_context() {
    let ctx = NodeContext::new("mine");
    let inputs = json!({"text": "a longer one", "history": [{"role": "user", "content": "hi"}]});
    assert_eq!(
        run(WORD_COUNT, inputs, &ctx).await.unwrap(),
        json!({"words": 3, "longest": "longer"})
    );
    assert_eq!(ctx.details()[0].data, json!({"earlier": 1}));
    assert_eq!(
        run(LOUD, json!({"text": "hi"}), &ctx).await.unwrap(),
        json!({"result": "HI!"})
    );
    assert_eq!(ctx.streamed(), "HI!");
    assert_eq!(
        run(LOUD, json!({"text": ""}), &ctx)
            .await
            .unwrap_err()
            .message(),
        "nothing to shout"
    );
}

#[tokio::test]
async fn outputs_are_the_fields_that_serde_writes() {
    #[derive(Outputs, serde::Serialize, Default)]
    #[serde(rename_all = "camelCase")]
    struct Sum {
        total_count: usize,
        #[serde(rename = "kind")]
        r#type: String,
        #[serde(skip)]
        _secret: std::cell::Cell<()>,
    }
    #[node(inline)]
    fn sum() -> Sum {
        Sum::default()
    }
    assert_eq!(
        run(SUM, json!({}), &NodeContext::new("sum")).await.unwrap(),
        json!(Sum::default())
    );
}
