//! Checks a `query` entry, and makes its two tools. The statements come later, from a model, and the database judges them.

use toolwright_plan::{
    Action, Driver, Field, Kind, Query, QueryJob, SCHEMA_SUFFIX, SchemaComment, Setting, Signature,
    Tool, Type, names,
};

use super::Scope;
use super::collisions::TakenNames;
use crate::input::tree::{Key, Node, Shape, Table, Text};
use crate::resources::DatasourceEntry;
use crate::sql::definitions::Definitions;
use crate::{Diagnostic, Report};

pub const KEYS: &[Key] = &[
    Key::required(
        "datasource",
        Shape::Text,
        "The name of an entry of `datasources`. On a server, its login must only be able to read.",
    ),
    Key::optional(
        "tables",
        Shape::Texts,
        "On SQLite, the only tables and views that the model may read.",
    ),
    super::sql::ROW_LIMIT,
];

pub fn read(table: &Table<'_>, signature: &mut Signature, scope: &mut Scope) -> Option<Action> {
    let report = &mut scope.report;
    let row_limit = table
        .get("row_limit")
        .and_then(|node| super::sql::row_limit(node, report));
    let name = table.text("datasource", report)?;
    let datasources = &scope.resources.datasources;
    let database = scope.databases.get(name.as_str());
    let driver = database.and_then(|database| database.known_driver());
    if let Some(entry) = scope
        .resources
        .find(datasources, "datasources", &name, report)
    {
        check_settings(entry, &name, report);
        if driver.is_some_and(|driver| driver != Driver::Sqlite) {
            let others = datasources.values().flatten();
            require_own_login(entry, others, &name, report);
        }
    }
    let tables = read_tables(table, &name, driver, scope);

    let dialect = driver.map_or("SQL".to_owned(), |driver| driver.to_string());
    let usage = format!(
        "Runs one read-only {dialect} query that you write. Get the tables and columns from `{}{SCHEMA_SUFFIX}` first.",
        signature.name
    );
    signature.description = format!("{}\n\n{usage}", signature.description)
        .trim_start()
        .to_owned();
    signature.read_only = true;
    let sql =
        Type::from(Kind::String).described("One SELECT statement, with its values written in.");
    signature.params = vec![Field::new("sql", sql).into()];
    Some(Action::Query(Query {
        datasource: name.to_string(),
        tables,
        job: QueryJob::Ask(row_limit.map(|limit| limit.value).unwrap_or_default()),
    }))
}

/// A statement can call `set_config`, so no setting can hold it back.
fn check_settings(entry: &DatasourceEntry, name: &Text, report: &mut Report) {
    for (key, setting) in &entry.settings {
        let fault = match setting {
            Setting::From(_) => Diagnostic::error(format!(
                "`{name}` has `settings` from the context, and a model's statement could set its own tenant"
            )),
            // Row-level security reads the role, and settings of the application's own, which have a dot.
            Setting::Fixed(_) if key.eq_ignore_ascii_case("role") || key.contains('.') => {
                Diagnostic::warning(format!(
                    "a model's statement can change the setting `{key}` of `{name}`"
                ))
            }
            Setting::Fixed(_) => continue,
        };
        return report.push(fault.at(name.span()).also(key.span(), "this setting").help(
            "give the query tool a datasource of its own, whose login may read only what every caller may see",
        ));
    }
}

/// Finds the plainest case of a shared login. URLs that are written differently are compared when the tool is served.
fn require_own_login<'a>(
    entry: &DatasourceEntry,
    mut all: impl Iterator<Item = &'a DatasourceEntry>,
    name: &Text,
    report: &mut Report,
) {
    let Some(url) = &entry.url else { return };
    let has_same_url = |other: &&DatasourceEntry| {
        other.name != entry.name && other.url.as_ref().is_some_and(|own| own.value == url.value)
    };
    if let Some(other) = all.find(has_same_url) {
        let message = format!(
            "`{name}` shares its login with `{}`, whose sessions a model's statement could see and end",
            other.name.as_deref().unwrap_or_default()
        );
        let fault = Diagnostic::error(message).at(name.span());
        report.push(
            fault
                .also(&other.span, "this has the same `url`")
                .help("give the query tool's datasource a login of its own"),
        );
    }
}

