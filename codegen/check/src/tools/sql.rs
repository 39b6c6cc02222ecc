//! The keys of a `sql` tool. The statement itself is checked in [`crate::sql`].

use toolwright_plan::{Action, Field, Kind, Returns, RowLimit, Signature, Statement};

use super::Scope;
use crate::resources::DatasourceEntry;
use crate::sql::{Database, SqlEntry};
use crate::tree::{Key, Node, Shape, Table, Text};
use crate::types::{self};
use crate::{Diagnostic, Report, Spanned};

const MOST_ROWS: u64 = i64::MAX as u64;

pub const KEYS: &[Key] = &[
    Key::optional("datasource", Shape::Text, "The name of an entry of `datasources`."),
    Key::optional("url", Shape::Text, "A database of the tool's own, in place of `datasource`."),
    Key::required("sql", Shape::Text, "One statement, with `:name` parameters."),
    Key::optional(
        "params",
        Shape::Map(&Shape::Type(types::SQL_PARAM)),
        "What the statement does not show of its parameters.",
    ),
    Key::optional("returns", Shape::Keyword(&["many", "one", "optional", "affected"]), "What a call gives."),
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

pub(super) fn read(
    table: &Table<'_>,
    name: Option<&Text>,
    signature: &mut Signature,
    scope: &mut Scope,
) -> Option<Action> {
    let entry = SqlEntry::read(table, name, &mut scope.report);
    let success = super::reply::success(table, &mut scope.report);
    let own = match (table.key_span("datasource"), table.key_span("url")) {
        (Some(datasource), Some(url)) => {
            let fault = Diagnostic::error("a sql tool has `datasource` or `url`, not both");
            scope.report.push(fault.at(url).also(datasource, "the other one"));
            return None;
        }
        (None, None) if !table.has_unknown_keys() => {
            let fault = Diagnostic::error("a sql tool needs `datasource` or `url`").at(table.span);
            scope.report.push(fault.help("name an entry of `datasources` in resources.yaml"));
            None
        }
        _ => table.text("url", &mut scope.report).map(|url| DatasourceEntry::inline(&url, &mut scope.report)),
    };
    let named = table.text("datasource", &mut scope.report);
    if let Some(name) = &named {
        scope.resources.find(&scope.resources.datasources, "datasources", name, &mut scope.report);
    }
    // The application may register a datasource that no file declares.
    let undeclared = named.as_ref().filter(|name| !scope.resources.datasources.contains_key(name.as_str()));
    let registered = undeclared.filter(|_| scope.takes_registered);
    let own = own.or(registered.map(|name| DatasourceEntry::bare(Some(name), name.span())));
    let own = own.map(|entry| Database::open(&entry, &scope.mode, &mut scope.files, &mut scope.report));
    let database = own.as_ref().or_else(|| scope.databases.get(named?.as_str()));
    let checked = crate::sql::check(&entry?, database, &mut scope.report)?;
    (signature.params, signature.read_only) = (checked.params, checked.read_only);
    let mut sql = checked.sql;
    sql.statements[0].success = success;
    if let (Some(success), Some(node)) = (&sql.last().success, table.get("success_condition"))
        && let Some(fault) = super::json_path::miss(&success.path, &output(sql.last()))
    {
        scope.report.push(fault.at(&node.span));
    }
    Some(Action::Sql(Box::new(sql)))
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

impl SqlEntry {
    fn read(table: &Table<'_>, name: Option<&Text>, report: &mut Report) -> Option<Self> {
        let params = types::params(table.entries("params", report), types::SQL_PARAM, report);
        let columns = types::fields(table.entries("columns", report), report);
        let row_limit = table.get("row_limit").and_then(|node| row_limit(node, report));
        let returns = table.keyword("returns", report).map(|word| {
            let returns = match word.value {
                "one" => Returns::One,
                "optional" => Returns::Optional,
                "affected" => Returns::Affected,
                _ => Returns::Many,
            };
            Spanned::new(returns, &word.span)
        });
        let sql = table.text("sql", report)?;
        Some(Self { name: name?.clone(), sql, params, returns, row_limit, columns })
    }
}

fn row_limit(node: &Node, report: &mut Report) -> Option<Spanned<RowLimit>> {
    if node.as_text().is_some_and(|text| text.trim().eq_ignore_ascii_case("none")) {
        return Some(Spanned::new(RowLimit::None, &node.span));
    }
    let rows = node.count("row_limit", 1..=MOST_ROWS, &mut Report::default());
    if rows.is_none() {
        report.push(node.mismatch("row_limit", "a whole number, 1 or more, or `none`"));
    }
    Some(Spanned::new(RowLimit::Rows(rows?), &node.span))
}
