//! Why a try failed.

use super::{Link, SqlDialect};
use crate::error::Facts;
use crate::{Error, ErrorKind, Violation};

pub(crate) enum Fault {
    Driver(sqlx::Error),
    /// A refusal that may be due to types that were learned before the schema changed, and are now forgotten.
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

/// Why a call inside a transaction failed.
pub(super) struct Failure {
    pub error: Error,
    /// Set if it was the server's doing.
    pub refusal: Option<Refusal>,
    /// Whether it was a [`Fault::Stale`], so that another try may work once this one is undone.
    pub is_stale: bool,
}

impl Failure {
    pub fn of<D: SqlDialect>(error: &sqlx::Error) -> Self {
        Self {
            error: refused::<D>(error),
            refusal: Some(Refusal::of::<D>(error)),
            is_stale: false,
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self {
            error,
            refusal: None,
            is_stale: false,
        }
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
    /// A deadlock or a serialization failure, after which the whole transaction may run again.
    Conflict,
    /// A statement has waited for a lock as long as [`SqlDialect::LOCK_TIMEOUT_SETTING`] allows.
    #[cfg_attr(not(feature = "postgres"), allow(dead_code))]
    LockTimeout,
    /// Something has asked the server to stop the statement.
    #[cfg_attr(not(feature = "postgres"), allow(dead_code))]
    Cancelled,
    Other(ErrorKind),
}

impl Refusal {
    pub fn of<D: SqlDialect>(error: &sqlx::Error) -> Self {
        match error {
            sqlx::Error::Database(refused) => D::classify(&**refused),
            sqlx::Error::Io(_) | sqlx::Error::Tls(_) => Self::Closing,
            _ => Self::Other(ErrorKind::Failed),
        }
    }

    pub fn kind(self) -> ErrorKind {
        match self {
            Self::Closing
            | Self::Conflict
            | Self::LockTimeout
            | Self::Full
            | Self::StartupParameter => ErrorKind::Unavailable,
            Self::ReadOnly => ErrorKind::Denied,
            Self::Cancelled => ErrorKind::Failed,
            Self::Other(kind) => kind,
        }
    }
}

/// The error for what the driver has reported, with all that code can act on.
pub(super) fn refused<D: SqlDialect>(error: &sqlx::Error) -> Error {
    let described = Error::new(Refusal::of::<D>(error).kind(), cause(error));
    let Some(refusal) = error.as_database_error() else {
        return described;
    };
    let violation = match refusal.kind() {
        sqlx::error::ErrorKind::UniqueViolation => Some(Violation::Unique),
        sqlx::error::ErrorKind::ForeignKeyViolation => Some(Violation::ForeignKey),
        sqlx::error::ErrorKind::CheckViolation => Some(Violation::Check),
        sqlx::error::ErrorKind::NotNullViolation => Some(Violation::NotNull),
        // PostgreSQL's code for `ON DELETE RESTRICT`.
        _ if refusal.code().as_deref() == Some("23001") => Some(Violation::ForeignKey),
        _ => None,
    };
    let broken = D::broken_constraint(refusal);
    let constraint = refusal
        .constraint()
        .or(broken.as_ref().map(|own| &*own.name));
    described.with_facts(Facts {
        sqlstate: refusal.code().map(String::from),
        constraint: constraint.map(String::from),
        broken,
        violation,
        ..Facts::default()
    })
}

/// Notes on an error which server it came from.
pub(super) fn from_server<D: SqlDialect>(error: Error, link: Link<'_, D>) -> Error {
    let facts = Facts {
        server: D::version(link),
        ..error.facts().clone()
    };
    error.with_facts(facts)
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
