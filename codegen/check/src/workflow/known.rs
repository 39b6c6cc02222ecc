//! What is known of a value's type, what its parts are, and where it fits.

use std::borrow::Cow;
use std::rc::Rc;

use toolwright_plan::{Kind, Type};

use super::numbers::Number;
use crate::Diagnostic;

/// A type without its constraints. It borrows where it can, since a result's type may be large.
#[derive(Clone)]
pub(super) struct Known<'a> {
    pub kind: Cow<'a, Kind>,
    pub nullable: bool,
    /// Whether it is sure not to be null, which `Kind::Any` cannot say.
    is_certain: bool,
    inside: Option<Rc<Inside<'a>>>,
}

/// What a computed value holds, where a `Kind` cannot say it.
enum Inside<'a> {
    Number(Number),
    /// A list or a mapping that is written in the document.
    Written(Kind),
    Items(Known<'a>),
    /// Each part has its position, and perhaps a name.
    Tuple(Vec<(Option<&'static str>, Known<'a>)>),
}

impl<'a> From<&'a Type> for Known<'a> {
    fn from(ty: &'a Type) -> Self {
        Self {
            kind: seen(&ty.kind),
            nullable: ty.nullable,
            is_certain: false,
            inside: None,
        }
    }
}

impl From<Kind> for Known<'_> {
    fn from(kind: Kind) -> Self {
        let kind = if matches!(kind, Kind::Named(_) | Kind::Union(_)) {
            seen(&kind).into_owned()
        } else {
            kind
        };
        Self {
            kind: Cow::Owned(kind),
            nullable: false,
            is_certain: false,
            inside: None,
        }
    }
}

/// What a template can rely on: a named type is what it names, and which variant a union has is left to the run.
pub(super) fn seen(kind: &Kind) -> Cow<'_, Kind> {
    match kind.resolved() {
        kind if matches!(*kind, Kind::Union(_)) => Cow::Owned(Kind::Any),
        kind => kind,
    }
}

impl<'a> Known<'a> {
    pub fn any() -> Self {
        Kind::Any.into()
    }

    pub fn list_of(item: Self) -> Self {
        Self {
            inside: Some(Rc::new(Inside::Items(item))),
            ..Kind::array(Kind::Any).into()
        }
    }

