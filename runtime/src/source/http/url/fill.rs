//! Makes one call's URL from the pattern, with each argument encoded for its place.

use reqwest::Url;
use toolwright_plan::{Auth, Http, Style};

use super::{Component, Piece, UrlPattern, encoded};
use crate::source::arguments::{Arguments, texts_of};
use crate::source::http::request::{refusal, styled_pairs};
use crate::source::http::style::{self, percent_encoded};
use crate::value::Datum;
use crate::{Error, Result};

impl UrlPattern {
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

    pub(in crate::source::http) fn fill(
        &self,
        http: &Http,
        arguments: Arguments<'_>,
    ) -> Result<Url> {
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

fn is_label(text: &str) -> bool {
    (1..=63).contains(&text.len())
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        && !text.starts_with('-')
        && !text.ends_with('-')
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
