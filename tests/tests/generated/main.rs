//! The generated code: that it works, with any names, draws no lint, and is pinned.
#![deny(clippy::pedantic, missing_docs)]
#![forbid(unsafe_code)]

mod building;
mod functions;
mod golden;
mod mistakes;
mod wiring;

use serde_json::json;
use toolwright::{ErrorKind, Registry, ToolContext};

/// The fixture's tools.
pub mod tools {
    /// The generated code must not pick this up.
    pub struct Option;

    toolwright::include_tools!("generated");
}

fn registry() -> Registry {
    let registry = Registry::new();
    registry.register(tools::toolkit());
    registry
}

#[tokio::test]
async fn awkward_columns_are_fields_and_keep_their_keys_in_json() {
    let cx = ToolContext::new().with_baggage("tenant", "acme");
    let rows = tools::LIST_THINGS().r#type("a").call(&cx).await.unwrap();
    let city = Some("北京".to_owned());
    let expected = tools::ListThingsRow {
        r#type: "a".into(),
        self_: None,
        call_: Some(1.5),
        user_id: 7,
        _2fa: true,
        城市: city,
    };
    assert_eq!(*rows, [expected]);
    assert_eq!(
        tools::ListThings {
            r#type: "a".into(),
            limit: None
        }
        .call(&cx)
        .await
        .unwrap(),
        rows
    );

    let row =
        json!({"type": "a", "self": null, "call": 1.5, "user-id": 7, "2fa": true, "城市": "北京"});
    let by_name = registry()
        .call("listThings", json!({"type": "a"}), &cx)
        .await
        .unwrap();
    assert_eq!(by_name, json!({"rows": [row], "truncated": false}));
    assert_eq!(by_name, json!(rows));
}

#[tokio::test]
async fn a_hidden_parameter_comes_only_from_the_context() {
    let (registry, cx) = (
        registry(),
        ToolContext::new().with_baggage("tenant", "acme"),
    );
    assert!(
        !registry
            .get("listThings")
            .unwrap()
            .input_schema()
            .to_string()
            .contains("tenant")
    );
    let forged = registry
        .call("listThings", json!({"type": "a", "tenant": "other"}), &cx)
        .await
        .unwrap_err();
    assert_eq!(forged.kind(), ErrorKind::InvalidArguments);
    let lacking = tools::LIST_THINGS()
        .r#type("a")
        .call(&ToolContext::new())
        .await
        .unwrap_err();
    assert_eq!(
        lacking.message(),
        "the context has no `baggage.tenant`, which this tool needs"
    );
}

#[tokio::test]
async fn a_plain_function_gets_its_params_in_order_with_defaults_and_bounds() {
    let cx = ToolContext::new();
    let line = |count| tools::DescribeOrderLines {
        user_id: 7,
        城市: None,
        count,
    };
    let order = |count| {
        tools::DESCRIBE_ORDER()
            .self_("x")
            .unit(tools::DescribeOrderUnit::Self_)
            .lines([line(count)])
    };
    let typed = order(None).call(&cx).await.unwrap();
    assert_eq!(
        typed.summary,
        r#"x None false self [{"user-id":7,"count":1}]"#
    );
    let arguments = json!({"self": "x", "unit": "self", "lines": [{"user-id": "7"}]});
    assert_eq!(
        registry()
            .call("describe-order", arguments, &cx)
            .await
            .unwrap(),
        json!(typed)
    );
    assert_eq!(
        order(Some(10)).call(&cx).await.unwrap_err().message(),
        "`lines[0].count` must be at most 9"
    );
}

#[tokio::test]
async fn a_plain_function_may_be_async_fail_and_take_narrower_integers() {
    let cx = ToolContext::new();
    assert_eq!(tools::DIVIDE().a(9).b(3).call(&cx).await.unwrap(), 3);
    assert_eq!(
        tools::DIVIDE()
            .a(9)
            .b(0)
            .call(&cx)
            .await
            .unwrap_err()
            .message(),
        "division by zero"
    );
    assert_eq!(
        tools::DIVIDE()
            .a(256)
            .b(1)
            .call(&cx)
            .await
            .unwrap_err()
            .message(),
        "`a` is out of the range of `u8`"
    );
}

#[tokio::test]
async fn an_entry_takes_over_the_signature_of_a_tool_function_compiled_and_loaded() {
    let (loaded, cx) = (Registry::new(), ToolContext::new());
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/generated");
    let (tools, resources) = (
        format!("{folder}/tools.yaml"),
        format!("{folder}/resources.yaml"),
    );
    loaded.register(toolwright::Toolkit::load(tools, resources).unwrap());
    for registry in [registry(), loaded] {
        assert_eq!(
            registry.get("shout").unwrap().to_string(),
            "SHOUT(text: String)  // A `#[tool]` under another name."
        );
        assert_eq!(
            registry
                .call("shout", json!({"text": "hi"}), &cx)
                .await
                .unwrap()["text"],
            "HI"
        );
    }
    let error = tools::SHOUT().text("").call(&cx).await.unwrap_err();
    assert_eq!(
        error.to_string(),
        "tool `shout`: there was nothing to shout"
    );
}
