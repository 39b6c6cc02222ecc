//! The names that a value can use where it stands, and the errors for those that it cannot.

use std::collections::HashMap;
use std::sync::LazyLock;

use toolwright_plan::workflow::Root;
use toolwright_plan::workflow::deferred::{Deferred, ResultPath};
use toolwright_plan::workflow::durable::read_fault;
use toolwright_plan::workflow::typing::listed;
use toolwright_plan::{Field, Kind, Type};

use super::known::KnownType;
use super::nulls::NonNullInput;
use super::operands::diagnostic;
use super::probe::Probe;
use crate::{Diagnostic, Level, Report, Span};

/// Finding a suggestion takes time for each name, so mistakes past this many get none.
const FAULTS_WITH_SUGGESTIONS: usize = 100;

/// The type of `loop`, which has the names that it has in a Jinja loop.
pub(super) static LOOP: LazyLock<Type> = LazyLock::new(|| {
    Kind::Object(vec![
        Field::new("index0", Kind::I64),
        Field::new("index", Kind::I64),
        Field::new("length", Kind::I64),
        Field::new("first", Kind::Boolean),
        Field::new("last", Kind::Boolean),
    ])
    .into()
});

/// What expressions can name.
pub(super) struct Namespace<'a> {
    pub input: Type,
    pub steps: HashMap<&'a str, usize>,
    /// Each step's name and the type of its value.
    pub results: Vec<(&'a str, Type)>,
    /// Whether `result` is another name for the whole value of the step.
    pub has_alias: Vec<bool>,
    /// Whether the run goes on when the step fails.
    pub continues: Vec<bool>,
    /// Whether the step's value comes from a Rust function whose signature cannot be seen.
    pub awaits_signature: Vec<bool>,
    pub is_durable: bool,
    pub probe: Option<&'a Probe>,
}

/// The place of a value: one node, or the workflow's outputs.
pub(super) struct ValueScope<'a, 'r> {
    pub names: &'a Namespace<'a>,
    pub report: &'r mut Report,
    pub deferred: &'r mut Deferred,
    pub step: Option<usize>,
    pub item: Option<KnownType<'a>>,
    /// Whether it is the node's `until`. Its own name is then its latest result, or under `for_each` that of one item.
    pub is_in_until: bool,
    /// Which steps may be skipped; empty where that does not matter.
    pub skippable: &'a [bool],
    /// The steps that were referred to.
    pub reads: Vec<usize>,
    /// The values for inputs that take no null.
    pub needed: Vec<NonNullInput>,
    /// Whether the value that is being checked has an `or`, an `else` or a `default`.
    pub has_fallback: bool,
}

impl<'a, 'r> ValueScope<'a, 'r> {
    pub fn new(
        names: &'a Namespace<'a>,
        step: Option<usize>,
        report: &'r mut Report,
        deferred: &'r mut Deferred,
    ) -> Self {
        Self {
            names,
            report,
            deferred,
            step,
            item: None,
            is_in_until: false,
            skippable: &[],
            reads: Vec::new(),
            needed: Vec::new(),
            has_fallback: false,
        }
    }

    /// Reports a fault at its place or, in a workflow that has no text, under its node's name.
    pub fn push(&mut self, fault: Diagnostic, at: Option<Span>) {
        self.report.push(match (at, self.step) {
            (Some(span), _) => fault.at(&span),
            (None, Some(step)) => {
                let new = if fault.level() == Level::Warning {
                    Diagnostic::warning
                } else {
                    Diagnostic::error
                };
                new(format!(
                    "node `{}`: {}",
                    self.names.results[step].0,
                    fault.message()
                ))
                .maybe_help(fault.help_text().map(str::to_owned))
            }
            (None, None) => fault,
        });
    }

    pub fn suggests(&self) -> bool {
        self.report.faults() < FAULTS_WITH_SUGGESTIONS
    }

