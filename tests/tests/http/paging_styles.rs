//! Whatever its server's way of paging, a list is whole, or says that it is cut, or fails. Nothing is doubled.

use std::sync::{Arc, Mutex};

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};
use toolwright_tests::server::{Reply, Request, Server};

use crate::call;
use crate::openapi::{loaded, project};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Next {
    Page,
    Offset,
    Cursor,
    LinkHeader,
    LinkInBody,
}

/// What a server does about a page that it does not have.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Missing {
    Empty,
    NoBody,
    /// It answers 200 with an error in place of the list.
    NoList,
    Status(u16),
    /// It gives the nearest that it has.
    Nearest,
}

/// What the tool knows of the first page's number.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Told {
    Nothing,
    Required,
    Default,
    Minimum,
    /// The document says `minimum: 0`, whichever is first.
    Unsigned,
    ByTheCaller,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum HasMore {
    Unused,
    Sent,
    OnlyWhenTrue,
    /// It is `null` on every page.
    Null,
    /// The tool has the path, and no reply has.
    Misspelt,
}

#[derive(Clone, Debug)]
struct Case {
    next: Next,
    /// How many items each page has. Only a page that a link or a cursor leads past is empty.
    sizes: Vec<usize>,
    first: usize,
    /// Whether a request with no number gets page 1, even if there is a page 0.
    gives_one_unasked: bool,
    told: Told,
    before_first: Missing,
    after_last: Missing,
    has_more: HasMore,
    /// The key that tells the items apart. With `id`, another member changes from request to request.
    key: &'static str,
    /// The items that `response_path` keeps, as bits.
    filter: Option<u32>,
    /// A page that the server has lost, though the one before it has promised it.
    lost: Option<(usize, Missing)>,
    max_items: usize,
    max_pages: usize,
}

fn cases() -> impl Strategy<Value = Case> {
    use {HasMore::*, Missing::*, Next::*, Told::*};
    let server = (
        select(vec![
            Page, Page, Page, Page, Offset, Offset, Cursor, LinkHeader, LinkInBody,
        ]),
        prop::collection::vec(0..4_usize, 0..6),
        (0..2_usize, any::<bool>()),
        select(vec![
            Empty,
            NoBody,
            Status(400),
            Status(404),
            Status(422),
            Nearest,
        ]),
        select(vec![Empty, NoBody, Status(404), Nearest]),
        select(vec!["id", "name"]),
        prop::option::weighted(0.2, (1..4_usize, select(vec![NoBody, NoList, Status(404)]))),
    );
    let tool = (
        select(vec![
            Nothing,
            Nothing,
            Required,
            Default,
            Minimum,
            Unsigned,
            ByTheCaller,
        ]),
        select(vec![Unused, Unused, Sent, OnlyWhenTrue, Null, Misspelt]),
        prop::option::of(any::<u32>()),
        select(vec![1, 3, 4, 1000, 1000, 1000, 1000]),
        select(vec![1, 2, 3, 100, 100, 100, 100]),
    );
    (server, tool).prop_map(|(server, (told, has_more, filter, max_items, max_pages))| {
        let (next, mut sizes, (first, gives_one), mut before_first, after_last, key, mut lost) =
            server;
        if matches!(next, Page | Offset) {
            sizes.retain(|size| *size > 0);
            lost = lost.filter(|_| next == Page && matches!(has_more, Sent | OnlyWhenTrue));
        }
        // An API that needs an offset, and does not say from where, takes 0.
        if next == Offset {
            before_first = Nearest;
        }
        let (first, lost) = (
            if matches!(next, Page | Offset) {
                first
            } else {
                0
            },
            lost.filter(|(at, _)| *at < sizes.len()),
        );
        // A failure of the first request is no matter of paging.
        let has_page_one =
            lost.is_none() && (sizes.len() > 1 || matches!(after_last, Empty | Nearest));
        let gives_one_unasked = gives_one && next == Page && has_page_one;
        Case {
            next,
            sizes,
            first,
            gives_one_unasked,
            told,
            before_first,
            after_last,
            has_more,
            key,
            filter,
            lost,
            max_items,
            max_pages,
        }
    })
}

impl Case {
    fn total(&self) -> usize {
        self.sizes.iter().sum()
    }

    /// Whether the second page starts with all of the first, one item with no id, which may be another that is equal.
    fn hides_its_first_offset(&self) -> bool {
        let is_told = matches!(self.told, Told::Default | Told::Minimum | Told::ByTheCaller);
        self.next == Next::Offset
            && self.first == 1
            && !is_told
            && self.key != "id"
            && self.sizes.first() == Some(&1)
    }

    fn keeps(&self, item: usize) -> bool {
        self.filter.is_none_or(|bits| bits >> item & 1 == 1)
    }

