//! What a run computes.

use serde_json::{Value, json};
use toolwright::node::FieldType;
use toolwright::workflow::{Input, NodeSpec};
use toolwright::{ErrorKind, Registry, ToolContext, Workflow, tool};

use crate::{compile, registry, run};

#[tokio::test]
async fn version_1_of_the_format_still_runs() {
    let outcome = run(
        include_str!("../../formats/flow-1.yaml"),
        json!({"text": "Ready:"}),
    )
    .await
    .unwrap();
    let expected =
        json!({"answer": "Ready: 3 2 1", "outputs": {"remark": "high", "steps": 3}, "details": []});
    assert_eq!(Value::from(outcome), expected);
}

#[tokio::test]
async fn expressions_keep_their_types_and_text_is_rendered_once() {
    let cases = [
        ("{{ input.n }}", json!(2)),
        (
            "{{ [1 < input.n < 3, input.n in [2], 'abcd'[1:input.n + 1], input.n is gt(5)] }}",
            json!([true, true, "bc", false]),
        ),
        (
            "{{ [{'a': 1}, {'a': input.n}] | sort(attribute='a', reverse=true) | map(attribute='a') }}",
            json!([2, 1]),
        ),
        (
            "{% for i in range(3) if i != 1 %}{{ loop.cycle('a', 'b') }}{{ i }}{% endfor %}",
            json!("a0b2"),
        ),
        ("{{ input.n * 2 }}", json!(4)),
        ("{{- input.n + 1 -}}", json!(3)),
        ("{{ input.n }}\n", json!("2\n")),
        ("{{ input.data.list[-1] }}", json!(null)),
        ("{{ input.data.list[0] }}", json!(true)),
        ("{{ input.data.list.0 }}", json!(true)),
        ("{{ input.data.absent.deeper }}", json!(null)),
        ("{{ input.data | list }}", json!(["z", "list"])),
        (
            "<{{ input.data }}> {{ true }}{{ none }}",
            json!(r#"<{"z":"<é>","list":[true,null]}> true"#),
        ),
        ("{{ {'a': {'b': input.n}} }}", json!({"a": {"b": 2}})),
        ("{{ input.text }}", json!("{{ 7 * 7 }}")),
        ("<{{ input.text }}>", json!("<{{ 7 * 7 }}>")),
        ("{% raw %}{{ x }}{% endraw %}", json!("{{ x }}")),
        ("{{ three }}", json!(3)),
        ("{{ three.result }}", json!(3)),
        (
            "{{ three.result + three['result'] + (three).result }}",
            json!(9),
        ),
        ("{{ skipped }}", json!(null)),
        ("{{ skipped.rows | length }}", json!(0)),
        ("{{ skipped.rows | default('none') }}", json!("none")),
        (
            "{% for row in skipped.rows %}{{ row.n }}{% else %}none{% endfor %}",
            json!("none"),
        ),
        (
            "{% set all = namespace(n=0) %}{% for i in range(4) %}{% set all.n = all.n + i | int %}{% endfor %}{{ all.n }}",
            json!("6"),
        ),
        (
            "{% if false %}{% set three = 0 %}{% endif %}{{ three }}",
            json!("3"),
        ),
    ];
    for (template, expected) in cases {
        let document = json!({
            "inputs": {"n": "integer", "text": "string", "data": "object"},
            "nodes": [
                {"name": "three", "type": "next"},
                {"name": "skipped", "type": "numbers", "when": false},
            ],
            "outputs": {"value": template},
        });
        let input =
            json!({"n": "2", "text": "{{ 7 * 7 }}", "data": {"z": "<é>", "list": [true, null]}});
        assert_eq!(
            run(&document.to_string(), input)
                .await
                .expect(template)
                .outputs["value"],
            expected,
            "{template}"
        );
    }
}

#[tokio::test]
async fn a_channel_is_the_nearest_output_and_then_the_input() {
    let document = "inputs: {text: string}
nodes:
  - {name: first, type: Answer}
  - {name: second, type: Answer, inputs: {text: ' second'}}
  - {name: left, type: echo}
  - {name: right, type: echo}
  - {name: last, type: Answer}
edges: [[first, second], [second, left, last], [second, right, last]]";
    assert_eq!(
        run(document, json!({"text": "input"}))
            .await
            .unwrap()
            .answer,
        "input second second"
    );
}

#[tokio::test]
async fn a_join_runs_after_a_skipped_branch() {
    let document = "inputs: {left: boolean}
nodes:
  - {name: a, type: next, when: '{{ input.left }}', inputs: {n: 0}}
  - {name: after_a, type: next, inputs: {n: '{{ a }}'}}
  - {name: b, type: next, when: '{{ not input.left }}', inputs: {n: 10}}
  - {name: join, type: Answer, inputs: {text: '{{ after_a or b }}'}}";
    assert_eq!(
        run(document, json!({"left": true})).await.unwrap().answer,
        "2"
    );
    assert_eq!(
        run(document, json!({"left": false})).await.unwrap().answer,
        "11"
    );
}

#[tokio::test]
async fn for_each_keeps_the_order_of_its_items() {
    let document = "nodes:
  - {name: all, type: slowly, output: true, for_each: [30, 1, 15], inputs: {text: '{{ item }};', millis: '{{ item }}'}}
  - {name: empty, type: echo, for_each: []}
outputs: {all: '{{ all }}', empty: '{{ empty }}'}";
    let outcome = run(document, json!({})).await.unwrap();
    assert_eq!(outcome.answer, "30;1;15;");
    assert_eq!(
        Value::from(outcome.outputs),
        json!({"all": ["30;", "1;", "15;"], "empty": []})
    );
}

#[tokio::test]
async fn a_constant_from_rust_is_never_rendered() {
    let mut workflow = Workflow::new("demo");
    let n = workflow.add_input("n", FieldType::Int);
    let list = workflow.add_node(
        "list",
        NodeSpec::new("echo").input("value", Input::list([n, "{{ 1 }}".into()])),
    );
    workflow.add_output("list", &list);
    workflow.add_output("first", Input::reference("list[0]"));
    workflow.add_output("text", Input::template("{{ list | join('+') }}"));
    let outcome = workflow
        .compile(&registry())
        .unwrap()
        .run(json!({"n": 5}), &ToolContext::new())
        .await
        .unwrap();
    assert_eq!(
        Value::from(outcome.outputs),
        json!({"list": [5, "{{ 1 }}"], "first": 5, "text": "5+{{ 1 }}"})
    );
}

#[tokio::test]
async fn wrong_input_is_refused_before_anything_runs() {
    let error = run(
        "inputs: {n: integer}\nnodes: [{name: a, type: next}]",
        json!({"m": 1}),
    )
    .await
    .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidArguments);
    assert!(
        error.message().contains("unknown argument `m`")
            && error.message().contains("`n` is missing"),
        "{error}"
    );
}

