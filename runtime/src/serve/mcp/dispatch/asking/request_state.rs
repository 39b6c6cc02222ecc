//! The `requestState` that carries a call's questions and answers from one round to the next.
//!
//! It is signed, and each process takes the approval in it only once.

use std::collections::{HashMap, VecDeque};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rmcp::model::{RequestStateCodec, SealOptions};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{ANSWER_TIME, random_id};
use crate::core::call::DeriveIds;
use crate::core::claims::STATE_KEY_VARIABLE;
use crate::{Error, Result};

/// How long a used approval is remembered. Its state has expired by then, even by a replica's clock that runs ahead.
const REMEMBERED: Duration = ANSWER_TIME.saturating_mul(2);
/// This many used approvals take about 100 MB.
const MOST_REMEMBERED: usize = 500_000;

/// Replicas share the key in the variable. Without one, only this process can have signed a state.
static SEAL: LazyLock<Result<RequestStateCodec>> = LazyLock::new(|| {
    let shared =
        std::env::var_os(STATE_KEY_VARIABLE).map(|key| key.to_string_lossy().trim().to_owned());
    let key = match shared {
        Some(key) if !key.is_empty() => key,
        _ => random_id()?,
    };
    RequestStateCodec::try_new(Sha256::digest(format!("toolwright confirm {key}")).to_vec())
        .map_err(Error::failed)
});

static USED: LazyLock<Mutex<UsedApprovals>> = LazyLock::new(Mutex::default);

/// Each question is known by the digest of its tool, its arguments and its text.
#[derive(Serialize, Deserialize)]
pub(super) struct RequestState {
    /// The same through all rounds of questions of one call.
    pub approval_id: String,
    pub answered: Vec<(String, bool)>,
    pub asked: Vec<String>,
    /// The ticket of the call, if the process that asked holds it.
    pub held_as: Option<String>,
}

impl RequestState {
    /// The `requestState`, which opens only with the same `binding`.
    pub fn seal(&self, binding: &str) -> Result<String> {
        let options = SealOptions::new()
            .associated_data(binding.as_bytes())
            .ttl(ANSWER_TIME);
        Ok(SEAL
            .as_ref()
            .map_err(Error::clone)?
            .seal_with(json!(self).to_string().as_bytes(), &options))
    }

    pub fn open(sealed: &str, binding: &str) -> Option<Self> {
        SEAL.as_ref()
            .ok()?
            .open_json_with(sealed, binding.as_bytes())
            .ok()
    }
}

/// The approvals that this process has taken.
#[derive(Default)]
struct UsedApprovals {
    until: HashMap<String, Instant>,
    oldest_first: VecDeque<(String, Instant)>,
}

fn used() -> MutexGuard<'static, UsedApprovals> {
    USED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Takes an approval, unless this process has taken it before.
pub(super) fn take_approval(id: &str) -> Result<()> {
    let mut used = used();
    let now = Instant::now();
    while let Some((old, until)) = used.oldest_first.pop_front_if(|(_, until)| *until < now) {
        // It may have been given back and taken again since.
        if used.until.get(&old) == Some(&until) {
            used.until.remove(&old);
        }
    }
    if used.until.contains_key(id) {
        return Err(already_used());
    }
    if used.oldest_first.len() >= MOST_REMEMBERED {
        return Err(Error::unavailable(
            "this server has taken too many approvals just now; try again later",
        ));
    }
    used.until.insert(id.to_owned(), now + REMEMBERED);
    used.oldest_first
        .push_back((id.to_owned(), now + REMEMBERED));
    Ok(())
}

/// Makes an approval usable again, after a round that wrote nothing and ended with further questions.
pub(super) fn give_back_approval(id: &str) {
    used().until.remove(id);
}

fn already_used() -> Error {
    Error::denied(
        "this approval has been used, and the call was not made again; find out how the first ended before you ask anew",
    )
}

/// The ids of an approved call: for each purpose, a series that follows from the approval alone.
///
/// They do not depend on a request's arguments, which can differ between two replicas, as a new row's id does.
pub(super) struct ApprovedIds {
    approval_id: String,
    made: Mutex<HashMap<String, u64>>,
}

impl ApprovedIds {
    pub fn new(approval_id: &str) -> Self {
        Self {
            approval_id: approval_id.to_owned(),
            made: Mutex::default(),
        }
    }
}

impl DeriveIds for ApprovedIds {
    fn next(&self, purpose: &str) -> u128 {
        let mut made = self.made.lock().unwrap_or_else(PoisonError::into_inner);
        let count = made.entry(purpose.to_owned()).or_default();
        *count += 1;
        let digest = Sha256::digest(json!([self.approval_id, purpose, count]).to_string());
        u128::from_be_bytes(std::array::from_fn(|index| digest[index]))
    }
}
