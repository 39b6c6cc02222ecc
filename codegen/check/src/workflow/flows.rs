//! Checks the documents that tools.yaml names under `flows`, and adds them to the bundle as tools.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use toolwright_plan::workflow::deferred::Deferred;
use toolwright_plan::workflow::{Interface, NODES, SavedWorkflow};
use toolwright_plan::{Action, Tool, names};

use super::graph::check_deferring;
use super::{NodeCatalog, Word, WorkflowDraft, own_types, read};
use crate::engine::Mode;
use crate::input::Format;
use crate::input::files::CONFIG_BYTES;
use crate::input::tree::{EXTENSIONS, Text};
use crate::resources::ResourceEntries;
use crate::tools::refused::pairs_in;
use crate::tools::{Found, Scope};
use crate::{Diagnostic, Source};

/// A document under `flows` that has been read.
struct FlowDocument {
    source: Arc<Source>,
    draft: WorkflowDraft,
    name: Text,
    /// Whether reading it found no mistake.
    is_readable: bool,
}

impl FlowDocument {
    /// Each name under which it may use a tool, and where.
    fn uses(&self) -> impl Iterator<Item = (&str, &Word)> {
        self.draft.nodes.iter().map(|node| {
            let action = node
                .input("action")
                .filter(|_| *node.type_name == *"TOOL")
                .and_then(|given| given.as_str());
            (action.unwrap_or(&node.type_name), &node.type_name)
        })
    }
}

/// The tools of the bundle so far. A name that has no index belongs to a tool with mistakes, which
/// were reported already.
pub(crate) struct Siblings<'a> {
    pub tools: &'a [Tool],
    pub by_name: &'a HashMap<String, Option<usize>>,
    pub resources: &'a ResourceEntries,
}

/// The `by_name` of [`Siblings`], for the tools so far.
pub(crate) fn tools_by_name(found: &Found) -> HashMap<String, Option<usize>> {
    let refused = found.refused.tools.iter().map(|name| (name.clone(), None));
    let passed = (0..)
        .zip(&found.tools)
        .map(|(index, tool)| (tool.signature.name.clone(), Some(index)));
    refused.chain(passed).collect()
}

impl NodeCatalog for Siblings<'_> {
    fn node(&self, _: usize, type_name: &str) -> Option<Interface> {
        self.tool(type_name)
            .or_else(|| Interface::built_in(type_name))
    }

    fn tool(&self, name: &str) -> Option<Interface> {
        match *self.by_name.get(name)? {
            Some(index) => Some(Interface::of(&self.tools[index])),
            None => Some(Interface::opaque()),
        }
    }

    fn tool_names(&self) -> Vec<String> {
        self.tools
            .iter()
            .map(|tool| tool.signature.name.clone())
            .collect()
    }

    fn node_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn chat_models(&self) -> Vec<String> {
        let stores = || self.resources.vectorstores.values().flatten();
        let models = self.resources.models.iter();
        let chats = models.filter(|(name, model)| {
            model
                .as_ref()
                .is_none_or(|model| model.chats(name, stores()))
        });
        chats.map(|(name, _)| name.clone()).collect()
    }

    fn is_complete(&self) -> bool {
        false
    }

    fn node_limit(&self) -> usize {
        NODES
    }
}

/// Adds each flow to the tools, after the flows that it uses.
pub(crate) fn add(scope: &mut Scope, found: &mut Found) {
    let mut flows = read_all(scope, found);
    if flows.is_empty() {
        return;
    }
    let mut by_name = tools_by_name(found);
    let mut pending: HashSet<_> = flows.iter().map(|flow| flow.name.to_string()).collect();
    pending.retain(|name| !by_name.contains_key(name));
    while !flows.is_empty() {
        let is_ready = |flow: &FlowDocument| flow.uses().all(|(name, _)| !pending.contains(name));
        let (ready, waiting): (Vec<_>, Vec<_>) = flows.into_iter().partition(is_ready);
        flows = waiting;
        if ready.is_empty() {
            let name = report_loop(&flows, &pending, scope);
            pending.remove(&name);
            by_name.insert(name, None);
        }
        for flow in ready {
            let tool = tool_of(&flow, &by_name, scope, found);
            pending.remove(flow.name.as_str());
            by_name
                .entry(flow.name.to_string())
                .or_insert(tool.is_some().then_some(found.tools.len()));
            match tool {
                Some(tool) => found.tools.push(tool),
                None => found.refused.tools.push(flow.name.to_string()),
            }
        }
    }
}

