//! A client of an HTTP server leaves between a payment and the step that records it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::{Notify, Semaphore, oneshot};
use tokio::task::JoinHandle;
use toolwright::gateway::Gateway;
use toolwright::server::{HttpOptions, Listener};
use toolwright::{ErrorKind, Registry, Result, ToolContext, flow, mcp, tools};
use toolwright_tests::client::{TIMEOUT, http_client};

use crate::compile;
use crate::left_out::desk;
use crate::writes::ADDS_AND_FAILS;

const PAYS: &str =
    "name: pays\nnodes: [{name: a, type: pay}, {name: b, type: record}]\nedges: [[a, b]]";
const READS_FIRST: &str =
    "nodes: [{name: a, type: look}, {name: b, type: record}]\nedges: [[a, b]]";

#[derive(Clone)]
struct Books {
    has_begun: Arc<Notify>,
    /// The provider answers once for each permit.
    answers: Arc<Semaphore>,
    has_recorded: Arc<Notify>,
    has_stopped_looking: Arc<Notify>,
}

#[tools]
impl Books {
    /// Pays, and waits for the provider's answer.
    #[tool]
    async fn pay(&self) {
        self.has_begun.notify_one();
        self.answers.acquire().await.unwrap().forget();
    }

    /// Records a payment.
    #[tool]
    async fn record(&self) {
        self.has_recorded.notify_one();
    }

    /// Reads for ever.
    #[tool(read_only)]
    async fn look(&self) {
        struct Stopped<'a>(&'a Notify);

        impl Drop for Stopped<'_> {
            fn drop(&mut self) {
                self.0.notify_one();
            }
        }

        let _stopped = Stopped(&self.has_stopped_looking);
        self.has_begun.notify_one();
        std::future::pending().await
    }
}

/// Pays and records it, in Rust.
#[flow]
async fn pays_in_rust(cx: &ToolContext) -> Result<Value> {
    TOOL(action = "pay").await?;
    TOOL(action = "record").await
}

fn books() -> (Books, Registry) {
    let (has_begun, has_recorded, has_stopped_looking) = Default::default();
    let books = Books {
        has_begun,
        answers: Semaphore::new(0).into(),
        has_recorded,
        has_stopped_looking,
    };
    let registry = Registry::new();
    registry.register(books.clone().toolkit().with(PAYS_IN_RUST));
    registry.register(compile(PAYS, &registry)).unwrap();
    (books, registry)
}

struct Served {
    address: SocketAddr,
    stop: oneshot::Sender<()>,
    serving: JoinHandle<Result<()>>,
}

async fn serve<F>(options: HttpOptions, serve: impl FnOnce(Listener) -> F) -> Served
where
    F: Future<Output = Result<()>> + Send + 'static,
{
    let (stop, stopped) = oneshot::channel();
    let listener = options
        .bind_until("127.0.0.1:0", async { _ = stopped.await })
        .await
        .unwrap();
    Served {
        address: listener.address(),
        stop,
        serving: tokio::spawn(serve(listener)),
    }
}

async fn told(notify: &Notify) {
    tokio::time::timeout(TIMEOUT, notify.notified())
        .await
        .unwrap();
}

/// Sends a request, and leaves once its first tool has begun. It returns when the server has hung up too.
async fn ask_and_leave(server: &Served, path: &str, body: Value, books: &Books) {
    let (mut socket, body) = (
        tokio::net::TcpStream::connect(server.address)
            .await
            .unwrap(),
        body.to_string(),
    );
    let head = format!("POST {path} HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json");
    socket
        .write_all(format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes())
        .await
        .unwrap();
    told(&books.has_begun).await;
    socket.shutdown().await.unwrap();
    let _ = socket.read_to_end(&mut Vec::new()).await;
}

fn call(tool: &str, arguments: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}})
}

#[tokio::test]
async fn over_mcp_a_run_that_has_written_goes_on() {
    let (books, registry) = books();
    let server = serve(HttpOptions::new(), |listener| {
        mcp::Server::new(&registry).serve_http(listener)
    })
    .await;
    for request in [
        call("pays", json!({})),
        call("flow_run", json!({"source": PAYS})),
        call("pays_in_rust", json!({})),
        json!([call("pays", json!({}))]),
    ] {
        ask_and_leave(&server, "/mcp", request, &books).await;
        books.answers.add_permits(1);
        told(&books.has_recorded).await;
    }
    ask_and_leave(
        &server,
        "/mcp",
        call("flow_run", json!({"source": READS_FIRST})),
        &books,
    )
    .await;
    told(&books.has_stopped_looking).await;
}

#[tokio::test]
async fn the_gateway_lets_it_go_on_and_waits_for_it_when_it_stops() {
    for stream in [false, true] {
        let (books, registry) = books();
        let gateway = Gateway::new(compile(PAYS, &registry));
        let server = serve(HttpOptions::new(), |listener| gateway.serve(listener)).await;
        ask_and_leave(
            &server,
            "/v1/chat/completions",
            json!({"messages": [], "stream": stream}),
            &books,
        )
        .await;
        server.stop.send(()).unwrap();
        while tokio::net::TcpStream::connect(server.address).await.is_ok() {
            tokio::task::yield_now().await;
        }
        books.answers.add_permits(1);
        server.serving.await.unwrap().unwrap();
        assert!(futures_util::FutureExt::now_or_never(books.has_recorded.notified()).is_some());
    }
}

#[tokio::test]
async fn a_run_that_outlasts_the_grace_makes_the_server_end_with_an_error() {
    let (books, registry) = books();
    let options = HttpOptions::new().grace(Duration::from_millis(10));
    let server = serve(options, |listener| {
        mcp::Server::new(&registry).serve_http(listener)
    })
    .await;
    ask_and_leave(&server, "/mcp", call("pays", json!({})), &books).await;
    server.stop.send(()).unwrap();
    assert_eq!(
        server.serving.await.unwrap().unwrap_err().kind(),
        ErrorKind::Timeout
    );
}

#[tokio::test]
async fn both_servers_list_the_writes_of_a_run_that_failed() {
    let listed = json!([{"node": "a", "tool": "add", "status": "completed", "result": {"id": 3}}]);
    let post = async |server: &Served, path: &str, body: Value| -> Value {
        let request = http_client()
            .post(format!("http://{}{path}", server.address))
            .json(&body);
        request.send().await.unwrap().json().await.unwrap()
    };
    let (_folder, registry) = desk();
    let server = serve(HttpOptions::new(), |listener| {
        mcp::Server::new(&registry).serve_http(listener)
    })
    .await;
    let reply = post(
        &server,
        "/mcp",
        call("flow_run", json!({"source": ADDS_AND_FAILS})),
    )
    .await;
    assert_eq!(reply["result"]["_meta"]["toolwright/writes"], listed);

    let (_folder, registry) = desk();
    let gateway = Gateway::new(compile(ADDS_AND_FAILS, &registry));
    let server = serve(HttpOptions::new(), |listener| gateway.serve(listener)).await;
    assert_eq!(
        post(&server, "/v1/chat/completions", json!({"messages": []})).await["error"]["writes"],
        listed
    );
}
