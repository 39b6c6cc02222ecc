//! Checks an `mcp` tool: one tool of a remote server.

use toolwright_plan::remote::RemoteTool;
use toolwright_plan::{Action, Kind, Mcp, Param, Signature, Type};

use super::{Scope, reply, undescribed};
use crate::engine::lock::COMMAND;
use crate::input::tree::{Key, Shape, Table, Text};
use crate::{Diagnostic, Report, types};

pub const KEYS: &[Key] = &[
    Key::required(
        "server",
        Shape::Text,
        "The name of an entry of `mcp_servers`.",
    ),
    Key::optional(
        "tool",
        Shape::Text,
        "Its name on the server, if that is not `name`.",
    ),
    Key::optional(
        "params",
        Shape::Map(&Shape::Type(types::PARAM)),
        "The parameters, by name. With a lock file, only those to narrow or to fill from the context.",
    ),
];

pub fn read(
    table: &Table<'_>,
    name: Option<&Text>,
    signature: &mut Signature,
    scope: &mut Scope,
) -> Option<Action> {
    let Scope {
        report,
        resources,
        remote_tools,
        mode,
        files,
        ..
    } = scope;
    let faults = report.faults();
    let declared = types::params(table.entries("params", report), types::PARAM, report);
    let read_only = table.flag("read_only", report).map(|flag| flag.value);
    let (success, output) = (reply::success(table, report), reply::output(table, report));
    let tool = table.text("tool", report).or_else(|| name.cloned());
    let server = table.text("server", report)?;
    let entry = resources.find(&resources.mcp_servers, "mcp_servers", &server, report);
    let tool = tool?;
    let mut mcp = Mcp {
        server: server.to_string(),
        tool: tool.to_string(),
        success,
        output,
        whole: false,
    };

    let Some(locked) = entry.and_then(|entry| Some((entry, entry.lock.as_ref()?))) else {
        if entry.is_some() && table.get("params").is_none() {
            let fault = Diagnostic::warning(format!(
                "nothing is known of `{tool}`, so it takes no arguments"
            ));
            let help = format!(
                "give `{server}` a `lock: toolwright.lock` and run `{COMMAND}`, or declare `params`"
            );
            report.push(fault.at(tool.span()).help(help));
        }
        signature.params = declared
            .iter()
            .map(|declared| declared.param(None, report))
            .collect();
        signature.read_only = read_only.unwrap_or(false);
        want_description(
            name.filter(|_| report.faults() == faults),
            signature,
            report,
        );
        return Some(Action::Mcp(mcp));
    };
    let definition = remote_tools.find(locked, &tool, mode, files, report)?;
    let remote = RemoteTool::read(&definition);
    signature.params = params(&remote, &declared, report);
    // A bare `{"type": "object"}` is how many servers say that a tool takes nothing.
    let is_open = definition["inputSchema"]
        .get("additionalProperties")
        .is_some_and(|rest| *rest != false);
    if is_open && signature.params.is_empty() && table.get("params").is_none() {
        let fault = Diagnostic::error(format!(
            "the server's `{tool}` takes any arguments, and names none"
        ));
        report.push(
            fault
                .at(tool.span())
                .help("declare them under `params`, or write `params: {}` for none"),
        );
    }
    signature.read_only = read_only.unwrap_or(remote.read_only);
    if signature.description.is_empty() {
        signature.description = remote.description;
    }
    want_description(name, signature, report);
    if table.get("output").is_none() {
        mcp.output = remote.output.unwrap_or_default();
    }
    Some(Action::Mcp(Mcp {
        whole: remote.whole,
        ..mcp
    }))
}

/// The server's description will do, so this waits until that is known.
fn want_description(name: Option<&Text>, signature: &Signature, report: &mut Report) {
    if let Some(name) = name.filter(|_| signature.description.is_empty()) {
        report.push(undescribed(name));
    }
}

/// The server's parameters, with each declared one in the place of its namesake.
fn params(remote: &RemoteTool, declared: &[types::Declared], report: &mut Report) -> Vec<Param> {
    let (fields, takes_others) = remote.params();
    let mut params: Vec<_> = fields.iter().cloned().map(Param::from).collect();
    for declared in declared {
        let (name, at) = (declared.name.as_str(), declared.name.span());
        let Some(index) = fields.iter().position(|field| field.name == name) else {
            if takes_others {
                params.push(declared.param(None, report));
            } else {
                let fault = Diagnostic::error(format!(
                    "the server's `{}` has no parameter `{name}`",
                    remote.name
                ));
                report.push(
                    fault
                        .at(at)
                        .suggest(name, fields.iter().map(|field| field.name.as_str())),
                );
            }
            continue;
        };
        let (theirs, mut ours) = (
            &fields[index],
            declared.param(Some(fields[index].ty.clone()), report),
        );
        if declared.broken {
            continue;
        }
        if declared.required.is_none() && ours.from.is_none() {
            ours.field.optional |= theirs.optional;
        }
        if !fits(&ours.field.ty, &theirs.ty) {
            let (ours, theirs) = (&ours.field.ty.kind, &theirs.ty.kind);
            report.error(
                at,
                format!("`{name}` is declared as {ours}, but the server takes {theirs}"),
            );
        } else if ours.field.optional && ours.field.default.is_none() && !theirs.optional {
            report.error(
                at,
                format!("`{name}` cannot be left out, since the server requires it"),
            );
        }
        if ours.field.ty.description.is_empty() {
            ours.field.ty.description.clone_from(&theirs.ty.description);
        }
        params[index] = ours;
    }
    params
}

/// Whether values of `ours` are of the sort that `theirs` takes. The server checks the rest.
fn fits(ours: &Type, theirs: &Type) -> bool {
    let sort = |ty: &Type| Type::from(ty.kind.clone()).to_schema()["type"].take();
    match (&ours.kind, &theirs.kind) {
        (ours, theirs) if ours.is_dynamic() || theirs.is_dynamic() => true,
        (Kind::Integer(_), Kind::Float) => true,
        (Kind::Enum(ours), Kind::Enum(theirs)) => ours.iter().all(|value| theirs.contains(value)),
        (Kind::Array(ours), Kind::Array(theirs)) => fits(ours, theirs),
        _ => sort(ours) == sort(theirs),
    }
}
