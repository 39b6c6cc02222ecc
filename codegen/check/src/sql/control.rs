//! `LOCK TABLE` and `SET CONSTRAINTS`, which use no rows, and hold until their transaction ends.

use toolwright_plan::Driver;

use super::SqlFault;
use super::lexer::{Class, Token, Tokens};
use super::outline::{items, path_length};

/// A statement that controls the rest of its transaction.
#[derive(Clone, Copy, PartialEq)]
pub enum Control {
    LockTable,
    SetConstraints,
}

/// A table that a `LOCK TABLE` names.
pub struct LockedTable<'t, 'a> {
    /// Its dotted name.
    pub name: Tokens<'t, 'a>,
    /// Whether the tables that inherit from it are left out.
    pub is_only: bool,
}

impl Control {
    /// Which of them the statement with these tokens is.
    pub fn of(tokens: &[Token]) -> Option<Self> {
        match tokens {
            [lock, ..] if lock.is("LOCK") => Some(Self::LockTable),
            [set, what, ..] if set.is("SET") && what.is("CONSTRAINTS") => {
                Some(Self::SetConstraints)
            }
            _ => None,
        }
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::LockTable => "LOCK TABLE",
            Self::SetConstraints => "SET CONSTRAINTS",
        }
    }

    /// Refuses it on a database that lacks it, outside `steps`, or with a placeholder.
    pub fn allow(
        self,
        tokens: &[Token],
        driver: Option<Driver>,
        is_step: bool,
    ) -> Result<(), SqlFault> {
        let words = self.words();
        let placeholder = tokens
            .iter()
            .find(|token| matches!(token.class, Class::Param | Class::Choice));
        let (message, help) = match (self, driver) {
            (Self::LockTable, Some(Driver::Mysql)) => (
                "on MySQL, `LOCK TABLE` would commit the transaction".to_owned(),
                "remove it, since a tool that writes what it reads loses no update; or lock a row with `FOR UPDATE`",
            ),
            (Self::LockTable, Some(Driver::Sqlite)) => (
                "SQLite has no `LOCK TABLE`".to_owned(),
                "remove it: a tool that writes has the whole database to itself",
            ),
            (Self::SetConstraints, Some(Driver::Mysql)) => (
                "MySQL has no `SET CONSTRAINTS`".to_owned(),
                "order the steps so that each keeps the constraints",
            ),
            (Self::SetConstraints, Some(Driver::Sqlite)) => (
                "SQLite has no `SET CONSTRAINTS`".to_owned(),
                "declare the foreign key as `DEFERRABLE INITIALLY DEFERRED`",
            ),
            _ if !is_step => (
                format!("`{words}` holds only until its transaction ends, so it must be a step"),
                "list it under `steps`, before the statements that it is for",
            ),
            _ if placeholder.is_some() => (
                format!("`{words}` takes no parameter or choice"),
                "write the names out",
            ),
            _ => return Ok(()),
        };
        Err(SqlFault {
            message,
            range: placeholder.or(tokens.first()).map(Token::range),
            help: Some(help.to_owned()),
        })
    }
}

/// The tables of a `LOCK TABLE`.
pub fn locked_tables<'t, 'a>(tokens: Tokens<'t, 'a>) -> Vec<LockedTable<'t, 'a>> {
    let mut tables = Vec::new();
    for item in items(&tokens[1..]) {
        let keywords = item.iter().take_while(|token| token.is_any("TABLE ONLY ("));
        let (keywords, rest) = item.split_at(keywords.count());
        let name = &rest[..path_length(rest)];
        if !name.is_empty() {
            let is_only = keywords.iter().any(|token| token.is("ONLY"));
            tables.push(LockedTable { name, is_only });
        }
    }
    tables
}

/// Whether the mode of a `LOCK TABLE` keeps out every writer, and every other holder of the same lock.
pub fn is_exclusive(tokens: &[Token]) -> bool {
    let Some(start) = tokens.iter().position(|token| token.is("IN")) else {
        // The default is `ACCESS EXCLUSIVE`.
        return true;
    };
    match &tokens[start + 1..] {
        [first, ..] if first.is("EXCLUSIVE") => true,
        [first, second, ..] if first.is("ACCESS") => second.is("EXCLUSIVE"),
        [first, second, ..] if first.is("SHARE") => second.is("ROW"),
        _ => false,
    }
}
