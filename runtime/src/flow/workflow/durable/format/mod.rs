//! The JSON that a durable run leaves in its history. Every later release must read it.
//!
//! These types repeat those of the plan on purpose: the plan's JSON changes freely, and this must not. A key may be added
//! with a default. Any other change, and any change to what the scheduler or the driver decides for the same events,
//! needs a new [`VERSION`] beside this one. `tests/formats` has recorded histories that must always replay.

mod attempt;
mod caller;
mod error;
mod graph;
mod progress;
mod shape;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(super) use self::attempt::{AttemptEnd, AttemptReport, StoredAttempt};
pub(super) use self::caller::StoredCaller;
pub(super) use self::error::StoredError;
pub(super) use self::graph::{Callee, StepCall, StoredGraph};
pub(super) use self::progress::{Header, OpenWait, Progress, StarterIdentity, StoredAnswer};
pub(super) use self::shape::Shape;
use crate::value::ExactJson;
use crate::{Error, Result};

pub(super) const VERSION: u32 = 1;

/// The most bytes of a run's start, and of an attempt's start or end. Temporal refuses 2 MB, but only once a node has run.
pub(super) const MOST_BYTES: usize = 1 << 20;

/// All that a run starts from.
#[derive(Serialize, Deserialize)]
pub(super) struct StoredRun {
    pub version: u32,
    /// Idempotency keys derive from this, and never from the run's id, which a caller may choose.
    pub key: RunKey,
    pub graph: StoredGraph,
    /// It has passed the check against the workflow's `inputs`.
    pub input: ExactJson,
    pub caller: StoredCaller,
    pub for_each_items: usize,
    pub concurrent_nodes: usize,
    pub workflow_fuel: u64,
}

/// In JSON it is hexadecimal, since most readers would round the number.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct RunKey(pub u128);

impl From<RunKey> for String {
    fn from(key: RunKey) -> Self {
        format!("{:032x}", key.0)
    }
}

impl TryFrom<String> for RunKey {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        u128::from_str_radix(&text, 16).map(Self)
    }
}

pub(super) fn write(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("the stored types have only string keys")
}

/// Reads a text that has a `version`. One of a later release is `Unavailable`, since another process may read it.
pub(super) fn read<T: DeserializeOwned>(text: &str) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }

    let unreadable = |fault| {
        Error::failed(format_args!(
            "a part of the durable run cannot be read: {fault}"
        ))
    };
    let Versioned { version } = serde_json::from_str(text).map_err(unreadable)?;
    if version > VERSION {
        return Err(Error::unavailable(format_args!(
            "the run is stored in format {version}, and this release of toolwright reads up to {VERSION}; upgrade it"
        )));
    }
    serde_json::from_str(text).map_err(unreadable)
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
