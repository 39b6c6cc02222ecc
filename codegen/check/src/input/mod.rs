//! Reads what people write: files, the YAML and JSON in them, and the small formats that several entries share.

pub mod files;
pub mod overlay;
pub(crate) mod template;
pub mod tree;
pub mod version;
pub(crate) mod web;

/// Which of our formats a file has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// That of tools.yaml.
    Tools,
    /// That of resources.yaml.
    Resources,
    /// A workflow document.
    Workflow,
}
