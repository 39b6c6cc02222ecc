//! Checks `tools.yaml` and `resources.yaml` while your crate builds, and generates typed calls.
//!
//! ```no_run
//! // build.rs, in `main`
//! toolwright_codegen::build();
//! ```
//!
//! `toolwright::include_tools!()` brings the result into a module. A mistake in the files becomes
//! a compiler error there, with its file, line and column. The tools that it does not touch are still generated.

mod build_script;
mod source;

use std::fmt;
use std::path::PathBuf;

use toolwright_check::{Checked, Input};

/// Generates the tools of `tools.yaml`, beside `Cargo.toml`. Call it from `build.rs`.
pub fn build() {
    Builder::new().build();
}

/// [`build`] with other files or settings.
///
/// ```no_run
/// toolwright_codegen::Builder::new().tools("config/tools").resources("config/resources.yaml").strict(true).build();
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Builder {
    tools: Vec<PathBuf>,
    resources: Option<PathBuf>,
    strict: bool,
    name: Option<String>,
    derives: Vec<String>,
    shared_enums: Vec<String>,
}

impl Builder {
    /// The settings of [`build`].
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a tools file, or a folder of them, in place of `tools.yaml`. Paths start from the package's root.
    pub fn tools(mut self, path: impl Into<PathBuf>) -> Self {
        self.tools.push(path.into());
        self
    }

    /// Sets the resources file, in place of the `resources.yaml` beside the first tools file.
    pub fn resources(mut self, path: impl Into<PathBuf>) -> Self {
        self.resources = Some(path.into());
        self
    }

    /// Makes warnings errors, such as the one for SQL that cannot be checked.
    pub fn strict(mut self, strict: bool) -> Self {
        self.strict = strict;
        self
    }

    /// Names the output, for a crate with several: `include_tools!("admin")` brings in the one named `admin`.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Adds a derive, such as `serde::Deserialize`, to every generated struct and enum.
    /// They have `Debug`, `Clone` and `PartialEq` already, and rows, outputs and enums have `Serialize`.
    pub fn derive(mut self, path: impl Into<String>) -> Self {
        self.derives.push(path.into());
        self
    }

    /// Uses an enum that another tool set generates, such as `crate::shop::OrderStatus`, in place of generating
    /// the one that `types` calls by that name. The build fails if their labels differ.
    pub fn shared_enum(mut self, path: impl Into<String>) -> Self {
        self.shared_enums.push(path.into());
        self
    }

    /// Checks the files and writes the code where `include_tools!` finds it. Call it from `build.rs`.
    pub fn build(self) {
        build_script::run(&self);
    }

    /// Checks the files as a build does, and gives the code in place of writing it.
    pub fn generate(&self) -> Result<String, Error> {
        let checked = self.check();
        match checked.bundle() {
            Some(bundle) => source::render(bundle, self).map_err(Error),
            None => Err(Error(checked.report.render(false))),
        }
    }

    fn check(&self) -> Checked {
        let tools = if self.tools.is_empty() {
            vec!["tools.yaml".into()]
        } else {
            self.tools.clone()
        };
        let (resources, strict) = (self.resources.clone(), self.strict);
        toolwright_check::check(&Input {
            tools,
            resources,
            strict,
            building: true,
            ..Input::default()
        })
    }
}

/// Why no code was generated. It displays as the diagnostics.
#[derive(Clone)]
pub struct Error(String);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

/// What the `toolwright` command needs. It is no stable interface.
#[doc(hidden)]
pub mod __private {
    pub use crate::source::{render, summary};
}
