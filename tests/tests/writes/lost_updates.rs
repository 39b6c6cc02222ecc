//! No update is lost by a tool that writes what it has read.

mod flows;
mod lent;
mod new_rows;
mod table_locks;

use futures_util::future::{join_all, try_join_all};
use serde_json::{Value, json};
use toolwright::{Loader, ToolContext};
use toolwright_tests::database::{Database, Driver};
use toolwright_tests::private_server::PrivateServer;

use crate::subject::{Reach, Subject, on};
use crate::tools::{ADD_BY_SUBQUERY, ADD_SHARING, SET_BALANCE, TRANSFER, TRANSFER_BY_READING};
use crate::{SCHEMA, balances, bank};

/// As many as a datasource has by default.
const CONNECTIONS: u32 = 10;

/// The bank, with 1000 in each of the first two accounts.
async fn rich_bank(driver: Driver, reach: Reach) -> (Subject, ToolContext) {
    let (db, cx) = bank(driver, reach, CONNECTIONS).await;
    enrich(&cx).await;
    (db, cx)
}

async fn enrich(cx: &ToolContext) {
    for id in [1, 2] {
        SET_BALANCE().id(id).balance(1000).call(cx).await.unwrap();
    }
}

on!(all: two_hundred_transfers_all_arrive, one_statement_loses_no_update, a_weaker_writer_s_update_is_kept);

on!(direct: a_single_statement_runs_again_after_a_deadlock);

async fn a_single_statement_runs_again_after_a_deadlock(driver: Driver, reach: Reach) {
    let (db, cx) = rich_bank(driver, reach).await;
    db.tool(
        "add",
        "UPDATE accounts SET balance = balance + 1 WHERE id = 1",
        "",
    );
    let both = async |_| {
        let reading = (0..4).map(|_| TRANSFER_BY_READING().from(1).to(2).amount(1).call(&cx));
        tokio::try_join!(try_join_all(reading), db.try_call("add", Value::Null)).unwrap();
    };
    join_all((0..50).map(both)).await;
    assert_eq!(balances(&cx).await[..2], [850, 1200]);
}

async fn two_hundred_transfers_all_arrive(driver: Driver, reach: Reach) {
    let (_db, cx) = rich_bank(driver, reach).await;
    transfer_both_ways(&cx).await;
}

async fn transfer_both_ways(cx: &ToolContext) {
    let calls = (0..200).map(|n| {
        TRANSFER_BY_READING()
            .from(1 + n % 2)
            .to(2 - n % 2)
            .amount(1 + n % 2)
            .call(cx)
    });
    for result in join_all(calls).await {
        result.unwrap();
    }
    assert_eq!(balances(cx).await, [1100, 900, 100, 100]);
}

async fn one_statement_loses_no_update(driver: Driver, reach: Reach) {
    let (_db, cx) = bank(driver, reach, CONNECTIONS).await;
    for result in join_all((0..40).map(|_| ADD_BY_SUBQUERY().id(1).call(&cx))).await {
        result.unwrap();
    }
    assert_eq!(balances(&cx).await[0], 140);
}

async fn a_weaker_writer_s_update_is_kept(driver: Driver, reach: Reach) {
    let (_db, cx) = bank(driver, reach, CONNECTIONS).await;
    let both = async |_| {
        let reading = TRANSFER_BY_READING().from(1).to(2).amount(1).call(&cx);
        tokio::try_join!(reading, TRANSFER().from(1).to(2).amount(2).call(&cx)).unwrap();
    };
    join_all((0..20).map(both)).await;
    assert_eq!(balances(&cx).await, [40, 160, 100, 100]);
}

