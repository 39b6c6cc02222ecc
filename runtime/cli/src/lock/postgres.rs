//! A connection to PostgreSQL as a tool would get it, through which the checker asks its questions.

use sqlx::postgres::{PgConnection, PgDatabaseError, PgErrorPosition, PgTypeInfo};
use sqlx::{AssertSqlSafe, Column, Either, Executor, SqlSafeStr, Statement};
use toolwright::__private::PostgresConnection;
use toolwright_check::engine::postgres::{
    Described, DescribedColumn, Link, LinkError, ServerError,
};

use super::connection::{cause, wait};

/// sqlx has prepared the statement by the time it fails to describe it, and behind a pooler that would outlast us.
const PREPARED_AS: &str = "SELECT 'DEALLOCATE ' || quote_ident(name) FROM pg_prepared_statements WHERE statement = $1::text AND NOT from_sql";

/// A connection to PostgreSQL.
pub struct Postgres(pub PostgresConnection);

fn link_error(error: sqlx::Error) -> LinkError {
    let refused = error
        .as_database_error()
        .and_then(|error| error.try_downcast_ref::<PgDatabaseError>());
    let Some(refused) = refused else {
        return LinkError::Lost(cause(&error));
    };
    LinkError::Refused(ServerError {
        code: refused.code().to_owned(),
        message: refused.message().to_owned(),
        advice: refused.hint().or(refused.detail()).map(str::to_owned),
        position: match refused.position() {
            Some(PgErrorPosition::Original(position)) => Some(position),
            _ => None,
        },
    })
}

impl Postgres {
    fn connection(&mut self) -> &mut PgConnection {
        &mut self.0.connection
    }
}

impl Link for Postgres {
    fn execute(&mut self, sql: &str) -> Result<(), LinkError> {
        wait(self.connection().execute(AssertSqlSafe(sql)))
            .map(drop)
            .map_err(link_error)
    }

    fn query(&mut self, sql: &str, arguments: &[&str]) -> Result<Vec<String>, LinkError> {
        let mut query = sqlx::query_scalar(AssertSqlSafe(sql)).persistent(false);
        for argument in arguments {
            query = query.bind(*argument);
        }
        wait(query.fetch_all(self.connection())).map_err(link_error)
    }

    fn copy_in(&mut self, sql: &str, data: &str) -> Result<(), LinkError> {
        let copied = wait(async {
            let mut copy = self.connection().copy_in_raw(sql).await?;
            copy.read_from(data.as_bytes()).await?;
            copy.finish().await
        });
        copied.map(drop).map_err(link_error)
    }

    fn describe(&mut self, sql: &str) -> Result<Option<Described>, LinkError> {
        let statement = match wait(self.connection().prepare(AssertSqlSafe(sql).into_sql_str())) {
            // It cannot read the catalog's row for a multirange.
            Err(sqlx::Error::ColumnDecode { .. }) => {
                for deallocate in self.query(PREPARED_AS, &[sql])? {
                    self.execute(&deallocate)?;
                }
                return Ok(None);
            }
            prepared => prepared.map_err(link_error)?,
        };
        let number = |info: &PgTypeInfo| info.oid().unwrap_or_default().0;
        let params = statement
            .parameters()
            .and_then(Either::left)
            .unwrap_or_default();
        let columns = statement.columns().iter().map(|column| DescribedColumn {
            name: column.name().to_owned(),
            ty: number(column.type_info()),
            origin: (
                column.relation_id().unwrap_or_default().0,
                column.relation_attribute_no().unwrap_or(0),
            ),
        });
        Ok(Some(Described {
            params: params.iter().map(number).collect(),
            columns: columns.collect(),
        }))
    }

    fn begin(&self) -> String {
        self.0.begin.clone()
    }

    fn is_pooled(&self) -> bool {
        self.0.is_pooled
    }
}
