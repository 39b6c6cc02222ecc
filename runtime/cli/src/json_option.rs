//! Options whose value is a JSON object: written out, `@FILE`, or `-` for stdin.

use std::io::Read;
use std::path::Path;

use serde_json::{Map, Value};
use toolwright::{Caller, Registry, ToolContext};
use toolwright_check::input::files::decode;

use crate::failure::{Failure, Outcome};

/// The object that the option `flag` gives; an empty one if it is left out.
///
/// The value may hold a secret, so no message repeats it, as clap's would.
pub fn object(flag: &str, value: Option<&str>, registry: &Registry) -> Outcome<Map<String, Value>> {
    object_with_text(flag, value, registry).map(|(object, _)| object)
}

/// The object that the option `flag` gives, and the text that it was read from.
pub fn object_with_text(
    flag: &str,
    value: Option<&str>,
    registry: &Registry,
) -> Outcome<(Map<String, Value>, String)> {
    let limit = registry.limits().argument_bytes;
    let text = match value.unwrap_or("{}") {
        "-" => read("stdin", Ok(std::io::stdin()), limit)?,
        text => match text.strip_prefix('@') {
            Some(path) => read(path, std::fs::File::open(path), limit)?,
            None => text.to_owned(),
        },
    };
    match serde_json::from_str(&text) {
        Ok(Value::Object(object)) => Ok((object, text)),
        Ok(_) => Err(Failure::usage(format_args!("{flag} takes a JSON object"))),
        Err(error) => Err(Failure::usage(format_args!(
            "{flag} is not valid JSON: {error}"
        ))),
    }
}

fn read(name: &str, reader: std::io::Result<impl Read>, limit: usize) -> Outcome<String> {
    // The call measures exactly. This leaves room for spacing and UTF-16, and keeps a huge file from being parsed.
    let most = (limit as u64).saturating_mul(4);
    let unreadable =
        |why: &dyn std::fmt::Display| Failure::fault(format_args!("cannot read `{name}`: {why}"));
    let mut bytes = Vec::new();
    reader
        .and_then(|reader| reader.take(most.saturating_add(1)).read_to_end(&mut bytes))
        .map_err(|e| unreadable(&e))?;
    if bytes.len() as u64 > most {
        return Err(unreadable(&format_args!(
            "it is over the limit of {limit} bytes"
        )));
    }
    let source = decode(Path::new(name), &bytes).map_err(|fault| unreadable(&fault.message()))?;
    Ok(source.text().to_owned())
}

/// The context that `--globals` describes, whose caller is the command line unless it names another.
pub fn context(globals: Option<&str>, registry: &Registry) -> Outcome<ToolContext> {
    let globals = object("--globals", globals, registry)?;
    let names_caller = globals.contains_key("caller");
    let cx = ToolContext::from_globals(globals.into())?.with_registry(registry);
    let cx = toolwright::__private::started_by_client(cx);
    Ok(if names_caller {
        cx
    } else {
        cx.with_caller(Caller::Cli)
    })
}