#[tokio::test]
#[ignore = "needs MariaDB and MySQL"]
async fn transfers_all_arrive_under_snapshot_isolation_and_on_mysql_itself() {
    let mariadb = PrivateServer::new(Driver::Mysql, &["--innodb-snapshot-isolation=ON"]).await;
    for server in [mariadb, PrivateServer::mysql(&[]).await] {
        let db = Subject::at(
            &server.database.create_beside(SCHEMA).await.url,
            Reach::Url,
            CONNECTIONS,
        );
        let cx = ToolContext::new().with_registry(&db.registry);
        enrich(&cx).await;
        transfer_both_ways(&cx).await;
        lent::transfers_in_mysql_transactions(&db, &cx).await;
        flows::transfer_one_way(&cx).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn calls_that_share_a_lock_and_then_write_all_arrive() {
    let (_db, cx) = bank(Driver::Postgres, Reach::Url, CONNECTIONS).await;
    try_join_all((0..50).map(|_| ADD_SHARING().id(1).call(&cx)))
        .await
        .unwrap();
    assert_eq!(balances(&cx).await[0], 150);
}

/// About one in 16,000 of PostgreSQL's lock time-outs is reported as a cancel. Here a statement cancels itself.
#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_tool_that_writes_what_it_reads_outlasts_one_cancel_and_not_two() {
    let schema = format!(
        "{SCHEMA}; CREATE SEQUENCE tries;
        CREATE FUNCTION one_after(cancels int8) RETURNS int LANGUAGE sql AS
        'SELECT pg_cancel_backend(pg_backend_pid()), pg_sleep(20) WHERE nextval(''tries'') <= cancels; SELECT 1'"
    );
    let (reading, plain) = (
        "UPDATE accounts SET balance = (SELECT balance FROM accounts WHERE id = 1) + (SELECT one_after(:n)) WHERE id = 1",
        "UPDATE accounts SET balance = balance + one_after(:n) WHERE id = 1",
    );
    for reach in [Reach::Url, Reach::Pool] {
        for (sql, cancels, tries, balance) in [
            (reading, 1, 2, 101),
            (reading, 2, 2, 100),
            (plain, 1, 1, 100),
        ] {
            let db = Subject::new(Driver::Postgres, reach, CONNECTIONS, &schema).await;
            let ended = db
                .tool("add", sql, "")
                .try_call("add", json!({"n": cancels}))
                .await;
            match ended {
                Ok(_) => assert_eq!(balance, 101),
                Err(error) => assert!(
                    balance == 100
                        && error.message().contains("user request")
                        && !error.may_have_been_applied(),
                    "{error}"
                ),
            }
            assert_eq!(db.value("SELECT last_value FROM tries").await, tries);
            assert_eq!(
                db.value("SELECT balance FROM accounts WHERE id = 1").await,
                balance
            );
        }
    }
}

/// The isolation at which a tool on PostgreSQL runs these steps. `keys` is more of its YAML.
async fn isolation_of(database: &Database, steps: &[&str], keys: &str) -> Value {
    let mut steps: Vec<_> = steps.iter().map(|sql| json!({"sql": sql})).collect();
    steps.push(json!({"sql": "SHOW transaction_isolation", "returns": "one"}));
    let (url, steps) = (&database.url, Value::from(steps));
    let tools = format!(
        "tools: [{{type: sql, name: t, description: d, url: '{url}', steps: {steps}, {keys}}}]"
    );
    let registry = toolwright::Registry::new();
    registry.register(Loader::new().tools_text(&tools).load().unwrap());
    registry
        .call("t", Value::Null, &ToolContext::new())
        .await
        .unwrap()["transaction_isolation"]
        .take()
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn only_a_tool_that_writes_after_an_unlocked_read_is_serializable() {
    let database = Database::create(Driver::Postgres, SCHEMA).await;
    let (read, lock) = (
        "SELECT balance FROM accounts",
        "SELECT balance FROM accounts FOR UPDATE",
    );
    let (update, insert) = (
        "UPDATE accounts SET balance = balance - 1",
        "INSERT INTO entries VALUES (1, 1)",
    );
    let (sum, share) = (
        "SELECT sum(amount) FROM entries",
        "SELECT balance FROM accounts FOR SHARE",
    );
    let open = "INSERT INTO accounts VALUES (5, 100) ON CONFLICT DO NOTHING";
    for (steps, keys, expected) in [
        (&[read, update][..], "", "serializable"),
        (&[sum, insert], "", "serializable"),
        (&[lock, sum, update], "", "serializable"),
        (&[lock, open], "", "serializable"),
        (&[share, update], "", "serializable"),
        (&[share, sum, insert], "", "serializable"),
        (
            &["SELECT pg_advisory_xact_lock_shared(1)::text", sum, insert],
            "",
            "serializable",
        ),
        (
            &["SELECT pg_advisory_xact_lock(1)::text", sum, insert],
            "",
            "read committed",
        ),
        (&[lock, insert], "", "read committed"),
        (
            &[read, update],
            "isolation: read_committed",
            "read committed",
        ),
        (&[update, update, read], "", "read committed"),
        (&[lock, update], "", "read committed"),
        (&[lock, sum, insert], "", "read committed"),
        (&[read, lock], "", "read committed"),
    ] {
        assert_eq!(
            isolation_of(&database, steps, keys).await,
            expected,
            "{steps:?} {keys}"
        );
    }
}
