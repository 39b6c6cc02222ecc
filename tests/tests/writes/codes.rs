//! `error_code` and `violations`, as code and models see them.

mod constraints;
mod mistakes;

mod tools {
    toolwright::include_tools!("codes");
}

use serde_json::{Value, json};
use sqlx::Connection;
use toolwright::gateway::Gateway;
use toolwright::mcp::Remote;
use toolwright::server::HttpOptions;
use toolwright::{
    Error, HttpToolSource, Registry, Result, ToolContext, Toolkit, Workflow, flow, tool,
};
use toolwright_tests::client::http_client;
use toolwright_tests::database::Driver;
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::scripted_model::{ScriptedModel, Turn, last_text};
use toolwright_tests::server::{Reply, Server};
use toolwright_tests::toolwright;

use self::tools::{JOIN, JoinErrorCode, RENAME, RenameErrorCode, SEAT, SeatErrorCode};
use crate::subject::{Reach, Subject};

const SCHEMA: &str = include_str!("../../fixtures/codes/schema.sql");
const TAKEN: &str = "UNIQUE constraint failed: members.name (code: name_taken)";
const JOINING: &str = "{inputs: {query: {type: string, default: ''}}, nodes: [{name: a, type: join, inputs: {name: Ada}}]}";

fn club() -> (Registry, ToolContext) {
    let registry = Registry::new();
    registry.register(tools::toolkit());
    let cx = ToolContext::new().with_registry(&registry);
    (registry, cx)
}

#[tokio::test]
async fn a_tool_s_enum_has_its_own_codes_and_no_other_tool_s() {
    let (registry, cx) = club();
    for (fee, expected) in [(11, "not_enough_credit"), (1, "name_taken")] {
        let rename = RENAME().id(2).name("Ada").fee(fee);
        let error = rename.call(&cx).await.unwrap_err();
        let matched = match RenameErrorCode::of(&error).unwrap() {
            RenameErrorCode::NotEnoughCredit => "not_enough_credit",
            RenameErrorCode::NameTaken => RenameErrorCode::NameTaken.as_str(),
        };
        assert_eq!((matched, error.code()), (expected, Some(expected)));
        assert_eq!(JoinErrorCode::of(&error), None);
    }

    registry.register(tools::toolkit().prefix("club_").unwrap());
    let by_name = registry.call("club_join", json!({"name": "Bo"}), &cx).await;
    assert_eq!(
        JoinErrorCode::of(&by_name.unwrap_err()),
        Some(JoinErrorCode::NameTaken)
    );
    let other = registry.call("join", json!({}), &cx).await.unwrap_err();
    assert_eq!((other.code(), JoinErrorCode::of(&other)), (None, None));
}

#[tokio::test]
async fn a_call_on_the_application_s_connection_has_the_code() {
    let mut connection = sqlx::SqliteConnection::connect("sqlite::memory:")
        .await
        .unwrap();
    sqlx::raw_sql(SCHEMA)
        .execute(&mut connection)
        .await
        .unwrap();
    let (mut tx, cx) = (connection.begin().await.unwrap(), ToolContext::new());
    let error = JOIN().name("Ada").call_in(&mut tx, &cx).await.unwrap_err();
    assert_eq!(JoinErrorCode::of(&error), Some(JoinErrorCode::NameTaken));
}

/// Passes the error on, as it is told.
#[tool]
async fn enrol(cx: &ToolContext, how: String) -> anyhow::Result<()> {
    let error = JOIN().name("Ada").call(cx).await.unwrap_err();
    Err(match how.as_str() {
        "wrapped" => anyhow::Error::from(error).context("cannot enrol"),
        "as its own" => error.with_code("name_taken").into(),
        _ => error.into(),
    })
}

/// Fails in a transaction.
#[flow(transaction)]
async fn join_twice(cx: &ToolContext) -> Result<()> {
    JOIN(name = "Cy").await?;
    JOIN(name = "Cy").await?;
    Ok(())
}

#[tokio::test]
async fn a_code_survives_a_function_a_flow_and_a_workflow() {
    let (registry, cx) = club();
    let workflow = Workflow::parse(JOINING)
        .unwrap()
        .compile(&registry)
        .unwrap();
    for error in [
        ENROL().how("plainly").call(&cx).await.unwrap_err(),
        ENROL().how("wrapped").call(&cx).await.unwrap_err(),
        JOIN_TWICE().call(&cx).await.unwrap_err(),
        workflow.run(json!({}), &cx).await.unwrap_err(),
    ] {
        assert_eq!(
            JoinErrorCode::of(&error),
            Some(JoinErrorCode::NameTaken),
            "{error}"
        );
        assert_eq!(
            error.to_string().matches("(code: name_taken)").count(),
            1,
            "{error}"
        );
    }
    let own = ENROL().how("as its own").call(&cx).await.unwrap_err();
    assert_eq!(
        (own.code(), JoinErrorCode::of(&own)),
        (Some("name_taken"), None)
    );
}

#[tokio::test]
async fn a_mock_can_give_its_tool_s_code() {
    let (registry, cx) = club();
    registry.mock(JOIN, |_: tools::Join| {
        Err(Error::failed("no").with_code(JoinErrorCode::NameTaken))
    });
    let error = JOIN().name("new").call(&cx).await.unwrap_err();
    assert_eq!(JoinErrorCode::of(&error), Some(JoinErrorCode::NameTaken));
}

