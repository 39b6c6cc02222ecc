//! Turns a tool's signature into Rust tokens, for the build script and for the macros.
//!
//! The crate is a part of toolwright with no stable interface: depend on `toolwright` instead.

mod builder;
#[cfg(feature = "bundle")]
mod bundle;
mod docs;

pub use builder::{Builder, Setter, state_traits};
#[cfg(feature = "bundle")]
pub use bundle::{ApiModule, Module, Options, module, summary};
pub use docs::docs;
use proc_macro2::{Ident, Span};

/// The identifier of a name from `toolwright-names`, which may be raw.
pub fn ident(name: &str, span: Span) -> Ident {
    name.strip_prefix("r#")
        .map_or_else(|| Ident::new(name, span), |raw| Ident::new_raw(raw, span))
}
