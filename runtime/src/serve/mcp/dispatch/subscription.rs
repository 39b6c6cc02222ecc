//! Tells clients that the list of tools has changed.

use futures_util::stream::BoxStream;
use futures_util::{StreamExt, future};
use rmcp::model::{ServerConfig, SubscriptionFilter, SubscriptionsListenResult};
use serde::Deserialize;
use serde_json::json;

use super::message::invalid;
use super::{ClientPeer, ClientRequest, DeferredAnswer, Dispatcher, Outgoing, Rejection};

const LIST_CHANGED: &str = "notifications/tools/list_changed";

#[derive(Deserialize)]
struct ListenParams {
    notifications: SubscriptionFilter,
}

impl Dispatcher {
    /// The notifications for a client that has sent `initialize`, until the server stops. `None` if the tools never change.
    pub fn session_notifications(&self) -> Option<BoxStream<'static, Outgoing>> {
        if !self.tools.can_change() {
            return None;
        }
        let notification = json!({"jsonrpc": "2.0", "method": LIST_CHANGED});
        let notifications = self
            .changes()
            .map(move |()| Outgoing::message(&notification));
        Some(notifications.boxed())
    }

    /// `subscriptions/listen`, by which a client with self-contained requests asks for notifications.
    /// The request is answered when the server stops.
    pub(super) fn listen(
        &self,
        request: &ClientRequest<'_>,
        peer: &ClientPeer<'_>,
        info: &ServerConfig,
    ) -> Result<DeferredAnswer, Rejection> {
        let asked: ListenParams = request.params_as()?;
        let Some(outbox) = peer.outbox.clone() else {
            return Err(invalid(
                "to listen, a client must accept a stream of messages",
            ));
        };
        let accepted = asked.notifications.supported_by(&info.capabilities);
        let wants_changes = accepted.tools_list_changed == Some(true);

        let id = request.id.clone();
        let meta = json!({"io.modelcontextprotocol/subscriptionId": id});
        let acknowledged = json!({
            "jsonrpc": "2.0",
            "method": "notifications/subscriptions/acknowledged",
            "params": {"_meta": meta, "notifications": accepted},
        });
        let changed = json!({"jsonrpc": "2.0", "method": LIST_CHANGED, "params": {"_meta": meta}});
        let mut result = SubscriptionsListenResult::complete(id.clone());
        result.meta.set_server_info(info.server_info.clone());

        let mut changes = self
            .changes()
            .filter(move |()| future::ready(wants_changes));
        Ok(Box::pin(async move {
            outbox.send(Outgoing::message(&acknowledged)).await.ok()?;
            while changes.next().await.is_some() {
                outbox.send(Outgoing::message(&changed)).await.ok()?;
            }
            Some(Outgoing::result(&id, &result))
        }))
    }

    /// Gives an item for each reload, from now until the server stops.
    fn changes(&self) -> BoxStream<'static, ()> {
        let closed = self.closing.clone().cancelled_owned();
        self.tools.changes().take_until(closed).boxed()
    }
}
