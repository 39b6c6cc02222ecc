//! Several statements in one transaction.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use toolwright::{ErrorKind, Registry, ToolContext, Toolkit};
use toolwright_tests::database::{Database, Driver, SERVERS};
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::private_server::PrivateServer;
use toolwright_tests::toolwright;

use crate::subject::{Reach, Subject, eventually, on};
use crate::tools::{TRANSFER, TRANSFER_ALONE, TRANSFER_BY_READING};
use crate::{SCHEMA, balances, bank};

on!(all: a_failed_step_undoes_those_before_it, conflicts_are_tried_again);

async fn a_failed_step_undoes_those_before_it(driver: Driver, reach: Reach) {
    let (_db, cx) = bank(driver, reach, 1).await;
    TRANSFER().from(1).to(2).amount(30).call(&cx).await.unwrap();
    let error = TRANSFER()
        .from(1)
        .to(9)
        .amount(30)
        .call(&cx)
        .await
        .unwrap_err();
    assert!(
        error.message().ends_with("(step 2)") && !error.may_have_been_applied(),
        "{error}"
    );
    assert_eq!(balances(&cx).await, [70, 130, 100, 100]);
}

async fn conflicts_are_tried_again(driver: Driver, reach: Reach) {
    let (_db, cx) = bank(driver, reach, 2).await;
    // Opposite directions lock the two rows in opposite orders.
    let calls = (0..8).map(|n| {
        TRANSFER_ALONE()
            .from(1 + n % 2)
            .to(2 - n % 2)
            .amount(1 + n % 2)
            .call(&cx)
    });
    for result in join_all(calls).await {
        result.unwrap();
    }
    assert_eq!(balances(&cx).await, [104, 96, 100, 100]);
}

const SHOP: &str = "
    CREATE TABLE carts (id SERIAL_KEY, who varchar(9) NOT NULL);
    CREATE TABLE stock (sku varchar(9) PRIMARY KEY, qty int NOT NULL);
    CREATE TABLE line (cart int NOT NULL, sku varchar(9) NOT NULL, qty int NOT NULL);
    INSERT INTO stock VALUES ('tea', 5), ('cup', 1);";

const PLACE_ORDER: &str = "tools:
- type: sql
  name: place_order
  description: d
  datasource: db
  steps:
    - name: cart
      sql: INSERT INTO carts (who) VALUES (:who) RETURNING id
      returns: one
    - for_each: items
      sql: UPDATE stock SET qty = qty - :item.qty WHERE sku = :item.sku AND qty >= :item.qty
      success_condition: rows_affected
      error_message: not enough in stock
    - for_each: items
      sql: INSERT INTO line VALUES (:cart.id, :item.sku, :item.qty)
    - sql: SELECT count(*) AS n, max(cart) AS cart, (SELECT min(qty) FROM stock) AS least FROM line WHERE cart = :cart.id
      returns: one";

async fn places_orders(folder: &Folder, url: &str) {
    let registry = Registry::new();
    registry
        .register(Toolkit::load(folder.path("tools.yaml"), folder.path("resources.yaml")).unwrap());
    registry.register_datasource("db", url);
    let schema = registry.get("place_order").unwrap().input_schema();
    assert_eq!(
        schema["properties"]["items"]["items"]["properties"]["qty"]["type"],
        "integer"
    );
    let cx = ToolContext::new();
    let order = async |cups: i32| {
        let items = json!([{"sku": "tea", "qty": 3}, {"sku": "cup", "qty": cups}]);
        registry
            .call("place_order", json!({"who": "ann", "items": items}), &cx)
            .await
    };
    assert_eq!(
        order(2).await.unwrap_err().message(),
        "not enough in stock (step 2, item 2)"
    );
    // There is still tea for this one.
    let placed = order(1).await.unwrap();
    assert_eq!((&placed["n"], &placed["least"]), (&json!(2), &json!(0)));
    assert!(placed["cart"].as_i64().unwrap() > 0);
    let nothing = registry
        .call("place_order", json!({"who": "bob", "items": []}), &cx)
        .await
        .unwrap();
    assert_eq!(nothing["n"], 0);
}

