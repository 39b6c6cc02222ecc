datasources:
  shop:
    url: "sqlite::memory:"
    schema: schema.sql
    types:
      orders.id: crate::OrderId
      customers.id: crate::CustomerId
