//! The keys of a `sql` tool. The statement itself is checked in [`crate::sql`].

use toolwright_plan::{Action, Field, Kind, Returns, RowLimit, Signature, Sql};

use crate::resources::DatasourceEntry;
use crate::run::Run;
use crate::sql::Database;
use crate::tree::{Key, Node, Shape, Table, Text};
use crate::types::{self, Declared, Written};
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

/// A `sql` tool as it was written.
#[derive(Clone, Debug)]
pub struct SqlEntry {
    /// The tool's name.
    pub name: Text,
    /// The statement. `sql.span_of(range)` finds its bytes in the file.
    pub sql: Text,
    /// `params`, with their `choices`.
    pub params: Vec<Declared>,
    /// `returns`.
    pub returns: Option<Spanned<Returns>>,
    /// `row_limit`.
    pub row_limit: Option<Spanned<RowLimit>>,
    /// `columns`.
    pub columns: Vec<Written>,
}

pub(super) fn read(
    table: &Table<'_>,
    name: Option<&Text>,
    signature: &mut Signature,
    run: &mut Run<'_>,
) -> Option<Action> {
    let entry = SqlEntry::read(table, name, &mut run.report);
    let success = super::reply::success(table, &mut run.report);
    let own = match (table.key_span("datasource"), table.key_span("url")) {
        (Some(datasource), Some(url)) => {
            let fault = Diagnostic::error("a sql tool has `datasource` or `url`, not both");
            run.report.push(fault.at(url).also(datasource, "the other one"));
            return None;
        }
        (None, None) if !table.has_unknown_keys() => {
            let fault = Diagnostic::error("a sql tool needs `datasource` or `url`").at(table.span);
            run.report.push(fault.help("name an entry of `datasources` in resources.yaml"));
            None
        }
        _ => table.text("url", &mut run.report).map(|url| DatasourceEntry::inline(&url, &mut run.report)),
    };
    let named = table.text("datasource", &mut run.report);
    if let Some(name) = &named {
        run.resources.find(&run.resources.datasources, "datasources", name, &mut run.report);
    }
    // The application may register a datasource that no file declares.
    let undeclared = named.as_ref().filter(|name| !run.resources.datasources.contains_key(name.as_str()));
    let registered = undeclared.filter(|_| run.input.registered);
    let own = own.or(registered.map(|name| DatasourceEntry::bare(Some(name), name.span())));
    let own = own.map(|entry| Database::open(&entry, &run.mode, &mut run.files, &mut run.report));
    let database = own.as_ref().or_else(|| run.databases.get(named?.as_str()));
    let checked = crate::sql::check(&entry?, database, &mut run.report)?;
    (signature.params, signature.read_only) = (checked.params, checked.read_only);
    let sql = Sql { success, ..checked.sql };
    if let (Some(success), Some(node)) = (&sql.success, table.get("success_condition"))
        && let Some(fault) = super::json_path::miss(&success.path, &output(&sql))
    {
        run.report.push(fault.at(&node.span));
    }
    Some(Action::Sql(Box::new(sql)))
}

/// The shape of the JSON that a `success_condition` sees.
fn output(sql: &Sql) -> Kind {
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
