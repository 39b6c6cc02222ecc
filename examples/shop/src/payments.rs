//! Stands in for a payment provider that fails at random, on loopback.

use std::collections::{HashMap, HashSet};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{post, put};
use axum::{Json, Router};
use tokio::net::TcpListener;
use toolwright::serde_json::{Value, json};

#[derive(Default)]
pub struct Books {
    /// For each order, the idempotency keys under which it was paid.
    pub paid: HashMap<i64, HashSet<String>>,
    closed: HashSet<i64>,
    /// Each order is the seed of its own luck.
    luck: HashMap<i64, fastrand::Rng>,
}

impl Books {
    fn roll(&mut self, order: i64) -> u8 {
        self.luck
            .entry(order)
            .or_insert_with(|| fastrand::Rng::with_seed(order as u64))
            .u8(..10)
    }
}

pub type Shared = Arc<Mutex<Books>>;

pub async fn start(books: Shared) -> std::io::Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    let routes = Router::new()
        .route("/v1/refunds", post(refund))
        .route("/v1/refunds/{order}/closed", put(close));
    tokio::spawn(axum::serve(listener, routes.with_state(books)).into_future());
    Ok(address)
}

async fn refund(
    State(books): State<Shared>,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> StatusCode {
    let (mut books, order) = (
        books.lock().unwrap(),
        body["order"].as_i64().unwrap_or_default(),
    );
    let (pays, status) = match books.roll(order) {
        _ if books.closed.contains(&order) => (false, StatusCode::CONFLICT),
        0 => (false, StatusCode::PAYMENT_REQUIRED),
        1 | 2 => (false, StatusCode::SERVICE_UNAVAILABLE),
        // A caller cannot tell these two apart.
        3 | 4 => (false, StatusCode::GATEWAY_TIMEOUT),
        5 | 6 => (true, StatusCode::GATEWAY_TIMEOUT),
        _ => (true, StatusCode::NO_CONTENT),
    };
    if pays {
        let key = headers
            .get("idempotency-key")
            .and_then(|key| key.to_str().ok())
            .unwrap_or_default();
        books.paid.entry(order).or_default().insert(key.to_owned());
    }
    status
}

async fn close(
    State(books): State<Shared>,
    Path(order): Path<i64>,
) -> Result<Json<Value>, StatusCode> {
    let mut books = books.lock().unwrap();
    if books.roll(order) < 3 {
        return Err(StatusCode::SERVICE_UNAVAILABLE);
    }
    books.closed.insert(order);
    Ok(Json(json!({"paid": books.paid.contains_key(&order)})))
}
