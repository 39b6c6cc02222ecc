//! What is offered at each sort of place.

use toolwright_tests::folder::Folder;

use crate::{RESOURCES, TOOLS, completed, editor_in, labels, shop, with_node, with_sql, with_tool};

const ORDERS: &str = "id user_id status note";

/// Each case is a text with a cursor, and the labels in order. If those end in `..`, they are only among the labels.
#[track_caller]
fn assert_offers(folder: &Folder, name: &str, cases: &[(String, &str)]) {
    let mut editor = editor_in(folder);
    let mut failures = Vec::new();
    for (text, expected) in cases {
        let found = labels(&mut editor, name, text);
        let holds = match expected.strip_suffix(" ..") {
            Some(some) => some
                .split(' ')
                .all(|one| found.iter().any(|own| own == one)),
            None => found.join(" ") == *expected,
        };
        if !holds {
            failures.push(format!(
                "{}expected `{expected}`, found {found:?}",
                text.trim_start_matches(TOOLS)
            ));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn keys_and_their_values() {
    let sql = |lines| with_tool("sql", lines);
    assert_offers(
        &shop(),
        "tools.yaml",
        &[
            ("‸".into(), "version tools flows instructions $schema"),
            (
                "tools:\n  - ‸".into(),
                "type name description tags timeout scopes confirm rate_limit",
            ),
            (
                "tools:\n  - type: ‸".into(),
                "http sql query vector native mcp",
            ),
            (
                "tools:\n- type: query\n  name: ask\n  ‸\n".into(),
                "description tags timeout scopes confirm rate_limit datasource tables row_limit",
            ),
            (sql("data‸\nsql: SELECT 1"), "datasource params returns .."),
            (sql("returns: ‸"), "many one optional affected"),
            (sql("returns:‸"), ""),
            (sql("bypass_policies: ‸"), "true false"),
            (sql("params:\n  id: ‸"), "string integer .."),
            (sql("params:\n  id:\n    ‸"), "type default choices .."),
            (sql("params: {id: {type: string, form‸}}"), "format .."),
            (
                sql("params: {id: {format: ‸"),
                "uuid date date-time decimal binary",
            ),
            (sql("steps:\n  - ‸"), "name for_each sql .."),
            (sql("# a com‸ment"), ""),
            (with_tool("http", "paginate:\n  ‸"), "next param .."),
        ],
    );
}

#[test]
fn resources_by_name() {
    let folder = shop();
    assert_offers(
        &folder,
        "tools.yaml",
        &[
            (with_tool("sql", "datasource: ‸"), "shop"),
            (with_tool("sql", "datasource: \"s‸"), "shop"),
            (with_tool("http", "api: ‸"), "carrier"),
            (with_tool("vector", "store: ‸"), "help"),
            (
                with_tool("query", "datasource: shop\ntables: [users, ‸"),
                "orders users",
            ),
        ],
    );
    assert_offers(
        &folder,
        "resources.yaml",
        &[
            (
                format!("{RESOURCES}  more:\n    embedding: ‸"),
                "writer embedder",
            ),
            (format!("{RESOURCES}  more:\n    datasource: ‸"), "shop"),
            (
                "datasources:\n  shop:\n    driver: ‸".into(),
                "sqlite postgresql mysql ..",
            ),
            ("datasources:\n  shop:\n    sch‸".into(), "schema url .."),
        ],
    );
}

#[test]
fn tables_and_columns_through_aliases() {
    let cases = [
        ("SELECT * FROM ‸", "orders users"),
        ("SELECT * FROM users u JOIN or‸ o", "orders users"),
        ("SELECT * FROM users, ‸", "orders users"),
        ("UPDATE ‸", "orders users"),
        ("INSERT INTO ‸", "orders users"),
        (
            "SELECT o.‸ FROM users u JOIN orders AS o ON o.user_id = u.id",
            ORDERS,
        ),
        (
            "SELECT 1 FROM users u LEFT JOIN orders o ON o.user_id = u.‸",
            "id email",
        ),
        ("SELECT orders.‸ FROM orders", ORDERS),
        ("SELECT DISTINCT ‸ FROM users u", "id email u"),
        ("SELECT ‸", "status email .."),
        ("SELECT * FROM users WHERE ‸", "id email users"),
        ("SELECT * FROM users u ORDER BY id, ‸", "id email u"),
        ("SELECT coalesce(o.‸ FROM orders o", ORDERS),
        (
            "SELECT 1 FROM users t WHERE EXISTS (SELECT t.‸ FROM orders t)",
            ORDERS,
        ),
        (
            "SELECT 1 FROM users u WHERE EXISTS (SELECT 1 FROM orders WHERE user_id = u.‸)",
            "id email",
        ),
        (
            "SELECT t.id FROM users t UNION SELECT t.‸ FROM orders t",
            ORDERS,
        ),
        (
            "SELECT s.‸ FROM (SELECT user_id, count(*) AS n, max(id) newest FROM orders) s",
            "user_id n newest",
        ),
        (
            "WITH open AS (SELECT o.* FROM orders o) SELECT x.‸ FROM open x",
            ORDERS,
        ),
        (
            "WITH RECURSIVE r AS (SELECT * FROM r) SELECT r.‸ FROM r",
            "",
        ),
        (
            "WITH r(a, b) AS (SELECT 1, 2) SELECT * FROM ‸",
            "r orders users",
        ),
        ("WITH r(a, b) AS (SELECT 1, 2) SELECT r.‸ FROM r", "a b"),
        (
            "INSERT INTO users (id, ‸) SELECT id, note FROM orders",
            "id email users",
        ),
        (
            "INSERT INTO users SELECT ‸ FROM orders",
            "id user_id status note orders",
        ),
        (
            "INSERT INTO users VALUES (1, '') ON CONFLICT (id) DO UPDATE SET email = excluded.‸",
            "id email",
        ),
        ("UPDATE users SET ‸", "id email users"),
        ("DELETE FROM users RETURNING ‸", "id email users"),
        ("SELECT 'o.‸' FROM orders o", ""),
        ("|\n  SELECT -- 订单\n    o.‸\n  FROM orders o", ORDERS),
        ("\"SELECT o.‸ FROM orders o", ORDERS),
    ];
    assert_offers(
        &shop(),
        "tools.yaml",
        &cases.map(|(sql, expected)| (with_sql(sql), expected)),
    );
}

#[test]
fn parameters_and_the_columns_of_earlier_steps() {
    let steps = |last: &str| {
        with_tool(
            "sql",
            &format!(
                "\
datasource: shop
params: {{lines: {{type: array, items: {{properties: {{sku: string}}}}}}}}
steps:
  - {{name: buyer, returns: one, sql: 'SELECT id, email AS address FROM users WHERE id = :user'}}
  - name: made
    sql: INSERT INTO orders (user_id, status) VALUES (:buyer.id, 'new') RETURNING *
  - {{name: wiped, sql: DELETE FROM users}}
  - for_each: lines
    sql: {last}
  - {{name: later, sql: SELECT 1 AS one}}"
            ),
        )
    };
    assert_offers(
        &shop(),
        "tools.yaml",
        &[
            (steps("SELECT :‸"), "item buyer made wiped lines user"),
            (steps("SELECT :buyer.‸"), "id address"),
            (steps("SELECT :made.st‸"), ORDERS),
            (steps("SELECT :wiped.‸"), "rows_affected"),
            (steps("SELECT :item.‸"), "sku"),
            (steps("SELECT :later.‸"), ""),
            (with_sql("SELECT :a, :b\nparams:\n  a: string\n  ‸"), "b"),
            (
                with_sql(
                    "SELECT 1 FROM users u ORDER BY {by}\nparams:\n  by:\n    choices:\n      mail: u.‸",
                ),
                "id email",
            ),
        ],
    );
}

#[test]
fn a_sql_file_has_the_tables_of_the_tool_that_names_it() {
    let folder = shop();
    folder.write(
        "tools.yaml",
        with_tool("sql", "datasource: shop\nsql_file: sql/mail.sql"),
    );
    folder.write("sql/mail.sql", "SELECT email FROM users");
    assert_offers(
        &folder,
        "sql/mail.sql",
        &[("SELECT u.‸\nFROM users u".into(), "id email")],
    );
}

#[test]
fn operations_their_parameters_and_their_fields() {
    let of_parcel = |lines: &str| {
        with_tool(
            "http",
            &format!("api: carrier\noperation: getParcel\n{lines}"),
        )
    };
    assert_offers(
        &shop(),
        "tools.yaml",
        &[
            (
                with_tool("http", "api: carrier\noperation: ‸"),
                "getParcel DELETE /parcels/{order}",
            ),
            (
                with_tool("http", "api: carrier\noperation: GET /‸"),
                "GET /parcels/{order} DELETE /parcels/{order}",
            ),
            (of_parcel("only: [‸]"), "order language"),
            (of_parcel("params:\n  ‸"), "order language"),
            (of_parcel("fields: [place, ‸"), "place stops"),
            (of_parcel("fields:\n  - stops.‸"), "city hour"),
            (of_parcel("response_path: $.stops[0].‸"), "city hour"),
            (of_parcel("response_path: stops\nfields: [‸]"), "city hour"),
        ],
    );
}

#[test]
fn node_types_inputs_and_the_fields_inside_braces() {
    let says = |text: &str| with_node(&format!("type: Answer\ninputs:\n  text: {text}"));
    assert_offers(
        &shop(),
        "flows/report.yaml",
        &[
            (
                with_node("type: ‸"),
                "list_orders track Answer Approval ChatLLM Sleep TOOL",
            ),
            (with_node("type: Sleep\n‸"), "inputs when retry .."),
            (with_node("type: track\ninputs:\n  ‸"), "order language"),
            (with_node("type: track\ninputs: {order: 1, ‸}"), "language"),
            (with_node("type: ChatLLM\ninputs: {model: ‸}"), "writer"),
            (
                with_node("type: TOOL\ninputs: {action: ‸}"),
                "list_orders track",
            ),
            (
                with_node("type: TOOL\ninputs:\n  action: track\n  params:\n    ‸"),
                "order language",
            ),
            (
                with_node("type: Sleep") + "edges: [[orders, ‸]]",
                "orders last",
            ),
            (says("'{{ ‸ }}'"), "input orders"),
            (says("'{{ input.‸ }}'"), "user"),
            (says("a") + "    repeat: {until: '{{ last.‸ }}'}", "text"),
            (says("\"{{ orders.‸"), "rows truncated"),
            (
                says("\"It is {{ orders.rows[0].st‸ and more\""),
                "id status note",
            ),
            (says("\"{{ (orders.rows | first).‸ }}\""), "id status note"),
            (
                says("|\n    {% for row in orders.rows %}\n    {{ row.‸"),
                "id status note",
            ),
            (says("|\n    {% for row in orders.‸"), "rows truncated"),
            (says("'{{ input.user }} and ‸'"), ""),
            (
                with_node(
                    "type: track\nfor_each: '{{ orders.rows }}'\ninputs: {order: '{{ item.‸ }}'}",
                ),
                "id status note",
            ),
            (
                with_node("type: track\ninputs: {order: 1}")
                    + "outputs:\n  city: '{{ last.stops[0].‸ }}'",
                "city hour",
            ),
        ],
    );
}

#[test]
fn other_lines_that_do_not_parse_are_no_hindrance() {
    let broken = TOOLS
        .replace("name: track", "name: \"track")
        .replace("    datasource", "   datasource");
    let after = "  - type: sql\n    tags: [a, b\n    datasource: shop\n    nam\n    sql: SELECT u.‸ FROM users u\n  - {type: \n";
    let merging =
        "x-sql: &sql {type: sql, name: a}\ntools:\n  - <<: *sql\n  - <<: *sql\n    data‸\n";
    assert_offers(
        &shop(),
        "tools.yaml",
        &[
            (broken + after, "id email"),
            (merging.into(), "datasource .."),
        ],
    );
}

#[test]
fn a_json_file_completes_too() {
    let folder = shop();
    std::fs::remove_file(folder.path("tools.yaml")).unwrap();
    let tool = |more: &str| {
        format!(r#"{{"tools": [{{"type": "sql", "name": "a", "datasource": "shop", {more}}}]}}"#)
    };
    folder.write("tools.json", tool(r#""sql": "SELECT 1 AS one""#));
    assert_offers(
        &folder,
        "tools.json",
        &[
            (tool(r#""sql": "SELECT u.‸ FROM users u""#), "id email"),
            (tool(r#""ret‸""#), "returns .."),
        ],
    );
}

#[test]
fn taking_an_item_replaces_what_is_typed_of_it() {
    let folder = shop();
    folder.write(
        "migrations/3_odd.sql",
        "CREATE TABLE \"order\" (\"unit price\" REAL);",
    );
    let mut editor = editor_in(&folder);
    let cases = [
        (
            with_tool("sql", "data‸"),
            "datasource",
            with_tool("sql", "datasource: "),
        ),
        (
            with_tool("sql", "data‸: shop"),
            "datasource",
            with_tool("sql", "datasource: shop"),
        ),
        (
            with_sql("SELECT '🦀', o.st‸ FROM orders o"),
            "status",
            with_sql("SELECT '🦀', o.status FROM orders o"),
        ),
        (
            with_sql("SELECT sta‸tus FROM orders"),
            "note",
            with_sql("SELECT note FROM orders"),
        ),
        (
            with_sql("SELECT \"unit p‸\" FROM \"order\""),
            "unit price",
            with_sql("SELECT \"unit price\" FROM \"order\""),
        ),
        (
            with_sql("SELECT un‸ FROM \"order\""),
            "unit price",
            with_sql("SELECT \"unit price\" FROM \"order\""),
        ),
        (
            with_sql("\"SELECT 1 FROM ‸\""),
            "order",
            with_sql(r#""SELECT 1 FROM \"order\"""#),
        ),
    ];
    for (typed, label, expected) in cases {
        assert_eq!(
            completed(&mut editor, "tools.yaml", &typed, label),
            expected
        );
    }
}

#[test]
fn with_no_server_to_ask_the_migrations_tell_the_columns() {
    let folder = shop();
    folder.write(
        "resources.yaml",
        "datasources:\n  shop: {driver: mysql, schema: mysql.sql, lock: toolwright.lock}",
    );
    folder.write("mysql.sql", "\
        CREATE TABLE old (a int, b int, c text COMMENT 'It''s long', PRIMARY KEY (a), KEY by_b (b));
        RENAME TABLE old TO items;
        ALTER TABLE items DROP COLUMN b, ADD d decimal(8, 2) NOT NULL, CHANGE c e varchar(9) COMMENT 'Short';");
    let items = editor_in(&folder).ask(
        "completion",
        "tools.yaml",
        &with_sql("SELECT i.‸ FROM items i"),
    );
    let shown = |item: &serde_json::Value| {
        format!(
            "{} {} {}",
            item["label"], item["detail"], item["documentation"]
        )
    };
    assert_eq!(
        items
            .as_array()
            .unwrap()
            .iter()
            .map(shown)
            .collect::<Vec<_>>(),
        [
            r#""a" "int, NOT NULL" null"#,
            r#""e" "varchar(9), can be NULL" "Short""#,
            r#""d" "decimal(8, 2), NOT NULL" null"#,
        ]
    );
}
