//! LangChain's `FileManagementToolkit`, served over MCP by `files.py`, as toolwright tools.
//!
//! Run it in this folder, after `pip install mcp langchain-community`: `cargo run`.

use toolwright::mcp::Remote;
use toolwright::serde_json::json;
use toolwright::workflow::{ANSWER, Workflow};
use toolwright::{Registry, ToolContext, Toolkit};

mod tools {
    toolwright::include_tools!();
}

/// What a model might write to get at a tool that it was not given.
const DELETION: &str = "
name: tidy_up
nodes:
  - {name: gone, type: fs_file_delete, inputs: {file_path: todo.txt}}
";

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    // The toolkit can also write, move and delete. Only the two tools named here come in.
    let python = std::env::var("PYTHON").unwrap_or_else(|_| "python3".into());
    let files = Toolkit::from_mcp(Remote::command(python, ["files.py", "notes"])).await?;
    let registry = Registry::new();
    registry.register(
        files
            .prefix("fs_")?
            .include(["read_file", "list_directory"])?,
    );
    let cx = ToolContext::new().with_registry(&registry);
    println!("{}", registry.list_as_code());
    println!(
        "by name: {}",
        registry.call("fs_list_directory", json!({}), &cx).await?
    );

    // tools.yaml names one of them too, so that rustc checks its calls against toolwright.lock.
    let note: String = tools::FS_READ_FILE()
        .file_path("todo.txt")
        .call(&cx)
        .await?;
    println!("typed: {}", note.trim());

    let mut workflow = Workflow::new("read_aloud");
    let note = workflow.add_node("note", tools::FS_READ_FILE().node().file_path("todo.txt"));
    workflow.add_node("reply", ANSWER().node().text(note));
    println!(
        "workflow: {}",
        workflow
            .compile(&registry)?
            .run(json!({}), &cx)
            .await?
            .answer
            .trim()
    );

    for name in ["fs_file_delete", "file_delete"] {
        let refused = registry
            .call(name, json!({"file_path": "todo.txt"}), &cx)
            .await;
        println!("{name}: {:?}", refused.map_err(|error| error.kind()));
    }
    println!(
        "a workflow that deletes compiles: {}",
        Workflow::parse(DELETION)?.compile(&registry).is_ok()
    );
    Ok(())
}
