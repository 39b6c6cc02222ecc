//! The process's standard streams, kept for the protocol alone.

use std::io;

use tokio::io::{AsyncRead, AsyncWrite};
#[cfg(target_os = "linux")]
use tokio::net::unix::pipe::OpenOptions;

pub(super) type ProtocolInput = Box<dyn AsyncRead + Send + Unpin>;
pub(super) type ProtocolOutput = Box<dyn AsyncWrite + Send + Unpin>;

pub(super) fn input() -> ProtocolInput {
    // The executor polls a pipe itself, with no thread in between. Opening it anew keeps the
    // non-blocking flag from the other processes that hold it.
    #[cfg(target_os = "linux")]
    if is_unnamed_pipe(0)
        && let Ok(pipe) = OpenOptions::new().open_receiver("/proc/self/fd/0")
    {
        return Box::new(pipe);
    }
    Box::new(tokio::io::stdin())
}

/// A named pipe that is opened after its writer has left would never report its end.
#[cfg(target_os = "linux")]
fn is_unnamed_pipe(descriptor: u8) -> bool {
    std::fs::read_link(format!("/proc/self/fd/{descriptor}"))
        .is_ok_and(|target| target.to_string_lossy().starts_with("pipe:"))
}

/// While it lives, what the process writes to standard output goes to standard error.
pub(super) struct Diversion(#[cfg(unix)] std::os::fd::OwnedFd);

#[cfg(unix)]
pub(super) fn output() -> io::Result<(ProtocolOutput, Diversion)> {
    use std::os::fd::AsFd;

    let original = io::stdout().as_fd().try_clone_to_owned()?;
    let output: ProtocolOutput = Box::new(tokio::fs::File::from_std(original.try_clone()?.into()));
    #[cfg(target_os = "linux")]
    let output = match is_unnamed_pipe(1).then(|| OpenOptions::new().open_sender("/proc/self/fd/1"))
    {
        Some(Ok(pipe)) => Box::new(pipe),
        _ => output,
    };
    point_stdout_at(io::stderr().as_fd())?;
    Ok((output, Diversion(original)))
}

#[cfg(not(unix))]
pub(super) fn output() -> io::Result<(ProtocolOutput, Diversion)> {
    Ok((Box::new(tokio::io::stdout()), Diversion()))
}

#[cfg(unix)]
fn point_stdout_at(target: std::os::fd::BorrowedFd<'_>) -> io::Result<()> {
    use std::os::fd::AsRawFd;

    // SAFETY: `target` is open, and descriptor 1 is replaced in one step, so it is never closed.
    match unsafe { libc::dup2(target.as_raw_fd(), libc::STDOUT_FILENO) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

impl Diversion {
    /// Ends once nobody can read the protocol's output any more, which no write need show for a long time.
    pub(super) async fn reader_is_gone(&self) {
        while !self.is_closed() {
            tokio::time::sleep(std::time::Duration::from_millis(200)).await;
        }
    }

    #[cfg(unix)]
    fn is_closed(&self) -> bool {
        let mut output = libc::pollfd {
            fd: std::os::fd::AsRawFd::as_raw_fd(&self.0),
            events: 0,
            revents: 0,
        };
        // SAFETY: it is given one valid entry, and does not wait.
        unsafe { libc::poll(&raw mut output, 1, 0) };
        output.revents & (libc::POLLERR | libc::POLLHUP) != 0
    }

    #[cfg(not(unix))]
    fn is_closed(&self) -> bool {
        false
    }
}

#[cfg(unix)]
impl Drop for Diversion {
    fn drop(&mut self) {
        // Half a line that a tool printed may still be buffered.
        let _ = io::Write::flush(&mut io::stdout());
        let _ = point_stdout_at(std::os::fd::AsFd::as_fd(&self.0));
    }
}
