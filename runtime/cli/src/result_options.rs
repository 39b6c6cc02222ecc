//! The options that say how a model gets results.

use toolwright::RowFormat;

/// Flattened into each command whose results a model reads.
#[derive(clap::Args)]
pub struct ResultOptions {
    /// How the rows of SQL tools are given
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    rows: Rows,

    /// Cut a list at a whole item to fit this size [default: 65536, but no limit for `tools call`]
    #[arg(long, value_name = "N", value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(1..))]
    pub max_result_bytes: Option<usize>,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Rows {
    /// An object for each row
    #[default]
    Objects,
    /// The columns once, and a list of values for each row, which takes fewer tokens
    Table,
}

impl ResultOptions {
    pub fn rows(&self) -> RowFormat {
        match self.rows {
            Rows::Objects => RowFormat::Objects,
            Rows::Table => RowFormat::Table,
        }
    }
}
