//! Writes each page of the manual out as files, and as a module whose doctests are its Rust samples.
//!
//! A sample whose first line names a file (`# tools.yaml`, `-- schema.sql`) is that file in the page's
//! folder; several of one name are numbered. The page's `include_tools!()` gets the page's own tools.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    let (readme, docs) = (Path::new("../../README.md"), Path::new("../../docs"));
    println!(
        "cargo::rerun-if-changed={}\ncargo::rerun-if-changed={}",
        readme.display(),
        docs.display()
    );
    let _ = fs::remove_dir_all(out.join("pages"));
    let mut modules = String::new();
    // In a packaged copy of this crate the manual is not there.
    let listed = |folder: PathBuf| {
        fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
    };
    for page in listed(docs.into())
        .chain(listed(docs.join("reference")))
        .chain([readme.into()])
    {
        let (Some(stem), Ok(text)) = (
            page.file_stem().and_then(|stem| stem.to_str()),
            fs::read_to_string(&page),
        ) else {
            continue;
        };
        // A guide and a page of the reference may have one name.
        let name = &if page.starts_with(docs.join("reference")) {
            format!("reference-{stem}")
        } else {
            stem.to_owned()
        };
        if page.extension().is_none_or(|extension| extension != "md") {
            continue;
        }
        let folder = out.join("pages").join(name);
        fs::create_dir_all(&folder)?;
        let mut doctests = String::new();
        for (language, sample) in samples(&text) {
            if language.starts_with("rust") {
                let sample =
                    sample.replace("include_tools!()", &format!("include_tools!({name:?})"));
                let _ = writeln!(doctests, "```{language}\n{sample}```\n");
            } else {
                write_named(&folder, &sample)?;
            }
        }
        if doctests.contains("include_tools!") {
            toolwright_codegen::Builder::new()
                .tools(folder.join("tools.yaml"))
                .name(name)
                .build();
        }
        let _ = writeln!(
            modules,
            "#[doc = {doctests:?}]\nmod {} {{}}",
            name.replace('-', "_").to_lowercase()
        );
    }
    fs::write(out.join("pages.rs"), modules)
}

/// The language and the text of each fenced block.
fn samples(page: &str) -> Vec<(&str, String)> {
    let (mut samples, mut lines) = (Vec::new(), page.lines());
    while let Some(language) = lines.find_map(|line| line.strip_prefix("```")) {
        samples.push((
            language,
            lines
                .by_ref()
                .take_while(|line| *line != "```")
                .map(|line| format!("{line}\n"))
                .collect(),
        ));
    }
    samples
}

fn write_named(folder: &Path, sample: &str) -> io::Result<()> {
    let first = sample.lines().next().unwrap_or_default();
    let named = first
        .strip_prefix("# ")
        .or(first.strip_prefix("-- "))
        .and_then(|name| name.split_once('.'));
    let Some((stem, extension @ ("yaml" | "sql"))) = named else {
        return Ok(());
    };
    let numbered = (2..).map(|n| folder.join(format!("{stem}-{n}.{extension}")));
    let path = std::iter::once(folder.join(format!("{stem}.{extension}")))
        .chain(numbered)
        .find(|path| !path.exists());
    let path = path.expect("the numbers never end");
    fs::create_dir_all(path.parent().unwrap_or(folder))?;
    fs::write(path, sample)
}
