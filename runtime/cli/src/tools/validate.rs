//! `toolwright tools validate`.

use toolwright::__private::{missing_feature, toolkit_of};
use toolwright::Registry;
use toolwright_check::{Checked, Diagnostic, Input, Level};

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

pub fn run(args: &Args, registry: &Registry) -> Outcome {
    let mut checked = toolwright_check::check(&Input {
        strict: args.strict,
        ..args.sources.merged().input()
    });
    warn_of_missing_features(&mut checked, registry);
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

/// Such a tool is no mistake in the files, which may be an application's, so `--strict` leaves these as warnings.
fn warn_of_missing_features(checked: &mut Checked, registry: &Registry) {
    for tool in toolkit_of(checked.sound.clone()).tools() {
        let Some(feature) = missing_feature(tool, registry) else {
            continue;
        };
        let mut warning = Diagnostic::warning(format!(
            "this build of the command cannot run `{}`, and so will not list it",
            tool.name()
        ));
        if let Some(place) = checked.places.get(tool.name()) {
            warning = warning.at(place);
        }
        checked
            .report
            .push(warning.help(format!("install the command with `--features {feature}`")));
    }
}
