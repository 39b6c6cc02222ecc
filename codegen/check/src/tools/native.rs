//! Checks a `native` tool. Whether its function exists is for rustc to say.

use toolwright_plan::{Action, Native, Signature};

use super::reply;
use crate::input::tree::{Key, Shape, Table, Text};
use crate::{Diagnostic, Report, types};

pub const KEYS: &[Key] = &[
    Key::required(
        "module",
        Shape::Text,
        "The function's module, as `myapp::formatters` or `myapp.formatters`.",
    ),
    Key::required(
        "function",
        Shape::Text,
        "A `#[tool]` function or, with `params`, any function.",
    ),
    Key::optional(
        "params",
        Shape::Map(&Shape::Type(types::PARAM)),
        "The function's arguments, in its order.",
    ),
];

pub fn read(table: &Table<'_>, signature: &mut Signature, report: &mut Report) -> Option<Action> {
    let declared = types::params(table.entries("params", report), types::PARAM, report);
    signature.params = declared
        .iter()
        .map(|declared| declared.param(None, report))
        .collect();
    signature.read_only = table
        .flag("read_only", report)
        .is_some_and(|flag| flag.value);
    let (success, output) = (reply::success(table, report), reply::output(table, report));
    let module = table
        .text("module", report)
        .and_then(|module| read_module(&module, report));
    let function = table.text("function", report)?;
    let name = identifier(&function).filter(|name| !is_path_word(name));
    if name.is_none() {
        let fault = Diagnostic::error(format!("`{function}` is not the name of a function"))
            .at(function.span());
        report.push(
            fault.help("write the name alone, such as `weather_report`; its path goes in `module`"),
        );
    }
    let has_params = table.get("params").is_some();
    Some(Action::Native(Native {
        module: module?,
        function: name?,
        has_params,
        success,
        output,
    }))
}

fn read_module(module: &Text, report: &mut Report) -> Option<Vec<String>> {
    let path = module.trim().trim_start_matches("::").replace("::", ".");
    let mut after_name = false;
    let segment = |(index, segment): (usize, &str)| {
        // A package's name may hold `-`, which is `_` in code.
        let name = identifier(&if index == 0 {
            segment.replace('-', "_")
        } else {
            segment.to_owned()
        })?;
        let is_misplaced = is_path_word(&name) && index > 0 && (name != "super" || after_name);
        after_name |= !matches!(name.as_str(), "self" | "super");
        (!is_misplaced && name != "Self").then_some(name)
    };
    let segments = path
        .split('.')
        .enumerate()
        .map(segment)
        .collect::<Option<Vec<_>>>();
    if segments.is_none() {
        let fault =
            Diagnostic::error(format!("`{module}` is not the path of a module")).at(module.span());
        report.push(fault.help("write one such as `myapp::formatters` or `myapp.formatters`"));
    }
    segments
}

fn is_path_word(name: &str) -> bool {
    matches!(name, "crate" | "self" | "super" | "Self")
}

fn identifier(text: &str) -> Option<String> {
    let name = text.trim().strip_prefix("r#").unwrap_or(text.trim());
    let starts_well = name.starts_with(|c| c == '_' || unicode_ident::is_xid_start(c));
    (starts_well && name != "_" && name.chars().all(unicode_ident::is_xid_continue))
        .then(|| name.to_owned())
}
