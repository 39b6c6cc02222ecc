//! Where Temporal is, and the connection to it.

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use temporalio_client::errors::ClientConnectError;
use temporalio_client::{Client, ClientOptions, Connection, ConnectionOptions, TlsOptions};
use temporalio_common::envconfig::{ClientConfigProfile, load_client_config_profile};
use tokio::sync::OnceCell;
use toolwright::__private::durable::{engine_of, set_engine};
use toolwright::{Error, Register, Registry, Result};

use crate::Worker;
use crate::engine::TemporalEngine;

const DEFAULT_QUEUE: &str = "toolwright";
const QUEUE_VARIABLE: &str = "TEMPORAL_TASK_QUEUE";
const CONNECT_TIME: Duration = Duration::from_secs(10);

/// A namespace of a Temporal service, and a task queue in it. It connects when it is first used. Clones are cheap.
///
/// [`Registry::register`] makes it the place where that registry's durable workflows run.
#[derive(Clone)]
pub struct Temporal {
    service: Arc<Service>,
    pub(crate) task_queue: String,
}

struct Service {
    options: ConnectionOptions,
    namespace: String,
    client: OnceCell<Client>,
}

impl Temporal {
    /// The service at `address`, such as `127.0.0.1:7233`. All other settings are as for [`from_env`](Self::from_env).
    pub fn at(address: &str) -> Result<Self> {
        let mut profile = profile()?;
        profile.address = Some(address.to_owned());
        Self::of(profile)
    }

    /// The service that Temporal's own variables or its `temporal.toml` name, or `None` if they give no address.
    ///
    /// Those are `TEMPORAL_ADDRESS`, `TEMPORAL_NAMESPACE`, `TEMPORAL_API_KEY`, `TEMPORAL_TLS` and its kin. The task queue
    /// is `TEMPORAL_TASK_QUEUE`, or else `toolwright`.
    pub fn from_env() -> Result<Option<Self>> {
        let profile = profile()?;
        if profile.address.as_deref().unwrap_or_default().is_empty() {
            return Ok(None);
        }
        Self::of(profile).map(Some)
    }

    /// The one that was registered in `registry`.
    pub fn of_registry(registry: &Registry) -> Option<Self> {
        let engine: Arc<dyn Any> = engine_of(registry)?;
        Some(engine.downcast_ref::<TemporalEngine>()?.0.clone())
    }

    fn of(mut profile: ClientConfigProfile) -> Result<Self> {
        // A key from a file often ends in a line break, and the client leaves out a key that no header can hold.
        profile.api_key = profile
            .api_key
            .map(|key| key.trim().to_owned())
            .filter(|key| !key.is_empty());
        if profile
            .api_key
            .as_ref()
            .is_some_and(|key| !key.bytes().all(|byte| byte.is_ascii_graphic()))
        {
            return Err(wrong_settings(
                "the API key has a character that cannot be sent",
            ));
        }
        let namespace = profile.namespace.clone().filter(|name| !name.is_empty());
        let mut options = ConnectionOptions::try_from(profile).map_err(wrong_settings)?;
        if !matches!(options.target.scheme(), "http" | "https")
            || options.target.port_or_known_default().is_none()
        {
            return Err(wrong_settings("the address must be HOST:PORT"));
        }
        if options.target.scheme() == "https" {
            options.tls_options.get_or_insert_with(TlsOptions::default);
        } else if options.tls_options.is_some() {
            // The client would connect in the clear, and send the API key so.
            return Err(wrong_settings(
                "the address has `http://`, but TLS or an API key is set; leave the scheme out",
            ));
        }
        options.connect_timeout = Some(CONNECT_TIME);
        options.identity = format!("toolwright {}", std::process::id());
        let task_queue = std::env::var(QUEUE_VARIABLE)
            .ok()
            .filter(|name| !name.is_empty());
        Ok(Self {
            service: Arc::new(Service {
                options,
                namespace: namespace.unwrap_or_else(|| "default".to_owned()),
                client: OnceCell::new(),
            }),
            task_queue: task_queue.unwrap_or_else(|| DEFAULT_QUEUE.to_owned()),
        })
    }

