//! What a request gets from its API and from the keys that are not about one argument: server, headers, credentials.

use toolwright_plan::{Auth, IdempotencyKey, Part, RelativeServer, Template, is_secret_name};

use super::credentials::{Request, Settled, places_of_header};
use super::{Draft, origin};
use crate::input::template::{self, Braces};
use crate::input::tree::{Entry, Node, Table, Text};
use crate::openapi::{Document, Operation};
use crate::resources::auth::{self, Credentials, KeyPlace};
use crate::resources::{self, ApiEntry, ResourceEntries};
use crate::{Diagnostic, Report, Span, Spanned};

const IDEMPOTENCY_KEY: &str = "Idempotency-Key";

pub(super) struct ApiAccess<'a> {
    pub api: Option<&'a ApiEntry>,
    /// The tool's `server`.
    server: Option<Template>,
    document_server: Option<String>,
    /// `auth` as it is written, until [`log_in`](Self::log_in) has found its place.
    given: Option<Spanned<Vec<Credentials>>>,
    /// The places that the tool and its API fill by other keys than `auth`.
    other_places: Vec<KeyPlace>,
    /// The places that the tool's `params` add with `in`.
    added_parameters: Vec<KeyPlace>,
    /// The credentials that are a header's text.
    credentials: Vec<Spanned<(String, Template)>>,
    auth: Vec<Spanned<Auth>>,
    is_auth_own: bool,
    idempotency_key: Option<Text>,
}

/// The entry of `apis` that `name` names.
pub(super) fn entry<'a>(
    name: &Text,
    resources: &'a ResourceEntries,
    report: &mut Report,
) -> Option<&'a ApiEntry> {
    let faults = report.faults();
    let found = resources.find(&resources.apis, "apis", name, report);
    // No application can register an API, as it can a datasource.
    if found.is_none() && faults == 0 && report.faults() == 0 {
        report.error(name.span(), format!("there is no `{name}` under `apis`"));
    }
    found
}

impl<'a> ApiAccess<'a> {
    pub fn read(
        table: &Table<'_>,
        api: Option<&'a ApiEntry>,
        document: Option<&Document>,
        report: &mut Report,
    ) -> Self {
        for at in ["operation", "server"]
            .into_iter()
            .filter_map(|key| table.key_span(key))
            .filter(|_| api.is_none())
        {
            let fault = Diagnostic::error(format!("`{}` needs `api`", at.text())).at(at);
            report.push(fault.help("name an entry of `apis` in resources.yaml"));
        }
        let own = auth::read(table, report);
        let is_off = |key: &Text| {
            table.get("idempotency_key").and_then(Node::as_flag) == Some(false) || key.is_empty()
        };
        let mut other_places = Vec::new();
        for (name, value) in api.iter().flat_map(|api| &api.headers) {
            other_places.extend(places_of_header(name, &template::sample(value, "")));
        }
        for Entry { key, value } in table
            .get("headers")
            .and_then(Node::as_map)
            .unwrap_or_default()
        {
            other_places.extend(places_of_header(
                key,
                value.as_text().map_or("", |text| text.as_str()),
            ));
        }
        if table.get("forward_auth").and_then(Node::as_flag) == Some(true) {
            other_places.push(KeyPlace::authorization());
        }
        let params = table
            .get("params")
            .and_then(Node::as_map)
            .unwrap_or_default();
        let added =
            |param: &Entry| KeyPlace::named(param.value.get("in")?.as_text()?.trim(), &param.key);
        Self {
            api,
            server: table
                .text("server", report)
                .and_then(|server| resources::base_url(&server, report)),
            document_server: document.and_then(Document::server),
            is_auth_own: own.is_some(),
            given: own.or_else(|| api?.auth.clone()),
            other_places,
            added_parameters: params.iter().filter_map(added).collect(),
            credentials: Vec::new(),
            auth: Vec::new(),
            idempotency_key: table
                .text("idempotency_key", report)
                .filter(|key| !is_off(key)),
        }
    }

