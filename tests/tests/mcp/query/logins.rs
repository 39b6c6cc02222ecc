//! The logins with which a `query` tool does not start.

use serde_json::json;
use toolwright::ErrorKind;
use toolwright_tests::database::{Database, Driver, SERVERS};
use toolwright_tests::folder::run;

use super::{Asker, SHOP, login};
use crate::peer::{Piped, STOCK};

/// Each login has these grants besides reading, and its refusal has those words.
async fn refuses_each(database: &Database, cases: &[(&str, &str)]) {
    for (grants, words) in cases {
        let (_, url) = login(
            database,
            &format!("GRANT SELECT ON orders TO {{login}}; {grants}"),
        )
        .await;
        let error = Asker::on_server(&url, "").refusal("SELECT 1").await;
        assert_eq!(error.kind(), ErrorKind::Denied, "{grants}: {error}");
        assert!(error.message().contains(words), "{grants}: {error}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn on_postgres_a_login_that_can_do_more_than_read_is_refused() {
    let database = Database::create(Driver::Postgres, SHOP).await;
    let cases = [
        ("GRANT UPDATE (total) ON orders TO {login}", "can write to orders"),
        ("GRANT TRUNCATE ON salaries TO {login}", "can write to salaries"),
        ("CREATE TABLE own (); ALTER TABLE own OWNER TO {login}; REVOKE ALL ON own FROM {login}", "can write to own"),
        ("GRANT pg_write_all_data TO {login}", "can write to"),
        ("GRANT pg_read_server_files TO {login}", "server's files"),
        ("GRANT EXECUTE ON FUNCTION pg_read_file(text) TO {login}", "pg_read_file()"),
        ("GRANT pg_execute_server_program TO {login}", "run programs"),
        ("GRANT pg_signal_backend TO {login}", "signal the sessions"),
        ("CREATE ROLE {login}_app LOGIN; GRANT {login}_app TO {login}", "another login"),
        ("ALTER ROLE {login} CREATEROLE", "create roles"),
        ("ALTER ROLE {login} REPLICATION", "replicate"),
        (
            "ALTER ROLE {login} NOINHERIT; CREATE ROLE {login}_b; CREATE ROLE {login}_a IN ROLE {login}_b;
             GRANT DELETE ON orders TO {login}_b; GRANT {login}_a TO {login}",
            "can become",
        ),
    ];
    refuses_each(&database, &cases).await;

    let (_, url) = login(&database, "GRANT pg_read_all_data TO {login}").await;
    assert_eq!(
        Asker::on_server(&url, "")
            .rows("SELECT count(*) FROM orders")
            .await,
        json!([[3]])
    );
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn on_mariadb_a_login_that_can_do_more_than_read_is_refused() {
    let database = Database::create(Driver::Mysql, SHOP).await;
    let cases = [
        ("GRANT UPDATE (total) ON orders TO {login}", "has UPDATE on"),
        ("GRANT FILE ON *.* TO {login}", "has FILE on *.*"),
        (
            "GRANT CONNECTION ADMIN ON *.* TO {login}",
            "has CONNECTION ADMIN",
        ),
        (
            "CREATE ROLE {login}_a; CREATE ROLE {login}_b; GRANT DELETE ON orders TO {login}_b;
             GRANT {login}_b TO {login}_a; GRANT {login}_a TO {login}",
            "has DELETE on",
        ),
    ];
    refuses_each(&database, &cases).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MariaDB"]
async fn the_server_does_not_start_and_its_sql_makes_a_login_with_which_it_does() {
    for driver in SERVERS {
        let database = Database::create(driver, SHOP).await;
        let asker = Asker::on_server(&database.url, "");
        let refused = run(asker.folder.command(STOCK).args(["mcp", "--http", "0"]));
        assert_eq!(refused.code, 1, "{refused:?}");
        assert!(
            !refused.stderr.contains("listening") && !refused.stderr.contains("test-password"),
            "{refused:?}"
        );
        let in_rust = toolwright::mcp::Server::new(&asker.registry)
            .serve_stdio()
            .await;
        assert_eq!(in_rust.unwrap_err().kind(), ErrorKind::Denied);

        let name = format!("reader_{:x}", fastrand::u64(..));
        let remedy = &refused.stderr[refused.stderr.find("CREATE ").unwrap()..];
        database
            .run(
                &remedy
                    .replace("toolwright_reader", &name)
                    .replace("choose a password", "p"),
            )
            .await;
        let url = database
            .url
            .replace("admin:test-password", &format!("{name}:p"));
        let asker = Asker::on_server(&url, "");
        let mut server = Piped::initialized(asker.folder.command(STOCK).arg("mcp"));
        let result = server.call("ask", json!({"sql": "SELECT count(*) FROM salaries"}));
        assert_eq!(
            result["structuredContent"]["rows"],
            json!([[1]]),
            "{result}"
        );

        // A role is the whole server's, so another database or another name of the host makes no difference.
        let sharing = Asker::on_server(&url, "");
        let (server, _) = url.rsplit_once('/').unwrap();
        sharing.registry.register_datasource(
            "app",
            format!("{}/other", server.replace("127.0.0.1", "localhost")),
        );
        let error = sharing.refusal("SELECT 1").await;
        assert!(
            error
                .message()
                .contains("shares its login with the datasource `app`"),
            "{error}"
        );
    }
}

#[tokio::test]
async fn a_database_that_is_down_does_not_keep_the_server_from_starting() {
    let port = toolwright_tests::private_server::free_port();
    let asker = Asker::on_server(&format!("postgres://reader@127.0.0.1:{port}/shop"), "");
    let mut server = Piped::initialized(asker.folder.command(STOCK).arg("mcp"));
    let result = server.call("ask", json!({"sql": "SELECT 1"}));
    assert_eq!(
        result["_meta"]["toolwright/errorKind"], "unavailable",
        "{result}"
    );

    let pool =
        sqlx::PgPool::connect_lazy(&format!("postgres://app@127.0.0.1:{port}/shop")).unwrap();
    asker.registry.register_datasource("db", pool);
    let error = asker.refusal("SELECT 1").await;
    assert!(
        error.message().contains("connections of its own"),
        "{error}"
    );
}

#[test]
fn tenants_a_shared_url_and_tables_on_a_server_are_build_errors() {
    let resources = "datasources:
  tenants: {url: 'postgres://a@db/shop', settings: {app.tenant: {from: claims.tenant}}}
  fixed: {url: 'postgres://b@db/shop', settings: {role: narrow}}
  first: {url: 'postgres://c@db/shop'}
  second: {url: 'postgres://c@db/shop'}
  own: {url: 'mysql://d@db/shop'}";
    let cases = [
        (
            "datasource: tenants",
            "error: `tenants` has `settings` from the context",
        ),
        (
            "datasource: fixed",
            "warning: a model's statement can change the setting `role`",
        ),
        (
            "datasource: first",
            "error: `first` shares its login with `second`",
        ),
        (
            "datasource: own, tables: [orders]",
            "error: `tables` is for SQLite",
        ),
    ];
    for (keys, words) in cases {
        let tools = format!("tools: [{{type: query, name: ask, description: Asks., {keys}}}]");
        let found = toolwright::Loader::new()
            .tools_text(&tools)
            .resources_text(resources)
            .diagnostics();
        assert!(
            found.len() == 1 && found[0].to_string().starts_with(words),
            "{found:?}"
        );
    }
}
