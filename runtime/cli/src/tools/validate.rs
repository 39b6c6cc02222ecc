//! `toolwright tools validate`.

use toolwright_check::{Input, Level};

use crate::failure::Outcome;
use crate::output::{self, ReportFormat, counted};
use crate::sources::FileSources;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    sources: FileSources,

    /// Make warnings errors
    #[arg(long)]
    strict: bool,

    /// How to print the diagnostics
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: ReportFormat,
}

pub fn run(args: &Args) -> Outcome {
    let checked = toolwright_check::check(&Input {
        strict: args.strict,
        ..args.sources.merged().input()
    });
    output::report(&checked.report, args.format)?;
    if let (Some(bundle), ReportFormat::Human) = (checked.bundle(), args.format) {
        let tools = counted(bundle.tools.len(), "tool");
        output::note(match checked.report.count(Level::Warning) {
            0 => format!("ok: {tools}"),
            warnings => format!("ok: {tools}, {}", counted(warnings, "warning")),
        });
    }
    Ok(())
}
