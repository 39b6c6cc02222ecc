//! Asks the person at the terminal before a tool with `confirm` runs.

use std::io::{self, IsTerminal};

use toolwright::{Approval, Approver, Error, Registry, Result};

/// Flattened into each command that calls tools.
#[derive(clap::Args)]
pub struct Confirming {
    /// Say yes to each tool's `confirm`, in place of asking on the terminal
    #[arg(long)]
    yes: bool,
}

impl Confirming {
    /// Leaves an application's own approver in place.
    pub fn install(&self, registry: &Registry) {
        if !toolwright::__private::has_approver(registry) {
            registry.set_approver(Terminal { says_yes: self.yes, turn: tokio::sync::Mutex::default() });
        }
    }
}

struct Terminal {
    says_yes: bool,
    /// Calls run side by side, and their questions must not.
    turn: tokio::sync::Mutex<()>,
}

impl Approver for Terminal {
    async fn approve(&self, call: &Approval<'_>) -> Result<bool> {
        if self.says_yes {
            return Ok(true);
        }
        if !io::stdin().is_terminal() {
            return Err(Error::denied(
                "it needs a person's approval, and there is no terminal to ask on; `--yes` gives it",
            ));
        }
        let _turn = self.turn.lock().await;
        crate::output::note(format_args!("{} [y/N]", call.question()));
        let line = tokio::task::spawn_blocking(|| io::stdin().lines().next()).await;
        let line = line.ok().flatten().and_then(io::Result::ok).unwrap_or_default();
        Ok(matches!(line.trim().to_lowercase().as_str(), "y" | "yes"))
    }
}
