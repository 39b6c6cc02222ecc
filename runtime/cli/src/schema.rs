//! `toolwright schema`.

use toolwright_check::types::json_schema;
use toolwright_check::{resources, tools, workflow};

use crate::failure::Outcome;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// The file format
    #[arg(ignore_case = true)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    /// tools.yaml
    Tools,
    /// resources.yaml
    Resources,
    /// A workflow document
    Flow,
}

impl Format {
    pub fn schema(self) -> serde_json::Value {
        match self {
            Self::Tools => json_schema::of_file("toolwright tools", tools::FILE),
            Self::Resources => json_schema::of_file("toolwright resources", resources::FILE),
            Self::Flow => json_schema::of_file("toolwright workflow", workflow::FILE),
        }
    }
}

pub fn run(args: &Args) -> Outcome {
    output::json(&args.format.schema())
}
