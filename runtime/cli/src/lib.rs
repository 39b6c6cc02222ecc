//! The `toolwright` command, as a library: an application gets the same commands over its own tools.
//!
//! ```no_run
//! use toolwright::{Registry, tool};
//!
//! /// Adds two numbers.
//! #[tool]
//! fn add(a: i64, b: i64) -> i64 {
//!     a + b
//! }
//!
//! #[tokio::main]
//! async fn main() -> std::process::ExitCode {
//!     let registry = Registry::global();
//!     registry.register(ADD);
//!     toolwright_cli::run(registry).await // `myapp tools call add a=1 b=2`
//! }
//! ```

mod agent;
mod audit;
mod completions;
mod env_file;
mod failure;
mod flow;
mod http_options;
mod init;
mod json_option;
mod links;
mod lock;
#[cfg(feature = "lsp")]
mod lsp;
mod mcp;
mod output;
mod result_options;
mod schema;
mod scratch;
mod signals;
mod sources;
mod table;
mod temporal;
mod terminal;
mod tools;
mod trace_tree;
mod vectors;

use std::borrow::Borrow;
use std::ffi::OsString;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use toolwright::Registry;

use crate::failure::Outcome;

/// Check, call and serve tools for LLM applications.
#[derive(Parser)]
#[command(name = "toolwright", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,

    /// Take variables from this file of NAME=VALUE lines, unless they are set already
    #[arg(long, global = true, value_name = "FILE")]
    env_file: Option<std::path::PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    /// Check, list and call tools
    #[command(subcommand)]
    Tools(tools::Command),

    /// Have a model answer a question with the tools
    Agent(agent::Args),

    /// Check, run, draw and serve workflows, and manage their durable runs
    #[command(subcommand)]
    Flow(flow::Command),

    /// Serve the tools to MCP clients, over stdio or HTTP
    Mcp(mcp::Args),

    /// Add files to a vector store, or remove them
    #[command(subcommand)]
    Vectors(vectors::Command),

    /// Make a crate that calls a tool, or that has tools for a database or an API
    Init(init::Args),

    /// Show mistakes and complete names in an editor: a language server on stdio
    #[cfg(feature = "lsp")]
    Lsp(lsp::Args),

    /// Print the JSON Schema of a file format, for editors
    Schema(schema::Args),

    /// Print a shell's completion script
    Completions(completions::Args),
}

impl Command {
    async fn run(self, registry: &Registry) -> Outcome {
        match self {
            Self::Tools(command) => command.run(registry).await,
            Self::Agent(args) => agent::run(&args, registry).await,
            Self::Flow(command) => command.run(registry).await,
            Self::Mcp(args) => mcp::run(&args, registry).await,
            Self::Vectors(command) => command.run(registry).await,
            Self::Init(args) => init::run(&args).await,
            #[cfg(feature = "lsp")]
            Self::Lsp(_) => lsp::run().await,
            Self::Schema(args) => schema::run(&args),
            Self::Completions(args) => completions::run(&args),
        }
    }
}

/// Runs the command that the process's arguments name, over `registry`.
///
/// If the registry has tools, no tools file is loaded unless an option or a variable names one.
/// The exit code is 0, 1 for a fault in the input or the call, or 2 for wrong usage.
///
/// It is meant as the last thing that `main` does, and acts on the process as a command does: it catches Ctrl-C and SIGTERM,
/// sets the variables of `--env-file`, and installs a `tracing` subscriber if there is none. With `--audit` it catches SIGHUP, and
/// with a `query` tool it limits SQLite's heap.
pub async fn run(registry: impl Borrow<Registry>) -> ExitCode {
    run_with_args(registry, std::env::args_os()).await
}

/// As [`run`], with these arguments. The first is the program's name.
pub async fn run_with_args(
    registry: impl Borrow<Registry>,
    args: impl IntoIterator<Item = impl Into<OsString>>,
) -> ExitCode {
    let args: Vec<OsString> = args.into_iter().map(Into::into).collect();
    let mut parsed = Cli::try_parse_from(&args);
    if let Ok(Cli {
        env_file: Some(path),
        ..
    }) = &parsed
    {
        if let Err(failure) = env_file::load(path) {
            return failure.exit();
        }
        // An option may take its value from a variable.
        parsed = Cli::try_parse_from(&args);
    }
    let cli = match parsed {
        Ok(cli) => cli,
        Err(usage) => {
            // Nothing is left to do if the help cannot be written.
            let _ = usage.print();
            return ExitCode::from(if usage.use_stderr() { 2 } else { 0 });
        }
    };
    output::log_to_stderr();
    let _telemetry = toolwright::telemetry::from_env()
        .inspect_err(|error| tracing::warn!("nothing is exported: {error}"));
    cli.command
        .run(registry.borrow())
        .await
        .map_or_else(failure::Failure::exit, |()| ExitCode::SUCCESS)
}
