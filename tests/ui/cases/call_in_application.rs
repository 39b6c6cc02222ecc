use toolwright::sqlx_0_9::sqlx::PgConnection;
use toolwright::{Registry, ToolContext};
use toolwright_ui_tests::tools::{GET_ORDER, GetOrder};
use toolwright_ui_tests::{CustomerId, OrderId};

async fn another_id(cx: &ToolContext) {
    let _ = GET_ORDER().id(CustomerId(1)).call(cx).await;
}

async fn another_database(connection: &mut PgConnection, cx: &ToolContext) {
    let _ = GET_ORDER().id(OrderId(1)).call_in(connection, cx).await;
}

fn another_result(registry: &Registry) {
    registry.mock(GET_ORDER, |_: GetOrder| Ok(7));
}

fn main() {}
