//! `--env-file`: variables from a file, for the tools' `${NAME}`s.

use std::path::Path;

use crate::failure::{Failure, Outcome};

/// A quote that is still open after this many bytes is taken to be never closed.
const LONGEST_ENTRY: usize = 64 << 10;

/// Sets the file's variables, but for those that the process has.
pub fn load(path: &Path) -> Outcome {
    let shown = path.display();
    let text = std::fs::read_to_string(path)
        .map_err(|error| Failure::fault(format_args!("cannot read `{shown}`: {error}")))?;
    // dotenvy's own message quotes the line, which may hold a secret, and has no number.
    dotenvy::from_read(text.as_bytes()).map_err(|_| {
        Failure::fault(format_args!(
            "line {} of `{shown}` is not `NAME=VALUE`; put a value with spaces or `$` in single quotes",
            first_bad_line(text.trim_start_matches('\u{feff}'))
        ))
    })
}

/// The number of the line that starts the first entry which cannot be read. A quoted value may span lines.
fn first_bad_line(text: &str) -> usize {
    let (mut entry, mut start) = (String::new(), 1);
    for (line, number) in text.split_inclusive('\n').zip(1..) {
        entry.push_str(line);
        if dotenvy::from_read_iter(entry.as_bytes()).all(|read| read.is_ok()) {
            (entry, start) = (String::new(), number + 1);
        } else if entry.len() > LONGEST_ENTRY {
            break;
        }
    }
    start
}
