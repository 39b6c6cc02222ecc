//! rmcp's side of the connection, fed through a channel.

use std::io;
use std::sync::Arc;

use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::{RoleServer, ServiceExt};
use tokio::sync::{Notify, mpsc};

use super::Outbox;
use crate::core::task::erased;
use crate::serve::mcp::handler::Handler;

/// Ends, once it has answered what it was given, when it is dropped.
pub(super) struct Session {
    inbox: mpsc::Sender<ClientJsonRpcMessage>,
    answered: Arc<Notify>,
}

struct Channels {
    inbox: mpsc::Receiver<ClientJsonRpcMessage>,
    outbox: Outbox,
    answered: Arc<Notify>,
}

impl Session {
    pub(super) fn start(handler: Handler, outbox: Outbox) -> Self {
        let (sender, inbox) = mpsc::channel(1);
        let answered = Arc::new(Notify::new());
        let channels = Channels {
            inbox,
            outbox,
            answered: answered.clone(),
        };
        tokio::spawn(erased(async move {
            match handler.serve(channels).await {
                Ok(running) => drop(running.waiting().await),
                Err(error) => tracing::debug!("no session was opened: {error}"),
            }
        }));
        Self {
            inbox: sender,
            answered,
        }
    }

    pub(super) async fn tell(&self, message: ClientJsonRpcMessage) -> io::Result<()> {
        self.inbox
            .send(message)
            .await
            .map_err(|_| io::Error::other("the session has ended"))
    }

    /// Waits until the answer is on its way out, so that what follows `initialize` is answered after it.
    pub(super) async fn ask(&self, request: ClientJsonRpcMessage) -> io::Result<()> {
        let answered = self.answered.notified();
        self.tell(request).await?;
        tokio::select! { () = answered => {}, () = self.inbox.closed() => {} }
        Ok(())
    }
}

impl Transport<RoleServer> for Channels {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let (outbox, answered) = (self.outbox.clone(), self.answered.clone());
        async move {
            let mut line = serde_json::to_vec(&message)?;
            line.push(b'\n');
            let sent = outbox.send(line.into()).await;
            answered.notify_waiters();
            sent.map_err(|_| io::ErrorKind::BrokenPipe.into())
        }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.inbox.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
