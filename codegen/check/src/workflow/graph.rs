//! Checks a whole draft: its nodes' names and types, their inputs, the edges and the outputs.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use toolwright_plan::workflow::deferred::{Deferred, Requirement};
use toolwright_plan::workflow::typing::{has_result_alias, listed};
use toolwright_plan::workflow::{BUILT_IN, Expression, Graph, Interface, Step};
use toolwright_plan::{Field, Kind, Type};

use super::nulls::{self, NonNullInput};
use super::scope::{Namespace, ValueScope};
use super::{NodeCatalog, NodeDraft, WorkflowDraft, WrittenValue, order};
use crate::{Diagnostic, Report};

/// What a name in an expression already means.
const RESERVED: [&str; 12] = [
    "input", "item", "loop", "self", "not", "true", "false", "none", "null", "True", "False",
    "None",
];

/// The graph of a workflow that is compiled in the program. It is `None` if `draft` has mistakes,
/// which are all reported.
pub fn check(
    draft: &WorkflowDraft,
    catalog: &dyn NodeCatalog,
    report: &mut Report,
) -> Option<Graph> {
    check_deferring(draft, catalog, report, &mut Deferred::default())
}

/// Checks as [`check`] does, and notes in `deferred` what depends on functions whose signatures `catalog` lacks.
pub(super) fn check_deferring(
    draft: &WorkflowDraft,
    catalog: &dyn NodeCatalog,
    report: &mut Report,
    deferred: &mut Deferred,
) -> Option<Graph> {
    let faults = report.faults();
    if let Some(node) = draft.nodes.get(catalog.node_limit()) {
        let (count, limit) = (draft.nodes.len(), catalog.node_limit());
        let fault = Diagnostic::error(format!(
            "the workflow has {count} nodes, more than the limit of {limit}"
        ));
        report.push(match node.name.span() {
            Some(span) => fault.at(&span),
            None => fault,
        });
        return None;
    }
    let found: Vec<_> = (0..)
        .zip(&draft.nodes)
        .map(|(index, node)| interface(index, node, catalog))
        .collect();
    let opaque = Interface::opaque();
    let interfaces: Vec<_> = found
        .iter()
        .map(|found| found.as_ref().unwrap_or(&opaque))
        .collect();
    let names = names(draft, &interfaces);
    let mut check = GraphCheck {
        draft,
        catalog,
        names: &names,
        interfaces: &interfaces,
        report,
        deferred,
        unset: BTreeMap::new(),
        needed: Vec::new(),
    };
    let mut is_doubtful = vec![false; found.len()];
    let mut steps = Vec::with_capacity(found.len());
    for (index, found) in found.iter().enumerate() {
        let faults = check.report.faults();
        steps.push(check.step(index, found.is_some()));
        is_doubtful[index] = check.report.faults() > faults;
    }
    check.edges(&mut steps, &mut is_doubtful);
    let order = order::sort(&mut steps);
    for cycle in order::cycles(&steps, &order) {
        check.cycle(&cycle);
    }
    check.fill_left_out(&mut steps, &order, &is_doubtful);
    check.models(&steps, &is_doubtful);
    check.heeded_approvals(&steps, &order, &is_doubtful);
    check.durability(&steps);
    let skippable = nulls::skippable(&steps, &order);
    for needed in std::mem::take(&mut check.needed) {
        if let Some(warning) = needed.warning(&steps, &skippable) {
            check.scope(Some(needed.step)).push(warning, needed.at);
        }
    }
    let outputs = check.outputs(&skippable);
    for (step, (_, result)) in steps.iter_mut().zip(names.results) {
        step.result = result;
    }
    (report.faults() == faults).then(|| Graph {
        name: draft.name.to_string(),
        description: draft.description.clone(),
        tags: draft.tags.clone(),
        read_only: interfaces.iter().all(|interface| interface.read_only),
        scopes: BTreeSet::from_iter(interfaces.iter().flat_map(|one| one.scopes.clone()))
            .into_iter()
            .collect(),
        is_durable: draft.is_durable,
        needs_credential: interfaces.iter().any(|one| one.needs_credential),
        waits: interfaces.iter().any(|one| one.is_wait || one.waits_inside)
            || steps.iter().any(|step| step.repeat.is_some()),
        timeout: draft.timeout,
        inputs: draft.inputs.clone(),
        steps,
        order,
        outputs,
    })
}

/// The node's type. A `TOOL` that names its tool with a constant has that tool's arguments and result.
pub(crate) fn interface(
    index: usize,
    node: &NodeDraft,
    catalog: &dyn NodeCatalog,
) -> Option<Interface> {
    let interface = catalog.node(index, &node.type_name)?;
    match called(node, &interface).and_then(|name| catalog.tool(name)) {
        Some(tool) => Some(interface.calling(tool)),
        None => Some(interface),
    }
}

/// The tool that a `TOOL` node names with a constant.
fn called<'a>(node: &'a NodeDraft, interface: &Interface) -> Option<&'a str> {
    node.input("action")
        .filter(|_| interface.calls_by_name)
        .and_then(WrittenValue::as_str)
}

