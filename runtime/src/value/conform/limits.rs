//! Holds a value that has the right type to its bounds, its lengths and whatever else its schema says.

use serde_json::{Map, Value};
use toolwright_plan::judge::{Measure, is_non_finite};
use toolwright_plan::{Kind, Type};

use super::{Conformer, ValuePath};
use crate::value::Datum;
use crate::value::scalar::magnitude;
use crate::value::schema::{self, Author};

#[inline]
pub(super) fn has_limits(ty: &Type) -> bool {
    let Type {
        minimum,
        maximum,
        allowed,
        scale,
        keywords,
        pattern,
        rust_schema,
        ..
    } = ty;
    minimum.is_some()
        || maximum.is_some()
        || !allowed.is_empty()
        || scale.is_some()
        || !keywords.is_empty()
        || pattern.is_some()
        || rust_schema.is_some()
}

#[inline]
fn is_finite(datum: &Datum, kind: &Kind) -> bool {
    match (datum, kind) {
        (Datum::Float(number), _) => number.is_finite(),
        (Datum::Text(text), Kind::Decimal) => !is_non_finite(text),
        _ => true,
    }
}

impl Conformer {
    #[inline]
    pub(super) fn limits(&mut self, datum: &Datum, ty: &Type, path: ValuePath<'_>) {
        if self.is_reply && ty.is_open {
            return;
        }
        if self.is_finite && !ty.admits_non_finite && !is_finite(datum, &ty.kind) {
            return self.fault_at(path, format_args!("must be a finite number"));
        }
        if has_limits(ty) {
            self.stated_limits(datum, ty, path);
        }
    }

    fn stated_limits(&mut self, datum: &Datum, ty: &Type, path: ValuePath<'_>) {
        let number = magnitude(datum, &ty.kind);
        if let Some(bound) = number.and_then(|number| number.broken_bound(ty)) {
            return self.fault_at(path, format_args!("must be {bound}"));
        }
        if self.is_reply {
            return;
        }
        if (ty.scale.is_some() || ty.keywords.contains_key("multipleOf"))
            && let Some(limit) = datum
                .digits(&ty.kind)
                .and_then(|digits| digits.broken_limit(ty))
        {
            return self.fault_at(path, format_args!("must {limit}"));
        }
        let measure = match datum {
            Datum::Text(text) if number.is_none() || ty.kind == Kind::Scalar => {
                Some(Measure::Text(text))
            }
            Datum::List(items) => Some(Measure::Items(items.len())),
            _ => number.map(Measure::Number),
        };
        if let Some(limit) = measure.and_then(|measure| measure.broken_limit(ty)) {
            return self.fault_at(path, format_args!("must {limit}"));
        }
        if !self.is_default && *datum != Datum::Null {
            self.further_keywords(datum, ty, path);
        }
    }

    fn further_keywords(&mut self, datum: &Datum, ty: &Type, path: ValuePath<'_>) {
        // A part that has a fault is null by now, and would be reported a second time.
        if ty.kind.is_nested() && !self.faults.is_empty() {
            return;
        }
        if let Some(whole) = &ty.rust_schema {
            return self.check_schema(datum, ty, whole, Author::Application, path);
        }
        // Of these an API's document has only `format`, and servers take more than that says, such as a relative URI.
        if !ty.is_open && schema::has_further_keywords(&ty.keywords) {
            self.check_schema(datum, ty, &ty.keywords, Author::Remote, path);
        }
        // An API's document can have a pattern that the judge cannot compile.
        if let Some(pattern) = ty
            .pattern
            .as_ref()
            .filter(|pattern| pattern.fault().is_some())
        {
            let only = Map::from_iter([("pattern".to_owned(), pattern.as_str().into())]);
            self.check_schema(datum, ty, &only, Author::Remote, path);
        }
    }

    fn check_schema(
        &mut self,
        datum: &Datum,
        ty: &Type,
        keywords: &Map<String, Value>,
        author: Author,
        path: ValuePath<'_>,
    ) {
        let is_finite = self.is_finite && !ty.admits_non_finite;
        let outcome = match datum {
            Datum::Json(value) => schema::check(value, keywords, author, is_finite),
            other => schema::check(&other.clone().into_json(ty), keywords, author, is_finite),
        };
        if let Err(fault) = outcome {
            self.fault(|| fault.describe(path));
        }
    }
}
