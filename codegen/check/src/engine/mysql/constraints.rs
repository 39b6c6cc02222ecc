//! Lists the constraints of the database, and the tables that its triggers, views and routines may write.
//!
//! Every table has a key named `PRIMARY`, and MariaDB's error does not say whose it is. What a statement can reach does.

use std::collections::BTreeSet;

use toolwright_plan::{ConstraintName, ConstraintSort};

use super::session::MysqlSession;
use crate::engine::constraints::{ANY_TABLE, Constraint, Constraints};
use crate::engine::server::LinkError;

const CONSTRAINTS: &str = "\
    SELECT CAST(TABLE_NAME AS CHAR), CAST(CONSTRAINT_NAME AS CHAR), CAST(CONSTRAINT_TYPE AS CHAR)
    FROM information_schema.TABLE_CONSTRAINTS WHERE TABLE_SCHEMA = DATABASE()";

/// Each gives a name and a text, which is empty if the login may not see it.
const DEFINITIONS: [&str; 3] = [
    "SELECT CAST(EVENT_OBJECT_TABLE AS CHAR), CAST(COALESCE(ACTION_STATEMENT, '') AS CHAR)
     FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA = DATABASE()",
    "SELECT CAST(TABLE_NAME AS CHAR), CAST(COALESCE(VIEW_DEFINITION, '') AS CHAR)
     FROM information_schema.VIEWS WHERE TABLE_SCHEMA = DATABASE()",
    "SELECT CAST(ROUTINE_NAME AS CHAR), CAST(COALESCE(ROUTINE_DEFINITION, '') AS CHAR)
     FROM information_schema.ROUTINES WHERE ROUTINE_SCHEMA = DATABASE()",
];

pub(super) fn read(session: &mut MysqlSession) -> Result<Constraints, LinkError> {
    let version = session
        .texts("SELECT CAST(VERSION() AS CHAR)", &[])?
        .concat();
    let names_table_of_key = !version.contains("MariaDB") && !version.starts_with("5.");
    let mut all = Vec::new();
    for [table, name, sort] in session.rows(CONSTRAINTS, &[])? {
        let sort = match sort.as_str() {
            "FOREIGN KEY" => ConstraintSort::ForeignKey,
            "CHECK" => ConstraintSort::Check,
            _ => ConstraintSort::Key,
        };
        let mut constraint = Constraint::new(ConstraintName::new(sort, &name).on(&table));
        if sort == ConstraintSort::Key && name.contains('.') {
            // A call takes all before the last dot for the table.
            let text = if names_table_of_key {
                format!("{table}.{name}")
            } else {
                name
            };
            constraint.reported_as = vec![ConstraintName::of_mysql_key(&text)];
        } else {
            constraint.omits_table = sort == ConstraintSort::Key && !names_table_of_key;
        }
        all.push(constraint);
    }

    let mut definitions = Vec::new();
    for query in DEFINITIONS {
        for row in session.rows::<2>(query, &[])? {
            definitions.push(row.map(|text| text.to_lowercase()));
        }
    }
    let tables = all.iter().filter_map(|own| own.id.table.as_ref());
    let mut names: BTreeSet<String> = tables.map(|table| table.to_lowercase()).collect();
    names.extend(definitions.iter().map(|[name, _]| name.clone()));

    let mut constraints = Constraints::new(all);
    for [owner, text] in definitions {
        let named = constraints.leads_to.entry(owner).or_default();
        if text.is_empty() {
            named.insert(ANY_TABLE.to_owned());
        }
        named.extend(names.iter().filter(|name| has_word(&text, name)).cloned());
    }
    constraints.leads_to.retain(|_, named| !named.is_empty());
    Ok(constraints)
}

/// Whether `text` has `word` anywhere. A string counts too, since a procedure can run one.
fn has_word(text: &str, word: &str) -> bool {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(word).any(|(at, _)| {
        !text[..at].ends_with(is_in_word) && !text[at + word.len()..].starts_with(is_in_word)
    })
}
