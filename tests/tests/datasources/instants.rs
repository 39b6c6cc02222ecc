//! SQLite keeps dates as text, and a comparison with a date parameter is by instant all the same.

use serde_json::{Value, json};
use toolwright::{ErrorKind, Loader, Registry, ToolContext};
use toolwright_plan::{Action, Rendered};
use toolwright_tests::database::Driver;
use toolwright_tests::folder::Folder;

use crate::subject::{Reach, Subject};

/// The orders are in the order of time, and 3 is at `NOON`.
const SCHEMA: &str = "
    CREATE TABLE orders (id INTEGER PRIMARY KEY, placed DATETIME, \"end\" TEXT, day DATE);
    CREATE INDEX by_day ON orders (day);
    INSERT INTO orders (id, placed) VALUES (1, '2025-12-22'), (2, '2025-12-22T13:59:59.9999+02:00'),
        (3, '2025-12-22 12:00:00'), (4, '2025-12-22T12:00:00.000001Z'), (5, '2025-12-22 23:00'), (6, NULL);
    UPDATE orders SET \"end\" = placed, day = date(placed);";
const NOON: &str = "2025-12-22T07:00:00-05:00";
const AT: &str = "params: {at: {format: date-time}}";

fn ids(result: &Value) -> Value {
    result["rows"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["id"].clone())
        .collect()
}

async fn sqlite(reach: Reach) -> Subject {
    Subject::new(Driver::Sqlite, reach, 1, SCHEMA).await
}

#[tokio::test]
async fn a_delete_leaves_the_later_rows() {
    for reach in [Reach::Memory, Reach::Url, Reach::Pool] {
        let db = sqlite(reach).await;
        db.tool("purge", "DELETE FROM orders WHERE placed < :at", AT);
        assert_eq!(
            db.call("purge", json!({"at": "2025-12-22T08:00:00Z"}))
                .await,
            json!({"rows_affected": 1})
        );
    }
}

#[tokio::test]
async fn a_parameter_with_no_declared_type_is_an_instant_if_it_has_a_time() {
    for (keys, at, expected) in [
        ("", "2025-12-22T08:00:00Z", json!([1])),
        (", params: {at: {description: When}}", NOON, json!([1, 2])),
        ("", "2025-12-22 12:00:00", json!([1, 2])),
        ("", "2026-01", json!([1, 2, 3, 4, 5])),
        (
            ", params: {at: string}",
            "2025-12-22T08:00:00Z",
            json!([1, 3, 5]),
        ),
    ] {
        let registry = load(
            &format!("sql: 'SELECT id FROM orders WHERE placed < :at'{keys}"),
            CHECKED,
        )
        .unwrap();
        let result = registry
            .call("t", json!({"at": at}), &ToolContext::new())
            .await
            .unwrap();
        assert_eq!(ids(&result), expected, "{at}{keys}");
    }
}

#[tokio::test]
async fn so_it_is_with_datetime_on_either_side() {
    for condition in ["datetime(placed) < :at", "placed < datetime(:at)"] {
        let registry = load(
            &format!("sql: 'SELECT id FROM orders WHERE {condition}'"),
            CHECKED,
        )
        .unwrap();
        let result = registry
            .call(
                "t",
                json!({"at": "2025-12-22T12:30:00Z"}),
                &ToolContext::new(),
            )
            .await
            .unwrap();
        assert_eq!(ids(&result), json!([1, 2, 3, 4]), "{condition}");
    }
}

#[tokio::test]
async fn what_is_compared_by_instant_is_sorted_so() {
    let choices =
        "params: {at: {format: date-time}, c: {choices: {a: id, b: o.placed DESC}, default: b}}";
    let (up, down) = (json!([1, 2, 3, 4, 5]), json!([5, 4, 3, 2, 1]));
    for reach in [Reach::Url, Reach::Pool] {
        let db = sqlite(reach).await;
        for (sql, expected) in [
            (
                "SELECT id FROM orders WHERE placed > :at ORDER BY placed LIMIT 9",
                &up,
            ),
            (
                "SELECT id FROM orders o WHERE o.placed > :at ORDER BY day, \"Placed\" DESC NULLS LAST",
                &down,
            ),
            (
                "SELECT id FROM orders o WHERE (placed, id) > (:at, 0) ORDER BY o.placed, id",
                &up,
            ),
            (
                "SELECT id FROM orders o WHERE datetime(o.placed) > :at ORDER BY placed",
                &up,
            ),
            (
                "SELECT id FROM orders WHERE coalesce(placed, day) > :at ORDER BY coalesce(placed, day)",
                &up,
            ),
            (
                "SELECT id, placed AS since FROM orders WHERE placed > :at ORDER BY since",
                &up,
            ),
            (
                "SELECT id, placed FROM orders WHERE placed > :at ORDER BY 2",
                &up,
            ),
            (
                "SELECT id FROM (SELECT id FROM orders WHERE placed > :at ORDER BY placed LIMIT 2)",
                &json!([1, 2]),
            ),
            (
                "SELECT id, placed FROM orders WHERE placed > :at UNION SELECT id, end FROM orders WHERE end > :at ORDER BY placed",
                &up,
            ),
            (
                "SELECT id FROM orders o WHERE placed > :at ORDER BY {c}",
                &down,
            ),
        ] {
            db.tool("t", sql, if sql.contains("{c}") { choices } else { AT });
            assert_eq!(
                ids(&db.call("t", json!({"at": "2025-01-01T00:00:00Z"})).await),
                *expected,
                "{sql}"
            );
        }
    }
}

#[tokio::test]
async fn paging_by_a_parameter_with_no_declared_type_skips_no_row() {
    let sql = "sql: 'SELECT id, placed FROM orders WHERE placed > :at ORDER BY placed LIMIT 2'";
    let (registry, mut at) = (load(sql, CHECKED).unwrap(), json!(""));
    for expected in [json!([1, 2]), json!([3, 4]), json!([5])] {
        let mut page = registry
            .call("t", json!({"at": at}), &ToolContext::new())
            .await
            .unwrap();
        assert_eq!(ids(&page), expected);
        at = page["rows"][expected.as_array().unwrap().len() - 1]["placed"].take();
    }
}

#[test]
fn a_server_gets_the_statement_as_it_is_written_and_a_date_column_keeps_its_index() {
    let rendered = |keys: &str, datasource: &str, driver| {
        let folder = project(keys, datasource);
        let input = toolwright_check::Input {
            tools: vec![folder.path("tools.yaml")],
            ..Default::default()
        };
        let tool = toolwright_check::check(&input)
            .into_bundle()
            .unwrap()
            .tools
            .remove(0);
        let Action::Sql(sql) = tool.action else {
            unreachable!()
        };
        Rendered::new(&sql.last().pieces, driver, &|_| 1).text
    };
    let keys = format!("sql: 'DELETE FROM orders WHERE placed < :at OR placed IN (:at)', {AT}");
    assert_eq!(
        rendered(&keys, "", Driver::Postgres),
        "DELETE FROM orders WHERE placed < $1 OR placed = ANY($2)"
    );
    assert_eq!(
        rendered(&keys, "", Driver::Mysql),
        "DELETE FROM orders WHERE placed < ? OR placed IN (?)"
    );
    let keys = "sql: 'DELETE FROM orders WHERE day < :at', params: {at: {format: date}}";
    assert_eq!(
        rendered(keys, CHECKED, Driver::Sqlite),
        "DELETE FROM orders WHERE day < ?"
    );
}

#[tokio::test]
async fn each_form_of_comparison_is_by_instant_checked_or_not() {
    let db = sqlite(Reach::Url).await;
    for (condition, expected) in [
        ("placed < :at", json!([1, 2])),
        ("o.placed<=:at", json!([1, 2, 3])),
        (":at < placed", json!([4, 5])),
        ("placed = :at", json!([3])),
        ("(placed) <> (:at)", json!([1, 2, 4, 5])),
        ("placed IS NOT :at", json!([1, 2, 4, 5, 6])),
        ("NOT end >= :at AND id > 1", json!([2])),
        ("placed BETWEEN :at AND '2025-12-22 12:30'", json!([3, 4])),
        (":at NOT BETWEEN placed AND \"end\"", json!([1, 2, 4, 5])),
        ("placed IN (:at)", json!([3])),
        (
            "placed NOT IN (:at, '2025-12-22 00:00:00')",
            json!([2, 4, 5]),
        ),
        ("(:at IS NULL OR :at = '' OR placed > :at)", json!([4, 5])),
        (
            "coalesce(placed, day) > coalesce(:at, placed)",
            json!([4, 5]),
        ),
        ("placed > coalesce(:at, datetime('now'))", json!([4, 5])),
        ("(placed, id) > (:at, 2)", json!([3, 4, 5])),
        ("json_object('at', placed) ->> 'at' > :at", json!([4, 5])),
        (
            "(SELECT max(placed) FROM orders WHERE id = o.id AND placed <= :at) >= :at",
            json!([3]),
        ),
        ("CASE WHEN placed > :at THEN 1 END", json!([4, 5])),
        ("placed > datetime(:at, '-1 minute')", json!([2, 3, 4, 5])),
        ("datetime(placed) > :at", json!([5])),
        // These say how to compare.
        ("datetime(placed) > datetime(:at)", json!([5])),
        ("unixepoch(placed) > unixepoch(:at)", json!([5])),
        ("julianday(placed) > julianday(:at)", json!([5])),
        ("unixepoch(placed) > unixepoch(trim(:at))", json!([5])),
        ("day = substr(:at, 1, 10)", json!([1, 2, 3, 4, 5])),
        ("id < unixepoch(:at) AND id > 4", json!([5, 6])),
        // The manual's way to use an index.
        (
            "placed < :at AND placed < date(:at, '+2 days')",
            json!([1, 2]),
        ),
        (
            "placed > :at AND placed >= date(:at, '-1 day')",
            json!([4, 5]),
        ),
    ] {
        let sql = format!("SELECT id FROM orders o WHERE {condition} ORDER BY id");
        db.tool("checked", &sql, AT)
            .declare("unchecked", &sql, AT, "");
        for tool in ["checked", "unchecked"] {
            assert_eq!(
                ids(&db.call(tool, json!({"at": NOON})).await),
                expected,
                "{tool}: {condition}"
            );
        }
    }
}

#[tokio::test]
async fn so_are_lists_days_and_choices() {
    let db = sqlite(Reach::Memory).await;
    let (times, day) = ("at: {items: {format: date-time}}", "at: {format: date}");
    let with =
        |choices| format!("at: {{format: date-time}}, c: {{choices: {{{choices}}}, default: b}}");
    for (condition, params, at, expected) in [
        (
            "placed IN (:at)",
            times.to_owned(),
            json!([NOON, "2025-12-23T00:00:00+01:00"]),
            json!([3, 5]),
        ),
        ("placed IN (:at)", times.to_owned(), json!([]), json!([])),
        (
            "datetime(placed) <= :at",
            day.to_owned(),
            json!("2025-12-22"),
            json!([1]),
        ),
        (
            "placed = datetime(:at)",
            day.to_owned(),
            json!("2025-12-22"),
            json!([1]),
        ),
        (
            "day = :at",
            day.to_owned(),
            json!("2025-12-22"),
            json!([1, 2, 3, 4, 5]),
        ),
        (
            "{c} > :at ORDER BY {c} IS NULL, id",
            with("a: day, b: placed"),
            json!(NOON),
            json!([4, 5]),
        ),
        (
            "placed {c} :at",
            with("a: '<', b: '>'"),
            json!(NOON),
            json!([4, 5]),
        ),
        (
            "{c}",
            with("a: 'true', b: 'placed > :at'"),
            json!(NOON),
            json!([4, 5]),
        ),
    ] {
        db.tool(
            "t",
            &format!("SELECT id FROM orders WHERE {condition}"),
            &format!("params: {{{params}}}"),
        );
        assert_eq!(
            ids(&db.call("t", json!({"at": at})).await),
            expected,
            "{condition}"
        );
    }
}

#[tokio::test]
async fn an_assignment_stores_the_text() {
    let db = sqlite(Reach::Memory).await;
    let sql =
        "UPDATE orders SET placed = :at, end = :at WHERE placed = :at RETURNING id, placed, end";
    let result = db.tool("t", sql, AT).call("t", json!({"at": NOON})).await;
    assert_eq!(
        result["rows"],
        json!([{"id": 3, "placed": NOON, "end": NOON}])
    );
}

#[tokio::test]
async fn a_value_that_is_no_date_fails_the_call_and_nothing_is_deleted() {
    for (stored, words) in [
        ("1766400000", "unixepoch(:name)"),
        ("''", "nullif("),
        ("'22/12/2025'", "ISO 8601"),
    ] {
        let schema = format!("{SCHEMA} INSERT INTO orders (id, placed) VALUES (7, {stored})");
        let db = Subject::new(Driver::Sqlite, Reach::Memory, 1, &schema).await;
        db.tool("purge", "DELETE FROM orders WHERE placed < :at", AT);
        let message = db
            .fails("purge", json!({"at": NOON}), ErrorKind::Failed)
            .await;
        assert!(message.contains(words), "{message}");
        assert_eq!(db.value("SELECT count(*) AS n FROM orders").await, 7);
    }
}

/// The tool `t` with these keys, on a datasource with those.
fn project(keys: &str, datasource: &str) -> Folder {
    Folder::with(&[
        ("schema.sql", SCHEMA),
        (
            "resources.yaml",
            &format!("datasources: {{db: {{{datasource}}}}}"),
        ),
        (
            "tools.yaml",
            &format!("tools: [{{type: sql, name: t, description: x, datasource: db, {keys}}}]"),
        ),
    ])
}

fn load(keys: &str, datasource: &str) -> Result<Registry, String> {
    let (folder, registry) = (project(keys, datasource), Registry::new());
    registry.register(
        Loader::new()
            .tools(folder.path("tools.yaml"))
            .load()
            .map_err(|why| why.to_string())?,
    );
    Ok(registry)
}

const CHECKED: &str = "url: 'sqlite::memory:', schema: schema.sql";

#[tokio::test]
async fn steps_compare_an_earlier_result_and_an_item_by_instant() {
    let keys = "params: {times: {items: {format: date-time}}}, steps: [
      {name: noon, sql: 'SELECT placed FROM orders WHERE id = 3', returns: one,
       columns: {placed: {format: date-time, nullable: false}}},
      {sql: 'DELETE FROM orders WHERE placed < :noon.placed'},
      {for_each: times, sql: 'DELETE FROM orders WHERE placed = :item'},
      {sql: 'SELECT id FROM orders ORDER BY id'}]";
    let (registry, arguments) = (
        load(keys, CHECKED).unwrap(),
        json!({"times": ["2025-12-22T23:00:00Z"]}),
    );
    assert_eq!(
        ids(&registry
            .call("t", arguments, &ToolContext::new())
            .await
            .unwrap()),
        json!([3, 4, 6])
    );
}

