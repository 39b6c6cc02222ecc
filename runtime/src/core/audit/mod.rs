//! The audit: a line of JSON for each call, and one more before each write.

mod line;
mod sink;

use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::Value;

use self::sink::Sink;
use crate::{CallInfo, Error, Hook, Result};

/// A [`Hook`] that appends one line of JSON for each call, those inside workflows and functions too.
///
/// A call that may write also gets a line before it starts, and does not run if that cannot be written.
/// No line has a result, a secret or a `sensitive` argument. A clone is another handle to the same audit.
///
/// ```no_run
/// use toolwright::{Audit, Registry};
///
/// let audit = Audit::to_file("audit.jsonl")?;
/// Registry::global().add_hook(audit.clone());
/// // Once the file has been rotated:
/// audit.reopen()?;
/// # Ok::<(), toolwright::Error>(())
/// ```
#[derive(Clone)]
pub struct Audit(Arc<Mutex<Sink>>);

impl Audit {
    /// Appends to the file at `path`. On Unix, only its owner can read a file that this creates.
    pub fn to_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let sink = Sink::open(path).map_err(|error| {
            let path = path.display();
            Error::unavailable(format_args!("cannot open the audit file `{path}`: {error}"))
        })?;
        Ok(Self(Arc::new(Mutex::new(sink))))
    }

    /// Writes each line to `writer`, such as [`std::io::stderr()`], and flushes it. Calls wait meanwhile.
    pub fn to_writer(writer: impl Write + Send + 'static) -> Self {
        Self(Arc::new(Mutex::new(Sink::of(Box::new(writer)))))
    }

    /// Opens the file's path again, after the file was moved away. Until that succeeds, no write runs.
    pub fn reopen(&self) -> Result<()> {
        self.sink().reopen().map_err(|error| {
            Error::unavailable(format_args!("cannot reopen the audit file: {error}"))
        })
    }

    fn sink(&self) -> MutexGuard<'_, Sink> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Writes the line that comes before a write, and waits until it is on the disk.
    async fn record_start(&self, call: &CallInfo<'_>) -> io::Result<()> {
        let line = line::of_start(call);
        let file = {
            let mut sink = self.sink();
            sink.require_current()?;
            sink.append(&line)?;
            sink.file_on_disk()
        };
        match file {
            Some(file) => tokio::task::spawn_blocking(move || file.sync_data()).await?,
            None => Ok(()),
        }
    }
}

impl Hook for Audit {
    async fn starting(&self, call: &CallInfo<'_>) -> Result<()> {
        if call.tool().is_read_only() {
            return Ok(());
        }
        self.record_start(call).await.map_err(|error| {
            let tool = call.tool().name();
            tracing::error!("`{tool}` was not run, since the audit cannot be written: {error}");
            Error::unavailable(format_args!(
                "it was not run, since the audit cannot be written: {error}"
            ))
        })
    }

    fn after(&self, call: &CallInfo<'_>, result: Result<&Value, &Error>) {
        let line = line::of_end(call, result.err());
        let appended = self.sink().append(&line);
        if let Err(error) = appended {
            let tool = call.tool().name();
            tracing::error!("the audit lacks the end of a call of `{tool}`: {error}");
        }
    }
}

impl std::fmt::Debug for Audit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Audit(..)")
    }
}
