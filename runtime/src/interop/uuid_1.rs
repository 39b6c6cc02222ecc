//! Conversions to and from the `uuid` crate's type.

use crate::types::Uuid;

impl From<uuid::Uuid> for Uuid {
    fn from(theirs: uuid::Uuid) -> Self {
        Self::from_bytes(theirs.into_bytes())
    }
}

impl From<Uuid> for uuid::Uuid {
    fn from(ours: Uuid) -> Self {
        Self::from_bytes(*ours.as_bytes())
    }
}
