//! The `memory` provider: an exact search through vectors that the process holds.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::RwLock;

use super::index::{Candidate, Entry, Index, Probe, StoreCall, wrong_dimension};
use super::ranking::cosine;
use super::{Filter, StoreFuture};

/// Up to this many numbers, a search takes less time than handing it to another thread.
const INLINE_NUMBERS: usize = 50_000;

#[derive(Default)]
pub(super) struct Memory(Arc<RwLock<Entries>>);

#[derive(Default)]
struct Entries {
    all: Vec<Entry>,
    by_id: HashMap<String, usize>,
}

impl Entries {
    fn require_dimension(&self, given: usize) -> crate::Result<()> {
        match self.all.first().map(|entry| entry.vector.len()) {
            Some(stored) if stored != given => Err(wrong_dimension(stored, given)),
            _ => Ok(()),
        }
    }

    fn nearest(&self, vector: &[f32], count: usize, filter: &Filter) -> Vec<Candidate> {
        let passing = self
            .all
            .iter()
            .filter(|entry| filter.matches(&entry.document.metadata));
        let mut scored: Vec<_> = passing
            .map(|entry| (cosine(vector, &entry.vector), entry))
            .collect();
        if count < scored.len() {
            scored.select_nth_unstable_by(count, |a, b| {
                b.0.total_cmp(&a.0)
                    .then_with(|| a.1.document.id.cmp(&b.1.document.id))
            });
            scored.truncate(count);
        }
        let candidate = |(score, entry): (f64, &Entry)| Candidate {
            found: entry.document.clone().into_match(score),
            vector: entry.vector.clone(),
        };
        scored.into_iter().map(candidate).collect()
    }
}

impl Index for Memory {
    fn nearest<'a>(&'a self, probe: Probe<'a>) -> StoreFuture<'a, Vec<Candidate>> {
        Box::pin(async move {
            let entries = self.0.clone().read_owned().await;
            entries.require_dimension(probe.vector.len())?;
            if entries.all.len() * probe.vector.len() <= INLINE_NUMBERS {
                return Ok(entries.nearest(probe.vector, probe.count, probe.filter));
            }
            let (vector, count, filter) =
                (probe.vector.to_vec(), probe.count, probe.filter.clone());
            super::off_executor(move || entries.nearest(&vector, count, &filter)).await
        })
    }

    fn upsert<'a>(&'a self, more: Vec<Entry>, _: &'a StoreCall) -> StoreFuture<'a, ()> {
        Box::pin(async move {
            let mut entries = self.0.write().await;
            entries.require_dimension(more[0].vector.len())?;
            let Entries { all, by_id } = &mut *entries;
            for entry in more {
                match *by_id.entry(entry.document.id.clone()).or_insert(all.len()) {
                    at if at < all.len() => all[at] = entry,
                    _ => all.push(entry),
                }
            }
            Ok(())
        })
    }

    /// Labels are asked for in order to keep a store up to date across processes.
    fn labels<'a>(
        &'a self,
        _: &'a str,
        _: &'a StoreCall,
    ) -> StoreFuture<'a, Vec<(String, String)>> {
        let why = "it is in memory, and keeps nothing once the process ends; use `pgvector` or `chroma`, or give it `documents`";
        Box::pin(async move { Err(crate::Error::invalid_arguments(why)) })
    }

    fn remove<'a>(&'a self, ids: &'a [String], _: &'a StoreCall) -> StoreFuture<'a, ()> {
        Box::pin(async move {
            let Entries { all, by_id } = &mut *self.0.write().await;
            for id in ids {
                let Some(at) = by_id.remove(id) else { continue };
                all.swap_remove(at);
                by_id.extend(all.get(at).map(|moved| (moved.document.id.clone(), at)));
            }
            Ok(())
        })
    }
}
