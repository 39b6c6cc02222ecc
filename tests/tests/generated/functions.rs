//! The functions that the fixture's `native` entries name.

use serde_json::{Value, json};

use crate::tools::{DescribeOrderLines, DescribeOrderUnit};

pub fn describe_order(
    name: &str,
    call: Option<i64>,
    second_factor: bool,
    unit: DescribeOrderUnit,
    lines: &[DescribeOrderLines],
) -> Value {
    json!({"summary": format!("{name} {call:?} {second_factor} {unit} {}", json!(lines)), "undeclared": 1})
}

pub async fn divide(a: u8, b: u8) -> Result<u8, &'static str> {
    tokio::task::yield_now().await;
    a.checked_div(b).ok_or("division by zero")
}

/// Makes text loud.
#[toolwright::tool]
pub fn upper(text: &str) -> Value {
    json!({"ok": !text.is_empty(), "text": text.to_uppercase()})
}
