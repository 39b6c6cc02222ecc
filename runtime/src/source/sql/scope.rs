//! A transaction or a savepoint of ours on a connection of the application's.
//!
//! `sqlx::Transaction` would not do. If it is dropped while it makes a savepoint, it rolls back the transaction around
//! that. The application's later statements then commit one by one, and its own `commit` reports no error.

use std::ops::{Deref, DerefMut};

use sqlx::{Database, SqlStr};
use sqlx_core::transaction::TransactionManager;

/// If it is dropped, sqlx rolls it back before the connection's next statement.
pub(super) struct Scope<'c, D: Database> {
    connection: &'c mut D::Connection,
    is_open: bool,
}

impl<'c, D: Database> Scope<'c, D> {
    /// Begins a transaction with `statement`. With none, it makes a savepoint if a transaction is open.
    pub async fn begin(
        connection: &'c mut D::Connection,
        statement: Option<SqlStr>,
    ) -> sqlx::Result<Self> {
        D::TransactionManager::begin(connection, statement).await?;
        Ok(Self {
            connection,
            is_open: true,
        })
    }

    pub async fn commit(mut self) -> sqlx::Result<()> {
        D::TransactionManager::commit(self.connection).await?;
        self.is_open = false;
        Ok(())
    }

    pub async fn rollback(mut self) -> sqlx::Result<()> {
        D::TransactionManager::rollback(self.connection).await?;
        self.is_open = false;
        Ok(())
    }
}

impl<D: Database> Deref for Scope<'_, D> {
    type Target = D::Connection;

    fn deref(&self) -> &D::Connection {
        self.connection
    }
}

impl<D: Database> DerefMut for Scope<'_, D> {
    fn deref_mut(&mut self) -> &mut D::Connection {
        self.connection
    }
}

impl<D: Database> Drop for Scope<'_, D> {
    fn drop(&mut self) {
        if self.is_open {
            D::TransactionManager::start_rollback(self.connection);
        }
    }
}
