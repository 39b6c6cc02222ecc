//! Tools that are checked while the program runs: from files, or from builders in code.

use std::fmt;
use std::path::{Path, PathBuf};

use toolwright_check::{Input, Source};
use toolwright_plan::Bundle;

use crate::{Diagnostic, Error, Toolkit};

impl Toolkit {
    /// Reads and checks a tools file, or a folder of them, as a build does.
    ///
    /// `resources` is a path, or `None` for the resources.yaml beside `tools`. Warnings go to `tracing`.
    /// Nothing is connected until a tool is called. [`Loader`] has more options.
    ///
    /// ```no_run
    /// use toolwright::{Registry, Toolkit};
    ///
    /// Registry::global().register(Toolkit::load("tools.yaml", None)?);
    /// # Ok::<(), toolwright::LoadError>(())
    /// ```
    pub fn load(tools: impl AsRef<Path>, resources: impl OptionalPath) -> Result<Self, LoadError> {
        let mut loader = Loader::new().tools(tools);
        loader.0.resources = resources.into_path();
        loader.load()
    }
}

/// A path in any of its usual forms, or `None`.
pub trait OptionalPath: sealed::Sealed {}

mod sealed {
    pub trait Sealed {
        fn into_path(self) -> Option<std::path::PathBuf>;
    }
}

macro_rules! optional_path {
    ($($ty:ty),+) => {$(
        impl OptionalPath for $ty {}

        impl sealed::Sealed for $ty {
            fn into_path(self) -> Option<PathBuf> {
                Some(self.into())
            }
        }
    )+};
}

optional_path!(&str, String, &String, &Path, PathBuf, &PathBuf);

// With only one `Option`, a bare `None` needs no annotation.
impl OptionalPath for Option<&Path> {}

impl sealed::Sealed for Option<&Path> {
    fn into_path(self) -> Option<PathBuf> {
        self.map(Path::to_owned)
    }
}

/// Loads tools from several files, or from text.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Loader(pub(crate) Input);

impl Loader {
    /// A loader with nothing to load yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a tools file, or a folder of them.
    pub fn tools(mut self, path: impl AsRef<Path>) -> Self {
        self.0.tools.push(path.as_ref().to_owned());
        self
    }

    /// Adds the text of a tools file. Paths in it start from the working directory.
    pub fn tools_text(mut self, yaml: &str) -> Self {
        let name = match self.0.tools_text.len() {
            0 => "<tools>".to_owned(),
            earlier => format!("<tools {}>", earlier + 1),
        };
        self.0.tools_text.push(Source::new(name, yaml));
        self
    }

    /// Sets the resources file, in place of the resources.yaml beside the first tools file.
    pub fn resources(mut self, path: impl AsRef<Path>) -> Self {
        (self.0.resources, self.0.resources_text) = (Some(path.as_ref().to_owned()), None);
        self
    }

    /// Sets the text of the resources file. Paths in it start from the working directory.
    pub fn resources_text(mut self, yaml: &str) -> Self {
        (self.0.resources, self.0.resources_text) = (None, Some(Source::new("<resources>", yaml)));
        self
    }

    /// Makes warnings errors.
    pub fn strict(mut self, strict: bool) -> Self {
        self.0.strict = strict;
        self
    }

    /// Every error and warning, without making the tools.
    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        Diagnostic::all_of(&toolwright_check::check(&self.0).report)
    }

    /// Checks the tools and makes them. Warnings go to `tracing`.
    pub fn load(&self) -> Result<Toolkit, LoadError> {
        let toolkit = super::bind::toolkit_of(checked(&self.0)?);
        #[cfg(feature = "flows")]
        toolkit.check_flows().map_err(|faults| LoadError {
            diagnostics: faults.to_vec(),
        })?;
        Ok(toolkit)
    }
}

pub(super) fn checked(input: &Input) -> Result<Bundle, LoadError> {
    let checked = toolwright_check::check(input);
    let diagnostics = Diagnostic::all_of(&checked.report);
    let Ok(bundle) = checked.into_bundle() else {
        return Err(LoadError { diagnostics });
    };
    for warning in diagnostics {
        tracing::warn!("{warning}");
    }
    Ok(bundle)
}

/// The mistakes that kept tools from loading. It displays all of them, as `cargo build` does.
#[derive(Clone)]
pub struct LoadError {
    pub(super) diagnostics: Vec<Diagnostic>,
}

impl LoadError {
    /// The errors and the warnings, in the order of the files. At least one is an error.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            &self
                .diagnostics
                .iter()
                .map(Diagnostic::to_string)
                .collect::<Vec<_>>()
                .join("\n\n"),
        )
    }
}

/// Reads like `Display`, since this is what `fn main() -> Result` and `unwrap` print.
impl fmt::Debug for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the tools cannot be loaded\n\n{self}")
    }
}

impl std::error::Error for LoadError {}

impl From<LoadError> for Error {
    fn from(error: LoadError) -> Self {
        Self::invalid_arguments(error)
    }
}
