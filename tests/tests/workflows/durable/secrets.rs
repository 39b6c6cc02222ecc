//! The secrets that no declared type shows stay out of a run's history.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use toolwright::{Error, ErrorKind, NodeContext, Registry};
use toolwright_tests::server::{Reply, Server};
use toolwright_tests::temporal::{address, history};

use super::{InProcessWorker, loaded};
use crate::nodes::Custom;

const WITHHELD: &str = "[a secret that a durable run does not keep]";

/// All that Temporal has stored of a run's values.
pub fn stored_of(id: &str) -> String {
    let mut stored = String::new();
    payloads(&history(&address(), id).parse().unwrap(), &mut stored);
    stored
}

/// Every payload of a history, decoded.
fn payloads(history: &Value, all: &mut String) {
    match history {
        Value::Object(members) => {
            if let Some(Value::String(data)) = members.get("data") {
                all.push_str(&String::from_utf8(STANDARD.decode(data).unwrap()).unwrap());
            }
            members.values().for_each(|member| payloads(member, all));
        }
        Value::Array(items) => items.iter().for_each(|item| payloads(item, all)),
        _ => {}
    }
}

/// An API that answers every request with secrets, and tools that call it.
fn logging_in() -> (Server, Registry) {
    let reply = json!({
        "id": 7,
        "access_token": "SECRET-1",
        "keys": [{"api_key": {"value": "SECRET-2"}, "max_token": 5}],
        "next_page_token": "page-2",
        "token": {"expires": "2030-01-01"},
    });
    let server = Server::start(move |_| Reply::json(reply.clone()));
    let url = server.url();
    let typed = "{properties: {token: {properties: {expires: string}}, keys: any}}";
    let tools = format!(
        "tools:
  - {{type: http, name: log_in, description: d, method: POST, url: '{url}/login'}}
  - {{type: http, name: typed, description: d, url: '{url}/login', output: {typed}}}
  - {{type: http, name: send, description: d, method: POST, url: '{url}/send', params: {{body: any}}}}
  - {{type: http, name: unused, description: d, method: POST, url: '{url}/a', params: {{a: {{type: string, from: claims.ssn, sensitive: true}}}}}}"
    );
    (server, loaded(&[("tools.yaml", &tools)]))
}

fn has_only_logged_in(server: &Server) -> bool {
    let requests = server.requests();
    requests.iter().all(|request| request.path() == "/login")
}

/// Runs `document` to its end, and gives its outputs. It fails the test if a secret was stored.
async fn outputs_of(worker: &InProcessWorker, document: &str) -> Result<Value, Error> {
    let workflow = worker.compile(document);
    let run = workflow.start(json!({}), &worker.cx).await.unwrap();
    let id = run.id().to_owned();
    let outcome = run.await;
    let stored = stored_of(&id);
    assert!(
        stored.contains("version") && !stored.contains("SECRET"),
        "{stored}"
    );
    Ok(json!(outcome?.outputs))
}

#[tokio::test]
#[ignore = "needs Temporal"]
async fn a_result_keeps_all_but_its_secrets() {
    let (server, registry) = logging_in();
    let worker = InProcessWorker::start(&registry);
    let document = "nodes:
  - {name: a, type: log_in}
  - {name: b, type: typed}
  - {name: c, type: TOOL, inputs: {action: typed}}
  - {name: d, type: send, inputs: {body: '{{ a.id }}'}}
outputs: {a: '{{ a }}', b: '{{ b }}', c: '{{ c.result }}'}";
    let outputs = outputs_of(&worker, document).await.unwrap();
    let keys = json!([{"api_key": {"value": WITHHELD}, "max_token": 5}]);
    assert_eq!(
        outputs["a"],
        json!({"id": 7, "access_token": WITHHELD, "keys": keys, "next_page_token": "page-2", "token": {"expires": WITHHELD}})
    );
    let typed = json!({"token": {"expires": "2030-01-01"}, "keys": keys});
    assert_eq!([&outputs["b"], &outputs["c"]], [&typed; 2]);
    let sent = server
        .requests()
        .into_iter()
        .find(|request| request.path() == "/send");
    assert_eq!(sent.unwrap().json(), json!({"body": 7}));
}

