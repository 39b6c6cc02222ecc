//! Streams in the application's own transaction.

use std::future::poll_fn;
use std::task::Poll;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt};
use sqlx::{Connection, Executor};
use toolwright::{ErrorKind, Registry, RowStream, ToolContext};
use toolwright_tests::database::{Database, Driver};
use toolwright_tests::pooler::{Kind, Pooler};

use super::tools::{ENDLESS, EXPORT, MANY, NOTES, RENAME};
use super::{numbers, set_timeout, until_error};
use crate::subject::Reach;

/// `$long` is a tool whose stream is dropped before its end.
macro_rules! leaves_the_transaction_usable {
    ($connection:ty, $url:expr, $db:expr, $cx:expr, $long:ident) => {{
        let (mut connection, cx) = (<$connection>::connect($url).await.unwrap(), $cx);
        let mut tx = connection.begin().await.unwrap();
        tx.execute("DELETE FROM numbers WHERE n < 10")
            .await
            .unwrap();
        let rows = EXPORT().below(2000).stream_in(&mut tx, cx);
        let rows: Vec<_> = rows.try_collect().await.unwrap();
        assert_eq!((rows.len(), rows[0]["n"].as_i64()), (1990, Some(10)));

        for count in [0, 1, 5, 2000] {
            let mut rows = $long().stream_in(&mut tx, cx);
            for _ in 0..count {
                rows.next().await.unwrap().unwrap();
            }
            drop(rows);
            RENAME().n(10).call_in(&mut tx, cx).await.unwrap();
        }
        // The last row has been given, and the stream has not ended yet.
        let last = EXPORT().below(11).stream_in(&mut tx, cx).next().await;
        last.unwrap().unwrap();

        $db.set_result_bytes(2);
        let (_, error) = until_error($long().stream_in(&mut tx, cx)).await;
        assert!(error.message().contains("a row is larger"), "{error}");
        $db.set_result_bytes(1 << 20);
        tx.commit().await.unwrap();

        // With no transaction open, a stream has one of its own.
        let rows = EXPORT().below(20).stream_in(&mut connection, cx);
        assert_eq!(rows.try_collect::<Vec<_>>().await.unwrap().len(), 10);
        EXPORT()
            .below(20)
            .stream_in(&mut connection, cx)
            .next()
            .await
            .unwrap()
            .unwrap();
        connection
            .execute("DELETE FROM numbers WHERE n < 15")
            .await
            .unwrap();
        assert_eq!(EXPORT().below(20).call(cx).await.unwrap().len(), 5);
    }};
}

