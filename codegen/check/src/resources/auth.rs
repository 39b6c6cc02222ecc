//! `auth`, of an API or of one http tool.

use toolwright_plan::{OAuth2, Template};

use crate::input::template;
use crate::input::tree::{Key, Node, Shape, Table};
use crate::input::web::{self, HeaderNames};
use crate::{Diagnostic, Report, Span, Spanned};

const BASIC: &[Key] = &[
    Key::required("user", Shape::Text, "The user's name."),
    Key::optional(
        "password",
        Shape::Text,
        "The password; empty unless it is given.",
    ),
];
const API_KEY: &[Key] = &[
    Key::required("value", Shape::Text, "The key."),
    Key::optional("header", Shape::Text, "The header that has it."),
    Key::optional("query", Shape::Text, "Its name in the query."),
    Key::optional("cookie", Shape::Text, "The cookie that has it."),
    Key::optional(
        "in",
        Shape::Keyword(&["header", "query", "cookie"]),
        "With `name`, as OpenAPI writes it: where it goes.",
    ),
    Key::optional("name", Shape::Text, "With `in`: its name there."),
];
const OAUTH2: &[Key] = &[
    Key::optional(
        "token_url",
        Shape::Text,
        "The token endpoint; by default the document's.",
    ),
    Key::required("client_id", Shape::Text, "The client's id."),
    Key::required("client_secret", Shape::Text, "The client's secret."),
    Key::optional("scopes", Shape::Texts, "The scopes to ask for."),
    Key::optional(
        "params",
        Shape::Map(&Shape::Text),
        "More to send, such as `audience` or `resource`.",
    ),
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
        "A key in a header, the query or a cookie; by default where the document says.",
    ),
    Key::optional(
        "oauth2",
        Shape::Table(&[OAUTH2]),
        "A token that is fetched with client credentials.",
    ),
];

const ONE: Shape = Shape::Either(&[Shape::Table(&[WAYS]), Shape::Keyword(&["none"])]);

pub const KEY: Key = Key::optional(
    "auth",
    Shape::Either(&[ONE, Shape::List(&ONE)]),
    "The credentials: one of `bearer`, `basic`, `api_key` and `oauth2`, or a list of those that are all sent.",
);

/// Credentials as they were written. What is left out, an API's document may say.
#[derive(Clone, Debug)]
pub enum Credentials {
    /// Nothing is sent. In a list, it says that what else the document asks for is left out on purpose.
    None,
    Bearer(Template),
    Basic(Template, Template),
    /// A key, and its place unless the document is to say that.
    Key(Template, Option<KeyPlace>),
    /// Its `token_url` may be empty.
    OAuth2(OAuth2),
}

impl Credentials {
    /// Where they go, if they say so.
    pub fn place(&self) -> Option<KeyPlace> {
        match self {
            Self::None => None,
            Self::Bearer(_) | Self::Basic(..) | Self::OAuth2(_) => Some(KeyPlace::authorization()),
            Self::Key(_, place) => place.clone(),
        }
    }
}

/// Where an API key goes.
#[derive(Clone, Debug)]
pub enum KeyPlace {
    /// In the header of this name.
    Header(String),
    /// In the query, under this name.
    Query(String),
    /// In the cookie of this name.
    Cookie(String),
}

impl PartialEq for KeyPlace {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Header(own), Self::Header(other)) => own.eq_ignore_ascii_case(other),
            _ => self.written() == other.written(),
        }
    }
}

impl KeyPlace {
    /// The place of all credentials but keys.
    pub fn authorization() -> Self {
        Self::Header("Authorization".to_owned())
    }

    /// The place that OpenAPI's `in` and `name` stand for.
    pub fn named(place: &str, name: &str) -> Option<Self> {
        match place {
            "header" => Some(Self::Header(name.to_owned())),
            "query" => Some(Self::Query(name.to_owned())),
            "cookie" => Some(Self::Cookie(name.to_owned())),
            _ => None,
        }
    }

    /// The key of `api_key` that says this, and its value.
    pub fn written(&self) -> (&'static str, &str) {
        match self {
            Self::Header(name) => ("header", name),
            Self::Query(name) => ("query", name),
            Self::Cookie(name) => ("cookie", name),
        }
    }
}

