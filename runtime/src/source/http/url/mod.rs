//! A tool's URL as a pattern: its variables are read once, and the place of each argument is found.

mod fill;

use percent_encoding::utf8_percent_encode;
use reqwest::Url;
use toolwright_plan::{Http, Param, Part};
use url::Position;

use crate::client::{RESERVED, Secrets};
use crate::source::arguments::Arguments;
use crate::{Error, Result};

/// A URL with its variables read and the place of each argument known.
pub(super) struct UrlPattern {
    /// All before the `?`.
    base: Vec<Piece>,
    /// What stands between the `&`s. One with an absent argument is left out.
    pairs: Vec<Vec<Piece>>,
    /// The URL itself, if it takes no arguments.
    fixed: Option<Url>,
    /// What stands before the path and its length as written, if that takes no arguments.
    origin: Option<(Url, usize)>,
    /// The variables in it, for a message.
    variables: String,
}

enum Piece {
    Text(String),
    Argument(usize, Component),
}

#[derive(Clone, Copy, PartialEq)]
enum Component {
    Scheme,
    Credentials,
    Host,
    Port,
    Path,
    Query,
    Fragment,
}

impl UrlPattern {
    pub(super) fn new(http: &Http, params: &[Param], secrets: &mut Secrets) -> Result<Self> {
        let (written, read) = (&http.url.0, http.url.read_env()?.0);
        let variables = written.iter().filter_map(|part| match part {
            Part::Env { name, .. } => Some(format!(" `{name}`")),
            _ => None,
        });
        let mut url = Self {
            base: Vec::new(),
            pairs: Vec::new(),
            fixed: None,
            origin: None,
            variables: variables.collect(),
        };
        let mut place = Component::Scheme;
        for (at, part) in read.iter().enumerate() {
            // The API's URL takes no arguments, so it is one piece of text by now.
            if let Some(server) = http
                .relative_server
                .as_ref()
                .filter(|server| server.base_parts == at)
                && let [Piece::Text(base)] = &mut url.base[..]
            {
                *base = server.on(base);
            }
            if matches!(place, Component::Host | Component::Port)
                && is_before_at_sign(&written[at..])
            {
                place = Component::Credentials;
            }
            match (part, &written[at]) {
                (Part::Param(_), _) if place == Component::Scheme => {
                    return Err(url.invalid("it has no scheme"));
                }
                (Part::Param(index), _) => url.push(Piece::Argument(*index, place), place),
                (Part::Text(value), Part::Env { .. })
                    if place == Component::Credentials || url.is_at_value() =>
                {
                    url.push(Piece::Text(encoded(value).collect()), place);
                }
                (Part::Text(value), Part::Env { .. }) => {
                    // `${BASE}/users` is one slash, whether or not the value ends in one.
                    let slash_follows = matches!(written.get(at + 1), Some(Part::Text(next)) if next.starts_with('/'));
                    let value = value.trim();
                    if slash_follows
                        && !matches!(place, Component::Query | Component::Fragment)
                        && value.contains(['?', '#'])
                    {
                        return Err(
                            url.invalid("a variable before the end of its path holds `?` or `#`")
                        );
                    }
                    url.push_text(
                        value
                            .strip_suffix('/')
                            .filter(|_| slash_follows)
                            .unwrap_or(value),
                        &mut place,
                    );
                }
                (Part::Text(text), _) => url.push_text(text, &mut place),
                (Part::Env { .. }, _) => {}
            }
        }
        url.pairs.retain(|pair| !pair.is_empty());
        for pair in &url.pairs {
            // A key may be written into the URL; what is short is a format or a version.
            if let [Piece::Text(text)] = &pair[..]
                && let Some((name, value)) =
                    text.split_once('=').filter(|(_, value)| value.len() >= 8)
            {
                secrets.add_unless_setting(name, value);
            }
        }
        for &index in &http.query {
            if http.encodings.contains_key(&index) {
                url.pairs
                    .push(vec![Piece::Argument(index, Component::Query)]);
                continue;
            }
            let key = encoded(&params[index].field.name).chain(["="]).collect();
            url.pairs.push(vec![
                Piece::Text(key),
                Piece::Argument(index, Component::Query),
            ]);
        }
        if url
            .base
            .iter()
            .chain(url.pairs.iter().flatten())
            .all(|piece| matches!(piece, Piece::Text(_)))
        {
            url.fixed = Some(url.fill(
                http,
                Arguments {
                    params,
                    values: &[],
                },
            )?);
        }
        url.origin = url
            .written_origin()
            .and_then(|text| Some((Url::parse(text).ok()?, text.len())));
        Ok(url)
    }

