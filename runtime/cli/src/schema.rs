//! `toolwright schema`.

use toolwright_check::{json_schema, resources, tools};

use crate::failure::Outcome;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// The file format
    #[arg(ignore_case = true)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// tools.yaml
    Tools,
    /// resources.yaml
    Resources,
}

pub fn run(args: &Args) -> Outcome {
    output::json(&match args.format {
        Format::Tools => json_schema::of_file("toolwright tools", tools::FILE),
        Format::Resources => json_schema::of_file("toolwright resources", resources::FILE),
    })
}
