//! Why a command failed, and the exit code that says so.

use std::fmt::Display;
use std::process::ExitCode;

use crate::output;

/// What a command returns.
pub type Outcome<T = ()> = Result<T, Failure>;

/// Why a command failed.
#[derive(Debug)]
pub enum Failure {
    /// A fault in the input or the call.
    Fault(String),
    /// A fault that has been printed already.
    Reported,
    /// Wrong usage.
    Usage(String),
    /// Ctrl-C or SIGTERM, with its exit code.
    Signalled(u8),
}

impl Failure {
    /// A fault in the input or the call.
    pub fn fault(message: impl Display) -> Self {
        Self::Fault(message.to_string())
    }

    /// Wrong usage.
    pub fn usage(message: impl Display) -> Self {
        Self::Usage(message.to_string())
    }

    /// Says what is still unsaid, and gives the exit code.
    pub fn exit(self) -> ExitCode {
        if let Self::Fault(message) | Self::Usage(message) = &self {
            output::error(message);
        }
        ExitCode::from(match self {
            Self::Fault(_) | Self::Reported => 1,
            Self::Usage(_) => 2,
            Self::Signalled(code) => code,
        })
    }
}

impl From<toolwright::Error> for Failure {
    fn from(error: toolwright::Error) -> Self {
        Self::fault(error)
    }
}
