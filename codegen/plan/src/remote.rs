//! A tool as a remote MCP server defines it. An import and the lock file are read alike.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Field, Kind, Type};

/// The member under which MCP carries a result that is no object.
pub const WRAPPER: &str = "result";

/// The entry of `_meta` by which a toolwright server says that an object with only a [`WRAPPER`] is no wrapping.
pub const WHOLE_KEY: &str = "toolwright/wholeResult";

/// The entry of `_meta` that carries scopes between a toolwright and its plugin, which sees no token. In a
/// definition it has those that the tool needs, and in a call those of the caller.
pub const SCOPES_KEY: &str = "toolwright/scopes";

/// The entry of a call's `_meta` that names the plugin's tools whose entries this caller has not passed.
pub const CLOSED_KEY: &str = "toolwright/closedTools";

/// The entry of a definition's `_meta` that names the parameters with `sensitive: true`.
pub const SENSITIVE_KEY: &str = "toolwright/sensitive";

/// The entry of a call's `_meta` by which a program asks for a result that is not cut to fit a model's context.
pub const UNCUT_KEY: &str = "toolwright/uncut";

/// What a definition says.
#[derive(Clone, Debug, PartialEq)]
pub struct RemoteTool {
    /// Its name on the server.
    pub name: String,
    /// What it does.
    pub description: String,
    /// Whether the server says that a call changes nothing.
    pub read_only: bool,
    /// The scopes that a toolwright on stdio leaves its client to ask of callers.
    pub scopes: Vec<String>,
    /// The arguments as a whole.
    pub input: Type,
    /// The result, unwrapped.
    pub output: Option<Type>,
    /// Whether the structured content is known to be the result itself.
    pub whole: bool,
}

impl RemoteTool {
    /// Reads an entry of `tools/list`. What is missing or malformed counts as unknown.
    pub fn read(definition: &Value) -> Self {
        let text = |key| definition[key].as_str().unwrap_or_default().to_owned();
        let (output, whole) = match definition.get("outputSchema").map(Type::from_schema) {
            Some(Type {
                kind: Kind::Object(mut fields),
                ..
            }) if is_wrapper(&fields) && definition["_meta"][WHOLE_KEY] != true => {
                (fields.pop().map(|field| field.ty), false)
            }
            Some(output) => (Some(output), true),
            None => (None, false),
        };
        let mut input = Type::from_schema(&definition["inputSchema"]);
        let sensitive: Vec<String> =
            Vec::deserialize(&definition["_meta"][SENSITIVE_KEY]).unwrap_or_default();
        if let Kind::Object(fields) = &mut input.kind {
            for field in fields {
                field.ty.is_sensitive = sensitive.contains(&field.name);
            }
        }
        Self {
            name: text("name"),
            description: text("description"),
            read_only: definition["annotations"]["readOnlyHint"] == true,
            scopes: Vec::deserialize(&definition["_meta"][SCOPES_KEY]).unwrap_or_default(),
            input,
            output,
            whole,
        }
    }

    /// The parameters that the server names, and whether it takes others too.
    pub fn params(&self) -> (Vec<Field>, bool) {
        if let Kind::Object(fields) = &self.input.kind {
            return (fields.clone(), false);
        }
        let keyword = |key| self.input.keywords.get(key);
        let named = json!({"type": "object", "properties": keyword("properties"), "required": keyword("required")});
        (
            if let Kind::Object(fields) = Type::from_schema(&named).kind {
                fields
            } else {
                Vec::new()
            },
            true,
        )
    }
}

/// The part of a definition that [`RemoteTool::read`] looks at, so that a new icon does not outdate a lock file.
pub fn essentials(definition: &Value) -> Value {
    let kept = ["name", "description", "inputSchema", "outputSchema"];
    let mut essentials: Value = kept
        .into_iter()
        .filter_map(|key| Some((key, definition.get(key)?.clone())))
        .collect();
    for (section, key) in [("annotations", "readOnlyHint"), ("_meta", WHOLE_KEY)] {
        if definition[section][key] == true {
            essentials[section] = json!({key: true});
        }
    }
    if let Some(sensitive) = definition["_meta"].get(SENSITIVE_KEY) {
        essentials["_meta"][SENSITIVE_KEY] = sensitive.clone();
    }
    essentials
}

/// Whether an object with these fields looks like the wrapping of another value.
pub fn is_wrapper(fields: &[Field]) -> bool {
    matches!(fields, [only] if only.name == WRAPPER && !only.optional)
}