    /// Gives the credentials their place. `operation` is the tool's, with where the tool names it.
    pub fn log_in(
        &mut self,
        document: Option<&Document>,
        operation: Option<(&Operation, &Span)>,
        report: &mut Report,
    ) {
        let Some(given) = self.given.take() else {
            return;
        };
        let (operation, named_at) = operation.unzip();
        let documented = operation.into_iter().flat_map(Operation::parameter_places);
        let mut request = Request {
            security: document
                .map(|document| document.security(operation))
                .unwrap_or_default(),
            operation: named_at,
            is_auth_own: self.is_auth_own,
            set: self.other_places.clone(),
            parameters: documented.chain(self.added_parameters.clone()).collect(),
            servers: self
                .server
                .iter()
                .chain(self.api.and_then(|api| api.url.as_ref()))
                .collect(),
        };
        let at = given.span.clone();
        for settled in request.settle(given, report) {
            match settled {
                Settled::Header(name, value) => {
                    self.credentials.push(Spanned::new((name, value), &at))
                }
                Settled::Other(auth) => self.auth.push(Spanned::new(auth, &at)),
            }
        }
    }

    /// `path` on the tool's server. `own` is the one that its operation has, and `at` where the path is named.
    /// A relative one comes back beside the URL if only the running program can apply it.
    pub fn url(
        &self,
        path: Vec<Part>,
        own: Option<&str>,
        at: &Span,
        report: &mut Report,
    ) -> Option<(Template, Option<RelativeServer>)> {
        let api = self.api?;
        let of_document = self.document_server.as_deref();
        let relative = origin::relative_server(own, of_document).filter(|_| self.server.is_none());
        let own = origin::own_server(own, of_document);
        let mut base = match (
            &self.server,
            own.as_deref(),
            &api.url,
            &self.document_server,
        ) {
            (Some(server), ..) => server.clone(),
            (_, Some(own), Some(url), _) if !origin::stays_on(url, own) => {
                let message = format!(
                    "this operation has its own server, `{own}`, which may be another origin than the API's `url`"
                );
                let help =
                    "write `server:` on the tool to say where it goes, with the API's credentials";
                report.push(Diagnostic::error(message).at(at).help(help));
                return None;
            }
            (_, Some(own), ..) => Template::text(own),
            (_, _, Some(url), _) => url.clone(),
            (.., Some(server)) if origin::is_absolute(server) => Template::text(server),
            (.., server) => {
                let example = format!(
                    "https://example.com{}",
                    server
                        .as_deref()
                        .filter(|own| own.starts_with('/'))
                        .unwrap_or_default()
                );
                let fault = Diagnostic::error(format!(
                    "`{}` needs `url`, since its document names no host",
                    api.name
                ));
                report.push(
                    fault
                        .at(api.name.span())
                        .help(format!("write one such as `url: {example}`")),
                );
                return None;
            }
        };
        if let Some(Part::Text(end)) = base.0.last_mut() {
            end.truncate(end.trim_end_matches('/').len());
        }
        let mut relative = relative.map(|path| RelativeServer {
            base_parts: base.0.len(),
            path,
        });
        if let [Part::Text(text)] = &mut base.0[..]
            && let Some(relative) = relative.take()
        {
            *text = relative.on(text);
        }
        base.0.extend(path);
        Some((base, relative))
    }

    /// Whether the header `name` gets its value here, and so is no parameter.
    pub fn sets_header(&self, name: &str) -> bool {
        let of_api = self
            .api
            .into_iter()
            .flat_map(|api| &api.headers)
            .map(|(own, _)| own.as_str());
        let own = self
            .credentials
            .iter()
            .map(|header| header.0.as_str())
            .chain(self.idempotency_header());
        of_api.chain(own).any(|own| own.eq_ignore_ascii_case(name))
    }

    /// Whether `auth` sets this name in the query.
    pub fn sets_in_query(&self, name: &str) -> bool {
        self.auth
            .iter()
            .any(|auth| matches!(&auth.value, Auth::Query(own, _) if own == name))
    }

    /// Whether the cookie `name` has a key, and so is no parameter.
    pub fn sets_cookie(&self, name: &str) -> bool {
        self.auth
            .iter()
            .any(|auth| matches!(&auth.value, Auth::Cookie(own, _) if own == name))
    }

