//! A workflow moves the numbers in a JSON value as they are written, and its templates compute with them.

use serde_json::{Value, json};
use toolwright::gateway::Gateway;
use toolwright::mcp::Server;
use toolwright::node::{FieldSchema, FieldType, Node, NodeContext, NodeDeclaration, Values};
use toolwright::server::HttpOptions;
use toolwright::workflow::{CompiledWorkflow, Workflow};
use toolwright::{FotAgent, ReActAgent, Registry, ToolContext};
use toolwright_tests::client::http_client;
use toolwright_tests::database::Driver;
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::scripted_model::{ScriptedModel, Turn, last_text};
use toolwright_tests::toolwright;

use crate::json_numbers::{NUMBERS, call_of, has_arrived, schema};
use crate::subject::{Reach, Subject, on};

on!(all: a_node_stores_what_another_has_read, a_client_gets_and_gives_them_through_a_run);

const GET: &str = "{name: a, type: get, inputs: {id: 1}}";

/// Has `get`, which reads a row, and `put`, which writes row 2.
async fn subject(driver: Driver, reach: Reach) -> Subject {
    let db = Subject::new(driver, reach, 1, &schema(driver)).await;
    db.locked_tool(
        "get",
        "SELECT doc FROM docs WHERE id = :id",
        "returns: one, columns: {doc: object}",
    )
    .locked_tool(
        "put",
        "UPDATE docs SET doc = :doc WHERE id = 2",
        "params: {doc: object}",
    );
    db
}

fn compiled(registry: &Registry, document: &str) -> CompiledWorkflow {
    Workflow::parse(document)
        .unwrap()
        .compile(registry)
        .unwrap_or_else(|faults| panic!("{document}\n{faults}"))
}

async fn a_node_stores_what_another_has_read(driver: Driver, reach: Reach) {
    let db = subject(driver, reach).await;
    let store = "{name: store, inputs: {doc: object}, nodes: [{name: b, type: put}]}";
    let fetch = format!("{{name: fetch, nodes: [{GET}], outputs: {{doc: '{{{{ a.doc }}}}'}}}}");
    for inner in [store, &fetch] {
        db.registry.register(compiled(&db.registry, inner)).unwrap();
    }
    for nodes in [
        "{name: b, type: put, inputs: {doc: '{{ a.doc }}'}}",
        "{name: b, type: put, timeout: 60, retry: {times: 1}, inputs: {doc: {part: '{{ a.doc.n }}'}}}",
        "{name: b, type: put, inputs: {doc: {list: ['{{ a.doc.n[0] }}', '{{ a.doc.n[1] }}', '{{ a.doc.n[-2] }}', 7]}}}",
        "{name: b, type: put, inputs: {doc: '{{ a.doc or {} }}'}}",
        "{name: b, type: put, inputs: {doc: '{{ dict(a.doc, more=1) }}'}}",
        "{name: b, type: put, inputs: {doc: {n: '{{ a.doc.n | select(\"gt\", 1) | list }}'}}}",
        "{name: b, type: put, inputs: {doc: '{{ a.doc | tojson | fromjson }}'}}",
        "{name: b, type: put, for_each: ['{{ a.doc }}'], inputs: {doc: '{{ item }}'}}",
        "{name: b, type: put, for_each: '{{ [a.doc] }}', inputs: {doc: '{{ item or {} }}'}}",
        "{name: all, type: get, for_each: [2, 3], inputs: {id: '{{ item }}'}},
         {name: b, type: put, inputs: {doc: '{{ all[1].doc }}'}}",
        "{name: t, type: TOOL, inputs: {action: get, params: {id: 1}}},
         {name: b, type: TOOL, inputs: {action: put, params: {doc: '{{ t.result.doc }}'}}}",
        "{name: f, type: fetch}, {name: b, type: store, inputs: {doc: '{{ f.outputs.doc }}'}}",
    ] {
        let workflow = compiled(
            &db.registry,
            &format!("{{name: w, nodes: [{GET}, {nodes}]}}"),
        );
        workflow
            .run(Value::Null, &ToolContext::new())
            .await
            .unwrap();
        assert!(has_arrived(&db).await, "{nodes}");
    }

    // Nothing is known of the shape of these tools' value.
    db.locked_tool(
        "get",
        "SELECT doc FROM docs WHERE id = :id",
        "returns: one, columns: {doc: any}",
    )
    .locked_tool(
        "put",
        "UPDATE docs SET doc = :doc WHERE id = 2",
        "params: {doc: any}",
    );
    for value in ["a.doc", "a.doc or {}", "a.doc.n | default([])"] {
        let put = format!("{{name: b, type: put, inputs: {{doc: '{{{{ {value} }}}}'}}}}");
        let workflow = compiled(&db.registry, &format!("{{name: w, nodes: [{GET}, {put}]}}"));
        workflow
            .run(Value::Null, &ToolContext::new())
            .await
            .unwrap();
        assert!(has_arrived(&db).await, "{value}");
    }
}

