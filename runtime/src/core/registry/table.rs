//! A registry's tools, in their order and by name.

use std::sync::Arc;

use foldhash::HashMap;

use crate::Tool;
use crate::core::entries::Wrapped;

#[derive(Default)]
pub(super) struct ToolTable {
    in_order: Vec<Tool>,
    by_name: HashMap<String, usize>,
}

impl ToolTable {
    pub fn of(in_order: Vec<Tool>) -> Self {
        let by_name = in_order
            .iter()
            .enumerate()
            .map(|(index, tool)| (tool.name().to_owned(), index))
            .collect();
        Self { in_order, by_name }
    }

    pub fn in_order(&self) -> &[Tool] {
        &self.in_order
    }

    pub fn get(&self, name: &str) -> Option<&Tool> {
        let index = *self.by_name.get(name)?;
        Some(&self.in_order[index])
    }

    pub fn remove(&mut self, name: &str) -> Option<Tool> {
        let removed = self.by_name.remove(name)?;
        for index in self.by_name.values_mut() {
            if *index > removed {
                *index -= 1;
            }
        }
        Some(self.in_order.remove(removed))
    }

    /// Adds tools, each in the place of any that has its name.
    ///
    /// A tool that a `native` entry wraps is left out, whichever of the two was added first.
    pub fn add(&mut self, more: Vec<Tool>) {
        let wrapped = Wrapped::by(self.in_order.iter().chain(&more));
        for tool in more.into_iter().filter(|tool| !wrapped.contains(tool)) {
            let Some(&index) = self.by_name.get(tool.name()) else {
                self.by_name
                    .insert(tool.name().to_owned(), self.in_order.len());
                self.in_order.push(tool);
                continue;
            };
            let earlier = &mut self.in_order[index];
            if !Arc::ptr_eq(&earlier.0, &tool.0) && !wrapped.contains(earlier) {
                tracing::warn!(
                    "the tool `{}` was already registered, and is replaced",
                    tool.name()
                );
            }
            *earlier = tool;
        }
        if self.in_order.iter().any(|tool| wrapped.contains(tool)) {
            self.in_order.retain(|tool| !wrapped.contains(tool));
            *self = Self::of(std::mem::take(&mut self.in_order));
        }
    }
}
