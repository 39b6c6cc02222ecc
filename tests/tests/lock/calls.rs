//! Locked and unchecked tools, called on real servers.

use serde_json::json;
use toolwright_tests::database::{Database, Driver};
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::scratch::repository;
use toolwright_tests::toolwright;

use crate::{RESOURCES, lock};

const ORDERS: &str = "
    CREATE TABLE orders (id int PRIMARY KEY, user_id int NOT NULL, status varchar(9) NOT NULL, amount decimal(8, 2));
    INSERT INTO orders VALUES (1, 7, 'paid', 5.50), (2, 7, 'sent', 90), (3, 8, 'paid', 20.25)";

const CHOOSING: &str = "
tools:
  - type: sql
    name: orders
    description: Some orders, in some order
    datasource: db
    sql: SELECT id FROM orders WHERE {which} AND (:status IS NULL OR status = :status) ORDER BY {sort}
    params:
      which: {choices: {all: 1 = 1, only: id IN (:ids), except: id NOT IN (:ids)}, default: all}
      sort: {choices: {newest: id DESC, largest: amount DESC}, default: newest}
      ids: {default: []}
";

fn assert_choices(folder: &Folder, url: &str) {
    folder.write("tools.yaml", CHOOSING);
    let call = |arguments: &str| {
        run(toolwright!(folder, "tools", "call", "orders", "--args", arguments).env("APP_DB", url))
    };
    let cases = [
        (json!({}), vec![3, 2, 1]),
        (json!({"sort": "largest"}), vec![2, 3, 1]),
        (json!({"sort": "largest", "status": "paid"}), vec![3, 1]),
        (json!({"which": "only", "ids": [1, 2]}), vec![2, 1]),
        (json!({"which": "only"}), vec![]),
        (json!({"which": "except", "ids": [1], "sort": "largest"}), vec![2, 3]),
        (json!({"which": "except"}), vec![3, 2, 1]),
    ];
    for (arguments, ids) in cases {
        let rows: Vec<_> = ids.iter().map(|id| json!({"id": id})).collect();
        assert_eq!(call(&arguments.to_string()).json()["rows"], json!(rows), "{arguments}");
    }
    let refused = call(r#"{"sort": "id; DROP TABLE orders"}"#);
    assert!(refused.code == 1 && refused.stderr.contains("`newest`, `largest`"), "{refused:?}");
}

#[test]
fn choices_work_on_sqlite() {
    let resources = "datasources:\n  db: {url: '${APP_DB}', schema: schema.sql}";
    assert_choices(
        &Folder::with(&[("resources.yaml", resources), ("schema.sql", ORDERS)]),
        "sqlite::memory:",
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MariaDB"]
async fn choices_work_on_both_servers_locked_or_not() {
    for (driver, name) in [(Driver::Postgres, "postgresql"), (Driver::Mysql, "mysql")] {
        let database = Database::create(driver, ORDERS).await;
        let folder = Folder::with(&[("resources.yaml", RESOURCES), ("tools.yaml", CHOOSING)]);
        let locked = lock(&folder, &database, &[]);
        assert_eq!(locked.code, 0, "{}", locked.stderr);
        assert_choices(&folder, &database.url);

        folder
            .write("resources.yaml", RESOURCES.replace("lock: toolwright.lock", &format!("driver: {name}")));
        assert_choices(&folder, &database.url);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL and ../shared"]
async fn the_unchecked_query_of_the_original_design_runs() {
    let database = Database::create(Driver::Postgres, ORDERS).await;
    let read =
        |name| std::fs::read_to_string(repository().join("../shared/cases/origin").join(name)).unwrap();
    let resources = read("resources.yaml").replace("postgresql://user:pass@localhost/app", &database.url);
    assert!(resources.contains(&database.url));
    let folder = Folder::with(&[("tools.yaml", &read("tools.yaml")), ("resources.yaml", &resources)]);
    for arguments in [r#"{"user_id": 8, "limit": 5}"#, r#"{"user_id": "8", "limit": "5"}"#] {
        let ran = run(toolwright!(folder, "tools", "call", "query_orders", "--args", arguments));
        assert_eq!(
            ran.json(),
            json!({"rows": [{"id": 3, "status": "paid", "amount": "20.25"}], "truncated": false})
        );
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_ledgers_lock_file_is_up_to_date() {
    let ledger = repository().join("examples/ledger");
    let schema = std::fs::read_to_string(ledger.join("db/schema.sql")).unwrap();
    let database = Database::create(Driver::Postgres, &schema).await;
    let folder = Folder::with(&[]);
    let ran = run(toolwright!(folder, "tools", "lock", "--check", ledger.join("tools.yaml"))
        .env("DATABASE_URL", &database.url));
    assert_eq!(ran.code, 0, "{}", ran.stderr);
}