    fn written_origin(&self) -> Option<&str> {
        let Some(Piece::Text(start)) = self.base.first() else {
            return None;
        };
        let (_, rest) = start.split_once("://")?;
        let path = rest.find(['/', '\\']).filter(|at| *at > 0)?;
        Some(&start[..start.len() - rest.len() + path])
    }

    /// The `Host` of every request, if that is known and there is no TLS. HTTP/2, which needs TLS, has no such header.
    pub(super) fn plain_host(&self) -> Option<&str> {
        let (origin, _) = self
            .origin
            .as_ref()
            .filter(|(origin, _)| origin.scheme() == "http")?;
        Some(&origin[Position::BeforeHost..Position::AfterPort])
    }

    fn push_text(&mut self, text: &str, place: &mut Component) {
        for character in text.chars() {
            let ends_with =
                |end| matches!(self.base.last(), Some(Piece::Text(text)) if text.ends_with(end));
            *place = match (*place, character) {
                (Component::Fragment, _) | (_, '#') => Component::Fragment,
                (Component::Scheme, '/') if ends_with(":/") => Component::Host,
                (Component::Credentials | Component::Port, '@') | (Component::Port, ']') => {
                    Component::Host
                }
                (Component::Host, ':') => Component::Port,
                (Component::Host | Component::Port | Component::Credentials, '/' | '\\') => {
                    Component::Path
                }
                (Component::Query, '?') => Component::Query,
                (Component::Query, '&') | (_, '?') => {
                    *place = Component::Query;
                    self.pairs.push(Vec::new());
                    continue;
                }
                (same, _) => same,
            };
            self.push(Piece::Text(character.into()), *place);
        }
    }

    fn push(&mut self, piece: Piece, place: Component) {
        let pieces = self.pairs.last_mut().unwrap_or(&mut self.base);
        match (pieces.last_mut(), piece) {
            _ if place == Component::Fragment => {}
            (Some(Piece::Text(text)), Piece::Text(more)) => text.push_str(&more),
            (_, piece) => pieces.push(piece),
        }
    }

    /// Whether what comes next is in the value of a query's pair.
    fn is_at_value(&self) -> bool {
        self.pairs
            .last()
            .into_iter()
            .flatten()
            .any(|piece| matches!(piece, Piece::Text(text) if text.contains('=')))
    }

    fn invalid(&self, why: impl std::fmt::Display) -> Error {
        let check = if self.variables.is_empty() {
            ""
        } else {
            "; check the environment's"
        };
        Error::failed(format_args!(
            "the URL is not valid: {why}{check}{}",
            self.variables
        ))
    }
}

fn encoded(text: &str) -> impl Iterator<Item = &str> {
    utf8_percent_encode(text, RESERVED)
}

/// Whether the authority that `parts` go on with has a written `@` still to come.
fn is_before_at_sign(parts: &[Part]) -> bool {
    let texts = parts.iter().filter_map(|part| {
        if let Part::Text(text) = part {
            Some(text)
        } else {
            None
        }
    });
    texts
        .flat_map(|text| text.chars())
        .find(|character| "@/\\?#".contains(*character))
        == Some('@')
}
