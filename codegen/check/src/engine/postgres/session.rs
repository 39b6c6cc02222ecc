//! One connection to PostgreSQL, through which the other files of this folder ask their questions.

use std::collections::HashMap;

use serde::de::DeserializeOwned;
use toolwright_plan::policies::{PolicyFindings, Reach};
use toolwright_plan::{Driver, ServerVersion, Setting};

use super::catalog::{self, CatalogCache};
use super::link::PostgresLink;
use super::{
    Postgres, access, control, describe, fetch_tree, nulls, plan, policies, scratch, shapes,
    stores, tables,
};
use crate::Diagnostic;
use crate::engine::constraints::Constraints;
use crate::engine::lock::{LockedValue, ServerType};
use crate::engine::server::{
    CommentRow, Dialer, Insight, LinkError, LiveServer, PreparedStatement, ReadableColumn, Refusal,
    RequiredColumns, SchemaColumn, ScratchDatabase, SentStatement, Server, ServerEngine, TableRow,
    lost,
};
use crate::engine::shape::Shape;
use crate::resources::DatasourceEntry;

/// A link, and what the server has told through it.
pub(super) struct PostgresSession {
    pub link: Box<dyn PostgresLink>,
    pub catalog: CatalogCache,
    /// By a type's number.
    pub types: HashMap<u32, ServerType>,
    /// By a type's number, its name as `schema.name`.
    pub catalog_types: HashMap<u32, String>,
    pub walks: HashMap<Reach, PolicyFindings>,
    version: Option<ServerVersion>,
}

impl PostgresSession {
    /// Asks the server for its version, once for all statements.
    pub fn new(link: Box<dyn PostgresLink>) -> Self {
        let mut session = Self {
            link,
            catalog: CatalogCache::default(),
            types: HashMap::new(),
            catalog_types: HashMap::new(),
            walks: HashMap::new(),
            version: None,
        };
        if let Ok([said]) = session
            .texts("SELECT current_setting('server_version')", &[])
            .as_deref()
        {
            session.version = ServerVersion::of_postgres(said);
        }
        session
    }

    /// Does `work` in a read-only transaction, which is then undone.
    pub fn in_transaction<T>(
        &mut self,
        work: impl FnOnce(&mut dyn PostgresLink) -> Result<T, LinkError>,
    ) -> Result<T, LinkError> {
        let begin = self.link.begin();
        self.link.execute(&begin)?;
        let answer = work(&mut *self.link);
        let ended = self.link.execute("ROLLBACK");
        answer.and_then(|answer| ended.map(|()| answer))
    }

    /// Asks a question whose round trips must all reach one backend. Behind a pooler that takes a transaction.
    pub fn ask<T>(
        &mut self,
        question: impl FnOnce(&mut dyn PostgresLink) -> Result<T, LinkError>,
    ) -> Result<T, LinkError> {
        if self.link.is_pooled() {
            self.in_transaction(question)
        } else {
            question(&mut *self.link)
        }
    }

    /// Runs a statement outside any transaction. The error is the server's message.
    pub fn execute(&mut self, sql: &str) -> Result<(), String> {
        self.link.execute(sql).map_err(LinkError::into_message)
    }

    /// The values of a query whose arguments and whose one column are text.
    pub fn texts(&mut self, sql: &str, arguments: &[&str]) -> Result<Vec<String>, Refusal> {
        self.ask(|link| link.query(sql, arguments)).map_err(lost)
    }

    /// The rows of a query whose arguments are text, each read from a JSON object of its columns.
    pub fn rows<T: DeserializeOwned>(
        &mut self,
        sql: &str,
        arguments: &[&str],
    ) -> Result<Vec<T>, Refusal> {
        let query = format!("SELECT row_to_json(r)::text FROM ({sql}) AS r");
        self.parsed(&query, arguments).map_err(Refusal::Lost)
    }

    /// The rows of a query whose arguments are text, each read from a JSON array of its columns.
    pub fn tuples<T: DeserializeOwned>(
        &mut self,
        sql: &str,
        arguments: &[&str],
    ) -> Result<Vec<T>, String> {
        let tuple = "SELECT json_agg(value)::text FROM json_each(row_to_json(r))";
        self.parsed(&format!("SELECT ({tuple}) FROM ({sql}) AS r"), arguments)
    }

