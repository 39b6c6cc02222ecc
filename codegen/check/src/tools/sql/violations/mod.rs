//! `violations`: finds each constraint, and plans how a call knows it in an error.
//!
//! A wrong code is worse than none. So a constraint whose errors could be another's is refused.

mod lookup;
mod targets;

use toolwright_plan::{ConstraintName, ConstraintSort, Driver, Statement, ViolationCode};

use self::targets::Targets;
use crate::engine::Database;
use crate::engine::constraints::{Constraint, Constraints};
use crate::input::tree::{Entry, Node, Table, Text};
use crate::tools::codes;
use crate::{Diagnostic, Report};

/// An entry under `violations`.
pub(super) struct Violation {
    constraint: Text,
    code: String,
    /// The step that has it, unless the tool does.
    step: Option<usize>,
}

/// The entries of a tool's steps, and then its own.
pub(super) fn read(tool: &Table<'_>, report: &mut Report) -> Vec<Violation> {
    let mut lists: Vec<(Option<usize>, &[Entry])> = Vec::new();
    let steps = tool.get("steps").and_then(Node::as_list);
    for (index, step) in steps.into_iter().flatten().enumerate() {
        if let Some(node) = step.get("violations").filter(|node| !node.is_null()) {
            lists.push((Some(index), node.entries("violations", report)));
        }
    }
    lists.push((None, tool.entries("violations", report)));

    let mut violations = Vec::new();
    for (step, entries) in lists {
        for entry in entries {
            let code = entry.value.text(&entry.key, report);
            if let Some(code) = code.and_then(|code| codes::checked(&code, report)) {
                violations.push(Violation {
                    constraint: entry.key.clone(),
                    code,
                    step,
                });
            }
        }
    }
    violations
}

/// What the plan of a tool with these `statements` has for its `violations`.
pub(super) fn plan(
    violations: &[Violation],
    statements: &[Statement],
    database: &Database,
    report: &mut Report,
) -> Vec<ViolationCode> {
    let Some(first) = violations.first() else {
        return Vec::new();
    };
    let Ok(catalog) = database.constraints(first.constraint.span(), report) else {
        return Vec::new();
    };
    let driver = database.driver(report);
    let tool = ToolTargets {
        statements: statements
            .iter()
            .map(|statement| Targets::of(statement, driver))
            .collect(),
        driver,
        has_own_search_path: database.sets_search_path(),
    };
    let mut planned: Vec<(&Violation, ViolationCode)> = Vec::new();
    for violation in violations {
        let found = match catalog {
            Some(catalog) => tool.checked(violation, catalog),
            None => tool.unchecked(violation),
        };
        match found.and_then(|found| require_one_code(found, &planned)) {
            Ok(found) => planned.extend(found.into_iter().map(|own| (violation, own))),
            Err(fault) => report.push(fault.at(violation.constraint.span())),
        }
    }
    planned.into_iter().map(|(_, own)| own).collect()
}

/// Refuses to give an error another code than an `earlier` entry does.
fn require_one_code(
    found: Vec<ViolationCode>,
    earlier: &[(&Violation, ViolationCode)],
) -> Result<Vec<ViolationCode>, Diagnostic> {
    for own in &found {
        for (violation, other) in earlier {
            let overlaps = own.constraint == other.constraint
                && own
                    .statements
                    .iter()
                    .any(|at| other.statements.contains(at));
            if overlaps && own.code != other.code {
                let fault = Diagnostic::error(format!(
                    "this constraint would have two codes, `{}` and `{}`",
                    other.code, own.code
                ));
                return Err(fault
                    .also(violation.constraint.span(), "the other one")
                    .help("name it once, or in each step. One that can be deferred has one code for all steps"));
            }
        }
    }
    Ok(found)
}

/// What a tool's statements write, and where.
struct ToolTargets {
    statements: Vec<Targets>,
    driver: Option<Driver>,
    /// Whether the datasource's `settings` may lead a call to a copy of the tables in another schema.
    has_own_search_path: bool,
}

impl ToolTargets {
    /// The statements whose errors get the code of `violation`.
    fn scope(&self, violation: &Violation, is_deferrable: bool) -> Vec<usize> {
        match violation.step {
            // A later `SET CONSTRAINTS` may be what checks it.
            Some(step) if is_deferrable => (step..self.statements.len()).collect(),
            Some(step) => vec![step],
            None => (0..self.statements.len()).collect(),
        }
    }

    /// Without a schema to look in, the name is taken as a server's errors will have it.
    fn unchecked(&self, violation: &Violation) -> Result<Vec<ViolationCode>, Diagnostic> {
        let name = violation.constraint.as_str();
        let is_server = matches!(self.driver, Some(Driver::Postgres | Driver::Mysql));
        if !is_server || name.contains('.') || name.eq_ignore_ascii_case("PRIMARY") {
            let fault = Diagnostic::error(format!(
                "`{name}` cannot be looked up, since the datasource is not checked"
            ));
            return Err(fault.help(match self.driver {
                None => "give the datasource a `schema` or a `lock`, or the `driver` of its server",
                Some(Driver::Sqlite) => "give the datasource a `schema`",
                Some(_) => "give the datasource a `schema` or a `lock`",
            }));
        }
        let sorts = [
            ConstraintSort::Key,
            ConstraintSort::ForeignKey,
            ConstraintSort::Check,
        ];
        let code_for = |sort| ViolationCode {
            constraint: ConstraintName::new(sort, name),
            statements: self.scope(violation, false),
            is_table_implied: false,
            code: violation.code.clone(),
        };
        Ok(sorts.map(code_for).into())
    }

