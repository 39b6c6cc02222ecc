//! `toolwright tools expand`.

use toolwright_check::Input;

use crate::failure::{Failure, Outcome};
use crate::output::{self, ReportFormat};
use crate::sources::FileSources;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    sources: FileSources,
}

pub fn run(args: &Args) -> Outcome {
    let checked = toolwright_check::check(&Input {
        building: true,
        ..args.sources.merged().input()
    });
    output::report(&checked.report, ReportFormat::Human)?;
    let bundle = checked.bundle().ok_or(Failure::Reported)?;
    output::print(
        toolwright_codegen::__private::render(bundle, &toolwright_codegen::Builder::new())
            .map_err(Failure::fault)?,
    )
}
