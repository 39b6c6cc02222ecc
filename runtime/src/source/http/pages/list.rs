//! The items so far, and when to stop asking for more.

use std::collections::HashSet;

use serde_json::Value;
use toolwright_plan::{NextPage, Paginate};

use super::page::Page;
use crate::value::Datum;

pub(super) struct List<'a> {
    plan: &'a Paginate,
    most_bytes: usize,
    items: Vec<Datum>,
    /// Those of the last reply.
    headers: Option<Datum>,
    is_truncated: bool,
    pages: usize,
    bytes: usize,
    /// The keys of each page's items, and of all of them in their order.
    seen_pages: HashSet<Vec<u64>>,
    seen_keys: Vec<u64>,
    /// The links or cursors that were followed.
    followed: HashSet<Value>,
}

impl<'a> List<'a> {
    pub fn new(plan: &'a Paginate, most_bytes: usize) -> Self {
        Self {
            plan,
            most_bytes,
            items: Vec::new(),
            headers: None,
            is_truncated: false,
            pages: 0,
            bytes: 0,
            seen_pages: HashSet::new(),
            seen_keys: Vec::new(),
            followed: HashSet::new(),
        }
    }

    /// Takes the items of `page`. Returns whether to ask for the page after it.
    pub fn take(&mut self, page: &mut Page) -> bool {
        self.headers = page.headers.take().or(self.headers.take());
        self.pages += 1;
        self.bytes += page.bytes;
        if self.repeats(page) || self.bytes > self.most_bytes {
            return self.cut();
        }
        self.items.append(&mut page.items);
        if self.items.len() > self.plan.max_items {
            self.items.truncate(self.plan.max_items);
            return self.cut();
        }

        let is_counted = self.plan.is_counted();
        let leads_nowhere = if is_counted {
            page.sent.is_empty()
        } else {
            page.next.is_none()
        };
        if page.has_more == Some(false) || leads_nowhere {
            self.is_truncated = page.promises_more();
            return false;
        }
        // A page that is not promised may turn out empty, so only a request can tell whether a full list was cut.
        let is_full = self.items.len() == self.plan.max_items && page.promises_more();
        let is_circle = !is_counted && !self.followed.insert(page.next.clone().unwrap_or_default());
        if is_full || is_circle || self.pages == self.plan.max_pages {
            return self.cut();
        }
        true
    }

    /// Whether the API has sent these items before: it ignores the parameter, or gives its last ones past the end.
    fn repeats(&mut self, page: &Page) -> bool {
        let keys = page.sent.keys();
        if keys.is_empty() {
            return false;
        }
        let is_the_tail =
            matches!(self.plan.next, NextPage::Offset(_)) && self.seen_keys.ends_with(keys);
        self.seen_keys.extend(keys);
        is_the_tail || !self.seen_pages.insert(keys.to_vec())
    }

    /// Says that the API may have more. Returns false, as [`take`](Self::take) then does.
    pub fn cut(&mut self) -> bool {
        self.is_truncated = true;
        false
    }

    pub fn into_result(self) -> Datum {
        let parts = [Datum::List(self.items), Datum::Bool(self.is_truncated)];
        Datum::Record(parts.into_iter().chain(self.headers).collect())
    }
}
