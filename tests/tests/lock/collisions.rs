//! The hint for two columns of a `*` whose Rust names collide, followed on each database.

use toolwright_tests::database::{Database, Driver, SERVERS};
use toolwright_tests::folder::{Ran, run};
use toolwright_tests::toolwright;

use crate::{lock, project};

const SCHEMA: &str = r#"
    CREATE TABLE people (id int, user_id int, "userId" int, "order" int, user_id_2 int);
    CREATE TABLE pets (id int, owner int);
    CREATE TABLE toys (id int, pet int)"#;

/// Each statement, and its stars.
const CASES: [(&str, &str); 5] = [
    ("SELECT * FROM people", "*"),
    (
        "SELECT 1 AS one, p.* FROM people p JOIN pets ON owner = p.id",
        "p.*",
    ),
    ("SELECT * FROM pets AS a JOIN toys ON pet = a.id", "*"),
    ("SELECT a.*, toys.* FROM pets a, toys", "a.*, toys.*"),
    ("SELECT * FROM (SELECT * FROM people) AS inner_query", "*"),
];

fn assert_hints_work(check: impl Fn(&str) -> Ran) {
    for (sql, stars) in CASES {
        let refused = check(sql);
        let Some((_, hint)) = refused.stderr.split_once("list its columns in its place: ") else {
            panic!("{sql}: {refused:?}")
        };
        let mended = sql.replacen(stars, hint.lines().next().unwrap(), 1);
        let checked = check(&mended);
        assert_eq!(checked.code, 0, "{mended}: {}", checked.stderr);
    }
    let aliasable = check("SELECT pets.*, toys.id FROM pets, toys");
    assert!(
        aliasable.stderr.contains("give one an alias"),
        "{aliasable:?}"
    );
}

#[test]
fn on_sqlite() {
    assert_hints_work(|sql| {
        let folder = project(&[sql]);
        folder.write("schema.sql", SCHEMA);
        folder.write(
            "resources.yaml",
            "datasources: {db: {url: 'sqlite::memory:', schema: schema.sql}}",
        );
        run(toolwright!(folder, "tools", "validate"))
    });
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MariaDB"]
async fn on_servers() {
    for driver in SERVERS {
        let quote = if driver == Driver::Mysql { "`" } else { "\"" };
        let database = Database::create(driver, &SCHEMA.replace('"', quote)).await;
        assert_hints_work(|sql| lock(&project(&[sql]), &database, &[]));
    }
}
