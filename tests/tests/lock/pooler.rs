//! `lock` and `init` through a connection pooler.

use std::fs;

use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, Executor};
use toolwright_tests::database::{Database, Driver};
use toolwright_tests::folder::run;
use toolwright_tests::pooler::{Kind, Pooler};
use toolwright_tests::toolwright;

use crate::{lock, project};

#[tokio::test]
#[ignore = "needs PgBouncer"]
async fn they_write_what_they_do_on_a_direct_connection() {
    let schema = "CREATE SCHEMA app; CREATE TYPE app.mood AS ENUM ('sad', 'ok');
                  CREATE TABLE app.orders (id int PRIMARY KEY, mood app.mood NOT NULL)";
    let database = Database::create(Driver::Postgres, schema).await;
    let written = |url: &str| {
        let url = format!("{url}?schema=app");
        let folder = project(&[
            "SELECT * FROM orders WHERE mood = :mood",
            "INSERT INTO orders VALUES (:id, :mood)",
        ]);
        let locked = lock(
            &folder,
            &Database {
                driver: Driver::Postgres,
                url: url.clone(),
            },
            &[],
        );
        let made = run(toolwright!(folder, "init", "app", "--from", &url));
        assert_eq!((locked.code, made.code), (0, 0), "{locked:?} {made:?}");
        ["toolwright.lock", "app/toolwright.lock", "app/tools.yaml"]
            .map(|name| fs::read_to_string(folder.path(name)).unwrap())
    };
    let direct = written(&database.url);
    for kind in Kind::ALL {
        let pooler = Pooler::start(kind, &database, 1, "").await;
        // Another sqlx client leaves `sqlx_s_1` on the one backend.
        let options = pooler
            .url
            .parse::<PgConnectOptions>()
            .unwrap()
            .extra_float_digits(None);
        options
            .connect()
            .await
            .unwrap()
            .execute(sqlx::query("SELECT $1").bind(1))
            .await
            .unwrap();
        assert_eq!(written(&pooler.url), direct, "{kind:?}");
    }
}
