//! What is known of a value's type, what its parts are, and where it fits.

use std::borrow::Cow;
use std::rc::Rc;

use toolwright_plan::workflow::deferred::{OpenType, ResultPath, Segment};
use toolwright_plan::workflow::typing::{self, listed, seen};
use toolwright_plan::{Kind, Type};

use super::numbers::NumberSort;
use crate::Diagnostic;

/// A type without its constraints. It borrows where it can, since a result's type may be large.
#[derive(Clone)]
pub(super) struct KnownType<'a> {
    pub kind: Cow<'a, Kind>,
    pub nullable: bool,
    /// Whether it is sure not to be null, which `Kind::Any` cannot say.
    is_certain: bool,
    inside: Option<Rc<Contents<'a>>>,
    /// The part of a Rust function's result that it is. Its type is known only in the program.
    pub origin: Option<ResultPath>,
    /// The parts of such results that it is a product of.
    pub factors: Vec<ResultPath>,
}

/// What a computed value holds, where a `Kind` cannot say it.
enum Contents<'a> {
    Number(NumberSort),
    /// A list or a mapping that is written in the document.
    Written(Kind),
    Items(KnownType<'a>),
    /// Each part has its position, and perhaps a name.
    Tuple(Vec<(Option<&'static str>, KnownType<'a>)>),
}

impl<'a> From<&'a Type> for KnownType<'a> {
    fn from(ty: &'a Type) -> Self {
        Self {
            kind: seen(&ty.kind),
            nullable: ty.nullable || ty.sends_null,
            is_certain: false,
            inside: None,
            origin: None,
            factors: Vec::new(),
        }
    }
}

impl From<Kind> for KnownType<'_> {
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
            origin: None,
            factors: Vec::new(),
        }
    }
}

impl<'a> KnownType<'a> {
    pub fn any() -> Self {
        Kind::Any.into()
    }

    pub fn list_of(item: Self) -> Self {
        Self {
            inside: Some(Rc::new(Contents::Items(item))),
            ..Kind::array(Kind::Any).into()
        }
    }

    pub fn tuple(parts: Vec<(Option<&'static str>, Self)>) -> Self {
        Self {
            inside: Some(Rc::new(Contents::Tuple(parts))),
            ..Self::any()
        }
    }

    /// The fault of using it as `what`, if it only wraps the value that is meant.
    pub fn wraps(&self, what: &str) -> Option<Diagnostic> {
        typing::wrapper_fault(&self.kind, what).map(super::operands::diagnostic)
    }

    pub fn or_null(self, nullable: bool) -> Self {
        Self {
            nullable: self.nullable || nullable,
            is_certain: self.is_certain && !nullable,
            ..self
        }
    }

    /// Sets whether the value is sure not to be null.
    pub fn certain(self, is_certain: bool) -> Self {
        Self { is_certain, ..self }
    }

    pub fn may_be_null(&self) -> bool {
        !self.is_certain && (self.nullable || self.kind.is_dynamic())
    }

    /// What sort of number it is, if it is known to be one.
    pub fn number(&self) -> Option<NumberSort> {
        match self.inside.as_deref() {
            Some(Contents::Number(number)) => Some(*number),
            _ => NumberSort::of(&self.kind),
        }
    }

    /// Sets what sort of number the value is, unless `number` is `None`.
    pub fn with_number(self, number: Option<NumberSort>) -> Self {
        match number {
            Some(number) => Self {
                inside: Some(Rc::new(Contents::Number(number))),
                ..self
            },
            None => self,
        }
    }

    /// Whether nothing is known of what it is.
    pub fn is_untyped(&self) -> bool {
        self.kind.is_dynamic() && self.inside.is_none()
    }

    /// Its type, or the way for the program to find that.
    pub fn open_type(&self) -> OpenType {
        match &self.origin {
            Some(path) => OpenType::Of(path.clone()),
            None => OpenType::Known(Box::new(self.clone().into_type())),
        }
    }

    pub fn into_type(self) -> Type {
        let nullable = self.nullable && !self.kind.is_dynamic();
        Type::from(self.kind.into_owned()).nullable(nullable)
    }

    /// Keeps the kind of a list or a mapping as the document has it, which says where its decimals are.
    pub fn written_as(self, written: Kind) -> Self {
        Self {
            inside: Some(Rc::new(Contents::Written(written))),
            ..self
        }
    }

    /// Its kind, with each decimal that is known to be inside it.
    pub fn exact_kind(&self) -> Kind {
        match self.inside.as_deref() {
            Some(Contents::Number(NumberSort::Decimal)) => Kind::Decimal,
            Some(Contents::Items(item)) => Kind::array(item.exact_kind()),
            Some(Contents::Written(kind)) => kind.clone(),
            Some(Contents::Number(_) | Contents::Tuple(_)) | None => self.kind.clone().into_owned(),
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
        let number = NumberSort::either(self.number(), other.number());
        let is_certain = !self.may_be_null() && !other.may_be_null();
        let either = if self.kind == other.kind {
            Self {
                inside: None,
                origin: None,
                factors: Vec::new(),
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
            Cow::Owned(kind) => pick(kind).map(|(ty, absent)| {
                Self::from(ty.kind.clone()).or_null(absent || ty.nullable || ty.sends_null)
            }),
        };
        part.map(|part| part.or_null(self.nullable))
    }

    /// Notes that this value is reached from `whole` by `segment`, if that is a part of a function's result.
    pub fn reached_from(mut self, whole: &Self, segment: Segment) -> Self {
        self.origin = whole.origin.clone();
        if let Some(origin) = &mut self.origin {
            origin.segments.push(segment);
        }
        self
    }

    /// The items of a list.
    pub fn item(&self) -> Self {
        if let Some(Contents::Items(item)) = self.inside.as_deref() {
            return item.clone();
        }
        let list = Self {
            nullable: false,
            ..self.clone()
        };
        let item = list.part(|kind| match kind {
            Kind::Array(item) => Some((&**item, false)),
            _ => None,
        });
        item.unwrap_or_else(Self::any)
            .reached_from(self, Segment::Item)
    }

    /// A field or, for a number, an item. `owner` names the value, and `noun` its parts, in the fault.
    pub fn member(&self, key: &str, owner: &str, noun: &str) -> Result<Self, Diagnostic> {
        let is_index = key.parse::<i64>().is_ok();
        match self.inside.as_deref() {
            Some(Contents::Items(item)) if is_index => return Ok(item.clone().or_null(true)),
            Some(Contents::Tuple(parts)) => {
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
        let found = self.part(|kind| typing::member(kind, key));
        let lacks = |what: &str| {
            Diagnostic::error(format!("`{owner}` is {what}, so it has no {noun} `{key}`"))
        };
        match (found, &*self.kind) {
            (Some(found), _) => Ok(found.reached_from(self, Segment::Member(key.to_owned()))),
            (None, Kind::Any) => {
                Ok(Self::any().reached_from(self, Segment::Member(key.to_owned())))
            }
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
