//! `cargo run -p tracker`. Misspell a field in tools.yaml, or rename one in openapi.yaml, and the build says where.

mod server;

mod tools {
    toolwright::include_tools!();
}

use tools::tracker::IssuePriority;
use tools::{CREATE_ISSUE, LIST_ISSUES};
use toolwright::{Registry, ToolContext};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    // The document's host stands for a server in this process.
    let address = server::start().await?;
    Registry::global().register_addressing("local", move |_host: &str| address);
    let cx = ToolContext::new().with_baggage("org", "acme");

    for title in ["Login fails", "Search is slow", "Export is empty"] {
        CREATE_ISSUE()
            .title(title)
            .priority(IssuePriority::High)
            .call(&cx)
            .await?;
    }
    for issue in LIST_ISSUES().call(&cx).await?.items {
        println!("{}: {}", issue.priority, issue.title);
    }

    let too_long = CREATE_ISSUE()
        .title("!".repeat(81))
        .priority(IssuePriority::Low)
        .call(&cx)
        .await;
    if let Err(error) = too_long {
        println!("{error}");
    }
    Ok(())
}
