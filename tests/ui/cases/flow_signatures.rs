use toolwright::{Result, ToolContext, flow};
#[allow(unused_imports)]
use toolwright_ui_tests::tools::GET_USER;

#[flow]
fn not_async(_cx: &ToolContext) {}

#[flow]
async fn no_context() -> Result<i64> {
    Ok(GET_USER(user_id = 1).await?.id)
}

#[flow]
async fn positional(cx: &ToolContext) -> Result<i64> {
    Ok(GET_USER(user_id = 1, None).await?.id)
}

#[flow(transaction, isolation = "snapshot")]
async fn unknown_level(_cx: &ToolContext) -> Result<()> {
    Ok(())
}

#[flow(isolation = "serializable")]
async fn no_transaction(_cx: &ToolContext) -> Result<()> {
    Ok(())
}

fn main() {}
