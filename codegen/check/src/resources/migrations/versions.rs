//! The versions in the names of migration files, and how they sort.

use super::folder::{File, Folder};

/// The files that run, or why the runner would refuse the folder.
pub type Ordered<'a> = Result<Vec<&'a File>, String>;

/// A whole number of any length, which sorts by its value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct VersionNumber<'a> {
    length: usize,
    digits: &'a str,
}

impl<'a> VersionNumber<'a> {
    /// `None` unless `text` is all digits.
    pub fn parse(text: &'a str) -> Option<Self> {
        let digits = text.trim_start_matches('0');
        let is_number = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        is_number.then_some(Self {
            length: digits.len(),
            digits,
        })
    }

    /// The number that `text` starts with.
    pub fn leading(text: &'a str) -> Option<Self> {
        Self::parse(text.split(|c: char| !c.is_ascii_digit()).next()?)
    }

    pub fn is_zero(self) -> bool {
        self.length == 0
    }
}

/// The files that have a version, by that version. Two with the same are a fault.
pub fn by_version<'a, V: Ord>(
    files: impl Iterator<Item = &'a File>,
    version: impl Fn(&'a File) -> Option<V>,
) -> Ordered<'a> {
    let mut found: Vec<_> = files
        .filter_map(|file| Some((version(file)?, file)))
        .collect();
    found.sort_by(|a, b| a.0.cmp(&b.0));
    if let Some(pair) = found.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        return Err(format!(
            "`{}` and `{}` have the same version",
            pair[0].1.path, pair[1].1.path
        ));
    }
    Ok(found.into_iter().map(|(_, file)| file).collect())
}

/// The `12` of `12_name.sql`.
pub fn number(file: &File) -> Option<VersionNumber<'_>> {
    VersionNumber::parse(file.name().split_once('_')?.0)
}

/// The files such as `12_name.sql` that are directly in the folder.
pub fn numbered(folder: &Folder) -> impl Iterator<Item = &File> {
    folder.top().filter(|file| number(file).is_some())
}

/// A key by which `2_a` comes before `10_b`, `V1__a` before `V1.1__b`, and `R__a` after all.
pub fn natural_key(path: &str) -> (bool, Vec<(usize, Vec<u8>)>) {
    let name = path.rsplit('/').next().unwrap_or(path);
    let is_repeatable = name.starts_with("R__");
    // A space sorts before the dot of a longer version.
    let path = path.replace("__", " ");
    let mut runs = Vec::new();
    for run in path
        .as_bytes()
        .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit())
    {
        if run[0].is_ascii_digit() {
            // Without leading zeros, the number with fewer digits is the smaller one.
            let zeros = run.iter().take_while(|digit| **digit == b'0').count();
            runs.push((run.len() - zeros, run[zeros..].to_vec()));
        } else {
            runs.push((usize::MAX, run.to_vec()));
        }
    }
    (is_repeatable, runs)
}
