//! SQL as text: its tokens, its placeholders, and what its words tell. Nothing here asks a database.

pub(crate) mod access;
mod comments;
pub(crate) mod control;
pub mod definitions;
pub(crate) mod entry;
mod fault;
pub(crate) mod insertions;
pub(crate) mod lexer;
pub(crate) mod lookalikes;
pub(crate) mod null_tests;
pub(crate) mod outline;
pub(crate) mod outside;
pub(crate) mod pieces;
pub(crate) mod placeholders;
pub(crate) mod reach;
pub(crate) mod roles;
pub(crate) mod scales;
pub mod script;
pub(crate) mod star;
pub(crate) mod statement;
pub(crate) mod syntax;
pub(crate) mod usage;
pub(crate) mod verb;

pub use fault::SqlFault;