/// Stores its input, and gives it back as an output and twice in its answer.
const ECHO: &str =
    "{name: echo, inputs: {doc: object}, outputs: {doc: '{{ back.doc or {} }}'}, edges: [[b, back]], nodes: [
    {name: b, type: put},
    {name: back, type: get, inputs: {id: 2}, output: true},
    {name: say, type: Answer, inputs: {text: '{{ back.doc.n }}'}}]}";

async fn a_client_gets_and_gives_them_through_a_run(driver: Driver, reach: Reach) {
    let db = subject(driver, reach).await;
    db.registry.register(compiled(&db.registry, ECHO)).unwrap();
    let doc = format!(r#"{{"doc": {{"n": {NUMBERS}}}}}"#);
    // A reply has its result as text and as structured content.
    for (search, tool, arguments, times) in [
        (false, "echo", doc.clone(), 6),
        (
            false,
            "flow_run",
            format!(r#"{{"source": {}, "input": {doc}}}"#, json!(ECHO)),
            6,
        ),
        (
            true,
            "tool_call",
            format!(r#"{{"name": "echo", "arguments": {doc}}}"#),
            6,
        ),
        (
            true,
            "tool_call",
            r#"{"name": "get", "arguments": {"id": 1}}"#.to_owned(),
            2,
        ),
        (
            true,
            "tool_call",
            format!(r#"{{"name": "put", "arguments": {doc}}}"#),
            0,
        ),
    ] {
        let listener = HttpOptions::new()
            .bind_until("0", std::future::pending())
            .await
            .unwrap();
        let request = http_client().post(format!("http://{}/mcp", listener.address()));
        let server = tokio::spawn(
            Server::new(&db.registry)
                .flows(true)
                .search(search)
                .serve_http(listener),
        );
        let request = request
            .header("content-type", "application/json")
            .body(call_of(tool, &arguments));
        let reply = request.send().await.unwrap().text().await.unwrap();
        assert_eq!(reply.matches(NUMBERS).count(), times, "{reply}");
        assert_eq!(
            has_arrived(&db).await,
            arguments.contains(NUMBERS),
            "{arguments}"
        );
        server.abort();
    }
}

#[tokio::test]
async fn agents_and_the_gateway_give_them_in_the_outputs() {
    let db = subject(Driver::Sqlite, Reach::Url).await;
    let plan = format!("{{name: w, nodes: [{GET}], outputs: {{doc: '{{{{ a.doc }}}}'}}}}");
    let cx = ToolContext::new();

    let model = ScriptedModel::start([Turn::say(&plan)]);
    let agent = FotAgent::new_in(model.client(), &db.registry).tools(db.registry.toolkit());
    assert!(agent.run("?", &cx).await.unwrap().answer.contains(NUMBERS));

    let workflow = compiled(&db.registry, &plan);
    db.registry.register(workflow.clone()).unwrap();
    let model = ScriptedModel::answering(|at, body| {
        if at == 0 {
            Turn::call("w", json!({}))
        } else {
            Turn::say(last_text(body))
        }
    });
    assert!(
        ReActAgent::new_in(model.client(), &db.registry)
            .run("?", &cx)
            .await
            .unwrap()
            .answer
            .contains(NUMBERS)
    );

    let listener = HttpOptions::new()
        .bind_until("0", std::future::pending())
        .await
        .unwrap();
    let url = format!("http://{}/v1/chat/completions", listener.address());
    let server = tokio::spawn(Gateway::new(workflow).serve(listener));
    for stream in [false, true] {
        let body = json!({"messages": [{"role": "user", "content": "?"}], "detail": true, "stream": stream});
        let request = http_client()
            .post(&url)
            .header("content-type", "application/json");
        let reply = request
            .body(body.to_string())
            .send()
            .await
            .unwrap()
            .text()
            .await
            .unwrap();
        assert!(reply.contains(NUMBERS), "{reply}");
    }
    server.abort();
}

#[test]
fn the_command_keeps_them_in_a_saved_workflow_and_in_a_run() {
    let tools = "tools:
      - {type: sql, name: get, description: x, datasource: db, returns: one, sql: 'SELECT doc FROM docs WHERE id = :id', columns: {doc: object}}
      - {type: sql, name: put, description: x, datasource: db, sql: 'UPDATE docs SET doc = :doc WHERE id = 2', params: {doc: object}}
flows: echo.yaml";
    let folder = Folder::with(&[
        ("tools.yaml", tools),
        (
            "echo.yaml",
            &ECHO.replacen("name: echo,", "name: echo, description: x,", 1),
        ),
        ("schema.sql", &schema(Driver::Sqlite)),
        (
            "resources.yaml",
            "datasources: {db: {url: 'sqlite::memory:', schema: schema.sql}}",
        ),
    ]);
    let doc = format!(r#"{{"doc": {{"n": {NUMBERS}}}}}"#);
    for (arguments, times) in [
        (&["tools", "call", "echo", "--args", &doc][..], 3),
        (&["flow", "run", "echo.yaml", "--input", &doc], 3),
        (
            &["flow", "run", "echo.yaml", "--input", &doc, "--stream"],
            5,
        ),
    ] {
        let ran = run(toolwright!(folder, arguments[0]).args(&arguments[1..]));
        assert_eq!(
            ran.stdout.replace([' ', '\n'], "").matches(NUMBERS).count(),
            times,
            "{ran:?}"
        );
    }
}

#[tokio::test]
async fn a_template_computes_with_them_as_numbers() {
    let doc = r#"{"p": 1.10, "z": 0.00, "two": 2.00, "third": 3.3333333333333333, "list": [2.50, 1.25, 10, 1.10, 2.5],
        "id": 123456789012345678901234567890, "next": 123456789012345678901234567891, "text": "1.10",
        "rows": [{"k": 2.50, "v": 1}, {"k": 3.25, "v": 2}, {"k": 2.5, "v": 3}], "by": {"a": 3, "b": 1.10}}"#;
    for (expression, expected) in [
        (
            "[d.p * 2, d.p + 1, -d.p, d.two ** 3, 5 // d.two]",
            "[2.2,2.1,-1.1,8.0,2.0]",
        ),
        (
            "[d.p == 1.1, d.p > 1, d.p < d.third, d.third == 3.3333333333333333, d.two == 2]",
            "[true,true,true,true,true]",
        ),
        (
            "[d.id == d.next, d.id < d.next, d.p == d.text, d.id in [d.next]]",
            "[false,true,false,false]",
        ),
        (
            "[d.by == {'b': 1.1, 'a': 3}, 1.1 in d.list, d.p in [1.1], [d.id] == [d.next]]",
            "[true,true,true,false]",
        ),
        (
            "[d.z or 'zero', d.p or 'zero', d.list[d.two]]",
            r#"["zero",1.10,10]"#,
        ),
        (
            "[range(d.two) | list, d.list[:d.two], d.list | batch(d.two) | first, d.third | round(d.two)]",
            "[[0,1],[2.50,1.25],[2.50,1.25],3.33]",
        ),
        (
            "[d.p is number, d.p is float, d.p is string, d.two is even]",
            "[true,true,false,true]",
        ),
        (
            "[d.p | int, d.p | float, d.third | round(2), d.p | abs, d.list | sum]",
            "[1,1.1,3.33,1.1,17.35]",
        ),
        (
            "[d.id | decimal + 1, d.third | decimal * 3]",
            r#"["123456789012345678901234567891","9.9999999999999999"]"#,
        ),
        (
            "[d.list | sort, d.list | unique, d.list | min, [d.next, d.id] | max]",
            "[[1.10,1.25,2.50,2.5,10],[2.50,1.25,10,1.10],1.10,123456789012345678901234567891]",
        ),
        (
            "d.rows | groupby('k') | map(attribute='grouper') | list",
            "[2.50,3.25]",
        ),
        (
            "(d.rows | groupby('k') | first).list | map(attribute='v') | list",
            "[1,3]",
        ),
        (
            "[d.by | dictsort(by='value'), d.rows | sum(attribute='k')]",
            r#"[[["b",1.10],["a",3]],8.25]"#,
        ),
        (
            "[d.p ~ '', '%s %.1f' | format(d.p, d.p), [d.p, d.text] | tojson]",
            r#"["1.10","1.10 1.1","[1.10, \"1.10\"]"]"#,
        ),
    ] {
        let registry = Registry::new();
        let template = format!("{{{{ {} }}}}", expression.replace("d.", "input.d."));
        let document = json!({"name": "w", "inputs": {"d": "object"}, "outputs": {"x": template},
            "nodes": [{"name": "say", "type": "Answer", "inputs": {"text": ""}}]});
        registry
            .register(compiled(&registry, &document.to_string()))
            .unwrap();
        let outcome = registry
            .call_text("w", &format!(r#"{{"d": {doc}}}"#), &ToolContext::new())
            .await;
        let outcome = outcome.unwrap_or_else(|error| panic!("{expression}: {error}"));
        assert_eq!(
            outcome,
            format!(r#"{{"answer":"","outputs":{{"x":{expected}}},"details":[]}}"#),
            "{expression}"
        );
    }
}

/// Gives its input back.
struct Same;

impl Node for Same {
    fn declaration(&self) -> NodeDeclaration {
        let any = || FieldSchema::new(FieldType::Any);
        NodeDeclaration::new("Same", "x")
            .with_input("value", any())
            .with_output("value", any())
    }

    async fn run(&self, inputs: Values, _: &NodeContext) -> toolwright::Result<Values> {
        Ok(inputs)
    }
}

#[tokio::test]
async fn rust_code_gets_the_nearest_number_and_a_decimal_every_digit() {
    let db = subject(Driver::Sqlite, Reach::Memory).await;
    db.tool(
        "price",
        "SELECT CAST(:x AS TEXT) AS x",
        "returns: one, params: {x: {format: decimal}}",
    );
    db.registry.register_node(Same);
    let document = "{name: w, outputs: {direct: '{{ a.doc.n }}', seen: '{{ b.value }}', price: '{{ c.x }}'}, nodes: [GET,
        {name: b, type: Same, inputs: {value: '{{ a.doc.n }}'}},
        {name: c, type: price, inputs: {x: '{{ a.doc.n[0] }}'}}]}";
    let workflow = compiled(&db.registry, &document.replace("GET", GET));
    let outcome = workflow
        .run(Value::Null, &ToolContext::new())
        .await
        .unwrap();
    let nearest: Value = serde_json::from_str(NUMBERS).unwrap();
    let outputs =
        json!({"direct": nearest, "seen": nearest, "price": "12345678901234567890.123456789"});
    assert_eq!(
        json!(outcome),
        json!({"answer": "", "outputs": outputs, "details": []})
    );
}