#[tokio::test]
#[ignore = "needs Temporal"]
async fn no_node_is_given_what_stands_for_a_secret() {
    let (server, registry) = logging_in();
    let worker = InProcessWorker::start(&registry);
    for (node, input) in [
        ("type: send, inputs: {body: '{{ a }}'}", "body"),
        ("type: send, inputs: {body: '{{ a.keys | list }}'}", "body"),
        ("type: Answer, inputs: {text: '{{ a }}'}", "text"),
        (
            "type: TOOL, inputs: {action: send, params: {body: '{{ a.keys }}'}}",
            "params",
        ),
    ] {
        let document = format!("nodes: [{{name: a, type: log_in}}, {{name: b, {node}}}]");
        let error = outputs_of(&worker, &document).await.unwrap_err();
        let words =
            format!("it was not run, since its input `{input}` has a part of an earlier result");
        assert!(error.message().contains(&words), "{error}");
        let writes: Vec<_> = error.writes().iter().map(|write| &*write.node).collect();
        assert_eq!(writes, ["a"]);
    }
    assert!(has_only_logged_in(&server));
}

#[tokio::test]
#[ignore = "needs Temporal"]
async fn an_expression_fails_if_it_uses_a_secret_and_only_then() {
    let (server, registry) = logging_in();
    let worker = InProcessWorker::start(&registry);
    let run = async |keys: String| {
        let document = format!(
            "nodes:\n- {{name: a, type: log_in}}\n- {{name: b, type: Answer, {keys}}}\noutputs: {{b: '{{{{ b }}}}'}}"
        );
        outputs_of(&worker, &document).await
    };
    for expression in [
        "'ETH' in (a | tojson)",
        "a | tojson | upper",
        "a | string",
        "a ~ ''",
        "a.keys[0] == {'api_key': {'value': 'b'}, 'max_token': 5}",
        "a['access_' ~ 'token'] == 'b'",
        "a | attr('access_token')",
        "a | dictsort | first",
        "a | items",
        "a.keys | join",
    ] {
        let keys = format!("when: \"{{{{ {expression} }}}}\", inputs: {{text: x}}");
        let error = run(keys).await.expect_err(expression);
        assert!(
            error.message().contains("`when`: it uses `"),
            "{expression}: {error}"
        );
    }
    let each = "for_each: '{{ a.keys | list }}', inputs: {text: 'It is {{ item }}'}";
    let error = run(each.to_owned()).await.unwrap_err();
    assert!(error.message().contains("it uses `api_key`"), "{error}");

    for (expression, text) in [
        ("a.id + 1", "8"),
        ("a | length", "5"),
        ("[a, a] | groupby('id') | length", "1"),
        ("[a, a] | unique(attribute='id') | list | length", "1"),
        ("a.keys != [] and a != null", "true"),
        ("a | list | first", "id"),
        ("[a, a] | map(attribute='id') | sum", "14"),
        ("[a] | selectattr('id', 'eq', 7) | list | length", "1"),
        (
            "([a, a] | sort(attribute='id') | first).next_page_token",
            "page-2",
        ),
        ("(a | default(none)).id if a else 0", "7"),
    ] {
        let outputs = run(format!("inputs: {{text: \"{{{{ {expression} }}}}\"}}")).await;
        assert_eq!(
            outputs.expect(expression)["b"]["text"],
            text,
            "{expression}"
        );
    }
    assert!(has_only_logged_in(&server));
}

#[tokio::test]
#[ignore = "needs Temporal"]
async fn a_workflow_inside_can_use_one() {
    let (server, registry) = logging_in();
    let inner = "name: inner\nnodes: [{name: a, type: log_in}, {name: b, type: send, inputs: {body: '{{ a.access_token }}'}}]";
    registry.register(crate::compile(inner, &registry)).unwrap();
    let worker = InProcessWorker::start(&registry);
    outputs_of(&worker, "nodes: [{name: a, type: inner}]")
        .await
        .unwrap();
    assert_eq!(server.requests()[1].json(), json!({"body": "SECRET-1"}));
}

