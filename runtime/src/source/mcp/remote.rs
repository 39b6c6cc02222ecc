//! How a remote server is reached.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use toolwright_plan::{McpServer, Template};

/// An MCP server to import tools from, with [`Toolkit::from_mcp`](crate::Toolkit::from_mcp).
#[derive(Clone)]
pub struct Remote {
    /// Its key in `mcp_servers`, if it has one.
    pub(super) name: Option<String>,
    pub(super) server: McpServer,
    pub(super) timeout: Option<Duration>,
    pub(super) start_timeout: Duration,
    pub(super) max_bytes: usize,
    /// A setting that the other kind of server has, reported on connecting.
    pub(super) misplaced: Option<&'static str>,
}

impl Remote {
    /// A program that serves on standard input and output. No shell reads the arguments.
    ///
    /// It gets this process's standard error, and its environment except for `TOOLWRIGHT_TOKEN` and `TOOLWRIGHT_STATE_KEY`.
    pub fn command(
        program: impl Into<String>,
        args: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let (command, args) = (
            Template::text(program),
            args.into_iter().map(Template::text).collect(),
        );
        Self::new(McpServer::Command {
            command,
            args,
            env: Vec::new(),
            base: None,
        })
    }

    /// A server that speaks streamable HTTP at this URL.
    pub fn url(url: impl Into<String>) -> Self {
        Self::new(McpServer::Http {
            url: Template::text(url),
            headers: Vec::new(),
        })
    }

    pub(crate) fn declared(name: &str, server: McpServer) -> Self {
        Self {
            name: Some(name.to_owned()),
            ..Self::new(server)
        }
    }

    fn new(server: McpServer) -> Self {
        let start_timeout = Duration::from_secs(60);
        Self {
            name: None,
            server,
            timeout: None,
            start_timeout,
            max_bytes: 64 << 20,
            misplaced: None,
        }
    }

    /// Adds a variable to a program's environment.
    #[must_use]
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        match &mut self.server {
            McpServer::Command { env, .. } => env.push((name.into(), Template::text(value))),
            McpServer::Http { .. } => self.misplaced = Some("env"),
        }
        self
    }

    /// Sets the folder in which a program starts.
    #[must_use]
    pub fn current_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        match &mut self.server {
            McpServer::Command { base, .. } => *base = Some(folder.into()),
            McpServer::Http { .. } => self.misplaced = Some("current_dir"),
        }
        self
    }

    /// Adds a header, such as `Authorization`, to each request to a URL.
    #[must_use]
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        match &mut self.server {
            McpServer::Http { headers, .. } => headers.push((name.into(), Template::text(value))),
            McpServer::Command { .. } => self.misplaced = Some("header"),
        }
        self
    }

    /// The time for each call, in place of the registry's [`sql_timeout`](crate::Limits::sql_timeout).
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self {
            timeout: Some(timeout),
            ..self
        }
    }

    /// The time for starting the server and listing its tools: 60 seconds.
    #[must_use]
    pub fn start_timeout(self, start_timeout: Duration) -> Self {
        Self {
            start_timeout,
            ..self
        }
    }

    /// The size of one message from the server, and of its whole list of tools: 64 MiB. The
    /// registry's [`result_bytes`](crate::Limits::result_bytes) applies to the result inside.
    #[must_use]
    pub fn max_message_bytes(self, max_bytes: usize) -> Self {
        Self { max_bytes, ..self }
    }
}

/// Shows no argument, variable, header or URL, since any may hold a secret.
impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Remote").finish_non_exhaustive()
    }
}
