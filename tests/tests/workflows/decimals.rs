//! Numbers in expressions: exact decimals, floats that are cut off, and null.

use proptest::prelude::*;
use rust_decimal::RoundingStrategy::MidpointAwayFromZero;
use serde_json::{Value, json};
use toolwright::types::Decimal;
use toolwright::{Loader, Registry, ToolContext, Workflow, tool};
use toolwright_tests::database::{Database, SERVERS};
use toolwright_tests::folder::{self, Folder};
use toolwright_tests::properties::seeded;
use toolwright_tests::toolwright;

use crate::{compile, registry, run};

/// A workflow with inputs of each sort, whose output `x` is the `expression`.
fn document(expression: &str) -> String {
    let decimal = |default: &str| json!({"format": "decimal", "default": default});
    let line = json!({"properties": {"price": {"format": "decimal"}, "n": "integer"}});
    let lines =
        json!([{"price": "10.10", "n": 1}, {"price": "9.20", "n": 3}, {"price": "100.00", "n": 2}]);
    let inputs = json!({
        "a": decimal("19.99"), "zero": decimal("0.00"), "long": decimal("12345678901234567890.123456789"),
        "missing": {"format": "decimal", "required": false},
        "lines": {"items": line, "default": lines},
        "none": {"items": {"format": "decimal"}, "default": []},
        "float": {"type": "number", "default": 19.99},
        "text": {"type": "string", "default": "9.50"},
        "code": {"type": "string", "default": "030"},
        "any": {"type": "any", "default": {"float": 19.99, "whole": "150", "word": "b", "zero": "0.00", "narrow": 19.99_f32}},
    });
    json!({"inputs": inputs, "nodes": [], "outputs": {"x": format!("{{{{ {expression} }}}}")}})
        .to_string()
}

async fn assert_values(cases: &[(&str, Value)]) {
    for (expression, expected) in cases {
        let outcome = run(&document(expression), json!({}))
            .await
            .expect(expression);
        assert_eq!(&outcome.outputs["x"], expected, "{expression}");
    }
}

async fn assert_refused(cases: &[(&str, &str)]) {
    for (expression, words) in cases {
        let faults = Workflow::parse(&document(expression))
            .unwrap()
            .compile(&registry())
            .expect_err(expression);
        assert!(faults.to_string().contains(words), "{expression}: {faults}");
    }
}

#[tokio::test]
async fn arithmetic_is_exact_and_gives_a_decimal() {
    assert_values(&[
        ("input.a * 100", json!("1999.00")),
        ("(input.a * 100) | int", json!(1999)),
        ("input.a + input.a - 0.1", json!("39.88")),
        ("-input.a * (1 - 0.9)", json!("-1.999")),
        ("input.long + 1", json!("12345678901234567891.123456789")),
        ("input.a * input.float", json!("399.6001")),
        ("input.a - input.a", json!("0.00")),
        ("input.a / 4", json!("4.9975")),
        ("(input.a + 0.01) / 4", json!("5.00")),
        ("(input.a + 0.01) / 3", json!("6.66666666666666666667")),
        (
            "[input.a // 3, -input.a // 3, input.a % 3, -input.a % 3]",
            json!(["6", "-7", "1.99", "1.01"]),
        ),
        (
            "[(-input.a) | abs, (-input.a) | int, input.a | float]",
            json!(["19.99", -19, 19.99]),
        ),
        ("input.missing | default(0) + input.a", json!("19.99")),
        ("input.float | decimal * 100", json!("1999.00")),
        ("input.text | decimal + input.any.whole", json!("159.50")),
    ])
    .await;
}

#[tokio::test]
async fn a_half_is_rounded_away_from_zero() {
    assert_values(&[
        (
            "['2.675', '-2.665', '5'] | map('decimal') | map('round', 2) | list",
            json!(["2.68", "-2.67", "5.00"]),
        ),
        (
            "[input.a | round, input.a | round(-1)]",
            json!(["20", "20"]),
        ),
        (
            "[input.a | round(1, 'floor'), (-input.a) | round(precision=1, method='ceil')]",
            json!(["19.9", "-19.9"]),
        ),
        (
            "'%.2f%% %s %d' | format('2.675' | decimal, input.zero, input.a)",
            json!("2.68% 0.00 19"),
        ),
        (
            "'%(n)6.1f|%(m)s' | format(n=input.a, m=input.a)",
            json!("  20.0|19.99"),
        ),
    ])
    .await;
}

