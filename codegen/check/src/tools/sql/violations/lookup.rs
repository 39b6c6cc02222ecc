//! Finds the constraint that a key under `violations` means.

use super::targets::Targets;
use crate::Diagnostic;
use crate::engine::constraints::{Constraint, Constraints};
use crate::report::suggest::did_you_mean;

/// How many names a help lists.
const MOST_LISTED: usize = 12;

/// The constraints that `key` names for these `statements`. They are several if one table has the name twice.
pub(super) fn find<'a>(
    key: &str,
    catalog: &'a Constraints,
    statements: &[Targets],
) -> Result<Vec<&'a Constraint>, Diagnostic> {
    let is_written = |own: &Constraint| statements.iter().any(|targets| targets.writes(own));
    let mut found: Vec<_> = catalog.all.iter().collect();
    found.retain(|own| own.keys().iter().any(|own| own.eq_ignore_ascii_case(key)));
    let Some(first) = found.first().copied() else {
        return Err(unknown(key, catalog, is_written));
    };
    prefer(&mut found, is_written);
    prefer(&mut found, |own| own.keys().iter().any(|own| own == key));
    // As in a statement, a table's bare name means the one on the search path.
    if found.iter().all(|own| own.id.table == first.id.table) {
        prefer(&mut found, |own| !own.is_off_path);
    }

    let chosen = &found[0].id;
    let is_another = |own: &&&Constraint| {
        (&own.id.schema, &own.id.table, &own.id.name)
            != (&chosen.schema, &chosen.table, &chosen.name)
    };
    let Some(other) = found.iter().find(is_another) else {
        return Ok(found);
    };
    let spelling = usize::from(chosen.table == other.id.table) + 1;
    let [one, another] = [found[0], other].map(|own| {
        let mut keys = own.keys();
        keys.swap_remove(spelling.min(keys.len() - 1))
    });
    let fault = Diagnostic::error(format!("several constraints are named `{key}`"));
    Err(fault.help(format!("say which, as in `{one}` or `{another}`")))
}

/// Keeps only those that are wanted, if any is.
fn prefer(found: &mut Vec<&Constraint>, is_wanted: impl Fn(&Constraint) -> bool) {
    if found.iter().any(|own| is_wanted(own)) {
        found.retain(|own| is_wanted(own));
    }
}

fn unknown(
    key: &str,
    catalog: &Constraints,
    is_written: impl Fn(&Constraint) -> bool,
) -> Diagnostic {
    let fault = Diagnostic::error(format!("the schema has no constraint `{key}`"));
    let named = || catalog.all.iter().filter(|own| !own.id.name.is_empty());
    // The key may come from an error, which names a partition's copy, or on SQLite the columns.
    if let Some(meant) = named().find(|own| own.reported().iter().any(|told| told.name == key)) {
        return fault.help(format!("did you mean `{}`?", meant.id.name));
    }
    let keys: Vec<_> = named().flat_map(Constraint::keys).collect();
    if let Some(help) = did_you_mean(key, keys.iter().map(String::as_str)) {
        return fault.help(help);
    }
    let nearby: Vec<_> = named()
        .filter(|own| is_written(own))
        .map(|own| own.id.name.as_str())
        .take(MOST_LISTED)
        .collect();
    let mut help = "name a key, a unique index or a check".to_owned();
    if !nearby.is_empty() {
        help += &format!(", such as `{}`", nearby.join("`, `"));
    }
    fault.help(help)
}
