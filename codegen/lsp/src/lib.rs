//! The language server of `toolwright lsp`: the protocol, the open files and the projects.
//!
//! What a file means is for `toolwright_check::editor` to say. The crate is a part of toolwright with no stable interface.

mod build_script;
mod diagnostics;
mod discovery;
mod documents;
mod positions;
mod requests;
mod server;
mod transport;
mod workspace;

use std::io;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use self::server::Server;

/// Twice what a main thread has, on which a build checks files that are nested as deeply as they may be.
const STACK_BYTES: usize = 16 << 20;
/// How long a check may go on once the editor has gone.
const LAST_WAIT: Duration = Duration::from_secs(2);

/// Serves an editor on standard input and output until it exits. Gives whether it asked for a shutdown first.
///
/// The process is meant to end then: a check may still be running, and a throw-away server stops when its process ends.
pub fn serve() -> io::Result<bool> {
    let (incoming, received) = mpsc::channel();
    let (finish, finished) = mpsc::channel();
    thread::Builder::new()
        .name("toolwright-lsp".to_owned())
        .stack_size(STACK_BYTES)
        .spawn(move || finish.send(Server::new(io::stdout()).run(&received)))?;
    let was_shut_down = transport::read_all(&mut io::stdin().lock(), &incoming);
    drop(incoming);
    match finished.recv_timeout(LAST_WAIT) {
        Ok(Err(error)) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
        _ => was_shut_down,
    }
}
