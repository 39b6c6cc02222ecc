//! Runs a throw-away server so that it, and its folder, go when we do, however we end.
//!
//! No destructor runs in a process that is killed. So a shell in a process group of its own starts the server, and
//! then reads its standard input, a pipe that only we hold. The system closes that when we end, and the shell cleans up.

use std::ffi::OsString;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

const START_TIMEOUT: Duration = Duration::from_secs(120);

/// The user `nobody`. Servers refuse to run as root.
const NOBODY: u32 = 65534;

/// `$1` sets the data up and `$2` becomes the server, which `$3` stops. A socket's path has at most 103 bytes.
/// Only the server keeps the shell's standard output open, so the end of that output tells us that the server has died.
/// The signals are repeated until the server has gone, since one that comes before it has set up its handlers is lost.
const SUPERVISOR: &str = r#"
trap '' HUP INT PIPE
[ "${#TMPDIR}" -lt 60 ] && [ -w "$TMPDIR" ] || TMPDIR=/tmp
folder=$(mktemp -d "$TMPDIR/toolwright-db.XXXXXX") && cd "$folder" || exit
signals=$3 child=
finish() {
    trap '' TERM
    while [ -n "$child" ] && kill -0 "$child"; do
        for signal in $signals; do kill -s "$signal" "$child"; done
        sleep 0.01
    done
    cd / && rm -rf "$folder"
    exit
}
trap finish TERM
echo "$folder"
exec 3>&1 >>log 2>&1
if eval "$1" </dev/null; then
    eval "exec $2" </dev/null &
    child=$!
fi
exec 3>&-
read -r _
finish
"#;

/// How to start a server. The shell commands run in its `$folder`, and find its program as `$server`, in `$bin`.
pub struct Recipe<'a> {
    /// The server's program.
    pub program: &'a Path,
    /// Fills the folder.
    pub set_up: &'a str,
    /// Runs the server in the foreground.
    pub serve: &'a str,
    /// The signals that stop it and its children at once, with spaces between them.
    pub signals: &'a str,
}

/// A server that is running or starting. Dropping it stops the server, and removes its folder.
pub struct Process {
    supervisor: Child,
    folder: PathBuf,
}

impl Process {
    /// Starts a server, and tries `connect` with its folder until that gives a connection.
    pub fn start<T>(
        recipe: &Recipe,
        mut connect: impl FnMut(&Path) -> Option<T>,
    ) -> Result<(Self, T), String> {
        let mut shell = shell_for(recipe.program)?;
        shell.args([
            "-c",
            SUPERVISOR,
            "toolwright-db",
            recipe.set_up,
            recipe.serve,
            recipe.signals,
        ]);
        shell
            .env("server", recipe.program)
            .env("bin", recipe.program.parent().unwrap_or(Path::new("/")));
        let supervisor = shell
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn();
        let supervisor = supervisor.map_err(|error| format!("cannot run `sh`: {error}"))?;
        let mut process = Self {
            supervisor,
            folder: PathBuf::new(),
        };
        let mut output = BufReader::new(
            process
                .supervisor
                .stdout
                .take()
                .ok_or("`sh` has no output")?,
        )
        .lines();
        process.folder = output
            .next()
            .and_then(Result::ok)
            .ok_or("cannot make a temporary folder")?
            .into();

        let (started, server_end) = (Instant::now(), thread::spawn(move || output.next()));
        while started.elapsed() < START_TIMEOUT && !server_end.is_finished() {
            if let Some(connection) = connect(&process.folder) {
                return Ok((process, connection));
            }
            thread::sleep(Duration::from_millis(10));
        }
        Err(process.failure_in_log())
    }

    /// The folder that has its socket.
    #[cfg(all(unix, feature = "postgres"))]
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The line of the log that says why the server did not start.
    fn failure_in_log(&self) -> String {
        let log = fs::read(self.folder.join("log")).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let mut lines = log.lines().filter(|line| !line.trim().is_empty());
        let is_fault = |line: &&str| {
            ["error", "fatal"]
                .iter()
                .any(|word| line.to_lowercase().contains(word))
        };
        let said = lines.clone().find(is_fault).or_else(|| lines.next_back());
        said.unwrap_or("it did not answer in time").to_owned()
    }
}

impl Drop for Process {
    /// `wait` first closes the shell's standard input, which makes the shell clean up.
    fn drop(&mut self) {
        let _ = self.supervisor.wait();
    }
}

/// A shell that is not root's, and that can run `program`.
#[cfg(unix)]
fn shell_for(program: &Path) -> Result<Command, String> {
    use std::os::unix::process::CommandExt;

    let command = |name: &str| {
        let mut command = Command::new(name);
        // The user's settings are for their own servers. Only what a program needs in order to load is passed on.
        let is_needed = |name: &OsString| {
            let name = name.to_string_lossy();
            matches!(&*name, "PATH" | "TMPDIR")
                || name.starts_with("LD_")
                || name.starts_with("DYLD_")
        };
        command
            .env_clear()
            .envs(env::vars_os().filter(|(name, _)| is_needed(name)))
            .env("LC_ALL", "C");
        let mut path = env::var_os("PATH").unwrap_or_default();
        path.push(":/usr/bin:/bin");
        command.env("PATH", path).current_dir("/").process_group(0);
        command
    };
    if !command("id")
        .arg("-u")
        .output()
        .is_ok_and(|id| id.stdout.trim_ascii() == b"0")
    {
        return Ok(command("/bin/sh"));
    }
    let as_nobody = || {
        let mut shell = command("/bin/sh");
        shell.uid(NOBODY).gid(NOBODY);
        shell
    };
    // `nobody` cannot enter root's home. In a user namespace the server has that name, and still root's own files.
    let in_namespace = || {
        let mut shell = command("unshare");
        shell.args([
            "--user",
            &format!("--map-user={NOBODY}"),
            &format!("--map-group={NOBODY}"),
            "/bin/sh",
        ]);
        shell
    };
    for shell in [&as_nobody as &dyn Fn() -> Command, &in_namespace] {
        let tried = shell()
            .args(["-c", r#""$0" --version"#])
            .arg(program)
            .output();
        if tried.is_ok_and(|tried| tried.status.success()) {
            return Ok(shell());
        }
    }
    Err("it does not run as root, and the user `nobody` cannot run it".to_owned())
}

#[cfg(not(unix))]
fn shell_for(_: &Path) -> Result<Command, String> {
    Err("a throw-away server needs Linux, macOS or another Unix".to_owned())
}
