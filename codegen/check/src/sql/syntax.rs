//! How each database spells strings, names, comments and parameters.

use toolwright_plan::Driver;

/// The forms of SQL that only some databases have.
#[derive(Clone, Copy, Default)]
pub struct Syntax {
    /// `E'..'`, `$tag$..$tag$`, `$1`, `::` casts, `list[a:b]`, and `?` as an operator.
    pub postgres_forms: bool,
    /// Backslashes in strings, strings in `".."`, and comments that start with `#` or are run.
    pub mysql_forms: bool,
    /// `[name]`, `@name` parameters, byte order marks, and a last comment that is never closed.
    pub sqlite_forms: bool,
    /// Names in backticks.
    pub backticks: bool,
    /// A comment within a comment.
    pub nested_comments: bool,
}

impl Syntax {
    /// The syntax of `driver`. For an unknown one, it is what the databases agree on with PostgreSQL's additions.
    pub fn of(driver: Option<Driver>) -> Self {
        match driver {
            Some(Driver::Sqlite) => Self {
                sqlite_forms: true,
                backticks: true,
                ..Self::default()
            },
            Some(Driver::Postgres) => Self {
                postgres_forms: true,
                nested_comments: true,
                ..Self::default()
            },
            Some(Driver::Mysql) => Self {
                mysql_forms: true,
                backticks: true,
                ..Self::default()
            },
            None => Self {
                postgres_forms: true,
                backticks: true,
                ..Self::default()
            },
        }
    }
}
