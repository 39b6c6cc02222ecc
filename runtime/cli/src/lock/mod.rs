//! `toolwright tools lock`.

mod access;
pub mod connection;
mod mysql;
mod postgres;
pub mod recorder;
mod remote;
mod store;

use std::collections::BTreeSet;
use std::sync::Arc;

use toolwright_check::Input;
use toolwright_check::lock::{COMMAND, LockFile};
use toolwright_plan::Resources;

use self::recorder::{Recorder, Versions};
use crate::failure::{Failure, Outcome};
use crate::output::{self, ReportFormat, counted};
use crate::sources::FileSources;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    sources: FileSources,

    /// Write nothing, and fail if a lock file differs from what the servers now say
    #[arg(long)]
    check: bool,

    /// How to print the diagnostics
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: ReportFormat,
}

pub async fn run(args: &Args) -> Outcome {
    let (input, compares) = (args.sources.merged().input(), args.check);
    let (checked, mut files) = off_the_executor(move || {
        let recorder = Arc::new(Recorder::new(compares));
        (toolwright_check::check(&Input { locker: Some(recorder.clone()), ..input }), recorder.finish())
    })
    .await;
    output::report(&checked.report, args.format)?;
    if files.is_empty() {
        return Err(Failure::fault(
            "there is nothing to lock: no tool uses a resource that has `lock: toolwright.lock`",
        ));
    }
    let resources = checked.bundle.ok_or(Failure::Reported)?.resources;
    files.iter_mut().for_each(|file| keep_unasked(file, &resources));
    files.iter().try_for_each(if args.check { compare } else { write })
}

/// Runs work that waits for servers.
pub async fn off_the_executor<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work)
        .await
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic.into_panic()))
}

/// A resource that these tools do not use may serve another tools file.
fn keep_unasked(Versions { old, new, .. }: &mut Versions, resources: &Resources) {
    for (name, locked) in old.datasources.iter().filter(|(name, _)| resources.datasources.contains_key(*name))
    {
        let section = new.datasources.entry(name.clone()).or_insert_with(|| locked.clone());
        // Its `types` are asked about even then.
        if section.tools.is_empty() {
            section.tools.clone_from(&locked.tools);
        }
    }
    for (name, locked) in old.mcp_servers.iter().filter(|(name, _)| resources.mcp_servers.contains_key(*name))
    {
        new.mcp_servers.entry(name.clone()).or_insert_with(|| locked.clone());
    }
}

/// Each tool that `file` records, after its resource.
fn tools(file: &LockFile) -> BTreeSet<(&String, &String)> {
    let sql =
        file.datasources.iter().flat_map(|(name, locked)| locked.tools.keys().map(move |tool| (name, tool)));
    let mcp = file.mcp_servers.iter().flat_map(|(name, tools)| tools.keys().map(move |tool| (name, tool)));
    sql.chain(mcp).collect()
}

/// Finds what is left once each statement was compared in its place.
fn compare(Versions { path, old, new }: &Versions) -> Outcome {
    let drift = match tools(old).difference(&tools(new)).next() {
        Some((resource, tool)) => format!("it has `{tool}` of `{resource}`, which no tool uses"),
        None if old.mcp_servers != new.mcp_servers => "an MCP server's tools have changed".to_owned(),
        None => {
            output::note(format_args!("`{}` is up to date", path.display()));
            return Ok(());
        }
    };
    Err(Failure::fault(format_args!("`{}` is out of date: {drift}; run `{COMMAND}`", path.display())))
}

fn write(Versions { path, new, .. }: &Versions) -> Outcome {
    let shown = path.display();
    let old =
        store::read(path).map_err(|why| Failure::fault(format_args!("cannot read `{shown}`: {why}")))?;
    let text = new.text();
    if old == text {
        output::note(format_args!("`{shown}` is up to date"));
    } else if LockFile::may_replace(&old) {
        store::replace(path, &text)
            .map_err(|why| Failure::fault(format_args!("cannot write `{shown}`: {why}")))?;
        output::note(format_args!("wrote `{shown}`: {}", counted(tools(new).len(), "tool")));
    } else {
        return Err(Failure::fault(format_args!(
            "`{shown}` is no lock file of this version of toolwright, so it was left alone; \
             upgrade toolwright, name another file under `lock`, or remove this one"
        )));
    }
    Ok(())
}
