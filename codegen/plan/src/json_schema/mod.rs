//! Types as JSON Schemas, and back.

mod listing;
mod read;
mod write;

pub use listing::{Listing, Side, shortened};
