//! `tools lock` on a scratch database, and on a throw-away MySQL.

use std::path::Path;

use toolwright_tests::database::{Driver, SERVERS};
use toolwright_tests::folder::run;
use toolwright_tests::private_server::PrivateServer;

use crate::{built_in, claimed, migrated, tools, tools_without_programs, variable};

#[tokio::test]
#[ignore = "needs PostgreSQL and MariaDB"]
async fn a_scratch_server_is_left_as_it_was() {
    let script = "CREATE DATABASE shop; CREATE USER reader; CREATE TABLE t (n int NOT NULL); GRANT SELECT ON t TO reader;";
    for driver in SERVERS {
        let server = PrivateServer::new(driver, &[]).await;
        let count = async || -> i64 {
            match driver {
                Driver::Postgres => {
                    let sql = "SELECT (SELECT count(*) FROM pg_database) + (SELECT count(*) FROM pg_roles)";
                    sqlx::query_scalar(sql)
                        .fetch_one(&mut server.database.postgres().await)
                        .await
                        .unwrap()
                }
                _ => {
                    let sql = "SELECT (SELECT count(*) FROM information_schema.SCHEMATA) + (SELECT count(*) FROM mysql.user)";
                    sqlx::query_scalar(sql)
                        .fetch_one(&mut server.database.mysql().await)
                        .await
                        .unwrap()
                }
            }
        };
        let (before, arguments) = (
            count().await,
            ["lock", "--scratch-url", &server.database.url],
        );
        let folder = migrated(driver.feature(), script, &["SELECT n FROM t"]);
        let locked = tools_without_programs(&folder, &arguments);
        assert!(
            locked.code == 0 && claimed(&built_in(&folder)[0]) == "!",
            "{locked:?}"
        );

        folder.write(
            "migrations/2_bad.sql",
            "SELECT 1;\nALTER TABLE tt ADD m int;",
        );
        let refused = tools_without_programs(&folder, &arguments);
        assert!(refused.stderr.contains("2_bad.sql:2:13"), "{refused:?}");
        if driver == Driver::Mysql {
            folder.write("migrations/2_bad.sql", "CREATE TABLE mysql.mine (n int)");
            assert!(
                tools_without_programs(&folder, &arguments)
                    .stderr
                    .contains("`mysql` is another database")
            );
        }
        assert_eq!(count().await, before, "{driver}");
    }
}

#[test]
#[ignore = "needs MariaDB and MySQL"]
fn mysql_and_mariadb_are_started_for_a_lock() {
    let script = "/*!40101 SET NAMES latin1 */;\nUSE shop;\nCREATE TABLE t (n int NOT NULL, m int);\nDELIMITER ;;\n\
        /*!50003 CREATE*/ /*!50003 TRIGGER fill BEFORE INSERT ON t FOR EACH ROW BEGIN SET NEW.m = 1; END */;;\nDELIMITER ;";
    let mysqld = variable("TOOLWRIGHT_TEST_MYSQLD");
    for programs in [Path::new(""), Path::new(&mysqld).parent().unwrap()] {
        let folder = migrated("mysql", script, &["SELECT n, m FROM t"]);
        let locked = run(tools(&folder, &["lock"]).env("TOOLWRIGHT_MYSQL_BIN", programs));
        assert!(
            locked.code == 0 && claimed(&built_in(&folder)[0]) == "!?",
            "{locked:?}"
        );

        folder.write("migrations/2_more.sql", "ALTER TABLE t DROP m");
        let stale = tools_without_programs(&folder, &["validate"]);
        assert!(
            stale.code == 1 && stale.stderr.contains("`migrations/2_more.sql` is new"),
            "{stale:?}"
        );
    }
}

#[test]
#[ignore = "needs MariaDB and MySQL"]
fn a_dump_is_accepted_whoever_its_definers_are() {
    let mysqld = variable("TOOLWRIGHT_TEST_MYSQLD");
    for programs in [Path::new(""), Path::new(&mysqld).parent().unwrap()] {
        let statements = ["SELECT id, n FROM w", "INSERT INTO t (id) VALUES (:id)"];
        let folder = migrated("mysql", include_str!("definers.sql"), &statements);
        let locked = run(tools(&folder, &["lock"]).env("TOOLWRIGHT_MYSQL_BIN", programs));
        assert!(
            locked.code == 0 && claimed(&built_in(&folder)[0]) == "??",
            "{locked:?}"
        );
    }
}
