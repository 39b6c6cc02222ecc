//! `toolwright mcp`.

use futures_util::future::try_join_all;
use toolwright::__private::{Watched, reloading, with_plugins, with_stdio_grace};
use toolwright::mcp::{Remote, Server};
use toolwright::{Registry, Toolkit};

use crate::audit::Auditing;
use crate::failure::{Failure, Outcome};
use crate::http_options::HttpFlags;
use crate::result_options::ResultOptions;
use crate::signals::until_signal_and;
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

    /// A chat model that the workflows which clients write may ask, on your key; may be repeated
    #[arg(long, value_name = "NAME", conflicts_with = "no_flows")]
    flow_model: Vec<String>,

    /// List only tool_search, tool_call and the flow_* tools, so that any number of tools fits a context
    #[arg(long)]
    search: bool,

    /// Load the files again when one changes, and tell the clients
    #[arg(long)]
    watch: bool,

    #[command(flatten)]
    results: ResultOptions,

    #[command(flatten)]
    auditing: Auditing,

    #[command(flatten)]
    temporal: crate::temporal::TemporalOptions,

    #[command(flatten)]
    flags: HttpFlags,
}

fn command(text: &str) -> Result<Remote, &'static str> {
    let words = split(text, cfg!(windows)).ok_or("a quote is not closed")?;
    let (program, args) = words.split_first().ok_or("the command is empty")?;
    Ok(Remote::command(program, args))
}

/// Splits a command as a shell does, but expands nothing. On Windows a backslash is a part of a path, and no escape.
fn split(text: &str, keeps_backslashes: bool) -> Option<Vec<String>> {
    if !keeps_backslashes {
        return shlex::split(text);
    }
    // No argument can hold a NUL, so that stands in.
    Some(
        shlex::split(&text.replace('\\', "\0"))?
            .iter()
            .map(|word| word.replace('\0', "\\"))
            .collect(),
    )
}

pub async fn run(args: &Args, registry: &Registry) -> Outcome {
    args.temporal.install(registry)?;
    let plugins = try_join_all(args.plugin.iter().cloned().map(Toolkit::from_mcp)).await?;
    let input = args.sources.input_beside(registry, plugins.is_empty());
    let mut watched = None;
    if args.watch {
        let loaded =
            Watched::load(input, registry).inspect_err(|faults| crate::output::note(faults));
        watched = Some(loaded.map_err(|_| Failure::Reported)?);
    } else {
        sources::load(&input, registry)?;
    }
    let (own, tags) = (registry.clone(), args.tag.clone());
    let arrange = move || {
        let all = with_plugins(&own, plugins.clone())?;
        sources::limit_sqlite_heap(&all);
        Ok(all.view(tagged(all.toolkit(), &tags)?))
    };
    let served = arrange()?;
    // Before the address is bound and announced.
    sources::vet(&served).await?;
    args.auditing.install(registry)?;
    let mut server = Server::new(&served)
        .flows(!args.no_flows)
        .search(args.search)
        .rows(args.results.rows());
    // Nothing but the server may keep the first tools, or their connections would stay open after a reload.
    drop(served);
    if let Some(bytes) = args.results.max_result_bytes {
        server = server.max_result_bytes(bytes);
    }
    for name in &args.flow_model {
        // A misspelt name is the operator's to hear of, and now.
        registry.model(name)?;
        server = server.flow_model(name);
    }
    if let Some(files) = watched {
        server = reloading(server, files, arrange);
    }
    match &args.http {
        Some(address) => Ok(server
            .serve_http(args.flags.bind(address, "/mcp").await?)
            .await?),
        None => {
            let (server, runs_have_ended) = with_stdio_grace(server, args.flags.grace());
            until_signal_and(async { Ok(server.serve_stdio().await?) }, runs_have_ended).await
        }
    }
}

fn tagged(toolkit: Toolkit, tags: &[String]) -> toolwright::Result<Toolkit> {
    let tools = toolkit.tools();
    if let Some(tag) = tags
        .iter()
        .find(|tag| !tools.iter().any(|tool| tool.tags().contains(tag)))
    {
        return Err(toolwright::Error::not_found(format_args!(
            "no tool has the tag `{tag}`"
        )));
    }
    if tags.is_empty() {
        return Ok(toolkit);
    }
    let kept = tools
        .iter()
        .filter(|tool| tags.iter().any(|tag| tool.tags().contains(tag)));
    let names: Vec<_> = kept.map(|tool| tool.name().to_owned()).collect();
    toolkit.include(names)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_path_of_windows_keeps_its_backslashes() {
        let words = super::split(r#"C:\tools\a.exe "C:\My Files\" 'x\y'"#, true).unwrap();
        assert_eq!(words, [r"C:\tools\a.exe", r"C:\My Files\", r"x\y"]);
    }
}
