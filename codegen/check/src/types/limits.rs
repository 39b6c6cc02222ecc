//! `pattern`, `multipleOf`, `finite`, and the lengths of strings and arrays.

use toolwright_plan::Kind;
use toolwright_plan::judge::Pattern;

use super::Written;
use crate::input::tree::{Shape, Table};
use crate::{Diagnostic, Report};

pub const LENGTH: Shape = Shape::Count(0, u32::MAX as u64);

impl Written {
    pub(super) fn read_limits(&mut self, table: &Table<'_>, report: &mut Report) {
        for keys in [["minLength", "maxLength"], ["minItems", "maxItems"]] {
            let counts = keys.map(|key| table.count(key, report));
            if let [Some(least), Some(most)] = &counts
                && least.value > most.value
            {
                report.error(
                    &least.span,
                    format!("`{}` is above `{}`, so no value fits", keys[0], keys[1]),
                );
            }
            for (key, count) in keys
                .into_iter()
                .zip(counts)
                .filter_map(|(key, count)| Some((key, count?)))
            {
                self.partial
                    .keywords
                    .insert(key.to_owned(), count.value.into());
                self.limits_at
                    .extend(table.key_span(key).map(|at| (key, at.clone())));
            }
        }
        let Some(text) = table.text("pattern", report) else {
            return;
        };
        let pattern = Pattern::new(&text);
        if let Some(why) = pattern.fault() {
            let fault =
                Diagnostic::error(format!("`pattern` cannot be used: {why}")).at(text.span());
            return report
                .push(fault.help("write it with no look-around, back-reference or `\\p{..}`"));
        }
        self.partial.pattern = Some(pattern);
        self.limits_at
            .extend(table.key_span("pattern").map(|at| ("pattern", at.clone())));
    }

    pub(super) fn read_number_limits(&mut self, table: &Table<'_>, report: &mut Report) {
        self.partial.admits_non_finite = table
            .flag("finite", report)
            .is_some_and(|finite| !finite.value);
        let Some(node) = table.get("multipleOf") else {
            return;
        };
        let Some(step) = node.number("multipleOf", report) else {
            return;
        };
        if !step.as_f64().is_some_and(|step| step > 0.0) {
            let fault = Diagnostic::error("`multipleOf` must be above zero").at(&node.span);
            return report.push(fault.help("for cents, write `multipleOf: 0.01`"));
        }
        self.partial
            .keywords
            .insert("multipleOf".to_owned(), step.into());
        self.bounds_at = self
            .bounds_at
            .take()
            .or(table.key_span("multipleOf").cloned());
    }

    /// Reports each limit that a `kind` cannot have.
    pub(super) fn check_limits(&self, kind: &Kind, report: &mut Report) {
        for (key, at) in &self.limits_at {
            let (fits, sort) = if key.ends_with("Items") {
                (matches!(kind, Kind::Array(_)), "an array")
            } else {
                (
                    matches!(kind, Kind::String | Kind::Scalar),
                    "a plain string",
                )
            };
            if !fits {
                report.error(
                    at,
                    format!("`{key}` is for {sort}, but `{}` is {kind}", self.name),
                );
            }
        }
    }
}
