//! Checks a `sql` tool, whatever its database.
