//! A temporary folder of files, and the `toolwright` command run in it.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;

/// The command, run in a [`Folder`](crate::folder::Folder) with these arguments. Only a test can name the binary.
#[macro_export]
macro_rules! toolwright {
    ($folder:expr $(, $argument:expr)*) => {
        $folder.command(env!("CARGO_BIN_EXE_toolwright-under-test"))$(.arg($argument))*
    };
}

/// A folder that is removed when it is dropped.
pub struct Folder(tempfile::TempDir);

impl Folder {
    /// A folder with these files.
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        files
            .iter()
            .for_each(|(name, text)| folder.write(name, text));
        folder
    }

    /// Writes a file, and the folders above it.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
    }

    /// Lets a server that runs as another user read it.
    pub fn share(&self) {
        std::fs::set_permissions(
            self.0.path(),
            std::os::unix::fs::PermissionsExt::from_mode(0o755),
        )
        .unwrap();
    }

    /// The path of a file in it.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// `program`, to be run in it, with none of the variables that steer the command.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        let steers = |name: &str| {
            [
                "TOOLWRIGHT_",
                "PLAITA_",
                "TEMPORAL_",
                "CLICOLOR",
                "NO_COLOR",
            ]
            .iter()
            .any(|p| name.starts_with(p))
        };
        for (name, _) in std::env::vars_os().filter(|(name, _)| steers(&name.to_string_lossy())) {
            command.env_remove(name);
        }
        command.current_dir(self.0.path()).stdin(Stdio::null());
        command
    }
}

/// What a command did.
#[derive(Debug)]
pub struct Ran {
    /// The exit code.
    pub code: i32,
    /// The results.
    pub stdout: String,
    /// All else.
    pub stderr: String,
}

impl Ran {
    /// The JSON that a successful command printed.
    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.code, 0, "{}", self.stderr);
        serde_json::from_str(&self.stdout).unwrap()
    }
}

/// Runs a command to its end.
pub fn run(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran {
        code: output.status.code().unwrap(),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}