#[tokio::test]
async fn a_stream_leaves_the_transaction_usable_on_sqlite() {
    let (db, cx) = numbers(Driver::Sqlite, Reach::Url).await;
    leaves_the_transaction_usable!(sqlx::SqliteConnection, &db.url, db, &cx, ENDLESS);
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn a_stream_leaves_the_transaction_usable_on_postgres() {
    let (db, cx) = numbers(Driver::Postgres, Reach::Url).await;
    leaves_the_transaction_usable!(sqlx::PgConnection, &db.url, db, &cx, ENDLESS);

    let (db, cx) = numbers(Driver::Postgres, Reach::Url).await;
    let settings = "ignore_startup_parameters = extra_float_digits";
    let pooler = Pooler::start(Kind::Old, &db.database(), 1, settings).await;
    leaves_the_transaction_usable!(sqlx::PgConnection, &pooler.url, db, &cx, ENDLESS);
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn a_stream_leaves_the_transaction_usable_on_mysql() {
    let (db, cx) = numbers(Driver::Mysql, Reach::Url).await;
    // The connection's next statement reads the rows that are left.
    leaves_the_transaction_usable!(sqlx::MySqlConnection, &db.url, db, &cx, MANY);
}

/// Drops the stream at its wait number `waits`, unless it has a row before that. Says whether it had.
async fn drop_at_wait<T>(mut rows: RowStream<'_, T>, mut waits: usize) -> bool {
    poll_fn(|cx| match rows.poll_next_unpin(cx) {
        Poll::Ready(row) => Poll::Ready(row.unwrap().map(|_| true).unwrap()),
        Poll::Pending if waits == 0 => Poll::Ready(false),
        Poll::Pending => {
            waits -= 1;
            Poll::Pending
        }
    })
    .await
}

macro_rules! keeps_the_transaction_at_each_wait {
    ($connection:ty, $driver:expr) => {{
        let (db, cx) = numbers($driver, Reach::Url).await;
        let mut connection = <$connection>::connect(&db.url).await.unwrap();
        let mut tx = connection.begin().await.unwrap();
        tx.execute("DELETE FROM digits").await.unwrap();
        let mut waits = 0;
        while !drop_at_wait(EXPORT().below(9).stream_in(&mut tx, &cx), waits).await {
            let digits = tx.fetch_all("SELECT d FROM digits").await.unwrap();
            assert!(digits.is_empty(), "rolled back by a drop at wait {waits}");
            waits += 1;
        }
        tx.commit().await.unwrap();
        assert_eq!(db.value("SELECT count(*) FROM digits").await, 0);
    }};
}

#[tokio::test]
async fn a_drop_before_the_first_row_keeps_the_transaction_on_sqlite() {
    keeps_the_transaction_at_each_wait!(sqlx::SqliteConnection, Driver::Sqlite);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_drop_before_the_first_row_keeps_the_transaction_on_postgres() {
    keeps_the_transaction_at_each_wait!(sqlx::PgConnection, Driver::Postgres);
}

/// Takes a row, is busy for longer than a second, and then takes `more`.
async fn read_slowly<T>(mut rows: RowStream<'_, T>, more: usize) {
    rows.next().await.unwrap().unwrap();
    tokio::time::sleep(Duration::from_millis(2200)).await;
    for _ in 0..more {
        rows.next().await.unwrap().unwrap();
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn postgres_limits_each_wait_and_keeps_the_transaction() {
    let (db, cx) = numbers(Driver::Postgres, Reach::Url).await;
    set_timeout(&db, Duration::from_secs(2));
    let mut connection = db.database().postgres().await;
    let mut tx = connection.begin().await.unwrap();
    read_slowly(ENDLESS().stream_in(&mut tx, &cx), 5000).await;
    tx.commit().await.unwrap();

    let mut other = db.database().postgres().await;
    other.execute("BEGIN; LOCK TABLE numbers").await.unwrap();
    let mut tx = connection.begin().await.unwrap();
    let (_, error) = until_error(ENDLESS().stream_in(&mut tx, &cx)).await;
    assert_eq!(error.kind(), ErrorKind::Timeout, "{error}");
    tx.execute("DELETE FROM digits").await.unwrap();
    tx.commit().await.unwrap();
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn mysql_waits_for_a_slow_reader() {
    let (db, cx) = numbers(Driver::Mysql, Reach::Url).await;
    let mut connection = db.database().mysql().await;
    connection
        .execute("SET net_write_timeout = 1, group_concat_max_len = 7")
        .await
        .unwrap();
    let rows = EXPORT().below(2).stream_in(&mut connection, &cx);
    assert_eq!(rows.try_collect::<Vec<_>>().await.unwrap().len(), 2);
    let rows = EXPORT().below(2).call_in(&mut connection, &cx).await;
    assert_eq!(rows.unwrap().len(), 2);
    let own = sqlx::query_as::<_, (u64, u64)>("SELECT @@net_write_timeout, @@group_concat_max_len");
    assert_eq!(own.fetch_one(&mut connection).await.unwrap(), (1, 7));
    read_slowly(MANY().stream_in(&mut connection, &cx), 2999).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_stream_has_the_datasource_s_settings_and_guard() {
    let schema = "
        DO $$ BEGIN CREATE ROLE streaming_app; EXCEPTION WHEN duplicate_object OR unique_violation THEN END $$;
        CREATE TABLE notes AS SELECT 't' || n % 3 AS tenant FROM generate_series(1, 300) n;
        ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
        CREATE POLICY own ON notes USING (tenant = current_setting('app.tenant'));
        GRANT SELECT ON notes TO streaming_app";
    let db = Database::create(Driver::Postgres, schema).await;
    let registry = Registry::new();
    registry.register_datasource("tenanted", &db.url);
    let cx = ToolContext::new()
        .with_registry(&registry)
        .with_baggage("tenant", "t1");
    let bound = cx.clone().with_baggage("role", "streaming_app");
    let unbound = cx.with_baggage("role", "admin");

    let mut connection = db.postgres().await;
    let mut tx = connection.begin().await.unwrap();
    for rows in [NOTES().stream(&bound), NOTES().stream_in(&mut tx, &bound)] {
        let rows: Vec<_> = rows.try_collect().await.unwrap();
        assert!(rows.len() == 100 && rows.iter().all(|row| row["tenant"] == "t1"));
    }
    for rows in [
        NOTES().stream(&unbound),
        NOTES().stream_in(&mut tx, &unbound),
    ] {
        let (count, error) = until_error(rows).await;
        assert_eq!((count, error.kind()), (0, ErrorKind::Denied), "{error}");
    }
    // A dropped stream leaves no role behind.
    NOTES()
        .stream_in(&mut tx, &bound)
        .next()
        .await
        .unwrap()
        .unwrap();
    let all = sqlx::query_scalar::<_, i64>("SELECT count(*) FROM notes");
    assert_eq!(all.fetch_one(&mut *tx).await.unwrap(), 300);
}
