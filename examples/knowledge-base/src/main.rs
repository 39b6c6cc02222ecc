//! Answers a question from help articles, once for each of two customers.
//!
//! ```sh
//! cargo run -p knowledge-base --features local-embeddings -- "Can I get my money back?"
//! EMBEDDINGS_URL=https://api.openai.com/v1 EMBEDDINGS_KEY=.. cargo run -p knowledge-base
//! ```

use toolwright::vector::Document;
use toolwright::{Registry, ToolContext};

mod tools {
    toolwright::include_tools!();
}

#[tokio::main]
async fn main() -> toolwright::Result<()> {
    let question = std::env::args()
        .nth(1)
        .unwrap_or_else(|| "Can I get a refund?".to_owned());
    let registry = Registry::global();
    registry.register(tools::toolkit());

    // The store starts with articles.jsonl, and takes more while the program runs.
    let article = Document::new(
        "acme-refunds",
        "Acme can get a refund only as store credit.",
    );
    registry
        .vectorstore("help")?
        .add(vec![article.with_metadata("owner", "acme")])
        .await?;

    println!("{question}");
    for tenant in ["acme", "globex"] {
        let cx = ToolContext::new().with_baggage("tenant", tenant);
        for found in tools::SEARCH_HELP().query(&question).call(&cx).await? {
            println!("{tenant:<6}  {:.2}  {}", found.score, found.text);
        }
    }
    Ok(())
}
