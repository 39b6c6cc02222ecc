//! `toolwright lsp`.

use crate::failure::{Failure, Outcome};

#[derive(clap::Args)]
pub struct Args {
    /// Editors pass this to name the transport, and there is no other
    #[arg(long, hide = true)]
    stdio: bool,
}

pub async fn run() -> Outcome {
    match tokio::task::spawn_blocking(toolwright_lsp::serve).await {
        Ok(Ok(true)) => Ok(()),
        // The protocol asks for the exit code 1 when no `shutdown` came first.
        Ok(Ok(false)) => Err(Failure::Reported),
        Ok(Err(error)) => Err(Failure::fault(format_args!(
            "cannot talk to the editor: {error}"
        ))),
        Err(error) => Err(Failure::fault(error)),
    }
}
