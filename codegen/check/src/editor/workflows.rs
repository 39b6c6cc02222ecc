//! The names in a workflow: types of node, their inputs, other nodes, and all that a template can use.

use std::path::Path;
use std::sync::Arc;

use toolwright_plan::workflow::{BUILT_IN, Interface};
use toolwright_plan::{Field, Kind};

use super::candidate::{Candidate, Offer, Sort, Word};
use super::cursor::{Cursor, MARKER};
use super::{Analysis, names};
use crate::Report;
use crate::input::Format;
use crate::input::files::CONFIG_BYTES;
use crate::input::tree::{Content, Entry, Node, Text};
use crate::tools::{Found, Scope};
use crate::workflow::flows::{Siblings, tools_by_name};
use crate::workflow::probe::Probe;
use crate::workflow::templates::is_template;
use crate::workflow::{self, NodeCatalog};

/// What may be missing of the expression that is being typed, and of the blocks that it is in.
const EXPRESSION_ENDINGS: [&str; 7] = [" }}", " %}", ") }}", "] }}", ") %}", ")) }}", " else 0 }}"];
const BLOCK_ENDINGS: [&str; 7] = [
    "",
    "{% endif %}",
    "{% endfor %}",
    "{% endif %}{% endfor %}",
    "{% endfor %}{% endfor %}",
    "{% endfor %}{% endif %}",
    "{% endif %}{% endif %}",
];

fn with_catalog<T>(scope: &Scope, found: &Found, work: impl FnOnce(&dyn NodeCatalog) -> T) -> T {
    work(&Siblings {
        tools: &found.tools,
        by_name: &tools_by_name(found),
        resources: &scope.resources,
    })
}

/// Checks a workflow that no `flows` names. It becomes no tool, and so needs no `name`.
pub(super) fn check_alone(path: &Path, scope: &mut Scope, found: &Found) {
    let mut report = std::mem::take(&mut scope.report);
    if let Some(source) = scope.files.read(path, CONFIG_BYTES, None, &mut report) {
        scope
            .documents
            .push((Format::Workflow, Arc::clone(&source)));
        if let Some(draft) = workflow::read(&source, &mut report) {
            with_catalog(scope, found, |catalog| {
                workflow::check(&draft, catalog, &mut report)
            });
        }
    }
    scope.report = report;
}

pub(super) fn offer_value(analysis: &Analysis, cursor: &Cursor, keys: &[&str]) -> Option<Offer> {
    let (before, _) = cursor.sides();
    let opened = before.rfind("{{").max(before.rfind("{%"));
    if opened > before.rfind("}}").max(before.rfind("%}")) {
        return in_template(analysis, cursor);
    }
    let node_type = cursor.trail.entry_text("type").map(Text::as_str);
    let candidates = match (keys, node_type) {
        (["nodes", "type"], _) => {
            let mut types = tools(analysis, cursor);
            types.extend(BUILT_IN.into_iter().filter_map(built_in));
            types
        }
        (["nodes", "inputs", "action"], Some("TOOL")) => tools(analysis, cursor),
        (["nodes", "inputs", "model"], Some("ChatLLM")) => {
            let chats = with_catalog(&analysis.scope, &analysis.found, |catalog| {
                catalog.chat_models()
            });
            let mut models = names::resources(analysis, cursor, "models");
            models.retain(|model| chats.contains(&model.name));
            models
        }
        (["nodes", "inputs", path @ .., name], _) => {
            let fields = input_fields(analysis, cursor, path)?;
            let words = match fields
                .iter()
                .find(|field| field.name == *name)?
                .ty
                .kind
                .resolved()
                .into_owned()
            {
                Kind::Enum(values) => values,
                Kind::Boolean => vec!["true".to_owned(), "false".to_owned()],
                _ => return None,
            };
            words
                .iter()
                .map(|word| Candidate::new(word, Sort::Value))
                .collect()
        }
        (["edges"], _) => {
            let candidate =
                |name: &Text| Candidate::new(name, Sort::Variable).defined(Some(name.span()));
            node_names(&cursor.root).map(candidate).collect()
        }
        _ => return None,
    };
    Some(Offer::new(cursor.whole_word(), candidates))
}

/// The inputs of the cursor's node, or the fields of the one that `path` leads to.
pub(super) fn inputs(
    analysis: &Analysis,
    cursor: &Cursor,
    path: &[&str],
) -> Option<Vec<Candidate>> {
    let fields = input_fields(analysis, cursor, path)?;
    Some(
        fields
            .iter()
            .map(|field| Candidate::of_field(field, Sort::Variable))
            .collect(),
    )
}