    pub fn tuple(parts: Vec<(Option<&'static str>, Self)>) -> Self {
        Self {
            inside: Some(Rc::new(Inside::Tuple(parts))),
            ..Self::any()
        }
    }

    /// The fault of using as `what` an object that only wraps what is meant: a query's rows, or a node's one output.
    /// It is always true, and a loop over it gives its keys.
    pub fn wraps(&self, what: &str) -> Option<Diagnostic> {
        let Kind::Object(fields) = &*self.kind else {
            return None;
        };
        let has = |name: &str| fields.iter().any(|field| field.name == name);
        let (message, help) = match fields.len() {
            1 if has("result") => (
                "a node's outputs, not its value",
                "add `.result`, or in Rust `.result()`",
            ),
            _ if has("rows") && has("truncated") => (
                "a query's whole result, not its rows",
                "name one of its fields, such as `.rows`",
            ),
            _ => return None,
        };
        Some(Diagnostic::error(format!("{what} is {message}")).help(help))
    }

    pub fn or_null(self, nullable: bool) -> Self {
        Self {
            nullable: self.nullable || nullable,
            is_certain: self.is_certain && !nullable,
            ..self
        }
    }

    /// The same, and sure not to be null if `is_certain`.
    pub fn certain(self, is_certain: bool) -> Self {
        Self { is_certain, ..self }
    }

    pub fn may_be_null(&self) -> bool {
        !self.is_certain && (self.nullable || self.kind.is_dynamic())
    }

    /// What sort of number it is, if it is known to be one.
    pub fn number(&self) -> Option<Number> {
        match self.inside.as_deref() {
            Some(Inside::Number(number)) => Some(*number),
            _ => Number::of(&self.kind),
        }
    }

    /// The same, known to be that sort of `number`.
    pub fn with_number(self, number: Option<Number>) -> Self {
        match number {
            Some(number) => Self {
                inside: Some(Rc::new(Inside::Number(number))),
                ..self
            },
            None => self,
        }
    }

    /// Whether nothing is known of what it is.
    pub fn is_untyped(&self) -> bool {
        self.kind.is_dynamic() && self.inside.is_none()
    }

    pub fn into_type(self) -> Type {
        let nullable = self.nullable && !self.kind.is_dynamic();
        Type::from(self.kind.into_owned()).nullable(nullable)
    }

    /// The same, of which more is known than its kind says: that it is `written` so.
    pub fn written_as(self, written: Kind) -> Self {
        Self {
            inside: Some(Rc::new(Inside::Written(written))),
            ..self
        }
    }

    /// Its kind, with each decimal that is known to be inside it.
    pub fn exact_kind(&self) -> Kind {
        match self.inside.as_deref() {
            Some(Inside::Number(Number::Decimal)) => Kind::Decimal,
            Some(Inside::Items(item)) => Kind::array(item.exact_kind()),
            Some(Inside::Written(kind)) => kind.clone(),
            Some(Inside::Number(_) | Inside::Tuple(_)) | None => self.kind.clone().into_owned(),
        }
    }

    /// The type of a workflow's output. Generated code has its kind, which stays as plain as it can.
    pub fn into_output_type(self) -> Type {
        let exact = Type::from(self.exact_kind());
        let says_more = exact.kind != *self.kind && exact.has(|ty| ty.kind == Kind::Decimal);
        Type {
            in_expressions: says_more.then(|| Box::new(exact)),
            ..self.into_type()
        }
    }

    /// A value that is this one or the other.
    pub fn either(self, other: Self) -> Self {
        let number = Number::either(self.number(), other.number());
        let is_certain = !self.may_be_null() && !other.may_be_null();
        let either = if self.kind == other.kind {
            Self {
                inside: None,
                ..self.or_null(other.nullable)
            }
        } else {
            Self::any()
        };
        either.with_number(number).certain(is_certain)
    }

    /// The part that `pick` finds, which also says whether it may be absent.
    fn part(&self, pick: impl for<'k> Fn(&'k Kind) -> Option<(&'k Type, bool)>) -> Option<Self> {
        let part = match &self.kind {
            Cow::Borrowed(kind) => pick(kind).map(|(ty, absent)| Self::from(ty).or_null(absent)),
            Cow::Owned(kind) => pick(kind)
                .map(|(ty, absent)| Self::from(ty.kind.clone()).or_null(absent || ty.nullable)),
        };
        part.map(|part| part.or_null(self.nullable))
    }

    /// The items of a list.
    pub fn item(&self) -> Self {
        if let Some(Inside::Items(item)) = self.inside.as_deref() {
            return item.clone();
        }
        let list = Self {
            nullable: false,
            ..self.clone()
        };
        list.part(|kind| {
            if let Kind::Array(item) = kind {
                Some((&**item, false))
            } else {
                None
            }
        })
        .unwrap_or_else(Self::any)
    }

    /// Whether it is known to have no fields, so that a node with such a result has the one output `result`.
    pub fn is_plain(&self) -> bool {
        !matches!(*self.kind, Kind::Any | Kind::Object(_) | Kind::Map(_))
    }

    /// A field or, for a number, an item. `owner` names the value, and `noun` its parts, in the fault.
    pub fn member(&self, key: &str, owner: &str, noun: &str) -> Result<Self, Diagnostic> {
        let is_index = key.parse::<i64>().is_ok();
        match self.inside.as_deref() {
            Some(Inside::Items(item)) if is_index => return Ok(item.clone().or_null(true)),
            Some(Inside::Tuple(parts)) => {
                let named = || parts.iter().find(|(name, _)| *name == Some(key));
                let part = key
                    .parse()
                    .map_or_else(|_| named(), |index: usize| parts.get(index));
                return part
                    .map(|(_, part)| part.clone().or_null(self.nullable))
                    .ok_or_else(|| {
                        Diagnostic::error(format!("`{owner}` has no {noun} `{key}`"))
                            .help(format!(
                                "it has {} parts, of which `{owner}[0]` is the first",
                                parts.len()
                            ))
                            .suggest(key, parts.iter().filter_map(|(name, _)| *name))
                    });
            }
            _ => {}
        }
        let found = self.part(|kind| match kind {
            Kind::Object(fields) => {
                let field = fields
                    .iter()
                    .find(|field| field.name == key || field.ty.is_rest)?;
                if let (true, Kind::Map(value)) = (field.ty.is_rest, &field.ty.kind) {
                    return Some((&**value, true));
                }
                Some((&field.ty, field.optional && field.default.is_none()))
            }
            Kind::Map(value) => Some((&**value, true)),
            Kind::Array(item) if is_index => Some((&**item, true)),
            _ => None,
        });
        let lacks = |what: &str| {
            Diagnostic::error(format!("`{owner}` is {what}, so it has no {noun} `{key}`"))
        };
        match (found, &*self.kind) {
            (Some(found), _) => Ok(found),
            (None, Kind::Any) => Ok(Self::any()),
            (None, Kind::Object(fields)) => {
                let names = || fields.iter().map(|field| field.name.as_str());
                let fault = Diagnostic::error(format!("`{owner}` has no {noun} `{key}`"));
                Err(fault
                    .help(listed(noun, names()))
                    .suggest(key, names().take(1000)))
            }
            (None, Kind::Array(_)) if matches!(key, "length" | "len" | "size" | "count") => {
                Err(lacks("a list").help(format!("write `{owner} | length`")))
            }
            (None, Kind::Array(_)) => Err(lacks("a list").help(format!(
                "take one item with `{owner}[0].{key}`, or all with `map(attribute='{key}')`"
            ))),
            (None, Kind::String) if is_index => {
                Err(lacks("a string").help("take a slice, such as `[:1]`"))
            }
            (None, kind) => Err(lacks(&kind.to_string())),
        }
    }
}

/// "the fields are `a`, `b`", cut short where there are many.
pub(super) fn listed<'n>(noun: &str, names: impl Iterator<Item = &'n str>) -> String {
    match names.take(41).collect::<Vec<_>>().as_slice() {
        [] => format!("there are no {noun}s"),
        [one] => format!("the only {noun} is `{one}`"),
        many if many.len() > 40 => format!("the {noun}s include `{}`", many[..40].join("`, `")),
        all => format!("the {noun}s are `{}`", all.join("`, `")),
    }
}