    /// Uses this task queue. Applications that share a namespace need one each, since any worker of a queue gets any node.
    #[must_use]
    pub fn task_queue(self, name: impl Into<String>) -> Self {
        Self {
            task_queue: name.into(),
            ..self
        }
    }

    /// A worker for its task queue, with the tools, nodes, hooks and limits of `registry`.
    pub fn worker(&self, registry: &Registry) -> Worker {
        Worker::new(self.clone(), registry.clone())
    }

    /// The connection that all clones share.
    pub(crate) async fn client(&self) -> Result<&Client> {
        self.service.client.get_or_try_init(|| self.connect()).await
    }

    /// A new connection, which lives on the runtime that makes it.
    pub(crate) async fn connect(&self) -> Result<Client> {
        let connecting = Connection::connect(self.service.options.clone());
        let connection = match tokio::time::timeout(CONNECT_TIME, connecting).await {
            Ok(Ok(connection)) => connection,
            // That error would show the header's value.
            Ok(Err(ClientConnectError::InvalidHeaders(_))) => {
                return Err(wrong_settings("a header cannot be sent as it is"));
            }
            Ok(Err(ClientConnectError::SystemInfoCallError(status))) => {
                return Err(self.refusal(&status));
            }
            Ok(Err(fault)) => return Err(self.unreachable(innermost(&fault))),
            Err(_) => {
                return Err(self.unreachable(format_args!("no answer came in {CONNECT_TIME:?}")));
            }
        };
        Client::new(
            connection,
            ClientOptions::new(&self.service.namespace).build(),
        )
        .map_err(wrong_settings)
    }

    /// The host and the port, without any password that the address has.
    fn address(&self) -> String {
        let target = &self.service.options.target;
        format!(
            "{}:{}",
            target.host_str().unwrap_or_default(),
            target.port_or_known_default().unwrap_or_default()
        )
    }

    fn unreachable(&self, why: impl fmt::Display) -> Error {
        Error::unavailable(format_args!(
            "cannot reach Temporal at {}: {why}",
            self.address()
        ))
    }

    /// The error for a request that has failed.
    pub(crate) fn refusal(&self, status: &temporalio_client::tonic::Status) -> Error {
        use temporalio_client::tonic::Code;

        let message = format!(
            "Temporal at {} has refused: {}",
            self.address(),
            status.message()
        );
        match status.code() {
            Code::Unauthenticated | Code::PermissionDenied => Error::denied(message),
            Code::InvalidArgument
            | Code::NotFound
            | Code::FailedPrecondition
            | Code::Unimplemented => Error::failed(message),
            Code::ResourceExhausted => Error::unavailable(message),
            _ => match std::error::Error::source(status) {
                Some(cause) => self.unreachable(innermost(cause)),
                None => self.unreachable(status.message()),
            },
        }
    }
}

fn profile() -> Result<ClientConfigProfile> {
    load_client_config_profile(Default::default(), None).map_err(|fault| {
        // The later lines quote the file, which may have a key in it.
        wrong_settings(fault.to_string().lines().next().unwrap_or_default())
    })
}

fn wrong_settings(why: impl fmt::Display) -> Error {
    Error::invalid_arguments(format_args!("Temporal's settings are wrong: {why}"))
}

/// The errors around it say only "transport error".
pub(crate) fn innermost<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> &'a (dyn std::error::Error + 'static) {
    std::iter::successors(Some(error), |error| error.source())
        .last()
        .unwrap_or(error)
}

impl Register for Temporal {
    type Output = ();

    fn register_in(self, registry: &Registry) {
        set_engine(registry, Arc::new(TemporalEngine(self)));
    }
}

/// Such as "the task queue `toolwright` of the namespace `default` at 127.0.0.1:7233".
impl fmt::Display for Temporal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the task queue `{}` of the namespace `{}` at {}",
            self.task_queue,
            self.service.namespace,
            self.address()
        )
    }
}

impl fmt::Debug for Temporal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Temporal")
            .field("address", &self.address())
            .field("namespace", &self.service.namespace)
            .field("task_queue", &self.task_queue)
            .finish()
    }
}
