//! Stands in for a parcel carrier's API, on loopback.

use std::net::SocketAddr;

use axum::extract::Path;
use axum::routing::get;
use axum::{Json, Router};
use tokio::net::TcpListener;
use toolwright::serde_json::{Value, json};

pub async fn start() -> std::io::Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(
        axum::serve(
            listener,
            Router::new().route("/v1/parcels/{code}", get(parcel)),
        )
        .into_future(),
    );
    Ok(address)
}

async fn parcel(Path(code): Path<String>) -> Json<Value> {
    let (state, place) = if code == "PK-1001" {
        ("delivered", "London")
    } else {
        ("in_transit", "Rotterdam")
    };
    Json(json!({"parcel": {"code": code, "state": state, "place": place}}))
}
