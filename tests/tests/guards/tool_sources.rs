//! What a tool source may say of itself, and what it is then held to. `table.rs` crosses it with each path.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use toolwright::ErrorKind::{Failed, InvalidArguments, Timeout, Unavailable};
use toolwright::types::Decimal;
use toolwright::{
    Approval, Approver, Error, Registry, Result, Tool, ToolContext, ToolSpec, Workflow,
};

fn spec() -> ToolSpec {
    ToolSpec::new("probe", "Gives its arguments back")
}

fn echo(spec: ToolSpec) -> Result<Tool> {
    Tool::from_fn(spec, |arguments, _| async { Ok(arguments) })
}

/// An input schema whose one argument, `a`, is optional.
fn taking(a: Value) -> Value {
    json!({"type": "object", "properties": {"a": a}})
}

fn registry_of(tool: Result<Tool>) -> Registry {
    let registry = Registry::new();
    registry.register(tool.unwrap());
    registry
}

async fn call(registry: &Registry, arguments: &str) -> Result<String> {
    registry
        .call_text("probe", arguments, &ToolContext::new())
        .await
}

/// What the source gets for the argument `a`, which has this schema and is written so.
async fn received(schema: &Value, written: &str) -> Result<String> {
    let registry = registry_of(echo(spec().input_schema(taking(schema.clone()))));
    call(&registry, &format!(r#"{{"a": {written}}}"#)).await
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T>, words: &str) {
    let error = outcome.expect_err(words);
    assert_eq!(error.kind(), InvalidArguments, "{error}");
    assert!(error.message().contains(words), "{error} lacks {words}");
}

#[tokio::test]
async fn a_tool_is_taken_to_write_and_to_have_no_arguments() {
    let tool = echo(spec().tags(["probes"])).unwrap();
    assert!(!tool.is_read_only());
    assert_eq!(tool.tags(), ["probes"]);
    assert_eq!(
        tool.input_schema(),
        json!({"type": "object", "properties": {}})
    );
    assert_eq!(tool.output_schema(), None);

    let registry = registry_of(Ok(tool));
    assert_eq!(call(&registry, "").await.unwrap(), "{}");
    assert_refused(call(&registry, r#"{"a": 1}"#).await, "unknown argument `a`");
}

#[test]
fn a_mistake_in_a_spec_is_an_error() {
    let text = taking(json!({"type": "string"}));
    for (spec, words) in [
        (ToolSpec::new("get user", ""), "cannot hold ' '"),
        (ToolSpec::new("", ""), "starts with a letter"),
        (ToolSpec::new("flow_run", ""), "is reserved"),
        (spec().timeout(Duration::ZERO), "above zero"),
        (spec().scopes(["read write"]), "is no scope"),
        (spec().confirm(" "), "is the question to ask"),
        (
            spec().input_schema(text).confirm("Keep {b}?"),
            "`confirm` names `b`",
        ),
        (spec().input_schema(json!(true)), "must be a JSON object"),
        (
            spec().input_schema(json!({"type": "array"})),
            r#"`#/type` must be "object""#,
        ),
        (
            spec().input_schema(json!({"type": "object", "oneOf": [{}]})),
            "move it into a property",
        ),
        (
            spec().output_schema(json!({"not": {}})),
            "in the output schema, `#/not`",
        ),
        (
            spec().output_schema(json!({"$ref": "#"})),
            "refers to itself",
        ),
    ] {
        assert_refused(echo(spec), words);
    }
}

#[test]
fn a_schema_that_is_malformed_or_cannot_be_enforced_is_an_error() {
    let deep = (0..100).fold(json!({}), |inner, _| json!({"items": inner}));
    for (a, words) in [
        (json!("string"), "`#/properties/a` must be a schema"),
        (
            json!({"type": "text"}),
            "`#/properties/a/type` must be one of",
        ),
        (json!({"type": []}), "must be one of"),
        (json!({"maxlength": 3}), "did you mean `maxLength`?"),
        (json!({"maxLength": "3"}), "must be a whole number"),
        (json!({"exclusiveMinimum": true}), "must be a number"),
        (json!({"multipleOf": 0}), "above zero"),
        (json!({"enum": []}), "one or more values"),
        (json!({"required": true}), "a list of the names"),
        (json!({"items": [{}]}), "must be a schema"),
        (json!({"nullable": true}), r#"["string", "null"]"#),
        (json!({"pattern": "("}), "cannot be compiled"),
        (json!({"format": "iban"}), "write a `pattern`"),
        (
            json!({"anyOf": [{"if": {}}]}),
            "`#/properties/a/anyOf/0/if` is no keyword that can be enforced",
        ),
        (
            json!({"minProperties": 1}),
            "no keyword that can be enforced",
        ),
        (json!({"allOf": [{}, {}]}), "merge its parts"),
        (json!({"$id": "inner"}), "only at the top"),
        (json!({"$ref": "other.json"}), "points to nothing"),
        (json!({"$ref": "#/$defs/Missing"}), "points to nothing"),
        (
            json!({"anyOf": [{"$ref": "#/properties/a"}]}),
            "refers to itself",
        ),
        (
            json!({"$ref": "#/properties/a/x-hidden", "x-hidden": {"not": {}}}),
            "x-hidden/not",
        ),
        (
            json!({"type": "integer", "maximum": 5, "default": 6}),
            "breaks its own schema",
        ),
        (
            json!({"type": "object", "properties": {"id": {}}, "required": ["ids"]}),
            "did you mean `id`?",
        ),
        (deep, "levels deep"),
    ] {
        assert_refused(echo(spec().input_schema(taking(a))), words);
    }
}

#[tokio::test]
async fn arguments_are_held_to_all_of_the_schema() {
    let integer = json!({"type": "integer"});
    let open = json!({"type": "object", "properties": {"n": integer}, "additionalProperties": {"type": "boolean"}});
    let tree = json!({"type": "array", "items": {"$ref": "#/properties/a"}});
    for (schema, good, bad, words) in [
        (
            json!({"type": "integer", "minimum": 1}),
            "1",
            "0",
            "at least 1",
        ),
        (
            json!({"type": "string", "format": "uuid"}),
            r#""67e55044-10b1-426f-9247-bb680e5fe0c8""#,
            r#""x""#,
            "a UUID",
        ),
        (
            json!({"type": "array", "uniqueItems": true}),
            "[1,2]",
            "[1,1]",
            "repeats",
        ),
        (
            json!({"type": "array", "prefixItems": [integer], "items": false}),
            "[1]",
            "[1,2]",
            "`a[1]` is not allowed",
        ),
        (
            json!({"oneOf": [integer, {"type": "number", "minimum": 5}]}),
            "1",
            "6",
            "exactly one",
        ),
        (
            json!({"anyOf": [{"type": "integer", "format": "int32"}, {"type": "boolean"}]}),
            "1",
            "3000000000",
            "to 2147483647",
        ),
        (
            json!({"anyOf": [{"type": "string", "format": "decimal"}, {"type": "boolean"}]}),
            r#""1.5""#,
            r#""x""#,
            "a decimal number",
        ),
        (
            json!({"enum": [9007199254740993_u64, "a"]}),
            "9007199254740993",
            "9007199254740992",
            "must be 9007199254740993",
        ),
        (
            open.clone(),
            r#"{"n":1,"b":true}"#,
            r#"{"b":1}"#,
            "`a.b` must be of the type boolean",
        ),
        (
            open,
            "{}",
            r#"{"n":null}"#,
            "`a.n` must be of the type integer",
        ),
        (tree, "[[[]]]", "[[[1]]]", "`a[0][0][0]`"),
    ] {
        assert_eq!(
            received(&schema, good).await.unwrap(),
            format!(r#"{{"a":{good}}}"#)
        );
        assert_refused(received(&schema, bad).await, words);
    }
}

#[tokio::test]
async fn arguments_are_coerced_and_filled_in_as_for_other_tools() {
    let clearable = json!({"type": ["string", "null"]});
    let inner = json!({"type": "object", "properties": {"b": clearable, "c": {"type": "string"}}});
    for (schema, written, expected) in [
        (json!({"type": "integer"}), r#""5""#, r#"{"a":5}"#),
        (json!({"type": "array"}), r#""[1]""#, r#"{"a":[1]}"#),
        (json!({"type": "integer"}), "null", "{}"),
        (
            json!({"type": "integer", "default": 7}),
            "null",
            r#"{"a":7}"#,
        ),
        (clearable, "null", r#"{"a":null}"#),
        (inner, r#"{"b": null, "c": null}"#, r#"{"a":{"b":null}}"#),
    ] {
        assert_eq!(
            received(&schema, written).await.unwrap(),
            expected,
            "{schema}"
        );
    }
}

#[tokio::test]
async fn a_number_arrives_as_it_was_written_or_is_refused() {
    const LONG: &str = "0.12345678901234567890123";
    let number = json!({"type": "number"});
    for written in [
        "5",
        "0.1",
        "9007199254740993",
        "-9007199254740993",
        "18446744073709551615",
    ] {
        assert_eq!(
            received(&number, written).await.unwrap(),
            format!(r#"{{"a":{written}}}"#)
        );
    }
    let decimal = json!({"type": "string", "format": "decimal"});
    assert_eq!(
        received(&decimal, LONG).await.unwrap(),
        format!(r#"{{"a":"{LONG}"}}"#)
    );

    let list = json!({"type": "array", "items": number});
    assert_refused(received(&number, LONG).await, "`a` has more digits");
    assert_refused(
        received(&number, &format!("\"{LONG}\"")).await,
        "`a` must be a number",
    );
    assert_refused(
        received(&json!({}), r#"{"id": 123456789012345678901234}"#).await,
        "`a.id` has more digits",
    );
    assert_refused(
        received(&list, &format!("\"[1, {LONG}]\"")).await,
        "`a[1]` has more digits",
    );
}

#[tokio::test]
async fn the_schema_of_a_rust_type_can_be_used_as_it_is() {
    #[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
    struct Order {
        count: u32,
        price: Decimal,
        note: Option<String>,
        parts: Vec<Order>,
    }

    let schema = schemars::schema_for!(Order);
    let spec = spec().input_schema(schema.clone()).output_schema(schema);
    let registry = registry_of(Tool::from_fn(spec, |arguments, _| async {
        let order: Order = serde_json::from_value(arguments).map_err(Error::invalid_arguments)?;
        Ok(json!(order))
    }));
    let result = call(&registry, r#"{"count": 2, "price": 1.5, "parts": []}"#).await;
    assert_eq!(
        result.unwrap(),
        r#"{"count":2,"price":"1.5","note":null,"parts":[]}"#
    );
}

#[test]
fn an_open_result_is_listed_with_the_nulls_that_it_may_have() {
    let mut schema = taking(json!({"type": ["string", "null"]}));
    schema["additionalProperties"] = json!(true);
    let tool = echo(spec().output_schema(schema.clone())).unwrap();
    assert_eq!(tool.output_schema(), Some(schema));
}

#[tokio::test]
async fn a_question_shows_an_argument_of_a_tool_that_takes_any_keys() {
    struct Asked(Arc<Mutex<String>>);

    impl Approver for Asked {
        async fn approve(&self, call: &Approval<'_>) -> Result<bool> {
            *self.0.lock().unwrap() = call.question().to_owned();
            Ok(true)
        }
    }

    let mut schema = taking(json!({"type": "string"}));
    schema["additionalProperties"] = json!(true);
    let registry = registry_of(echo(spec().input_schema(schema).confirm("Keep {a}?")));
    let question = Arc::new(Mutex::default());
    registry.set_approver(Asked(question.clone()));
    assert_eq!(
        call(&registry, r#"{"a":"x","b":1}"#).await.unwrap(),
        r#"{"a":"x","b":1}"#
    );
    assert_eq!(*question.lock().unwrap(), "Keep x?");
}

#[tokio::test]
async fn a_failure_says_whether_a_write_may_have_been_applied() {
    // The way to fail, the kind of the error, and whether a tool that writes may have done so.
    for (how, kind, may_have_written) in [
        ("hang", Timeout, true),
        ("panic", Failed, true),
        ("wrong result", Failed, true),
        ("large result", Failed, true),
        ("refuse", Unavailable, false),
    ] {
        for read_only in [false, true] {
            let spec = spec()
                .read_only(read_only)
                .output_schema(json!({"type": "string"}));
            let registry = registry_of(Tool::from_fn(spec, move |_, _| async move {
                match how {
                    "hang" => std::future::pending().await,
                    "panic" => panic!("it has a bug"),
                    "wrong result" => Ok(json!(1)),
                    "large result" => Ok(json!("0".repeat(200))),
                    _ => Err(Error::unavailable("the server is down")),
                }
            }));
            let mut limits = registry.limits();
            limits.sql_timeout = Duration::from_millis(1);
            limits.result_bytes = 100;
            registry.set_limits(limits);

            let error = call(&registry, "").await.unwrap_err();
            assert_eq!((error.kind(), error.tool()), (kind, Some("probe")), "{how}");
            assert_eq!(
                error.may_have_been_applied(),
                may_have_written && !read_only,
                "{error}"
            );
        }
    }
}

#[tokio::test]
async fn a_source_can_say_that_its_write_may_have_been_applied() {
    let lost = |_, _| async { Err(Error::failed("the connection was lost").maybe_applied()) };
    let error = call(&registry_of(Tool::from_fn(spec(), lost)), "")
        .await
        .unwrap_err();
    assert!(error.may_have_been_applied());
    assert!(
        error.message().ends_with("check before you repeat it"),
        "{error}"
    );
}

#[tokio::test]
async fn a_call_runs_in_its_span() {
    // With only one subscriber, tracing lets another test's thread, which has none, turn the span off for all.
    let _second = tracing::Dispatch::new(tracing_subscriber::registry());
    let _subscribed = tracing::subscriber::set_default(tracing_subscriber::registry());
    let registry = registry_of(Tool::from_fn(spec(), |_, _| async {
        Ok(json!(
            tracing::Span::current().metadata().map(|span| span.name())
        ))
    }));
    assert_eq!(call(&registry, "").await.unwrap(), r#""tool""#);
}

#[test]
fn a_workflow_is_checked_against_the_schemas() {
    let schema = taking(json!({"type": "integer"}));
    let registry = registry_of(echo(
        spec().input_schema(schema.clone()).output_schema(schema),
    ));
    let compile = |inputs: Value| {
        let first = json!({"name": "first", "type": "probe"});
        let second = json!({"name": "second", "type": "probe", "inputs": inputs});
        let workflow = Workflow::parse(&json!({"nodes": [first, second]}).to_string()).unwrap();
        workflow
            .compile(&registry)
            .map(drop)
            .map_err(|faults| faults.to_string())
    };
    assert_eq!(compile(json!({"a": "{{ first.a }}"})), Ok(()));
    assert!(
        compile(json!({"limit": 1}))
            .unwrap_err()
            .contains("`limit`")
    );
    assert!(
        compile(json!({"a": "{{ first.total }}"}))
            .unwrap_err()
            .contains("`total`")
    );
}
