//! The HTTP interface. The tenant is in the path for brevity; a real shop takes it from the login.

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use toolwright::{ErrorKind, Registry, ToolContext, Violation};

use crate::domain::{CustomerId, OrderId};
use crate::tools::{GET_ORDER, ORDERS_OF, Order, OrderStatus, REFUND_ORDER};

type Reply<T> = Result<T, StatusCode>;

#[derive(Clone)]
pub struct Shop {
    pub pool: sqlx::PgPool,
    pub registry: Registry,
}

impl Shop {
    fn context(&self, tenant: String) -> ToolContext {
        ToolContext::new()
            .with_registry(&self.registry)
            .with_baggage("tenant", tenant)
    }
}

pub fn router(shop: Shop) -> Router {
    Router::new()
        .route("/{tenant}/customers/{id}/orders", get(orders))
        .route("/{tenant}/orders/{id}/refund", post(refund))
        .with_state(shop)
}

fn status_of(error: toolwright::Error) -> StatusCode {
    match (error.violation(), error.kind()) {
        (Some(Violation::Check), _) => StatusCode::UNPROCESSABLE_ENTITY,
        (Some(Violation::Unique), _) | (_, ErrorKind::NotFound) => StatusCode::CONFLICT,
        (_, ErrorKind::Denied) => StatusCode::FORBIDDEN,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

async fn orders(
    State(shop): State<Shop>,
    Path((tenant, id)): Path<(String, String)>,
) -> Reply<Json<Vec<Order>>> {
    let customer = CustomerId(id.parse().map_err(|_| StatusCode::BAD_REQUEST)?);
    let orders = ORDERS_OF()
        .customer(customer)
        .call(&shop.context(tenant))
        .await
        .map_err(status_of)?;
    Ok(Json(orders.into_vec()))
}

/// Refunds an order and queues a message, both or neither. It answers with the customer's credit.
async fn refund(
    State(shop): State<Shop>,
    Path((tenant, id)): Path<(String, i64)>,
    reason: String,
) -> Reply<String> {
    let (cx, id) = (shop.context(tenant), OrderId(id));
    require_refundable(id, &cx).await?;

    let unavailable = |_| StatusCode::SERVICE_UNAVAILABLE;
    let mut tx = shop.pool.begin().await.map_err(unavailable)?;
    let queue =
        sqlx::query("INSERT INTO outbox VALUES ($1)").bind(format!("refunded order {}", id.0));
    queue.execute(&mut *tx).await.map_err(unavailable)?;
    let refunded = REFUND_ORDER()
        .id(id)
        .reason(reason)
        .call_in(&mut tx, &cx)
        .await
        .map_err(status_of)?;
    tx.commit().await.map_err(unavailable)?;
    Ok(refunded.credit.to_string())
}

async fn require_refundable(id: OrderId, cx: &ToolContext) -> Reply<()> {
    let order = GET_ORDER()
        .id(id)
        .call(cx)
        .await
        .map_err(status_of)?
        .ok_or(StatusCode::NOT_FOUND)?;
    match order.status {
        OrderStatus::Paid => Ok(()),
        OrderStatus::Refunded | OrderStatus::Other(_) => Err(StatusCode::CONFLICT),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tools::GetOrder;

    /// A context in which only the order 7 exists, with this status.
    fn with_order(status: OrderStatus) -> ToolContext {
        let order = Order {
            id: OrderId(7),
            customer_id: CustomerId(uuid::Uuid::nil()),
            status,
            total: rust_decimal::Decimal::new(1990, 2),
            placed_at: chrono::DateTime::UNIX_EPOCH,
        };
        let registry = Registry::new();
        registry.mock(GET_ORDER, move |args: GetOrder| {
            Ok((args.id == order.id).then(|| order.clone()))
        });
        ToolContext::new().with_registry(&registry)
    }

    #[tokio::test]
    async fn only_a_paid_order_is_refundable() {
        assert_eq!(
            require_refundable(OrderId(7), &with_order(OrderStatus::Paid)).await,
            Ok(())
        );
        for status in [OrderStatus::Refunded, OrderStatus::Other("disputed".into())] {
            assert_eq!(
                require_refundable(OrderId(7), &with_order(status)).await,
                Err(StatusCode::CONFLICT)
            );
        }
    }

    #[tokio::test]
    async fn an_unknown_order_is_not_found() {
        assert_eq!(
            require_refundable(OrderId(8), &with_order(OrderStatus::Paid)).await,
            Err(StatusCode::NOT_FOUND)
        );
    }
}
