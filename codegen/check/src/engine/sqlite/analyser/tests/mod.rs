//! What the checker says of schemas and statements, and whether SQLite agrees.

mod faults;
mod nested;
mod precision;
mod queries;
mod scripts;
mod soundness;

use toolwright_plan::Script;

use super::Schema;

const SHOP: &str = r#"
CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT NOT NULL, email VARCHAR(80), active BOOLEAN NOT NULL,
    boss INTEGER, born DATE, photo BLOB, extra, settings JSON);
CREATE TABLE orders (id INTEGER PRIMARY KEY, user_id INTEGER NOT NULL REFERENCES users, status TEXT NOT NULL,
    amount NUMERIC(10, 2) NOT NULL, qty INT NOT NULL, weight REAL, placed DATETIME NOT NULL);
CREATE TABLE tags (name TEXT PRIMARY KEY, uses INT NOT NULL, spot POINT);
CREATE TABLE codes (code TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE backwards (id INTEGER PRIMARY KEY DESC);
CREATE TABLE boxes (w REAL NOT NULL, h REAL, label AS ('w' || w), area REAL AS (w * h), twice REAL AS (w * 2));
CREATE VIEW spending (who, total) AS
    SELECT u.name, sum(o.amount) FROM users u LEFT JOIN orders o ON o.user_id = u.id GROUP BY u.id;
CREATE VIEW legacy AS SELECT id FROM orders WHERE status = "open";
CREATE VIRTUAL TABLE notes USING fts5(title, body, user_id UNINDEXED);
"#;

fn script(sql: &str) -> Script {
    Script {
        name: "schema.sql".into(),
        sql: sql.into(),
    }
}

fn schema(sql: &str) -> Schema {
    Schema::from_scripts(&mut [script(sql)]).unwrap()
}
