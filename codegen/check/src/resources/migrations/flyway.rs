//! Flyway's names: versions, baselines, repeatable migrations and callbacks. Their folders do not count.

use std::collections::BTreeSet;

use super::folder::{File, Folder};
use super::versions::{Ordered, VersionNumber, by_version, numbered};

/// The callbacks of a `migrate` that come before its first migration, in their order.
const AT_START: [&str; 6] = [
    "afterConnect",
    "beforeValidate",
    "afterValidate",
    "beforeCreateSchema",
    "createSchema",
    "beforeMigrate",
];
const AT_END: [&str; 2] = ["afterMigrateApplied", "afterMigrate"];

pub fn order(folder: &Folder) -> Ordered<'_> {
    let baseline = by_version(folder.files.iter(), |file| version(file, 'B'))?.pop();
    let start = baseline.and_then(|file| version(file, 'B'));
    let mut versioned = by_version(folder.files.iter(), |file| version(file, 'V'))?;
    versioned.retain(|file| version(file, 'V') > start);
    let repeatable = described(folder, "R");

    let each = ["beforeEachMigrate", "afterEachMigrate"].map(|event| described(folder, event));
    let with_callbacks = |file| [&each[0][..], &[file], &each[1][..]].concat();
    let mut files = AT_START.map(|event| described(folder, event)).concat();
    files.extend(
        baseline
            .into_iter()
            .chain(versioned)
            .flat_map(with_callbacks),
    );
    files.extend(described(folder, "afterVersioned"));
    if !repeatable.is_empty() {
        files.extend(described(folder, "beforeRepeatables"));
    }
    files.extend(repeatable.into_iter().flat_map(with_callbacks));
    files.extend(AT_END.map(|event| described(folder, event)).concat());
    Ok(files)
}

pub fn has_versions(folder: &Folder) -> bool {
    folder
        .files
        .iter()
        .any(|file| version(file, 'V').or(version(file, 'B')).is_some())
}

/// Whether it is a folder with versions or repeatable migrations, and none that are only numbered.
pub fn is_location(folder: &Folder) -> bool {
    let has_own = has_versions(folder) || !described(folder, "R").is_empty();
    !folder.is_one_file && has_own && numbered(folder).next().is_none()
}

/// Whether it has something that refinery, whose names are like Flyway's, has no use for.
pub fn is_unmistakable(folder: &Folder) -> bool {
    let settings = [
        "flyway.conf",
        "flyway.toml",
        "../flyway.conf",
        "../flyway.toml",
    ];
    if settings.iter().any(|name| folder.has(name)) {
        return true;
    }
    let (Ok(own), Ok(of_refinery)) = (order(folder), super::order::refinery(folder)) else {
        return true;
    };
    // A `U` with nothing to undo speaks for refinery, whatever the other names are.
    let versions: BTreeSet<_> = folder
        .files
        .iter()
        .filter_map(|file| version(file, 'V'))
        .collect();
    if of_refinery
        .iter()
        .filter_map(|file| version(file, 'U'))
        .any(|undone| !versions.contains(&undone))
    {
        return false;
    }
    let shared = of_refinery
        .iter()
        .filter(|file| file.name().starts_with('V'));
    own.len() != shared.count() || own.iter().any(|file| file.name().starts_with('B'))
}

/// Whether its name is nearly that of a version, as `V2_a.sql` and `v2__a.sql` are.
pub fn is_misnamed(file: &File) -> bool {
    let rest = file.name().strip_prefix(['V', 'v']).unwrap_or_default();
    rest.starts_with(|c: char| c.is_ascii_digit()) && version(file, 'V').is_none()
}

/// The parts of the version in a name such as `V1.2__a.sql` or `V1_2.sql`. Zeros at its end do not count.
fn version(file: &File, prefix: char) -> Option<Vec<VersionNumber<'_>>> {
    let text = file.stem().strip_prefix(prefix)?.split("__").next()?;
    let mut parts = text
        .split(['.', '_'])
        .map(VersionNumber::parse)
        .collect::<Option<Vec<_>>>()?;
    while parts.pop_if(|part| part.is_zero()).is_some() {}
    Some(parts)
}

/// The files `start.sql` and `start__description.sql`, by their descriptions.
fn described<'a>(folder: &'a Folder, start: &str) -> Vec<&'a File> {
    let mut files: Vec<_> = folder
        .files
        .iter()
        .filter(|file| file.stem().split("__").next() == Some(start))
        .collect();
    files.sort_by_cached_key(|file| file.stem().replace('_', " "));
    files
}
