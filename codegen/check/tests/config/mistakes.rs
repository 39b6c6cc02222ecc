//! Each mistake gives one diagnostic. The snapshots pin what it says and what it underlines.

use std::fmt::Write;

use toolwright_check::Checked;

use crate::check;

const RESOURCES: &str =
    "{vectorstores: {manuals: {}}, mcp_servers: {github: {command: gh}}, datasources: {shop: {}}}";

/// Checks each line of `cases`, in which `⏎` is a line break.
fn table(cases: &str, check: impl Fn(&str) -> Checked) -> String {
    let mut table = String::new();
    for case in cases.lines().map(str::trim).filter(|case| !case.is_empty()) {
        let checked = check(&case.replace('⏎', "\n"));
        // The SQL is not checked here, which each sql tool is warned of.
        let mut said = checked
            .report
            .diagnostics()
            .iter()
            .filter(|d| !d.message().contains("is not checked"));
        let (Some(only), None) = (said.next(), said.next()) else {
            panic!("{case}\n{}", checked.report)
        };
        let underlined = only.span().unwrap().text().replace('\n', "⏎");
        writeln!(
            table,
            "{case}\n    {:?} at `{underlined}`: {}",
            only.level(),
            only.message()
        )
        .unwrap();
        only.help_text()
            .inspect(|help| writeln!(table, "    help: {help}").unwrap());
    }
    table
}

/// Each case is more keys of a tool that starts with `start`.
fn tools(start: &str, cases: &str) -> String {
    table(cases, |keys| {
        check(
            &format!("tools: [{{name: t, description: d, {start}, {keys}}}]"),
            RESOURCES,
        )
    })
}

#[test]
fn in_the_file() {
    let cases = r#"
        version: 2⏎tools: {new: format}
        version: one
        tool: []
        datasources: {}
        tools: {a: b}
        tools: [fetch]
        - type: http
        just words
        ```yaml⏎tools: []⏎```
        version:1⏎tools: []
        version: 1⏎tools：[]⏎flows: []
        version: 1⏎⏎tools: []
        tools: [{type:http, name:t}]
        tools: [{type: http, url: ${BASE}/a}]
        tools:⏎	- type: http
        tools:⏎  - url: sqlite::memory:⏎    type: sql
        tools: [*missing]
        tools: &self [*self]
        tools: !include other.yaml
        tools: "unclosed
        tools: []⏎---⏎tools: []
        tools: []⏎tools: []
        <<: 5
        [a]: b
        tools: [{name: t}]
        tools: [{typ: native, name: t, description: d, module: m, function: f}]
        tools: [{type: grpc, name: t}]
        tools: [{type: RPC, name: t}]
        tools: [{type: native, description: d, module: m, function: f}]
        tools: [{type: native, name: t, module: m, function: f}]
        tools: [{type: native, name: 2fa, description: d, module: m, function: f}]
        tools: [{type: native, name: 查询, description: d, module: m, function: f}]
        tools: [{type: native, name: get.user, description: d, module: m, function: f}]
        tools: [{type: native, name: flowRun, description: d, module: m, function: f}]
        tools: [&t {type: native, name: get, description: d, module: m, function: f}, {<<: *t, name: GET}]
        tools: [&t {type: native, name: get, description: d, module: m, function: f}, {<<: *t, name: get_call}]
        tools: [&t {type: native, name: get_node, description: d, module: m, function: f}, {<<: *t, name: get}]
        tools: [&t {type: native, name: a_b, description: d, module: m, function: f}, {<<: *t, name: a, params: {b: {enum: [x]}}}]
        tools: [&t {type: native, name: a, description: d, module: m, function: f, timeout: 0}, {<<: *t, name: b}]
    "#;
    insta::assert_snapshot!(table(cases, |file| check(file, RESOURCES)));
}

