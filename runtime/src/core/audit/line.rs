//! One line of the audit. Users keep these, so a change to what a key means needs a new [`VERSION`].

use serde_json::{Value, json};

use crate::core::call::milliseconds;
use crate::core::hook::Consent;
use crate::types::Timestamp;
use crate::value::json_size;
use crate::{CallInfo, Error};

const VERSION: u32 = 1;

/// The most bytes of arguments for a call that was refused. Otherwise any caller could fill the disk at no cost.
const REFUSED_ARGUMENT_BYTES: usize = 64 << 10;

pub(super) fn of_start(call: &CallInfo<'_>) -> String {
    format!("{}\n", members(call, "started"))
}

pub(super) fn of_end(call: &CallInfo<'_>, error: Option<&Error>) -> String {
    let mut line = members(call, error.map_or("ok", |error| error.kind().as_str()));
    line["duration_ms"] = milliseconds(call.elapsed()).into();
    // An error's message may have a result's data, so only these facts are kept.
    if let Some(code) = error.and_then(Error::code) {
        line["code"] = code.into();
    }
    if error.is_some_and(Error::may_have_been_applied) {
        line["may_have_been_applied"] = true.into();
    }
    if call.effect.is_provisional() && !call.tool.is_read_only() {
        line["in_transaction"] = true.into();
    }
    format!("{line}\n")
}

fn members(call: &CallInfo<'_>, outcome: &str) -> Value {
    let stage = *call.stage();
    let approval = stage.consent.map(|consent| match consent {
        Consent::Unanswered => "unanswered",
        Consent::Approved => "approved",
        Consent::Declined => "declined",
        Consent::Inherited => "inherited",
    });
    let arguments = if stage.has_started || json_size(&call.arguments) <= REFUSED_ARGUMENT_BYTES {
        call.tool.recordable(&call.arguments, call.cx)
    } else {
        "[too large]".into()
    };
    json!({
        "version": VERSION,
        "time": Timestamp::now().to_string(),
        "tool": call.tool.name(),
        "caller": call.cx.subject(),
        "run": call.run.map(|run| format!("{run:016x}")),
        "call": format!("{:016x}", call.id),
        "arguments": arguments,
        "approval": approval,
        "outcome": outcome,
        "duration_ms": null,
    })
}
