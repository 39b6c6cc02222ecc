//! An application with the commands over its own functions, some of which misbehave, for the MCP tests.

use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use serde_json::Value;
use toolwright::{Error, Registry, tool, tools_in};

/// Adds two numbers.
#[tool(read_only, tags = ["math"])]
fn add(a: i64, b: i64) -> i64 {
    a + b
}

/// Doubles a number by way of `add`.
#[toolwright::flow]
async fn double(cx: &toolwright::ToolContext, n: i64) -> toolwright::Result<i64> {
    ADD(a = n, b = n).await
}

/// Gives its argument back.
#[tool]
fn echo(value: Option<Value>) -> Value {
    value.unwrap_or_default()
}

#[derive(serde::Serialize, schemars::JsonSchema)]
struct Score {
    result: i64,
}

/// Gives an object that looks like a wrapped number.
#[tool]
fn score() -> Score {
    Score { result: 3 }
}

/// Prints to standard output.
#[tool]
fn chatter() {
    println!("a stray line");
}

/// Panics.
#[tool]
fn explode() {
    panic!("boom");
}

/// Ends the process.
#[tool]
fn die() {
    std::process::exit(3);
}

/// Reads an environment variable.
#[tool]
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

/// Waits until the file `open` exists in a folder. It leaves the files `started` and `ended` there.
#[tool]
async fn gate(folder: &str) -> &'static str {
    struct Ended<'a>(&'a Path);

    impl Drop for Ended<'_> {
        fn drop(&mut self) {
            let _ = std::fs::write(self.0.join("ended"), "");
        }
    }

    let folder = Ended(Path::new(folder));
    std::fs::write(folder.0.join("started"), "").unwrap();
    while !folder.0.join("open").exists() {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    "passed"
}

/// The conformance suite calls this by name.
#[tool]
fn test_simple_text() -> &'static str {
    "This is a simple text response for testing."
}

/// The conformance suite calls this by name.
#[tool]
fn test_error_handling() -> toolwright::Result<()> {
    Err(Error::not_found("this tool always fails"))
}

#[tokio::main]
async fn main() -> ExitCode {
    let registry = Registry::new();
    registry.register(tools_in!(crate));
    toolwright_cli::run(registry).await
}
