//! The ways to log in that a document names, and which of them a request takes.

use super::{Document, Operation, entries, text};
use crate::input::tree::Node;
use crate::resources::auth::KeyPlace;

/// A security scheme that `auth` has a counterpart for.
#[derive(Clone, PartialEq)]
pub(crate) enum Scheme {
    Bearer,
    Basic,
    Key(KeyPlace),
    /// Client credentials, with this token endpoint.
    OAuth2(String),
}

impl Scheme {
    /// Where a request has its credentials.
    pub fn place(&self) -> KeyPlace {
        match self {
            Self::Key(place) => place.clone(),
            Self::Bearer | Self::Basic | Self::OAuth2(_) => KeyPlace::authorization(),
        }
    }
}

/// What a document says of one request's credentials.
#[derive(Default)]
pub(crate) struct Security {
    /// The schemes by their names, in the document's order.
    declared: Vec<(String, Scheme)>,
    /// The `security` that holds, if there is one. Any one of its lists of names will do, but all of that list.
    asked: Option<Vec<Vec<String>>>,
}

/// What becomes of an API key that has no place of its own.
pub(crate) enum KeyUse {
    At(KeyPlace),
    /// The request needs no credentials, or has the keys that it needs.
    Needless,
    /// The request needs credentials of other kinds: the schemes with these names.
    NotTaken(Vec<String>),
    /// It could be any of these keys; or with an empty list, the document has none.
    Unclear(Vec<KeyPlace>),
}

impl Document {
    /// The `security` of `operation`, or else that of the whole document.
    pub fn security(&self, operation: Option<&Operation>) -> Security {
        let path: &[_] = if self.is_swagger {
            &["securityDefinitions"]
        } else {
            &["components", "securitySchemes"]
        };
        let mut security = Security::default();
        let all = self.node_at(path);
        for entry in all.as_ref().and_then(Node::as_map).unwrap_or_default() {
            if let Some(scheme) = self.resolved(&entry.value).ok().as_ref().and_then(scheme) {
                security.declared.push((entry.key.to_string(), scheme));
            }
        }
        let own = operation.and_then(|operation| self.child(&operation.node, "security").ok()?);
        security.asked = alternatives(own).or_else(|| alternatives(self.node_at(&["security"])));
        security
    }
}

impl Operation {
    /// The places that its parameters fill. Some documents have a key both as a scheme and as a parameter.
    pub fn parameter_places(&self) -> impl Iterator<Item = KeyPlace> {
        self.parameters
            .iter()
            .filter_map(|one| KeyPlace::named(text(one, "in")?, text(one, "name")?))
    }
}

fn alternatives(security: Option<Node>) -> Option<Vec<Vec<String>>> {
    let names = |one: &Node| {
        one.as_map()
            .unwrap_or_default()
            .iter()
            .map(|entry| entry.key.to_string())
            .collect()
    };
    Some(security?.as_list()?.iter().map(names).collect())
}

impl Security {
    /// The schemes that the request takes, in its order.
    pub fn taken(&self) -> impl Iterator<Item = &Scheme> {
        self.asked
            .iter()
            .flatten()
            .flatten()
            .filter_map(|name| self.named(name))
    }

    /// All of the document's schemes.
    pub fn declared(&self) -> impl Iterator<Item = &Scheme> {
        self.declared.iter().map(|(_, scheme)| scheme)
    }

    fn named(&self, name: &str) -> Option<&Scheme> {
        self.declared
            .iter()
            .find(|(own, _)| own == name)
            .map(|(_, scheme)| scheme)
    }

    /// Where an API key goes, in a request that has the places `set` filled already.
    pub fn key_use(&self, set: &[KeyPlace]) -> KeyUse {
        let Some(asked) = &self.asked else {
            return self.only_key(set);
        };
        let mut is_needless = asked.is_empty();
        let (mut choices, mut unclear) = (Vec::new(), None);
        for names in asked {
            let keys = keys_among(self.all_named(names));
            let mut lacking = without(keys.clone(), set);
            match lacking.len() {
                0 => is_needless |= keys.len() == names.len(),
                1 => choices.push((self.unset(names, set).len(), lacking.remove(0))),
                _ => unclear = Some(lacking),
            }
        }
        // Best is a choice that needs nothing more. A URL ends up in logs, and a cookie is mostly a browser's session.
        let rank = |place: &KeyPlace| match place {
            KeyPlace::Header(_) => 0,
            KeyPlace::Query(_) => 1,
            KeyPlace::Cookie(_) => 2,
        };
        if let Some((_, place)) = choices
            .into_iter()
            .min_by_key(|(unset, place)| (*unset, rank(place)))
        {
            KeyUse::At(place)
        } else if let Some(keys) = unclear {
            KeyUse::Unclear(keys)
        } else if is_needless {
            KeyUse::Needless
        } else {
            KeyUse::NotTaken(asked.concat())
        }
    }

