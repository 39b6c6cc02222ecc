use toolwright::{Registry, ToolContext, tool};

#[tool]
fn greet(name: &str, times: Option<u8>) -> String {
    name.repeat(times.unwrap_or(1).into())
}

async fn missing(cx: &ToolContext) {
    let _ = GREET().times(2).call(cx).await;
}

async fn unknown(cx: &ToolContext) {
    let _ = GREET().nmae("Ada").call(cx).await;
}

async fn repeated(cx: &ToolContext) {
    let _ = GREET().name("Ada").name("Grace").call(cx).await;
}

async fn mistyped(cx: &ToolContext) {
    let _ = GREET().name(true).call(cx).await;
}

fn main() {
    Registry::new().register(greet);
}
