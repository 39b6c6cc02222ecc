//! Temporal's development server: the one that tests share, or one of a test's own that it can kill.

use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::private_server::free_port;
use crate::wait::until;

fn setting(name: &str) -> String {
    std::env::var(name)
        .unwrap_or_else(|_| panic!("{name} is not set; is this under tests/services/run?"))
}

/// The address of the shared server.
pub fn address() -> String {
    setting("TOOLWRIGHT_TEST_TEMPORAL")
}

/// A name that no other test has, for a task queue or a run.
pub fn unique(start: &str) -> String {
    format!("{start}-{:016x}", fastrand::u64(..))
}

/// Temporal's own command, with these arguments, for the server at `address`.
pub fn temporal_command(address: &str, arguments: &[&str]) -> Command {
    let mut command = Command::new(setting("TOOLWRIGHT_TEST_TEMPORAL_BIN"));
    command
        .args(arguments)
        .args(["--address", address, "--command-timeout", "30s"]);
    command
}

/// The history of the run `id`, as JSON whose payloads are in base64.
pub fn history(address: &str, id: &str) -> String {
    let show = ["workflow", "show", "--workflow-id", id, "--output", "json"];
    let ran = crate::folder::run(&mut temporal_command(address, &show));
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    ran.stdout
}

/// A server that keeps its runs in a file. It is killed when it is dropped.
pub struct PrivateTemporal {
    /// `127.0.0.1:PORT`.
    pub address: String,
    command: Command,
    child: Option<Child>,
    _folder: TempDir,
}

impl PrivateTemporal {
    /// Starts one with no runs.
    pub fn started() -> Self {
        Self::with_options(&[])
    }

    /// Starts one with these further options of `temporal server start-dev`.
    pub fn with_options(options: &[&str]) -> Self {
        let (folder, port) = (TempDir::new().unwrap(), free_port());
        let mut command = Command::new(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/services/serve/temporal"
        ));
        command
            .arg(port.to_string())
            .arg("--db-filename")
            .arg(folder.path().join("temporal.db"))
            .args(options);
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let mut server = Self {
            address: format!("127.0.0.1:{port}"),
            command,
            child: None,
            _folder: folder,
        };
        server.start();
        server
    }

    /// Starts it again, on the same port and file, and waits until it answers.
    pub fn start(&mut self) {
        until("Temporal answers", || {
            // It picks ports for its inner services, and ends if another test has taken one meanwhile.
            if self
                .child
                .as_mut()
                .is_none_or(|child| child.try_wait().unwrap().is_some())
            {
                self.child = Some(self.command.spawn().unwrap());
            }
            std::net::TcpStream::connect(&self.address).is_ok()
                && temporal_command(&self.address, &["workflow", "count"])
                    .output()
                    .unwrap()
                    .status
                    .success()
        });
    }

    /// Ends it at once, as a crash does.
    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

impl Drop for PrivateTemporal {
    fn drop(&mut self) {
        self.kill();
    }
}
