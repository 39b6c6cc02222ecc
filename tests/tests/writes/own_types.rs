//! The application's types in lists, composites and workflows, and an enum that two tool sets share.

use serde_json::json;
use toolwright::__private::{Labelled, assert_labels};
use toolwright::{Datasource, ErrorKind, Registry, Result, ToolContext};
use toolwright_tests::database::Driver;
use toolwright_tests::pooler::Kind;

use self::shop::{
    ADD_ORDER, AddOrderWhole, AddOrderWholeParcels, BOOK, BOOK_ONE, Book, BookLines, BookOne,
    COPY_PARCELS, ENTRIES, MARK, Mark, MarkStatus, NOTED, ORDERS, OrderStatus, Orders,
    OrdersRowWhole,
};
use crate::subject::{Reach, Subject};
use crate::types::AccountId;

pub mod shop {
    toolwright::include_tools!("own_types");
}

mod admin {
    toolwright::include_tools!("own_types_admin");
}

/// A newtype that takes the values of which `$test` holds.
macro_rules! newtype {
    ($name:ident($inner:ty), $test:expr) => {
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name($inner);

        impl TryFrom<$inner> for $name {
            type Error = &'static str;

            fn try_from(value: $inner) -> Result<Self, Self::Error> {
                let test: fn(&$inner) -> bool = $test;
                test(&value).then_some(Self(value)).ok_or("no such value")
            }
        }

        impl From<$name> for $inner {
            fn from(value: $name) -> Self {
                value.0
            }
        }
    };
}

newtype!(OrderId(i32), |id| *id > 0);
newtype!(Carrier(i16), |number| *number < 10);
newtype!(Email(String), |text| text.contains('@'));
newtype!(Amount(i64), |amount| *amount != 0);

pub type Note = String;

const TOKEN: uuid::Uuid = uuid::Uuid::from_u128(7);

async fn shop(reach: Reach) -> (Subject, ToolContext) {
    let schema = include_str!("../../fixtures/own_types/schema.sql");
    let db = Subject::new(Driver::Postgres, reach, 2, schema).await;
    db.registry.register(shop::toolkit());
    let cx = ToolContext::new().with_registry(&db.registry);
    (db, cx)
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T>, by: &str) {
    let error = result.unwrap_err();
    assert!(
        error.kind() == ErrorKind::InvalidArguments && error.message().contains(by),
        "{error}"
    );
}

