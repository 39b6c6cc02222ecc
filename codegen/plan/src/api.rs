//! What real APIs need of a request: credentials, the styles of values, and pages.

use serde::{Deserialize, Serialize};

use crate::{JsonPath, Template, is_default};

/// Credentials that are more than a header's text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Auth {
    /// A user and a password.
    Basic(Template, Template),
    /// A key in the query, under this name.
    Query(String, Template),
    /// A key in the cookie of this name.
    Cookie(String, Template),
    /// A token that is fetched with the client's credentials.
    OAuth2(OAuth2),
}

/// The client credentials grant of OAuth 2.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OAuth2 {
    /// The token endpoint.
    pub token_url: Template,
    /// The client's id.
    pub client_id: Template,
    /// The client's secret.
    pub client_secret: Template,
    /// Whether those two go in the form, and not in `Authorization`.
    pub is_in_body: bool,
    /// Further members of the form, such as `scope`.
    pub params: Vec<(String, Template)>,
}

impl Auth {
    /// All of its text, which may hold variables.
    pub fn templates(&self) -> Vec<&Template> {
        match self {
            Self::Basic(user, password) => vec![user, password],
            Self::Query(_, key) | Self::Cookie(_, key) => vec![key],
            Self::OAuth2(grant) => [&grant.token_url, &grant.client_id, &grant.client_secret]
                .into_iter()
                .chain(grant.params.iter().map(|(_, value)| value))
                .collect(),
        }
    }
}

/// A server that is given relative to the API's URL, such as `/v2`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RelativeServer {
    /// How many parts at the start of the tool's URL are the API's.
    pub base_parts: usize,
    /// A path from the host if it starts with `/`, and else from the API's URL as a folder.
    pub path: String,
}

impl RelativeServer {
    /// Its URL with no `/` at the end, given that of the API. The scheme, host and port always stay.
    pub fn on(&self, base: &str) -> String {
        let host = base.find("://").map_or(0, |at| at + "://".len());
        let (origin, base_path) =
            base.split_at(base[host..].find('/').map_or(base.len(), |at| host + at));
        let start = if self.path.starts_with('/') {
            ""
        } else {
            base_path
        };
        let mut segments = vec![origin];
        for segment in start.split('/').chain(self.path.split('/')) {
            match segment {
                ".." if segments.len() > 1 => drop(segments.pop()),
                "" | "." | ".." => {}
                name => segments.push(name),
            }
        }
        segments.join("/")
    }
}

/// The header by which a server knows a request that it has already carried out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IdempotencyKey {
    /// The header's name.
    pub header: String,
    /// Whether each call makes up a value. Else the header is among the tool's own.
    pub is_generated: bool,
}

/// How one argument is written into a request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Encoding {
    /// Its name there, which its parameter may not have.
    pub name: String,
    /// How a list or an object becomes text.
    pub style: Style,
    /// Whether each item or member stands alone.
    #[serde(skip_serializing_if = "is_default")]
    pub explode: bool,
    /// Whether those reserved characters of a URL stay as they are that cannot separate anything in its place.
    #[serde(skip_serializing_if = "is_default")]
    pub keeps_reserved: bool,
    /// Whether its text is the whole query, with no name before it.
    #[serde(skip_serializing_if = "is_default")]
    pub is_whole_query: bool,
    /// For an exploded object, how the members of these names are written.
    #[serde(skip_serializing_if = "is_default")]
    pub members: Vec<Encoding>,
    /// The `Content-Type` of its part of a multipart body.
    #[serde(skip_serializing_if = "is_default")]
    pub media_type: Option<String>,
    /// For a file, the index of the parameter that has its name.
    #[serde(skip_serializing_if = "is_default")]
    pub file_name: Option<usize>,
}

/// OpenAPI's styles, and three more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Style {
    /// `id=1,2`, or exploded `id=1&id=2`.
    #[default]
    Form,
    /// `1,2`.
    Simple,
    /// `.1,2`.
    Label,
    /// `;id=1,2`.
    Matrix,
    /// `id=1|2`, with this separator.
    Delimited(char),
    /// `filter[state]=open`, to any depth.
    Deep,
    /// As `Form`, with nothing escaped.
    Cookie,
    /// A member of a form that has no style: a list repeats the name, an object is JSON, and all else is text.
    Plain,
    /// The value as JSON.
    Json,
    /// A value in the path whose `/` stay.
    Segments,
}

/// How to gather a list from several replies.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Paginate {
    /// How the next page is asked for.
    pub next: NextPage,
    /// Where the parameter that changes is sent, if that is inside another.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inside: Option<Inside>,
    /// Where a reply has the list that the API pages, before `response_path` picks among its items.
    pub list: JsonPath,
    /// Whether the API's document has vouched for the paths, so that a reply which lacks one shows no mistake.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_documented: bool,
    /// The names in the path of the next cursor or link. A reply may show that one of them is misspelt.
    #[serde(default, skip_serializing_if = "is_default")]
    pub next_keys: Vec<String>,
    /// How numbered pages and offsets start when the parameter has no argument and no default.
    #[serde(default, skip_serializing_if = "is_default")]
    pub first_page: FirstPage,
    /// Where a reply says whether there is another page.
    pub has_more: Option<JsonPath>,
    /// The most items.
    pub max_items: usize,
    /// Whether the tool states `max_items` itself.
    #[serde(default, skip_serializing_if = "is_default")]
    pub states_max_items: bool,
    /// The most pages.
    pub max_pages: usize,
}

impl Paginate {
    /// Whether we work out the next page's number or offset, where else the API names the page.
    pub fn is_counted(&self) -> bool {
        matches!(self.next, NextPage::Page(_) | NextPage::Offset(_))
    }
}

/// A member of an argument that is an object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Inside {
    /// The index of that argument's parameter.
    pub outer: usize,
    /// The names that lead to the member.
    pub keys: Vec<String>,
}

/// The first request for numbered pages or offsets. Each way finds out whether the API counts from 0 or from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FirstPage {
    /// It has no number.
    #[default]
    Unnumbered,
    /// It is for page 0, the parameter's minimum. Documents also say so of any number that has no sign.
    LeastIsZero,
    /// It is for page 0, because the API needs a number and nothing says which.
    Unknown,
}

/// How the next page is asked for. A number is the index of the parameter that changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NextPage {
    /// By the URL at this place of the reply, or else in its `Link` header.
    Link(Option<NextAt>),
    /// By the value at this place of the reply.
    Cursor(usize, NextAt),
    /// By the next number.
    Page(usize),
    /// By the count of the items so far.
    Offset(usize),
}

/// Where a reply has the next cursor or link.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NextAt {
    /// At this path of its body.
    Body(JsonPath),
    /// In the header of this name.
    Header(String),
}
