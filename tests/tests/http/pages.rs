//! `paginate`.

use serde_json::{Value, json};
use toolwright::ErrorKind::{Failed, NotFound};
use toolwright_tests::server::{Reply, Server};

use crate::openapi::{loaded, project};
use crate::{assert_fails, call, tool};

/// The items, whether they were cut, and the targets of the requests.
async fn gather(keys: &str, replies: impl IntoIterator<Item = Reply>) -> (Value, bool, String) {
    let server = Server::replying(replies);
    let mut result = call(&tool(&server, &format!("url: BASE/x, {keys}")), json!({}))
        .await
        .unwrap();
    let targets: Vec<_> = server
        .requests()
        .iter()
        .map(|request| request.target.clone())
        .collect();
    (
        result["items"].take(),
        result["truncated"] == true,
        targets.join(" "),
    )
}

fn linked(items: Value, next: &str) -> Reply {
    Reply::json(items).header(
        "Link",
        format!("</first?a=1,2>; rel=\"prev\", <{next}>; rel=\"last next\""),
    )
}

fn with_cursor(items: Value, next: Value) -> Reply {
    Reply::json(json!({"data": items, "next": next}))
}

#[tokio::test]
async fn each_way_gives_one_list() {
    let lists = || [json!([1, 2]), json!([3]), json!([])].map(Reply::json);
    let cases = [
        (
            "paginate: {next: page}",
            lists().to_vec(),
            "/x /x?page=1 /x?page=2",
        ),
        (
            "paginate: {next: offset, param: skip}",
            lists().to_vec(),
            "/x /x?skip=2 /x?skip=3",
        ),
        (
            "paginate: {next: page}, params: {page: {default: 0}}",
            lists().to_vec(),
            "/x?page=0 /x?page=1 /x?page=2",
        ),
        (
            "paginate: {next: link}, auth: {api_key: {query: k, value: v}}",
            vec![linked(json!([1, 2]), "?p=2"), Reply::json(json!([3]))],
            "/x?k=v /x?p=2&k=v",
        ),
        (
            "response_path: data, paginate: {next: cursor, path: next}",
            vec![
                with_cursor(json!([1, 2]), json!("a&b")),
                with_cursor(json!([]), json!(7)),
                with_cursor(json!([3]), Value::Null),
            ],
            "/x /x?cursor=a%26b /x?cursor=7",
        ),
        (
            "response_path: data, paginate: {next: cursor, param: after, path: 'data[-1]', has_more: next}",
            vec![
                with_cursor(json!([1, 2]), json!(true)),
                with_cursor(json!([3]), json!(false)),
            ],
            "/x /x?after=2",
        ),
    ];
    for (keys, replies, targets) in cases {
        assert_eq!(
            gather(keys, replies).await,
            (json!([1, 2, 3]), false, targets.to_owned()),
            "{keys}"
        );
    }
}

#[tokio::test]
async fn a_list_that_is_cut_says_so() {
    let elsewhere = Server::start(|_| Reply::json(json!([9])));
    let cases = [
        (
            "paginate: {next: link}",
            vec![linked(json!([1, 2]), &elsewhere.url())],
        ),
        (
            "paginate: {next: link, max_pages: 1}",
            vec![linked(json!([1, 2]), "/b")],
        ),
        (
            "paginate: {next: link, max_items: 2}",
            vec![linked(json!([1, 2]), "/b")],
        ),
        (
            "paginate: {next: link, max_items: 2}",
            vec![Reply::json(json!([1, 2, 3]))],
        ),
        (
            "paginate: {next: link}, max_bytes: 8",
            vec![linked(json!([1, 2]), "/b"), Reply::json(json!([3, 4]))],
        ),
        (
            "paginate: {next: page}",
            vec![Reply::json(json!([1, 2])); 4],
        ),
        (
            "paginate: {next: page}, params: {page: {default: 0}}",
            vec![Reply::json(json!([1, 2])); 2],
        ),
        (
            "response_path: data, paginate: {next: cursor, path: next}",
            vec![
                with_cursor(json!([1]), json!("a")),
                with_cursor(json!([2]), json!("a")),
            ],
        ),
    ];
    for (keys, replies) in cases {
        let count = replies.len();
        let (items, truncated, targets) = gather(keys, replies).await;
        assert_eq!(
            (items, truncated, targets.split(' ').count()),
            (json!([1, 2]), true, count),
            "{keys}"
        );
    }
    assert!(elsewhere.requests().is_empty());
}

/// A server that answers with `pages[n]` for `page=n`, with `unnumbered` for no number, and else with 404.
fn numbered(unnumbered: Value, pages: &[Value]) -> Server {
    let pages = pages.to_vec();
    Server::start(move |request| {
        let page = match request.target.split_once("page=") {
            Some((_, number)) => pages.get(number.parse::<usize>().unwrap()),
            None => Some(&unnumbered),
        };
        page.filter(|page| !page.is_null())
            .map_or(Reply::empty(404), |page| Reply::json(page.clone()))
    })
}

