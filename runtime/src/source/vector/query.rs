//! What a search asks for.

use std::fmt;

use serde_json::{Map, Value};

/// A search.
#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    text: String,
    k: usize,
    search_type: SearchType,
    filter: Filter,
}

/// How results are chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SearchType {
    /// The nearest.
    #[default]
    Similarity,
    /// Maximal marginal relevance: near the query, and unlike each other.
    Mmr,
}

impl Query {
    /// A search for the 4 documents nearest to `text`.
    pub fn new(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            k: 4,
            search_type: SearchType::default(),
            filter: Filter::default(),
        }
    }

    /// Sets how many results are wanted.
    #[must_use]
    pub fn with_k(self, k: usize) -> Self {
        Self { k, ..self }
    }

    /// Sets how results are chosen.
    #[must_use]
    pub fn with_search_type(self, search_type: SearchType) -> Self {
        Self {
            search_type,
            ..self
        }
    }

    /// Adds a condition: the metadata's `key` must equal `value` or, if that is a list, one of its items.
    #[must_use]
    pub fn with_filter(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        let allowed = match value.into() {
            Value::Array(items) => items,
            one => vec![one],
        };
        self.filter.0.push((key.into(), allowed));
        self
    }

    /// What to search for.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// How many results are wanted.
    pub fn k(&self) -> usize {
        self.k
    }

    /// How results are chosen.
    pub fn search_type(&self) -> SearchType {
        self.search_type
    }

    /// What a result's metadata must satisfy.
    pub fn filter(&self) -> &Filter {
        &self.filter
    }
}

/// Conditions on metadata, all of which must hold. Only strings, numbers and booleans are ever equal.
#[derive(Clone, Default, PartialEq)]
pub struct Filter(Vec<(String, Vec<Value>)>);

impl Filter {
    /// Each key, with the values that it may have.
    pub fn equalities(&self) -> impl Iterator<Item = (&str, &[Value])> {
        self.0
            .iter()
            .map(|(key, allowed)| (key.as_str(), allowed.as_slice()))
    }

    /// Whether a document with this metadata passes.
    pub fn matches(&self, metadata: &Map<String, Value>) -> bool {
        self.equalities().all(|(key, allowed)| {
            metadata
                .get(key)
                .is_some_and(|value| allowed.iter().any(|one| is_equal(one, value)))
        })
    }

    /// The conditions without the values that equal nothing; `None` if no document can pass.
    pub(super) fn satisfiable(&self) -> Option<Self> {
        let conditions = self.0.iter().map(|(key, allowed)| {
            let allowed: Vec<_> = allowed
                .iter()
                .filter(|one| is_equal(one, one))
                .cloned()
                .collect();
            (!allowed.is_empty()).then(|| (key.clone(), allowed))
        });
        conditions.collect::<Option<_>>().map(Self)
    }
}

fn is_equal(left: &Value, right: &Value) -> bool {
    match (left, right) {
        // 2 is 2.0, but two integers are compared exactly: as floats, large ids would collide.
        (Value::Number(left), Value::Number(right)) => {
            let whole = |number: &serde_json::Number| {
                let float = number
                    .as_f64()
                    .filter(|float| float.fract() == 0.0 && float.abs() < 1e30);
                number.as_i128().or(float.map(|float| float as i128))
            };
            left == right || whole(left).is_some_and(|left| Some(left) == whole(right))
        }
        (Value::String(_) | Value::Bool(_), _) => left == right,
        _ => false,
    }
}

/// Shows the keys only, since the values may come from the context.
impl fmt::Debug for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Filter")
            .field(&self.0.iter().map(|(key, _)| key).collect::<Vec<_>>())
            .finish()
    }
}
