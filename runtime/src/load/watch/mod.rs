//! Loads tools files again when one has changed and its writer has finished.
//!
//! Half a file can be valid YAML that lacks a tool's `confirm`. So what was read is served only if no
//! writer has one of the files open, and none of them has changed during a pause after the check.

mod events;
mod kept;
mod snapshot;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use toolwright_check::{Checked, Input, Report};

use self::events::Events;
use self::snapshot::Snapshot;
use super::LoadError;
use crate::flow::diagnostic::Diagnostic;
use crate::{Registry, Toolkit};

/// Some changes cause no event, such as those on a network drive, so the files are also looked at this often.
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// The pause when events have told that each changed file is closed. It lets the last events arrive.
const SHORT_PAUSE: Duration = Duration::from_millis(200);
/// The pause when only silence can tell that a writer has finished.
const LONG_PAUSE: Duration = Duration::from_secs(2);

/// Files whose tools are in a registry.
pub struct Watched {
    input: Input,
    registry: Registry,
    loaded: Toolkit,
    events: Events,
    /// The files and folders that the checks have read.
    paths: BTreeSet<PathBuf>,
    /// The files as the last finished check saw them.
    seen: Snapshot,
    /// What was wrong then.
    faults: Option<String>,
    /// The file whose writer the log has said that we wait for.
    awaited: Option<PathBuf>,
}

impl Watched {
    /// Registers the tools of `input`.
    pub fn load(input: Input, registry: &Registry) -> Result<Self, LoadError> {
        let mut watched = Self {
            input,
            registry: registry.clone(),
            loaded: Toolkit::new(),
            events: Events::start().map_err(unwatchable)?,
            paths: BTreeSet::new(),
            seen: Snapshot::default(),
            faults: None,
            awaited: None,
        };
        // Taken first, so that an edit made during the check is seen afterwards.
        let before = watched.snapshot()?;
        let checked = toolwright_check::check(&watched.input);
        watched.paths.extend(checked.watched.iter().cloned());
        watched.seen = watched.snapshot()?.with_earlier(before);
        watched.serve(checked)?;
        Ok(watched)
    }

    /// Waits until an edit has given the registry new tools. A wrong edit is logged.
    pub(crate) async fn changed(mut self) -> Option<Self> {
        loop {
            self.events.wait(LOOK_EVERY).await;
            let looked;
            (self, looked) = tokio::task::spawn_blocking(move || {
                let looked = self.look();
                (self, looked)
            })
            .await
            .ok()?;
            match looked {
                Ok(true) => {
                    return Some(Self {
                        faults: None,
                        ..self
                    });
                }
                Ok(false) => {}
                Err(faults) => {
                    let earlier = self.faults.replace(faults.to_string());
                    if earlier != self.faults {
                        tracing::error!("the tools stay as they were:\n{faults}");
                    }
                }
            }
        }
    }

    /// Loads the files if they have changed and are whole, and returns whether it did. It blocks.
    fn look(&mut self) -> Result<bool, LoadError> {
        loop {
            let before = self.snapshot()?;
            // A mistake may be mended by making a file that no check has read, so after one each look checks.
            if before == self.seen && self.faults.is_none() {
                return Ok(false);
            }
            if before.unfinished().is_some() {
                return self.note_writer(&before).map(|()| false);
            }
            self.awaited = None;
            let checked = toolwright_check::check(&self.input);
            // Nothing is known of how a new file was when it was read, so it is read again.
            let known = self.paths.len();
            self.paths.extend(checked.watched.iter().cloned());
            if self.paths.len() > known {
                continue;
            }
            std::thread::sleep(if before.is_closed_since(&self.seen) {
                SHORT_PAUSE
            } else {
                LONG_PAUSE
            });
            if !self.snapshot()?.has_same_text(&before) {
                return Ok(false);
            }
            self.seen = before;
            return self.serve(checked).map(|()| true);
        }
    }

    /// Says once which file holds up the reload, unless its writer is a quick one.
    fn note_writer(&mut self, before: &Snapshot) -> Result<(), LoadError> {
        std::thread::sleep(SHORT_PAUSE);
        let now = self.snapshot()?;
        if let Some(file) = now.unfinished()
            && before.unfinished() == Some(file)
            && self.awaited.as_deref() != Some(file)
        {
            tracing::warn!(
                "the tools stay as they were until the writer of `{}` has closed it",
                file.display()
            );
            self.awaited = Some(file.to_owned());
        }
        Ok(())
    }

    /// The files as they are now. From here on their events are heard.
    fn snapshot(&mut self) -> Result<Snapshot, LoadError> {
        self.paths.extend(
            self.input
                .tools
                .iter()
                .cloned()
                .chain(self.input.resources_path()),
        );
        Snapshot::take(&self.paths, &mut self.events).map_err(unwatchable)
    }

    /// Puts the checked tools in place of the last ones. After a mistake the registry is as it was.
    fn serve(&mut self, checked: Checked) -> Result<(), LoadError> {
        let bundle = checked.into_bundle().map_err(|report| LoadError {
            diagnostics: Diagnostic::all_of(&report),
        })?;
        if bundle.tools.is_empty() && !self.loaded.tools().is_empty() {
            return Err(mistake("the files have no tool left".to_owned()));
        }
        let toolkit = match self.loaded.resources.first() {
            Some(old) => {
                super::bind::toolkit_on(kept::resources(old, bundle.resources), bundle.tools)
            }
            None => super::bind::toolkit_of(bundle),
        };
        #[cfg(feature = "flows")]
        toolkit.check_flows().map_err(|faults| LoadError {
            diagnostics: faults.to_vec(),
        })?;
        self.registry
            .unregister(&std::mem::replace(&mut self.loaded, toolkit.clone()));
        self.registry.register(toolkit);
        Ok(())
    }
}

fn unwatchable(fault: notify::Error) -> LoadError {
    mistake(format!("the files cannot be watched: {fault}"))
}

fn mistake(message: String) -> LoadError {
    let mut report = Report::default();
    report.push(toolwright_check::Diagnostic::error(message));
    LoadError {
        diagnostics: Diagnostic::all_of(&report),
    }
}
