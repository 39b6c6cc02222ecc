//! What the `sqlite3` program answers, in the shape of a tool's result.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

pub struct Oracle {
    database: PathBuf,
}

impl Oracle {
    pub fn new(database: PathBuf, script: &Path) -> Self {
        let oracle = Self { database };
        oracle.run(&[
            "PRAGMA synchronous = OFF",
            &format!(".read '{}'", script.display()),
        ]);
        oracle
    }

    fn run(&self, commands: &[&str]) -> Value {
        let output = Command::new("sqlite3")
            .args(["-bail", "-json"])
            .arg(&self.database)
            .args(commands)
            .output();
        let output = output.expect("the sqlite3 program is installed");
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        if output.stdout.is_empty() {
            json!([])
        } else {
            serde_json::from_slice(&output.stdout).unwrap()
        }
    }

    /// Runs the statement of `tool`, an entry of tools.yaml, with the arguments written into it.
    pub fn call(&self, tool: &Value, arguments: &Value) -> Value {
        let mut parts = tool["sql"].as_str().unwrap().split(':');
        let mut sql = parts.next().unwrap().to_owned();
        for part in parts {
            let end = part
                .find(|c: char| !c.is_alphanumeric() && c != '_')
                .unwrap_or(part.len());
            sql += &(literal(&arguments[&part[..end]]) + &part[end..]);
        }
        match tool["returns"].as_str() {
            Some(_) => self.run(&[&sql])[0].clone(),
            None if sql.starts_with("SELECT") || sql.starts_with("WITH") => {
                json!({ "rows": self.run(&[&sql]), "truncated": false })
            }
            None => self.run(&[&sql, "SELECT changes() AS rows_affected"])[0].clone(),
        }
    }
}

fn literal(value: &Value) -> String {
    match value {
        Value::String(text) => format!("'{}'", text.replace('\'', "''")),
        Value::Array(items) => items.iter().map(literal).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}

/// Equality, except that SQLite has no booleans, and that its versions round sums differently.
pub fn agrees(ours: &Value, theirs: &Value) -> bool {
    match (ours, theirs) {
        (Value::Bool(ours), Value::Number(_)) => *theirs == i64::from(*ours),
        (Value::Number(ours), Value::Number(theirs)) if ours.is_f64() => {
            (ours.as_f64().unwrap() - theirs.as_f64().unwrap()).abs() < 1e-8
        }
        (Value::Array(ours), Value::Array(theirs)) => {
            ours.len() == theirs.len()
                && ours
                    .iter()
                    .zip(theirs)
                    .all(|(ours, theirs)| agrees(ours, theirs))
        }
        (Value::Object(ours), Value::Object(theirs)) => {
            ours.keys().eq(theirs.keys())
                && ours
                    .values()
                    .zip(theirs.values())
                    .all(|(ours, theirs)| agrees(ours, theirs))
        }
        _ => ours == theirs,
    }
}
