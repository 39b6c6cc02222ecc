//! The codes and constraints that a build refuses, and the constraints in the lock file.

use toolwright_tests::database::{Database, Driver};
use toolwright_tests::folder::{Folder, Ran, run};
use toolwright_tests::toolwright;

fn tools(keys: &str) -> String {
    format!("tools: [{{type: sql, name: t, description: d, datasource: db, {keys}}}]")
}

#[track_caller]
fn assert_refused(ran: &Ran, words: &str) {
    let is_refused = ran.code == 1 && ran.stderr.contains(words);
    assert!(
        is_refused && ran.stderr.contains("tools.yaml:1:"),
        "{words}: {}",
        ran.stderr
    );
}

#[test]
fn a_code_that_could_be_wrong_or_never_given_is_refused() {
    let schema = "
        CREATE TABLE a (id INTEGER PRIMARY KEY, name TEXT, nick TEXT, n INT CONSTRAINT positive CHECK (n > 0),
            CONSTRAINT one_name UNIQUE (name), CONSTRAINT own_id UNIQUE (n));
        CREATE UNIQUE INDEX new_nick ON a (nick) WHERE id > 5;
        CREATE UNIQUE INDEX old_nick ON a (nick) WHERE id <= 5;
        CREATE TABLE b (a INT CONSTRAINT has_a REFERENCES a, n INT CONSTRAINT positive CHECK (n > 0), m INT CONSTRAINT own_id UNIQUE);
        CREATE TABLE c (n INT, m INT CONSTRAINT small CHECK (m < 9), CHECK (n > 0));";
    let folder = Folder::with(&[
        ("schema.sql", schema),
        (
            "resources.yaml",
            "datasources: {db: {url: 'sqlite::memory:', schema: schema.sql}}",
        ),
    ]);
    let validate = |keys: &str| {
        folder.write("tools.yaml", tools(keys));
        run(toolwright!(folder, "tools", "validate"))
    };
    for (keys, words) in [
        ("violations: {one_nam: x}", "did you mean `one_name`?"),
        ("violations: {a.name: x}", "did you mean `one_name`?"),
        (
            "violations: {nothing_like_it: x}",
            "no constraint `nothing_like_it`",
        ),
        ("violations: {has_a: x}", "which foreign key"),
        ("violations: {new_nick: x}", "and for `old_nick` of `a` too"),
        (
            "violations: {a.positive: x}",
            "and for `positive` of `b` too",
        ),
        (
            "violations: {small: x}",
            "a constraint of `c` that has no name",
        ),
        ("violations: {own_id: x}", "`a.own_id` or `b.own_id`"),
        (
            "violations: {one_name: x, a.one_name: y}",
            "two codes, `x` and `y`",
        ),
        ("violations: {one_name: name taken}", "starts with a letter"),
        (
            "violations: {one_name: a_b, a.id: aB}",
            "would both be `AB`",
        ),
        ("violations: [one_name]", "mapping"),
        ("error_code: x", "without a `success_condition`"),
    ] {
        assert_refused(&validate(&format!("sql: DELETE FROM c, {keys}")), words);
    }
    let collision = "sql: 'UPDATE a SET name = :error_code', params: {error_code: {enum: [x]}}, violations: {one_name: x}";
    assert_refused(&validate(collision), "would be named `TErrorCode`");
    let outside = "steps: [{sql: DELETE FROM c}], error_code: x";
    assert_refused(&validate(outside), "has no `error_code` of its own");

    folder.write("resources.yaml", "datasources: {db: {driver: sqlite}}");
    let unchecked = validate("sql: DELETE FROM a, violations: {one_name: x}");
    assert_refused(&unchecked, "the datasource is not checked");
}

fn locked_at(database: &Database, keys: &str) -> Folder {
    let resources = format!(
        "datasources: {{db: {{url: '{}', lock: toolwright.lock}}}}",
        database.url
    );
    let folder = Folder::with(&[("resources.yaml", &resources), ("tools.yaml", &tools(keys))]);
    let locked = run(toolwright!(folder, "tools", "lock"));
    assert_eq!(locked.code, 0, "{}", locked.stderr);
    folder
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MariaDB"]
async fn the_lock_file_has_the_constraints_once_a_tool_needs_them() {
    for driver in toolwright_tests::database::SERVERS {
        let database = Database::create(driver, crate::SCHEMA).await;
        let folder = locked_at(&database, "sql: DELETE FROM accounts");
        let with = |name: &str| {
            tools(&format!(
                "sql: DELETE FROM accounts, violations: {{{name}: x}}"
            ))
        };
        let validate = |name: &str| {
            folder.write("tools.yaml", with(name));
            run(toolwright!(folder, "tools", "validate"))
        };
        assert_refused(&validate("once"), "the lock file lacks the constraints");
        assert_eq!(run(toolwright!(folder, "tools", "lock")).code, 0);

        // To lock another file must not take them away.
        folder.write(
            "more.yaml",
            tools("sql: DELETE FROM entries").replace("name: t", "name: u"),
        );
        let locked = run(toolwright!(folder, "tools", "lock", "more.yaml"));
        assert_eq!(locked.code, 0, "{}", locked.stderr);
        assert_refused(&validate("has_acount"), "did you mean `has_account`?");
        assert_eq!(validate("has_account").code, 0);

        assert_eq!(run(toolwright!(folder, "tools", "lock", "--check")).code, 0);
        database
            .run("ALTER TABLE accounts DROP CONSTRAINT in_credit")
            .await;
        let checked = run(toolwright!(folder, "tools", "lock", "--check"));
        assert_refused(&checked, "out of date for the schema's constraints");
    }
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn a_key_is_refused_where_mariadb_could_mean_another_table_s() {
    let schema = "
        CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY); CREATE TABLE log (id int PRIMARY KEY);
        CREATE PROCEDURE note(n int) INSERT INTO log VALUES (n);
        CREATE TRIGGER logs AFTER INSERT ON a FOR EACH ROW CALL note(NEW.id);
        CREATE TRIGGER rounds BEFORE INSERT ON b FOR EACH ROW SET NEW.id = abs(NEW.id);";
    let database = Database::create(Driver::Mysql, schema).await;
    let folder = locked_at(
        &database,
        "sql: INSERT INTO b VALUES (1), violations: {PRIMARY: x}",
    );
    for (sql, table) in [
        ("INSERT INTO a VALUES (1)", "a"),
        ("UPDATE b JOIN log SET b.id = 1, log.id = 1", "b"),
    ] {
        folder.write(
            "tools.yaml",
            tools(&format!("sql: '{sql}', violations: {{{table}.PRIMARY: x}}")),
        );
        assert_refused(
            &run(toolwright!(folder, "tools", "lock")),
            "`PRIMARY` of `log` too",
        );
    }
}
