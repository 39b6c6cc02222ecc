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
    if let Some(line) = first_bad_line(text.trim_start_matches('\u{feff}')) {
        return Err(Failure::fault(format_args!(
            "line {line} of `{shown}` is not `NAME=VALUE`; put a value with spaces or `$` in single quotes, \
             and write a variable as `${{NAME}}`"
        )));
    }
    dotenvy::from_read(text.as_bytes()).map_err(|_| Failure::fault(format_args!("cannot read `{shown}`")))
}

/// The number of the line that starts the first entry which cannot be read. A quoted value may span lines.
fn first_bad_line(text: &str) -> Option<usize> {
    let (mut entry, mut start) = (String::new(), 1);
    for (line, number) in text.split_inclusive('\n').zip(1..) {
        entry.push_str(line);
        if values(&entry).is_some() {
            if has_bare_dollar(&entry) {
                break;
            }
            (entry, start) = (String::new(), number + 1);
        } else if entry.len() > LONGEST_ENTRY {
            break;
        }
    }
    (!entry.is_empty()).then_some(start)
}

fn values(entry: &str) -> Option<String> {
    dotenvy::from_read_iter(entry.as_bytes()).map(|read| Some(read.ok()?.1)).collect()
}

/// Whether a `$` without braces would be taken for a variable. That cuts a password short, and ends a name at `_`.
fn has_bare_dollar(entry: &str) -> bool {
    let entry = entry.replace("\\$", "\\n").replace("${", "{");
    values(&entry).map(|values| values.replace('$', "_")) != values(&entry.replace('$', "_"))
}
