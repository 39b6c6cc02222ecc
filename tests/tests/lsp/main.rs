//! `toolwright lsp`, run as a process and driven as an editor drives it.

mod clients;
mod completion;
mod diagnostics;
mod fixes;
mod navigation;
mod postgres;
mod projects;
mod robustness;

use toolwright_tests::editor::Editor;
use toolwright_tests::folder::Folder;
use toolwright_tests::toolwright;

const RESOURCES: &str = "\
datasources:
  shop: {url: 'sqlite::memory:', schema: migrations}
apis:
  carrier: {openapi: carrier.yaml}
models:
  writer: {provider: openai, model: gpt-4o}
  embedder: {provider: openai, model: text-embedding-3-small}
vectorstores:
  help: {embedding: embedder}
";

const MIGRATION: &str = "\
-- People who have an account.
CREATE TABLE users (
  id INTEGER PRIMARY KEY,
  email TEXT NOT NULL -- Where we write to.
);
CREATE TABLE orders (
  id INTEGER PRIMARY KEY,
  user_id INTEGER NOT NULL REFERENCES users,
  state TEXT NOT NULL
);
";

const LATER_MIGRATION: &str = "\
ALTER TABLE orders RENAME COLUMN state TO status;
ALTER TABLE orders ADD COLUMN note TEXT; -- What the buyer wrote.
";

const CARRIER: &str = "\
openapi: 3.1.0
servers: [{url: 'https://carrier.example.com'}]
paths:
  /parcels/{order}:
    get:
      operationId: getParcel
      summary: Where an order's parcel is
      parameters:
        - {name: order, in: path, required: true, schema: {type: integer}}
        - {name: language, in: query, description: Of the place's name, schema: {type: string}}
      responses:
        '200': {content: {application/json: {schema: {$ref: '#/components/schemas/Parcel'}}}}
    delete:
      summary: Calls it back
      parameters: [{name: order, in: path, required: true, schema: {type: integer}}]
      responses: {'204': {description: done}}
components:
  schemas:
    Parcel:
      required: [place]
      properties:
        place: {type: string}
        stops: {type: array, items: {$ref: '#/components/schemas/Stop'}}
    Stop: {properties: {city: {type: string}, hour: {type: integer}}}
";

const TOOLS: &str = "\
flows: flows
tools:
  - type: sql
    name: list_orders
    description: Orders of one user
    datasource: shop
    sql: SELECT id, status, note FROM orders WHERE user_id = :user_id
  - type: http
    name: track
    api: carrier
    operation: getParcel
";

const FLOW: &str = "\
name: report
description: Where a user's parcels are
inputs: {user: integer}
nodes:
  - name: orders
    type: list_orders
    inputs: {user_id: '{{ input.user }}'}
";

fn shop() -> Folder {
    Folder::with(&[
        ("resources.yaml", RESOURCES),
        ("migrations/1_start.sql", MIGRATION),
        ("migrations/2_notes.sql", LATER_MIGRATION),
        ("carrier.yaml", CARRIER),
        ("tools.yaml", TOOLS),
        ("flows/report.yaml", FLOW),
    ])
}

fn editor_in(folder: &Folder) -> Editor {
    Editor::start(&mut toolwright!(folder), &folder.path(""))
}

/// [`TOOLS`] and one more tool, whose entry ends with `lines`.
fn with_tool(kind: &str, lines: &str) -> String {
    let lines = lines.replace('\n', "\n    ");
    format!("{TOOLS}  - type: {kind}\n    name: new\n    description: New\n    {lines}\n")
}

fn with_sql(sql: &str) -> String {
    with_tool("sql", &format!("datasource: shop\nsql: {sql}"))
}

/// [`FLOW`] and one more node, whose entry ends with `lines`.
fn with_node(lines: &str) -> String {
    format!(
        "{FLOW}  - name: last\n    {}\n",
        lines.replace('\n', "\n    ")
    )
}

fn labels(editor: &mut Editor, name: &str, marked: &str) -> Vec<String> {
    let items = editor.ask("completion", name, marked);
    let items = items.as_array().into_iter().flatten();
    items
        .map(|item| item["label"].as_str().unwrap().to_owned())
        .collect()
}

fn hover(editor: &mut Editor, name: &str, marked: &str) -> String {
    let hover = editor.ask("hover", name, marked);
    hover["contents"]["value"]
        .as_str()
        .unwrap_or_default()
        .to_owned()
}

/// The file's text after the completion with this label is taken.
fn completed(editor: &mut Editor, name: &str, marked: &str, label: &str) -> String {
    let items = editor.ask("completion", name, marked);
    let item = items
        .as_array()
        .into_iter()
        .flatten()
        .find(|item| item["label"] == label);
    editor.edited(
        name,
        &item.unwrap_or_else(|| panic!("no `{label}` in {items}"))["textEdit"],
    )
}

/// For the first diagnostic that has a help, in the file with this text, each fix: the file that it changes, and that file's text.
fn fixes(editor: &mut Editor, name: &str, text: &str) -> Vec<(String, String)> {
    editor.set(name, text);
    let diagnostics = editor.diagnostics(name);
    let first = diagnostics
        .iter()
        .find(|found| found["message"].to_string().contains("help: "))
        .unwrap_or_else(|| panic!("there is no mistake in\n{text}"));
    let params = serde_json::json!({
        "textDocument": {"uri": editor.uri(name)},
        "range": first["range"],
        "context": {"diagnostics": [first]},
    });
    let actions = editor.request("textDocument/codeAction", params);
    let mut fixed = Vec::new();
    for action in actions
        .as_array()
        .unwrap()
        .iter()
        .filter(|action| action["diagnostics"][0] == *first)
    {
        let (uri, edits) = action["edit"]["changes"]
            .as_object()
            .unwrap()
            .iter()
            .next()
            .unwrap();
        let name = editor.name(uri);
        fixed.push((name.clone(), editor.edited(&name, &edits[0])));
    }
    fixed
}
