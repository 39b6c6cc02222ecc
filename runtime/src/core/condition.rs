//! Judges a reply by its tool's `success_condition`.

use serde_json::Value;
use toolwright_plan::{Kind, Success, Type};

use super::json_path::JsonPath;
use crate::types::Decimal;
use crate::value::is_truthy;
use crate::{Error, Result};

/// A condition with its paths parsed.
pub(crate) struct Condition {
    plan: Success,
    path: JsonPath,
    /// The paths of the plan's `texts`.
    texts: Vec<JsonPath>,
}

impl Condition {
    pub(crate) fn new(plan: &Success) -> Result<Self> {
        let texts = plan.texts.iter().map(|text| JsonPath::new(&text.path));
        Ok(Self {
            plan: plan.clone(),
            path: JsonPath::new(&plan.path)?,
            texts: texts.collect::<Result<_>>()?,
        })
    }

    /// Fails unless the path leads to a value other than `false`, `null`, zero or an empty one.
    pub(crate) fn require(&self, reply: &Value, ty: &Type) -> Result<()> {
        let mut judged = reply.clone();
        read_decimals(&mut judged, &ty.kind);
        self.put_texts_back(&mut judged, reply);
        let found = self.path.parsed.query(&judged);
        if found.iter().copied().any(is_truthy) {
            return Ok(());
        }
        let error = match &self.plan.message {
            Some(message) => Error::failed(message),
            None => self.explain(found.first()),
        };
        Err(match &self.plan.code {
            Some(code) => error.with_code(code),
            None => error,
        })
    }

    /// Undoes [`read_decimals`] for the values that a filter takes as text.
    fn put_texts_back(&self, judged: &mut Value, reply: &Value) {
        for (path, operand) in self.texts.iter().zip(&self.plan.texts) {
            for found in path.parsed.query_located(reply) {
                if let Some(text) = found.node().as_str()
                    && operand.only_if.as_ref().is_none_or(|only| only == text)
                    && let Some(value) = judged.pointer_mut(&found.location().to_json_pointer())
                {
                    *value = text.into();
                }
            }
        }
    }

    /// What is not truthy is empty, so this shows no secret.
    fn explain(&self, found: Option<&Value>) -> Error {
        let path = &self.plan.path;
        let found = match found {
            Some(found) => format!("it is {found}"),
            None if path.singular => "it is missing".to_owned(),
            None => "nothing matches".to_owned(),
        };
        Error::failed(format_args!(
            "the reply's `{}` does not say it succeeded: {found}",
            path.query
        ))
    }
}

/// Makes a number of each decimal in `json`. As the string that it is in JSON, "0.00" would be truthy, and
/// "10.50" not greater than 0.
fn read_decimals(json: &mut Value, kind: &Kind) {
    match (json, kind) {
        (json, Kind::Named(named)) => read_decimals(json, &named.definition().ty().kind),
        (Value::Array(items), _) => {
            for item in items {
                read_decimals(item, kind.of_item());
            }
        }
        (Value::Object(members), _) => {
            for (key, member) in members {
                read_decimals(member, kind.of_member(key));
            }
        }
        (json, _) => {
            let decimal = json.as_str().filter(|text| is_decimal(text, kind));
            if let Some(Ok(number)) = decimal.map(str::parse) {
                *json = Value::Number(number);
            }
        }
    }
}

fn is_decimal(text: &str, kind: &Kind) -> bool {
    match kind {
        Kind::Decimal => true,
        // Longer digits are likelier an id, which a float could mistake for another.
        Kind::Any | Kind::Scalar => {
            text.len() <= f64::DIGITS as usize && Decimal::is_canonical(text)
        }
        _ => false,
    }
}