    fn checked(
        &self,
        violation: &Violation,
        catalog: &Constraints,
    ) -> Result<Vec<ViolationCode>, Diagnostic> {
        let key = &violation.constraint;
        let statements = match violation.step {
            Some(step) => &self.statements[step..=step],
            None => &self.statements[..],
        };
        let named = lookup::find(key, catalog, statements)?;
        let mut planned = Vec::new();
        for constraint in &named {
            if constraint.is_never_named {
                let fault = Diagnostic::error(format!(
                    "SQLite's errors cannot identify `{key}`: they do not say which foreign key is broken"
                ));
                return Err(fault.help(
                    "match `error.violation()`, or look for the row in a step with a `success_condition` and an `error_code`",
                ));
            }
            let scope = self.scope(violation, constraint.is_deferrable);
            for reported in constraint.reported() {
                let namesakes = catalog.namesakes(reported, &named);
                let wanted = self.identify(constraint, reported, &namesakes, key)?;
                let (implied, told) =
                    self.by_implied_table(constraint, &namesakes, &scope, catalog, key)?;
                for (statements, is_table_implied) in [(implied, true), (told, false)] {
                    if !statements.is_empty() {
                        planned.push(ViolationCode {
                            constraint: wanted.clone(),
                            statements,
                            is_table_implied,
                            code: violation.code.clone(),
                        });
                    }
                }
            }
        }
        Ok(planned)
    }

    /// As much of `reported` as an error must name to be about none of the `namesakes`.
    fn identify(
        &self,
        constraint: &Constraint,
        reported: &ConstraintName,
        namesakes: &[(&Constraint, &ConstraintName)],
        key: &Text,
    ) -> Result<ConstraintName, Diagnostic> {
        let mut wanted = reported.clone();
        let mut needs_schema = false;
        for (namesake, theirs) in namesakes {
            let is_on_same_table = reported.table.as_ref().is_none_or(|own| theirs.is_on(own));
            if is_on_same_table && theirs.schema == reported.schema {
                return Err(self.reads_the_same(key, reported, namesake));
            }
            needs_schema |= is_on_same_table;
        }
        // A tenant's schema or a new partition has the same constraint in a place that the check has not seen.
        if !needs_schema || (self.has_own_search_path && !constraint.is_off_path) {
            wanted.schema = None;
        }
        if namesakes.is_empty() && self.driver == Some(Driver::Postgres) {
            wanted.table = None;
        }
        Ok(wanted)
    }

    /// Splits the statements of `scope` into those that can break none of the `namesakes`, and the others.
    /// That matters on MySQL, whose errors do not all name a table.
    fn by_implied_table(
        &self,
        constraint: &Constraint,
        namesakes: &[(&Constraint, &ConstraintName)],
        scope: &[usize],
        catalog: &Constraints,
        key: &Text,
    ) -> Result<(Vec<usize>, Vec<usize>), Diagnostic> {
        let (mut implied, mut told) = (Vec::new(), Vec::new());
        if self.driver != Some(Driver::Mysql) {
            return Ok((implied, scope.to_vec()));
        }
        for &index in scope {
            let reach = self.statements[index].reach(catalog);
            // The errors of a key with a dot in its name always seem to name a table.
            let is_rival = |other: &Constraint| other.reported_as.is_empty() && reach.has(other);
            let Some((namesake, _)) = namesakes.iter().find(|(other, _)| is_rival(other)) else {
                implied.push(index);
                continue;
            };
            if constraint.omits_table && reach.has(constraint) {
                return Err(self.reads_the_same(key, &constraint.id, namesake));
            }
            told.push(index);
        }
        Ok((implied, told))
    }

    fn reads_the_same(
        &self,
        key: &Text,
        reported: &ConstraintName,
        other: &Constraint,
    ) -> Diagnostic {
        let (name, other_name) = (&reported.name, other.in_words());
        let errors = match self.driver {
            Some(Driver::Sqlite) => "SQLite's errors",
            _ => "the server's errors",
        };
        let help = match (self.driver, reported.sort) {
            (Some(Driver::Sqlite), ConstraintSort::Key) => {
                "SQLite names an index on plain columns by those, and one on an expression, such as `+id`, by its name"
            }
            (Some(Driver::Mysql), _) => {
                "the statement may write both tables, itself or through a trigger, a view or a routine. \
                 Give each key a name of its own, or write each table in a step of its own"
            }
            _ => "give each constraint a name of its own",
        };
        Diagnostic::error(format!(
            "{errors} cannot identify `{key}`: they say `{name}` for it, and for {other_name} too"
        ))
        .help(help)
    }
}
