//! Finds out whether an API counts its pages from 0 or from 1.
//!
//! Page 1 is compared with what came first. Page 0 is asked for only after that, since an API that counts from 1
//! may refuse it, give nothing, give page 1, or give everything.

use toolwright_plan::FirstPage;

use super::Pager;
use super::page::{Page, Sent};
use crate::{Error, ErrorKind, Result};

impl Pager<'_, '_> {
    /// The first page, and the second if that had to be fetched. `index` is the parameter, which has no argument.
    /// Afterwards it has the number of the last of them.
    pub(super) async fn first_pages(&mut self, index: usize) -> Result<(Page, Option<Page>)> {
        let start = match self.plan.first_page {
            FirstPage::Unnumbered => self.fetch().await?,
            FirstPage::LeastIsZero | FirstPage::Unknown => {
                let zero = self.page_zero(index).await?;
                self.set(index, 1.into())?;
                match zero {
                    Some(zero) if !zero.sent.is_empty() => zero,
                    Some(empty) => return Ok((self.after_empty_zero(empty).await?, None)),
                    None => return Ok((self.fetch().await?, None)),
                }
            }
        };
        let is_enough = self.plan.max_pages == 1
            || start.items.len() > self.plan.max_items
            || start.items.len() == self.plan.max_items && start.promises_more();
        if is_enough || start.sent.is_empty() || start.has_more == Some(false) {
            return self.with_page_before(index, start).await;
        }

        self.set(index, 1.into())?;
        let one = self.fetch_after(&start).await?;
        let is_documented = self.plan.first_page == FirstPage::LeastIsZero;
        if one.sent.contents == start.sent.contents
            || is_documented && one.sent.keys() == start.sent.keys()
        {
            if self.plan.first_page != FirstPage::Unnumbered && one.sent.is_uniform() {
                return Err(self.unknown_start(index));
            }
            return self.with_page_before(index, one).await;
        }
        let may_be_everything =
            !one.sent.is_empty() && start.sent.keys().starts_with(one.sent.keys());
        if is_documented && !may_be_everything || start.sent.differs_from(&one.sent) {
            return Ok((start, Some(one)));
        }

        // Page 1 is either the next page, or the same one after its items have changed.
        let zero = self.page_zero(index).await?.unwrap_or_default();
        self.set(index, 1.into())?;
        match counts_from_zero(&start.sent, &one.sent, &zero.sent) {
            Some(true) => Ok((zero, Some(one))),
            Some(false) => Ok((one, None)),
            None if self.plan.first_page == FirstPage::Unnumbered
                && one.sent.keys() == start.sent.keys() =>
            {
                self.with_page_before(index, one).await
            }
            None => Err(self.unknown_start(index)),
        }
    }

    /// The first pages, where a request with no number gave `page`, which is page 1 or the last that is wanted.
    /// Some APIs count from 0 and yet give page 1 unasked.
    async fn with_page_before(&mut self, index: usize, page: Page) -> Result<(Page, Option<Page>)> {
        if self.plan.first_page != FirstPage::Unnumbered {
            return Ok((page, None));
        }
        let zero = match self.page_zero(index).await {
            // Many an API that counts from 1 makes a negative offset of page 0, and answers 500.
            Err(error) if error.kind() == ErrorKind::Failed => Page::default(),
            zero => zero?.unwrap_or_default(),
        };
        self.set(index, 1.into())?;
        if zero.sent.contents == page.sent.contents
            && zero.has_more != Some(false)
            && page.sent.is_uniform()
        {
            return Err(self.unknown_start(index));
        }
        if page.sent.is_empty() && !zero.sent.is_empty() {
            self.set(index, 0.into())?;
            return Ok((zero, None));
        }
        // Either request may have given all pages at once, or the same page after an item was added.
        let is_same_list = zero.sent.keys().starts_with(page.sent.keys())
            || page.sent.keys().starts_with(zero.sent.keys())
            || zero.sent.ids.is_some() && zero.sent.overlaps(&page.sent);
        if zero.sent.is_empty() || zero.has_more == Some(false) || is_same_list {
            return Ok((page, None));
        }
        // Page 0 is another page, unless the items have changed in the meantime.
        if self.fetch().await?.sent.keys() != page.sent.keys() {
            return Err(self.unknown_start(index));
        }
        Ok((zero, Some(page)))
    }

    pub(super) fn unknown_start(&self, index: usize) -> Error {
        let what = "sent pages that do not show whether it counts from 0 or from 1";
        self.with_remedy(index, &self.prepared.peer.error(ErrorKind::Failed, what))
    }

    /// Page 0, or `None` if the API refuses that number.
    async fn page_zero(&mut self, index: usize) -> Result<Option<Page>> {
        self.set(index, 0.into())?;
        match self.fetch().await {
            Ok(page) => Ok(Some(page)),
            Err(error) if refuses_number(&error) => Ok(None),
            // That may be a refusal too, or a passing fault of a page that exists.
            Err(error) if error.kind() == ErrorKind::Failed => Err(self.with_remedy(
                index,
                &error.reworded(format_args!("for page 0, {}", error.message())),
            )),
            Err(error) => Err(error),
        }
    }

    /// Page 1 if the list starts there, or else the `empty` page 0, which is then the whole list.
    async fn after_empty_zero(&mut self, empty: Page) -> Result<Page> {
        match self.fetch_after(&empty).await {
            Ok(one) if one.has_body => Ok(one),
            Err(error) if empty.promises_more() || !refuses_number(&error) => Err(error),
            Ok(_) | Err(_) => Ok(empty),
        }
    }

    fn with_remedy(&self, index: usize, error: &Error) -> Error {
        let name = &self.call.params()[index].field.name;
        if self.plan.inside.is_some() {
            return error.reworded(format_args!(
                "{}. Give the number to start at as `{name}`",
                error.message()
            ));
        }
        error.reworded(format_args!(
            "{}. Give the tool the number to start at, as in `params: {{{name}: {{default: 1, hidden: true}}}}`",
            error.message()
        ))
    }
}

fn refuses_number(error: &Error) -> bool {
    matches!(error.status(), Some(400 | 404 | 416 | 422))
}

/// What page 0 shows, beside page 1 and the page that came at the `start`. `None` if it is like neither.
fn counts_from_zero(start: &Sent, one: &Sent, zero: &Sent) -> Option<bool> {
    // To some APIs, no number means all pages at once, and to some that count from 1, so does 0.
    if zero.ids.is_some() && zero.len() > one.len() && zero.keys().starts_with(one.keys()) {
        return Some(false);
    }
    let by_contents = [&start.contents[..], &one.contents, &zero.contents];
    for [start, one, zero] in [by_contents, [start.keys(), one.keys(), zero.keys()]] {
        if zero.is_empty() || zero == one {
            return Some(false);
        }
        // Without ids, a page 0 that starts as page 1 does may be all pages, or have equal items.
        if start.starts_with(zero) && !zero.starts_with(one) {
            return Some(true);
        }
    }
    None
}
