//! Saved workflows that use Rust functions, whose signatures a build script cannot see.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolwright::types::Decimal;
use toolwright::{Outputs, Registry, ToolContext, Toolkit, Workflow, node, tool};
use toolwright_tests::folder::Folder;

mod saved {
    toolwright::include_tools!("rust_nodes");
}

#[derive(Outputs)]
pub struct Shouted {
    text: String,
}

/// Adds an exclamation mark.
#[node]
pub fn shout(text: &str) -> Shouted {
    Shouted {
        text: format!("{text}!"),
    }
}

/// Says a text in brackets.
#[node(output)]
pub fn quote(text: &str) -> String {
    format!("[{text}]")
}

/// Whether a text is long.
#[node]
pub fn is_long(text: &str) -> bool {
    text.len() > 10
}

/// Counts a text's bytes.
#[tool(read_only)]
pub fn digits(text: &str) -> usize {
    text.len()
}

#[derive(Deserialize, JsonSchema)]
pub struct Line {
    sku: String,
    count: i64,
    note: Option<String>,
}

/// Shows its arguments.
#[tool]
pub fn show(
    label: String,
    amount: Decimal,
    flag: bool,
    any: Option<Value>,
    line: Option<Line>,
) -> String {
    let line = line.map(|line| (line.sku, line.count, line.note));
    format!(
        "{label:?} {amount} {flag} {} {line:?}",
        any.unwrap_or_default()
    )
}

#[derive(Serialize, JsonSchema)]
pub struct Item {
    sku: String,
    price: Decimal,
    weight: f64,
}

#[derive(Serialize, JsonSchema)]
pub struct PriceList {
    items: Vec<Item>,
}

/// Lists two items.
#[tool]
pub fn price_list() -> PriceList {
    let item = |sku: &str, price: &str| Item {
        sku: sku.to_owned(),
        price: price.parse().unwrap(),
        weight: 19.99,
    };
    PriceList {
        items: vec![item("150", "0.10"), item("2250", "0.20")],
    }
}

fn right_ones() -> Toolkit {
    saved::toolkit().exclude(["wrong", "around_wrong"]).unwrap()
}

/// Loads the fixture's tools with this one document.
fn load(document: &str) -> Result<Toolkit, toolwright::LoadError> {
    let tools = include_str!("../../fixtures/rust_nodes/tools.yaml");
    let folder = Folder::with(&[("tools.yaml", tools), ("flows/one.yaml", document)]);
    Toolkit::load(folder.path("tools.yaml"), None)
}

/// Runs a fixture as compiled in, as loaded, and as checked with every signature in sight. All must agree.
async fn outcome(name: &str, input: Value) -> Value {
    let document =
        std::fs::read_to_string(format!("fixtures/rust_nodes/flows/{name}.yaml")).unwrap();
    let (compiled, loaded, cx) = (Registry::new(), Registry::new(), ToolContext::new());
    compiled.register(right_ones());
    loaded.register(load(&document).unwrap());
    let checked = Workflow::parse(&document)
        .unwrap()
        .compile(&compiled)
        .unwrap();
    let expected = json!(checked.run(input.clone(), &cx).await.unwrap());
    for registry in [compiled, loaded] {
        assert_eq!(
            registry.call(name, input.clone(), &cx).await.unwrap(),
            expected
        );
    }
    expected
}

#[tokio::test]
async fn a_node_takes_and_offers_channels_and_a_tool_takes_only_the_input() {
    let outcome = outcome("channels", json!({"text": "hi"})).await;
    assert_eq!(outcome["answer"], "[hi!!]hi!!");
    assert_eq!(outcome["outputs"]["length"], 2);
}

#[tokio::test]
async fn the_types_of_a_function_decide_what_constants_and_templates_mean() {
    let expected = json!({
        "constants": r#""1.10" 0.10 true 1.1 Some(("007", 2, None))"#,
        "templates": r#"" 2 " 0.10 true " 2 " Some(("1.50", 2, None))"#,
        "by_name": r#""010" 1 false null None"#,
        "each": [3, 4],
        "total": "0.30",
        "joined": "1502250",
        "aliased": 4,
    });
    assert_eq!(
        outcome("typed", json!({"text": "hi"})).await["outputs"],
        expected
    );
}