    /// The values of a query whose one column is JSON text.
    fn parsed<T: DeserializeOwned>(
        &mut self,
        sql: &str,
        arguments: &[&str],
    ) -> Result<Vec<T>, String> {
        let rows = self.ask(|link| link.query(sql, arguments));
        let mut values = Vec::new();
        for row in rows.map_err(LinkError::into_message)? {
            let value = serde_json::from_str(&row);
            values.push(value.map_err(|error| format!("its catalog cannot be read: {error}"))?);
        }
        Ok(values)
    }
}

impl Server for PostgresSession {
    fn driver(&self) -> Driver {
        Driver::Postgres
    }

    fn engine(&self) -> &'static dyn ServerEngine {
        &Postgres
    }

    fn version(&self) -> Option<ServerVersion> {
        self.version
    }

    fn prepare(&mut self, sql: &str) -> Result<PreparedStatement, Refusal> {
        describe::prepare(self, sql)
    }

    fn plan(&mut self, sql: &str, markers: usize) -> Result<(), Refusal> {
        control::check_names(self, sql)?;
        plan::explain(self, sql, markers)
    }

    fn insight(&mut self, sql: &str) -> Result<Option<Insight>, Refusal> {
        let Some(tree) = fetch_tree::of(self, sql)? else {
            return Ok(None);
        };
        self.look_up(&tree)?;
        let mut insight = Insight {
            never_null: nulls::never_null(&tree, &self.catalog),
            relations: policies::relations(&tree, &self.catalog),
            ..Insight::default()
        };
        stores::find(&tree, &self.catalog, &mut insight);
        Ok(Some(insight))
    }

    fn access_warnings(
        &mut self,
        sql: &str,
        markers: usize,
        settings: &[(String, Setting)],
    ) -> Result<Vec<String>, Refusal> {
        match self.in_transaction(|link| access::warnings(link, sql, markers, settings)) {
            Err(LinkError::Lost(why)) => Err(Refusal::Lost(why)),
            // `PREPARE` takes no `CALL`, for one.
            warnings => Ok(warnings.unwrap_or_default()),
        }
    }

    fn shape(
        &mut self,
        sent: &SentStatement,
        prepared: &PreparedStatement,
        index: usize,
    ) -> Result<Shape<LockedValue>, Refusal> {
        shapes::of_column(self, sent.text(), prepared, index)
    }

    fn required_columns(&mut self, table: &str) -> Result<RequiredColumns, Refusal> {
        catalog::required_columns(self, table)
    }

    /// PostgreSQL names a view's own column as the origin, and that is never `NOT NULL`.
    fn transparent_views(&mut self) -> Result<Vec<String>, Refusal> {
        Ok(Vec::new())
    }

    fn references(&mut self) -> Result<Vec<(String, String)>, Refusal> {
        catalog::references(self)
    }

    fn domain_columns(&mut self, name: &str) -> Result<Option<Vec<String>>, Refusal> {
        catalog::domain_columns(self, name)
    }

    fn follow(&mut self, reach: &Reach) -> Result<Option<PolicyFindings>, Refusal> {
        self.walk(reach).map(Some)
    }

    fn may_write(&mut self, functions: &[String]) -> Result<bool, Refusal> {
        catalog::may_write(self, functions)
    }

    fn schema_columns(&mut self) -> Result<Vec<SchemaColumn>, String> {
        tables::schema_columns(self)
    }

    fn tables(&mut self) -> Result<Vec<TableRow>, String> {
        tables::with_keys(self)
    }

    fn constraints(&mut self) -> Result<Constraints, String> {
        super::constraints::read(self)
    }

    fn comments(&mut self) -> Result<Vec<CommentRow>, String> {
        tables::comments(self)
    }

    fn readable_columns(
        &mut self,
        table: &str,
        columns: Vec<ReadableColumn>,
    ) -> Result<Vec<ReadableColumn>, String> {
        tables::readable_columns(self, table, columns)
    }

    fn has_rows(&mut self, query: &str) -> Result<bool, String> {
        let rows = self.ask(|link| link.query(query, &[]));
        Ok(!rows.map_err(LinkError::into_message)?.is_empty())
    }

    fn make_scratch(
        mut self: Box<Self>,
        scratch: &ScratchDatabase,
        datasource: &DatasourceEntry,
        dialer: &dyn Dialer,
    ) -> Result<LiveServer, Diagnostic> {
        scratch::make(&mut self, scratch, datasource, dialer)
    }

    fn drop_scratch(&mut self, name: &str) -> Result<(), String> {
        scratch::remove(self, name)
    }
}
