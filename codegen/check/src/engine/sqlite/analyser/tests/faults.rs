//! Each mistake in a statement gets a message, a place and, where there is one, a help.

use super::{SHOP, schema};

/// A statement with the place of its fault in `«»`, the message, and the help.
const MISTAKES: &str = r#"
SELECT id, «stauts» FROM orders | no column `stauts` in table `orders` | did you mean `status`?
SELECT «"stauts"» FROM orders | no column `stauts` in table `orders` | did you mean `status`?
SELECT 'é' FROM orders WHERE status = «"open"» | no column `open` in table `orders` | a string is written in single quotes: `'open'`
SELECT o.«amout» FROM users u JOIN orders AS o ON o.user_id = u.id | no column `amout` in table `orders` | did you mean `amount`?
SELECT o.«email» FROM users u, orders o | no column `email` in table `orders` | did you mean `u.email`?
SELECT «emial» FROM users, orders | no column `emial` in table `users` or `orders` | did you mean `email`?
SELECT «zzz» FROM tags | no column `zzz` in table `tags` | it has `name`, `uses` and `spot`
SELECT «x».id FROM users u | no table `x` in this statement | did you mean `u`?
SELECT «users».id FROM users u | no table `users` in this statement | it is called `u` here
WITH t AS (SELECT sum(qty) AS total FROM orders) SELECT t.«totl» FROM t | no column `totl` | did you mean `total`?
WITH t AS (SELECT id FROM orders) SELECT «status» FROM t | no column `status` here | `orders` has it, but it does not reach this part of the statement
WITH a AS (SELECT email FROM users), b AS (SELECT «email» FROM codes) SELECT * FROM a, b | no column `email` in table `codes` | it has `code`
SELECT email FROM users UNION SELECT lower(«email») FROM codes UNION SELECT name FROM tags | no column `email` in table `codes` | it has `code`
SELECT «id» FROM users u, orders | the column `id` is ambiguous | write `u.id` or `orders.id`
SELECT 1 FROM users JOIN orders USING («userid») | the column `userid` is not in both tables of the join | did you mean `user_id`?
SELECT 1 FROM «zzz» | no table `zzz` | the schema has `backwards`, `boxes`, `codes`, `legacy`, `notes`, `orders`, `spending`, `tags` and `users`
SELECT ordrs.id FROM «ordrs» | no table `ordrs` | did you mean `orders`?
SELECT «x».* FROM users | no table `x` in this statement | the statement has `users`
INSERT INTO «user» (name) VALUES ('user') | no table `user` | did you mean `users`?
INSERT INTO users (name, «emial») VALUES (:name, :emial) | no column `emial` in table `users` | did you mean `email`?
UPDATE users SET «emial» = :emial | no column `emial` in table `users` | did you mean `email`?
INSERT INTO tags (name, uses) «VALUES» (1) | 1 values for 2 columns |
INSERT INTO tags «VALUES» (1) | table tags has 3 columns but 1 values were supplied |
UPDATE boxes SET «area» = 1 | cannot UPDATE generated column "area" |
DELETE FROM «spending» | cannot modify spending because it is a view |
SELECT 1, 2 «UNION» SELECT 1 | SELECTs to the left and right of UNION do not have the same number of result columns |
SELECT 1 FROM users WHERE «count»(*) > 1 | misuse of aggregate function count() |
SELECT «lenght»(name) FROM users | no function `lenght` | did you mean `length`?
SELECT «now»() | no function `now` | SQLite writes `datetime('now')`
SELECT «sqrt»(1, 2) | wrong number of arguments to function sqrt() |
SELECT id «FORM» users | syntax error at `FORM` | did you mean `FROM`?
«SELEC» 1 | syntax error at `SELEC` | did you mean `SELECT`?
SELECT id, «FROM» users | syntax error at `FROM` | remove the comma before it
SELECT 1 FROM users WHERE name «ILIKE» 'a' | syntax error at `ILIKE` | SQLite's `LIKE` ignores the case of ASCII letters
SELECT «'»open | this quote is never closed |
SELECT max«(»id, (1) | this parenthesis is never closed |
SELECT 1 FROM users «WHERE» | the statement ends too early |
SELECT «@a» | `@a` is not a named parameter | write one such as `:name`
SELECT 1; «PRAGMA» foreign_keys = off | a tool runs one statement | list the statements under `steps`
/* x */ «attach» 'a' AS b | a tool cannot run `ATTACH` | a tool's statement is a SELECT, INSERT, UPDATE or DELETE, with or without WITH
"#;

#[test]
fn a_mistake_is_named_and_placed() {
    let schema = schema(SHOP);
    let mut wrong = Vec::new();
    for expected in MISTAKES.trim().lines() {
        let mut sql = expected
            .split(" | ")
            .next()
            .unwrap()
            .replace(['«', '»'], "");
        let fault = schema.analyze(&sql).expect_err(&sql);
        let range = fault.range.expect(expected);
        sql.insert(range.end, '»');
        sql.insert(range.start, '«');
        let found = format!(
            "{sql} | {} | {}",
            fault.message,
            fault.help.unwrap_or_default()
        );
        if found.trim_end() != expected {
            wrong.push(format!("expected {expected}\n   found {found}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn any_piece_of_a_statement_gets_an_answer() {
    let schema = schema(SHOP);
    for line in MISTAKES.trim().lines() {
        let sql = line.split(" | ").next().unwrap().replace(['«', '»'], "");
        for (cut, _) in sql.char_indices() {
            for piece in [&sql[..cut], &sql[cut..]] {
                let range = schema.analyze(piece).err().and_then(|fault| fault.range);
                assert!(
                    range.is_none_or(|range| piece.get(range).is_some()),
                    "{piece}"
                );
            }
        }
    }
}

#[test]
fn valid_statements_that_cannot_be_followed_are_accepted() {
    let schema = schema(SHOP);
    for sql in [
        "SELECT j.name FROM (users JOIN codes) j",
        "WITH a(x, x) AS (SELECT 1, 'a') SELECT * FROM a",
        "INSERT INTO tags (uses, uses) VALUES (1, 2) RETURNING uses",
        "SELECT name FROM sqlite_schema;;",
        "SELECT \"count(*)\" FROM (SELECT count(*) FROM users) -- done",
    ] {
        assert!(!schema.analyze(sql).expect(sql).columns.is_empty());
    }
}
