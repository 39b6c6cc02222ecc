//! Holds the results of Rust functions to what a saved workflow's expressions expect of them.

use toolwright_plan::Kind;
use toolwright_plan::workflow::deferred::{
    Expectation, OpenType, Requirement, ResultPath, Segment,
};
use toolwright_plan::workflow::durable::read_fault;
use toolwright_plan::workflow::operators::operator_fault;
use toolwright_plan::workflow::typing::{self, Complaint, listed, misfit, seen, wrapper_fault};

use super::settle::Settlement;

impl Settlement<'_> {
    pub fn expectation(&mut self, expectation: &Expectation) {
        let path = &expectation.path;
        let kind = self.kind_at(path);
        let complaint = match &expectation.requirement {
            Requirement::Exists => self
                .missing_part(path)
                .or_else(|| match path.segments.last() {
                    Some(Segment::Member(key)) if self.graph.is_durable => read_fault(key, &kind),
                    _ => None,
                }),
            Requirement::Fits { what, ty } => {
                misfit(&kind, &ty.kind).map(|fault| Complaint::new(format!("{what} {fault}")))
            }
            Requirement::Unwrapped { what } => wrapper_fault(&kind, what),
            Requirement::Operands {
                operator,
                operands,
                key,
            } => {
                let [left, right] = operands.each_ref().map(|operand| self.kind_of(operand));
                operator_fault(*operator, &left, &right, key.as_deref())
            }
            Requirement::ExactProduct(others) => {
                let others = others.iter().map(|other| self.kind_at(other));
                inexact_product(&others.chain([kind]).collect::<Vec<_>>())
            }
        };
        if let Some(complaint) = complaint {
            self.report(path.step, expectation.position, complaint);
        }
    }

    pub fn kind_of(&self, ty: &OpenType) -> Kind {
        match ty {
            OpenType::Known(ty) => ty.kind.clone(),
            OpenType::Of(path) => self.kind_at(path),
        }
    }

    /// The kind of a part of a function's result. A part that does not exist may be anything, since
    /// it has an expectation of its own that reports it.
    pub fn kind_at(&self, path: &ResultPath) -> Kind {
        self.kind_after(path.step, &path.segments)
    }

    fn kind_after(&self, step: usize, segments: &[Segment]) -> Kind {
        let mut kind = seen(&self.graph.steps[step].result.kind).into_owned();
        for segment in segments {
            kind = self.follow(step, &kind, segment).unwrap_or_default();
        }
        kind
    }

    /// The kind that `segment` leads to from a value of `owner`, unless such a value has no such part.
    fn follow(&self, step: usize, owner: &Kind, segment: &Segment) -> Option<Kind> {
        let key = match (segment, owner) {
            (Segment::Result, _) if self.has_result_alias(step) => return Some(owner.clone()),
            (Segment::Item, Kind::Array(item)) => return Some(seen(&item.kind).into_owned()),
            (Segment::Filtered, Kind::Array(_)) => return Some(owner.clone()),
            (Segment::Item | Segment::Filtered, _) | (_, Kind::Any) => return Some(Kind::Any),
            (Segment::Result, _) => "result",
            (Segment::Member(key), _) => key,
        };
        let (ty, _) = typing::member(owner, key)?;
        Some(seen(&ty.kind).into_owned())
    }

    /// Complains if the last segment of `path` leads nowhere.
    fn missing_part(&self, path: &ResultPath) -> Option<Complaint> {
        let (last, before) = path.segments.split_last()?;
        let owner = self.kind_after(path.step, before);
        if self.follow(path.step, &owner, last).is_some() {
            return None;
        }
        let mut name = self.graph.steps[path.step].name.to_string();
        for segment in before {
            match segment {
                Segment::Member(key) => name += &format!(".{key}"),
                Segment::Result => name += ".result",
                Segment::Item => name += "[..]",
                Segment::Filtered => {}
            }
        }
        let key = match last {
            Segment::Member(key) => key,
            Segment::Result | Segment::Item | Segment::Filtered => "result",
        };
        let noun = if before.is_empty() { "output" } else { "field" };
        let Kind::Object(fields) = &owner else {
            return Some(Complaint::new(format!(
                "`{name}` is {owner}, so it has no {noun} `{key}`"
            )));
        };
        let help = listed(noun, fields.iter().map(|field| field.name.as_str()));
        Some(Complaint::new(format!("`{name}` has no {noun} `{key}`")).help(help))
    }
}

fn inexact_product(factors: &[Kind]) -> Option<Complaint> {
    let has_float = factors.contains(&Kind::Float) || factors.contains(&Kind::Float32);
    if !has_float || factors.contains(&Kind::Decimal) {
        return None;
    }
    let message = "`int` cuts off a product of floats, so 19.99 * 100 can become 1998";
    let help = "write `| round | int` for the nearest integer";
    Some(Complaint::new(message).help(help))
}