    fn answer(&self, request: &Request) -> Reply {
        let unasked = if self.gives_one_unasked {
            1
        } else {
            self.first
        };
        let asked = request
            .target
            .split_once("at=")
            .map_or(unasked, |(_, at)| at.parse().unwrap());
        let end = if self.next == Next::Offset {
            self.total()
        } else {
            self.sizes.len()
        };
        let (at, missing) = match (asked.checked_sub(self.first), self.lost) {
            (None, _) => (0, self.before_first),
            (Some(at), Some((lost, how))) if at == lost => (at, how),
            (Some(at), _) if at >= end && at > 0 => (end.saturating_sub(1), self.after_last),
            (Some(at), _) => (at, Missing::Nearest),
        };
        let size = self
            .sizes
            .get(at % self.sizes.len().max(1))
            .copied()
            .unwrap_or(0);
        let start = if self.next == Next::Offset {
            at
        } else {
            self.sizes[..at].iter().sum()
        };
        let (items, has_more) = match missing {
            Missing::NoBody => return Reply::empty(204),
            Missing::NoList => return Reply::json(json!({"error": "rate"})),
            Missing::Status(status) => return Reply::empty(status),
            Missing::Empty => (0..0, false),
            Missing::Nearest if self.next == Next::Offset => {
                (start..end.min(start + size), start + size < end)
            }
            Missing::Nearest => (start..start + size, at + 1 < end),
        };
        let seen = (self.key == "id").then_some(request.number);
        let items: Vec<_> = items
            .map(|n| json!({self.key: n, "keep": self.keeps(n), "seen": seen}))
            .collect();
        let mut body = json!({"request": request.number, "data": items});
        if self.has_more == HasMore::Sent || self.has_more == HasMore::OnlyWhenTrue && has_more {
            body["more"] = has_more.into();
        }
        if self.has_more == HasMore::Null {
            body["more"] = Value::Null;
        }
        let link = format!("/x?q=é&at={}", at + 1);
        match self.next {
            Next::Cursor if has_more => body["next"] = (at + 1).into(),
            Next::LinkInBody if has_more => body["next"] = link.into(),
            Next::LinkHeader if has_more => {
                return Reply::json(body)
                    .header("link", format!("<{link}>; title=\"<下一页>, b\"; rel=next"));
            }
            _ => {}
        }
        Reply::json(body)
    }

    /// The document, the tool's keys, and the call's arguments.
    fn tool(&self) -> (String, String, Value) {
        let first = self.first;
        let told = if matches!(self.next, Next::Page | Next::Offset) {
            self.told
        } else {
            Told::Nothing
        };
        let schema = match told {
            Told::Default => format!("default: {first}"),
            Told::Minimum => format!("minimum: {first}"),
            Told::Unsigned => "minimum: 0".to_owned(),
            Told::Nothing | Told::Required | Told::ByTheCaller => String::new(),
        };
        let required = told == Told::Required;
        let parameter = format!(
            "{{name: at, in: query, required: {required}, schema: {{type: integer, {schema}}}}}"
        );
        let document = format!(
            "openapi: 3.0.3\npaths: {{/x: {{get: {{operationId: x, parameters: [{parameter}]}}}}}}"
        );
        let next = match self.next {
            Next::Page => "page, param: at",
            Next::Offset => "offset, param: at",
            Next::Cursor => "cursor, param: at, path: next",
            Next::LinkHeader => "link",
            Next::LinkInBody => "link, path: next",
        };
        let has_more = if self.has_more == HasMore::Unused {
            ""
        } else {
            "has_more: more,"
        };
        let path = if self.filter.is_some() {
            "$.data[?@.keep == true]"
        } else {
            "$.data[*]"
        };
        let (params, arguments) = if told == Told::ByTheCaller {
            ("at: {}", json!({"at": first}))
        } else {
            ("", json!({}))
        };
        let Self {
            max_items,
            max_pages,
            ..
        } = self;
        let paginate =
            format!("{{next: {next}, {has_more} max_items: {max_items}, max_pages: {max_pages}}}");
        (
            document,
            format!(
                "operation: x, params: {{{params}}}, response_path: '{path}', paginate: {paginate}"
            ),
            arguments,
        )
    }
}

#[test]
fn a_list_is_whole_or_says_that_it_is_cut_or_fails() {
    let current: Arc<Mutex<Option<Case>>> = Arc::default();
    let served = Arc::clone(&current);
    let server =
        Server::start(move |request| served.lock().unwrap().as_ref().unwrap().answer(request));
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    let check = |case: Case| {
        *current.lock().unwrap() = Some(case.clone());
        let (document, keys, arguments) = case.tool();
        let registry = loaded(&project(
            &document,
            &format!("url: '{}'", server.url()),
            &keys,
        ));
        let result = match runtime.block_on(call(&registry, arguments)) {
            Ok(result) => result,
            Err(error) => {
                let is_lost = case.lost.is_some() && error.message().contains("promised");
                let is_hidden =
                    case.hides_its_first_offset() && error.message().contains("from 0 or from 1");
                prop_assert!(is_lost || is_hidden, "{error}");
                return Ok(());
            }
        };
        let items = result["items"].as_array().unwrap().iter();
        let got: Vec<_> = items
            .map(|item| item[case.key].as_u64().unwrap() as usize)
            .collect();
        let whole: Vec<_> = (0..case.total()).filter(|item| case.keeps(*item)).collect();
        prop_assert!(
            whole.starts_with(&got) && got.len() <= case.max_items,
            "{got:?} of {whole:?}"
        );

        let is_cut = result["truncated"] == true;
        let meets_limit = whole.len() >= case.max_items || case.sizes.len() >= case.max_pages;
        // A server that repeats its last page looks like one that ignores the parameter, unless it says that it is done.
        let may_repeat = case.after_last == Missing::Nearest && case.has_more != HasMore::Sent;
        let has_short_windows = case.next == Next::Offset && case.total() >= case.max_pages;
        let is_limited = meets_limit || has_short_windows || case.hides_its_first_offset();
        prop_assert!(got == whole || is_cut && is_limited, "{got:?} of {whole:?}");
        prop_assert!(
            !is_cut || is_limited || may_repeat || case.max_pages == 1,
            "it is cut for no reason"
        );
        Ok(())
    };
    if let Err(failure) =
        TestRunner::new(toolwright_tests::properties::seeded()).run(&cases(), check)
    {
        panic!("{failure}");
    }
}
