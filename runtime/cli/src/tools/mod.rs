//! `toolwright tools`.

mod call;
mod expand;
pub mod import;
mod json_lines;
mod list;
mod schema;
mod validate;

use toolwright::Registry;

use crate::failure::Outcome;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Report every mistake in the files, connecting to none of their URLs
    Validate(validate::Args),

    /// List the tools
    List(list::Args),

    /// Call a tool, and print its result as JSON
    Call(call::Args),

    /// Ask the servers about each tool, and record their answers for the build
    Lock(crate::lock::Args),

    /// Print the files of a datasource's schema in the order applied, and the tables that result
    Schema(schema::Args),

    /// Print a tools file for operations of an API's OpenAPI document
    Import(import::Args),

    /// Print the Rust that a build generates
    Expand(expand::Args),
}

impl Command {
    pub async fn run(self, registry: &Registry) -> Outcome {
        match self {
            Self::Validate(args) => validate::run(&args, registry),
            Self::List(args) => list::run(&args, registry),
            Self::Call(args) => call::run(&args, registry).await,
            Self::Lock(args) => crate::lock::run(&args).await,
            Self::Schema(args) => schema::run(args).await,
            Self::Import(args) => import::run(&args),
            Self::Expand(args) => expand::run(&args),
        }
    }
}
