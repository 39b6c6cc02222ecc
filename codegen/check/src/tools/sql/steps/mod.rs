//! Checks a tool's `steps`: each statement by itself, and then where each of its values comes from.

mod references;
mod signature;

use toolwright_plan::{self as plan, Driver, Field, Kind, Returns, StepInput};

use self::signature::StepParams;
use super::check::{
    CheckedSql, check_statement, read_statement, require_allowed_control, require_no_commit,
};
use super::given::{self, GivenUses};
use crate::engine::Database;
use crate::input::tree::Text;
use crate::sql::entry::{SqlEntry, StepEntry};
use crate::sql::lexer::same_statement;
use crate::sql::scales::Scales;
use crate::types::Declared;
use crate::{Diagnostic, Report};

/// What a step with `for_each` calls the current item.
pub(super) const ITEM: &str = "item";

/// Checks `steps`, of which there is at least one. `declared` is the tool's `params`.
pub fn check_steps(
    steps: &[StepEntry],
    declared: &[Declared],
    database: Option<&Database>,
    report: &mut Report,
) -> Option<CheckedSql> {
    let faults = report.faults();
    let driver = database.and_then(|database| database.driver(report));
    check_names(steps, report);
    let mut tool = Checking {
        steps,
        declared,
        database,
        driver,
        signature: StepParams::new(driver),
        planned: Vec::new(),
        scales: Vec::new(),
        read_only: true,
        given: GivenUses::default(),
    };
    for step in steps {
        let planned = tool.step(step, report);
        tool.planned.push(planned);
    }
    let mut statements: Vec<_> = tool.planned.into_iter().collect::<Option<_>>()?;
    tool.given.check(declared, report);
    let params = tool.signature.finish(declared, report);
    // A step gets an argument with the type that all steps together have given it.
    for step in statements
        .iter_mut()
        .filter_map(|statement| statement.step.as_mut())
    {
        let item = step
            .for_each
            .and_then(|list| match &params[list].field.ty.kind {
                Kind::Array(item) => Some(&**item),
                _ => None,
            });
        for (field, input) in &mut step.inputs {
            match (&*input, item) {
                (StepInput::Param(index), _) => field.ty = params[*index].field.ty.clone(),
                (StepInput::Item, Some(item)) => field.ty = item.clone(),
                (StepInput::ItemField(index), Some(item))
                    if let Kind::Object(fields) = &item.kind =>
                {
                    field.ty = fields[*index].ty.clone()
                }
                _ => {}
            }
        }
    }
    let checked = (report.faults() == faults).then_some(CheckedSql::new(
        params,
        tool.read_only,
        database?,
        statements,
    ));
    checked?.with_scales(tool.scales, declared, report)
}

fn check_names(steps: &[StepEntry], report: &mut Report) {
    let names: Vec<&Text> = steps.iter().filter_map(|step| step.name.as_ref()).collect();
    for (index, name) in names.iter().enumerate() {
        let is_word = name.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_alphanumeric() || c == '_');
        let fault = if let Some(first) = names[..index]
            .iter()
            .find(|first| first.as_str() == name.as_str())
        {
            Diagnostic::error(format!("two steps are named `{name}`"))
                .also(first.span(), "the other one")
        } else if name.as_str() == ITEM {
            Diagnostic::error(
                "a step cannot be named `item`, which stands for the item of a `for_each`",
            )
        } else if !is_word {
            Diagnostic::error(format!("`{name}` cannot be a step's name"))
                .help("use letters, digits and `_`, as in `:name.column`")
        } else {
            continue;
        };
        report.push(fault.at(name.span()));
    }
}

struct Checking<'a> {
    steps: &'a [StepEntry],
    declared: &'a [Declared],
    database: Option<&'a Database>,
    driver: Option<Driver>,
    signature: StepParams,
    /// The steps so far; `None` for one with a mistake.
    planned: Vec<Option<plan::Statement>>,
    /// One for each step without a mistake.
    scales: Vec<Scales>,
    read_only: bool,
    given: GivenUses,
}

impl Checking<'_> {
    fn step(&mut self, step: &StepEntry, report: &mut Report) -> Option<plan::Statement> {
        require_allowed_control(&step.statement, self.driver, true, report)?;
        let statement = read_statement(&step.statement, self.driver, report)?;
        let uses = statement.uses();
        given::check_step(step, self.steps, &uses, self.driver, report)?;
        self.given.note(&uses);
        let list = step.for_each.as_ref().and_then(|name| {
            self.declared
                .iter()
                .find(|declared| *declared.name == **name)
        });
        let mut params = self.declared.to_vec();
        if step.for_each.is_some() {
            params.retain(|declared| *declared.name != *ITEM);
        }
        params.extend(list.into_iter().flat_map(signature::declared_parts));
        params.retain(|declared| uses.iter().any(|found| *declared.name == *found.name));
        let given = uses
            .iter()
            .filter_map(|found| Some((found.name.to_owned(), self.type_of(found.name)?)))
            .collect();
        let is_alike = |other: &&SqlEntry| {
            self.driver
                .is_some_and(|driver| same_statement(&other.sql, &step.statement.sql, driver))
        };
        let all = self.steps.iter().map(|step| &step.statement);
        let entry = SqlEntry {
            params,
            alike: all.filter(is_alike).cloned().collect(),
            given,
            ..step.statement.clone()
        };
        // It is read again, now that the types of the earlier steps' values can go into it.
        let statement = read_statement(&entry, self.driver, report)?;
        let checked = check_statement(&entry, &statement, self.database, report)?;
        require_no_commit(&checked.planned, entry.sql.span(), self.database?, report);
        self.read_only &= checked.findings.read_only;

        let is_last = self.planned.len() + 1 == self.steps.len();
        if let Some(name) = step
            .for_each
            .as_ref()
            .filter(|_| is_last && checked.planned.returns != Returns::Affected)
        {
            let fault = Diagnostic::error(
                "the last step gives the tool's result, so with `for_each` it cannot give rows",
            );
            report.push(
                fault
                    .at(name.span())
                    .help("add a step that selects the result, or write `returns: affected`"),
            );
        }
        let for_each = match &step.for_each {
            Some(name) => Some(self.signature.list(name, list, report)?),
            None => None,
        };
        let mut inputs = Vec::new();
        for param in &checked.params {
            let (name, field) = (param.field.name.as_str(), param.field.clone());
            let span = &uses.iter().find(|found| found.name == name)?.span;
            let input: Option<(Field, StepInput)> = match (name.split_once('.'), for_each) {
                (None, Some(list)) if name == ITEM => self
                    .signature
                    .item(list, &field, span, report)
                    .map(|()| (field, StepInput::Item)),
                (Some((ITEM, key)), Some(list)) => {
                    let index = self.signature.item_field(list, key, &field, span, report);
                    index.map(|index| (field, StepInput::ItemField(index)))
                }
                (Some(_), _) => {
                    self.reference(&field, checked.findings.params.get(name), span, report)
                }
                (None, _) => self
                    .signature
                    .param(param, span, report)
                    .map(|index| (field, StepInput::Param(index))),
            };
            inputs.push(input);
        }
        let inputs = inputs.into_iter().collect::<Option<_>>()?;
        self.scales.push(checked.findings.scales);
        let name = step.name.as_ref().map(Text::to_string);
        Some(plan::Statement {
            step: Some(plan::SqlStep {
                name,
                for_each,
                inputs,
            }),
            ..checked.planned
        })
    }
}
