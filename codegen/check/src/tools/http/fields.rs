//! `fields`: the result's type with only the named parts.

use toolwright_plan::{Field, Kind, Type, Union, Variant};

use super::result::{Shaping, member, no_field};
use crate::input::tree::Text;
use crate::{Diagnostic, Span};

/// A union can hold itself in a list, and then there is no end to the items of items.
const DEEPEST: usize = 12;
/// Each variant of each union on the way is cut down by itself, so unions in unions multiply.
const MOST_PROJECTIONS: usize = 10_000;

/// What is left of one entry of `fields`.
#[derive(Clone, Copy)]
struct Wanted<'a> {
    entry: &'a Text,
    /// Where in it the next name starts.
    start: usize,
}

impl<'a> Wanted<'a> {
    fn all(fields: &'a [Text]) -> Vec<Self> {
        fields
            .iter()
            .map(|entry| Self { entry, start: 0 })
            .collect()
    }

    fn name(self) -> &'a str {
        self.entry[self.start..]
            .split('.')
            .next()
            .unwrap_or_default()
    }

    fn span(self) -> Span {
        self.entry
            .span_of(self.start..self.start + self.name().len())
    }

    /// What follows that name, unless it is the last.
    fn rest(self) -> Option<Self> {
        let start = self.start + self.name().len() + 1;
        (start <= self.entry.len()).then_some(Self { start, ..self })
    }
}

impl Shaping<'_> {
    /// `ty` with only these `fields`. A list's are those of its items.
    pub(super) fn project(&mut self, ty: &Type, fields: &[Text]) -> Option<Type> {
        let mut faults = Vec::new();
        let projected = self.projected(ty, &Wanted::all(fields), 0, &mut faults);
        if self.projections > MOST_PROJECTIONS {
            let message =
                format!("`fields` applies to more than the limit of {MOST_PROJECTIONS} types here");
            let help = "the reply has unions inside unions; name fewer levels, or give its type under `output`";
            self.report.push(
                Diagnostic::error(message)
                    .at(&self.span_of("fields"))
                    .help(help),
            );
            return None;
        }
        let is_whole = faults.is_empty();
        faults
            .into_iter()
            .for_each(|(_, fault)| self.report.push(fault));
        is_whole.then_some(projected)
    }

    /// What the result would be with these `fields` in place of the tool's, if they have no fault.
    pub(super) fn try_project(&mut self, fields: &[Text]) -> Option<Type> {
        let (whole, mut faults) = (self.unprojected.clone(), Vec::new());
        self.projections = 0;
        let projected = self.projected(&whole, &Wanted::all(fields), 0, &mut faults);
        (faults.is_empty() && self.projections <= MOST_PROJECTIONS).then_some(projected)
    }

    /// Each of `faults` is for the entry that starts at that byte of the file.
    fn projected(
        &mut self,
        ty: &Type,
        wanted: &[Wanted<'_>],
        depth: usize,
        faults: &mut Vec<(usize, Diagnostic)>,
    ) -> Type {
        self.projections += 1;
        if self.projections > MOST_PROJECTIONS {
            return Type::default();
        }
        let kind = match self.resolve(ty) {
            _ if depth == DEEPEST => return ty.clone(),
            Kind::Array(item) => Kind::array(self.projected(&item, wanted, depth + 1, faults)),
            Kind::Map(value) if wanted.iter().all(|one| one.name() == "*") => {
                let rest: Option<Vec<_>> = wanted.iter().map(|one| one.rest()).collect();
                Kind::Map(
                    rest.map_or(*value.clone(), |rest| {
                        self.projected(&value, &rest, depth + 1, faults)
                    })
                    .into(),
                )
            }
            Kind::Map(value) => {
                let any_key = Field::new(
                    "",
                    Type {
                        is_rest: true,
                        ..Kind::Map(value).into()
                    },
                );
                self.chosen(&[any_key], wanted, depth, faults)
            }
            Kind::Object(fields) => self.chosen(&fields, wanted, depth, faults),
            Kind::Union(union) => self.variants(*union, wanted, depth, faults),
            other => {
                for one in wanted {
                    let fault = match other {
                        Kind::Any => Diagnostic::error(format!(
                            "nothing says what holds `{}`",
                            one.name()
                        ))
                        .help("give the reply's type under `output`, or return that part whole"),
                        _ => Diagnostic::error(format!(
                            "the reply has {other} here, which has no `{}`",
                            one.name()
                        )),
                    };
                    faults.push((one.entry.span().range().start, fault.at(&one.span())));
                }
                return ty.clone();
            }
        };
        Type { kind, ..ty.clone() }
    }

    fn chosen(
        &mut self,
        fields: &[Field],
        wanted: &[Wanted<'_>],
        depth: usize,
        faults: &mut Vec<(usize, Diagnostic)>,
    ) -> Kind {
        let mut chosen: Vec<Field> = Vec::new();
        for one in wanted {
            let name = one.name();
            if chosen.iter().any(|field| field.name == name) {
                continue;
            }
            let Some(mut field) = member(fields, name) else {
                faults.push((
                    one.entry.span().range().start,
                    no_field(name, fields).at(&one.span()),
                ));
                continue;
            };
            // `user` beside `user.login` is all of `user`.
            let rest: Option<Vec<_>> = wanted
                .iter()
                .filter(|other| other.name() == name)
                .map(|other| other.rest())
                .collect();
            if let Some(rest) = rest {
                field.ty = self.projected(&field.ty, &rest, depth + 1, faults);
            }
            chosen.push(field);
        }
        Kind::Object(chosen)
    }

    /// Each variant keeps those of the fields that it has. Only what none of them has is a fault.
    fn variants(
        &mut self,
        union: Union,
        wanted: &[Wanted<'_>],
        depth: usize,
        faults: &mut Vec<(usize, Diagnostic)>,
    ) -> Kind {
        let (mut variants, mut everywhere) = (Vec::<Variant>::new(), None::<Vec<_>>);
        for variant in union.variants {
            let mut own = Vec::new();
            let ty = self.projected(&variant.ty, wanted, depth + 1, &mut own);
            // An object's fault has a suggestion, and a string's has none.
            let earlier = everywhere.take().unwrap_or_else(|| own.clone());
            let (kept, other) = if ty.kind.is_nested() {
                (own, earlier)
            } else {
                (earlier, own)
            };
            everywhere = Some(
                kept.into_iter()
                    .filter(|(at, _)| other.iter().any(|(there, _)| there == at))
                    .collect(),
            );
            match variants.iter_mut().find(|other| other.ty.kind == ty.kind) {
                Some(same) => same.tags.extend(variant.tags),
                None => variants.push(Variant { ty, ..variant }),
            }
        }
        faults.extend(everywhere.unwrap_or_default());
        match &variants[..] {
            [only] => only.ty.kind.clone(),
            _ => Kind::Union(Box::new(Union {
                variants,
                is_projected: true,
                ..union
            })),
        }
    }
}