#[tokio::test]
async fn values_pass_from_step_to_step_on_sqlite() {
    let folder = Folder::with(&[
        ("tools.yaml", PLACE_ORDER),
        (
            "resources.yaml",
            "datasources: {db: {url: 'sqlite::memory:', schema: schema.sql}}",
        ),
        (
            "schema.sql",
            &SHOP.replace("SERIAL_KEY", "INTEGER PRIMARY KEY"),
        ),
    ]);
    places_orders(&folder, "sqlite::memory:").await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MariaDB"]
async fn values_pass_from_step_to_step_on_servers() {
    for driver in SERVERS {
        let (key, tools) = match driver {
            Driver::Postgres => ("serial PRIMARY KEY", PLACE_ORDER.to_owned()),
            _ => (
                "int AUTO_INCREMENT PRIMARY KEY",
                PLACE_ORDER.replace(" RETURNING id\n      returns: one", ""),
            ),
        };
        let database = Database::create(driver, &SHOP.replace("SERIAL_KEY", key)).await;
        let resources = "datasources: {db: {url: '${APP_DB}', lock: toolwright.lock}}";
        let folder = Folder::with(&[("tools.yaml", &tools), ("resources.yaml", resources)]);
        let ran = run(toolwright!(folder, "tools", "lock").env("APP_DB", &database.url));
        assert!(
            ran.code == 0 && !ran.stderr.contains("warning"),
            "{}",
            ran.stderr
        );
        places_orders(&folder, &database.url).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and MariaDB"]
async fn the_total_never_changes_whatever_befalls_the_calls() {
    use std::sync::atomic::Ordering::SeqCst;
    use std::sync::atomic::{AtomicBool, AtomicUsize};
    for (driver, reads_first) in SERVERS
        .into_iter()
        .flat_map(|driver| [(driver, false), (driver, true)])
    {
        // A deadlock is found at once, so that many calls get to run.
        let options: &[&str] = if driver == Driver::Postgres {
            &["-c", "deadlock_timeout=5ms"]
        } else {
            &[]
        };
        let mut server = PrivateServer::new(driver, options).await;
        let url = server.database.create_beside(SCHEMA).await.url;
        let (patient, hasty) = (
            Subject::at(&url, Reach::Url, 8),
            Subject::at(&url, Reach::Url, 8),
        );
        // On a busy machine, a login takes longer than the limit, and no hasty call would get far enough to time out.
        join_all((0..8).map(|_| hasty.value("SELECT '1' AS one"))).await;
        let mut limits = hasty.registry.limits();
        limits.sql_timeout = Duration::from_millis(15);
        hasty.registry.set_limits(limits);
        let (is_over, [done, dropped, late]) = (
            AtomicBool::new(false),
            [(); 3].map(|()| AtomicUsize::new(0)),
        );

        let caller = async |seed: u64| {
            let mut random = fastrand::Rng::with_seed(seed);
            let cx = ToolContext::new().with_registry(if seed.is_multiple_of(4) {
                &hasty.registry
            } else {
                &patient.registry
            });
            while !is_over.load(SeqCst) {
                let (from, to, amount) = (random.i64(1..=4), random.i64(1..=4), random.i64(1..9));
                let call = async {
                    if reads_first {
                        TRANSFER_BY_READING()
                            .from(from)
                            .to(to)
                            .amount(amount)
                            .call(&cx)
                            .await
                            .map(drop)
                    } else {
                        TRANSFER()
                            .from(from)
                            .to(to)
                            .amount(amount)
                            .call(&cx)
                            .await
                            .map(drop)
                    }
                };
                let wait = Duration::from_micros(if seed % 4 == 1 {
                    random.u64(..20_000)
                } else {
                    60_000_000
                });
                match tokio::time::timeout(wait, call).await {
                    Ok(Ok(())) => done.fetch_add(1, SeqCst),
                    Ok(Err(error)) => {
                        late.fetch_add(usize::from(error.kind() == ErrorKind::Timeout), SeqCst)
                    }
                    Err(_) => dropped.fetch_add(1, SeqCst),
                };
            }
        };
        let total = async || {
            patient
                .value("SELECT CAST(sum(balance) AS CHAR(3)) AS total FROM accounts")
                .await
        };
        let trouble = async {
            for round in 1..=3 {
                let wanted = done.load(SeqCst) + 60;
                eventually("calls of each fate were made", async || {
                    done.load(SeqCst) > wanted && dropped.load(SeqCst) > 0 && late.load(SeqCst) > 0
                })
                .await;
                assert_eq!(total().await, "400");
                if round < 3 {
                    server.stop();
                    server.start().await;
                }
            }
            is_over.store(true, SeqCst);
        };
        tokio::join!(join_all((0..16).map(&caller)), trouble);
        assert_eq!(total().await, "400");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MariaDB"]
async fn an_earlier_step_s_value_keeps_its_type() {
    let tools = "tools: [{type: sql, name: t, description: d, datasource: db, params: {fee: {format: decimal}}, steps: [
        {name: s, sql: 'SELECT id, price FROM stock', returns: one},
        {sql: 'UPDATE stock SET price = -:s.price * 2 WHERE id = :s.id'},
        {sql: 'SELECT :s.id AS id, :s.price AS old, price, :s.price - :fee AS net FROM stock WHERE id = :s.id', returns: one}]}]";
    for driver in SERVERS {
        let schema = "CREATE TABLE stock (id int NOT NULL, price decimal(10, 2) NOT NULL); INSERT INTO stock VALUES (7, 1.10)";
        let database = Database::create(driver, schema).await;
        let resources = "datasources: {db: {url: '${APP_DB}', lock: toolwright.lock}}";
        let folder = Folder::with(&[("tools.yaml", tools), ("resources.yaml", resources)]);
        let ran = run(toolwright!(folder, "tools", "lock").env("APP_DB", &database.url));
        assert!(
            ran.code == 0 && !ran.stderr.contains("warning"),
            "{}",
            ran.stderr
        );
        let ran = run(
            toolwright!(folder, "tools", "call", "t", "fee=12345678901234567.21")
                .env("APP_DB", &database.url),
        );
        assert_eq!(
            ran.json(),
            json!({"id": 7, "old": "1.10", "price": "-2.20", "net": "-12345678901234566.11"}),
            "{driver}"
        );
    }
}