fn targets(server: &Server) -> String {
    server
        .requests()
        .iter()
        .map(|request| request.target.replace("/x", ""))
        .collect()
}

#[tokio::test]
async fn page_numbers_start_at_the_default_else_at_the_minimum() {
    for (schema, items, asked) in [
        (
            "{type: integer, minimum: 0}",
            json!([0, 1, 2]),
            "?page=0?page=1?page=2?page=3",
        ),
        (
            "{type: integer, minimum: 1}",
            json!([1, 2]),
            "?page=1?page=2?page=3",
        ),
        (
            "{type: integer, minimum: 0, exclusiveMinimum: true}",
            json!([1, 2]),
            "?page=1?page=2?page=3",
        ),
        (
            "{type: integer, minimum: 0, default: 1}",
            json!([1, 2]),
            "?page=1?page=2?page=3",
        ),
        ("{type: string, default: '2'}", json!([2]), "?page=2?page=3"),
        (
            "{type: integer, minimum: -2147483648}",
            json!([0, 1, 2]),
            "?page=1?page=2?page=3",
        ),
    ] {
        let server = numbered(json!([0]), &[json!([0]), json!([1]), json!([2])]);
        let operation = format!(
            "{{operationId: x, parameters: [{{name: page, in: query, schema: {schema}}}]}}"
        );
        let document = format!("openapi: 3.0.3\npaths: {{/x: {{get: {operation}}}}}");
        let folder = project(
            &document,
            &format!("url: '{}'", server.url()),
            "operation: x, paginate: {next: page}",
        );
        let result = call(&loaded(&folder), json!({})).await.unwrap();
        assert_eq!(
            (result, targets(&server)),
            (json!({"items": items, "truncated": false}), asked.into()),
            "{schema}"
        );
    }
}

#[tokio::test]
async fn a_caller_who_gives_the_page_gets_the_list_from_there_on() {
    let server = numbered(json!([0]), &[json!([0]), json!([1]), json!([2])]);
    let registry = tool(
        &server,
        "url: BASE/x, paginate: {next: page}, params: {page: {type: integer, required: false}}",
    );
    for (page, items) in [
        (json!(null), json!([0, 1, 2])),
        (json!(0), json!([0, 1, 2])),
        (json!(2), json!([2])),
    ] {
        assert_eq!(
            call(&registry, json!({"page": page})).await.unwrap(),
            json!({"items": items, "truncated": false})
        );
    }
    assert_fails(call(&registry, json!({"page": 3})).await, NotFound, "404");
}

