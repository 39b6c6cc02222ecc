//! Makes and drops a database for a `schema` on a server that is not ours.

use super::migrate::Migrator;
use super::session::PostgresSession;
use crate::Diagnostic;
use crate::engine::server::{Dialer, LiveServer, ScratchDatabase};
use crate::resources::DatasourceEntry;

/// Makes the database through `admin`, applies the datasource's `schema`, and connects to the result.
pub(super) fn make(
    admin: &mut PostgresSession,
    ScratchDatabase { url, name }: &ScratchDatabase,
    datasource: &DatasourceEntry,
    dialer: &dyn Dialer,
) -> Result<LiveServer, Diagnostic> {
    let failed = |why: String| ScratchDatabase::unusable(datasource, &why);
    admin
        .execute(&format!("CREATE DATABASE {name}"))
        .map_err(failed)?;

    let separator = if url.contains('?') { '&' } else { '?' };
    let own_url = format!("{url}{separator}dbname={name}");
    let connect = || dialer.postgres(&own_url).map(PostgresSession::new);
    let mut session = connect().map_err(failed)?;
    // A pooler can send every name to one database.
    let reached: Vec<(String,)> = session
        .tuples("SELECT current_database()", &[])
        .map_err(failed)?;
    if reached != [(name.clone(),)] {
        return Err(failed(
            "its URL always leads to the same database".to_owned(),
        ));
    }
    let migrator = Migrator {
        session,
        database: name,
        owns_server: false,
    };
    migrator
        .apply(datasource)
        .map_err(|unapplied| unapplied.fault)?;
    Ok(LiveServer::new(connect().map_err(failed)?, None))
}

/// Drops the database `name`, after ending the connections that would prevent that.
pub(super) fn remove(admin: &mut PostgresSession, name: &str) -> Result<(), String> {
    admin.execute(&format!(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'"
    ))?;
    admin.execute(&format!("DROP DATABASE IF EXISTS {name}"))
}
