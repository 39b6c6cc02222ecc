//! `toolwright completions`.

use std::path::Path;

use clap::CommandFactory;
use clap_complete::Shell;

use crate::failure::Outcome;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// The shell
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run(args: &Args) -> Outcome {
    // An application's script completes the application's name.
    let program = std::env::args_os().next().unwrap_or_default();
    let name = Path::new(&program)
        .file_stem()
        .and_then(|name| name.to_str())
        .unwrap_or("toolwright");
    // The generator panics on a closed pipe, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut crate::Cli::command(), name, &mut script);
    output::print(String::from_utf8_lossy(&script))
}
