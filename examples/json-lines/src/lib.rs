//! A kind of tool that toolwright does not have: one that appends a record to a JSON Lines file.

use std::path::PathBuf;

use tokio::fs::OpenOptions;
use tokio::io::AsyncWriteExt;
use tokio::sync::Mutex;
use toolwright::serde_json::{Value, json};
use toolwright::{Error, Result, ToolContext, ToolSource, ToolSpec};

/// The tool `add_<record>`, whose arguments become one line of a file.
pub struct AppendSource {
    record: String,
    schema: Value,
    /// The lock keeps the lines of concurrent calls apart.
    path: Mutex<PathBuf>,
}

impl AppendSource {
    /// `record` says what one line is, such as `expense`, and `schema` what it holds.
    pub fn new(record: &str, schema: Value, path: impl Into<PathBuf>) -> Self {
        Self {
            record: record.to_owned(),
            schema,
            path: Mutex::new(path.into()),
        }
    }
}

impl ToolSource for AppendSource {
    fn spec(&self) -> ToolSpec {
        let record = &self.record;
        ToolSpec::new(format!("add_{record}"), format!("Records one {record}."))
            .input_schema(self.schema.clone())
            .output_schema(json!({"type": "string"}))
    }

    async fn call(&self, arguments: Value, _: &ToolContext) -> Result<Value> {
        let path = self.path.lock().await;
        let opened = OpenOptions::new()
            .create(true)
            .append(true)
            .open(&*path)
            .await;
        let mut file = opened.map_err(Error::unavailable)?;

        // From here on, a failure may leave the line in the file.
        let write_failed = |error| Error::failed(error).maybe_applied();
        let line = format!("{arguments}\n");
        file.write_all(line.as_bytes())
            .await
            .map_err(write_failed)?;
        file.flush().await.map_err(write_failed)?;
        Ok(json!("recorded"))
    }
}
