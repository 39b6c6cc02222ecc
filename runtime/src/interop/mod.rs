//! Tools in the forms that providers and other crates have for them.

pub(crate) mod dialect;
#[cfg(feature = "rig-0_44")]
pub mod rig_0_44;
#[cfg(feature = "_sql")]
pub mod sqlx_0_9;
