//! The HTTP interface. The tenant is in the path for brevity; a real shop takes it from the login.

mod customers;
mod orders;
mod refunds;

use axum::Router;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, patch, post};
use toolwright::{Error, ErrorKind, Registry, ToolContext, Violation};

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
        .route("/{tenant}/customers", post(customers::add))
        .route("/{tenant}/customers/{id}", patch(customers::update))
        .route("/{tenant}/orders", get(orders::search).post(orders::place))
        .route("/{tenant}/orders.jsonl", get(orders::export))
        .route("/{tenant}/orders/{id}", get(orders::one))
        .route("/{tenant}/orders/{id}/refund", post(refunds::refund))
        .route("/{tenant}/outbox", get(refunds::outbox))
        .with_state(shop)
}

type Reply<T> = Result<T, Failure>;

/// The status of a request that has failed, and a word that tells a client why.
#[derive(Debug, PartialEq)]
struct Failure(StatusCode, &'static str);

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0, self.1).into_response()
    }
}

const NOT_FOUND: Failure = Failure(StatusCode::NOT_FOUND, "not_found");

/// What any tool's error becomes, unless its route has matched the error's code.
impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match (error.violation(), error.kind()) {
            (Some(Violation::Check), _) | (_, ErrorKind::InvalidArguments) => {
                return Self(StatusCode::UNPROCESSABLE_ENTITY, "invalid_arguments");
            }
            (_, ErrorKind::NotFound) => StatusCode::NOT_FOUND,
            (_, ErrorKind::Denied) => StatusCode::FORBIDDEN,
            (_, ErrorKind::Unavailable) => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self(status, error.kind().as_str())
    }
}

impl From<sqlx::Error> for Failure {
    fn from(_: sqlx::Error) -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, "unavailable")
    }
}
