//! `toolwright mcp`.

use futures_util::future::try_join_all;
use toolwright::__private::with_plugins;
use toolwright::mcp::{Remote, Server};
use toolwright::{Registry, Toolkit};

use crate::failure::{Failure, Outcome};
use crate::http_options::HttpFlags;
use crate::signals::until_signal;
use crate::sources::{self, Sources};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    sources: Sources,

    /// Serve HTTP at this address (HOST:PORT, or a port on 127.0.0.1) in place of stdio
    #[arg(long, value_name = "ADDR")]
    http: Option<String>,

    /// Serve, and let workflows reach, only the tools with this tag; may be repeated
    #[arg(long, value_name = "TAG")]
    tag: Vec<String>,

    /// A program, with its arguments, that serves MCP on stdio and whose tools join these; may be repeated
    #[arg(long, value_name = "COMMAND", value_parser = command)]
    plugin: Vec<Remote>,

    /// Leave out the flow_* tools, with which clients write and run workflows
    #[arg(long)]
    no_flows: bool,

    #[command(flatten)]
    flags: HttpFlags,
}

/// Splits a command as a shell does, but expands nothing.
fn command(text: &str) -> Result<Remote, &'static str> {
    let words = shlex::split(text).ok_or("a quote is not closed")?;
    let (program, args) = words.split_first().ok_or("the command is empty")?;
    Ok(Remote::command(program, args))
}

pub async fn run(args: &Args, registry: &Registry) -> Outcome {
    let plugins = try_join_all(args.plugin.iter().cloned().map(Toolkit::from_mcp)).await?;
    sources::load(&args.sources.input_beside(registry, plugins.is_empty()), registry)?;
    let all = with_plugins(registry, plugins);
    let server = Server::new(&all.view(tagged(all.toolkit(), &args.tag)?)).flows(!args.no_flows);
    match &args.http {
        Some(address) => Ok(server.serve_http(args.flags.bind(address, "/mcp").await?).await?),
        None => until_signal(async { Ok(server.serve_stdio().await?) }).await,
    }
}

fn tagged(toolkit: Toolkit, tags: &[String]) -> Outcome<Toolkit> {
    let tools = toolkit.tools();
    if let Some(tag) = tags.iter().find(|tag| !tools.iter().any(|tool| tool.tags().contains(tag))) {
        return Err(Failure::fault(format_args!("no tool has the tag `{tag}`")));
    }
    if tags.is_empty() {
        return Ok(toolkit);
    }
    let kept = tools.iter().filter(|tool| tags.iter().any(|tag| tool.tags().contains(tag)));
    let names: Vec<_> = kept.map(|tool| tool.name().to_owned()).collect();
    Ok(toolkit.include(names)?)
}
