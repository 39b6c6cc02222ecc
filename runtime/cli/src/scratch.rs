//! The option `--scratch-url`, and seeing to it that no scratch database outlasts the command.

use std::sync::Arc;

use toolwright_check::engine::server::{Servers, is_server_url};

use crate::failure::{Failure, Outcome};
use crate::links::SqlxDialer;

/// The option `--scratch-url`.
#[derive(clap::Args)]
pub struct ScratchOption {
    /// A server on which to make and drop a database for a `schema`, in place of a throw-away one; may be repeated
    #[arg(
        long,
        value_name = "URL",
        env = "TOOLWRIGHT_SCRATCH_URL",
        hide_env_values = true
    )]
    scratch_url: Vec<String>,
}

impl ScratchOption {
    /// The servers for one run. Keep the guard for as long as they are in use.
    pub fn servers(&self) -> Outcome<(Arc<Servers>, ScratchGuard)> {
        let mut urls = self.scratch_url.clone();
        urls.retain(|url| !url.is_empty());
        if !urls.iter().all(|url| is_server_url(url)) {
            return Err(Failure::usage(
                "--scratch-url takes a `postgres://` or `mysql://` URL",
            ));
        }
        let servers = Arc::new(Servers::new(SqlxDialer, urls));
        Ok((Arc::clone(&servers), ScratchGuard(servers)))
    }

    /// Runs `command`, and drops it at a signal, so that its [`ScratchGuard`] can clean up.
    ///
    /// A throw-away server needs none of this, since it ends with this process.
    pub async fn until_signal(&self, command: impl Future<Output = Outcome>) -> Outcome {
        if self.scratch_url.is_empty() {
            command.await
        } else {
            crate::signals::until_signal(command).await
        }
    }
}

/// Drops the scratch databases when it is dropped.
pub struct ScratchGuard(Arc<Servers>);

impl Drop for ScratchGuard {
    fn drop(&mut self) {
        if !self.0.has_scratch_databases() {
            return;
        }
        // A destructor runs on the executor, where a link must not block. So this gets a thread and a runtime of its own.
        let servers = Arc::clone(&self.0);
        let dropping = std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_multi_thread()
                .worker_threads(1)
                .enable_all()
                .build();
            let _entered = runtime.as_ref().map(|runtime| runtime.enter());
            for failure in servers.drop_scratch_databases() {
                crate::output::note(format_args!("warning: {failure}"));
            }
        });
        let _ = dropping.join();
    }
}
