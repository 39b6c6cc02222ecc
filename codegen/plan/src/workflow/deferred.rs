//! What the check of a saved workflow leaves open, because a build script cannot see the signature of a Rust function.
//!
//! Generated code asks rustc about as much of this as rustc can see. The program settles all of it
//! before the workflow is registered or run.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Expression;
use super::operators::OperatorClass;
use super::typing::seen;
use crate::{Definitions, Field, Kind, Type, is_default};

/// The parts of a graph that depend on Rust functions. It is empty for a workflow that uses none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Deferred {
    /// Of a durable workflow: where each step names its type. Any may turn out to need a credential or a secret.
    #[serde(default, skip_serializing_if = "is_default")]
    pub durable_steps: Vec<Position>,
    /// The steps that run such a function.
    pub steps: Vec<FunctionStep>,
    /// The inputs of other steps that may take an output of such a function.
    pub channel_inputs: Vec<ChannelInput>,
    /// What expressions expect of the functions' results.
    pub expectations: Vec<Expectation>,
}

impl Deferred {
    pub(super) fn link(&mut self, definitions: &Definitions) {
        for step in &mut self.steps {
            for input in &mut step.inputs {
                input.value.link(definitions);
            }
        }
        for expectation in &mut self.expectations {
            match &mut expectation.requirement {
                Requirement::Fits { ty, .. } => definitions.link(ty),
                Requirement::Operands { operands, .. } => {
                    operands
                        .iter_mut()
                        .for_each(|operand| operand.link(definitions));
                }
                Requirement::Exists
                | Requirement::Unwrapped { .. }
                | Requirement::ExactProduct(_) => {}
            }
        }
    }
}

/// A place in a workflow's document.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    /// The line, from 1.
    pub line: usize,
    /// The column, from 1, in characters.
    pub column: usize,
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.line, self.column)
    }
}

/// A step that runs a Rust function, itself or through `TOOL`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FunctionStep {
    /// Its index in the graph.
    pub step: usize,
    /// Where its name is.
    pub position: Position,
    /// Its key `output`. Without that, the function says whether it is an output node.
    #[serde(default, skip_serializing_if = "is_default")]
    pub output: Option<bool>,
    /// The inputs that the document gives it.
    pub inputs: Vec<OpenMember>,
}

/// An input, or a property of one, whose type is not known yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenMember {
    /// Its name.
    pub name: String,
    /// Where its name is.
    pub position: Position,
    /// Its value.
    pub value: OpenValue,
}

/// A value with each of the meanings that the type of its input may give it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OpenValue {
    /// A constant that is no list or object. YAML leaves open whether `1.10` and `yes` are strings.
    Scalar {
        /// The value for an input that takes any JSON.
        value: Value,
        /// The value for an input that is a string in JSON. Null has none.
        text: Option<String>,
        /// The value for a boolean input, if it spells one.
        flag: Option<bool>,
    },
    /// A template.
    Computed(Box<Computed>),
    /// A list.
    List(Vec<OpenValue>),
    /// An object.
    Object(Vec<OpenMember>),
}

impl OpenValue {
    /// What a [`Scalar`](Self::Scalar) is for an input of `kind`.
    pub fn scalar_as(&self, kind: &Kind) -> Option<Value> {
        let Self::Scalar { value, text, flag } = self else {
            return None;
        };
        let reading = match *seen(kind) {
            Kind::Boolean => flag.map(Value::Bool),
            Kind::Any | Kind::Scalar | Kind::Integer(_) | Kind::Float | Kind::Float32 => None,
            Kind::Array(_) | Kind::Object(_) | Kind::Map(_) => None,
            _ => text.clone().map(Value::String),
        };
        Some(reading.unwrap_or_else(|| value.clone()))
    }

    fn link(&mut self, definitions: &Definitions) {
        match self {
            Self::Scalar { .. } => {}
            Self::Computed(computed) => computed.ty.link(definitions),
            Self::List(items) => items.iter_mut().for_each(|item| item.link(definitions)),
            Self::Object(members) => {
                for member in members {
                    member.value.link(definitions);
                }
            }
        }
    }
}

/// A template that fills an input whose type is not known yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Computed {
    /// The template for an input that takes no text.
    pub expression: Expression,
    /// The type of that expression.
    pub ty: OpenType,
    /// The template for a string input, if that differs. Blanks around one `{{ }}` make it text there.
    #[serde(default, skip_serializing_if = "is_default")]
    pub as_text: Option<Expression>,
    /// Whether it is a `|` or `>` block, which keeps its type for an input that takes any JSON.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_block: bool,
}

/// The type of a value, or the way to find it once the signatures are known.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OpenType {
    /// The check has found it.
    Known(Box<Type>),
    /// It is the type of this part of a function's result.
    Of(ResultPath),
}

impl OpenType {
    fn link(&mut self, definitions: &Definitions) {
        match self {
            Self::Known(ty) => definitions.link(ty),
            Self::Of(_) => {}
        }
    }
}

/// A part of the value of a [`FunctionStep`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ResultPath {
    /// The step's index in the graph.
    pub step: usize,
    /// The way from the step's value to the part.
    pub segments: Vec<Segment>,
}

/// One move from a value to a part of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Segment {
    /// To the field or the index of this name.
    Member(String),
    /// `.result` right after the step's name. It is the whole value if that is a list or a scalar, and else a field.
    Result,
    /// To any item of a list.
    Item,
    /// To the same list after a filter such as `sort` or `select`.
    Filtered,
}

/// An input that a built-in node leaves out, downstream of a function that may have an output of that name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChannelInput {
    /// The index of the node's step.
    pub step: usize,
    /// Where the node's name is.
    pub position: Position,
    /// The input.
    pub field: Field,
}

/// Something that an expression expects of a function's result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Expectation {
    /// Where the expression is.
    pub position: Position,
    /// The part of the result that it reads.
    pub path: ResultPath,
    /// What must hold of that part.
    pub requirement: Requirement,
}

/// What must hold of a part of a function's result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Requirement {
    /// The result has that part.
    Exists,
    /// It can be a value of this type.
    Fits {
        /// What it fills, for a message: "the input `limit`".
        what: String,
        /// The type of what it fills.
        ty: Box<Type>,
    },
    /// It is no object that only wraps the value that is meant.
    Unwrapped {
        /// What it is used as, for a message: "this condition".
        what: String,
    },
    /// It is an operand, and suits the operator and the other operand.
    Operands {
        /// The operator.
        operator: OperatorClass,
        /// The left and the right operand.
        operands: [OpenType; 2],
        /// The left operand, if that is a constant.
        key: Option<String>,
    },
    /// Its product with these other parts is no float, since `int` would cut that off.
    ExactProduct(Vec<ResultPath>),
}

/// What in a [`JinjaTemplate`](super::JinjaTemplate) depends on the type of a function's result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TemplateGaps {
    /// Each [`Segment::Result`]: its step, and its bytes in the source. They are blanked out if it
    /// turns out to be the whole value.
    pub results: Vec<(usize, Range<usize>)>,
    /// The operands of each `+` and `*` that has a part of a function's result on either side.
    /// `None` is an operand whose type will never be known. An operand that is known is left out.
    pub operands: Vec<Vec<Option<ResultPath>>>,
}
