//! Documents that try to take all time, memory or stack, or to reach a tool that they were not given.

use std::sync::{Arc, OnceLock};

use serde_json::{Value, json};
use toolwright::workflow::CompiledWorkflow;
use toolwright::{Caller, ErrorKind, NodeContext, Registry, ToolContext, Workflow};

use crate::nodes::{Custom, forever};
use crate::{ECHO, compile, registry, run};

async fn evaluate(template: &str) -> toolwright::Result<Value> {
    let document = json!({"nodes": [], "outputs": {"value": template}});
    Ok(run(&document.to_string(), json!({})).await?.outputs["value"].take())
}

#[tokio::test]
async fn a_runaway_template_is_refused() {
    let doubled = |name: &str| {
        format!("{{% set {name} = 1 %}}")
            + &format!("{{% set {name} = [{name}, {name}] %}}").repeat(60)
    };
    let cases = [
        ("{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}".to_owned(), "fuel"),
        ("{{ 'x' * 99999999 }}".into(), "fuel"),
        ("{{ [1] * 99999999 }}".into(), "fuel"),
        ("{{ [range(99999)] * 99999 }}".into(), "fuel"),
        ("{{ [range(99999)] * 9999 == [range(99999)] * 9999 }}".into(), "fuel"),
        ("{% set a = 'x' * 9999999 %}{% for i in range(99999) %}{{ a[99999] }}{% endfor %}".into(), "fuel"),
        ("{{ [[1]] | tojson(indent=3000000000) }}".into(), "fuel"),
        ("{{ [1] | map('tojson', 3000000000) }}".into(), "fuel"),
        ("{{ 1 in [0]*90000000 }}".into(), "fuel"),
        ("{{ [0]*9000000 == [0]*9000000 }}".into(), "fuel"),
        ("{{ [0]*90000000 ~ '' }}".into(), "fuel"),
        ("{{ ([0]*90000000)[89999999:] }}".into(), "fuel"),
        ("{{ '%3000000000d' | format(1) }}".into(), "fuel"),
        ("{{ '%.2000000000f' | format(1.5) }}".into(), "fuel"),
        ("{{ [1] | slice(3000000000) }}".into(), "fuel"),
        ("{{ ([[1]] * 999) | map('batch', 900000, 0) | length }}".into(), "fuel"),
        ("{{ ([[1]] * 99999) | sum(start=[]) | length }}".into(), "fuel"),
        ("{{ ('a' * 999999) | trim('b' * 999999 ~ 'a') }}".into(), "fuel"),
        ("{{ range(9999) | sort(attribute='a,' * 99999) }}".into(), "fuel"),
        ("{% set a = [1] %}".to_owned() + &"{% set a = a + a %}".repeat(60), "fuel"),
        ("{% set n = namespace() %}{% set n.x = dict(x=n.x) %}".into(), "namespace"),
        ("{{ range(*[3]) }}".into(), "cannot be spread"),
        ("{{ range(9999999999) }}".into(), "too many"),
        ("{{ 'a\nb' | indent(9999999999) }}".into(), "fuel"),
        ("{{ 9 ** 99999999 }}".into(), "unable to calculate"),
        (doubled("a") + "{{ a }}", "fuel"),
        (doubled("a") + "{{ a | tojson }}", "fuel"),
        (doubled("a") + "{{ a ~ '' }}", "fuel"),
        (doubled("a") + &doubled("b") + "{{ a == b }}", "fuel"),
        (doubled("a") + &doubled("b") + "{{ a in [b] }}", "fuel"),
        (doubled("a") + &doubled("b") + "{{ [a, b] | sort | length }}", "fuel"),
        (doubled("a") + &doubled("b") + "{{ [a, b] | unique | length }}", "fuel"),
        (doubled("a") + &doubled("b") + "{{ a is eq(b) }}", "fuel"),
        (doubled("a") + &doubled("b") + "{{ {a: 1, b: 2} | length }}", "fuel"),
        (
            "{% set n = namespace(x=1) %}{% for i in range(99999) %}{% set n.x = [n.x] %}{% endfor %}".into(),
            "namespace",
        ),
        ("{% for x in [1] recursive %}{{ loop([x]) }}{% endfor %}".into(), "recursive"),
        (format!("{{{{ {}1{} }}}}", "(".repeat(9999), ")".repeat(9999)), "limit of 12 brackets"),
        (format!("{{{{ 1{} }}}}", " + 1".repeat(99999)), "limit of 100 operators"),
        (format!("{{{{ {}1 }}}}", "not ".repeat(99999)), "limit of 100 operators"),
        ("{% if true %}".repeat(9999), "limit of 32 blocks"),
        ("{% if false %}".to_owned() + &"{% elif false %}".repeat(9999), "limit of 32 blocks"),
        ("{% set a = 1 %}".to_owned() + &"{% set a = [a] %}".repeat(9999), "limit of 400"),
        (
            "{% set a = 1 %}".to_owned()
                + &"{% set a = [a] %}".repeat(390)
                + "{{ a | tojson | length }}{{ a }}",
            "limit of 128 levels",
        ),
    ];
    for (template, expected) in cases {
        let shown: String = template
            .chars()
            .rev()
            .take(70)
            .collect::<Vec<_>>()
            .into_iter()
            .rev()
            .collect();
        let error = evaluate(&template).await.expect_err(&shown);
        assert!(error.message().contains(expected), "{shown}: {error}");
    }
}