    pub fn find(&self, name: &str) -> Option<Root> {
        match name {
            "input" => Some(Root::Input),
            "item" => self.item.as_ref().map(|_| Root::Item),
            "loop" => self.item.as_ref().map(|_| Root::Loop),
            _ => self.names.steps.get(name).map(|&step| Root::Step(step)),
        }
    }

    /// Whether the name means something other than the node that is being checked.
    pub fn is_other(&self, name: &str) -> bool {
        self.find(name)
            .is_some_and(|root| Some(root) != self.step.map(Root::Step))
    }

    pub fn is_alias(&self, root: Option<Root>, key: &str) -> bool {
        key == "result" && matches!(root, Some(Root::Step(step)) if self.names.has_alias[step])
    }

    /// What a name stands for. Reading a node makes this one wait for it.
    pub fn root(
        &mut self,
        name: &str,
        at: impl FnOnce() -> Option<Span>,
    ) -> Option<(Root, KnownType<'a>)> {
        let Some(root) = self.find(name) else {
            let fault = self.unknown(name);
            self.push(fault, at());
            return None;
        };
        let known = match root {
            Root::Input => KnownType::from(&self.names.input),
            Root::Item => self.item.clone()?,
            Root::Loop => KnownType::from(&*LOOP),
            Root::Failure(_) => KnownType::any(),
            Root::Step(step) => {
                self.reads.push(step);
                let mut known = KnownType::from(&self.names.results[step].1);
                if self.names.awaits_signature[step] {
                    known.origin = Some(ResultPath {
                        step,
                        segments: Vec::new(),
                    });
                }
                if self.is_in_until && self.item.is_some() && self.step == Some(step) {
                    known = known.item();
                }
                known.or_null(self.skippable.get(step) == Some(&true))
            }
        };
        Some((root, known))
    }

    fn unknown(&self, name: &str) -> Diagnostic {
        let fault = Diagnostic::error(format!("there is no node `{name}`"));
        let steps = || self.names.results.iter().map(|(name, _)| *name);
        let is_cut = |other: &&str| {
            other
                .strip_prefix(name)
                .is_some_and(|rest| rest.starts_with(['-', ' ']))
        };
        if name == "item" || name == "loop" {
            Diagnostic::error(format!("there is no `{name}` here"))
                .help("only the `inputs` of a node with `for_each` have one")
        } else if !self.suggests() {
            fault
        } else if KnownType::from(&self.names.input)
            .member(name, "", "")
            .is_ok()
        {
            fault.help(format!("did you mean `input.{name}`?"))
        } else if let Some(other) = steps().find(is_cut) {
            fault.help(format!(
                "an expression cannot name `{other}`; rename it with `_`"
            ))
        } else {
            fault
                .help(listed("node", steps()))
                .suggest(name, steps().chain(["input"]))
        }
    }

    /// The part `key` of `known`. A message calls `known` by the name `owner`. `root` is given where
    /// `known` is all of the workflow's input or of a step's value.
    pub fn member(
        &self,
        known: &KnownType<'a>,
        root: Option<Root>,
        owner: &str,
        key: &str,
    ) -> Result<KnownType<'a>, Diagnostic> {
        let part = match root {
            Some(Root::Input) => {
                return known.member(key, owner, "input").map_err(|fault| {
                    let help = fault
                        .help_text()
                        .filter(|help| help.starts_with("did"))
                        .map(str::to_owned);
                    Diagnostic::error(format!("the workflow has no input `{key}`"))
                        .help(format!("declare it under `inputs`, as in `{key}: string`"))
                        .maybe_help(help)
                });
            }
            Some(Root::Step(_)) => known.member(key, owner, "output")?,
            _ => known.member(key, owner, "field")?,
        };
        // The program judges a part of a function's result, once it knows the type.
        if self.names.is_durable
            && part.origin.is_none()
            && let Some(fault) = read_fault(key, &part.kind)
        {
            return Err(diagnostic(fault));
        }
        Ok(part)
    }
}
