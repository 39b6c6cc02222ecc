//! `--env-file`.

use std::path::Path;

use crate::failure::{Failure, Outcome};

/// Sets the file's variables, but for those that the process has.
pub fn load(path: &Path) -> Outcome {
    let shown = path.display();
    dotenvy::from_path(path).map_err(|error| match error {
        // Its own message quotes the line, which may hold a secret.
        dotenvy::Error::LineParse(line, _) => {
            let name =
                line.split_once('=').map(|(name, _)| name.trim()).filter(|name| !name.contains([':', ' ']));
            let what = name
                .map_or_else(|| "a line".to_owned(), |name| format!("the line of `{}`", name.escape_debug()));
            Failure::fault(format_args!(
                "{what} in `{shown}` is not `NAME=VALUE`; put a value with spaces or `$` in single quotes"
            ))
        }
        other => Failure::fault(format_args!("cannot read `{shown}`: {other}")),
    })
}
