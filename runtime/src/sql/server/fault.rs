//! Why a try failed.

use super::{Dialect, Refusal};
use crate::{Error, ErrorKind};

pub(crate) enum Fault {
    Driver(sqlx::Error),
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

pub(super) fn refusal<D: Dialect>(error: &sqlx::Error) -> Refusal {
    match error {
        sqlx::Error::Database(refused) => D::classify(&**refused),
        sqlx::Error::Io(_) | sqlx::Error::Tls(_) => Refusal::Closing,
        _ => Refusal::Other(ErrorKind::Failed),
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
        other => other.to_string(),
    }
}
