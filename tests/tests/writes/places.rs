//! A typed call is held to its column's decimal places too, also on the application's connection.

use sqlx::Connection;
use toolwright::types::Decimal;
use toolwright_tests::database::Driver;

use crate::subject::Reach;
use crate::tools::CREDIT;
use crate::{balances, bank};

macro_rules! refuses_a_fraction {
    ($connection:ty, $driver:ident) => {{
        let (db, cx) = bank(Driver::$driver, Reach::Url, 1).await;
        let credit = |amount: &str| CREDIT().amount(amount.parse::<Decimal>().unwrap());
        assert_eq!(
            credit("0.5").call(&cx).await.unwrap_err().message(),
            "`amount` must be a whole number"
        );

        let mut connection = <$connection>::connect(&db.url).await.unwrap();
        let mut tx = connection.begin().await.unwrap();
        let error = credit("0.5").call_in(&mut tx, &cx).await.unwrap_err();
        assert_eq!(
            (error.message(), error.may_have_been_applied()),
            ("`amount` must be a whole number", false)
        );
        credit("2.00").call_in(&mut tx, &cx).await.unwrap();
        tx.commit().await.unwrap();
        assert_eq!(balances(&cx).await, [102; 4]);
    }};
}

#[tokio::test]
async fn an_integer_column_takes_no_fraction_on_sqlite() {
    refuses_a_fraction!(sqlx::SqliteConnection, Sqlite);
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MariaDB"]
async fn an_integer_column_takes_no_fraction_on_a_server() {
    refuses_a_fraction!(sqlx::PgConnection, Postgres);
    refuses_a_fraction!(sqlx::MySqlConnection, Mysql);
}
