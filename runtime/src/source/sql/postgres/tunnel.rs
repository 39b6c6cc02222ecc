//! PostgreSQL's login, seen through a [tunnel](crate::sql::server::tunnel): its TLS, and `require_auth`.

use std::io;

use futures_util::future::try_join;
use sqlx::ConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgConnection, PgSslMode};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::connect::Host;
use crate::source::sql::server::tls::Level;
use crate::source::sql::server::tunnel::{Address, Entrance, Stream, connect_tcp, relay};

/// The values of `require_auth`.
pub(super) const AUTHENTICATION_METHODS: [&str; 7] = [
    "password",
    "md5",
    "gss",
    "sspi",
    "scram-sha-256",
    "oauth",
    "none",
];

/// The length and the code of the message that asks for TLS.
const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 4, 210, 22, 47];
/// No message of a login is longer.
const LONGEST_MESSAGE: usize = 1 << 16;

pub(super) async fn connect(
    host: &Host,
    options: &PgConnectOptions,
    allowed: Option<&[&str]>,
) -> sqlx::Result<PgConnection> {
    let server = connect_to_server(host).await?;
    let entrance = Entrance::open(&format!("/.s.PGSQL.{}", options.get_port())).await?;
    connect_through(entrance, server, options, allowed).await
}

async fn connect_through(
    entrance: Entrance,
    mut server: Stream,
    options: &PgConnectOptions,
    allowed: Option<&[&str]>,
) -> sqlx::Result<PgConnection> {
    // The ticket stands in for the application's name, since the user's goes into an MD5 login's hash.
    let application = options.get_application_name().unwrap_or_default();
    let options = options
        .clone()
        .ssl_mode(PgSslMode::Disable)
        .application_name(&entrance.ticket);
    let options = match &entrance.address {
        #[cfg(unix)]
        Address::Socket(folder) => options.socket(folder),
        Address::LoopbackPort(port) => options
            .host("127.0.0.1")
            .hostaddr([127, 0, 0, 1])
            .port(*port),
    };
    let hear = |mut stream: Stream| async move {
        let startup = read_message(&mut stream, 0).await?;
        Ok((stream, startup))
    };
    let log_in = async {
        let (mut driver, mut startup) = entrance.admit(application, hear).await?;
        let length = startup.len() as u32;
        startup[..4].copy_from_slice(&length.to_be_bytes());
        send(&mut server, &startup).await?;
        if let Some(allowed) = allowed {
            watch_login(&mut driver, &mut server, allowed).await?;
        }
        relay(driver, server);
        Ok(())
    };
    Ok(try_join(log_in, options.connect()).await?.1)
}

async fn connect_to_server(host: &Host) -> io::Result<Stream> {
    let (name, port) = (host.options.get_host(), host.options.get_port());
    #[cfg(unix)]
    if let Some(folder) = host.socket() {
        return Ok(Box::new(
            tokio::net::UnixStream::connect(format!("{folder}/.s.PGSQL.{port}")).await?,
        ));
    }
    let mut server = connect_tcp(host.address.as_deref().unwrap_or(name), port).await?;
    if host.tls.level == Level::Off {
        return Ok(server);
    }
    server.write_all(&SSL_REQUEST).await?;
    let agreed = server.read_u8().await? == b'S';
    host.tls.upgrade(server, agreed, name).await
}

/// Passes the rest of the login on, but stops before sqlx would answer a request for a method that is not `allowed`.
async fn watch_login(
    driver: &mut Stream,
    server: &mut Stream,
    allowed: &[&str],
) -> sqlx::Result<()> {
    let mut method = "none";
    loop {
        let message = read_message(server, 1).await?;
        let code = match message[..] {
            [b'R', _, _, _, _, a, b, c, d, ..] => u32::from_be_bytes([a, b, c, d]),
            // An error, which sqlx reports.
            [b'E', ..] => return Ok(send(driver, &message).await?),
            _ => return Err(sqlx::Error::Protocol("the server skipped the login".into())),
        };
        method = match code {
            // Success, and the further steps of SCRAM.
            0 | 11 | 12 => method,
            3 => "password",
            5 => "md5",
            10 => "scram-sha-256",
            _ => "another",
        };
        if !allowed.contains(&method) {
            let fault = format!(
                "the server's authentication is `{method}`, which `require_auth` rules out"
            );
            return Err(sqlx::Error::Configuration(fault.into()));
        }
        send(driver, &message).await?;
        match code {
            0 => return Ok(()),
            // The last step of SCRAM has no answer.
            12 => {}
            _ => send(server, &read_message(driver, 1).await?).await?,
        }
    }
}

/// A message: `tag_bytes` for its type, its length with those four bytes, and the rest.
async fn read_message(stream: &mut Stream, tag_bytes: usize) -> io::Result<Vec<u8>> {
    let mut message = vec![0; tag_bytes];
    stream.read_exact(&mut message).await?;
    let length = stream.read_u32().await?;
    if !(4..=LONGEST_MESSAGE).contains(&(length as usize)) {
        return Err(io::Error::other(
            "the server does not speak PostgreSQL's protocol",
        ));
    }
    message.extend(length.to_be_bytes());
    message.resize(tag_bytes + length as usize, 0);
    stream.read_exact(&mut message[tag_bytes + 4..]).await?;
    Ok(message)
}

async fn send(stream: &mut Stream, message: &[u8]) -> io::Result<()> {
    stream.write_all(message).await?;
    stream.flush().await
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::sql::server::tunnel::strangers_at;

    #[tokio::test]
    async fn on_loopback_only_our_own_login_reaches_the_server() {
        let entrance = Entrance::on_loopback().await.unwrap();
        let ticket = entrance.ticket.clone();
        let strangers = strangers_at(&entrance, b"\0\0\0\x17\0\x03\0\0user\0stranger\0\0").await;
        let (ours, theirs) = tokio::io::duplex(4096);
        let mut server: Stream = Box::new(theirs);
        let serve = async {
            let startup = read_message(&mut server, 0).await.unwrap();
            // The login has succeeded, and the server is ready.
            send(&mut server, b"R\0\0\0\x08\0\0\0\0Z\0\0\0\x05I")
                .await
                .unwrap();
            String::from_utf8_lossy(&startup).into_owned()
        };
        let options = PgConnectOptions::new_without_pgpass()
            .username("ann")
            .application_name("shop");
        let (connected, startup) = tokio::join!(
            connect_through(entrance, Box::new(ours), &options, None),
            serve
        );
        connected.unwrap();
        assert!(
            startup.contains("user\0ann\0") && startup.contains("application_name\0shop\0"),
            "{startup:?}"
        );
        assert!(
            !startup.contains(&ticket) && startup.ends_with("\0\0"),
            "{startup:?}"
        );
        for mut stranger in strangers {
            let mut heard = Vec::new();
            let _closed_or_reset = stranger.read_to_end(&mut heard).await;
            assert_eq!(heard, b"");
        }
    }
}
