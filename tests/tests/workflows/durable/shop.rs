//! The shop of the tests that run the command: its files, and the API that its tools call.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};
use toolwright_tests::folder::{Folder, Ran, run};
use toolwright_tests::process::Process;
use toolwright_tests::server::{Reply, Request, Server};
use toolwright_tests::temporal::unique;
use toolwright_tests::wait::until;

const TOOLS: &str = r#"
flows: [refund.yaml, large_refund.yaml]
tools:
  - {type: http, name: get_order, description: d, url: "SHOP/orders/{id}", params: {id: integer}, timeout: 100,
     output: {properties: {id: integer, total: {type: string, format: decimal}}}}
  - {type: http, name: refund_payment, description: d, method: POST, url: SHOP/refunds, params: {order: integer}, timeout: 100,
     output: {properties: {id: integer}}}
  - {type: http, name: book_refund, description: d, method: POST, url: SHOP/books, params: {order: integer}, timeout: 100,
     idempotency_key: true}
  - {type: http, name: get_refund, description: d, url: "SHOP/refunds/{id}", params: {id: integer}, output: {properties: {state: string}}}
"#;

const REFUND: &str = r#"
name: refund
description: d
durable: true
inputs: {order: integer}
nodes:
  - {name: order, type: get_order, inputs: {id: "{{ input.order }}"}}
  - {name: pay, type: refund_payment, inputs: {order: "{{ order.id }}"}}
  - {name: book, type: book_refund, inputs: {order: "{{ pay.id }}"}}
outputs: {refund: "{{ pay.id }}"}
"#;

const LARGE_REFUND: &str = r#"
name: large_refund
description: d
durable: true
inputs: {order: integer}
nodes:
  - {name: order, type: get_order, inputs: {id: "{{ input.order }}"}}
  - name: manager
    type: Approval
    inputs: {question: "Refund {{ order.total }}?", scopes: [refunds:approve]}
    timeout: 172800
  - {name: pay, type: refund_payment, when: "{{ manager.approved }}", inputs: {order: "{{ order.id }}"}}
  - name: settled
    type: get_refund
    inputs: {id: "{{ pay.id }}"}
    repeat: {until: "{{ settled.state != 'pending' }}", every: 0.1, max: 100}
outputs: {state: "{{ settled.state }}", by: "{{ manager.by }}", comment: "{{ manager.comment }}"}
"#;

pub struct Shop {
    pub api: Server,
    pub folder: Folder,
    pub address: String,
    pub queue: String,
}

impl Shop {
    /// With the Temporal at `address`. The API takes as long over a request as `delay` says.
    pub fn new(
        address: &str,
        delay: impl Fn(&Request) -> Duration + Send + Sync + 'static,
    ) -> Self {
        let api = Server::start(move |request| {
            let reply = match request.path().split('/').collect::<Vec<_>>()[1..] {
                ["orders", id] => json!({"id": id.parse::<u64>().unwrap(), "total": "1250.00"}),
                ["refunds", _] => {
                    json!({"state": if request.number % 2 == 0 { "pending" } else { "settled" }})
                }
                _ => json!({"id": request.json()["order"]}),
            };
            Reply::json(reply).after(delay(request))
        });
        let tools = TOOLS.replace("SHOP", &api.url());
        Self {
            folder: Folder::with(&[
                ("tools.yaml", &tools),
                ("refund.yaml", REFUND),
                ("large_refund.yaml", LARGE_REFUND),
            ]),
            api,
            address: address.to_owned(),
            queue: unique("shop"),
        }
    }

    /// `toolwright flow` with these arguments.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self
            .folder
            .command(env!("CARGO_BIN_EXE_toolwright-under-test"));
        command
            .arg("flow")
            .args(arguments)
            .args(["--temporal", &self.address]);
        command.env("TEMPORAL_TASK_QUEUE", &self.queue);
        command
    }

    pub fn flow(&self, arguments: &[&str]) -> Ran {
        run(&mut self.command(arguments))
    }

    /// A worker that has connected.
    pub fn worker(&self, more: &[&str]) -> Process {
        let mut worker = Process(
            self.command(&["worker"])
                .args(more)
                .stderr(Stdio::piped())
                .spawn()
                .unwrap(),
        );
        let mut lines = BufReader::new(worker.0.stderr.take().unwrap())
            .lines()
            .map_while(Result::ok);
        let first = lines.next().unwrap_or_default();
        assert!(first.starts_with("working for the task queue"), "{first}");
        std::thread::spawn(move || lines.for_each(|line| eprintln!("worker: {line}")));
        worker
    }

    /// Starts a run for `order`, and gives its id.
    pub fn start(&self, workflow: &str, order: u64) -> String {
        let started = self
            .flow(&[
                "start",
                workflow,
                "--input",
                &json!({"order": order}).to_string(),
            ])
            .json();
        started["id"].as_str().unwrap().to_owned()
    }

    /// The status once the run waits.
    pub fn waiting(&self, id: &str) -> Value {
        until("the run waits", || {
            self.flow(&["status", id]).json()["state"] == "waiting"
        });
        self.flow(&["status", id]).json()
    }

    /// The requests to `path`, by their order.
    pub fn writes(&self, path: &str) -> BTreeMap<u64, Vec<Request>> {
        let mut by_order = BTreeMap::<_, Vec<_>>::new();
        for request in self
            .api
            .requests()
            .into_iter()
            .filter(|request| request.path() == path)
        {
            by_order
                .entry(request.json()["order"].as_u64().unwrap())
                .or_default()
                .push(request);
        }
        by_order
    }
}
