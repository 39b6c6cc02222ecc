//! What a node says about itself: its name, inputs and outputs.

use std::fmt;
use std::str::FromStr;

use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use toolwright_plan::{Field, Kind, Type};

use crate::{Error, Result};

/// The name, inputs and outputs of a type of node.
///
/// As JSON it is `{name, description, inputs, outputs, is_output}`.
#[derive(Clone, Debug, PartialEq)]
pub struct NodeDeclaration {
    name: String,
    description: String,
    inputs: Vec<(String, FieldSchema)>,
    outputs: Vec<(String, FieldSchema)>,
    is_output: bool,
    /// Whether it is a `#[node]` that cannot run without the caller's `auth`.
    pub(crate) needs_auth: bool,
}

impl NodeDeclaration {
    /// A node with no inputs or outputs. `name` is what a workflow writes as its `type`.
    pub fn new(name: impl Into<String>, description: impl Into<String>) -> Self {
        let (name, description) = (name.into(), description.into());
        Self {
            name,
            description,
            inputs: Vec::new(),
            outputs: Vec::new(),
            is_output: false,
            needs_auth: false,
        }
    }

    /// Adds an input, in place of any other of that name.
    #[must_use]
    pub fn with_input(mut self, name: impl Into<String>, schema: impl Into<FieldSchema>) -> Self {
        put(&mut self.inputs, name.into(), schema.into());
        self
    }

    /// Adds an output, in place of any other of that name. A run must return it; if it is optional, it may be null.
    #[must_use]
    pub fn with_output(mut self, name: impl Into<String>, schema: impl Into<FieldSchema>) -> Self {
        put(&mut self.outputs, name.into(), schema.into());
        self
    }

    /// Sets whether the node's text reaches the answer, where a workflow does not say otherwise.
    #[must_use]
    pub fn output_node(self, is_output: bool) -> Self {
        Self { is_output, ..self }
    }

    /// The name of the type.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it does, for a model.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The inputs, in order.
    pub fn inputs(&self) -> impl Iterator<Item = (&str, &FieldSchema)> {
        self.inputs
            .iter()
            .map(|(name, schema)| (name.as_str(), schema))
    }

    /// The outputs, in order.
    pub fn outputs(&self) -> impl Iterator<Item = (&str, &FieldSchema)> {
        self.outputs
            .iter()
            .map(|(name, schema)| (name.as_str(), schema))
    }

    /// Whether its text reaches the answer.
    pub fn is_output(&self) -> bool {
        self.is_output
    }
}

fn put(fields: &mut Vec<(String, FieldSchema)>, name: String, schema: FieldSchema) {
    match fields.iter_mut().find(|(other, _)| *other == name) {
        Some(field) => field.1 = schema,
        None => fields.push((name, schema)),
    }
}

impl Serialize for NodeDeclaration {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let fields = |fields: &[(String, FieldSchema)]| -> Value {
            fields
                .iter()
                .map(|(name, schema)| (name.clone(), json!(schema)))
                .collect()
        };
        json!({
            "name": self.name,
            "description": self.description,
            "inputs": fields(&self.inputs),
            "outputs": fields(&self.outputs),
            "is_output": self.is_output,
        })
        .serialize(serializer)
    }
}

/// An input or an output. As JSON it is `{type, description, required}`.
#[derive(Clone, Debug, PartialEq)]
pub struct FieldSchema {
    sort: FieldType,
    /// A macro knows more than `sort` says: a struct's fields, a list's items.
    ty: Type,
    required: bool,
    default: Option<Value>,
}

impl FieldSchema {
    /// A required field with no description.
    pub fn new(sort: FieldType) -> Self {
        let kind = match sort {
            FieldType::Str => Kind::String,
            FieldType::Int => Kind::I64,
            FieldType::Float => Kind::Float,
            FieldType::Bool => Kind::Boolean,
            FieldType::List | FieldType::ChatHistory => Kind::array(Kind::Any),
            FieldType::Dict => Kind::any_object(),
            FieldType::Any => Kind::Any,
        };
        Self {
            sort,
            ty: kind.into(),
            required: true,
            default: None,
        }
    }

