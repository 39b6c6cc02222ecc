//! Finds the programs of the servers that the machine has, and tells their versions.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use toolwright_plan::{Driver, ServerVersion};

use crate::resources::DatasourceEntry;

/// Where packages put programs: a folder, how the name of each version's folder in it starts, and the rest of the path.
pub type VersionedFolder = (&'static str, &'static str, &'static str);

/// The programs of one kind of server, the preferred one first.
pub struct Programs {
    driver: Driver,
    variable: &'static str,
    pub(crate) paths: Vec<PathBuf>,
}

impl Programs {
    /// The files called one of `names`: in the folders that `variable` lists, or else on `PATH` and in the `usual` ones.
    ///
    /// Each comes once and by its real path, beside which its siblings are.
    pub fn find(
        driver: Driver,
        names: &[&str],
        variable: &'static str,
        usual: impl FnOnce() -> Vec<PathBuf>,
    ) -> Self {
        let folders: Vec<_> = match env::var_os(variable).filter(|folders| !folders.is_empty()) {
            Some(folders) => env::split_paths(&folders).collect(),
            None => env::split_paths(&env::var_os("PATH").unwrap_or_default())
                .chain(usual())
                .collect(),
        };
        let mut paths = Vec::new();
        for folder in folders {
            for path in names
                .iter()
                .filter_map(|name| folder.join(name).canonicalize().ok())
            {
                if path.is_file() && !paths.contains(&path) {
                    paths.push(path);
                }
            }
        }
        Self {
            driver,
            variable,
            paths,
        }
    }

    /// Those that suit the datasource's `server_version`.
    pub fn suiting(&self, datasource: &DatasourceEntry) -> impl Iterator<Item = &Path> {
        let takes_any = datasource.server_version.is_none();
        self.paths
            .iter()
            .map(PathBuf::as_path)
            .filter(move |path| takes_any || datasource.accepts(version(path)))
    }

    /// The advice when none suits the datasource's `server_version`, if it has one.
    pub fn how_to_install(&self, datasource: &DatasourceEntry) -> Option<String> {
        let wanted = datasource.server_version.as_ref()?.value;
        let mut installed: Vec<_> = self.paths.iter().filter_map(|path| version(path)).collect();
        installed.sort();
        installed.dedup();
        let installed: Vec<_> = installed.iter().map(ToString::to_string).collect();
        let found = if installed.is_empty() {
            "none".to_owned()
        } else {
            installed.join(", ")
        };
        Some(format!(
            "install the {} server programs of version {wanted} (found: {found}), or set {} to their folder",
            self.driver, self.variable
        ))
    }
}

/// It prints `postgres (PostgreSQL) 16.4`, or `mysqld  Ver 8.4.2 for Linux`.
fn version(program: &Path) -> Option<ServerVersion> {
    let said = Command::new(program).arg("--version").output().ok()?;
    let said = String::from_utf8_lossy(&said.stdout);
    match said.split_once("(PostgreSQL) ") {
        Some((_, version)) => ServerVersion::of_postgres(version),
        None => ServerVersion::of_mysql(said.split_once(" Ver ")?.1),
    }
}

/// The folder of each version, the newest first.
pub fn versions_in((parent, prefix, rest): VersionedFolder) -> Vec<PathBuf> {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect();
    names.retain(|name| name.starts_with(prefix));
    names.sort_by_key(|name| {
        let major = name
            .split(|c: char| !c.is_ascii_digit())
            .find_map(|digits| digits.parse::<u32>().ok());
        std::cmp::Reverse(major)
    });
    names
        .into_iter()
        .map(|name| Path::new(parent).join(name).join(rest))
        .collect()
}
