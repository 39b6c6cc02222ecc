//! Schemas that mean one thing in a request and another in a reply, typed and by name.

use serde_json::{Value, json};
use toolwright::ErrorKind::InvalidArguments;
use toolwright::{Registry, ToolContext};
use toolwright_tests::server::{Reply, Server};

use self::tools::depot::{Account, Change, ChangeWas, Site};
use self::tools::*;
use super::{answering, loaded, one_operation, project};
use crate::{assert_fails, call, tool};

mod tools {
    toolwright::include_tools!("depot");
}

fn context(server: &Server) -> ToolContext {
    let (registry, address) = (Registry::new(), server.address());
    registry.register_addressing("local", move |_: &str| address);
    registry.register(toolkit());
    ToolContext::new().with_registry(&registry)
}

fn bodies(server: &Server) -> Vec<Value> {
    server
        .requests()
        .iter()
        .map(|request| request.json())
        .collect()
}

#[tokio::test]
async fn a_read_only_field_is_sent_where_it_says_which_object_is_meant() {
    let server = Server::start(|_| Reply::empty(204));
    let cx = context(&server);
    let (id, name) = (|| Some("s1".to_owned()), || Some("Oslo".to_owned()));
    let referring = json!({"from": {"id": "s1", "name": "Oslo"}, "to": {"id": "s1"}, "carrier": {"code": "s1"}});
    let ship = SHIP()
        .from(ShipFrom {
            id: id(),
            name: name(),
        })
        .to(Site {
            id: id(),
            name: None,
        });
    ship.carrier(ShipCarrier { code: id() })
        .call(&cx)
        .await
        .unwrap();
    cx.registry()
        .call("ship", referring.clone(), &cx)
        .await
        .unwrap();
    SHIP()
        .to(Site {
            id: id(),
            name: name(),
        })
        .call(&cx)
        .await
        .unwrap();
    cx.registry()
        .call("ship", json!({"to": {"id": "s1", "name": "Oslo"}}), &cx)
        .await
        .unwrap();
    let described = json!({"to": {"name": "Oslo"}});
    assert_eq!(
        bodies(&server),
        [referring.clone(), referring, described.clone(), described]
    );

    let listed = cx.registry().get("ship").unwrap().input_schema().clone();
    for (field, member) in [("from", "id"), ("carrier", "code")] {
        assert_eq!(
            listed["properties"][field]["properties"][member]["type"], "string",
            "{listed}"
        );
    }
}

#[tokio::test]
async fn a_write_only_field_is_required_of_a_request_and_not_of_a_reply() {
    let server = Server::start(|_| Reply::json(json!({"id": 1})));
    let cx = context(&server);
    for (arguments, words) in [
        (json!({}), "`pin` is missing"),
        (json!({"pin": "1", "deputy": {}}), "`deputy.pin`"),
    ] {
        assert_fails(
            cx.registry().call("sign_up", arguments, &cx).await,
            InvalidArguments,
            words,
        );
    }
    let refused = SIGN_UP()
        .pin("1")
        .deputy(Account::new())
        .call(&cx)
        .await
        .unwrap_err();
    assert!(
        refused.message().contains("`deputy.pin` is missing") && server.requests().is_empty(),
        "{refused}"
    );
    let made = SIGN_UP().pin("1").call(&cx).await.unwrap();
    assert_eq!((made.id, made.pin), (Some(1), None));
    let listed = cx.registry().get("sign_up").unwrap().input_schema().clone();
    assert_eq!(
        [
            &listed["required"],
            &listed["properties"]["deputy"]["required"]
        ],
        [&json!(["pin"]); 2]
    );
}

#[tokio::test]
async fn a_null_in_a_list_is_sent_if_its_field_takes_one() {
    let server = Server::start(|_| Reply::empty(204));
    let cx = context(&server);
    let change = Change {
        value: Some(Value::Null),
        was: Some(ChangeWas::Other(Value::Null)),
        ..Change::new("add")
    };
    AMEND().body(vec![change]).call(&cx).await.unwrap();
    let given = json!({"body": [{"op": "add", "from": null, "value": null, "was": null}]});
    cx.registry().call("amend", given, &cx).await.unwrap();
    assert_eq!(
        bodies(&server),
        vec![json!([{"op": "add", "value": null, "was": null}]); 2]
    );
}

