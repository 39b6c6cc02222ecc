//! Notes what cannot be checked until the signature of a Rust function is known.

use toolwright_plan::Kind;
use toolwright_plan::workflow::deferred::{
    Computed, Expectation, FunctionStep, OpenMember, OpenValue, Position, Requirement,
};

use super::known::KnownType;
use super::scope::ValueScope;
use super::{NodeDraft, Word, WrittenValue};
use crate::Span;
use crate::input::tree::{Content, Node};

/// Only a workflow that is built in Rust has no spans, and nothing of it is kept for later.
pub(super) fn position(span: Option<Span>) -> Position {
    match span {
        Some(span) => Position {
            line: span.line(),
            column: span.column(),
        },
        None => Position::default(),
    }
}

impl ValueScope<'_, '_> {
    /// Notes a `requirement` of the value, if that is a part of a function's result.
    pub fn expect(
        &mut self,
        value: &KnownType<'_>,
        at: Option<Span>,
        requirement: impl FnOnce() -> Requirement,
    ) {
        if let Some(path) = &value.origin {
            self.deferred.expectations.push(Expectation {
                position: position(at),
                path: path.clone(),
                requirement: requirement(),
            });
        }
    }

    /// Keeps the inputs of a node that runs a function. They must have passed the check as values of any type.
    pub fn defer_step(&mut self, step: usize, node: &NodeDraft) {
        // Reading the templates again would repeat what they expect.
        let expected = self.deferred.expectations.len();
        let inputs = self.open_members(&node.inputs);
        self.deferred.expectations.truncate(expected);
        self.deferred.steps.push(FunctionStep {
            step,
            position: position(node.name.span()),
            output: node.output,
            inputs,
        });
    }

    fn open_members(&mut self, members: &[(Word, WrittenValue)]) -> Vec<OpenMember> {
        let open = |(name, value): &(Word, WrittenValue)| OpenMember {
            name: name.to_string(),
            position: position(name.span()),
            value: self.open_value(value),
        };
        members.iter().map(open).collect()
    }

    fn open_value(&mut self, given: &WrittenValue) -> OpenValue {
        match given {
            WrittenValue::Literal(node) => open_literal(node),
            WrittenValue::Template(text) => OpenValue::Computed(Box::new(self.open_template(text))),
            WrittenValue::List(items, _) => {
                OpenValue::List(items.iter().map(|item| self.open_value(item)).collect())
            }
            WrittenValue::Object(members, _) => OpenValue::Object(self.open_members(members)),
            WrittenValue::Constant(_) | WrittenValue::Reference(_) => {
                unreachable!("only a document's steps are deferred, and only Rust code makes these")
            }
        }
    }

    fn open_template(&mut self, text: &Word) -> Computed {
        let (as_text, _) = self.template(text, &Kind::String);
        // Any kind that takes no text will do here.
        let (expression, known) = self.template(text, &Kind::Boolean);
        Computed {
            as_text: (as_text != expression).then_some(as_text),
            expression,
            ty: known.open_type(),
            is_block: text.is_block(),
        }
    }
}

fn open_literal(node: &Node) -> OpenValue {
    match &node.content {
        Content::List(items) => OpenValue::List(items.iter().map(open_literal).collect()),
        Content::Map(entries) => {
            let members = entries.iter().map(|entry| OpenMember {
                name: entry.key.to_string(),
                position: position(Some(entry.key.span().clone())),
                value: open_literal(&entry.value),
            });
            OpenValue::Object(members.collect())
        }
        Content::Null | Content::Bool(..) | Content::Number(..) | Content::String(_) => {
            OpenValue::Scalar {
                value: node.to_json(),
                text: node.as_text().map(|text| text.to_string()),
                flag: node.as_flag(),
            }
        }
    }
}