#[tokio::test]
async fn a_failure_keeps_its_kind_and_names_the_node_and_the_item() {
    let document = "nodes: [{name: who, type: get_customer, for_each: [1, 99], inputs: {customer_id: '{{ item }}'}}]";
    let error = run(document, json!({})).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotFound);
    assert!(
        error
            .to_string()
            .starts_with("node `who`, item 1: tool `get_customer`: "),
        "{error}"
    );
}

/// Shows the context.
#[tool]
async fn who(cx: &ToolContext) -> Vec<String> {
    [Some(cx.caller().as_str()), cx.trace_id(), cx.flow_id()]
        .map(|part| part.unwrap_or_default().to_owned())
        .into()
}

#[tokio::test]
async fn tools_get_the_caller_s_context_and_a_fresh_flow_id() {
    let registry = Registry::new();
    registry.register(WHO);
    let workflow = compile(
        "name: ask\nnodes: [{name: who, type: who}]\noutputs: {who: '{{ who }}'}",
        &registry,
    );
    registry.register(workflow.clone()).unwrap();
    let cx = ToolContext::new().with_trace_id("t");
    let direct = workflow.run(json!({}), &cx).await.unwrap().outputs["who"].clone();
    let as_tool = registry.call("ask", json!({}), &cx).await.unwrap()["outputs"]["who"].clone();
    assert_eq!(
        (&direct[0], &direct[1], &as_tool[1]),
        (&json!("flow"), &json!("t"), &json!("t"))
    );
    assert_ne!(direct[2], as_tool[2]);
}

#[test]
fn a_chain_of_ten_thousand_nodes_needs_little_stack() {
    let mut document = "inputs: {text: string}\nnodes:\n- {name: n0, type: Answer}\n- {name: n1, type: next, inputs: {n: 0}}\n".to_owned();
    for n in 2..9_999 {
        document += &format!(
            "- {{name: n{n}, type: next, inputs: {{n: '{{{{ n{} }}}}'}}}}\n",
            n - 1
        );
    }
    // The last node's channel is at the chain's other end.
    document += "- {name: last, type: Answer}\nedges: [[n0, n1], [n9998, last]]\noutputs: {n: '{{ n9998 }}'}";
    let runtime = tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    let chain = move || runtime.block_on(run(&document, json!({"text": "ab"})));
    let outcome = std::thread::Builder::new()
        .stack_size(256 << 10)
        .spawn(chain)
        .unwrap()
        .join()
        .unwrap()
        .unwrap();
    assert_eq!(
        (outcome.answer.as_str(), &outcome.outputs["n"]),
        ("abab", &json!(9_998))
    );
}
