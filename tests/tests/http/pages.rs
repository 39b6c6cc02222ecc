//! `paginate`.

use serde_json::{Value, json};
use toolwright_tests::server::{Reply, Server};

use crate::{call, tool};

/// The items, whether they were cut, and the targets of the requests.
async fn gather(keys: &str, replies: impl IntoIterator<Item = Reply>) -> (Value, bool, String) {
    let server = Server::replying(replies);
    let mut result = call(&tool(&server, &format!("url: BASE/x, {keys}")), json!({})).await.unwrap();
    let targets: Vec<_> = server.requests().iter().map(|request| request.target.clone()).collect();
    (result["items"].take(), result["truncated"] == true, targets.join(" "))
}

fn linked(items: Value, next: &str) -> Reply {
    Reply::json(items).header("Link", format!("</first?a=1,2>; rel=\"prev\", <{next}>; rel=\"last next\""))
}

fn with_cursor(items: Value, next: Value) -> Reply {
    Reply::json(json!({"data": items, "next": next}))
}

#[tokio::test]
async fn each_way_gives_one_list() {
    let lists = || [json!([1, 2]), json!([3]), json!([])].map(Reply::json);
    let cases = [
        ("paginate: {next: page}", lists().to_vec(), "/x /x?page=2 /x?page=3"),
        ("paginate: {next: offset, param: skip}", lists().to_vec(), "/x /x?skip=2 /x?skip=3"),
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
            vec![with_cursor(json!([1, 2]), json!(true)), with_cursor(json!([3]), json!(false))],
            "/x /x?after=2",
        ),
    ];
    for (keys, replies, targets) in cases {
        assert_eq!(gather(keys, replies).await, (json!([1, 2, 3]), false, targets.to_owned()), "{keys}");
    }
}

#[tokio::test]
async fn a_list_that_is_cut_says_so() {
    let elsewhere = Server::start(|_| Reply::json(json!([9])));
    let cases = [
        ("paginate: {next: link}", vec![linked(json!([1, 2]), &elsewhere.url())]),
        ("paginate: {next: link, max_pages: 1}", vec![linked(json!([1, 2]), "/b")]),
        ("paginate: {next: link, max_items: 2}", vec![linked(json!([1, 2]), "/b")]),
        ("paginate: {next: link, max_items: 2}", vec![Reply::json(json!([1, 2, 3]))]),
        (
            "paginate: {next: link}, max_bytes: 8",
            vec![linked(json!([1, 2]), "/b"), Reply::json(json!([3, 4]))],
        ),
        ("paginate: {next: page}", vec![Reply::json(json!([1, 2])); 2]),
        (
            "response_path: data, paginate: {next: cursor, path: next}",
            vec![with_cursor(json!([1]), json!("a")), with_cursor(json!([2]), json!("a"))],
        ),
    ];
    for (keys, replies) in cases {
        let count = replies.len();
        let (items, truncated, targets) = gather(keys, replies).await;
        assert_eq!((items, truncated, targets.split(' ').count()), (json!([1, 2]), true, count), "{keys}");
    }
    assert!(elsewhere.requests().is_empty());
}
