//! `:step.column`: a value from the result of an earlier step.

use toolwright_plan::{Field, Integer, Kind, Returns, RustType, Statement, StepInput, Type};

use super::{Checking, ITEM};
use crate::engine::analysis::ParamUse;
use crate::engine::{self, kinds};
use crate::tools::sql::given;
use crate::{Diagnostic, Report, Span};

impl Checking<'_> {
    /// The value for `wanted`, a parameter of the next step. `told` is what the database said of that.
    pub(super) fn reference(
        &self,
        wanted: &Field,
        told: Option<&ParamUse>,
        span: &Span,
        report: &mut Report,
    ) -> Option<(Field, StepInput)> {
        let (step, column) = wanted.name.split_once('.')?;
        let is_step = self
            .steps
            .iter()
            .any(|own| own.name.as_deref() == Some(step));
        if !is_step
            && let Some(fault) = given::lacks_send_null(&wanted.name).filter(|_| step != ITEM)
        {
            report.push(fault.at(span));
            return None;
        }
        let found = self.step_named(step).and_then(|index| {
            // A step with a mistake has been reported.
            let Some(planned) = &self.planned[index] else {
                return Ok(None);
            };
            let (ty, input) = self.column_of(index, planned, step, column)?;
            self.require_fit(&ty, wanted, told)?;
            Ok(Some((Field::new(&wanted.name, ty), input)))
        });
        found.unwrap_or_else(|fault| {
            report.push(fault.at(span));
            None
        })
    }

    /// The type of `step.column`, if that is a value of a known kind.
    pub(super) fn type_of(&self, name: &str) -> Option<Type> {
        let (step, column) = name.split_once('.')?;
        let index = self.step_named(step).ok()?;
        let (ty, _) = self
            .column_of(index, self.planned[index].as_ref()?, step, column)
            .ok()?;
        (ty.kind != Kind::Scalar).then_some(ty)
    }

    fn step_named(&self, name: &str) -> Result<usize, Diagnostic> {
        match self
            .steps
            .iter()
            .position(|step| step.name.as_deref() == Some(name))
        {
            Some(index) if index < self.planned.len() => Ok(index),
            Some(_) => Err(
                Diagnostic::error(format!("the step `{name}` has not run yet"))
                    .help("a step can use only the results of those before it"),
            ),
            None if name == ITEM => Err(Diagnostic::error(
                "this step has no `for_each`, so it has no item",
            )
            .help("add `for_each` with the name of a parameter that is a list")),
            None => Err(Diagnostic::error(format!("there is no step `{name}`"))
                .help("give an earlier step that `name`")
                .suggest(
                    name,
                    self.steps
                        .iter()
                        .filter_map(|step| step.name.as_deref())
                        .chain([ITEM]),
                )),
        }
    }

    fn column_of(
        &self,
        index: usize,
        planned: &Statement,
        step: &str,
        column: &str,
    ) -> Result<(Type, StepInput), Diagnostic> {
        let count = || Type::from(Kind::Integer(Integer::U64));
        let has_id = engine::of(self.driver).tells_inserted_id();
        let missing = || Diagnostic::error(format!("the step `{step}` gives no `{column}`"));
        if self.steps[index].for_each.is_some() {
            return Err(Diagnostic::error(format!(
                "the step `{step}` runs for each item, so it has no one result"
            )));
        }
        match (planned.returns, &planned.columns) {
            (Returns::Many, _) => Err(Diagnostic::error(format!(
                "the step `{step}` gives any number of rows"
            ))
            .help(format!("give `{step}` the key `returns: one`"))),
            (Returns::Affected, _) => match column {
                "rows_affected" => Ok((count(), StepInput::Column(index, 0))),
                "id" | "last_insert_id" if has_id && self.is_insert(index) => {
                    Ok((count(), StepInput::InsertedId(index)))
                }
                _ if has_id => Err(missing().help(
                    "it gives `rows_affected`, and an INSERT also the `id` that it has generated",
                )),
                _ => Err(missing().help(format!(
                    "it gives only `rows_affected`; add `RETURNING {column}` and `returns: one`"
                ))),
            },
            (Returns::One | Returns::Optional, None) => {
                // It comes from the database, and so may be NaN.
                Ok((
                    Type {
                        admits_non_finite: true,
                        ..Kind::Scalar.into()
                    },
                    StepInput::Key(index, column.to_owned()),
                ))
            }
            (Returns::One | Returns::Optional, Some(columns)) => {
                let names = || columns.iter().map(|field| field.name.as_str());
                let Some(position) = names().position(|name| name == column) else {
                    return Err(missing()
                        .help(format!(
                            "its columns are `{}`",
                            names().collect::<Vec<_>>().join("`, `")
                        ))
                        .suggest(column, names()));
                };
                let mut ty = columns[position].ty.clone();
                ty.nullable |= planned.returns == Returns::Optional;
                Ok((ty, StepInput::Column(index, position)))
            }
        }
    }

    fn is_insert(&self, index: usize) -> bool {
        let tokens = crate::sql::lexer::tokens(&self.steps[index].statement.sql, self.driver)
            .unwrap_or_default();
        tokens
            .first()
            .is_some_and(|first| first.is_any("INSERT REPLACE"))
    }

    fn require_fit(
        &self,
        have: &Type,
        wanted: &Field,
        told: Option<&ParamUse>,
    ) -> Result<(), Diagnostic> {
        let (name, want) = (&wanted.name, &wanted.ty);
        if have.kind.is_dynamic() || want.kind == Kind::Scalar {
            return Ok(());
        }
        let place = told
            .and_then(|told| told.column.as_ref())
            .map_or("the statement".to_owned(), |column| format!("`{column}`"));
        // Only a column that it meets can tell that NULL is of no use there.
        let meets_column = told.is_some_and(|told| told.column.is_some());
        if have.nullable && meets_column && !(want.nullable || wanted.optional) {
            return Err(Diagnostic::error(format!("`:{name}` may be NULL, and its use with {place} does not provide for that"))
                .help("use `coalesce` or test it with `IS NULL`; if it always has a value, say `nullable: false` under its step's `columns`"));
        }
        if let (
            Some(RustType::Paths { paths: have, .. }),
            Some(RustType::Paths { paths: want, .. }),
        ) = (have.rust.as_deref(), want.rust.as_deref())
            && let (Some(have), Some(want)) = (have.last(), want.last())
            && have != want
            && meets_column
            && [have, want].iter().all(|path| path.starts_with("crate::"))
        {
            return Err(Diagnostic::error(format!(
                "`:{name}` is a `{have}`, but {place} takes a `{want}`"
            )));
        }
        let kind = &*kinds::labelled(have);
        // An integer that is too large for its place is refused by the call.
        let fits = matches!((kind, &want.kind), (Kind::Integer(_), Kind::Integer(_)))
            || kinds::passes_as(kind, &want.kind, self.driver);
        // Where a database converts, a type that only an expression suggests is a guess.
        let is_certain = engine::of(self.driver).is_strictly_typed()
            || told.is_some_and(|told| told.column.is_some() && !told.is_date);
        if is_certain && !fits {
            let mut wanted = want.kind.to_string();
            if wanted == kind.to_string() {
                wanted = "one of another type".to_owned();
            }
            return Err(Diagnostic::error(format!(
                "`:{name}` is {kind}, but {place} takes {wanted}"
            ))
            .help("cast it"));
        }
        Ok(())
    }
}
