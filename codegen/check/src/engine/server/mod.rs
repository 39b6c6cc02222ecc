//! What PostgreSQL and MySQL share: asking a server about a statement, and reading its answer.

mod analysis;
mod ask;
mod asking;
mod connection;
mod derived;
mod hints;
mod nulls;
mod params;
pub mod process;
pub mod programs;
mod scales;

use std::collections::BTreeMap;

pub use ask::{Question, access_warnings, ask, describe_type};
pub(crate) use asking::Asking;
pub use connection::{
    Insight, Locker, Origin, Prepared, PreparedColumn, Refusal, Relations, Server, signed,
};
pub(super) use hints::Hints;
pub(super) use params::{hinted, is_operand};
use toolwright_plan::{Cast, Driver, Kind, MarkerType, Type};

use super::lock::{LockedColumn, LockedParam, ServerType};

/// What differs between the servers.
pub(crate) trait ServerEngine {
    /// Our kind for a built-in type that the runtime reads and writes as it is.
    fn built_in(&self, name: &str) -> Option<Kind>;

    /// Our type for one of a parameter or, if `is_result`, of a column. `None` if it is not supported.
    fn our_type(&self, ty: &ServerType, is_result: bool) -> Option<Type>;

    /// A name in quotes.
    fn quoted(&self, name: &str) -> String;

    /// How to select a column whose type is not supported.
    fn cast_column(&self, name: &str, ty: &ServerType) -> String;

    /// The cast that a parameter's marker needs.
    fn cast_param(&self, _: &LockedParam) -> Option<Cast> {
        None
    }

    /// The type that the server infers for a parameter's marker, inside that cast.
    fn marker(&self, _: &LockedParam) -> Option<MarkerType> {
        None
    }

    /// What to select from a result with these columns, if the runtime cannot read them as they are.
    fn select_list(&self, _: &[LockedColumn]) -> Option<String> {
        None
    }

    /// Whether a parameter that is `declared` can be passed where the server takes `ty`.
    fn agrees(&self, _declared: &Kind, _: &ServerType, _is_list: bool) -> bool {
        true
    }

    /// Prepares the statement, after adding any casts that it needs to `asking`.
    fn describe(&self, server: &mut dyn Server, asking: &mut Asking) -> Result<Prepared, Refusal> {
        asking.describe(server)
    }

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
        Some(of(driver)?.our_type(self, true)?.kind)
    }
}
