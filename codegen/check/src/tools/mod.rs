//! Reads tools.yaml: the file, and the keys that every tool has.

mod access;
mod arguments;
mod codes;
mod collisions;
pub(crate) mod http;
pub mod import;
pub(crate) mod json_path;
mod mcp;
mod native;
mod path_filters;
mod query;
pub(crate) mod refused;
mod remote;
mod reply;
mod salvage;
mod scope;
mod sql;
mod vector;

use toolwright_plan::{Signature, Tool, names};

pub(crate) use salvage::salvage;
pub(crate) use scope::{Found, Scope};

use self::collisions::TakenNames;
use crate::input::tree::{Key, Node, Shape, Table, Text};
use crate::input::version;
use crate::{Diagnostic, Report, resources};

/// The longest `timeout`, in seconds: a year.
const LONGEST_TIMEOUT: f64 = 31_536_000.0;

pub(crate) const TYPE_NAMES: &[&str] = &["http", "sql", "query", "vector", "native", "mcp"];

const COMMON: &[Key] = &[
    Key::required("type", Shape::Keyword(TYPE_NAMES), "What the tool does."),
    Key::required(
        "name",
        Shape::Text,
        "What models call it: ASCII letters, digits, `_` and `-`.",
    ),
    Key::optional("description", Shape::Text, "For the model and for rustdoc."),
    Key::optional("tags", Shape::Texts, "For choosing groups of tools."),
    Key::optional(
        "timeout",
        Shape::Number,
        "The seconds that a call may take.",
    ),
    Key::optional(
        "scopes",
        Shape::Texts,
        "The OAuth scopes that a caller needs, to see it and to call it.",
    ),
    Key::optional(
        "confirm",
        Shape::Text,
        "A question, with `{param}` placeholders, that a person must say yes to.",
    ),
    Key::optional(
        "rate_limit",
        Shape::Text,
        "How often each caller may call it, such as `10/minute`.",
    ),
];

const TYPES: &[(&str, &[&[Key]])] = &[
    ("http", &[COMMON, http::KEYS, reply::KEYS, reply::SUCCESS]),
    ("sql", &[COMMON, sql::KEYS, sql::STATEMENT, reply::SUCCESS]),
    ("query", &[COMMON, query::KEYS]),
    ("vector", &[COMMON, vector::KEYS, reply::SUCCESS]),
    (
        "native",
        &[COMMON, native::KEYS, reply::KEYS, reply::SUCCESS],
    ),
    ("mcp", &[COMMON, mcp::KEYS, reply::KEYS, reply::SUCCESS]),
];

/// The keys of tools.yaml.
pub const FILE: &[Key] = &[
    version::KEY,
    Key::optional("tools", Shape::List(&Shape::Tagged(TYPES)), "The tools."),
    Key::optional(
        "flows",
        Shape::Texts,
        "Workflow documents, or folders of them, to check and to call as tools.",
    ),
    Key::optional(
        "instructions",
        Shape::Text,
        "Rules and a glossary for the model, which MCP clients and agents get first.",
    ),
    Key::SCHEMA,
    Key::ANCHORS,
];

/// Checks the tools of one file, and notes its `flows`.
pub(crate) fn read_file(root: &Node, scope: &mut Scope, found: &mut Found) {
    let faults = scope.report.faults();
    let mut entries: &[Node] = &[];
    if let Some(table) = open_file(root, &mut scope.report) {
        found.flows.extend(table.texts("flows", &mut scope.report));
        let instructions = table.text("instructions", &mut scope.report);
        found
            .instructions
            .extend(instructions.map(|text| text.trim().to_owned()));
        entries = table.items("tools", &mut scope.report);
    }
    // Its tools may be under a misspelt key.
    if scope.report.faults() > faults {
        found.refused.add_text(root.span.source().text());
    }
    for entry in entries {
        match read_tool(entry, scope, &mut found.names) {
            Some(tool) => {
                let companion = query::schema_tool(&tool, entry, scope, &mut found.names);
                found.tools.push(tool);
                found.tools.extend(companion);
            }
            None => found.refused.add_entry(entry, scope),
        }
    }
}

/// Checks the file's version and its keys.
fn open_file<'a>(root: &'a Node, report: &mut Report) -> Option<Table<'a>> {
    if !version::is_supported(root, report) {
        return None;
    }
    if root.as_list().is_some() {
        let fault =
            Diagnostic::error("a tools file must be a mapping, but this is a list").at(&root.span);
        report.push(fault.help("put the list under `tools:`"));
        return None;
    }
    let elsewhere = |key: &str| {
        let is_resource = resources::FILE.iter().any(|section| section.name == key);
        is_resource.then(|| "it belongs in resources.yaml".to_owned())
    };
    root.table_with("a tools file", &[FILE], &elsewhere, report)
}

