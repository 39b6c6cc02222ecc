//! MySQL's login, seen through a [tunnel](crate::sql::server::tunnel) that adds TLS in the middle of it.

use std::io;

use futures_util::future::try_join;
use sqlx::ConnectOptions;
use sqlx::mysql::{MySqlConnectOptions, MySqlConnection, MySqlSslMode};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::source::sql::server::tls::Tls;
use crate::source::sql::server::tunnel::{Address, Entrance, Stream, connect_tcp, relay};

/// The capability `CLIENT_SSL`, in the second byte of the flags.
const SSL: u8 = 0x08;
/// A request for TLS is the start of a login packet: its flags, a size, a character set and padding.
const SSL_REQUEST_BYTES: usize = 32;
/// No packet of a login is longer.
const LONGEST_PACKET: usize = 1 << 16;
/// The login answers the greeting, which is packet 0.
const LOGIN_SEQUENCE: u8 = 1;

struct Packet {
    sequence: u8,
    payload: Vec<u8>,
}

pub(super) async fn connect(
    host: &MySqlConnectOptions,
    tls: &Tls,
    server_name: &str,
    password: &str,
) -> sqlx::Result<MySqlConnection> {
    let mut server = match host.get_socket() {
        #[cfg(unix)]
        Some(socket) => Box::new(tokio::net::UnixStream::connect(socket).await?),
        _ => connect_tcp(host.get_host(), host.get_port()).await?,
    };
    let entrance = Entrance::open("").await?;
    let options = host
        .clone()
        .ssl_mode(MySqlSslMode::Disabled)
        .username(&entrance.ticket);
    let options = match &entrance.address {
        #[cfg(unix)]
        Address::Socket(socket) => options.socket(socket),
        Address::LoopbackPort(port) => options.host("127.0.0.1").port(*port),
    };
    let log_in = async {
        let greeting = read(&mut server).await?.payload;
        let (mut driver, login) = admit(entrance, &greeting, host.get_username()).await?;
        let server = if offers_tls(&greeting) {
            log_in_with_tls(&mut driver, server, login, tls, server_name, password).await?
        } else {
            let mut server = tls.upgrade(server, false, server_name).await?;
            send(&mut server, LOGIN_SEQUENCE, &login).await?;
            server
        };
        relay(driver, server);
        Ok(())
    };
    Ok(try_join(log_in, options.connect()).await?.1)
}

/// sqlx's connection, and its login packet with `user` in place of the ticket.
///
/// The server speaks first, so each peer gets the greeting, which the server sends to anyone in plain text.
/// If that is an error, sqlx reports it and sends nothing.
async fn admit(entrance: Entrance, greeting: &[u8], user: &str) -> io::Result<(Stream, Vec<u8>)> {
    let hear = |mut stream: Stream| async move {
        send(&mut stream, 0, greeting).await?;
        let login = read(&mut stream).await?;
        Ok((stream, login.payload))
    };
    entrance.admit(user, hear).await
}

fn offers_tls(greeting: &[u8]) -> bool {
    // The flags follow the version's text, a connection id, eight bytes of the nonce and a filler.
    let version_end = greeting
        .iter()
        .position(|byte| *byte == 0)
        .unwrap_or_default();
    greeting
        .get(version_end + 15)
        .is_some_and(|flags| flags & SSL != 0)
}

async fn log_in_with_tls(
    driver: &mut Stream,
    mut server: Stream,
    mut login: Vec<u8>,
    tls: &Tls,
    name: &str,
    password: &str,
) -> io::Result<Stream> {
    login[1] |= SSL;
    send(&mut server, LOGIN_SEQUENCE, &login[..SSL_REQUEST_BYTES]).await?;
    let mut server = tls.upgrade(server, true, name).await?;
    // sqlx numbers its later packets after the server's, so only this one is out of step.
    send(&mut server, LOGIN_SEQUENCE + 1, &login).await?;
    loop {
        let Packet { sequence, payload } = read(&mut server).await?;
        // Over TLS the server wants the password itself here, while sqlx, which sees no TLS, would ask for a key.
        if payload == [0x01, 0x04] || payload.starts_with(b"\xfesha256_password\0") {
            send(
                &mut server,
                sequence.wrapping_add(1),
                format!("{password}\0").as_bytes(),
            )
            .await?;
            continue;
        }
        send(driver, sequence, &payload).await?;
        match payload.first() {
            // Another method, which sqlx answers.
            Some(0xfe) => {
                let answer = read(driver).await?;
                send(&mut server, answer.sequence, &answer.payload).await?;
            }
            // The server knew the password's hash, and its verdict follows.
            Some(0x01) => {}
            _ => return Ok(server),
        }
    }
}

async fn read(stream: &mut Stream) -> io::Result<Packet> {
    let [low, middle, high, sequence] = stream.read_u32().await?.to_be_bytes();
    let length = u32::from_le_bytes([low, middle, high, 0]) as usize;
    if length > LONGEST_PACKET {
        return Err(io::Error::other(
            "the server does not speak MySQL's protocol",
        ));
    }
    let mut payload = vec![0; length];
    stream.read_exact(&mut payload).await?;
    Ok(Packet { sequence, payload })
}

async fn send(stream: &mut Stream, sequence: u8, payload: &[u8]) -> io::Result<()> {
    let [low, middle, high, _] = (payload.len() as u32).to_le_bytes();
    stream
        .write_all(&[&[low, middle, high, sequence], payload].concat())
        .await?;
    stream.flush().await
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::sql::server::tunnel::strangers_at;

    #[tokio::test]
    async fn on_loopback_only_the_login_with_the_ticket_is_admitted() {
        let entrance = Entrance::on_loopback().await.unwrap();
        let Address::LoopbackPort(port) = entrance.address else {
            unreachable!()
        };
        let strangers = strangers_at(&entrance, b"\x09\0\0\x01stranger\0").await;
        let mut ours = connect_tcp("127.0.0.1", port).await.unwrap();
        send(
            &mut ours,
            LOGIN_SEQUENCE,
            format!("flags {}\0hash", entrance.ticket).as_bytes(),
        )
        .await
        .unwrap();

        let (mut driver, login) = admit(entrance, b"hello", "ann").await.unwrap();
        assert_eq!(login, b"flags ann\0hash");
        send(&mut driver, 2, b"welcome").await.unwrap();
        for expected in ["hello", "welcome"] {
            assert_eq!(read(&mut ours).await.unwrap().payload, expected.as_bytes());
        }
        for mut stranger in strangers {
            let mut heard = Vec::new();
            let _closed_or_reset = stranger.read_to_end(&mut heard).await;
            assert!(b"\x05\0\0\0hello".starts_with(&heard), "{heard:?}");
        }
    }
}
