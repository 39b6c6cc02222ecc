//! Tool lists keep each provider's rules, and what a model writes for them reaches the tool.

use std::collections::BTreeMap;

use rig_core::message::ToolName;
use rig_core::tool::{DynamicTool, ToolOutput};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolwright::{Dialect, Registry, Tool, ToolContext, Toolkit, rig_0_44, tool};
use toolwright_tests::folder::{Folder, run};

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Unit {
    Metric,
    Imperial,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Page {
    #[serde(default = "ten")]
    size: u8,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    tags: Vec<String>,
    unit: Option<Unit>,
}

fn ten() -> u8 {
    10
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(tag = "shape", rename_all = "lowercase")]
enum Shape {
    Circle { radius: f64, label: Option<String> },
    Point,
}

/// Searches.
#[tool(read_only)]
fn search(
    pages: Vec<Page>,
    shape: Option<Shape>,
    unit: Option<Unit>,
    #[tool(default = 5)] limit: u32,
) -> Value {
    json!({"pages": pages, "shape": shape, "unit": unit, "limit": limit})
}

/// Counts.
#[tool]
fn count(counts: BTreeMap<String, i64>, extra: Value) -> Option<Page> {
    (counts.is_empty() && extra.is_null()).then(|| Page {
        size: 1,
        tags: Vec::new(),
        unit: None,
    })
}

/// The first page.
#[tool]
fn first() -> Page {
    Page {
        size: 1,
        tags: Vec::new(),
        unit: None,
    }
}

/// A tool with this schema, which returns its arguments.
fn foreign(schema: Value) -> Tool {
    let echo = DynamicTool::new(ToolName::new("echo").unwrap(), "", schema, |arguments| {
        Box::pin(async move { Ok(ToolOutput::json(arguments)) })
    });
    rig_0_44::from_rig_dynamic([echo]).unwrap().tools()[0].clone()
}

fn object(property: Value) -> Value {
    json!({"type": "object", "properties": {"x": property}})
}

/// Awkward tools, each with whether strict mode can express it.
fn awkward() -> Vec<(Tool, bool)> {
    let nested = |depth| (1..depth).fold(json!({"type": "string"}), |inner, _| object(inner));
    let words = |count, width| json!({"enum": (0..count).map(|n| format!("{n:0width$}")).collect::<Vec<_>>()});
    let properties = [
        (
            json!({"type": "integer", "minimum": 1, "exclusiveMaximum": 9, "default": 3}),
            true,
        ),
        (
            json!({"type": "string", "format": "uri", "minLength": 1, "pattern": "^(?!x)"}),
            true,
        ),
        (json!({"type": "string", "format": "date-time"}), true),
        (
            json!({"type": "array", "items": {"type": "string"}, "uniqueItems": true, "maxItems": 3}),
            true,
        ),
        (json!({"enum": ["a", null]}), true),
        (json!({"enum": [1, 2]}), true),
        (json!({"type": ["string", "number"]}), true),
        (
            json!({"oneOf": [{"type": "string"}, {"type": "array", "items": {"type": "integer"}}]}),
            true,
        ),
        (nested(10), true),
        (words(999, 3), true),
        (nested(11), false),
        (words(1001, 3), false),
        (words(251, 64), false),
        (json!(true), false),
        (json!({"type": "array"}), false),
        (json!({"type": ["string", "array"]}), false),
        (json!({"type": "object"}), false),
        (json!({"enum": ["a", 1, true]}), false),
        (json!({"enum": ["5\"", "a\nb"]}), false),
        (json!({"$ref": "#"}), false),
        (
            json!({"anyOf": [{"type": "string"}, object(json!({"type": "integer"}))]}),
            false,
        ),
    ];
    let roots = [
        (json!({}), false),
        (
            json!({"type": "object", "properties": {"a": {"type": "string"}}, "additionalProperties": true}),
            false,
        ),
        (
            json!({"oneOf": [object(json!({"type": "string"})), object(json!({"type": "integer"}))]}),
            false,
        ),
        (
            json!({"type": "object", "properties": {"城市": {"type": "string"}, "$top": {"type": "integer"}}}),
            true,
        ),
    ];
    let own = Toolkit::from(SEARCH)
        .with(FIRST)
        .with(COUNT)
        .tools()
        .to_vec()
        .into_iter()
        .zip([true, true, false]);
    let schemas = properties
        .into_iter()
        .map(|(property, strict)| (object(property), strict))
        .chain(roots);
    own.chain(schemas.map(|(schema, strict)| (foreign(schema), strict)))
        .collect()
}

/// `schema` and every schema in it.
fn all(schema: &Value) -> Vec<&Value> {
    let properties = schema["properties"]
        .as_object()
        .into_iter()
        .flat_map(|properties| properties.values());
    let options = schema["anyOf"].as_array().into_iter().flatten();
    let single = [&schema["items"], &schema["additionalProperties"]]
        .into_iter()
        .filter(|one| one.is_object());
    [schema]
        .into_iter()
        .chain(properties.chain(options).chain(single).flat_map(all))
        .collect()
}

fn keys(value: &Value) -> Vec<&str> {
    value
        .as_object()
        .into_iter()
        .flat_map(|object| object.keys())
        .map(String::as_str)
        .collect()
}

fn has_type(schema: &Value, name: &str) -> bool {
    schema["type"] == name
        || schema["type"]
            .as_array()
            .is_some_and(|names| names.contains(&json!(name)))
}

#[track_caller]
fn assert_keywords(schema: &Value, allowed: &str) {
    assert!(
        keys(schema)
            .iter()
            .all(|key| allowed.split(' ').any(|one| one == *key)),
        "{schema}"
    );
}

#[test]
fn openai_gets_strict_tools_wherever_strict_mode_can_express_them() {
    for (tool, is_strict) in awkward() {
        let (chat, mut flat) = (
            tool.definition(Dialect::OpenAi),
            tool.definition(Dialect::OpenAiResponses),
        );
        assert_eq!(
            flat.as_object_mut().unwrap().shift_remove("type"),
            Some(json!("function"))
        );
        assert_eq!(chat, json!({"type": "function", "function": flat}));
        assert_eq!(flat["strict"], is_strict, "{}", tool.input_schema());
        for schema in all(&flat["parameters"]) {
            assert!(
                !has_type(schema, "array") || schema["items"].is_object(),
                "{schema}"
            );
            if !is_strict {
                continue;
            }
            assert_keywords(
                schema,
                "type description enum anyOf properties required additionalProperties items minItems maxItems \
                 minimum maximum exclusiveMinimum exclusiveMaximum multipleOf format",
            );
            assert!(
                schema.get("type").is_some() != schema.get("anyOf").is_some(),
                "{schema}"
            );
            assert_ne!(schema["format"], "uri");
            if has_type(schema, "object") {
                assert_eq!(schema["required"], json!(keys(&schema["properties"])));
                assert_eq!(schema["additionalProperties"], false);
            }
            if let Some(values) = schema["enum"].as_array() {
                assert_eq!(
                    values.contains(&Value::Null),
                    has_type(schema, "null"),
                    "{schema}"
                );
            }
        }
    }
}

#[test]
fn every_root_is_a_plain_object() {
    for (tool, _) in awkward() {
        for (dialect, pointer) in [
            (Dialect::OpenAi, "/function/parameters"),
            (Dialect::Anthropic, "/input_schema"),
            (Dialect::Gemini, "/parametersJsonSchema"),
            (Dialect::Mcp, "/inputSchema"),
        ] {
            let definition = tool.definition(dialect);
            let root = definition.pointer(pointer).unwrap();
            assert!(
                root["type"] == "object" && root["properties"].is_object(),
                "{root}"
            );
            assert_keywords(
                root,
                "type description properties required additionalProperties",
            );
        }
    }
}

#[test]
fn gemini_gets_only_its_keywords_and_a_description() {
    let tools: Vec<_> = awkward().into_iter().map(|(tool, _)| tool).collect();
    let [list] = &Dialect::Gemini.definitions(&tools)[..] else {
        panic!()
    };
    assert_eq!(
        list["functionDeclarations"].as_array().unwrap().len(),
        tools.len()
    );
    for declaration in list["functionDeclarations"].as_array().unwrap() {
        assert!(!declaration["description"].as_str().unwrap().is_empty());
        for schema in all(&declaration["parametersJsonSchema"]) {
            assert_keywords(
                schema,
                "type format description enum items minItems maxItems minimum maximum anyOf properties \
                 additionalProperties required",
            );
            assert!(
                schema["enum"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .all(|one| one.is_string() || one.is_number())
            );
        }
    }
    assert_eq!(list["functionDeclarations"][0]["description"], "Searches.");
    assert!(Registry::new().definitions(Dialect::Gemini).is_empty());
}

#[test]
fn a_keyword_that_is_not_taken_is_still_told_to_the_model() {
    let tool = foreign(object(
        json!({"type": "string", "description": "A code.", "maxLength": 3, "default": "a"}),
    ));
    let expected = json!({"type": ["string", "null"], "description": "A code. (maxLength: 3, default: \"a\")"});
    assert_eq!(
        tool.definition(Dialect::OpenAiResponses)["parameters"]["properties"]["x"],
        expected
    );
}

async fn call(tool: &Tool, arguments: Value) -> Value {
    let registry = Registry::new();
    registry.register(tool.clone());
    registry
        .call(tool.name(), arguments, &ToolContext::new())
        .await
        .unwrap()
}

#[tokio::test]
async fn the_nulls_of_strict_mode_mean_left_out_at_any_depth() {
    let page = json!({"size": null, "tags": null, "unit": null});
    let shape = json!({"shape": "circle", "radius": 1.5, "label": null});
    let arguments = json!({"pages": [page], "shape": shape, "unit": null, "limit": null});
    let expected =
        json!({"pages": [{"size": 10, "unit": null}], "shape": shape, "unit": null, "limit": 5});
    assert_eq!(
        call(&Toolkit::from(SEARCH).tools()[0], arguments).await,
        expected
    );

    let tool = foreign(object(object(json!({"type": "string"}))));
    assert_eq!(
        call(&tool, json!({"x": {"x": null}})).await,
        json!({"x": {}})
    );
    assert_eq!(call(&tool, json!({"x": null})).await, json!({}));
}

#[tokio::test]
async fn a_name_that_anthropic_refuses_gets_an_alias_that_calls_understand() {
    let text = json!({"type": "string"});
    let properties = json!({"城市": text, "_arg1": text, "a[]": text});
    let tool = foreign(json!({"type": "object", "properties": properties, "required": ["城市"]}));
    let schema = &tool.definition(Dialect::Anthropic)["input_schema"];
    assert_eq!(keys(&schema["properties"]), ["_arg1_", "_arg1", "_arg3"]);
    assert_eq!(schema["required"], json!(["_arg1_"]));
    assert_eq!(
        schema["properties"]["_arg1_"]["description"],
        "(the parameter `城市`)"
    );
    let arguments = json!({"_arg1_": "a", "_arg1": "b", "_arg3": "c"});
    assert_eq!(
        call(&tool, arguments).await,
        json!({"城市": "a", "_arg1": "b", "a[]": "c"})
    );
}

#[test]
fn mcp_gets_annotations_and_an_object_as_each_output() {
    let [search, first, count] =
        &Dialect::Mcp.definitions(Toolkit::from(SEARCH).with(FIRST).with(COUNT).tools())[..]
    else {
        panic!()
    };
    let reads = json!({"readOnlyHint": true, "destructiveHint": false, "idempotentHint": true});
    assert_eq!(
        (&search["annotations"], &first["annotations"]),
        (&reads, &json!({"readOnlyHint": false}))
    );
    assert_eq!(search.get("outputSchema"), None);
    assert_eq!(
        keys(&first["outputSchema"]["properties"]),
        ["size", "tags", "unit"]
    );
    assert_eq!(
        count["outputSchema"]["properties"]["result"]["type"],
        json!(["object", "null"])
    );
}

#[test]
fn the_command_lists_tools_in_each_dialect() {
    let tools =
        "tools: [{type: http, name: ping, description: Pings., url: 'http://127.0.0.1/{host}'}]";
    let folder = Folder::with(&[("tools.yaml", tools)]);
    for (format, pointer) in [
        ("openai", "/0/function/parameters"),
        ("openai-responses", "/0/parameters"),
        ("anthropic", "/0/input_schema"),
        ("gemini", "/0/functionDeclarations/0/parametersJsonSchema"),
        ("mcp", "/0/inputSchema"),
    ] {
        let list = run(toolwright_tests::toolwright!(
            folder, "tools", "list", "--format", format
        ))
        .json();
        assert_eq!(
            list.pointer(pointer).unwrap()["required"],
            json!(["host"]),
            "{format}"
        );
    }
}
