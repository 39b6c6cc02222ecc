//! Requests through a SOCKS proxy.

use std::io;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use toolwright_tests::folder::run;
use toolwright_tests::server::{Reply, Server};

use crate::folder;

/// Bytes that have their length before them.
async fn counted(client: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; client.read_u8().await?.into()];
    client.read_exact(&mut bytes).await?;
    Ok(bytes)
}

/// Serves one client as RFC 1928 and RFC 1929 say, but joins it to `server` whichever host it names.
/// Gives its login and that host.
async fn serve_socks5(listener: TcpListener, server: std::net::SocketAddr) -> io::Result<String> {
    const WITH_PASSWORD: u8 = 2;
    const DOMAIN: u8 = 3;
    let (mut client, _) = listener.accept().await?;
    let mut seen = Vec::new();
    assert_eq!(client.read_u8().await?, 5);
    if counted(&mut client).await?.contains(&WITH_PASSWORD) {
        client.write_all(&[5, WITH_PASSWORD]).await?;
        client.read_u8().await?;
        seen = [
            counted(&mut client).await?,
            b":".into(),
            counted(&mut client).await?,
            b"@".into(),
        ]
        .concat();
        client.write_all(&[1, 0]).await?;
    } else {
        client.write_all(&[5, 0]).await?;
    }
    let [.., kind] = client.read_u32().await?.to_be_bytes();
    if kind == DOMAIN {
        seen.extend(counted(&mut client).await?);
    } else {
        seen.extend(
            std::net::Ipv4Addr::from(client.read_u32().await?)
                .to_string()
                .bytes(),
        );
    }
    client.read_u16().await?;
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
    // The command may leave with a reset.
    let _ =
        tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(server).await?).await;
    Ok(String::from_utf8_lossy(&seen).into_owned())
}

#[tokio::test]
async fn all_proxy_can_name_a_socks_server() {
    let server = Server::start(|_| Reply::text("reached"));
    for (scheme, login, host) in [
        ("socks5", "", "127.0.0.1"),
        ("socks5h", "me:word@", "localhost"),
    ] {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let proxy = format!("{scheme}://{login}{}", listener.local_addr().unwrap());
        let serving = tokio::spawn(serve_socks5(listener, server.address()));
        let folder = folder(&format!("url: 'http://{host}:{}'", server.address().port()));
        let calling = tokio::task::spawn_blocking(move || {
            let mut command = folder.command(env!("CARGO_BIN_EXE_toolwright-under-test"));
            for name in ["HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy"] {
                command.env_remove(name);
            }
            run(command.args(["tools", "call", "t"]).env("ALL_PROXY", proxy))
        });
        assert_eq!(calling.await.unwrap().json(), "reached");
        let seen = tokio::time::timeout(std::time::Duration::from_secs(60), serving).await;
        assert_eq!(
            seen.expect("the proxy was passed by").unwrap().unwrap(),
            format!("{login}{host}")
        );
    }
}

#[test]
fn a_proxy_that_cannot_be_used_is_not_passed_by() {
    let server = Server::start(|_| Reply::text("reached"));
    let folder = folder(&format!("url: '{}'", server.url()));
    for proxy in [
        "socks://me:word@127.0.0.1:1",
        "SOCKS5://me:word@127.0.0.1:1",
    ] {
        let mut command = folder.command(env!("CARGO_BIN_EXE_toolwright-under-test"));
        for name in ["HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy"] {
            command.env_remove(name);
        }
        let ran = run(command.args(["tools", "call", "t"]).env("ALL_PROXY", proxy));
        assert!(
            ran.stderr.contains("`ALL_PROXY` names no proxy") && !ran.stderr.contains("word"),
            "{ran:?}"
        );
    }
    assert!(server.requests().is_empty());
}
