//! Matches the patterns of Rust types, remote tools and APIs, which may use more than tools.yaml allows.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use toolwright_plan::judge::Pattern;

/// The patterns come from the tools' schemas, so only a server that keeps importing new ones gets here.
const MOST_KEPT: usize = 4096;

/// Whose schema it is, which decides how strictly it is read, and what becomes of a pattern that cannot be compiled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Author {
    /// A Rust type's. Nothing else would enforce the pattern, so the value is refused.
    Application,
    /// Another server's, which then judges the value itself.
    Remote,
    /// A tool source's. No Rust type and no server judges the value afterwards, so the schema is taken to the letter.
    ToolSource,
}

enum Matcher {
    /// It takes time in proportion to the text, and as in JSON Schema its `\d` and `\w` are ASCII.
    Linear(Pattern),
    /// For look-around, back-references and `\p{..}`. It gives up on a text that takes too long.
    #[cfg(feature = "patterns")]
    Backtracking(fancy_regex::Regex),
    /// Why it cannot be compiled.
    Unusable(String),
}

impl Matcher {
    fn new(text: &str) -> Self {
        let linear = Pattern::new(text);
        if linear.fault().is_none() {
            return Self::Linear(linear);
        }
        #[cfg(feature = "patterns")]
        return fancy_regex::Regex::new(text)
            .map_or_else(|why| Self::Unusable(why.to_string()), Self::Backtracking);
        #[cfg(not(feature = "patterns"))]
        Self::Unusable("it needs toolwright's feature `patterns`".into())
    }

    fn of(text: &str) -> Arc<Self> {
        static COMPILED: LazyLock<Mutex<HashMap<String, Arc<Matcher>>>> =
            LazyLock::new(Mutex::default);
        let mut compiled = COMPILED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(matcher) = compiled.get(text) {
            return matcher.clone();
        }
        if compiled.len() >= MOST_KEPT {
            compiled.clear();
        }
        compiled
            .entry(text.to_owned())
            .or_insert(Arc::new(Self::new(text)))
            .clone()
    }
}

/// Why `pattern` cannot be compiled, if it cannot.
pub(super) fn fault(pattern: &str) -> Option<String> {
    match Matcher::new(pattern) {
        Matcher::Linear(_) => None,
        #[cfg(feature = "patterns")]
        Matcher::Backtracking(_) => None,
        Matcher::Unusable(why) => Some(why),
    }
}

/// The error says what is wrong with `text`.
pub(super) fn require_match(pattern: &str, text: &str, author: Author) -> Result<(), String> {
    let is_match = match &*Matcher::of(pattern) {
        Matcher::Linear(linear) => linear.is_match(text),
        #[cfg(feature = "patterns")]
        Matcher::Backtracking(regex) => regex.is_match(text).unwrap_or(false),
        Matcher::Unusable(_) if author == Author::Remote => true,
        Matcher::Unusable(why) => {
            return Err(format!(
                "cannot be checked against the pattern `{pattern}`: {why}"
            ));
        }
    };
    if is_match {
        Ok(())
    } else {
        Err(format!("must match the pattern `{pattern}`"))
    }
}
