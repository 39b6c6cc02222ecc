//! Reads one reply as a page.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use reqwest::{Response, Url};
use serde_json::Value;
use toolwright_plan::{NextAt, NextPage, Paginate};

use super::{link, misses};
use crate::core::json_path::JsonPath;
use crate::source::http::exchange::Exchange;
use crate::source::http::reply;
use crate::value::{Datum, ExactJson, clipped, is_truthy};
use crate::{ErrorKind, Result};

/// The paths of a [`Paginate`], parsed.
pub(super) struct Paths {
    list: JsonPath,
    next: Next,
    has_more: Option<JsonPath>,
    /// For the digests of one call, which are compared with each other.
    hasher: RandomState,
}

/// Where a reply has the next cursor or link.
enum Next {
    Body(JsonPath),
    Header(String),
    LinkHeader,
}

impl Paths {
    pub fn new(plan: &Paginate) -> Result<Self> {
        let next = match &plan.next {
            NextPage::Link(Some(at)) | NextPage::Cursor(_, at) => match at {
                NextAt::Body(path) => Next::Body(JsonPath::new(path)?),
                NextAt::Header(name) => Next::Header(name.clone()),
            },
            NextPage::Link(None) | NextPage::Page(_) | NextPage::Offset(_) => Next::LinkHeader,
        };
        let has_more = plan.has_more.as_ref().map(JsonPath::new).transpose()?;
        Ok(Self {
            list: JsonPath::new(&plan.list)?,
            next,
            has_more,
            hasher: RandomState::new(),
        })
    }
}

/// One reply. The default is the page past the end of a list.
#[derive(Default)]
pub(super) struct Page {
    /// What `response_path` and `fields` leave of it.
    pub items: Vec<Datum>,
    pub headers: Option<Datum>,
    /// The items as the API sent them.
    pub sent: Sent,
    pub bytes: usize,
    pub has_body: bool,
    /// Whether it has the list, if only an empty one.
    pub has_list: bool,
    /// `None` if the reply does not say.
    pub has_more: Option<bool>,
    /// The next link or cursor.
    pub next: Option<Value>,
    /// Where it came from, if the pages go by links.
    pub url: Option<Url>,
}

/// A digest of each item of a page. The rest of a reply, such as a request id, says nothing of which page it is.
#[derive(Default)]
pub(super) struct Sent {
    /// Of the whole items.
    pub contents: Vec<u64>,
    /// Of their ids, if each has its own. These stay when a score or a signed URL changes between two requests.
    pub ids: Option<Vec<u64>>,
    /// Whether the items are plain values, which have no part that could change.
    pub are_scalars: bool,
}

impl Sent {
    fn of(items: &[&Value], hasher: &RandomState) -> Self {
        let id = |item: &&Value| {
            item.get("id")
                .filter(|id| !id.is_null())
                .map(|id| hasher.hash_one(id))
        };
        let ids: Option<Vec<u64>> = items.iter().map(id).collect();
        Self {
            contents: items.iter().map(|item| hasher.hash_one(item)).collect(),
            ids: ids.filter(|ids| ids.iter().collect::<HashSet<_>>().len() == ids.len()),
            are_scalars: items
                .iter()
                .all(|item| !item.is_object() && !item.is_array()),
        }
    }

    pub fn len(&self) -> usize {
        self.contents.len()
    }

    pub fn is_empty(&self) -> bool {
        self.contents.is_empty()
    }

    /// Whether it has several items and all are equal, so that the next page may well be the same.
    pub fn is_uniform(&self) -> bool {
        self.len() > 1 && self.contents.iter().all(|item| *item == self.contents[0])
    }

    /// Whether an item is in both.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.keys().iter().any(|key| other.keys().contains(key))
    }

    /// Whether no item of one can be an item of the other, even a changed one.
    pub fn differs_from(&self, other: &Self) -> bool {
        let are_told_apart =
            self.ids.is_some() && other.ids.is_some() || self.are_scalars && other.are_scalars;
        other.is_empty() || are_told_apart && !self.overlaps(other)
    }

    /// What best tells one item from another.
    pub fn keys(&self) -> &[u64] {
        self.ids.as_ref().unwrap_or(&self.contents)
    }
}

