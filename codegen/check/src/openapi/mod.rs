//! An API's document as types and requests: Swagger 2.0, and OpenAPI 3.0 to 3.2.
//!
//! Only what a tool uses is read, so a fault elsewhere in the document is no error. A fault is
//! therefore returned, and not reported: it belongs to the tool that meets it.

mod body;
mod document;
mod errors;
mod growth;
mod heirs;
mod kept;
mod one_way;
mod operation;
mod overrides;
mod parts;
mod reply;
mod request;
mod scalars;
mod schema;
mod security;
mod unions;

pub(crate) use document::Document;
pub(crate) use kept::KeptDocuments;
pub(crate) use operation::{Listed, Operation, Operations};
pub(crate) use reply::is_sendable;
pub(crate) use request::{Input, Location, Request, bare};
pub(crate) use schema::Schemas;
pub(crate) use security::{KeyUse, Scheme, Security};

use crate::input::tree::Node;
use crate::resources::ApiEntry;
use crate::{Diagnostic, Files, Report};

type Result<T> = std::result::Result<T, Diagnostic>;

/// An API whose document is open.
pub(crate) struct Api {
    pub operations: Operations,
    pub schemas: Schemas,
}

impl Api {
    /// Opens the document of `entry`, if it names one.
    pub fn open(
        entry: &ApiEntry,
        files: &Files,
        kept: &KeptDocuments,
        report: &mut Report,
    ) -> Option<Self> {
        let document = Document::open(entry.openapi.as_ref()?, files, kept)
            .map_err(|fault| report.push(fault))
            .ok()?;
        let mut schemas = Schemas::new(document, &entry.name);
        for entry in &entry.overrides {
            schemas.add_override(entry, report);
        }
        Some(Self {
            operations: Operations::default(),
            schemas,
        })
    }
}

/// The text under `key`.
fn text<'a>(node: &'a Node, key: &str) -> Option<&'a str> {
    node.get(key)?.as_text().map(|text| text.as_str())
}

/// The boolean under `key`.
fn flag(node: &Node, key: &str) -> Option<bool> {
    node.get(key)?.as_flag()
}

/// The list under `key`, or else nothing.
fn list<'a>(node: &'a Node, key: &str) -> &'a [Node] {
    node.get(key).and_then(Node::as_list).unwrap_or_default()
}

/// The mapping under `key`, or else nothing.
fn entries<'a>(node: &'a Node, key: &str) -> &'a [crate::input::tree::Entry] {
    node.get(key).and_then(Node::as_map).unwrap_or_default()
}
