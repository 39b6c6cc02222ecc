//! Tells the server a parameter's declared type, where it would infer none or another.
//!
//! A parameter is cast only if that mends the statement. Left alone, it takes its column's exact type.

use std::collections::BTreeMap;

use toolwright_plan::{BindRole, Cast, Driver, Kind};

use super::types;
use crate::engine::kinds;
use crate::engine::lock::ServerType;
use crate::engine::server::{PreparedStatement, Refusal, SentStatement, Server};

/// The types that can stand for a declared kind, the best first.
fn candidates(kind: &Kind) -> Vec<String> {
    let names = match kind {
        Kind::Array(item) => {
            return candidates(&item.kind)
                .into_iter()
                .map(|cast| cast + "[]")
                .collect();
        }
        // Many functions, and a date's `+`, take no `bigint`.
        Kind::Integer(_) => vec!["::bigint", "::integer"],
        Kind::Float => vec!["::float8", "::numeric"],
        Kind::String | Kind::Enum(_) => vec!["::text"],
        Kind::Object(_) | Kind::Map(_) => vec!["::jsonb"],
        other => types::cast(other).into_iter().collect(),
    };
    names.into_iter().map(str::to_owned).collect()
}

/// Whether a parameter that is `declared` can be passed where the server takes `ty`.
pub(super) fn agrees(declared: &Kind, ty: &ServerType, is_list: bool) -> bool {
    let found = match types::ours(ty, false, false).kind {
        Kind::Array(item) if is_list && !matches!(declared, Kind::Array(_)) => item.kind,
        kind => kind,
    };
    kinds::param(declared, &found, Some(Driver::Postgres))
        .or_else(|| kinds::digits(declared, &found))
        .is_some()
}

/// How far the server has come with a statement. The greater is the better.
#[derive(PartialEq, PartialOrd)]
enum CastProgress {
    /// It stopped at this byte of what was written.
    Refused(Option<usize>),
    /// It read all of it, and has no type for this marker.
    Untyped(usize),
    /// So many of the declared parameters have their type.
    Valid(usize),
}

struct Attempt {
    casts: BTreeMap<String, Cast>,
    outcome: Result<PreparedStatement, Refusal>,
    progress: CastProgress,
}

fn attempt(
    server: &mut dyn Server,
    sent: &mut SentStatement,
    casts: BTreeMap<String, Cast>,
) -> Result<Attempt, Refusal> {
    sent.cast(&casts);
    let outcome = sent.describe(server);
    let progress = match &outcome {
        Err(Refusal::Lost(why)) => return Err(Refusal::Lost(why.clone())),
        Err(Refusal::Invalid {
            message,
            offset: None,
            ..
        }) if let Some(marker) = message
            .rsplit_once('$')
            .and_then(|(_, number)| number.parse().ok()) =>
        {
            CastProgress::Untyped(marker)
        }
        Err(Refusal::Invalid { offset, .. }) => {
            CastProgress::Refused(offset.map(|at| sent.written_offset(at)))
        }
        Ok(prepared) => {
            let has_its_type = |(index, name): &(usize, &str)| {
                sent.declared(name)
                    .is_some_and(|kind| agrees(kind, &prepared.params[*index], sent.is_list(name)))
            };
            CastProgress::Valid(sent.numbered().filter(has_its_type).count())
        }
    };
    Ok(Attempt {
        casts,
        outcome,
        progress,
    })
}

/// Describes the statement, and leaves in `sent` the casts that it needs.
pub(super) fn describe(
    server: &mut dyn Server,
    sent: &mut SentStatement,
) -> Result<PreparedStatement, Refusal> {
    let declared: Vec<_> = sent
        .numbered()
        .filter_map(|(_, name)| Some((name, sent.declared(name)?)))
        .collect();
    let perfect = CastProgress::Valid(declared.len());
    let mut best = attempt(server, sent, BTreeMap::new())?;
    // Each round adds the one cast that helps most.
    while best.progress != perfect {
        let (mut base, before) = (best.casts.clone(), best.casts.len());
        for (name, kind) in &declared {
            // Beside a column, a type that contradicts is the user's mistake, and a cast would hide that.
            if base.contains_key(*name)
                || (best.outcome.is_ok() && sent.meets_column(server, name)?)
            {
                continue;
            }
            for mut sql in candidates(kind) {
                if sent.is_list(name) && !sql.ends_with("[]") {
                    sql += "[]";
                }
                base.insert(
                    (*name).to_owned(),
                    Cast {
                        prefix: String::new(),
                        sql,
                        role: BindRole::Value,
                    },
                );
                let next = attempt(server, sent, base.clone())?;
                base.remove(*name);
                if next.progress > best.progress {
                    best = next;
                }
            }
        }
        if best.casts.len() == before {
            break;
        }
    }
    sent.cast(&best.casts);
    best.outcome
}
