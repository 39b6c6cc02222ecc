//! Puts the question of a tool's `confirm` to the client's user, in the way that the client's version has.

mod by_request;
mod by_result;

use std::time::Duration;

use serde_json::{Value, json};

pub(super) use self::by_request::{ByRequest, Waiting};
pub(super) use self::by_result::ByResult;
use crate::ToolContext;

/// How long a person has to answer.
const ANSWER_TIME: Duration = Duration::from_secs(600);

/// A form with no fields: to accept it is to say yes.
fn elicitation(question: &str) -> Value {
    let form = json!({"type": "object", "properties": {}});
    json!({"method": "elicitation/create", "params": {"mode": "form", "message": question, "requestedSchema": form}})
}

fn is_yes(answer: &Value) -> bool {
    answer["action"] == "accept"
}

/// What tells one caller from another. Claims that change when a token is renewed are left out.
fn caller(cx: &ToolContext) -> Value {
    let mut claims = cx.claims().cloned().unwrap_or_default();
    claims.retain(|name, _| {
        !["exp", "iat", "nbf", "jti", "uti", "aio", "rh", "auth_time", "scope", "scp"].contains(&&**name)
    });
    let mut caller = json!([claims, cx.baggage(), cx.auth().map(crate::Auth::expose)]);
    caller.sort_all_objects();
    caller
}
