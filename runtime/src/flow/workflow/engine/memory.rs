//! The memory that all served runs of a registry share. Fuel bounds one run, but not how many there are.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::Value;

use crate::value::Numerals;
use crate::{Error, Registry, Result};

/// What the allocator keeps beside each block.
const BLOCK_OVERHEAD: usize = 24;
/// About what a numeral takes beside its digits: its key, and its place in a map.
const NUMERAL_OVERHEAD: usize = 128;

#[derive(Debug, Default)]
struct Total(AtomicUsize);

/// One run's share, which it gives back when it ends.
#[derive(Debug)]
pub(super) struct Memory {
    own: AtomicUsize,
    total: Arc<Total>,
    limit: usize,
}

impl Memory {
    pub fn new(registry: &Registry, limit: usize) -> Self {
        Self {
            own: AtomicUsize::new(0),
            total: registry.registered().get_or_insert_with("", Total::default),
            limit,
        }
    }

    /// It refuses instead of waiting, since runs that each hold a part could wait for each other for ever.
    pub fn take(&self, value: &Value, numerals: &Numerals) -> Result<()> {
        let (count, digits) = numerals.size();
        let (bytes, limit) = (
            footprint(value) + count * NUMERAL_OVERHEAD + digits,
            self.limit,
        );
        if self
            .total
            .0
            .fetch_update(Relaxed, Relaxed, |total| {
                Some(total + bytes).filter(|sum| *sum <= limit)
            })
            .is_ok()
        {
            self.own.fetch_add(bytes, Relaxed);
            return Ok(());
        }
        let own = self.own.load(Relaxed);
        // Another try can only help a run that is not itself most of the reason.
        Err(if own + bytes > limit / 2 {
            Error::failed(format_args!(
                "the run holds too much data for the limit of {limit} bytes; fetch fewer rows"
            ))
        } else {
            Error::unavailable(format_args!(
                "the running workflows are at their limit of {limit} bytes; try again later"
            ))
        })
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.total.0.fetch_sub(*self.own.get_mut(), Relaxed);
    }
}

/// About the bytes that it takes.
fn footprint(value: &Value) -> usize {
    let inside = match value {
        Value::String(text) => text.len() + BLOCK_OVERHEAD,
        Value::Array(items) => items.iter().map(footprint).sum::<usize>() + BLOCK_OVERHEAD,
        // A member has its key, the key's hash and an entry in the object's table.
        Value::Object(members) => {
            let member = |(key, item): (&String, _)| {
                size_of::<String>() + key.len() + BLOCK_OVERHEAD + 24 + footprint(item)
            };
            members.iter().map(member).sum::<usize>() + 2 * BLOCK_OVERHEAD
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => 0,
    };
    size_of::<Value>() + inside
}
