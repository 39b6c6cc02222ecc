//! Small schemas that are vast when written out, and long ones, in a process that has little memory and time.

#![cfg(target_os = "linux")]

use serde_json::{Map, Value, json};
use toolwright_tests::folder::{Folder, Ran, run};
use toolwright_tests::server::{Reply, Server};

/// Runs the command with 768 MiB of memory and two minutes of CPU. Past either it dies of a signal, which fails [`run`].
fn capped(folder: &Folder, arguments: &str) -> Ran {
    let mut shell = folder.command("sh");
    shell.args([
        "-c",
        r#"ulimit -d 786432 && ulimit -t 120 && exec "$0" "$@""#,
    ]);
    run(shell
        .arg(env!("CARGO_BIN_EXE_toolwright-under-test"))
        .args(arguments.split(' ')))
}

#[track_caller]
fn output_of(folder: &Folder, arguments: &str) -> String {
    let ran = capped(folder, arguments);
    assert_eq!(
        ran.code,
        0,
        "{arguments}: {}",
        &ran.stderr[..ran.stderr.floor_char_boundary(2000)]
    );
    ran.stdout
}

#[track_caller]
fn assert_refused(folder: &Folder, arguments: &str, words: &str) {
    let ran = capped(folder, arguments);
    let said = &ran.stderr[..ran.stderr.floor_char_boundary(4000)];
    assert!(
        ran.code == 1 && said.contains(words),
        "{arguments}: {}: {said}",
        ran.code
    );
}

fn to(name: impl std::fmt::Display) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

fn list_of(item: Value) -> Value {
    json!({"type": "array", "items": item})
}

/// The schemas `S0` to `S{count}`. Each is made by `link` from its number and the next one, and the last is a string.
fn chain(count: usize, link: impl Fn(usize, Value) -> Value) -> Map<String, Value> {
    let mut schemas: Map<_, _> = (0..count)
        .map(|n| (format!("S{n}"), link(n, to(format!("S{}", n + 1)))))
        .collect();
    schemas.insert(format!("S{count}"), json!({"type": "string"}));
    schemas
}

/// Levels of `width` unions, `S0` among the first, each of which has all those of the next level as its members.
fn lattice(levels: usize, width: usize, last: impl Fn(usize) -> Value) -> Map<String, Value> {
    let schema = |n: usize| {
        let next = (n / width + 1) * width;
        if n / width == levels {
            return last(n);
        }
        json!({"oneOf": (next..next + width).map(|n| to(format!("S{n}"))).collect::<Vec<_>>()})
    };
    (0..(levels + 1) * width)
        .map(|n| (format!("S{n}"), schema(n)))
        .collect()
}

/// A project whose tool `echo`, with further `keys`, posts `body` to a server that sends it back.
struct Project {
    folder: Folder,
    _server: Server,
}

impl Project {
    fn with_body(body: Value, schemas: Map<String, Value>, keys: &str) -> Self {
        let server = Server::start(|request| Reply::json(request.json()));
        let content = json!({"application/json": {"schema": body}});
        let operation = |id: &str| {
            let responses = json!({"200": {"description": "d", "content": content}});
            json!({"post": {"operationId": id, "summary": "s", "requestBody": {"content": content}, "responses": responses}})
        };
        let paths = json!({"/echo": operation("echo"), "/again": operation("again"), "/plain": {"get": {"operationId": "plain"}}});
        let document =
            json!({"openapi": "3.1.0", "paths": paths, "components": {"schemas": schemas}});
        let folder = Folder::with(&[
            ("api.json", &document.to_string()),
            (
                "resources.yaml",
                &format!(
                    "apis: {{api: {{openapi: api.json, url: '{}'}}}}",
                    server.url()
                ),
            ),
            (
                "tools.yaml",
                &format!("tools: [{{type: http, name: echo, api: api, operation: echo, {keys}}}]"),
            ),
        ]);
        Self {
            folder,
            _server: server,
        }
    }

