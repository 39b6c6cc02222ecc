//! Reads the files of documents, and keeps them between an editor's checks. To parse a large one takes longer than all else.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::Result;
use crate::input::overlay::Stamp;
use crate::input::tree::Lazy;
use crate::{Files, Span};

/// The largest file, in bytes.
const FILE_BYTES: u64 = 64 << 20;

/// The roots of files, each with the state in which the file was read. A clone shares them.
#[derive(Clone, Default)]
pub(crate) struct KeptDocuments(Rc<RefCell<HashMap<PathBuf, (Stamp, Lazy)>>>);

impl KeptDocuments {
    /// The root of the file, which is read only if it has changed.
    pub fn root(&self, path: &Path, named_at: &Span, files: &mut Files) -> Result<Lazy> {
        let stamp = files.stamp(path).cloned();
        if let Some((kept_stamp, root)) = self.0.borrow().get(path)
            && stamp.as_ref() == Some(kept_stamp)
        {
            return Ok(root.clone());
        }
        let root = Lazy::open(&files.source(path, FILE_BYTES, Some(named_at))?)?;
        if let Some(stamp) = stamp {
            self.0
                .borrow_mut()
                .insert(path.to_owned(), (stamp, root.clone()));
        }
        Ok(root)
    }

    /// A copy whose changes leave this one alone.
    pub fn fork(&self) -> Self {
        Self(Rc::new(RefCell::new(self.0.borrow().clone())))
    }

    /// Drops the files that a check has not looked at.
    pub fn retain_used(&self, files: &Files) {
        self.0
            .borrow_mut()
            .retain(|path, _| files.stamps().contains_key(path));
    }
}
