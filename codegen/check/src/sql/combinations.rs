//! Checks each combination of a tool's choices, and joins what they tell.

use std::collections::BTreeMap;

use toolwright_plan::policies::Reach;
use toolwright_plan::{Driver, Kind, Type, Verb};

use super::database::{Database, Failure};
use super::engine::server::Question;
use super::entry::SqlEntry;
use super::scales::Scales;
use super::statement::{Statement, Variant};
use super::{engine, lexer, lookalikes, placeholders, reach, tenants, verb};
use crate::analysis::{Analysis, Conversions, ParamUse, SqlFault};
use crate::types::Declared;
use crate::{Diagnostic, Report, Span};

/// What holds for every combination.
pub struct Findings {
    /// The database, if it is known.
    pub driver: Option<Driver>,
    /// What the database said of the parameters.
    pub params: BTreeMap<String, ParamUse>,
    /// What it does with their decimal places.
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
    /// Whether that is so, or the connection sees to it.
    pub read_only: bool,
    /// What it names, where a call must stay within row-level security.
    pub reach: Option<Reach>,
}

/// A column of the result.
pub struct FoundColumn {
    /// Its name.
    pub name: String,
    /// Its type.
    pub ty: Type,
    /// See [`Column::is_date`](crate::analysis::Column::is_date).
    pub is_date: bool,
    /// The table column that it shows.
    pub origin: Option<String>,
    /// What selects it.
    pub span: Span,
}

/// Reports the statement's first fault, or the first of each fragment.
pub fn check(
    tool: &SqlEntry,
    statement: &Statement,
    database: &Database,
    report: &mut Report,
) -> Option<Findings> {
    let driver = database.driver(report);
    let mut found: Option<(Findings, Variant)> = None;
    let mut failed = Vec::new();
    for variant in statement.variants() {
        let odd_space =
            lookalikes::odd_space(&lexer::tokens(&variant.text, driver).unwrap_or_default());
        let next = match one(tool, &variant, database, driver, report) {
            Ok(next) => next,
            Err(Failure::Reported) => return None,
            Err(Failure::Fault(fault)) => {
                // The space is the likely cause, and the database's words would not show it.
                failed.push((odd_space.unwrap_or(fault), variant));
                continue;
            }
        };
        if let Some(SqlFault {
            message,
            range,
            help,
        }) = odd_space
        {
            report.push(
                Diagnostic::warning(message)
                    .at(&variant.span(range))
                    .maybe_help(help),
            );
        }
        match &mut found {
            None => found = Some((next, variant)),
            Some((findings, first)) => {
                if let Err(fault) = findings.join(next) {
                    report.push(blame(fault, &variant, Some(first)));
                    return None;
                }
            }
        }
    }
    let in_fragment = |(fault, variant): &(SqlFault, Variant)| {
        fault
            .range
            .as_ref()
            .is_some_and(|range| variant.is_in_fragment(range.start))
    };
    let (in_fragments, elsewhere): (Vec<_>, Vec<_>) = failed.into_iter().partition(in_fragment);
    let is_valid = in_fragments.is_empty() && elsewhere.is_empty();
    let mut places = Vec::new();
    for (fault, variant) in in_fragments
        .into_iter()
        .chain(elsewhere.into_iter().take(1))
    {
        let span = variant.span(fault.range.clone());
        if !places.contains(&span.range()) {
            places.push(span.range());
            let valid = found.as_ref().map(|(_, valid)| valid);
            let valid = valid.filter(|_| {
                !fault
                    .range
                    .is_some_and(|range| variant.is_in_fragment(range.start))
            });
            report.push(blame(
                Diagnostic::error(fault.message)
                    .at(&span)
                    .maybe_help(fault.help),
                &variant,
                valid,
            ));
        }
    }
    found.filter(|_| is_valid).map(|(findings, _)| findings)
}

/// Points also at a choice in which `variant` differs from one that is `valid`.
fn blame(fault: Diagnostic, variant: &Variant, valid: Option<&Variant>) -> Diagnostic {
    let mut picks = variant
        .picks
        .iter()
        .zip(valid.into_iter().flat_map(|valid| &valid.picks));
    match picks.find(|(own, other)| own.as_str() != other.as_str()) {
        Some((pick, _)) => fault.also(pick.span(), "with this choice"),
        None => fault,
    }
}

