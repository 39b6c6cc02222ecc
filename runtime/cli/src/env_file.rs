//! `--env-file`: variables from a file, for the tools' `${NAME}`s.
//!
//! adotenv reads the entries and expands nothing. A value's `${NAME}`s then go through the templates
//! that resources.yaml has, so that they mean the same in both places.

use std::collections::HashMap;
use std::env::VarError;
use std::path::Path;

use adotenv::{Entry, Quote};
use toolwright_check::input::files::CONFIG_BYTES;
use toolwright_check::{Files, Report};
use toolwright_plan::{Part, Template};

use crate::failure::{Failure, Outcome};

/// What is wrong, and on which line. The words never quote the file, which holds secrets.
type Mistake = (usize, String);

/// Sets the file's variables, but for those that the process has. After a mistake none is set.
pub fn load(path: &Path) -> Outcome {
    let shown = path.display();
    let mut report = Report::default();
    let Some(source) = Files::default().read(path, CONFIG_BYTES, None, &mut report) else {
        let fault = &report.diagnostics()[0];
        let place = match fault.span() {
            Some(span) => format!("line {} of `{shown}`", span.line()),
            None => format!("`{shown}`"),
        };
        let why = fault.message();
        return Err(Failure::fault(format_args!("cannot read {place}: {why}")));
    };
    let variables = read(source.text())
        .map_err(|(line, why)| Failure::fault(format_args!("line {line} of `{shown}`: {why}")))?;
    for (name, value) in variables {
        // SAFETY: Rust's own readers of the environment take a lock. Only C code reads it without one,
        // and the command has not yet started anything that runs such code, such as a lookup of a host.
        unsafe { std::env::set_var(name, value) };
    }
    Ok(())
}

/// The variables of `text` that the process lacks. Of a repeated name the last value stays.
fn read(text: &str) -> Result<HashMap<String, String>, Mistake> {
    let document = adotenv::parse_strict(text).map_err(|fault| {
        (
            fault.line(),
            format!("it is not `NAME=VALUE`: {}", fault.message()),
        )
    })?;
    let mut variables: HashMap<String, String> = HashMap::new();
    for entry in document.entries() {
        let template = template_of(entry).map_err(|why| (entry.line(), why))?;
        if std::env::var_os(entry.key()).is_some() {
            continue;
        }
        // As in a shell, a value sees the lines above it.
        let lookup = |name: &str| match variables.get(name) {
            Some(value) => Ok::<_, VarError>(value.clone()),
            None => std::env::var(name),
        };
        let value = template
            .resolve_by(lookup)
            .map_err(|missing| (entry.line(), missing.to_string()))?;
        variables.insert(entry.key().to_owned(), value);
    }
    Ok(variables)
}

fn template_of(entry: Entry<'_>) -> Result<Template, String> {
    let Some(value) = entry.value() else {
        return Err("it is not `NAME=VALUE`: it has no `=`".to_owned());
    };
    if value.contains('\0') {
        return Err("a variable cannot hold a NUL character".to_owned());
    }
    if entry.quote() == Quote::Single {
        return Ok(Template::text(value));
    }
    let mut parts = Vec::new();
    for (index, piece) in between_escaped_dollars(entry, value)
        .into_iter()
        .enumerate()
    {
        if index > 0 {
            parts.push(Part::Text("$".to_owned()));
        }
        // Other programs take `$NAME` for a variable. As text it would make `TOKEN=$SECRET` easy to guess,
        // and as a variable it would cut a password short.
        if piece.replace("$${", "").replace("${", "").contains('$') {
            return Err("write a variable as `${NAME}`, and put a value with any other `$` in single quotes"
                .to_owned());
        }
        let template =
            toolwright_check::variables_in(piece).map_err(|fault| fault.message().to_owned())?;
        parts.extend(template.0);
    }
    Ok(Template(parts))
}

/// The entry's `value`, cut at each `$` that the file has as `\$`.
fn between_escaped_dollars<'a>(entry: Entry<'_>, value: &'a str) -> Vec<&'a str> {
    if entry.quote() != Quote::Double {
        return value.split("\\$").collect();
    }
    // In double quotes the backslash is gone already, so only the length in the file tells.
    let (mut pieces, mut start) = (Vec::new(), 0);
    for (at, _) in value.match_indices('$') {
        if entry
            .decoded_span_to_raw(at..at + 1)
            .is_ok_and(|written| written.len() > 1)
        {
            pieces.push(&value[start..at]);
            start = at + 1;
        }
    }
    pieces.push(&value[start..]);
    pieces
}
