//! Where the audit's lines go: a file that may be rotated, or any writer.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(super) struct Sink {
    writer: Box<dyn Write + Send>,
    /// Set if `writer` is a file.
    file: Option<AuditFile>,
    /// Whether the last line may be unfinished, as after a crash or on a full disk.
    is_mid_line: bool,
}

struct AuditFile {
    path: PathBuf,
    /// `None` for a pipe or a device.
    on_disk: Option<Arc<File>>,
    /// Whether the path could not be opened again. The old file still takes the lines of the calls that end.
    is_outdated: bool,
}

impl Sink {
    pub fn of(writer: Box<dyn Write + Send>) -> Self {
        Self {
            writer,
            file: None,
            is_mid_line: false,
        }
    }

    pub fn open(path: &Path) -> io::Result<Self> {
        // The working directory may change before the file is opened again.
        let path = std::path::absolute(path)?;
        let mut options = OpenOptions::new();
        options.append(true).create(true);
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = Arc::new(options.open(&path)?);
        let is_on_disk = file.metadata()?.is_file();
        Ok(Self {
            is_mid_line: is_on_disk && last_byte(&path).is_ok_and(|last| last != b'\n'),
            file: Some(AuditFile {
                path,
                on_disk: is_on_disk.then(|| file.clone()),
                is_outdated: false,
            }),
            writer: Box::new(file),
        })
    }

    pub fn reopen(&mut self) -> io::Result<()> {
        if let Some(file) = &mut self.file {
            file.is_outdated = true;
            *self = Self::open(&file.path)?;
        }
        Ok(())
    }

    /// Opens the path again if the open file is one that nobody will read.
    pub fn require_current(&mut self) -> io::Result<()> {
        let is_lost = |file: &AuditFile| file.on_disk.as_deref().is_some_and(is_deleted);
        match &self.file {
            Some(file) if file.is_outdated || is_lost(file) => self.reopen(),
            _ => Ok(()),
        }
    }

    /// Writes `line`, which ends with a line break, in one piece. So several processes can append to one file.
    pub fn append(&mut self, line: &str) -> io::Result<()> {
        if self.is_mid_line {
            self.writer.write_all(b"\n")?;
            self.is_mid_line = false;
        }
        let mut rest = line.as_bytes();
        while !rest.is_empty() {
            match self.writer.write(rest) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(written) => rest = &rest[written..],
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => return Err(error),
            }
            self.is_mid_line = !rest.is_empty();
        }
        self.writer.flush()
    }

    /// The file, if its lines can be made to outlast a loss of power.
    pub fn file_on_disk(&self) -> Option<Arc<File>> {
        self.file.as_ref()?.on_disk.clone()
    }
}

/// It fails for an empty file.
fn last_byte(path: &Path) -> io::Result<u8> {
    let (mut file, mut last) = (File::open(path)?, [0]);
    file.seek(SeekFrom::End(-1))?;
    file.read_exact(&mut last)?;
    Ok(last[0])
}

#[cfg(unix)]
fn is_deleted(file: &File) -> bool {
    use std::os::unix::fs::MetadataExt;
    file.metadata().is_ok_and(|file| file.nlink() == 0)
}

#[cfg(not(unix))]
fn is_deleted(_: &File) -> bool {
    false
}
