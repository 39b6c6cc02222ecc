use std::process::Command;

#[test]
fn the_example_runs_every_kind_of_tool() {
    let run = Command::new(env!("CARGO_BIN_EXE_shop"))
        .env_remove("SHOP_DATABASE_URL")
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&run.stdout);
    assert!(
        run.status.success(),
        "{}",
        String::from_utf8_lossy(&run.stderr)
    );
    for line in [
        "Hello, Ada!",
        "  order 103: 99.90 EUR, open\n",
        "  order 102: 18.00 EUR, shipped (parcel in_transit in Rotterdam)",
        "QUERY_ORDERS(user_id: i64, limit: i64)  // Orders of one user, newest first",
        r#"{"rows_affected":1}"#,
        r#"{"rows":[{"id":103,"status":"cancelled","amount":99.9,"tracking":null}],"truncated":false}"#,
        "unknown argument `userid` (did you mean `user_id`?); `limit` must be an integer",
    ] {
        assert!(printed.contains(line), "no {line:?} in:\n{printed}");
    }
    let (paid, rest) = printed.lines().last().unwrap().split_once(' ').unwrap();
    assert_eq!(
        rest,
        "of 1000 refunds were paid; the provider's books differ on 0"
    );
    assert!(
        (500..950).contains(&paid.parse().unwrap()),
        "some refunds fail, and most do not: {paid}"
    );
}
