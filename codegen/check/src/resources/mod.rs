//! Reads resources.yaml.

mod datasource;

pub use datasource::DatasourceEntry;
