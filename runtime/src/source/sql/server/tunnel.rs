//! Puts a connection of our own under sqlx, which can only open sockets itself.
//!
//! sqlx connects in plain text to an [`Entrance`] inside this process. We see the login through to the server,
//! and from then on a task copies bytes both ways. Only a URL that asks for what sqlx cannot do pays for this.

use std::io;
use std::pin::pin;

use futures_util::future::select;
use tokio::io::{AsyncRead, AsyncWrite, copy, split};
use tokio::net::TcpStream;

use crate::core::task::erased;

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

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
        select(pin!(copy(&mut from_driver, &mut to_server)), pin!(copy(&mut from_server, &mut to_driver)))
            .await;
    }));
}

/// Where sqlx finds an [`Entrance`].
pub enum Address {
    #[cfg_attr(not(unix), expect(dead_code))]
    Socket(String),
    #[cfg_attr(unix, expect(dead_code))]
    LoopbackPort(u16),
}

/// Takes one connection.
pub struct Entrance {
    #[cfg(unix)]
    listener: tokio::net::UnixListener,
    #[cfg(not(unix))]
    listener: tokio::net::TcpListener,
}

#[cfg(unix)]
impl Entrance {
    /// `suffix` is what the driver appends to the address of a socket.
    pub async fn open(suffix: &str) -> io::Result<(Self, Address)> {
        let name = format!("toolwright-{:032x}", fastrand::u128(..));
        // Linux's abstract sockets need no writable folder, which a container may lack.
        let address = if cfg!(target_os = "linux") { format!("\0{name}") } else { format!("/tmp/{name}") };
        let path = format!("{address}{suffix}");
        if !cfg!(target_os = "linux") && !suffix.is_empty() {
            std::fs::create_dir(&address)?;
        }
        Ok((Self { listener: tokio::net::UnixListener::bind(path)? }, Address::Socket(address)))
    }

    pub async fn accept(self) -> io::Result<Stream> {
        loop {
            let (stream, _) = self.listener.accept().await?;
            // Another process would get to log in with our certificate.
            if stream.peer_cred()?.pid() == i32::try_from(std::process::id()).ok() {
                return Ok(Box::new(stream));
            }
        }
    }
}

#[cfg(unix)]
impl Drop for Entrance {
    fn drop(&mut self) {
        let address = self.listener.local_addr();
        if let Some(path) = address.as_ref().ok().and_then(|address| address.as_pathname()) {
            let _ = std::fs::remove_file(path);
            let _ = path.parent().filter(|folder| folder.as_os_str() != "/tmp").map(std::fs::remove_dir);
        }
    }
}

#[cfg(not(unix))]
impl Entrance {
    pub async fn open(_suffix: &str) -> io::Result<(Self, Address)> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let address = Address::LoopbackPort(listener.local_addr()?.port());
        Ok((Self { listener }, address))
    }

    pub async fn accept(self) -> io::Result<Stream> {
        let (stream, _) = self.listener.accept().await?;
        stream.set_nodelay(true)?;
        Ok(Box::new(stream))
    }
}
