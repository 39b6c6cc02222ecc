//! The keys of a `sql` tool. The statement itself is checked in [`crate::sql`].

use toolwright_plan::policies::BYPASS_HINT;
use toolwright_plan::{
    Action, Field, Isolation, Kind, Returns, RowLimit, Setting, Signature, Sql, Statement, Success,
};

use super::Scope;
use crate::files::CONFIG_BYTES;
use crate::resources::DatasourceEntry;
use crate::sql::{Database, SqlEntry, StepEntry};
use crate::tree::{Key, Node, Shape, Table, Text};
use crate::types::{self, Declared};
use crate::{Diagnostic, Report, Span, Spanned};

const MOST_ROWS: u64 = i64::MAX as u64;

pub const KEYS: &[Key] = &[
    Key::optional(
        "datasource",
        Shape::Text,
        "The name of an entry of `datasources`.",
    ),
    Key::optional(
        "url",
        Shape::Text,
        "A database of the tool's own, in place of `datasource`.",
    ),
    Key::optional(
        "params",
        Shape::Map(&Shape::Type(types::SQL_PARAM)),
        "What the statement does not show of its parameters.",
    ),
    Key::optional(
        "steps",
        Shape::List(&Shape::Table(STEP)),
        "Statements that run in one transaction, in place of `sql`.",
    ),
    Key::optional(
        "isolation",
        Shape::Keyword(&["read_committed", "repeatable_read", "serializable"]),
        "How far its transaction is kept apart from others. A tool that writes what it reads is `serializable` by default.",
    ),
    Key::optional(
        "row",
        Shape::Text,
        "The name of its row's struct, which other tools can share.",
    ),
    BYPASS_POLICIES,
];

/// A `vector` tool has this key too.
pub(super) const BYPASS_POLICIES: Key = Key::optional(
    "bypass_policies",
    Shape::Flag,
    "Lets it reach tables whose row-level security does not bind it, and so all tenants' rows.",
);

/// The keys of one statement: a tool's own, or a step's.
pub const STATEMENT: &[Key] = &[
    Key::optional(
        "sql",
        Shape::Text,
        "One statement, with `:name` parameters.",
    ),
    Key::optional(
        "sql_file",
        Shape::Text,
        "The file that holds the statement, in place of `sql`.",
    ),
    Key::optional(
        "returns",
        Shape::Keyword(&["many", "one", "optional", "affected"]),
        "What a call gives.",
    ),
    Key::optional(
        "row_limit",
        Shape::Either(&[Shape::Count(1, MOST_ROWS), Shape::Keyword(&["none"])]),
        "How many rows a call gives at most.",
    ),
    Key::optional(
        "columns",
        Shape::Map(&Shape::Type(&[])),
        "The types of result columns that cannot be inferred.",
    ),
];

const STEP: &[&[Key]] = &[
    &[
        Key::optional(
            "name",
            Shape::Text,
            "Lets later steps use its result, as `:name.column`.",
        ),
        Key::optional(
            "for_each",
            Shape::Text,
            "A parameter that is a list. The step runs for each `:item`.",
        ),
    ],
    STATEMENT,
    super::reply::SUCCESS,
];

/// A statement's `success_condition`, and where it is.
type Condition = Option<(Success, Span)>;

enum Body {
    Statement(SqlEntry),
    Steps(Vec<StepEntry>),
}

