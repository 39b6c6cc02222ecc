//! Failure as a part of the graph: a node's `timeout`, `retry` and `on_error`, and the expressions that ask about it.

use std::time::Duration;

use minijinja::machinery::ast::Expr;
use toolwright_plan::workflow::{Policy, Retry, Root, failure_variable};
use toolwright_plan::{Field, Kind, Type};

use super::inference::{TemplateCheck, range_of};
use super::known::KnownType;
use crate::input::tree::{Key, Node, Shape, Table};
use crate::{Diagnostic, Report};

const KINDS: &[&str] = &["unavailable", "timeout", "failed", "not_found", "denied"];

const RETRY: &[Key] = &[
    Key::required(
        "times",
        Shape::Count(0, Retry::MOST as u64),
        "How many attempts may follow the first.",
    ),
    Key::optional(
        "on",
        Shape::Texts,
        "The kinds of error to retry; `unavailable` and `timeout` by default.",
    ),
    Key::optional(
        "delay",
        Shape::Number,
        "The seconds of the first wait, which then doubles; 0.2 by default.",
    ),
];

pub(super) const KEYS: &[Key] = &[
    Key::optional(
        "timeout",
        Shape::Number,
        "The seconds that each attempt may take.",
    ),
    Key::optional(
        "retry",
        Shape::Table(&[RETRY]),
        "Tries the node again, with back-off.",
    ),
    Key::optional(
        "on_error",
        Shape::Keyword(&["fail", "continue"]),
        "With `continue`, a node that fails is null and the run goes on.",
    ),
];

pub(super) fn duration(table: &Table<'_>, key: &str, report: &mut Report) -> Option<Duration> {
    crate::tools::seconds(table, key, report).map(Duration::from_secs_f64)
}

pub(super) fn read(node: &Table<'_>, report: &mut Report) -> Policy {
    Policy {
        timeout: duration(node, "timeout", report),
        retry: node
            .get("retry")
            .and_then(|retry| read_retry(retry, report))
            .unwrap_or_default(),
        continues: node
            .keyword("on_error", report)
            .is_some_and(|word| word.value == "continue"),
    }
}

fn read_retry(node: &Node, report: &mut Report) -> Option<Retry> {
    if node.as_map().is_none() {
        report.push(
            node.mismatch("retry", "a mapping")
                .help("write `retry: {times: 3}`"),
        );
        return None;
    }
    let (table, usual) = (node.table("`retry`", &[RETRY], report)?, Retry::default());
    let mut on = Vec::new();
    for kind in table.texts("on", report) {
        match KINDS.iter().find(|known| kind.eq_ignore_ascii_case(known)) {
            Some(known) => on.push((*known).to_owned()),
            None => report.push(
                Diagnostic::error(format!("`{kind}` is no kind of error that can be retried"))
                    .at(kind.span())
                    .help(format!("the kinds are `{}`", KINDS.join("`, `")))
                    .suggest(&kind, KINDS.iter().copied()),
            ),
        }
    }
    Some(Retry {
        times: table.count("times", report)?.value as u32,
        on: if table.get("on").is_some() {
            on
        } else {
            usual.on
        },
        delay: duration(&table, "delay", report).unwrap_or(usual.delay),
    })
}

/// What `node | error` has. `items` has the error of each item of a `for_each`, or null.
fn error_type() -> Kind {
    let mut fields = vec![
        Field::new("kind", Kind::String),
        Field::new("code", Type::from(Kind::String).nullable(true)),
        Field::new("message", Kind::String),
        Field::new("status", Type::from(Kind::I64).nullable(true)),
        Field::new("may_have_been_applied", Kind::Boolean),
    ];
    let item = Type::from(Kind::Object(fields.clone())).nullable(true);
    fields.push(Field::new("items", Kind::array(item)));
    Kind::Object(fields)
}

impl<'s, 'a> TemplateCheck<'s, 'a, '_> {
    /// The operand of `is failed` or `| error`. A failed node is null, so the name is made to stand for its error.
    pub fn failure_of(&mut self, operand: &Expr<'s>, what: &str) -> KnownType<'a> {
        let not_a_node = || Diagnostic::error(format!("`{what}` takes the name of a node"));
        let Expr::Var(var) = operand else {
            return self.fault(not_a_node(), range_of(operand));
        };
        let (place, text) = (self.place_of(var.id), self.text);
        self.note_names(&place);
        if self.local(var.id).is_some() {
            return self.fault(not_a_node(), place);
        }
        let root = self.scope.root(var.id, || text.span_of(place.clone()));
        if let Some((_, known)) = &root {
            self.note_expression(place.clone(), known);
        }
        match root {
            Some((Root::Step(step), _)) if self.scope.names.continues[step] => {
                self.roots.push(Root::Failure(step));
                self.renames.push((place, failure_variable(step)));
                KnownType::from(error_type()).or_null(true)
            }
            Some((Root::Step(_), _)) => {
                let fault = Diagnostic::error(format!(
                    "if `{}` fails the run ends, so this is never asked",
                    var.id
                ));
                self.fault(
                    fault.help(format!("give `{}` the key `on_error: continue`", var.id)),
                    place,
                )
            }
            Some(_) => self.fault(not_a_node(), place),
            None => KnownType::any(),
        }
    }
}