    /// One whose parameter `value` is an `S0`.
    fn of(schemas: Map<String, Value>, keys: &str) -> Self {
        Self::with_body(
            json!({"properties": {"value": to("S0"), "id": {"type": "integer"}}}),
            schemas,
            keys,
        )
    }

    /// Lists, imports and generates the tool, and has `value` judged as an argument and as a reply.
    #[track_caller]
    fn assert_works_with(&self, value: Value) {
        assert!(output_of(&self.folder, "tools list --format json").len() < 200_000);
        assert!(output_of(&self.folder, "tools import api --all").contains("again"));
        assert!(output_of(&self.folder, "tools expand").len() < 1_000_000);
        self.folder
            .write("args.json", json!({"value": value}).to_string());
        assert_eq!(
            capped(&self.folder, "tools call echo --args @args.json").json()["value"],
            value
        );
    }
}

#[test]
fn nested_unions_of_a_type_and_its_lists_or_maps() {
    for keyword in ["oneOf", "anyOf"] {
        let lists = Project::of(
            chain(
                22,
                |_, next| json!({keyword: [next, list_of(next.clone())]}),
            ),
            "",
        );
        lists.assert_works_with(json!([["a", ["b"]], "c"]));
        lists.assert_works_with((0..20).fold(json!("a"), |inner, _| json!([inner])));
        assert_refused(&lists.folder, "tools call echo value=[[1]]", "`value");
        let maps = chain(
            22,
            |_, next| json!({keyword: [next, {"additionalProperties": next}]}),
        );
        Project::of(maps, "")
            .assert_works_with((0..6).fold(json!("a"), |inner, _| json!({"a": inner})));
    }
}

#[test]
fn variants_that_differ_only_deep_down_or_late_in_a_list() {
    let object = |name: &str, schema: Value| json!({"properties": {name: schema}});
    let variant = |name| {
        object(
            "data",
            list_of(object("data", object(name, json!({"type": "string"})))),
        )
    };
    let deep = Map::from_iter([(
        "S0".to_owned(),
        json!({"oneOf": [variant("cat"), variant("dog")]}),
    )]);
    Project::of(deep, "").assert_works_with(json!({"data": [{"data": {"dog": "rex"}}]}));

    let variant = |name| list_of(object(name, json!({"type": "string"})));
    let late = Map::from_iter([(
        "S0".to_owned(),
        json!({"oneOf": [variant("cat"), variant("dog")]}),
    )]);
    let items = std::iter::repeat_n(json!({}), 10).chain([json!({"dog": "rex"})]);
    Project::of(late, "").assert_works_with(items.collect());
}

#[test]
fn a_long_name_counts_each_time_that_it_is_repeated() {
    let object = |name: String| json!({"properties": {name: {"type": "string"}}});
    let unions =
        (0..9).map(|n| json!({"oneOf": [object(format!("a{n}")), object(format!("b{n}"))]}));
    let parts: Vec<_> = unions.chain([object("n".repeat(100_000))]).collect();
    let project = Project::of(
        Map::from_iter([("S0".to_owned(), json!({"allOf": parts}))]),
        "",
    );
    assert_refused(&project.folder, "tools expand", "the schemas multiply");
}

#[test]
fn unions_that_share_their_members() {
    let scalars = Project::of(
        lattice(
            40,
            2,
            |n| json!({"type": if n % 2 == 0 { "integer" } else { "boolean" }}),
        ),
        "",
    );
    scalars.assert_works_with(json!(true));
    assert_refused(
        &scalars.folder,
        "tools call echo value=[]",
        "must be an integer, or a boolean",
    );

    let objects = || {
        lattice(
            10,
            6,
            |n| json!({"properties": {"id": {"type": "integer"}, format!("p{n}"): {}}}),
        )
    };
    output_of(
        &Project::of(objects(), "response_path: $.value.id").folder,
        "tools validate",
    );
    assert_refused(
        &Project::of(objects(), "fields: [value.id]").folder,
        "tools validate",
        "limit of 10000 types",
    );
}

