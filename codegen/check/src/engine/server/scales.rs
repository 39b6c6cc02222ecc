//! Asks a server for the decimal places of the columns that parameters are stored in.

use std::collections::BTreeMap;

use toolwright_plan::{ColumnName, Destination, Kind};

use super::{Refusal, Server, ServerEngine};
use crate::engine::lock::{Answer, LockedParam, ServerType};
use crate::sql::lexer::Token;
use crate::sql::scales::destinations;

/// Fills in the `scale` of each of `params`.
pub(super) fn find(
    server: &mut dyn Server,
    engine: &dyn ServerEngine,
    tokens: &[Token],
    params: &mut BTreeMap<String, LockedParam>,
) -> Result<(), Refusal> {
    for (name, destination) in destinations(tokens) {
        let Some(param) = params.get_mut(name) else {
            continue;
        };
        let scale = scale_of(server, engine, &destination)?;
        // That an integer has no places is not worth a line of the file.
        let scale = scale.filter(|scale| *scale != 0 || !is_whole(engine, &param.ty));
        param.scale = param.scale.into_iter().chain(scale).min();
    }
    Ok(())
}

fn scale_of(
    server: &mut dyn Server,
    engine: &dyn ServerEngine,
    Destination { table, column }: &Destination,
) -> Result<Option<i32>, Refusal> {
    // The name comes first, since a login may not see every column. But it may be written in another case.
    let mut lists = vec!["*".to_owned()];
    if let ColumnName::Named(name) = column {
        lists.insert(0, engine.quoted(name));
    }
    for list in lists {
        let columns = match server.prepare(&format!("SELECT {list} FROM {}", table.written)) {
            Ok(prepared) => prepared.columns,
            Err(Refusal::Invalid { .. }) => continue,
            Err(lost) => return Err(lost),
        };
        let names: Vec<_> = columns.iter().map(|column| column.name.as_str()).collect();
        let Some(found) = column.position(&names).map(|index| &columns[index]) else {
            continue;
        };
        let stated = found.origin.as_ref().and_then(|origin| origin.scale);
        return Ok(stated.or(is_whole(engine, &found.ty).then_some(0)));
    }
    Ok(None)
}

/// Whether it is an integer, or an array of them.
fn is_whole(engine: &dyn ServerEngine, ty: &ServerType) -> bool {
    matches!(
        engine.built_in(ty.name.trim_end_matches("[]")),
        Some(Kind::Integer(_))
    )
}

impl Answer {
    /// See [`Analysis::scales`](crate::engine::analysis::Analysis::scales).
    pub(super) fn scales(&self, engine: &dyn ServerEngine) -> BTreeMap<String, Option<i32>> {
        if self.from_version_1 {
            return BTreeMap::new();
        }
        // On MySQL an integer can be declared as a `number`, and the file does not say that its column has no places.
        let is_answered =
            |param: &LockedParam| param.scale.is_some() || !is_whole(engine, &param.ty);
        let answered = self.params.iter().filter(|(_, param)| is_answered(param));
        answered
            .map(|(name, param)| (name.clone(), param.scale))
            .collect()
    }
}
