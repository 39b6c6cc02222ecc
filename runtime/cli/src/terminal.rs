//! Asks the person at the terminal before a tool with `confirm` runs.

use std::io::{self, IsTerminal};

use toolwright::__private::{explain_lack_of_approver, has_approver};
use toolwright::{Approval, Approver, Registry, Result};

/// Flattened into each command that calls tools.
#[derive(clap::Args)]
pub struct Confirming {
    /// Say yes to each `confirm`, and to each `Approval` without scopes, in place of asking on the terminal
    #[arg(long)]
    yes: bool,
}

impl Confirming {
    /// Leaves an application's own approver in place.
    pub fn install(&self, registry: &Registry) {
        if has_approver(registry) {
            return;
        }
        if self.yes || io::stdin().is_terminal() {
            registry.set_approver(Terminal {
                says_yes: self.yes,
                turn: tokio::sync::Mutex::default(),
            });
        } else {
            explain_lack_of_approver(registry, "there is no terminal to ask on; `--yes` gives it");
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
        let _turn = self.turn.lock().await;
        crate::output::note(format_args!("{} [y/N]", call.question()));
        let line = tokio::task::spawn_blocking(|| io::stdin().lines().next()).await;
        let line = line
            .ok()
            .flatten()
            .and_then(io::Result::ok)
            .unwrap_or_default();
        Ok(matches!(line.trim().to_lowercase().as_str(), "y" | "yes"))
    }
}