#[tokio::test]
#[ignore = "needs Temporal"]
async fn an_error_quotes_none() {
    let registry = Registry::new();
    registry.register_node(Custom("Fails", async |_, _: NodeContext| {
        Err(Error::failed(r#"400: {"access_token": "SECRET\"SECRET", "why":"late", "has_token":true, "password":"SECRET.."#))
    }));
    let worker = InProcessWorker::start(&registry);
    let error = outputs_of(&worker, "nodes: [{name: a, type: Fails}]")
        .await
        .unwrap_err();
    let quoted = r#"400: {"access_token":"[redacted]", "why":"late", "has_token":true, "password":"[redacted]""#;
    assert!(error.message().contains(quoted), "{error}");
}

#[tokio::test]
#[ignore = "needs Temporal"]
async fn details_variables_and_the_writes_of_an_inner_workflow_keep_none() {
    let (_server, registry) = logging_in();
    registry.register_node(Custom("Notes", async |_, ctx: NodeContext| {
        ctx.add_detail(json!({"cookie": "SECRET-3"}));
        Ok(Value::Null)
    }));
    registry.register_node(Custom("Sets", async |_, ctx: NodeContext| {
        ctx.set_variable("session", json!({"password": "SECRET-4"}));
        Ok(Value::Null)
    }));
    registry.register_node(Custom("Fails", async |_, _: NodeContext| {
        Err(Error::failed("no"))
    }));
    let inner = "name: inner\nnodes: [{name: a, type: log_in}, {name: b, type: Fails, inputs: {value: '{{ a.id }}'}}]";
    registry.register(crate::compile(inner, &registry)).unwrap();
    let worker = InProcessWorker::start(&registry);

    outputs_of(&worker, "nodes: [{name: a, type: Notes}]")
        .await
        .unwrap();
    let error = outputs_of(&worker, "nodes: [{name: a, type: Sets}]")
        .await
        .unwrap_err();
    assert!(
        error.message().contains("its variables have `password`"),
        "{error}"
    );
    let error = outputs_of(&worker, "nodes: [{name: a, type: inner}]")
        .await
        .unwrap_err();
    assert_eq!(
        error.writes()[0].result.as_ref().unwrap()["access_token"],
        WITHHELD
    );
    assert_eq!(
        error.message().matches("are not undone").count(),
        1,
        "{error}"
    );
}

#[tokio::test]
#[ignore = "needs Temporal"]
async fn a_run_does_not_start_from_an_input_that_has_one() {
    let (server, registry) = logging_in();
    let worker = InProcessWorker::start(&registry);
    let workflow = worker.compile("inputs: {body: any}\nnodes: [{name: a, type: send}]");
    let input = json!({"body": [{"password": "SECRET-5"}]});
    let error = workflow.start(input, &worker.cx).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidArguments);
    assert!(
        error.message().contains("the input has `password`") && !error.may_have_been_applied(),
        "{error}"
    );
    assert!(server.requests().is_empty());
}

#[tokio::test]
#[ignore = "needs Temporal"]
async fn a_claim_stays_out_though_the_starter_s_view_lacks_the_tool_that_calls_it_sensitive() {
    let (_server, registry) = logging_in();
    let worker = InProcessWorker::start(&registry);
    let cx = worker
        .as_caller(json!({"sub": "ann", "ssn": "SECRET-6"}))
        .with_registry(&registry.view(registry.get("typed").unwrap()));
    let workflow = worker.compile("nodes: [{name: a, type: typed}]");
    let run = workflow.start(json!({}), &cx).await.unwrap();
    let stored = stored_of(run.id());
    assert!(
        stored.contains("ann") && !stored.contains("SECRET"),
        "{stored}"
    );
}
