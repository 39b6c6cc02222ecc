//! Settles where a tool's credentials go: where `auth` says, or else where the operation's `security` does.

use toolwright_plan::{Auth, OAuth2, Part, Template};

use super::origin;
use crate::openapi::{KeyUse, Security};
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
    /// The headers that the tool and its API set by other keys.
    pub headers: &'a [String],
    /// The tool's `server` and the API's `url`, as far as they are given.
    pub servers: Vec<&'a Template>,
}

impl Request<'_> {
    /// `None` if nothing is to be sent, or after a mistake.
    pub fn settle(&self, given: Spanned<Credentials>, report: &mut Report) -> Option<Settled> {
        let at = &given.span;
        Some(match given.value {
            Credentials::None => return None,
            Credentials::Bearer(token) => {
                let value = [Part::Text("Bearer ".into())].into_iter().chain(token.0).collect();
                Settled::Header("Authorization".into(), Template(value))
            }
            Credentials::Basic(user, password) => Settled::Other(Auth::Basic(user, password)),
            Credentials::Key(key, place) => match place.or_else(|| self.place_of_key(at, report))? {
                KeyPlace::Header(name) => Settled::Header(name, key),
                KeyPlace::Query(name) => Settled::Other(Auth::Query(name, key)),
            },
            Credentials::OAuth2(grant) if grant.token_url.0.is_empty() => {
                let token_url = self.token_url(at, report)?;
                Settled::Other(Auth::OAuth2(OAuth2 { token_url, ..grant }))
            }
            Credentials::OAuth2(grant) => Settled::Other(Auth::OAuth2(grant)),
        })
    }

    fn has_header(&self, name: &str) -> bool {
        self.headers.iter().any(|own| own.eq_ignore_ascii_case(name))
    }

    fn place_of_key(&self, at: &Span, report: &mut Report) -> Option<KeyPlace> {
        let has_header = |name: &str| self.has_header(name);
        let key_use = match self.security.key_use(has_header) {
            // A tool's own key is meant to be sent. And the document knows nothing of an endpoint that it lacks.
            KeyUse::Needless | KeyUse::NotTaken(_) if self.is_auth_own || self.operation.is_none() => {
                self.security.only_key(has_header)
            }
            key_use => key_use,
        };
        let fault = match key_use {
            KeyUse::At(place) => return Some(place),
            KeyUse::Needless => return None,
            KeyUse::NotTaken(_) if self.has_header("authorization") => return None,
            KeyUse::NotTaken(names) => {
                let names = names.join("`, `");
                Diagnostic::warning(format!("`api_key` is not sent, since this operation asks for `{names}`"))
                    .at(self.operation.unwrap_or(at))
                    .help("give the tool an `auth` of its own, or `auth: none`")
            }
            KeyUse::Unclear(keys) if keys.is_empty() => {
                Diagnostic::error("nothing says where `api_key` goes")
                    .at(at)
                    .help("write `{header: NAME, value: ..}` or `{query: NAME, value: ..}`")
            }
            KeyUse::Unclear(keys) => {
                let choices = keys.iter().map(KeyPlace::written);
                let choices: Vec<_> =
                    choices.map(|(key, name)| format!("`{{{key}: {name}, value: ..}}`")).collect();
                Diagnostic::error("the document has several keys, and does not say which one `api_key` is")
                    .at(at)
                    .help(format!("write {}; a second key can go under `headers`", choices.join(" or ")))
            }
        };
        report.push(fault);
        None
    }

    /// The document's token endpoint, unless that would take the secret away from the chosen server.
    fn token_url(&self, at: &Span, report: &mut Report) -> Option<Template> {
        let Some(url) = self.security.token_url().filter(|url| origin::is_absolute(url)) else {
            report.error(at, "`oauth2` needs `token_url`");
            return None;
        };
        if self.servers.is_empty() || self.servers.iter().any(|server| origin::stays_on(server, url)) {
            return Some(Template::text(url));
        }
        let message = format!(
            "the client's secret would go to the document's `{url}`, which may be another origin than `url`"
        );
        report
            .push(Diagnostic::error(message).at(at).help("write `token_url:` to say where tokens come from"));
        None
    }
}
