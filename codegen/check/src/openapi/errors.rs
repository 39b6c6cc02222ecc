//! What an operation answers when it fails.
//!
//! An error often carries the object that it is about, and in a large API that object reaches most of the
//! document. So the error's own fields are typed, and what is large below them is left as JSON.

use std::collections::BTreeMap;

use toolwright_plan::{ErrorReplies, Kind, Type, Union, Variant};

use super::reply::variant_name;
use super::schema::Hint;
use super::{Operation, Result, Schemas};

/// A part of an error is large if it holds more fields than this, at any depth.
const LARGE: usize = 100;
/// The levels of objects that have their fields even so: the reply, and the error that it may wrap.
const OWN_LEVELS: usize = 2;
/// How many large types of one reply are opened. Unions and lists are no level, and may hold themselves.
const MOST_OPENED: usize = 16;

impl Schemas {
    /// The error replies of `operation` as the tool `tool` has them, unless none has a schema for JSON.
    pub fn errors(&mut self, operation: &Operation, tool: &str) -> Result<Option<ErrorReplies>> {
        let mut union = Union::default();
        let mut variants = BTreeMap::new();
        for (status, ty) in self.failures(operation, tool)? {
            let known = union
                .variants
                .iter()
                .position(|variant| variant.ty.kind == ty.kind);
            variants.insert(
                status.to_ascii_uppercase(),
                known.unwrap_or(union.variants.len()),
            );
            if known.is_none() {
                let name = variant_name(&status, &ty);
                union.variants.push(Variant {
                    name,
                    ty,
                    tags: Vec::new(),
                });
            }
        }
        for variant in &mut union.variants {
            variant.ty = self.trimmed(&variant.ty, 0, &mut 0)?;
        }
        let sole = match &union.variants[..] {
            [] => return Ok(None),
            [only] => Some(self.resolve(&only.ty.kind)?),
            _ => None,
        };
        // The type is a copy, which is the tool's own and so can have its `of`. A list or a string could not.
        let kind = match sole {
            Some(kind @ (Kind::Object(_) | Kind::Union(_))) => {
                variants.clear();
                kind
            }
            _ => Kind::Union(Box::new(union)),
        };
        let ty = Type::open(kind).described(format!("What the API answers when `{tool}` fails."));
        self.complete([&ty])?;
        Ok(Some(ErrorReplies {
            tool: tool.to_owned(),
            ty,
            variants,
        }))
    }

    /// Each status for a failure whose JSON has a schema, with its type.
    fn failures(&mut self, operation: &Operation, tool: &str) -> Result<Vec<(String, Type)>> {
        let Some(responses) = self.document.child(&operation.node, "responses")? else {
            return Ok(Vec::new());
        };
        let is_default_success = self
            .successes(operation)?
            .iter()
            .any(|response| *response.key == *"default");
        let fails = |status: &str| {
            status.starts_with(['4', '5']) || status == "default" && !is_default_success
        };
        let responses = responses.as_map().unwrap_or_default().iter();
        let responses: Vec<_> = responses.filter(|response| fails(&response.key)).collect();
        let mut failures = Vec::new();
        for response in &responses {
            let status = response.key.as_str();
            let content = self.content_of(&self.document.resolved(&response.value)?, operation)?;
            let mut hint = Hint::of_tool(tool).nested("error body");
            if responses.len() > 1 {
                hint = hint.nested(status);
            }
            // Only a reply that is no JSON has a media type to ask for.
            if let Some(reply) = self.chosen_reply(&content, &hint)?
                && reply.accept.is_none()
                && !reply.ty.kind.takes_any_json()
            {
                let ty = Type {
                    nullable: false,
                    is_read_only: false,
                    ..reply.ty
                };
                failures.push((status.to_owned(), ty));
            }
        }
        Ok(failures)
    }

    /// `ty`, which is inside `level` objects, with any JSON in place of its large parts.
    fn trimmed(&mut self, ty: &Type, level: usize, opened: &mut usize) -> Result<Type> {
        if self.size(ty, LARGE) <= LARGE {
            return Ok(ty.clone());
        }
        if level == OWN_LEVELS || *opened == MOST_OPENED {
            return Ok(as_json(ty));
        }
        *opened += 1;
        let mut kind = self.resolve(&ty.kind)?;
        let inner_level = level + usize::from(matches!(kind, Kind::Object(_)));
        for child in kind.children_mut() {
            *child = self.trimmed(child, inner_level, opened)?;
        }
        Ok(Type { kind, ..ty.clone() })
    }
}

/// The type that takes the JSON of a `ty` as it is.
fn as_json(ty: &Type) -> Type {
    let json = if ty.is_rest {
        Type {
            is_rest: true,
            ..Type::open(Kind::any_object())
        }
    } else {
        // Nothing in it is checked, so neither is whether it is there.
        Type::default().nullable(true)
    };
    json.described(&ty.description)
}
