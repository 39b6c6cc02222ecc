//! A PgBouncer of one test's own, in front of a database.

use std::process::{Child, Command, Stdio};

use crate::database::Database;
use crate::folder::Folder;
use crate::wait::eventually;

/// The set-ups that must all work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Version 1.18 in transaction mode.
    Old,
    /// Version 1.18 in session mode.
    Session,
    /// A later version in transaction mode, with `max_prepared_statements = 0`.
    New,
    /// A later version in transaction mode, which tracks prepared statements.
    Tracking,
}

impl Kind {
    /// Each of them.
    pub const ALL: [Self; 4] = [Self::Old, Self::Session, Self::New, Self::Tracking];
}

/// A running PgBouncer. It stops when dropped.
pub struct Pooler {
    /// The database's URL through it.
    pub url: String,
    child: Child,
    _folder: Folder,
}

impl Pooler {
    /// Starts one with `backends` server connections, and more lines for its `[pgbouncer]` section.
    pub async fn start(kind: Kind, database: &Database, backends: u32, settings: &str) -> Self {
        let (variable, mode) = match kind {
            Kind::Old => ("TOOLWRIGHT_TEST_PGBOUNCER_OLD", "transaction"),
            Kind::Session => ("TOOLWRIGHT_TEST_PGBOUNCER_OLD", "session"),
            Kind::New => (
                "TOOLWRIGHT_TEST_PGBOUNCER_NEW",
                "transaction\nmax_prepared_statements = 0",
            ),
            Kind::Tracking => (
                "TOOLWRIGHT_TEST_PGBOUNCER_NEW",
                "transaction\nmax_prepared_statements = 200",
            ),
        };
        let program = std::env::var(variable)
            .unwrap_or_else(|_| panic!("tests/services/run sets {variable}"));
        let mut url = reqwest::Url::parse(&database.url).unwrap();
        let (server_port, port) = (url.port().unwrap(), crate::private_server::free_port());
        let users = format!("\"{}\" \"{}\"\n", url.username(), url.password().unwrap());
        // SAFETY: it has no arguments and cannot fail.
        let user = if unsafe { libc::geteuid() } == 0 {
            "user = nobody"
        } else {
            ""
        };
        let config = format!(
            "[databases]\n* = host=127.0.0.1 port={server_port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
             listen_port = {port}\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\n{user}\n\
             default_pool_size = {backends}\npool_mode = {mode}\n{settings}\n"
        );
        let folder = Folder::with(&[("pgbouncer.ini", &config), ("users", &users)]);
        let mut command = Command::new(program);
        let child = command
            .arg("pgbouncer.ini")
            .current_dir(folder.path(""))
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        url.set_port(Some(port)).unwrap();
        let pooler = Self {
            url: url.into(),
            child,
            _folder: folder,
        };
        eventually("PgBouncer listens", async || {
            std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
        })
        .await;
        pooler
    }
}

impl Drop for Pooler {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
