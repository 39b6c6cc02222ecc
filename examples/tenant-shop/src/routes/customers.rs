//! Adding a customer, and a PATCH that changes, clears or leaves each field.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use rust_decimal::Decimal;
use serde::{Deserialize, Deserializer};
use uuid::Uuid;

use super::{Failure, Reply, Shop};
use crate::domain::CustomerId;
use crate::tools::{
    ADD_CUSTOMER, AddCustomerErrorCode, Customer, UpdateCustomer, UpdateCustomerErrorCode,
};

#[derive(Deserialize)]
pub struct NewCustomer {
    email: String,
    credit: Decimal,
}

pub async fn add(
    State(shop): State<Shop>,
    Path(tenant): Path<String>,
    Json(new): Json<NewCustomer>,
) -> Reply<Json<Customer>> {
    let cx = shop.context(tenant);
    let call = ADD_CUSTOMER().email(new.email).credit(new.credit);
    match call.call(&cx).await {
        Ok(customer) => Ok(Json(customer)),
        Err(error) => Err(match AddCustomerErrorCode::of(&error) {
            Some(AddCustomerErrorCode::EmailTaken) => EMAIL_TAKEN,
            None => error.into(),
        }),
    }
}

const EMAIL_TAKEN: Failure = Failure(StatusCode::CONFLICT, "email_taken");

#[derive(Deserialize)]
pub struct Changes {
    email: Option<String>,
    /// `None` leaves the number, and `Some(None)` clears it.
    #[serde(default, deserialize_with = "given")]
    phone: Option<Option<String>>,
}

/// By itself, serde reads `null` and a missing field alike.
fn given<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Option<String>>, D::Error> {
    Option::deserialize(field).map(Some)
}

pub async fn update(
    State(shop): State<Shop>,
    Path((tenant, id)): Path<(String, Uuid)>,
    Json(changes): Json<Changes>,
) -> Reply<Json<Customer>> {
    let update = UpdateCustomer {
        id: CustomerId(id),
        email: changes.email,
        phone: changes.phone,
    };
    match update.call(&shop.context(tenant)).await {
        Ok(customer) => Ok(Json(customer)),
        Err(error) => Err(match UpdateCustomerErrorCode::of(&error) {
            Some(UpdateCustomerErrorCode::EmailTaken) => EMAIL_TAKEN,
            None => error.into(),
        }),
    }
}
