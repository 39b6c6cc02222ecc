//! A path into a reply.

use serde::{Deserialize, Serialize};

/// A valid RFC 9535 query.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JsonPath {
    /// The query, starting with `$`.
    pub query: String,
    /// Whether it names at most one value, so that the result is that value and not a list.
    pub singular: bool,
}

impl JsonPath {
    /// Whether it may look at an item of a list other than the first. A digit in a name may pass for an index.
    pub fn may_pass_first_item(&self) -> bool {
        !self.singular || unquoted_at(&self.query).any(|(_, c)| matches!(c, '1'..='9'))
    }

    /// Whether it leads through a member that is named like a secret. What a filter only tests does not count.
    pub(crate) fn passes_secret(&self) -> bool {
        let mut path = self.query.clone();
        for pair in brackets(&self.query).into_iter().rev() {
            if self.query[pair.start + 1..].trim_start().starts_with('?') {
                path.replace_range(pair, ".");
            }
        }
        path.split(['.', '[', ',']).any(crate::is_secret_name)
    }

    /// Whether it ends in a filter that does more than ask if something is there.
    pub fn ends_in_test(&self) -> bool {
        let last = brackets(&self.query).pop();
        last.filter(|last| last.end == self.query.len())
            .is_some_and(|last| unquoted_at(&self.query[last]).any(|(_, c)| "=<>!(".contains(c)))
    }
}

/// The characters of a query outside its strings, each with its byte. A string's opening quote is among them.
pub fn unquoted_at(query: &str) -> impl Iterator<Item = (usize, char)> {
    let (mut quote, mut escaped) = (None, false);
    query.char_indices().filter(move |(_, c)| {
        let outside = quote.is_none();
        match (quote, *c) {
            (None, '\'' | '"') => quote = Some(*c),
            (Some(open), c) if open == c && !escaped => quote = None,
            _ => {}
        }
        escaped = !escaped && *c == '\\';
        outside
    })
}

/// The outermost pairs of brackets in a query.
pub fn brackets(query: &str) -> Vec<std::ops::Range<usize>> {
    let (mut found, mut open) = (Vec::new(), Vec::new());
    for (at, c) in unquoted_at(query) {
        if c == '[' {
            open.push(at);
        } else if c == ']'
            && let Some(start) = open.pop()
            && open.is_empty()
        {
            found.push(start..at + 1);
        }
    }
    found
}
