//! A request that an operation of a document describes, and that `params` narrows.

use toolwright_plan::{ErrorReplies, Signature, Template, Type};

use super::api_access::ApiAccess;
use super::only::Only;
use super::{Draft, written};
use crate::input::tree::{Table, Text};
use crate::openapi::{Api, Input, Location, Operation, Schemas};
use crate::types::Declared;
use crate::{Diagnostic, Report};

pub(super) struct OperationReader<'t, 'r, 'a> {
    pub table: &'t Table<'t>,
    /// The value of `operation`.
    pub name: &'t Text,
    pub access: &'t mut ApiAccess<'r>,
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

impl<'a> OperationReader<'_, '_, 'a> {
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
        draft.only = Only::read(self.table, report);
        let read = operations
            .find(self.name, &schemas.document)
            .and_then(|listed| {
                let operation = listed.read(&schemas.document)?;
                self.access.log_in(
                    Some(&schemas.document),
                    Some((&operation, self.name.span())),
                    report,
                );
                let mut request = schemas.request(&operation, &signature.name, wanted.as_ref())?;
                let (inputs, filled) = request
                    .inputs
                    .into_iter()
                    .partition(|input| self.is_parameter(input));
                request.inputs = inputs;
                if let Some(only) = &mut draft.only {
                    only.select(&mut request, &filled, self.declared, self.table);
                }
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

        draft.http.errors = self.errors(&operation, schemas, &signature.name, report);

        let path = self.place_inputs(&operation, request, draft, report);
        written::read_headers(self.table, draft, report);
        (draft.http.url, draft.http.relative_server) =
            self.access
                .url(path, operation.server.as_deref(), self.name.span(), report)?;
        if let Some(accept) = schemas
            .json_accept(&operation)
            .filter(|_| !self.access.sets_header("accept"))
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

    /// The error replies, if the tool has `errors: true`.
    fn errors(
        &self,
        operation: &Operation,
        schemas: &mut Schemas,
        tool: &str,
        report: &mut Report,
    ) -> Option<ErrorReplies> {
        let key = self
            .table
            .flag("errors", report)
            .filter(|flag| flag.value)?;
        let fault = match schemas.errors(operation, tool) {
            Ok(Some(errors)) => return Some(errors),
            Ok(None) => {
                let name = self.name.trim();
                Diagnostic::error(format!(
                    "the document gives `{name}` no error reply with a schema for JSON"
                ))
                .at(&key.span)
                .also(
                    &operation.span,
                    "it needs one under a 4xx or 5xx status, or under `default` beside a success",
                )
                .help("remove `errors`; `error.body()` still has the JSON that the server sends")
            }
            Err(fault) => {
                met_at(fault, self.name).also(&key.span, "this asks for the error replies")
            }
        };
        report.push(fault);
        None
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
                !self.access.sets_header(name)
                    && !headers
                        .iter()
                        .any(|header| header.key.eq_ignore_ascii_case(name))
            }
            Location::Query => !self.access.sets_in_query(name),
            Location::Cookie => !self.access.sets_cookie(name),
            Location::Path | Location::Member | Location::Rest | Location::Body => true,
        }
    }
}
