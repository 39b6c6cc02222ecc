//! Each sort of constraint, broken on a real database.

use serde_json::{Value, json};
use toolwright_tests::database::Driver;

use crate::subject::{Check, Reach, Subject, on};

/// Breaks a constraint with `sql`, in a tool that has these `violations`, and gives the error's code.
async fn code(db: &Subject, sql: &str, violations: &str) -> Option<String> {
    db.locked_tool("t", sql, &format!("violations: {{{violations}}}"));
    code_of_call(db, Value::Null).await
}

async fn code_of_call(db: &Subject, arguments: Value) -> Option<String> {
    let error = db.try_call("t", arguments).await.unwrap_err();
    error.code().map(String::from)
}

/// Each case is a statement, a key under `violations`, and whether the statement breaks that constraint.
async fn assert_codes(db: &Subject, cases: &[(&str, &str, bool)]) {
    for (sql, key, is_broken) in cases {
        let found = code(db, sql, &format!("{}: it", Value::from(*key))).await;
        assert_eq!(
            found.as_deref(),
            is_broken.then_some("it"),
            "`{key}` for {sql}"
        );
    }
}

on!(all: a_step_s_own_violations_hold_for_that_step_alone);

async fn a_step_s_own_violations_hold_for_that_step_alone(driver: Driver, reach: Reach) {
    let db = Subject::new(driver, reach, 1, crate::SCHEMA).await;
    let keys = "params: {first: string, notes: {items: string}, fee: integer}, violations: {in_credit: poor}, steps: [
        {sql: 'INSERT INTO entries VALUES (1, 1, ''a''), (1, 1, :first)'},
        {sql: 'INSERT INTO entries VALUES (1, 1, :item)', for_each: notes, violations: {once: repeated}},
        {sql: 'UPDATE accounts SET balance = balance - :fee'}]";
    db.checked_by(Check::Lock, "t", keys);
    for (first, note, expected) in [
        ("a", "c", None),
        ("b", "b", Some("repeated")),
        ("b", "c", Some("poor")),
    ] {
        let arguments = json!({"first": first, "notes": ["z", note], "fee": 101});
        assert_eq!(code_of_call(&db, arguments).await.as_deref(), expected);
    }
}

on!(direct: a_datasource_that_is_not_checked_takes_a_server_s_names_as_written);

async fn a_datasource_that_is_not_checked_takes_a_server_s_names_as_written(
    driver: Driver,
    reach: Reach,
) {
    let db = Subject::new(driver, reach, 1, crate::SCHEMA).await;
    let keys =
        "sql: 'INSERT INTO entries VALUES (9, 1, NULL)', violations: {once: a, has_account: b}";
    db.checked_by(Check::None, "t", keys);
    assert_eq!(code_of_call(&db, Value::Null).await.as_deref(), Some("b"));
}

