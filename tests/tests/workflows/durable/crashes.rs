//! Workers and Temporal itself are killed while runs go on.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use serde_json::json;
use toolwright::workflow::durable::{RunState, Runs};
use toolwright::{Registry, ToolContext, Toolkit};
use toolwright_temporal::Temporal;
use toolwright_tests::temporal::{PrivateTemporal, address};
use toolwright_tests::wait::until;

use super::shop::Shop;

#[test]
#[ignore = "needs Temporal"]
fn after_a_crash_a_read_and_an_idempotent_write_run_again_and_another_write_is_in_doubt() {
    // Each order hangs once, at another node.
    let has_hung = Mutex::new(BTreeSet::new());
    let shop = Shop::new(&address(), move |request| {
        let hangs = match request.path() {
            "/refunds" => request.json()["order"] == 2,
            "/books" => request.json()["order"] == 3,
            other => other == "/orders/1",
        };
        let is_first = hangs && has_hung.lock().unwrap().insert(request.path().to_owned());
        Duration::from_secs(if is_first { 90 } else { 0 })
    });
    let worker = shop.worker(&[]);
    let ids = [1, 2, 3].map(|order| shop.start("refund", order));
    until("all three hang", || {
        shop.writes("/refunds").contains_key(&2) && shop.writes("/books").contains_key(&3)
    });
    drop(worker);

    let _next = shop.worker(&[]);
    let [read, write, idempotent] = ids.map(|id| shop.flow(&["status", &id, "--wait"]).json());
    assert_eq!(
        json!([read["state"], write["state"], idempotent["state"]]),
        json!(["completed", "failed", "completed"])
    );
    assert_eq!(
        shop.api
            .requests()
            .iter()
            .filter(|request| request.path() == "/orders/1")
            .count(),
        2
    );
    assert_eq!(
        json!([
            write["error"]["may_have_been_applied"],
            write["error"]["writes"][0]["status"]
        ]),
        json!([true, "in_doubt"])
    );
    assert!(
        shop.writes("/refunds")
            .values()
            .all(|requests| requests.len() == 1)
    );
    let books = &shop.writes("/books")[&3];
    assert_eq!(
        (books.len(), books[0].header("idempotency-key")),
        (2, books[1].header("idempotency-key"))
    );
}

#[test]
#[ignore = "needs Temporal"]
fn of_200_refunds_none_is_paid_twice_and_each_ends_or_is_in_doubt() {
    const REFUNDS: u64 = 200;
    let mut server = PrivateTemporal::started();
    // The API takes its time, so that a kill meets calls that are under way.
    let shop = Shop::new(&server.address, |request| {
        Duration::from_millis(fastrand::Rng::with_seed(request.number as u64).u64(..300))
    });
    let registry = Registry::new();
    registry.register(Toolkit::load(shop.folder.path("tools.yaml"), None).unwrap());
    registry.register(
        Temporal::at(&server.address)
            .unwrap()
            .task_queue(&shop.queue),
    );
    let (runtime, cx) = (
        tokio::runtime::Runtime::new().unwrap(),
        ToolContext::new().with_registry(&registry),
    );
    let start = async |order: u64| {
        (
            order,
            registry
                .call("refund", json!({"order": order}), &cx)
                .await
                .unwrap()["id"]
                .take(),
        )
    };
    let ids: Vec<_> = runtime.block_on(stream::iter(0..REFUNDS).map(start).buffered(8).collect());

    let large = shop.start("large_refund", REFUNDS);
    let mut workers: Vec<_> = (0..3).map(|_| shop.worker(&[])).collect();
    // A refund makes three requests. A kill comes after every so many, whatever the machine's speed, and each third is the server's.
    let mut random = fastrand::Rng::with_seed(7);
    for kill in 1..=8 {
        let due = kill * 50 + random.usize(..40);
        until("the refunds go on", || shop.api.requests().len() >= due);
        if kill % 3 == 0 {
            server.kill();
            server.start();
        } else {
            drop(workers.swap_remove(random.usize(..3)));
            workers.push(shop.worker(&[]));
        }
    }

    let runs = Runs::new(&cx).unwrap();
    let wait = async |(order, id): &(u64, serde_json::Value)| {
        (*order, runs.wait(id.as_str().unwrap()).await.unwrap())
    };
    let all = async {
        tokio::time::timeout(
            Duration::from_secs(300),
            stream::iter(&ids).map(wait).buffered(8).collect::<Vec<_>>(),
        )
        .await
    };
    let ended = runtime.block_on(all).expect("every run ends");
    let (payments, books) = (shop.writes("/refunds"), shop.writes("/books"));
    let mut in_doubt = 0;
    for (order, status) in ended {
        let paid = payments.get(&order).map_or(0, Vec::len);
        assert!(paid <= 1, "order {order} was paid {paid} times");
        if status.state == RunState::Completed {
            let keys: BTreeSet<_> = books[&order]
                .iter()
                .map(|request| request.header("idempotency-key"))
                .collect();
            assert_eq!((paid, keys.len()), (1, 1), "order {order}");
        } else {
            let error = status.error.unwrap();
            let writes: Vec<_> = error
                .writes()
                .iter()
                .map(|write| (&*write.node, write.is_in_doubt()))
                .collect();
            assert!(
                error.may_have_been_applied() && writes == [("pay", true)],
                "order {order}: {error}"
            );
            in_doubt += 1;
        }
    }
    println!(
        "{} completed, and {in_doubt} are in doubt",
        REFUNDS - in_doubt
    );
    assert!(in_doubt < REFUNDS / 2, "{in_doubt} are in doubt");

    // The answer comes after a restart of everything, and before there is a worker again.
    shop.waiting(&large);
    drop(workers);
    server.kill();
    server.start();
    assert_eq!(
        shop.flow(&["status", &large]).json()["waiting_for"][0]["question"],
        "Refund 1250.00?"
    );
    assert!(shop.flow(&["approve", &large]).json()["note"].is_string());
    let _worker = shop.worker(&[]);
    assert_eq!(
        shop.flow(&["status", &large, "--wait"]).json()["outputs"]["state"],
        "settled"
    );
    assert_eq!(shop.writes("/refunds")[&REFUNDS].len(), 1);
}
