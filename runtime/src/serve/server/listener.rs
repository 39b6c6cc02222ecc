//! Binding an address, and serving on it until told to stop.

use std::fmt;
use std::future::pending;
use std::io::ErrorKind::{ConnectionAborted, ConnectionReset};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::net::{TcpListener, TcpStream, lookup_host};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::connection::App;
use super::signal::stop_signal;
use super::{HttpOptions, connection};
use crate::core::claims::TOKEN_VARIABLE;
use crate::serve::runs::Runs;
use crate::{Error, ErrorKind, Result};

/// How long an open connection may still bring a request after the port has closed. A proxy
/// sends a refused connection's request elsewhere, but cannot know that one it wrote was never read.
const LINGER: Duration = Duration::from_millis(250);

/// A bound address with its [`HttpOptions`], ready to be served.
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    options: HttpOptions,
    stop: BoxFuture<'static, ()>,
}

impl HttpOptions {
    /// Binds `host:port`, or a bare port on 127.0.0.1; with port 0 the system picks one. An address
    /// other than loopback needs a token or [`allow_unauthenticated`](Self::allow_unauthenticated).
    ///
    /// From now on SIGTERM and Ctrl-C do not end the process: they make the server finish its running calls and return.
    pub async fn bind(self, address: &str) -> Result<Listener> {
        let listener = self.bind_until(address, pending()).await?;
        let stop = stop_signal()
            .map_err(|error| Error::failed(format_args!("cannot wait for signals: {error}")))?;
        Ok(Listener {
            stop: Box::pin(stop.map(drop)),
            ..listener
        })
    }

    /// Like [`bind`](Self::bind), but leaves signals alone: the server stops when `stop` is done.
    pub async fn bind_until(
        mut self,
        address: &str,
        stop: impl Future<Output = ()> + Send + 'static,
    ) -> Result<Listener> {
        self.check_token()?;
        self.check_allowed()?;
        let (host, port) = address.rsplit_once(':').unwrap_or(("", address));
        let host = if host.is_empty() { "127.0.0.1" } else { host };
        let port: u16 = port.parse().map_err(|_| {
            Error::invalid_arguments(format_args!(
                "`{address}` is no address; write `127.0.0.1:8080`, or `8080`"
            ))
        })?;
        let failed =
            |error| Error::unavailable(format_args!("cannot listen on `{address}`: {error}"));
        let found: Vec<_> = lookup_host((host.trim_matches(['[', ']']), port))
            .await
            .map_err(failed)?
            .collect();
        self.any_address = found.iter().any(|address| !address.ip().is_loopback());
        if self.any_address && self.token.is_none() && !self.has_issuer() && !self.unauthenticated {
            return Err(Error::denied(format_args!(
                "`{address}` is no loopback address, so anyone who reaches it could call the tools. Set \
                 {TOKEN_VARIABLE} or `--oauth-issuer`, or `--allow-unauthenticated` if something else keeps them out"
            )));
        }
        let socket = TcpListener::bind(&*found).await.map_err(failed)?;
        let address = socket.local_addr().map_err(failed)?;
        Ok(Listener {
            socket,
            address,
            options: self.allow_host(host),
            stop: Box::pin(stop),
        })
    }
}

impl Listener {
    /// The address that was bound.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves what `routes` makes, and `/healthz` to anyone, until the last call and the last of `runs` have finished.
    /// `routes` gets a token that is cancelled once the server is told to stop.
    pub(crate) async fn serve(
        self,
        runs: Runs,
        routes: impl FnOnce(&HttpOptions, CancellationToken) -> Router,
    ) -> Result<()> {
        let Self {
            socket,
            options,
            mut stop,
            ..
        } = self;
        let closing = CancellationToken::new();
        let _closed = closing.clone().drop_guard();
        let router = routes(&options, closing.clone()).route("/healthz", get(async || "ok\n"));
        let app = Arc::new(App::new(router));

        let (connections, end) = (TaskTracker::new(), CancellationToken::new());
        // Dropping this future lets the open connections end too.
        let _end = end.clone().drop_guard();
        // When file descriptors run out, this token alone is cancelled. That closes the open connections once they are idle.
        let mut end_these = end.child_token();
        loop {
            let accepted = tokio::select! {
                accepted = socket.accept() => accepted,
                () = &mut stop => break,
            };
            match accepted {
                Ok((stream, _)) => connection::spawn(&connections, stream, &app, &end_these),
                // The client gave up before it was accepted.
                Err(error) if matches!(error.kind(), ConnectionAborted | ConnectionReset) => {}
                Err(error) => {
                    tracing::warn!(
                        "cannot accept a connection, so the idle ones are closed: {error}"
                    );
                    std::mem::replace(&mut end_these, end.child_token()).cancel();
                    sleep(LINGER).await;
                }
            }
        }

        app.close();
        closing.cancel();
        for stream in close(socket) {
            connection::spawn(&connections, stream, &app, &end);
        }
        connections.close();
        let _ = timeout(LINGER, connections.wait()).await;
        end.cancel();
        // This ends the calls that are held for an answer, which can no longer come.
        drop(app);
        let (grace, began) = (options.grace, Instant::now());
        if timeout(grace, connections.wait()).await.is_ok()
            && runs.finish(grace.saturating_sub(began.elapsed())).await
        {
            return Ok(());
        }
        Err(Error::new(
            ErrorKind::Timeout,
            format_args!("calls were still running {grace:?} after the server was told to stop"),
        ))
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Listener").field(&self.address).finish()
    }
}

/// Closes the port, and gives the connections that the system had already accepted.
fn close(socket: TcpListener) -> Vec<TcpStream> {
    let Ok(socket) = socket.into_std() else {
        return Vec::new();
    };
    let mut streams = Vec::new();
    // The loop is bounded, so that a flood of connections cannot keep the port open.
    for _ in 0..4096 {
        let Ok((stream, _)) = socket.accept() else {
            break;
        };
        if stream.set_nonblocking(true).is_ok()
            && let Ok(stream) = TcpStream::from_std(stream)
        {
            streams.push(stream);
        }
    }
    streams
}