fn one(
    tool: &SqlEntry,
    variant: &Variant,
    database: &Database,
    driver: Option<Driver>,
    report: &mut Report,
) -> Result<Findings, Failure> {
    let (engine, tokens) = (engine::of(driver), lexer::tokens(&variant.text, driver)?);
    if placeholders::statement(&variant.text, driver)?.holes.len() != variant.holes.len() {
        return Err(Failure::Fault(SqlFault {
            message: "a fragment and the text beside it make a comment or a parameter".to_owned(),
            range: None,
            help: Some("put a space on each side of the `{..}`".to_owned()),
        }));
    }
    if !database.judges_verbs() {
        verb::allow(&tokens)?;
    }
    let write = verb::write(&tokens);
    if let (Some(word), Some(declared)) = (write, database.read_only()) {
        let message = format!(
            "`{}` is not allowed, because the datasource is read-only",
            word.text.to_uppercase()
        );
        report.push(
            Diagnostic::error(message)
                .at(&variant.span(Some(word.range())))
                .also(declared, "said here"),
        );
        return Err(Failure::Reported);
    }
    let stated = |declared: &Declared| {
        Some((
            declared.name.to_string(),
            declared.ty.as_ref()?.kind.clone(),
        ))
    };
    let stated: Vec<_> = tool.params.iter().filter_map(stated).collect();
    let question = Question {
        text: &variant.text,
        roles: &super::roles::of(&tokens),
        declared: &stated,
    };
    let analysis = database.analyze(&tool.name, question, &variant.span(None), report)?;
    let conversions = analysis
        .as_ref()
        .map(|analysis| analysis.conversions.clone())
        .unwrap_or_default();
    let declared = |name: &str| tool.params.iter().find(|declared| *declared.name == *name);
    let is_used = |name: &str| {
        tokens
            .iter()
            .any(|token| token.class == lexer::Class::Param && token.name() == name)
    };
    // A declared parameter that is not used, or a choice that is used as a value, is already an error.
    let mut patterns = lookalikes::in_patterns(&tokens, driver);
    patterns.retain(|(name, _)| declared(name).is_none() || is_used(name));
    let mut keys = lookalikes::as_keys(&tokens);
    keys.retain(|(name, _)| declared(name).is_none_or(|declared| declared.choices.is_empty()));
    let own = engine.warnings(&tokens);
    let warnings = patterns
        .iter()
        .chain(&keys)
        .map(|(_, fault)| fault)
        .chain(&own);
    for fault in warnings
        .chain(analysis.iter().flat_map(|analysis| &analysis.warnings))
        .cloned()
    {
        report.push(
            Diagnostic::warning(fault.message)
                .at(&variant.span(fault.range))
                .maybe_help(fault.help),
        );
    }
    let is_guarded = database.has_tenants() && !tool.bypass_policies;
    let reach = is_guarded.then(|| tenants::check(variant, &tokens, analysis.as_ref(), report));
    let is_opaque = !engine.describes(&tokens);
    let (gives_rows, changes_nothing) = match &analysis {
        _ if is_opaque => (true, false),
        Some(analysis) => (!analysis.columns.is_empty(), analysis.read_only),
        None if !engine.has_functions_that_write() => (verb::gives_rows(&tokens), write.is_none()),
        None => (verb::gives_rows(&tokens), verb::surely_reads(&tokens)),
    };
    let scales = Scales::of(&tokens, analysis.as_ref().map(|analysis| &analysis.scales));
    let (params, columns) = analysis
        .map(
            |Analysis {
                 params, columns, ..
             }| (params, columns),
        )
        .unzip();
    // A column that only shows an earlier step's value has that value's type.
    let given = |range: &std::ops::Range<usize>| {
        let selected: Vec<_> = tokens
            .iter()
            .filter(|token| range.contains(&token.start))
            .copied()
            .collect();
        let (first, rest) = selected
            .split_first()
            .filter(|(first, _)| first.class == lexer::Class::Param)?;
        let (_, ty) = tool.given.iter().find(|(name, _)| name == first.name())?;
        let rest = match (rest, engine.cast(&ty.kind)) {
            // The cast that was added for it.
            ([colons, _, rest @ ..], Some(_)) if colons.is("::") => rest,
            _ => rest,
        };
        (rest.is_empty() || matches!(rest, [word, _] if word.is("AS"))).then(|| ty.clone())
    };
    let placed = |column: crate::analysis::Column| FoundColumn {
        name: column.name,
        ty: column.range.as_ref().and_then(given).unwrap_or(column.ty),
        is_date: column.is_date,
        origin: column.origin,
        span: variant.span(column.range),
    };
    Ok(Findings {
        driver,
        params: params.unwrap_or_default(),
        scales,
        keys: keys.into_iter().map(|(name, _)| name.to_owned()).collect(),
        columns: columns
            .filter(|_| !is_opaque)
            .map(|columns| columns.into_iter().map(placed).collect()),
        conversions,
        verb: verb::of(&tokens),
        gives_rows,
        changes_nothing,
        read_only: changes_nothing || database.read_only().is_some(),
        reach,
    })
}

