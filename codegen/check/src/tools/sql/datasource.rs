//! Finds the database that a `sql` tool runs on, from its `datasource` or its `url`.

use toolwright_plan::Setting;
use toolwright_plan::policies::BYPASS_HINT;

use crate::Diagnostic;
use crate::engine::Database;
use crate::input::tree::{Table, Text};
use crate::resources::DatasourceEntry;
use crate::tools::Scope;

/// Where a tool's database comes from.
pub(super) enum ToolDatabase {
    /// The entry of `datasources` with this name.
    Declared(Text),
    /// The tool's own `url`, or a datasource that the application registers.
    Own(Box<Database>),
    /// The tool names none, which has been reported.
    Missing,
}

/// Reads `datasource` and `url`. It gives `None` if the tool has both.
pub(super) fn read(
    table: &Table<'_>,
    bypass_policies: bool,
    scope: &mut Scope,
) -> Option<ToolDatabase> {
    match (table.key_span("datasource"), table.key_span("url")) {
        (Some(datasource), Some(url)) => {
            let fault = Diagnostic::error("a sql tool has `datasource` or `url`, not both");
            scope
                .report
                .push(fault.at(url).also(datasource, "the other one"));
            return None;
        }
        (None, None) if !table.has_unknown_keys() => {
            let fault = Diagnostic::error("a sql tool needs `datasource` or `url`").at(table.span);
            scope
                .report
                .push(fault.help("name an entry of `datasources` in resources.yaml"));
        }
        _ => {}
    }
    if let Some(url) = table.text("url", &mut scope.report) {
        let entry = DatasourceEntry::inline(&url, &mut scope.report);
        if !bypass_policies {
            refuse_url_of_tenants(&entry, table, scope);
        }
        return Some(open(&entry, scope));
    }
    let Some(name) = table.text("datasource", &mut scope.report) else {
        return Some(ToolDatabase::Missing);
    };
    let datasources = &scope.resources.datasources;
    scope
        .resources
        .find(datasources, "datasources", &name, &mut scope.report);
    // The application may register a datasource that no file declares.
    if scope.takes_registered && !datasources.contains_key(name.as_str()) {
        return Some(open(
            &DatasourceEntry::bare(Some(&name), name.span()),
            scope,
        ));
    }
    Some(ToolDatabase::Declared(name))
}

fn open(entry: &DatasourceEntry, scope: &mut Scope) -> ToolDatabase {
    let database = Database::open(entry, &scope.mode, &mut scope.files, &mut scope.report);
    ToolDatabase::Own(Box::new(database))
}

/// Refuses a tool's `own` URL if a datasource with tenants has the same one.
/// The tool would lack that datasource's settings, and so see the rows of all tenants.
fn refuse_url_of_tenants(own: &DatasourceEntry, table: &Table<'_>, scope: &mut Scope) {
    let Some(url) = &own.url else { return };
    for (name, entry) in &scope.resources.datasources {
        let Some(entry) = entry else { continue };
        let has_same_url = entry
            .url
            .as_ref()
            .is_some_and(|other| other.value == url.value);
        let has_tenants = entry
            .settings
            .iter()
            .any(|(_, setting)| matches!(setting, Setting::From(_)));
        if has_same_url && has_tenants {
            let message = format!(
                "this `url` is that of `{name}`, without the settings that keep its tenants apart"
            );
            let fault = Diagnostic::error(message)
                .at(table.key_span("url").unwrap_or(table.span))
                .help(format!("write `datasource: {name}`; {BYPASS_HINT}"));
            return scope.report.push(fault);
        }
    }
}
