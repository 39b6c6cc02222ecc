//! MCP: the server on both transports, its guards, plugins, and the client.

mod declared;
mod guards;
mod http;
mod import;
mod official;
mod peer;
mod plugins;
mod replicas;
mod slow_clients;
mod stdio;
