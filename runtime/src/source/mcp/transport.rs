//! Both ways to a remote server as one type, since rmcp's whole client is compiled anew for each type of transport.

use futures_util::TryFutureExt;
use futures_util::future::Either;
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::streamable_http_client::StreamableHttpError;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess, Transport};

pub(super) enum ToServer {
    Http(StreamableHttpClientTransport<reqwest::Client>),
    Program(Box<TokioChildProcess>),
}

/// rmcp looks for a refused credential among an error's sources.
#[derive(Debug)]
pub(super) enum Fault {
    Http(StreamableHttpError<reqwest::Error>),
    Program(std::io::Error),
}

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Http(error) => error.fmt(f),
            Self::Program(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for Fault {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::Http(error) => Some(error),
            Self::Program(error) => Some(error),
        }
    }
}

impl Transport<RoleClient> for ToServer {
    type Error = Fault;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Fault>> + Send + 'static {
        match self {
            Self::Http(http) => Either::Left(http.send(message).map_err(Fault::Http)),
            Self::Program(program) => Either::Right(program.send(message).map_err(Fault::Program)),
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        match self {
            Self::Http(http) => http.receive().await,
            Self::Program(program) => program.receive().await,
        }
    }

    async fn close(&mut self) -> Result<(), Fault> {
        match self {
            Self::Http(http) => http.close().await.map_err(Fault::Http),
            Self::Program(program) => program.close().await.map_err(Fault::Program),
        }
    }
}
