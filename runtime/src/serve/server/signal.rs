//! Ctrl-C and SIGTERM.

use std::io;

/// Catches both from now on. The future waits for one, and gives the exit code by which shells report it.
#[cfg(unix)]
pub fn stop_signal() -> io::Result<impl Future<Output = u8>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
    );
    Ok(async move {
        tokio::select! { _ = interrupt.recv() => 130, _ = terminate.recv() => 143 }
    })
}

/// Catches Ctrl-C from now on. The future waits for it, and gives the exit code by which shells report it.
#[cfg(windows)]
pub fn stop_signal() -> io::Result<impl Future<Output = u8>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
        130
    })
}
