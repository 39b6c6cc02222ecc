//! UUIDs.

use std::fmt;

use toolwright_plan::judge::forms;

use super::text::{text_datum, textual};

/// A UUID. Its text is lower case with hyphens; it is also read in upper case or without them.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Uuid([u8; 16]);

textual!(Uuid);
text_datum!(Uuid);

impl Uuid {
    /// The UUID of these bytes, in the order in which they are written.
    pub const fn from_bytes(bytes: [u8; 16]) -> Self {
        Self(bytes)
    }

    /// Its bytes, in the order in which they are written.
    pub const fn as_bytes(&self) -> &[u8; 16] {
        &self.0
    }

    pub(crate) fn read(text: &str) -> Option<Self> {
        forms::uuid(text).map(Self)
    }
}

impl fmt::Display for Uuid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hex = format!("{:032x}", u128::from_be_bytes(self.0));
        f.pad(
            &[
                &hex[..8],
                &hex[8..12],
                &hex[12..16],
                &hex[16..20],
                &hex[20..],
            ]
            .join("-"),
        )
    }
}
