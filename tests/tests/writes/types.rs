//! The application's own types.

use std::fmt::{Debug, Display};
use std::str::FromStr;

use toolwright::types::{Date, DateTime, Decimal, Time, Timestamp, Uuid};
use toolwright::{ErrorKind, Registry, ToolContext};
use toolwright_tests::database::{Database, Driver, SERVERS};
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::toolwright;

use crate::tools::{
    Account, Book, BookEntries, EXACTLY, GET_ACCOUNT, LEDGER, ONE_LEDGER, PAY_OUT, PayOutPayments,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AccountId(pub u8);

impl TryFrom<i64> for AccountId {
    type Error = std::num::TryFromIntError;

    fn try_from(id: i64) -> Result<Self, Self::Error> {
        id.try_into().map(Self)
    }
}

impl From<AccountId> for i64 {
    fn from(id: AccountId) -> Self {
        id.0.into()
    }
}

#[tokio::test]
async fn a_newtype_reaches_referring_columns_parameters_and_shared_rows() {
    let cx = ToolContext::new().with_registry(&Registry::new());
    let payments = [2, 3].map(|id| PayOutPayments {
        to: AccountId(id),
        amount: 5,
        note: None,
    });
    let paid: Account = PAY_OUT().payments(payments).call(&cx).await.unwrap();
    assert_eq!(
        paid,
        Account {
            id: AccountId(3),
            balance: 101
        }
    );
    assert_eq!(
        GET_ACCOUNT()
            .ids([paid.id])
            .call(&cx)
            .await
            .unwrap()
            .into_vec(),
        [paid]
    );
}

#[tokio::test]
async fn the_application_s_types_reach_nested_rows_which_tools_can_share() {
    // Another test pays out in the tools' own database.
    let registry = Registry::new();
    registry.register_datasource("typed", "sqlite::memory:");
    let cx = ToolContext::new().with_registry(&registry);
    let (id, note) = (AccountId(2), Some("rent".to_owned()));
    let payment = PayOutPayments {
        to: id,
        amount: 5,
        note: note.clone(),
    };
    PAY_OUT().payments([payment]).call(&cx).await.unwrap();
    let entries = vec![BookEntries {
        account: id,
        amount: rust_decimal::Decimal::from(5),
        note,
    }];
    let books = LEDGER().ids([id]).call(&cx).await.unwrap();
    assert_eq!(books.into_vec(), [Book { id, entries }]);
    let empty: Book = ONE_LEDGER().ids([AccountId(4)]).call(&cx).await.unwrap();
    assert_eq!(empty.entries, []);
}

#[tokio::test]
async fn by_name_the_items_of_a_list_pass_the_application_s_type() {
    let (registry, cx) = (Registry::new(), ToolContext::new());
    registry.register(crate::tools::toolkit());
    let payments = serde_json::json!({"payments": [{"to": 300, "amount": 5, "note": null}]});
    for (tool, arguments) in [
        ("pay_out", payments),
        ("get_account", serde_json::json!({"ids": [1, 300]})),
    ] {
        let error = registry.call(tool, arguments, &cx).await.unwrap_err();
        assert!(
            error.kind() == ErrorKind::InvalidArguments && error.message().contains("AccountId"),
            "{error}"
        );
    }
}

#[tokio::test]
async fn a_value_that_does_not_fit_is_an_error_that_names_its_column() {
    let cx = ToolContext::new();
    assert_eq!(
        EXACTLY().text("19.90").call(&cx).await.unwrap().amount,
        rust_decimal::Decimal::new(1990, 2)
    );
    let error = EXACTLY()
        .text(format!("0.{}", "3".repeat(30)))
        .call(&cx)
        .await
        .unwrap_err();
    assert!(
        error
            .message()
            .starts_with("`amount` holds a value that `rust_decimal"),
        "{error}"
    );
}

/// Each of `fitting` comes back as it was, and each of `beyond` is refused.
#[track_caller]
fn converts<Ours, Theirs>(fitting: &[&str], beyond: &[&str])
where
    Ours: FromStr<Err: Debug> + Display + From<Theirs>,
    Theirs: TryFrom<Ours, Error: Debug>,
{
    let theirs = |text: &str| Theirs::try_from(text.parse::<Ours>().unwrap());
    fitting
        .iter()
        .for_each(|text| assert_eq!(Ours::from(theirs(text).unwrap()).to_string(), *text));
    beyond
        .iter()
        .for_each(|text| assert!(theirs(text).is_err(), "{text}"));
}

#[test]
fn other_crates_types_convert_exactly_or_not_at_all() {
    converts::<Uuid, uuid::Uuid>(&["01234567-89ab-cdef-0123-456789abcdef"], &[]);
    converts::<Decimal, rust_decimal::Decimal>(&["-19.90", "0"], &["NaN", "1e29", "1e-29"]);
    let (dates, no_dates) = (
        &["2024-02-29", "-0043-03-15"],
        &["infinity", "0000-00-00", "+9999999-01-01"],
    );
    converts::<Date, chrono::NaiveDate>(dates, no_dates);
    converts::<Date, time::Date>(dates, no_dates);
    let (times, no_times) = (
        &["23:59:59.000000001"],
        &["24:00:00", "-01:00:00", "256:00:00"],
    );
    converts::<Time, chrono::NaiveTime>(times, no_times);
    converts::<Time, time::Time>(times, no_times);
    converts::<DateTime, chrono::NaiveDateTime>(&["1969-12-31T23:59:59.5"], &["infinity"]);
    converts::<DateTime, time::PrimitiveDateTime>(&["1969-12-31T23:59:59.5"], &["infinity"]);
    converts::<Timestamp, chrono::DateTime<chrono::Utc>>(
        &["2024-01-31T13:30:00.25Z"],
        &["-infinity"],
    );
    converts::<Timestamp, chrono::DateTime<chrono::FixedOffset>>(
        &["2024-01-31T00:30:00+02:00"],
        &["infinity"],
    );
    converts::<Timestamp, time::OffsetDateTime>(&["2024-01-31T23:30:00-05:30"], &["infinity"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MariaDB"]
async fn a_lock_file_carries_what_types_need() {
    for driver in SERVERS {
        let (create, mood) = match driver {
            Driver::Postgres => ("CREATE TYPE mood AS ENUM ('up', 'other');", "mood"),
            _ => ("", "ENUM ('up', 'other')"),
        };
        let schema = format!(
            "{}{create} ALTER TABLE entries ADD mood {mood}",
            crate::SCHEMA
        );
        let database = Database::create(driver, &schema).await;
        let tool = "tools: [{type: sql, name: t, description: d, datasource: db, sql: 'SELECT account, mood FROM entries WHERE account = :id'}]";
        let folder = Folder::with(&[("tools.yaml", tool)]);
        let lock = |types: &str| {
            let datasource =
                format!("url: '${{APP_DB}}', lock: toolwright.lock, types: {{{types}}}");
            folder.write(
                "resources.yaml",
                format!("datasources: {{db: {{{datasource}}}}}"),
            );
            run(toolwright!(folder, "tools", "lock").env("APP_DB", &database.url))
        };
        assert!(
            lock("accounts.idd: crate::Id")
                .stderr
                .contains("the database has no column `accounts.idd`")
        );
        assert!(
            lock("mod: Mood")
                .stderr
                .contains("the database has no type `mod`")
        );
        assert_eq!(lock("accounts.id: crate::Id, entries.mood: Mood").code, 0);
        assert_eq!(
            run(toolwright!(folder, "tools", "lock", "--check").env("APP_DB", &database.url)).code,
            0
        );
        let code = run(toolwright!(folder, "tools", "expand")).stdout;
        for line in [
            "pub account: crate::Id",
            "pub id: crate::Id",
            "pub mood: Option<Mood>",
            "Other2(",
        ] {
            assert!(code.contains(line), "{driver} lacks {line}: {code}");
        }
    }
}
