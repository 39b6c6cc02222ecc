//! One call's hold on a connection. However the call ends, no statement is left running.

use std::sync::Arc;
use std::time::Duration;

use sqlx::pool::PoolConnection;
use tokio::task::JoinHandle;

use super::connect::{Connector, Idle};
use super::{Dialect, Session};
use crate::sql::Request;
use crate::sql::pool::Place;

pub(super) struct Lease<D: Dialect> {
    pub connector: Arc<Connector<D>>,
    pub request: Arc<Request>,
    pub held: Option<Held<D>>,
    pub session: Session,
    pub state: State,
    /// How long the connection had been in our pool, if it came from there.
    pub idle_for: Option<Duration>,
}

pub(super) enum Held<D: Dialect> {
    Own(D::Connection, Place),
    Borrowed(PoolConnection<D>),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum State {
    /// Another call can have the connection.
    Ready,
    /// It is dead, or may be in a transaction or in the middle of a message.
    Broken,
    /// The server may still be at work on the statement.
    Running,
}

impl<D: Dialect> Lease<D> {
    pub fn connection(&mut self) -> &mut D::Connection {
        match self.held.as_mut().expect("a lease holds its connection until it ends") {
            Held::Own(connection, _) => connection,
            Held::Borrowed(connection) => connection,
        }
    }

    /// Gives the connection back, or closes it, which rolls back. Returns the task that stops its statement.
    pub fn end(&mut self) -> Option<JoinHandle<()>> {
        let session = std::mem::take(&mut self.session);
        let place = match (self.held.take()?, self.state) {
            (Held::Own(connection, _place), State::Ready) => {
                self.connector.keep(Idle::new(connection, session));
                return None;
            }
            (Held::Borrowed(_), State::Ready) => return None,
            (Held::Own(_, place), _) => Some(place),
            (Held::Borrowed(connection), _) => {
                drop(connection.detach());
                None
            }
        };
        let runtime = tokio::runtime::Handle::try_current().ok().filter(|_| self.state == State::Running)?;
        let (connector, request) = (self.connector.clone(), self.request.clone());
        Some(runtime.spawn(async move {
            // Held until the statement has stopped, so that the pool's size bounds the server's work.
            let _place = place;
            if let Err(error) = connector.cancel(&session, &request).await {
                tracing::warn!("a statement could not be cancelled, and may still be running: {error}");
            }
        }))
    }
}

impl<D: Dialect> Drop for Lease<D> {
    fn drop(&mut self) {
        self.end();
    }
}
