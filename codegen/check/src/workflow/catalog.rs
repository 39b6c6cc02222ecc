//! What the checker knows of the types that nodes can have.

use toolwright_plan::{Action, Field, Kind, Tool, Type};

/// The names of the built-in node types.
pub const BUILT_IN: [&str; 3] = ["Answer", "ChatLLM", "TOOL"];

/// The inputs and the result of a node type.
#[derive(Clone, Debug, Default)]
pub struct Interface {
    /// `None` takes any.
    pub inputs: Option<Vec<Field>>,
    /// The result, whose fields are the outputs.
    pub output: Type,
    /// Whether its text reaches the answer, unless a node says otherwise.
    pub is_output: bool,
    /// Whether a run is known to change nothing.
    pub read_only: bool,
    /// The scopes that its caller needs.
    pub scopes: Vec<String>,
    /// Whether it has outputs that cannot be seen from here, which may be channels.
    pub is_opaque: bool,
    /// Whether an input that is left out takes an upstream output of its name. A tool's parameter never does.
    pub takes_channels: bool,
    /// Whether it is the built-in `TOOL`.
    pub calls_by_name: bool,
    /// Whether it is the built-in `ChatLLM`.
    pub asks_model: bool,
}

impl Interface {
    /// A type of which nothing is known.
    pub fn opaque() -> Self {
        Self {
            is_opaque: true,
            ..Self::default()
        }
    }

    pub(super) fn of(tool: &Tool) -> Self {
        match &tool.action {
            Action::Native(native) if !native.has_params => Self::opaque(),
            action => Self {
                inputs: Some(tool.signature.visible().cloned().collect()),
                output: tool.output(),
                read_only: tool.signature.read_only,
                scopes: tool.signature.scopes.clone(),
                // The entry may name a `#[node]`. The program knows, and checks the workflow again.
                takes_channels: matches!(action, Action::Native(_)),
                ..Self::default()
            },
        }
    }
}

/// The node types that a workflow may use.
pub trait Catalog {
    /// The type of the draft's node at `index`, which names it `type_name`.
    fn node(&self, index: usize, type_name: &str) -> Option<Interface>;

    /// The tool that `TOOL` would call by this name.
    fn tool(&self, name: &str) -> Option<Interface>;

    /// The names of the tools, for suggestions.
    fn tool_names(&self) -> Vec<String>;

    /// The names of the other node types, but for the built-in ones.
    fn node_names(&self) -> Vec<String>;

    /// The names of the chat models.
    fn chat_models(&self) -> Vec<String>;

    /// Why the workflow can use no model beyond those, if there may be others.
    fn why_no_other_model(&self) -> Option<&'static str> {
        None
    }

    /// False for a tools.yaml, whose workflows may find more tools and models by name when they run.
    fn is_complete(&self) -> bool;

    /// The most nodes that a workflow may have.
    fn node_limit(&self) -> usize;
}

/// One of the [`BUILT_IN`] types.
pub fn built_in(name: &str) -> Option<Interface> {
    let field = |name: &str, kind: Kind, description: &str| {
        Field::new(name, Type::from(kind).described(description))
    };
    let (inputs, output) = match name {
        "Answer" => (
            vec![field("text", Kind::Any, "What to say. Null says nothing, and any other value is written as JSON.")],
            field("text", Kind::String, "What it said."),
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
            field("text", Kind::String, "The model's reply."),
        ),
        "TOOL" => (
            vec![
                field("action", Kind::String, "The tool's name."),
                field("params", Kind::any_object(), "Its arguments.").optional(),
            ],
            field("result", Kind::Any, "The tool's result."),
        ),
        _ => return None,
    };
    Some(Interface {
        inputs: Some(inputs),
        output: Kind::Object(vec![output]).into(),
        is_output: name == "Answer",
        read_only: name != "TOOL",
        scopes: Vec::new(),
        is_opaque: false,
        takes_channels: true,
        calls_by_name: name == "TOOL",
        asks_model: name == "ChatLLM",
    })
}
