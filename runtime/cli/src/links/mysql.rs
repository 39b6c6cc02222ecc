//! A link to MySQL or MariaDB over sqlx.

use sqlx::mysql::{MySql, MySqlConnection, MySqlDatabaseError};
use sqlx::{AssertSqlSafe, Column, Executor, Row, SqlSafeStr, Statement, Type, TypeInfo};
use toolwright_check::engine::mysql::{MysqlColumn, MysqlLink};
use toolwright_check::engine::server::{LinkError, ServerError};

use super::{cause, wait};

pub struct SqlxMysql(pub MySqlConnection);

fn link_error(error: sqlx::Error) -> LinkError {
    let refused = error
        .as_database_error()
        .and_then(|error| error.try_downcast_ref::<MySqlDatabaseError>());
    let Some(refused) = refused else {
        return LinkError::Lost(cause(&error));
    };
    LinkError::Refused(ServerError {
        code: refused.code().unwrap_or_default().to_owned(),
        number: refused.number(),
        message: refused.message().to_owned(),
        ..ServerError::default()
    })
}

impl MysqlLink for SqlxMysql {
    fn execute(&mut self, sql: &str) -> Result<(), LinkError> {
        wait(self.0.execute(AssertSqlSafe(sql))).map_err(link_error)?;
        Ok(())
    }

    fn execute_with(&mut self, sql: &str, arguments: &[i32]) -> Result<(), LinkError> {
        let mut query = sqlx::query(AssertSqlSafe(sql)).persistent(false);
        for argument in arguments {
            query = query.bind(*argument);
        }
        wait(query.fetch_all(&mut self.0)).map_err(link_error)?;
        Ok(())
    }

    fn query(&mut self, sql: &str, arguments: &[&str]) -> Result<Vec<Vec<String>>, LinkError> {
        let mut query = sqlx::query(AssertSqlSafe(sql));
        for argument in arguments {
            query = query.bind(*argument);
        }
        let mut rows = Vec::new();
        for row in wait(query.fetch_all(&mut self.0)).map_err(link_error)? {
            let mut texts = Vec::new();
            for index in 0..row.len() {
                let text: Option<String> = row.try_get(index).map_err(link_error)?;
                texts.push(text.unwrap_or_default());
            }
            rows.push(texts);
        }
        Ok(rows)
    }

    fn describe(&mut self, sql: &str) -> Result<Vec<MysqlColumn>, LinkError> {
        let statement =
            wait(self.0.prepare(AssertSqlSafe(sql).into_sql_str())).map_err(link_error)?;
        let mut columns = Vec::new();
        for column in statement.columns() {
            let origin = column.origin();
            columns.push(MysqlColumn {
                name: column.name().to_owned(),
                type_name: column.type_info().name().to_owned(),
                is_text: <str as Type<MySql>>::compatible(column.type_info()),
                origin: origin
                    .table_column()
                    .map(|origin| (origin.table.to_string(), origin.name.to_string())),
            });
        }
        Ok(columns)
    }
}
