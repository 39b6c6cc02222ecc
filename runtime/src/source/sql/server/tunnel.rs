//! Puts a connection of our own under sqlx, which can only open sockets itself.
//!
//! sqlx connects in plain text to an [`Entrance`] inside this process. We see the login through to the server,
//! and from then on a task copies bytes both ways. Only a URL that asks for what sqlx cannot do pays for this.
//!
//! Other processes can reach an entrance too, and would get to log in with our certificate. Not every system
//! tells whose a connection is. So sqlx is given a random ticket as one of its login's settings, and only the
//! connection whose first message has that ticket is let through, with the real setting in its place.

use std::io;
use std::pin::pin;

use futures_util::StreamExt;
use futures_util::future::{Either, select};
use futures_util::stream::FuturesUnordered;
use tokio::io::{AsyncRead, AsyncWrite, copy, split};
use tokio::net::{TcpListener, TcpStream};

use crate::core::task::erased;

pub trait Duplex: AsyncRead + AsyncWrite + Send + Sync + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Duplex for T {}

pub type Stream = Box<dyn Duplex>;

pub async fn connect_tcp(host: &str, port: u16) -> io::Result<Stream> {
    let stream = TcpStream::connect((host.trim_matches(['[', ']']), port)).await?;
    stream.set_nodelay(true)?;
    Ok(Box::new(stream))
}

/// Copies both ways until either side ends, and then closes the other.
pub fn relay(driver: Stream, server: Stream) {
    tokio::spawn(erased(async move {
        let ((mut from_driver, mut to_driver), (mut from_server, mut to_server)) =
            (split(driver), split(server));
        select(
            pin!(copy(&mut from_driver, &mut to_server)),
            pin!(copy(&mut from_server, &mut to_driver)),
        )
        .await;
    }));
}

/// Where sqlx finds an [`Entrance`].
pub enum Address {
    #[cfg(unix)]
    Socket(String),
    LoopbackPort(u16),
}

/// Takes one connection: the one that shows its ticket.
pub struct Entrance {
    pub address: Address,
    pub ticket: String,
    listener: Listener,
}

enum Listener {
    #[cfg(unix)]
    Socket(Socket),
    Loopback(TcpListener),
}

impl Entrance {
    /// At a Unix socket, which is quicker than loopback. `suffix` is what the driver appends to its address.
    #[cfg(unix)]
    pub async fn open(suffix: &str) -> io::Result<Self> {
        let (socket, address) = Socket::bind(suffix)?;
        Self::new(Listener::Socket(socket), Address::Socket(address))
    }

    #[cfg(not(unix))]
    pub async fn open(_suffix: &str) -> io::Result<Self> {
        Self::on_loopback().await
    }

    #[cfg_attr(
        unix,
        allow(dead_code, reason = "it is built on Unix so that it is tested there")
    )]
    pub async fn on_loopback() -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let port = listener.local_addr()?.port();
        Self::new(Listener::Loopback(listener), Address::LoopbackPort(port))
    }

    fn new(listener: Listener, address: Address) -> io::Result<Self> {
        #[allow(
            deprecated,
            reason = "the provider with post-quantum key exchange needs a long C build"
        )]
        let random = rustls::crypto::ring::default_provider().secure_random;
        let mut bytes = [0; 16];
        random
            .fill(&mut bytes)
            .map_err(|_| io::Error::other("the system gave no random bytes"))?;
        Ok(Self {
            address,
            ticket: format!("{:032x}", u128::from_be_bytes(bytes)),
            listener,
        })
    }

    /// sqlx's connection, and its first message with `setting` in place of the ticket. All others are closed.
    ///
    /// `hear` gets a connection to say its first message. They are heard side by side, so that a silent one holds nobody up.
    pub async fn admit<F>(
        self,
        setting: &str,
        hear: impl Fn(Stream) -> F,
    ) -> io::Result<(Stream, Vec<u8>)>
    where
        F: Future<Output = io::Result<(Stream, Vec<u8>)>>,
    {
        let ticket = self.ticket.as_bytes();
        let mut waiting = FuturesUnordered::new();
        loop {
            if waiting.is_empty() {
                waiting.push(hear(self.listener.accept().await?));
            }
            let heard = match select(waiting.next(), pin!(self.listener.accept())).await {
                Either::Left((heard, _)) => heard,
                Either::Right((accepted, _)) => {
                    waiting.push(hear(accepted?));
                    continue;
                }
            };
            if let Some(Ok((stream, message))) = heard
                && let Some(at) = message
                    .windows(ticket.len())
                    .position(|part| part == ticket)
            {
                return Ok((
                    stream,
                    [
                        &message[..at],
                        setting.as_bytes(),
                        &message[at + ticket.len()..],
                    ]
                    .concat(),
                ));
            }
        }
    }
}

impl Listener {
    async fn accept(&self) -> io::Result<Stream> {
        match self {
            #[cfg(unix)]
            Self::Socket(socket) => Ok(Box::new(socket.0.accept().await?.0)),
            Self::Loopback(listener) => {
                let (stream, _) = listener.accept().await?;
                // This fails for a peer that has left already, which must not end the wait for ours.
                let _ = stream.set_nodelay(true);
                Ok(Box::new(stream))
            }
        }
    }
}

/// A Unix socket that removes its file, if it has one.
#[cfg(unix)]
struct Socket(tokio::net::UnixListener);

#[cfg(unix)]
impl Socket {
    /// The socket, and its address without `suffix`.
    fn bind(suffix: &str) -> io::Result<(Self, String)> {
        let name = format!("toolwright-{:032x}", fastrand::u128(..));
        // Linux's abstract sockets need no writable folder, which a container may lack.
        let address = if cfg!(target_os = "linux") {
            format!("\0{name}")
        } else {
            format!("/tmp/{name}")
        };
        if !cfg!(target_os = "linux") && !suffix.is_empty() {
            std::fs::create_dir(&address)?;
        }
        Ok((
            Self(tokio::net::UnixListener::bind(format!(
                "{address}{suffix}"
            ))?),
            address,
        ))
    }
}

#[cfg(unix)]
impl Drop for Socket {
    fn drop(&mut self) {
        let address = self.0.local_addr();
        if let Some(path) = address
            .as_ref()
            .ok()
            .and_then(|address| address.as_pathname())
        {
            let _ = std::fs::remove_file(path);
            let _ = path
                .parent()
                .filter(|folder| folder.as_os_str() != "/tmp")
                .map(std::fs::remove_dir);
        }
    }
}

/// Two connections that get to a loopback entrance before sqlx does: one says nothing, and the other sends `login`.
#[cfg(test)]
pub async fn strangers_at(entrance: &Entrance, login: &[u8]) -> [TcpStream; 2] {
    use tokio::io::AsyncWriteExt;

    let Listener::Loopback(listener) = &entrance.listener else {
        panic!("it is not on loopback")
    };
    let address = listener.local_addr().unwrap();
    let (silent, mut eager) = (
        TcpStream::connect(address).await.unwrap(),
        TcpStream::connect(address).await.unwrap(),
    );
    eager.write_all(login).await.unwrap();
    [silent, eager]
}
