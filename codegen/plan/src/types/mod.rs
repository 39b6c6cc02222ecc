//! The types of parameters, columns and results.

mod kind;

use std::collections::HashSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Number, Value};

pub use self::kind::{Integer, Kind, Union, Variant};
use crate::judge::Pattern;
use crate::{Definition, is_default, is_secret_name};

/// A type, with the constraints on its values.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Type {
    /// What sort of value it is.
    pub kind: Kind,
    /// Whether `null` is a value too.
    #[serde(skip_serializing_if = "is_default")]
    pub nullable: bool,
    /// For the model and for rustdoc.
    #[serde(skip_serializing_if = "is_default")]
    pub description: String,
    /// The least number allowed.
    #[serde(skip_serializing_if = "is_default")]
    pub minimum: Option<Number>,
    /// The greatest number allowed.
    #[serde(skip_serializing_if = "is_default")]
    pub maximum: Option<Number>,
    /// The only numbers allowed; empty allows all. Strings use [`Kind::Enum`].
    #[serde(skip_serializing_if = "is_default")]
    pub allowed: Vec<Number>,
    /// The fewest decimal places among the columns that it is stored in. Below zero, it counts the zeros before the point.
    #[serde(skip_serializing_if = "is_default")]
    pub scale: Option<i32>,
    /// Whether NaN and the infinities may be arguments, as `finite: false` says.
    #[serde(skip_serializing_if = "is_default")]
    pub admits_non_finite: bool,
    /// JSON Schema keywords from a Rust type or a remote server, which are shown to models and enforced.
    #[serde(skip_serializing_if = "is_default")]
    pub keywords: Map<String, Value>,
    /// What a string must match.
    #[serde(skip_serializing_if = "is_default")]
    pub pattern: Option<Pattern>,
    /// Whether it is from an API's document, which servers outgrow: its limits bind only requests,
    /// and a reply may have values of an enum or a union that it does not list. The same holds for a
    /// database's enum in a result, if the application's type is to judge its labels.
    #[serde(skip_serializing_if = "is_default")]
    pub is_open: bool,
    /// Whether only replies have the field of this type, so that it is no parameter.
    #[serde(skip_serializing_if = "is_default")]
    pub is_read_only: bool,
    /// Whether a read-only field says which object is meant, and so is still sent inside an argument.
    #[serde(skip_serializing_if = "is_default")]
    pub is_reference: bool,
    /// Whether a request must have the field of this type, which is optional only because replies lack it.
    #[serde(skip_serializing_if = "is_default")]
    pub is_required_to_send: bool,
    /// Whether the field of this type is an object's last: a map of the members that no other field names.
    #[serde(skip_serializing_if = "is_default")]
    pub is_rest: bool,
    /// Whether an optional parameter of this type sends `null` as a value, and does not take it for "left out".
    #[serde(skip_serializing_if = "is_default")]
    pub sends_null: bool,
    /// Whether the value of a parameter of this type stays out of the audit, of traces and of errors.
    #[serde(skip_serializing_if = "is_default")]
    pub is_sensitive: bool,
    /// What `null` means for an optional field anywhere inside a parameter of this type.
    #[serde(skip_serializing_if = "is_default")]
    pub inner_null: InnerNull,
    /// Of a workflow's output whose kind does not show its decimals: its type in another workflow's expressions.
    #[serde(skip_serializing_if = "is_default")]
    pub in_expressions: Option<Box<Type>>,
    /// The schema of a function's parameter as schemars wrote it, where that says more than this type can.
    #[serde(skip)]
    pub rust_schema: Option<Arc<Map<String, Value>>>,
    /// The application's own type for it in generated code. Only the generator reads this.
    #[serde(skip)]
    pub rust: Option<Box<RustType>>,
    /// Of a parameter that has the application's type only by where its values go: the kind that its builder's
    /// method takes as well. Only the generator reads this.
    #[serde(skip)]
    pub also_takes: Option<Box<Kind>>,
    /// The table column that it shows, or the field of a composite that it is.
    #[serde(skip)]
    pub origin: Origin,
}

/// What `null` means for an optional field inside an argument, if the field's type takes it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InnerNull {
    /// The field is left out.
    #[default]
    Absent,
    /// It is passed to the application's type, which makes the same of it as of a field that is left out.
    Passed,
    /// It is passed, and for some field it may mean something else, such as "clear this".
    Meaningful,
    /// It is sent if the field takes any JSON, or is inside a list, where no `null` can mean "leave this as it is".
    Data,
}

impl InnerNull {
    /// What holds for the fields inside a list.
    #[must_use]
    pub fn in_list(self) -> Self {
        if self == Self::Data {
            Self::Meaningful
        } else {
            self
        }
    }

    /// Whether `null` is passed on for a field of `ty`.
    pub fn keeps(self, ty: &Type) -> bool {
        // A union of a Rust type is of the kind `Any` too, and says by `nullable` whether it takes null.
        let is_narrowed = || {
            ["anyOf", "enum", "type"]
                .iter()
                .any(|keyword| ty.keywords.contains_key(*keyword))
        };
        let is_any_json = || ty.kind == Kind::Any && !is_narrowed();
        match self {
            Self::Absent => false,
            Self::Data => is_any_json(),
            Self::Passed | Self::Meaningful => ty.nullable || is_any_json(),
        }
    }
}