    /// Says what it is, for a model.
    #[must_use]
    pub fn with_description(self, description: impl Into<String>) -> Self {
        Self {
            ty: self.ty.described(description),
            ..self
        }
    }

    /// Lets it have no value.
    #[must_use]
    pub fn optional(self) -> Self {
        Self {
            required: false,
            ..self
        }
    }

    /// Gives an input the value that it has when it is left out.
    #[must_use]
    pub fn with_default(self, value: impl Into<Value>) -> Self {
        Self {
            default: Some(value.into()),
            ..self.optional()
        }
    }

    /// Its type.
    pub fn field_type(&self) -> FieldType {
        self.sort
    }

    /// What it is.
    pub fn description(&self) -> &str {
        &self.ty.description
    }

    /// Whether it must have a value.
    pub fn is_required(&self) -> bool {
        self.required
    }

    pub(crate) fn of(field: Field) -> Self {
        let sort = match *field.ty.kind.resolved() {
            Kind::Any | Kind::Scalar | Kind::Union(_) => FieldType::Any,
            Kind::Boolean => FieldType::Bool,
            Kind::Integer(_) => FieldType::Int,
            Kind::Float | Kind::Float32 => FieldType::Float,
            Kind::Array(_) => FieldType::List,
            Kind::Object(_) | Kind::Map(_) => FieldType::Dict,
            _ => FieldType::Str,
        };
        Self {
            sort,
            ty: field.ty,
            required: !field.optional,
            default: field.default,
        }
    }

    pub(crate) fn field(&self, name: &str) -> Field {
        Field {
            name: name.into(),
            ty: self.ty.clone(),
            optional: !self.required,
            default: self.default.clone(),
        }
    }
}

impl From<FieldType> for FieldSchema {
    fn from(sort: FieldType) -> Self {
        Self::new(sort)
    }
}

impl Serialize for FieldSchema {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        json!({"type": self.sort.as_str(), "description": self.description(), "required": self.required})
            .serialize(serializer)
    }
}

/// The type of an input or an output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FieldType {
    /// `str`.
    Str,
    /// `int`.
    Int,
    /// `float`.
    Float,
    /// `bool`.
    Bool,
    /// `list`.
    List,
    /// `dict`.
    Dict,
    /// `chatHistory`: messages. It is only checked to be a list.
    ChatHistory,
    /// `any`, which is not checked.
    Any,
}

impl FieldType {
    const ALL: [Self; 8] = [
        Self::Str,
        Self::Int,
        Self::Float,
        Self::Bool,
        Self::List,
        Self::Dict,
        Self::ChatHistory,
        Self::Any,
    ];

    /// Its name, which `parse` reads.
    pub fn as_str(self) -> &'static str {
        [
            "str",
            "int",
            "float",
            "bool",
            "list",
            "dict",
            "chatHistory",
            "any",
        ][self as usize]
    }

    pub(crate) fn admits(self, value: &Value) -> bool {
        match self {
            Self::Str => value.is_string(),
            Self::Int => value.is_i64() || value.is_u64(),
            Self::Float => value.is_number(),
            Self::Bool => value.is_boolean(),
            Self::List | Self::ChatHistory => value.is_array(),
            Self::Dict => value.is_object(),
            Self::Any => true,
        }
    }
}

impl fmt::Display for FieldType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl FromStr for FieldType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL
            .into_iter()
            .find(|sort| sort.as_str() == name)
            .ok_or_else(|| {
                let names = Self::ALL.map(Self::as_str).join("`, `");
                Error::invalid_arguments(format_args!(
                    "unknown field type `{name}`; use one of `{names}`"
                ))
            })
    }
}
