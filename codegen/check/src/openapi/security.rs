//! The ways to log in that a document names.

use super::{Document, entries, text};
use crate::tree::Node;

/// A security scheme that `auth` has a counterpart for.
#[derive(PartialEq)]
pub(crate) enum Scheme {
    Bearer,
    Basic,
    /// A key in a `header` or the `query`, under this name.
    Key(&'static str, String),
    /// Client credentials, with this token endpoint.
    OAuth2(String),
}

impl Document {
    /// Its schemes, in order.
    pub fn schemes(&self) -> Vec<Scheme> {
        let path: &[_] =
            if self.is_swagger { &["securityDefinitions"] } else { &["components", "securitySchemes"] };
        let all = self.node_at(path);
        let all = all.as_ref().and_then(Node::as_map).unwrap_or_default().iter();
        all.filter_map(|entry| scheme(&self.resolved(&entry.value).ok()?)).collect()
    }
}

fn scheme(node: &Node) -> Option<Scheme> {
    let flow =
        entries(node, "flows").iter().find(|flow| *flow.key == *"clientCredentials").map(|flow| &flow.value);
    let flow = flow.or((text(node, "flow") == Some("application")).then_some(node));
    let is_basic = text(node, "scheme").is_some_and(|scheme| scheme.eq_ignore_ascii_case("basic"));
    Some(match (text(node, "type")?, text(node, "in")) {
        ("basic", _) => Scheme::Basic,
        ("http", _) if is_basic => Scheme::Basic,
        ("apiKey", Some("header")) => Scheme::Key("header", text(node, "name")?.to_owned()),
        ("apiKey", Some("query")) => Scheme::Key("query", text(node, "name")?.to_owned()),
        ("oauth2", _) if let Some(url) = flow.and_then(|flow| text(flow, "tokenUrl")) => {
            Scheme::OAuth2(url.to_owned())
        }
        ("http" | "oauth2" | "openIdConnect", _) => Scheme::Bearer,
        _ => return None,
    })
}
