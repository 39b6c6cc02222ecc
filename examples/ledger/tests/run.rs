//! Runs the ledger on a new database.

use std::process::Command;

use toolwright_tests::database::{Database, Driver};
use toolwright_tests::folder::run;

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_books_balance() {
    let database = Database::create(
        Driver::Postgres,
        include_str!("../migrations/0001_accounts.sql"),
    )
    .await;
    let ran = run(Command::new(env!("CARGO_BIN_EXE_ledger")).env("DATABASE_URL", &database.url));
    let expected = r#"bank       2049.90  2025-02-01
rent       1150.20  2025-02-01
travel        0.00  never
salary    -3200.10  2025-01-31
{"name":"bank","kind":"asset","transfers":1,"last_used":"2025-01-31","balance":"3200.10"}
"#;
    assert_eq!(ran.stdout, expected, "{}", ran.stderr);
}