/// Gives one seat away twice, which shows only at the commit.
#[flow(transaction)]
async fn overbook(cx: &ToolContext) -> Result<()> {
    SEAT(seat = 1).await?;
    SEAT(seat = 1).await?;
    Ok(())
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_deferred_constraint_has_its_code_at_a_flow_s_commit() {
    let schema =
        "CREATE TABLE seats (seat int CONSTRAINT one_seat UNIQUE DEFERRABLE INITIALLY DEFERRED)";
    let db = Subject::new(Driver::Postgres, Reach::Url, 1, schema).await;
    let cx = ToolContext::new().with_registry(&db.registry);
    let error = OVERBOOK().call(&cx).await.unwrap_err();
    assert_eq!(
        SeatErrorCode::of(&error),
        Some(SeatErrorCode::SeatTaken),
        "{error}"
    );

    let mut connection = db.database().postgres().await;
    SEAT().seat(1).call_in(&mut connection, &cx).await.unwrap();
    let error = SEAT()
        .seat(1)
        .call_in(&mut connection, &cx)
        .await
        .unwrap_err();
    assert_eq!(
        SeatErrorCode::of(&error),
        Some(SeatErrorCode::SeatTaken),
        "{error}"
    );
}

#[tokio::test]
async fn a_request_has_the_code_only_if_its_condition_fails() {
    let server = Server::replying([Reply::json(json!({"ok": false})), Reply::empty(400)]);
    let (registry, cx) = club();
    let source = HttpToolSource::new("pay", server.url()).description("Pays");
    registry
        .register(source.success_condition("ok").error_code("declined"))
        .unwrap();
    for expected in [Some("declined"), None] {
        let error = registry.call("pay", Value::Null, &cx).await.unwrap_err();
        assert_eq!(error.code(), expected, "{error}");
    }
}

#[tokio::test]
async fn a_workflow_reads_the_code_of_a_node_and_of_each_item() {
    let (registry, cx) = club();
    let compile = |expression: &str| {
        let node = "{name: a, type: join, for_each: [Cy, Ada], inputs: {name: '{{ item }}'}, on_error: continue}";
        let document = format!("{{nodes: [{node}], outputs: {{seen: '{{{{ {expression} }}}}'}}}}");
        Workflow::parse(&document).unwrap().compile(&registry)
    };
    let outcome = compile("a | error")
        .unwrap()
        .run(json!({}), &cx)
        .await
        .unwrap();
    let seen = &outcome.outputs["seen"];
    assert_eq!(
        [&seen["code"], &seen["items"][1]["code"]],
        ["name_taken"; 2]
    );

    assert!(compile("(a | error).code == \"name_taken\"").is_ok());
    let typo = compile("(a | error).cod").err().unwrap().to_string();
    assert!(typo.contains("did you mean `code`"), "{typo}");
}

#[tokio::test]
async fn an_agent_s_model_and_trace_have_the_code() {
    let model = ScriptedModel::start([Turn::call("join", json!({"name": "Ada"})), Turn::say("no")]);
    let agent = toolwright::ReActAgent::new_in(model.client(), &Registry::new()).tools(JOIN);
    let run = agent.run("?", &ToolContext::new()).await.unwrap();
    assert!(last_text(&model.requests()[1]).ends_with(TAKEN));
    assert!(json!(run).to_string().contains(r#""code":"name_taken""#));
}

#[tokio::test]
async fn the_clients_of_mcp_and_of_the_gateway_get_the_code() {
    let (registry, cx) = club();
    let listen = async || {
        let options = HttpOptions::new().token("sesame");
        options
            .bind_until("127.0.0.1:0", std::future::pending())
            .await
            .unwrap()
    };

    let listener = listen().await;
    let remote = Remote::url(format!("http://{}/mcp", listener.address()));
    tokio::spawn(toolwright::mcp::Server::new(&registry).serve_http(listener));
    let imported = Registry::new();
    imported.register(
        Toolkit::from_mcp(remote.header("Authorization", "Bearer sesame"))
            .await
            .unwrap(),
    );
    let error = imported
        .call("join", json!({"name": "Ada"}), &cx)
        .await
        .unwrap_err();
    assert_eq!((error.message(), error.code()), (TAKEN, Some("name_taken")));

    let listener = listen().await;
    let url = format!("http://{}/v1/chat/completions", listener.address());
    let workflow = Workflow::parse(JOINING)
        .unwrap()
        .compile(&registry)
        .unwrap();
    tokio::spawn(Gateway::new(workflow).serve(listener));
    let request = http_client().post(url).bearer_auth("sesame");
    let request = request.json(&json!({"messages": [{"role": "user", "content": "?"}]}));
    let reply: Value = request.send().await.unwrap().json().await.unwrap();
    assert_eq!(
        [&reply["error"]["code"], &reply["error"]["error_code"]],
        ["failed", "name_taken"]
    );
}

#[test]
fn the_command_prints_the_code() {
    let folder = Folder::with(&[
        (
            "tools.yaml",
            include_str!("../../fixtures/codes/tools.yaml"),
        ),
        (
            "resources.yaml",
            include_str!("../../fixtures/codes/resources.yaml"),
        ),
        ("schema.sql", SCHEMA),
        ("flow.yaml", JOINING),
    ]);
    let called = run(toolwright!(folder, "tools", "call", "join", "name=Ada"));
    assert!(called.stderr.contains(TAKEN), "{called:?}");
    let ran = run(toolwright!(folder, "flow", "run", "flow.yaml", "--stream"));
    let last: Value = serde_json::from_str(ran.stdout.lines().last().unwrap()).unwrap();
    assert_eq!(last["data"]["code"], "name_taken", "{ran:?}");
}
