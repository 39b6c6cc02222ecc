//! The shape of the JSON that a statement builds, as each engine finds it and as a lock file records it.

use serde::{Deserialize, Serialize};
use toolwright_plan::Type;

/// A recursive query can nest without end, and each common table can double the one before it.
const MOST_PARTS: usize = 10_000;
/// A lock file that is much deeper could not be read back.
const MOST_DEPTH: usize = 48;

/// A column whose shape a tool asks for.
#[derive(Clone, Debug)]
pub struct WantedShape {
    /// The column's name.
    pub column: String,
    /// Whether it is under `nested`, and so has no type without its shape. Otherwise `columns` declares one to check.
    pub is_required: bool,
}

/// What an expression gives. `T` is how its plain values are described.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shape<T> {
    /// What it is, unless it is NULL.
    #[serde(flatten)]
    pub form: Form<T>,
    /// Whether it is certain to have a value.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub not_null: bool,
}

/// The sorts of [`Shape`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "is", rename_all = "snake_case")]
pub enum Form<T> {
    /// A value that the statement does not put together. It may be stored JSON.
    Value(T),
    /// What an aggregate gathers. NULL in its place means that there were no rows.
    List {
        /// Each item.
        item: Box<Shape<T>>,
    },
    /// An object whose keys are known.
    Object {
        /// Its members, in the statement's order.
        members: Vec<Member<T>>,
    },
    /// `'[]'`, which agrees with any list.
    EmptyList,
    /// A bare `NULL`, which agrees with anything.
    Null,
    /// What cannot be followed.
    Unknown {
        /// The cause.
        why: Gap,
    },
}

/// A key of an object, and its value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member<T> {
    /// The key.
    pub key: String,
    /// The value.
    #[serde(flatten)]
    pub shape: Shape<T>,
}

/// Why a part of a shape has no type.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gap {
    /// A key is not a constant.
    ComputedKey,
    /// An object has a key twice.
    RepeatedKey,
    /// The branches of a `CASE`, a `coalesce` or a `UNION`, or a tool's choices, have different shapes.
    Alternatives,
    /// It is beyond `MOST_PARTS` or `MOST_DEPTH`.
    TooLarge,
    /// The expression is of a sort that is not followed.
    Expression,
    /// PostgreSQL did not show the statement's parse tree.
    NoTree,
    /// An array of PostgreSQL's anonymous records, outside JSON.
    Records,
    /// Bytes, which only PostgreSQL can write in JSON.
    Bytes,
    /// MySQL's `FLOAT`, of which MariaDB writes six digits.
    Float,
    /// MySQL's `BIT`.
    Bits,
    /// JSON text that SQLite may write as a string, or as JSON.
    JsonText,
    /// SQLite's binary JSON, as a whole column.
    BinaryJson,
    /// Its type depends on an argument's.
    // YAML would write a tag for it, which cannot be read back inside a `Form`.
    #[serde(untagged)]
    Parameter {
        /// The name of that argument.
        parameter: String,
    },
}

/// A plain value, in our types.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Leaf {
    /// Its type. Whether it can be NULL is for its [`Shape`] to say.
    pub ty: Type,
    /// The table column that it shows.
    pub origin: Option<String>,
    /// The decimal places of that column, if it declares them.
    pub scale: Option<i32>,
    /// See [`Column::is_date`](super::analysis::Column::is_date).
    pub is_date: bool,
}

/// A description of plain values.
pub trait PlainValue: Sized {
    /// What describes the values of both, if something does.
    fn either(self, other: Self) -> Option<Self>;
}

impl PlainValue for Leaf {
    fn either(self, other: Self) -> Option<Self> {
        if self == other {
            return Some(self);
        }
        (self.ty == other.ty).then(|| Self {
            ty: self.ty,
            ..Self::default()
        })
    }
}

impl<T> From<Gap> for Form<T> {
    fn from(why: Gap) -> Self {
        Self::Unknown { why }
    }
}

impl<T> Form<T> {
    /// A list of `item`.
    pub fn list(item: Shape<T>) -> Self {
        let item = Box::new(item);
        Self::List { item }.bounded()
    }

