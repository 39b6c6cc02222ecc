//! The response to a request that the guard does not let in.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::json;

use crate::{Error, ErrorKind};

pub(super) struct HttpRefusal {
    status: StatusCode,
    message: String,
    /// The value of `WWW-Authenticate`.
    challenge: Option<String>,
}

impl HttpRefusal {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self {
            status,
            message: message.into(),
            challenge: None,
        }
    }

    pub fn unauthorized(message: &str, challenge: String) -> Self {
        Self {
            challenge: Some(challenge),
            ..Self::new(StatusCode::UNAUTHORIZED, message)
        }
    }
}

/// For an error of the application's function that makes the context.
impl From<Error> for HttpRefusal {
    fn from(error: Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Denied => StatusCode::FORBIDDEN,
            ErrorKind::InvalidArguments => StatusCode::BAD_REQUEST,
            ErrorKind::Unavailable | ErrorKind::Timeout => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, error.to_string())
    }
}

impl IntoResponse for HttpRefusal {
    fn into_response(self) -> Response {
        tracing::debug!("refused a request: {}", self.message);
        // OpenAI's clients find the message in this shape, and MCP's show the whole body.
        let body = Json(json!({"error": {"message": self.message}}));
        let mut response = (self.status, body).into_response();
        if let Some(challenge) = self.challenge {
            add_challenge(&mut response, challenge);
        }
        response
    }
}

pub(super) fn add_challenge(response: &mut Response, challenge: String) {
    if let Ok(challenge) = HeaderValue::try_from(challenge) {
        let headers = response.headers_mut();
        headers.insert(header::WWW_AUTHENTICATE, challenge);
    }
}
