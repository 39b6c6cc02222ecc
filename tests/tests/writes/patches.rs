//! `send_null` and `:name.given`: a write that leaves a column, clears it, or sets it.

use serde_json::{Value, json};
use toolwright::{Dialect, ErrorKind, Registry, ToolContext};
use toolwright_tests::database::{Database, Driver, SERVERS};
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::toolwright;

use crate::subject::{Check, Reach, Subject, on};
use crate::tools::{PATCH_PAYEE, PatchPayee};
use crate::types::AccountId;

on!(all: a_patch_leaves_clears_or_sets, each_step_sees_what_was_given);

const SCHEMA: &str = "CREATE TABLE people (id INTEGER PRIMARY KEY, name VARCHAR(9) NOT NULL, phone VARCHAR(9), age INTEGER);
    INSERT INTO people VALUES (1, 'Ann', '555', 30);";
const PATCH: &str = "UPDATE people SET phone = CASE WHEN :phone.given THEN :phone ELSE phone END,
    age = CASE WHEN NOT :age.given THEN age ELSE :age END WHERE id = :id";
const PARAMS: &str = "params: {phone: {send_null: true}, age: {send_null: true}}";

async fn a_patch_leaves_clears_or_sets(driver: Driver, reach: Reach) {
    let db = Subject::new(driver, reach, 1, SCHEMA).await;
    // A database in memory is made from the first datasource that is used, which must have the schema.
    db.tool("get", "SELECT phone, age FROM people", "returns: one");
    for check in [Check::Lock, Check::None] {
        db.checked_by(
            check,
            "patch",
            &format!("sql: {}, {PARAMS}", Value::from(PATCH)),
        );
        for (arguments, phone, age) in [
            (json!({"id": 1}), json!("555"), json!(30)),
            (json!({"id": 1, "phone": null}), json!(null), json!(30)),
            (
                json!({"id": 1, "phone": "555", "age": null}),
                json!("555"),
                json!(null),
            ),
            (json!({"id": 1, "age": 30}), json!("555"), json!(30)),
        ] {
            db.call("patch", arguments).await;
            assert_eq!(
                db.call("get", json!({})).await,
                json!({"phone": phone, "age": age})
            );
        }
        // Strict mode would have a model write null for what it leaves out.
        let definitions = db.registry.definitions(Dialect::OpenAi);
        let mut functions = definitions.iter().map(|tool| &tool["function"]);
        let patch = functions.find(|tool| tool["name"] == "patch").unwrap();
        assert_eq!(patch["strict"], false);
        assert_eq!(patch["parameters"]["required"], json!(["id"]));
        if check == Check::Lock {
            let age = &patch["parameters"]["properties"]["age"];
            assert_eq!(age["type"], json!(["integer", "null"]), "{age}");
        }
    }
}

async fn each_step_sees_what_was_given(driver: Driver, reach: Reach) {
    let db = Subject::new(driver, reach, 1, SCHEMA).await;
    let steps = json!([
        {"sql": "UPDATE people SET age = age + 1 WHERE :phone.given"},
        {"sql": "UPDATE people SET phone = :phone WHERE :phone.given"},
        {"sql": "SELECT phone, age FROM people WHERE :phone IS NULL OR phone = :phone", "returns": "one"},
    ]);
    let keys = format!("steps: {steps}, params: {{phone: {{send_null: true}}}}");
    db.checked_by(Check::Lock, "patch", &keys);
    for (arguments, expected) in [
        (json!({}), json!({"phone": "555", "age": 30})),
        (json!({"phone": "7"}), json!({"phone": "7", "age": 31})),
        (json!({"phone": null}), json!({"phone": null, "age": 32})),
    ] {
        assert_eq!(db.call("patch", arguments).await, expected);
    }
}

#[tokio::test]
async fn a_typed_patch_takes_the_application_s_type() {
    let registry = Registry::new();
    registry.register(crate::tools::toolkit());
    let cx = ToolContext::new().with_registry(&registry);
    assert_eq!(
        PATCH_PAYEE().call(&cx).await.unwrap().account,
        Some(AccountId(1))
    );
    let set = PATCH_PAYEE().account(AccountId(2)).call(&cx).await.unwrap();
    assert_eq!(set.account, Some(AccountId(2)));
    assert_eq!(
        PATCH_PAYEE().account(None).call(&cx).await.unwrap().account,
        None
    );
    let _: fn(PatchPayee) -> Option<Option<AccountId>> = |node| node.account;

    let call = |account: Value| registry.call("patch_payee", json!({"account": account}), &cx);
    assert_eq!(call(json!(3)).await.unwrap(), json!({"account": 3}));
    assert_eq!(call(json!(null)).await.unwrap(), json!({"account": null}));
    assert_eq!(
        call(json!(300)).await.unwrap_err().kind(),
        ErrorKind::InvalidArguments
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MariaDB"]
async fn a_null_for_a_column_that_refuses_one_draws_a_warning() {
    for driver in SERVERS {
        let url = Database::create(driver, SCHEMA).await.url;
        let tools = "tools: [{type: sql, name: t, description: d, datasource: db, params: {name: {send_null: true}},
            sql: 'UPDATE people SET name = CASE WHEN :name.given THEN :name ELSE name END'}]";
        let resources = format!("datasources: {{db: {{url: '{url}', lock: toolwright.lock}}}}");
        let folder = Folder::with(&[("tools.yaml", tools), ("resources.yaml", &resources)]);
        for command in ["lock", "validate"] {
            let ran = run(toolwright!(folder, "tools", command));
            assert!(format!("{ran:?}").contains("`name` takes null"), "{ran:?}");
        }
    }
}
