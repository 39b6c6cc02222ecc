//! Types as JSON Schemas, and back.

mod read;
mod write;
