//! Groups of tools, and the ways to narrow and rename them.

use std::fmt;
use std::sync::Arc;

use crate::core::Placeholder;
use crate::core::resources::Resources;
use crate::value::suggestion;
use crate::{Error, ErrorKind, Result, Tool};

/// A group of tools: the generated `toolkit()`, a module's ([`tools_in!`](crate::tools_in)), a
/// `#[tools]` block's, one loaded at run time, or any mix of those.
#[derive(Clone, Default)]
pub struct Toolkit {
    pub(crate) tools: Vec<Tool>,
    /// Kept so that a registry can find a bundle's models and stores by name.
    pub(crate) resources: Vec<Arc<Resources>>,
}

impl Toolkit {
    /// An empty toolkit.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a placeholder, a [`Tool`] or another toolkit.
    #[must_use]
    pub fn with(
        mut self,
        tools: impl Into<Toolkit>, /* for `#[tool] fn add`, pass `ADD` */
    ) -> Self {
        let more = tools.into();
        self.tools.extend(more.tools);
        self.resources.extend(more.resources);
        self
    }

    /// Puts `prefix` before each name. It is an error if a name then breaks the rule for names.
    pub fn prefix(mut self, prefix: &str) -> Result<Self> {
        let renamed = self.tools.into_iter().map(|tool| {
            let name = format!("{prefix}{}", tool.name());
            tool.renamed(name)
        });
        self.tools = renamed.collect::<Result<_>>()?;
        Ok(self)
    }

    /// Keeps only the named tools, each with or without its prefix. A name that no tool has is an error.
    pub fn include(self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        self.select(names, true)
    }

    /// Drops the named tools, each with or without its prefix. A name that no tool has is an error.
    pub fn exclude(self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        self.select(names, false)
    }

    /// Keeps only the tools that have `tag`.
    #[must_use]
    pub fn tagged(mut self, tag: &str) -> Self {
        self.tools
            .retain(|tool| tool.tags().iter().any(|own| own == tag));
        self
    }

    /// The tools, in order.
    pub fn tools(&self) -> &[Tool] {
        &self.tools
    }

    /// The `instructions` of the files that its tools come from, each once.
    pub(crate) fn instructions(&self) -> Vec<String> {
        let planned = self.tools.iter().filter_map(Tool::planned);
        let bundles = self
            .resources
            .iter()
            .chain(planned.map(|planned| &planned.resources));
        let mut all = Vec::new();
        for text in bundles.flat_map(|bundle| &bundle.plan.instructions) {
            if !text.is_empty() && !all.contains(text) {
                all.push(text.clone());
            }
        }
        all
    }

    fn select(
        mut self,
        names: impl IntoIterator<Item = impl AsRef<str>>,
        keep: bool,
    ) -> Result<Self> {
        let mut named = vec![false; self.tools.len()];
        for name in names {
            let name = name.as_ref();
            // A full name is meant before another tool's name without its prefix.
            let is_full = self.tools.iter().any(|tool| tool.name() == name);
            let has_name = |tool: &Tool| {
                name == if is_full {
                    tool.name()
                } else {
                    &tool.0.own_name
                }
            };
            if !self.tools.iter().any(has_name) {
                return Err(unknown_tool(name, self.tools.iter().map(Tool::name)));
            }
            named
                .iter_mut()
                .zip(&self.tools)
                .for_each(|(named, tool)| *named |= has_name(tool));
        }
        let mut named = named.into_iter();
        self.tools.retain(|_| named.next() == Some(keep));
        Ok(self)
    }
}

pub(crate) fn unknown_tool<'a>(name: &str, known: impl Iterator<Item = &'a str> + Clone) -> Error {
    let help = suggestion(name, known.clone()).unwrap_or_else(|| {
        match known.take(31).collect::<Vec<_>>() {
            few if (1..=30).contains(&few.len()) => format!(" (there are `{}`)", few.join("`, `")),
            _ => String::new(),
        }
    });
    Error::new(
        ErrorKind::UnknownTool,
        format_args!("there is no tool `{}`{help}", crate::value::clipped(name)),
    )
}

impl From<Tool> for Toolkit {
    fn from(tool: Tool) -> Self {
        Self::from_iter([tool])
    }
}

/// A placeholder function, such as `GET_USER`, is the toolkit of that one tool.
impl<F: FnOnce() -> P, P: Placeholder> From<F> for Toolkit {
    fn from(placeholder: F) -> Self {
        placeholder().tool().into()
    }
}

impl FromIterator<Tool> for Toolkit {
    fn from_iter<I: IntoIterator<Item = Tool>>(tools: I) -> Self {
        Self {
            tools: tools.into_iter().collect(),
            resources: Vec::new(),
        }
    }
}

impl fmt::Debug for Toolkit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Toolkit")
            .field(&self.tools.iter().map(Tool::name).collect::<Vec<_>>())
            .finish()
    }
}
