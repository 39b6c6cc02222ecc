//! What PostgreSQL and MySQL share: asking a server about a statement, and reading its answer.

mod analysis;
mod ask;
mod connection;
mod hints;
mod nulls;
pub(super) mod outline;
mod params;

use std::collections::BTreeMap;

pub(crate) use ask::Asking;
pub use ask::{Question, access_warnings, ask, describe_type};
pub use connection::{Locker, Origin, Prepared, PreparedColumn, Refusal, Server};
pub(super) use hints::Hints;
pub(super) use params::{hinted, is_operand};
use toolwright_plan::{Driver, Kind, Type};

use crate::lock::{LockedParam, ServerType};

/// What differs between the servers.
pub(crate) trait ServerEngine {
    /// Our kind for a type that is no array and no enum, if it is supported.
    fn kind(&self, name: &str) -> Option<Kind>;

    /// A name in quotes.
    fn quoted(&self, name: &str) -> String;

    /// How to select a column whose type is not supported.
    fn cast_column(&self, name: &str, ty: &ServerType) -> String;

    /// Finds the parameters' types, and corrects the columns that depend on them.
    fn params(
        &self,
        server: &mut dyn Server,
        asking: &Asking,
        prepared: &mut Prepared,
    ) -> Result<BTreeMap<String, LockedParam>, Refusal>;
}

/// A lock file can name any driver, so this may be none.
fn of(driver: Driver) -> Option<&'static dyn ServerEngine> {
    super::of(Some(driver)).server()
}

impl ServerType {
    /// Our kind for it, if it is supported.
    pub fn kind(&self, driver: Driver) -> Option<Kind> {
        let item = self.name.strip_suffix("[]");
        let kind = match self.values.is_empty() {
            true => of(driver)?.kind(item.unwrap_or(&self.name))?,
            false => Kind::Enum(self.values.clone()),
        };
        Some(if item.is_some() { Kind::array(Type::from(kind)) } else { kind })
    }
}