/// For a `TOOL` node whose tool is not known yet. A null in place of what is absent could clear a field.
fn leave_out_absent_params(inputs: &mut [(String, Expression)]) {
    let params = inputs.iter_mut().find(|(name, _)| name == "params");
    let Some((_, Expression::Object(members))) = params else {
        return;
    };
    for (_, member) in members {
        if let Expression::Path(root, keys) = member {
            *member = Expression::IfPresent(*root, std::mem::take(keys));
        }
    }
}

fn names<'a>(draft: &'a WorkflowDraft, interfaces: &[&Interface]) -> Namespace<'a> {
    let mut names = Namespace {
        input: Kind::Object(draft.inputs.clone()).into(),
        steps: HashMap::new(),
        results: Vec::new(),
        has_alias: Vec::new(),
        continues: Vec::new(),
        awaits_signature: Vec::new(),
        is_durable: draft.is_durable,
        probe: draft.probe.as_deref(),
    };
    for (index, (node, interface)) in draft.nodes.iter().zip(interfaces).enumerate() {
        let (has_for_each, continues) = (node.for_each.is_some(), node.policy.continues);
        names.steps.entry(&node.name).or_insert(index);
        let result = interface.step_result(has_for_each, continues);
        names
            .has_alias
            .push(has_result_alias(&result, has_for_each));
        names.results.push((&node.name, result));
        names.continues.push(continues);
        names.awaits_signature.push(interface.awaits_signature());
    }
    names
}

/// The check of one workflow.
pub(super) struct GraphCheck<'a, 'r> {
    pub draft: &'a WorkflowDraft,
    pub catalog: &'a dyn NodeCatalog,
    pub names: &'a Namespace<'a>,
    pub interfaces: &'a [&'a Interface],
    report: &'r mut Report,
    pub deferred: &'r mut Deferred,
    /// By name, the inputs that steps leave out.
    pub unset: BTreeMap<&'a str, Vec<(usize, &'a Field)>>,
    pub needed: Vec<NonNullInput>,
}

