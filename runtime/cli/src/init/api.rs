//! A crate with a tool for each operation of an OpenAPI document that only reads.

use std::path::{Path, PathBuf};

use toolwright_check::tools::import::{Selection, quoted};
use toolwright_check::{Input, Source};

use super::{Project, RESOURCES_HEAD, TOOLS_HEAD};
use crate::failure::{Failure, Outcome};
use crate::tools::import::import;

/// Whether `--from` names a document, and no database.
pub fn is_document(from: &str) -> bool {
    let extension = Path::new(from).extension().unwrap_or_default();
    toolwright_check::input::tree::EXTENSIONS
        .iter()
        .any(|known| extension.eq_ignore_ascii_case(known))
}

pub fn project(document: &str) -> Outcome<Project> {
    let resources = format!(
        "apis:\n  api:\n    url: ${{API_URL}}\n    openapi: {}\n",
        quoted(document)
    );
    let input = Input {
        resources_text: Some(Source::new("--from", &resources)),
        ..Input::default()
    };
    let imported = import(
        &input,
        "api",
        &Selection {
            reading: true,
            ..Selection::default()
        },
    )?;
    if imported.count == 0 {
        return Err(Failure::fault(format_args!(
            "`{document}` has no operation that only reads"
        )));
    }
    // For the files that only other operations need, which a later `tools import` will.
    let everything = toolwright_check::import(
        &input,
        "api",
        &Selection {
            all: true,
            ..Selection::default()
        },
    );
    let (mut files, main) = copies(
        Path::new(document),
        &everything.map_or(imported.files, |all| all.files),
    )?;

    let mut variables = Vec::new();
    let is_plain = |url: &String| url.starts_with("http") && !url.contains(['{', '}', '?', '#']);
    let url = imported
        .server
        .filter(is_plain)
        .map(|url| format!("${{API_URL:-{url}}}"))
        .unwrap_or_else(|| {
            variables.push("API_URL".to_owned());
            "${API_URL}".to_owned()
        });
    let mut resources = format!(
        "{RESOURCES_HEAD}apis:\n  api:\n    openapi: {}\n    url: {}\n",
        quoted(&main),
        quoted(&url)
    );
    if let Some((auth, more)) = imported.auth {
        resources += &format!("    auth: {auth}\n");
        variables.extend(more);
    }
    files.extend([
        (
            "tools.yaml".to_owned(),
            format!("{TOOLS_HEAD}{}", imported.yaml).into(),
        ),
        ("resources.yaml".to_owned(), resources.into()),
        (
            "src/main.rs".to_owned(),
            include_str!("templates/api.rs.txt").into(),
        ),
    ]);
    variables.extend(imported.server_variables);
    Ok(Project {
        files,
        driver: None,
        variables,
    })
}

/// The document's files under `openapi/`, placed as they are to each other, and the name of the `main` one there.
fn copies(main: &Path, paths: &[PathBuf]) -> Outcome<(super::Files, String)> {
    let unreadable = |why| Failure::fault(format_args!("cannot copy the document: {why}"));
    let real = paths
        .iter()
        .map(|path| path.canonicalize())
        .collect::<Result<Vec<_>, _>>()
        .map_err(unreadable)?;
    let main = main.canonicalize().map_err(unreadable)?;
    let root = main
        .ancestors()
        .skip(1)
        .find(|folder| real.iter().all(|path| path.starts_with(folder)));
    let name = |path: &Path| {
        let parts = path
            .strip_prefix(root.unwrap_or(Path::new("")))
            .into_iter()
            .flatten();
        parts.fold("openapi".to_owned(), |name, part| {
            format!("{name}/{}", part.to_string_lossy())
        })
    };
    let copy = |path: &PathBuf| Ok((name(path), std::fs::read(path).map_err(unreadable)?));
    Ok((real.iter().map(copy).collect::<Outcome<_>>()?, name(&main)))
}
