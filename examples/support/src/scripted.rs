//! A stand-in for a model server, which speaks OpenAI's API on loopback and understands nothing.

use axum::response::IntoResponse;
use axum::routing::post;
use axum::{Json, Router};
use toolwright::serde_json::{Value, json};

/// Serves on `socket` until the program ends.
pub fn start(socket: std::net::TcpListener) -> std::io::Result<()> {
    socket.set_nonblocking(true)?;
    let routes = Router::new()
        .route("/v1/chat/completions", post(chat))
        .route("/v1/embeddings", post(embed));
    tokio::spawn(axum::serve(tokio::net::TcpListener::from_std(socket)?, routes).into_future());
    Ok(())
}

/// Streams back the facts that the system message lists.
async fn chat(Json(request): Json<Value>) -> impl IntoResponse {
    let system = request["messages"][0]["content"]
        .as_str()
        .unwrap_or_default();
    let reply = system
        .lines()
        .filter_map(|line| line.strip_prefix("- "))
        .collect::<Vec<_>>()
        .join(" ");
    let words = reply
        .split_inclusive(' ')
        .map(|word| json!({"delta": {"content": word}}));
    let choices = words.chain([json!({"delta": {}, "finish_reason": "stop"})]);
    let events: String = choices
        .map(|choice| format!("data: {}\n\n", json!({"choices": [choice]})))
        .collect();
    (
        [("content-type", "text/event-stream")],
        events + "data: [DONE]\n\n",
    )
}

/// Counts each text's longer words in buckets, so that texts which share words are near.
async fn embed(Json(request): Json<Value>) -> Json<Value> {
    let texts = request["input"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str);
    let data = texts.enumerate().map(|(index, text)| {
        let mut counts = vec![0.01; 251];
        for word in text
            .to_lowercase()
            .split(|c: char| !c.is_alphabetic())
            .filter(|word| word.len() > 3)
        {
            counts[word
                .bytes()
                .fold(0, |hash, byte| (hash * 31 + usize::from(byte)) % 251)] += 1.0;
        }
        json!({"index": index, "embedding": counts})
    });
    Json(json!({"data": data.collect::<Value>()}))
}