    /// The place of the document's one key, whatever the request asks for. A cookie counts only if no other key does.
    pub fn only_key(&self, set: &[KeyPlace]) -> KeyUse {
        let mut keys = without(keys_among(self.declared()), set);
        let is_cookie = |place: &KeyPlace| matches!(place, KeyPlace::Cookie(_));
        if !keys.iter().all(is_cookie) {
            keys.retain(|place| !is_cookie(place));
        }
        if keys.len() == 1 {
            KeyUse::At(keys.remove(0))
        } else {
            KeyUse::Unclear(keys)
        }
    }

    /// The schemes that have to come with the credentials at `given`, in a request that has the places `set` filled.
    /// There are none if it has all that one of its choices asks for.
    pub fn lacking(&self, given: &[KeyPlace], set: &[KeyPlace]) -> Vec<&Scheme> {
        let choices = self.asked.as_deref().unwrap_or_default();
        if choices
            .iter()
            .any(|names| self.unset(names, set).is_empty())
        {
            return Vec::new();
        }
        let is_begun = |names: &&Vec<String>| {
            self.all_named(names)
                .any(|one| given.contains(&one.place()))
        };
        let begun = choices
            .iter()
            .filter(is_begun)
            .map(|names| self.unset(names, set));
        begun.min_by_key(Vec::len).unwrap_or_default()
    }

    /// Whether one of its choices is several schemes at once.
    pub fn joins_schemes(&self) -> bool {
        self.asked.iter().flatten().any(|names| names.len() > 1)
    }

    fn all_named(&self, names: &[String]) -> impl Iterator<Item = &Scheme> {
        names.iter().filter_map(|name| self.named(name))
    }

    /// The schemes of these names whose places are not `set`, one for each place.
    fn unset(&self, names: &[String], set: &[KeyPlace]) -> Vec<&Scheme> {
        let (mut filled, mut unset) = (set.to_vec(), Vec::new());
        for scheme in self.all_named(names) {
            if !filled.contains(&scheme.place()) {
                filled.push(scheme.place());
                unset.push(scheme);
            }
        }
        unset
    }

    /// The token endpoint of the request's scheme, or else the only one that the document has.
    pub fn token_url(&self) -> Option<&str> {
        fn url_of(scheme: &Scheme) -> Option<&str> {
            if let Scheme::OAuth2(url) = scheme {
                Some(url)
            } else {
                None
            }
        }
        if let Some(url) = self.taken().find_map(url_of) {
            return Some(url);
        }
        let mut all = self.declared().filter_map(url_of);
        let first = all.next()?;
        all.all(|other| other == first).then_some(first)
    }
}

/// The places of the keys among `schemes`, each once.
fn keys_among<'a>(schemes: impl Iterator<Item = &'a Scheme>) -> Vec<KeyPlace> {
    let mut places = Vec::new();
    for scheme in schemes {
        if let Scheme::Key(place) = scheme
            && !places.contains(place)
        {
            places.push(place.clone());
        }
    }
    places
}

fn without(mut keys: Vec<KeyPlace>, set: &[KeyPlace]) -> Vec<KeyPlace> {
    keys.retain(|place| !set.contains(place));
    keys
}

fn scheme(node: &Node) -> Option<Scheme> {
    let flow = entries(node, "flows")
        .iter()
        .find(|flow| *flow.key == *"clientCredentials")
        .map(|flow| &flow.value);
    let flow = flow.or((text(node, "flow") == Some("application")).then_some(node));
    let is_basic = text(node, "scheme").is_some_and(|scheme| scheme.eq_ignore_ascii_case("basic"));
    Some(match (text(node, "type")?, text(node, "in")) {
        ("basic", _) => Scheme::Basic,
        ("http", _) if is_basic => Scheme::Basic,
        ("apiKey", Some(place)) => Scheme::Key(KeyPlace::named(place, text(node, "name")?)?),
        ("oauth2", _) if let Some(url) = flow.and_then(|flow| text(flow, "tokenUrl")) => {
            Scheme::OAuth2(url.to_owned())
        }
        ("http" | "oauth2" | "openIdConnect", _) => Scheme::Bearer,
        _ => return None,
    })
}
