//! `toolwright tools import`.

use toolwright_check::Input;
use toolwright_check::tools::import::{Imported, Selection};

use crate::failure::{Failure, Outcome};
use crate::output::{self, ReportFormat};
use crate::sources::Sources;

#[derive(clap::Args)]
pub struct Args {
    /// An entry of `apis` in the resources file
    api: String,

    /// An operation's id, or its method and path in quotes
    #[arg(required_unless_present_any = ["tag", "all"])]
    operation: Vec<String>,

    /// The operations that have this tag; may be repeated
    #[arg(long, value_name = "TAG")]
    tag: Vec<String>,

    /// Every operation
    #[arg(long)]
    all: bool,

    #[command(flatten)]
    sources: Sources,
}

pub fn run(args: &Args) -> Outcome {
    let (operations, tags) = (args.operation.clone(), args.tag.clone());
    let selection = Selection {
        operations,
        tags,
        all: args.all,
        reading: false,
    };
    let imported = import(&args.sources.input(), &args.api, &selection)?;
    output::print(format_args!("version: \"1\"\ntools:\n{}", imported.yaml))?;
    output::note(format_args!(
        "imported {}",
        output::counted(imported.count, "operation")
    ));
    // One that was asked for by name must not be missed.
    let is_short =
        !imported.refused.is_empty() && (imported.count == 0 || !args.operation.is_empty());
    if is_short {
        Err(Failure::Reported)
    } else {
        Ok(())
    }
}

/// Imports, and says which operations are left out and why.
pub fn import(input: &Input, api: &str, selection: &Selection) -> Outcome<Imported> {
    let imported = toolwright_check::import(input, api, selection).map_err(|report| {
        output::report(&report, ReportFormat::Human)
            .err()
            .unwrap_or(Failure::Reported)
    })?;
    for (operation, fault) in &imported.refused {
        let place = fault
            .span()
            .filter(|at| at.source().name() != "tools.yaml")
            .map(|at| format!(" ({at})"));
        let reason = format!(
            "left out `{operation}`: {}{}",
            fault.message(),
            place.unwrap_or_default()
        );
        output::note(reason.replace(char::is_control, " "));
    }
    Ok(imported)
}
