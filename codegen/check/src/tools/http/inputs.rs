//! Makes a tool's parameters of an operation's inputs, as `params` narrows, hides or adds to them.

use toolwright_plan::{
    Body, BodyFormat, ContextField, JsonTemplate, Kind, Method, Param, Part, Style, Template,
};

use super::Draft;
use super::only::Only;
use super::operation::OperationReader;
use crate::input::tree::Text;
use crate::openapi::{Input, Location, Operation, Request, bare, is_sendable};
use crate::types::{Declared, Place};
use crate::{Diagnostic, Report};

impl<'a> OperationReader<'_, '_, 'a> {
    /// Makes a parameter of each input, and gives the parts of the path.
    pub(super) fn place_inputs(
        &self,
        operation: &Operation,
        request: Request,
        draft: &mut Draft<'a>,
        report: &mut Report,
    ) -> Vec<Part> {
        let Draft {
            http,
            arguments,
            names,
            only,
        } = draft;
        let format = request
            .body
            .as_ref()
            .map_or(BodyFormat::Json, |(format, _)| *format);
        let (mut members, mut whole, mut rest, mut in_path) = (Vec::new(), None, None, Vec::new());
        let mut needs = Vec::new();
        for Input {
            field,
            location,
            encoding,
        } in request.inputs
        {
            let declared = self
                .declared
                .iter()
                .find(|declared| *declared.name == *field.name);
            let is_plain = encoding.name == field.name
                && matches!(encoding.style, Style::Form | Style::Simple)
                && !encoding.keeps_reserved
                && !encoding.is_whole_query
                && !field.ty.kind.is_nested()
                && field.ty.kind != Kind::Any;
            let param = declared.map_or_else(
                || field.clone().into(),
                |own| narrowed(own, &field, location, report),
            );
            let index = arguments.push(
                param,
                declared,
                declared.map_or(self.name, |own| &own.name).span(),
            );
            match location {
                Location::Path => in_path.push((encoding.name.clone(), index)),
                Location::Query => http.query.push(index),
                Location::Header => {
                    names.add(&Text::at(&encoding.name, self.name.span()), report);
                    http.headers
                        .push((encoding.name.clone(), Template(vec![Part::Param(index)])));
                }
                Location::Cookie => http.cookies.push(index),
                Location::Member => {
                    needs.extend(
                        request
                            .needed_members
                            .contains(&encoding.name)
                            .then_some(index),
                    );
                    members.push((encoding.name.clone(), JsonTemplate::Param(index)));
                }
                Location::Rest => rest = Some(index),
                Location::Body => whole = Some(JsonTemplate::Param(index)),
            }
            let is_needed = match location {
                Location::Path | Location::Query | Location::Header => !is_plain,
                Location::Cookie => true,
                Location::Member | Location::Rest | Location::Body => format != BodyFormat::Json,
            };
            http.encodings
                .extend(is_needed.then_some((index, encoding)));
        }
        let known = arguments.all.len();
        for declared in self.declared {
            if arguments.all[..known]
                .iter()
                .any(|argument| argument.param.field.name == *declared.name)
            {
                continue;
            }
            let index = arguments.all.len();
            match declared.place.as_deref() {
                Some(Place::Query) => http.query.push(index),
                Some(Place::Header) => {
                    names.add(&declared.name, report);
                    http.headers.push((
                        declared.name.to_string(),
                        Template(vec![Part::Param(index)]),
                    ));
                }
                Some(Place::Body) if whole.is_none() => {
                    members.push((declared.name.to_string(), JsonTemplate::Param(index)))
                }
                _ if self.has_other_use(&declared.name, &arguments.all[..known], format) => {}
                _ => {
                    let names = arguments.all[..known]
                        .iter()
                        .map(|argument| argument.param.field.name.as_str())
                        .chain(only.iter().flat_map(Only::left_out));
                    let listed = names.clone().take(40).collect::<Vec<_>>().join("`, `");
                    let fault = Diagnostic::error(format!(
                        "the operation has no parameter `{}`",
                        declared.name
                    ))
                    .at(declared.name.span())
                    .help(format!(
                        "it has `{listed}`; to add one that the document lacks, give it `in`"
                    ));
                    report.push(fault.suggest(&declared.name, names));
                    continue;
                }
            }
            arguments.declare(declared, report);
        }
        if request.body.is_some() || !members.is_empty() {
            // Many servers refuse a write with no body where they take `{}`.
            let is_optional = !request.is_body_required
                && (format != BodyFormat::Json
                    || !request.needed_members.is_empty()
                    || !matches!(operation.method, Method::Post | Method::Put | Method::Patch));
            http.body = Some(Body {
                format,
                tree: whole.unwrap_or(JsonTemplate::Object(members)),
                rest,
                is_optional,
                needs,
            });
        }
        let has_own = self
            .table
            .get("headers")
            .and_then(|all| all.as_map())
            .unwrap_or_default()
            .iter();
        if let Some((_, media_type)) = request
            .body
            .filter(|(_, media_type)| is_sendable(media_type))
            && !has_own
                .into_iter()
                .any(|header| header.key.eq_ignore_ascii_case("content-type"))
        {
            http.headers
                .push(("Content-Type".to_owned(), Template::text(media_type)));
        }
        path_parts(&operation.path, &in_path)
    }

