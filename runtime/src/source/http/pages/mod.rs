//! Gathers one list from the pages of an API. The list is whole, or says that it is cut, or the call fails.

mod first;
mod inside;
mod link;
mod list;
mod misses;
mod offsets;
mod page;

use reqwest::{Response, Url};
use serde_json::Value;
use toolwright_plan::{Http, NextPage, Paginate};

use self::list::List;
use self::page::{Page, Paths};
use super::addressing::HeldLease;
use super::exchange::Exchange;
use super::request::Extras;
use super::{Prepared, generates_keys, idempotency_key};
use crate::core::call::Invocation;
use crate::value::{Conformer, Datum};
use crate::{Error, ErrorKind, Result};

/// The result of a tool that has `paginate`.
pub(super) async fn gather(
    http: &Http,
    plan: &Paginate,
    prepared: &Prepared,
    call: &mut Invocation<'_>,
    held: &mut Option<HeldLease>,
) -> Result<Datum> {
    let most_bytes = Exchange {
        http,
        prepared,
        call,
        extras: Extras::default(),
    }
    .limit();
    let (paths, list) = (Paths::new(plan)?, List::new(plan, most_bytes));
    let mut pager = Pager {
        http,
        plan,
        prepared,
        paths,
        call,
        held,
        link: None,
        list,
    };
    match pager.run().await {
        Ok(()) => Ok(pager.list.into_result()),
        Err(error) => Err(error.marked_as_maybe_applied(pager.call.effect.is_sent())),
    }
}

/// One call's way through the pages.
struct Pager<'a, 'call> {
    http: &'a Http,
    plan: &'a Paginate,
    prepared: &'a Prepared,
    paths: Paths,
    /// Its arguments are those of the next request.
    call: &'a mut Invocation<'call>,
    held: &'a mut Option<HeldLease>,
    /// Where the next request goes, if a link said so.
    link: Option<Url>,
    list: List<'a>,
}

impl Pager<'_, '_> {
    async fn run(&mut self) -> Result<()> {
        self.start_from_inside()?;
        let (mut page, mut second) = match self.plan.next {
            NextPage::Page(index) if self.call.arguments[index] == Datum::Null => {
                self.first_pages(index).await?
            }
            NextPage::Offset(index) => return self.run_by_offset(index).await,
            _ => (self.fetch().await?, None),
        };
        while self.list.take(&mut page) {
            page = match second.take() {
                Some(second) => second,
                None if self.aim_after(&page)? => self.fetch_after(&page).await?,
                None => {
                    self.list.cut();
                    break;
                }
            };
        }
        Ok(())
    }

    /// Makes the next request one for the page after `page`. Returns false if that cannot be asked for.
    fn aim_after(&mut self, page: &Page) -> Result<bool> {
        match (&self.plan.next, &page.next) {
            (NextPage::Link(_), Some(Value::String(link))) => {
                let Some(url) = &page.url else {
                    return Ok(false);
                };
                // The credentials would go along to another origin.
                self.link = url
                    .join(link)
                    .ok()
                    .filter(|link| link.origin() == url.origin());
                return Ok(self.link.is_some());
            }
            (NextPage::Link(_), _) | (NextPage::Cursor(..), None) => return Ok(false),
            (NextPage::Cursor(index, _), Some(cursor)) => self.set(*index, cursor.clone())?,
            (NextPage::Page(index), _) => self.advance(*index, 1)?,
            (NextPage::Offset(index), _) => self.advance(*index, page.sent.len())?,
        }
        Ok(true)
    }

    /// Adds `step` to the argument at `index`. One that is absent counts as 0.
    fn advance(&mut self, index: usize, step: usize) -> Result<()> {
        let field = &self.call.params()[index].field;
        let number = match self.call.arguments[index].clone().into_json(&field.ty) {
            Value::Null => Some(0),
            value => toolwright_plan::judge::whole_number(&value),
        };
        let next = number.and_then(|number| i64::try_from(number.checked_add(step as i128)?).ok());
        let Some(next) = next else {
            let name = &field.name;
            return Err(Error::invalid_arguments(format_args!(
                "`{name}` counts pages or items, so it must be a whole number"
            )));
        };
        self.set(index, next.into())
    }

    fn set(&mut self, index: usize, value: Value) -> Result<()> {
        let ty = &self.call.params()[index].field.ty;
        // A document may call a string what its replies send as a number.
        let converted = Conformer::reply(value.clone(), ty)
            .or_else(|_| Conformer::reply(value.to_string().into(), ty));
        self.call.arguments[index] = converted?;
        Ok(())
    }

    /// Fetches the page that follows `previous`. It may be missing only if the API has not promised it.
    async fn fetch_after(&mut self, previous: &Page) -> Result<Page> {
        let is_promised = previous.promises_more();
        match self.fetch().await {
            Ok(page) if is_promised && !page.has_body => Err(self.prepared.peer.error(
                ErrorKind::Failed,
                "promised another page, and sent no body for it",
            )),
            // Some APIs leave the list out of an empty page. An error names no next page, and passes no condition.
            Ok(page)
                if is_promised
                    && !page.has_list
                    && page.next.is_none()
                    && self.http.success.is_none() =>
            {
                let what = format_args!(
                    "promised another page, and sent no list at `{}` for it; if that is how it sends an empty page, \
                     give the tool a `success_condition` that only an error fails",
                    self.plan.list.query
                );
                Err(self.prepared.peer.error(ErrorKind::Failed, what))
            }
            Err(error) if error.status() == Some(404) && is_promised => Err(error.reworded(
                format_args!("for a page that it had promised, {}", error.message()),
            )),
            Err(error) if error.status() == Some(404) => Ok(Page::default()),
            fetched => fetched,
        }
    }

    /// Sends the request as it now stands.
    async fn fetch(&mut self) -> Result<Page> {
        if let Some(earlier) = self.held.take() {
            earlier.end(None);
        }
        self.put_inside()?;
        let key = generates_keys(self.http)
            .then(|| idempotency_key(self.call))
            .transpose()?;
        let extras = Extras {
            idempotency_key: key.as_deref(),
            link: self.link.as_ref(),
            ..Extras::default()
        };
        let exchange = Exchange {
            http: self.http,
            prepared: self.prepared,
            call: self.call,
            extras,
        };
        let paths = &self.paths;
        let read = |exchange: &Exchange<'_>, response: &Response, body: &[u8]| {
            Page::read(self.plan, paths, exchange, response, body)
        };
        exchange.with_token(self.held, read).await
    }
}
