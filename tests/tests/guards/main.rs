//! Every guard holds on every path by which a call can come.

/// An enum and `ALL` its variants, so that a new one is in the table at once, and each `match` must handle it.
macro_rules! listed {
    ($(#[$docs:meta])* enum $name:ident { $($(#[$own:meta])* $variant:ident,)* }) => {
        $(#[$docs])*
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum $name { $($(#[$own])* $variant,)* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];
        }
    };
}

mod app;
mod inside;
mod paths;
#[path = "../mcp/peer.rs"]
#[allow(dead_code, reason = "the suite `mcp` uses the rest")]
mod peer;
mod table;
mod tool_sources;