#[tokio::test]
async fn a_mismatch_that_rustc_cannot_see_fails_registration_and_a_typed_call() {
    let registry = Registry::new();
    let registration = registry.try_register(saved::toolkit()).unwrap_err();
    assert!(registry.list().is_empty());
    let call = saved::WRONG().call(&ToolContext::new()).await.unwrap_err();
    let around = registry
        .try_register(saved::AROUND_WRONG.into())
        .unwrap_err();
    for error in [registration, call, around] {
        let text = error.to_string();
        assert!(
            text.contains("wrong.yaml:9:41, about the node `prices`")
                && text.contains("has no field `cost`"),
            "{text}"
        );
    }

    let mismatches = saved::toolkit().check_flows().unwrap_err();
    let places: Vec<_> = mismatches
        .iter()
        .map(|one| (one.file(), one.line()))
        .collect();
    assert_eq!(places, [8, 9].map(|line| (Some("wrong.yaml"), Some(line))));
}

#[test]
#[should_panic(expected = "`when` is a node's outputs, not its value")]
fn register_does_not_go_on_after_a_mismatch() {
    Registry::new().register(saved::toolkit());
}

#[test]
fn loading_refuses_what_a_check_with_the_signatures_refuses() {
    let registry = Registry::new();
    registry.register(right_ones());
    let say = |text: &str| format!("type: Answer, inputs: {{text: \"{text}\"}}");
    let show =
        |line: &str| format!("type: show, inputs: {{label: a, amount: 1, flag: no, line: {line}}}");
    let cases = [
        ("type: digits".to_owned(), "needs the input `text`"),
        (
            "type: digits, inputs: {txet: a}".to_owned(),
            "has no input `txet`",
        ),
        (
            "type: digits, inputs: {text: '{{ p.items }}'}".to_owned(),
            "must be a string",
        ),
        (
            "type: digits, for_each: '{{ p }}', inputs: {text: a}".to_owned(),
            "`for_each` must be an array",
        ),
        (
            "type: digits, for_each: '{{ p.items }}', inputs: {text: '{{ item.name }}'}".to_owned(),
            "has no field `name`",
        ),
        (
            "type: TOOL, inputs: {action: digits}".to_owned(),
            "needs the input `params`",
        ),
        (show("{sku: a, count: many}"), "must be an integer"),
        (
            show("{sku: '{{ p.items[0].sku }}'}"),
            "lacks the property `count`",
        ),
        (say("{{ p.item }}"), "`p` has no output `item`"),
        (
            say("{% for one in p.items | sort(attribute='sku') %}{{ one.name }}{% endfor %}"),
            "has no field `name`",
        ),
        (
            say("{{ p.items | map(attribute='name') }}"),
            "has no field `name`",
        ),
        (
            say("{{ p.items[0].sku == 1 }}"),
            "this compares a string with an integer",
        ),
        (
            say("{{ p.items[0].sku - p.items[0].weight }}"),
            "no such arithmetic",
        ),
        (
            say("{{ p.items | selectattr('sku', 'gt', 1) }}"),
            "this compares",
        ),
        (
            say("{{ (p.items[0].weight * 100) | int }}"),
            "cuts off a product of floats",
        ),
    ];
    for (node, expected) in cases {
        let document =
            format!("name: one\nnodes: [{{name: p, type: price_list}}, {{name: x, {node}}}]");
        let checked = Workflow::parse(&document)
            .unwrap()
            .compile(&registry)
            .unwrap_err();
        let loaded = load(&document).unwrap_err();
        for mistakes in [&checked[..], loaded.diagnostics()] {
            let errors: Vec<_> = mistakes.iter().filter(|one| one.is_error()).collect();
            assert!(
                matches!(errors[..], [only] if only.message().contains(expected)),
                "{node}: {mistakes:?}"
            );
        }
    }
}

#[test]
fn a_value_that_the_plan_cannot_hold_is_a_build_error() {
    let value = format!(
        "{}'{{{{ input.text }}}}'{}",
        "{a: ".repeat(50),
        "}".repeat(50)
    );
    let document = format!(
        "name: deep\ninputs: {{text: string}}\nnodes: [{{name: a, type: Answer, inputs: {{text: {value}}}}}]"
    );
    let folder = Folder::with(&[("tools.yaml", "flows: deep.yaml"), ("deep.yaml", &document)]);
    let builder = toolwright_codegen::Builder::new().tools(folder.path("tools.yaml"));
    let error = builder.generate().unwrap_err().to_string();
    assert!(error.contains("nested too deeply"), "{error}");
    assert!(Toolkit::load(folder.path("tools.yaml"), None).is_ok());
}
