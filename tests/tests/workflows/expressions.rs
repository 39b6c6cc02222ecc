//! What expressions make of null, and of a query's rows.

use serde_json::{Value, json};

use crate::run;

async fn assert_values(cases: &[(&str, Value)]) {
    for (template, expected) in cases {
        let nodes = json!([
            {"name": "c", "type": "get_customer", "inputs": {"customer_id": 1}},
            {"name": "inv", "type": "list_invoices", "inputs": {"customer_id": 1, "limit": 9}},
            {"name": "skipped", "type": "echo", "when": false},
        ]);
        let document = json!({"nodes": nodes, "outputs": {"value": template}}).to_string();
        assert_eq!(
            &run(&document, json!({})).await.expect(template).outputs["value"],
            expected,
            "{template}"
        );
    }
}

#[tokio::test]
async fn in_text_null_is_nothing_and_the_rest_is_json() {
    assert_values(&[
        ("{{ 'Co: ' ~ c.company }}", json!("Co: ")),
        (
            "{{ none ~ true ~ {'a': [none]} ~ 2 * 3 }}",
            json!(r#"true{"a":[null]}6"#),
        ),
        ("{{ [c.company, true] | join(',') }}", json!(",true")),
        ("{{ [c, c] | join('-', attribute='company') }}", json!("-")),
        (
            "{{ '%s|%s|%.1f' | format(c.company, [true], 2) }}",
            json!("|[true]|2.0"),
        ),
        (
            "{{ '%(a)s|%(b)s' | format(a=c.company, b=false) }}",
            json!("|false"),
        ),
        ("{{ 'aXb' | replace('X', c.company) }}", json!("ab")),
        ("{{ [true] | string }}", json!("[true]")),
        (
            "2 * 3 ~ {{ 'é * ~' }} {% filter upper %}a{% endfilter %}",
            json!("2 * 3 ~ é * ~ A"),
        ),
    ])
    .await;
}

#[tokio::test]
async fn filters_and_operators_take_null() {
    for filter in
        "trim upper lower title capitalize string indent escape split first last reverse replace('N','n')"
            .split(' ')
    {
        assert_values(&[(&format!("{{{{ c.company | {filter} }}}}"), Value::Null)]).await;
    }
    assert_values(&[
        ("{{ [c.company, 'a'] | map('upper') }}", json!([null, "A"])),
        ("{{ c.company | trim | default('n/a') }}", json!("n/a")),
        ("{{ [c] | map(attribute='company', default='n/a') }}", json!(["n/a"])),
        ("{{ [0 | default(1), '' | default('x', true)] }}", json!([0, "x"])),
        ("{{ [null, c.company == null, c.company is null] }}", json!([null, true, true])),
        ("{{ [skipped.a == none, skipped.a is none] }}", json!([true, true])),
        (
            "{{ ['a' in c.company, 'a' not in c.company, c.company in 'None', c.company in [none]] }}",
            json!([false, true, false, true]),
        ),
        ("{{ [c.company[:3], skipped.a[1:], 'abc'[:2], [][1:]] }}", json!([null, null, "ab", []])),
        (
            "{{ [skipped.n < 1, skipped.n <= 1, 1 > skipped.n, 1 >= skipped.n] }}",
            json!([false, false, false, false]),
        ),
        (
            "{{ [skipped.n < 1 < 2, skipped.n <= 1 < 2, 1 > skipped.n > -1, 1 >= skipped.n == 1] }}",
            json!([false, false, false, false]),
        ),
        ("{{ [none, 1, 7] | select('lt', 5) }}", json!([1])),
        ("{% for word in c.company | split %}x{% endfor %}", json!("")),
    ])
    .await;
}

#[tokio::test]
async fn rows_can_be_added_up_grouped_and_paired() {
    assert_values(&[
        ("{% set ns = namespace(t=0) %}{% for r in inv.rows %}{% set ns.t = ns.t + r.total %}{% endfor %}{{ ns.t }}", json!("6.5")),
        ("{% for g in inv.rows | groupby('invoice_id') %}{{ g.grouper }}:{{ g[1][0].total }} {% endfor %}", json!("10:2.5 11:4.0 ")),
        ("{% for n, r in [1, 2] | zip(inv.rows) %}{{ n * r.invoice_id }} {% endfor %}", json!("10 22 ")),
        ("{{ (inv.rows | batch(1))[1][0].invoice_id }}", json!(11)),
        ("{{ (([1] + [2]) * 2)[1:] }}", json!([2, 1, 2])),
        ("{{ [-2 * 3, 2 ** 2 * 3, 8 // 2 * 2, -3 | abs * 2] }}", json!([-6, 12, 8, 6])),
        ("{{ [1] | tojson(indent=2) }}", json!("[\n  1\n]")),
    ])
    .await;
}

#[tokio::test]
async fn any_list_can_be_sliced_by_any_step() {
    assert_values(&[
        ("{{ [1, 2, 3][::-9223372036854775808] }}", json!([3])),
        ("{{ ([1, 2] | chain('ab'))[1:] }}", json!([2, "a", "b"])),
        ("{{ [1, 2] | chain({'a': 1}) | length }}", json!(3)),
    ])
    .await;
}

#[tokio::test]
async fn only_values_of_one_sort_have_an_order() {
    assert_values(&[
        (
            "{{ [9 < inv.rows[0].invoice_id + 0.5 <= 11, c.first_name >= 'A'] }}",
            json!([true, true]),
        ),
        (
            "{{ [' 12\n' | int, '12\n' | int(0), ' 1.5 ' | float] }}",
            json!([12, 12, 1.5]),
        ),
    ])
    .await;
    for expression in [
        "input.v > 100",
        "100 <= input.v < 200",
        "[input.v] | select('>', 100) | list",
    ] {
        let outputs = json!({"x": format!("{{{{ {expression} }}}}")});
        let document = json!({"inputs": {"v": "any"}, "nodes": [{"name": "e", "type": "echo"}], "outputs": outputs});
        let error = run(&document.to_string(), json!({"v": "12.50"}))
            .await
            .unwrap_err();
        assert!(error.message().contains("have no order"), "{error}");
    }
}

#[tokio::test]
async fn a_block_that_holds_one_expression_is_that_expression() {
    let document = "nodes:
  - name: e
    type: slowly
    inputs:
      millis: '{{ 0.0 }}'
      text: |
        {{ [1] }}
outputs:
  input: '{{ e }}'
  folded: >
    {{ 1 + 1 }}
  text: |
    is {{ 1 + 1 }}
  quoted: \"{{ 1 + 1 }}\\n\"";
    let outputs = run(document, json!({})).await.unwrap().outputs;
    assert_eq!(
        Value::from(outputs),
        json!({"input": "[1]", "folded": 2, "text": "is 2\n", "quoted": "2\n"})
    );
}
