//! `#[flow]`.

use serde_json::{Value, json};
use toolwright::{Caller, ErrorKind, Result, ToolContext, flow, tool};

use crate::{call, registry_of};

#[tool]
fn get_user(user_id: i64, r#type: Option<&str>) -> Result<String> {
    if user_id < 0 {
        Err(toolwright::Error::not_found("no such user"))
    } else {
        Ok(format!("{user_id}{}", r#type.unwrap_or("")))
    }
}

#[tool]
fn whereabouts(cx: &ToolContext) -> (bool, String) {
    (
        cx.caller() == Caller::Flow,
        cx.flow_id().unwrap_or_default().to_owned(),
    )
}

#[tool]
fn sum(numbers: &[i64], offset: i64) -> i64 {
    numbers.iter().sum::<i64>() + offset
}

/// Not a placeholder, though it looks like one.
#[allow(clippy::upper_case_acronyms)]
struct RGB(bool);

/// Uses every form of call.
#[flow(read_only)]
async fn briefing(cx: &ToolContext, id: i64) -> Result<Value> {
    let user = GET_USER(user_id = id).await?;
    let (typed, by_path) =
        tokio::try_join!(GET_USER(type = "!", user_id =-id * -2,), self::GET_USER(user_id = 3))?;
    let mut totals = Vec::new();
    for offset in 0..SUM(numbers = [1, 1], offset = 0).await? {
        let numbers = [1, 2].iter().zip([3, 4]).map(|(a, b)| a + b);
        totals.push(
            SUM(
                numbers = numbers.collect::<Vec<_>>(),
                offset = SUM(numbers = [], offset = offset).await?,
            )
            .await?,
        );
    }
    let raw = TOOL(action = "get_user", params = json!({"user_id": "9"})).await?;
    let explicit = GET_USER().user_id(4).call(cx).await?;
    Ok(json!([
        user,
        typed,
        by_path,
        totals,
        raw,
        explicit,
        RGB(id == 7).0
    ]))
}

#[tokio::test]
async fn a_flow_calls_tools_with_named_arguments_and_is_a_tool_itself() {
    let registry = registry_of(GET_USER);
    registry.register(BRIEFING);
    let cx = ToolContext::new().with_registry(&registry);
    let expected = json!(["7", "14!", "3", [10, 11], "9", "4", true]);
    assert_eq!(briefing(&cx, 7).await.unwrap(), expected);
    assert_eq!(BRIEFING().id(7).call(&cx).await.unwrap(), expected);
    assert_eq!(
        registry
            .call("briefing", json!({"id": 7}), &cx)
            .await
            .unwrap(),
        expected
    );

    let error = BRIEFING().id(-1).call(&cx).await.unwrap_err();
    assert_eq!(
        (error.kind(), error.tool()),
        (ErrorKind::NotFound, Some("get_user"))
    );
    assert_eq!(
        call(BRIEFING, json!({"id": 7})).await.unwrap_err().kind(),
        ErrorKind::UnknownTool
    );
}

#[flow]
async fn twice(context: &ToolContext) -> Result<[(bool, String); 2]> {
    Ok([WHEREABOUTS().await?, WHEREABOUTS().await?])
}

#[tokio::test]
async fn each_run_has_its_own_flow_id() {
    let cx = ToolContext::new();
    let ([first, second], [other, _]) = (twice(&cx).await.unwrap(), twice(&cx).await.unwrap());
    assert!(first.0 && !first.1.is_empty());
    assert_eq!(first, second);
    assert_ne!(first, other);
}

#[flow]
async fn factorial(cx: &ToolContext, n: u32) -> Result<u32> {
    Ok(if n == 0 {
        1
    } else {
        n * FACTORIAL(n = n - 1).await?
    })
}

#[tokio::test]
async fn a_flow_can_call_itself() {
    assert_eq!(call(FACTORIAL, json!({"n": 5})).await.unwrap(), 120);
}
