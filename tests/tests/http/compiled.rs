//! One fixture, typed, by name and loaded.

use serde_json::json;
use toolwright::{Registry, ToolContext, Toolkit};
use toolwright_tests::server::{Reply, Server};

mod tools {
    toolwright::include_tools!("http");
}

#[tokio::test]
async fn typed_compiled_and_loaded_calls_send_and_return_the_same() {
    let city = json!({"name": "São Paulo", "temperature": 21.5});
    let reply =
        json!({"ok": true, "result": {"temperature": 21.5, "name": "São Paulo", "more": 1}});
    let server = Server::replying([Reply::json(reply.clone())]);
    let context = |toolkit: Toolkit| {
        let (registry, address) = (Registry::new(), server.address());
        registry.register(toolkit);
        registry.register_addressing("local", move |_: &str| address);
        ToolContext::new()
            .with_registry(&registry)
            .with_baggage("tenant", "acme")
    };

    let cx = context(Toolkit::new());
    let typed = tools::GET_CITY()
        .city("São Paulo")
        .fields(["a", "b"])
        .x_lang("pt")
        .call(&cx)
        .await
        .unwrap();
    assert_eq!(
        (typed.name.as_str(), typed.temperature, typed.alerts),
        ("São Paulo", 21.5, None)
    );
    assert_eq!(
        tools::ADD_NOTE().text("a \"b\"\n").call(&cx).await.unwrap(),
        reply
    );
    let loaded = Toolkit::load(
        concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/http/tools.yaml"),
        None,
    )
    .unwrap();
    for cx in [context(tools::toolkit()), context(loaded)] {
        let arguments = json!({"city": "São Paulo", "fields": ["a", "b"], "X-Lang": "pt"});
        assert_eq!(
            cx.registry()
                .call("get_city", arguments, &cx)
                .await
                .unwrap(),
            city
        );
        assert_eq!(
            cx.registry()
                .call("add_note", json!({"text": "a \"b\"\n"}), &cx)
                .await
                .unwrap(),
            reply
        );
    }

    let requests = server.requests();
    assert_eq!(requests.len(), 6);
    for pair in requests.chunks(2) {
        assert_eq!(
            pair[0].target,
            "/v1/cities/S%C3%A3o%20Paulo?unit=metric&fields=a&fields=b"
        );
        assert_eq!(pair[0].header("x-lang"), Some("pt"));
        let note = json!({"text": "a \"b\"\n", "title": "On a \"b\"\n"});
        assert_eq!(
            pair[1].json(),
            json!({"note": note, "draft": false, "tenant": "acme"})
        );
    }
}
