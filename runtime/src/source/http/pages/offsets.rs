//! Goes through a list by offsets, and makes sure that the API counts as we do.

use toolwright_plan::FirstPage;

use super::Pager;
use super::page::Page;
use crate::value::Datum;
use crate::{ErrorKind, Result};

impl Pager<'_, '_> {
    /// `index` is the parameter that holds the offset.
    pub(super) async fn run_by_offset(&mut self, index: usize) -> Result<()> {
        let mut may_count_from_one = self.call.arguments[index] == Datum::Null;
        if may_count_from_one && self.plan.first_page == FirstPage::Unknown {
            self.set(index, 0.into())?;
        }
        let mut page = self.fetch().await?;
        loop {
            // A path such as `$.groups[*].items[*]` picks more items than the offset goes on by.
            let surplus = page
                .items
                .get(page.sent.len()..)
                .unwrap_or_default()
                .to_vec();
            if !self.list.take(&mut page) {
                return Ok(());
            }
            self.aim_after(&page)?;
            let mut next = self.fetch_after(&page).await?;
            if !surplus.is_empty()
                && next.items.starts_with(&surplus)
                && !page.sent.differs_from(&next.sent)
            {
                let what = format_args!(
                    "sent items twice, so its offset does not count those of `{}`; \
                     name the list that it counts in `response_path`, as in `groups[0].items`",
                    self.plan.list.query
                );
                return Err(self.prepared.peer.error(ErrorKind::Failed, what));
            }
            if std::mem::take(&mut may_count_from_one)
                && self.counts_from_one(index, &page, &next).await?
            {
                self.advance(index, 1)?;
                next = self.fetch_after(&page).await?;
            }
            page = next;
        }
    }

    /// Whether the first item has the offset 1. The `second` page then starts with the last item of the `first`.
    async fn counts_from_one(&mut self, index: usize, first: &Page, second: &Page) -> Result<bool> {
        let keys = first.sent.keys();
        if keys.last() != second.sent.keys().first() {
            return Ok(false);
        }
        if first.sent.ids.is_some() {
            return Ok(true);
        }
        // Items with no id may just be equal, and if all are, no request can tell. A page that repeats cuts the list.
        if keys.len() == 1 || first.sent.is_uniform() {
            return if second.sent.keys() == keys {
                Ok(false)
            } else {
                Err(self.unknown_start(index))
            };
        }
        self.set(index, 1.into())?;
        let from_one = self.fetch().await?;
        self.set(index, keys.len().into())?;
        Ok(from_one.sent.keys() == keys)
    }
}
