//! The session with one remote server, opened when it is needed and again after it has ended.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use reqwest::header::{HeaderName, HeaderValue};
use rmcp::RoleClient;
use rmcp::model::{
    CallToolRequestParams, ClientCapabilities, ClientConfig, Implementation,
    PaginatedRequestParams, ProtocolVersion,
};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use serde_json::{Value, json};
use tokio::process::Command;
use tokio::sync::Mutex;
use toolwright_plan::remote::{CLOSED_KEY, SCOPES_KEY, UNCUT_KEY};
use toolwright_plan::{McpServer, Template};

use super::transport::ToServer;
use super::{Remote, fault, outcome};
use crate::client::{self, Credentials, Peer};
use crate::core::claims::{STATE_KEY_VARIABLE, TOKEN_VARIABLE};
use crate::value::json_size;
use crate::{ErrorKind, Limits, Result, ToolContext};

const MAX_PAGES: usize = 10_000;

type Session = RunningService<RoleClient, ClientConfig>;

pub(crate) struct Connection {
    pub(super) remote: Remote,
    peer: Peer,
    credentials: Credentials,
    session: Arc<Mutex<Option<Arc<Session>>>>,
}

impl Connection {
    pub(crate) fn new(remote: Remote) -> Self {
        Self {
            peer: fault::peer(&remote),
            credentials: fault::credentials(&remote),
            remote,
            session: Arc::default(),
        }
    }

    /// The definitions of all the server's tools.
    pub(crate) async fn list(self: &Arc<Self>) -> Result<Vec<Value>> {
        let limit = self.remote.start_timeout;
        tokio::time::timeout(limit, async { self.pages(&*self.session().await?).await })
            .await
            .unwrap_or_else(|_| {
                Err(self.peer.error(
                    ErrorKind::Timeout,
                    format_args!("did not list its tools within {limit:?}"),
                ))
            })
    }

    async fn pages(&self, session: &Session) -> Result<Vec<Value>> {
        let (mut tools, mut bytes, mut cursors, mut cursor) = (Vec::new(), 0, HashSet::new(), None);
        loop {
            // An empty cursor is a cursor. But some servers mean the end by it, and then fail or start over.
            let is_doubtful = cursor.as_deref() == Some("");
            let page = match session
                .list_tools(Some(PaginatedRequestParams::default().with_cursor(cursor)))
                .await
            {
                Err(rmcp::ServiceError::McpError(_)) if is_doubtful => return Ok(tools),
                page => page.map_err(|error| fault::of_request(&self.peer, error))?,
            };
            let listed: Vec<_> = page.tools.iter().map(|tool| json!(tool)).collect();
            if is_doubtful && listed.first().is_none_or(|first| tools.contains(first)) {
                return Ok(tools);
            }
            tools.extend(listed.into_iter().inspect(|tool| bytes += json_size(tool)));
            let Some(next) = page.next_cursor else {
                return Ok(tools);
            };
            bytes += next.len();
            let is_new = cursors.insert(next.clone()) || next.is_empty();
            if !is_new || cursors.len() >= MAX_PAGES || bytes > self.remote.max_bytes {
                let what = format_args!(
                    "has a list of tools that does not end ({} pages so far)",
                    cursors.len()
                );
                return Err(self.peer.error(ErrorKind::Failed, what));
            }
            cursor = Some(next);
        }
    }

    /// Dropping the future tells the server to cancel the call. A call is sent again only when the server asks for that.
    pub(super) async fn call(
        self: &Arc<Self>,
        tool: &str,
        arguments: Value,
        whole: bool,
        cx: &ToolContext,
        limits: &Limits,
    ) -> Result<Value> {
        let Value::Object(arguments) = arguments else {
            unreachable!("checked arguments are an object")
        };
        let mut request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        // The result may go to a program, so another toolwright must not cut it for a model.
        let meta = request.meta.get_or_insert_default();
        meta.insert(UNCUT_KEY.to_owned(), true.into());
        if matches!(self.remote.server, McpServer::Command { .. }) && cx.guards_typed_calls() {
            describe_caller(&mut request, cx);
        }
        let session = self.session().await?;
        let result = match session.call_tool(request).await {
            Ok(result) => result,
            Err(error) => {
                // The session may take a moment longer to show that it has ended.
                if matches!(error, rmcp::ServiceError::TransportClosed) {
                    self.session
                        .lock()
                        .await
                        .take_if(|current| Arc::ptr_eq(current, &session));
                }
                return Err(fault::of_request(&self.peer, error));
            }
        };
        let mut value = outcome::of(result, whole, &self.peer)?;
        self.credentials.blank_json(&mut value);
        if json_size(&value) > limits.result_bytes {
            Err(self.peer.size_error(limits.result_bytes))
        } else {
            Ok(value)
        }
    }

