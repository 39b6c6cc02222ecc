//! `auth`, of an API or of one http tool.

use toolwright_plan::{OAuth2, Template};

use crate::tree::{Key, Node, Shape, Table};
use crate::web::{self, HeaderNames};
use crate::{Diagnostic, Report, Spanned, template};

const BASIC: &[Key] = &[
    Key::required("user", Shape::Text, "The user's name."),
    Key::optional("password", Shape::Text, "The password; empty unless it is given."),
];
const API_KEY: &[Key] = &[
    Key::required("value", Shape::Text, "The key."),
    Key::optional("header", Shape::Text, "The header that has it."),
    Key::optional("query", Shape::Text, "Its name in the query."),
    Key::optional(
        "in",
        Shape::Keyword(&["header", "query"]),
        "With `name`, as OpenAPI writes it: where it goes.",
    ),
    Key::optional("name", Shape::Text, "With `in`: its name there."),
];
const OAUTH2: &[Key] = &[
    Key::optional("token_url", Shape::Text, "The token endpoint; by default the document's."),
    Key::required("client_id", Shape::Text, "The client's id."),
    Key::required("client_secret", Shape::Text, "The client's secret."),
    Key::optional("scopes", Shape::Texts, "The scopes to ask for."),
    Key::optional("params", Shape::Map(&Shape::Text), "More to send, such as `audience` or `resource`."),
    Key::optional(
        "client_auth",
        Shape::Keyword(&["basic", "body"]),
        "Where the id and the secret go; `basic` unless it is given.",
    ),
];
const WAYS: &[Key] = &[
    Key::optional("bearer", Shape::Text, "A token."),
    Key::optional("basic", Shape::Table(&[BASIC]), "A user and a password."),
    Key::optional(
        "api_key",
        Shape::Either(&[Shape::Text, Shape::Table(&[API_KEY])]),
        "A key in a header or the query; by default where the document says.",
    ),
    Key::optional("oauth2", Shape::Table(&[OAUTH2]), "A token that is fetched with client credentials."),
];

pub const KEY: Key = Key::optional(
    "auth",
    Shape::Either(&[Shape::Table(&[WAYS]), Shape::Keyword(&["none"])]),
    "The credentials: one of `bearer`, `basic`, `api_key` and `oauth2`.",
);

/// Credentials as they were written. What is left out, an API's document may say.
#[derive(Clone, Debug)]
pub enum Credentials {
    None,
    Bearer(Template),
    Basic(Template, Template),
    /// A key, and its place unless the document is to say that.
    Key(Template, Option<KeyPlace>),
    /// Its `token_url` may be empty.
    OAuth2(OAuth2),
}

/// Where an API key goes.
#[derive(Clone, Debug, PartialEq)]
pub enum KeyPlace {
    /// In the header of this name.
    Header(String),
    /// In the query, under this name.
    Query(String),
}

impl KeyPlace {
    /// The key of `api_key` that says this, and its value.
    pub fn written(&self) -> (&'static str, &str) {
        match self {
            Self::Header(name) => ("header", name),
            Self::Query(name) => ("query", name),
        }
    }
}

pub fn read(table: &Table<'_>, report: &mut Report) -> Option<Spanned<Credentials>> {
    let (node, at) = (table.get("auth")?, table.key_span("auth")?);
    if node.as_text().is_some_and(|word| word.trim() == "none") {
        return Some(Spanned::new(Credentials::None, at));
    }
    let faults = report.faults();
    let ways = node.table("`auth`", &[WAYS], report)?;
    let given: Vec<_> = WAYS.iter().filter_map(|way| Some((way.name, ways.get(way.name)?))).collect();
    let credentials = match given[..] {
        [("bearer", token)] => Credentials::Bearer(secret("bearer", token, report)?),
        [("basic", node)] => {
            let table = node.table("`basic`", &[BASIC], report)?;
            let password = table.get("password").map(|password| secret("password", password, report));
            Credentials::Basic(
                setting(&table, "user", report)?,
                password.unwrap_or(Some(Template::default()))?,
            )
        }
        [("api_key", key)] if key.as_text().is_some() => {
            Credentials::Key(secret("api_key", key, report)?, None)
        }
        [("api_key", node)] => api_key(&node.table("`api_key`", &[API_KEY], report)?, report)?,
        [(_, node)] => oauth2(&node.table("`oauth2`", &[OAUTH2], report)?, report)?,
        _ if report.faults() > faults => return None,
        _ => {
            let fault =
                Diagnostic::error("`auth` has one of `bearer`, `basic`, `api_key` and `oauth2`").at(at);
            report.push(fault.help("a second credential can go under `headers`"));
            return None;
        }
    };
    Some(Spanned::new(credentials, at))
}

fn setting(table: &Table<'_>, key: &str, report: &mut Report) -> Option<Template> {
    template::setting(&table.text(key, report)?, report)
}

fn secret(key: &str, node: &Node, report: &mut Report) -> Option<Template> {
    let value = template::setting(&node.text(key, report)?, report)?;
    template::warn_if_written_out(key, &value, &node.span, report);
    Some(value)
}

fn api_key(table: &Table<'_>, report: &mut Report) -> Option<Credentials> {
    let value = secret("value", table.get("value")?, report)?;
    let place = table.keyword("in", report).map(|word| word.value);
    let place = match (
        table.text("header", report),
        table.text("query", report),
        place,
        table.text("name", report),
    ) {
        (None, None, None, None) => None,
        (Some(name), None, None, None) | (None, None, Some("header"), Some(name)) => {
            HeaderNames::default().add(&name, report);
            Some(KeyPlace::Header(name.to_string()))
        }
        (None, Some(name), None, None) | (None, None, Some(_), Some(name)) => {
            Some(KeyPlace::Query(name.to_string()))
        }
        _ => {
            report.error(table.span, "`api_key` has one of `header: NAME` and `query: NAME`");
            return None;
        }
    };
    Some(Credentials::Key(value, place))
}

fn oauth2(table: &Table<'_>, report: &mut Report) -> Option<Credentials> {
    let mut params = super::settings(table.entries("params", report), report);
    let mut scope = Template::default();
    for text in table.texts("scopes", report) {
        scope.0.extend((!scope.0.is_empty()).then(|| toolwright_plan::Part::Text(" ".to_owned())));
        scope.0.extend(template::setting(&text, report)?.0);
    }
    params.extend((!scope.0.is_empty()).then(|| ("scope".to_owned(), scope)));
    let token_url = table.text("token_url", report).map(|url| web::fixed_url(&url, report));
    Some(Credentials::OAuth2(OAuth2 {
        token_url: token_url.unwrap_or(Some(Template::default()))?,
        client_id: setting(table, "client_id", report)?,
        client_secret: secret("client_secret", table.get("client_secret")?, report)?,
        is_in_body: table.keyword("client_auth", report).is_some_and(|word| word.value == "body"),
        params,
    }))
}
