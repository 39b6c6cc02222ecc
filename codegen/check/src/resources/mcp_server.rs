//! An entry of `mcp_servers`.

use toolwright_plan::McpServer;

use crate::input::template::{self, Braces};
use crate::input::tree::{Entry, Key, Shape, Table, Text};
use crate::input::web::{self, HeaderNames};
use crate::{Diagnostic, Report};

const TRANSPORTS: &[&str] = &[
    "stdio",
    "http",
    "streamable-http",
    "streamable_http",
    "sse",
    "websocket",
];

pub const KEYS: &[Key] = &[
    Key::optional(
        "url",
        Shape::Text,
        "The endpoint of a server that speaks streamable HTTP.",
    ),
    Key::optional(
        "headers",
        Shape::Map(&Shape::Text),
        "With `url`: sent with each request.",
    ),
    Key::optional("command", Shape::Text, "A program that serves on stdio."),
    Key::optional(
        "args",
        Shape::List(&Shape::Text),
        "With `command`: its arguments.",
    ),
    Key::optional(
        "env",
        Shape::Map(&Shape::Text),
        "With `command`: added to its environment.",
    ),
    Key::optional(
        "transport",
        Shape::Keyword(TRANSPORTS),
        "Not needed: `url` means `http`, and `command` means `stdio`.",
    ),
    Key::optional(
        "lock",
        Shape::Text,
        "The file in which `toolwright tools lock` records the server's tools.",
    ),
];

/// An MCP server as it was written.
#[derive(Clone, Debug)]
pub struct McpServerEntry {
    /// Its key in `mcp_servers`.
    pub name: Text,
    /// How it is reached.
    pub server: McpServer,
    /// `lock`.
    pub lock: Option<Text>,
}

impl McpServerEntry {
    pub(super) fn read(Entry { key, value }: &Entry, report: &mut Report) -> Option<Self> {
        let faults = report.faults();
        let table = value.table("an MCP server", &[KEYS], report)?;
        let lock = table
            .text("lock", report)
            .filter(|path| super::is_path(path, report));
        let server = match (table.key_span("url"), table.key_span("command")) {
            (Some(url), Some(command)) => {
                let fault = Diagnostic::error("an MCP server has `url` or `command`, not both");
                report.push(fault.at(command).also(url, "the other one"));
                None
            }
            (Some(_), None) => read_http(&table, report),
            (None, Some(_)) => read_command(&table, report),
            (None, None) => {
                if report.faults() == faults {
                    report.error(key.span(), "an MCP server needs `url` or `command`");
                }
                None
            }
        };
        check_transport(&table, report);
        Some(Self {
            name: key.clone(),
            server: server?,
            lock,
        })
        .filter(|_| report.faults() == faults)
    }
}

/// Other systems' files say what `url` or `command` already tells.
fn check_transport(table: &Table<'_>, report: &mut Report) {
    let Some(transport) = table.keyword("transport", report) else {
        return;
    };
    let fault = match (transport.value, table.key_span("command").is_some()) {
        ("stdio", true) => return,
        (_, true) => {
            Diagnostic::warning("`transport` has no effect, since a `command` is spoken to on stdio")
        }
        (other @ ("stdio" | "sse" | "websocket"), false) => Diagnostic::warning(format!(
            "a `url` is spoken to by streamable HTTP, not by `{other}`"
        ))
        .help("give the server's endpoint for that, which mostly ends in `/mcp`, and remove `transport`"),
        (_, false) => return,
    };
    report.push(fault.at(&transport.span));
}

fn refuse(table: &Table<'_>, keys: &[&str], owner: &str, report: &mut Report) {
    for at in keys.iter().filter_map(|key| table.key_span(key)) {
        report.error(
            at,
            format!("`{}` is for a server that has `{owner}`", at.text()),
        );
    }
}

fn read_http(table: &Table<'_>, report: &mut Report) -> Option<McpServer> {
    refuse(table, &["args", "env"], "command", report);
    let headers = HeaderNames::default().read(
        table.entries("headers", report),
        Braces::Text,
        &mut |_, _, _| 0,
        report,
    );
    Some(McpServer::Http {
        url: web::fixed_url(&table.text("url", report)?, report)?,
        headers,
    })
}

fn read_command(table: &Table<'_>, report: &mut Report) -> Option<McpServer> {
    refuse(table, &["headers"], "url", report);
    let args = table.items("args", report).iter();
    let args = args
        .filter_map(|arg| template::variables(&arg.text("args", report)?, report))
        .collect();
    let env = super::settings(table.entries("env", report), report);
    let command = template::setting(&table.text("command", report)?, report)?;
    let base = std::path::absolute(table.span.source().folder().join(".")).ok();
    Some(McpServer::Command {
        command,
        args,
        env,
        base,
    })
}
