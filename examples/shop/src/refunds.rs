//! Refunds through a provider that fails at random, and then holds the database against its books.

use std::error::Error;

use tokio::task::JoinSet;
use toolwright::{Registry, ToolContext};

use crate::{payments, tools};

/// The customer whose thousand orders are in db/seed.sql.
const WHOLESALER: i64 = 9;
const AT_ONCE: usize = 50;

pub async fn run(registry: &Registry, cx: &ToolContext) -> Result<(), Box<dyn Error>> {
    let books = payments::Shared::default();
    let provider = payments::start(books.clone()).await?;
    registry.register_addressing("payments", move |_: &str| provider);
    let orders = async || {
        tools::QUERY_ORDERS()
            .user_id(WHOLESALER)
            .limit(1000)
            .call(cx)
            .await
    };

    for some in orders().await?.chunks(AT_ONCE) {
        let mut runs = JoinSet::new();
        for (id, cx) in some.iter().map(|order| (order.id, cx.clone())) {
            runs.spawn(async move { tools::REFUND_ORDER().id(id).call(&cx).await });
        }
        runs.join_all()
            .await
            .into_iter()
            .collect::<Result<Vec<_>, _>>()?;
    }

    let orders = orders().await?;
    let books = books.lock().map_err(|_| "the provider has panicked")?;
    let payments = |id| books.paid.get(&id).map_or(0, |keys| keys.len());
    let refunded = orders
        .iter()
        .filter(|order| order.status == "refunded")
        .count();
    let wrong = orders
        .iter()
        .filter(|order| payments(order.id) != usize::from(order.status == "refunded"))
        .count();
    println!(
        "\n{refunded} of {} refunds were paid; the provider's books differ on {wrong}",
        orders.len()
    );
    Ok(())
}
