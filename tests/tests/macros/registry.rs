//! Registries and toolkits.

use serde_json::json;
use toolwright::{ErrorKind, Registry, ToolContext, Toolkit, tools_in};

use crate::registry_of;

mod orders {
    /// Looks an order up.
    ///
    /// More than a list needs to say.
    #[toolwright::tool(tags = ["read"])]
    fn find(order_id: &str, verbose: Option<bool>) -> String {
        format!("{order_id} {verbose:?}")
    }

    #[toolwright::tool]
    fn cancel() {}

    pub mod refunds {
        #[toolwright::tool]
        pub fn refund() -> &'static str {
            "ours"
        }
    }
}

mod orders_archive {
    #[toolwright::tool]
    pub fn refund() -> &'static str {
        "archived"
    }
}

fn names(toolkit: &Toolkit) -> Vec<&str> {
    toolkit.tools().iter().map(toolwright::Tool::name).collect()
}

#[test]
fn a_module_gives_its_own_tools_and_those_inside_it() {
    for toolkit in [
        tools_in!(crate::registry::orders),
        tools_in!(orders),
        tools_in!(self::orders),
    ] {
        assert_eq!(names(&toolkit), ["find", "cancel", "refund"]);
    }
    assert_eq!(
        names(&tools_in!(super::registry::orders::refunds)),
        ["refund"]
    );
}

#[test]
fn a_toolkit_can_be_narrowed_and_renamed() {
    let prefixed = || tools_in!(orders).prefix("order_").unwrap();
    assert_eq!(
        names(&prefixed().include(["find", "order_refund"]).unwrap()),
        ["order_find", "order_refund"]
    );
    assert_eq!(
        names(&prefixed().exclude(["cancel"]).unwrap()),
        ["order_find", "order_refund"]
    );
    assert_eq!(names(&prefixed().tagged("read")), ["order_find"]);

    let typo = tools_in!(orders).exclude(["cancle"]).unwrap_err();
    assert_eq!(
        typo.message(),
        "there is no tool `cancle` (did you mean `cancel`?)"
    );
    for prefix in ["a.b", "9", &"x".repeat(60)] {
        assert_eq!(
            tools_in!(orders).prefix(prefix).unwrap_err().kind(),
            ErrorKind::InvalidArguments
        );
    }
}

#[tokio::test]
async fn a_later_tool_replaces_an_earlier_one_of_its_name_in_that_registry_alone() {
    let (registry, cx) = (registry_of(tools_in!(orders)), ToolContext::new());
    let view = registry.view(orders::refunds::REFUND);
    registry.register(orders_archive::REFUND);
    assert_eq!(
        registry.call("refund", json!({}), &cx).await.unwrap(),
        "archived"
    );
    assert_eq!(view.call("refund", json!({}), &cx).await.unwrap(), "ours");
    assert_eq!(
        view.call("cancel", json!({}), &cx)
            .await
            .unwrap_err()
            .kind(),
        ErrorKind::UnknownTool
    );
    assert!(Registry::global().get("refund").is_none());

    let code =
        "FIND(order_id: String, verbose: Option<bool>)  // Looks an order up.\nCANCEL()\nREFUND()";
    assert_eq!(registry.list_as_code(), code);
    registry.clear();
    assert!(registry.list().is_empty());
}

#[test]
fn wrong_globals_are_refused() {
    let cases = [
        (
            json!({"bagage": {}}),
            "unknown global `bagage` (did you mean `baggage`?)",
        ),
        (
            json!({"tenant": "a"}),
            "unknown global `tenant`; values of your own go under `baggage`",
        ),
        (
            json!({"auth": {"token": "s3cret"}}),
            "the global `auth` must be a string",
        ),
        (json!([]), "the globals must be a JSON object"),
    ];
    for (globals, message) in cases {
        assert_eq!(
            ToolContext::from_globals(globals).unwrap_err().message(),
            message
        );
    }
}

#[test]
fn removing_a_tool_leaves_the_others_in_order() {
    let registry = Registry::new();
    registry.register(tools_in!(orders));
    assert_eq!(registry.remove("find").unwrap().name(), "find");
    assert!(registry.remove("find").is_none() && registry.get("find").is_none());
    assert_eq!(names(&registry.toolkit()), ["cancel", "refund"]);
    assert_eq!(registry.get("refund").unwrap().name(), "refund");
}
