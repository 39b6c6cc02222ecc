//! Values on their way between Rust, JSON and a source.

mod argument;
mod conform;
mod convert;
mod datum;
mod scalar;
mod wording;

pub use argument::IntoArg;
pub(crate) use conform::Conformer;
pub use convert::{Fields, FromDatum, IntoDatum};
#[cfg(feature = "mcp")]
pub(crate) use datum::AsJson;
pub use datum::Datum;
pub(crate) use datum::{json_size, object_of};
#[cfg(any(feature = "_json-path", feature = "workflow"))]
pub(crate) use scalar::is_truthy;
pub(crate) use wording::{clipped, suggestion};
