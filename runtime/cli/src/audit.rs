//! `--audit`.

use std::path::{Path, PathBuf};

use toolwright::{Audit, Registry};

use crate::failure::Outcome;

/// Flattened into each command that calls tools.
#[derive(clap::Args)]
pub struct Auditing {
    /// Append a line of JSON for each call to this file, or to stderr for -; SIGHUP opens the file again
    #[arg(long, value_name = "FILE")]
    audit: Option<PathBuf>,
}

impl Auditing {
    /// Adds the hook, if the option is given.
    pub fn install(&self, registry: &Registry) -> Outcome {
        let Some(path) = &self.audit else {
            return Ok(());
        };
        let audit = if path == Path::new("-") {
            Audit::to_writer(std::io::stderr())
        } else {
            Audit::to_file(path)?
        };
        #[cfg(unix)]
        reopen_on_hangup(audit.clone())?;
        registry.add_hook(audit);
        Ok(())
    }
}

/// SIGHUP is how logrotate and its like say that they have moved a file away.
#[cfg(unix)]
fn reopen_on_hangup(audit: Audit) -> Outcome {
    use tokio::signal::unix::{SignalKind, signal};

    let mut hangups = signal(SignalKind::hangup()).map_err(|error| {
        crate::failure::Failure::fault(format_args!("cannot wait for signals: {error}"))
    })?;
    tokio::spawn(async move {
        while hangups.recv().await.is_some() {
            if let Err(error) = audit.reopen() {
                tracing::error!("{error}; no write runs until it can be opened");
            }
        }
    });
    Ok(())
}
