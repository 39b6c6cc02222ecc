//! `toolwright tools lock`.

mod changes;
pub mod recorder;
mod remote;
mod revision;
mod store;
mod unasked;

use std::fs::File;
use std::sync::Arc;
use std::time::SystemTime;

use toolwright_check::Input;
use toolwright_check::engine::lock::LockFile;

use self::recorder::{LockRecorder, Purpose};
use self::revision::Revision;
use self::unasked::Unasked;
use crate::failure::{Failure, Outcome};
use crate::links::off_the_executor;
use crate::output::{self, ReportFormat, counted};
use crate::scratch::ScratchOption;
use crate::sources::FileSources;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    sources: FileSources,

    /// Write nothing, and fail if a lock file differs from what the servers now say
    #[arg(long)]
    check: bool,

    /// Keep only the entries of the tools files that are given
    #[arg(long)]
    prune: bool,

    #[command(flatten)]
    scratch: ScratchOption,

    /// How to print the diagnostics
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: ReportFormat,
}

pub async fn run(args: &Args) -> Outcome {
    args.scratch.until_signal(lock(args)).await
}

async fn lock(args: &Args) -> Outcome {
    let purpose = if args.check {
        Purpose::Check
    } else {
        Purpose::Write
    };
    let (servers, _guard) = args.scratch.servers()?;
    let recorder = Arc::new(LockRecorder::new(purpose, servers));
    let input = Input {
        locker: Some(recorder.clone()),
        ..args.sources.merged().input()
    };
    let resources_file = input.resources_path();
    let checked = off_the_executor(move || toolwright_check::check(&input)).await;
    let mut revisions = recorder.finish();
    output::report(&checked.report, args.format)?;
    if revisions.is_empty() {
        return Err(Failure::fault(
            "there is nothing to lock: no tool uses a resource that has `lock: toolwright.lock`",
        ));
    }
    checked.bundle().ok_or(Failure::Reported)?;

    let is_first = revisions.iter().any(|revision| !revision.path.exists());
    for revision in &mut revisions {
        let unasked = if args.prune {
            Unasked::default()
        } else {
            unasked::keep(revision)
        };
        if args.check {
            compare(revision)?;
        } else {
            write(revision)?;
            unasked.tell();
        }
    }
    // Cargo cannot watch a file that does not exist, and would go on repeating the warning that there is none.
    // It does watch the resources file, so touching that has the build script run again.
    if is_first
        && let Some(path) = resources_file
        && let Ok(file) = File::open(path)
    {
        let _ = file.set_modified(SystemTime::now());
    }
    Ok(())
}

fn compare(revision: &Revision) -> Outcome {
    let shown = revision.path.display();
    if let Some(drift) = revision.file_drift() {
        return Err(Failure::fault(format_args!(
            "`{shown}` is out of date: {drift}"
        )));
    }
    output::note(format_args!("`{shown}` is up to date"));
    Ok(())
}

fn write(revision: &Revision) -> Outcome {
    let Revision { path, old, new, .. } = revision;
    let shown = path.display();
    let old_text = store::read(path)
        .map_err(|why| Failure::fault(format_args!("cannot read `{shown}`: {why}")))?;
    let text = new.text();
    if old_text == text {
        output::note(format_args!("`{shown}` is up to date"));
    } else if LockFile::may_replace(&old_text) {
        store::replace(path, &text)
            .map_err(|why| Failure::fault(format_args!("cannot write `{shown}`: {why}")))?;
        output::note(format_args!(
            "wrote `{shown}`: {}",
            counted(revision.tool_count(), "tool")
        ));
        for change in changes::list(old, new) {
            output::note(change);
        }
    } else {
        return Err(Failure::fault(format_args!(
            "`{shown}` is no lock file of this version of toolwright, so it was left alone; \
             upgrade toolwright, name another file under `lock`, or remove this one"
        )));
    }
    Ok(())
}
