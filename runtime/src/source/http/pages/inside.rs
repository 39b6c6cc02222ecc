//! A cursor, a page's number or an offset that is a member of another argument.
//!
//! It has a hidden parameter of its own, whose argument is copied into its place before each request.

use serde_json::{Map, Value};
use toolwright_plan::{Inside, NextPage, Paginate};

use super::Pager;
use crate::Result;
use crate::source::arguments::Arguments;
use crate::source::http::request::refusal;
use crate::value::Datum;

/// The index of that hidden parameter, and its place.
fn nested(plan: &Paginate) -> Option<(usize, &Inside)> {
    match plan.next {
        NextPage::Cursor(index, _) | NextPage::Page(index) | NextPage::Offset(index) => {
            Some((index, plan.inside.as_ref()?))
        }
        NextPage::Link(_) => None,
    }
}

impl Pager<'_, '_> {
    /// A caller who gives the member gets the list from there on.
    pub(super) fn start_from_inside(&mut self) -> Result<()> {
        let Some((index, Inside { outer, keys })) = nested(self.plan) else {
            return Ok(());
        };
        let argument = Arguments::of(self.call).json(*outer);
        let given = keys.iter().fold(&argument, |value, key| &value[key]);
        if given.is_null() {
            Ok(())
        } else {
            self.set(index, given.clone())
        }
    }

    pub(super) fn put_inside(&mut self) -> Result<()> {
        let Some((index, Inside { outer, keys })) = nested(self.plan) else {
            return Ok(());
        };
        let arguments = Arguments::of(self.call);
        if arguments.is_null(index) {
            return Ok(());
        }
        let mut argument = arguments.json(*outer);
        let mut place = &mut argument;
        for key in keys {
            if place.is_null() {
                *place = Map::new().into();
            }
            let Value::Object(members) = place else {
                let rule = format!(
                    "gets the member `{}` for each page, so it must be an object",
                    keys.join(".")
                );
                return Err(refusal(&arguments.params[*outer], &rule));
            };
            place = members.entry(key).or_insert(Value::Null);
        }
        *place = arguments.json(index);
        self.call.arguments[*outer] = Datum::json(argument);
        Ok(())
    }
}
