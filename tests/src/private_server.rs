//! A database server of one test's own, which it can stop and start again.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use sqlx::{Connection, MySqlConnection, PgConnection};
use tempfile::TempDir;

use crate::database::{Database, Driver};

/// A running or stopped server. It stops when dropped.
pub struct PrivateServer {
    /// Its administrator's database.
    pub database: Database,
    command: Command,
    child: Option<Child>,
    _folder: TempDir,
}

impl PrivateServer {
    /// Sets a server up and starts it, with these options on its command line. Needs `tests/services/run`.
    pub async fn new(driver: Driver, options: &[&str]) -> Self {
        let (script, scheme) =
            if driver == Driver::Postgres { ("postgres", "postgres") } else { ("mariadb", "mysql") };
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let folder = TempDir::new().unwrap();
        let mut command = Command::new(format!("{}/services/serve/{script}", env!("CARGO_MANIFEST_DIR")));
        command
            .arg(folder.path())
            .arg(port.to_string())
            .args(options)
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let url = format!("{scheme}://admin:test-password@127.0.0.1:{port}/{scheme}");
        let mut server = Self { database: Database { driver, url }, command, child: None, _folder: folder };
        server.start().await;
        server
    }

    /// Starts it again, on the same port and data, and waits until it takes connections.
    pub async fn start(&mut self) {
        let child = self.child.insert(self.command.spawn().unwrap());
        let (url, started) = (&self.database.url, Instant::now());
        loop {
            let connected = match self.database.driver {
                Driver::Postgres => async { PgConnection::connect(url).await?.close().await }.await,
                _ => async { MySqlConnection::connect(url).await?.close().await }.await,
            };
            let Err(error) = connected else { return };
            assert!(
                child.try_wait().unwrap().is_none(),
                "the server ended; is this under tests/services/run?"
            );
            assert!(started.elapsed() < Duration::from_secs(240), "the server did not start: {error}");
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    /// Ends it at once, as a crash does.
    pub fn stop(&mut self) {
        let Some(mut child) = self.child.take() else { return };
        // Only QUIT makes PostgreSQL take its other processes with it.
        let signal = if self.database.driver == Driver::Postgres { "QUIT" } else { "KILL" };
        let _ = Command::new("sh").arg("-c").arg(format!("kill -{signal} {}", child.id())).status();
        let _ = child.wait();
    }
}

impl Drop for PrivateServer {
    fn drop(&mut self) {
        self.stop();
    }
}
