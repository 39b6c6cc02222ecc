//! Ends a command on Ctrl-C or SIGTERM, and leaves no statement running on a server.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::sleep;
use toolwright::__private::stop_signal;

use crate::failure::{Failure, Outcome};

/// The time that dropped calls get to stop their statements.
const GRACE: Duration = Duration::from_millis(300);
/// After this the process ends by force: the work may be stuck, writing to a pipe that nobody reads.
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);

/// Does `work`, or drops it when a signal comes.
pub async fn until_signal(work: impl Future<Output = Outcome>) -> Outcome {
    until_signal_and(work, async {}.boxed()).await
}

/// Does `work` until a signal comes, and then keeps the process alive until `rest` is done.
pub async fn until_signal_and(
    work: impl Future<Output = Outcome>,
    rest: BoxFuture<'static, ()>,
) -> Outcome {
    let rest = rest.shared();
    let (_watcher, told) = watch(rest.clone())?;
    let code = tokio::select! {
        done = work => return done,
        Ok(code) = told => code,
    };
    rest.await;
    sleep(GRACE).await;
    Err(Failure::Signalled(code))
}

/// A task that tells a signal's exit code, waits for `rest`, and then ends the process unless it is dropped in time.
fn watch(
    rest: Shared<BoxFuture<'static, ()>>,
) -> Result<(JoinSet<()>, oneshot::Receiver<u8>), Failure> {
    let signal = stop_signal()
        .map_err(|error| Failure::fault(format_args!("cannot wait for signals: {error}")))?;
    let (tell, told) = oneshot::channel();
    let mut watcher = JoinSet::new();
    watcher.spawn(async move {
        let code = signal.await;
        let _ = tell.send(code);
        rest.await;
        sleep(EXIT_TIMEOUT).await;
        std::process::exit(code.into())
    });
    Ok((watcher, told))
}
