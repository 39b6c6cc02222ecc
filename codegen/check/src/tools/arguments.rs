//! The parameters of an http or vector tool, and the placeholders that use them.

use std::collections::HashMap;

use toolwright_plan::{Field, JsonTemplate, Kind, Param, Part, names};

use crate::input::template::{self, Braces};
use crate::input::tree::{Content, Entry, Node, Text};
use crate::report::suggest;
use crate::types::Declared;
use crate::{Diagnostic, Report, Span};

/// A parameter, and what the tool has done with it so far.
pub struct Argument<'a> {
    pub param: Param,
    pub declared: Option<&'a Declared>,
    /// Its declaration, or else its first placeholder.
    pub span: Span,
    pub used: bool,
}

/// A tool's parameters in order. A placeholder that names none of them adds a string.
#[derive(Default)]
pub struct Arguments<'a> {
    pub all: Vec<Argument<'a>>,
    by_member: HashMap<String, usize>,
    /// The parameters of each text. It is left out as a whole if one of them is absent.
    texts: Vec<Vec<usize>>,
}

impl<'a> Arguments<'a> {
    pub fn push(&mut self, param: Param, declared: Option<&'a Declared>, span: &Span) -> usize {
        self.by_member
            .insert(names::member(&param.field.name), self.all.len());
        self.all.push(Argument {
            param,
            declared,
            span: span.clone(),
            used: false,
        });
        self.all.len() - 1
    }

    pub fn declare(&mut self, declared: &'a Declared, report: &mut Report) {
        self.push(
            declared.param(None, report),
            Some(declared),
            declared.name.span(),
        );
    }

    /// The index of the parameter that the placeholder at `at` names.
    pub fn refer(&mut self, name: &str, at: &Span, report: &mut Report) -> usize {
        let index = match self.by_member.get(&names::member(name)) {
            Some(index) => *index,
            None => self.push(Field::new(name, Kind::String).into(), None, at),
        };
        let argument = &mut self.all[index];
        argument.used = true;
        if argument.param.field.name != name {
            let help = format!("did you mean `{{{}}}`?", argument.param.field.name);
            let fault = Diagnostic::error(format!("there is no parameter `{name}`")).at(at);
            report.push(
                fault
                    .also(&argument.span, "it is spelt this way here")
                    .help(help),
            );
        }
        index
    }

