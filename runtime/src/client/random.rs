//! Ids that no other call or process has.

use super::PROVIDER;
use crate::{Error, Result};

/// An id from the system's generator. One from `fastrand` would repeat in an application that seeds that crate.
pub(crate) fn random_id() -> Result<u128> {
    let mut bytes = [0; 16];
    PROVIDER
        .secure_random
        .fill(&mut bytes)
        .map_err(|_| Error::failed("the system gave no random bytes"))?;
    Ok(u128::from_be_bytes(bytes))
}
