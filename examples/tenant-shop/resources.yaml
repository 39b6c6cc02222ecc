datasources:
  shop:
    url: ${DATABASE_URL:-postgres://localhost/shop}
    schema: migrations
    lock: toolwright.lock
    settings:
      app.tenant: { from: baggage.tenant }
      role: shop_app
    types:
      uuid: uuid::Uuid
      numeric: rust_decimal::Decimal
      timestamptz: chrono::DateTime<chrono::Utc>
      order_status: OrderStatus
      orders.id: crate::domain::OrderId
      customers.id: crate::domain::CustomerId
