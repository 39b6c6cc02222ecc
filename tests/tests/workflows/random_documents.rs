//! Whatever a document holds, it gets diagnostics with positions or a run that ends, and never a panic.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};
use toolwright::{Registry, ToolContext, Workflow};
use toolwright_tests::properties::seeded;

const DOCUMENTS: &[&str] = &[
    include_str!("../../formats/flow-1.yaml"),
    include_str!("../../fixtures/flows/flows/audit.yaml"),
    include_str!("../../fixtures/flows/flows/customer_report.yaml"),
];

const PIECES: &str = "{{ }} {% %} {# #} {%- -}} { } [ ] ( ) : , . | ~ - ' \" \\ # &a *a <<: \n \t é 城 0 1e999 null true \
    item input. reply lines count .rows [0] for_each: when: output: edges: inputs: type: name: Answer TOOL endif raw";

const LEAVES: &str = "0 1 -1 2 63 64 1.5 -0.0 1e308 9223372036854775807 -9223372036854775808 18446744073709551615 \
    170141183460469231731687303715884105727 true null '' 'a' '城é' '%s' '%5d' '%c' '%.3s' 'a.b' 'n' '0' '\\n' 'upper' 'in' 'eq' \
    'total' [] {} [1,'a',null] [[1,2],[3]] [{'n':1},{'n':'b'}] {'n':1} found found.rows found.rows[0] input.text input.any input \
    input.money input.money [input.money,1,null] '%.2f' '1.50' 1000 'floor'";

const FILTERS: &str = "capitalize escape format indent lines lower replace safe split string title trim upper abs decimal float int \
    round batch chain first groupby join last length list map max min reject rejectattr reverse select selectattr slice sort sum \
    unique zip attr dictsort items bool default pprint tojson";

const TESTS: &str = "defined none odd even divisibleby number string sequence mapping startingwith endingwith lower sameas in lt";
const KEYWORDS: &str =
    "attribute default reverse case_sensitive indent by width start precision method";
const OPERATORS: &str = "+ - * / // % ** ~ == != < >= in and or";

fn word(words: &'static str) -> impl Strategy<Value = &'static str> + Clone {
    select(words.split(' ').collect::<Vec<_>>())
}

/// A good document, with some stretches replaced and some lines moved.
fn damaged() -> impl Strategy<Value = String> {
    let noise = prop::collection::vec(word(PIECES), 0..3).prop_map(|pieces| pieces.join(" "));
    let edits = prop::collection::vec((any::<Index>(), 0..8usize, noise), 0..3);
    let moves = prop::collection::vec(any::<(Index, Index)>(), 0..2);
    (select(DOCUMENTS), edits, moves).prop_map(|(document, edits, moves)| {
        let mut lines: Vec<_> = document.lines().collect();
        for (from, to) in moves {
            let count = lines.len();
            lines.swap(from.index(count), to.index(count));
        }
        edits
            .into_iter()
            .fold(lines.join("\n"), |mut text, (at, length, noise)| {
                let start = text.floor_char_boundary(at.index(text.len()));
                text.replace_range(start..text.floor_char_boundary(start + length), &noise);
                text
            })
    })
}

/// An expression that parses, over awkward values.
fn expression() -> impl Strategy<Value = String> {
    word(LEAVES).prop_map(String::from).prop_recursive(3, 8, 2, |inner| {
        let some = || inner.clone();
        let named = prop::option::weighted(0.2, (word(KEYWORDS), some()));
        let arguments = (prop::collection::vec(some(), 0..3), named).prop_map(|(mut all, named)| {
            all.extend(named.map(|(name, value)| format!("{name}={value}")));
            all.join(", ")
        });
        prop_oneof![
            6 => (some(), word(FILTERS), arguments.clone()).prop_map(|(a, name, rest)| format!("({a}) | {name}({rest})")),
            1 => (some(), word(TESTS), arguments.clone()).prop_map(|(a, name, rest)| format!("({a}) is {name}({rest})")),
            1 => (word("range dict namespace"), arguments).prop_map(|(name, all)| format!("{name}({all})")),
            3 => (some(), word(OPERATORS), some()).prop_map(|(a, operator, b)| format!("({a}) {operator} ({b})")),
            1 => (word("- not"), some()).prop_map(|(operator, a)| format!("{operator} ({a})")),
            1 => (some(), some()).prop_map(|(a, index)| format!("({a})[{index}]")),
            2 => [some(), some(), some(), some()].prop_map(|[a, from, to, step]| format!("({a})[{from}:{to}:{step}]")),
            1 => [some(), some(), some()].prop_map(|[a, test, b]| format!("[{a}] if ({test}) else {{({b}): 1 }}")),
        ]
    })
}

/// A document that has `expression` in one of the places that take one.
fn document_with(expression: &str, place: u8) -> String {
    let whole = format!("{{{{ {expression} }}}}");
    let (key, value) = match place {
        0 => ("when", json!(whole)),
        1 => ("for_each", json!(whole)),
        2 => (
            "inputs",
            json!({"value": format!("{{% for a in ({expression}) %}}{{{{ loop.index }}}}{{{{ a }}}}{{% endfor %}}")}),
        ),
        3 => ("inputs", json!({"value": format!("It is {whole}.")})),
        _ => ("inputs", json!({"value": whole})),
    };
    let found =
        json!({"name": "found", "type": "list_invoices", "inputs": {"customer_id": 1, "limit": 2}});
    let inputs = json!({"text": "string", "any": "any", "money": {"format": "decimal", "default": "-19.990"}});
    json!({"inputs": inputs, "nodes": [found, {"name": "probe", "type": "echo", key: value}]})
        .to_string()
}

thread_local! {
    static STAGE: (tokio::runtime::Runtime, Registry) =
        (tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap(), crate::registry());
}

fn assert_is_answered(document: &str, input: Value) {
    STAGE.with(|(runtime, registry)| {
        match Workflow::parse(document).and_then(|parsed| parsed.compile(registry)) {
            Err(faults) => {
                assert!(
                    !faults.is_empty()
                        && faults.iter().all(|fault| fault.to_string().contains("-->")),
                    "{faults}"
                );
            }
            Ok(workflow) => {
                assert!(workflow.to_mermaid().starts_with("flowchart"));
                if let Err(error) = runtime.block_on(workflow.run(input, &ToolContext::new())) {
                    assert!(!error.message().contains("panicked"), "{error}");
                }
            }
        }
    });
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_damaged_document_is_refused_or_runs(document in damaged()) {
        let has = |name| document.contains(name);
        let input = if has("customer_id: integer") { json!({"customer_id": 1}) } else if has("text: string") { json!({"text": "Go"}) } else { json!({}) };
        assert_is_answered(&document, input);
    }

    #[test]
    fn any_expression_is_refused_or_runs(expression in expression(), place in 0..8u8) {
        assert_is_answered(&document_with(&expression, place), json!({"text": "a 城", "any": [1, {"n": null}]}));
    }
}

#[tokio::test]
async fn the_document_around_an_expression_is_itself_sound() {
    for place in 0..5 {
        crate::run(
            &document_with("found.rows", place),
            json!({"text": "", "any": 1}),
        )
        .await
        .unwrap();
    }
}
