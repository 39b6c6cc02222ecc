//! A support assistant. The workflow is assistant.yaml, which the build checks against tools.yaml.
//!
//! `cargo run -p support -- "Can I return my kettle?"` answers with a scripted model. Set `MODEL_URL`,
//! and any other variable of resources.yaml, to ask a real one.

mod scripted;

use std::error::Error;

use toolwright::{NodeContext, Outputs, ToolContext, node};

mod tools {
    toolwright::include_tools!();
}

/// What to do with a question.
#[derive(Outputs)]
pub struct Verdict {
    /// Whether a person must answer.
    escalate: bool,
    /// The word that calls for one.
    reason: Option<String>,
}

/// Decides whether a person must take over.
#[node]
pub fn triage(query: &str, ctx: &NodeContext) -> Verdict {
    let query = query.to_lowercase();
    let reason = ["fraud", "injury", "lawyer"]
        .into_iter()
        .find(|word| query.contains(word));
    ctx.add_detail(toolwright::serde_json::json!({"reason": reason}));
    Verdict {
        escalate: reason.is_some(),
        reason: reason.map(str::to_owned),
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let question = std::env::args()
        .nth(1)
        .unwrap_or_else(|| "When will my parcel arrive?".into());
    let socket = std::net::TcpListener::bind("127.0.0.1:0")?;
    let url = format!("http://{}/v1", socket.local_addr()?);
    for variable in ["MODEL_URL", "EMBEDDING_URL"] {
        if std::env::var_os(variable).is_none() {
            // SAFETY: the program has no other thread yet.
            unsafe { std::env::set_var(variable, &url) };
        }
    }
    tokio::runtime::Runtime::new()?.block_on(async {
        scripted::start(socket)?;
        tools::toolkit().check_flows()?;
        let reply = tools::ASSISTANT()
            .query(question)
            .email("ada@example.com")
            .call(&ToolContext::new())
            .await?;
        println!("{}", reply.answer);
        println!(
            "articles: {}, escalated: {}",
            reply.outputs.articles.join(", "),
            reply.outputs.escalated
        );
        Ok(())
    })
}
