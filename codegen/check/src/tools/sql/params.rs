//! Merges what `params` declares with what the statement tells.

use std::collections::HashMap;

use toolwright_plan::{ContextField, Field, Kind, Param, Type, names};

use crate::engine::analysis::ParamUse;
use crate::engine::findings::Findings;
use crate::engine::{self, kinds};
use crate::sql::entry::SqlEntry;
use crate::sql::statement::{ToolStatement, Use};
use crate::sql::usage::Usage;
use crate::types::{Declared, Written};
use crate::{Diagnostic, Report};

/// Reports each declared parameter that the statement does not use.
pub fn all_used(tool: &SqlEntry, statement: &ToolStatement, report: &mut Report) -> bool {
    let (uses, faults) = (statement.uses(), report.faults());
    for declared in &tool.params {
        let name = declared.name.as_str();
        let own: Vec<_> = uses.iter().filter(|found| found.name == name).collect();
        if own.is_empty() {
            let written = if declared.choices.is_empty() {
                format!(":{name}")
            } else {
                format!("{{{name}}}")
            };
            let help = if tool.sql.contains(&written) {
                format!("`{written}` in a string or a comment is only text")
            } else {
                format!("write `{written}` in the statement, or remove it here")
            };
            let help = if tool.sql.contains(&format!("%{written}"))
                || tool.sql.contains(&format!("{written}%"))
            {
                format!("{help}; join a pattern's parts, as in `'%' || {written} || '%'`")
            } else {
                help
            };
            let undeclared = uses
                .iter()
                .map(|found| found.name)
                .filter(|name| declaration(tool, name).is_none());
            let fault =
                Diagnostic::error(format!("the statement does not use the parameter `{name}`"));
            report.push(
                fault
                    .at(declared.name.span())
                    .help(help)
                    .suggest(name, undeclared),
            );
        } else if !declared.choices.is_empty()
            && own.iter().all(|found| *found.usage != Usage::Choice)
        {
            let fault = Diagnostic::error(format!(
                "`:{name}` is the name of the choice, not its fragment"
            ));
            report.push(fault.at(&own[0].span).help(format!("write `{{{name}}}`")));
        }
    }
    report.faults() == faults
}

fn declaration<'a>(tool: &'a SqlEntry, name: &str) -> Option<&'a Declared> {
    tool.params.iter().find(|declared| *declared.name == *name)
}

/// The signature's parameters, in the order of the statement. Unless `all_used`, a declaration may be misspelt.
pub fn merge(
    tool: &SqlEntry,
    statement: &ToolStatement,
    findings: &Findings,
    all_used: bool,
    report: &mut Report,
) -> Vec<Param> {
    let uses = statement.uses();
    let mut members: HashMap<String, &Use> = HashMap::new();
    let mut params = Vec::new();
    for first in &uses {
        let declared = declaration(tool, first.name);
        // What a step takes from an item or from another step is no field of the tool.
        let member = if first.name.contains('.') {
            first.name.to_owned()
        } else {
            names::member(first.name)
        };
        match members.insert(member.clone(), first) {
            Some(other) if other.name == first.name => continue,
            Some(other) if declared.is_none() || declaration(tool, other.name).is_none() => report
                .push(
                    Diagnostic::error(format!(
                        "`{}` and `{}` would both be the Rust field `{member}`",
                        other.name, first.name
                    ))
                    .at(&first.span)
                    .also(&other.span, "the other one")
                    .help("spell them alike if they are one parameter, or rename one"),
                ),
            _ => {}
        }
        let uses = uses
            .iter()
            .filter(|found| found.name == first.name)
            .collect();
        let one = One {
            name: first.name,
            uses,
            findings,
        };
        let faults = report.faults();
        let mut field = one.field(declared, report);
        one.settle_null(&mut field, declared);
        if let Some(declared) =
            declared.filter(|declared| !declared.broken && report.faults() == faults)
        {
            one.check_comparisons(&field, declared, report);
        }
        if all_used && !declared.is_some_and(|declared| declared.broken) {
            one.review(&field, declared, report);
        }
        params.push(Param {
            field,
            from: declared.and_then(|declared| declared.from.clone()),
        });
    }
    params
}

/// All that is known of one parameter.
struct One<'a> {
    name: &'a str,
    uses: Vec<&'a Use<'a>>,
    findings: &'a Findings,
}

