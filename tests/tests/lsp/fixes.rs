//! Quick fixes. In a case, `«wrong→right»` marks what the fix must change, and all that it may change.

use toolwright_tests::folder::Folder;

use crate::{
    FLOW, MIGRATION, RESOURCES, TOOLS, editor_in, fixes, shop, with_node, with_sql, with_tool,
};

/// The text before and after the fix.
pub fn sides(case: &str) -> (String, String) {
    let (head, rest) = case.split_once('«').unwrap();
    let (change, tail) = rest.split_once('»').unwrap();
    let (wrong, right) = change.split_once('→').unwrap();
    (
        format!("{head}{wrong}{tail}"),
        format!("{head}{right}{tail}"),
    )
}

#[track_caller]
fn assert_fixes(folder: &Folder, name: &str, cases: &[String]) {
    let mut editor = editor_in(folder);
    let mut failures = Vec::new();
    for case in cases {
        let (wrong, right) = sides(case);
        let found = fixes(&mut editor, name, &wrong);
        if found.first().map(|(_, text)| text) != Some(&right) {
            let found: Vec<_> = found
                .iter()
                .map(|(_, text)| text.trim_start_matches(TOOLS))
                .collect();
            let message = &editor.diagnostics(name)[0]["message"];
            failures.push(format!(
                "{}{message}\ngave {found:#?}",
                case.trim_start_matches(TOOLS)
            ));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

fn of_parcel(lines: &str) -> String {
    with_tool(
        "http",
        &format!("api: carrier\noperation: getParcel\n{lines}"),
    )
}

fn says(text: &str) -> String {
    with_node(&format!("type: Answer\ninputs:\n  text: \"{text}\""))
}

#[test]
fn each_did_you_mean_corrects_just_the_name() {
    let folder = shop();
    folder.write(
        "migrations/3_odd.sql",
        r#"CREATE TABLE odd ("Full Name" TEXT, "group" TEXT);"#,
    );
    assert_fixes(
        &folder,
        "tools.yaml",
        &[
            with_sql("SELECT id, «stauts→status» FROM orders"),
            with_sql("SELECT \"«stauts→status»\" FROM orders"),
            with_sql("\"SELECT '🦀', o.«stauts→status» FROM orders o\""),
            with_sql("SELECT «o→u».email FROM users u, orders o"),
            with_sql("SELECT «stauts→status», ntoe FROM orders"),
            with_sql("SELECT id FROM «ordrs→orders»"),
            with_sql(r#""SELECT id,\n«stauts→status» FROM orders""#),
            with_sql("&shared SELECT «stauts→status» FROM orders"),
            with_sql("!!str &shared | # A comment\n  SELECT «stauts→status» FROM orders"),
            with_tool("sql", "datasource: &shpo '«shpo→shop»'\nsql: SELECT 1 AS a"),
            with_sql("SELECT «fullname→\"Full Name\"» FROM odd"),
            with_sql("SELECT «grop→\"group\"» FROM odd"),
            with_sql("SELECT \"«grop→group»\" FROM odd"),
            // The right name is a second mistake here, since it may be NULL.
            with_tool(
                "sql",
                "datasource: shop\nsteps:\n  - {name: o, returns: one, sql: SELECT note FROM orders}\n  - sql: UPDATE users SET email = :o.«ntoe→note»",
            ),
            with_tool(
                "http",
                "url: https://example.com/{«ctiy→city»}\nparams: {city: string}",
            ),
            with_sql("SELECT id «FORM→FROM» orders"),
            with_sql("|\n  SELECT «lenght→length»(note) AS n\n  FROM orders"),
            with_tool("sql", "«datasorce→datasource»: shop\nsql: SELECT 1 AS a"),
            with_tool("sql", "datasource: \"«shpo→shop»\"\nsql: SELECT 1 AS a"),
            with_sql("SELECT 1 AS a\n«args→params»: {}"),
            with_sql("SELECT id FROM users WHERE email = :a\nparams: {a: {type: «strng→string»}}"),
            with_sql(
                "SELECT id FROM users WHERE id = :a\nparams: {a: {type: integer, «min→minimum»: 1}}",
            ),
            with_sql(
                "SELECT id FROM users WHERE email = :a\nparams: {a: {type: string, from: «bagage→baggage».tenant}}",
            ),
            with_sql("SELECT 1 AS a\nreturns: «on→one»"),
            with_tool(
                "sql",
                "datasource: shop\nsteps:\n  - {name: user, returns: one, sql: SELECT id FROM users}\n  - sql: DELETE FROM users WHERE id = :«usr→user».id",
            ),
            with_tool(
                "sql",
                "datasource: shop\nsteps:\n  - {name: u, returns: one, sql: SELECT email FROM users}\n  - sql: DELETE FROM users WHERE email = :u.«emial→email»",
            ),
            with_tool("http", "api: carrier\noperation: «getParcle→getParcel»"),
            of_parcel("fields: [place, stops.«ctiy→city»]"),
            of_parcel("response_path: $.stops[0].«ctiy→city»"),
            of_parcel("only: [order, «langauge→language»]"),
        ],
    );
    assert_fixes(
        &folder,
        "flows/report.yaml",
        &[
            FLOW.replace("list_orders", "«list_ordrs→list_orders»"),
            FLOW.replace("user_id", "«userid→user_id»"),
            says("{{ «ordrs→orders».rows }}"),
            says("{{ orders.rows[0].«stauts→status» }}"),
            says("{{ «user→input.user» }}"),
            says("{{ orders.rows | «len→length» }}"),
            with_node("type: track\ninputs: {order: 1}\n«if→when»: true"),
            with_node("type: track\ninputs: {order: 1}\n«retries: 3→retry: {times: 3}»"),
        ],
    );
}

#[test]
fn each_help_that_gives_a_line_writes_it_where_it_belongs() {
    let folder = shop();
    let post = |lines: &str| {
        with_tool(
            "http",
            &format!("url: https://example.com/a\nmethod: POST\n{lines}"),
        )
    };
    assert_fixes(
        &folder,
        "tools.yaml",
        &[
            format!("version: «one→\"1\"»\n{TOOLS}"),
            TOOLS.replace("name: track", "name: «track it→track_it»"),
            TOOLS
                .replace("    description: Orders of one user\n", "")
                .replace(":user_id\n", ":user_id«→\n    description: »\n"),
            with_sql("SELECT id FROM users WHERE id = «{id}→:id»"),
            with_sql("SELECT id FROM users WHERE id = «$id→:id»"),
            with_sql("SELECT «id→u.id» FROM users u, orders o"),
            with_sql("SELECT id FROM orders WHERE status = «\"open\"→'open'»"),
            with_sql("SELECT id FROM orders WHERE note LIKE «'%:q%'→'%' || :q || '%'»"),
            with_tool(
                "sql",
                "url: «sqlite::memory:→\"sqlite::memory:\"» # A comment\nsql: SELECT 1",
            ),
            post("body:\n  a: «{ids}→\"{ids}\"»"),
            with_sql("SELECT id FROM users WHERE :a = :a«→\nparams:\n  a: string»"),
            with_sql("SELECT id FROM users WHERE :a = :b\nparams: {b: integer«→, a: string»}"),
            with_sql(
                "SELECT id FROM users WHERE :a = :b\nparams:\n  b: {type: integer} # Why«→\n  a: string»",
            ),
            with_sql(
                "SELECT id FROM users WHERE email = :a\nparams: {a: {type: string, «optional: true→required: false»}}",
            ),
            with_sql(
                "UPDATE orders SET note = CASE WHEN :n.given THEN :n ELSE note END\nparams:\n  n: «string→{type: string, send_null: true}»",
            ),
            with_tool(
                "sql",
                "datasource: shop\nsteps:\n  - name: u\n    sql: SELECT id FROM users«→\n    returns: one»\n  - sql: DELETE FROM users WHERE id = :u.id",
            ),
            with_tool("sql", "datasource«：→: »shop\nsql: SELECT 1 AS a"),
            of_parcel("only: [language«→, order»]"),
            of_parcel("only:\n  - language«→\n  - order»"),
            post("retries: 2«→\nidempotency_key: true»"),
            post("body: [1]\nparams:\n  b: «string→{type: string, in: query}»"),
        ],
    );
    assert_fixes(
        &folder,
        "flows/report.yaml",
        &[
            FLOW.replace("name: report\n", "")
                .replace("}}'}\n", "}}'}«→\nname: report»\n"),
            says("{{ orders.rows«.→ | »length }}"),
            says("{% for row in orders«→.rows» %}{% endfor %}"),
            says("{{ input.city }}").replace(
                "{user: integer}",
                "&unused {user: integer«→, city: string»}",
            ),
            says("{{ (orders.rows[0].id * 1.5) | abs | «→round | »int }}"),
            says("a") + "    when: «input.user > 1→\"{{ input.user > 1 }}\"»",
            with_node("type: track\ninputs:\n  order: «{{ input.user }}→\"{{ input.user }}\"»"),
            says("{{ input.city }}").replace("{user: integer}", "{user: integer«→, city: string»}"),
            says("{{ orders is failed }}").replace("}}'}\n", "}}'}«→\n    on_error: continue»\n"),
            with_node("type: track«→\ninputs:\n  order: \"{{ input.order }}\"»"),
        ],
    );
    assert_fixes(
        &folder,
        "resources.yaml",
        &[
            format!(
                "{RESOURCES}  more:\n    embedding: embedder\n    datasource: shop«→\n    provider: pgvector»\n"
            ),
            RESOURCES.replace(", schema: migrations", "«→, schema: »"),
        ],
    );
}

#[test]
fn there_is_no_fix_from_an_example_or_one_that_would_change_more() {
    let folder = shop();
    let mut editor = editor_in(&folder);
    let cases = [
        with_tool("native", "module: my app\nfunction: run"),
        with_tool(
            "http",
            "url: https://example.com\nheaders: {Authorization: Bearer abc123}",
        ),
        with_sql("SELECT 1 AS a\ntimeout: 3s"),
with_sql("SELECT 1 AS a\n  returns: one"),
"tools:\n  - &get {type: http, name: a, description: d, url: 'https://example.com', retries: 2}\n  - {<<: *get, name: b, method: POST}".to_owned(),
        with_sql("SELECT id FROM users WHERE email = :name AND id = $2"),
        with_sql("SELECT id FROM users WHERE id = :a\nparams: {a: {optional: false}}"),
    ];
    for text in cases {
        assert_eq!(fixes(&mut editor, "tools.yaml", &text), [], "{text}");
    }
    let undescribed = r#"{"tools": [{"type": "http", "name": "a", "url": "https://example.com"}]}"#;
    assert_eq!(fixes(&mut editor, "more.json", undescribed), []);
}

#[test]
fn a_fix_may_be_in_a_sql_file_or_in_the_file_that_names_it() {
    let folder = shop();
    let tools = with_tool("sql", "datasource: shop\nsql_file: one.sql");
    folder.write("tools.yaml", tools.replace('\n', "\r\n"));
    folder.write("one.sql", "SELECT 1 AS a");
    assert_fixes(
        &folder,
        "one.sql",
        &["SELECT «emial→email»\r\nFROM users".into()],
    );
    assert_fixes(
        &folder,
        "migrations/1_start.sql",
        &[format!(
            "{MIGRATION}INSERT INTO «usrs→users» VALUES (1, '');"
        )],
    );

    let declared = format!("{tools}    params:\n      a: string\n").replace('\n', "\r\n");
    assert_eq!(
        fixes(
            &mut editor_in(&folder),
            "one.sql",
            "SELECT id FROM users WHERE :a = :a"
        ),
        [("tools.yaml".to_owned(), declared)]
    );
}
