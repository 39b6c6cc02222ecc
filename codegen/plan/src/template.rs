//! Text with holes: `{param}` placeholders and `${VAR}` references.

use std::env::VarError;
use std::fmt;

use serde::{Deserialize, Serialize};

/// Text with holes. It may hold a secret, so `Debug` shows nothing of it.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Template(pub Vec<Part>);

/// A piece of a [`Template`].
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    /// Literal text.
    Text(String),
    /// The argument at this index of the signature.
    Param(usize),
    /// An environment variable, read when the program runs.
    Env {
        /// The variable.
        name: String,
        /// What stands for it when it is unset or empty.
        default: Option<String>,
    },
}

/// An environment variable that a template needs and the process lacks.
#[derive(Debug)]
pub struct MissingVariable(pub String);

impl fmt::Display for MissingVariable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the environment variable `{}` is not set, or is not UTF-8",
            self.0
        )
    }
}

impl std::error::Error for MissingVariable {}

impl Template {
    /// A template with no holes.
    pub fn text(text: impl Into<String>) -> Self {
        Self(vec![Part::Text(text.into())])
    }

    /// The template with each variable replaced by its value, so that only text and arguments are left.
    pub fn read_env(&self) -> Result<Self, MissingVariable> {
        self.read_by(|name| std::env::var(name))
    }

    fn read_by(
        &self,
        lookup: impl Fn(&str) -> Result<String, VarError>,
    ) -> Result<Self, MissingVariable> {
        let parts = self.0.iter().map(|part| match part {
            Part::Env { name, default } => match (lookup(name), default) {
                (Ok(value), _) if !value.is_empty() || default.is_none() => Ok(Part::Text(value)),
                (Ok(_) | Err(VarError::NotPresent), Some(default)) => {
                    Ok(Part::Text(default.clone()))
                }
                _ => Err(MissingVariable(name.clone())),
            },
            part => Ok(part.clone()),
        });
        parts.collect::<Result<_, _>>().map(Self)
    }

    /// The text that it has when no variable is set, which is all that a build may know of it.
    pub fn default_text(&self) -> Option<String> {
        let texts = self.0.iter().map(|part| match part {
            Part::Text(text) => Some(text.as_str()),
            Part::Env { default, .. } => default.as_deref(),
            Part::Param(_) => None,
        });
        texts.collect()
    }

    /// The text of a template that takes no arguments.
    pub fn resolve(&self) -> Result<String, MissingVariable> {
        self.resolve_by(|name| std::env::var(name))
    }

    /// As [`resolve`](Self::resolve), with `lookup` in place of the process's environment.
    pub fn resolve_by(
        &self,
        lookup: impl Fn(&str) -> Result<String, VarError>,
    ) -> Result<String, MissingVariable> {
        let parts = self.read_by(lookup)?.0.into_iter();
        Ok(parts
            .filter_map(|part| {
                if let Part::Text(text) = part {
                    Some(text)
                } else {
                    None
                }
            })
            .collect())
    }
}

impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Template(..)")
    }
}
