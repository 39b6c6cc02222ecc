//! Says so when a statement fails on a server that is older than the one that checked it.

use toolwright_plan as plan;

use crate::{Error, ErrorKind};

/// The classes of SQLSTATE that no version causes: a broken constraint, and what a routine raises on either server.
const CAUSED_BY_DATA: [&str; 3] = ["23", "P0", "45"];

/// Adds both versions to an error that their difference may have caused.
pub(super) fn explain(error: Error, declared: Option<&plan::Datasource>) -> Error {
    let checked_on = declared.and_then(|declared| declared.checked_on);
    let (Some(server), Some(checked_on), Some(code)) =
        (error.facts().server, checked_on, error.sqlstate())
    else {
        return error;
    };
    let is_about_data = CAUSED_BY_DATA.iter().any(|class| code.starts_with(class));
    if error.kind() != ErrorKind::Failed
        || is_about_data
        || !server.may_lack_features_of(checked_on)
    {
        return error;
    }
    let relation = if server.is_same_product(checked_on) {
        "older than"
    } else {
        "not"
    };
    error.reworded(format_args!(
        "{}; the server is {server}, which is {relation} the {checked_on} that checked the statement; \
         if that is why, give the datasource `server_version: {}` and check again",
        error.message(),
        server.major()
    ))
}
