//! One connection to MySQL or MariaDB, through which the other files of this folder ask their questions.

use std::collections::HashMap;

use toolwright_plan::{Driver, ServerVersion};

use super::link::MysqlLink;
use super::{Mysql, catalog, describe, migrate, plan, shapes, tables};
use crate::Diagnostic;
use crate::engine::constraints::Constraints;
use crate::engine::lock::LockedValue;
use crate::engine::server::{
    CommentRow, Dialer, LinkError, LiveServer, PreparedStatement, ReadableColumn, Refusal,
    RequiredColumns, SchemaColumn, ScratchDatabase, SentStatement, Server, ServerEngine, TableRow,
    lost,
};
use crate::engine::shape::Shape;
use crate::resources::DatasourceEntry;

/// A link, and what the server has told through it.
pub(super) struct MysqlSession {
    pub link: Box<dyn MysqlLink>,
    version: Option<ServerVersion>,
    /// The answers to queries of the whole catalog, which are slow on a server with many databases.
    lists: HashMap<&'static str, Vec<String>>,
}

impl MysqlSession {
    /// Asks the server for its version, once for all statements.
    pub fn new(link: Box<dyn MysqlLink>) -> Self {
        let mut session = Self {
            link,
            version: None,
            lists: HashMap::new(),
        };
        if let Ok([said]) = session
            .texts("SELECT CAST(VERSION() AS CHAR)", &[])
            .as_deref()
        {
            session.version = ServerVersion::of_mysql(said);
        }
        session
    }

    /// The rows of a query with `N` columns. MySQL 8 gives some columns of `information_schema` as bytes,
    /// so each query casts its columns to text.
    pub fn rows<const N: usize>(
        &mut self,
        sql: &str,
        arguments: &[&str],
    ) -> Result<Vec<[String; N]>, LinkError> {
        let mut rows = Vec::new();
        for row in self.link.query(sql, arguments)? {
            let unexpected = |_| LinkError::Lost("its catalog cannot be read".to_owned());
            rows.push(row.try_into().map_err(unexpected)?);
        }
        Ok(rows)
    }

    /// The values of a query with one column.
    pub fn texts(&mut self, sql: &str, arguments: &[&str]) -> Result<Vec<String>, LinkError> {
        let rows = self.rows(sql, arguments)?;
        Ok(rows.into_iter().map(|[text]| text).collect())
    }

    /// The values of a query with one column and no arguments, which is sent only the first time.
    pub fn list(&mut self, query: &'static str) -> Result<Vec<String>, Refusal> {
        if !self.lists.contains_key(query) {
            let names = self.texts(query, &[]).map_err(lost)?;
            self.lists.insert(query, names);
        }
        Ok(self.lists[query].clone())
    }
}

impl Server for MysqlSession {
    fn driver(&self) -> Driver {
        Driver::Mysql
    }

    fn engine(&self) -> &'static dyn ServerEngine {
        &Mysql
    }

    fn version(&self) -> Option<ServerVersion> {
        self.version
    }

    fn prepare(&mut self, sql: &str) -> Result<PreparedStatement, Refusal> {
        describe::prepare(self, sql)
    }

    fn plan(&mut self, sql: &str, markers: usize) -> Result<(), Refusal> {
        plan::explain(self, sql, markers)
    }

    fn shape(
        &mut self,
        sent: &SentStatement,
        prepared: &PreparedStatement,
        index: usize,
    ) -> Result<Shape<LockedValue>, Refusal> {
        shapes::of_column(self, sent, prepared, index)
    }

    fn required_columns(&mut self, table: &str) -> Result<RequiredColumns, Refusal> {
        catalog::required_columns(self, table)
    }

    fn transparent_views(&mut self) -> Result<Vec<String>, Refusal> {
        catalog::views(self)
    }

    fn references(&mut self) -> Result<Vec<(String, String)>, Refusal> {
        catalog::references(self)
    }

    fn may_write(&mut self, functions: &[String]) -> Result<bool, Refusal> {
        catalog::may_write(self, functions)
    }

    fn schema_columns(&mut self) -> Result<Vec<SchemaColumn>, String> {
        tables::schema_columns(self).map_err(LinkError::into_message)
    }

    fn tables(&mut self) -> Result<Vec<TableRow>, String> {
        tables::with_keys(self).map_err(LinkError::into_message)
    }

    fn constraints(&mut self) -> Result<Constraints, String> {
        super::constraints::read(self).map_err(LinkError::into_message)
    }

    fn comments(&mut self) -> Result<Vec<CommentRow>, String> {
        tables::comments(self).map_err(LinkError::into_message)
    }

    /// MySQL checks the grants when it prepares a statement, so the login may read all that it has described.
    fn readable_columns(
        &mut self,
        _: &str,
        columns: Vec<ReadableColumn>,
    ) -> Result<Vec<ReadableColumn>, String> {
        Ok(columns)
    }

    fn has_rows(&mut self, query: &str) -> Result<bool, String> {
        let rows = self.texts(query, &[]).map_err(LinkError::into_message)?;
        Ok(!rows.is_empty())
    }

    /// One connection can change its database, so this one goes on to answer.
    fn make_scratch(
        mut self: Box<Self>,
        scratch: &ScratchDatabase,
        datasource: &DatasourceEntry,
        _: &dyn Dialer,
    ) -> Result<LiveServer, Diagnostic> {
        migrate::apply(&mut self, &scratch.name, datasource)?;
        Ok(LiveServer::new(*self, None))
    }

    fn drop_scratch(&mut self, name: &str) -> Result<(), String> {
        self.link
            .execute(&format!("DROP DATABASE IF EXISTS {name}"))
            .map_err(LinkError::into_message)
    }
}
