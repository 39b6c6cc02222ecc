//! The shop's own types. They know nothing of toolwright, which needs only `From` in both directions.

use uuid::Uuid;

/// The id of an order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OrderId(pub i64);

impl From<i64> for OrderId {
    fn from(id: i64) -> Self {
        Self(id)
    }
}

impl From<OrderId> for i64 {
    fn from(id: OrderId) -> Self {
        id.0
    }
}

/// The id of a customer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CustomerId(pub Uuid);

impl From<Uuid> for CustomerId {
    fn from(id: Uuid) -> Self {
        Self(id)
    }
}

impl From<CustomerId> for Uuid {
    fn from(id: CustomerId) -> Self {
        id.0
    }
}
