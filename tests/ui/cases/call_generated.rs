use toolwright::ToolContext;
use toolwright_ui_tests::tools::{GET_USER, GetUser};

async fn missing(cx: &ToolContext) {
    let _ = GET_USER().call(cx).await;
}

async fn unknown(cx: &ToolContext) {
    let _ = GET_USER().userid(1).call(cx).await;
}

async fn repeated(cx: &ToolContext) {
    let _ = GET_USER().user_id(1).user_id(2).call(cx).await;
}

async fn mistyped(cx: &ToolContext) {
    let _ = GET_USER().user_id("1").call(cx).await;
}

async fn text_for_an_enum(cx: &ToolContext) {
    let _ = GET_USER().user_id(1).unit("metric").call(cx).await;
}

async fn missing_in_the_struct(cx: &ToolContext) {
    let _ = GetUser { unit: None }.call(cx).await;
}

async fn unknown_field(cx: &ToolContext) {
    let _ = GET_USER().user_id(1).call(cx).await.unwrap().cty;
}

fn main() {}
