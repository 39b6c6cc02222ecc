//! The generated types.

use serde_json::json;
use toolwright::{ErrorKind, Registry, ToolContext};
use toolwright_tests::server::{Reply, Server};

use self::tools::tracker::{Event, Issue, Label, LabelObject, State};
use self::tools::*;

mod tools {
    toolwright::include_tools!("api");
}

fn context(server: &Server) -> ToolContext {
    let (registry, address) = (Registry::new(), server.address());
    registry.register_addressing("local", move |_: &str| address);
    ToolContext::new()
        .with_registry(&registry)
        .with_baggage("org", "acme")
}

#[tokio::test]
async fn a_named_schema_is_one_type_and_a_union_is_an_enum() {
    let issue = json!({
        "id": 1, "title": "longer than allowed", "state": "frozen", "labels": ["bug", {"id": 4, "name": "ui"}, 7],
        "user": {"login": "a", "site_admin": true}, "parent": {"id": 0, "title": "", "state": "open", "labels": []},
        "event": {"kind": "Renamed", "to": "b"}, "reactions": {"+1": 2, "-1": 1}, "votes": {"a": 3}
    });
    let server = Server::replying([
        Reply::json(issue.clone()),
        Reply::json(issue.clone()).status(201),
    ]);
    let cx = context(&server);
    let got: Issue = GET_ISSUE().id(1).call(&cx).await.unwrap();
    assert_eq!(got.state, State::Other("frozen".into()));
    let ui = Label::Object(LabelObject {
        id: Some(4),
        ..LabelObject::new("ui")
    });
    assert_eq!(
        got.labels,
        [Label::String("bug".into()), ui, Label::Other(json!(7))]
    );
    assert_eq!(
        got.parent.as_deref(),
        Some(&Issue::new(0, "", State::Open, Vec::<Label>::new()))
    );
    assert!(matches!(&got.event, Some(Event::Renamed(event)) if event.to.as_deref() == Some("b")));
    assert_eq!(
        (
            got.reactions.as_ref().unwrap().minus_1,
            got.votes.as_ref().unwrap()["a"]
        ),
        (Some(1), 3)
    );
    assert_eq!(serde_json::to_value(&got).unwrap(), issue);

    // What a reply gave can be sent back, without what only replies have.
    let create = || CREATE_ISSUE().owner("acme").title("t").body_owner("b");
    let made = create().labels(&got.labels[..2]).call(&cx).await.unwrap();
    assert_eq!(
        made,
        Some(CreateIssueOutputReply::Issue(Box::new(got.clone())))
    );
    assert_eq!(
        server.requests()[1].json(),
        json!({"title": "t", "owner": "b", "labels": ["bug", {"name": "ui"}]})
    );
    for refused in [
        create().state(got.state).call(&cx).await,
        create().labels(got.labels).call(&cx).await,
    ] {
        assert_eq!(refused.unwrap_err().kind(), ErrorKind::InvalidArguments);
    }
}

#[tokio::test]
async fn one_patch_clears_a_field_or_leaves_it() {
    let server = Server::start(|_| Reply::empty(204));
    let cx = context(&server);
    EDIT_ISSUE().id(1).call(&cx).await.unwrap();
    EDIT_ISSUE().id(1).due(None).call(&cx).await.unwrap();
    EDIT_ISSUE().id(1).due("May").call(&cx).await.unwrap();
    EditIssue {
        id: 1,
        title: None,
        due: Some(None),
    }
    .call(&cx)
    .await
    .unwrap();
    cx.registry().register(toolkit());
    cx.registry()
        .call(
            "edit_issue",
            json!({"id": 1, "title": null, "due": null}),
            &cx,
        )
        .await
        .unwrap();
    let cleared = json!({"due": null});
    let sent: Vec<_> = server
        .requests()
        .iter()
        .map(|request| request.json())
        .collect();
    assert_eq!(
        sent,
        [
            json!({}),
            cleared.clone(),
            json!({"due": "May"}),
            cleared.clone(),
            cleared
        ]
    );
    let definition = cx
        .registry()
        .get("edit_issue")
        .unwrap()
        .definition(toolwright::Dialect::OpenAi);
    assert_eq!(definition["function"]["strict"], false);
}

#[tokio::test]
async fn fields_pages_bytes_and_headers_are_typed() {
    let server = Server::replying([
        Reply::json(json!([{"id": 1, "user": {"login": "a"}, "title": 5}]))
            .header("Link", "</v1/next>; rel=\"next\""),
        Reply::json(json!([{"id": 2}])),
        Reply::bytes("application/octet-stream", [0, 255]).header("etag", "e"),
        Reply::json(json!(["b"])),
    ]);
    let cx = context(&server);
    let listed = LIST_ISSUES()
        .state(ListIssuesState::Open)
        .call(&cx)
        .await
        .unwrap();
    let logins: Vec<_> = listed
        .items
        .iter()
        .map(|issue| (issue.id, issue.user.as_ref().map(|user| &*user.login)))
        .collect();
    assert_eq!(
        (logins, listed.truncated),
        (vec![(1, Some("a")), (2, None)], false)
    );
    let file = GET_FILE().path("a b/c").call(&cx).await.unwrap();
    assert_eq!(
        (&file.body[..], file.headers.e_tag.as_deref()),
        (&[0, 255][..], Some("e"))
    );
    let found = SEARCH()
        .query(SearchQuery::Object(SearchQueryObject { id: 3 }))
        .call(&cx)
        .await
        .unwrap();
    assert_eq!(found, SearchOutput::List(vec![SearchOutputList::B]));
    let targets: Vec<_> = server
        .requests()
        .iter()
        .map(|request| request.target.clone())
        .collect();
    assert_eq!(
        targets,
        [
            "/v1/repos/acme/issues?state=open",
            "/v1/next",
            "/v1/files/a%20b/c",
            "/v1/search"
        ]
    );
    assert_eq!(server.requests()[3].json(), json!({"query": {"id": 3}}));
}
