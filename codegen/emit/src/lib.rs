//! Turns a tool's signature into Rust tokens, for the build script and for the macros.
//!
//! The crate is a part of toolwright with no stable interface: depend on `toolwright` instead.

mod api;
mod builder;
mod docs;
mod features;
mod module;
mod native;
mod synopsis;
mod tool;
mod types;

pub use builder::{Builder, Setter, state_traits};
pub use docs::docs;
pub use module::{Module, Options, module};
use proc_macro2::{Ident, Span};
pub use toolwright_plan::{confirm, names};

/// The identifier of a name from [`names`], which may be raw.
pub fn ident(name: &str, span: Span) -> Ident {
    name.strip_prefix("r#").map_or_else(|| Ident::new(name, span), |raw| Ident::new_raw(raw, span))
}

fn name(name: &str) -> Ident {
    ident(name, Span::call_site())
}
