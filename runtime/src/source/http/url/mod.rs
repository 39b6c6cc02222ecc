//! Builds a tool's URL, with each argument encoded for its place.

use percent_encoding::utf8_percent_encode;
use reqwest::Url;
use toolwright_plan::{Auth, Http, Param, Part, Style};
use url::Position;

use super::request::{refusal, styled_pairs};
use super::style::{self, percent_encoded};
use crate::client::{RESERVED, Secrets};
use crate::source::arguments::{Arguments, texts_of};
use crate::value::Datum;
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

    /// Most of the cost of parsing is the host's, so that is done once.
    fn parse(&self, text: &str) -> Result<Url, url::ParseError> {
        match &self.origin {
            // Only this is sure to be read as a path: `//` would start another host.
            Some((origin, length)) if matches!(text.as_bytes()[*length..], [b'/', next, ..] if next.is_ascii_alphanumeric()) =>
            {
                let rest = &text[*length..];
                if rest
                    .bytes()
                    .any(|byte| matches!(byte, 0..=b' ' | b'?' | b'#'))
                {
                    return origin.join(rest);
                }
                // Quicker still, for a path alone with nothing to trim.
                let mut url = origin.clone();
                url.set_path(rest);
                Ok(url)
            }
            _ => Url::parse(text),
        }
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

    pub(super) fn fill(&self, http: &Http, arguments: Arguments<'_>) -> Result<Url> {
        if let Some(url) = &self.fixed {
            return Ok(url.clone());
        }
        let mut url = String::with_capacity(128);
        write(&self.base, http, arguments, &mut url)?;
        let mut separator = '?';
        let mut begin_pair = |url: &mut String| url.push(std::mem::replace(&mut separator, '&'));
        for pair in &self.pairs {
            match &pair[..] {
                [Piece::Argument(index, _)]
                    if http.query.contains(index) && !arguments.is_null(*index) =>
                {
                    let (value, param) = (arguments.json(*index), &arguments.params[*index]);
                    let encoding = &http.encodings[index];
                    if encoding.is_whole_query {
                        begin_pair(&mut url);
                        url.push_str(&style::text(encoding, &value, percent_encoded));
                        continue;
                    }
                    let pairs = styled_pairs(encoding, &value, param, percent_encoded)?;
                    require_own_names(&pairs, *index, http, arguments)?;
                    if pairs.is_empty() && !param.field.optional {
                        return Err(refusal(
                            param,
                            "is required in the URL's query, so it cannot be empty",
                        ));
                    }
                    for (name, value) in pairs {
                        begin_pair(&mut url);
                        url.extend([&name, "=", &value]);
                    }
                }
                [Piece::Text(key), Piece::Argument(index, _)]
                    if key.ends_with('=')
                        && matches!(arguments.values[*index], Datum::List(_) | Datum::Json(_)) =>
                {
                    let (items, param) =
                        (texts_of(arguments.json(*index)), &arguments.params[*index]);
                    // An empty list would leave the key out, and the server would see no filter at all.
                    if items.is_empty() && !param.field.optional && !arguments.is_null(*index) {
                        return Err(refusal(
                            param,
                            "is required in the URL's query, so it cannot be an empty list",
                        ));
                    }
                    for item in items {
                        begin_pair(&mut url);
                        url.push_str(key);
                        url.extend(encoded(&item));
                    }
                }
                _ if pair.iter().any(
                    |piece| matches!(piece, Piece::Argument(at, _) if arguments.is_null(*at)),
                ) => {}
                _ => {
                    begin_pair(&mut url);
                    write(pair, http, arguments, &mut url)?;
                }
            }
        }
        // The most that the `http` crate takes.
        if url.len() >= usize::from(u16::MAX) {
            return Err(Error::invalid_arguments(
                "the arguments make the URL longer than 65534 bytes",
            ));
        }
        match self.parse(&url) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
            Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => {
                Err(self.invalid("it does not start with `http://` or `https://`"))
            }
            Err(fault) => Err(self.invalid(fault)),
        }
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

/// An exploded object's keys are names in the query, and must not be those of a hidden parameter or the API's key.
fn require_own_names(
    pairs: &[(String, String)],
    index: usize,
    http: &Http,
    arguments: Arguments<'_>,
) -> Result<()> {
    if !matches!(
        arguments.values[index],
        Datum::Json(_) | Datum::Record(_) | Datum::List(_)
    ) {
        return Ok(());
    }
    let hidden = http
        .query
        .iter()
        .filter(|other| **other != index && arguments.params[**other].from.is_some());
    let names = hidden.map(|at| {
        http.encodings
            .get(at)
            .map_or(&arguments.params[*at].field.name, |own| &own.name)
    });
    let keys = http.auth.iter().filter_map(|auth| {
        if let Auth::Query(name, _) = auth {
            Some(name)
        } else {
            None
        }
    });
    match names
        .chain(keys)
        .find(|name| pairs.iter().any(|(own, _)| *own == percent_encoded(name)))
    {
        Some(name) => Err(refusal(
            &arguments.params[index],
            &format!("cannot have the key `{name}`"),
        )),
        None => Ok(()),
    }
}

fn write(pieces: &[Piece], http: &Http, arguments: Arguments<'_>, url: &mut String) -> Result<()> {
    for piece in pieces {
        match *piece {
            Piece::Text(ref text) => url.push_str(text),
            Piece::Argument(index, Component::Path)
                if let Some(encoding) = http.encodings.get(&index) =>
            {
                let text = style::text(encoding, &arguments.json(index), percent_encoded);
                if text
                    .split('/')
                    .any(|segment| matches!(segment, "" | "." | ".."))
                {
                    let rule = match encoding.style {
                        Style::Segments => {
                            "is in the URL's path, so no part of it can be empty, `.` or `..`"
                        }
                        _ => "is in the URL's path, so it cannot be empty, `.` or `..`",
                    };
                    return Err(refusal(&arguments.params[index], rule));
                }
                url.push_str(&text);
            }
            Piece::Argument(index, place) => {
                let text = arguments.text(index);
                let rule = match place {
                    Component::Host if !is_label(&text) => {
                        "is in the URL's host, so it must be one DNS label: up to 63 letters, digits and inner hyphens"
                    }
                    Component::Port if text.starts_with('+') || text.parse::<u16>().is_err() => {
                        "is the URL's port, so it must be a number up to 65535"
                    }
                    Component::Path if matches!(&*text, "" | "." | "..") => {
                        "is in the URL's path, so it cannot be empty, `.` or `..`"
                    }
                    _ => {
                        url.extend(encoded(&text));
                        continue;
                    }
                };
                return Err(refusal(&arguments.params[index], rule));
            }
        }
    }
    Ok(())
}

fn encoded(text: &str) -> impl Iterator<Item = &str> {
    utf8_percent_encode(text, RESERVED)
}

fn is_label(text: &str) -> bool {
    (1..=63).contains(&text.len())
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        && !text.starts_with('-')
        && !text.ends_with('-')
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_known_origin_changes_nothing_in_how_a_url_is_read() {
        let origin = "http://me:key@example.com:81";
        let pattern = UrlPattern {
            base: Vec::new(),
            pairs: Vec::new(),
            fixed: None,
            origin: Some((Url::parse(origin).unwrap(), origin.len())),
            variables: String::new(),
        };
        let pieces = [
            "", "/", "\\", "a", ".", "..", "%2e", "%", "é", " ", "\n", "?", "#", "{", "^", "|",
            "\u{7f}",
        ];
        for [first, second, third] in pieces
            .iter()
            .flat_map(|a| pieces.iter().flat_map(move |b| pieces.map(|c| [*a, *b, c])))
        {
            let text = format!("{origin}/a{first}{second}{third}");
            assert_eq!(pattern.parse(&text), Url::parse(&text), "{text:?}");
        }
    }
}