#[tokio::test]
async fn decimals_compare_sort_and_add_up_by_value() {
    assert_values(&[
        (
            "[input.a > 9, 9 < input.a < 100.5, input.a >= '100', input.missing < 1]",
            json!([true, true, false, false]),
        ),
        (
            "[input.a == 19.99, input.zero == 0, input.a == '19.990', input.a != 20]",
            json!([true, true, true, true]),
        ),
        ("[input.a in [1, 19.99], 0 in [input.zero], input.a is number]", json!([true, true, true])),
        ("input.lines | sum(attribute='price')", json!("119.30")),
        ("input.lines | map(attribute='price') | sum(start=0.7)", json!("120.00")),
        ("input.none | sum", json!("0")),
        ("input.lines | map(attribute='price') | sort", json!(["9.20", "10.10", "100.00"])),
        ("input.lines | sort(attribute='price', reverse=true) | map(attribute='n') | list", json!([2, 1, 3])),
        ("input.lines | map(attribute='price') | max", json!("100.00")),
        ("(input.lines | min(attribute='price')).n", json!(3)),
        ("[[-input.a, 0] | max, [input.a, 50] | min]", json!(["0", "19.99"])),
        ("input.lines | selectattr('price', 'gt', 10) | map(attribute='n') | list", json!([1, 2])),
        ("input.lines | selectattr('price', 'eq', 9.2) | length", json!(1)),
        ("input.lines | selectattr('price', 'in', [100]) | length", json!(1)),
        ("[input.zero, input.a, 0] | unique | length", json!(2)),
        ("input.zero or 'free'", json!("free")),
        (
            "[[null, 5, input.a] | min, [{'n': null}, {'n': 2}] | min(attribute='n'), [null] | min]",
            json!(["5", {"n": 2}, null]),
        ),
        ("[input.any.zero == 0, input.any.whole == 150]", json!([true, false])),
        (
            "[{'n': input.a}, {'n': 50}, {'n': 1}] | sort(attribute='n') | map(attribute='n')",
            json!([1, "19.99", 50]),
        ),
        // Many APIs send amounts as strings, and so does a datasource that is not checked.
        ("[input.text < '10.00', ['9.50', '10', '-1'] | max, ['9', '10'] | max]", json!([true, "10", "9"])),
        (
            "[['a', '9.5'], ['b', '1.0'], ['a', '10.0']] | sort(attribute='0,1', reverse=true) | map('join')",
            json!(["b1.0", "a10.0", "a9.5"]),
        ),
    ])
    .await;
}

#[tokio::test]
async fn in_text_a_decimal_keeps_its_places() {
    assert_values(&[
        (
            "'$' + input.zero ~ '|' ~ [input.zero]",
            json!("$0.00|[\"0.00\"]"),
        ),
        (
            "[input.a | replace('.', ','), input.a | tojson, input.a[:2]]",
            json!(["19,99", "\"19.99\"", "19"]),
        ),
        (
            "[input.a | length, '.' in input.a, {'19.99': 1}[input.a]]",
            json!([5, true, 1]),
        ),
    ])
    .await;
}

/// Gives a price.
#[tool(read_only)]
fn quote() -> Decimal {
    "0.10".parse().unwrap()
}

#[tokio::test]
async fn a_decimal_stays_one_through_items_variables_and_other_workflows() {
    let registry = registry();
    registry.register(QUOTE);
    let mut inner: Value =
        serde_json::from_str(&document("input.lines | sum(attribute='price')")).unwrap();
    inner["name"] = "total".into();
    registry
        .register(compile(&inner.to_string(), &registry))
        .unwrap();
    let each = |name: &str, list: Value, value: &str| json!({"name": name, "type": "echo", "for_each": list, "inputs": {"value": value}});
    let running = "{% set sum = namespace(n=0) %}{% for line in input.lines %}\
        {% set sum.n = sum.n + line.price * line.n %}{% endfor %}{{ sum.n }}";
    inner["nodes"] = json!([
        each("rows", json!("{{ input.lines }}"), "{{ item.price * item.n }}"),
        each("pairs", json!("{{ input.lines | batch(2) }}"), "{{ item | sum(attribute='price') }}"),
        each("listed", json!(["{{ input.a }}", "{{ q }}"]), "{{ item * 2 }}"),
        {"name": "t", "type": "total"},
        {"name": "q", "type": "quote"},
        {"name": "owed", "type": "echo", "when": "{{ input.zero }}", "inputs": {"value": 1}},
        {"name": "more", "type": "echo", "when": "{{ input.a - input.a }}", "inputs": {"value": 1}},
    ]);
    inner["outputs"] = json!({"x": ["{{ rows }}", "{{ pairs }}", "{{ listed }}", "{{ t.outputs.x + q * 3 }}", running, "{{ [owed, more] }}"]});
    let outcome = compile(&inner.to_string(), &registry)
        .run(json!({}), &ToolContext::new())
        .await
        .unwrap();
    let expected = json!([
        ["10.10", "27.60", "200.00"],
        ["19.30", "100.00"],
        ["39.98", "0.20"],
        "119.60",
        "237.70",
        [null, null]
    ]);
    assert_eq!(outcome.outputs["x"], expected);
}

