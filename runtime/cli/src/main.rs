//! The stock `toolwright` command, whose only tools are those of the files that it is given.

use std::process::ExitCode;

fn main() -> ExitCode {
    let runtime = match tokio::runtime::Runtime::new() {
        Ok(runtime) => runtime,
        Err(error) => {
            eprintln!("error: cannot start: {error}");
            return ExitCode::FAILURE;
        }
    };
    let code = runtime.block_on(toolwright_cli::run(toolwright::Registry::global()));
    // A thread may still be waiting for standard input, which would hold up an orderly shutdown for ever.
    runtime.shutdown_background();
    code
}
