//! What a type of node takes and gives, and what follows from that for a step of the type.

use crate::{Action, Field, Kind, Signature, Tool, Type};

/// The names of the built-in node types.
pub const BUILT_IN: [&str; 5] = ["Answer", "Approval", "ChatLLM", "Sleep", "TOOL"];

/// The most seconds of a `Sleep`, or between the rounds of a `repeat`: a year.
pub const LONGEST_WAIT: u32 = 365 * 24 * 60 * 60;

/// The inputs and the result of a node type.
#[derive(Clone, Debug, Default)]
pub struct Interface {
    /// The inputs, or `None` if it takes any.
    pub inputs: Option<Vec<Field>>,
    /// The result, whose fields are the outputs.
    pub output: Type,
    /// Whether its text reaches the answer, unless a node says otherwise.
    pub is_output: bool,
    /// Whether a run is known to change nothing.
    pub read_only: bool,
    /// The scopes that its caller needs.
    pub scopes: Vec<String>,
    /// Whether it is a Rust function whose signature cannot be seen from here.
    pub is_opaque: bool,
    /// Whether it is a `TOOL` node that calls such a function.
    pub calls_opaque: bool,
    /// Whether an input that is left out takes an upstream output of its name. A tool's parameter never does.
    pub takes_channels: bool,
    /// Whether it is the built-in `TOOL`.
    pub calls_by_name: bool,
    /// Whether it is the built-in `ChatLLM`.
    pub asks_model: bool,
    /// Whether it is the built-in `Approval`.
    pub asks_person: bool,
    /// Whether it is the built-in `Approval` or `Sleep`.
    pub is_wait: bool,
    /// Whether it is a workflow that has one of those, or a `repeat`.
    pub waits_inside: bool,
    /// Whether it is a durable workflow.
    pub is_durable: bool,
    /// Whether it needs a credential of the caller's.
    pub needs_credential: bool,
    /// Whether its whole result is text that a reply has under a name such as `access_token`.
    pub picks_secret: bool,
}

impl Interface {
    /// The interface of a Rust function whose signature cannot be seen.
    pub fn opaque() -> Self {
        Self {
            is_opaque: true,
            ..Self::default()
        }
    }

    /// The interface of a tool, as far as its plan tells.
    pub fn of(tool: &Tool) -> Self {
        match &tool.action {
            Action::Native(native) if !native.has_params => Self::opaque(),
            _ => Self {
                inputs: Some(tool.signature.visible().cloned().collect()),
                output: tool.output(),
                needs_credential: tool.needs_credential(),
                picks_secret: tool.picks_secret(),
                ..Self::guarded_by(&tool.signature)
            },
        }
    }

    /// What a tool's `signature` says of it beside its inputs and its result.
    pub fn guarded_by(signature: &Signature) -> Self {
        Self {
            read_only: signature.read_only,
            scopes: signature.scopes.clone(),
            waits_inside: signature.waits,
            is_durable: signature.is_durable,
            needs_credential: signature.needs_credential,
            picks_secret: signature.picks_secret,
            ..Self::default()
        }
    }

    /// One of the [`BUILT_IN`] types.
    pub fn built_in(name: &str) -> Option<Self> {
        let field = |name: &str, kind: Kind, description: &str| {
            Field::new(name, Type::from(kind).described(description))
        };
        let or_null = |mut field: Field| {
            field.ty.nullable = true;
            field
        };
        let (inputs, outputs) = match name {
            "Answer" => (
                vec![field("text", Kind::Any, "What to say. Null says nothing, and any other value is written as JSON.")],
                vec![field("text", Kind::String, "What it said.")],
            ),
            "Approval" => (
                vec![
                    field("question", Kind::String, "What a person is asked."),
                    field("scopes", Kind::array(Kind::String), "If given, someone else must answer, who has these.").optional(),
                ],
                vec![
                    field("approved", Kind::Boolean, "Whether the answer is yes."),
                    or_null(field("by", Kind::String, "Who answered, if that is known.")),
                    or_null(field("comment", Kind::String, "What they added.")),
                ],
            ),
            "ChatLLM" => (
                vec![
                    field("model", Kind::String, "The model's name. It can be left out where there is only one.").optional(),
                    field("prompt", Kind::String, "The user's message."),
                    field("system", Kind::String, "Instructions for the model.").optional(),
                    field(
                        "history",
                        Kind::array(Kind::Any),
                        "Earlier messages, each `{role, content}`. By default the request's, up to its last user message.",
                    )
                    .optional(),
                ],
                vec![field("text", Kind::String, "The model's reply.")],
            ),
            "Sleep" => {
                let mut seconds = field("seconds", Kind::Float, "How long to wait.");
                seconds.ty.minimum = Some(0.into());
                seconds.ty.maximum = Some(LONGEST_WAIT.into());
                (vec![seconds], Vec::new())
            }
            "TOOL" => (
                vec![
                    field("action", Kind::String, "The tool's name."),
                    field("params", Kind::any_object(), "Its arguments.").optional(),
                ],
                vec![field("result", Kind::Any, "The tool's result.")],
            ),
            _ => return None,
        };
        let is_wait = matches!(name, "Approval" | "Sleep");
        Some(Self {
            inputs: Some(inputs),
            output: Kind::Object(outputs).into(),
            is_output: name == "Answer",
            read_only: name != "TOOL",
            // Data that happens to be called `scopes` must not decide who may approve.
            takes_channels: !is_wait,
            calls_by_name: name == "TOOL",
            asks_model: name == "ChatLLM",
            asks_person: name == "Approval",
            is_wait,
            ..Self::default()
        })
    }

    /// The built-in `TOOL` where a constant names its tool. It then has that tool's arguments and result.
    #[must_use]
    pub fn calling(mut self, tool: Self) -> Self {
        self.output = Kind::Object(vec![Field::new("result", tool.output)]).into();
        self.read_only = tool.read_only;
        self.scopes = tool.scopes;
        self.calls_opaque = tool.is_opaque;
        self.waits_inside = tool.waits_inside;
        self.is_durable = tool.is_durable;
        self.needs_credential = tool.needs_credential;
        self.picks_secret = tool.picks_secret;
        if let (Some(fields), Some([_, params])) = (tool.inputs, self.inputs.as_deref_mut()) {
            params.optional = fields.iter().all(|field| field.optional);
            params.ty = Kind::Object(fields).into();
        }
        self
    }

    /// Whether a step of this type can be settled only once a Rust function's signature is known.
    pub fn awaits_signature(&self) -> bool {
        self.is_opaque || self.calls_opaque
    }

    /// The type of a step's value. It is a list under `for_each`, and may be null if the run
    /// `continues` after a failure.
    pub fn step_result(&self, has_for_each: bool, continues: bool) -> Type {
        let mut result = self.output.clone();
        show_decimals(&mut result);
        result.nullable |= continues && !result.kind.is_dynamic();
        if has_for_each {
            Kind::array(result).into()
        } else {
            result
        }
    }
}

/// Gives the outputs of a workflow, which are fields of a node's result, their types for expressions.
fn show_decimals(ty: &mut Type) {
    if let Some(exact) = ty.in_expressions.take() {
        ty.kind = exact.kind;
    } else if let Kind::Object(fields) = &mut ty.kind {
        fields
            .iter_mut()
            .for_each(|field| show_decimals(&mut field.ty));
    }
}
