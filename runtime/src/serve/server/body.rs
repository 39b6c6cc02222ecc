//! Reads a request's body, within limits on its size and its time.

use std::time::Duration;

use axum::body::{Body, BodyDataStream, HttpBody};
use axum::http::StatusCode;
use futures_util::StreamExt;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;

use super::refusal::HttpRefusal;
use crate::serve::intake::Intake;

/// The time that a client has to send its body.
const BODY_TIME: Duration = Duration::from_secs(30);
/// How long the rest of a refused request's body is read.
const DISCARD_TIME: Duration = Duration::from_secs(2);

pub(super) struct BodyReader {
    chunks: BodyDataStream,
    /// The `Content-Length`, or 0 without one.
    announced: u64,
    /// The body's room in the intake, which lasts until this reader is dropped.
    room: Option<OwnedSemaphorePermit>,
}

impl BodyReader {
    pub fn new(body: Body) -> Self {
        Self {
            announced: body.size_hint().lower(),
            chunks: body.into_data_stream(),
            room: None,
        }
    }

    /// Waits for room in `intake`, and reads a body of up to `limit` bytes.
    pub async fn read(&mut self, limit: usize, intake: &Intake) -> Result<Vec<u8>, HttpRefusal> {
        match usize::try_from(self.announced) {
            Ok(announced) if announced <= limit => self.room = intake.admit(announced).await,
            _ => return Err(too_large(limit)),
        }
        match timeout(BODY_TIME, self.read_chunks(limit, intake)).await {
            Ok(read) => read,
            Err(_) => Err(HttpRefusal::new(
                StatusCode::REQUEST_TIMEOUT,
                format!("the body took longer than {BODY_TIME:?}"),
            )),
        }
    }

    async fn read_chunks(&mut self, limit: usize, intake: &Intake) -> Result<Vec<u8>, HttpRefusal> {
        let mut bytes = Vec::new();
        while let Some(chunk) = self.chunks.next().await {
            let Ok(chunk) = chunk else {
                return Err(HttpRefusal::new(
                    StatusCode::BAD_REQUEST,
                    "the body broke off",
                ));
            };
            if bytes.len() + chunk.len() > limit {
                return Err(too_large(limit));
            }
            bytes.extend_from_slice(&chunk);
            // A body that announced no length may go on to the limit, so it needs room for that.
            if self.room.is_none() && bytes.len() > Intake::SMALL {
                self.room = intake.admit(limit).await;
            }
        }
        Ok(bytes)
    }

    /// Reads and drops the rest. Otherwise a client that is still writing would see a reset, and not why it was refused.
    pub async fn discard(mut self) {
        self.room = None;
        let rest = async { while let Some(Ok(_)) = self.chunks.next().await {} };
        let _ = timeout(DISCARD_TIME, rest).await;
    }
}

fn too_large(limit: usize) -> HttpRefusal {
    let message = format!("the request is over the limit of {limit} bytes");
    HttpRefusal::new(StatusCode::PAYLOAD_TOO_LARGE, message)
}
