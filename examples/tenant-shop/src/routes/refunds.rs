//! A refund in the application's own transaction, and a test of its rule that needs no database.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use toolwright::ToolContext;

use super::{Failure, NOT_FOUND, Reply, Shop};
use crate::domain::OrderId;
use crate::tools::{GET_ORDER, OrderStatus, QUEUE_MESSAGE, QUEUED_MESSAGES, REFUND_ORDER};

const NOT_PAID: Failure = Failure(StatusCode::CONFLICT, "not_paid");

/// Refunds an order and queues a message, both or neither. It answers with the customer's credit.
pub async fn refund(
    State(shop): State<Shop>,
    Path((tenant, id)): Path<(String, i64)>,
    reason: String,
) -> Reply<String> {
    let (cx, id) = (shop.context(tenant), OrderId(id));
    require_refundable(id, &cx).await?;

    let mut tx = shop.pool.begin().await?;
    let queue = QUEUE_MESSAGE().message(format!("refunded order {}", id.0));
    queue.call_in(&mut tx, &cx).await?;
    let refund = REFUND_ORDER().id(id).reason(reason);
    let refunded = refund.call_in(&mut tx, &cx).await?;
    tx.commit().await?;
    Ok(refunded.credit.to_string())
}

async fn require_refundable(id: OrderId, cx: &ToolContext) -> Reply<()> {
    let order = GET_ORDER().id(id).call(cx).await?.ok_or(NOT_FOUND)?;
    match order.status {
        OrderStatus::Paid => Ok(()),
        OrderStatus::Refunded | OrderStatus::Other(_) => Err(NOT_PAID),
    }
}

pub async fn outbox(
    State(shop): State<Shop>,
    Path(tenant): Path<String>,
) -> Reply<Json<Vec<String>>> {
    let queued = QUEUED_MESSAGES().call(&shop.context(tenant)).await?;
    Ok(Json(queued.into_iter().map(|row| row.message).collect()))
}

#[cfg(test)]
mod tests {
    use toolwright::Registry;

    use super::*;
    use crate::tools::{GetOrder, GetOrderRow};

    /// A context in which only the order 7 exists, with this status.
    fn with_order(status: OrderStatus) -> ToolContext {
        let order = GetOrderRow {
            id: OrderId(7),
            status,
            total: rust_decimal::Decimal::ZERO,
            lines: Vec::new(),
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
                Err(NOT_PAID)
            );
        }
    }

    #[tokio::test]
    async fn an_unknown_order_is_not_found() {
        assert_eq!(
            require_refundable(OrderId(8), &with_order(OrderStatus::Paid)).await,
            Err(NOT_FOUND)
        );
    }
}
