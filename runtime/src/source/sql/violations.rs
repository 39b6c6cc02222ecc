//! Finds the code that a tool's `violations` have for an error.

use std::sync::{Arc, Mutex, PoisonError};

use toolwright_plan::ViolationCode;

use crate::{Error, Tool};

/// The code for the constraint that `error` names, if `violations` have exactly one.
pub(super) fn code_for<'a>(violations: &'a [ViolationCode], error: &Error) -> Option<&'a str> {
    let (broken, step) = (error.facts().broken.as_ref()?, error.facts().step);
    let mut found = violations.iter().filter(|own| own.is_for(broken, step));
    let first = found.next()?;
    found
        .all(|own| own.code == first.code)
        .then_some(&first.code)
}

/// The `violations` of the tools that a flow has called, each with the tool's own name.
/// A deferred constraint fails at the flow's commit, when those calls have returned.
#[derive(Default)]
pub(super) struct CommitCodes(Mutex<Vec<(String, Arc<[ViolationCode]>)>>);

impl CommitCodes {
    pub fn add(&self, tool: &Tool, violations: &Arc<[ViolationCode]>) {
        if violations.is_empty() {
            return;
        }
        let mut called = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !called
            .iter()
            .any(|(_, known)| Arc::ptr_eq(known, violations))
        {
            called.push((tool.0.own_name.clone(), violations.clone()));
        }
    }

    /// Gives the error of the commit its code, unless the tools disagree on that.
    pub fn apply(&self, error: Error) -> Error {
        let called = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut agreed, mut tools) = (None, Vec::new());
        for (tool, violations) in called.iter() {
            let Some(code) = code_for(violations, &error) else {
                continue;
            };
            if *agreed.get_or_insert(code) != code {
                return error;
            }
            tools.push(tool.as_str());
        }
        match agreed {
            Some(code) => error.with_code(code).with_code_owners(&tools),
            None => error,
        }
    }
}