    /// The undeclared placeholder that looks like a misspelling of the unused parameter at `index`.
    pub fn misspelling_of(&self, index: usize) -> Option<&Argument<'a>> {
        // Real tools have few placeholders, and the search is quadratic.
        let undeclared = || {
            self.all
                .iter()
                .rev()
                .take(100)
                .filter(|other| other.declared.is_none() && other.used)
        };
        let name = &self.all[index].param.field.name;
        let near = suggest::nearest(
            name,
            undeclared().map(|other| other.param.field.name.as_str()),
        )?;
        undeclared().find(|other| other.param.field.name == near)
    }

    /// A tree whose `"{param}"` leaves take an argument, with its type.
    pub fn tree(&mut self, node: &Node, report: &mut Report) -> JsonTemplate {
        match &node.content {
            Content::String(text) => self.leaf(text, report),
            Content::List(items) => {
                JsonTemplate::Array(items.iter().map(|item| self.tree(item, report)).collect())
            }
            Content::Map(entries) => match unquoted_placeholder(node) {
                Some(name) => {
                    let fault = Diagnostic::error(format!(
                        "YAML reads `{{{name}}}` as a mapping, not a placeholder"
                    ));
                    report.push(
                        fault
                            .at(name.span())
                            .help(format!("put it in quotes: `\"{{{name}}}\"`")),
                    );
                    JsonTemplate::Param(self.refer(name, name.span(), report))
                }
                None => JsonTemplate::Object(
                    entries
                        .iter()
                        .map(|entry| self.member(entry, report))
                        .collect(),
                ),
            },
            _ => JsonTemplate::Constant(node.to_json()),
        }
    }

    pub fn member(
        &mut self,
        Entry { key, value }: &Entry,
        report: &mut Report,
    ) -> (String, JsonTemplate) {
        if let Some(name) = key.strip_prefix('{').and_then(|key| key.strip_suffix('}')) {
            self.refer(name, key.span(), report);
            let fault = Diagnostic::error("a placeholder cannot be a key").at(key.span());
            report.push(fault.help("take the whole object as a parameter of type `object`"));
        }
        let tree = self.tree(value, report);
        if let JsonTemplate::Text(text) = &tree {
            template::warn_of_secret(key, text, &value.span, report);
        }
        (key.to_string(), tree)
    }

    fn leaf(&mut self, text: &Text, report: &mut Report) -> JsonTemplate {
        let mut lookup = |name: &str, at: &Span, report: &mut Report| self.refer(name, at, report);
        let parsed = template::parse(text, 0..text.len(), Braces::Mixed, &mut lookup, report)
            .unwrap_or_default();
        self.warn_of_lookalikes(text, report);
        self.note_text(&parsed.0);
        match parsed.0.as_slice() {
            [Part::Param(index)] => JsonTemplate::Param(*index),
            _ => JsonTemplate::Text(parsed),
        }
    }

    /// Notes a text that is sent whole or not at all.
    pub fn note_text(&mut self, parts: &[Part]) {
        let params = parts.iter().filter_map(|part| {
            if let Part::Param(index) = part {
                Some(*index)
            } else {
                None
            }
        });
        self.texts.push(params.collect());
    }

    /// Reports each required parameter that would not be sent at all, for want of another.
    pub fn check_texts(&self, report: &mut Report) {
        let may_be_absent = |index: &usize| {
            let field = &self.all[*index].param.field;
            (field.ty.nullable || field.optional) && field.default.is_none()
        };
        let (mut is_sent, mut lost_with) =
            (vec![false; self.all.len()], vec![None; self.all.len()]);
        for text in &self.texts {
            match text.iter().copied().find(may_be_absent) {
                Some(absent) => text
                    .iter()
                    .for_each(|index| lost_with[*index] = Some(absent)),
                None => text.iter().for_each(|index| is_sent[*index] = true),
            }
        }
        for (index, Argument { param, span, .. }) in self.all.iter().enumerate() {
            let is_required = !param.field.optional && !param.field.ty.nullable;
            if let Some(other) = lost_with[index].filter(|_| is_required && !is_sent[index]) {
                let (name, other) = (&param.field.name, &self.all[other]);
                let absent = &other.param.field.name;
                report.push(
                    Diagnostic::error(format!(
                        "`{name}` is required, but without `{absent}` the text that holds both is left out"
                    ))
                    .at(span)
                    .also(&other.span, "this may be absent")
                    .help(format!("give `{absent}` a `default`, or a place of its own")),
                );
            }
        }
    }

    /// Other systems write a placeholder `{{ name }}` or `${name}`, which here would be sent as it is.
    pub fn warn_of_lookalikes(&self, text: &Text, report: &mut Report) {
        for (open, close, meaning) in [("{{", "}}", "text"), ("${", "}", "an environment variable")]
        {
            for (start, _) in text.match_indices(open) {
                let inner = &text[start + open.len()..];
                let end = inner
                    .find(['{', '}'])
                    .filter(|end| inner[*end..].starts_with(close));
                let Some(name) = end.map(|end| &inner[..end]) else {
                    continue;
                };
                let found = self
                    .by_member
                    .get(&names::member(name))
                    .map(|index| &self.all[*index]);
                if found.is_some_and(|argument| {
                    argument.declared.is_some() && argument.param.field.name == name.trim()
                }) {
                    report.push(
                        Diagnostic::warning(format!(
                            "`{open}{name}{close}` is {meaning}, not the parameter"
                        ))
                        .at(&text.span_of(start..start + open.len() + name.len() + close.len()))
                        .help(format!("for the parameter, write `{{{}}}`", name.trim())),
                    );
                }
            }
        }
    }

    pub fn into_params(self) -> Vec<Param> {
        self.all
            .into_iter()
            .map(|argument| argument.param)
            .collect()
    }
}

/// The name in `{name}`, which without quotes is a mapping with one key and no value.
fn unquoted_placeholder(node: &Node) -> Option<&Text> {
    let [Entry { key, value }] = node.as_map()? else {
        return None;
    };
    let after = &key.span().source().text()[key.span().range().end..];
    (value.is_null() && after.trim_start().starts_with('}')).then_some(key)
}