#[tokio::test]
async fn page_0_tells_where_page_1_is_neither_the_first_again_nor_clearly_another() {
    let items = |ids: &[u8]| ids.iter().map(|id| json!({"id": id})).collect::<Value>();
    let (all, first, second) = (items(&[1, 2, 3]), items(&[1, 2]), items(&[3]));
    for (unnumbered, pages) in [
        // With no number it gives everything.
        (&all, [first.clone(), second.clone(), Value::Null]),
        (&all, [first.clone(), first.clone(), second.clone()]),
        (&all, [all.clone(), first.clone(), second.clone()]),
        // An item was added after the first request.
        (
            &items(&[2, 3]),
            [Value::Null, first.clone(), second.clone()],
        ),
    ] {
        let registry = |server| tool(server, "url: BASE/x, paginate: {next: page}");
        let server = numbered(unnumbered.clone(), &pages);
        assert_eq!(
            call(&registry(&server), json!({})).await.unwrap(),
            json!({"items": all, "truncated": false})
        );
    }

    // No two replies are alike, and no item has an id.
    let server = Server::start(|request| match request.target.as_str() {
        "/x?page=2" => Reply::json(json!([])),
        _ => Reply::json(json!([{"name": "a", "age": request.number}])),
    });
    let (keys, remedy) = (
        "url: BASE/x, paginate: {next: page}",
        "params: {page: {default: 1, hidden: true}}",
    );
    assert_fails(call(&tool(&server, keys), json!({})).await, Failed, remedy);
    let result = call(&tool(&server, &format!("{keys}, {remedy}")), json!({}))
        .await
        .unwrap();
    assert_eq!(result["items"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn a_filter_neither_ends_the_list_nor_shifts_the_offset() {
    for path in ["$.data[?@ > 2]", "$[''data''][?@ > 2]"] {
        for (next, asked) in [
            ("page", "/x /x?page=1 /x?page=2"),
            ("offset", "/x /x?offset=2 /x?offset=4"),
        ] {
            let pages = [json!([1, 2]), json!([3, 0]), json!([])]
                .map(|items| with_cursor(items, Value::Null));
            let keys = format!("response_path: '{path}', paginate: {{next: {next}}}");
            assert_eq!(
                gather(&keys, pages).await,
                (json!([3]), false, asked.to_owned())
            );
        }
    }
}

#[tokio::test]
async fn a_path_that_does_not_show_the_paged_list_is_refused() {
    let keys = "url: 'http://127.0.0.1/x', response_path: '$..id', paginate: {next: offset}";
    let refusal = toolwright::Loader::new()
        .tools_text(&crate::tools_file(keys))
        .load()
        .unwrap_err();
    assert!(refusal.to_string().contains("`$.items[*].id`"), "{refusal}");

    let server = Server::replying([with_cursor(json!([1]), Value::Null)]);
    let registry = tool(
        &server,
        "url: BASE, response_path: '$.*[*]', paginate: {next: offset}",
    );
    assert_fails(
        call(&registry, json!({})).await,
        Failed,
        "name its list in `response_path`",
    );
}

#[tokio::test]
async fn a_link_is_found_whatever_else_its_header_holds() {
    for (header, target) in [
        ("</b?q=é>; rel=\"next\"", "/b?q=%C3%A9"),
        ("</b>; title=\"下一页\"; rel=next", "/b"),
        ("</b>; title=\"a <b>, \\\"c\\\"\"; rel=next", "/b"),
        (
            "</a>; title=\"x; rel=next\"; rel=prev,</b?a=1,2;3>;\tREL = \"next\"",
            "/b?a=1,2;3",
        ),
    ] {
        let replies = [
            Reply::json(json!([1])).header("link", header),
            Reply::json(json!([2])),
        ];
        assert_eq!(
            gather("paginate: {next: link}", replies).await,
            (json!([1, 2]), false, format!("/x {target}"))
        );
    }
    let moved = Reply::empty(301).header("location", "/v2/y");
    let replies = [moved, linked(json!([1]), "z?p=2"), Reply::json(json!([2]))];
    assert_eq!(
        gather("paginate: {next: link}", replies).await.2,
        "/x /v2/y /v2/z?p=2"
    );
}

#[tokio::test]
async fn a_reply_that_lacks_has_more_does_not_end_the_list() {
    for next in ["offset", "page", "cursor, path: next"] {
        let pages = [
            (json!([1]), json!("a")),
            (json!([2]), json!("b")),
            (json!([]), Value::Null),
        ];
        let keys = format!("response_path: data, paginate: {{next: {next}, has_more: hasMore}}");
        let (items, truncated, _) =
            gather(&keys, pages.map(|(items, next)| with_cursor(items, next))).await;
        assert_eq!((items, truncated), (json!([1, 2]), false), "{next}");
    }
}

#[tokio::test]
async fn a_missing_page_ends_the_list_unless_it_was_promised() {
    let first = with_cursor(json!([1]), json!("/b"));
    for (missing, kind) in [
        (Reply::empty(404), NotFound),
        (Reply::empty(204), Failed),
        (Reply::json(json!(null)), Failed),
    ] {
        for (next, first) in [
            ("link, path: next", first.clone()),
            ("cursor, path: next", first.clone()),
            ("page, has_more: next", first.clone()),
            ("offset", first.clone().header("link", "</b>; rel=next")),
        ] {
            let server = Server::replying([first, missing.clone()]);
            let registry = tool(
                &server,
                &format!("url: BASE, response_path: '$.data[*]', paginate: {{next: {next}}}"),
            );
            assert_fails(call(&registry, json!({})).await, kind, "promised");
        }
        for next in ["page", "offset"] {
            let keys = format!("response_path: '$.data[*]', paginate: {{next: {next}}}");
            let (items, truncated, _) = gather(&keys, [first.clone(), missing.clone()]).await;
            assert_eq!((items, truncated), (json!([1]), false), "{next}");
        }
    }
}

#[tokio::test]
async fn a_promised_page_that_lacks_its_list_fails_the_call() {
    for second in [
        json!({"error": "rate"}),
        json!({"data": null}),
        json!({"data": "busy"}),
    ] {
        for next in [
            "link, path: next",
            "cursor, path: next",
            "offset, has_more: next",
        ] {
            let server = Server::replying([
                with_cursor(json!([1]), json!("/b")),
                Reply::json(second.clone()),
            ]);
            let registry = tool(
                &server,
                &format!("url: BASE, response_path: '$.data[*]', paginate: {{next: {next}}}"),
            );
            assert_fails(
                call(&registry, json!({})).await,
                Failed,
                "sent no list at `$.data`",
            );
        }
    }
    let keys =
        "response_path: '$.data[*]', success_condition: $.next, paginate: {next: cursor, path: to}";
    let replies = [
        json!({"data": [1], "to": "b", "next": true}),
        json!({"next": true}),
    ]
    .map(Reply::json);
    assert_eq!(
        gather(keys, replies).await,
        (json!([1]), false, "/x /x?cursor=b".into())
    );
}

#[tokio::test]
async fn a_list_may_be_left_out_but_not_be_elsewhere() {
    let keys = "response_path: '$.data[*]', paginate: {next: cursor, path: next}";
    let empty = Reply::json(json!({"schemas": ["urn:list"], "total": 0}));
    assert_eq!(gather(keys, [empty]).await, (json!([]), false, "/x".into()));
    let replies = [
        with_cursor(json!([1]), json!("a")),
        Reply::json(json!({"next": "b"})),
        with_cursor(json!([2]), Value::Null),
    ];
    assert_eq!(gather(keys, replies).await.0, json!([1, 2]));

    let server = Server::replying([Reply::json(json!({"result": {"rows": [{"id": 1}]}}))]);
    assert_fails(
        call(&tool(&server, &format!("url: BASE, {keys}")), json!({})).await,
        Failed,
        "nothing at `$.data`",
    );
}

#[tokio::test]
async fn a_cursor_of_0_is_followed_only_where_more_is_promised() {
    let page = |item, more| Reply::json(json!({"data": [item], "next": 0, "more": more}));
    let keys = "response_path: data, paginate: {next: cursor, path: next, has_more: more}";
    assert_eq!(
        gather(keys, [page(1, json!(true)), page(2, json!(false))]).await,
        (json!([1, 2]), false, "/x /x?cursor=0".into())
    );
    assert_eq!(
        gather(keys, [page(1, Value::Null)]).await,
        (json!([1]), false, "/x".into())
    );
}

#[tokio::test]
async fn a_path_that_narrowly_misses_the_cursor_fails_the_call() {
    let keys = |path| format!("response_path: data, paginate: {{next: cursor, path: {path}}}");
    let reply = Reply::json(
        json!({"data": [1], "meta": {"next": "a", "prev_page_token": "z"}, "nextCursor": "a"}),
    );
    for (path, found) in [
        ("meta.nxt", "`next`"),
        ("mta.next", "`meta`"),
        ("next_cursor", "`nextCursor`"),
    ] {
        let server = Server::replying([reply.clone()]);
        assert_fails(
            call(
                &tool(&server, &format!("url: BASE, {}", keys(path))),
                json!({}),
            )
            .await,
            Failed,
            found,
        );
    }
    for path in ["meta.next_page_token", "paging.after"] {
        assert_eq!(
            gather(&keys(path), [reply.clone()]).await,
            (json!([1]), false, "/x".into())
        );
    }
}

#[tokio::test]
async fn equal_pages_of_equal_items_do_not_show_where_the_numbers_start() {
    let server = numbered(json!([7, 7]), &[json!([7, 7]), json!([7, 7]), json!([1])]);
    for params in [
        "",
        ", params: {page: {type: integer, minimum: 0, required: false}}",
    ] {
        let registry = tool(
            &server,
            &format!("url: BASE/x, paginate: {{next: page}}{params}"),
        );
        assert_fails(call(&registry, json!({})).await, Failed, "from 0 or from 1");
    }
}

/// A server that answers an offset with the two `items` from there on, as `page` wraps them.
fn by_offset(items: Value, page: fn(Value) -> Value) -> Server {
    Server::start(move |request| {
        let offset = request
            .target
            .split_once("offset=")
            .map_or(0, |(_, offset)| offset.parse().unwrap());
        Reply::json(page(
            items
                .as_array()
                .unwrap()
                .iter()
                .skip(offset)
                .take(2)
                .cloned()
                .collect(),
        ))
    })
}

#[tokio::test]
async fn an_offset_neither_drops_an_equal_item_nor_doubles_an_inner_one() {
    let server = by_offset(json!([1, 7, 7, 2]), |items| items);
    let result = call(
        &tool(&server, "url: BASE, paginate: {next: offset}"),
        json!({}),
    )
    .await
    .unwrap();
    assert_eq!(result["items"], json!([1, 7, 7, 2]));

    let nested = "url: BASE, response_path: '$.groups[*].items[*]', paginate: {next: offset}";
    let server = by_offset(
        json!([1, 2, 3]),
        |items| json!({"groups": [{"items": items}]}),
    );
    assert_fails(
        call(&tool(&server, nested), json!({})).await,
        Failed,
        "`groups[0].items`",
    );

    let groups =
        json!([{"id": 1, "items": [1, 1]}, {"id": 2, "items": [1]}, {"id": 3, "items": [1, 2]}]);
    let server = by_offset(groups, |groups| json!({"groups": groups}));
    assert_eq!(
        call(&tool(&server, nested), json!({})).await.unwrap()["items"],
        json!([1, 1, 1, 1, 2])
    );
}
