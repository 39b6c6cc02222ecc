//! Warns of a file that looks like a migration, and whose changes the check does not see.

use std::path::Path;

use super::choice::Interpretation;
use super::flyway;
use super::folder::Folder;
use crate::{Diagnostic, Report};

/// It is for a folder whose runner was only recognised: to name the runner says that the reading is meant.
pub fn warn(folder: &Folder, reading: &Interpretation, report: &mut Report) {
    let mut warn = |message: String, remedy: &str| {
        let help = format!(
            "{remedy}; if all is as it should be, add {}",
            reading.choices()
        );
        report.push(
            Diagnostic::warning(message)
                .at(folder.named.span())
                .help(help),
        );
    };
    let entries = folder
        .named
        .path()
        .read_dir()
        .into_iter()
        .flatten()
        .flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    if let Some(name) = names.filter(|name| is_program(name)).min() {
        let message = format!("`{name}` is a program, so what it changes is not seen");
        warn(
            message,
            "if it changes a table, give `schema` a dump instead",
        );
    }
    if let Some(file) = reading
        .left_out(folder)
        .find(|file| flyway::is_misnamed(file))
    {
        warn(
            format!("`{}` does not run, for its name", file.path),
            "name it as in `V2__what.sql`",
        );
    }
}

fn is_program(name: &str) -> bool {
    let is_versioned = name
        .trim_start_matches(['V', 'U'])
        .starts_with(|c: char| c.is_ascii_digit());
    let extension = Path::new(name).extension().unwrap_or_default();
    is_versioned
        && ["go", "java", "kt", "rs"]
            .iter()
            .any(|known| extension == *known)
        && !name.ends_with("_test.go")
}