#[test]
fn in_types() {
    let cases = r#"
        params: [a, b]
        parameters: {a: string}
        params: {a: text}
        params: {a: [string]}
        params: {a: {type: intger, default: 1, minimum: 0}}
        params: {a: {type: int, optional: true}}
        params: {a: {type: int, required: maybe}}
        params: {a: {type: int, required: true, default: 1}}
        params: {a: {type: int, default: 1.5}}
        params: {a: {type: int, minimum: 1, default: 0}}
        params: {a: {maximum: 5, default: 6}}
        params: {a: {type: int, minimum: low}}
        params: {a: {type: string, minimum: 1}}
        params: {a: {type: string, items: int}}
        params: {a: {type: list, properties: {b: int}}}
        params: {a: {type: int, format: uuid}}
        params: {a: {format: datetime}}
        params: {a: {format: date, default: 2023-02-29}}
        params: {a: {format: uuid, default: abc}}
        params: {a: {format: date-time, default: "2024-01-31T10:00:00"}}
        params: {a: {enum: []}}
        params: {a: {enum: [x, x]}}
        params: {a: {type: int, enum: [1, two]}}
        params: {a: {enum: [1, 2], default: 3}}
        params: {a: {type: bool, enum: [true]}}
        params: {a: {items: int, default: [1, x]}}
        params: {a: {properties: {city: string}, default: {citty: x}}}
        params: {a: {properties: {city: string}, default: {}}}
        params: {a: {properties: {b: {from: auth}}}}
        params: {a: {from: baggage}}
        params: {a: {from: user}}
        params: {a: {in: query}}
        params: {a: {choices: {x: y}}}
        params: {user_id: int, userId: int}
        params: {"": int}
        params: {call: {enum: [a]}}
        output: {properties: {a: strng}}
        timeout: 5s
        timeout: 1e99
        tags: [[a]]
        error_message: failed
        success_condition: $.code == 0
    "#;
    insta::assert_snapshot!(tools("type: native, module: m, function: f", cases));
}

#[test]
fn in_http_tools() {
    let urls = r#"
        ulr: "https://a.test/"
        endpoint: "https://a.test/"
        url: ~
        url: {base}
        url: "ftp://a.test/"
        url: "https://"
        url: "https://a.test:99999/"
        url: "{base}/items"
        url: "$BASE/items"
        url: "${BASE/items"
        url: "${BASE URL}/items"
        url: "${A:-${B}}/items"
        url: "${BASE:-a.test}/items"
        url: "https://a.test/{}"
        url: "https://a.test/{a b}"
        url: "https://a.test/{{id}}"
        url: "https://a.test/id}"
        url: "https://a.test/#{id}"
        url: "https://a.test/a\nb"
        url: "https://me:hunter2@a.test/"
        url: "https://a.test/?api_key=hunter2"
        url: "https://a.test/{userId}", params: {user_id: int}
        url: "https://a.test/{citty}", params: {city: string}
        url: "https://a.test/{id}", params: {id: {type: int, nullable: true}}
        url: "https://a.test/{tenent}", params: {tenant: {from: baggage.tenant}}
        url: "https://a.test/{id}", params: {id: list}
        url: "https://a.test/:id", params: {id: int}
        url: "https://a.test/${id}", params: {id: int}
        url: "https://a.test/?x={x}&q=repo:{a}+label:{b}", params: {b: {required: false}}
    "#;
    let others = r#"
        method: FETCH
        sql: SELECT 1
        headers: [a]
        headers: {Accept: a, accept: b}
        headers: {Content-Length: 5}
        headers: {A: "a\r\nB: b"}
        headers: {A: {token}}
        headers: {Authorization: Bearer hunter2}
        headers: {Authorization: "${KEY}"}, forward_auth: true
        headers: {A: "{{ id }}"}, params: {id: int}
        params: {名: {in: header}}
        params: {id: {in: path}}
        params: {id: {in: cookie}}
        method: POST, body: '{"a": "{a}"}'
        method: POST, body: {a: {a}}
        method: POST, body: {"{key}": 1}
        method: POST, body: {q: "{a} {b}"}, params: {b: {required: false}}
        method: POST, body: {a: 1}, params: {a: int}
        method: POST, body: [1], params: {a: int}
        method: POST, body: {a: {b: 1}}, content_type: form
        method: POST, content_type: text/xml
        method: POST, headers: {Content-Type: text/plain}, body: "{text}"
        method: POST, retries: 2
        method: HEAD, body: {a: 1}
        retries: -1
        retries: 1000
        max_bytes: 0
        response_path: a..
        response_path: "$[?(((((((@)))))))]"
        response_path: "items[*].id", output: integer
    "#;
    insta::assert_snapshot!(
        tools("type: http", urls) + &tools("type: http, url: 'https://a.test/'", others)
    );
}

#[test]
fn in_other_tools() {
    let sql = r#"
        returns: many
        datasource: shop, url: "sqlite::memory:"
        datasource: shpo
        url: shop.db
        datasource: shop, returns: all
        datasource: shop, row_limit: 0
        datasource: shop, output: string
    "#;
    let vector = r#"
        k: 2.5
        search_type: exact
        filter: {year: {$gt: 2020}}
        filter: {tenant: ~}
        filter: {tenant: {tenant}}
        filter: {tenant: "{tenent}"}, params: {tenant: {from: baggage.tenant}}
        filter: {owner: "{tenant}/{team}"}, params: {team: {required: false}}
        params: {tenant: string}
        params: {query: integer}
        params: {K: integer}
        k: 8, params: {k: {maximum: 5}}
    "#;
    let native = r#"
        module: m
        module: a..b, function: f
        module: a::crate, function: f
        module: m, function: m::f
        module: m, function: f()
    "#;
    insta::assert_snapshot!(
        tools("type: sql, sql: SELECT 1", sql)
            + &tools("type: vector, store: manuals", vector)
            + &tools("type: native", native)
            + &tools("type: mcp", "server: gitub")
    );
}

