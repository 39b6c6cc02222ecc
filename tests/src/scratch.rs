//! Crates outside the workspace, built as a user would build them.
//!
//! They share one target folder and start from the workspace's `Cargo.lock`, so their dependencies build once.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use tempfile::TempDir;

/// The repository's root.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("the package is in the repository")
}

/// Runs cargo in `folder`, which holds a crate, offline and with the shared target folder.
pub fn cargo_in(folder: &Path) -> Command {
    let lock = folder.join("Cargo.lock");
    if !lock.exists() {
        fs::copy(repository().join("Cargo.lock"), lock).expect("the workspace has a Cargo.lock");
    }
    let target = std::env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into());
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .current_dir(folder)
        .env(
            "CARGO_TARGET_DIR",
            repository().join(target).join("scratch"),
        )
        .env("CARGO_NET_OFFLINE", "true")
        .env("CARGO_TERM_COLOR", "never")
        .env("CARGO_INCREMENTAL", "0")
        .env("CARGO_PROFILE_DEV_DEBUG", "false");
    as_from_a_shell(&mut cargo);
    cargo
}

/// Drops the variables that cargo sets for a test, since a dependency's build script that watches one would run again.
pub fn as_from_a_shell(cargo: &mut Command) -> &mut Command {
    for (name, _) in std::env::vars_os() {
        let set_for_tests = ["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"];
        if set_for_tests
            .iter()
            .any(|prefix| name.to_string_lossy().starts_with(prefix))
        {
            cargo.env_remove(name);
        }
    }
    cargo
}

/// A binary crate in a temporary folder, which is removed with it.
pub struct Scratch {
    folder: TempDir,
}

impl Scratch {
    /// A package that depends on `toolwright` with its default features and on `tokio`, and whose `build.rs`
    /// calls `toolwright_codegen::build()`. Tests that may run at once need different names.
    pub fn new(package: &str) -> Self {
        let scratch = Self {
            folder: TempDir::with_prefix("toolwright-").expect("a temporary folder"),
        };
        let path = |folder: &str| serde_json::json!(repository().join(folder));
        let manifest = format!(
            "[package]\nname = \"{package}\"\nversion = \"0.1.0\"\nedition = \"2024\"\n\n[workspace]\n\n\
             [build-dependencies]\ntoolwright-codegen = {{ path = {} }}\n\n\
             [dependencies]\ntoolwright = {{ path = {} }}\n\
             tokio = {{ version = \"1\", features = [\"macros\", \"rt-multi-thread\"] }}\n",
            path("codegen"),
            path("runtime"),
        );
        scratch.write("Cargo.toml", manifest);
        scratch.write(
            "build.rs",
            "fn main() {\n    toolwright_codegen::build();\n}\n",
        );
        scratch
    }

    /// Adds a line to `[dependencies]`, such as `serde_json = "1"`. The workspace must use that crate too.
    pub fn depend_on(&self, line: &str) -> &Self {
        self.write("Cargo.toml", format!("{}{line}\n", self.read("Cargo.toml")))
    }

    /// Where `file` is in the crate; `""` gives its folder.
    pub fn path(&self, file: &str) -> PathBuf {
        self.folder.path().join(file)
    }

    /// The text of `file`.
    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file))
            .unwrap_or_else(|error| panic!("cannot read {file}: {error}"))
    }

    /// Writes `file`, and the folders above it.
    pub fn write(&self, file: &str, contents: impl AsRef<[u8]>) -> &Self {
        let path = self.path(file);
        fs::create_dir_all(path.parent().expect("a file is in a folder"))
            .expect("a writable folder");
        fs::write(path, contents).unwrap_or_else(|error| panic!("cannot write {file}: {error}"));
        self
    }

    /// Writes `file` with the contents of `source`.
    pub fn copy(&self, file: &str, source: impl AsRef<Path>) -> &Self {
        let source = source.as_ref();
        let contents = fs::read(source);
        self.write(
            file,
            contents.unwrap_or_else(|error| panic!("cannot read {}: {error}", source.display())),
        )
    }

    /// Cargo in the crate's folder, with no arguments yet.
    pub fn cargo(&self) -> Command {
        cargo_in(self.folder.path())
    }

    /// Runs `cargo build`, and gives what it printed: `Ok` if it succeeded.
    pub fn build(&self) -> Result<String, String> {
        let Output { status, stderr, .. } =
            self.cargo().arg("build").output().expect("cargo starts");
        let log = String::from_utf8_lossy(&stderr).into_owned();
        if status.success() { Ok(log) } else { Err(log) }
    }

    /// Runs the program, which must succeed, and gives its standard output.
    pub fn run(&self, arguments: &[&str]) -> String {
        let output = self
            .cargo()
            .args(["run", "--quiet", "--"])
            .args(arguments)
            .output()
            .expect("cargo starts");
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).expect("the output is UTF-8")
    }
}
