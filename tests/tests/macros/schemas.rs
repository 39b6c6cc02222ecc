//! What a parameter's schema says holds at every depth.

#![allow(dead_code, reason = "the types are here for their schemas")]

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use toolwright::{ErrorKind, Registry, ToolContext, tool};

#[derive(Deserialize, JsonSchema)]
struct Amount {
    #[schemars(range(max = 100))]
    amount: u32,
}

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Tagged {
    Refund {
        #[schemars(range(max = 100))]
        amount: u32,
        #[schemars(regex(pattern = "^[A-Z]{3}$"))]
        currency: Option<String>,
    },
    Credit(Amount),
    Cancel,
}

#[derive(Deserialize, JsonSchema)]
enum External {
    Refund(Amount),
    Note(#[schemars(length(max = 3))] String),
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum Untagged {
    One(Amount),
    Many(Vec<Amount>),
}

#[derive(Deserialize, JsonSchema)]
struct Flattened {
    #[schemars(range(min = 1))]
    id: u32,
    #[serde(flatten)]
    action: Tagged,
}

#[derive(Deserialize, JsonSchema)]
struct Open {
    #[schemars(range(max = 100))]
    amount: u32,
    #[serde(flatten)]
    others: BTreeMap<String, Amount>,
}

#[derive(Deserialize, JsonSchema)]
struct Tree {
    #[schemars(range(max = 100))]
    amount: u32,
    below: Option<Box<Tree>>,
}

#[derive(Deserialize, JsonSchema)]
struct Texts {
    #[serde(default)]
    #[schemars(regex(pattern = r"^\d+$"))]
    digits: String,
    #[schemars(regex(pattern = r"^(?!admin$)\p{L}+$"))]
    name: Option<String>,
    #[schemars(email)]
    email: Option<String>,
    #[schemars(extend("multipleOf" = 0.01))]
    price: Option<f64>,
    tags: Option<BTreeSet<String>>,
}

#[tool]
#[allow(clippy::too_many_arguments, reason = "one for each shape of type")]
fn take(
    _tagged: Option<Tagged>,
    _external: Option<External>,
    _untagged: Option<Untagged>,
    _flattened: Option<Flattened>,
    _open: Option<Open>,
    _tree: Option<Tree>,
    _pair: Option<(String, Amount)>,
    _by_id: Option<BTreeMap<u32, Tagged>>,
    _texts: Option<Texts>,
) {
}

async fn call(name: &str, value: Value) -> toolwright::Result<Value> {
    let registry = Registry::new();
    registry.register(TAKE);
    registry
        .call("take", json!({name: value}), &ToolContext::new())
        .await
}

#[tokio::test]
async fn a_bound_holds_in_variants_tuples_flattened_fields_and_recursive_types() {
    let cases = |amount: u32| {
        let (inner, refund) = (
            json!({"amount": amount}),
            json!({"kind": "refund", "amount": amount, "currency": null}),
        );
        [
            ("tagged", refund.clone(), "tagged.amount"),
            (
                "tagged",
                json!({"kind": "credit", "amount": amount}),
                "tagged.amount",
            ),
            (
                "external",
                json!({"Refund": inner}),
                "external.Refund.amount",
            ),
            (
                "untagged",
                json!([{"amount": 1}, inner]),
                "untagged[1].amount",
            ),
            (
                "flattened",
                json!({"id": 1, "kind": "refund", "amount": amount}),
                "flattened.amount",
            ),
            ("open", inner.clone(), "open.amount"),
            (
                "open",
                json!({"amount": 1, "other": inner}),
                "open.other.amount",
            ),
            (
                "tree",
                json!({"amount": 1, "below": {"amount": 1, "below": inner}}),
                "tree.below.below.amount",
            ),
            ("pair", json!(["a", inner]), "pair[1].amount"),
            ("by_id", json!({"7": refund}), "by_id.7.amount"),
        ]
    };
    for (name, value, _) in cases(100) {
        call(name, value).await.unwrap();
    }
    for (name, value, place) in cases(200) {
        let error = call(name, value).await.unwrap_err();
        let expected = format!("`{place}` must be at most 100");
        assert_eq!(
            (error.kind(), error.message()),
            (ErrorKind::InvalidArguments, &*expected)
        );
    }
}

#[tokio::test]
async fn patterns_formats_and_the_other_keywords_hold() {
    // `digits` is left out, and its default does not match its pattern.
    call(
        "texts",
        json!({"name": "Zoë", "email": "a@b.test", "price": 19.99, "tags": ["a", "b"]}),
    )
    .await
    .unwrap();
    for (name, value, fault) in [
        (
            "tagged",
            json!({"kind": "refund", "amount": 1, "currency": "eur"}),
            "`tagged.currency` must match the pattern",
        ),
        (
            "tagged",
            json!({"kind": "refund"}),
            "`tagged.amount` is missing",
        ),
        (
            "tagged",
            json!({"kind": "gift"}),
            "`tagged` fits none of its variants: `kind` must be \"refund\", or",
        ),
        (
            "external",
            json!({"Note": "long"}),
            "`external.Note` must have at most 3 characters",
        ),
        (
            "flattened",
            json!({"id": 0, "kind": "cancel"}),
            "`flattened.id` must be at least 1",
        ),
        (
            "texts",
            json!({"digits": "1a"}),
            "`texts.digits` must match the pattern",
        ),
        (
            "texts",
            json!({"name": "admin"}),
            "`texts.name` must match the pattern",
        ),
        (
            "texts",
            json!({"email": "nope"}),
            "`texts.email` must be an email address",
        ),
        (
            "texts",
            json!({"price": 0.015}),
            "`texts.price` must be a multiple of 0.01",
        ),
        (
            "texts",
            json!({"tags": ["a", "a"]}),
            "`texts.tags[1]` repeats an earlier item",
        ),
    ] {
        let error = call(name, value).await.unwrap_err();
        assert!(
            error.kind() == ErrorKind::InvalidArguments && error.message().starts_with(fault),
            "{error}"
        );
    }
}

#[test]
fn a_variant_that_holds_a_struct_is_listed_with_its_tag() {
    let schema = toolwright::Toolkit::from(TAKE).tools()[0].input_schema();
    assert_eq!(
        schema["properties"]["tagged"]["anyOf"][0]["anyOf"][1]["required"],
        json!(["kind", "amount"]),
        "{schema}"
    );
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum Ambiguous {
    Left { below: Box<Ambiguous>, left: bool },
    Right { below: Box<Ambiguous>, left: u8 },
}

#[tool]
fn climb(_value: Ambiguous) {}

#[tokio::test]
async fn unions_inside_unions_cannot_hold_a_call_up() {
    let registry = Registry::new();
    registry.register(CLIMB);
    let value = (0..100).fold(
        Value::Bool(true),
        |below, _| json!({"below": below, "left": true}),
    );
    let error = registry
        .call("climb", json!({"value": value}), &ToolContext::new())
        .await
        .unwrap_err();
    assert!(error.message().contains("nested too deeply"), "{error}");
}