#[tokio::test]
async fn a_decimal_stays_one_inside_the_output_of_another_workflow() {
    let registry = registry();
    let inner = "name: inner
inputs: {a: {format: decimal, default: 10}, b: {format: decimal, default: 9}}
nodes: []
outputs:
  list: '{{ [input.a, input.b] }}'
  both: {a: '{{ input.a }}', b: ['{{ input.b }}']}
  zero: '{{ input.a * 0 if input.a else 0 }}'";
    registry.register(compile(inner, &registry)).unwrap();
    let outer = "nodes: [{name: n, type: inner}]
outputs: {x: '{{ [n.outputs.list | max, n.outputs.both.a > n.outputs.both.b[0], n.outputs.zero | bool] }}'}";
    let outcome = compile(outer, &registry)
        .run(json!({}), &ToolContext::new())
        .await
        .unwrap();
    assert_eq!(outcome.outputs["x"], json!(["10", true, false]));
}

#[tokio::test]
async fn cutting_off_a_product_of_floats_is_an_error_of_the_check() {
    assert_refused(&[
        (
            "(input.a | float * 100) | int",
            "write `{{ (input.a * 100) | int }}`",
        ),
        ("(input.float * 100) | int", "`| round | int`"),
        ("(100 * -input.float + 1) | abs | int", "product of floats"),
        (
            "(input.lines[0].n * 0.29) | default(0) | int",
            "product of floats",
        ),
        (
            "(input.lines | length / 7 * 100) | int",
            "product of floats",
        ),
        (
            "(input.lines | map(attribute='price') | map('float') | sum * 100) | int",
            "product of floats",
        ),
        ("[input.float * 100, 5] | max | int", "product of floats"),
    ])
    .await;
    assert_values(&[
        ("(input.float * 100) | round | int", json!(1999)),
        ("(input.float * 100) | round(0, 'floor') | int", json!(1999)),
        (
            "[input.float * 100 // 1, (input.any.narrow | decimal * 100) | int]",
            json!([1999.0, 1999]),
        ),
        // The check cannot know that this one is a float.
        ("(input.any.float * 100) | int", json!(1999)),
        (
            "[(0.3 / 0.1) | int, (7 / 2) | int, -2.9 | int, '9007199254740993.5' | int]",
            json!([3, 3, -2, 9007199254740993_i64]),
        ),
    ])
    .await;
}

#[tokio::test]
async fn what_would_misread_a_number_is_refused() {
    assert_refused(&[
        ("input.a + input.text", "could add them or join them"),
        ("input.a + '0.10'", "could add them or join them"),
        ("input.a * input.text", "`| decimal`"),
        ("input.a ** 2", "takes no decimal"),
        ("input.a is divisibleby(5)", "takes an integer"),
        ("input.long > 12345678901234567890.1", "over 15 digits"),
    ])
    .await;
    for (expression, words) in [
        ("input.text * 2", "`| decimal`"),
        ("input.text + input.code", "`| decimal`"),
        ("input.any.whole * 2", "`| decimal`"),
        ("input.a * input.missing", "a decimal and null"),
        ("input.a > input.any.word", "no order"),
        ("'NaN' | int", "not finite"),
        ("'NaN' | decimal", "no decimal"),
        ("input.a / input.zero", "divided by zero"),
        ("input.a | round(100000)", "limit of 1000 digits"),
        ("'%.9f' | format(input.long)", "would change the digits"),
    ] {
        let error = run(&document(expression), json!({}))
            .await
            .expect_err(expression);
        assert!(error.message().contains(words), "{expression}: {error}");
    }
    assert_values(&[(
        "[input.code + '12', '0' * input.any.word | length, 'b' * 2]",
        json!(["03012", "0", "bb"]),
    )])
    .await;
}