/// How a value of `have` can never be one of `want`, as the rest of "`x` ..".
///
/// Nulls and bounds are left to the run, since some values of the type may pass.
pub(super) fn misfit(have: &Kind, want: &Kind) -> Option<String> {
    let is_number = |kind: &Kind| matches!(kind, Kind::Integer(_) | Kind::Float | Kind::Float32);
    let is_container =
        |kind: &Kind| matches!(kind, Kind::Array(_) | Kind::Object(_) | Kind::Map(_));
    let is_text = |kind: &Kind| !is_number(kind) && !is_container(kind) && *kind != Kind::Boolean;
    // Two named types may each hold themselves, so they are left to the run.
    if let (Kind::Named(_), Kind::Named(_)) = (have, want) {
        return None;
    }
    let (have, want) = (&*seen(have), &*seen(want));
    let fits = match (have, want) {
        (Kind::Any, _) | (_, Kind::Any) => true,
        (Kind::Scalar, other) | (other, Kind::Scalar) => !is_container(other),
        (Kind::Array(have), Kind::Array(want)) => {
            return misfit(&have.kind, &want.kind)
                .map(|fault| format!("has items of which each {fault}"));
        }
        (Kind::Object(have), Kind::Object(want)) => {
            let lacking = want
                .iter()
                .find(|field| !field.optional && have.iter().all(|own| own.name != field.name));
            if let Some(field) = lacking {
                return Some(format!(
                    "needs the property `{}`, which this lacks",
                    field.name
                ));
            }
            return have.iter().find_map(|own| {
                match want.iter().find(|field| field.name == own.name) {
                    Some(field) => {
                        let fault = misfit(&own.ty.kind, &field.ty.kind)?;
                        Some(format!("has a property `{}` that {fault}", own.name))
                    }
                    None if own.optional || want.last().is_some_and(|last| last.ty.is_rest) => None,
                    None => Some(format!("takes no property `{}`, which this has", own.name)),
                }
            });
        }
        (Kind::Object(_) | Kind::Map(_), Kind::Object(_) | Kind::Map(_)) => true,
        (Kind::Integer(_), Kind::Integer(_)) => true,
        (have, Kind::Float | Kind::Float32 | Kind::Decimal)
            if is_number(have) || *have == Kind::Decimal =>
        {
            true
        }
        (have, Kind::String) | (Kind::String, have) => is_text(have),
        (Kind::Enum(have), Kind::Enum(want)) => have.iter().any(|value| want.contains(value)),
        (have, want) => have == want,
    };
    (!fits).then(|| format!("must be {want}, but this is {have}"))
}