/// A table column, such as `orders.id`.
#[derive(Clone, Debug, Default)]
pub struct Origin(pub Option<Box<str>>);

/// Two columns of one type can share a row's struct, wherever they come from.
impl PartialEq for Origin {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// A type under a datasource's `types`.
#[derive(Clone, Debug, PartialEq)]
pub enum RustType {
    /// Types that exist.
    Paths {
        /// The first converts to and from ours, and each further one to and from the one before.
        paths: Vec<String>,
        /// If they stand for an enum, the values that the database had when it was asked.
        values: Vec<String>,
    },
    /// An enum that is generated once for all tools.
    Enum {
        /// Its name.
        name: String,
        /// The values that the database had when it was asked.
        values: Vec<String>,
    },
}

/// A named value: a property of an object, a column of a row, or a parameter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    /// Its key in JSON.
    pub name: String,
    /// Its type and description.
    #[serde(rename = "type")]
    pub ty: Type,
    /// Whether it may be left out, for which `null` also stands. True whenever there is a default.
    #[serde(default, skip_serializing_if = "is_default")]
    pub optional: bool,
    /// The value it has when it is left out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub default: Option<Value>,
}

impl Field {
    /// A field that is always present.
    pub fn new(name: impl Into<String>, ty: impl Into<Type>) -> Self {
        Self {
            name: name.into(),
            ty: ty.into(),
            optional: false,
            default: None,
        }
    }

    /// Whether its value must not be recorded: by `sensitive`, or by a name such as `password`.
    pub fn is_secret(&self) -> bool {
        self.ty.is_sensitive || is_secret_name(&self.name)
    }

    /// Whether it is a secret, or has one inside.
    pub fn holds_secrets(&self) -> bool {
        self.is_secret() || self.ty.find_field(Self::is_secret).is_some()
    }

    /// The same field, which may be left out.
    #[must_use]
    pub fn optional(self) -> Self {
        Self {
            optional: true,
            ..self
        }
    }
}

impl Type {
    /// The type of a value about which nothing is known.
    pub fn any() -> &'static Self {
        static ANY: std::sync::LazyLock<Type> = std::sync::LazyLock::new(Type::default);
        &ANY
    }

    /// A type of an API's document.
    pub fn open(kind: Kind) -> Self {
        Self {
            is_open: kind != Kind::Any,
            kind,
            ..Self::default()
        }
    }

    /// Whether a field of this type is dropped from an argument that has other members.
    pub fn is_for_replies(&self) -> bool {
        self.is_read_only && !self.is_reference
    }

    /// Whether it is a map whose values have a Rust type of their own.
    pub fn is_typed_map(&self) -> bool {
        self.is_open && matches!(&self.kind, Kind::Map(value) if value.kind != Kind::Any)
    }

    /// Whether `test` holds for it, or for a type that is written inside it.
    pub fn has(&self, test: fn(&Self) -> bool) -> bool {
        test(self)
            || self
                .kind
                .children()
                .into_iter()
                .any(|child| child.has(test))
    }

    /// The name of a field for which `test` holds, at any depth, also inside named types.
    pub(crate) fn find_field(&self, test: fn(&Field) -> bool) -> Option<String> {
        // Named types can hold each other, in chains too long to follow by recursion.
        let (mut to_visit, mut visited) = (Vec::new(), HashSet::new());
        let mut search = |ty: &Self, to_visit: &mut Vec<Arc<Definition>>| {
            let mut written = vec![ty];
            while let Some(ty) = written.pop() {
                match &ty.kind {
                    Kind::Named(named) if visited.insert(named.path.clone()) => {
                        to_visit.push(named.definition())
                    }
                    Kind::Object(fields)
                        if let Some(field) = fields.iter().find(|field| test(field)) =>
                    {
                        return Some(field.name.clone());
                    }
                    kind => written.extend(kind.children()),
                }
            }
            None
        };
        let mut found = search(self, &mut to_visit);
        while let (None, Some(definition)) = (&found, to_visit.pop()) {
            found = search(definition.ty(), &mut to_visit);
        }
        found
    }

    /// Lets it, and each type that is written inside it, be NaN or an infinity.
    pub fn admit_non_finite(&mut self) {
        self.admits_non_finite = true;
        self.kind
            .children_mut()
            .into_iter()
            .for_each(Self::admit_non_finite);
    }

    /// The same type, with or without `null`.
    #[must_use]
    pub fn nullable(self, nullable: bool) -> Self {
        Self { nullable, ..self }
    }

    /// The same type with a description.
    #[must_use]
    pub fn described(self, description: impl Into<String>) -> Self {
        Self {
            description: description.into(),
            ..self
        }
    }
}

impl From<Kind> for Type {
    fn from(kind: Kind) -> Self {
        Self {
            kind,
            ..Self::default()
        }
    }
}
