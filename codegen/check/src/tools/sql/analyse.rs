//! Analyses one combination of a tool's choices: first by its words, and then by asking the database.

use std::ops::Range;

use toolwright_plan::{Driver, Type};

use super::{nested, tenants};
use crate::engine::Question;
use crate::engine::analysis::Analysis;
use crate::engine::findings::{Findings, FoundColumn};
use crate::engine::{self, Database, Engine, Failure};
use crate::sql::control::Control;
use crate::sql::entry::SqlEntry;
use crate::sql::lexer::{self, Class, Token};
use crate::sql::scales::Scales;
use crate::sql::statement::Combination;
use crate::sql::{SqlFault, lookalikes, placeholders, roles, verb};
use crate::{Diagnostic, Report};

/// What is known of one combination. Its warnings go to `report`.
pub(super) fn combination(
    tool: &SqlEntry,
    combination: &Combination,
    database: &Database,
    driver: Option<Driver>,
    report: &mut Report,
) -> Result<Findings, Failure> {
    let engine = engine::of(driver);
    let tokens = lexer::tokens(&combination.text, driver)?;
    require_same_holes(combination, driver)?;
    require_allowed_verb(combination, &tokens, database, report)?;

    let mut declared = Vec::new();
    for param in &tool.params {
        if let Some(ty) = &param.ty {
            declared.push((param.name.to_string(), ty.kind.clone()));
        }
    }
    let question = Question {
        text: &combination.text,
        roles: &roles::of(&tokens),
        declared: &declared,
        shapes: &nested::wanted(tool),
    };
    let analysis = database.analyze(&tool.name, question, &combination.span(None), report)?;

    let (keys, key_warnings): (Vec<_>, Vec<_>) = params_as_keys(tool, &tokens).into_iter().unzip();
    let mut warnings = params_in_patterns(tool, &tokens, engine);
    warnings.extend(key_warnings);
    warnings.extend(engine.warnings(&tokens));
    if let Some(analysis) = &analysis {
        warnings.extend(analysis.warnings.iter().cloned());
    }
    for warning in warnings {
        report.push(combination.warning(warning));
    }

    let is_guarded = database.has_tenants() && !tool.bypass_policies;
    let reach = is_guarded.then(|| tenants::check(combination, &tokens, analysis.as_ref(), report));
    let is_described = engine.describes(&tokens);
    let (gives_rows, changes_nothing) = match &analysis {
        _ if !is_described => (true, false),
        Some(analysis) => (!analysis.columns.is_empty(), analysis.read_only),
        None if engine.has_functions_that_write() => {
            (verb::gives_rows(&tokens), verb::surely_reads(&tokens))
        }
        None => (verb::gives_rows(&tokens), verb::write(&tokens).is_none()),
    };
    let scales = Scales::of(&tokens, analysis.as_ref().map(|analysis| &analysis.scales));

    let knows_columns = is_described && analysis.is_some();
    let Analysis {
        params,
        columns,
        conversions,
        ..
    } = analysis.unwrap_or_default();
    let mut found_columns = Vec::new();
    for column in columns {
        let passed_on = match &column.range {
            Some(range) => type_passed_on(tool, &tokens, range, engine),
            None => None,
        };
        let strings = match column.shape {
            Some(_) => nested::strings(combination, &tokens, column.range.as_ref()),
            None => Vec::new(),
        };
        found_columns.push(FoundColumn {
            shape: column.shape,
            strings,
            name: column.name,
            ty: passed_on.unwrap_or(column.ty),
            is_date: column.is_date,
            origin: column.origin,
            span: combination.span(column.range),
        });
    }
    Ok(Findings {
        driver,
        params,
        scales,
        keys: keys.into_iter().map(str::to_owned).collect(),
        columns: knows_columns.then_some(found_columns),
        conversions,
        verb: verb::of(&tokens),
        gives_rows,
        changes_nothing,
        read_only: changes_nothing || database.read_only().is_some(),
        reach,
    })
}

/// Refuses a combination whose parts, once they are joined, have other parameters than they had apart.
fn require_same_holes(combination: &Combination, driver: Option<Driver>) -> Result<(), SqlFault> {
    let joined = placeholders::statement(&combination.text, driver)?;
    if joined.holes.len() == combination.holes.len() {
        return Ok(());
    }
    Err(SqlFault {
        message: "a fragment and the text beside it make a comment or a parameter".to_owned(),
        range: None,
        help: Some("put a space on each side of the `{..}`".to_owned()),
    })
}

/// Refuses a sort of statement that no tool can run, and a write to a read-only datasource.
fn require_allowed_verb(
    combination: &Combination,
    tokens: &[Token],
    database: &Database,
    report: &mut Report,
) -> Result<(), Failure> {
    // Whether a `LOCK TABLE` or a `SET CONSTRAINTS` may stand here was judged before the choices were filled in.
    let is_control = Control::of(tokens).is_some() && combination.picks.is_empty();
    if !database.judges_verbs() && !is_control {
        verb::allow(tokens)?;
    }
    let (Some(word), Some(declared)) = (verb::write(tokens), database.read_only()) else {
        return Ok(());
    };
    let message = format!(
        "`{}` is not allowed, because the datasource is read-only",
        word.text.to_uppercase()
    );
    report.push(
        Diagnostic::error(message)
            .at(&combination.span(Some(word.range())))
            .also(declared, "said here"),
    );
    Err(Failure::Reported)
}

/// A warning for each `:name` that is only text, since it stands inside a pattern.
fn params_in_patterns(tool: &SqlEntry, tokens: &[Token], engine: &dyn Engine) -> Vec<SqlFault> {
    let mut warnings = Vec::new();
    for (name, warning) in lookalikes::in_patterns(tokens, |name| engine.containing(name)) {
        let is_declared = tool.params.iter().any(|param| *param.name == *name);
        let is_used = tokens
            .iter()
            .any(|token| token.class == Class::Param && token.name() == name);
        // A declared parameter that is not used is already an error.
        if is_used || !is_declared {
            warnings.push(warning);
        }
    }
    warnings
}

/// Each parameter that stands where `ORDER BY` or `GROUP BY` needs a column, and the warning for it.
fn params_as_keys<'a>(tool: &SqlEntry, tokens: &[Token<'a>]) -> Vec<(&'a str, SqlFault)> {
    let mut keys = lookalikes::as_keys(tokens);
    // A choice that is used as a value is already an error.
    keys.retain(|(name, _)| {
        let declared = tool.params.iter().find(|param| *param.name == **name);
        declared.is_none_or(|declared| declared.choices.is_empty())
    });
    keys
}

/// The type of an earlier step's value, if the column that these bytes select only shows that value.
fn type_passed_on(
    tool: &SqlEntry,
    tokens: &[Token],
    bytes: &Range<usize>,
    engine: &dyn Engine,
) -> Option<Type> {
    let start = tokens.partition_point(|token| token.start < bytes.start);
    let end = tokens.partition_point(|token| token.start < bytes.end);
    let (first, mut rest) = tokens.get(start..end)?.split_first()?;
    if first.class != Class::Param {
        return None;
    }
    let (_, ty) = tool.given.iter().find(|(name, _)| name == first.name())?;
    // Skip the cast that we have added for the value.
    if engine.cast(&ty.kind).is_some()
        && let [colons, _, after @ ..] = rest
        && colons.is("::")
    {
        rest = after;
    }
    match rest {
        [] => Some(ty.clone()),
        [word, _alias] if word.is("AS") => Some(ty.clone()),
        _ => None,
    }
}
