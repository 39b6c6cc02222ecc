//! Reads the files of `schema` and `seed`, and reports the faults that only their SQL shows.

use toolwright_plan::Driver;

use super::sqlite::schema::definitions;
use crate::input::tree::Text;
use crate::resources::DatasourceEntry;
use crate::resources::migrations::Migrations;
use crate::resources::scripts::Placed;
use crate::sql::lexer::Class;
use crate::sql::lookalikes;
use crate::sql::script::statements;
use crate::{Files, Report};

/// All that `entry` has under `schema`.
pub fn read_schema(
    entry: &DatasourceEntry,
    driver: Driver,
    files: &mut Files,
    report: &mut Report,
) -> Migrations {
    let migrations = Migrations::read(entry, driver, definitions, files, report);
    review(&migrations.scripts, driver, report);
    migrations
}

/// One of `entry`'s seeds.
pub(super) fn read_seed(
    named: &Text,
    entry: &DatasourceEntry,
    files: &mut Files,
    report: &mut Report,
) -> Vec<Placed> {
    let scripts = Migrations::seed(named, entry, files, report);
    review(&scripts, Driver::Sqlite, report);
    scripts
}

fn review(scripts: &[Placed], driver: Driver, report: &mut Report) {
    for placed in scripts {
        lookalikes::odd_space_in_script(placed, driver, report);
        if !placed.unfilled.is_empty() {
            placeholder_in_code(placed, driver, report);
        }
    }
}

/// Reports the first placeholder without a value. One in a string or a comment stays as it is,
/// since migrations often store templates of their own.
fn placeholder_in_code(placed: &Placed, driver: Driver, report: &mut Report) {
    // A script that cannot be cut gets its error when it is applied.
    let statements = statements(placed, driver).unwrap_or_default();
    // SQLite takes `"text"` for a string where it names nothing.
    let is_text =
        |class| class == Class::String || (class == Class::Quoted && driver == Driver::Sqlite);
    let tokens = statements.iter().flat_map(|statement| statement.tokens());
    for token in tokens.filter(|token| !is_text(token.class)) {
        if let Some((range, fault)) = placed.unfilled_in(token.range()) {
            return report.push(fault.clone().at(&placed.span(range.clone())));
        }
    }
}