#[tokio::test]
async fn null_stays_null_when_it_is_converted() {
    assert_values(&[
        (
            "[input.missing | float, input.missing | int, input.any.nothing | decimal]",
            json!([null, null, null]),
        ),
        ("input.missing | round | abs | int", json!(null)),
        ("[null, '2'] | map('int') | list", json!([null, 2])),
        (
            "[input.missing | float(1.5), input.missing | int(default=7), input.missing | default(0) | int]",
            json!([1.5, 7, 0]),
        ),
    ])
    .await;
    // A generated type has an `Option` only where null can come.
    for (expression, is_nullable) in [
        ("input.missing | int", true),
        ("input.any.whole | int", true),
        ("input.missing | int(0)", false),
        ("input.any.whole | default(0) | int", false),
        ("(input.any.whole or 0) | int", false),
        ("(input.any.float * 100) | round | int", false),
    ] {
        let tool = compile(&document(expression), &registry())
            .to_tool()
            .unwrap();
        let output =
            tool.output_schema().unwrap()["properties"]["outputs"]["properties"]["x"].clone();
        assert_eq!(
            output["type"],
            if is_nullable {
                json!(["integer", "null"])
            } else {
                json!("integer")
            },
            "{expression}"
        );
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MySQL"]
async fn a_column_is_read_computed_with_and_written_without_losing_a_cent() {
    const TOOLS: &str = "tools:
- {type: sql, name: get, description: d, datasource: db, returns: one, sql: SELECT price FROM items}
- {type: sql, name: put, description: d, datasource: db, params: {price: {format: decimal, required: false}},
   sql: 'UPDATE items SET price = coalesce(:price, price)'}";
    const FLOW: &str = "inputs: {price: {type: string, required: false}}
nodes:
  - {name: keep, type: put, inputs: {price: '{{ input.price | float }}'}}
  - {name: before, type: get}
  - {name: raise, type: put, inputs: {price: '{{ (before.price * 1.5) | round(2) }}'}}
  - {name: after, type: get}
edges: [[keep, before], [raise, after]]
outputs: {cents: '{{ [(before.price * 100) | int, (after.price * 100) | int] }}'}";
    // With a lock file the check knows the column's type. Without one, the workflow has to say it.
    let ways = [
        ("lock: toolwright.lock", ".price"),
        ("", ".price | decimal"),
    ];
    for (driver, (lock, price)) in SERVERS
        .into_iter()
        .flat_map(|driver| ways.map(|way| (driver, way)))
    {
        let script =
            "CREATE TABLE items (price numeric(14, 2) NOT NULL); INSERT INTO items VALUES (19.99);";
        let database = Database::create(driver, script).await;
        let resources = format!("datasources: {{db: {{url: '{}', {lock}}}}}", database.url);
        let folder = Folder::with(&[("tools.yaml", TOOLS), ("resources.yaml", &resources)]);
        if !lock.is_empty() {
            assert_eq!(folder::run(toolwright!(folder, "tools", "lock")).code, 0);
        }
        let registry = Registry::new();
        registry.register(
            Loader::new()
                .tools(folder.path("tools.yaml"))
                .load()
                .unwrap(),
        );
        let outcome = compile(&FLOW.replace(".price *", &format!("{price} *")), &registry)
            .run(json!({}), &ToolContext::new())
            .await
            .unwrap();
        assert_eq!(outcome.outputs["cents"], json!([1999, 2999]));
    }
}

fn any_decimal() -> impl Strategy<Value = rust_decimal::Decimal> {
    (-99_999_999_i64..100_000_000, 0..6_u32)
        .prop_map(|(digits, places)| rust_decimal::Decimal::new(digits, places))
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn another_library_gets_the_same_results(a in any_decimal(), b in any_decimal()) {
        prop_assume!(!b.is_zero());
        let inputs = json!({"a": {"format": "decimal"}, "b": {"format": "decimal"}});
        let all = "{% set a = input.a %}{% set b = input.b %}\
            {{ a + b }} {{ a - b }} {{ a * b }} {{ (a / b) | round(6) }} {{ a // b }} {{ a % b }} {{ [a, b] | max }}";
        let document = json!({"inputs": inputs, "nodes": [], "outputs": {"x": all}}).to_string();
        let (workflow, cx) = (compile(&document, &Registry::new()), ToolContext::new());
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let outcome = runtime.block_on(workflow.run(json!({"a": a.to_string(), "b": b.to_string()}), &cx)).unwrap();
        let ours: Vec<rust_decimal::Decimal> =
            outcome.outputs["x"].as_str().unwrap().split(' ').map(|text| text.parse().unwrap()).collect();
        let (quotient, whole) = ((a / b).round_dp_with_strategy(6, MidpointAwayFromZero), (a / b).floor());
        prop_assert_eq!(ours, [a + b, a - b, a * b, quotient, whole, a - b * whole, a.max(b)]);
    }
}
