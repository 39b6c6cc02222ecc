//! `toolwright tools call`.

use serde_json::Value;
use toolwright::__private::{fitted, indented};
use toolwright::Registry;
use toolwright::RowFormat;

use crate::failure::{Failure, Outcome};
use crate::signals::until_signal;
use crate::sources::Sources;
use crate::{json_option, output};

#[derive(clap::Args)]
pub struct Args {
    /// The tool's name
    name: String,

    /// An argument; repeat a key to give a list
    #[arg(value_name = "KEY=VALUE")]
    pairs: Vec<String>,

    /// The arguments as a JSON object, @FILE, or - for stdin; KEY=VALUE overrides them
    #[arg(long, value_name = "JSON")]
    args: Option<String>,

    /// The context (trace_id, request_id, auth, baggage, claims) as a JSON object, @FILE, or - for stdin
    #[arg(long, value_name = "JSON")]
    globals: Option<String>,

    /// How the result is printed
    #[arg(long, value_enum, default_value_t)]
    format: Format,

    #[command(flatten)]
    results: crate::result_options::ResultOptions,

    #[command(flatten)]
    auditing: crate::audit::Auditing,

    #[command(flatten)]
    confirming: crate::terminal::Confirming,

    #[command(flatten)]
    temporal: crate::temporal::TemporalOptions,

    #[command(flatten)]
    sources: Sources,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    /// The result of a call by name
    #[default]
    Json,
    /// One line of JSON for each row, as the rows come
    Jsonl,
}

pub async fn run(args: &Args, registry: &Registry) -> Outcome {
    let is_fitted =
        args.results.rows() != RowFormat::Objects || args.results.max_result_bytes.is_some();
    if is_fitted && matches!(args.format, Format::Jsonl) {
        return Err(Failure::usage(
            "`--format jsonl` gives every row as an object, so it takes no `--rows` or `--max-result-bytes`",
        ));
    }
    let pairs = grouped(&args.pairs)?;
    // The arguments and the result stay text, since a tree would round their long numbers.
    let (given, text) = json_option::object_with_text("--args", args.args.as_deref(), registry)?;
    let mut members = Vec::new();
    if !given.is_empty() {
        let object = text.trim();
        members.push(object[1..object.len() - 1].to_owned());
    }
    let cx = json_option::context(args.globals.as_deref(), registry)?;
    args.sources.load(registry)?;
    crate::sources::limit_sqlite_heap(registry);
    args.auditing.install(registry)?;
    args.confirming.install(registry);
    args.temporal.install(registry)?;
    if let Some(tool) = registry.get(&args.name) {
        add_pairs(&mut members, pairs, &tool.input_schema())?;
    }
    let arguments = format!("{{{}}}", members.join(","));
    until_signal(async {
        match args.format {
            Format::Json => {
                let mut json = registry.call_text(&args.name, &arguments, &cx).await?;
                if let Some(tool) = registry.get(&args.name) {
                    json = fitted(
                        &tool,
                        json,
                        args.results.rows(),
                        args.results.max_result_bytes,
                    );
                }
                output::line(indented(&json))
            }
            Format::Jsonl => super::json_lines::call(registry, &args.name, &arguments, &cx).await,
        }
    })
    .await
}

/// Each key with all its values.
fn grouped(pairs: &[String]) -> Outcome<Vec<(&str, Vec<&str>)>> {
    let mut groups: Vec<(&str, Vec<&str>)> = Vec::new();
    for (index, pair) in pairs.iter().enumerate() {
        let Some((key, value)) = pair.split_once('=') else {
            let help = "write KEY=VALUE, in quotes if it has spaces; JSON goes after --args and a file after --tools";
            return Err(Failure::usage(format_args!(
                "argument {} has no `=`; {help}",
                index + 1
            )));
        };
        match groups.iter_mut().find(|(known, _)| *known == key) {
            Some((_, values)) => values.push(value),
            None => groups.push((key, vec![value])),
        }
    }
    Ok(groups)
}

/// Adds each pair as `"key": value`. Of two members with one key, the later counts.
fn add_pairs(members: &mut Vec<String>, pairs: Vec<(&str, Vec<&str>)>, input: &Value) -> Outcome {
    for (key, values) in pairs {
        let schema = &input["properties"][key];
        let is_list = types(schema) == ["array"];
        let value = match values.as_slice() {
            [only] if !is_list || only.trim_start().starts_with('[') => typed(only, schema),
            all if is_list => {
                let items: Vec<_> = all
                    .iter()
                    .map(|item| typed(item, &schema["items"]))
                    .collect();
                format!("[{}]", items.join(","))
            }
            _ => {
                return Err(Failure::usage(format_args!(
                    "`{key}` is given twice, and is not a list"
                )));
            }
        };
        members.push(format!("{}:{value}", Value::from(key)));
    }
    Ok(())
}

/// The JSON types that a schema allows, beside null.
fn types(schema: &Value) -> Vec<&str> {
    let types = schema["type"]
        .as_array()
        .map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    types
        .iter()
        .filter_map(Value::as_str)
        .filter(|name| *name != "null")
        .collect()
}

/// The JSON for `text`. A string stays as it was typed; for any other parameter, text that is JSON is taken as JSON.
fn typed(text: &str, schema: &Value) -> String {
    let types = types(schema);
    let is_text = |value: &Value| match types.as_slice() {
        ["string"] => true,
        // Where a string will do, one that a number would not give back is kept: `1.10`, or 25 digits.
        types => {
            (types.is_empty() || types.contains(&"string"))
                && value.as_number().is_some_and(|n| n.to_string() != text)
        }
    };
    let is_json = serde_json::from_str(text).is_ok_and(|value| !is_text(&value));
    if is_json {
        text.to_owned()
    } else {
        Value::from(text).to_string()
    }
}
