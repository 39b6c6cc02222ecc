//! One HTTP connection, which a client that has stalled cannot keep for ever.
//!
//! hyper's own time limit on a request's head also closes idle connections, just when a proxy may be reusing one.

use std::convert::Infallible;
use std::io;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use axum::http::{HeaderValue, header};
use axum::response::Response;
use futures_util::FutureExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// The time that a client has to send the head of a request that it has begun, or of its first.
const HEAD_TIME: Duration = Duration::from_secs(10);
/// How long a client may take nothing of a reply, which holds memory meanwhile.
const STALL_TIME: Duration = Duration::from_secs(30);
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// What all connections of a listener serve.
pub(super) struct App {
    router: TowerToHyperService<Router>,
    is_closing: AtomicBool,
}

impl App {
    pub fn new(router: Router) -> Self {
        Self {
            // This turns each handler into a service now, which axum would otherwise do for every request.
            router: TowerToHyperService::new(router.with_state(())),
            is_closing: AtomicBool::new(false),
        }
    }

    /// From now on, each response tells its client to send no further request on that connection.
    pub fn close(&self) {
        self.is_closing.store(true, Ordering::Relaxed);
    }

    async fn answer(&self, request: Request<Incoming>) -> Response {
        let Ok(mut response) = self.router.call(request).await;
        if self.is_closing.load(Ordering::Relaxed) {
            response
                .headers_mut()
                .insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }
}

#[derive(Clone, Copy)]
enum Phase {
    AwaitingHead {
        since: Instant,
    },
    Handling,
    /// The reply has at least begun, and no byte of another request has come.
    Answered,
}

struct Activity {
    phase: Phase,
    write_stalled_since: Option<Instant>,
}

#[derive(Clone)]
struct SharedActivity(Arc<Mutex<Activity>>);

impl SharedActivity {
    fn get(&self) -> MutexGuard<'_, Activity> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Activity {
    /// Whether the client has stalled. Once the connection `is_ending`, a head that is not whole is not waited for.
    fn is_overdue(&self, is_ending: bool) -> bool {
        match (self.write_stalled_since, self.phase) {
            (Some(since), _) => since.elapsed() > STALL_TIME,
            (None, Phase::AwaitingHead { since }) => is_ending || since.elapsed() > HEAD_TIME,
            (None, Phase::Handling | Phase::Answered) => false,
        }
    }
}

/// Not async, so that hyper is compiled in this crate, and not in each that awaits a server.
pub(super) fn spawn(
    tasks: &TaskTracker,
    stream: TcpStream,
    app: &Arc<App>,
    end: &CancellationToken,
) {
    tasks.spawn(serve(stream, app.clone(), end.clone()));
}

/// Serves requests until the client leaves or stalls, or until the running one is answered after `end`.
async fn serve(stream: TcpStream, app: Arc<App>, end: CancellationToken) {
    // A streamed answer is many small writes.
    let _ = stream.set_nodelay(true);
    let phase = Phase::AwaitingHead {
        since: Instant::now(),
    };
    let activity = SharedActivity(Arc::new(Mutex::new(Activity {
        phase,
        write_stalled_since: None,
    })));
    let service = service_fn(|request| {
        activity.get().phase = Phase::Handling;
        app.answer(request).map(|response| {
            activity.get().phase = Phase::Answered;
            Ok::<_, Infallible>(response)
        })
    });
    let stream = TokioIo::new(WatchedSocket {
        stream,
        activity: activity.clone(),
    });
    let mut connection = pin!(http1::Builder::new().serve_connection(stream, service));
    let mut is_ending = false;
    while !activity.get().is_overdue(is_ending) {
        tokio::select! {
            biased;
            _ = connection.as_mut() => return,
            () = end.cancelled(), if !is_ending => {
                is_ending = true;
                connection.as_mut().graceful_shutdown();
            }
            () = sleep(LOOK_EVERY) => {}
        }
    }
    tracing::debug!("closed a connection whose client had stalled");
}

/// A socket that notes when a request begins, and when a write cannot go on.
struct WatchedSocket {
    stream: TcpStream,
    activity: SharedActivity,
}

impl WatchedSocket {
    fn note_write(&self, written: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        let since = &mut self.activity.get().write_stalled_since;
        *since = written
            .is_pending()
            .then(|| since.unwrap_or_else(Instant::now));
        written
    }
}

impl AsyncRead for WatchedSocket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let read = Pin::new(&mut self.stream).poll_read(cx, buffer);
        if read.is_ready()
            && let phase @ Phase::Answered = &mut self.activity.get().phase
        {
            *phase = Phase::AwaitingHead {
                since: Instant::now(),
            };
        }
        read
    }
}

impl AsyncWrite for WatchedSocket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write(cx, bytes);
        self.note_write(written)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write_vectored(cx, slices);
        self.note_write(written)
    }

    /// Without this, hyper would copy a reply into a buffer of its own, where no budget counts it.
    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