pub(super) fn read(
    table: &Table<'_>,
    name: Option<&Text>,
    signature: &mut Signature,
    scope: &mut Scope,
) -> Option<Action> {
    let params = types::params(
        table.entries("params", &mut scope.report),
        types::SQL_PARAM,
        &mut scope.report,
    );
    let mut conditions = Vec::new();
    let mut body = match table.get("steps") {
        Some(_) => read_steps(table, name, &params, &mut conditions, scope).map(Body::Steps),
        None => {
            conditions.push(condition(table, &mut scope.report));
            statement(
                table,
                "a sql tool needs `sql`, `sql_file` or `steps`",
                name,
                &params,
                scope,
            )
            .map(Body::Statement)
        }
    };
    let bypass_policies = table
        .flag("bypass_policies", &mut scope.report)
        .is_some_and(|flag| flag.value);
    match &mut body {
        Some(Body::Statement(entry)) => entry.bypass_policies = bypass_policies,
        Some(Body::Steps(steps)) => {
            for step in steps {
                step.statement.bypass_policies = bypass_policies;
            }
        }
        None => {}
    }
    let (isolation, row) = (
        table.keyword("isolation", &mut scope.report),
        table.text("row", &mut scope.report),
    );
    let own = match (table.key_span("datasource"), table.key_span("url")) {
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
            None
        }
        _ => table
            .text("url", &mut scope.report)
            .map(|url| DatasourceEntry::inline(&url, &mut scope.report)),
    };
    if let Some(own) = own.as_ref().filter(|_| !bypass_policies) {
        refuse_url_of_tenants(own, table, scope);
    }
    let named = table.text("datasource", &mut scope.report);
    if let Some(name) = &named {
        scope.resources.find(
            &scope.resources.datasources,
            "datasources",
            name,
            &mut scope.report,
        );
    }
    // The application may register a datasource that no file declares.
    let undeclared = named
        .as_ref()
        .filter(|name| !scope.resources.datasources.contains_key(name.as_str()));
    let registered = undeclared.filter(|_| scope.takes_registered);
    let own = own.or(registered.map(|name| DatasourceEntry::bare(Some(name), name.span())));
    let own =
        own.map(|entry| Database::open(&entry, &scope.mode, &mut scope.files, &mut scope.report));
    let database = own
        .as_ref()
        .or_else(|| scope.databases.get(named?.as_str()));
    let report = &mut scope.report;
    let mut checked = match body? {
        Body::Statement(entry) => crate::sql::check(&entry, database, report)?,
        Body::Steps(steps) => crate::sql::check_steps(&steps, &params, database, report)?,
    };
    if let Some(word) = isolation {
        let isolation = match word.value {
            "read_committed" => Isolation::ReadCommitted,
            "repeatable_read" => Isolation::RepeatableRead,
            _ => Isolation::Serializable,
        };
        checked.isolate(isolation, &word.span, database?, report);
    }
    let columns = checked
        .sql
        .statements
        .iter()
        .flat_map(|statement| statement.columns.iter().flatten());
    let mut fields = checked
        .params
        .iter()
        .map(|param| &param.field)
        .chain(columns);
    if let Some(field) = fields.find(|field| field.ty.has(|ty| matches!(ty.kind, Kind::Union(_)))) {
        let fault = Diagnostic::error(format!("`{}` is a union, and SQL has none", field.name))
            .at(table.span);
        report.push(fault.help("give it one type; JSON of any shape is `any`"));
    }
    (signature.params, signature.read_only) = (checked.params, checked.read_only);
    let mut sql = checked.sql;
    for (statement, condition) in sql.statements.iter_mut().zip(conditions) {
        let Some((success, span)) = condition else {
            continue;
        };
        if let Some(fault) = super::json_path::miss(&success.path, &output(statement)) {
            report.push(fault.at(&span));
        }
        statement.success = Some(success);
    }
    sql.bypass_policies = bypass_policies;
    sql.row = row.and_then(|row| row_name(&row, &sql, report));
    Some(Action::Sql(Box::new(sql)))
}

/// A tool's `own` URL has no settings, so at a datasource with tenants it would see them all.
fn refuse_url_of_tenants(own: &DatasourceEntry, table: &Table<'_>, scope: &mut Scope) {
    let Some(url) = &own.url else { return };
    let has_tenants_there = |entry: &DatasourceEntry| {
        entry
            .url
            .as_ref()
            .is_some_and(|other| other.value == url.value)
            && entry
                .settings
                .iter()
                .any(|(_, setting)| matches!(setting, Setting::From(_)))
    };
    let mut datasources = scope.resources.datasources.iter();
    let Some((name, _)) =
        datasources.find(|(_, entry)| entry.as_ref().is_some_and(has_tenants_there))
    else {
        return;
    };
    let fault = Diagnostic::error(format!(
        "this `url` is that of `{name}`, without the settings that keep its tenants apart"
    ));
    let help = format!("write `datasource: {name}`; {BYPASS_HINT}");
    scope.report.push(
        fault
            .at(table.key_span("url").unwrap_or(table.span))
            .help(help),
    );
}

fn condition(table: &Table<'_>, report: &mut Report) -> Condition {
    Some((
        super::reply::success(table, report)?,
        table.get("success_condition")?.span.clone(),
    ))
}

