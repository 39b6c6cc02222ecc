//! `toolwright tools lock`.

pub mod connection;
mod mysql;
mod mysql_schema;
mod others;
mod postgres;
pub mod recorder;
mod remote;
pub mod scratch;
mod store;

use std::collections::BTreeSet;
use std::sync::Arc;

use toolwright_check::Input;
use toolwright_check::engine::lock::{COMMAND, LockFile};

use self::others::Unasked;
use self::recorder::{Purpose, Recorder, ToolColumn, Versions};
use self::scratch::ScratchOption;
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

    /// Stop keeping the options of columns that are never NULL, and list each field that changes
    #[arg(long, conflicts_with = "check")]
    upgrade: bool,

    /// Keep only the entries of the tools files that are given
    #[arg(long)]
    prune: bool,

    #[command(flatten)]
    scratch: ScratchOption,

    /// How to print the diagnostics
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: ReportFormat,
}

/// Drops the scratch databases, also when a signal drops the command.
pub struct Running(pub Arc<Recorder>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.scratch.drop_databases();
    }
}

pub async fn run(args: &Args) -> Outcome {
    args.scratch.guard(lock(args)).await
}

async fn lock(args: &Args) -> Outcome {
    let purpose = match (args.check, args.upgrade) {
        (true, _) => Purpose::Check,
        (_, true) => Purpose::Upgrade,
        _ => Purpose::Write,
    };
    let running = Running(Arc::new(Recorder::new(purpose, args.scratch.servers()?)));
    let (input, recorder) = (args.sources.merged().input(), running.0.clone());
    let resources_file = input.resources_path();
    let (checked, mut files) = off_the_executor(move || {
        (
            toolwright_check::check(&Input {
                locker: Some(recorder.clone()),
                ..input
            }),
            recorder.finish(),
        )
    })
    .await;
    output::report(&checked.report, args.format)?;
    if files.is_empty() {
        return Err(Failure::fault(
            "there is nothing to lock: no tool uses a resource that has `lock: toolwright.lock`",
        ));
    }
    checked.bundle.ok_or(Failure::Reported)?;
    let unasked: Vec<_> = files
        .iter_mut()
        .filter(|_| !args.prune)
        .map(others::keep)
        .collect();
    let is_first = files.iter().any(|file| !file.path.exists());
    files
        .iter()
        .try_for_each(if args.check { compare } else { write })?;
    if !args.check {
        unasked.iter().for_each(tell_of_unasked);
    }
    // Cargo cannot watch a file that does not exist, and would go on repeating its warning of that.
    if let Some(file) = resources_file
        .filter(|_| is_first)
        .and_then(|path| std::fs::File::open(path).ok())
    {
        let _ = file.set_modified(std::time::SystemTime::now());
    }
    tell_of_options(&running.0.needless_options(), purpose);
    Ok(())
}

fn tell_of_options(needless: &[ToolColumn], purpose: Purpose) {
    if purpose == Purpose::Upgrade {
        for (tool, column) in needless {
            output::note(format_args!("`{tool}`: `{column}` is no longer an option"));
        }
    } else if !needless.is_empty() {
        let kept = counted(needless.len(), "option");
        output::note(format_args!(
            "kept {kept} that can never be NULL; `{COMMAND} --upgrade` changes their fields' types"
        ));
    }
}

/// Runs work that waits for servers.
pub async fn off_the_executor<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work)
        .await
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic.into_panic()))
}

fn tell_of_unasked(
    Unasked {
        dropped,
        of_no_file,
    }: &Unasked,
) {
    for tool in dropped {
        output::note(format_args!("dropped {tool}"));
    }
    for tool in of_no_file {
        output::note(format_args!(
            "kept {tool}, whose tools file is not recorded: lock that file too or, if none has it, \
             give all your tools files and `--prune`"
        ));
    }
}

/// Each tool that `file` records, after its resource.
fn tools(file: &LockFile) -> BTreeSet<(&String, &String)> {
    let sql = file
        .datasources
        .iter()
        .flat_map(|(name, locked)| locked.tools.keys().map(move |tool| (name, tool)));
    let mcp = file
        .mcp_servers
        .iter()
        .flat_map(|(name, tools)| tools.keys().map(move |tool| (name, tool)));
    sql.chain(mcp).collect()
}

/// Finds what is left once each statement was compared in its place.
fn compare(Versions { path, old, new, .. }: &Versions) -> Outcome {
    let mut entries = new
        .datasources
        .values()
        .flat_map(|section| section.tools.values().flatten());
    let behind = entries.find(|entry| entry.is_behind);
    let schema_drift = new
        .datasources
        .iter()
        .filter(|(_, now)| !now.schema.is_empty());
    let mut schema_drift =
        schema_drift.filter_map(|(name, now)| old.datasources.get(name)?.schema_drift(&now.schema));
    let drift = match tools(old).difference(&tools(new)).next() {
        Some((resource, tool)) => format!("it has `{tool}` of `{resource}`, which no tool uses"),
        None if let Some(drift) = schema_drift.next() => drift,
        None if let Some(entry) = behind => {
            let file = entry
                .file()
                .map_or("another tools file".to_owned(), |file| format!("`{file}`"));
            let fault = format_args!(
                "`{}` is out of date: {file} was locked with an earlier schema; give that file to `{COMMAND}`, or add `--prune`",
                path.display()
            );
            return Err(Failure::fault(fault));
        }
        None if old.mcp_servers != new.mcp_servers => {
            "an MCP server's tools have changed".to_owned()
        }
        None => {
            output::note(format_args!("`{}` is up to date", path.display()));
            return Ok(());
        }
    };
    Err(Failure::fault(format_args!(
        "`{}` is out of date: {drift}; run `{COMMAND}`",
        path.display()
    )))
}

fn write(Versions { path, new, .. }: &Versions) -> Outcome {
    let shown = path.display();
    let old = store::read(path)
        .map_err(|why| Failure::fault(format_args!("cannot read `{shown}`: {why}")))?;
    let text = new.text();
    if old == text {
        output::note(format_args!("`{shown}` is up to date"));
    } else if LockFile::may_replace(&old) {
        store::replace(path, &text)
            .map_err(|why| Failure::fault(format_args!("cannot write `{shown}`: {why}")))?;
        output::note(format_args!(
            "wrote `{shown}`: {}",
            counted(tools(new).len(), "tool")
        ));
    } else {
        return Err(Failure::fault(format_args!(
            "`{shown}` is no lock file of this version of toolwright, so it was left alone; \
             upgrade toolwright, name another file under `lock`, or remove this one"
        )));
    }
    Ok(())
}