#[tokio::test]
async fn a_datasource_that_turns_out_to_be_sqlite_does_so_too() {
    let (db, keys) = (
        sqlite(Reach::Url).await,
        format!("sql: 'SELECT id FROM orders WHERE placed > :at', {AT}"),
    );
    let registry = load(&keys, "").unwrap();
    registry.register_datasource("db", &*db.url);
    assert_eq!(
        ids(&registry
            .call("t", json!({"at": NOON}), &ToolContext::new())
            .await
            .unwrap()),
        json!([4, 5])
    );
}

#[test]
fn any_other_way_to_a_comparison_is_an_error_of_the_check() {
    for sql in [
        "WITH c AS (SELECT :at AS at) DELETE FROM orders WHERE placed < (SELECT at FROM c)",
        "DELETE FROM orders WHERE :at IN (SELECT placed FROM orders)",
        "DELETE FROM orders WHERE placed < CASE WHEN id > 1 THEN :at END",
        "DELETE FROM orders WHERE placed > coalesce(:at, '')",
        "DELETE FROM orders WHERE placed < :at AND id = CASE placed WHEN :at THEN 1 END",
        "UPDATE orders SET placed = max(placed, :at)",
        "DELETE FROM orders WHERE placed < CAST(:at AS TEXT)",
        "DELETE FROM orders WHERE placed < CAST(:at AS DATETIME)",
        "DELETE FROM orders WHERE end < trim(:at)",
        "DELETE FROM orders WHERE placed < :at || ''",
        "DELETE FROM orders WHERE datetime(placed) < replace(:at, 'Z', '')",
        "DELETE FROM orders WHERE placed < julianday(:at) - 0.5",
        "DELETE FROM orders WHERE placed < (SELECT datetime(:at))",
    ] {
        let refusal = load(&format!("sql: \"{sql}\", {AT}"), CHECKED)
            .err()
            .unwrap_or_default();
        assert!(
            refusal.contains("as text") && refusal.contains("`placed < :at`"),
            "{sql}: {refusal}"
        );
    }
    let sql = "WITH c AS (SELECT :at AS at) DELETE FROM orders WHERE julianday(placed) < (SELECT julianday(at) FROM c)";
    load(&format!("sql: '{sql}', {AT}"), CHECKED).unwrap();
    // A column that is declared as a date may hold numbers, or text of one form.
    for side in [
        "unixepoch(:at) * 1000",
        "strftime('%Y-%m-%d %H:%M:%S', :at)",
    ] {
        load(
            &format!("sql: \"DELETE FROM orders WHERE placed < {side}\", {AT}"),
            CHECKED,
        )
        .unwrap();
    }
    let with_day = |condition| {
        format!("sql: \"DELETE FROM orders WHERE {condition}\", params: {{at: {{format: date}}}}")
    };
    load(&with_day("end = 'R-' || :at"), CHECKED).unwrap();
    assert!(load(&with_day("placed <= :at || ' 23:59:59'"), CHECKED).is_err());
}
