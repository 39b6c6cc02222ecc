//! Nested rows: what a call gives, and what a build refuses.

use serde_json::{Value, json};
use toolwright::ErrorKind;
use toolwright_tests::database::Driver;
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::toolwright;

use crate::served::served;
use crate::subject::{Check, Reach, Subject, on};

on!(all: rows_nest_to_any_depth_and_no_rows_are_an_empty_list);

const SHOP: &str = "
    CREATE TABLE orders (id INTEGER NOT NULL PRIMARY KEY, who VARCHAR(20) NOT NULL);
    CREATE TABLE items (id INTEGER NOT NULL PRIMARY KEY, order_id INTEGER NOT NULL, price DECIMAL(8, 2) NOT NULL, note TEXT);
    CREATE TABLE tags (item_id INTEGER NOT NULL, tag VARCHAR(20) NOT NULL);
    INSERT INTO orders VALUES (1, 'ann'), (2, 'bo');
    INSERT INTO items VALUES (10, 1, 19.90, NULL), (11, 1, 5, '[1]');
    INSERT INTO tags VALUES (10, 'new');";

/// `sql` with the driver's own functions for `LIST` and `OBJECT`.
fn spelt(db: &Subject, sql: &str) -> String {
    sql.replace(
        "LIST",
        db.pick(["json_group_array", "json_agg", "JSON_ARRAYAGG"]),
    )
    .replace(
        "OBJECT",
        db.pick(["json_object", "json_build_object", "JSON_OBJECT"]),
    )
}

async fn rows_nest_to_any_depth_and_no_rows_are_an_empty_list(driver: Driver, reach: Reach) {
    let db = Subject::new(driver, reach, 1, SHOP).await;
    // Through the derived table, SQLite forgets that `tags` is JSON.
    let sql = "
        SELECT o.id, (
            SELECT LIST(OBJECT('price', i.price, 'note', i.note, 'tags', t.tags) ORDER BY i.id)
            FROM items i LEFT JOIN (SELECT item_id, LIST(tag) AS tags FROM tags GROUP BY item_id) t ON t.item_id = i.id
            WHERE i.order_id = o.id) AS items
        FROM orders o WHERE o.id >= :least ORDER BY o.id";
    db.locked_tool("orders", &spelt(&db, sql), "nested: [items]");
    let [dear, cheap] = match driver {
        Driver::Sqlite => [json!(19.9), json!(5.0)],
        _ => [json!("19.90"), json!("5.00")],
    };
    let items = json!([
        {"price": dear, "note": null, "tags": ["new"]},
        {"price": cheap, "note": "[1]", "tags": []},
    ]);
    let (arguments, expected) = (
        json!({"least": 1}),
        json!({"rows": [{"id": 1, "items": items}, {"id": 2, "items": []}], "truncated": false}),
    );
    assert_eq!(db.call("orders", arguments.clone()).await, expected);
    assert_eq!(
        served(&db, "orders", &arguments).await["structuredContent"],
        expected
    );
}

/// Calls for the `columns` of the table `t` at the top level and in nested rows, which must be the same.
async fn assert_same_nested(db: &Subject, columns: &str) {
    let members: Vec<_> = columns
        .split(", ")
        .map(|name| format!("'{name}', {name}"))
        .collect();
    let list = format!(
        "SELECT LIST(OBJECT({}) ORDER BY id) AS n FROM t",
        members.join(", ")
    );
    db.locked_tool("flat", &format!("SELECT {columns} FROM t ORDER BY id"), "");
    let flat = db.call("flat", Value::Null).await["rows"].take();
    let mut statements = vec![spelt(db, &list)];
    if db.driver == Driver::Postgres {
        let whole = [
            "jsonb_agg(t ORDER BY id)",
            "array_agg(to_json(t) ORDER BY id)",
        ];
        statements.extend(whole.map(|list| format!("SELECT {list} AS n FROM t")));
    }
    for sql in statements {
        db.locked_tool("nested", &sql, "nested: [n], returns: one");
        assert_eq!(db.call("nested", Value::Null).await["n"], flat, "{sql}");
    }
}