impl One<'_> {
    fn first(&self, is: impl Fn(&Usage) -> bool) -> Option<&Use<'_>> {
        self.uses.iter().copied().find(|found| is(found.usage))
    }

    fn told(&self) -> Option<&ParamUse> {
        self.findings.params.get(self.name)
    }

    fn list(&self) -> Option<&Use<'_>> {
        self.first(|usage| matches!(usage, Usage::List { .. }))
    }

    /// The type of the value, or of one item of the list.
    fn item(&self) -> Option<Type> {
        let told = self.told().and_then(|told| told.ty.clone());
        let count = || {
            self.first(|usage| *usage == Usage::Count)
                .map(|_| Kind::I64.into())
        };
        told.filter(|ty| ty.kind != Kind::Scalar).or_else(count)
    }

    fn is_optional(&self) -> bool {
        match self.told() {
            Some(told) if engine::of(self.findings.driver).is_dynamically_typed() => told.optional,
            _ => self
                .first(|usage| matches!(usage, Usage::NullTest | Usage::Fallback))
                .is_some(),
        }
    }

    fn field(&self, declared: Option<&Declared>, report: &mut Report) -> Field {
        let stated = declared.and_then(|declared| declared.ty.as_ref());
        let is_list = self.list().is_some()
            && stated.is_none_or(|ty| matches!(ty.kind, Kind::Array(_) | Kind::Any));
        let found = match self.item() {
            item if is_list => {
                Some(Kind::array(item.unwrap_or(Kind::Scalar.into()).nullable(false)).into())
            }
            item => item,
        };
        let Some(declared) = declared else {
            let field = Field::new(self.name, found.unwrap_or(Kind::Scalar.into()));
            return Field {
                optional: self.is_optional(),
                ..field
            };
        };
        let mut written = Written::clone(declared);
        // Only a JSON column takes any JSON value; elsewhere `any` is any scalar.
        let found = found.or(stated
            .filter(|ty| ty.kind == Kind::Any)
            .map(|_| Kind::Scalar.into()));
        if let (Some(ty), Some(found), false) = (&mut written.ty, &found, declared.broken) {
            let is_date = self.told().is_some_and(|told| told.is_date);
            let kind = match (&ty.kind, is_list) {
                (Kind::Any, true) => Some(found.kind.clone()),
                (Kind::Array(item), true) if is_date && kinds::can_be_epoch(&item.kind) => {
                    Some(ty.kind.clone())
                }
                (kind, _) if is_date && kinds::can_be_epoch(kind) => Some(kind.clone()),
                (kind, _) => kinds::param(kind, &found.kind, self.findings.driver),
            };
            // Where only an expression suggests an integer, a string stays any string.
            let is_certain = engine::of(self.findings.driver).is_strictly_typed()
                || self.told().is_some_and(|told| told.column.is_some());
            match kind.or_else(|| kinds::digits(&ty.kind, &found.kind).filter(|_| is_certain)) {
                Some(kind) => ty.kind = kind,
                None => self.contradict(declared, &ty.kind, &found.kind, report),
            }
        }
        let fallback = match &declared.from {
            Some(ContextField::Auth | ContextField::TraceId | ContextField::RequestId) => {
                Some(Kind::String.into())
            }
            _ => (!declared.has_default()).then(|| Kind::Scalar.into()),
        };
        let mut field = written.settle(found.or(fallback), report);
        // A context that lacks its tenant must not turn the tenant's filter off.
        let may_follow = stated.is_none() && declared.required.is_none() && declared.from.is_none();
        field.optional |= may_follow && self.is_optional();
        field
    }

    /// Applies `send_null`, or else lets an untyped parameter take null if it is used only beside `IS [NOT] DISTINCT FROM`.
    fn settle_null(&self, field: &mut Field, declared: Option<&Declared>) {
        if declared.is_some_and(|declared| declared.send_null.is_some()) {
            (field.optional, field.ty.sends_null, field.ty.nullable) = (true, true, false);
            return;
        }
        let is_inferred = declared.is_none_or(|declared| {
            declared.ty.is_none() && declared.nullable.is_none() && declared.from.is_none()
        });
        let is_null_safe = self.first(|usage| *usage != Usage::NullSafe).is_none();
        field.ty.nullable |= is_null_safe && is_inferred && !field.optional;
    }

    fn contradict(&self, declared: &Declared, stated: &Kind, found: &Kind, report: &mut Report) {
        let column = self.told().and_then(|told| told.column.as_deref());
        let is_count = self.first(|usage| *usage == Usage::Count).is_some();
        let (stated, found) = match (stated, found) {
            (Kind::Array(a), Kind::Array(b)) => (
                format!("a list whose item is {}", a.kind),
                b.kind.to_string(),
            ),
            (a, b) => (a.to_string(), b.to_string()),
        };
        let because = match column {
            Some(column) => format!("`{column}` is {found}"),
            None if is_count || engine::of(self.findings.driver).is_strictly_typed() => {
                format!("the statement takes {found}")
            }
            // A type that only an expression suggested yields to the declared one.
            None => return,
        };
        report.push(
            Diagnostic::error(format!(
                "`{}` is declared as {stated}, but {because}",
                self.name
            ))
            .at(&declared.span)
            .also(&self.uses[0].span, "used here")
            .help("leave the type out to have it inferred, or cast the parameter in the statement"),
        );
    }

    /// SQLite converts between text and numbers only beside a column or a cast. Elsewhere, all text is greater.
    fn check_comparisons(&self, field: &Field, declared: &Declared, report: &mut Report) {
        let Some(told) = self.told() else { return };
        let kind = match &field.ty.kind {
            Kind::Array(item) if self.list().is_some() => &item.kind,
            kind => kind,
        };
        let other = match kind {
            Kind::Integer(_) | Kind::Float | Kind::Float32 | Kind::Boolean if told.meets_text => {
                "text"
            }
            _ if told.meets_number && kinds::is_textual(kind) => "a number",
            _ => return,
        };
        let name = self.name;
        let help = match kind {
            _ if !kinds::is_textual(kind) => {
                "declare it as a string, or write `CAST(.. AS INTEGER)` around the expression"
                    .to_owned()
            }
            Kind::Decimal => {
                format!(
                    "SQLite gets a decimal as text: declare a `number`, or write `CAST(:{name} AS NUMERIC)`"
                )
            }
            _ => format!("declare a `number`, or write `CAST(:{name} AS NUMERIC)`"),
        };
        report.push(
            Diagnostic::error(format!(
                "`{name}` is declared as {kind}, but is compared with an expression that is {other}, and SQLite converts neither"
            ))
            .at(&declared.span)
            .also(&self.uses[0].span, "used here")
            .help(help),
        );
    }

    /// Reports what would fail, or be too loose, at the call.
    fn review(&self, field: &Field, declared: Option<&Declared>, report: &mut Report) {
        let (name, is_strict) = (
            self.name,
            engine::of(self.findings.driver).is_strictly_typed(),
        );
        let item = match &field.ty.kind {
            Kind::Array(item) if self.list().is_some() => Some(&item.kind),
            _ => None,
        };
        let single = self
            .first(|usage| !matches!(usage, Usage::List { .. } | Usage::NullTest | Usage::Given));
        let count = self.first(|usage| *usage == Usage::Count);
        let fault = if let (Some(_), Some(single), Some(list), false) =
            (item, single, self.list(), is_strict)
        {
            Diagnostic::error(format!(
                "`:{name}` is a list, and here it stands for one value"
            ))
            .at(&single.span)
            .also(&list.span, "this makes it a list")
            .help(format!(
                "a list can be used in `IN (:{name})` and in `:{name} IS NULL`"
            ))
        } else if let Some(count) =
            count.filter(|_| !is_strict && field.optional && field.default.is_none())
        {
            Diagnostic::error(format!(
                "`{name}` may be left out, but a count of rows cannot be NULL"
            ))
            .at(declared.map_or(&count.span, |declared| declared.name.span()))
            .help("give it a `default`")
        } else if let Some(key) = declared.and_then(|declared| declared.send_null.as_ref())
            && self.told().is_some_and(|told| told.needs_value)
        {
            Diagnostic::warning(format!(
                "`{name}` takes null, but is stored in a column that is NOT NULL"
            ))
            .at(key)
            .also(&self.uses[0].span, "used here")
            .help(format!(
                "remove `send_null`, and write `coalesce(:{name}, ..)` to leave the column as it is"
            ))
        } else if let Some(declared) = declared
            && self.told().is_some_and(|told| told.needs_value)
            && if field.optional {
                field.default.is_none()
            } else {
                field.ty.nullable
            }
        {
            Diagnostic::warning(format!("`{name}` may be NULL, but is stored in a column that is NOT NULL"))
                .at(declared.name.span())
                .also(&self.uses[0].span, "used here")
                .help(format!("give it a `default`, or write `coalesce(:{name}, ..)`; the column's own default does not apply"))
        } else if *item.unwrap_or(&field.ty.kind) == Kind::Scalar
            && self.findings.columns.is_some()
            && self.first(|usage| *usage != Usage::Given).is_some()
            && (!name.contains('.') || name.starts_with("item."))
            && !self.findings.keys.iter().any(|key| key == name)
            && declared.is_none_or(|declared| declared.ty.is_none())
        {
            let example = match (item, field.optional) {
                (Some(_), false) => "{items: string}",
                (Some(_), true) => "{items: string, required: false}",
                (None, false) => "string",
                (None, true) => "{type: string, required: false}",
            };
            Diagnostic::warning(format!("the type of `:{name}` cannot be inferred, so it takes any scalar"))
                .at(&self.uses[0].span)
                .help(match name.strip_prefix("item.") {
    Some(field) => format!("declare its list under `params`, with `items: {{properties: {{{field}: {example}}}}}`"),
    None => format!("declare it under `params`, as in `{name}: {example}`"),
})
        } else {
            return;
        };
        report.push(fault);
    }
}
