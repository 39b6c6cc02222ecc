//! Placing an order, reading it with its lines, a search with optional filters, and an export.

use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::{BoxError, Json};
use futures_util::StreamExt;
use rust_decimal::Decimal;
use serde::Deserialize;
use toolwright::serde_json;
use uuid::Uuid;

use super::{Failure, NOT_FOUND, Reply, Shop};
use crate::domain::{CustomerId, OrderId};
use crate::tools::{
    EXPORT_ORDERS, GET_ORDER, GetOrderRow, Order, OrderStatus, PLACE_ORDER, PlaceOrderErrorCode,
    PlaceOrderLines, SEARCH_ORDERS,
};

#[derive(Deserialize)]
pub struct NewOrder {
    customer: Uuid,
    lines: Vec<NewLine>,
}

#[derive(Deserialize)]
struct NewLine {
    sku: String,
    quantity: i32,
    price: Decimal,
}

pub async fn place(
    State(shop): State<Shop>,
    Path(tenant): Path<String>,
    Json(new): Json<NewOrder>,
) -> Reply<Json<Order>> {
    let lines = new.lines.into_iter().map(|line| PlaceOrderLines {
        sku: line.sku,
        quantity: line.quantity,
        price: line.price,
    });
    let call = PLACE_ORDER()
        .customer(CustomerId(new.customer))
        .lines(lines.collect::<Vec<_>>());
    let error = match call.call(&shop.context(tenant)).await {
        Ok(order) => return Ok(Json(order)),
        Err(error) => error,
    };

    // A code that is added to the tool stops this from compiling, until it has its status.
    let Some(code) = PlaceOrderErrorCode::of(&error) else {
        return Err(error.into());
    };
    let status = match code {
        PlaceOrderErrorCode::NotEnoughCredit => StatusCode::PAYMENT_REQUIRED,
        PlaceOrderErrorCode::RepeatedSku => StatusCode::UNPROCESSABLE_ENTITY,
    };
    Err(Failure(status, code.as_str()))
}

pub async fn one(
    State(shop): State<Shop>,
    Path((tenant, id)): Path<(String, i64)>,
) -> Reply<Json<GetOrderRow>> {
    let cx = shop.context(tenant);
    let order = GET_ORDER().id(OrderId(id)).call(&cx).await?;
    order.map(Json).ok_or(NOT_FOUND)
}

#[derive(Deserialize)]
pub struct Filters {
    customer: Option<Uuid>,
    status: Option<String>,
    least: Option<Decimal>,
}

pub async fn search(
    State(shop): State<Shop>,
    Path(tenant): Path<String>,
    Query(filters): Query<Filters>,
) -> Reply<Json<Vec<Order>>> {
    let orders = SEARCH_ORDERS()
        .customer(filters.customer.map(CustomerId))
        .status(filters.status.map(OrderStatus::from))
        .least(filters.least)
        .call(&shop.context(tenant))
        .await?;
    Ok(Json(orders.into_vec()))
}

/// Sends each order as a line of JSON, while the database reads them. If the client leaves, the query stops.
pub async fn export(State(shop): State<Shop>, Path(tenant): Path<String>) -> Body {
    let orders = EXPORT_ORDERS().stream(&shop.context(tenant));
    Body::from_stream(
        orders.map(|order| -> Result<String, BoxError> {
            Ok(serde_json::to_string(&order?)? + "\n")
        }),
    )
}
