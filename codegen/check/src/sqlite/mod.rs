//! Checks statements with SQLite itself, and infers their types.