    /// Whether a parameter that the operation lacks is in a header, in the idempotency key, or a file's name.
    fn has_other_use(
        &self,
        name: &str,
        known: &[crate::tools::arguments::Argument<'_>],
        format: BodyFormat,
    ) -> bool {
        let headers = self
            .table
            .get("headers")
            .and_then(|headers| headers.as_map())
            .unwrap_or_default();
        let mut texts = headers
            .iter()
            .map(|header| &header.value)
            .chain(self.table.get("idempotency_key"));
        let is_file = |file: &str| {
            known
                .iter()
                .any(|argument| argument.param.field.name == file)
        };
        texts.any(|text| {
            text.as_text()
                .is_some_and(|text| text.contains(&format!("{{{name}}}")))
        }) || format == BodyFormat::Multipart && name.strip_suffix("_filename").is_some_and(is_file)
    }
}

fn narrowed(
    declared: &Declared,
    documented: &toolwright_plan::Field,
    location: Location,
    report: &mut Report,
) -> Param {
    let mut field = declared.narrow_field(documented, report);
    // Else a context with no tenant would give a request with no filter.
    if !matches!(declared.from, None | Some(ContextField::Nothing)) {
        field.optional = declared.has_default() || declared.required == Some(false);
    }
    if let Some(place) = &declared.place {
        let agrees = match place.value {
            Place::Path => location == Location::Path,
            Place::Query => location == Location::Query,
            Place::Header => location == Location::Header,
            Place::Body => location >= Location::Member,
        };
        if !agrees {
            report.error(
                &place.span,
                format!("the document has `{}` in another place", field.name),
            );
        }
    }
    Param {
        field,
        from: declared.from.clone(),
    }
}

/// `path` with each placeholder as the parameter of its name. All else in it is text, whatever it looks like.
fn path_parts(path: &str, params: &[(String, usize)]) -> Vec<Part> {
    let mut rest = path;
    let mut parts = vec![Part::Text(
        if path.starts_with('/') { "" } else { "/" }.to_owned(),
    )];
    while let Some((text, after)) = rest.split_once('{')
        && let Some((name, after)) = after.split_once('}')
        && let Some((_, index)) = params.iter().find(|(own, _)| own == bare(name))
    {
        parts.extend([Part::Text(text.to_owned()), Part::Param(*index)]);
        rest = after;
    }
    parts.push(Part::Text(rest.to_owned()));
    parts.retain(|part| *part != Part::Text(String::new()));
    parts
}
