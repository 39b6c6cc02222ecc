//! A database of a test's own, on a server that `tests/services/run` started.

use sqlx::{AssertSqlSafe, Connection, MySqlConnection, PgConnection};
pub use toolwright_plan::Driver;

/// The two kinds of server.
pub const SERVERS: [Driver; 2] = [Driver::Postgres, Driver::Mysql];

/// A new database. It goes when the server's folder does.
pub struct Database {
    /// Its kind.
    pub driver: Driver,
    /// Its URL, for the administrator.
    pub url: String,
}

impl Database {
    /// Makes a database, and runs `script` in it.
    pub async fn create(driver: Driver, script: &str) -> Self {
        let variable = match driver {
            Driver::Postgres => "TOOLWRIGHT_TEST_POSTGRES",
            _ => "TOOLWRIGHT_TEST_MYSQL",
        };
        let url = std::env::var(variable)
            .unwrap_or_else(|_| panic!("tests/services/run sets {variable}"));
        Self { driver, url }.create_beside(script).await
    }

    /// Makes another database on this one's server, and runs `script` in it.
    pub async fn create_beside(&self, script: &str) -> Self {
        let (driver, name) = (self.driver, format!("test_{:x}", fastrand::u64(..)));
        let mut own = reqwest::Url::parse(&self.url).unwrap();
        own.set_path(&name);
        let encoding = if driver == Driver::Mysql {
            "CHARACTER SET utf8mb4"
        } else {
            ""
        };
        self.run(&format!("CREATE DATABASE {name} {encoding}"))
            .await;
        let database = Self {
            driver,
            url: own.into(),
        };
        database.run(script).await;
        database
    }

    /// Runs statements, which must succeed.
    pub async fn run(&self, script: &str) {
        let script = sqlx::raw_sql(AssertSqlSafe(script));
        match self.driver {
            Driver::Postgres => drop(script.execute(&mut self.postgres().await).await.unwrap()),
            _ => drop(script.execute(&mut self.mysql().await).await.unwrap()),
        }
    }

    /// A connection, if it is PostgreSQL.
    pub async fn postgres(&self) -> PgConnection {
        PgConnection::connect(&self.url).await.unwrap()
    }

    /// A connection, if it is MySQL.
    pub async fn mysql(&self) -> MySqlConnection {
        MySqlConnection::connect(&self.url).await.unwrap()
    }
}
