//! Finds out whether a tool writes what it has read without a lock, and so could lose another's update.

use toolwright_plan::{self as plan, Access, Change, Reading, StepInput, Verb};

use crate::engine;
use crate::engine::findings::Findings;
use crate::sql::statement::ToolStatement;
use crate::sql::{access, lexer};
use crate::{Diagnostic, Report, Span};

/// What `statement` reads and writes with any of its choices, and the bytes at which it can take a locking clause.
///
/// `feeds_write` is set only for what the statement writes itself; [`follow_reads`] adds the later steps.
pub(super) fn of(
    statement: &ToolStatement,
    findings: &Findings,
) -> (Access, Vec<(usize, Reading)>) {
    // The statement has been checked, so it can be cut into tokens.
    let scan = |text: &str| access::of(&lexer::tokens(text, findings.driver).unwrap_or_default());
    let readings =
        |places: &[(usize, Reading)]| places.iter().map(|place| place.1).collect::<Vec<_>>();
    let mut places = scan(statement.written()).lock_places;
    let (mut all, mut places_fit) = (Access::default(), true);
    for combination in statement.combinations() {
        let found = scan(&combination.text);
        places_fit &= readings(&found.lock_places) == readings(&places);
        add_new(&mut all.reads, found.access.reads);
        add_new(&mut all.locked, found.access.locked);
        add_new(&mut all.locked_tables, found.access.locked_tables);
        add_new(&mut all.inserts, found.access.inserts);
        add_new(&mut all.routines, found.access.routines);
        add_new(&mut all.writes, found.access.writes);
        all.change = all.change.max(found.access.change);
        all.minds_new_rows |= found.access.minds_new_rows;
        all.locks |= found.access.locks;
        all.feeds_write |= found.feeds_itself;
    }
    // A fragment holds a query of its own, or changes what sort of query is around it.
    if !places_fit {
        places.clear();
        for (_, reading) in &mut all.reads {
            *reading = Reading::Unlockable;
        }
    }
    let may_call_writer = findings.verb == Verb::Query || !all.routines.is_empty();
    if may_call_writer && !findings.changes_nothing {
        all.change = all.change.max(Some(Change::Update));
    }
    if !engine::of(findings.driver).locks_rows() {
        places.clear();
    }
    (all, places)
}

fn add_new<T: PartialEq>(all: &mut Vec<T>, more: Vec<T>) {
    for item in more {
        if !all.contains(&item) {
            all.push(item);
        }
    }
}

/// Marks each of a tool's statements whose reads a later one may act on. Returns whether it must be serializable.
///
/// A write can depend on a read without using its values, as when a condition checks a balance. So order is enough.
pub(super) fn follow_reads(statements: &mut [plan::Statement]) -> bool {
    let (mut holds_lock, mut is_at_risk) = (false, false);
    let mut locked_tables = Vec::new();
    for index in 0..statements.len() {
        let (own, later) = (&statements[index].access, &statements[index + 1..]);
        let later_change = later
            .iter()
            .filter_map(|statement| statement.access.change)
            .max();
        let is_used = later.iter().any(|statement| uses_result(statement, index));
        let outgrows_lock = later
            .iter()
            .any(|statement| access::adds_to_locked(own, &statement.access));
        let access = &mut statements[index].access;
        // Most routines whose result goes unused are called for what they do, and not for what they read. And most
        // of those in a query that locks its rows are built in.
        let reads = !access.reads.is_empty()
            || (!access.routines.is_empty() && is_used && access.locked.is_empty());
        access.feeds_write |= outgrows_lock || (reads && later_change.is_some());
        // To lock a parent, sum its children and add one more is right as it is. A serializable transaction would
        // break it: its snapshot is older than the wait for the lock, and misses what the last holder has added.
        let is_covered = holds_lock && access.change.max(later_change) == Some(Change::Insert);
        // Nobody else can change a table that is locked as a whole.
        let tables = access.reads.iter().map(|(table, _)| table);
        let mut tables = tables.chain(&access.locked).peekable();
        let reads_only_locked = tables.peek().is_some()
            && tables.all(|table| locked_tables.contains(table))
            && access.routines.is_empty();
        is_at_risk |= access.feeds_write && !is_covered && !reads_only_locked;
        locked_tables.extend(access.locked_tables.iter().cloned());
        holds_lock |= access.locks;
    }
    is_at_risk
}

/// Reports a tool that has a table to itself, and would still run serializable for what else it reads.
///
/// Its snapshot could be older than its wait for the lock, since a datasource's settings are made by a query. It would
/// then miss what the last holder has written.
pub(super) fn require_whole_lock(sql: &plan::Sql, span: &Span, report: &mut Report) {
    let mut statements = sql.statements.iter();
    let locks_a_table = statements.any(|statement| !statement.access.locked_tables.is_empty());
    if locks_a_table && sql.writes_what_it_reads && sql.isolation.is_none() {
        let fault =
            Diagnostic::error("the tool writes after a read that its `LOCK TABLE` does not cover");
        report.push(fault.at(span).help(
            "lock each table before it is read; or write `isolation: read_committed`, if the write is right whatever others do to the rest",
        ));
    }
}

/// Whether `statement` takes a value from the step at `index`.
fn uses_result(statement: &plan::Statement, index: usize) -> bool {
    let mut inputs = statement.step.iter().flat_map(|step| &step.inputs);
    inputs.any(|(_, input)| matches!(input, StepInput::Column(step, _) | StepInput::Key(step, _) if *step == index))
}