    fn idempotency_header(&self) -> Option<&str> {
        let key = self.idempotency_key.as_ref()?.trim();
        let is_flag = ["true", "yes", "on"]
            .iter()
            .any(|word| key.eq_ignore_ascii_case(word));
        Some(if is_flag || key.contains('{') {
            IDEMPOTENCY_KEY
        } else {
            key
        })
    }

    /// Adds the idempotency key. Its placeholders use parameters, which still go where they would without it.
    fn add_idempotency_key(&self, draft: &mut Draft<'_>, report: &mut Report) {
        let Some((key, header)) = self.idempotency_key.as_ref().zip(self.idempotency_header())
        else {
            return;
        };
        draft.names.add(&Text::at(header, key.span()), report);
        let is_generated = !key.contains('{');
        draft.http.idempotency_key = Some(IdempotencyKey {
            header: header.to_owned(),
            is_generated,
        });
        if is_generated {
            return;
        }
        let all = &draft.arguments.all;
        let mut lookup = |name: &str, at: &Span, report: &mut Report| {
            let found = all
                .iter()
                .position(|argument| argument.param.field.name == name);
            let fault = match found.map(|index| &all[index].param.field) {
                Some(field) if field.default.is_some() || !field.optional && !field.ty.nullable => {
                    None
                }
                Some(_) => Some(Diagnostic::error(format!(
                    "`{name}` is part of the key, so it cannot be left out"
                ))),
                None if draft
                    .only
                    .iter()
                    .any(|only| only.left_out().any(|own| own == name)) =>
                {
                    Some(
                        Diagnostic::error(format!(
                            "`{name}` is part of the key, but `only` leaves it out"
                        ))
                        .help("add it to `only`"),
                    )
                }
                None => Some(
                    Diagnostic::error(format!("there is no parameter `{name}`")).suggest(
                        name,
                        all.iter()
                            .map(|argument| argument.param.field.name.as_str()),
                    ),
                ),
            };
            fault
                .into_iter()
                .for_each(|fault| report.push(fault.at(at)));
            found.unwrap_or_default()
        };
        let value = template::parse(
            key,
            template::trimmed(key),
            Braces::Mixed,
            &mut lookup,
            report,
        );
        draft
            .http
            .headers
            .extend(value.map(|value| (header.to_owned(), value)));
    }

    /// Adds the credentials and the API's headers. What the tool itself says holds over what its API does.
    pub fn add_to(&self, draft: &mut Draft<'_>, report: &mut Report) {
        self.add_idempotency_key(draft, report);
        let Draft { http, names, .. } = draft;
        let forwards = http.forward_auth;
        let is_taken = |name: &str| {
            names.place(&name.to_ascii_lowercase()).is_some()
                || forwards && name.eq_ignore_ascii_case("authorization")
        };
        let mut is_free = |name: &str, at: &Span| {
            if is_taken(name) && self.is_auth_own {
                report.error(
                    at,
                    format!("`auth` sets `{name}`, and so does another key of this tool"),
                );
            }
            !is_taken(name)
        };
        let mut credentials = Vec::new();
        for header in self
            .credentials
            .iter()
            .filter(|header| is_free(&header.0, &header.span))
        {
            credentials.push(header.value.clone());
        }
        let is_login = |auth: &Auth| matches!(auth, Auth::Basic(..) | Auth::OAuth2(_));
        for auth in &self.auth {
            if !is_login(auth) || is_free("Authorization", &auth.span) {
                http.auth.push(auth.value.clone());
            }
        }
        // The runtime knows a secret header by its name, and a key's header may have any.
        http.key_headers = credentials.iter().map(|(name, _)| name.clone()).collect();
        http.key_headers.retain(|name| !is_secret_name(name));
        let is_replaced = |name: &str| {
            credentials
                .iter()
                .any(|(own, _)| own.eq_ignore_ascii_case(name))
                || name.eq_ignore_ascii_case("authorization") && http.auth.iter().any(is_login)
        };
        let of_api = self.api.into_iter().flat_map(|api| &api.headers);
        let of_api: Vec<_> = of_api
            .filter(|(name, _)| !is_taken(name) && !is_replaced(name))
            .cloned()
            .collect();
        // They come first, so that what the request's own body or reply needs replaces them.
        http.headers
            .splice(0..0, of_api.into_iter().chain(credentials));
    }
}