/// A long number goes back to the API with all of its digits.
fn cursor(found: ExactJson) -> Value {
    found.numerals.long_number().map_or(found.tree, Value::from)
}

impl Page {
    pub fn read(
        plan: &Paginate,
        paths: &Paths,
        exchange: &Exchange<'_>,
        response: &Response,
        body: &[u8],
    ) -> Result<Self> {
        let Exchange { http, prepared, .. } = *exchange;
        let peer = || exchange.peer();
        let reply = prepared.reader.tree(http, response, body, &peer)?;
        let tree = reply.as_ref().map_or(&Value::Null, |reply| &reply.tree);

        let list = paths.list.find_last(tree);
        let sent: Vec<&Value> = match list {
            Some(Value::Array(items)) => items.iter().collect(),
            Some(Value::Object(members))
                if plan.is_counted() && members.values().any(Value::is_array) =>
            {
                let what = format_args!(
                    "sent an object at `{}`, where the items of a page are counted; \
                     name its list in `response_path`, as in `$.items[*]`",
                    plan.list.query
                );
                return Err(peer().error(ErrorKind::Failed, what));
            }
            // Some APIs key their items by id.
            Some(Value::Object(members)) => members.values().collect(),
            None if !plan.is_documented && misses::has_items(tree) => {
                let what = format_args!(
                    "sent a list, but nothing at `{}`, where `response_path` looks for it",
                    plan.list.query
                );
                return Err(peer().error(ErrorKind::Failed, what));
            }
            _ => Vec::new(),
        };
        let next = match &paths.next {
            Next::Header(name) => {
                let found = reply::header(response, name);
                if found.is_none()
                    && let Some(near) = misses::near_header(response.headers(), name)
                {
                    let what = format_args!(
                        "sent no `{name}`, the `header` of `paginate`, but has `{near}`"
                    );
                    return Err(peer().error(ErrorKind::Failed, what));
                }
                found.map(Value::from)
            }
            Next::Body(path) => reply
                .as_ref()
                .and_then(|reply| path.find_all(reply).pop())
                .map(cursor),
            // Beside numbered pages the header is not followed, but it still promises a page.
            Next::LinkHeader => link::next(response.headers()).map(Value::from),
        };
        if next.is_none()
            && !plan.is_documented
            && let Some(name) = misses::near_name(tree, &plan.next_keys)
        {
            let (path, name) = (plan.next_keys.join("."), clipped(name));
            let what = format_args!(
                "sent nothing at `{path}`, the `path` of `paginate`, but has `{name}`"
            );
            return Err(peer().error(ErrorKind::Failed, what));
        }
        let has_more = paths
            .has_more
            .as_ref()
            .and_then(|path| path.find_last(tree));
        let has_more = has_more.filter(|flag| !flag.is_null()).map(is_truthy);
        // A cursor of 0 mostly marks the end, but a countdown has a page there.
        let leads_on = |next: &Value| is_truthy(next) || next.is_number() && has_more == Some(true);
        let mut page = Self {
            sent: Sent::of(&sent, &paths.hasher),
            bytes: body.len(),
            has_body: !tree.is_null(),
            has_list: list.is_some_and(|list| list.is_array() || list.is_object()),
            has_more,
            next: next.filter(leads_on),
            ..Self::default()
        };
        if let NextPage::Link(_) = plan.next {
            // A relative link starts from where the redirects have led. The response's host may be a resolver's.
            let mut url = exchange.request()?.url().clone();
            url.set_path(response.url().path());
            url.set_query(response.url().query());
            page.url = Some(url);
        }

        // Only what is returned is blanked: the next link or cursor may need the key that it holds.
        let mut result = prepared.reader.result(http, reply, &peer)?;
        prepared.credentials.blank(exchange, &mut result);
        if let Datum::List(items) = result {
            page.items = items;
        }
        page.headers = reply::headers(http, response);
        if let Some(headers) = &mut page.headers {
            prepared.credentials.blank(exchange, headers);
        }
        Ok(page)
    }

    /// Whether the API has said that another page follows.
    pub fn promises_more(&self) -> bool {
        self.has_more.unwrap_or(self.next.is_some())
    }
}
