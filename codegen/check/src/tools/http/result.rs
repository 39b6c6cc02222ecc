//! The type of an http tool's result: that of the reply, through `response_path`, `fields` and `paginate`.

use toolwright_plan::{Field, JsonPath, Kind, Type};

use super::Draft;
use super::operation::met_at;
use crate::input::tree::{Table, Text};
use crate::input::web::HeaderNames;
use crate::openapi::Schemas;
use crate::tools::json_path::{self, PathSegment};
use crate::tools::path_filters;
use crate::{Diagnostic, Report, Span, types};

pub(super) struct Shaping<'a> {
    pub table: &'a Table<'a>,
    pub schemas: Option<&'a mut Schemas>,
    /// The type of the whole reply, if a document gives it.
    pub documented: Option<Type>,
    /// How many types `fields` has been applied to.
    pub projections: usize,
    /// The type that `fields` chooses from.
    pub unprojected: Type,
    pub report: &'a mut Report,
}

/// What a path leads to.
pub(super) struct Picked {
    pub ty: Type,
    may_be_absent: bool,
}

impl Shaping<'_> {
    pub fn apply(&mut self, draft: &mut Draft<'_>) {
        let faults = self.report.faults();
        let http = &mut draft.http;
        if let Some(reply) = self.documented.clone() {
            if let Some(success) = &http.success {
                self.pick(&success.path, self.span_of("success_condition"));
            }
            http.output = match &http.response_path {
                Some(path) => {
                    let Some(Picked {
                        mut ty,
                        may_be_absent,
                    }) = self.pick(path, self.span_of("response_path"))
                    else {
                        return;
                    };
                    http.path_may_be_absent = may_be_absent;
                    // A list that is left out is an empty one.
                    ty.nullable |= may_be_absent && !matches!(ty.kind, Kind::Array(_) | Kind::Any);
                    Type {
                        is_read_only: false,
                        ..ty
                    }
                }
                None => reply,
            };
        }
        let fields = self.table.texts("fields", self.report);
        if let Some(empty) = self
            .table
            .get("fields")
            .filter(|node| node.as_list().is_some_and(<[_]>::is_empty))
        {
            self.report.error(
                &empty.span,
                "`fields` is empty; to return the whole reply, leave it out",
            );
        } else if !fields.is_empty() {
            self.unprojected = http.output.clone();
            http.output = self.project(&http.output, &fields).unwrap_or_default();
        }
        let headers = self.table.texts("response_headers", self.report);
        let mut names = HeaderNames::default();
        headers
            .iter()
            .filter(|name| !name.eq_ignore_ascii_case("content-length"))
            .for_each(|name| names.add(name, self.report));
        types::distinct_members(&headers, self.report);
        http.response_headers = headers.iter().map(Text::to_string).collect();
        if self.report.faults() == faults {
            self.paginate(draft);
        }
        let completed = self
            .schemas
            .as_mut()
            .map(|schemas| schemas.complete([&draft.http.output]));
        if let Some(Err(fault)) = completed {
            self.document_fault(
                fault.help("if the tool does not need this part, leave it out with `fields`"),
            );
        }
    }

    pub(super) fn span_of(&self, key: &str) -> Span {
        self.table
            .get(key)
            .map_or(self.table.span, |node| &node.span)
            .clone()
    }

    fn document_fault(&mut self, fault: Diagnostic) {
        let operation = self.table.get("operation").and_then(|node| node.as_text());
        self.report.push(operation.into_iter().fold(fault, met_at));
    }

    /// What `ty` is. A fault of the document is reported, and gives any value.
    pub(super) fn resolve(&mut self, ty: &Type) -> Kind {
        match self
            .schemas
            .as_mut()
            .map(|schemas| schemas.resolve(&ty.kind))
        {
            Some(Ok(kind)) => kind,
            Some(Err(fault)) => {
                self.document_fault(fault);
                Kind::Any
            }
            None => ty.kind.clone(),
        }
    }

    /// What `path` leads to in the documented reply, or `None` if it was reported to lead nowhere.
    pub(super) fn pick(&mut self, path: &JsonPath, at: Span) -> Option<Picked> {
        for operand in path_filters::operands(path) {
            self.follow(&operand.path, &at)?;
        }
        self.follow(path, &at)
    }

    fn follow(&mut self, path: &JsonPath, at: &Span) -> Option<Picked> {
        let mut picked = Picked {
            ty: self.documented.clone().unwrap_or_default(),
            may_be_absent: false,
        };
        let steps = json_path::steps(path);
        for step in steps.iter().flatten() {
            picked.may_be_absent |= picked.ty.nullable;
            match self.step(&picked.ty, *step) {
                Ok(next) => {
                    picked = Picked {
                        may_be_absent: picked.may_be_absent || next.may_be_absent,
                        ty: next.ty,
                    }
                }
                Err(fault) => {
                    self.report.push(fault.at(at));
                    return None;
                }
            }
        }
        let ty = if steps.is_some() {
            picked.ty
        } else {
            Type::default()
        };
        if path.singular {
            return Some(Picked {
                ty,
                may_be_absent: picked.may_be_absent,
            });
        }
        // A server's undeclared null would be one of the matches.
        let nullable = ty.nullable && ty.kind != Kind::Any;
        Some(Picked {
            ty: Type::open(Kind::array(ty.nullable(nullable))),
            may_be_absent: false,
        })
    }

    fn step(&mut self, ty: &Type, step: PathSegment<'_>) -> Result<Picked, Diagnostic> {
        let unsure = |ty: Type| {
            Ok(Picked {
                ty,
                may_be_absent: true,
            })
        };
        match (self.resolve(ty), step) {
            (Kind::Any, _) | (Kind::Object(_), PathSegment::Each) => Ok(Picked {
                ty: Type::default(),
                may_be_absent: false,
            }),
            (Kind::Map(inner), PathSegment::Key(_) | PathSegment::Each)
            | (Kind::Array(inner), PathSegment::Index | PathSegment::Each) => unsure(*inner),
            (Kind::Object(fields), PathSegment::Key(name)) => match member(&fields, name) {
                Some(field) => Ok(Picked {
                    ty: field.ty,
                    may_be_absent: field.optional,
                }),
                None => Err(no_field(name, &fields)),
            },
            (union @ Kind::Union(_), step) => {
                let tried = union
                    .alternatives()
                    .into_iter()
                    .map(|kind| self.step(&kind.into(), step));
                let (found, faults): (Vec<_>, Vec<_>) = tried.partition(Result::is_ok);
                let mut types = found.into_iter().flatten().map(|picked| picked.ty);
                match (types.next(), faults.into_iter().next_back()) {
                    (Some(first), _) if types.all(|other| other.kind == first.kind) => {
                        unsure(first)
                    }
                    (None, Some(fault)) => fault,
                    _ => unsure(Type::default()),
                }
            }
            (Kind::Array(_), PathSegment::Key(name)) => Err(Diagnostic::error(format!(
                "the reply has a list here, which has no `{name}`"
            ))
            .help(format!(
                "take `[0].{name}` of one item, or `[*].{name}` of all"
            ))),
            (kind, PathSegment::Key(name)) => Err(Diagnostic::error(format!(
                "the reply has {kind} here, which has no `{name}`"
            ))),
            (kind, PathSegment::Index | PathSegment::Each) => Err(Diagnostic::error(format!(
                "the reply has {kind} here, which has no items"
            ))),
        }
    }
}

/// The field `name`, or else one of the other members if the object has any.
pub(super) fn member(fields: &[Field], name: &str) -> Option<Field> {
    let field = fields
        .iter()
        .find(|field| field.name == name || field.ty.is_rest)?;
    match &field.ty.kind {
        Kind::Map(value) if field.ty.is_rest => {
            Some(Field::new(name, (**value).clone()).optional())
        }
        _ => Some(field.clone()),
    }
}

pub(super) fn no_field(name: &str, fields: &[Field]) -> Diagnostic {
    let names = fields.iter().map(|field| field.name.as_str());
    let listed = names.clone().take(40).collect::<Vec<_>>().join("`, `");
    let more = if fields.len() > 40 { " and more" } else { "" };
    Diagnostic::error(format!("the reply has no field `{name}` here"))
        .help(format!("it has `{listed}`{more}"))
        .suggest(name, names)
}