/// The tool of one entry, if it is sound.
fn read_tool(node: &Node, scope: &mut Scope, taken: &mut TakenNames) -> Option<Tool> {
    let faults = scope.report.faults();
    let (kind, table) = open(node, &mut scope.report)?;
    let name = table.text("name", &mut scope.report);
    let has_document = table.get("api").and_then(Node::as_text).is_some_and(|api| {
        let entry = scope
            .resources
            .apis
            .get(api.as_str())
            .and_then(Option::as_ref);
        table.get("operation").is_some() && entry.is_none_or(|entry| entry.openapi.is_some())
    });
    let mut signature = read_signature(
        &table,
        name.as_ref(),
        kind == "mcp" || has_document,
        &mut scope.report,
    );
    let action = match kind {
        "http" => http::read(&table, &mut signature, scope),
        "sql" => sql::read(&table, name.as_ref(), &mut signature, scope),
        "query" => query::read(&table, &mut signature, scope),
        "vector" => vector::read(&table, &mut signature, &scope.resources, &mut scope.report),
        "native" => native::read(&table, &mut signature, &mut scope.report),
        _ => mcp::read(&table, name.as_ref(), &mut signature, scope),
    };
    access::read(&table, &mut signature, action.as_ref(), &mut scope.report);
    let name = name?;
    let tool = action
        .map(|action| Tool { signature, action })
        .inspect(|tool| codes::require_distinct(tool, name.span(), &mut scope.report))
        .filter(|_| scope.report.faults() == faults);
    match names::fault(&name) {
        Some(fault) => {
            let snake = names::snake(&name);
            let help = names::fault(&snake)
                .is_none()
                .then(|| format!("name it `{snake}`"));
            scope
                .report
                .push(Diagnostic::error(fault).at(name.span()).maybe_help(help));
        }
        None => taken.take(&name, tool.as_ref(), &mut scope.report),
    }
    tool.filter(|_| scope.report.faults() == faults && !scope.uses_faulty_resource(node))
}

/// The value of `key` in a tool's entry, or of a key that is a misspelling of it.
fn written<'a>(entry: &'a Node, key: &str) -> Option<&'a Node> {
    if let Some(value) = entry.get(key) {
        return Some(value);
    }
    let is_near = |other: &str| crate::report::suggest::nearest(other, [key]).is_some();
    let misspelt = entry.as_map()?.iter().find(|other| is_near(&other.key))?;
    Some(&misspelt.value)
}

/// Finds the tool's type, and checks its keys against that type's.
fn open<'a>(node: &'a Node, report: &mut Report) -> Option<(&'static str, Table<'a>)> {
    if node.as_map().is_none() {
        report.error(
            &node.span,
            format!("a tool must be a mapping, but this is {}", node.sort()),
        );
        return None;
    }
    let Some(written) = written(node, "type").filter(|written| !written.is_null()) else {
        let help = format!("use one of `{}`", TYPE_NAMES.join("`, `"));
        report.push(
            Diagnostic::error("a tool needs `type`")
                .at(&node.span)
                .help(help),
        );
        return None;
    };
    if written
        .as_text()
        .is_some_and(|text| text.eq_ignore_ascii_case("rpc"))
    {
        let fault = Diagnostic::error("there are no `rpc` tools").at(&written.span);
        report.push(
            fault.help("call the service from a Rust function, and make that a `native` tool"),
        );
        return None;
    }
    let kind = written.keyword("type", TYPE_NAMES, report)?;
    let has =
        |groups: &[&[Key]], key: &str| groups.iter().copied().flatten().any(|own| own.name == key);
    let elsewhere = |key: &str| {
        let owners: Vec<_> = TYPES
            .iter()
            .filter(|(_, groups)| has(groups, key))
            .map(|(name, _)| *name)
            .collect();
        match key {
            "parameters" | "args" | "arguments" => Some("did you mean `params`?".to_owned()),
            _ => (!owners.is_empty())
                .then(|| format!("`{key}` is for tools of type `{}`", owners.join("`, `"))),
        }
    };
    let what = format!(
        "{} {kind} tool",
        if matches!(kind, "http" | "mcp") {
            "an"
        } else {
            "a"
        }
    );
    let groups = TYPES.iter().find(|(name, _)| *name == kind)?.1;
    Some((kind, node.table_with(&what, groups, &elsewhere, report)?))
}

fn read_signature(
    table: &Table<'_>,
    name: Option<&Text>,
    is_described_elsewhere: bool,
    report: &mut Report,
) -> Signature {
    let faults = report.faults();
    let description = table
        .text("description", report)
        .map(|text| text.trim().to_owned())
        .unwrap_or_default();
    if let Some(name) = name
        .filter(|_| !is_described_elsewhere && description.is_empty() && report.faults() == faults)
    {
        report.push(undescribed(name));
    }
    let timeout = seconds(table, "timeout", report);
    Signature {
        name: name.map(Text::to_string).unwrap_or_default(),
        description,
        tags: table
            .texts("tags", report)
            .iter()
            .map(Text::to_string)
            .collect(),
        timeout,
        ..Signature::default()
    }
}

fn undescribed(name: &Text) -> Diagnostic {
    let fault = Diagnostic::warning(format!("`{name}` has no description")).at(name.span());
    fault.help("add `description`; a model chooses a tool by it")
}

/// The value of a key that is a time.
pub(crate) fn seconds(
    table: &crate::input::tree::Table<'_>,
    key: &str,
    report: &mut crate::Report,
) -> Option<f64> {
    let node = table.get(key)?;
    let seconds = node.as_number().and_then(|number| number.as_f64());
    let seconds = seconds.filter(|seconds| *seconds > 0.0 && *seconds <= LONGEST_TIMEOUT);
    if seconds.is_none() {
        let fault = node.mismatch(key, "a number of seconds, above 0 and at most a year");
        report.push(fault.help("write it with no unit, such as `30` or `0.5`"));
    }
    seconds
}
