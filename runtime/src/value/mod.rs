//! Values on their way between Rust, JSON and a source.

mod argument;
mod conform;
mod convert;
mod datum;
mod json_text;
mod scalar;
mod schema;
mod size;
pub mod types;
mod wording;

pub use argument::IntoArg;
pub(crate) use conform::Conformer;
pub use convert::{Fields, FromDatum, IntoDatum};
pub use datum::Datum;
#[cfg(feature = "_sql")]
pub(crate) use datum::is_absent;
pub(crate) use datum::{AsJson, object_of};
#[cfg(feature = "flows")]
pub(crate) use json_text::unquote_numbers;
pub(crate) use json_text::{ExactJson, Numerals, exact_object_of};
pub use json_text::{JsonText, indented};
#[allow(
    unused_imports,
    reason = "only optional features read JSON that others wrote"
)]
pub(crate) use json_text::{rewrite_scalars, tree_keeps_numbers};
#[cfg(any(feature = "conditions", feature = "flows"))]
pub(crate) use scalar::is_truthy;
pub(crate) use schema::EnforcedSchema;
pub(crate) use size::{json_length, json_size};
#[cfg(all(feature = "query", feature = "_sql"))]
pub(crate) use wording::nearest;
pub(crate) use wording::{clipped, suggestion};