fn input_fields(analysis: &Analysis, cursor: &Cursor, path: &[&str]) -> Option<Vec<Field>> {
    let node = workflow::read_node(cursor.trail.entry()?, &mut Report::default())?;
    let interface = with_catalog(&analysis.scope, &analysis.found, |catalog| {
        workflow::interface(0, &node, catalog)
    })?;
    let mut fields = interface.inputs?;
    for name in path {
        let kind = fields
            .iter()
            .find(|field| field.name == *name)?
            .ty
            .kind
            .resolved()
            .into_owned();
        let object = if let Kind::Array(item) = kind {
            item.kind.resolved().into_owned()
        } else {
            kind
        };
        let Kind::Object(inner) = object else {
            return None;
        };
        fields = inner;
    }
    fields.retain(|field| !field.ty.is_rest);
    Some(fields)
}

/// All but the workflow itself, and those with mistakes too.
fn tools(analysis: &Analysis, cursor: &Cursor) -> Vec<Candidate> {
    let mut all: Vec<_> = analysis.found.names.places().into_keys().collect();
    all.sort();
    let own = cursor.root.get("name").and_then(Node::as_text);
    all.retain(|name| own.is_none_or(|own| own.as_str() != name));
    all.iter().map(|name| names::tool(analysis, name)).collect()
}

fn built_in(name: &str) -> Option<Candidate> {
    let mut lines = String::new();
    for input in Interface::built_in(name)?.inputs? {
        lines += &format!("- `{}`: {}\n", input.name, input.ty.description);
    }
    Some(
        Candidate::new(name, Sort::Tool)
            .detail("built in")
            .documented(lines.trim_end()),
    )
}

fn node_names(root: &Node) -> impl Iterator<Item = &Text> {
    let nodes = root
        .get("nodes")
        .and_then(Node::as_list)
        .unwrap_or_default();
    nodes.iter().filter_map(|node| node.get("name")?.as_text())
}

/// Checks the workflow with a probe at the cursor, so that the types are those that a build infers.
fn in_template(analysis: &Analysis, cursor: &Cursor) -> Option<Offer> {
    let (before, after) = cursor.sides();
    let word = Word::identifier(before, after);
    let probed = |template: &str, offset| {
        let span = cursor.text().span();
        let root = with_scalar(&cursor.root, &Text::at(template, span));
        let mut draft = workflow::read_root(&root, &mut Report::default())?;
        draft.probe = Some(Box::new(Probe::new(span, offset)));
        with_catalog(&analysis.scope, &analysis.found, |catalog| {
            workflow::check(&draft, catalog, &mut Report::default())
        });
        draft.probe
    };

    let mut candidates = Vec::new();
    if let Some(template) = finished(before, after) {
        let is_member = before[..before.len() - word.before.len()].ends_with('.');
        for field in probed(&template, before.len())?
            .choices
            .get()
            .into_iter()
            .flatten()
        {
            let node =
                node_names(&cursor.root).find(|name| !is_member && name.as_str() == field.name);
            let sort = if is_member {
                Sort::Field
            } else {
                Sort::Variable
            };
            candidates.push(Candidate::of_field(field, sort).defined(node.map(Text::span)));
        }
    }
    // As it is written, the expression also knows what may be null on the way to it.
    let probe = probed(
        &format!("{before}{after}"),
        before.len() - word.before.len(),
    )?;
    let written = probe
        .expression
        .get()
        .map(|ty| Candidate::of_type("", ty, Sort::Variable));
    if let Some(written) = &written
        && let Some(same) = candidates
            .iter_mut()
            .find(|candidate| candidate.name == word.whole())
    {
        same.detail.clone_from(&written.detail);
    }
    Some(Offer {
        word,
        candidates,
        otherwise: written,
    })
}

/// The template with the marker. One that does not parse is cut off there, and closed.
fn finished(before: &str, after: &str) -> Option<String> {
    let whole = format!("{before}{MARKER}{after}");
    let cut = BLOCK_ENDINGS.iter().flat_map(|blocks| {
        EXPRESSION_ENDINGS
            .iter()
            .map(move |expression| format!("{before}{MARKER}{expression}{blocks}"))
    });
    std::iter::once(whole)
        .chain(cut)
        .find(|template| is_template(template))
}

/// The tree with `text` in place of the scalar that has the marker.
fn with_scalar(node: &Node, text: &Text) -> Node {
    let content = match &node.content {
        Content::String(old) if old.contains(MARKER) => Content::String(text.clone()),
        Content::List(items) => {
            Content::List(items.iter().map(|item| with_scalar(item, text)).collect())
        }
        Content::Map(entries) => {
            let entry = |Entry { key, value }: &Entry| Entry {
                key: key.clone(),
                value: with_scalar(value, text),
            };
            Content::Map(entries.iter().map(entry).collect())
        }
        other => other.clone(),
    };
    Node {
        span: node.span.clone(),
        content,
    }
}
