use toolwright::{Result, ToolContext, flow};
use toolwright_ui_tests::tools::GET_USER;

#[flow]
async fn missing(cx: &ToolContext) -> Result<i64> {
    Ok(GET_USER().await?.id)
}

#[flow]
async fn unknown(cx: &ToolContext) -> Result<i64> {
    Ok(GET_USER(userid = 1).await?.id)
}

#[flow]
async fn repeated(cx: &ToolContext) -> Result<i64> {
    Ok(GET_USER(user_id = 1, user_id = 2).await?.id)
}

#[flow]
async fn wrongly_wired(cx: &ToolContext) -> Result<i64> {
    let user = GET_USER(user_id = 1).await?;
    Ok(GET_USER(user_id = user.city).await?.id)
}

#[flow]
async fn no_action(cx: &ToolContext) -> Result<()> {
    TOOL(params = toolwright::serde_json::json!({})).await?;
    Ok(())
}

fn main() {}
