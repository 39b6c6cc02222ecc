//! Clients that send half a request, or do not read their replies.

#![cfg(target_os = "linux")]

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::sync::Barrier;
use toolwright::server::HttpOptions;
use toolwright::{Registry, mcp, tool};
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

const CROWD: usize = 12;
static RUNS: AtomicUsize = AtomicUsize::new(0);
static ALL_RUNNING: LazyLock<Barrier> = LazyLock::new(|| Barrier::new(CROWD));

/// Gives a text of that length, once the whole crowd is running.
#[tool(read_only)]
async fn long_text(bytes: usize) -> String {
    if RUNS.fetch_add(1, Ordering::SeqCst) < CROWD {
        ALL_RUNNING.wait().await;
    }
    "x".repeat(bytes)
}

#[tokio::test(flavor = "multi_thread")]
async fn under_memory_pressure_a_read_runs_once_and_its_result_is_dropped() {
    let registry = Registry::new();
    registry.register(LONG_TEXT);
    let stop = std::future::pending();
    let listener = HttpOptions::new().bind_until("0", stop).await.unwrap();
    let url = format!("http://{}/mcp", listener.address());
    tokio::spawn(mcp::Server::new(&registry).serve_http(listener));
    let ask = |bytes: usize| post(&url, &call(1, "long_text", json!({"bytes": bytes})));

    // Each reply counts as 18 MB, and no client reads more than its head. Eight are over 128 MiB.
    let responses = join_all((0..CROWD).map(|_| ask(8_000_000).send())).await;
    assert_eq!(RUNS.load(Ordering::SeqCst), CROWD);
    let (kept, dropped): (Vec<_>, Vec<_>) = responses
        .into_iter()
        .map(Result::unwrap)
        .partition(|response| response.content_length() > Some(8_000_000));
    assert!((1..=8).contains(&kept.len()), "{}", kept.len());
    for response in dropped {
        let answer: Value = response.json().await.unwrap();
        let kind = &answer["result"]["_meta"]["toolwright/errorKind"];
        assert_eq!(kind, "unavailable");
    }

    // The clients leave, which frees the room.
    drop(kept);
    assert_eq!(answer(ask(100_000)).await["result"]["isError"], false);
}