fn read_tables(
    table: &Table<'_>,
    datasource: &Text,
    driver: Option<Driver>,
    scope: &mut Scope,
) -> Option<Vec<String>> {
    let report = &mut scope.report;
    // A `tables:` whose list was left out must not open every table.
    let key = table.entry("tables")?.key.span();
    let faults = report.faults();
    let listed = table.texts("tables", report);
    if let Some(driver) = driver.filter(|driver| *driver != Driver::Sqlite) {
        let fault = Diagnostic::error(format!(
            "`tables` is for SQLite, and `{datasource}` is {driver}"
        ));
        report.push(
            fault
                .at(key)
                .help("grant its login `SELECT` on those tables alone"),
        );
    } else if listed.is_empty() && report.faults() == faults {
        let fault = Diagnostic::error("`tables` is empty").at(key);
        report.push(fault.help("name the tables, or remove the key to allow all"));
    }
    let database = scope.databases.get(datasource.as_str());
    if let Some(outline) = database.and_then(|database| database.outline(&mut scope.files)) {
        let known = || outline.columns.iter().map(|(table, _)| table.as_str());
        for name in &listed {
            if !known().any(|table| table.eq_ignore_ascii_case(name)) {
                let fault = Diagnostic::error(format!("`{datasource}` has no table `{name}`"));
                report.push(fault.at(name.span()).suggest(name, known()));
            }
        }
    }
    Some(listed.iter().map(Text::to_string).collect())
}

/// The tool that shows the schema, if `tool` is the one that runs the statements of the `query` entry `entry`.
pub fn schema_tool(
    tool: &Tool,
    entry: &Node,
    scope: &mut Scope,
    taken: &mut TakenNames,
) -> Option<Tool> {
    let Action::Query(query) = &tool.action else {
        return None;
    };
    let asking = &tool.signature;
    let name = format!("{}{SCHEMA_SUFFIX}", asking.name);
    let name = Text::at(&name, &entry.get("name")?.span);
    if let Some(fault) = names::fault(&name) {
        let message = format!("its schema tool cannot be named `{name}`: {fault}");
        scope.report.error(name.span(), message);
        return None;
    }
    let search = Type::from(Kind::String)
        .described("Words for what you look for, to choose among many tables.");
    let described = Tool {
        signature: Signature {
            name: name.to_string(),
            description: format!(
                "Gives the tables, columns, keys and comments that `{}` can read.",
                asking.name
            ),
            tags: asking.tags.clone(),
            scopes: asking.scopes.clone(),
            timeout: asking.timeout,
            read_only: true,
            params: vec![Field::new("search", search).optional().into()],
            ..Signature::default()
        },
        action: Action::Query(Query {
            job: QueryJob::Describe(comments(query, scope)),
            ..query.clone()
        }),
    };
    let faults = scope.report.faults();
    taken.take(&name, Some(&described), &mut scope.report);
    (scope.report.faults() == faults).then_some(described)
}

/// The comments in the scripts of a database that keeps none itself.
fn comments(query: &Query, scope: &mut Scope) -> Vec<SchemaComment> {
    let database = scope.databases.get(&query.datasource);
    let Some(outline) = database.and_then(|database| database.outline(&mut scope.files)) else {
        return Vec::new();
    };
    let written = Definitions::read(&outline.scripts, Driver::Sqlite);
    let mut found = Vec::new();
    for columns in outline.columns.chunk_by(|a, b| a.0 == b.0) {
        let table = &columns[0].0;
        let names = columns.iter().map(|(_, column)| column.as_str());
        for column in [""].into_iter().chain(names) {
            found.extend(written.comment(table, column).map(|text| SchemaComment {
                table: table.clone(),
                column: column.to_owned(),
                text: text.clone(),
            }));
        }
    }
    found
}