#[test]
fn a_wide_union_whose_members_hold_it() {
    let member =
        |n| json!({"properties": {"next": to("S0"), format!("p{n}"): {"type": "integer"}}});
    let schemas = chain(
        1,
        |_, _| json!({"oneOf": (0..200).map(member).collect::<Vec<_>>()}),
    );
    Project::of(schemas, "")
        .assert_works_with(json!({"next": {"next": {"next": {"next": {"p7": 1}}}}}));
}

#[test]
fn a_union_that_is_its_own_member_by_way_of_another() {
    let link = |n, next: Value| match n {
        0 => json!({"oneOf": [list_of(next.clone()), next]}),
        _ => json!({"oneOf": [to("S0"), next]}),
    };
    Project::of(chain(2, link), "").assert_works_with(json!(["a"]));
}

#[test]
fn a_value_inside_too_many_unions() {
    let link = |n, next| match n {
        40 => json!({"oneOf": [list_of(to("S0")), next]}),
        _ => json!({"oneOf": [next, {"type": "boolean"}]}),
    };
    let project = Project::of(chain(41, link), "");
    project.assert_works_with(json!([[[[["a"]]]]]));
    let deep = format!("{}\"a\"{}", "[".repeat(100), "]".repeat(100));
    assert_refused(
        &project.folder,
        &format!("tools call echo value={deep}"),
        "limit of 256 unions",
    );

    // A server's threads have less stack than the main one.
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
    let params = json!({"name": "echo", "arguments": {"value": deep.parse::<Value>().unwrap()}, "_meta": meta});
    project.folder.write(
        "line",
        json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).to_string(),
    );
    let line = std::fs::File::open(project.folder.path("line")).unwrap();
    let served = run(toolwright_tests::toolwright!(project.folder, "mcp").stdin(line));
    assert!(served.stdout.contains("limit of 256 unions"), "{served:?}");
}

#[test]
fn a_large_reply_deep_inside_unions() {
    let link = |_, _| json!({"oneOf": [list_of(to("S0")), {"type": "integer"}, {"required": ["id"], "properties": {"id": {"type": "integer"}}}]});
    // Its last two parts fit no variant, and are kept as they came.
    let mut value =
        json!([vec![json!({"id": 1, "dropped": vec![0; 200_000]})], {"id": "x", "more": [1]}, "y"]);
    let mut expected = json!([[{"id": 1}], {"id": "x", "more": [1]}, "y"]);
    for _ in 0..100 {
        (value, expected) = (json!([value]), json!([expected]));
    }
    let server = Server::start(move |_| Reply::json(json!({"value": value})));
    let project = Project::of(chain(1, link), "");
    project.folder.write(
        "resources.yaml",
        format!(
            "apis: {{api: {{openapi: api.json, url: '{}'}}}}",
            server.url()
        ),
    );
    assert_eq!(
        capped(&project.folder, "tools call echo").json()["value"],
        expected
    );
}

#[test]
fn many_uses_of_a_long_enum() {
    let project = |values: Vec<Value>| {
        let uses: Map<_, _> = (0..500).map(|n| (format!("p{n}"), to("S0"))).collect();
        Project::with_body(
            json!({"properties": uses}),
            chain(1, |_, _| json!({"enum": values})),
            "",
        )
    };
    let of_strings = project((0..2000).map(|n| json!(format!("v{n}"))).collect());
    assert!(output_of(&of_strings.folder, "tools expand").len() < 2_000_000);
    assert_refused(
        &project((0..2000).map(Value::from).collect()).folder,
        "tools validate",
        "limit of 50000",
    );
}