async fn order(id: i32, cx: &ToolContext) -> Result<OrdersRowWhole> {
    let mut rows = ORDERS().ids([OrderId(id)]).call(cx).await?.into_vec();
    Ok(rows.remove(0).whole.unwrap())
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_list_under_any_has_its_column_s_type() {
    let (db, cx) = shop(Reach::Url).await;
    let orders = Orders {
        ids: vec![OrderId(1), OrderId(2)],
        but: Some(vec![OrderId(1)]),
    };
    let rows = orders.call(&cx).await.unwrap().into_vec();
    let ids: Vec<_> = rows.into_iter().map(|row| row.whole.unwrap().id).collect();
    assert_eq!(ids, [Some(OrderId(2))]);

    // The method takes plain values too, and they pass `TryFrom` as those by name do.
    let plain = ORDERS().ids([1, 2, 3]).but(vec![3]).call(&cx).await;
    assert_eq!(plain.unwrap().len(), 2);
    assert_refused(ORDERS().ids([1, -1]).call(&cx).await, "OrderId");
    assert_refused(
        db.try_call("orders", json!({"ids": [1], "but": [0]})).await,
        "OrderId",
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn the_fields_of_composites_have_the_application_s_types() {
    for reach in [Reach::Url, Reach::UrlVia(Kind::New)] {
        let (db, cx) = shop(reach).await;
        let parcel = AddOrderWholeParcels {
            carrier: Some(Carrier(4)),
            code: Some(TOKEN),
            status: Some(OrderStatus::Open),
            contact: Some(Email("a@b".into())),
        };
        let whole = AddOrderWhole {
            id: Some(OrderId(9)),
            token: Some(TOKEN),
            status: Some(OrderStatus::Paid),
            parcels: Some(vec![Some(parcel.clone())]),
        };
        ADD_ORDER().whole(&whole).call(&cx).await.unwrap();
        let copied = COPY_PARCELS().from(OrderId(9)).to(OrderId(1));
        copied.call(&cx).await.unwrap();

        let found = order(9, &cx).await.unwrap();
        assert_eq!(
            (found.id, found.token, found.status),
            (whole.id.clone(), whole.token, whole.status.clone())
        );
        let copy = order(1, &cx)
            .await
            .unwrap()
            .parcels
            .unwrap()
            .remove(0)
            .unwrap();
        assert_eq!(
            (copy.carrier, copy.code, copy.status, copy.contact),
            (parcel.carrier, parcel.code, parcel.status, parcel.contact)
        );

        let wrong = json!({"whole": {"id": 10, "parcels": [{"contact": "nobody"}]}});
        assert_refused(db.try_call("add_order", wrong).await, "`contact`");
        let database = db.database();
        database
            .run("UPDATE orders SET parcels[1].carrier = 10")
            .await;
        let error = order(1, &cx).await.unwrap_err();
        assert!(error.message().contains("`carrier` holds"), "{error}");

        // The connections have prepared the statement by now.
        database
            .run("ALTER TYPE parcel DROP ATTRIBUTE carrier, ADD ATTRIBUTE carrier smallint")
            .await;
        let error = ADD_ORDER().whole(whole).call(&cx).await.unwrap_err();
        assert!(error.message().contains("have changed since"), "{error}");
    }
}

#[tokio::test]
async fn a_workflow_s_inputs_have_the_types_of_the_parameters_that_they_go_to() {
    let registry = Registry::new();
    registry.register(shop::toolkit());
    let cx = ToolContext::new().with_registry(&registry);
    let book = Book {
        first: AccountId(2),
        others: vec![AccountId(3)],
        lines: vec![BookLines {
            to: AccountId(4),
            amount: Amount(5),
        }],
        both: 1_i64,
        tip: None::<i64>,
    };
    assert_eq!(book.call(&cx).await.unwrap().outputs.entries, 3);
    let outer = BookOne {
        first: AccountId(1),
    };
    outer.call(&cx).await.unwrap();
    BOOK_ONE().first(AccountId(1)).call(&cx).await.unwrap();
    BOOK_ONE().first(1).call(&cx).await.unwrap();

    // A value that the type refuses stops the run before its first node writes.
    let plain = BOOK().first(1).others([300]).lines([]).both(1);
    assert_refused(plain.call(&cx).await, "AccountId");
    let by_name = json!({"first": 1, "others": [], "lines": [{"to": 2, "amount": 0}], "both": 1});
    assert_refused(registry.call("book", by_name, &cx).await, "Amount");
    let entries = ENTRIES().accounts([AccountId(1)]).call(&cx).await;
    assert_eq!(entries.unwrap().n, 3);
}

#[tokio::test]
async fn an_input_s_type_can_be_an_alias_of_the_one_that_it_declares() {
    let noted = NOTED().note("late").call(&ToolContext::new()).await;
    assert_eq!(noted.unwrap().outputs.note, "late");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_workflow_takes_a_uuid_and_the_shared_enum_or_what_it_declares() {
    let (db, cx) = shop(Reach::Url).await;
    let mark = Mark {
        id: OrderId(1),
        token: TOKEN,
        status: OrderStatus::Paid,
    };
    assert_eq!(
        mark.call(&cx).await.unwrap().outputs.row.status,
        OrderStatus::Paid
    );
    let declared = MARK()
        .id(1)
        .token(TOKEN.to_string())
        .status(MarkStatus::Open);
    assert_eq!(
        declared.call(&cx).await.unwrap().outputs.row.status,
        OrderStatus::Open
    );

    let no_uuid = MARK().id(1).token("seven").status(OrderStatus::Open);
    assert_refused(no_uuid.call(&cx).await, "`token`");
    let too_large = json!({"id": 1_i64 << 40, "token": TOKEN.to_string(), "status": "paid"});
    assert_refused(db.try_call("mark", too_large).await, "`id`");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn tool_sets_share_an_enum_and_the_labels_that_it_gains() {
    let (db, cx) = shop(Reach::Url).await;
    db.registry
        .register_datasource("by_path", Datasource::url(&db.url));
    db.database()
        .run("ALTER TYPE order_status ADD VALUE 'lost'")
        .await;
    let lost = OrderStatus::Other("lost".into());

    let open = order(1, &cx).await.unwrap().status.unwrap();
    let swapped = admin::SWAP_STATUS()
        .old(open)
        .new(&lost)
        .call(&cx)
        .await
        .unwrap();
    assert_eq!(swapped[0].status, lost);
    let found = admin::WITH_STATUS()
        .status(&swapped[0].status)
        .call(&cx)
        .await
        .unwrap();
    let status: &admin::OrderStatus = &found[0].status;
    assert_eq!((found.len(), status), (3, &lost));
}

#[test]
fn a_shared_enum_must_have_the_database_s_labels() {
    let agrees = |labels: &'static [&'static str]| {
        std::panic::catch_unwind(|| assert_labels(Some(OrderStatus::LABELS), labels, "")).is_ok()
    };
    assert!(agrees(&["paid", "open"]));
    assert!(!agrees(&["open"]) && !agrees(&["open", "lost"]) && !agrees(&["open", "paid", "lost"]));

    let tools = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/own_types/admin.yaml");
    let code = |shared: &str| {
        let builder = toolwright_codegen::Builder::new().tools(tools);
        builder.shared_enum(shared).generate().unwrap()
    };
    let shared = code("other::OrderStatus");
    for path in ["other::OrderStatus", "crate::own_types::shop::OrderStatus"] {
        assert!(
            shared.contains(&format!("Probe<{path}>>::LABELS")),
            "{shared}"
        );
    }
    assert!(code("other::Status").contains("names no enum of this tool set"));
}
