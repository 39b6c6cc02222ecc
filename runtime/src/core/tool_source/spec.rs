//! What a tool source says of its tool, and the check of that.

use std::time::Duration;

use serde_json::{Value, json};
use toolwright_plan::{
    Field, InnerNull, Kind, RateLimit, Side, Signature, Type, confirm, names, rate_limit,
};

use crate::value::{EnforcedSchema, clipped, suggestion};
use crate::{Error, Result};

/// The name, the JSON Schemas and the guards of a tool that is made while the program runs.
///
/// [`Tool::from_source`](crate::Tool::from_source) and [`Tool::from_fn`](crate::Tool::from_fn) check it.
#[derive(Clone, Debug)]
#[must_use]
pub struct ToolSpec {
    signature: Signature,
    input_schema: Value,
    output_schema: Option<Value>,
    rate_limit: Option<String>,
    sensitive: Vec<String>,
}

/// A [`ToolSpec`] that has no mistake, with its schemas read.
pub(super) struct CheckedSpec {
    pub signature: Signature,
    /// The types are what models are shown, and what workflows are checked against.
    pub input: Type,
    pub output: Option<Type>,
    /// The schemas themselves are what calls are held to.
    pub enforced_input: EnforcedSchema,
    pub enforced_output: Option<EnforcedSchema>,
}

impl ToolSpec {
    /// A tool that takes no arguments, may return any JSON, and is taken to write.
    pub fn new(name: impl Into<String>, description: impl Into<String>) -> Self {
        Self {
            signature: Signature {
                name: name.into(),
                description: description.into(),
                ..Signature::default()
            },
            input_schema: json!({"type": "object", "properties": {}}),
            output_schema: None,
            rate_limit: None,
            sensitive: Vec::new(),
        }
    }

    /// The JSON Schema of its arguments, which is that of an object. It may be a `Value` or a `schemars::Schema`.
    ///
    /// An object with `properties` takes no other key, unless it has `additionalProperties`.
    pub fn input_schema(mut self, schema: impl Into<Value>) -> Self {
        self.input_schema = schema.into();
        self
    }

    /// The JSON Schema of its result. A result that does not fit fails the call.
    pub fn output_schema(mut self, schema: impl Into<Value>) -> Self {
        self.output_schema = Some(schema.into());
        self
    }

    /// Says whether a call is sure to change nothing.
    pub fn read_only(mut self, read_only: bool) -> Self {
        self.signature.read_only = read_only;
        self
    }

