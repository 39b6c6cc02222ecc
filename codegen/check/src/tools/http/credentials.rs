//! Settles where a tool's credentials go: where `auth` says, or else where the operation's `security` does.

use toolwright_plan::{Auth, OAuth2, Part, Template};

use super::origin;
use crate::openapi::{KeyUse, Scheme, Security};
use crate::resources::auth::{Credentials, KeyPlace};
use crate::{Diagnostic, Report, Span, Spanned};

/// Credentials with their place.
pub(super) enum Settled {
    /// The name and the text of a header.
    Header(String, Template),
    Other(Auth),
}

/// What the place depends on.
pub(super) struct Request<'a> {
    pub security: Security,
    /// Where the tool names its operation, if it has one.
    pub operation: Option<&'a Span>,
    /// Whether the credentials are the tool's own, and not its API's.
    pub is_auth_own: bool,
    /// The places that the tool and its API fill: by other keys, and then by `auth`.
    pub set: Vec<KeyPlace>,
    /// The places that a caller's arguments fill.
    pub parameters: Vec<KeyPlace>,
    /// The tool's `server` and the API's `url`, as far as they are given.
    pub servers: Vec<&'a Template>,
}

impl Request<'_> {
    /// What is to be sent of the credentials that are `given`.
    pub fn settle(
        &mut self,
        given: Spanned<Vec<Credentials>>,
        report: &mut Report,
    ) -> Vec<Settled> {
        let (mut all, at, faults) = (given.value, &given.span, report.faults());
        // A key with no place gets the one that the others leave open.
        self.set.extend(all.iter().filter_map(Credentials::place));
        for credentials in &mut all {
            if let Credentials::Key(_, place @ None) = credentials {
                *place = self.place_of_key(at, report);
                self.set.extend(place.clone());
            }
        }
        if report.faults() == faults && !all.iter().any(|one| matches!(one, Credentials::None)) {
            self.require_all(&all, at, report);
        }
        all.into_iter()
            .filter_map(|credentials| self.settle_one(credentials, at, report))
            .collect()
    }

    /// `None` if nothing is to be sent, or after a mistake.
    fn settle_one(
        &self,
        credentials: Credentials,
        at: &Span,
        report: &mut Report,
    ) -> Option<Settled> {
        Some(match credentials {
            Credentials::None => return None,
            Credentials::Bearer(token) => {
                let value = [Part::Text("Bearer ".into())]
                    .into_iter()
                    .chain(token.0)
                    .collect();
                Settled::Header("Authorization".into(), Template(value))
            }
            Credentials::Basic(user, password) => Settled::Other(Auth::Basic(user, password)),
            Credentials::Key(key, place) => match place? {
                KeyPlace::Header(name) => Settled::Header(name, key),
                KeyPlace::Query(name) => Settled::Other(Auth::Query(name, key)),
                KeyPlace::Cookie(name) => Settled::Other(Auth::Cookie(name, key)),
            },
            Credentials::OAuth2(grant) if grant.token_url.0.is_empty() => {
                let token_url = self.token_url(at, report)?;
                Settled::Other(Auth::OAuth2(OAuth2 { token_url, ..grant }))
            }
            Credentials::OAuth2(grant) => Settled::Other(Auth::OAuth2(grant)),
        })
    }

    /// Reports credentials that are only a part of what the operation needs at once.
    fn require_all(&self, given: &[Credentials], at: &Span, report: &mut Report) {
        let Some(operation) = self.operation else {
            return;
        };
        let given: Vec<_> = given.iter().filter_map(Credentials::place).collect();
        let mut lacking = self
            .security
            .lacking(&given, &[&self.set[..], &self.parameters].concat());
        // A variable in that header may hold any cookie.
        if self.set.contains(&KeyPlace::Header("Cookie".to_owned())) {
            lacking.retain(|scheme| !matches!(scheme, Scheme::Key(KeyPlace::Cookie(_))));
        }
        if lacking.is_empty() {
            return;
        }
        let entries = lacking
            .into_iter()
            .map(entry_for)
            .collect::<Vec<_>>()
            .join(" and ");
        let fault =
            Diagnostic::error("`auth` has only a part of the credentials that are needed at once");
        let help =
            format!("make `auth` a list, and add {entries}; if the document is wrong, add `none`");
        report.push(
            fault
                .at(at)
                .also(operation, "this operation needs more")
                .help(help),
        );
    }

    fn place_of_key(&self, at: &Span, report: &mut Report) -> Option<KeyPlace> {
        let key_use = match self.security.key_use(&self.set) {
            // A tool's own key is meant to be sent. And the document knows nothing of an endpoint that it lacks.
            KeyUse::Needless | KeyUse::NotTaken(_)
                if self.is_auth_own || self.operation.is_none() =>
            {
                self.security.only_key(&self.set)
            }
            key_use => key_use,
        };
        let fault = match key_use {
            KeyUse::At(place) => return Some(place),
            KeyUse::Needless => return None,
            KeyUse::NotTaken(_) if self.set.contains(&KeyPlace::authorization()) => return None,
            KeyUse::NotTaken(names) => {
                let names = names.join("`, `");
                Diagnostic::warning(format!(
                    "`api_key` is not sent, since this operation asks for `{names}`"
                ))
                .at(self.operation.unwrap_or(at))
                .help("give the tool an `auth` of its own, or `auth: none`")
            }
            KeyUse::Unclear(keys) if keys.is_empty() => Diagnostic::error(
                "nothing says where `api_key` goes",
            )
            .at(at)
            .help("write `{header: NAME, value: ..}`, or `query` or `cookie` in place of `header`"),
            KeyUse::Unclear(keys) => {
                let choices = keys.iter().map(KeyPlace::written);
                let choices: Vec<_> = choices
                    .map(|(key, name)| format!("`{{{key}: {name}, value: ..}}`"))
                    .collect();
                Diagnostic::error("the document has several keys, and does not say which one `api_key` is")
                    .at(at)
                    .help(format!(
                        "write {}; for several at once, make `auth` a list: `[{{api_key: ..}}, {{api_key: ..}}]`",
                        choices.join(" or ")
                    ))
            }
        };
        report.push(fault);
        None
    }

    /// The document's token endpoint, unless that would take the secret away from the chosen server.
    fn token_url(&self, at: &Span, report: &mut Report) -> Option<Template> {
        let Some(url) = self
            .security
            .token_url()
            .filter(|url| origin::is_absolute(url))
        else {
            report.error(at, "`oauth2` needs `token_url`");
            return None;
        };
        if self.servers.is_empty()
            || self
                .servers
                .iter()
                .any(|server| origin::stays_on(server, url))
        {
            return Some(Template::text(url));
        }
        let message = format!(
            "the client's secret would go to the document's `{url}`, which may be another origin than `url`"
        );
        report.push(
            Diagnostic::error(message)
                .at(at)
                .help("write `token_url:` to say where tokens come from"),
        );
        None
    }
}

/// The entry of `auth` that gives the credentials of `scheme`.
fn entry_for(scheme: &Scheme) -> String {
    match scheme {
        Scheme::Bearer => "`{bearer: ..}`".to_owned(),
        Scheme::Basic => "`{basic: ..}`".to_owned(),
        Scheme::OAuth2(_) => "`{oauth2: ..}`".to_owned(),
        Scheme::Key(place) => {
            let (key, name) = place.written();
            format!("`{{api_key: {{{key}: {name}, value: ..}}}}`")
        }
    }
}

/// The places that a header fills: its own, and those of the cookies that are named in its `text`.
pub(super) fn places_of_header(name: &str, text: &str) -> Vec<KeyPlace> {
    let mut places = vec![KeyPlace::Header(name.to_owned())];
    if name.eq_ignore_ascii_case("cookie") {
        let cookies = text.split(';').filter_map(|cookie| cookie.split_once('='));
        places.extend(cookies.map(|(name, _)| KeyPlace::Cookie(name.trim().to_owned())));
    }
    places
}
