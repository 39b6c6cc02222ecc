//! What an agent's model gets of tools.yaml's instructions, and of long lists.

use serde_json::{Value, json};
use toolwright::{Loader, ReActAgent, Registry, RowFormat, ToolContext};
use toolwright_tests::scripted_model::{ScriptedModel, Turn, last_text};

const TOOLS: &str = "
instructions: Amounts are in euros.
tools:
- {type: sql, name: numbers, description: Numbers., url: 'sqlite::memory:', row_limit: none,
   sql: 'WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 500) SELECT i FROM n'}";

#[tokio::test]
async fn the_files_instructions_come_first_and_a_table_is_cut_at_a_whole_row() {
    let model = ScriptedModel::start([Turn::call("numbers", json!({})), Turn::say("Many.")]);
    let agent = ReActAgent::new_in(model.client(), &Registry::new())
        .tools(Loader::new().tools_text(TOOLS).load().unwrap())
        .rows(RowFormat::Table)
        .max_result_bytes(500);
    agent.run("How many?", &ToolContext::new()).await.unwrap();

    let requests = model.requests();
    assert!(
        requests[0]["messages"][0]["content"]
            .as_str()
            .unwrap()
            .starts_with("Amounts are in euros.\n\nAnswer with")
    );
    let text = last_text(&requests[1]);
    let result: Value = serde_json::from_str(text).unwrap();
    assert!(
        text.len() <= 500 && result["columns"] == json!(["i"]) && result["rows"][40] == json!([41]),
        "{text}"
    );
    assert!(
        result["note"].as_str().unwrap().contains("of 500 items"),
        "{text}"
    );
}
