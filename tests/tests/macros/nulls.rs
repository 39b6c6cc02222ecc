//! Inside an argument of the application's own type, `null` means what serde makes of it.

#![allow(
    dead_code,
    clippy::option_option,
    clippy::needless_pass_by_value,
    reason = "the types are shown by `Debug`"
)]

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};
use toolwright::{Dialect, Tool, tool};

use crate::{call, tool_of};

fn given<'de, T: Deserialize<'de>, D: Deserializer<'de>>(value: D) -> Result<Option<T>, D::Error> {
    T::deserialize(value).map(Some)
}

#[derive(Debug, Default, Deserialize, JsonSchema, Serialize)]
struct Patch {
    #[serde(default, deserialize_with = "given")]
    phone: Option<Option<String>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(tag = "kind")]
enum Change {
    Person(Patch),
}

#[derive(Debug, Deserialize, JsonSchema)]
struct Flat {
    #[serde(flatten)]
    patch: Patch,
}

#[derive(Debug, Deserialize, JsonSchema)]
struct Deep {
    #[serde(default)]
    defaulted: Patch,
    list: Option<Vec<Patch>>,
    map: Option<BTreeMap<String, Patch>>,
    pair: Option<(u8, Patch)>,
    change: Option<Change>,
    flat: Option<Flat>,
    again: Option<Box<Deep>>,
    #[serde(default, deserialize_with = "given")]
    json: Option<Value>,
    #[serde(default = "five")]
    limit: Option<u8>,
}

#[allow(clippy::unnecessary_wraps, reason = "it is the default of an option")]
fn five() -> Option<u8> {
    Some(5)
}

#[tool]
fn update(patch: Patch, #[tool(default = 3)] tries: u8) -> String {
    format!("{:?} {tries}", patch.phone)
}

#[tool]
fn show(deep: Deep) -> String {
    format!("{deep:?}")
}

#[tokio::test]
async fn null_clears_a_field_and_leaves_a_parameter_out() {
    for (patch, expected) in [
        (json!({"phone": null}), "Some(None) 3"),
        (json!({}), "None 3"),
        (json!({"phone": "1"}), "Some(Some(\"1\")) 3"),
        (json!(r#"{"phone": null}"#), "Some(None) 3"),
    ] {
        assert_eq!(
            call(UPDATE, json!({"patch": patch, "tries": null}))
                .await
                .unwrap(),
            expected
        );
    }
}

#[tokio::test]
async fn at_any_depth_the_function_gets_what_serde_reads() {
    for patch in [json!({"phone": null}), json!({})] {
        let mut tagged = patch.clone();
        tagged["kind"] = "Person".into();
        for deep in [
            json!({}),
            json!({"defaulted": patch, "list": [patch], "map": {"a": patch}, "pair": [1, patch]}),
            json!({"change": tagged, "flat": patch, "again": {"list": [patch], "limit": null}}),
            json!({"json": null, "limit": null, "list": null}),
            json!({"json": {"a": null}}),
        ] {
            let expected = format!("{:?}", Deep::deserialize(&deep).unwrap());
            assert_eq!(call(SHOW, json!({"deep": deep})).await.unwrap(), expected);
        }
    }
}

#[tokio::test]
async fn a_default_is_made_for_each_call() {
    #[derive(Deserialize, JsonSchema)]
    struct Order {
        #[serde(default = "next_id")]
        id: u32,
    }
    fn next_id() -> u32 {
        static LAST: AtomicU32 = AtomicU32::new(0);
        LAST.fetch_add(1, Ordering::Relaxed)
    }
    #[tool]
    fn place(order: Order) -> u32 {
        order.id
    }
    let place = async || call(PLACE, json!({"order": {}})).await.unwrap();
    assert_ne!(place().await, place().await);
}

/// The tool of a function whose one parameter, `value`, has this type.
macro_rules! taking {
    ($ty:ty) => {{
        #[tool]
        fn take(_value: $ty) {}
        tool_of(TAKE)
    }};
}

#[test]
fn strict_mode_is_off_where_its_nulls_would_change_something() {
    /// Its schema is that of an `Option`, and shows no default.
    #[derive(Default, Deserialize, JsonSchema)]
    #[serde(from = "Option<String>")]
    enum Maybe {
        #[default]
        Unchanged,
        Set(Option<String>),
    }
    impl From<Option<String>> for Maybe {
        fn from(value: Option<String>) -> Self {
            Self::Set(value)
        }
    }
    #[derive(Deserialize, JsonSchema)]
    struct Own {
        #[serde(default)]
        phone: Maybe,
    }
    #[derive(Deserialize, JsonSchema)]
    struct Skipped {
        #[serde(
            default,
            deserialize_with = "given",
            skip_serializing_if = "Option::is_none"
        )]
        phone: Option<Option<String>>,
    }
    #[derive(Deserialize, JsonSchema)]
    enum Wrapped {
        Person(Skipped),
    }
    #[derive(Deserialize, JsonSchema)]
    struct Limited {
        #[serde(default = "five")]
        limit: Option<u8>,
    }
    #[derive(Deserialize, JsonSchema)]
    struct Plain {
        name: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        note: Option<String>,
        #[serde(default)]
        count: u8,
    }

    let is_strict = |tool: Tool| tool.definition(Dialect::OpenAiResponses)["strict"] == true;
    assert!(is_strict(taking!(Plain)) && is_strict(taking!(Option<Vec<Plain>>)));
    let others = [
        taking!(Patch),
        taking!(Option<Vec<Patch>>),
        taking!(Change),
        taking!(Flat),
        taking!(Own),
        taking!(Skipped),
        taking!(Wrapped),
        taking!(Limited),
    ];
    assert_eq!(others.map(is_strict), [false; 8]);

    let phone = &tool_of(UPDATE).input_schema()["properties"]["patch"]["properties"]["phone"];
    assert_eq!(phone["type"], json!(["string", "null"]));
}
