//! Puts the question of a tool's `confirm` to the client's user, in the way that the client's version has.

mod by_request;
mod by_result;
mod held;
mod request_state;

use std::time::Duration;

use serde_json::{Value, json};

pub(super) use self::by_request::{ByRequest, OpenQuestions};
pub(super) use self::by_result::{ByResult, RoundEnd};
pub(super) use self::held::HeldCalls;
use crate::{Error, Result, ToolContext};

/// How long a person has to answer.
const ANSWER_TIME: Duration = Duration::from_secs(600);

/// A form with no fields: to accept it is to say yes.
pub(super) fn elicitation(question: &str) -> Value {
    let form = json!({"type": "object", "properties": {}});
    json!({"method": "elicitation/create", "params": {"mode": "form", "message": question, "requestedSchema": form}})
}

/// An id that nobody can guess, and that no replica makes too.
fn random_id() -> Result<String> {
    let mut random = [0; 16];
    getrandom::fill(&mut random).map_err(|_| Error::failed("the system gave no random bytes"))?;
    Ok(format!("{:032x}", u128::from_le_bytes(random)))
}

fn no_answer() -> Error {
    Error::denied("it needs a person's approval, and no answer came")
}

fn is_yes(answer: &Value) -> bool {
    answer["action"] == "accept"
}

/// What tells one caller from another. It stays the same when the caller renews a token between question and answer.
fn caller_identity(cx: &ToolContext) -> Value {
    let mut identity = json!([
        cx.lasting_claims(),
        cx.baggage(),
        cx.auth().map(crate::Auth::expose)
    ]);
    identity.sort_all_objects();
    identity
}