#[tokio::test]
async fn on_sqlite_a_nested_value_is_what_its_column_gives() {
    let schema = r#"
        CREATE TABLE t (id INTEGER PRIMARY KEY, flag BOOLEAN, share REAL, price NUMERIC, day DATE, words TEXT);
        INSERT INTO t VALUES (9223372036854775807, 1, 0.1 + 0.2, 19.90, '2024-02-29', '{"a": "城"}'),
            (1, 0, 1e300, 7, NULL, ''), (2, NULL, NULL, NULL, NULL, NULL);"#;
    let db = Subject::new(Driver::Sqlite, Reach::Url, 1, schema).await;
    assert_same_nested(&db, "id, flag, share, price, day, words").await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn on_postgres_a_nested_value_is_what_its_column_gives() {
    let schema = r#"
        CREATE TYPE mood AS ENUM ('glad', 'sad');
        CREATE TYPE spot AS (x numeric, at date);
        CREATE TABLE t (id bigint PRIMARY KEY, gone int, flag bool, small real, share float8, price numeric, raw bytea,
            key uuid, day date, clock time, zoned timetz, local timestamp, instant timestamptz, span interval, mood mood,
            spot spot, days date[], host inet, doc jsonb, object oid);
        ALTER TABLE t DROP gone;
        INSERT INTO t VALUES
            (9223372036854775807, true, 0.1, 1.2345678901234567e25, 12345678901234567890.1234567890, '\x00ff5c41',
             gen_random_uuid(), '2024-02-29', '24:00', '10:00:00.5+02', '2024-01-01 10:00:00.25', '1850-01-01 10:00+00',
             '1 year 2 mons -3 days +04:05:06.5', 'sad', (1.50, '2024-01-01'), '{2024-01-01,NULL}', '10.0.0.1', '{"a": [1]}', 7),
            (1, false, 'NaN', '-Infinity', 'NaN', '', NULL, '0044-03-15 BC', NULL, NULL, '0001-01-01 10:00 BC', 'infinity',
             '-100:00:00.5', NULL, (NULL, NULL), '{}', NULL, '"1"', NULL);
        INSERT INTO t (id, span, day) VALUES (2, '0', '12345-01-01');"#;
    let columns = "id, flag, small, share, price, raw, key, day, clock, zoned, local, instant, span, mood, spot, days, host, doc, object";
    let db = Subject::new(Driver::Postgres, Reach::Url, 1, schema).await;
    assert_same_nested(&db, columns).await;

    let settings = "options=-c%20bytea_output%3Descape%20-c%20IntervalStyle%3Diso_8601";
    let url = format!("{}?timezone=Asia/Tokyo&{settings}", db.url);
    assert_same_nested(&Subject::at(&url, Reach::Url, 1), columns).await;
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn on_mysql_a_nested_value_is_what_its_column_gives() {
    let schema = r#"
        CREATE TABLE t (id BIGINT UNSIGNED PRIMARY KEY, flag BOOLEAN, share DOUBLE, price DECIMAL(40, 10), day DATE,
            clock TIME(2), local DATETIME(6), instant TIMESTAMP(3) NULL, mood ENUM('glad', 'sad'), doc JSON, words TEXT, y YEAR);
        INSERT INTO t VALUES (18446744073709551615, 1, 1e300, 12345678901234567890.1234567890, '2024-02-29', '-100:00:00.5',
            '2024-01-01 10:00:00.25', '2024-01-01 10:00:00.5', 'sad', '{"a": [1]}', '["城"]', 2024);
        INSERT INTO t (id, flag) VALUES (1, 0);"#;
    let columns = "id, flag, share, price, day, clock, local, instant, mood, doc, words, y";
    let db = Subject::new(Driver::Mysql, Reach::Url, 1, schema).await;
    assert_same_nested(&db, columns).await;
    let exists = "SELECT JSON_OBJECT('any', EXISTS (SELECT 1 FROM t), 'words', words) AS n FROM t WHERE id = 1";
    db.locked_tool("exists", exists, "nested: [n], returns: one");
    assert_eq!(
        db.call("exists", Value::Null).await["n"],
        json!({"any": 1, "words": null})
    );
    let url = format!("{}?timezone=%2B09:00", db.url);
    assert_same_nested(&Subject::at(&url, Reach::Url, 1), columns).await;
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn mariadb_gives_a_long_list_whole_or_not_at_all() {
    let db = Subject::new(Driver::Mysql, Reach::Pool, 1, "DO 1").await;
    db.set_result_bytes(1 << 30);
    let sql = "SELECT JSON_ARRAYAGG(REPEAT('x', 1021)) AS n FROM seq_1_to_20000 WHERE seq <= :rows";
    for keys in ["nested: [n]", "columns: {n: {items: {nullable: true}}}"] {
        db.locked_tool("long", sql, &format!("{keys}, returns: one"));
        // This is beyond the default of `group_concat_max_len`, and the next beyond that of `max_allowed_packet`.
        let whole = db.call("long", json!({"rows": 2000})).await;
        assert_eq!(whole["n"].as_array().unwrap().len(), 2000);
        let cut = db.fails("long", json!({"rows": 20000}), ErrorKind::Failed);
        assert!(cut.await.contains("may have cut short"));
    }
    // In place of an object that is too large, the server gives NULL.
    let inside = format!("SELECT (SELECT JSON_OBJECT('all', ({sql}))) AS n FROM seq_1_to_1");
    db.locked_tool("long", &inside, "nested: [n], returns: one");
    let cut = db.fails("long", json!({"rows": 20000}), ErrorKind::Failed);
    assert!(cut.await.contains("may have cut short"));
    let whole = db.call("long", json!({"rows": 0})).await;
    assert_eq!(whole["n"], json!({"all": []}));
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn group_concat_is_whole_or_fails_also_in_a_view() {
    let view = "CREATE VIEW joined AS
        SELECT MD5(GROUP_CONCAT(REPEAT('x', 1000) SEPARATOR '')) = MD5(REPEAT('x', 2000000)) AS whole FROM seq_1_to_2000";
    for reach in [Reach::Url, Reach::Pool] {
        let db = Subject::new(Driver::Mysql, reach, 1, view).await;
        db.set_result_bytes(1 << 30);
        assert_eq!(db.value("SELECT whole + 0 FROM joined").await, 1);

        let sql = "SELECT GROUP_CONCAT(REPEAT('x', 1000) SEPARATOR '') AS n FROM seq_1_to_20000 WHERE seq <= :rows";
        db.locked_tool("long", sql, "returns: one");
        let whole = db.call("long", json!({"rows": 2000})).await;
        assert_eq!(whole["n"].as_str().unwrap().len(), 2_000_000);
        let cut = db.fails("long", json!({"rows": 20000}), ErrorKind::Failed);
        assert!(cut.await.contains("may have cut short"));
    }
}

#[tokio::test]
async fn columns_refines_the_parts_that_it_names_in_a_step_too() {
    let db = Subject::new(Driver::Sqlite, Reach::Url, 1, SHOP).await;
    let sql = "SELECT json_object('id', id, 'price', price, 'raw', hex(x'00ff'), 'doc', json(note)) AS n FROM items WHERE id = :a.id";
    let columns = "{n: {properties: {price: {format: decimal}, raw: {format: binary}}}}";
    let steps = format!(
        "steps: [{{name: a, sql: 'SELECT 11 AS id', returns: one}}, {{sql: {}, returns: one, nested: [n], columns: {columns}}}]",
        json!(sql)
    );
    db.checked_by(Check::Lock, "item", &steps);
    assert_eq!(
        db.call("item", Value::Null).await,
        json!({"n": {"id": 11, "price": "5", "raw": "AP8=", "doc": [1]}})
    );
}

#[tokio::test]
async fn a_value_of_another_type_is_named_by_its_path() {
    let schema = format!("{SHOP} UPDATE items SET order_id = 'secret' WHERE id = 11;");
    let db = Subject::new(Driver::Sqlite, Reach::Url, 1, &schema).await;
    let sql = "SELECT json_group_array(json_object('of', order_id)) AS n FROM items";
    db.locked_tool("items", sql, "nested: [n]");
    let message = db.fails("items", Value::Null, ErrorKind::Failed).await;
    assert!(message.ends_with("holds text at `[1].of`"), "{message}");
}

/// What follows `SELECT`, the tool's keys, the text that the diagnostic points at, and its words.
const MISTAKES: &[[&str; 4]] = &[
    [
        "LIST(OBJECT('id', id, 'pri', price)) AS n FROM items",
        "columns: {n: {items: {properties: {id: integer, price: {format: decimal}}}}}",
        "'pri'",
        "error: `n` has no key `price`",
    ],
    [
        "OBJECT('who', who) AS n FROM orders",
        "columns: {n: {properties: {who: integer}}}",
        "integer",
        "error: `n.who` is declared as an integer, but it is a string",
    ],
    [
        "OBJECT('who', who) AS n FROM orders",
        "nested: [n], columns: {n: {items: string}}",
        "n: {items",
        "error: `n` is declared as an array",
    ],
    [
        "OBJECT('note', note) AS n FROM items",
        "columns: {n: {properties: {note: string}}}",
        "note: string",
        "warning: `n.note` may be null",
    ],
    [
        "who AS n FROM orders",
        "nested: [n]",
        "n]",
        "error: `n` is not a list or an object",
    ],
    [
        "MAP(who, id) AS n FROM orders",
        "nested: [n]",
        "n]",
        "its keys are computed",
    ],
    [
        "LIST(id) AS n FROM orders",
        "nested: [m]",
        "m]",
        "error: the result has no column `m`",
    ],
    [
        "OBJECT('a', OBJECT(who, id)) AS n FROM orders",
        "nested: [n]",
        "'a'",
        "error: `n.a` cannot be typed, since one of its keys is not a plain string",
    ],
    [
        "CASE WHEN id = 1 THEN OBJECT('a', id) ELSE OBJECT('b', id) END AS n FROM orders",
        "nested: [n]",
        "CASE",
        "error: `n` cannot be typed, since its alternatives differ",
    ],
    [
        "OBJECT('a_b', id, 'aB', id) AS n FROM orders",
        "nested: [n]",
        "'aB'",
        "error: `a_b` and `aB` would both be the Rust field `a_b`",
    ],
];

/// Checks each of `cases`, whose words must come with the place of its text.
async fn assert_mistakes(driver: Driver, cases: &[[&str; 4]]) {
    let schema = match driver {
        Driver::Postgres => SHOP.to_owned(),
        _ => format!("{SHOP} CREATE TABLE odd (raw BLOB, small FLOAT, doc JSON);"),
    };
    let db = Subject::new(driver, Reach::Url, 1, &schema).await;
    let (checked_by, command) = match driver {
        Driver::Sqlite => ("schema: schema.sql", "validate"),
        _ => ("lock: toolwright.lock", "lock"),
    };
    let resources = format!("datasources: {{db: {{url: '{}', {checked_by}}}}}", db.url);
    let map = match driver {
        Driver::Sqlite => "json_group_object",
        Driver::Postgres => "json_object_agg",
        Driver::Mysql => "JSON_OBJECTAGG",
    };
    for [sql, keys, at, words] in cases {
        let sql = json!(spelt(&db, &format!("SELECT {sql}")).replace("MAP", map));
        let tools = format!(
            "tools: [{{type: sql, name: t, description: x, datasource: db, sql: {sql}, {keys}}}]"
        );
        let folder = Folder::with(&[
            ("schema.sql", &schema),
            ("resources.yaml", &resources),
            ("tools.yaml", &tools),
        ]);
        let said = run(toolwright!(folder, "tools", command)).stderr;
        let place = format!("tools.yaml:1:{}", tools.rfind(at).unwrap() + 1);
        assert!(
            said.contains(words) && said.contains(&place),
            "{place}: {said}"
        );
    }
}

const BYTES: [&str; 4] = [
    "OBJECT('raw', raw) AS n FROM odd",
    "nested: [n]",
    "'raw'",
    "write `hex(..)`",
];

#[tokio::test]
async fn on_sqlite_a_mistake_has_a_place_and_a_remedy() {
    let endless = "* FROM (WITH RECURSIVE r (n) AS (SELECT NULL UNION ALL SELECT OBJECT('a', n, 'b', n) FROM r) SELECT n FROM r)";
    let own = [
        BYTES,
        [
            "OBJECT('doc', doc) AS n FROM odd",
            "nested: [n]",
            "'doc'",
            "write `json(..)`",
        ],
        [
            "jsonb_group_array(id) AS n FROM orders",
            "nested: [n]",
            "jsonb",
            "write `json(..)`",
        ],
        [
            "OBJECT('first', id = 1) AS n FROM orders",
            "columns: {n: {properties: {first: boolean}}}",
            "boolean",
            "write `nested: [n]`, which reads that form",
        ],
        [endless, "nested: [n]", "*", "error: `n` cannot be typed"],
    ];
    assert_mistakes(Driver::Sqlite, &[MISTAKES, &own].concat()).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MariaDB"]
async fn on_a_server_a_mistake_has_a_place_and_a_remedy() {
    let records = [
        "array_agg((id, who)) AS n FROM orders",
        "nested: [n]",
        "array_agg",
        "write `json_agg`",
    ];
    let decimal = [
        "OBJECT('p', price) AS n FROM items",
        "nested: [n], columns: {n: {properties: {p: number}}}",
        "number",
        "but it is a decimal number, which is declared with `format: decimal`",
    ];
    assert_mistakes(Driver::Postgres, &[MISTAKES, &[records, decimal]].concat()).await;
    let parameter = [
        "OBJECT('tax', price * :rate) AS n FROM items",
        "nested: [n], params: {rate: {format: decimal}}",
        "'tax'",
        "`CAST(:rate AS DECIMAL(65, 30))`",
    ];
    let float = [
        "OBJECT('f', small) AS n FROM odd",
        "nested: [n]",
        "'f'",
        "loses digits",
    ];
    assert_mistakes(
        Driver::Mysql,
        &[MISTAKES, &[BYTES, float, decimal, parameter]].concat(),
    )
    .await;
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn a_lock_file_keeps_a_value_whose_type_depends_on_a_parameter() {
    let db = Subject::new(Driver::Mysql, Reach::Url, 1, SHOP).await;
    let keys = "returns: one, nested: [n], params: {a: integer}, columns: {n: {properties: {next: integer}}}";
    db.locked_tool("next", "SELECT JSON_OBJECT('next', :a + 1) AS n", keys);
    assert_eq!(db.call("next", json!({"a": 1})).await["n"]["next"], 2);
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn the_cast_that_is_advised_for_a_decimal_parameter_keeps_its_value() {
    let db = Subject::new(Driver::Mysql, Reach::Url, 1, SHOP).await;
    let sql = "SELECT JSON_OBJECT('tax', 10.50 * CAST(:rate AS DECIMAL(65, 30))) AS n";
    db.locked_tool(
        "tax",
        sql,
        "returns: one, nested: [n], params: {rate: {format: decimal}}",
    );
    let row = db.call("tax", json!({"rate": "0.2"})).await;
    assert_eq!(
        row["n"]["tax"].as_str().unwrap().trim_end_matches('0'),
        "2.1"
    );
}

on!(direct: a_declared_shape_that_is_right_keeps_its_types);

async fn a_declared_shape_that_is_right_keeps_its_types(driver: Driver, reach: Reach) {
    let db = Subject::new(driver, reach, 1, SHOP).await;
    let sql = "SELECT LIST(OBJECT('id', id, 'price', price, 'more', note)) AS n FROM items WHERE id = :id";
    let columns = "{n: {items: {properties: {id: integer, price: number}}}}";
    db.locked_tool(
        "item",
        &spelt(&db, sql),
        &format!("returns: one, columns: {columns}"),
    );
    for (id, rows) in [(10, json!([{"id": 10, "price": 19.9}])), (0, Value::Null)] {
        assert_eq!(db.call("item", json!({"id": id})).await["n"], rows);
    }
}
