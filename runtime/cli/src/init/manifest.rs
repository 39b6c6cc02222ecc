//! The new crate's Cargo.toml.

use std::path::Path;

use serde_json::Value;
use toolwright_plan::Driver;

use crate::failure::{Failure, Outcome};

/// Where toolwright comes from.
pub enum Origin {
    Git(String),
    Checkout(String),
    Registry,
}

impl Origin {
    /// What the options say, or else where this program itself came from.
    pub fn choose(git: Option<&str>, path: Option<&Path>) -> Outcome<Self> {
        let built_in = Path::new(env!("CARGO_MANIFEST_DIR"));
        match (git, path) {
            (Some(url), _) if has_password(url) => Err(Failure::usage(
                "the --git URL holds a password; leave that to a credential helper of git",
            )),
            (Some(url), _) => Ok(Self::Git(url.to_owned())),
            (_, Some(path)) => Self::checkout(path).ok_or_else(|| {
                Failure::fault(format_args!(
                    "`{}` is not the root of a checkout of toolwright",
                    path.display()
                ))
            }),
            // Cargo puts this file in each package that it makes.
            _ if built_in.join("Cargo.toml.orig").exists() => Ok(Self::Registry),
            _ => Self::checkout(&built_in.join("../..")).ok_or_else(|| {
                Failure::usage(
                    "the sources that this program was built from are gone; give --git URL or --path DIR",
                )
            }),
        }
    }

    fn checkout(root: &Path) -> Option<Self> {
        let is_ours = ["runtime", "codegen"]
            .iter()
            .all(|part| root.join(part).join("Cargo.toml").is_file());
        let root = root.canonicalize().ok().filter(|_| is_ours)?;
        Some(Self::Checkout(
            root.to_str()?.trim_start_matches(r"\\?\").to_owned(),
        ))
    }

    fn keys(&self, folder: &str) -> String {
        // A JSON string is a TOML string.
        match self {
            Self::Git(url) => format!("git = {}", Value::from(url.as_str())),
            Self::Checkout(root) => format!("path = {}", Value::from(format!("{root}/{folder}"))),
            Self::Registry => format!("version = \"{}\"", env!("CARGO_PKG_VERSION")),
        }
    }
}

fn has_password(url: &str) -> bool {
    let authority = url
        .split_once("://")
        .and_then(|(_, rest)| rest.split('/').next());
    authority
        .and_then(|authority| authority.rsplit_once('@'))
        .is_some_and(|(user, _)| user.contains(':'))
}

/// A name that cargo takes for a package and its program, and that no dependency has.
fn package_name(folder: &Path) -> String {
    let folder = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
    let name = folder
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
    let name = name.trim_matches('-');
    let is_taken = name.starts_with("toolwright")
        || [
            "build",
            "deps",
            "examples",
            "incremental",
            "self",
            "std",
            "core",
            "test",
            "tokio",
        ]
        .contains(&name);
    if name.starts_with(|c: char| c.is_ascii_alphabetic()) && !is_taken {
        name.to_owned()
    } else {
        format!("app-{name}").trim_end_matches('-').to_owned()
    }
}

/// The text of Cargo.toml.
pub fn text(folder: &Path, origin: &Origin, driver: Option<Driver>) -> String {
    let (runtime, codegen) = match driver {
        Some(Driver::Sqlite) => ("sqlite-standalone", r#""sqlite""#),
        Some(Driver::Postgres) => ("postgres", r#""postgres""#),
        Some(Driver::Mysql) => ("mysql", ""),
        None => ("http", r#""http""#),
    };
    format!(
        r#"[package]
name = "{}"
version = "0.1.0"
edition = "2024"

# Only what these tools need is built. For another kind, add "flows", "http", "postgres" or "sqlite" to both lists of features.
[dependencies]
toolwright = {{ {}, default-features = false, features = ["{runtime}"] }}
tokio = {{ version = "1", features = ["macros", "rt-multi-thread"] }}

[build-dependencies]
toolwright-codegen = {{ {}, default-features = false, features = [{codegen}] }}

# Remove the rest to make the crate a member of a workspace around it.
[workspace]

# Dependencies build faster without what is needed only to debug or edit them.
[profile.dev.package."*"]
debug = false
incremental = false
"#,
        package_name(folder),
        origin.keys("runtime"),
        origin.keys("codegen"),
    )
}
