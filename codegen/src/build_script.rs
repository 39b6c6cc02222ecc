//! Speaks to cargo: where the output goes, what to watch, and how the build fails.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use toolwright_check::{Level, Report};
use toolwright_plan::{Bundle, Tool};

use crate::{Builder, source};

pub(crate) fn run(builder: &Builder) {
    if let Err(fault) = generate(builder) {
        println!("cargo::error=toolwright: {fault}");
    }
}

fn generate(builder: &Builder) -> Result<(), String> {
    let out = env::var_os("OUT_DIR")
        .ok_or("`build` must run in a build script, where cargo sets OUT_DIR")?;
    let (folder, name) = (
        PathBuf::from(out).join("toolwright"),
        builder.name.as_deref().unwrap_or("tools"),
    );
    if name.is_empty()
        || !name
            .chars()
            .all(|c| c.is_alphanumeric() || matches!(c, '_' | '-'))
    {
        return Err(format!(
            "the name {name:?} may hold only letters, digits, `_` and `-`"
        ));
    }
    let unwritable = |fault: io::Error| format!("cannot write to {}: {fault}", folder.display());
    fs::create_dir_all(&folder).map_err(unwritable)?;

    let checked = builder.check();
    for path in checked
        .watched
        .iter()
        .map(PathBuf::as_path)
        .chain([Path::new("Cargo.toml")])
    {
        println!("cargo::rerun-if-changed={}", path.display());
    }
    for warning in checked
        .report
        .diagnostics()
        .iter()
        .filter(|found| found.level() == Level::Warning)
    {
        let text = warning.render(false);
        text.trim_start_matches("warning: ")
            .lines()
            .for_each(|line| println!("cargo::warning={line}"));
    }
    let code = if let Some(bundle) = checked.bundle() {
        source::render(bundle, builder)?
    } else {
        // The mistake may be a missing file, which cannot be watched. Watching a path that
        // never exists makes cargo check again at each build, until the files are right.
        println!(
            "cargo::rerun-if-changed={}",
            folder.join("has-errors").display()
        );
        let errors = failure(&checked.report, &folder, name).map_err(unwritable)?;
        errors + &stand_ins(&checked.lost_names) + &sound_code(&checked.sound, builder)?
    };
    write_if_changed(&folder.join(format!("{name}.rs")), &code).map_err(unwritable)
}

/// Code that fails with each error. Only a compiler message reaches editors, and keeping the text
/// in a file of its own stops rustc from printing it a second time as the source line.
fn failure(report: &Report, folder: &Path, name: &str) -> io::Result<String> {
    let errors = report
        .diagnostics()
        .iter()
        .filter(|found| found.level() == Level::Error);
    let lines = errors.enumerate().map(|(index, error)| {
        let file = format!("{name}.error-{}.txt", index + 1);
        write_if_changed(
            &folder.join(&file),
            error.render(false).trim_start_matches("error: ").trim_end(),
        )?;
        Ok(format!(
            "::core::compile_error!(::core::include_str!({file:?}));\n"
        ))
    });
    lines.collect()
}

/// The code of the tools that are `sound`. A shared enum that none of them uses is no further mistake: a broken tool may use it.
fn sound_code(sound: &Bundle, builder: &Builder) -> Result<String, String> {
    let types = sound.tools.iter().flat_map(Tool::generated_types);
    let used: BTreeSet<_> = types.map(|generated| generated.name).collect();
    let mut builder = builder.clone();
    builder
        .shared_enums
        .retain(|path| used.contains(path.rsplit("::").next().unwrap_or_default()));
    source::render(sound, &builder)
}

/// An import of the broken tools' `names` from a module that does not exist. rustc does not report that beside a
/// `compile_error!`, and it says nothing of any use of a name whose import has failed.
fn stand_ins(names: &BTreeSet<String>) -> String {
    let is_identifier =
        |name: &&str| syn::parse_str::<syn::Ident>(name).is_ok_and(|ident| ident == name);
    let names: Vec<_> = names
        .iter()
        .map(String::as_str)
        .filter(is_identifier)
        .collect();
    if names.is_empty() {
        return String::new();
    }
    format!(
        "#[allow(unused_imports, unreachable_pub)]\npub use self::__tools_with_mistakes::{{{}}};\n",
        names.join(", ")
    )
}

/// An untouched file gives editors and other watchers nothing to do.
fn write_if_changed(path: &Path, text: &str) -> io::Result<()> {
    if fs::read(path).is_ok_and(|old| old == text.as_bytes()) {
        Ok(())
    } else {
        fs::write(path, text)
    }
}