fn read_steps(
    table: &Table<'_>,
    tool: Option<&Text>,
    params: &[Declared],
    conditions: &mut Vec<Condition>,
    scope: &mut Scope,
) -> Option<Vec<StepEntry>> {
    let faults = scope.report.faults();
    for key in STATEMENT.iter().chain(super::reply::SUCCESS) {
        if let Some(span) = table.key_span(key.name) {
            let fault = Diagnostic::error(format!(
                "a tool with `steps` has no `{}` of its own",
                key.name
            ));
            scope.report.push(
                fault
                    .at(span)
                    .help("move it into a step; the last one gives the tool's result"),
            );
        }
    }
    let mut steps = Vec::new();
    for node in table.items("steps", &mut scope.report) {
        let Some(step) = node.table("a step", STEP, &mut scope.report) else {
            continue;
        };
        conditions.push(condition(&step, &mut scope.report));
        let (name, for_each) = (
            step.text("name", &mut scope.report),
            step.text("for_each", &mut scope.report),
        );
        let statement = statement(
            &step,
            "a step needs `sql` or `sql_file`",
            tool,
            params,
            scope,
        );
        steps.extend(statement.map(|statement| StepEntry {
            name,
            for_each,
            statement,
        }));
    }
    if scope.report.faults() > faults || tool.is_none() {
        return None;
    }
    if steps.is_empty() {
        scope
            .report
            .error(table.key_span("steps")?, "`steps` is empty");
        return None;
    }
    Some(steps)
}

fn row_name(row: &Text, sql: &Sql, report: &mut Report) -> Option<String> {
    let fault = if sql.last().returns == Returns::Affected || sql.last().columns.is_none() {
        Diagnostic::error("`row` names the struct of a row, and this tool has none")
            .help("a tool has one if it gives rows and its datasource is checked")
    } else if !row.starts_with(|c: char| c.is_ascii_uppercase())
        || !row.chars().all(|c| c.is_ascii_alphanumeric())
        || ["Self", "String", "Option", "Vec"].contains(&row.as_str())
    {
        Diagnostic::error(format!("`{row}` cannot be the name of a struct"))
            .help("write one such as `Order`; the struct is generated")
    } else {
        return Some(row.to_string());
    };
    report.push(fault.at(row.span()));
    None
}

/// The shape of the JSON that a `success_condition` sees.
fn output(sql: &Statement) -> Kind {
    match sql.returns {
        Returns::Many => Kind::Object(vec![
            Field::new("rows", Kind::array(sql.row())),
            Field::new("truncated", Kind::Boolean),
        ]),
        Returns::One | Returns::Optional => sql.row().kind,
        Returns::Affected => Kind::Object(vec![Field::new("rows_affected", Kind::I64)]),
    }
}

/// Reads the keys of [`STATEMENT`]. `missing` is what to say if there is no statement.
fn statement(
    table: &Table<'_>,
    missing: &str,
    tool: Option<&Text>,
    params: &[Declared],
    scope: &mut Scope,
) -> Option<SqlEntry> {
    let Scope { report, files, .. } = scope;
    let columns = types::fields(table.entries("columns", report), report);
    let row_limit = table
        .get("row_limit")
        .and_then(|node| row_limit(node, report));
    let returns = table.keyword("returns", report).map(|word| {
        let returns = match word.value {
            "one" => Returns::One,
            "optional" => Returns::Optional,
            "affected" => Returns::Affected,
            _ => Returns::Many,
        };
        Spanned::new(returns, &word.span)
    });
    let sql = match (
        table.get("sql").and(table.key_span("sql")),
        table.text("sql_file", report),
    ) {
        (Some(inline), Some(file)) => {
            report.push(
                Diagnostic::error("a statement is in `sql` or in `sql_file`, not both")
                    .at(file.span())
                    .also(inline, "the other one"),
            );
            return None;
        }
        (Some(_), None) => table.text("sql", report)?,
        (None, Some(file)) => {
            let source = files.read(&file.path(), CONFIG_BYTES, Some(file.span()), report)?;
            Text::at(source.text(), &source.span(0..source.text().len()))
        }
        (None, None) => {
            if !table.has_unknown_keys() && table.get("sql_file").is_none() {
                report.error(table.span, missing);
            }
            return None;
        }
    };
    Some(SqlEntry {
        name: tool?.clone(),
        sql,
        params: params.to_vec(),
        returns,
        row_limit,
        columns,
        given: Vec::new(),
        bypass_policies: false,
    })
}

fn row_limit(node: &Node, report: &mut Report) -> Option<Spanned<RowLimit>> {
    if node
        .as_text()
        .is_some_and(|text| text.trim().eq_ignore_ascii_case("none"))
    {
        return Some(Spanned::new(RowLimit::None, &node.span));
    }
    let rows = node.count("row_limit", 1..=MOST_ROWS, &mut Report::default());
    if rows.is_none() {
        report.push(node.mismatch("row_limit", "a whole number, 1 or more, or `none`"));
    }
    Some(Spanned::new(RowLimit::Rows(rows?), &node.span))
}
