//! Binding an address, and serving on it until told to stop.

use std::future::pending;
use std::net::SocketAddr;
use std::time::Duration;
use std::{fmt, io};

use axum::Router;
use axum::http::{HeaderValue, header};
use axum::middleware::map_response;
use axum::response::Response;
use axum::routing::get;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::net::{TcpListener, TcpStream, lookup_host};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::HttpOptions;
use super::options::TOKEN_VARIABLE;
use super::signal::stop_signal;
use crate::{Error, ErrorKind, Registry, Result};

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
        let stop =
            stop_signal().map_err(|error| Error::failed(format_args!("cannot wait for signals: {error}")))?;
        Ok(Listener { stop: Box::pin(stop.map(drop)), ..listener })
    }

    /// Like [`bind`](Self::bind), but leaves signals alone: the server stops when `stop` is done.
    pub async fn bind_until(
        mut self,
        address: &str,
        stop: impl Future<Output = ()> + Send + 'static,
    ) -> Result<Listener> {
        self.check_allowed()?;
        let (host, port) = address.rsplit_once(':').unwrap_or(("", address));
        let host = if host.is_empty() { "127.0.0.1" } else { host };
        let port: u16 = port.parse().map_err(|_| {
            Error::invalid_arguments(format_args!(
                "`{address}` is no address; write `127.0.0.1:8080`, or `8080`"
            ))
        })?;
        let failed = |error| Error::unavailable(format_args!("cannot listen on `{address}`: {error}"));
        let found: Vec<_> =
            lookup_host((host.trim_matches(['[', ']']), port)).await.map_err(failed)?.collect();
        self.any_address = found.iter().any(|address| !address.ip().is_loopback());
        if self.any_address && self.token.is_none() && !self.unauthenticated {
            return Err(Error::denied(format_args!(
                "`{address}` is no loopback address, so anyone who reaches it could call the tools. Set \
                 {TOKEN_VARIABLE}, or `--allow-unauthenticated` if something else keeps them out"
            )));
        }
        let socket = TcpListener::bind(&*found).await.map_err(failed)?;
        let address = socket.local_addr().map_err(failed)?;
        Ok(Listener { socket, address, options: self.allow_host(host), stop: Box::pin(stop) })
    }
}

impl Listener {
    /// The address that was bound.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves `routes` behind [`HttpOptions::guard`], and `/healthz` to anyone, until the last call has finished.
    pub(crate) async fn serve(self, routes: Router, registry: &Registry) -> Result<()> {
        let Self { socket, address, options, stop } = self;
        let closing = CancellationToken::new();
        let last_reply = closing.clone();
        let last_reply = map_response(move |mut response: Response| {
            if last_reply.is_cancelled() {
                response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
            }
            async { response }
        });
        let app = options.guard(routes, registry).route("/healthz", get(async || "ok\n")).layer(last_reply);

        let door = Door { socket: Some(socket), address, waiting: Vec::new(), closing: closing.clone() };
        let lingered = closing.clone();
        let serving = axum::serve(door, app).with_graceful_shutdown(async move {
            lingered.cancelled().await;
            sleep(LINGER).await;
        });
        let overdue = async {
            stop.await;
            closing.cancel();
            sleep(LINGER.saturating_add(options.grace)).await;
        };
        // Dropping this future lets the open connections end too.
        let _close = closing.clone().drop_guard();
        tokio::select! {
            served = serving => served.map_err(Error::failed),
            () = overdue => Err(Error::new(
                ErrorKind::Timeout,
                format_args!("calls were still running {:?} after the server was told to stop", options.grace),
            )),
        }
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Listener").field(&self.address).finish()
    }
}

/// A port that, when it closes, still lets in the connections that the system has already accepted.
struct Door {
    socket: Option<TcpListener>,
    address: SocketAddr,
    waiting: Vec<(TcpStream, SocketAddr)>,
    closing: CancellationToken,
}

impl Door {
    fn close(&mut self) {
        let Some(Ok(socket)) = self.socket.take().map(TcpListener::into_std) else { return };
        // Bounded, so that a flood cannot keep the port open.
        let accepted = std::iter::from_fn(|| socket.accept().ok()).take(4096);
        self.waiting.extend(accepted.filter_map(|(stream, peer)| {
            stream.set_nonblocking(true).ok()?;
            Some((TcpStream::from_std(stream).ok()?, peer))
        }));
    }
}

impl axum::serve::Listener for Door {
    type Io = TcpStream;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (TcpStream, SocketAddr) {
        if let Some(socket) = &mut self.socket {
            match self.closing.run_until_cancelled(axum::serve::Listener::accept(socket)).await {
                Some(connection) => self.waiting.push(connection),
                None => self.close(),
            }
        }
        let Some((stream, peer)) = self.waiting.pop() else { return pending().await };
        // A streamed answer is many small writes.
        let _ = stream.set_nodelay(true);
        (stream, peer)
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        Ok(self.address)
    }
}