    /// How long a call may take, in place of the registry's [`sql_timeout`](crate::Limits::sql_timeout).
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.signature.timeout = Some(timeout.as_secs_f64());
        self
    }

    /// Adds OAuth scopes, all of which a caller's token must have.
    pub fn scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let scopes: Vec<String> = scopes.into_iter().map(Into::into).collect();
        self.signature.add_scopes(&scopes);
        self
    }

    /// The question that a person must say yes to before each call. `{name}` in it shows that argument.
    pub fn confirm(mut self, question: impl Into<String>) -> Self {
        self.signature.confirm = Some(question.into());
        self
    }

    /// How often each caller may call it, such as `10/minute`.
    pub fn rate_limit(mut self, limit: impl Into<String>) -> Self {
        self.rate_limit = Some(limit.into());
        self
    }

    /// Names arguments whose values stay out of the audit, of traces and of errors.
    pub fn sensitive(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.sensitive.extend(names.into_iter().map(Into::into));
        self
    }

    /// Adds tags, for choosing groups of tools.
    pub fn tags(mut self, tags: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.signature.tags.extend(tags.into_iter().map(Into::into));
        self
    }

    /// The error names every mistake.
    pub(super) fn check(mut self) -> Result<CheckedSpec> {
        let mut mistakes = self.mistakes_outside_schemas();
        if let Some(text) = &self.rate_limit {
            self.signature.rate_limit = RateLimit::parse(text);
            if self.signature.rate_limit.is_none() {
                mistakes.push(rate_limit::FORM.to_owned());
            }
        }
        let mut enforce =
            |which: &str, schema: &Value, side: Side| match EnforcedSchema::new(schema, side) {
                Ok(schema) => Some(schema),
                Err(found) => {
                    mistakes.push(format!("in the {which} schema, {}", found.join("; ")));
                    None
                }
            };
        let enforced_input = enforce("input", &self.input_schema, Side::Request);
        let enforced_output = match &self.output_schema {
            Some(schema) => enforce("output", schema, Side::Reply),
            None => None,
        };
        let input = enforced_input.map(|enforced| {
            let mut input = input_type(&self.input_schema);
            mistakes.extend(mark_sensitive(&mut input, &self.sensitive));
            (input, enforced)
        });
        match input {
            Some((input, enforced_input)) if mistakes.is_empty() => Ok(CheckedSpec {
                input,
                output: self.output_schema.as_ref().map(Type::from_result_schema),
                signature: self.signature,
                enforced_input,
                enforced_output,
            }),
            _ => Err(Error::invalid_arguments(mistakes.join("; "))
                .in_tool(clipped(&self.signature.name))),
        }
    }

    fn mistakes_outside_schemas(&self) -> Vec<String> {
        let mut mistakes = Vec::new();
        mistakes.extend(names::fault(&self.signature.name));
        if self.signature.timeout == Some(0.0) {
            mistakes.push("`timeout` must be above zero".to_owned());
        }
        for scope in &self.signature.scopes {
            if let Some(fault) = names::scope_fault(scope) {
                mistakes.push(format!("{:?} is no scope: {fault}", clipped(scope)));
            }
        }
        if let Some(question) = &self.signature.confirm {
            mistakes.extend(self.mistakes_in_question(question));
        }
        mistakes
    }

    fn mistakes_in_question(&self, question: &str) -> Vec<String> {
        if question.trim().is_empty() {
            return vec![
                "`confirm` is the question to ask, such as \"Refund {amount}?\"".to_owned(),
            ];
        }
        let arguments: Vec<&str> = match &self.input_schema["properties"] {
            Value::Object(properties) => properties.keys().map(String::as_str).collect(),
            _ => Vec::new(),
        };
        let mut mistakes = Vec::new();
        for (_, name) in confirm::placeholders(question) {
            if !arguments.contains(&name) {
                let help = suggestion(name, arguments.iter().copied()).unwrap_or_default();
                mistakes.push(format!(
                    "`confirm` names `{name}`, which is not among the input's `properties`{help}"
                ));
            }
        }
        mistakes
    }
}

/// The type of the arguments. A `null` for an optional one means "left out", unless the schema allows `null` there.
fn input_type(schema: &Value) -> Type {
    let mut input = Type::from_input_schema(schema);
    if let Kind::Object(parameters) = &mut input.kind {
        for parameter in parameters {
            parameter.ty.sends_null = is_optional_and_takes_null(parameter);
            if parameter.ty.has(has_field_that_takes_null) {
                parameter.ty.inner_null = InnerNull::Meaningful;
            }
        }
    }
    input
}

/// Marks the parameters with these `names`, and gives a mistake for each name that none has.
fn mark_sensitive(input: &mut Type, names: &[String]) -> Vec<String> {
    let mut mistakes = Vec::new();
    for name in names {
        let found = match &mut input.kind {
            Kind::Object(parameters) => parameters.iter_mut().find(|own| own.name == *name),
            _ => None,
        };
        match found {
            Some(parameter) => parameter.ty.is_sensitive = true,
            None => mistakes.push(format!(
                "`sensitive` names `{name}`, which is not among the `properties` of an input that takes no other keys"
            )),
        }
    }
    mistakes
}

fn has_field_that_takes_null(ty: &Type) -> bool {
    matches!(&ty.kind, Kind::Object(fields) if fields.iter().any(is_optional_and_takes_null))
}

fn is_optional_and_takes_null(field: &Field) -> bool {
    field.optional && InnerNull::Meaningful.keeps(&field.ty)
}
