//! The one path of every call.
//!
//! A call starts in `by_name.rs`, `typed.rs` or `stream.rs`, passes `gate.rs`, and reaches its source or function in `body.rs`.

mod arguments;
mod body;
mod by_name;
pub(crate) mod cleanup;
mod effect;
mod gate;
mod ids;
mod log;
mod outlet;
mod source;
mod step_writes;
mod stream;
mod time_limit;
mod typed;
mod watch;

#[allow(
    unused_imports,
    reason = "only workflows, which are optional, check a node's inputs"
)]
pub(crate) use arguments::require_size;
pub(crate) use body::{output_text, require_own_success, require_success};
pub(crate) use by_name::{by_name, by_name_to_datum};
#[allow(unused_imports, reason = "only optional features pass JSON on")]
pub(crate) use by_name::{exactly, exactly_within, rehearse};
pub(crate) use effect::Effect;
pub(crate) use gate::{Frame, Gate, Hidden};
pub(crate) use ids::DeriveIds;
pub(crate) use log::milliseconds;
pub(crate) use outlet::Outlet;
#[allow(
    unused_imports,
    reason = "only sqlx, which is optional, has such connections"
)]
pub(crate) use source::AppConnection;
pub use source::AppConnectionRef;
pub(crate) use source::{Invocation, Planned, PlannedSource};
pub(crate) use step_writes::StepWrites;
pub use stream::RowStream;
pub(crate) use time_limit::within;
pub use typed::Call;
#[allow(unused_imports, reason = "only sources, which are optional, use these")]
pub(crate) use {
    effect::unconfirmed,
    source::{feature_is_off, prepare_once, unset_variable},
    time_limit::timed_out,
};

use std::sync::Arc;

use crate::Limits;

/// Who reads the result, which decides whether a statement with no `row_limit` is cut short.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Via {
    /// A model.
    Name,
    /// A model, through a caller that only passes the result's JSON on. So a source may give that as [`Datum::JsonText`].
    Server,
    /// A program: a typed call or a workflow's node.
    Program,
}

/// What a call runs under, beside its context.
#[derive(Clone, Copy)]
struct Terms<'a> {
    limits: &'a Limits,
    via: Via,
    effect: &'a Effect,
    outlet: Option<&'a Arc<Outlet>>,
}

impl Frame {
    #[inline]
    fn terms<'a>(&'a self, limits: &'a Limits, via: Via) -> Terms<'a> {
        Terms {
            limits,
            via,
            effect: &self.effect,
            outlet: None,
        }
    }
}
