//! A database server of one test's own, which it can stop and start again.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use sqlx::{Connection, MySqlConnection, PgConnection};
use tempfile::TempDir;

use crate::database::{Database, Driver};

/// A port of loopback on which nothing listens just now.
pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
}

/// A running or stopped server. It stops when dropped.
pub struct PrivateServer {
    /// Its administrator's database.
    pub database: Database,
    command: Command,
    child: Option<Child>,
    /// Where its data and its socket are.
    pub folder: TempDir,
}

impl PrivateServer {
    /// Sets a server up and starts it, with these options on its command line. Needs `tests/services/run`.
    pub async fn new(driver: Driver, options: &[&str]) -> Self {
        Self::of_script(
            if driver == Driver::Postgres {
                "postgres"
            } else {
                "mariadb"
            },
            driver,
            options,
        )
        .await
    }

    /// A server of MySQL itself, where [`Self::new`] gives MariaDB.
    pub async fn mysql(options: &[&str]) -> Self {
        Self::of_script("mysql", Driver::Mysql, options).await
    }

    async fn of_script(script: &str, driver: Driver, options: &[&str]) -> Self {
        let (scheme, port) = (driver.feature(), free_port());
        let folder = TempDir::new().unwrap();
        let mut command = Command::new(format!(
            "{}/services/serve/{script}",
            env!("CARGO_MANIFEST_DIR")
        ));
        command
            .arg(folder.path())
            .arg(port.to_string())
            .args(options)
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let url = format!("{scheme}://admin:test-password@127.0.0.1:{port}/{scheme}");
        let mut server = Self {
            database: Database { driver, url },
            command,
            child: None,
            folder,
        };
        server.start().await;
        server
    }

    /// Starts it again, on the same port and data, and waits until it takes connections.
    pub async fn start(&mut self) {
        let child = self.child.insert(self.command.spawn().unwrap());
        let (url, started) = (&self.database.url, Instant::now());
        loop {
            // Without TLS, so that a test of certificates or of a first login is the first to meet them.
            let connected = match self.database.driver {
                Driver::Postgres => {
                    async {
                        PgConnection::connect(&format!("{url}?sslmode=disable"))
                            .await?
                            .close()
                            .await
                    }
                    .await
                }
                _ => {
                    async {
                        MySqlConnection::connect(&format!("{url}?ssl-mode=disabled"))
                            .await?
                            .close()
                            .await
                    }
                    .await
                }
            };
            let Err(error) = connected else { return };
            assert!(
                child.try_wait().unwrap().is_none(),
                "the server ended; is this under tests/services/run?"
            );
            assert!(
                started.elapsed() < Duration::from_secs(240),
                "the server did not start: {error}"
            );
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    /// Ends it at once, as a crash does.
    pub fn stop(&mut self) {
        let Some(mut child) = self.child.take() else {
            return;
        };
        // Only QUIT makes PostgreSQL take its other processes with it.
        let signal = if self.database.driver == Driver::Postgres {
            "QUIT"
        } else {
            "KILL"
        };
        let _ = Command::new("sh")
            .arg("-c")
            .arg(format!("kill -{signal} {}", child.id()))
            .status();
        let _ = child.wait();
    }
}

impl Drop for PrivateServer {
    fn drop(&mut self) {
        self.stop();
    }
}
