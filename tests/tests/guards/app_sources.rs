//! The application's tools once more, each as a tool source (`plain_source`) and as a closure (`plain_closure`).

use std::time::Duration;

use serde_json::{Value, json};
use toolwright::{Error, Result, Tool, ToolContext, ToolSource, ToolSpec, Toolkit};

const NAMES: [&str; 10] = [
    "plain",
    "for_writers",
    "for_admins",
    "confirmed",
    "to_email",
    "too_long",
    "too_slow",
    "panics",
    "off_schema",
    "in",
];

#[derive(Clone)]
struct NoteSource {
    name: &'static str,
    suffix: &'static str,
    database: String,
}

impl ToolSource for NoteSource {
    fn spec(&self) -> ToolSpec {
        let spec = ToolSpec::new(format!("{}{}", self.name, self.suffix), "Keeps a note");
        let taking = |properties: Value| json!({"type": "object", "properties": properties, "required": ["text"]});
        let text = json!({"type": "string"});
        let spec = spec.input_schema(taking(json!({"text": text})));
        match self.name {
            "for_writers" => spec.scopes(["notes:write"]),
            "for_admins" => spec.scopes(["admin"]),
            "confirmed" => spec.confirm("Keep {text}?"),
            "to_email" => {
                spec.input_schema(taking(json!({"text": {"type": "string", "pattern": "@"}})))
            }
            "too_slow" => spec.timeout(Duration::from_millis(1)),
            "off_schema" => spec.output_schema(json!({"type": "integer"})),
            "in" => spec.input_schema(taking(json!({"tool": text, "text": text}))),
            _ => spec,
        }
    }

    async fn call(&self, arguments: Value, cx: &ToolContext) -> Result<Value> {
        let text = arguments["text"].as_str().unwrap();
        match self.name {
            "too_long" => return Ok(json!("0".repeat(20_000))),
            "too_slow" => std::future::pending().await,
            // This is a panic that prints nothing.
            "panics" => std::panic::resume_unwind(Box::new("it has a bug")),
            "off_schema" => {}
            "in" => super::typed(cx, arguments["tool"].as_str().unwrap(), text).await?,
            _ => {
                let database =
                    rusqlite::Connection::open(&self.database).map_err(Error::unavailable)?;
                let insert = "INSERT INTO notes (text) VALUES (lower(?))";
                database.execute(insert, [text]).map_err(Error::failed)?;
            }
        }
        Ok(json!("done"))
    }
}

/// `in_source` and `in_closure` make a typed call of the `tool` that they are given.
pub fn toolkit(sqlite_url: &str) -> Toolkit {
    let mut tools = Vec::new();
    for name in NAMES {
        let database = sqlite_url.trim_start_matches("sqlite://").to_owned();
        let source = NoteSource {
            name,
            suffix: "_source",
            database,
        };
        let twin = NoteSource {
            suffix: "_closure",
            ..source.clone()
        };
        let closure = Tool::from_fn(twin.spec(), move |arguments, cx| {
            let twin = twin.clone();
            async move { twin.call(arguments, &cx).await }
        });
        tools.extend([Tool::from_source(source).unwrap(), closure.unwrap()]);
    }
    tools.into_iter().collect()
}
