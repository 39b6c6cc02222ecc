//! Runs the example's four commands, and replaces the worker in the middle of a run.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use toolwright_tests::folder::run;
use toolwright_tests::private_server::free_port;
use toolwright_tests::process::Process;
use toolwright_tests::temporal::{address, unique};
use toolwright_tests::wait::until;

#[test]
#[ignore = "needs Temporal"]
fn a_refund_outlives_its_worker_and_is_paid_once() {
    let (shop_address, queue) = (format!("127.0.0.1:{}", free_port()), unique("refunds"));
    let order = std::process::id().to_string();
    let refunds = |arguments: &[&str]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_refunds"));
        command.args(arguments).stdout(Stdio::piped());
        command
            .env("TEMPORAL_ADDRESS", address())
            .env("TEMPORAL_TASK_QUEUE", &queue);
        command.env("SHOP_URL", format!("http://{shop_address}"));
        command
    };
    let mut shop = Process(refunds(&["shop"]).spawn().unwrap());
    until("the shop listens", || {
        std::net::TcpStream::connect(&shop_address).is_ok()
    });
    let mut worker = Process(refunds(&["worker"]).spawn().unwrap());
    let mut first = Process(refunds(&["refund", &order]).spawn().unwrap());

    let mut notice = String::new();
    BufReader::new(worker.0.stdout.as_mut().unwrap())
        .read_line(&mut notice)
        .unwrap();
    assert_eq!(
        notice,
        format!("order {order} needs a manager: run refund-{order}\n")
    );
    worker.terminate();
    assert_eq!(worker.exit_code(), Some(0));

    let _next_worker = Process(refunds(&["worker"]).spawn().unwrap());
    until("the run takes the answer", || {
        run(&mut refunds(&["approve", &order, "maria"])).code == 0
    });
    assert_eq!(first.exit_code(), Some(0));
    let second = run(&mut refunds(&["refund", &order]));
    assert_eq!(
        second.stdout,
        format!("waiting for refund-{order}\nsettled by maria\n")
    );

    shop.0.kill().unwrap();
    let paid = std::io::read_to_string(shop.0.stdout.take().unwrap()).unwrap();
    assert_eq!(paid, format!("paid order {order}\n"));
}
