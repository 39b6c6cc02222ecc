//! Types as coarsely as rustc can compare them in a constant.

use super::typing::seen;
use crate::Kind;

/// The broad class of a type. A macro finds that of a Rust type without running any code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Category {
    Boolean,
    Integer,
    Float,
    Decimal,
    Text,
    List,
    Object,
    /// It may be any of the others.
    Unknown,
}

impl Category {
    /// The category of `kind`.
    pub fn of(kind: &Kind) -> Self {
        match *seen(kind) {
            Kind::Any | Kind::Scalar => Self::Unknown,
            Kind::Boolean => Self::Boolean,
            Kind::Integer(_) => Self::Integer,
            Kind::Float | Kind::Float32 => Self::Float,
            Kind::Decimal => Self::Decimal,
            Kind::Array(_) => Self::List,
            Kind::Object(_) | Kind::Map(_) => Self::Object,
            _ => Self::Text,
        }
    }

    /// Whether a value of this category may be one of `wanted`. Where this is false,
    /// [`misfit`](super::typing::misfit) refuses the types too.
    pub const fn may_fit(self, wanted: Self) -> bool {
        match (self, wanted) {
            (Self::Unknown, _) | (_, Self::Unknown) => true,
            (Self::Integer | Self::Float | Self::Decimal, Self::Float | Self::Decimal) => true,
            (Self::Decimal, Self::Text) | (Self::Text, Self::Decimal) => true,
            _ => self as u8 == wanted as u8,
        }
    }

    /// A noun phrase for a message: "must be an integer".
    pub const fn noun(self) -> &'static str {
        match self {
            Self::Boolean => "a boolean",
            Self::Integer => "an integer",
            Self::Float => "a number",
            Self::Decimal => "a decimal number",
            Self::Text => "a string",
            Self::List => "an array",
            Self::Object => "an object",
            Self::Unknown => "any value",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::typing::misfit;
    use super::*;

    #[test]
    fn rustc_refuses_no_pair_of_types_that_the_checker_takes() {
        let kinds = [
            Kind::Any,
            Kind::Scalar,
            Kind::Boolean,
            Kind::I64,
            Kind::Float32,
            Kind::Float,
            Kind::String,
            Kind::Enum(vec!["a".to_owned()]),
            Kind::Digits,
            Kind::Bytes,
            Kind::Decimal,
            Kind::Date,
            Kind::array(Kind::Any),
            Kind::Object(Vec::new()),
            Kind::any_object(),
        ];
        for have in &kinds {
            for want in &kinds {
                let may_fit = Category::of(have).may_fit(Category::of(want));
                assert!(may_fit || misfit(have, want).is_some(), "{have} as {want}");
            }
        }
    }
}
