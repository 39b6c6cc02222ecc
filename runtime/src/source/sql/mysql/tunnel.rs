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
    let server = match host.get_socket() {
        #[cfg(unix)]
        Some(socket) => Box::new(tokio::net::UnixStream::connect(socket).await?),
        _ => connect_tcp(host.get_host(), host.get_port()).await?,
    };
    let (entrance, address) = Entrance::open("").await?;
    let options = host.clone().ssl_mode(MySqlSslMode::Disabled);
    let options = match address {
        Address::Socket(socket) => options.socket(socket),
        Address::LoopbackPort(port) => options.host("127.0.0.1").port(port),
    };
    let log_in = async {
        let mut driver = entrance.accept().await?;
        let server = log_in(&mut driver, server, tls, server_name, password).await?;
        relay(driver, server);
        Ok(())
    };
    Ok(try_join(log_in, options.connect()).await?.1)
}

async fn log_in(
    driver: &mut Stream,
    mut server: Stream,
    tls: &Tls,
    name: &str,
    password: &str,
) -> io::Result<Stream> {
    let greeting = read(&mut server).await?;
    send(driver, greeting.sequence, &greeting.payload).await?;
    // After a greeting that is an error, sqlx reports it and sends nothing.
    if greeting.payload.first() == Some(&0xff) {
        return Ok(server);
    }
    // The flags follow the version's text, a connection id, eight bytes of the nonce and a filler.
    let version_end = greeting.payload.iter().position(|byte| *byte == 0).unwrap_or_default();
    if greeting.payload.get(version_end + 15).is_none_or(|flags| flags & SSL == 0) {
        return tls.upgrade(server, false, name).await;
    }
    let Packet { sequence, payload: mut login } = read(driver).await?;
    login[1] |= SSL;
    send(&mut server, sequence, &login[..SSL_REQUEST_BYTES]).await?;
    let mut server = tls.upgrade(server, true, name).await?;
    // sqlx numbers its later packets after the server's, so only this one is out of step.
    send(&mut server, sequence + 1, &login).await?;
    loop {
        let Packet { sequence, payload } = read(&mut server).await?;
        // Over TLS the server wants the password itself here, while sqlx, which sees no TLS, would ask for a key.
        if payload == [0x01, 0x04] || payload.starts_with(b"\xfesha256_password\0") {
            send(&mut server, sequence.wrapping_add(1), format!("{password}\0").as_bytes()).await?;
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
    let mut payload = vec![0; u32::from_le_bytes([low, middle, high, 0]) as usize];
    stream.read_exact(&mut payload).await?;
    Ok(Packet { sequence, payload })
}

async fn send(stream: &mut Stream, sequence: u8, payload: &[u8]) -> io::Result<()> {
    let [low, middle, high, _] = (payload.len() as u32).to_le_bytes();
    stream.write_all(&[&[low, middle, high, sequence], payload].concat()).await?;
    stream.flush().await
}