#[tokio::test]
async fn a_template_at_its_limits_runs() {
    let deepest = format!(
        "{}{{{{ {}1{}{} }}}}{}",
        "{% if true %}".repeat(32),
        "(".repeat(12),
        " + 1".repeat(88),
        ")".repeat(12),
        "{% endif %}".repeat(32)
    );
    assert_eq!(evaluate(&deepest).await.unwrap(), "89");
    // A variable that a turn of a loop sets is gone in the next, so nothing can be nested there.
    assert_eq!(
        evaluate("{% set a = 1 %}{% for i in range(3) %}{% set a = [a] %}{{ a }}{% endfor %}")
            .await
            .unwrap(),
        "[1][1][1]"
    );
}

fn chain(count: usize, value: impl Fn(&str) -> Value) -> String {
    let node = |n: usize| json!({"name": format!("n{}", n + 1), "type": "echo", "inputs": {"value": value(&format!("{{{{ n{n} }}}}"))}});
    let first = json!({"name": "n0", "type": "echo", "inputs": {"value": "x".repeat(1000)}});
    json!({"nodes": std::iter::once(first).chain((0..count).map(node)).collect::<Vec<_>>()})
        .to_string()
}

#[tokio::test]
async fn a_graph_that_grows_without_bound_is_refused() {
    let cases = [
        (
            "nodes: [{name: a, type: echo, for_each: '{{ range(10001) }}'}]".to_owned(),
            "10001 items, more than the limit of 10000",
        ),
        (
            chain(10_000, |_| json!(1)),
            "10001 nodes, more than the limit of 10000",
        ),
        (
            chain(40, |before| json!(before.repeat(2))),
            "over the limit of 4194304 bytes",
        ),
        (chain(200, |before| json!([before])), "limit of 128 levels"),
        (
            chain(2, |before| json!(vec![before; 1000])),
            "used up its limit of 5000000 fuel",
        ),
        (
            format!("nodes: {}{}", "[".repeat(9999), "]".repeat(9999)),
            "limit",
        ),
    ];
    for (document, expected) in cases {
        let error = run(&document, json!({})).await.expect_err(expected);
        assert!(error.message().contains(expected), "{error}");
    }
}