    async fn session(self: &Arc<Self>) -> Result<Arc<Session>> {
        let mut current = self.session.clone().lock_owned().await;
        if let Some(session) = current
            .as_ref()
            .filter(|session| !session.peer().is_transport_closed())
        {
            return Ok(session.clone());
        }
        *current = None;
        // The start outlives the call that asked for it, or a server that starts more slowly than
        // its tools' time limit could never be called.
        let (this, limit) = (self.clone(), self.remote.start_timeout);
        let starting = tokio::spawn(async move {
            let late = |_| {
                this.peer.error(
                    ErrorKind::Timeout,
                    format_args!("did not start within {limit:?}"),
                )
            };
            let session = tokio::time::timeout(limit, this.open())
                .await
                .map_err(late)??;
            Ok(current.insert(Arc::new(session)).clone())
        });
        starting.await.map_err(|why| {
            self.peer
                .error(ErrorKind::Failed, format_args!("was not started: {why}"))
        })?
    }

    /// `initialize` comes first, since some older servers die of, or ignore, the newer opening.
    async fn open(&self) -> Result<Session> {
        let refusal = match self.handshake(ClientLifecycleMode::Initialize).await? {
            Ok(session) => return Ok(session),
            Err(refusal) => refusal,
        };
        if matches!(refusal, ClientInitializeError::JsonRpcError(_)) {
            let preferred_versions = vec![ProtocolVersion::LATEST];
            if let Ok(session) = self
                .handshake(ClientLifecycleMode::Discover { preferred_versions })
                .await?
            {
                // rmcp learns from the list which arguments go into `Mcp-Param-*` headers.
                if matches!(self.remote.server, McpServer::Http { .. }) {
                    self.pages(&session).await?;
                }
                return Ok(session);
            }
        }
        Err(fault::of_handshake(&self.peer, refusal))
    }

    async fn handshake(
        &self,
        mode: ClientLifecycleMode,
    ) -> Result<Result<Session, ClientInitializeError>> {
        if let Some(setting) = self.remote.misplaced {
            return Err(self.peer.error(
                ErrorKind::InvalidArguments,
                format_args!("takes no `{setting}`"),
            ));
        }
        let us = Implementation::new("toolwright", env!("CARGO_PKG_VERSION"));
        let mut config = ClientConfig::new(ClientCapabilities::default(), us);
        if matches!(mode, ClientLifecycleMode::Initialize) {
            config = config.with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE);
        }
        Ok(config.serve_with_lifecycle(self.transport()?, mode).await)
    }

    fn transport(&self) -> Result<ToServer> {
        Ok(match &self.remote.server {
            McpServer::Http { url, headers } => {
                ToServer::Http(StreamableHttpClientTransport::with_client(
                    client::shared()?,
                    self.http(url, headers)?,
                ))
            }
            McpServer::Command {
                command,
                args,
                env,
                base,
            } => {
                let program = std::path::PathBuf::from(command.resolve()?);
                // Windows looks only for `.exe`, and `npx` is `npx.cmd`.
                #[cfg(windows)]
                let program = which::which(&program).unwrap_or(program);
                let mut command = Command::new(program);
                command
                    .env_remove(TOKEN_VARIABLE)
                    .env_remove(STATE_KEY_VARIABLE);
                for arg in args {
                    command.arg(arg.resolve()?);
                }
                for (name, value) in env {
                    command.env(name, value.resolve()?);
                }
                if let Some(base) = base.as_ref().filter(|base| !base.as_os_str().is_empty()) {
                    command.current_dir(base);
                }
                let child = TokioChildProcess::builder(command)
                    .max_line_length(self.remote.max_bytes)
                    .spawn();
                let unstarted = |why| {
                    self.peer.error(
                        ErrorKind::Unavailable,
                        format_args!("cannot be started: {why}"),
                    )
                };
                ToServer::Program(Box::new(child.map_err(unstarted)?.0))
            }
        })
    }

    fn http(
        &self,
        url: &Template,
        headers: &[(String, Template)],
    ) -> Result<StreamableHttpClientTransportConfig> {
        let mut custom = HashMap::new();
        for (name, value) in headers {
            let header = HeaderName::try_from(name)
                .ok()
                .zip(HeaderValue::try_from(value.resolve()?).ok());
            let Some((name, mut value)) = header else {
                let what = format_args!(
                    "cannot be sent the header {name:?}, which holds a forbidden character"
                );
                return Err(self.peer.error(ErrorKind::InvalidArguments, what));
            };
            value.set_sensitive(true);
            custom.insert(name, value);
        }
        let mut config =
            StreamableHttpClientTransportConfig::with_uri(url.resolve()?).custom_headers(custom);
        config.max_json_response_size = self.remote.max_bytes;
        config.max_sse_event_size = self.remote.max_bytes;
        config.max_concurrent_requests = 256;
        Ok(config)
    }
}

/// Tells a program what the caller may do. On stdio a toolwright would else give it every scope and every tool.
fn describe_caller(request: &mut CallToolRequestParams, cx: &ToolContext) {
    if let Some(scopes) = cx.granted_scopes() {
        request
            .meta
            .get_or_insert_default()
            .insert(SCOPES_KEY.to_owned(), json!(scopes));
    }
    let mut closed = cx.of_caller().registry().closed_to(cx);
    // The caller has passed one entry of the tool that is called, though there may be others.
    closed.retain(|name| *name != request.name);
    if !closed.is_empty() {
        request
            .meta
            .get_or_insert_default()
            .insert(CLOSED_KEY.to_owned(), json!(closed));
    }
}