#[tokio::test]
async fn sqlite_s_constraints_are_known_by_what_its_errors_say() {
    let schema = r#"
        CREATE TABLE Users (
            id INTEGER CONSTRAINT one_id PRIMARY KEY, Email TEXT UNIQUE, nick TEXT, a INT, b INT,
            age INT CONSTRAINT "is ""old""" CHECK (age > 0),
            CONSTRAINT [One Pair] UNIQUE (B COLLATE NOCASE DESC, "a"), CHECK (a <> 7));
        CREATE UNIQUE INDEX "nick's" ON users (lower(nick));
        CREATE UNIQUE INDEX one_age ON users (age) WHERE age > 50;
        CREATE TABLE log (n INT, CONSTRAINT small CHECK (n < 9), CONSTRAINT one_id PRIMARY KEY (n)) WITHOUT ROWID;
        CREATE TRIGGER logs AFTER UPDATE OF b ON users BEGIN INSERT INTO log VALUES (new.b); END;
        CREATE TRIGGER pretends BEFORE DELETE ON users BEGIN SELECT RAISE(ABORT, 'CHECK constraint failed: small'); END;
        INSERT INTO log VALUES (5);
        INSERT INTO users VALUES (1, 'e', 'Nick', 1, 1, 60), (2, 'f', 'other', 2, 1, 20);"#;
    let db = Subject::new(Driver::Sqlite, Reach::Url, 1, schema).await;
    let cases = [
        ("UPDATE users SET id = 1", "one_id", true),
        ("UPDATE users SET email = 'e'", "users.email", true),
        ("UPDATE users SET a = 1", "one pair", true),
        ("UPDATE users SET nick = 'NICK'", "nick's", true),
        ("UPDATE users SET age = 60", "one_age", true),
        ("UPDATE users SET age = 0", "is \"old\"", true),
        ("UPDATE users SET a = 7", "is \"old\"", false),
        ("UPDATE users SET b = 9", "small", true),
        ("UPDATE users SET b = 5", "one_id", false),
        ("UPDATE users SET b = 5", "log.one_id", true),
        ("DELETE FROM users", "small", false),
    ];
    assert_codes(&db, &cases).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn postgresql_s_constraints_are_known_with_their_tables_and_partitions() {
    let schema = r#"
        CREATE DOMAIN percent AS int CONSTRAINT in_range CHECK (VALUE <= 100);
        CREATE TABLE users (id int PRIMARY KEY, email text UNIQUE, nick text, share percent, stay int4range,
            n int CONSTRAINT positive CHECK (n > 0), seat int CONSTRAINT "One Seat" UNIQUE DEFERRABLE INITIALLY DEFERRED,
            CONSTRAINT no_overlap EXCLUDE USING gist (stay WITH &&));
        CREATE UNIQUE INDEX one_nick ON users (lower(nick));
        CREATE SCHEMA audit;
        CREATE TABLE audit.users (id int PRIMARY KEY);
        CREATE TABLE log (n int CONSTRAINT positive CHECK (n > 5));
        CREATE FUNCTION logs() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN INSERT INTO log VALUES (new.n); INSERT INTO audit.users VALUES (1); RETURN new; END';
        CREATE TRIGGER logs AFTER UPDATE OF n ON users FOR EACH ROW EXECUTE PROCEDURE logs();
        CREATE TABLE events (id int CONSTRAINT one_event PRIMARY KEY, n int CONSTRAINT small CHECK (n < 9)) PARTITION BY RANGE (id);
        CREATE TABLE events_1 PARTITION OF events FOR VALUES FROM (0) TO (10);
        CREATE TABLE notes (event int CONSTRAINT has_event REFERENCES events ON DELETE RESTRICT);
        INSERT INTO users VALUES (1, 'e', 'Nick', 1, '[1,2)', 1, 1), (2, 'f', 'other', 1, '[2,3)', 1, 2);
        INSERT INTO events VALUES (1, 1); INSERT INTO notes VALUES (1);"#;
    let db = Subject::new(Driver::Postgres, Reach::Url, 1, schema).await;
    let too_long = "UPDATE users SET email = (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 150) n)";
    let cases = [
        ("UPDATE users SET id = 1", "users_pkey", true),
        ("UPDATE users SET email = 'e'", "users_email_key", true),
        (too_long, "users_email_key", false),
        ("UPDATE users SET nick = 'NICK'", "ONE_NICK", true),
        ("UPDATE users SET share = share + 100", "in_range", true),
        ("UPDATE users SET stay = '[1,9)'", "no_overlap", true),
        ("UPDATE users SET seat = 1", "One Seat", true),
        ("UPDATE users SET n = 0", "positive", true),
        ("UPDATE users SET n = 2", "positive", false),
        ("UPDATE users SET n = 2", "log.positive", true),
        ("UPDATE users SET n = 6", "users_pkey", false),
        ("UPDATE users SET n = 6", "audit.users.users_pkey", true),
        ("INSERT INTO events VALUES (1, 1)", "one_event", true),
        ("DELETE FROM events", "has_event", true),
    ];
    assert_codes(&db, &cases).await;

    let steps = "steps: [{sql: UPDATE users SET seat = 1, violations: {One Seat: taken}}, {sql: SELECT 1 AS n}]";
    db.checked_by(Check::Lock, "t", steps);
    assert_eq!(
        code_of_call(&db, Value::Null).await.as_deref(),
        Some("taken")
    );

    db.locked_tool(
        "t",
        "INSERT INTO events VALUES (11, 9)",
        "violations: {small: big}",
    );
    let later = "CREATE TABLE events_2 PARTITION OF events FOR VALUES FROM (10) TO (20)";
    db.database().run(later).await;
    assert_eq!(code_of_call(&db, Value::Null).await.as_deref(), Some("big"));
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn mysql_s_constraints_are_known_by_name_and_no_value_forges_one() {
    let schema = "
        CREATE TABLE users (id int PRIMARY KEY, email varchar(300) UNIQUE, a int, b int, team int, KEY (team),
            CONSTRAINT `It's` UNIQUE (a), UNIQUE KEY `old.email` (b), CONSTRAINT `is``small` CHECK (a < 9));
        CREATE TABLE posts (id int PRIMARY KEY, author int, team int, UNIQUE KEY email (team),
            CONSTRAINT has_author FOREIGN KEY (author) REFERENCES users (id));
        INSERT INTO users VALUES (1, 'e', 1, 1, 1), (2, 'f', 2, 2, 2);
        INSERT INTO posts VALUES (1, 1, 1);";
    let db = Subject::new(Driver::Mysql, Reach::Url, 1, schema).await;
    let cases = [
        ("UPDATE users SET id = 1", "PRIMARY", true),
        ("UPDATE users SET id = 1", "posts.PRIMARY", false),
        ("UPDATE users SET email = 'e'", "email", true),
        ("UPDATE users SET a = 1", "it's", true),
        ("UPDATE users SET b = 1", "old.email", true),
        ("UPDATE users SET b = 1", "email", false),
        ("UPDATE users SET a = 9", "is`small", true),
        ("UPDATE posts SET author = 9", "has_author", true),
        ("DELETE FROM users", "has_author", true),
    ];
    assert_codes(&db, &cases).await;

    db.locked_tool(
        "t",
        "UPDATE users SET email = :email",
        "violations: {PRIMARY: forged, email: real}",
    );
    for padding in ["", "'", "\0", &"é".repeat(250)] {
        let email = format!("x' for key 'PRIMARY{padding}");
        assert_eq!(
            code_of_call(&db, json!({"email": email})).await.as_deref(),
            Some("real")
        );
    }

    let steps = "params: {user: integer}, violations: {users.PRIMARY: user, posts.PRIMARY: post}, steps: [
        {sql: 'INSERT INTO users (id) VALUES (:user)'}, {sql: 'INSERT INTO posts (id) VALUES (1)'}]";
    db.checked_by(Check::Lock, "t", steps);
    for (user, expected) in [(1, "user"), (3, "post")] {
        assert_eq!(
            code_of_call(&db, json!({"user": user})).await.as_deref(),
            Some(expected)
        );
    }
}
