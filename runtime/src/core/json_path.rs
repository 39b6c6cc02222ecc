//! Picks from a JSON reply: `response_path` and `success_condition`.

use serde_json::Value;
use serde_json_path::PathElement;
use toolwright_plan::{Kind, Success, Type};

use crate::types::Decimal;
use crate::value::ExactJson;
use crate::{Error, Result};

/// A parsed query.
pub(crate) struct JsonPath {
    parsed: serde_json_path::JsonPath,
    plan: toolwright_plan::JsonPath,
}

impl JsonPath {
    pub(crate) fn new(plan: &toolwright_plan::JsonPath) -> Result<Self> {
        let parsed = serde_json_path::JsonPath::parse(&plan.query).map_err(|fault| {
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

    /// Fails as `success` says, unless the path leads to a value other than `false`, `null`, zero or an empty one.
    pub(crate) fn require(&self, reply: &Value, ty: &Type, success: &Success) -> Result<()> {
        let mut reply = reply.clone();
        self.read_decimals(&mut reply, &ty.kind);
        let found = self.parsed.query(&reply);
        if found.iter().copied().any(crate::value::is_truthy) {
            return Ok(());
        }
        let error = success
            .message
            .as_ref()
            .map(Error::failed)
            .unwrap_or_else(|| {
                // What is not truthy is empty, so it holds no secret.
                let found = match found.first() {
                    Some(found) => format!("it is {found}"),
                    None if self.plan.singular => "it is missing".to_owned(),
                    None => "nothing matches".to_owned(),
                };
                let query = &self.plan.query;
                Error::failed(format_args!(
                    "the reply's `{query}` does not say it succeeded: {found}"
                ))
            });
        Err(match &success.code {
            Some(code) => error.with_code(code),
            None => error,
        })
    }

    /// Makes a number of each decimal in `json`. As the string that it is in JSON, "0.00" would be truthy, and
    /// "10.50" not greater than 0.
    fn read_decimals(&self, json: &mut Value, kind: &Kind) {
        match (json, kind) {
            (json, Kind::Named(named)) => self.read_decimals(json, &named.definition().ty().kind),
            (Value::Array(items), _) => {
                for item in items {
                    self.read_decimals(item, kind.of_item());
                }
            }
            (Value::Object(members), _) => {
                for (key, member) in members {
                    self.read_decimals(member, kind.of_member(key));
                }
            }
            (json, _) => {
                let decimal = json.as_str().filter(|text| self.is_decimal(text, kind));
                if let Some(Ok(number)) = decimal.map(str::parse) {
                    *json = Value::Number(number);
                }
            }
        }
    }

    /// Whether `text` is a decimal, and the query does not take it as text.
    fn is_decimal(&self, text: &str, kind: &Kind) -> bool {
        let is_decimal = match kind {
            Kind::Decimal => true,
            // Longer digits are likelier an id, which a float could mistake for another.
            Kind::Any | Kind::Scalar => {
                text.len() <= f64::DIGITS as usize && Decimal::is_canonical(text)
            }
            _ => false,
        };
        let has = |part: &str| self.plan.query.contains(part);
        let is_quoted = || has(&format!("'{text}'")) || has(&format!("\"{text}\""));
        is_decimal && !is_quoted() && !has("match(") && !has("search(")
    }
}
