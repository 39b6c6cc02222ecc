//! A request that an operation of a document describes, and that `params` narrows.

use toolwright_plan::{
    Body, BodyFormat, ContextField, JsonTemplate, Kind, Method, Param, Part, Signature, Style,
    Template, Type,
};

use super::target::Target;
use super::{Draft, written};
use crate::input::tree::{Table, Text};
use crate::openapi::{Api, Input, Location, Operation, Request, bare, is_sendable};
use crate::types::{Declared, Place};
use crate::{Diagnostic, Report};

pub(super) struct Reading<'t, 'r, 'a> {
    pub table: &'t Table<'t>,
    /// The value of `operation`.
    pub name: &'t Text,
    pub target: &'t mut Target<'r>,
    pub declared: &'a [Declared],
}

/// A fault of the document, with the place that led to it.
pub(super) fn met_at(fault: Diagnostic, name: &Text) -> Diagnostic {
    let is_there = fault
        .span()
        .is_some_and(|at| at.source().name() == name.span().source().name());
    if is_there {
        fault
    } else {
        fault.also(name.span(), "this needs it")
    }
}

impl<'a> Reading<'_, '_, 'a> {
    /// Fills `draft`, and gives the type of the whole reply unless `output` replaces it.
    pub fn read(
        &mut self,
        api: &mut Api,
        draft: &mut Draft<'a>,
        signature: &mut Signature,
        report: &mut Report,
    ) -> Option<Option<Type>> {
        for at in ["url", "method", "body"]
            .into_iter()
            .filter_map(|key| self.table.key_span(key))
        {
            let fault =
                Diagnostic::error(format!("`{}` comes from the operation", at.text())).at(at);
            report.push(fault.help("remove it; `params` can narrow, hide or add a parameter"));
        }
        let Api {
            operations,
            schemas,
        } = api;
        schemas.start_tool();
        let wanted = self.table.text("content_type", report);
        let read = operations
            .find(self.name, &schemas.document)
            .and_then(|listed| {
                let operation = listed.read(&schemas.document)?;
                self.target.log_in(
                    Some(&schemas.document),
                    Some((&operation, self.name.span())),
                    report,
                );
                let mut request = schemas.request(&operation, &signature.name, wanted.as_ref())?;
                request.inputs.retain(|input| self.is_parameter(input));
                schemas.complete(request.inputs.iter().map(|input| &input.field.ty))?;
                let is_replaced = self.table.get("output").is_some();
                let reply = if is_replaced {
                    None
                } else {
                    Some(schemas.reply(&operation, &signature.name)?)
                };
                Ok((operation, request, reply))
            });
        let (operation, request, reply) = read
            .map_err(|fault| report.push(met_at(fault, self.name)))
            .ok()?;
        self.describe(&operation, signature, report);
        super::pages::check_header(self.table, &schemas.reply_headers(&operation), report);

        let path = self.place_inputs(&operation, request, draft, report);
        written::read_headers(self.table, draft, report);
        (draft.http.url, draft.http.relative_server) =
            self.target
                .url(path, operation.server.as_deref(), self.name.span(), report)?;
        if let Some(accept) = schemas
            .json_accept(&operation)
            .filter(|_| !self.target.sets_header("accept"))
        {
            // It comes first, so that a header or an argument of the tool replaces it.
            draft
                .http
                .headers
                .insert(0, ("Accept".to_owned(), Template::text(accept)));
        }
        draft.http.method = operation.method;
        let Some(reply) = reply else {
            return Some(None);
        };
        draft.http.is_text = reply.is_text;
        draft.http.is_any_media_type = reply.is_any_media_type;
        if let Some(accept) = reply
            .accept
            .filter(|_| draft.names.place("accept").is_none())
        {
            draft
                .http
                .headers
                .push(("Accept".to_owned(), Template::text(accept)));
        }
        Some(Some(reply.ty))
    }

    fn describe(&self, operation: &Operation, signature: &mut Signature, report: &mut Report) {
        if signature.description.is_empty() {
            signature.description.clone_from(&operation.description);
        }
        if self.table.entry("tags").is_none() {
            signature.tags.clone_from(&operation.tags);
        }
        if operation.is_deprecated {
            let fault = Diagnostic::warning(format!(
                "the operation `{}` is deprecated",
                self.name.trim()
            ));
            report.push(
                fault
                    .at(self.name.span())
                    .also(&operation.span, "the document says so here"),
            );
        }
    }

    /// Whether a caller gives it, and not `headers` or `auth`.
    fn is_parameter(&self, input: &Input) -> bool {
        let name = &input.encoding.name;
        let headers = self
            .table
            .get("headers")
            .and_then(|headers| headers.as_map())
            .unwrap_or_default();
        match input.location {
            Location::Header => {
                !self.target.sets_header(name)
                    && !headers
                        .iter()
                        .any(|header| header.key.eq_ignore_ascii_case(name))
            }
            Location::Query => !self.target.sets_in_query(name),
            Location::Cookie => !self.target.sets_cookie(name),
            Location::Path | Location::Member | Location::Rest | Location::Body => true,
        }
    }

    /// Makes a parameter of each input, and gives the parts of the path.
    fn place_inputs(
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
                        .map(|argument| argument.param.field.name.as_str());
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
                    || !needs.is_empty()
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
