//! Loads tools files again whenever one of them changes.
//!
//! It looks at the files' times and sizes. That also sees a file that an editor or Kubernetes swaps for
//! another, which a subscription to the file's events would lose.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use toolwright_check::Input;

use super::LoadError;
use crate::flow::diagnostic::Diagnostic;
use crate::{Registry, Toolkit};

const LOOK_EVERY: Duration = Duration::from_millis(250);

type Stamp = Option<(SystemTime, u64)>;

/// Files whose tools are in a registry.
#[derive(Clone)]
pub struct Watched {
    input: Input,
    registry: Registry,
    loaded: Toolkit,
    stamps: Vec<(PathBuf, Stamp)>,
    /// What was wrong at the last look.
    faults: Option<String>,
}

fn stamp(path: &Path) -> Stamp {
    let metadata = path.metadata().ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}

impl Watched {
    /// Registers the tools of `input`.
    pub fn load(input: Input, registry: &Registry) -> Result<Self, LoadError> {
        let stamps = input.tools.iter().chain(&input.resources).map(|path| (path.clone(), None)).collect();
        let mut watched =
            Self { input, registry: registry.clone(), loaded: Toolkit::new(), stamps, faults: None };
        watched.reload().map(|()| watched)
    }

    /// After a mistake the registry is as it was.
    fn reload(&mut self) -> Result<(), LoadError> {
        // Taken first, so that an edit made during the check is seen afterwards.
        self.stamps.iter_mut().for_each(|(path, own)| *own = stamp(path));
        let checked = toolwright_check::check(&self.input);
        for path in checked.watched {
            if self.stamps.iter().all(|(known, _)| *known != path) {
                self.stamps.push((path.clone(), stamp(&path)));
            }
        }
        let Some(bundle) = checked.bundle else {
            return Err(LoadError { diagnostics: Diagnostic::all_of(&checked.report) });
        };
        if bundle.tools.is_empty() && !self.loaded.tools().is_empty() {
            let mut report = toolwright_check::Report::default();
            report.push(toolwright_check::Diagnostic::error("the files have no tool left"));
            return Err(LoadError { diagnostics: Diagnostic::all_of(&report) });
        }
        // An edit of a tool keeps the connections, and with them a database that is in memory.
        let toolkit = match self.loaded.resources.first().filter(|old| old.plan == bundle.resources) {
            Some(unchanged) => super::bind::toolkit_on(unchanged.clone(), bundle.tools),
            None => super::bind::toolkit_of(bundle),
        };
        #[cfg(feature = "workflow")]
        toolkit.check_flows().map_err(|faults| LoadError { diagnostics: faults.to_vec() })?;
        self.registry.unregister(&std::mem::replace(&mut self.loaded, toolkit.clone()));
        self.registry.register(toolkit);
        Ok(())
    }

    /// Waits until an edit has given the registry new tools. A wrong edit is logged.
    pub(crate) async fn changed(mut self) -> Option<Self> {
        loop {
            tokio::time::sleep(if self.faults.is_some() { LOOK_EVERY * 4 } else { LOOK_EVERY }).await;
            let look = move || {
                // A mistake may be mended by making a file, of which there is no stamp.
                let is_edited =
                    self.faults.is_some() || self.stamps.iter().any(|(path, own)| stamp(path) != *own);
                // An editor that writes in place has emptied the file first.
                let reloaded = is_edited.then(|| {
                    std::thread::sleep(LOOK_EVERY / 5);
                    self.reload()
                });
                (self, reloaded)
            };
            let reloaded;
            (self, reloaded) = tokio::task::spawn_blocking(look).await.ok()?;
            match reloaded {
                Some(Ok(())) => return Some(Self { faults: None, ..self }),
                Some(Err(faults)) => {
                    let earlier = self.faults.replace(faults.to_string());
                    if earlier != self.faults {
                        tracing::error!("the tools stay as they were:\n{faults}");
                    }
                }
                None => {}
            }
        }
    }
}
