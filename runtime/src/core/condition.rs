//! Judges a reply by its tool's `success_condition`.

use serde_json::Value;
use serde_json_path::{LocatedNode, PathElement};
use toolwright_plan::{Kind, Success, Type};

use super::json_path::JsonPath;
use crate::types::Decimal;
use crate::{Error, Result};

/// A condition with its path parsed.
pub(crate) struct Condition {
    plan: Success,
    path: JsonPath,
    /// Whether any match is a success. `$[?$.code == 0]` matches the reply's members, which may all be zero or empty.
    is_test: bool,
}

impl Condition {
    pub(crate) fn new(plan: &Success) -> Result<Self> {
        Ok(Self {
            plan: plan.clone(),
            path: JsonPath::new(&plan.path)?,
            is_test: plan.path.ends_in_test(),
        })
    }

    /// Fails unless something passes the path's test, or it leads to a value other than `false`, `null`, zero or an empty one.
    pub(crate) fn require(&self, reply: &Value, ty: &Type) -> Result<()> {
        let found = self.path.parsed.query_located(reply);
        if found.iter().any(|one| self.is_test || is_truthy(one, ty)) {
            return Ok(());
        }
        let error = match &self.plan.message {
            Some(message) => Error::failed(message),
            None => self.explain(found.nodes().next()),
        };
        Err(match &self.plan.code {
            Some(code) => error.with_code(code),
            None => error,
        })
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

/// `"0.00"` is zero too, unless the type of the `whole` reply says that it is text.
fn is_truthy(found: &LocatedNode<'_>, whole: &Type) -> bool {
    let is_zero = |text| Decimal::is_canonical(text) && Decimal::read(text) == Some(0.into());
    if !found.node().as_str().is_some_and(is_zero) {
        return crate::value::is_truthy(found.node());
    }
    let steps: Vec<_> = found.location().iter().collect();
    !may_be_decimal(&whole.kind, &steps)
}

/// Whether the part of `kind` that the `steps` lead to is a decimal, or of no known type.
fn may_be_decimal(kind: &Kind, steps: &[&PathElement<'_>]) -> bool {
    match (kind, steps) {
        (Kind::Named(named), _) => may_be_decimal(&named.definition().ty().kind, steps),
        (_, [PathElement::Name(key), rest @ ..]) => may_be_decimal(kind.of_member(key), rest),
        (_, [PathElement::Index(_), rest @ ..]) => may_be_decimal(kind.of_item(), rest),
        (_, []) => matches!(kind, Kind::Decimal | Kind::Any | Kind::Scalar),
    }
}
