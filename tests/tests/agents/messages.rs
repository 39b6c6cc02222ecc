//! Messages read and write as OpenAI's JSON.

use serde_json::{Value, json};
use toolwright::{Message, Role};

fn read(json: &Value) -> Result<Message, serde_json::Error> {
    serde_json::from_value(json.clone())
}

#[test]
fn messages_are_written_back_as_they_came() {
    let image = json!({"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}});
    let text = |text| json!({"type": "text", "text": text});
    let call = json!({"id": "c1", "type": "function", "function": {"name": "f", "arguments": "{"}});
    for (json, expected) in [
        (
            json!({"role": "system", "content": "Be brief."}),
            "Be brief.",
        ),
        (
            json!({"role": "user", "name": "ada", "content": [text("a"), image, text("b")]}),
            "a\nb",
        ),
        (
            json!({"role": "assistant", "content": null, "tool_calls": [call]}),
            "",
        ),
        (
            json!({"role": "tool", "content": "7", "tool_call_id": "c1"}),
            "7",
        ),
    ] {
        let message = read(&json).unwrap();
        assert_eq!((message.text(), json!(message)), (expected, json));
    }
}

#[test]
fn other_spellings_are_understood() {
    assert_eq!(
        read(&json!({"role": "developer", "content": "x"}))
            .unwrap()
            .role(),
        Role::System
    );
    assert_eq!(
        read(&json!({"role": "assistant", "refusal": "No.", "tool_calls": null}))
            .unwrap()
            .text(),
        "No."
    );
    let call = json!({"function": {"name": "f", "arguments": {"n": 1}}});
    let message = read(&json!({"role": "assistant", "tool_calls": [call]})).unwrap();
    assert_eq!(message.tool_calls()[0].arguments(), r#"{"n":1}"#);
}

#[test]
fn a_wrong_message_is_refused_with_its_cause() {
    for (json, cause) in [
        (json!({"role": "robot", "content": "x"}), "robot"),
        (json!({"content": "x"}), "role"),
        (
            json!({"role": "user", "content": 5}),
            "a string or a list of parts",
        ),
        (json!({"role": "user", "content": ["x"]}), "with a `type`"),
        (
            json!({"role": "user", "content": [{"type": "text"}]}),
            "lacks its text",
        ),
    ] {
        let error = read(&json).unwrap_err().to_string();
        assert!(error.contains(cause), "{json}: {error}");
    }
}
