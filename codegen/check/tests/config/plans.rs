//! What valid files become.

use serde_json::{Value, json};
use toolwright_plan::{Action, Tool};

use crate::{accepted, check};

fn tool(keys: &str) -> Tool {
    let checked = check(
        &format!("tools: [{{name: t, description: d, {keys}}}]"),
        "vectorstores: {s: }",
    );
    assert!(
        checked.report.diagnostics().is_empty(),
        "{}",
        checked.report
    );
    accepted(checked).tools.remove(0)
}

fn http(keys: &str) -> Value {
    let Action::Http(http) = tool(&format!("type: http, {keys}")).action else {
        unreachable!()
    };
    serde_json::to_value(http).unwrap()
}

#[test]
fn each_argument_gets_its_place_in_the_request() {
    let params = "params: {id: int, page: int, X-Key: {in: header}, dry: {in: query}}";
    let get = http(&format!(
        "url: '${{BASE:-https://a.test}}/{{id}}/{{rest}}', {params}"
    ));
    assert_eq!(
        get["url"],
        json!([{"env": {"name": "BASE", "default": "https://a.test"}}, {"text": "/"}, {"param": 0}, {"text": "/"}, {"param": 4}])
    );
    assert_eq!(
        (&get["query"], &get["body"]),
        (&json!([1, 3]), &Value::Null)
    );
    assert_eq!(get["headers"], json!([["X-Key", [{"param": 2}]]]));

    let post = http(&format!(
        "url: 'https://a.test/', method: post, body: {{n: '{{id}}', s: '#{{id}}', c: [1]}}, {params}"
    ));
    let members = json!([
        ["n", {"param": 0}],
        ["s", {"text": [{"text": "#"}, {"param": 0}]}],
        ["c", {"array": [{"constant": 1}]}],
        ["page", {"param": 1}],
    ]);
    assert_eq!(
        (&post["query"], &post["body"]["tree"]["object"]),
        (&json!([3]), &members)
    );
}

#[test]
fn braces_that_are_no_placeholder_stay_text_in_a_body() {
    let cases = [
        ("{ user { id }}", "{ user { id }}"),
        ("{ a {{id}} }", "{ a {id} }"),
        ("a{3}", "a{3}"),
        ("$${X} $5", "${X} $5"),
    ];
    for (written, sent) in cases {
        let plan = http(&format!(
            "url: 'https://a.test/', method: POST, body: {{q: '{written}'}}"
        ));
        assert_eq!(
            plan["body"]["tree"]["object"][0][1],
            json!({"text": [{"text": sent}]})
        );
    }
}

#[test]
fn a_path_is_singular_unless_it_can_match_several_values() {
    let cases = [
        ("$", "$", true),
        ("$.a[0]", "$.a[0]", true),
        ("$['a,*']", "$['a,*']", true),
        ("a.b.0", "$['a']['b'][0]", true),
        ("$.content-type.-1", "$['content-type'][-1]", true),
        ("a[0].007", "$['a'][0]['007']", true),
        ("[0].名", "$[0]['名']", true),
        ("a.*.b", "$['a'][*]['b']", false),
        ("$..a", "$..a", false),
        ("$[0,1]", "$[0,1]", false),
        ("$[1:]", "$[1:]", false),
        ("$[?$.code == 0]", "$[?$.code == 0]", false),
    ];
    for (written, query, singular) in cases {
        let plan = http(&format!(
            "url: 'https://a.test/', response_path: \"{written}\""
        ));
        assert_eq!(
            plan["response_path"],
            json!({"query": query, "singular": singular}),
            "{written}"
        );
    }
}

#[test]
fn a_written_type_gives_its_schema() {
    let cases = [
        ("INT", json!({"type": "integer"})),
        ("", json!({"type": "string"})),
        ("{default: 5}", json!({"type": "integer", "default": 5})),
        (
            "{type: int, default: '5', maximum: '9'}",
            json!({"type": "integer", "default": 5, "maximum": 9}),
        ),
        (
            "{type: str, default: 1.10}",
            json!({"type": "string", "default": "1.10"}),
        ),
        (
            "{type: bool, default: yes}",
            json!({"type": "boolean", "default": true}),
        ),
        (
            "{enum: [no, se], default: no}",
            json!({"type": "string", "enum": ["no", "se"], "default": "no"}),
        ),
        ("{enum: [1, 2]}", json!({"type": "integer", "enum": [1, 2]})),
        (
            "{type: float, nullable: true}",
            json!({"type": ["number", "null"]}),
        ),
        (
            "{format: date, default: 2024-02-29}",
            json!({"type": "string", "format": "date", "default": "2024-02-29"}),
        ),
        (
            "{type: int, default: 3.0}",
            json!({"type": "integer", "default": 3}),
        ),
        (
            "{items: int}",
            json!({"type": "array", "items": {"type": "integer"}}),
        ),
    ];
    for (written, schema) in cases {
        let tool = tool(&format!(
            "type: native, module: m, function: f, params: {{a: {written}}}"
        ));
        let input = toolwright_plan::Field::object_schema(tool.signature.visible());
        assert_eq!(input["properties"]["a"], schema, "{written}");
    }
}

#[test]
fn a_vector_tool_takes_query_and_k_and_then_its_filter_s_parameters() {
    let tool = tool(
        "type: vector, store: s, k: '7', filter: {t: '{tenant}', l: '{lang}'}, params: {tenant: {from: baggage.t}}",
    );
    let visible: Vec<_> = tool
        .signature
        .visible()
        .map(|field| (field.name.as_str(), field.default.clone()))
        .collect();
    assert_eq!(
        visible,
        [("query", None), ("k", Some(json!(7))), ("lang", None)]
    );
    let Action::Vector(vector) = tool.action else {
        unreachable!()
    };
    assert_eq!(
        json!(vector.filter),
        json!([["t", {"param": 2}], ["l", {"param": 3}]])
    );
}

#[test]
fn a_module_s_path_is_written_with_dots_or_colons() {
    for module in ["my_app.type", "my-app::r#type", "::my_app::type"] {
        let Action::Native(native) =
            tool(&format!("type: native, function: f, module: '{module}'")).action
        else {
            unreachable!()
        };
        assert_eq!(native.module, ["my_app", "type"]);
    }
}

#[test]
fn anchors_and_merges_give_what_writing_it_out_gives() {
    let merged = "
x-a: &a {type: http, timeout: 1, method: PUT}
x-b: &b {timeout: 2, url: 'https://a.test/'}
tools:
  - method: GET
    <<: [*a, *b]
    name: &n t
    description: *n";
    let plain =
        "tools: [{type: http, timeout: 1, url: 'https://a.test/', name: t, description: t}]";
    assert_eq!(accepted(check(merged, "")), accepted(check(plain, "")));
}

#[test]
fn empty_files_and_sections_are_valid() {
    for file in [
        "",
        "# nothing\n",
        "---\n",
        "version: 1\ntools:\nflows:\n",
        "version: '1.0'\ntools: []\n...\n---\n",
    ] {
        assert!(
            accepted(check(file, "datasources:\nmodels: {}\n"))
                .tools
                .is_empty(),
            "{file}"
        );
    }
}
