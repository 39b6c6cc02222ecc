//! Reads `schema` and `seed`: SQL files, folders of migrations, and SQLite databases.

use std::collections::BTreeMap;
use std::fs::File;
use std::hash::Hasher;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use toolwright_plan::{Driver, Script};

use crate::files::DATA_BYTES;
use crate::sql::lexer::{self, Class, Token};
use crate::sql::lookalikes;
use crate::tree::Text;
use crate::{Diagnostic, Files, Report, Source};

/// A script, and the file whose bytes it has at the same offsets.
#[derive(Clone, Debug)]
pub struct Placed {
    /// The statements.
    pub script: Script,
    /// The file.
    pub source: Arc<Source>,
}

/// What a lock file records of the scripts that it was made from. Blanks at the ends of lines do not count.
pub fn fingerprints(scripts: &[Placed]) -> BTreeMap<String, String> {
    let mut hasher = fnv::FnvHasher::default();
    let mut fingerprints = BTreeMap::new();
    for Placed { script, .. } in scripts {
        for line in script.sql.lines() {
            hasher.write(line.trim_end().as_bytes());
            hasher.write_u8(b'\n');
        }
        let hash = std::mem::take(&mut hasher).finish();
        fingerprints.insert(script.name.trim_start_matches("./").to_owned(), format!("{hash:016x}"));
    }
    fingerprints
}

/// Whether two lists of SQLite scripts differ only in layout, comments, the case of words, and how they are split into files.
pub fn mean_the_same(old: &[Script], new: &[Script]) -> bool {
    let (Some(old), Some(new)) = (statements(old), statements(new)) else { return old == new };
    let is_same_token = |(old, new): (&Token, &Token)| {
        if old.class == Class::Word { new.is(old.text) } else { old.text == new.text }
    };
    let is_same_statement = |(old, new): (&Vec<Token>, &Vec<Token>)| {
        old.len() == new.len() && old.iter().zip(new).all(is_same_token)
    };
    old.len() == new.len() && old.iter().zip(&new).all(is_same_statement)
}

/// The tokens between the semicolons of SQLite scripts.
fn statements(scripts: &[Script]) -> Option<Vec<Vec<Token<'_>>>> {
    let mut all = Vec::new();
    for script in scripts {
        let tokens = lexer::tokens(&script.sql, Some(Driver::Sqlite)).ok()?;
        all.extend(
            tokens.split(|token| token.is(";")).filter(|tokens| !tokens.is_empty()).map(<[_]>::to_vec),
        );
    }
    Some(all)
}

/// Whether `path` is a SQLite database.
pub fn is_database(path: &Path) -> bool {
    starts_with(path, b"SQLite format 3\0")
}

fn starts_with(path: &Path, mark: &[u8]) -> bool {
    let mut start = vec![0; mark.len()];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == mark
}

/// The script that `named` is, or those in that folder in the order of their versions.
pub fn read(named: &Text, driver: Driver, files: &mut Files, report: &mut Report) -> Vec<Placed> {
    let root = named.path();
    let mut paths = files.expand(&root, &["sql"], Some(named.span()), report);
    if root.is_dir() && !paths.is_empty() {
        paths.retain(|path| !undoes(path));
        paths.sort_by_cached_key(|path| (repeats(path), version_order(&path.to_string_lossy())));
        if paths.is_empty() {
            let message = format!("the folder `{}` holds only migrations that undo others", root.display());
            report.push(Diagnostic::error(message).at(named.span()));
        }
    }
    let placed = |path: &Path| {
        if starts_with(path, b"PGDMP") {
            let fault =
                Diagnostic::error(format!("`{}` is an archive of `pg_dump`, and no SQL", path.display()));
            report.push(
                fault.at(named.span()).help("convert it with `pg_restore --schema-only --file schema.sql`"),
            );
            return None;
        }
        let source = files.read(path, DATA_BYTES, Some(named.span()), report)?;
        let inner = path.strip_prefix(&root).into_iter().flatten().map(|part| part.to_string_lossy());
        let name =
            inner.fold(named.trim().trim_end_matches('/').to_owned(), |name, part| format!("{name}/{part}"));
        let placed = Placed { script: Script { name, sql: without_down(source.text()) }, source };
        lookalikes::odd_space_in_script(&placed, driver, report);
        Some(placed)
    };
    paths.iter().map(|path| path.as_path()).filter_map(placed).collect()
}

/// diesel's `down.sql`, sqlx's `1_a.down.sql`, Postgrator's `1.undo.a.sql`, Flyway's `U1__a.sql`, and their like.
fn undoes(path: &Path) -> bool {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_flyway = stem.strip_prefix('u').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    // `3_drill_down.sql` is an ordinary migration, unless `3_drill_up.sql` is beside it.
    let has_twin = |name: &str| {
        name.strip_suffix("down.sql")
            .is_some_and(|start| path.with_file_name(format!("{start}up.sql")).exists())
    };
    stem == "down"
        || stem.split('.').skip(1).any(|part| matches!(part, "down" | "undo" | "rollback"))
        || (is_flyway && stem.contains("__"))
        || path.file_name().and_then(|name| name.to_str()).is_some_and(has_twin)
}

/// Flyway's `R__a.sql`, which comes after all that have a version.
fn repeats(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"R__"))
}

/// A key by which `2_a` comes before `10_b`, and `V1__a` before `V1.1__b`.
fn version_order(path: &str) -> Vec<(usize, Vec<u8>)> {
    let path = path.replace("__", " ");
    let run = |run: &[u8]| match run[0].is_ascii_digit() {
        true => {
            let digits = &run[run.iter().take_while(|digit| **digit == b'0').count()..];
            (digits.len(), digits.to_vec())
        }
        false => (usize::MAX, run.to_vec()),
    };
    path.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).map(run).collect()
}

/// `text` with blanks for the sections that undo a migration: goose's, dbmate's, sql-migrate's, and a `-- Down` after an `-- Up`.
fn without_down(text: &str) -> String {
    let mut kept = String::with_capacity(text.len());
    let (mut down, mut has_bare_up) = (false, false);
    for line in text.split_inclusive('\n') {
        if let Some(comment) = line.trim_start().strip_prefix("--") {
            let comment = comment.to_ascii_lowercase().replace("migrate:", "+migrate ");
            match comment.split_whitespace().collect::<Vec<_>>()[..] {
                ["+goose" | "+migrate", section @ ("up" | "down"), ..] => down = section == "down",
                ["up"] | ["up", "migration"] => (down, has_bare_up) = (false, true),
                ["down"] | ["down", "migration"] => down |= has_bare_up,
                _ => {}
            }
        }
        match down {
            true => kept.extend(line.bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' })),
            false => kept.push_str(line),
        }
    }
    kept.truncate(kept.trim_end().len());
    kept
}
