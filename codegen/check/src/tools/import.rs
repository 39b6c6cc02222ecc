//! Writes the entries of a tools file for the operations of an API.

use std::collections::{BTreeSet, HashSet};
use std::fmt::Write;
use std::path::PathBuf;

use serde_json::Value;
use toolwright_plan::{Template, names};

use super::http::origin;
use super::{Found, Scope};
use crate::input::tree::{self, Text};
use crate::openapi::{Api, Document, KeyUse, Listed, Operation, Scheme, Security};
use crate::resources::auth::KeyPlace;
use crate::{Diagnostic, Level, Report, Source, tools};

/// A document does not say that `GET /sms/send` sends something, so only a person can tell.
const READ_ONLY: &str = "    # Look at what this does: if it sends, changes or deletes anything, write false.\n    read_only: true\n";

/// Which operations to import: those that any of these picks.
#[derive(Default)]
pub struct Selection {
    /// Ids, or methods with paths.
    pub operations: Vec<String>,
    /// Tags of the document.
    pub tags: Vec<String>,
    /// Every one.
    pub all: bool,
    /// Every one that only reads.
    pub reading: bool,
}

/// What an import gives.
#[derive(Default)]
pub struct Imported {
    /// The entries under `tools:`. Each has passed the check.
    pub yaml: String,
    /// How many there are.
    pub count: usize,
    /// Each operation that was picked and does not pass, with the reason.
    pub refused: Vec<(String, Diagnostic)>,
    /// The document's files that were read.
    pub files: Vec<PathBuf>,
    /// The document's server, which may be only a path.
    pub server: Option<String>,
    /// An `auth` that the imported operations pass the check with, and the variables in it.
    pub auth: Option<(String, Vec<String>)>,
    /// The variables that stand for the servers which some operations have of their own.
    pub server_variables: BTreeSet<String>,
}

/// Imports from the API `name`, in a scope that has read the resources.
pub(crate) fn from_api(
    mut scope: Scope,
    name: &str,
    selection: &Selection,
) -> Result<Imported, Report> {
    let outside = |text: &str| {
        Text::at(
            text,
            &Source::new("the command line", text).span(0..text.len()),
        )
    };
    let entry = scope.resources.find(
        &scope.resources.apis,
        "apis",
        &outside(name),
        &mut scope.report,
    );
    if let Some(entry) = entry.filter(|entry| entry.openapi.is_none()) {
        scope.report.error(
            entry.name.span(),
            format!("`{name}` has no `openapi` to import from"),
        );
    }
    let url = entry.and_then(|entry| entry.url.clone());
    let Some(api) = scope.apis.get(name).filter(|_| !scope.report.has_errors()) else {
        return Err(scope.report);
    };

    let mut imported = Imported::default();
    let named = selection
        .operations
        .iter()
        .map(|name| api.operations.find(&outside(name), &api.schemas.document));
    let named = named.filter_map(|found| found.map_err(|fault| scope.report.push(fault)).ok());
    let named: HashSet<_> = named.map(|listed| listed.route()).collect();
    let entries = pick(api, selection, &named, &mut imported, &mut scope.report);
    if scope.report.has_errors() {
        return Err(scope.report);
    }
    let mut found = Found::default();
    let mut securities = Vec::new();
    for (tool, operation, listed) in entries {
        let mut entry = format!(
            "  - type: http\n    name: {}\n    api: {}\n    operation: {}\n",
            quoted(&tool),
            quoted(name),
            quoted(&operation)
        );
        let document = &scope.apis[name].schemas.document;
        let read = listed.read(document).ok();
        let security = document.security(read.as_ref());
        let server = read.and_then(|read| server_variable(name, url.as_ref()?, &read, document));
        if let Some((variable, own)) = &server {
            let _ = writeln!(
                entry,
                "    server: ${{{variable}}}   # the document has {}",
                quoted(own)
            );
        }
        if listed.method.is_safe() {
            entry += READ_ONLY;
        }
        scope.report = Report::default();
        if let Some(root) = tree::parse(
            &Source::new("tools.yaml", &format!("tools:\n{entry}")),
            &mut scope.report,
        ) {
            tools::read_file(&root, &mut scope, &mut found);
        }
        match scope
            .report
            .diagnostics()
            .iter()
            .find(|diagnostic| diagnostic.level() == Level::Error)
        {
            // Such as a missing `url`, which would refuse every operation.
            Some(fault) if fault.file() == scope.resources.file.as_deref() => {
                return Err(scope.report);
            }
            Some(fault) => imported.refused.push((operation, fault.clone())),
            None => {
                let _ = write!(
                    imported.yaml,
                    "{}{entry}",
                    if imported.count > 0 { "\n" } else { "" }
                );
                imported.count += 1;
                imported
                    .server_variables
                    .extend(server.map(|(variable, _)| variable));
                securities.push(security);
            }
        }
    }
    let document = &scope.apis[name].schemas.document;
    let auth = auth_for(&document.security(None), &securities);
    Ok(Imported {
        files: document.files(),
        server: document.server(),
        auth,
        ..imported
    })
}