#[test]
fn in_resources() {
    let cases = r#"
        version: 7
        tools: []
        datasource: {}
        datasources: [a]
        datasources: {a: "sqlite::memory:"}
        datasources: {a: {url: "oracle://db"}}
        datasources: {a: {url: $DATABASE_URL}}
        datasources: {a: {url: "postgres://me:hunter2@db/app"}}
        datasources: {a: {url: "${URL:-postgres://me:hunter2@db/app}"}}
        datasources: {a: {url: "mysql://db/app", driver: postgresql}}
        datasources: {a: {driver: sqllite}}
        datasources: {a: {readonly: true}}
        datasources: {a: {max_connections: 0}}
        datasources: {a: {schema: "${SCHEMA}"}}
        vectorstores: {a: {provider: qdrant, url: "http://a.test"}}
        vectorstores: {a: {url: "http://a.test"}}
        vectorstores: {a: {provider: pgvector, url: "mysql://db"}}
        vectorstores: {a: {provider: chroma, url: "localhost:8000"}}
        vectorstores: {a: {provider: chroma, documents: a.jsonl}}
        vectorstores: {a: {documents: missing.jsonl}}
        vectorstores: {a: {embedding: smal}}⏎models: {small: {model: m}}
        vectorstores: {a: {provider: chroma, options: {tennant: x}}}
        vectorstores: {a: {options: {tenant: x}}}
        vectorstores: {a: {options: {mmr_lambda: 2, mmr_candidates: "${N}"}}}
        vectorstores: {a: {options: {mmr_candidates: 0}}}
        models: {a: {}}
        models: {a: {model: m, api_key: hunter2}}
        models: {a: {model: m, provider: local, base_url: "http://a.test"}}
        mcp_servers: {a: {}}
        mcp_servers: {a: {url: "http://a.test", command: c}}
        mcp_servers: {a: {url: "http://a.test", args: [x]}}
        mcp_servers: {a: {command: c, args: -v}}
    "#;
    insta::assert_snapshot!(table(cases, |resources| check("", resources)));
}

#[test]
fn a_faulty_resource_is_not_blamed_on_the_tools_that_name_it() {
    let tools = "tools: [{type: vector, name: a, description: d, store: s}, {type: sql, name: b, description: d, datasource: db, sql: SELECT 1}]";
    for resources in [
        "{unclosed",
        "version: 9",
        "{vectorstores: {s: {}}, datasources: {db: 5}}",
        "{stores: {s: {}}}",
    ] {
        assert_eq!(
            check(tools, resources).report.diagnostics().len(),
            1,
            "{resources}"
        );
    }
}

#[test]
fn every_mistake_of_one_tool_and_of_both_files_is_reported_in_order() {
    let tools = "tools:\n- type: http\n  name: a b\n  description: d\n  method: GTE\n  url: x\n  timeout: 0\n  params: {a: intger}";
    let checked = check(tools, "models: {m: {}}");
    let places: Vec<_> = checked
        .report
        .diagnostics()
        .iter()
        .map(|d| d.span().unwrap().to_string())
        .collect();
    let expected = [
        "resources.yaml:1:13",
        "tools.yaml:3:9",
        "tools.yaml:5:11",
        "tools.yaml:6:8",
        "tools.yaml:7:12",
        "tools.yaml:8:15",
    ];
    assert_eq!(places, expected);
}

#[test]
fn a_header_that_cannot_be_sent_or_misnames_the_body() {
    let cases = [
        ("headers: {X-Name: José}", "not ASCII"),
        (
            "headers: {Content-Type: application/x-www-form-urlencoded}, body: {a: 1}",
            "sent as JSON",
        ),
        (
            "headers: {content-type: application/json}, content_type: form, body: {a: 1}",
            "URL-encoded form",
        ),
    ];
    for (keys, words) in cases {
        let start = "name: t, description: d, type: http, method: POST, url: 'https://a.test'";
        let checked = check(&format!("tools: [{{{start}, {keys}}}]"), RESOURCES);
        assert!(
            checked.bundle().is_none() && crate::only_message(&checked).contains(words),
            "{keys}"
        );
    }
}
