//! Clients that send half a request, or do not read their replies.

#![cfg(target_os = "linux")]

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;
use toolwright_tests::folder::Folder;

use crate::peer::{Listening, STOCK, TIMEOUT, answer, app, call, post};

fn half_a_head(server: &Listening) -> TcpStream {
    let mut client = TcpStream::connect(server.address()).unwrap();
    client
        .write_all(b"POST /mcp HTTP/1.1\r\nHost: loc")
        .unwrap();
    client
}

#[test]
fn half_a_request_head_times_out() {
    let server = Listening::start(&mut app());
    let mut client = half_a_head(&server);
    client.set_read_timeout(Some(TIMEOUT)).unwrap();
    assert_eq!(client.read(&mut [0]).unwrap(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn half_a_request_head_is_no_running_call() {
    let mut server = Listening::start(app().args(["--grace", "3"]));
    let _client = half_a_head(&server);
    // Connections are accepted in order, so the server has the first once it answers on a second.
    answer(post(&server.url, &call(1, "score", json!({})))).await;
    server.process.terminate();
    assert_eq!(server.process.exit_code(), Some(0));
}

#[test]
fn replies_that_nobody_reads_yet_wait_their_turn() {
    const TOOL: &str =
        "tools: [{type: sql, name: big, description: d, datasource: db, returns: one,
                                 sql: 'SELECT hex(zeroblob(2000000)) AS t'}]";
    let folder = Folder::with(&[
        ("tools.yaml", TOOL),
        (
            "resources.yaml",
            "datasources: {db: {url: 'sqlite::memory:'}}",
        ),
    ]);
    // The replies have 8 MB each, and so cannot all be held under this cap.
    let mut capped = folder.command("sh");
    capped.args(["-c", r#"ulimit -d 400000 && exec "$0" "$@""#, STOCK, "mcp"]);
    let server = Listening::start(&mut capped);
    let body = call(1, "big", json!({})).to_string();
    let request = format!(
        "POST /mcp HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Type: application/json\r\n\
         Accept: application/json, text/event-stream\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    );
    let ask = |_| {
        let mut client = TcpStream::connect(server.address()).unwrap();
        client.write_all(request.as_bytes()).unwrap();
        client
    };
    let clients: Vec<_> = (0..60).map(ask).collect();
    // The pause is what makes a client slow; the test does not wait for anything with it.
    let read = |mut client: TcpStream| {
        client.set_read_timeout(Some(2 * TIMEOUT)).unwrap();
        client.peek(&mut [0]).unwrap();
        std::thread::sleep(std::time::Duration::from_secs(1));
        std::io::copy(&mut client, &mut std::io::sink()).unwrap()
    };
    let readers: Vec<_> = clients
        .into_iter()
        .map(|client| std::thread::spawn(move || read(client)))
        .collect();
    for reader in readers {
        assert!(reader.join().unwrap() > 8_000_000);
    }
}
