//! The manual's samples as tests. `build.rs` extracts them.

#[cfg(doctest)]
include!(concat!(env!("OUT_DIR"), "/pages.rs"));

#[cfg(test)]
mod pages;
