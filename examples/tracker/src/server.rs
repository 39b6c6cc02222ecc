//! The API of openapi.yaml, on loopback.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::State;
use axum::http::Uri;
use axum::routing::get;
use axum::{Json, Router};
use tokio::sync::Mutex;
use toolwright::serde_json::Value;

type Issues = State<Arc<Mutex<Vec<Value>>>>;

pub async fn start() -> std::io::Result<SocketAddr> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    let routes = Router::new()
        .route("/orgs/acme/issues", get(list).post(create))
        .with_state(Arc::default());
    tokio::spawn(async { axum::serve(listener, routes).await });
    Ok(address)
}

async fn list(State(issues): Issues, uri: Uri) -> Json<Value> {
    let page = uri
        .query()
        .and_then(|query| query.strip_prefix("page=")?.parse().ok())
        .unwrap_or(1_usize);
    Json(
        issues
            .lock()
            .await
            .chunks(2)
            .nth(page.saturating_sub(1))
            .unwrap_or_default()
            .into(),
    )
}

async fn create(State(issues): Issues, Json(mut issue): Json<Value>) -> Json<Value> {
    let mut issues = issues.lock().await;
    issue["number"] = (issues.len() + 1).into();
    issues.push(issue.clone());
    Json(issue)
}
