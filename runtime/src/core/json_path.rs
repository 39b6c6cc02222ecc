//! Picks from a JSON reply, as `response_path` does.

use serde_json::Value;
use serde_json_path::PathElement;

use crate::value::ExactJson;
use crate::{Error, Result};

/// A parsed query.
pub(crate) struct JsonPath {
    pub(super) parsed: serde_json_path::JsonPath,
    plan: toolwright_plan::JsonPath,
}

impl JsonPath {
    pub(crate) fn new(plan: &toolwright_plan::JsonPath) -> Result<Self> {
        let query = super::comparisons::by_value(&plan.query);
        let parsed = serde_json_path::JsonPath::parse(&query).map_err(|fault| {
            Error::failed(format_args!("`{}` is no JSONPath: {fault}", plan.query))
        })?;
        Ok(Self {
            parsed,
            plan: plan.clone(),
        })
    }

    /// The one value of a singular path, or the list of any other's.
    #[allow(dead_code, reason = "only optional sources have a `response_path`")]
    pub(crate) fn pick(&self, reply: &ExactJson) -> Result<ExactJson> {
        let mut found = self.find_all(reply).into_iter();
        if !self.plan.singular {
            return Ok(found.collect());
        }
        found.next().ok_or_else(|| {
            let keys = reply
                .tree
                .as_object()
                .map(|object| object.keys().take(20).cloned().collect::<Vec<_>>());
            let keys = keys.map_or_else(String::new, |keys| {
                format!("; its keys are [{}]", keys.join(", "))
            });
            Error::failed(format_args!(
                "the reply has nothing at `{}`{keys}",
                self.plan.query
            ))
        })
    }

    /// Each value that the path leads to.
    pub(crate) fn find_all(&self, reply: &ExactJson) -> Vec<ExactJson> {
        if reply.numerals.is_none() {
            return self
                .parsed
                .query(&reply.tree)
                .into_iter()
                .map(|found| found.clone().into())
                .collect();
        }
        let mut all = Vec::new();
        for found in self.parsed.query_located(&reply.tree) {
            let mut numerals = &reply.numerals;
            for step in found.location().iter() {
                numerals = match step {
                    PathElement::Name(key) => numerals.member(key),
                    PathElement::Index(index) => numerals.item(*index),
                };
            }
            all.push(ExactJson {
                tree: found.node().clone(),
                numerals: numerals.clone(),
            });
        }
        all
    }

    /// The last value that the path leads to.
    #[allow(dead_code, reason = "only HTTP tools, which are optional, have pages")]
    pub(crate) fn find_last<'a>(&self, reply: &'a Value) -> Option<&'a Value> {
        self.parsed.query(reply).last()
    }
}
