//! Gathers one list from the pages of an API.

use std::collections::HashSet;
use std::hash::BuildHasher;

use reqwest::header::LINK;
use reqwest::{Response, Url};
use serde_json::Value;
use toolwright_plan::{NextPage, Paginate};

use crate::core::call::Invocation;
use crate::core::json_path::JsonPath;
use crate::value::{Conformer, Datum, is_truthy};
use crate::{Error, Result};

/// What a reply says of the page after it.
pub(super) struct Page {
    pub items: Vec<Datum>,
    pub headers: Option<Datum>,
    bytes: usize,
    /// That of the body, by which a server is caught that gives the same page for every number.
    digest: u64,
    has_more: Option<bool>,
    /// The next link or cursor.
    next: Option<Value>,
}

/// The pages so far.
pub(super) struct Pages<'a> {
    plan: &'a Paginate,
    hasher: std::hash::RandomState,
    seen: HashSet<u64>,
    count: usize,
    bytes: usize,
    pub items: Vec<Datum>,
    pub is_truncated: bool,
    /// Where the next request goes, if a link said so.
    pub link: Option<Url>,
}

impl<'a> Pages<'a> {
    pub(super) fn new(plan: &'a Paginate) -> Self {
        let (hasher, seen, items) = Default::default();
        Self { plan, hasher, seen, count: 0, bytes: 0, items, is_truncated: false, link: None }
    }

    /// The page that `response` is, without its items. `reply` is its `body`, parsed.
    pub(super) fn read(&self, response: &Response, body: &[u8], reply: &Value) -> Result<Page> {
        let pick = |path| Ok::<_, Error>(JsonPath::new(path)?.find_last(reply).cloned());
        let next = match &self.plan.next {
            NextPage::Link(Some(path)) | NextPage::Cursor(_, path) => pick(path)?,
            NextPage::Link(None) => {
                let headers = response.headers().get_all(LINK).iter();
                headers.filter_map(|header| next_link(header.to_str().ok()?)).map(Value::from).next()
            }
            NextPage::Page(_) | NextPage::Offset(_) => None,
        };
        let has_more = self.plan.has_more.as_ref().map(pick).transpose()?;
        Ok(Page {
            items: Vec::new(),
            headers: None,
            bytes: body.len(),
            digest: self.hasher.hash_one(body),
            has_more: has_more.map(|value| value.as_ref().is_some_and(is_truthy)),
            next: next.filter(is_truthy),
        })
    }

    /// Takes the page that came from `url`, and readies `call` for the next. Returns whether to fetch that.
    pub(super) fn take(
        &mut self,
        page: Page,
        url: &Url,
        call: &mut Invocation<'_>,
        most_bytes: usize,
    ) -> Result<bool> {
        let is_counted = matches!(self.plan.next, NextPage::Page(_) | NextPage::Offset(_));
        let (count, is_repeated) = (page.items.len(), !self.seen.insert(page.digest));
        self.bytes += page.bytes;
        self.count += 1;
        if count > 0 && is_repeated || self.bytes > most_bytes {
            return Ok(self.cut());
        }
        self.items.extend(page.items);
        if self.items.len() > self.plan.max_items {
            self.items.truncate(self.plan.max_items);
            return Ok(self.cut());
        }
        if page.has_more == Some(false) || is_counted && count == 0 || !is_counted && page.next.is_none() {
            self.is_truncated = page.has_more == Some(true);
            return Ok(false);
        }
        // A numbered page may turn out empty, so only a request can tell whether a full list was cut.
        let is_full = self.items.len() == self.plan.max_items && (!is_counted || page.has_more.is_some());
        let next = page.next.unwrap_or_default();
        let is_circle = !is_counted && !self.seen.insert(self.hasher.hash_one(next.to_string()));
        if is_full || is_circle || self.count == self.plan.max_pages {
            return Ok(self.cut());
        }
        let (index, value) = match self.plan.next {
            NextPage::Link(_) => {
                let link = next.as_str().and_then(|link| url.join(link).ok());
                // The credentials would go along.
                self.link = link.filter(|link| link.origin() == url.origin());
                return Ok(self.link.is_some() || self.cut());
            }
            NextPage::Cursor(index, _) => (index, next),
            NextPage::Page(index) => (index, number(call, index, 1).saturating_add(1).into()),
            NextPage::Offset(index) => (index, number(call, index, 0).saturating_add(count as i64).into()),
        };
        let ty = &call.params()[index].field.ty;
        // A document may call a string what its replies send as a number.
        let converted =
            Conformer::reply(value.clone(), ty).or_else(|_| Conformer::reply(value.to_string().into(), ty));
        call.arguments[index] = converted?;
        Ok(true)
    }

    fn cut(&mut self) -> bool {
        self.is_truncated = true;
        false
    }
}

/// The argument at `index` as a number, or `first` if it is absent.
fn number(call: &Invocation<'_>, index: usize, first: i64) -> i64 {
    let value = call.arguments[index].clone().into_json(&call.params()[index].field.ty);
    toolwright_plan::judge::whole_number(&value).and_then(|whole| whole.try_into().ok()).unwrap_or(first)
}

/// The target with `rel="next"` in a `Link` header.
fn next_link(header: &str) -> Option<&str> {
    header.split('<').skip(1).find_map(|link| {
        let (target, params) = link.split_once('>')?;
        let rel = params.split(';').find_map(|param| {
            let (name, value) = param.split_once('=')?;
            name.trim().eq_ignore_ascii_case("rel").then_some(value)
        })?;
        rel.split([' ', '"', ',']).any(|word| word.eq_ignore_ascii_case("next")).then_some(target)
    })
}