impl<'a> GraphCheck<'a, '_> {
    pub fn scope(&mut self, step: Option<usize>) -> ValueScope<'a, '_> {
        ValueScope::new(self.names, step, self.report, self.deferred)
    }

    fn step(&mut self, index: usize, has_type: bool) -> Step {
        let (node, interface, catalog) = (
            &self.draft.nodes[index],
            self.interfaces[index],
            self.catalog,
        );
        self.name(index);
        let mut scope = self.scope(Some(index));
        let faults = scope.report.faults();
        let is_reported = node.broken && node.type_name.is_empty();
        if !has_type && !is_reported {
            let mut fault = Diagnostic::error(format!("unknown node type `{}`", node.type_name));
            if scope.suggests() {
                let others = [catalog.tool_names(), catalog.node_names()].concat();
                let all = || {
                    BUILT_IN
                        .into_iter()
                        .chain(others.iter().map(String::as_str))
                };
                let native = if catalog.is_complete() {
                    ""
                } else {
                    "; a Rust node needs a `native` entry"
                };
                fault = fault
                    .help(listed("type", all()) + native)
                    .suggest(&node.type_name, all());
            }
            scope.push(fault, node.type_name.span());
        }
        let calls = called(node, interface);
        if let Some(name) =
            calls.filter(|name| catalog.is_complete() && catalog.tool(name).is_none())
        {
            let tools = if scope.suggests() {
                catalog.tool_names()
            } else {
                Vec::new()
            };
            let fault = Diagnostic::error(format!("there is no tool `{name}`"));
            scope.push(
                fault.suggest(name, tools.iter().map(String::as_str)),
                node.input("action").and_then(WrittenValue::span),
            );
        }
        let when = node
            .when
            .as_ref()
            .map(|when| condition(when, "`when`", &mut scope));
        let for_each = node.for_each.as_ref().map(|list| {
            let (list, known) = scope.value(list, &Kind::array(Kind::Any).into(), "`for_each`");
            scope.item = Some(known.item());
            list
        });
        let (mut inputs, unset) = match &interface.inputs {
            Some(fields) => scope.members(
                &node.inputs,
                fields,
                &format!("`{}`", node.type_name),
                "input",
            ),
            None => {
                let each = node.inputs.iter().map(|(key, value)| {
                    (key.to_string(), scope.value(value, &Type::default(), "").0)
                });
                (each.collect(), Vec::new())
            }
        };
        if interface.calls_by_name && called(node, interface).is_none() {
            leave_out_absent_params(&mut inputs);
        }
        if interface.asks_person {
            scope.approval_scopes(node, &inputs);
        }
        let repeat = node.repeat.as_ref().map(|repeat| scope.repeat(repeat));
        let is_written = node.name.span().is_some();
        if interface.awaits_signature() && is_written && scope.report.faults() == faults {
            scope.defer_step(index, node);
        }
        let ValueScope {
            reads: predecessors,
            needed,
            ..
        } = scope;
        self.needed.extend(needed);
        // A workflow's input that happens to be called `scopes` must not decide who may approve.
        let is_filled =
            |field: &&Field| !(node.broken || (interface.asks_person && field.optional));
        for field in unset.into_iter().filter(is_filled) {
            self.unset
                .entry(&field.name)
                .or_default()
                .push((index, field));
        }
        Step {
            name: (*node.name).into(),
            type_name: (*node.type_name).into(),
            inputs,
            result: Type::default(),
            when,
            for_each,
            repeat,
            is_output: node.output.unwrap_or(interface.is_output),
            read_only: interface.read_only,
            policy: node.policy.clone(),
            calls: calls.map(str::to_owned),
            predecessors,
            successors: Vec::new(),
        }
    }

    fn name(&mut self, index: usize) {
        let (node, nodes) = (&self.draft.nodes[index], &self.draft.nodes);
        let (name, first) = (&node.name, self.names.steps[&*node.name]);
        let fault = if name.is_empty() && node.broken {
            return;
        } else if name.trim().is_empty()
            || name.len() > 128
            || name.contains(|c: char| c.is_control() || ".[]".contains(c))
        {
            Diagnostic::error(
                "a node's name must be 1 to 128 bytes of text, with no `.`, `[` or `]`",
            )
        } else if RESERVED.contains(&&**name) {
            Diagnostic::error(format!("a node cannot be named `{name}`"))
                .help("expressions use that word; rename it")
        } else if first != index {
            let fault = Diagnostic::error(format!("two nodes are named `{name}`"))
                .help("rename one of them");
            match nodes[first].name.span() {
                Some(span) => fault.also(&span, "the first one"),
                None => fault,
            }
        } else {
            return;
        };
        self.scope(None).push(fault, name.span());
    }

    fn edges(&mut self, steps: &mut [Step], is_doubtful: &mut [bool]) {
        let names = self.names;
        for (from, to) in &self.draft.edges {
            let ends = [from, to].map(|end| {
                let (found, mut scope) = (names.steps.get(&**end).copied(), self.scope(None));
                if found.is_none() {
                    let all = names
                        .results
                        .iter()
                        .map(|(name, _)| *name)
                        .take(if scope.suggests() { usize::MAX } else { 0 });
                    let fault = Diagnostic::error(format!(
                        "an edge names `{end}`, but there is no such node"
                    ));
                    scope.push(fault.suggest(end, all), end.span());
                }
                found
            });
            match ends {
                [Some(from), Some(to)] => steps[to].predecessors.push(from),
                [None, Some(to)] => is_doubtful[to] = true,
                _ => {}
            }
        }
    }

    fn cycle(&mut self, cycle: &[usize]) {
        let nodes = &self.draft.nodes;
        let first = &nodes[cycle[0]].name;
        let shown: Vec<_> = cycle
            .iter()
            .take(12)
            .map(|&step| &*nodes[step].name)
            .collect();
        let more = if cycle.len() > shown.len() {
            " -> .."
        } else {
            ""
        };
        let fault = Diagnostic::error(format!(
            "the nodes form a cycle: `{}`{more} -> `{first}`",
            shown.join("` -> `")
        ));
        let fault =
            fault.help("a node waits for each that it refers to, so remove a reference or an edge");
        self.scope(None).push(fault, first.span());
    }

    fn outputs(&mut self, skippable: &[bool]) -> Vec<(Field, Expression)> {
        let mut scope = ValueScope::new(self.names, None, self.report, self.deferred);
        scope.skippable = skippable;
        let outputs = self.draft.outputs.iter().map(|(name, given)| {
            let (expression, known) =
                scope.value(given, &Type::default(), &format!("the output `{name}`"));
            (Field::new(&**name, known.into_output_type()), expression)
        });
        outputs.collect()
    }
}

/// Checks the condition under the key `what`. Text is true whatever it says, so a condition that is text is a mistake.
pub(super) fn condition(
    given: &WrittenValue,
    what: &str,
    scope: &mut ValueScope<'_, '_>,
) -> Expression {
    let faults = scope.report.faults();
    let (expression, known) = match given {
        WrittenValue::Template(text) => scope.template(text, &Kind::Boolean),
        _ => scope.value(given, &Type::default(), what),
    };
    if let Some(fault) = known.wraps(what) {
        scope.push(fault, given.span());
    }
    scope.expect(&known, given.span(), || Requirement::Unwrapped {
        what: what.to_owned(),
    });
    let is_condition = match &expression {
        Expression::Constant(value) => value.is_boolean(),
        Expression::Template(template) => template.keeps_type,
        other => matches!(other, Expression::Path(..)),
    };
    if !is_condition && scope.report.faults() == faults {
        let fault = Diagnostic::error(format!(
            "{what} must be one expression, or `true` or `false`"
        ));
        scope.push(
            fault.help("put all of it inside `{{ }}`, as in `\"{{ orders.rows | length > 0 }}\"`"),
            given.span(),
        );
    }
    expression
}
