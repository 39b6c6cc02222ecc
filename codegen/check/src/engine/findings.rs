//! What is known of a tool's statement once each combination of its choices has been analysed.

use std::collections::BTreeMap;

use toolwright_plan::policies::Reach;
use toolwright_plan::{Driver, Kind, Type, Verb};

use super::analysis::{Conversions, ParamUse};
use super::kinds;
use super::shape::{Leaf, Shape};
use crate::sql::reach;
use crate::sql::scales::Scales;
use crate::{Diagnostic, Span};

/// What holds for every combination.
pub struct Findings {
    /// The kind of database, if it is known.
    pub driver: Option<Driver>,
    /// What the database said of the parameters.
    pub params: BTreeMap<String, ParamUse>,
    /// What the statement does with their decimal places.
    pub scales: Scales,
    /// The parameters that were warned of for standing in place of a column.
    pub keys: Vec<String>,
    /// The result's columns; `None` if no database was asked.
    pub columns: Option<Vec<FoundColumn>>,
    /// What must be added to the statement.
    pub conversions: Conversions,
    /// What sort of statement it is.
    pub verb: Verb,
    /// Whether there is a result.
    pub gives_rows: bool,
    /// Whether the statement itself is known to change nothing.
    pub changes_nothing: bool,
    /// Whether it changes nothing, or runs on a connection that cannot write.
    pub read_only: bool,
    /// The relations and functions that it names, if a call must stay within row-level security.
    pub reach: Option<Reach>,
}

/// A column of the result.
pub struct FoundColumn {
    /// Its name.
    pub name: String,
    /// Its type.
    pub ty: Type,
    /// See [`Column::is_date`](crate::engine::analysis::Column::is_date).
    pub is_date: bool,
    /// The table column that it shows.
    pub origin: Option<String>,
    /// The place of the expression that selects it.
    pub span: Span,
    /// What the statement builds there, if that was asked for.
    pub shape: Option<Shape<Leaf>>,
    /// With a `shape`, the statement's strings and their places, the column's own first. Its keys are among them.
    pub strings: Vec<(String, Span)>,
}
impl Findings {
    /// Keeps what also holds for the `other` combination. It is an error if the two give different rows.
    pub fn join(&mut self, other: Self) -> Result<(), Diagnostic> {
        if self.verb != other.verb {
            self.verb = Verb::Other;
        }
        self.changes_nothing &= other.changes_nothing;
        self.read_only &= other.read_only;
        self.keys.extend(other.keys);
        self.scales.join(other.scales);
        if let (Some(ours), Some(theirs)) = (&mut self.reach, other.reach) {
            reach::join(ours, theirs);
        }
        join_conversions(&mut self.conversions, other.conversions);
        for (name, theirs) in other.params {
            let ours = self.params.entry(name).or_insert_with(|| theirs.clone());
            join_param(ours, theirs);
        }
        match (&mut self.columns, other.columns) {
            (Some(ours), Some(theirs)) => join_columns(ours, theirs, self.driver),
            _ => Ok(()),
        }
    }
}

fn join_conversions(ours: &mut Conversions, theirs: Conversions) {
    ours.casts.extend(theirs.casts);
    if ours.select_list.is_none() {
        ours.select_list = theirs.select_list;
    }
    for (name, theirs) in theirs.markers {
        let marker = ours.markers.entry(name).or_insert_with(|| theirs.clone());
        if *marker != theirs {
            *marker = None;
        }
    }
}

fn join_param(ours: &mut ParamUse, theirs: ParamUse) {
    ours.optional &= theirs.optional;
    ours.needs_value |= theirs.needs_value;
    ours.is_compared |= theirs.is_compared;
    ours.is_compared_converted |= theirs.is_compared_converted;
    ours.meets_date |= theirs.meets_date;
    ours.meets_time |= theirs.meets_time;
    ours.meets_text |= theirs.meets_text;
    ours.meets_number |= theirs.meets_number;
    if ours.item_column != theirs.item_column {
        ours.item_column = None;
    }
    match (&mut ours.ty, theirs.ty) {
        (Some(ty), Some(other)) if ty.kind == other.kind => ty.nullable &= other.nullable,
        (Some(ty), Some(other)) => {
            ty.kind = kinds::shared_param(&ty.kind, &other.kind);
            ours.column = None;
        }
        (None, other) => {
            ours.ty = other;
            ours.column = theirs.column;
        }
        (Some(_), None) => {}
    }
}

fn join_columns(
    ours: &mut [FoundColumn],
    theirs: Vec<FoundColumn>,
    driver: Option<Driver>,
) -> Result<(), Diagnostic> {
    if let Some(column) = first_unmatched(ours, &theirs) {
        let message = format!("not every choice gives the column `{}`", column.name);
        return Err(Diagnostic::error(message).at(&column.span).help(
            "a tool has one type of row: give each choice the same columns, named with `AS`",
        ));
    }
    for (ours, theirs) in ours.iter_mut().zip(theirs) {
        ours.ty.nullable |= theirs.ty.nullable;
        let shapes = ours.shape.take().zip(theirs.shape);
        ours.shape = shapes.map(|(ours, theirs)| ours.either(theirs));
        if ours.origin != theirs.origin {
            ours.origin = None;
        }
        if ours.ty.kind == theirs.ty.kind {
            continue;
        }
        if !super::of(driver).is_dynamically_typed() {
            let message = format!("the type of `{}` depends on the choice", ours.name);
            return Err(Diagnostic::error(message)
                .at(&theirs.span)
                .help("a tool has one type of row: cast the column to one type"));
        }
        ours.ty.kind = match (&ours.ty.kind, &theirs.ty.kind) {
            (Kind::Integer(_) | Kind::Float, Kind::Integer(_) | Kind::Float) => Kind::Float,
            _ => Kind::Scalar,
        };
    }
    Ok(())
}

/// The first column that the other list does not have at the same position.
fn first_unmatched<'a>(
    ours: &'a [FoundColumn],
    theirs: &'a [FoundColumn],
) -> Option<&'a FoundColumn> {
    for (own, other) in ours.iter().zip(theirs) {
        if own.name != other.name {
            return Some(other);
        }
    }
    theirs.get(ours.len()).or(ours.get(theirs.len()))
}