    /// An object of these keys and values.
    pub fn object(members: impl IntoIterator<Item = (String, Shape<T>)>) -> Self {
        let mut all: Vec<Member<T>> = Vec::new();
        for (key, shape) in members {
            if all.iter().any(|member| member.key == key) {
                return Gap::RepeatedKey.into();
            }
            all.push(Member { key, shape });
        }
        Self::Object { members: all }.bounded()
    }

    fn bounded(self) -> Self {
        let (parts, depth) = self.size();
        if parts > MOST_PARTS || depth > MOST_DEPTH {
            Gap::TooLarge.into()
        } else {
            self
        }
    }

    /// The number of its parts, and how deep they nest.
    fn size(&self) -> (usize, usize) {
        let inner: Vec<_> = match self {
            Self::List { item } => vec![item.form.size()],
            Self::Object { members } => members.iter().map(|each| each.shape.form.size()).collect(),
            Self::Value(_) | Self::EmptyList | Self::Null | Self::Unknown { .. } => Vec::new(),
        };
        let parts: usize = inner.iter().map(|(parts, _)| parts).sum();
        let depth = inner.iter().map(|(_, depth)| *depth).max();
        (parts + 1, depth.unwrap_or(0) + 1)
    }

    /// Whether it is a list or an object that the statement puts together.
    pub fn is_built(&self) -> bool {
        matches!(self, Self::List { .. } | Self::Object { .. })
    }

    /// It as a shape that is never NULL, or else one that may be.
    pub fn certain(self, not_null: bool) -> Shape<T> {
        Shape {
            form: self,
            not_null,
        }
    }
}

impl<T: PlainValue> Form<T> {
    /// What is known of a value that is one of the two.
    pub fn either(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unknown { why }, _) | (_, Self::Unknown { why }) => why.into(),
            (Self::Null, form) | (form, Self::Null) => form,
            (Self::EmptyList, list @ (Self::List { .. } | Self::EmptyList))
            | (list @ Self::List { .. }, Self::EmptyList) => list,
            (Self::Value(ours), Self::Value(theirs)) => match ours.either(theirs) {
                Some(value) => Self::Value(value),
                None => Gap::Alternatives.into(),
            },
            (Self::List { item: ours }, Self::List { item: theirs }) => {
                Self::list(ours.either(*theirs))
            }
            (Self::Object { members: ours }, Self::Object { members: theirs }) => {
                either_object(ours, theirs).unwrap_or(Gap::Alternatives.into())
            }
            _ => Gap::Alternatives.into(),
        }
    }
}

/// `None` unless the two have the same keys.
fn either_object<T: PlainValue>(
    ours: Vec<Member<T>>,
    mut theirs: Vec<Member<T>>,
) -> Option<Form<T>> {
    let mut members = Vec::new();
    for Member { key, shape } in ours {
        let position = theirs.iter().position(|member| member.key == key)?;
        members.push((key, shape.either(theirs.swap_remove(position).shape)));
    }
    theirs.is_empty().then(|| Form::object(members))
}

impl<T> Shape<T> {
    /// The same with each plain value replaced.
    pub fn try_map<U, E>(
        &self,
        replace: &mut impl FnMut(&T) -> Result<Form<U>, E>,
    ) -> Result<Shape<U>, E> {
        let form = match &self.form {
            Form::Value(value) => replace(value)?,
            Form::List { item } => Form::list(item.try_map(replace)?),
            Form::Object { members } => {
                let mut replaced = Vec::new();
                for Member { key, shape } in members {
                    replaced.push((key.clone(), shape.try_map(replace)?));
                }
                Form::object(replaced)
            }
            Form::EmptyList => Form::EmptyList,
            Form::Null => Form::Null,
            Form::Unknown { why } => (why.clone()).into(),
        };
        Ok(form.certain(self.not_null))
    }

    /// What [`Self::try_map`] gives, where nothing can fail.
    pub fn map<U>(&self, replace: impl Fn(&T) -> Form<U>) -> Shape<U> {
        let Ok(shape) = self.try_map::<U, std::convert::Infallible>(&mut |each| Ok(replace(each)));
        shape
    }
}

impl<T: PlainValue> Shape<T> {
    /// What is known of a value that is one of the two.
    pub fn either(self, other: Self) -> Self {
        let not_null = self.not_null && other.not_null;
        self.form.either(other.form).certain(not_null)
    }
}