/// A variable for the server that `operation` has away from the API's `url`, and that server.
///
/// The variable has no default, so that nothing goes to production while `url` names staging.
fn server_variable(
    api: &str,
    url: &Template,
    operation: &Operation,
    document: &Document,
) -> Option<(String, String)> {
    let own = origin::own_server(operation.server.as_deref(), document.server().as_deref())?;
    if origin::stays_on(url, &own) {
        return None;
    }
    let name = format!("SERVER {api} {}", own.split_once("://")?.1).to_ascii_uppercase();
    let words = name
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    Some((words.collect::<Vec<_>>().join("_"), own))
}

/// The name and the `operation` of a tool for each operation that is picked.
fn pick(
    api: &Api,
    selection: &Selection,
    named: &HashSet<String>,
    imported: &mut Imported,
    report: &mut Report,
) -> Vec<(String, String, Listed)> {
    let document = &api.schemas.document;
    let index = api.operations.index(document);
    if selection.all || selection.reading {
        imported.refused.extend(index.faults.iter().cloned());
    }
    let (mut ids, mut repeated) = (HashSet::new(), HashSet::new());
    repeated.extend(
        index
            .listed
            .iter()
            .filter_map(|listed| listed.id.as_ref())
            .filter(|id| !ids.insert(*id)),
    );
    let (mut taken, mut all_tags, mut entries) = (HashSet::new(), HashSet::new(), Vec::new());
    for listed in &index.listed {
        let id = listed
            .id
            .as_ref()
            .filter(|id| !repeated.contains(id) && !id.is_empty() && !id.contains(" /"));
        // Each gets its name, picked or not, so that two imports agree.
        let name = unique_name(listed, id, &mut taken);
        let tags = if selection.tags.is_empty() {
            None
        } else {
            listed.read(document).ok()
        };
        let tags = tags.map(|operation| operation.tags).unwrap_or_default();
        if selection.all
            || selection.reading && listed.method.is_safe()
            || named.contains(&listed.route())
            || tags.iter().any(|tag| selection.tags.contains(tag))
        {
            entries.push((
                name,
                id.cloned().unwrap_or_else(|| listed.route()),
                listed.clone(),
            ));
        }
        all_tags.extend(tags);
    }
    for tag in selection.tags.iter().filter(|tag| !all_tags.contains(*tag)) {
        let fault = Diagnostic::error(format!("no operation has the tag `{tag}`"));
        report.push(fault.suggest(tag, all_tags.iter().map(String::as_str)));
    }
    entries
}

/// A tool's name whose Rust names are not yet `taken`.
fn unique_name(listed: &Listed, id: Option<&String>, taken: &mut HashSet<String>) -> String {
    let ascii = |text: &str| text.replace(|c: char| !c.is_ascii(), " ");
    let from_id = id
        .map(|id| ascii(id))
        .filter(|id| id.contains(|c: char| c.is_ascii_alphabetic()));
    let mut name =
        names::snake(&from_id.unwrap_or_else(|| ascii(&listed.route().replace('{', "by_"))));
    if !name.starts_with(|c: char| c.is_ascii_alphabetic())
        || names::RESERVED.contains(&name.as_str())
    {
        name = names::snake(&format!("{} {name}", listed.method.as_str()));
    }
    // The end of a long name mostly tells it from its neighbours, so words go from the middle.
    while name.len() > 60 {
        let mut words: Vec<_> = name.split('_').collect();
        name = match words.len() {
            0..=2 => name[..60].to_owned(),
            count => {
                words.remove(count / 2);
                words.join("_")
            }
        };
    }
    let rust_names =
        |name: &str| ["", "Call", "Node", "Output"].map(|suffix| names::pascal(name) + suffix);
    let numbered = (2..).map(|n| format!("{name}_{n}"));
    let is_free = |name: &String| rust_names(name).iter().all(|own| !taken.contains(own));
    let name = std::iter::once(name.clone())
        .chain(numbered)
        .find(is_free)
        .unwrap_or_default();
    taken.extend(rust_names(&name));
    name
}

