//! Notes what the check knows at one place of a template, for an editor.

use std::ops::Range;
use std::sync::OnceLock;

use toolwright_plan::workflow::Root;
use toolwright_plan::{Field, Kind, Type};

use super::inference::TemplateCheck;
use super::known::KnownType;
use super::scope::LOOP;
use crate::Span;

/// A place in a template, and what the check has found there.
#[derive(Clone, Debug)]
pub(crate) struct Probe {
    /// Where the template is.
    template: Span,
    /// The byte of its value.
    offset: usize,
    /// The type of the innermost expression around it.
    pub expression: OnceLock<Type>,
    /// The names or the fields that could stand there.
    pub choices: OnceLock<Vec<Field>>,
}

impl Probe {
    pub fn new(template: &Span, offset: usize) -> Self {
        Self {
            template: template.clone(),
            offset,
            expression: OnceLock::new(),
            choices: OnceLock::new(),
        }
    }
}

impl<'a> TemplateCheck<'_, 'a, '_> {
    /// The probe, if it is at these bytes of this template.
    fn probe_at(&self, range: &Range<usize>) -> Option<&'a Probe> {
        let probe = self.scope.names.probe?;
        let is_here =
            self.text.span()?.range() == probe.template.range() && range.contains(&probe.offset);
        is_here.then_some(probe)
    }

    /// An inner expression is noted first, and so stays.
    pub(super) fn note_expression(&self, range: Range<usize>, known: &KnownType<'a>) {
        if let Some(probe) = self.probe_at(&range) {
            probe.expression.get_or_init(|| shown(known));
        }
    }

    /// Notes the names that could stand in place of the one at `range`.
    pub(super) fn note_names(&self, range: &Range<usize>) {
        let Some(probe) = self.probe_at(range) else {
            return;
        };
        let names = self.scope.names;
        let mut choices = Vec::new();
        for (name, known) in self.locals.iter().flatten().rev() {
            choices.push(Field::new(*name, shown(known)));
        }
        if let Some(item) = &self.scope.item {
            choices.extend([
                Field::new("item", shown(item)),
                Field::new("loop", LOOP.clone()),
            ]);
        }
        choices.push(Field::new("input", names.input.clone()));
        for (step, (name, result)) in names.results.iter().enumerate() {
            if self.scope.step != Some(step) || self.scope.is_in_until {
                choices.push(Field::new(*name, result.clone()));
            }
        }
        probe.choices.get_or_init(|| choices);
    }

    /// Notes the fields of `owner`, which could stand in place of the one at `range`.
    pub(super) fn note_fields(
        &self,
        range: &Range<usize>,
        owner: &KnownType<'a>,
        root: Option<Root>,
    ) {
        let Some(probe) = self.probe_at(range) else {
            return;
        };
        probe.choices.get_or_init(|| match &*owner.kind {
            Kind::Object(fields) => fields
                .iter()
                .filter(|field| !field.ty.is_rest)
                .cloned()
                .collect(),
            _ if self.scope.is_alias(root, "result") => vec![Field::new("result", shown(owner))],
            _ => Vec::new(),
        });
    }
}

fn shown(known: &KnownType<'_>) -> Type {
    Type::from(known.exact_kind()).nullable(known.nullable)
}