pub fn read(table: &Table<'_>, report: &mut Report) -> Option<Spanned<Vec<Credentials>>> {
    let (node, at) = (table.get("auth")?, table.key_span("auth")?);
    let Some(entries) = node.as_list() else {
        return Some(Spanned::new(vec![one(node, at, report)?], at));
    };
    let faults = report.faults();
    let mut all: Vec<Credentials> = Vec::new();
    for entry in entries {
        let Some(credentials) = one(entry, &entry.span, report) else {
            continue;
        };
        let is_bare = |one: &Credentials| matches!(one, Credentials::Key(_, None));
        if is_bare(&credentials) && all.iter().any(is_bare) {
            let fault = Diagnostic::error("nothing says which of the keys this is").at(&entry.span);
            report.push(
                fault.help("write `api_key: {header: NAME, value: ..}`, or `query` or `cookie`"),
            );
        } else if let Some(place) = credentials.place()
            && all
                .iter()
                .any(|earlier| earlier.place().as_ref() == Some(&place))
        {
            let fault = Diagnostic::error(format!("`auth` sets `{}` twice", place.written().1));
            report.push(fault.at(&entry.span).help("remove one of them"));
        }
        all.push(credentials);
    }
    (report.faults() == faults).then(|| Spanned::new(all, at))
}

fn one(node: &Node, at: &Span, report: &mut Report) -> Option<Credentials> {
    if node.as_text().is_some_and(|word| word.trim() == "none") {
        return Some(Credentials::None);
    }
    let faults = report.faults();
    let ways = node.table("`auth`", &[WAYS], report)?;
    let given: Vec<_> = WAYS
        .iter()
        .filter_map(|way| Some((way.name, ways.get(way.name)?)))
        .collect();
    let credentials = match given[..] {
        [("bearer", token)] => Credentials::Bearer(secret("bearer", token, report)?),
        [("basic", node)] => {
            let table = node.table("`basic`", &[BASIC], report)?;
            let password = table
                .get("password")
                .map(|password| secret("password", password, report));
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
                Diagnostic::error("`auth` has one of `bearer`, `basic`, `api_key` and `oauth2`")
                    .at(at);
            report.push(fault.help(
                "to send several, write a list, as in `auth: [{bearer: ..}, {api_key: ..}]`",
            ));
            return None;
        }
    };
    Some(credentials)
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
    let mut places = Vec::new();
    for key in ["header", "query", "cookie"] {
        places.extend(table.text(key, report).map(|name| (key, name)));
    }
    let (place, name) = (
        table.keyword("in", report).map(|word| word.value),
        table.text("name", report),
    );
    let is_half = place.is_some() != name.is_some();
    places.extend(place.zip(name));
    if is_half || places.len() > 1 {
        report.error(
            table.span,
            "`api_key` has one of `header: NAME`, `query: NAME` and `cookie: NAME`",
        );
        return None;
    }
    let Some((place, name)) = places.pop() else {
        return Some(Credentials::Key(value, None));
    };
    if place == "header" {
        HeaderNames::default().add(&name, report);
    } else if place == "cookie" && (name.is_empty() || name.contains(['=', ';', ' '])) {
        report.error(
            name.span(),
            format!("`{name}` is not a valid name of a cookie"),
        );
    }
    Some(Credentials::Key(value, KeyPlace::named(place, &name)))
}

fn oauth2(table: &Table<'_>, report: &mut Report) -> Option<Credentials> {
    let mut params = super::settings(table.entries("params", report), report);
    let mut scope = Template::default();
    for text in table.texts("scopes", report) {
        scope
            .0
            .extend((!scope.0.is_empty()).then(|| toolwright_plan::Part::Text(" ".to_owned())));
        scope.0.extend(template::setting(&text, report)?.0);
    }
    params.extend((!scope.0.is_empty()).then(|| ("scope".to_owned(), scope)));
    let token_url = table
        .text("token_url", report)
        .map(|url| web::fixed_url(&url, report));
    Some(Credentials::OAuth2(OAuth2 {
        token_url: token_url.unwrap_or(Some(Template::default()))?,
        client_id: setting(table, "client_id", report)?,
        client_secret: secret("client_secret", table.get("client_secret")?, report)?,
        is_in_body: table
            .keyword("client_auth", report)
            .is_some_and(|word| word.value == "body"),
        params,
    }))
}
