//! Why a try failed.

use super::Dialect;
use crate::{Error, ErrorKind};

pub(crate) enum Fault {
    Driver(sqlx::Error),
    /// A refusal that may be due to a statement that was prepared before the schema changed, and is now forgotten.
    #[cfg_attr(not(feature = "postgres"), expect(dead_code))]
    Stale(sqlx::Error),
    /// A fault in the arguments or the rows.
    Result(Error),
}

impl From<sqlx::Error> for Fault {
    fn from(error: sqlx::Error) -> Self {
        Self::Driver(error)
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Result(error)
    }
}

/// Why a server refused.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Refusal {
    /// It is ending the connection.
    Closing,
    /// It has no room for another connection.
    Full,
    /// It is a pooler that does not take a parameter that the connection was opened with.
    #[cfg_attr(not(feature = "postgres"), allow(dead_code))]
    StartupParameter,
    /// The statement writes, and the transaction is read-only.
    ReadOnly,
    Other(ErrorKind),
}

impl Refusal {
    pub fn of<D: Dialect>(error: &sqlx::Error) -> Self {
        match error {
            sqlx::Error::Database(refused) => D::classify(&**refused),
            sqlx::Error::Io(_) | sqlx::Error::Tls(_) => Self::Closing,
            _ => Self::Other(ErrorKind::Failed),
        }
    }

    pub fn kind(self) -> ErrorKind {
        match self {
            Self::Closing | Self::Full | Self::StartupParameter => ErrorKind::Unavailable,
            Self::ReadOnly => ErrorKind::Denied,
            Self::Other(kind) => kind,
        }
    }
}

/// What went wrong, without the driver's preamble.
pub(super) fn cause(error: &sqlx::Error) -> String {
    match error {
        sqlx::Error::Database(refused) => refused.message().to_owned(),
        sqlx::Error::Io(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => {
            "the server closed the connection".to_owned()
        }
        sqlx::Error::Io(error) => error.to_string(),
        sqlx::Error::Configuration(error) => error.to_string(),
        other => other.to_string(),
    }
}
