//! Decides, by the keys that lead to the cursor, which names can stand there.

use super::candidate::{Candidate, Offer, Sort};
use super::cursor::{Cursor, is_part_of_key};
use super::trail::{keys_of, words_of};
use super::{Analysis, apis, sql, workflows};
use crate::Source;
use crate::input::Format;
use crate::input::tree::{Entry, Key, Node};

pub(super) fn offer(analysis: &mut Analysis, cursor: &Cursor) -> Option<Offer> {
    let keys = cursor.trail.keys();
    if cursor.trail.is_key {
        return offer_keys(analysis, cursor, &keys[..keys.len() - 1]);
    }
    let has_type = |name: &str| {
        cursor
            .trail
            .entry_text("type")
            .is_some_and(|own| own.eq_ignore_ascii_case(name))
    };
    let candidates = match (cursor.format, &keys[..]) {
        (
            Format::Tools,
            ["tools", "sql"] | ["tools", "steps", "sql"] | ["tools", "params", _, "choices", _],
        ) => {
            return sql::offer(analysis, cursor);
        }
        (Format::Tools, ["tools", "fields" | "response_path"]) => {
            return apis::reply_fields(analysis, cursor);
        }
        (Format::Tools, ["tools", "name"]) | (Format::Workflow, ["name"]) => {
            vec![tool(analysis, &cursor.whole_word().whole()).offered(false)]
        }
        (Format::Tools, ["tools", "datasource"])
        | (Format::Resources, ["vectorstores", _, "datasource"]) => {
            resources(analysis, cursor, "datasources")
        }
        (Format::Tools, ["tools", "api"]) => resources(analysis, cursor, "apis"),
        (Format::Tools, ["tools", "store"]) => resources(analysis, cursor, "vectorstores"),
        (Format::Tools, ["tools", "server"]) if has_type("mcp") => {
            resources(analysis, cursor, "mcp_servers")
        }
        (Format::Resources, ["vectorstores", _, "embedding"]) => {
            resources(analysis, cursor, "models")
        }
        (Format::Tools, ["tools", "operation"]) => apis::operations(analysis, cursor)?,
        (Format::Tools, ["tools", "only"]) => apis::parameters(analysis, cursor)?,
        (Format::Tools, ["tools", "tables"]) => sql::table_names(analysis, cursor)?,
        (Format::Tools, ["tools", "steps", "for_each"]) => {
            sql::declared_params(cursor.trail.entry()?)
        }
        (Format::Tools, ["flows"] | ["tools", .., "sql_file"])
        | (Format::Resources, [_, _, "schema" | "seed" | "lock" | "openapi"]) => {
            vec![file(cursor)?]
        }
        (Format::Workflow, _)
            if let Some(offer) = workflows::offer_value(analysis, cursor, &keys) =>
        {
            return Some(offer);
        }
        _ => {
            let words = words_of(cursor.trail.shape).into_iter();
            words
                .map(|word| Candidate::new(word, Sort::Value))
                .collect()
        }
    };
    Some(Offer::new(cursor.whole_word(), candidates))
}

/// `keys` lead to the mapping that the cursor's key is in.
fn offer_keys(analysis: &mut Analysis, cursor: &Cursor, keys: &[&str]) -> Option<Offer> {
    let (word, level) = (cursor.whole_word(), cursor.trail.levels.last()?);
    // Such as `key:`, where a value is about to be typed.
    if !level.key.is_quoted() && !word.before.chars().all(is_part_of_key) {
        return None;
    }
    let mut candidates = match (cursor.format, keys) {
        (Format::Tools, ["tools", "params"]) => match apis::parameters(analysis, cursor) {
            Some(parameters) => parameters,
            None => sql::used_params(analysis, cursor.trail.entry()?),
        },
        (Format::Workflow, ["nodes", "inputs", inner @ ..]) => {
            workflows::inputs(analysis, cursor, inner)?
        }
        _ => {
            let known = keys_of(level.shape, &level.mapping).into_iter();
            let candidate = |key: &Key| {
                Candidate::new(key.name, Sort::Key)
                    .detail(if key.required { "required" } else { "" })
                    .documented(key.doc)
                    .offered(key.prefix().is_none())
            };
            known.map(candidate).collect()
        }
    };
    for candidate in &mut candidates {
        candidate.is_offered &= level.mapping.get(&candidate.name).is_none();
    }
    Some(Offer::new(word, candidates))
}

/// A tool of the project, whether or not it has mistakes.
pub(super) fn tool(analysis: &Analysis, name: &str) -> Candidate {
    let description = analysis
        .tool(name)
        .map(|tool| tool.signature.description.as_str());
    Candidate::new(name, Sort::Tool)
        .documented(description.unwrap_or_default())
        .defined(analysis.found.names.place(name))
}

/// The entries of a `section` of resources.yaml. Their values are not shown, since one may be a secret.
pub(super) fn resources(analysis: &Analysis, cursor: &Cursor, section: &str) -> Vec<Candidate> {
    let root = match cursor.format {
        Format::Resources => Some(cursor.root.clone()),
        Format::Tools | Format::Workflow => analysis.trees(Format::Resources).next(),
    };
    let entries = root
        .as_ref()
        .and_then(|root| root.get(section))
        .and_then(Node::as_map);
    let candidate = |Entry { key, .. }: &Entry| {
        Candidate::new(key, Sort::Resource)
            .detail(format!("under `{section}`"))
            .defined(Some(key.span()))
    };
    entries.unwrap_or_default().iter().map(candidate).collect()
}

/// The file that the scalar names, to go to.
fn file(cursor: &Cursor) -> Option<Candidate> {
    let name = cursor.whole_word().whole();
    let path = cursor.text().span().source().folder().join(name.trim());
    let start = Source::new(&path, "").span(0..0);
    path.is_file().then(|| {
        Candidate::new(&name, Sort::Value)
            .defined(Some(&start))
            .offered(false)
    })
}