impl Findings {
    fn join(&mut self, other: Self) -> Result<(), Diagnostic> {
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
        self.conversions.casts.extend(other.conversions.casts);
        self.conversions.select_list = self
            .conversions
            .select_list
            .take()
            .or(other.conversions.select_list);
        for (name, theirs) in other.conversions.markers {
            let ours = self
                .conversions
                .markers
                .entry(name)
                .or_insert_with(|| theirs.clone());
            if *ours != theirs {
                *ours = None;
            }
        }
        for (name, theirs) in other.params {
            let ours = self.params.entry(name).or_insert_with(|| theirs.clone());
            ours.optional &= theirs.optional;
            ours.needs_value |= theirs.needs_value;
            ours.is_compared |= theirs.is_compared;
            ours.is_compared_converted |= theirs.is_compared_converted;
            ours.meets_date |= theirs.meets_date;
            ours.meets_time |= theirs.meets_time;
            ours.meets_text |= theirs.meets_text;
            ours.meets_number |= theirs.meets_number;
            match (&mut ours.ty, theirs.ty) {
                (Some(ty), Some(other)) if ty.kind == other.kind => ty.nullable &= other.nullable,
                (Some(ty), Some(other)) => {
                    ty.kind = super::kinds::shared_param(&ty.kind, &other.kind);
                    ours.column = None;
                }
                (None, other) => (ours.ty, ours.column) = (other, theirs.column),
                (Some(_), None) => {}
            }
        }
        let (Some(ours), Some(theirs)) = (&mut self.columns, other.columns) else {
            return Ok(());
        };
        let differs =
            |at: &usize| ours.get(*at).map(|c| &c.name) != theirs.get(*at).map(|c| &c.name);
        if let Some(at) = (0..ours.len().max(theirs.len())).find(differs) {
            let column = theirs.get(at).unwrap_or_else(|| &ours[at]);
            return Err(Diagnostic::error(format!(
                "not every choice gives the column `{}`",
                column.name
            ))
            .at(&column.span)
            .help(
                "a tool has one type of row: give each choice the same columns, named with `AS`",
            ));
        }
        for (ours, theirs) in ours.iter_mut().zip(theirs) {
            ours.ty.nullable |= theirs.ty.nullable;
            ours.origin
                .take_if(|origin| Some(&*origin) != theirs.origin.as_ref());
            ours.ty.kind = match (&ours.ty.kind, &theirs.ty.kind) {
                (a, b) if a == b => continue,
                (Kind::Integer(_) | Kind::Float, Kind::Integer(_) | Kind::Float)
                    if engine::of(self.driver).is_dynamically_typed() =>
                {
                    Kind::Float
                }
                _ if engine::of(self.driver).is_dynamically_typed() => Kind::Scalar,
                _ => {
                    return Err(Diagnostic::error(format!(
                        "the type of `{}` depends on the choice",
                        ours.name
                    ))
                    .at(&theirs.span)
                    .help("a tool has one type of row: cast the column to one type"));
                }
            };
        }
        Ok(())
    }
}
