//! Finds a document's operations, by id or by method and path.

use std::cell::OnceCell;

use toolwright_plan::{Method, shortened};

use super::{Document, Result, entries, flag, list, text};
use crate::input::tree::{Lazy, Node, Text};
use crate::{Diagnostic, Span};

const METHODS: [&str; 9] = [
    "get", "put", "post", "delete", "options", "head", "patch", "trace", "query",
];
/// OpenAI takes 1,024 characters.
const DESCRIPTION_BYTES: usize = 1000;

/// An operation that has been found, and not yet read.
#[derive(Clone)]
pub(crate) struct Listed {
    pub method: Method,
    pub path: String,
    pub id: Option<String>,
    path_item: Lazy,
    value: Lazy,
}

/// All operations of a document, listed when first needed.
#[derive(Default)]
pub(crate) struct Operations(OnceCell<Index>);

#[derive(Default)]
pub(crate) struct Index {
    pub listed: Vec<Listed>,
    /// The paths and operations that cannot be read.
    pub faults: Vec<(String, Diagnostic)>,
}

/// An operation with what it inherits.
pub(crate) struct Operation {
    pub method: Method,
    pub path: String,
    pub description: String,
    pub tags: Vec<String>,
    pub is_deprecated: bool,
    /// The server that it or its path has in place of the document's.
    pub server: Option<String>,
    pub span: Span,
    pub(super) node: Node,
    /// Those of its path, and then its own.
    pub(super) parameters: Vec<Node>,
}

impl Operations {
    pub fn index(&self, document: &Document) -> &Index {
        self.0.get_or_init(|| {
            let mut index = Index::default();
            match paths(document) {
                Ok(paths) => paths
                    .into_iter()
                    .for_each(|(path, item)| index.add(path, item, document)),
                Err(fault) => index.faults.push(("paths".to_owned(), fault)),
            }
            index
        })
    }

    /// The operation with the id `name`, or that `GET /pets/{id}` names.
    pub fn find(&self, name: &Text, document: &Document) -> Result<Listed> {
        let wanted = name.trim();
        let route = wanted
            .split_once(' ')
            .map(|(method, path)| (method.to_ascii_uppercase(), path.trim()));
        if let Some((method, path)) = route.as_ref().filter(|(_, path)| path.starts_with('/'))
            && let Some(item) = document.at(&["paths", path])?
        {
            // Of a document in thousands of files, this opens only those of one path.
            let mut index = Index::default();
            index.add((*path).to_owned(), item, document);
            if let Some(listed) = index
                .listed
                .iter()
                .find(|listed| listed.method.as_str() == method)
            {
                return Ok(listed.clone());
            }
            if let Some((_, fault)) = index
                .faults
                .iter()
                .find(|(what, _)| *what == format!("{method} {path}"))
            {
                return Err(fault.clone());
            }
            let methods: Vec<_> = index
                .listed
                .iter()
                .map(|listed| listed.method.as_str())
                .collect();
            let fault =
                Diagnostic::error(format!("`{path}` has no operation `{method}`")).at(name.span());
            return Err(fault.maybe_help(
                (!methods.is_empty()).then(|| format!("it has {}", methods.join(", "))),
            ));
        }
        let index = self.index(document);
        let mut found = index
            .listed
            .iter()
            .filter(|listed| listed.id.as_deref() == Some(wanted));
        match (found.next(), found.next()) {
            (Some(listed), None) => Ok(listed.clone()),
            (Some(first), Some(second)) => {
                let help = format!("write `{}` or `{}`", first.route(), second.route());
                Err(
                    Diagnostic::error(format!("several operations have the id `{wanted}`"))
                        .at(name.span())
                        .help(help),
                )
            }
            _ => Err(index.unknown(name)),
        }
    }
}

fn paths(document: &Document) -> Result<Vec<(String, Lazy)>> {
    let mut paths = document
        .at(&["paths"])?
        .map(|paths| paths.entries())
        .transpose()?
        .unwrap_or_default();
    paths.retain(|(path, _)| !path.starts_with("x-"));
    Ok(paths)
}

impl Index {
    fn add(&mut self, path: String, item: Lazy, document: &Document) {
        let operations = document.follow(item).and_then(|item| {
            let mut operations = item.entries()?;
            operations.retain(|(key, _)| METHODS.contains(&key.as_str()));
            if let Some(more) = item.get("additionalOperations")? {
                operations.extend(document.follow(more)?.entries()?);
            }
            Ok((item, operations))
        });
        let (path_item, operations) = match operations {
            Ok(found) => found,
            Err(fault) => return self.faults.push((path, fault)),
        };
        for (method, value) in operations {
            let method = Method::named(&method.to_ascii_uppercase());
            let read = document.follow(value).and_then(|value| {
                let id = value.get("operationId")?.map(|id| id.node()).transpose()?;
                Ok((
                    id.as_ref()
                        .and_then(Node::as_text)
                        .map(|id| id.trim().to_owned()),
                    value,
                ))
            });
            match read {
                Ok((id, value)) => {
                    self.listed.push(Listed {
                        method,
                        path: path.clone(),
                        id,
                        path_item: path_item.clone(),
                        value,
                    });
                }
                Err(fault) => self
                    .faults
                    .push((format!("{} {path}", method.as_str()), fault)),
            }
        }
    }

