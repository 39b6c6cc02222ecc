//! Keeps expenses in a file, with one tool from a source and one from a closure: `json-lines FILE`.

use std::path::PathBuf;

use json_lines::AppendSource;
use toolwright::serde_json::json;
use toolwright::{Error, Registry, Result, Tool, ToolContext, ToolSpec};

fn count_expenses(path: PathBuf) -> Result<Tool> {
    let spec = ToolSpec::new("count_expenses", "Counts the expenses so far.")
        .output_schema(json!({"type": "integer"}))
        .read_only(true);
    Tool::from_fn(spec, move |_arguments, _cx| {
        let path = path.clone();
        async move {
            let text = tokio::fs::read_to_string(path)
                .await
                .map_err(Error::unavailable)?;
            Ok(json!(text.lines().count()))
        }
    })
}

#[tokio::main]
async fn main() -> Result<()> {
    let Some(path) = std::env::args_os().nth(1).map(PathBuf::from) else {
        return Err(Error::invalid_arguments(
            "name the file to keep the expenses in",
        ));
    };
    let expense = json!({
        "type": "object",
        "properties": {
            "what": {"type": "string", "minLength": 1},
            "amount": {"type": "string", "format": "decimal", "exclusiveMinimum": 0},
        },
        "required": ["what", "amount"],
    });
    let registry = Registry::new();
    registry.register(Tool::from_source(AppendSource::new(
        "expense", expense, &path,
    ))?);
    registry.register(count_expenses(path)?);
    println!("{}", registry.list_as_code());

    let cx = ToolContext::new();
    for (tool, arguments) in [
        ("add_expense", r#"{"what": "tea", "amount": "4.50"}"#),
        ("add_expense", r#"{"what": "cake", "amount": "-1"}"#),
        ("count_expenses", "{}"),
    ] {
        match registry.call_text(tool, arguments, &cx).await {
            Ok(result) => println!("{result}"),
            Err(error) => println!("{error}"),
        }
    }
    Ok(())
}