fn read_all(scope: &mut Scope, found: &mut Found) -> Vec<FlowDocument> {
    let (mut flows, mut seen) = (Vec::new(), HashSet::new());
    for named in std::mem::take(&mut found.flows) {
        for path in scope.files.expand(
            &named.path(),
            &EXTENSIONS,
            Some(named.span()),
            &mut scope.report,
        ) {
            if !seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())) {
                continue;
            }
            let faults = scope.report.faults();
            let Some(source) =
                scope
                    .files
                    .read(&path, CONFIG_BYTES, Some(named.span()), &mut scope.report)
            else {
                continue;
            };
            scope
                .documents
                .push((Format::Workflow, Arc::clone(&source)));
            let Some(draft) = read(&source, &mut scope.report) else {
                // Later ones are the names of its nodes.
                let name = pairs_in(source.text()).find(|(key, _)| *key == "name");
                found
                    .refused
                    .tools
                    .extend(name.map(|(_, name)| name.to_owned()));
                continue;
            };
            let Word::Written(name) = draft.name.clone() else {
                let fault = Diagnostic::error("a workflow under `flows` needs `name`")
                    .at(&source.span(0..1));
                scope.report.push(fault.help(format!(
                    "add `name: {}`; it names the tool",
                    names::snake(&draft.name)
                )));
                found.refused.tools.push(names::snake(&draft.name));
                continue;
            };
            flows.push(FlowDocument {
                source,
                draft,
                name,
                is_readable: scope.report.faults() == faults,
            });
        }
    }
    flows
}

/// Reports a workflow that calls itself, and gives its name. There is one, since each of `flows` waits for another.
fn report_loop(flows: &[FlowDocument], pending: &HashSet<String>, scope: &mut Scope) -> String {
    let named = |name: &str| flows.iter().position(|flow| flow.name.as_str() == name);
    let next = |from: usize| {
        flows[from]
            .uses()
            .filter(|(name, _)| pending.contains(*name))
            .find_map(|(name, at)| Some((named(name)?, at)))
    };
    let (mut seen, mut here) = (HashSet::new(), 0);
    while seen.insert(here) {
        here = next(here).map_or(here, |(flow, _)| flow);
    }
    let name = &flows[here].name;
    let (through, at) = match next(here) {
        Some((other, at)) if other != here => {
            (format!(", through `{}`", flows[other].name), at.span())
        }
        other => (String::new(), other.and_then(|(_, at)| at.span())),
    };
    scope.report.error(
        at.as_ref().unwrap_or(name.span()),
        format!("the workflow `{name}` calls itself{through}"),
    );
    name.to_string()
}

/// The workflow as a tool, if it is sound, and so is each tool that it uses.
fn tool_of(
    flow: &FlowDocument,
    by_name: &HashMap<String, Option<usize>>,
    scope: &mut Scope,
    found: &mut Found,
) -> Option<Tool> {
    let faults = scope.report.faults();
    let mut deferred = Deferred::default();
    let siblings = Siblings {
        tools: &found.tools,
        by_name,
        resources: &scope.resources,
    };
    let graph = check_deferring(&flow.draft, &siblings, &mut scope.report, &mut deferred);
    let tool = graph.filter(|_| flow.is_readable).map(|graph| {
        let uses: BTreeSet<_> = flow
            .uses()
            .map(|(name, _)| name)
            .filter(|name| by_name.contains_key(*name))
            .collect();
        let mut signature = graph.signature();
        own_types::apply(&mut signature, &graph, &siblings);
        let workflow = SavedWorkflow {
            // The folder would put a path of the build's machine into the program.
            file: Path::new(flow.source.name())
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into(),
            uses: uses.into_iter().map(str::to_owned).collect(),
            output: graph.output(),
            graph,
            deferred,
        };
        Tool {
            signature,
            action: Action::Workflow(Box::new(workflow)),
        }
    });
    if matches!(scope.mode, Mode::Build) && tool.as_ref().is_some_and(is_too_deep) {
        let fault = format!(
            "the workflow `{}` has a value that is nested too deeply to be compiled in",
            flow.name
        );
        let help = "write the value as JSON text, and read it with `| fromjson`";
        scope
            .report
            .push(Diagnostic::error(fault).at(flow.name.span()).help(help));
    }
    match names::fault(&flow.name) {
        Some(fault) => scope.report.error(flow.name.span(), fault),
        None => found
            .names
            .take(&flow.name, tool.as_ref(), &mut scope.report),
    }
    let uses_refused = flow
        .uses()
        .any(|(name, _)| by_name.get(name) == Some(&None));
    tool.filter(|_| scope.report.faults() == faults && !uses_refused)
}

/// Whether the tool's JSON has more levels than the program's reader of the plan takes.
fn is_too_deep(tool: &Tool) -> bool {
    let json = serde_json::to_string(tool).unwrap_or_default();
    serde_json::from_str::<serde_json::Value>(&json).is_err()
}