#[test]
fn unions_under_an_all_of() {
    let choices = |keyword: &str, count: usize| {
        let member =
            |name: String| json!({"required": [name], "properties": {name: {"type": "string"}}});
        let choice = |n| json!({keyword: [member(format!("a{n}")), member(format!("b{n}"))]});
        chain(
            1,
            |_, _| json!({"allOf": (0..count).map(choice).collect::<Vec<_>>()}),
        )
    };
    Project::of(choices("oneOf", 4), "")
        .assert_works_with(json!({"a0": "x", "b1": "x", "b2": "x", "a3": "x"}));
    for (keyword, count) in [("oneOf", 14), ("anyOf", 40)] {
        let project = Project::of(choices(keyword, count), "");
        assert_refused(&project.folder, "tools validate", "limit of 50000");
        // The operations that do not use the schema are not held to account for it.
        let imported = capped(&project.folder, "tools import api --all").stdout;
        assert!(
            imported.contains("plain") && !imported.contains("again"),
            "{imported}"
        );
    }
}

#[test]
fn objects_that_are_merged_in_ever_new_ways() {
    // After each `a` or `b` another set of the schemas holds, and there are 2^30 of those.
    let link = |n, next: Value| match n {
        0 => json!({"properties": {"a": {"allOf": [to("S0"), next]}, "b": to("S0")}}),
        _ => json!({"properties": {"a": next, "b": next}}),
    };
    let mut schemas = chain(30, link);
    schemas["S30"] = json!({"properties": {"end": {}}});
    assert_refused(
        &Project::of(schemas, "").folder,
        "tools validate",
        "limit of 50000",
    );
}

#[test]
fn a_chain_of_50_000_objects() {
    let project = Project::of(
        chain(50_000, |_, next| json!({"properties": {"next": next}})),
        "",
    );
    assert!(output_of(&project.folder, "tools expand").contains("pub struct S49999 "));
}

#[test]
fn long_chains_of_anything_else() {
    type Link = fn(Value) -> Value;
    let links: [(Link, &str); 5] = [
        (|next| next, "64 levels"),
        (|next| json!({"allOf": [next]}), "64 levels"),
        (list_of, "48 levels"),
        (|next| json!({"additionalProperties": next}), "48 levels"),
        (
            |next| json!({"anyOf": [next, {"type": "integer"}]}),
            "48 levels",
        ),
    ];
    for (link, limit) in links {
        let schemas = chain(2000, |_, next| link(next));
        assert_refused(
            &Project::of(schemas.clone(), "").folder,
            "tools validate",
            limit,
        );
        // Read from its end, no step goes deep.
        let steps: Map<_, _> = (0..200)
            .rev()
            .map(|n| (format!("p{n}"), to(format!("S{}", n * 10))))
            .collect();
        let backwards = Project::with_body(json!({"properties": steps}), schemas, "");
        assert_refused(&backwards.folder, "tools expand", limit);
    }
}

#[test]
fn the_code_of_a_tool_grows_as_its_parameters_do() {
    let code_bytes = |count: usize| {
        let names: Vec<_> = (0..count).map(|n| format!("p{n}")).collect();
        let properties: Map<_, _> = names
            .iter()
            .map(|name| (name.clone(), json!({"type": "string"})))
            .collect();
        let project = Project::with_body(
            json!({"properties": properties, "required": names}),
            Map::new(),
            "",
        );
        output_of(&project.folder, "tools expand").len()
    };
    let (few, many) = (code_bytes(500), code_bytes(2000));
    assert!(few < 1_500_000 && many < 5 * few, "{few}, {many}");
}

#[test]
fn a_remote_tool_whose_definitions_repeat() {
    use toolwright_plan::remote::RemoteTool;

    let next = |n: usize| json!({"$ref": format!("#/$defs/D{}", n + 1)});
    let definition = |n| json!({"description": "words ".repeat(200), "properties": {"a": next(n), "b": next(n)}});
    let definitions: Map<_, _> = (0..14).map(|n| (format!("D{n}"), definition(n))).collect();
    let schema = json!({"properties": {"value": next(0)}, "$defs": definitions});
    let listed = RemoteTool::read(&json!({"name": "a", "inputSchema": schema}))
        .input
        .to_schema();
    assert!(listed.to_string().len() < 1_500_000);
    assert!(listed["properties"]["value"]["properties"]["a"]["properties"]["b"].is_object());
}
