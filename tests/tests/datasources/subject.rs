//! A database with tools on it, reached in each of the ways that there are.

use serde_json::Value;
use sqlx::pool::PoolOptions;
use toolwright::{Datasource, ErrorKind, Loader, Registry, Result, ToolContext, Toolkit};
use toolwright_tests::database::{Database, Driver};
use toolwright_tests::folder::{Folder, run};
use toolwright_tests::pooler::{Kind, Pooler};
use toolwright_tests::toolwright;
pub use toolwright_tests::wait::eventually;

#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Memory,
    Url,
    /// The application's own sqlx pool.
    Pool,
    /// A URL that leads to a stock PgBouncer.
    UrlVia(Kind),
    /// The application's pool, with sqlx's defaults, in front of one.
    PoolVia(Kind),
}

/// What a tool is checked against.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Check {
    /// A lock file, or on SQLite the schema.
    Lock,
    /// The same with a lock file of version 1, which has no scales.
    FirstLock,
    None,
}

impl Check {
    pub const ALL: [Self; 3] = [Self::Lock, Self::FirstLock, Self::None];
}

pub struct Subject {
    pub driver: Driver,
    /// The server's own, also where tools reach it through a pooler.
    pub url: String,
    pub registry: Registry,
    reach: Reach,
    folder: Folder,
    pooler: Option<Pooler>,
}

impl Subject {
    /// A new database that has run `schema`, registered as `db` with room for `connections`.
    pub async fn new(driver: Driver, reach: Reach, connections: u32, schema: &str) -> Self {
        let folder = Folder::with(&[("schema.sql", schema)]);
        let url = match (driver, reach) {
            (Driver::Sqlite, Reach::Memory) => "sqlite::memory:".to_owned(),
            (Driver::Sqlite, _) => {
                rusqlite::Connection::open(folder.path("app.db"))
                    .unwrap()
                    .execute_batch(schema)
                    .unwrap();
                format!("sqlite:{}", folder.path("app.db").display())
            }
            _ => Database::create(driver, schema).await.url,
        };
        let pooler = match reach {
            // In session mode each client holds a backend, and cancelling takes a second client.
            Reach::UrlVia(kind) | Reach::PoolVia(kind) => {
                let backends = if kind == Kind::Session {
                    connections + 1
                } else {
                    2
                };
                Some(
                    Pooler::start(
                        kind,
                        &Database {
                            driver,
                            url: url.clone(),
                        },
                        backends,
                        "",
                    )
                    .await,
                )
            }
            Reach::Memory | Reach::Url | Reach::Pool => None,
        };
        Self {
            driver,
            url,
            registry: Registry::new(),
            reach,
            folder,
            pooler,
        }
        .connected(connections)
    }

    /// The database at `url`, as it is.
    pub fn at(url: &str, reach: Reach, connections: u32) -> Self {
        let (driver, folder) = (Driver::of_url(url).unwrap(), Folder::with(&[]));
        Self {
            driver,
            url: url.to_owned(),
            registry: Registry::new(),
            reach,
            folder,
            pooler: None,
        }
        .connected(connections)
    }

    fn connected(self, connections: u32) -> Self {
        fn pool<D: sqlx::Database>(url: &str, connections: u32) -> sqlx::Pool<D> {
            PoolOptions::new()
                .max_connections(connections)
                .connect_lazy(url)
                .unwrap()
        }
        let url = self.pooler.as_ref().map_or(&self.url, |pooler| &pooler.url);
        let datasource = match (self.reach, self.driver) {
            (Reach::Pool, Driver::Sqlite) => pool::<sqlx::Sqlite>(url, connections).into(),
            (Reach::Pool | Reach::PoolVia(_), Driver::Postgres) => {
                pool::<sqlx::Postgres>(url, connections).into()
            }
            (Reach::Pool, Driver::Mysql) => pool::<sqlx::MySql>(url, connections).into(),
            _ => Datasource::url(url).max_connections(connections),
        };
        self.registry.register_datasource("db", datasource);
        self
    }

    /// Registers a tool; `keys` is more of its YAML. Only on SQLite is it checked against the schema.
    pub fn tool(&self, name: &str, sql: &str, keys: &str) -> &Self {
        let schema = self.pick([", url: 'sqlite::memory:', schema: schema.sql", "", ""]);
        self.declare(name, sql, keys, schema)
    }

    /// Registers a tool, with more keys for its datasource.
    pub fn declare(&self, name: &str, sql: &str, keys: &str, datasource_keys: &str) -> &Self {
        let driver = serde_json::to_string(&self.driver).unwrap();
        self.folder.write(
            "resources.yaml",
            format!("datasources:\n  db: {{driver: {driver}{datasource_keys}}}\n"),
        );
        let loader = Loader::new().tools_text(&tools_yaml(name, sql, keys));
        self.registry.register(
            loader
                .resources(self.folder.path("resources.yaml"))
                .load()
                .unwrap(),
        );
        self
    }

    /// The same, checked against the schema on a server too.
    pub fn locked_tool(&self, name: &str, sql: &str, keys: &str) -> &Self {
        self.checked_by(
            Check::Lock,
            name,
            &format!("sql: {}, {keys}", Value::from(sql)),
        )
    }

