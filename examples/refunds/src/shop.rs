//! A stand-in for a shop's API. Every order is of 1,250.00, and a refund is pending when it is first asked about.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};

#[derive(Default)]
struct Books {
    /// The id of each refund, by its idempotency key.
    refunds: HashMap<Vec<u8>, usize>,
    asked_about: HashSet<usize>,
}

type Shared = State<Arc<Mutex<Books>>>;

pub async fn serve() -> std::io::Result<()> {
    let url = std::env::var("SHOP_URL").unwrap_or_else(|_| "http://127.0.0.1:8391".to_owned());
    let listener = tokio::net::TcpListener::bind(url.trim_start_matches("http://")).await?;
    let routes = Router::new()
        .route("/orders/{id}", get(order))
        .route("/refunds", post(pay))
        .route("/refunds/{id}", get(refund))
        .with_state(Arc::default());
    axum::serve(listener, routes).await
}

async fn order(Path(id): Path<i64>) -> Json<Value> {
    Json(json!({"id": id, "total": "1250.00"}))
}

async fn pay(State(books): Shared, headers: HeaderMap, Json(request): Json<Value>) -> Json<Value> {
    let key = headers
        .get("idempotency-key")
        .map(|key| key.as_bytes().to_vec());
    let mut books = books.lock().unwrap();
    let next = books.refunds.len() + 1;
    let id = books
        .refunds
        .entry(key.unwrap_or_default())
        .or_insert_with(|| {
            println!("paid order {}", request["order"]);
            next
        });
    Json(json!({"id": id}))
}

async fn refund(State(books): Shared, Path(id): Path<usize>) -> Json<Value> {
    let is_first_look = books.lock().unwrap().asked_about.insert(id);
    Json(json!({"state": if is_first_look { "pending" } else { "settled" }}))
}