#[tokio::test]
async fn outside_a_list_only_any_json_keeps_its_null_and_strict_mode_makes_up_none() {
    let server = Server::start(|_| Reply::empty(204));
    let item = "{properties: {due: {type: string, nullable: true}}}";
    let schema = format!(
        "{{properties: {{one: {item}, all: {{items: {item}}}, free: {{properties: {{value: {{}}}}}}}}}}"
    );
    let keys = format!("requestBody: {{content: {{application/json: {{schema: {schema}}}}}}}");
    let (document, api) = (
        one_operation("3.0.3", &keys, ""),
        format!("url: '{}'", server.url()),
    );
    let given = json!({"one": {"due": null}, "all": [{"due": null}], "free": {"value": null}});
    call(&loaded(&project(&document, &api, "operation: x")), given)
        .await
        .unwrap();
    assert_eq!(
        bodies(&server)[0],
        json!({"one": {}, "all": [{"due": null}], "free": {"value": null}})
    );

    let typed = loaded(&project(
        &document,
        &api,
        "operation: x, params: {free: {hidden: true}}",
    ));
    let definition = &typed
        .get("t")
        .unwrap()
        .definition(toolwright::Dialect::OpenAi)["function"];
    let due = &definition["parameters"]["properties"]["all"]["items"]["properties"]["due"];
    assert_eq!(
        (&definition["strict"], &due["type"]),
        (&json!(false), &json!(["string", "null"]))
    );

    for hidden in [true, false] {
        let tool = format!(
            "operation: x, params: {{all: {{hidden: {hidden}, default: [{{due: null}}]}}}}"
        );
        call(&loaded(&project(&document, &api, &tool)), json!({}))
            .await
            .unwrap();
        assert_eq!(
            bodies(&server).pop().unwrap(),
            json!({"all": [{"due": null}]})
        );
    }

    let written =
        "method: PATCH, url: BASE, body: [{op: add, value: '{v}'}], params: {v: {send_null: true}}";
    call(&tool(&server, written), json!({"v": null}))
        .await
        .unwrap();
    assert_eq!(
        bodies(&server).pop().unwrap(),
        json!([{"op": "add", "value": null}])
    );
}

#[tokio::test]
async fn a_string_of_any_media_type_is_read_whatever_the_server_calls_it() {
    for (media_type, body, expected) in [
        ("application/json", "two words", "two words"),
        ("application/json", r#""quoted""#, "quoted"),
        ("application/json", "12", "12"),
        ("application/json", "", ""),
        ("text/plain", r#""quoted""#, r#""quoted""#),
    ] {
        let server = Server::replying([Reply::bytes(media_type, body)]);
        let cx = context(&server);
        assert_eq!(GET_LABEL().call(&cx).await.unwrap(), expected);
        assert_eq!(
            cx.registry()
                .call("get_label", json!({}), &cx)
                .await
                .unwrap(),
            expected
        );
    }
}

#[tokio::test]
async fn typed_pages_keep_a_subtype_s_members() {
    let truck = json!({"kind": "Truck", "wheels": 6, "load": 9});
    let server = Server::replying([
        Reply::json(json!([truck])).header("x-next", "c1"),
        Reply::json(json!([])),
    ]);
    let paging = FindVehiclesPaging {
        size: Some(1),
        after: None,
    };
    let found = FIND_VEHICLES()
        .paging(paging)
        .call(&context(&server))
        .await
        .unwrap();
    assert_eq!(
        (
            found.items[0].wheels,
            &found.items[0].additional_properties["load"]
        ),
        (Some(6), &json!(9))
    );
    assert_eq!(
        bodies(&server),
        [
            json!({"paging": {"size": 1}}),
            json!({"paging": {"size": 1, "after": "c1"}})
        ]
    );
    assert_eq!(server.requests()[0].target, "/fleet/vehicles");
}

#[tokio::test]
async fn a_schema_stands_for_its_heirs_at_every_level_and_a_leaf_for_itself() {
    let extending = |parent: &str, more: &str| {
        format!("{{allOf: [{{$ref: '#/components/schemas/{parent}'}}, {more}]}}")
    };
    let schemas = format!(
        "Root: {{properties: {{kind: {{}}}}, discriminator: {{propertyName: kind}}}}, Middle: {}, Leaf: {}, Own: {}",
        extending("Root", "{properties: {a: {}}}"),
        extending("Middle", "{properties: {b: {}}}"),
        extending(
            "Root",
            "{properties: {a: {}}, discriminator: {propertyName: kind}}"
        ),
    );
    let server = Server::start(|_| Reply::json(json!({"kind": "New", "more": 1})));
    for (name, is_kept) in [
        ("Root", true),
        ("Middle", true),
        ("Own", true),
        ("Leaf", false),
    ] {
        for more in ["{}", "{required: [kind]}"] {
            let document = one_operation("3.0.3", &answering(&extending(name, more)), &schemas);
            let registry = loaded(&project(
                &document,
                &format!("url: '{}'", server.url()),
                "operation: x",
            ));
            let result = call(&registry, json!({})).await.unwrap();
            assert_eq!(result.get("more").is_some(), is_kept, "{name} {more}");
        }
    }
}