    /// Registers a tool whose `keys` have its `sql` or its `steps`.
    pub fn checked_by(&self, check: Check, name: &str, keys: &str) -> &Self {
        let is_locked = check != Check::None && self.driver != Driver::Sqlite;
        let datasource = match check {
            _ if is_locked => format!("url: '{}', lock: toolwright.lock", self.url),
            Check::None => format!("driver: {}", serde_json::to_string(&self.driver).unwrap()),
            Check::Lock | Check::FirstLock => {
                "url: 'sqlite::memory:', schema: schema.sql".to_owned()
            }
        };
        self.folder.write(
            "resources.yaml",
            format!("datasources: {{db: {{{datasource}}}}}"),
        );
        self.folder.write(
            "tools.yaml",
            format!("tools: [{{type: sql, name: {name}, description: x, datasource: db, {keys}}}]"),
        );
        if is_locked {
            // What an earlier tool of this name has recorded must not count.
            self.folder.write("toolwright.lock", "");
            let locked = run(toolwright!(self.folder, "tools", "lock"));
            assert_eq!(locked.code, 0, "{locked:?}");
        }
        if is_locked && check == Check::FirstLock {
            let text = std::fs::read_to_string(self.folder.path("toolwright.lock")).unwrap();
            let lines: Vec<_> = text
                .lines()
                .filter(|line| !line.trim().starts_with("scale:"))
                .collect();
            self.folder.write(
                "toolwright.lock",
                lines.join("\n").replace("version: 2", "version: 1"),
            );
        }
        let [tools, resources] =
            ["tools.yaml", "resources.yaml"].map(|file| self.folder.path(file));
        self.registry
            .register(Toolkit::load(tools, resources).unwrap());
        self
    }

    pub fn set_result_bytes(&self, bytes: usize) {
        let mut limits = self.registry.limits();
        limits.result_bytes = bytes;
        self.registry.set_limits(limits);
    }

    pub async fn try_call(&self, name: &str, arguments: Value) -> Result<Value> {
        self.registry
            .call(name, arguments, &ToolContext::new())
            .await
    }

    pub async fn call(&self, name: &str, arguments: Value) -> Value {
        self.try_call(name, arguments).await.unwrap()
    }

    /// The message of the call's error, which must be of this kind.
    pub async fn fails(&self, name: &str, arguments: Value, kind: ErrorKind) -> String {
        let error = self.try_call(name, arguments).await.unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
        error.message().to_owned()
    }

    /// The first value of the one row of a query.
    pub async fn value(&self, sql: &str) -> Value {
        let row = self
            .tool("value", sql, "returns: one")
            .call("value", Value::Null)
            .await;
        row.as_object().unwrap().values().next().unwrap().clone()
    }

    /// The same server, for statements that are not tools.
    pub fn database(&self) -> Database {
        Database {
            driver: self.driver,
            url: self.url.clone(),
        }
    }

    /// One of three things, for SQLite, PostgreSQL and MySQL.
    pub fn pick<T: Copy>(&self, each: [T; 3]) -> T {
        each[self.driver as usize]
    }
}

/// Makes a module of tests for each `async fn(Driver, Reach)`.
macro_rules! on {
    (all: $($test:ident),+ $(,)?) => {$(
        crate::subject::on!(@module $test, [] sqlite_memory Sqlite Memory, [] sqlite Sqlite Url, [] sqlite_pool Sqlite Pool);
    )+};
    (servers: $($test:ident),+ $(,)?) => {$(
        crate::subject::on!(@module $test);
    )+};
    (@module $test:ident $(, [] $name:ident $driver:ident $reach:ident)*) => {
        mod $test {
            use toolwright_tests::pooler::Kind::*;

            use crate::subject::{Reach::*, on};

            $(on!(@test $test [] $name $driver $reach);)*
            on!(@test $test [ignore = "needs PostgreSQL"] postgres Postgres Url);
            on!(@test $test [ignore = "needs PostgreSQL"] postgres_pool Postgres Pool);
            on!(@test $test [ignore = "needs PgBouncer"] pgbouncer_old Postgres UrlVia(Old));
            on!(@test $test [ignore = "needs PgBouncer"] pgbouncer_session Postgres UrlVia(Session));
            on!(@test $test [ignore = "needs PgBouncer"] pgbouncer_tracking Postgres UrlVia(Tracking));
            on!(@test $test [ignore = "needs PgBouncer"] pgbouncer_old_pool Postgres PoolVia(Old));
            on!(@test $test [ignore = "needs PgBouncer"] pgbouncer_new_pool Postgres PoolVia(New));
            on!(@test $test [ignore = "needs MariaDB"] mysql Mysql Url);
            on!(@test $test [ignore = "needs MariaDB"] mysql_pool Mysql Pool);
        }
    };
    // For tests that set up their own server or user.
    (direct: $($test:ident),+ $(,)?) => {$(
        mod $test {
            use crate::subject::{Reach::*, on};

            on!(@test $test [ignore = "needs PostgreSQL"] postgres Postgres Url);
            on!(@test $test [ignore = "needs PostgreSQL"] postgres_pool Postgres Pool);
            on!(@test $test [ignore = "needs MariaDB"] mysql Mysql Url);
            on!(@test $test [ignore = "needs MariaDB"] mysql_pool Mysql Pool);
        }
    )+};
    (@test $test:ident [$($attribute:meta)?] $name:ident $driver:ident $reach:expr) => {
        #[tokio::test]
        $(#[$attribute])?
        async fn $name() {
            super::$test(super::Driver::$driver, $reach).await;
        }
    };
}

pub(crate) use on;

/// A `tools.yaml` of one statement; `keys` is more of its YAML.
fn tools_yaml(name: &str, sql: &str, keys: &str) -> String {
    let sql = Value::from(sql);
    format!(
        "tools: [{{type: sql, name: {name}, description: x, datasource: db, sql: {sql}, {keys}}}]"
    )
}
