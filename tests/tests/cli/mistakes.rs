//! The wrong tools files in `tests/mistakes`.
//!
//! Each faulty line ends with `#~ ERROR word`, or inside SQL with `--~ ERROR word`. A case passes
//! if exactly those lines get an error, one each, whose message or help has the word.

use std::fs;
use std::path::Path;

use serde::Deserialize;
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::scratch::repository;
use toolwright_tests::toolwright;

/// A line of `tools validate --format json`.
#[derive(Deserialize)]
struct Diagnostic {
    level: String,
    line: Option<usize>,
    message: String,
    help: Option<String>,
}

/// The error that a case expects.
struct Marker<'a> {
    line: usize,
    word: &'a str,
}

/// The case without its markers, which an error could otherwise quote, and the markers.
fn split_markers(case: &str) -> (String, Vec<Marker<'_>>) {
    let mut tools = String::new();
    let mut markers = Vec::new();
    for (line, text) in (1..).zip(case.lines()) {
        let in_yaml = text.split_once(" #~ ERROR ");
        let in_sql = text.split_once(" --~ ERROR ");
        match in_yaml.or(in_sql) {
            Some((code, word)) => {
                tools.push_str(code);
                markers.push(Marker { line, word });
            }
            None => tools.push_str(text),
        }
        tools.push('\n');
    }
    (tools, markers)
}

/// Validates one case, and says how the result falls short of its markers.
fn check(case: &Path) -> Result<(), String> {
    let text = fs::read_to_string(case).unwrap();
    let (tools, markers) = split_markers(&text);
    let folder = Folder::with(&[("tools.yaml", &tools)]);
    let ran = run(toolwright!(folder, "tools", "validate", "--format", "json")
        .arg("--resources")
        .arg(case.with_file_name("resources.yaml")));
    if ran.code != 1 {
        return Err(format!("the exit code is not 1: {ran:?}"));
    }

    let mut errors = Vec::new();
    for line in ran.stdout.lines() {
        let diagnostic: Diagnostic = serde_json::from_str(line).unwrap();
        if diagnostic.level == "error" {
            errors.push(diagnostic);
        }
    }
    errors.sort_by_key(|error| error.line);

    let found: Vec<_> = errors.iter().map(|error| error.line).collect();
    let marked: Vec<_> = markers.iter().map(|marker| Some(marker.line)).collect();
    if found != marked {
        return Err(format!("the errors are on {found:?}, not on {marked:?}"));
    }
    for (error, Marker { line, word }) in errors.into_iter().zip(markers) {
        let said = format!("{} {}", error.message, error.help.unwrap_or_default());
        if !said.to_lowercase().contains(&word.to_lowercase()) {
            return Err(format!("the error on line {line} lacks `{word}`: {said}"));
        }
    }
    Ok(())
}

#[test]
fn each_mistake_gets_one_error_on_its_line() {
    let mut cases = 0;
    let mut faults = Vec::new();
    for entry in fs::read_dir(repository().join("tests/mistakes")).unwrap() {
        let path = entry.unwrap().path();
        if path.ends_with("resources.yaml") || path.ends_with("schema.sql") {
            continue;
        }
        cases += 1;
        if let Err(fault) = check(&path) {
            faults.push(format!("{}: {fault}", path.display()));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(cases >= 40, "only {cases} cases were found");
}
