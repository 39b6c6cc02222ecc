//! `--env-file`: variables from a file, for the tools' `${NAME}`s.

use std::path::Path;

use crate::failure::{Failure, Outcome};

/// Sets the file's variables, but for those that the process has.
pub fn load(path: &Path) -> Outcome {
    let shown = path.display();
    dotenvy::from_path(path).map_err(|error| match error {
        // `unread` is the line or only its value, so no part of it may be shown.
        dotenvy::Error::LineParse(unread, _) => {
            let line = line_of(&unread, path).map_or("a line".to_owned(), |number| format!("line {number}"));
            Failure::fault(format_args!(
                "{line} of `{shown}` is not `NAME=VALUE`; put a value with spaces or `$` in single quotes"
            ))
        }
        other => Failure::fault(format_args!("cannot read `{shown}`: {other}")),
    })
}

/// The number of the line where `unread` starts, which dotenvy does not tell.
fn line_of(unread: &str, path: &Path) -> Option<usize> {
    let (start, text) = (unread.lines().next()?.trim(), std::fs::read_to_string(path).ok()?);
    let is_it = |line: &str| !line.trim_start().starts_with('#') && line.contains(start);
    Some(text.lines().position(is_it)? + 1)
}