    fn unknown(&self, name: &Text) -> Diagnostic {
        let routes: Vec<_> = self.listed.iter().map(Listed::route).collect();
        let ids = self.listed.iter().filter_map(|listed| listed.id.as_deref());
        let fault = Diagnostic::error(format!("the API has no operation `{}`", name.trim()))
            .at(name.span())
            .help("give its `operationId`, or its method and path; `toolwright tools import` lists them")
            .suggest(name.trim(), ids.chain(routes.iter().map(String::as_str)));
        match self
            .faults
            .first()
            .and_then(|(_, unread)| Some((unread.span()?, unread.message())))
        {
            Some((at, why)) => fault.also(at, format!("it may be here, but {why}")),
            None => fault,
        }
    }
}

impl Listed {
    /// `GET /pets`.
    pub fn route(&self) -> String {
        format!("{} {}", self.method.as_str(), self.path)
    }

    /// Where it is in its document.
    pub fn span(&self) -> Span {
        self.value.span()
    }

    /// Its `summary`, or else its `description`, without reading the rest of it.
    pub fn summary(&self) -> String {
        let text = |key| Some(self.value.get(key).ok()??.node().ok()?.as_text()?.clone());
        let summary = text("summary").or_else(|| text("description"));
        shortened(
            summary.as_deref().unwrap_or_default().trim(),
            DESCRIPTION_BYTES,
        )
        .into_owned()
    }

    pub fn read(&self, document: &Document) -> Result<Operation> {
        let node = self.value.node()?;
        if node.as_map().is_none()
            || !self
                .method
                .as_str()
                .bytes()
                .all(|byte| byte.is_ascii_alphabetic() || byte == b'-')
        {
            return Err(
                Diagnostic::error(format!("`{}` is no operation", self.route())).at(&node.span),
            );
        }
        let of_path = |key| {
            self.path_item
                .get(key)?
                .map(|value| document.follow(value)?.node())
                .transpose()
        };
        let mut parameters = Vec::new();
        for holder in [of_path("parameters")?, document.child(&node, "parameters")?]
            .into_iter()
            .flatten()
        {
            for parameter in holder.as_list().unwrap_or_default() {
                let mut resolved = document.resolved(parameter)?;
                if resolved.as_map().is_none() {
                    return Err(
                        Diagnostic::error("a parameter must be a mapping").at(&resolved.span)
                    );
                }
                let same = |other: &&mut Node| {
                    ["name", "in"]
                        .iter()
                        .all(|key| text(other, key) == text(&resolved, key))
                };
                match parameters.iter_mut().find(same) {
                    Some(inherited) => std::mem::swap(inherited, &mut resolved),
                    None => parameters.push(resolved),
                }
            }
        }
        let servers = [document.child(&node, "servers")?, of_path("servers")?];
        let description = match (
            document.text(&node, "summary"),
            document.text(&node, "description"),
        ) {
            (Some(summary), Some(more)) if !more.starts_with(summary.trim_end_matches('.')) => {
                format!("{summary}\n\n{more}")
            }
            (summary, more) => more.or(summary).unwrap_or_else(|| self.route()),
        };
        Ok(Operation {
            method: self.method.clone(),
            path: self.path.clone(),
            description: shortened(&description, DESCRIPTION_BYTES).into_owned(),
            tags: list(&node, "tags")
                .iter()
                .filter_map(Node::as_text)
                .map(Text::to_string)
                .collect(),
            is_deprecated: flag(&node, "deprecated") == Some(true),
            server: servers.iter().flatten().find_map(first_server),
            span: self.value.span(),
            node,
            parameters,
        })
    }
}

/// The URL of the first of `servers`, with the defaults of its variables.
fn first_server(servers: &Node) -> Option<String> {
    let server = servers.as_list()?.first()?;
    let fill = |url: String, variable: &crate::input::tree::Entry| {
        url.replace(
            &format!("{{{}}}", variable.key),
            text(&variable.value, "default").unwrap_or_default(),
        )
    };
    Some(
        entries(server, "variables")
            .iter()
            .fold(text(server, "url")?.trim().to_owned(), fill),
    )
}

impl Document {
    /// The URL of its server, which may be relative.
    pub fn server(&self) -> Option<String> {
        if !self.is_swagger {
            return first_server(&self.node_at(&["servers"])?);
        }
        let top = |key| self.node_at(&[key])?.as_text().map(Text::to_string);
        let Some(host) = top("host") else {
            return top("basePath");
        };
        let schemes = self.node_at(&["schemes"]);
        let schemes = schemes.as_ref().and_then(Node::as_list).unwrap_or_default();
        let has = |name: &str| {
            schemes
                .iter()
                .filter_map(Node::as_text)
                .any(|scheme| **scheme == *name)
        };
        let scheme = if has("http") && !has("https") {
            "http"
        } else {
            "https"
        };
        Some(format!(
            "{scheme}://{host}{}",
            top("basePath").unwrap_or_default()
        ))
    }
}
