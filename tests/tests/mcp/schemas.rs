//! Schemas and instructions as real clients need them.

use serde_json::{Value, json};
use toolwright_tests::database::{Database, Driver};
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::server::{Reply, Server};

use crate::official::{CLIENTS, client};
use crate::peer::{Piped, STOCK, app, initialize, request};

fn properties(server: &mut Piped) -> Value {
    server.ask(request(1, "tools/list", json!({})))["result"]["tools"][0]["inputSchema"]["properties"].take()
}

#[test]
fn parameters_are_listed_under_names_that_providers_take() {
    let api = Server::start(|_| Reply::json(json!({})));
    let params = "{'filter[name]': string, $top: {type: integer, required: false, nullable: true}, 城市: string}";
    let tools = format!(
        "tools: [{{type: http, name: find, description: d, url: '{}', params: {params}}}]",
        api.url()
    );
    let folder = Folder::with(&[("tools.yaml", &tools)]);
    let mut server = Piped::initialized(folder.command(STOCK).arg("mcp"));
    let names: Vec<_> = properties(&mut server)
        .as_object()
        .unwrap()
        .keys()
        .cloned()
        .collect();
    assert!(names.iter().all(|name| {
        name.bytes()
            .all(|c| c.is_ascii_alphanumeric() || b"_.-".contains(&c))
    }));
    assert_eq!(properties(&mut server)[&names[1]]["type"], "integer");
    server.call(
        "find",
        json!({&names[0]: "a", &names[1]: 2, &names[2]: "c"}),
    );
    server.call("find", json!({"filter[name]": "a", "$top": 2, "城市": "c"}));
    let sent: Vec<_> = api.requests().into_iter().map(|sent| sent.target).collect();
    assert_eq!(
        sent,
        ["/?filter%5Bname%5D=a&%24top=2&%E5%9F%8E%E5%B8%82=c"; 2]
    );
}

#[test]
fn a_json_parameter_says_what_it_takes() {
    let folder = Folder::with(&[
        ("schema.sql", "CREATE TABLE notes (doc JSON NOT NULL);"),
        (
            "resources.yaml",
            "datasources: {db: {url: 'sqlite::memory:', schema: schema.sql}}",
        ),
        (
            "tools.yaml",
            "tools: [{type: sql, name: save, description: d, datasource: db, sql: INSERT INTO notes VALUES (:doc)}]",
        ),
    ]);
    let doc =
        properties(&mut Piped::initialized(folder.command(STOCK).arg("mcp")))["doc"].to_string();
    assert!(
        doc.contains("\"object\"") && doc.contains("\"array\""),
        "{doc}"
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL, and Node and Python with the MCP clients"]
async fn strings_say_their_form_and_what_is_not_finite_passes_the_output_schema() {
    let schema = "CREATE TABLE jobs (at timestamp NOT NULL, every interval NOT NULL, price numeric NOT NULL, tags text[])";
    let database = Database::create(Driver::Postgres, schema).await;
    let tools = "tools:
- {type: sql, name: add, description: d, datasource: db, sql: 'INSERT INTO jobs VALUES (:at, :every, :price, :tags)'}
- type: sql
  name: offer
  description: d
  datasource: db
  sql: SELECT 'infinity'::timestamptz AS until, 'infinity'::date AS day, 'NaN'::float8 AS score";
    let resources = format!(
        "datasources: {{db: {{url: '{}', lock: toolwright.lock}}}}",
        database.url
    );
    let folder = Folder::with(&[("tools.yaml", tools), ("resources.yaml", &resources)]);
    assert_eq!(run(folder.command(STOCK).args(["tools", "lock"])).code, 0);
    let listed = properties(&mut Piped::initialized(folder.command(STOCK).arg("mcp")));
    for name in ["at", "every", "price"] {
        assert!(
            listed[name]["description"]
                .as_str()
                .unwrap()
                .contains(|c: char| c.is_ascii_digit()),
            "{listed}"
        );
    }
    for official in CLIENTS {
        let got =
            run(client(official, &folder).args(["auto", r#"[{"name": "offer"}]"#, STOCK, "mcp"]))
                .json();
        assert_eq!(got["results"][0]["rows"][0]["score"], "NaN");
    }
}

#[test]
fn the_instructions_fit_and_a_tool_has_the_guide() {
    let mut server = Piped::start(&mut app());
    let hello = server.ask(initialize("2025-06-18"));
    let instructions = hello["result"]["instructions"].as_str().unwrap();
    assert!(instructions.chars().count() <= 2048 && instructions.contains("flow_list_nodes"));
    let listed = server.call("flow_list_nodes", json!({}));
    assert!(
        listed["structuredContent"]["guide"]
            .as_str()
            .unwrap()
            .contains("for_each")
    );
}