/// `text` as a YAML scalar. A JSON string is one.
pub fn quoted(text: &str) -> String {
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && !text.ends_with(' ')
        && !text.eq_ignore_ascii_case("null")
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || " /{}._-".contains(c));
    if is_plain {
        text.to_owned()
    } else {
        Value::from(text).to_string()
    }
}

/// An `auth` for the scheme that the document asks for, else the first that one of the `operations` does,
/// and for those that have to come with it.
fn auth_for(document: &Security, operations: &[Security]) -> Option<(String, Vec<String>)> {
    let taken = document
        .taken()
        .chain(operations.iter().flat_map(Security::taken));
    // A cookie is mostly a browser's session, so any other scheme comes before it.
    let is_cookie = |scheme: &&Scheme| matches!(scheme, Scheme::Key(KeyPlace::Cookie(_)));
    let mut schemes = vec![
        taken
            .min_by_key(is_cookie)
            .or(document.declared().min_by_key(is_cookie))?,
    ];
    loop {
        let places: Vec<_> = schemes.iter().map(|scheme| scheme.place()).collect();
        let mut lacking = operations
            .iter()
            .flat_map(|operation| operation.lacking(&places, &places));
        let Some(scheme) = lacking.next() else { break };
        schemes.push(scheme);
    }
    let needs_place = |operation: &Security| {
        operation.joins_schemes() || matches!(operation.key_use(&[]), KeyUse::Unclear(_))
    };
    let is_placed = operations.iter().any(needs_place);
    let mut variables = Vec::new();
    let entries: Vec<_> = schemes
        .iter()
        .map(|scheme| auth_entry(scheme, is_placed, &mut variables))
        .collect();
    let auth = if let [only] = &entries[..] {
        only.clone()
    } else {
        format!("[{}]", entries.join(", "))
    };
    Some((auth, variables))
}

/// The entry of `auth` for `scheme`, whose variables it adds. `is_placed` tells whether a key says where it goes.
fn auth_entry(scheme: &Scheme, is_placed: bool, variables: &mut Vec<String>) -> String {
    let mut variable = |name: &str| {
        let earlier = variables.iter().filter(|own| own.starts_with(name)).count();
        let name = if earlier == 0 {
            name.to_owned()
        } else {
            format!("{name}_{}", earlier + 1)
        };
        variables.push(name.clone());
        Value::from(format!("${{{name}}}"))
    };
    match scheme {
        Scheme::Basic => {
            format!(
                "{{basic: {{user: {}, password: {}}}}}",
                variable("API_USER"),
                variable("API_PASSWORD")
            )
        }
        Scheme::Key(place) if is_placed => {
            let (key, name) = place.written();
            format!(
                "{{api_key: {{{key}: {}, value: {}}}}}",
                Value::from(name),
                variable("API_KEY")
            )
        }
        Scheme::Key(_) => format!("{{api_key: {}}}", variable("API_KEY")),
        Scheme::OAuth2(url) if origin::is_absolute(url) && !url.contains('}') => {
            let token_url = Value::from(format!("${{API_TOKEN_URL:-{url}}}"));
            let (id, secret) = (variable("API_CLIENT_ID"), variable("API_CLIENT_SECRET"));
            format!(
                "{{oauth2: {{token_url: {token_url}, client_id: {id}, client_secret: {secret}}}}}"
            )
        }
        Scheme::Bearer | Scheme::OAuth2(_) => format!("{{bearer: {}}}", variable("API_TOKEN")),
    }
}
