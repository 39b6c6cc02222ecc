//! What the system's file events tell of each file's writer.
//!
//! Folders are subscribed to, and not files: an editor or Kubernetes swaps a file for another, which
//! a subscription to the file itself would lose.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use notify::event::{AccessKind, AccessMode, CreateKind, ModifyKind, RenameMode};
use notify::{
    Config, Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher,
    WatcherKind,
};
use tokio::sync::Notify;

/// A save is a burst of events, and a busy file nearby an endless one. This gathers them into one look.
const GATHER: Duration = Duration::from_millis(50);

/// How far the last writer of a file has got.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Writer {
    /// No event has told, or the system has none for a file that is closed.
    #[default]
    Unknown,
    /// The file was made, by a writer that has yet to write or as a link to a whole file.
    Created,
    /// It has written, and not closed the file.
    Writing,
    /// It has closed the file, or renamed a closed one to this name.
    Finished,
}

type Writers = HashMap<PathBuf, Writer>;

pub(super) struct Events {
    watcher: RecommendedWatcher,
    /// By the files' real paths.
    writers: Arc<Mutex<Writers>>,
    arrived: Arc<Notify>,
}

impl Events {
    pub(super) fn start() -> notify::Result<Self> {
        let (writers, arrived) = (Arc::<Mutex<Writers>>::default(), Arc::new(Notify::new()));
        let (shared_writers, shared_arrived) = (writers.clone(), arrived.clone());
        let handle = move |event: notify::Result<Event>| {
            match event {
                // Events were lost, and among them may be the one that a file is closed.
                Ok(event) if event.need_rescan() => lock(&shared_writers).clear(),
                Ok(event) if RecommendedWatcher::kind() == WatcherKind::Inotify => {
                    record(&event, &mut lock(&shared_writers));
                }
                Ok(_) | Err(_) => {}
            }
            shared_arrived.notify_one();
        };
        // Not the events of reading, which our own checks would cause.
        let kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
        let config = Config::default()
            .with_event_kinds(kinds)
            .with_follow_symlinks(false);
        Ok(Self {
            watcher: RecommendedWatcher::new(handle, config)?,
            writers,
            arrived,
        })
    }

    /// Subscribes to those of these real paths that it lacks, as it does one that was removed and made again.
    pub(super) fn subscribe(
        &mut self,
        folders: BTreeMap<PathBuf, RecursiveMode>,
    ) -> notify::Result<()> {
        let watched = self.watcher.watched_paths()?;
        for (folder, mode) in folders {
            if watched
                .iter()
                .any(|own| own.path == folder && own.recursive_mode == mode)
            {
                continue;
            }
            match self.watcher.watch(&folder, mode) {
                // It has gone in the meantime, which the next look sees.
                Err(_) if !folder.exists() => {}
                result => result?,
            }
        }
        Ok(())
    }

    pub(super) fn writer_of(&self, real_path: &Path) -> Writer {
        lock(&self.writers)
            .get(real_path)
            .copied()
            .unwrap_or_default()
    }

    /// Waits for an event, but no longer than `longest`.
    pub(super) fn wait(&self, longest: Duration) -> impl Future<Output = ()> + use<> {
        let arrived = self.arrived.clone();
        async move {
            let _ = tokio::time::timeout(longest, arrived.notified()).await;
            tokio::time::sleep(GATHER).await;
        }
    }
}

fn lock(writers: &Mutex<Writers>) -> MutexGuard<'_, Writers> {
    writers.lock().unwrap_or_else(PoisonError::into_inner)
}

fn record(event: &Event, writers: &mut Writers) {
    let Some(path) = event.paths.last() else {
        return;
    };
    let writer = match event.kind {
        EventKind::Create(CreateKind::File) => Writer::Created,
        EventKind::Modify(ModifyKind::Data(_)) => Writer::Writing,
        EventKind::Access(AccessKind::Close(AccessMode::Write)) => Writer::Finished,
        EventKind::Modify(ModifyKind::Name(RenameMode::To)) => Writer::Finished,
        // This follows `To` if the old name is known too. A file may be renamed while it is still open.
        EventKind::Modify(ModifyKind::Name(RenameMode::Both)) => {
            writers.remove(&event.paths[0]).unwrap_or(Writer::Finished)
        }
        EventKind::Remove(_) => {
            writers.remove(path);
            return;
        }
        _ => return,
    };
    writers.insert(path.clone(), writer);
}
