//! Spans without the feature `otel`: none.

use super::{Operation, Parent};

pub(crate) struct Span;

pub(crate) struct Entered;

impl Span {
    pub fn is_recorded() -> bool {
        false
    }

    pub fn start(_: impl FnOnce() -> Operation) -> Self {
        Self
    }

    pub fn continuing(_: Parent<'_>, _: impl FnOnce() -> Operation) -> Self {
        Self
    }

    pub fn enter(&self) -> Entered {
        Entered
    }

    pub fn set_text(&self, _: &'static str, _: impl FnOnce() -> String) {}

    pub fn set_status_code(&mut self, _: u16) {}

    pub fn set_tokens(&self, _: u64, _: u64) {}

    pub fn headers(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    pub fn end(&mut self, _: Option<&str>) {}
}
