//! MCP: the server on both transports, its guards, plugins, and the client.

mod approvals;
mod audit;
mod confirm;
mod declared;
mod flow_models;
mod guards;
mod guest;
mod http;
mod identity_providers;
mod import;
mod many_tools;
mod oauth;
mod official;
mod one_way;
mod peer;
mod plugins;
mod query;
mod rate_limits;
mod replicas;
mod results;
mod schemas;
mod slow_clients;
mod stdio;
mod telemetry;
mod watch;