#[tokio::test]
async fn nested_workflows_share_one_budget_and_have_a_depth() {
    let registry = registry();
    let mut limits = registry.limits();
    limits.workflow_fuel = 50_000;
    registry.set_limits(limits);
    for (prefix, each, levels, expected) in [
        ("wide", 100, 5, "limit of 50000 fuel"),
        ("deep", 1, 9, "limit of 8"),
    ] {
        for level in 0..levels {
            let inner = if level == 0 {
                "echo".to_owned()
            } else {
                format!("{prefix}{}", level - 1)
            };
            let document = format!(
                "name: {prefix}{level}\nnodes: [{{name: a, type: {inner}, for_each: '{{{{ range({each}) }}}}'}}]"
            );
            registry.register(compile(&document, &registry)).unwrap();
        }
        let error = registry
            .call(
                &format!("{prefix}{}", levels - 1),
                json!({}),
                &ToolContext::new(),
            )
            .await
            .unwrap_err();
        assert!(error.message().contains(expected), "{error}");
    }
}

#[tokio::test]
async fn a_workflow_that_calls_itself_is_refused() {
    let (registry, itself) = (
        Registry::new(),
        Arc::new(OnceLock::<CompiledWorkflow>::new()),
    );
    let inner = itself.clone();
    registry.register_node(Custom("Again", move |_, ctx: NodeContext| {
        let workflow = inner.get().unwrap().clone();
        async move {
            workflow
                .run(json!({}), ctx.tool_context())
                .await
                .map(Value::from)
        }
    }));
    let workflow =
        itself.get_or_init(|| compile("name: spin\nnodes: [{name: a, type: Again}]", &registry));
    let error = workflow
        .run(json!({}), &ToolContext::new())
        .await
        .unwrap_err();
    assert_eq!(
        error.message(),
        "node `a`: the workflow `spin` calls itself"
    );
}

#[tokio::test]
async fn a_run_that_never_waits_can_still_be_cancelled() {
    let workflow = compile(
        "nodes: [{name: a, type: echo, for_each: '{{ range(10000) }}'}]",
        &registry(),
    );
    assert!(
        futures_util::FutureExt::now_or_never(workflow.run(json!({}), &ToolContext::new()))
            .is_none()
    );
}

#[tokio::test]
async fn a_workflow_reaches_only_the_tools_of_its_view() {
    let all = registry();
    let view = all.view(all.toolkit().include(["audit"]).unwrap().with(ECHO));
    for node in [
        "type: next",
        "type: customer_report",
        "type: TOOL, inputs: {action: next}",
    ] {
        let faults = Workflow::parse(&format!("nodes: [{{name: a, {node}}}]"))
            .unwrap()
            .compile(&view)
            .unwrap_err();
        assert!(
            faults[0].message().contains("unknown node type")
                || faults[0].message().contains("no tool"),
            "{faults}"
        );
    }
    for node in [
        "type: TOOL, inputs: {action: \"{{ 'ne' ~ 'xt' }}\", params: {n: 1}}",
        "type: audit, inputs: {also: invoice_lines}",
    ] {
        let workflow = compile(&format!("nodes: [{{name: a, {node}}}]"), &view);
        let error = workflow
            .run(json!({}), &ToolContext::new().with_registry(&all))
            .await
            .unwrap_err();
        assert_eq!(error.kind(), ErrorKind::UnknownTool, "{error}");
    }
}

#[tokio::test]
async fn served_runs_share_one_limit_on_memory() {
    let registry = registry();
    let mut limits = registry.limits();
    limits.workflow_bytes = 100_000;
    registry.set_limits(limits);
    forever(&registry);
    let cx = ToolContext::new().with_caller(Caller::Agent);
    let input = |bytes| json!({"text": "x".repeat(bytes)});
    let waits = "inputs: {text: string}\nnodes: [{name: a, type: Forever}]";
    let ends = compile("inputs: {text: string}\nnodes: []", &registry);

    let mut waiting = compile(waits, &registry).stream(input(70_000), &cx);
    waiting.next_event().await.unwrap().unwrap();
    let error = ends.run(input(40_000), &cx).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable, "{error}");
    drop(waiting);
    ends.run(input(40_000), &cx).await.unwrap();

    let error = ends.run(input(110_000), &cx).await.unwrap_err();
    assert!(error.message().contains("holds too much data"), "{error}");
    ends.run(input(110_000), &ToolContext::new()).await.unwrap();
}
