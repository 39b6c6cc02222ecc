//! Whether a URL of a document stays on the server that the user has chosen.
//!
//! A document names production, and `url` may name staging. So once `url` is given, the document
//! sends nothing to another scheme, host or port.

use toolwright_plan::{Part, Template};

/// Whether `url` is a whole HTTP URL that paths can be added to.
pub(crate) fn is_absolute(url: &str) -> bool {
    !url.contains(['{', '?', '#'])
        && origin(url).is_some()
        && crate::input::web::why_invalid(url).is_none()
}

/// Whether `url` is certain to have the origin of `chosen`, whatever the variables in that turn out to be.
pub(crate) fn stays_on(chosen: &Template, url: &str) -> bool {
    let (start, is_whole) = match &chosen.0[..] {
        [Part::Text(start), rest @ ..] => (start, rest.is_empty()),
        _ => return false,
    };
    // A variable that comes before the path could still change the host or the port.
    let has_path = start
        .split_once("://")
        .is_some_and(|(_, rest)| rest.contains('/'));
    (is_whole || has_path) && origin(start).is_some_and(|own| Some(own) == origin(url))
}

/// The scheme, and the host with a port that is not the usual one. A check may be built without the `url` crate.
/// This errs on the safe side: two spellings of one host count as two origins.
fn origin(url: &str) -> Option<(String, String)> {
    let url = url.trim().to_ascii_lowercase();
    let (scheme, rest) = url.split_once("://")?;
    let usual_port = match scheme {
        "http" => ":80",
        "https" => ":443",
        _ => return None,
    };
    let authority = rest.split(['/', '\\', '?', '#']).next()?;
    let host = authority.rsplit('@').next()?;
    Some((
        scheme.to_owned(),
        host.strip_suffix(usual_port).unwrap_or(host).to_owned(),
    ))
}

/// The server that an operation has in place of its document's, if that names a host.
pub(crate) fn own_server(of_operation: Option<&str>, of_document: Option<&str>) -> Option<String> {
    let own = match of_operation? {
        own if !own.starts_with("//") => own.to_owned(),
        own if of_document.is_some_and(|usual| usual.starts_with("http://")) => {
            format!("http:{own}")
        }
        own => format!("https:{own}"),
    };
    let is_usual = is_same(&own, of_document) || is_same(of_operation?, of_document);
    (is_absolute(&own) && !is_usual).then_some(own)
}

/// For an operation whose own server is only a path: the way to it from the document's server, for which `url` stands.
pub(crate) fn relative_server(
    of_operation: Option<&str>,
    of_document: Option<&str>,
) -> Option<String> {
    let is_path = |url: &str| !url.contains("://") && !url.starts_with("//");
    let own = of_operation
        .filter(|own| is_path(own) && !own.is_empty() && !own.contains(['{', '?', '#']))?;
    let path_of_document = of_document.map(|usual| match usual.split_once("//") {
        Some((_, address)) => address.find('/').map_or("", |at| &address[at..]),
        None => usual,
    });
    // A document that names no server has `/`.
    if is_same(own, path_of_document.or(Some("/"))) {
        return None;
    }
    match of_document {
        // Both start from the document's folder, so the way leads back to that first.
        Some(usual) if is_path(usual) && !usual.starts_with('/') && !own.starts_with('/') => {
            let depth = usual
                .split('/')
                .filter(|segment| !matches!(*segment, "" | "." | ".."))
                .count();
            Some("../".repeat(depth) + own)
        }
        _ => Some(own.to_owned()),
    }
}

fn is_same(server: &str, other: Option<&str>) -> bool {
    other.is_some_and(|other| other.trim_end_matches('/') == server.trim_end_matches('/'))
}
