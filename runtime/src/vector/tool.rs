//! Runs a `vector` tool.

use toolwright_plan::{self as plan, JsonTemplate, Vector};

use super::handle::Handle;
use super::{Query, SearchType, VectorStore};
use crate::call::Invocation;
use crate::client::Secrets;
use crate::filling::{Filling, read_env};
use crate::value::Datum;
use crate::{Match, Result};

/// The filter with its variables read, and their values.
type Prepared = (Vec<(String, JsonTemplate)>, Secrets);

/// Makes the search within its time limit.
pub(crate) async fn run(vector: &Vector, call: Invocation<'_>) -> Result<Datum> {
    let (filter, secrets): &Prepared = call.prepared(|| {
        let mut secrets = Secrets::default();
        let filter =
            vector.filter.iter().map(|(key, value)| Ok((key.clone(), read_env(value, &mut secrets)?)));
        Ok((filter.collect::<Result<_>>()?, secrets))
    })?;
    let filling = Filling::of(&call);
    let k = filling.json(1).as_u64().and_then(|k| usize::try_from(k).ok()).unwrap_or(usize::MAX);
    let mut query = Query::new(filling.text(0)).with_k(k).with_search_type(match vector.search_type {
        plan::SearchType::Similarity => SearchType::Similarity,
        plan::SearchType::Mmr => SearchType::Mmr,
    });
    for (key, value) in filter {
        if let Some(value) = filling.tree(value) {
            query = query.with_filter(key, value.to_value());
        }
    }

    let store =
        Handle::find(call.cx.registry(), std::slice::from_ref(call.resources), &vector.store, call.timeout)?;
    let found = store.search(query).await.map_err(|error| {
        let mut secrets = secrets.clone();
        filling.hide(&mut secrets);
        secrets.blank_error(&error)
    })?;
    let record = |Match { id, text, score, metadata }| {
        Datum::Record(vec![
            Datum::Text(id),
            Datum::Text(text),
            Datum::Float(score),
            Datum::json(metadata.into()),
        ])
    };
    Ok(Datum::List(found.into_iter().map(record).collect()))
}
